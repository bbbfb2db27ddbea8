//! What belongs to a sort, and which operands an operator takes.

use std::sync::Arc;

use itertools::Itertools;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{ArrayValue, Id, Op, RBig, Sort, Terms, Value};

#[test]
fn an_ill_formed_sort_is_refused() {
    let table = Sort::array(Sort::Int, Sort::Int);
    assert_eq!(Sort::array(table.clone(), Sort::vector(1024, Sort::vector(1024, Sort::Bool))).check(), Ok(()));
    assert_eq!(Sort::Term.check(), Ok(()));
    for sort in [
        Sort::BitVec(0),
        Sort::vector(0, Sort::Bool),
        Sort::vector(2, Sort::Term),
        Sort::vector(2, Sort::Range { lo: 1, hi: 0 }),
        Sort::vector(1024, Sort::vector(1025, Sort::Bool)),
        Sort::array(Sort::array(Sort::Bool, Sort::Int), Sort::Int),
        Sort::array((0..20).fold(table, |inner, _| Sort::array(inner, Sort::Int)), Sort::Int),
    ] {
        assert!(sort.check().is_err(), "{sort}");
    }
}

#[test]
fn a_sort_holds_its_members_and_nothing_else() {
    let sort = Sort::vector(3, Sort::Range { lo: -1, hi: 1 });
    assert_eq!((0..27).map(|position| sort.member(position)).filter(|it| sort.contains(it)).unique().count(), 27);
    let (node, leaf) = (|parts| Value::Node(Arc::new(("f".into(), parts))), Value::Leaf(RBig::ONE));
    assert!(Sort::Term.contains(&node(vec![leaf.clone()])));
    assert!(!Sort::Term.contains(&node(vec![leaf; 3])) && !Sort::Term.contains(&node(vec![Value::int(0)])));
    let holds = |index, cell| Sort::array(Sort::Int, Sort::Int).contains(&ArrayValue::filled(index, cell).into());
    assert!(
        holds(Sort::Int, Value::int(0)) && !holds(Sort::Bool, Value::int(0)) && !holds(Sort::Int, Value::Bool(true))
    );
}

#[test]
fn operands_of_the_wrong_sorts_are_refused() {
    let (mut terms, row) = (Terms::default(), Sort::vector(2, Sort::Int));
    let bound = terms.declare("i", Sort::Int);
    let [on, n, r, byte, bit, v] = [Sort::Bool, Sort::Int, Sort::Real, Sort::BitVec(8), Sort::BitVec(1), row.clone()]
        .map(|sort| fresh(&mut terms, "x", sort));
    for (op, operands) in [
        (Op::And, &[on, n][..]),
        (Op::Eq, &[n, r]),
        (Op::Ite, &[on, n, r]),
        (Op::BvUlt, &[byte, bit]),
        (Op::Extract { high: 8, low: 0 }, &[byte]),
        (Op::Extract { high: 1, low: 3 }, &[byte]),
        (Op::Store, &[v, n, on]),
        (Op::Vector, &[n, on]),
        (Op::Fill(row), &[on]),
        (Op::Forall(Id::new(99)), &[on]),
        (Op::ForallIn(bound), &[n, byte, on]),
        (Op::ForallIn(bound), &[byte, byte, on]),
    ] {
        assert!(terms.intern(op.clone(), operands).is_err(), "{op:?}");
    }
}
