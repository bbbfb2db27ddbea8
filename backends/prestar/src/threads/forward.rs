//! The forward run of a rewriting system: few threads and few steps first, and before all others
//! the states that show some two threads in a new relation.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::view::{Rewrite, Rewriting};
use tribunal_ir::{LocationId, Rewriter, Sort, TermId, Terms, Value};
use tribunal_plugin::Unknown;

use crate::domain::{Forward, StateId};
use crate::multisets::constraints::Constraints;
use crate::multisets::states::{Scene, Semantics, State};

/// The run stops when it keeps this many values.
const MAX_VALUES: usize = 2_000_000;
/// It leaves out states with this many more atoms than at the start.
const MAX_SPAWNED: usize = 12;
/// The most combinations of choices that it tries for one step.
const MAX_SAMPLES: usize = 64;

pub struct Run {
    pub semantics: Semantics,
    pub states: Vec<State>,
    /// The rewrites by the first location that they consume.
    triggers: FxHashMap<Option<LocationId>, Vec<usize>>,
    queue: BinaryHeap<Reverse<(bool, usize, StateId)>>,
    /// Fingerprints of states and of their pairs of atoms. A collision only makes the run miss a state.
    seen: FxHashSet<u64>,
    pairs: FxHashSet<u64>,
    values: usize,
}

impl Run {
    pub fn new(
        view: &mut Rewriting,
        rewrites: &[Rewrite],
        semantics: Semantics,
        constraints: &mut dyn Constraints,
    ) -> Result<Run, Unknown> {
        let triggers = (0..rewrites.len()).map(|position| (rewrites[position].consumed.first().copied(), position));
        let (states, queue, seen, pairs) = Default::default();
        let triggers = triggers.into_group_map().into_iter().collect();
        let mut run = Run { semantics, states, triggers, queue, seen, pairs, values: 0 };
        let mut starts = samples(&view.terms, &view.unknowns)
            .iter()
            .filter_map(|values| run.semantics.start(view, values))
            .collect_vec();
        if starts.is_empty()
            && let Some(values) = constraints.solve(&mut view.terms, view.initial_constraint, &view.unknowns)?
        {
            starts.extend(run.semantics.start(view, &values));
        }
        starts.into_iter().for_each(|start| run.offer(start));
        Ok(run)
    }

    pub fn keep(&mut self, state: State) -> StateId {
        let (atoms, known) = (state.locations.len(), self.pairs.len());
        let paired = atoms.saturating_sub(MAX_SPAWNED)..atoms;
        for (a, b) in paired.clone().cartesian_product(paired).filter(|(a, b)| a <= b) {
            self.pairs.insert(self.semantics.fingerprint(&state, &[a, b], true));
        }
        self.values += 16 + state.shared.len() + state.locals.iter().map(|locals| 1 + locals.len()).sum::<usize>();
        self.queue.push(Reverse((self.pairs.len() == known, 4 * atoms + state.depth, self.states.len())));
        self.states.push(state);
        self.states.len() - 1
    }

    pub fn step(
        &mut self,
        view: &mut Rewriting,
        rewrites: &[Rewrite],
        constraints: &mut dyn Constraints,
    ) -> Result<Forward, Unknown> {
        let Some(Reverse((_, _, id))) = self.queue.pop().filter(|_| self.values < MAX_VALUES) else {
            return Ok(Forward::Done);
        };
        let (state, semantics) = (&self.states[id], &self.semantics);
        if semantics.is_bad(view, state) {
            return Ok(Forward::Bad(id));
        }
        let mut successors = Vec::new();
        let triggers = state.locations.iter().copied().unique().map(Some).chain([None]);
        for rewrite in
            triggers.filter_map(|trigger| self.triggers.get(&trigger)).flatten().map(|position| &rewrites[*position])
        {
            for picks in semantics.matchings(state, &rewrite.consumed) {
                let scene = |choices| Scene { state, picks: &picks, choices: (&rewrite.choices, choices) };
                let choices = self.choices(view, Scene::new(state, &picks), rewrite, constraints)?;
                successors
                    .extend(choices.iter().filter_map(|choices| semantics.after(view, id, scene(choices), rewrite)));
            }
        }
        let most = view.initial_atoms.len() + MAX_SPAWNED;
        successors.into_iter().filter(|next| next.locations.len() <= most).for_each(|next| self.offer(next));
        Ok(Forward::Going)
    }

    /// The term with the values of the scene put in.
    pub fn specialise(&self, view: &mut Rewriting, scene: Scene, term: TermId) -> TermId {
        let mut rewriter = Rewriter::default();
        for leaf in view.terms.subterms([term]) {
            self.semantics.spend(60);
            if let Some(value) = self.semantics.leaf(view, scene, view.terms.op(leaf)) {
                rewriter.set(leaf, view.terms.constant(value.clone()));
            }
        }
        rewriter.substitute(&mut view.terms, term)
    }

    /// Some of the choices that enable the rewrite, and all of them if there are few.
    fn choices(
        &self,
        view: &mut Rewriting,
        scene: Scene,
        rewrite: &Rewrite,
        constraints: &mut dyn Constraints,
    ) -> Result<Vec<Vec<Value>>, Unknown> {
        if rewrite.choices.is_empty() {
            return Ok(Vec::from_iter(self.semantics.holds(view, scene, rewrite.guard).then(Vec::new)));
        }
        let guard = self.specialise(view, scene, rewrite.guard);
        if guard == Terms::FALSE {
            return Ok(Vec::new());
        }
        let mut choices = samples(&view.terms, &rewrite.choices);
        choices
            .retain(|values| self.semantics.holds(view, Scene { choices: (&rewrite.choices, values), ..scene }, guard));
        if choices.is_empty() {
            choices.extend(constraints.solve(&mut view.terms, guard, &rewrite.choices)?);
        }
        Ok(choices)
    }

    fn offer(&mut self, state: State) {
        if self.seen.insert(self.semantics.fingerprint(&state, &Vec::from_iter(0..state.locations.len()), true)) {
            self.keep(state);
        }
    }
}

/// Combinations of a few values of each variable.
fn samples(terms: &Terms, variables: &[TermId]) -> Vec<Vec<Value>> {
    let values = |variable: &TermId| {
        let sort = &terms.variable(terms.as_var(*variable).expect("it is a variable").1).sort;
        match sort.size() {
            Some(size) if size <= 16 => (0..size).map(|position| sort.member(position)).collect(),
            Some(size) => [0, 1, 2, size / 2, size - 1].map(|position| sort.member(position)).into(),
            None if *sort == Sort::Int => [0, 1, 2, 3, -1].map(Value::int).into(),
            None => vec![sort.default_value()],
        }
    };
    variables.iter().map(values).multi_cartesian_product().take(MAX_SAMPLES).collect()
}
