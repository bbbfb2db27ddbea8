//! Invariants about every cell of an array, found without quantifiers.
//!
//! Each run starts by choosing an index and never changes it, and the error counts only if that
//! is the index at which it happens. No violation is lost, as some run makes the right choice, and
//! an invariant holds for every index, as each is chosen by some run.

use itertools::Itertools;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Op, Sort, TermId, Terms};
use tribunal_symbolic::{Linear, free_variables};

use crate::automaton::{Automaton, ERROR, Edge, PointId};
use crate::context::Context;

/// The same edges with the index as a last variable, if the error depends on a cell that varies.
pub fn with_index(cx: &mut Context, automaton: &Automaton) -> Option<Automaton> {
    let keys = automaton.edges.iter().map(|edge| key(&cx.terms, automaton, edge)).collect_vec();
    if !automaton.is_linear() || keys.iter().all(Option::is_none) {
        return None;
    }
    let index = fresh(&mut cx.terms, "k", Sort::Int);
    let edges = automaton.edges.iter().cloned().zip(keys).map(|(mut edge, key)| {
        if let Some(key) = key {
            let chosen = cx.terms.equal(index, key);
            edge.guard = cx.terms.and([edge.guard, chosen]);
        } else if edge.target != ERROR {
            edge.updates.push(if edge.sources.is_empty() { *edge.choices.push_mut(cx.twin(index)) } else { index });
        }
        edge
    });
    let edges = edges.collect();
    let mut variables = automaton.variables.clone();
    automaton.points.iter().filter(|point| **point != ERROR).for_each(|point| variables[*point].push(index));
    Some(Automaton { index: Some(index), ..Automaton::new(cx, variables, automaton.hints.clone(), edges) })
}

/// For an edge to the error, the choice or the counter that picks the cells which it reads.
fn key(terms: &Terms, automaton: &Automaton, edge: &Edge) -> Option<TermId> {
    let &source = edge.sources.first().filter(|_| edge.target == ERROR)?;
    let reads = terms.subterms([edge.guard]).into_iter().filter(|term| *terms.op(*term) == Op::Select);
    let picking = free_variables(terms, reads.map(|read| terms.operands(read)[1]));
    let candidates = edge.choices.iter().copied().chain(counters(terms, automaton, source));
    candidates.into_iter().find(|key| picking.contains(key) && *terms.sort(*key) == Sort::Int)
}

/// The integers to which a loop on the point adds a constant.
pub fn counters(terms: &Terms, automaton: &Automaton, point: PointId) -> Vec<TermId> {
    let loops =
        automaton.incoming[point].iter().map(|edge| &automaton.edges[*edge]).filter(|edge| edge.sources == [point]);
    let counts = |(variable, update): &(&TermId, &TermId)| {
        *terms.sort(**variable) == Sort::Int
            && variable != update
            && Linear::difference(terms, **update, **variable).is_constant()
    };
    loops
        .flat_map(|edge| automaton.variables[point].iter().zip(&edge.updates))
        .filter(counts)
        .map(|(variable, _)| *variable)
        .unique()
        .collect()
}
