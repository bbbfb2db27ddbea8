//! Cuts that no rule enters, whose invariants mark the runs that rest on an arbitrary value.
//!
//! - `stray load`: a load points into fixed memory that the model does not state.
//! - `load from the frame`: a pointer that the caller gave leads into the routine's own frame.
//! - `buffer in the frame`: `post` reads a buffer that lies in that frame.
//!
//! Proofs ignore these cuts. But a run that breaks one of their invariants refutes nothing.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{Id, LocationId, LocationKind, Model, Op, ProcedureId, Span, TermId, Terms, ThreadId};

use super::build::Code;
use super::claim::Stated;
use super::fixed::{Fixed, within};
use super::flow::{Flow, MAIN};
use super::{Draft, is_load};

const REASON: &str = "it reads code or read-only data through a pointer that was not foreseen";
const OWN_FRAME: &str = "a pointer that the caller gave leads into the routine's own frame";
const IN_FRAME: &str = "`post` reads a buffer that lies in the routine's own frame";

/// Adds `stray load`, for the code and the claim, and `load from the frame`.
pub fn add_cut(draft: &mut Draft, flow: &Flow, code: &Code, fixed: &Fixed, stated: &Stated) {
    let (model, main, tables) = (&mut draft.model, code.procedures[MAIN], fixed.stated());
    let mut readers = vec![
        (Some(model.procedures[main].entry), stated.pre_terms().chain(stated.bounds()).collect_vec()),
        (code.returned, stated.post.iter().map(|fact| fact.term).collect_vec()),
    ];
    for (key, node) in &flow.nodes {
        readers.extend(node.instruction.iter().map(|it| (Some(code.locations[key]), it.effect.terms())));
    }
    let (terms, mut invariants) = (&mut model.terms, Vec::new());
    for (location, roots) in readers {
        let is_there = location.map_or(Terms::TRUE, |location| terms.at(ThreadId::new(0), location));
        let parts = [is_there, strays(terms, fixed, &tables, &roots)];
        let strays = terms.and(parts);
        invariants.extend((strays != Terms::FALSE).then(|| terms.not(strays)));
    }
    add(model, main, "stray load", REASON, invariants);
    let (terms, mut invariants) = (&mut model.terms, Vec::new());
    for (key, instruction) in flow.nodes.iter().filter_map(|(key, node)| Some((key, node.instruction.as_ref().ok()?))) {
        for &condition in &instruction.effect.excluded {
            let (is_there, is_clear) = (terms.at(ThreadId::new(0), code.locations[key]), terms.not(condition));
            invariants.push(terms.implies(is_there, is_clear));
        }
    }
    add(model, main, "load from the frame", OWN_FRAME, invariants);
}

/// Adds `buffer in the frame`, for a run that ends with `is_outside` false: its claim rests on what lay in the routine's frame.
pub fn add_cut_for_frame(draft: &mut Draft, code: &Code, returned: LocationId, is_outside: TermId) {
    let terms = &mut draft.model.terms;
    let has_returned = terms.at(ThreadId::new(0), returned);
    let invariants = Vec::from_iter((is_outside != Terms::TRUE).then(|| terms.implies(has_returned, is_outside)));
    add(&mut draft.model, code.procedures[MAIN], "buffer in the frame", IN_FRAME, invariants);
}

fn add(model: &mut Model, main: ProcedureId, name: &str, reason: &str, invariants: Vec<TermId>) {
    if !invariants.is_empty() {
        let cut = model.add_location(main, name, Span::default());
        model.locations[cut].kind = LocationKind::Cut(reason.into());
        model.locations[cut].hints.invariants = invariants;
    }
}

/// Says that the value of one of the roots rests on a fixed cell outside the stated `tables`.
fn strays(terms: &mut Terms, fixed: &Fixed, tables: &[Range<u64>], roots: &[TermId]) -> TermId {
    let mut found: FxHashMap<TermId, TermId> = FxHashMap::default();
    for term in terms.subterms(roots.iter().copied()) {
        let (op, operands) = (terms.op(term).clone(), terms.operands(term).to_vec());
        let mut ways = operands.iter().map(|operand| found[operand]).collect_vec();
        match (&op, &operands[..]) {
            (_, &[_, address]) if is_load(terms, &op, &operands) => {
                let hits = tables.iter().map(|table| within(terms, address, table)).collect_vec();
                let is_stated = terms.or(hits);
                let parts = [fixed.holds(terms, address), terms.not(is_stated)];
                ways.push(terms.and(parts));
            }
            (Op::Ite, &[condition, _, _]) => ways = vec![ways[0], terms.ite(condition, ways[1], ways[2])],
            // A true one rests on every instance, and a false one on the first that is surely false.
            (Op::ForallIn(_), &[lo, hi, body]) if ways[2] != Terms::FALSE => {
                let bodies = [terms.not(ways[2]), terms.or([body, ways[2]])];
                let [all_sure, none_false] = bodies.map(|body| terms.apply(op.clone(), &[lo, hi, body]));
                let some_unsure = terms.not(all_sure);
                ways[2] = terms.ite(term, some_unsure, none_false);
            }
            _ => {}
        }
        found.insert(term, terms.or(ways));
    }
    terms.or(roots.iter().map(|root| found[root]))
}
