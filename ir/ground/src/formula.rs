//! How a temporal formula, or its negation, unfolds into what holds now and what holds from the next state on.

use tribunal_core::LtlNode;

/// Twice a node of the formula, and one more if it must be true.
pub type Signed = usize;

/// Each way to satisfy it: by all of some formulas now, and perhaps one from the next state on.
pub fn ways(nodes: &[LtlNode], signed: Signed) -> Vec<(Vec<Signed>, Option<Signed>)> {
    let now = |parts: &[usize]| (parts.iter().map(|part| 2 * part + signed % 2).collect::<Vec<_>>(), None);
    let again = |parts: &[usize]| (now(parts).0, Some(signed));
    match (nodes[signed / 2], signed % 2 == 1) {
        (LtlNode::Atom(_), _) => vec![now(&[])],
        (LtlNode::Not(a), sign) => vec![(vec![2 * a + usize::from(!sign)], None)],
        (LtlNode::Next(a), _) => vec![(Vec::new(), Some(2 * a + signed % 2))],
        (LtlNode::And(a, b), true) | (LtlNode::Or(a, b), false) => vec![now(&[a, b])],
        (LtlNode::Or(a, b), true) | (LtlNode::And(a, b), false) => vec![now(&[a]), now(&[b])],
        (LtlNode::Always(a), true) | (LtlNode::Eventually(a), false) => vec![again(&[a])],
        (LtlNode::Eventually(a), true) | (LtlNode::Always(a), false) => vec![now(&[a]), again(&[])],
        (LtlNode::Until(a, b) | LtlNode::WeakUntil(a, b), true) | (LtlNode::Release(a, b), false) => {
            vec![now(&[b]), again(&[a])]
        }
        (LtlNode::Release(a, b), true) | (LtlNode::Until(a, b) | LtlNode::WeakUntil(a, b), false) => {
            vec![now(&[a, b]), again(&[b])]
        }
    }
}

/// For a fixed point, whether it is a least one, which may not be put off for ever.
pub fn is_least(nodes: &[LtlNode], signed: Signed) -> Option<bool> {
    match nodes[signed / 2] {
        LtlNode::Eventually(_) | LtlNode::Until(..) => Some(signed % 2 == 1),
        LtlNode::Always(_) | LtlNode::WeakUntil(..) | LtlNode::Release(..) => Some(signed % 2 != 1),
        _ => None,
    }
}
