//! A normal form in which addresses compare and stored words come back whole. Every rewrite is an
//! equivalence.

use std::collections::BTreeMap;

use dashu_int::IBig;

use crate::{Bits, Op, Rewriter, Sort, TermId, Terms, Value};

/// A sum is taken apart for at most this many operators.
const SUM_LIMIT: usize = 64;
/// A shift to the left by up to this many bits scales an index, and counts as a product.
const MAX_SCALING: usize = 4;
/// How many writes a read looks through.
const WRITE_LIMIT: usize = 1024;

/// An integer or a word as a constant plus multiples of other terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear {
    sort: Sort,
    /// No coefficient is zero. Those of words are signed.
    pub parts: BTreeMap<TermId, IBig>,
    pub constant: IBig,
}

pub(super) fn number(terms: &Terms, term: TermId) -> Option<IBig> {
    match terms.as_const(term)? {
        Value::Int(value) => Some(value.clone()),
        Value::Bits(bits) => Some(bits.unsigned()),
        _ => None,
    }
}

fn small(terms: &Terms, term: TermId) -> Option<usize> {
    number(terms, term)?.try_into().ok()
}

pub(super) fn is_number(sort: &Sort) -> bool {
    matches!(sort, Sort::Int | Sort::BitVec(_))
}

impl Linear {
    /// The sum of these multiples, which are all integers or all words of one width.
    pub fn of(terms: &Terms, multiples: &[(TermId, IBig)]) -> Linear {
        let mut sum = Linear { sort: terms.sort(multiples[0].0).clone(), parts: BTreeMap::new(), constant: IBig::ZERO };
        let (mut pending, mut budget) = (multiples.to_vec(), SUM_LIMIT);
        while let Some((term, factor)) = pending.pop() {
            budget = budget.saturating_sub(1);
            match (terms.op(term), terms.operands(term)) {
                _ if let Some(value) = number(terms, term) => sum.constant += factor * value,
                _ if budget == 0 => *sum.parts.entry(term).or_default() += factor,
                (Op::Add | Op::BvAdd, all) => pending.extend(all.iter().map(|part| (*part, factor.clone()))),
                (Op::Sub | Op::BvSub, &[a, b]) => pending.extend([(a, factor.clone()), (b, -factor)]),
                (Op::Neg | Op::BvNeg, &[a]) => pending.push((a, -factor)),
                (Op::Mul | Op::BvMul, &[a, b]) if let Some(scale) = number(terms, a) => {
                    pending.push((b, factor * scale))
                }
                (Op::Mul | Op::BvMul, &[a, b]) if let Some(scale) = number(terms, b) => {
                    pending.push((a, factor * scale))
                }
                (Op::BvShl, &[a, by]) if let Some(by @ ..=MAX_SCALING) = small(terms, by) => {
                    pending.push((a, factor << by))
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

    pub fn term(&self, terms: &mut Terms) -> TermId {
        let (add, subtract, multiply, negate) = match self.sort {
            Sort::Int => (Op::Add, Op::Sub, Op::Mul, Op::Neg),
            _ => (Op::BvAdd, Op::BvSub, Op::BvMul, Op::BvNeg),
        };
        let constant = |terms: &mut Terms, value: IBig| match self.sort {
            Sort::BitVec(width) => terms.bits(width, value),
            _ => terms.int(value),
        };
        let mut sum = None;
        for negative in [false, true] {
            for (&part, factor) in self.parts.iter().filter(|(_, factor)| (**factor < IBig::ZERO) == negative) {
                let size = if negative { -factor } else { factor.clone() };
                let scale = (!size.is_one()).then(|| constant(terms, size));
                let part = scale.map_or(part, |scale| terms.apply(multiply.clone(), &[scale, part]));
                sum = Some(match sum {
                    None if negative => terms.apply(negate.clone(), &[part]),
                    None => part,
                    Some(sum) => terms.apply(if negative { subtract.clone() } else { add.clone() }, &[sum, part]),
                });
            }
        }
        let (op, rest) = match sum {
            None => return constant(terms, self.constant.clone()),
            Some(sum) if self.constant.is_zero() => return sum,
            Some(_) if self.constant < IBig::ZERO => (subtract, constant(terms, -&self.constant)),
            Some(_) => (add, constant(terms, self.constant.clone())),
        };
        terms.apply(op, &[sum.expect("the empty sum was handled"), rest])
    }
}

/// Makes the replacements at once, and puts what surrounds them in normal form.
pub fn substitute(terms: &mut Terms, root: TermId, pairs: impl IntoIterator<Item = (TermId, TermId)>) -> TermId {
    Rewriter::from_iter(pairs).rewrite(terms, root, rule)
}

/// The normal form of an operator on normal operands, where it is not just that.
pub(super) fn rule(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    let is =
        |term, value: i32| matches!(terms.as_const(term), Some(Value::Bits(bits)) if bits.signed() == value.into());
    match (op, operands) {
        (Op::Add | Op::Sub | Op::Neg | Op::Mul | Op::BvAdd | Op::BvSub | Op::BvNeg | Op::BvMul, [first, ..])
            if is_number(terms.sort(*first)) && operands.len() < SUM_LIMIT =>
        {
            let plain = terms.apply(op.clone(), operands);
            Some(Linear::of(terms, &[(plain, IBig::ONE)]).term(terms))
        }
        (Op::Eq, &[a, b]) if is_number(terms.sort(a)) => {
            Linear::difference(terms, a, b).as_constant().map(|gap| Terms::bool(gap.is_zero()))
        }
        (Op::Lt | Op::Le, &[a, b]) if is_number(terms.sort(a)) => (Linear::difference(terms, a, b).as_constant())
            .map(|gap| Terms::bool(*gap < IBig::ZERO || gap.is_zero() && *op == Op::Le)),
        (Op::BvUlt, &[_, b]) if is(b, 0) => Some(Terms::FALSE),
        (Op::BvUle, &[a, _]) if is(a, 0) => Some(Terms::TRUE),
        (Op::BvOr | Op::BvXor | Op::BvShl | Op::BvLshr | Op::BvAshr, &[a, b]) if is(b, 0) => Some(a),
        (Op::BvOr | Op::BvXor, &[a, b]) if is(a, 0) => Some(b),
        (Op::BvAnd, &[a, b]) if is(b, -1) || is(a, 0) => Some(a),
        (Op::BvAnd, &[a, b]) if is(a, -1) || is(b, 0) => Some(b),
        (Op::Select, &[array, index]) if matches!(terms.sort(array), Sort::Array { .. }) => select(terms, array, index),
        (&Op::Extract { high, low }, &[word]) => Some(extract(terms, word, high, low)),
        (Op::Concat, &[upper, lower]) => match (terms.op(upper), terms.op(lower)) {
            (&Op::Extract { high, low: above }, &Op::Extract { high: below, low })
                if above == below + 1 && terms.operands(upper) == terms.operands(lower) =>
            {
                Some(extract(terms, terms.operands(upper)[0], high, low))
            }
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn width(terms: &Terms, word: TermId) -> u32 {
    if let Sort::BitVec(width) = terms.sort(word) { *width } else { unreachable!("the term is a word") }
}

fn select(terms: &mut Terms, mut array: TermId, index: TermId) -> Option<TermId> {
    if !is_number(terms.sort(index)) {
        return None;
    }
    for _ in 0..WRITE_LIMIT {
        let (Op::Store, &[earlier, written, value]) = (terms.op(array), terms.operands(array)) else { break };
        match Linear::difference(terms, index, written).as_constant() {
            Some(gap) if gap.is_zero() => return Some(value),
            Some(_) => array = earlier,
            None => break,
        }
    }
    Some(terms.select(array, index))
}

fn extract(terms: &mut Terms, mut word: TermId, mut high: u32, mut low: u32) -> TermId {
    loop {
        let (inner, shift) = match (terms.op(word), terms.operands(word)) {
            _ if low == 0 && high + 1 == width(terms, word) => return word,
            (Op::Extract { low: start, .. }, &[inner]) => (inner, i64::from(*start)),
            (Op::ZeroExtend(_) | Op::SignExtend(_), &[inner]) | (Op::Concat, &[_, inner])
                if high < width(terms, inner) =>
            {
                (inner, 0)
            }
            (Op::Concat, &[upper, lower]) if low >= width(terms, lower) => (upper, -i64::from(width(terms, lower))),
            _ => return terms.apply(Op::Extract { high, low }, &[word]),
        };
        (word, high, low) = (inner, (i64::from(high) + shift) as u32, (i64::from(low) + shift) as u32);
    }
}
