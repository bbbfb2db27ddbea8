//! Which parts of a term are evaluated.

use rustc_hash::FxHashMap;
use tribunal_ir::{Op, TermId, Terms};

/// Says that `test` holds of some part of the roots that is evaluated: only the branch that is taken is, and only an
/// operand that the others leave the result to.
pub fn wherever(
    terms: &mut Terms,
    roots: &[TermId],
    mut test: impl FnMut(&mut Terms, &Op, &[TermId]) -> Option<TermId>,
) -> TermId {
    let mut found: FxHashMap<TermId, TermId> = FxHashMap::default();
    for term in terms.subterms(roots.iter().copied()) {
        let (op, operands) = (terms.op(term).clone(), terms.operands(term).to_vec());
        let mut ways = Vec::from_iter(test(terms, &op, &operands));
        for (position, operand) in operands.iter().enumerate().filter(|(_, it)| found[it] != Terms::FALSE) {
            ways.push(if let (Op::ForallIn(_), 2) = (&op, position) {
                let never = terms.not(found[operand]);
                let nowhere = terms.apply(op.clone(), &[operands[0], operands[1], never]);
                terms.not(nowhere)
            } else {
                let is_evaluated = decides(terms, &op, &operands, position);
                terms.and([is_evaluated, found[operand]])
            });
        }
        found.insert(term, terms.or(ways));
    }
    terms.or(roots.iter().map(|root| found[root]))
}

/// Says that the other operands leave the result to the one at this position.
pub fn decides(terms: &mut Terms, op: &Op, operands: &[TermId], position: usize) -> TermId {
    let others = operands[..position].iter().chain(&operands[position + 1..]).copied();
    let settles = match (op, position) {
        (Op::And, _) => return terms.and(others),
        (Op::Ite, 1) => return operands[0],
        (Op::Or, _) => terms.or(others),
        (Op::Ite, 2) => operands[0],
        _ => Terms::FALSE,
    };
    terms.not(settles)
}
