//! A normal form in which addresses compare and stored words come back whole. Every rewrite is an
//! equivalence.

use dashu_int::IBig;
use tribunal_logic::linear::{Linear, number};
use tribunal_logic::words::{distance, width};

use crate::{Op, Rewriter, Sort, TermId, Terms, Value};

/// A longer sum is left as it is.
const SUM_LIMIT: usize = 64;
/// How many writes a read looks through.
const WRITE_LIMIT: usize = 1024;
const FIELD_DEPTH: u32 = 10;

pub(super) fn is_number(sort: &Sort) -> bool {
    matches!(sort, Sort::Int | Sort::BitVec(_))
}

pub fn sum_term(linear: &Linear, terms: &mut Terms) -> TermId {
    let (add, subtract, multiply, negate) = match linear.sort {
        Sort::Int => (Op::Add, Op::Sub, Op::Mul, Op::Neg),
        _ => (Op::BvAdd, Op::BvSub, Op::BvMul, Op::BvNeg),
    };
    let constant = |terms: &mut Terms, value: IBig| match linear.sort {
        Sort::BitVec(width) => terms.bits(width, value),
        _ => terms.int(value),
    };
    let mut sum = None;
    for negative in [false, true] {
        for (&part, factor) in linear.parts.iter().filter(|(_, factor)| (**factor < IBig::ZERO) == negative) {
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
        None => return constant(terms, linear.constant.clone()),
        Some(sum) if linear.constant.is_zero() => return sum,
        Some(_) if linear.constant < IBig::ZERO => (subtract, constant(terms, -&linear.constant)),
        Some(_) => (add, constant(terms, linear.constant.clone())),
    };
    terms.apply(op, &[sum.expect("the empty sum was handled"), rest])
}

/// Makes the replacements at once, and puts what surrounds them in normal form.
pub fn substitute(terms: &mut Terms, root: TermId, pairs: impl IntoIterator<Item = (TermId, TermId)>) -> TermId {
    Rewriter::from_iter(pairs).rewrite(terms, root, normal_form)
}

/// The normal form of an operator on normal operands, where it is not just that.
pub fn normal_form(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    let is =
        |term, value: i32| matches!(terms.as_const(term), Some(Value::Bits(bits)) if bits.signed() == value.into());
    match (op, operands) {
        (Op::Add | Op::Sub | Op::Neg | Op::Mul | Op::BvAdd | Op::BvSub | Op::BvNeg | Op::BvMul, [first, ..])
            if is_number(terms.sort(*first)) && operands.len() < SUM_LIMIT =>
        {
            let plain = terms.apply(op.clone(), operands);
            Some(sum_term(&Linear::of(terms, &[(plain, IBig::ONE)]), terms))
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

/// The same for sums alone, which needs no proof.
pub fn linear_form(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    matches!(op, Op::BvAdd | Op::BvSub | Op::BvNeg | Op::BvMul).then(|| normal_form(terms, op, operands))?
}

/// Simplifies an operator that keeps only some bits of a word.
///
/// A mask that clears the lowest bit of an even word is dropped. An extraction is traced to where its bits come
/// from, through choices, shifts, masks and unions of separate fields.
pub fn bytewise(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    if let (Op::BvAnd, &[word, mask]) = (op, operands)
        && number(terms, mask).is_some_and(|mask| mask + 2 == IBig::ONE << width(terms, word) as usize)
    {
        let sum = Linear::of(terms, &[(word, IBig::ONE)]);
        return sum.parts.values().chain([&sum.constant]).all(|factor| (factor % 2u8) == 0).then_some(word);
    }
    let (&Op::Extract { high, low }, &[word]) = (op, operands) else { return None };
    field(terms, word, high, low, FIELD_DEPTH).filter(|part| !matches!(terms.op(*part), Op::BvAnd | Op::BvOr))
}

fn field(terms: &mut Terms, word: TermId, high: u32, low: u32, depth: u32) -> Option<TermId> {
    let (op, depth, zero) = (terms.op(word).clone(), depth.checked_sub(1)?, terms.bits(high - low + 1, 0));
    match (op, &terms.operands(word).to_vec()[..]) {
        (Op::BvShl, &[inner, by]) => match distance(terms, by)? {
            by if high < by => Some(zero),
            by => field(terms, inner, high - by, low.checked_sub(by)?, depth),
        },
        (op @ (Op::BvAnd | Op::BvOr), &[a, b]) => {
            let parts = [field(terms, a, high, low, depth)?, field(terms, b, high, low, depth)?];
            normal_form(terms, &op, &parts)
        }
        (Op::Ite, &[condition, a, b]) => {
            let [a, b] = [field(terms, a, high, low, depth)?, field(terms, b, high, low, depth)?];
            Some(terms.ite(condition, a, b))
        }
        _ => Some(extract(terms, word, high, low)),
    }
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
