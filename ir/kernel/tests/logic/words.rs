//! Each operator on words means over the integers what the evaluator computes.

use std::collections::BTreeSet;

use tribunal_ir::logic::reduction::Reduction;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::logic::words::Style;
use tribunal_ir::solver::{Answer, Solvers};
use tribunal_ir::{Op, Sort, Terms};
use tribunal_z3::Z3;

use crate::with_terms;

const WIDTH: u32 = 3;

#[test]
fn each_operator_agrees_with_the_evaluator() {
    use Op::*;
    let binary =
        [BvAnd, BvOr, BvXor, BvAdd, BvSub, BvMul, BvUdiv, BvUrem, BvSdiv, BvSrem, BvShl, BvLshr, BvAshr, Concat];
    let unary = [BvNot, BvNeg, ZeroExtend(2), SignExtend(2), UnsignedToInt, SignedToInt];
    let fields = [(2, 1), (1, 1), (1, 0)].map(|(high, low)| Extract { high, low });
    let binary = binary.into_iter().chain([Eq, BvUlt, BvUle, BvSlt, BvSle]).map(|op| (op, 2));
    let (word, mut terms, mut solver) = (Sort::BitVec(WIDTH), Terms::default(), Z3.open().unwrap());
    let [x, y] = ["x", "y"].map(|name| fresh(&mut terms, name, word.clone()));
    for (op, arity) in binary.chain(unary.into_iter().chain(fields).map(|op| (op, 1))) {
        for case in 0..if arity == 2 { 64 } else { 8 } {
            let values = [case % 8, case / 8].map(|position| word.member(position));
            let [a, b] = values.clone().map(|value| terms.constant(value));
            // The first operand is not reduced, and the second is a constant in some cases.
            let (three, is_varied) = (terms.bits(WIDTH, 3), (case + case / 8) % 2 == 0);
            let (shifted, start) = (terms.apply(BvAdd, &[x, three]), terms.apply(BvSub, &[a, three]));
            let term = terms.apply(op.clone(), &[shifted, if is_varied { y } else { b }][..arity]);
            let expected = terms.constant(op.compute(&values[..arity]).unwrap());
            let edges = [(x, BTreeSet::from([case as u32 % 4]))].into_iter().collect();
            let style = Style { edges, reduces_late: case % 3 == 0 };
            for (outcome, answer) in
                [(terms.equal(term, expected), Answer::Sat), (terms.unequal(term, expected), Answer::Unsat)]
            {
                let parts = [terms.equal(x, start), terms.equal(y, b), outcome];
                let formula = terms.and(parts);
                let mut reduction = Reduction::new(&mut terms, formula);
                if !reduction.lift(&mut terms, &style).is_weaker || answer == Answer::Sat {
                    solver.push().unwrap();
                    solver.assert(&terms, reduction.formula()).unwrap();
                    assert_eq!(solver.check(&terms, &[]), Ok(answer), "{op:?} on {values:?}");
                    solver.pop().unwrap();
                }
            }
        }
    }
}

#[test]
fn what_is_no_word_keeps_its_meaning() {
    let globals =
        "global i: int  global on: bool  global w: bv3  global words: [bv3 -> bv3]  global numbers: [int -> int]";
    let satisfiable = [
        "(= (ite on i 7) 9)",
        "(< 8 (ite on i 7))",
        "(= (ite on (bvadd w 7bv3) w) 6bv3)",
        "(= (select numbers i) -9)",
        "(not (= i (+ i 1)))",
        "(= (select (store words (bvadd w 7bv3) 5bv3) 0bv3) (bvnot (select words w)))",
        "(and on (not (= words (store words w 0bv3))))",
    ];
    let (mut task, formulas) = with_terms(globals, &satisfiable);
    for (formula, reduces_late) in itertools::iproduct!(formulas, [false, true]) {
        let (terms, mut solver) = (&mut task.model.terms, Z3.open().unwrap());
        let mut reduction = Reduction::new(terms, formula);
        reduction.lift(terms, &Style { reduces_late, ..Style::default() });
        solver.assert(terms, reduction.formula()).unwrap();
        assert_eq!(solver.check(terms, &[]), Ok(Answer::Sat), "{formula:?}");
    }
}
