//! Equality elimination: choices that the guard determines stop being choices.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Op, Rewriter, Sort, TermId, Terms};
use tribunal_symbolic::{Definitions, conjuncts, free_variables, normalise};

use super::{Block, Origin};
use crate::context::{Context, pairing};

const MAX_ROUNDS: usize = 64;

pub fn simplify(cx: &mut Context, block: &mut Block) {
    let terms = &mut cx.terms;
    block.edge.choices.sort_unstable();
    rewrite(terms, block, Rewriter::default());
    for _ in 0..MAX_ROUNDS {
        let mut parts = conjuncts(terms, &[block.edge.guard]);
        name_counterexamples(terms, &mut parts, &mut block.edge.choices);
        join_branches(terms, &mut parts, &block.edge.choices);
        let definitions =
            Definitions::find(terms, &parts, |variable| block.edge.choices.binary_search(&variable).is_ok());
        if definitions.solved.is_empty() {
            let before = terms.and(parts.iter().copied());
            propagate(terms, block, &parts);
            if block.edge.guard == before {
                break;
            }
        } else {
            block.edge.guard = terms.and(definitions.rest.iter().copied());
            rewrite(terms, block, definitions.substitution());
        }
    }
    let read = free_variables(terms, block.edge.terms());
    block.edge.choices.retain(|choice| read.binary_search(choice).is_ok());
}

/// Where the guard denies a `forall`, the instance that fails is a choice.
fn name_counterexamples(terms: &mut Terms, parts: &mut [TermId], choices: &mut Vec<TermId>) {
    for part in parts {
        let (Op::Not, &[denied]) = (terms.op(*part), terms.operands(*part)) else { continue };
        let (&Op::ForallIn(var), &[lo, hi, body]) = (terms.op(denied), terms.operands(denied)) else { continue };
        let (bound, instance) = (terms.var(var), fresh(terms, "instance", terms.sort(lo).clone()));
        let (at_most, less) = if *terms.sort(lo) == Sort::Int { (Op::Le, Op::Lt) } else { (Op::BvUle, Op::BvUlt) };
        let fails = [terms.apply(at_most, &[lo, bound]), terms.apply(less, &[bound, hi]), terms.not(body)];
        let fails = terms.and(fails);
        *part = pairing(&[bound], &[instance]).rewrite(terms, fails, normalise);
        choices.push(instance);
    }
}

/// Turns `c || x = a` and `!c || x = b` into one equation that defines the choice `x`.
fn join_branches(terms: &mut Terms, parts: &mut [TermId], choices: &[TermId]) {
    let mut halves: FxHashMap<(TermId, TermId), (usize, TermId)> = FxHashMap::default();
    for position in 0..parts.len() {
        let clause = parts[position];
        let (Op::Or, &[first, second]) = (terms.op(clause), terms.operands(clause)) else { continue };
        'clause: for (unless, equation) in [(first, second), (second, first)] {
            let candidates = if *terms.op(equation) == Op::Eq { free_variables(terms, [equation]) } else { Vec::new() };
            for choice in candidates.into_iter().rev().filter(|variable| choices.binary_search(variable).is_ok()) {
                let Some((_, value)) =
                    Definitions::find(terms, &[equation], |variable| variable == choice).solved.pop()
                else {
                    continue;
                };
                match halves.get(&(choice, terms.not(unless))) {
                    Some(&(other, otherwise))
                        if *terms.op(parts[other]) == Op::Or && !terms.subterms([unless]).contains(&choice) =>
                    {
                        let value = terms.ite(unless, otherwise, value);
                        (parts[other], parts[position]) = (Terms::TRUE, terms.equal(choice, value));
                        break 'clause;
                    }
                    _ => drop(halves.insert((choice, unless), (position, value))),
                }
            }
        }
    }
}

fn rewrite(terms: &mut Terms, block: &mut Block, mut rewriter: Rewriter) {
    let remembered: Vec<&mut TermId> = match &mut block.origin {
        Origin::Event(_, recorded) => recorded.iter_mut().collect(),
        Origin::Parts(parts) => {
            parts.iter_mut().flat_map(|part| part.inputs.iter_mut().chain([&mut part.taken])).collect()
        }
    };
    for term in block.edge.updates.iter_mut().chain([&mut block.edge.guard]).chain(remembered) {
        *term = rewriter.rewrite(terms, *term, normalise);
    }
}

/// Uses the literals among the guard's conjuncts to simplify the others, and the updates.
fn propagate(terms: &mut Terms, block: &mut Block, parts: &[TermId]) {
    let literal = |terms: &Terms, part: TermId| {
        let (atom, truth) =
            if *terms.op(part) == Op::Not { (terms.operands(part)[0], Terms::FALSE) } else { (part, Terms::TRUE) };
        (!matches!(terms.op(atom), Op::And | Op::Or | Op::Ite | Op::Const(_))).then_some((atom, truth))
    };
    let mut known: Rewriter = parts.iter().filter_map(|part| literal(terms, *part)).collect();
    let simpler = parts.iter().map(|&part| match literal(terms, part) {
        Some(_) => part,
        None => known.rewrite(terms, part, normalise),
    });
    let simpler = simpler.collect_vec();
    block.edge.guard = terms.and(simpler);
    block.edge.updates.iter_mut().for_each(|update| *update = known.rewrite(terms, *update, normalise));
}
