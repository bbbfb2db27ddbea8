//! The labels of the abstract reachability tree.

use tribunal_ir::{Op, TermId, Terms};
use tribunal_symbolic::Valuation;

use super::Goal;
use crate::automaton::{Automaton, PointId};
use crate::context::{Context, Result};

/// The depth of a lemma that is an invariant.
pub const FOREVER: usize = usize::MAX;

pub type LemmaId = usize;

pub struct Lemma {
    pub point: PointId,
    pub formula: TermId,
    /// The states that it excludes, if refinement found it.
    pub cube: Option<Vec<TermId>>,
    /// It labels the point's nodes down to this depth. Zero once a stronger lemma has replaced it.
    pub depth: usize,
    /// States of an edge's sources that lead out of it, and so keep it from going deeper.
    pub obstacle: Vec<Witness>,
}

pub struct Witness {
    pub point: PointId,
    pub state: Valuation,
    /// How many of the point's changes it is known to survive.
    pub survived: usize,
}

/// A node at depth zero has no states. Any other is labelled by its point's lemmas of at least its depth.
pub struct Tree {
    pub depth: usize,
    pub lemmas: Vec<Lemma>,
    /// For each point, its current lemmas.
    labels: Vec<Vec<LemmaId>>,
    /// For each point, a lemma for each time that one was added or went deeper.
    pub changes: Vec<Vec<LemmaId>>,
}

impl Tree {
    pub fn new(automaton: &Automaton) -> Tree {
        let none = vec![Vec::new(); automaton.variables.len()];
        Tree { depth: 0, lemmas: Vec::new(), labels: none.clone(), changes: none }
    }

    pub fn label(&self, point: PointId, depth: usize) -> impl Iterator<Item = &Lemma> {
        self.labels[point].iter().map(|id| &self.lemmas[*id]).filter(move |lemma| lemma.depth >= depth)
    }

    /// For each point.
    pub fn invariants(&self) -> Vec<Vec<TermId>> {
        (0..self.labels.len()).map(|point| self.label(point, FOREVER).map(|lemma| lemma.formula).collect()).collect()
    }

    pub fn lemmas_ending_at(&self, depth: usize) -> Vec<LemmaId> {
        self.labels.iter().flatten().copied().filter(|id| self.lemmas[*id].depth == depth).collect()
    }

    /// Whether one lemma plainly excludes the goal.
    pub fn excludes(&self, terms: &Terms, goal: &Goal) -> bool {
        let mut cubes = self.label(goal.point, goal.depth).filter_map(|lemma| lemma.cube.as_ref());
        cubes.any(|cube| is_within(terms, &goal.cube, cube))
    }

    pub fn add_invariant(&mut self, point: PointId, formula: TermId) {
        self.add(Lemma { point, formula, cube: None, depth: FOREVER, obstacle: Vec::new() });
    }

    pub fn refine(&mut self, cx: &mut Context, excluded: &Goal) {
        let (point, formula) = (excluded.point, cx.negation(&excluded.cube));
        tracing::trace!("at {point} to depth {}: {}", excluded.depth, cx.show(&[formula]));
        let id = self.add(Lemma {
            point,
            formula,
            cube: Some(excluded.cube.clone()),
            depth: excluded.depth,
            obstacle: Vec::new(),
        });
        self.drop_weaker(&cx.terms, id);
    }

    pub fn deepen(&mut self, terms: &Terms, id: LemmaId, depth: usize) {
        self.set_depth(id, depth);
        self.drop_weaker(terms, id);
    }

    /// Makes invariants of all lemmas below a depth at which none ends.
    pub fn close(&mut self, depth: usize) {
        for id in 0..self.lemmas.len() {
            if (depth..FOREVER).contains(&self.lemmas[id].depth) {
                self.set_depth(id, FOREVER);
            }
        }
    }

    /// Whether the states that last kept a lemma from going deeper are still in the labels.
    pub fn is_obstructed(&mut self, terms: &Terms, id: LemmaId) -> Result<bool> {
        let mut obstacle = std::mem::take(&mut self.lemmas[id].obstacle);
        for Witness { point, state, survived } in &mut obstacle {
            for changed in self.changes[*point][*survived..].iter().map(|changed| &self.lemmas[*changed]) {
                if changed.depth >= self.lemmas[id].depth && !state.holds(terms, changed.formula)? {
                    return Ok(false);
                }
            }
            *survived = self.changes[*point].len();
        }
        self.lemmas[id].obstacle = obstacle;
        Ok(!self.lemmas[id].obstacle.is_empty())
    }

    fn add(&mut self, lemma: Lemma) -> LemmaId {
        let id = self.lemmas.len();
        self.labels[lemma.point].push(id);
        self.changes[lemma.point].push(id);
        self.lemmas.push(lemma);
        id
    }

    fn set_depth(&mut self, id: LemmaId, depth: usize) {
        let lemma = &mut self.lemmas[id];
        (lemma.depth, lemma.obstacle) = (depth, Vec::new());
        self.changes[lemma.point].push(id);
    }

    fn drop_weaker(&mut self, terms: &Terms, id: LemmaId) {
        let Lemma { point, depth, cube: Some(cube), .. } = &self.lemmas[id] else { return };
        let is_weaker = |other: &mut LemmaId| {
            let lemma = &self.lemmas[*other];
            *other != id && lemma.depth <= *depth && lemma.cube.as_ref().is_some_and(|own| is_within(terms, own, cube))
        };
        for weaker in Vec::from_iter(self.labels[*point].extract_if(.., is_weaker)) {
            (self.lemmas[weaker].depth, self.lemmas[weaker].obstacle) = (0, Vec::new());
        }
    }
}

/// Whether each literal of `outer` follows from one of `inner`.
fn is_within(terms: &Terms, inner: &[TermId], outer: &[TermId]) -> bool {
    outer.iter().all(|weaker| inner.iter().any(|stronger| implies(terms, *stronger, *weaker)))
}

fn implies(terms: &Terms, stronger: TermId, weaker: TermId) -> bool {
    let tighter = |a: TermId, b: TermId| match (terms.op(a), terms.operands(a), terms.op(b), terms.operands(b)) {
        (Op::Le, &[sum, low], Op::Le, &[same, high]) if sum == same => {
            terms.as_const(low).zip(terms.as_const(high)).is_some_and(|(low, high)| low <= high)
        }
        _ => false,
    };
    match (terms.op(stronger), terms.op(weaker)) {
        _ if stronger == weaker => true,
        (Op::Not, Op::Not) => tighter(terms.operands(weaker)[0], terms.operands(stronger)[0]),
        _ => tighter(stronger, weaker),
    }
}
