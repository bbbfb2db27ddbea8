//! Lazy abstraction, as a machine: [`Search::start`], then [`Search::step`] until it gives an error
//! path or is done.
//!
//! The abstract reachability tree unwinds the control-flow automaton. Its nodes at one point and
//! depth are shared, and have one label: lemmas true of every state that gets there within that
//! depth. A new node knows next to nothing, so the error soon seems reachable. The path to it is
//! then followed backwards, one edge at a time, with the states from which the rest of it can be
//! run. If that ends at the start, the error is real. If some edge has no such state under its
//! source's label, the path is spurious, and a lemma that says why refines that edge's target and
//! no other point. Once each node of some depth is covered by the node above it, the labels there
//! are an invariant.

use tribunal_ir::TermId;

use crate::automaton::{Automaton, Derivation, ERROR, PointId};
use crate::context::{Context, Result};
use crate::refine::{Descent, FOREVER, Goal, Merger, Post, Reached, Refiner, Tree};

/// How many edges may be examined for the sake of one conjecture.
const CONJECTURE_STEPS: usize = 24;

pub enum Status {
    Next,
    Error(Derivation),
    Done,
}

pub struct Search<'a, 'h> {
    pub tree: Tree,
    post: Post<'a, 'h>,
    refiner: Refiner<'h>,
    merger: Merger,
    reached: Reached<'a>,
    /// The part of the abstract error path that is known to be feasible, from the error backwards.
    path: Vec<Goal>,
    /// Where on the path a conjecture starts, and the steps left for it.
    conjecture: Option<(usize, usize)>,
    /// The next depth to try to cover, once the path is refuted.
    uncovered: usize,
    has_new_invariants: bool,
}

impl<'a, 'h> Search<'a, 'h> {
    pub fn start(automaton: &'a Automaton) -> Search<'a, 'h> {
        Search {
            tree: Tree::new(automaton),
            post: Post::new(automaton),
            refiner: Refiner::default(),
            merger: Merger::default(),
            reached: Reached::new(automaton),
            path: Vec::new(),
            conjecture: None,
            uncovered: 1,
            has_new_invariants: true,
        }
    }

    /// Whether the lemmas that label every depth exclude the error. Some may have been proved by other means.
    pub fn is_done(&mut self, cx: &mut Context<'h>) -> Result<bool> {
        Ok(self.post.excludes(cx, &self.tree, &Goal { point: ERROR, depth: FOREVER, cube: Vec::new() })?.is_some())
    }

    /// Takes an invariant that was proved by other means.
    pub fn adopt(&mut self, point: PointId, invariant: TermId) {
        self.tree.add_invariant(point, invariant);
        self.has_new_invariants = true;
    }

    pub fn step(&mut self, cx: &mut Context<'h>) -> Result<Status> {
        if std::mem::take(&mut self.has_new_invariants) && self.is_done(cx)? {
            return Ok(Status::Done);
        }
        if !self.path.is_empty() {
            return self.refine(cx);
        }
        if self.uncovered <= self.tree.depth {
            self.cover(cx)?;
        } else {
            self.expand();
        }
        Ok(Status::Next)
    }

    /// Unwinds the automaton once more, which makes a new error node.
    fn expand(&mut self) {
        self.tree.depth += 1;
        self.path.push(Goal { point: ERROR, depth: self.tree.depth, cube: Vec::new() });
        self.uncovered = 1;
    }

    /// Examines the edges into the earliest node of the path.
    fn refine(&mut self, cx: &mut Context<'h>) -> Result<Status> {
        self.abandon_stale_conjecture();
        let goal = self.path.last().expect("the path ends at the error").clone();
        if self.tree.excludes(&cx.terms, &goal) {
            self.path.pop();
            return Ok(Status::Next);
        }
        if let Some(excluded) = self.post.excludes(cx, &self.tree, &goal)? {
            let lemma = self.refiner.generalise(cx, &mut self.post, &self.tree, excluded)?;
            self.has_new_invariants |= lemma.depth == FOREVER;
            self.tree.refine(cx, &lemma);
            self.path.pop();
            self.conjecture_from(cx, &goal, &lemma);
            return Ok(Status::Next);
        }
        match self.reached.descend(cx, &mut self.post, &self.tree, &goal)? {
            Descent::Earlier(earlier) => self.path.push(earlier),
            Descent::Reached(fact) if goal.point == ERROR => return Ok(Status::Error(self.reached.derive(cx, fact)?)),
            Descent::Reached(_) => drop(self.path.pop()),
        }
        Ok(Status::Next)
    }

    /// Lemmas that differ only in constants suggest a stronger one, which becomes a side goal.
    fn conjecture_from(&mut self, cx: &mut Context<'h>, goal: &Goal, lemma: &Goal) {
        let busy = self.conjecture.is_some_and(|(start, _)| start < self.path.len());
        if let Some(cube) = self.merger.suggest(&mut cx.terms, goal, lemma).filter(|_| !busy) {
            self.conjecture = Some((self.path.len(), CONJECTURE_STEPS));
            self.path.push(Goal { cube, ..*goal });
        }
    }

    fn abandon_stale_conjecture(&mut self) {
        self.conjecture = match self.conjecture {
            Some((start, steps @ 1..)) if start < self.path.len() => Some((start, steps - 1)),
            Some((start, _)) => {
                self.path.truncate(start);
                None
            }
            None => None,
        };
    }

    /// Passes the lemmas of one depth on to the next wherever the edges keep them true. If all go,
    /// each node of the next depth is covered by the one above it.
    fn cover(&mut self, cx: &mut Context<'h>) -> Result<()> {
        let depth = self.uncovered;
        self.uncovered += 1;
        for lemma in self.tree.lemmas_ending_at(depth) {
            self.post.push_forward(cx, &mut self.tree, lemma)?;
        }
        if self.tree.lemmas_ending_at(depth).is_empty() {
            self.tree.close(depth);
            self.uncovered = FOREVER;
        }
        self.has_new_invariants |= self.uncovered > self.tree.depth;
        Ok(())
    }
}
