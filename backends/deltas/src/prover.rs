//! Asks the solver about each form of a formula, in growing slices of time.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tribunal_ir::logic::reduction::counterexample;
use tribunal_ir::solver::{Answer, Solver};
use tribunal_ir::symbolic::{Form, Lean, Shortcuts, forms, try_lean};
use tribunal_ir::{TermId, Terms};
use tribunal_plugin::{Host, Unknown};

use crate::explain::show;

const FIRST_SLICE: Duration = Duration::from_millis(100);
const GROWTH: u32 = 3;

/// How much an answer is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It would only save work.
    Shortcut,
    /// The search goes on without it.
    Guess,
    /// As the next, but it is given up at once if it looks false.
    Likely,
    /// The proof fails without it.
    Proof,
}

impl Need {
    fn rounds(self) -> u32 {
        match self {
            Need::Shortcut => 0,
            Need::Guess => 2,
            Need::Likely | Need::Proof => 3,
        }
    }

    fn patience(self) -> Duration {
        match self {
            Need::Shortcut => FIRST_SLICE * 2,
            Need::Guess => Duration::from_secs(2),
            Need::Likely | Need::Proof => Duration::from_secs(20),
        }
    }
}

pub struct Prover<'h> {
    host: &'h Host<'h>,
    answers: FxHashMap<TermId, (Answer, Need)>,
    /// Proved for all values of their variables.
    pub lemmas: Vec<TermId>,
    shortcuts: Shortcuts,
    queries: u64,
    steps: u64,
    last_report: Instant,
}

impl<'h> Prover<'h> {
    pub fn new(host: &'h Host<'h>) -> Prover<'h> {
        let last_report = Instant::now();
        Prover {
            host,
            answers: FxHashMap::default(),
            lemmas: Vec::new(),
            shortcuts: Shortcuts::default(),
            queries: 0,
            steps: 0,
            last_report,
        }
    }

    pub fn count_step(&mut self) -> Result<(), Unknown> {
        self.steps += 1;
        if self.last_report.elapsed() > FIRST_SLICE {
            self.report();
        }
        self.host.proceed(self.steps + self.queries)
    }

    pub fn seed(&self) -> u64 {
        self.host.settings().seed
    }

    pub fn report(&mut self) {
        self.last_report = Instant::now();
        self.host.report(&[("steps", self.steps), ("queries", self.queries)]);
    }

    pub fn proves(&mut self, terms: &mut Terms, reached: TermId, goal: TermId, need: Need) -> Result<bool, Unknown> {
        Ok(self.doubt(terms, reached, goal, need)?.is_none())
    }

    /// `None` if `reached` implies the goal. Otherwise a formula for the ways in which it may
    /// not, and what the solver says of it.
    pub fn doubt(
        &mut self,
        terms: &mut Terms,
        reached: TermId,
        goal: TermId,
        need: Need,
    ) -> Result<Option<(TermId, Answer)>, Unknown> {
        for goal in terms.conjuncts(goal) {
            let formula = counterexample(terms, reached, goal);
            tracing::trace!(goal = show(terms, goal), ?need);
            let (answer, tried) = match self.answers.get(&formula) {
                Some(known @ (answer, tried)) if *answer == Answer::Unsat || *tried >= need => known.clone(),
                _ => {
                    let mut tried = if need == Need::Likely { Need::Proof } else { need };
                    (self.decide(terms, formula, need, &mut tried)?, tried)
                }
            };
            self.answers.insert(formula, (answer.clone(), tried));
            if answer != Answer::Unsat {
                return Ok(Some((formula, answer)));
            }
        }
        Ok(None)
    }

    /// `tried` is lowered if more effort could give another answer.
    fn decide(&mut self, terms: &mut Terms, formula: TermId, need: Need, tried: &mut Need) -> Result<Answer, Unknown> {
        if need >= Need::Likely
            && let Some(form) = self.shortcuts.find(terms, formula)
        {
            let is_refuted = self.ask(terms, form.formula(), Need::Guess.patience())?.0 == Answer::Unsat;
            self.shortcuts.note(is_refuted);
            if is_refuted {
                return Ok(Answer::Unsat);
            }
        }
        let mut ask = |terms: &mut Terms, form: &Form, limit| self.ask(terms, form.formula(), limit).map(|it| it.0);
        let mut patience = need.patience();
        match try_lean(terms, formula, need.rounds(), &mut ask)? {
            Lean::Refuted => return Ok(Answer::Unsat),
            Lean::Doubted if need == Need::Shortcut => return Ok(Answer::Sat),
            Lean::Doubted if need < Need::Proof => (patience, *tried) = (FIRST_SLICE, need),
            _ => {}
        }
        let mut attempts = forms(terms, formula, &self.lemmas);
        if attempts.iter().any(|form| form.formula() == Terms::FALSE) {
            return Ok(Answer::Unsat);
        }
        patience = patience.min(self.host.time_left().map_or(Duration::MAX, |left| left / 3));
        let favourite = attempts[0].formula();
        let (mut slice, mut verdict) = (FIRST_SLICE, Answer::Unknown("timeout".into()));
        while !attempts.is_empty() && !patience.is_zero() {
            for form in std::mem::take(&mut attempts) {
                // Quantifiers seldom yield what their instances did not, so they get one turn.
                if verdict == Answer::Sat && form.is_instantiated {
                    continue;
                }
                let started = Instant::now();
                let is_favoured = form.formula() == favourite || verdict == Answer::Sat;
                let limit = patience.min(if is_favoured { slice * GROWTH } else { slice });
                let answer = self.ask(terms, form.formula(), limit)?.0;
                patience = patience.saturating_sub(started.elapsed());
                match answer {
                    Answer::Unsat => return Ok(answer),
                    Answer::Sat if form.is_faithful && (!form.is_instantiated || need == Need::Guess) => {
                        return Ok(answer);
                    }
                    Answer::Sat if form.is_faithful => verdict = answer,
                    Answer::Unknown(_) if verdict == Answer::Sat => return Ok(verdict),
                    Answer::Unknown(_) if started.elapsed() > limit / 2 => attempts.push(form),
                    Answer::Unknown(_) => verdict = answer,
                    Answer::Sat => {}
                }
            }
            slice *= GROWTH;
        }
        Ok(verdict)
    }

    /// A solver that holds a model of the formula, as far as instances of its quantifiers tell.
    pub fn model(&mut self, terms: &mut Terms, formula: TermId) -> Result<Option<Box<dyn Solver + 'h>>, Unknown> {
        let form = forms(terms, formula, &[]).into_iter().find(|form| form.keeps_variables && form.is_faithful);
        let Some(form) = form.filter(|form| form.formula() != Terms::FALSE) else { return Ok(None) };
        let (answer, solver) = self.ask(terms, form.formula(), Need::Guess.patience())?;
        Ok((answer == Answer::Sat).then_some(solver))
    }

    /// For a series of queries, each of which is worth so much.
    pub fn solver(&mut self, need: Need) -> Result<Box<dyn Solver + 'h>, Unknown> {
        self.queries += 1;
        let mut solver = self.host.solver()?;
        solver.set_time_limit(Some(need.patience().min(self.host.time_left().unwrap_or(Duration::MAX))))?;
        Ok(solver)
    }

    /// Each query has a solver of its own, so that none pays for the theories and lemmas of another.
    fn ask(
        &mut self,
        terms: &Terms,
        formula: TermId,
        limit: Duration,
    ) -> Result<(Answer, Box<dyn Solver + 'h>), Unknown> {
        self.queries += 1;
        self.host.proceed(self.steps + self.queries)?;
        let mut solver = self.host.solver()?;
        solver.set_time_limit(Some(limit))?;
        solver.assert(terms, formula)?;
        let (started, answer) = (Instant::now(), solver.check(terms, &[])?);
        tracing::trace!(size = terms.subterms([formula]).len(), ?answer, spent = ?started.elapsed());
        Ok((answer, solver))
    }
}
