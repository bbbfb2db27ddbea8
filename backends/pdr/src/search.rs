//! Property-directed reachability (Bradley, VMCAI 2011; Eén, Mishchenko and Brayton, FMCAD 2011), with
//! model-based projection and summaries as in Spacer (Komuravelli, Gurfinkel and Chaki, CAV 2014).
//!
//! Each point has a *frame* for each level: *lemmas* true of every state that gets there within that
//! many steps. An *obligation* is a set of states that lead to the error, to be blocked at some level.
//! If an edge reaches them from the frames one level down, the states from which it does are a new
//! obligation. If none does, a lemma says why. Lemmas are pushed to higher levels, and once two
//! levels have the same lemmas, those are invariants.

use tribunal_automaton::refine::{Abstraction, Descent, Generaliser, Reached};
use tribunal_automaton::{Automaton, Context, ERROR, Findings, Outcome, Result, Technique};

use crate::frames::{FOREVER, Frame, Obligation};
use crate::merge::Merger;
use crate::queries::Queries;

/// How many edges may be examined for the sake of one conjecture.
const CONJECTURE_STEPS: usize = 24;

pub struct Search<'a, 'h> {
    automaton: &'a Automaton,
    queries: Queries<'a, 'h>,
    generaliser: Generaliser<'a, 'h>,
    merger: Merger,
    reached: Reached<'a>,
    /// The highest level at which the error has been an obligation.
    level: usize,
    /// Each leads to the one before it, and the first is the error.
    obligations: Vec<Obligation>,
    /// Where among the obligations a conjecture starts, and the steps left for it.
    conjecture: Option<(usize, usize)>,
    /// The next level whose lemmas are to be pushed, once the error is blocked.
    unpushed: usize,
    has_new_invariants: bool,
}

impl<'h> Technique<'h> for Search<'_, 'h> {
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>> {
        self.has_new_invariants |= self.queries.frames.trade(&mut findings.invariants);
        if self.has_new_invariants {
            let error = Obligation { place: Frame { point: ERROR, level: FOREVER }, cube: Vec::new() };
            self.has_new_invariants = false;
            if self.queries.excludes(cx, &error, &[])?.is_some() {
                return Ok(Some(Outcome::Safe(self.queries.frames.formulas(FOREVER))));
            }
        }
        if !self.obligations.is_empty() {
            return self.block(cx);
        }
        if self.unpushed <= self.level {
            self.push(cx)?;
        } else {
            (self.level, self.unpushed) = (self.level + 1, 1);
            self.obligations.push(Obligation { place: Frame { point: ERROR, level: self.level }, cube: Vec::new() });
        }
        Ok(None)
    }

    fn counts(&self) -> Vec<(&'static str, u64)> {
        vec![("frames", self.level as u64), ("lemmas", self.queries.frames.lemmas.len() as u64)]
    }
}

impl<'a, 'h> Search<'a, 'h> {
    pub fn new(automaton: &'a Automaton) -> Search<'a, 'h> {
        Search {
            automaton,
            queries: Queries::new(automaton),
            generaliser: Generaliser::new(automaton),
            merger: Merger::default(),
            reached: Reached::new(automaton),
            level: 0,
            obligations: Vec::new(),
            conjecture: None,
            unpushed: 1,
            has_new_invariants: true,
        }
    }

    /// Examines the edges into the latest obligation.
    fn block(&mut self, cx: &mut Context<'h>) -> Result<Option<Outcome>> {
        self.abandon_stale_conjecture();
        let obligation = self.obligations.last().expect("the error is an obligation").clone();
        if self.queries.frames.block(&cx.terms, &obligation) {
            self.obligations.pop();
            return Ok(None);
        }
        if let Some(blocked) = self.queries.excludes(cx, &obligation, &[])? {
            let (lemma, plain) = self.generaliser.generalise(cx, &mut self.queries, blocked)?;
            self.has_new_invariants |= lemma.place.level == FOREVER;
            [&lemma].into_iter().chain(&plain).for_each(|it| self.queries.frames.learn(cx, it));
            self.obligations.pop();
            self.conjecture_from(cx, &obligation, &lemma);
            return Ok(None);
        }
        match self.reached.descend(cx, &mut self.queries, &obligation)? {
            Descent::Earlier { edge, copy, cube, .. } => {
                let place =
                    Frame { point: self.automaton.edges[edge].sources[copy], level: obligation.place.level - 1 };
                self.obligations.push(Obligation { place, cube });
            }
            Descent::Reached(fact) if obligation.place.point == ERROR => {
                return Ok(Some(Outcome::Violated(self.reached.derive(cx, fact)?)));
            }
            Descent::Reached(_) => drop(self.obligations.pop()),
        }
        Ok(None)
    }

    /// Lemmas that differ only in constants suggest a stronger one, which is tried on the side. This is
    /// global guidance (Vediramana Krishnan, Chen, Shoham and Gurfinkel, CAV 2020).
    fn conjecture_from(&mut self, cx: &mut Context<'h>, obligation: &Obligation, lemma: &Obligation) {
        let busy = self.conjecture.is_some_and(|(start, _)| start < self.obligations.len());
        if let Some(cube) = self.merger.suggest(&mut cx.terms, obligation, lemma).filter(|_| !busy) {
            self.conjecture = Some((self.obligations.len(), CONJECTURE_STEPS));
            self.obligations.push(Obligation { cube, ..*obligation });
        }
    }

    fn abandon_stale_conjecture(&mut self) {
        self.conjecture = match self.conjecture {
            Some((start, steps @ 1..)) if start < self.obligations.len() => Some((start, steps - 1)),
            Some((start, _)) => {
                self.obligations.truncate(start);
                None
            }
            None => None,
        };
    }

    /// Passes the lemmas of one level on to the next wherever the edges keep them true.
    fn push(&mut self, cx: &mut Context<'h>) -> Result<()> {
        let level = self.unpushed;
        self.unpushed += 1;
        for lemma in self.queries.frames.lemmas_ending_at(level) {
            self.queries.push(cx, lemma)?;
        }
        if self.queries.frames.lemmas_ending_at(level).is_empty() {
            self.queries.frames.close(level);
            self.unpushed = FOREVER;
        }
        self.has_new_invariants |= self.unpushed > self.level;
        Ok(())
    }
}
