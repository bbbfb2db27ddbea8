//! Operators against Rust's arithmetic and the definitions in SMT-LIB, and the evaluator's limits.

use itertools::iproduct;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{ArrayValue, Bits, EvalError, Evaluator, IBig, Op, Rewriter, Sort, TermId, Terms, Value};

fn byte(value: u8) -> Value {
    Value::Bits(Bits::new(8, value))
}

#[test]
fn bytes_behave_as_rusts_do() {
    for (a, b) in iproduct!(0..=255u8, (0..=10).chain([63, 127, 128, 129, 200, 254, 255u8])) {
        let (x, y) = (a as i8, b as i8);
        let by_zero = if x < 0 { 1 } else { 255 };
        for (op, expected) in [
            (Op::BvAdd, byte(a.wrapping_add(b))),
            (Op::BvSub, byte(a.wrapping_sub(b))),
            (Op::BvMul, byte(a.wrapping_mul(b))),
            (Op::BvAnd, byte(a & b)),
            (Op::BvOr, byte(a | b)),
            (Op::BvXor, byte(a ^ b)),
            (Op::BvUdiv, byte(a.checked_div(b).unwrap_or(255))),
            (Op::BvUrem, byte(a.checked_rem(b).unwrap_or(a))),
            (Op::BvSdiv, byte(if y == 0 { by_zero } else { x.wrapping_div(y) as u8 })),
            (Op::BvSrem, byte(if y == 0 { a } else { x.wrapping_rem(y) as u8 })),
            (Op::BvShl, byte(a.unbounded_shl(b.into()))),
            (Op::BvLshr, byte(a.unbounded_shr(b.into()))),
            (Op::BvAshr, byte(x.unbounded_shr(b.into()) as u8)),
            (Op::BvUlt, Value::Bool(a < b)),
            (Op::BvUle, Value::Bool(a <= b)),
            (Op::BvSlt, Value::Bool(x < y)),
            (Op::BvSle, Value::Bool(x <= y)),
            (Op::Concat, Value::Bits(Bits::new(16, u16::from_be_bytes([a, b])))),
        ] {
            assert_eq!(op.compute(&[byte(a), byte(b)]), Some(expected), "{op:?} {a} {b}");
        }
        for (op, expected) in [
            (Op::BvNot, byte(!a)),
            (Op::BvNeg, byte(a.wrapping_neg())),
            (Op::Extract { high: 5, low: 2 }, Value::Bits(Bits::new(4, (a >> 2) & 15))),
            (Op::ZeroExtend(8), Value::Bits(Bits::new(16, u16::from(a)))),
            (Op::SignExtend(8), Value::Bits(Bits::new(16, i16::from(x) as u16))),
            (Op::UnsignedToInt, Value::int(a)),
            (Op::SignedToInt, Value::int(x)),
        ] {
            assert_eq!(op.compute(&[byte(a)]), Some(expected), "{op:?} {a}");
        }
    }
}

#[test]
fn wide_words_behave_as_rusts_do() {
    let (mut random, word) = (fastrand::Rng::with_seed(3), |value: i128| Value::Bits(Bits::new(128, value)));
    for _ in 0..2000 {
        let (a, b, shift) = (random.i128(..), random.i128(..) >> random.u32(..127) | 1, random.u32(..140));
        assert_eq!(Op::BvMul.compute(&[word(a), word(b)]), Some(word(a.wrapping_mul(b))));
        assert_eq!(Op::BvSdiv.compute(&[word(a), word(b)]), Some(word(a.wrapping_div(b))));
        assert_eq!(Op::BvSrem.compute(&[word(a), word(b)]), Some(word(a.wrapping_rem(b))));
        assert_eq!(Op::BvNot.compute(&[word(a)]), Some(word(!a)));
        assert_eq!(Op::BvAshr.compute(&[word(a), word(shift.into())]), Some(word(a.unbounded_shr(shift))));
        assert_eq!(Op::BvShl.compute(&[word(a), word(-1)]), Some(word(0)));
        assert_eq!(Op::IntToBv(8).compute(&[Value::int(a)]), Some(byte(a as u8)));
    }
}

#[test]
fn integers_divide_in_both_ways() {
    let samples = || (-9..=9).chain([i128::MAX, -i128::MAX, 1 << 64, -(1 << 64) - 1]);
    for (a, b) in iproduct!(samples(), samples()) {
        for (op, expected) in [
            (Op::Div, a.checked_div_euclid(b).unwrap_or(0)),
            (Op::Mod, a.checked_rem_euclid(b).unwrap_or(a)),
            (Op::Quot, a.checked_div(b).unwrap_or(0)),
            (Op::Rem, a.checked_rem(b).unwrap_or(a)),
        ] {
            assert_eq!(op.compute(&[Value::int(a), Value::int(b)]), Some(Value::int(expected)), "{op:?} {a} {b}");
        }
        assert_eq!(Op::Lt.compute(&[Value::int(a), Value::int(b)]), Some(Value::Bool(a < b)));
    }
}

#[test]
fn vectors_ignore_what_lies_outside_them() {
    let vector = Value::Vector([Value::int(4), Value::int(5)].into());
    for index in [IBig::from(-1), IBig::from(2), IBig::ONE << 64].map(Value::Int) {
        assert_eq!(Op::Select.compute(&[vector.clone(), index.clone()]), Some(Value::int(0)));
        assert_eq!(Op::Store.compute(&[vector.clone(), index, Value::int(9)]), Some(vector.clone()));
    }
}

#[test]
fn arrays_are_equal_when_all_their_cells_are() {
    let filled = |cell: i64| ArrayValue::filled(Sort::Bool, Value::int(cell));
    let mut overwritten = filled(0);
    for (index, is_equal) in [(false, false), (true, true)] {
        overwritten.set(Value::Bool(index), Value::int(1));
        assert_eq!(Op::Eq.compute(&[overwritten.clone().into(), filled(1).into()]), Some(Value::Bool(is_equal)));
    }
}

#[test]
fn an_array_is_one_index_however_it_is_written() {
    let table = |writes: &[(i64, bool)]| {
        let mut array = ArrayValue::filled(Sort::Int, Value::Bool(false));
        writes.iter().for_each(|(at, cell)| array.set(Value::int(*at), Value::Bool(*cell)));
        Value::from(array)
    };
    let mut outer = ArrayValue::filled(Sort::array(Sort::Int, Sort::Bool), Value::int(0));
    outer.set(table(&[(1, true), (2, true), (3, true), (3, false)]), Value::int(1));
    assert_eq!(outer.get(&table(&[(2, true), (7, false), (1, true)])), &Value::int(1));
    assert_eq!(outer.get(&table(&[(2, true)])), &Value::int(0));
}

fn below(terms: &mut Terms, end: i64) -> TermId {
    let var = terms.declare("i", Sort::Int);
    let (read, zero, end) = (terms.var(var), terms.int(0), terms.int(end));
    let body = terms.less(read, end);
    terms.apply(Op::ForallIn(var), &[zero, end, body])
}

#[test]
fn evaluation_refuses_what_it_cannot_finish() {
    let mut terms = Terms::default();
    let x = terms.declare("x", Sort::Bool);
    let (read, endless) = (terms.var(x), below(&mut terms, i64::MAX));
    let unbounded = terms.apply(Op::Forall(x), &[read]);
    let eval = |term| Evaluator::default().eval(&terms, term, |_| None);
    assert_eq!(eval(read), Err(EvalError::Unbound("`x`".into())));
    assert_eq!([endless, unbounded].map(eval), [Err(EvalError::Quantifier), Err(EvalError::Quantifier)]);
}

#[test]
fn a_quantifier_does_not_undo_the_sharing_around_it() {
    let mut terms = Terms::default();
    let root = (0..100).fold(Terms::TRUE, |shared, level| {
        let quantified = below(&mut terms, level % 2);
        terms.intern(Op::And, &[shared, quantified, shared]).unwrap()
    });
    assert_eq!(Evaluator::default().eval(&terms, root, |_| None), Ok(Value::Bool(true)));
}

#[test]
fn deep_terms_cost_no_stack() {
    let mut terms = Terms::default();
    let x = terms.declare("x", Sort::Int);
    let (read, three) = (terms.var(x), terms.int(3));
    let sum = (1..200_000).fold(read, |sum, _| terms.intern(Op::Add, &[sum, read]).unwrap());
    assert_eq!(Evaluator::default().eval(&terms, sum, |_| Some(Value::int(2))), Ok(Value::int(400_000)));
    let folded = Rewriter::from_iter([(read, three)]).substitute(&mut terms, sum);
    assert_eq!(terms.as_const(folded), Some(&Value::int(600_000)));
}

#[test]
fn containers_of_different_shapes_are_unequal() {
    let vector = |cells: &[i32]| Value::Vector(cells.iter().map(|cell| Value::int(*cell)).collect::<Vec<_>>().into());
    let zeros = |index| Value::from(ArrayValue::filled(index, Value::int(0)));
    assert!(vector(&[1, 2]).equals(&vector(&[1, 2])) && zeros(Sort::Int).equals(&zeros(Sort::Int)));
    assert!(!vector(&[1, 2]).equals(&vector(&[1])) && !vector(&[1]).equals(&vector(&[1, 2])));
    assert!(!zeros(Sort::Int).equals(&zeros(Sort::BitVec(8))));
}

#[test]
fn an_entry_that_only_one_array_has_makes_them_differ() {
    let blank = ArrayValue::filled(Sort::Int, Value::int(0));
    let mut written = blank.clone();
    written.set(Value::int(3), Value::int(1));
    assert!(!Value::from(blank).equals(&written.into()));
    let mut full = ArrayValue::filled(Sort::Bool, Value::int(0));
    [false, true].into_iter().for_each(|index| full.set(Value::Bool(index), Value::int(1)));
    let in_vector = |array: ArrayValue| Value::Vector([array.into()].into());
    assert!(in_vector(full).equals(&in_vector(ArrayValue::filled(Sort::Bool, Value::int(1)))));
}

/// Each is true as it is written, and again once it is simplified.
#[test]
fn trees_reals_and_filled_vectors_mean_what_the_manual_says() {
    let trees = [
        "(= (name_of (leaf a)) a)",
        "(= (name_of (node f (leaf a))) bot)",
        "(= (first (node f (leaf a) (leaf bot))) (leaf a))",
        "(= (second (node f (leaf bot) (leaf a))) (leaf a))",
        "(= (second (node f (leaf a))) (leaf bot))",
        "(= (first (leaf a)) (leaf bot))",
        "(= (first (first (node f (leaf a)))) (leaf bot))",
        "(= (node f (leaf a)) (node f (leaf 2/1)))",
        "(not (= (node f (leaf a)) (node g (leaf a))))",
        "(= (select (fill [int; 2] 7) i) 0)",
        "(= (select (store (fill [int; 2] 7) i 1) i) 0)",
    ];
    let reals = ["(= (- a) -2/1)", "(= (+ a a 1/2) 9/2)", "(= (* a 0/1) 0/1)"];
    for (sort, fact) in iproduct!(["name"], trees).chain(iproduct!(["real"], reals)) {
        let source = format!("tir 1  global a: {sort}  global i: int  init a = 2/1  init i = 2  initially {fact}");
        let mut model = tribunal_ir::text::parse("m.tir", &source).unwrap().systems.remove(0).model;
        assert!(Interpreter::new(&model).start(&[]).is_ok(), "{fact}");
        let rebuilt = Rewriter::default().rewrite(&mut model.terms, model.initial_constraint, |terms, op, operands| {
            Some(terms.apply(op.clone(), operands))
        });
        model.initial_constraint = rebuilt;
        assert!(Interpreter::new(&model).start(&[]).is_ok(), "{fact}, simplified");
    }
}
