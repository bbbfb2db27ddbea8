//! Names up to their order.
//!
//! A model with names has no reals, and its terms can only compare names.
//! So a map of the names onto themselves that keeps their order and
//! fixes the model's constants takes runs to runs, and changes the truth of no term. Since the
//! order is dense and has no end, any two tuples that are ordered alike, among themselves and
//! against the constants, are related by such a map. One of them can stand for all.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::State;
use crate::{Model, RBig, Value};

/// The names that can be told from all others. `bot` is one.
#[derive(Clone)]
pub(super) struct Landmarks(BTreeSet<RBig>);

impl Landmarks {
    /// Those of the whole arena, which has the properties' terms too. `None` if no variable holds a name.
    pub fn of(model: &Model) -> Option<Landmarks> {
        let terms = &model.terms;
        terms.has_names().then_some(())?;
        let mut landmarks = Landmarks(BTreeSet::from([RBig::ZERO]));
        terms.ids().filter_map(|term| terms.as_const(term)).for_each(|value| landmarks.add(value));
        Some(landmarks)
    }

    pub fn add(&mut self, value: &Value) {
        self.0.extend(value.names().into_iter().filter(|name| **name > RBig::ZERO).cloned());
    }

    pub fn with<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Landmarks {
        let mut more = self.clone();
        values.into_iter().for_each(|value| more.add(value));
        more
    }

    /// Each landmark, and a name between it and the next or above the last.
    pub fn positions(&self) -> impl Iterator<Item = Value> {
        self.0.iter().flat_map(|name| [name.clone(), self.above(name, 1, 1)]).map(Value::Real)
    }

    /// Spreads the state's other names evenly between the landmarks, in their own order.
    pub fn normalise(&self, state: &mut State) {
        let mut present = Landmarks(BTreeSet::new());
        state.values().for_each(|value| present.add(value));
        let mut renamed = BTreeMap::new();
        for (below, names) in &present.0.difference(&self.0).chunk_by(|name| self.0.range(..*name).next_back()) {
            let (below, names) = (below.expect("`bot` is below every other name"), names.collect_vec());
            renamed.extend((1..).zip(&names).map(|(rank, name)| (*name, self.above(below, rank, names.len()))));
        }
        state.values_mut().for_each(|value| rename(value, &renamed));
    }

    /// The `rank`-th of `count` names that follow a landmark, before any other.
    fn above(&self, landmark: &RBig, rank: usize, count: usize) -> RBig {
        let next = self.0.range(landmark..).nth(1);
        landmark + next.map_or(RBig::ONE, |next| (next - landmark) / RBig::from(count + 1)) * RBig::from(rank)
    }
}

/// No variable holds an unbounded array of names.
fn rename(value: &mut Value, renamed: &BTreeMap<&RBig, RBig>) {
    match value {
        Value::Real(name) | Value::Leaf(name) => *name = renamed.get(&*name).unwrap_or(name).clone(),
        Value::Node(node) => std::sync::Arc::make_mut(node).1.iter_mut().for_each(|it| rename(it, renamed)),
        Value::Vector(cells) => std::sync::Arc::make_mut(cells).iter_mut().for_each(|cell| rename(cell, renamed)),
        Value::Bool(_) | Value::Int(_) | Value::Bits(_) | Value::Array(_) => {}
    }
}
