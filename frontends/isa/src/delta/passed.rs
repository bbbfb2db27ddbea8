//! What a caller passes does not lie in the routine's own frame.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{Op, TermId, Terms};

use super::Draft;
use super::claim::{Area, Stated};
use crate::evaluated::decides;
use crate::finish::variable;
use crate::words::Words;

#[derive(Clone, Copy, PartialEq)]
enum Reads {
    All,
    /// Not those beside a test that settles their clause, as `i < 4` may in `i < 4 -> .mem8[p + i] == 0`.
    Deciding,
}

/// What may be assumed at the start. A read that decides nothing is no argument, and to assume anything of its
/// address would leave real calls out.
pub fn assumption(draft: &mut Draft, stated: &Stated, stack: &Area) -> TermId {
    let (conditions, terms) = (outside(draft, stated, stack, Reads::Deciding), &mut draft.model.terms);
    let changing = draft.now.variables().map(|place| variable(terms, place)).collect_vec();
    let is_known = |term: &TermId| terms.reads([*term]).into_iter().all(|(_, var)| !changing.contains(&var));
    let known = conditions.into_iter().filter(is_known).collect_vec();
    terms.and(known)
}

/// Says at the end that no cell that the claim reads of the start is in the stack. Only such a run refutes it.
pub fn is_clear(draft: &mut Draft, stated: &Stated, stack: &Area) -> TermId {
    let conditions = outside(draft, stated, stack, Reads::All);
    draft.model.terms.and(conditions)
}

/// For each of these reads of the starting memory, that its address is outside the stack.
fn outside(draft: &mut Draft, stated: &Stated, stack: &Area, reads: Reads) -> Vec<TermId> {
    // A table may be defined much further than the claim needs it.
    let pre = stated.pre_terms().filter(|term| reads == Reads::All || !stated.definitions.contains(term));
    let roots = pre.chain(stated.bounds()).chain(stated.post.iter().map(|fact| fact.term)).collect_vec();
    let has_slots = reads == Reads::All && !draft.slots.areas.is_empty();
    let (terms, mut found) = (&mut draft.model.terms, FxHashMap::<TermId, Vec<TermId>>::default());
    for term in terms.subterms(roots.iter().copied()) {
        let (op, operands) = (terms.op(term).clone(), terms.operands(term).to_vec());
        let mut conditions = Vec::new();
        for (position, operand) in operands.iter().enumerate().filter(|(_, it)| !found[it].is_empty()) {
            let decides = if reads == Reads::All { Terms::TRUE } else { decides(terms, &op, &operands, position) };
            conditions.extend(found[operand].iter().map(|&condition| match (&op, position) {
                (Op::ForallIn(_), 2) => terms.apply(op.clone(), &[operands[0], operands[1], condition]),
                _ => terms.implies(decides, condition),
            }));
        }
        match (&op, &operands[..]) {
            (Op::Select, &[memory, address])
                if memory == draft.start.memory || has_slots && memory == draft.now.memory =>
            {
                let is_inside = terms.in_range(address, stack.start, stack.length);
                conditions.push(terms.not(is_inside));
            }
            // It speaks of all memory, and of no buffer.
            (Op::Forall(_), _) => conditions.clear(),
            _ => {}
        }
        found.insert(term, conditions.into_iter().unique().collect());
    }
    roots.iter().flat_map(|root| &found[root]).copied().unique().collect()
}
