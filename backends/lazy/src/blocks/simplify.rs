//! Equality elimination: choices that the guard determines stop being choices.

use itertools::Itertools;
use tribunal_ir::{Op, Rewriter, TermId, Terms};
use tribunal_symbolic::{Definitions, conjuncts, free_variables, normalise};

use super::{Block, Origin};
use crate::context::Context;

const MAX_ROUNDS: usize = 64;

pub fn simplify(cx: &mut Context, block: &mut Block) {
    let terms = &mut cx.terms;
    block.edge.choices.sort_unstable();
    rewrite(terms, block, Rewriter::default());
    for _ in 0..MAX_ROUNDS {
        let parts = conjuncts(terms, &[block.edge.guard]);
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
