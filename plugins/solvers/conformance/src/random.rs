//! Seeded terms and values that between them use every operator.

use fastrand::Rng;
use tribunal_ir::{ArrayValue, Bits, IBig, Op, RBig, Sort, TermId, Terms, Value};

pub fn sorts() -> Vec<Sort> {
    vec![
        Sort::Bool,
        Sort::Int,
        Sort::Real,
        Sort::BitVec(4),
        Sort::BitVec(8),
        Sort::vector(2, Sort::Int),
        Sort::vector(2, Sort::vector(2, Sort::Int)),
        Sort::array(Sort::Int, Sort::Int),
        Sort::array(Sort::Bool, Sort::Bool),
        Sort::array(Sort::BitVec(4), Sort::BitVec(8)),
    ]
}

/// Every operator but the leaves and the quantifiers.
pub fn operators() -> Vec<Op> {
    use Op::*;
    let mut all = vec![Not, And, Or, Ite, Eq, Lt, Le, Neg, Add, Sub, Mul, Div, Mod, Quot, Rem, Select, Store, Vector];
    all.extend([BvNot, BvNeg, BvAnd, BvOr, BvXor, BvAdd, BvSub, BvMul, BvUdiv, BvUrem, BvSdiv, BvSrem, BvShl, BvLshr]);
    all.extend([BvAshr, BvUlt, BvUle, BvSlt, BvSle, Concat, Extract { high: 5, low: 2 }, ZeroExtend(4), SignExtend(4)]);
    all.extend([IntToBv(4), UnsignedToInt, SignedToInt]);
    all.extend(sorts().into_iter().filter(|sort| matches!(sort, Sort::Vector { .. })).map(Fill));
    all
}

pub fn edge_values(sort: &Sort) -> Vec<Value> {
    match sort {
        Sort::Bool => vec![Value::Bool(false), Value::Bool(true)],
        Sort::Int => [-7, -2, 0, 1, 2].map(Value::int).into_iter().chain([Value::Int(IBig::ONE << 70)]).collect(),
        Sort::Real => ["-7/3", "0", "1/2"].map(|text| Value::Real(text.parse::<RBig>().unwrap())).into(),
        Sort::BitVec(width) => [0, 1, 3, -1, 1 << (width - 1)].map(|n| Value::Bits(Bits::new(*width, n))).into(),
        _ => (0..2).map(|seed| value(&mut Rng::with_seed(seed), sort)).collect(),
    }
}

pub fn value(rng: &mut Rng, sort: &Sort) -> Value {
    match sort {
        Sort::Vector { len, element } => Value::Vector((0..*len).map(|_| value(rng, element)).collect()),
        Sort::Array { index, element } => {
            let mut array = ArrayValue::filled(Sort::clone(index), value(rng, element));
            (0..rng.u8(..3)).for_each(|_| array.set(value(rng, index), value(rng, element)));
            array.into()
        }
        _ => rng.choice(edge_values(sort)).unwrap(),
    }
}

/// Adds `count` unsimplified terms to the pool, each over earlier ones.
pub fn grow(rng: &mut Rng, terms: &mut Terms, pool: &mut Vec<TermId>, count: usize) {
    let (operators, wanted) = (operators(), pool.len() + count);
    while pool.len() < wanted {
        let op = rng.choice(&operators).unwrap();
        let attempt = |_| {
            let operands: Vec<TermId> = (0..rng.u8(1..=3)).map(|_| pool[rng.usize(..pool.len())]).collect();
            terms.intern(op.clone(), &operands).ok()
        };
        let made = (0..300).find_map(attempt);
        pool.extend(made);
    }
}
