//! The attempts at guessing, and how each divides states into phases.

use itertools::Itertools;
use tribunal_ir::{TermId, Terms};
use tribunal_symbolic::{Constraint, Relation};

use super::templates::{Source, Template};

const MAX_TESTS: usize = 12;

/// How an attempt guesses.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// It has a phase for each outcome of all the tests up to this source.
    pub phases: Option<Source>,
    /// Few bounds, which soon give way.
    pub light: bool,
    pub congruences: bool,
}

const fn recipe(phases: Option<Source>, light: bool, congruences: bool) -> Recipe {
    Recipe { phases, light, congruences }
}

/// The cheapest first.
pub const RECIPES: &[Recipe] = &[
    recipe(None, true, false),
    recipe(None, true, true),
    recipe(None, false, false),
    recipe(Some(Source::Loop), true, true),
    recipe(Some(Source::Neighbour), true, false),
];

/// For an automaton with an index. The others are being tried without one.
pub const INDEX_RECIPES: &[Recipe] = &[recipe(Some(Source::Index), true, false)];

/// The tests that tell the phases of one point's states apart.
pub fn tests(terms: &mut Terms, template: &Template, last: Option<Source>) -> Vec<TermId> {
    // The two sides of an equation are phases of their own, as a disequality is not convex.
    let mut split = |test: TermId| match Constraint::of(terms, test) {
        Some(Constraint { form, relation: Relation::Zero }) => {
            let form = if form.leads_negative() { form.negated() } else { form };
            [form.clone().offset(1), form].map(|form| Constraint::at_most_zero(form).term(terms)).to_vec()
        }
        _ => vec![test],
    };
    let chosen = template.tests.iter().filter(|(_, source)| Some(*source) <= last);
    chosen.flat_map(|(test, _)| split(*test)).unique().take(MAX_TESTS).collect()
}
