//! Tries the elements that a cover names for a step, at the indices that the step has.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::cover::{Supports, Tally};
use tribunal_ir::symbolic::{FALSE_MATTERS, outer_quantifiers};
use tribunal_ir::{IBig, Id, LocationId, Model, Pattern, Scope, Sort, Table, TermId, Terms, VarId};
use tribunal_kernel::{Budget, Failure, Hints, States, matchings};

use super::rejected;
use crate::instances::{bounded, indices};

pub struct Indexed<'a> {
    globals: FxHashSet<VarId>,
    /// Each element's threads and witnesses.
    elements: Vec<(Vec<LocationId>, Vec<TermId>)>,
    supports: &'a [Supports],
    /// The budgets that every obligation gets.
    always: Vec<usize>,
}

/// Adds two budgets for each tally. Returns them, with those by which its counts are not negative.
pub fn add_tallies(
    terms: &mut Terms,
    counts: &Table<LocationId, TermId>,
    tallies: &[Tally],
    budgets: &mut Vec<Budget>,
) -> Result<Vec<usize>, Failure> {
    let mut used = Vec::new();
    for Tally { global, start, weights } in tallies {
        let counted: Option<Vec<_>> = weights.iter().map(|(at, weight)| Some((*counts.get(*at)?, *weight))).collect();
        let (variable, counted) =
            terms.variables().get(*global).zip(counted).ok_or_else(|| rejected("a tally is malformed"))?;
        let name = format!("the tally of `{}`", variable.name);
        for sign in [IBig::ONE, IBig::NEG_ONE] {
            let threads = counted.iter().map(|(count, weight)| (*count, -&sign * weight));
            let weights = threads.chain([(terms.var(*global), sign.clone())]).collect();
            used.push(budgets.len());
            budgets.push(Budget { name: name.clone(), weights, most: sign * start });
        }
        used.extend(weights.iter().map(|(at, _)| at.index()));
    }
    Ok(used)
}

impl<'a> Indexed<'a> {
    pub fn new(
        model: &Model,
        terms: &Terms,
        first_own: usize,
        patterns: &[Pattern],
        supports: &'a [Supports],
        always: Vec<usize>,
    ) -> Indexed<'a> {
        let element = |Pattern { threads, constraint }: &Pattern| {
            let mut parts = terms.subterms([*constraint]);
            let bound = parts.iter().filter_map(|part| terms.op(*part).binder()).collect_vec();
            parts.retain(|it| terms.as_var(*it).is_some_and(|it| it.1.index() >= first_own && !bound.contains(&it.1)));
            (threads.clone(), parts)
        };
        let (globals, elements) = (model.globals.iter().copied().collect(), patterns.iter().map(element).collect());
        Indexed { globals, elements, supports, always }
    }

    pub fn hints(&self, terms: &Terms, candidates: &[usize], States { threads, formula, before }: States) -> Hints {
        let named = before.map(|(rule, element)| {
            let supports = self.supports.get(element).into_iter().flatten().filter(|it| it.0 == rule);
            supports.flat_map(|it| &it.1).map(|position| *position as usize).collect_vec()
        });
        let is_choice =
            |term: &TermId| matches!(terms.as_var(*term), Some((Scope::Shared, it)) if !self.globals.contains(&it));
        let own = before.into_iter().flat_map(|(_, element)| self.elements[element].1.iter().copied());
        let values =
            own.chain(indices(terms, formula).into_iter().chain(bounded(terms, formula)).filter(is_choice)).unique();
        let values = values.filter(|value| *terms.sort(*value) == Sort::Int).collect_vec();
        // An index that the states only say exists has no name yet, so the elements' are left open too.
        let is_open = outer_quantifiers(terms, formula).iter().any(|(_, matters)| matters & FALSE_MATTERS != 0);
        let mut hints = Hints { budgets: self.always.clone(), matches: Vec::new() };
        // Most steps lead into an element only from that element, at the same indices.
        if let Some((_, element)) = before.filter(|(_, element)| candidates.contains(element)) {
            let (wanted, witnesses) = &self.elements[element];
            let same = witnesses.iter().map(|witness| (*witness, *witness)).collect_vec();
            let picks = matchings(wanted, threads, false, |_| true).map(|picks| picks.into_iter().flatten().collect());
            hints.matches.extend(picks.map(|picks| (element, picks, same.clone())));
        }
        for &position in candidates.iter().filter(|it| named.as_ref().is_none_or(|named| named.contains(it))) {
            let (wanted, witnesses) = &self.elements[position];
            let tuples = values.iter().copied().permutations(if is_open { 0 } else { witnesses.len() }).collect_vec();
            for (picks, tuple) in matchings(wanted, threads, false, |_| true).cartesian_product(&tuples) {
                let values = witnesses.iter().copied().zip(tuple.iter().copied()).collect();
                hints.matches.push((position, picks.into_iter().flatten().collect(), values));
            }
        }
        hints
    }
}
