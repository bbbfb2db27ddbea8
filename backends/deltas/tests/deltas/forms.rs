//! No form of a satisfiable formula is unsatisfiable, and a faithful form of an unsatisfiable one is.

use fastrand::Rng;
use tribunal_ir::solver::Answer;
use tribunal_ir::symbolic::{forms, substitute};
use tribunal_ir::{Evaluator, Op, Sort, TermId, Terms, Value};

use super::*;

const WIDTH: u32 = 5;

/// A word over `leaves`, by a chain of random operators.
fn word(rng: &mut Rng, terms: &mut Terms, leaves: &[TermId], memory: TermId) -> TermId {
    use Op::*;
    let mut pool = leaves.to_vec();
    for _ in 0..rng.usize(1..6) {
        let [a, b, c] = [pool[pool.len() - 1], pool[rng.usize(..pool.len())], pool[rng.usize(..pool.len())]];
        let b = if rng.bool() { terms.bits(WIDTH, rng.choice([rng.clone().u32(..32), 1, 2]).unwrap()) } else { b };
        let low = rng.u32(1..WIDTH);
        let (op, operands) = match rng.u32(..16) {
            0 => {
                let test = rng.choice([Eq, BvUlt, BvUle, BvSlt, BvSle]).unwrap();
                (Ite, vec![terms.apply(test, &[a, b]), c, a])
            }
            1 => (rng.choice([BvNot, BvNeg]).unwrap(), vec![a]),
            2 => (
                rng.choice([ZeroExtend(low), SignExtend(low)]).unwrap(),
                vec![terms.apply(Extract { high: WIDTH - 1, low }, &[a])],
            ),
            3 => (Extract { high: low + WIDTH - 1, low }, vec![terms.apply(Concat, &[a, b])]),
            4 => (Select, vec![terms.store(memory, a, b), c]),
            5 => {
                let factors = [terms.apply(SignedToInt, &[a]), terms.apply(UnsignedToInt, &[b])];
                (IntToBv(WIDTH), vec![terms.apply(rng.choice([Mul, Sub, Div]).unwrap(), &factors)])
            }
            _ => {
                let ops = [BvAdd, BvSub, BvMul, BvAnd, BvOr, BvXor, BvShl, BvLshr, BvAshr, BvUdiv, BvUrem, BvSdiv];
                (rng.choice(ops).unwrap(), vec![a, b])
            }
        };
        pool.push(terms.apply(op, &operands));
    }
    pool[pool.len() - 1]
}

#[test]
fn forms_agree_with_the_evaluator() {
    let (mut asked, mut undecided) = (0, 0);
    for seed in 0..250 {
        let (rng, mut terms, sort) = (&mut Rng::with_seed(seed), Terms::default(), Sort::BitVec(WIDTH));
        let [x, y, i, result] = ["x", "y", "i", "result"].map(|name| terms.declare(name, sort.clone()));
        let memory = terms.declare("memory", Sort::array(sort.clone(), sort.clone()));
        let [x, y, bound, result, memory] = [x, y, i, result, memory].map(|var| terms.var(var));
        let mut term = word(rng, &mut terms, &[x, y], memory);
        if seed % 4 == 0 {
            let inner = word(rng, &mut terms, &[x, bound], memory);
            let (body, zero) = (terms.unequal(inner, term), terms.bits(WIDTH, 0));
            let all = terms.apply(Op::ForallIn(i), &[zero, y, body]);
            term = terms.ite(all, x, y);
        }
        let values = [x, y].map(|leaf| (leaf, sort.member(rng.u64(..32))));
        let leaves = |op: &Op| {
            let given = values.iter().find(|(leaf, _)| terms.op(*leaf) == op);
            Some(given.map_or_else(|| terms.sort(memory).default_value(), |(_, value)| value.clone()))
        };
        let right: Value = Evaluator::default().eval(&terms, term, leaves).unwrap();
        let reads_memory = terms.subterms([term]).contains(&memory);
        let mut pinned = vec![terms.equal(term, result)];
        for (leaf, value) in values {
            let value = terms.constant(value);
            pinned.push(terms.equal(leaf, value));
        }
        let (pinned, right) = (terms.and(pinned), terms.constant(right));
        let (pinned, is_right) = (substitute(&mut terms, pinned, []), terms.equal(result, right));
        let mut solver = Z3.open().unwrap();
        for (outcome, expected) in [(is_right, Answer::Sat), (terms.not(is_right), Answer::Unsat)] {
            let formula = terms.and([pinned, outcome]);
            for form in forms(&mut terms, formula, &[]) {
                let wrong_step = terms.or(form.reduction.premises().iter().copied());
                assert_eq!(solver.check(&terms, &[wrong_step]).unwrap(), Answer::Unsat, "seed {seed}: {form:?}");
                let is_bound = expected == Answer::Sat || form.is_faithful && !form.is_instantiated && !reads_memory;
                if is_bound && form.formula() != formula {
                    let answer = solver.check(&terms, &[form.formula()]).unwrap();
                    assert!(answer == expected || matches!(answer, Answer::Unknown(_)), "seed {seed}: {form:?}");
                    (asked, undecided) = (asked + 1, undecided + u32::from(answer != expected));
                }
            }
        }
    }
    assert!(asked > 300 && undecided <= 2, "{undecided} of {asked} were not decided");
}
