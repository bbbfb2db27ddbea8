//! Linear forms.

use std::collections::BTreeMap;

use tribunal_core::{Bits, IBig, Op, Sort, TermId, Terms, Value};

use crate::words::distance;

/// So many nested sums are taken apart, since shared ones could be exponentially many.
const MAX_SUMS: usize = 32;
/// A shift to the left by up to this many bits scales an index, and counts as a product.
const MAX_SCALING: u32 = 4;

/// An integer or a word as a constant plus multiples of other terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear {
    pub sort: Sort,
    /// No coefficient is zero. Those of words are signed.
    pub parts: BTreeMap<TermId, IBig>,
    pub constant: IBig,
}

/// The value of an integer constant, or the unsigned value of a word.
pub fn number(terms: &Terms, term: TermId) -> Option<IBig> {
    match terms.as_const(term)? {
        Value::Int(value) => Some(value.clone()),
        Value::Bits(bits) => Some(bits.unsigned()),
        _ => None,
    }
}

impl Linear {
    /// The sum of these multiples, which are all integers or all words of one width.
    pub fn of(terms: &Terms, multiples: &[(TermId, IBig)]) -> Linear {
        let mut sum = Linear { sort: terms.sort(multiples[0].0).clone(), parts: BTreeMap::new(), constant: IBig::ZERO };
        let (mut pending, mut budget) = (multiples.to_vec(), MAX_SUMS + multiples.len());
        while let Some((term, factor)) = pending.pop() {
            let is_sum = matches!(terms.op(term), Op::Add | Op::BvAdd | Op::Sub | Op::BvSub);
            budget = budget.saturating_sub(is_sum.into());
            match (terms.op(term), terms.operands(term)) {
                _ if let Some(value) = number(terms, term) => sum.constant += factor * value,
                _ if is_sum && budget == 0 => *sum.parts.entry(term).or_default() += factor,
                (Op::Add | Op::BvAdd, all) => pending.extend(all.iter().map(|part| (*part, factor.clone()))),
                (Op::Sub | Op::BvSub, &[a, b]) => pending.extend([(a, factor.clone()), (b, -factor)]),
                (Op::Neg | Op::BvNeg, &[a]) => pending.push((a, -factor)),
                (Op::Mul | Op::BvMul, &[a, b]) if let Some(by) = number(terms, a) => pending.push((b, factor * by)),
                (Op::Mul | Op::BvMul, &[a, b]) if let Some(by) = number(terms, b) => pending.push((a, factor * by)),
                (Op::BvShl, &[a, by]) if let Some(by @ ..=MAX_SCALING) = distance(terms, by) => {
                    pending.push((a, factor << by as usize))
                }
                _ => *sum.parts.entry(term).or_default() += factor,
            }
        }
        if let Sort::BitVec(width) = sum.sort {
            let wrap = |value: &mut IBig| *value = Bits::new(width, value.clone()).signed();
            sum.parts.values_mut().chain([&mut sum.constant]).for_each(wrap);
        }
        sum.parts.retain(|_, factor| !factor.is_zero());
        sum
    }

    pub fn difference(terms: &Terms, a: TermId, b: TermId) -> Linear {
        Linear::of(terms, &[(a, IBig::ONE), (b, IBig::NEG_ONE)])
    }

    pub fn as_constant(&self) -> Option<&IBig> {
        self.parts.is_empty().then_some(&self.constant)
    }

    /// What a comparison of integers says is not negative, and whether it says that this is zero.
    pub fn slack(terms: &Terms, literal: TermId) -> Option<(Linear, bool)> {
        let is_denied = *terms.op(literal) == Op::Not;
        let atom = if is_denied { terms.operands(literal)[0] } else { literal };
        let (op, &[low, high]) = (terms.op(atom), terms.operands(atom)) else { return None };
        (*terms.sort(low) == Sort::Int && matches!((op, is_denied), (Op::Le | Op::Lt, _) | (Op::Eq, false)))
            .then_some(())?;
        let (greater, lesser) = if is_denied { (low, high) } else { (high, low) };
        let mut slack = Linear::difference(terms, greater, lesser);
        slack.constant -= u8::from((*op == Op::Lt) != is_denied);
        Some((slack, *op == Op::Eq))
    }
}
