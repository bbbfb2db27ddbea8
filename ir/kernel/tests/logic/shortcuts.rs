//! What counts as shown without a solver is true of all small values.

use itertools::{Itertools, iproduct};
use tribunal_ir::logic::linear::Linear;
use tribunal_ir::logic::reduction::Reduction;
use tribunal_ir::{IBig, Op, Terms, Value};

use crate::{valuations, value, with_terms};

const NUMBERS: &str = "global x: -3..3  global y: -3..3";

#[test]
fn a_linear_form_has_the_value_of_its_term() {
    let deep = (0..40).fold("x".into(), |inner: String, _| format!("(+ y {inner})"));
    let (task, sums) = with_terms(NUMBERS, &[&deep, "(- (* 3 x) (* (- y x) -2))", "(- (+ x (* x y) 4))"]);
    for (sum, valuation) in iproduct!(sums, &valuations(&task)) {
        let number = |term| value(&task.model.terms, valuation, term).as_int().unwrap().clone();
        let Linear { parts, constant, .. } = Linear::of(&task.model.terms, &[(sum, 2.into())]);
        assert_eq!(
            parts.into_iter().map(|(part, times)| number(part) * times).sum::<IBig>() + constant,
            number(sum) * 2
        );
    }
}

/// Each term is offered in place of each other. Where no premise objects, the two must be equal.
fn assert_rewrites_are_right(globals: &str, written: &[&str]) {
    let (mut task, all) = with_terms(globals, written);
    let (valuations, terms, mut evident) = (valuations(&task), &mut task.model.terms, 0);
    for ((plain, shown), (simpler, other)) in all.iter().copied().zip(written).permutations(2).map(|it| (it[0], it[1]))
    {
        let (op, operands) = (terms.op(plain).clone(), terms.operands(plain).to_vec());
        let Ok(pair) = terms.intern(Op::Vector, &[plain, simpler]) else { continue };
        let formula = terms.intern(Op::Eq, &[pair, pair]).unwrap();
        let mut reduction = Reduction::new(terms, formula);
        reduction
            .rewrite(terms, &[], |_, own, own_operands| (*own == op && own_operands == operands).then_some(simpler));
        evident += usize::from(reduction.premises().is_empty());
        for valuation in &valuations {
            let objects = reduction.premises().iter().any(|premise| value(terms, valuation, *premise).is_true());
            assert_eq!(
                objects,
                value(terms, valuation, plain) != value(terms, valuation, simpler),
                "{shown} as {other}"
            );
        }
    }
    assert!(evident >= 2, "{evident}");
}

#[test]
fn a_rewrite_is_evident_or_has_a_premise() {
    let sums = ["(- x y)", "(+ x y)", "(- y x)", "(- (- x y))", "(div x 2)", "(div x -2)", "(div x 0)", "(mod y 3)"];
    assert_rewrites_are_right(NUMBERS, &sums);
    let equations = ["(= x y)", "(= (+ x y) 0)", "(= (- x y) 0)", "(= (+ x 1) (+ y 1))", "(= (+ x 1) (- -1 y))"];
    let orders = ["(not (= x y))", "(< x y)", "(<= (+ x 1) y)", "(<= x y)", "(not (< y x))", "(= (+ y 1) x)"];
    assert_rewrites_are_right(NUMBERS, &[&equations[..], &orders].concat());
    let words = ["(= a b)", "(= (bvsub a b) 0bv2)", "(bvult a b)", "(bvule (bvadd a 1bv2) b)", "(= p (not q))"];
    let widths = ["(= (bvshl a 1bv2) 0bv2)", "(= (zero_extend 1 a) 4bv3)", "(= q (not p))"];
    let globals = "global a: bv2  global b: bv2  global p: bool  global q: bool  global w: bv3";
    let mixed = ["(= (bvsub a a) 0bv2)", "(= (bvmul w 4bv3) 0bv3)"];
    assert_rewrites_are_right(globals, &[&words[..], &widths, &mixed].concat());
}

#[test]
fn a_sum_refutes_only_what_has_no_solution() {
    let written =
        ["(<= x y)", "(< y x)", "(<= y x)", "(= (* 2 x) (+ y 1))", "(not (= x y))", "(< (* 2 y) 1)", "(<= 1 x)"];
    let (mut task, literals) = with_terms(NUMBERS, &written);
    let (valuations, terms, mut refuted) = (valuations(&task), &mut task.model.terms, 0);
    for picked in literals.into_iter().combinations(3) {
        let formula = terms.and(picked.iter().copied());
        let has_solution = valuations.iter().any(|valuation| value(terms, valuation, formula) == Value::Bool(true));
        for factors in std::iter::repeat_n(-2..=3, 3).multi_cartesian_product() {
            let mut reduction = Reduction::new(terms, formula);
            reduction.add_up(terms, &picked.iter().copied().zip(factors.into_iter().map(IBig::from)).collect_vec());
            assert!(!has_solution || reduction.formula() != Terms::FALSE, "{picked:?}");
            refuted += usize::from(reduction.formula() == Terms::FALSE);
        }
    }
    assert!(refuted > 10, "{refuted}");
}

#[test]
fn only_a_variable_of_a_lemma_may_be_replaced() {
    let (mut task, terms) = with_terms(NUMBERS, &["(< x (+ x 1))", "(+ x 1)", "x"]);
    let mut reduction = Reduction::new(&mut task.model.terms, Terms::TRUE);
    reduction.cite(&mut task.model.terms, terms[0], &[(terms[1], terms[2])], None);
    assert_eq!(reduction.formula(), Terms::TRUE);
}
