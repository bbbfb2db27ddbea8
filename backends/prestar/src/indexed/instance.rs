//! The forward run of instances with few processes, on which guesses are tried.
//!
//! States that show two values together for the first time come before all others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tribunal_ir::view::Rewriting;
use tribunal_ir::{IBig, Op, Sort, TermId, Value};

use super::cells::Definition;
use super::variants::Variant;
use crate::domain::{Forward, StateId};
use crate::multisets::states::{Scene, Semantics, State};

/// The processes of the instance that guesses rest on.
pub const SMALL: usize = 2;
/// The most indices that are looked at in any state.
const MAX_EXTENT: usize = 8;
const MAX_STATES: usize = 60_000;
/// The most combinations of choices that are tried for one step.
const MAX_SAMPLES: usize = 512;
/// Numbers beyond this count as alike, or each new ticket would be a novelty.
const LARGE: i64 = 12;

pub struct Instance {
    pub semantics: Semantics,
    pub states: Vec<State>,
    /// The position of the number of processes among the shared variables.
    extent: Option<usize>,
    queue: BinaryHeap<Reverse<(bool, usize, StateId)>>,
    /// Fingerprints of states and of pairs of values. A collision only makes the run miss a state.
    seen: FxHashSet<u64>,
    pairs: FxHashSet<u64>,
}

impl Instance {
    pub fn new(view: &Rewriting, extent: Option<TermId>) -> Instance {
        let extent = view.shared.iter().position(|variable| Some(*variable) == extent);
        let (states, queue, seen, pairs) = Default::default();
        Instance { semantics: Semantics::new(view, None), states, extent, queue, seen, pairs }
    }

    pub fn processes(&self, state: &State) -> usize {
        let count = self.extent.and_then(|extent| state.shared[extent].as_int());
        count.map_or(SMALL, |count| usize::try_from(count.max(&IBig::ZERO)).unwrap_or(usize::MAX).min(MAX_EXTENT))
    }

    pub fn offer(&mut self, view: &Rewriting, state: State, known: &[u64]) {
        if self.seen.insert(self.semantics.fingerprint(&state, &Vec::from_iter(0..state.locations.len()), true)) {
            self.keep(view, state, known);
        }
    }

    /// `known` are the features of a state that is already kept.
    pub fn keep(&mut self, view: &Rewriting, state: State, known: &[u64]) -> StateId {
        let (features, before) = (self.features(&state), self.pairs.len());
        for new in features.iter().filter(|feature| known.binary_search(feature).is_err()) {
            self.pairs.extend(features.iter().map(|other| FxBuildHasher.hash_one((new.min(other), new.max(other)))));
            self.semantics.spend(3 * features.len() as u64);
        }
        let spawned = state.locations.len().saturating_sub(view.initial_atoms.len() + 1);
        let excess = self.processes(&state).max(spawned).saturating_sub(SMALL);
        let is_dull = self.pairs.len() == before || excess > 0;
        self.queue.push(Reverse((is_dull, state.depth + 8 * excess, self.states.len())));
        self.states.push(state);
        self.states.len() - 1
    }

    /// A hash of each value with its place, in order.
    fn features(&self, state: &State) -> Vec<u64> {
        let locals = state.locations.iter().zip(&state.locals).flat_map(|(at, values)| {
            values
                .iter()
                .chain([&Value::Bool(true)])
                .zip(0..)
                .map(move |(value, slot)| (FxBuildHasher.hash_one((at, slot)), value))
        });
        let (mut pending, mut features) = ((0..).zip(&state.shared).chain(locals).collect_vec(), Vec::new());
        let indices = (0..self.processes(state)).map(Value::int).collect_vec();
        while let Some((place, value)) = pending.pop() {
            let place = FxBuildHasher.hash_one(place);
            match value {
                Value::Array(array) => {
                    pending.extend(indices.iter().zip(1..).map(|(it, at)| (place ^ at, array.get(it))))
                }
                Value::Int(number) => features
                    .push(FxBuildHasher.hash_one((place, i64::try_from(number).unwrap_or(LARGE).clamp(-LARGE, LARGE)))),
                Value::Real(_) => {}
                other => features.push(FxBuildHasher.hash_one((place, other))),
            }
        }
        features.sort_unstable();
        features
    }

    pub fn step(&mut self, view: &Rewriting, variants: &[Variant]) -> Forward {
        let Some(Reverse((_, _, id))) = self.queue.pop().filter(|_| self.states.len() < MAX_STATES) else {
            return Forward::Done;
        };
        let (state, semantics, mut successors) = (&self.states[id], &self.semantics, Vec::new());
        if semantics.is_bad(view, state) {
            return Forward::Bad(id);
        }
        for variant in variants {
            for picks in semantics.matchings(state, &variant.rewrite.consumed) {
                let choices = self.choices(view, Scene::new(state, &picks), variant);
                successors
                    .extend(choices.into_iter().filter_map(|values| self.after(view, id, &picks, variant, values)));
            }
        }
        let known = self.features(state);
        successors.into_iter().for_each(|next| self.offer(view, next, &known));
        Forward::Going
    }

    /// The choices among the indices that enable the step, or else the first among some larger numbers.
    fn choices(&self, view: &Rewriting, scene: Scene, variant: &Variant) -> Vec<Vec<Value>> {
        let Variant { rewrite, made, .. } = variant;
        let enabled = |numbers: usize| {
            let options =
                rewrite.choices.iter().zip(made).map(move |(choice, made)| match (made, view.terms.sort(*choice)) {
                    (Some(value), _) => vec![value.clone()],
                    (_, Sort::Int) => (0..numbers).map(Value::int).collect(),
                    (_, Sort::Real) => (0..numbers).map(|number| Value::Real(number.into())).collect(),
                    (_, Sort::Bool) => vec![Value::Bool(false), Value::Bool(true)],
                    (_, sort) => vec![sort.default_value()],
                });
            let holds = move |it: &Vec<Value>| {
                self.semantics.holds(view, Scene { choices: (&rewrite.choices, it), ..scene }, rewrite.guard)
            };
            options.multi_cartesian_product().take(MAX_SAMPLES).filter(holds)
        };
        let found = enabled(self.processes(scene.state).max(SMALL)).collect_vec();
        if found.is_empty() && variant.has_data { enabled(LARGE as usize).take(1).collect() } else { found }
    }

    /// The state after an enabled step. The arrays that its guard defines are filled in here.
    pub fn after(
        &self,
        view: &Rewriting,
        from: StateId,
        picks: &[usize],
        variant: &Variant,
        mut values: Vec<Value>,
    ) -> Option<State> {
        let (rewrite, scene) = (&variant.rewrite, Scene::new(&self.states[from], picks));
        for (position, choice) in rewrite.choices.iter().enumerate() {
            let Some(definition) = variant.definitions.get(choice) else { continue };
            // Cells out of range stay as they were, so that equal states are told to be equal.
            let target = rewrite.updates.iter().find(|(old, new)| {
                view.terms.sort(*old) == view.terms.sort(*choice) && view.terms.subterms([*new]).contains(choice)
            });
            let old = target.and_then(|(old, _)| self.semantics.value(view, scene, *old));
            let scene = Scene { choices: (&rewrite.choices, &values), ..scene };
            values[position] = self.tabulate(view, scene, definition, 0, old.unwrap_or(values[position].clone()))?;
        }
        self.semantics.after(view, from, Scene { choices: (&rewrite.choices, &values), ..scene }, rewrite)
    }

    fn tabulate(
        &self,
        view: &Rewriting,
        scene: Scene,
        definition: &Definition,
        depth: usize,
        old: Value,
    ) -> Option<Value> {
        let Some(&[bound, lo, hi]) = definition.ranges.get(depth) else {
            return self.semantics.value(view, scene, definition.cell);
        };
        let [lo, hi] = [lo, hi].map(|end| i64::try_from(self.semantics.value(view, scene, end)?.as_int()?).ok());
        let range = Some(lo?..hi?).filter(|it| it.end.saturating_sub(it.start) <= MAX_SAMPLES as i64)?;
        range.map(Value::int).try_fold(old, |array, index| {
            let (names, values) =
                ([scene.choices.0, &[bound]].concat(), [scene.choices.1, std::slice::from_ref(&index)].concat());
            let old = Op::Select.compute(&[array.clone(), index.clone()])?;
            let new = self.tabulate(view, Scene { choices: (&names, &values), ..scene }, definition, depth + 1, old)?;
            Op::Store.compute(&[array, index, new])
        })
    }
}
