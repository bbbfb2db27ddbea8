//! Each operation against its defining property, on seeded formulas, with Z3 as the judge.

use fastrand::Rng;
use itertools::Itertools;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::{Op, RBig, Rewriter, Sort, TermId, Terms, Value};
use tribunal_symbolic::{Interpolator, Valuation, free_variables, implicant, normalise, project};
use tribunal_z3::Z3;

#[derive(Clone, Copy, PartialEq)]
enum Theory {
    Linear,
    Division,
    Arrays,
    Vectors,
    Words,
    Reals,
}

const THEORIES: [Theory; 6] =
    [Theory::Linear, Theory::Division, Theory::Reals, Theory::Arrays, Theory::Vectors, Theory::Words];

struct Case {
    terms: Terms,
    rng: Rng,
    solver: Box<dyn Solver>,
    theory: Theory,
    numbers: Vec<TermId>,
    arrays: Vec<TermId>,
}

impl AsMut<Terms> for Case {
    fn as_mut(&mut self) -> &mut Terms {
        &mut self.terms
    }
}

impl Case {
    fn new(seed: u64, theory: Theory) -> Case {
        let mut terms = Terms::default();
        let number = match theory {
            Theory::Words => Sort::BitVec(4),
            Theory::Reals => Sort::Real,
            _ => Sort::Int,
        };
        let array =
            if theory == Theory::Vectors { Sort::vector(3, Sort::Int) } else { Sort::array(Sort::Int, Sort::Int) };
        let numbers = (0..4).map(|_| fresh(&mut terms, "x", number.clone())).collect();
        let arrays = (0..2).map(|_| fresh(&mut terms, "a", array.clone())).collect();
        Case { terms, rng: Rng::with_seed(seed), solver: Z3.open().unwrap(), theory, numbers, arrays }
    }

    fn constant(&mut self, range: std::ops::RangeInclusive<i8>) -> TermId {
        let value = self.rng.i8(range);
        match self.theory {
            Theory::Words => self.terms.bits(4, value),
            Theory::Reals => self.terms.constant(Value::Real(RBig::from_parts(value.into(), self.rng.u8(1..3).into()))),
            _ => self.terms.int(value),
        }
    }

    fn number(&mut self, depth: u32) -> TermId {
        let [add, sub, mul] =
            if self.theory == Theory::Words { [Op::BvAdd, Op::BvSub, Op::BvMul] } else { [Op::Add, Op::Sub, Op::Mul] };
        let (op, operands) = match (self.rng.u8(..if depth == 0 { 4 } else { 12 }), self.theory) {
            (0, _) => return self.constant(-4..=4),
            (1..=3, _) => return self.numbers[self.rng.usize(..4)],
            (4, _) => (Op::Ite, vec![self.formula(0), self.number(depth - 1), self.number(depth - 1)]),
            (5, _) => (mul, vec![self.constant(-3..=3), self.number(depth - 1)]),
            (6, _) => (sub, vec![self.number(depth - 1), self.number(depth - 1)]),
            (7..=10, Theory::Division) => {
                let op = self.rng.choice([Op::Div, Op::Mod, Op::Quot, Op::Rem]).unwrap();
                (op, vec![self.number(depth - 1), self.constant(2..=3)])
            }
            (7..=10, Theory::Arrays | Theory::Vectors) => {
                (Op::Select, vec![self.array(depth - 1), self.number(depth - 1)])
            }
            (7, Theory::Words) => (Op::BvShl, vec![self.number(depth - 1), self.constant(0..=5)]),
            (8, Theory::Words) => (Op::BvAnd, vec![self.number(depth - 1), self.number(depth - 1)]),
            _ => (add, vec![self.number(depth - 1), self.number(depth - 1)]),
        };
        self.terms.apply(op, &operands)
    }

    fn array(&mut self, depth: u32) -> TermId {
        if depth == 0 || self.rng.bool() {
            return self.arrays[self.rng.usize(..2)];
        }
        let operands = [self.array(depth - 1), self.number(0), self.number(0)];
        self.terms.apply(Op::Store, &operands)
    }

    fn formula(&mut self, depth: u32) -> TermId {
        let [at_most, less] = if self.theory == Theory::Words { [Op::BvUle, Op::BvSlt] } else { [Op::Le, Op::Lt] };
        let size = depth.min(1) + u32::from(depth == 1);
        let (op, operands) = match if depth <= 1 { self.rng.u8(..4) } else { self.rng.u8(4..9) } {
            3 if depth == 1 && self.theory == Theory::Arrays => (Op::Eq, vec![self.array(2), self.array(1)]),
            0 => (Op::Eq, vec![self.number(size), self.number(size)]),
            1 => (less, vec![self.number(size), self.number(size)]),
            2 | 3 => (at_most, vec![self.number(size), self.number(size)]),
            4 => (Op::Not, vec![self.formula(depth - 1)]),
            5 => (Op::Or, vec![self.formula(depth - 1), self.formula(depth - 1)]),
            _ => (Op::And, vec![self.formula(depth - 1), self.formula(depth - 1)]),
        };
        self.terms.apply(op, &operands)
    }

    fn model(&mut self, formulas: &[TermId]) -> Option<Valuation> {
        match self.solver.check(&self.terms, formulas).unwrap() {
            Answer::Sat => Some(
                Valuation::read(&mut *self.solver, &self.terms, &[&self.numbers[..], &self.arrays].concat()).unwrap(),
            ),
            Answer::Unsat => None,
            Answer::Unknown(reason) => panic!("{reason}"),
        }
    }

    fn implies(&mut self, premises: &[TermId], conclusions: &[TermId]) -> bool {
        let conclusion = self.terms.and(conclusions.iter().copied());
        let denial = self.terms.not(conclusion);
        self.model(&[premises, &[denial]].concat()).is_none()
    }
}

fn cases(each: u64) -> impl Iterator<Item = (u64, Case)> {
    (0..each * 6).map(|seed| (seed, Case::new(seed, THEORIES[seed as usize % 6])))
}

#[test]
fn standard_spelling_means_the_same() {
    for (seed, mut case) in cases(60) {
        let formula = case.formula(2);
        let standard = Rewriter::default().rewrite(&mut case.terms, formula, normalise);
        assert!(case.implies(&[formula], &[standard]) && case.implies(&[standard], &[formula]), "seed {seed}");
    }
}

#[test]
fn an_implicant_holds_in_the_model_and_implies_the_formula() {
    for (seed, mut case) in cases(40) {
        let formula = case.formula(3);
        let Some(mut model) = case.model(&[formula]) else { continue };
        let cube = implicant(&mut case.terms, &mut model, &[formula]).unwrap();
        assert!(cube.iter().all(|literal| model.holds(&case.terms, *literal).unwrap()), "seed {seed}");
        assert!(case.implies(&cube, &[formula]), "seed {seed}");
        let parts = case.terms.subterms(cube);
        assert!(parts.iter().all(|part| !matches!(case.terms.op(*part), Op::Ite | Op::Or)), "seed {seed}");
    }
}

#[test]
fn every_model_of_a_projection_extends_to_one_of_the_formula() {
    let mut extended = 0;
    for (seed, mut case) in cases(40) {
        let formulas = [case.formula(3), case.formula(2)];
        let Some(mut model) = case.model(&formulas) else { continue };
        let kept = [case.numbers[0], case.numbers[1], case.arrays[0]];
        let cube = project(&mut case.terms, &mut model, &formulas, |variable| kept.contains(&variable)).unwrap();
        assert!(cube.iter().all(|literal| model.holds(&case.terms, *literal).unwrap()), "seed {seed}");
        assert!(
            free_variables(&case.terms, cube.clone()).iter().all(|variable| kept.contains(variable)),
            "seed {seed}"
        );
        for _ in 0..6 {
            let elsewhere = case.formula(0);
            let Some(mut other) = case.model(&[&cube[..], &[elsewhere]].concat()) else { continue };
            let fixed = kept.map(|variable| {
                let value = other.value(&case.terms, variable).unwrap();
                let value = case.terms.constant(value);
                case.terms.equal(variable, value)
            });
            assert!(case.model(&[&formulas[..], &fixed].concat()).is_some(), "seed {seed}");
            extended += 1;
        }
    }
    assert!(extended > 400, "{extended}");
}

#[test]
fn few_projections_cover_an_arithmetic_formula() {
    for seed in 0..60 {
        let mut case = Case::new(seed, THEORIES[seed as usize % 3]);
        let (formula, hidden) = (case.formula(2), case.numbers[3]);
        let mut uncovered = vec![formula];
        while let Some(mut model) = case.model(&uncovered) {
            let cube = project(&mut case.terms, &mut model, &[formula], |variable| variable != hidden).unwrap();
            let cube = case.terms.and(cube);
            uncovered.push(case.terms.not(cube));
            assert!(uncovered.len() < 100, "seed {seed}");
        }
    }
}

#[test]
fn a_projection_keeps_what_is_known_of_words_and_written_cells() {
    let mut words = Case::new(0, Theory::Words);
    let [low, between, high, _] = words.numbers[..] else { panic!() };
    let order = [[low, between], [between, high]].map(|pair| words.terms.apply(Op::BvUle, &pair));
    let mut model = words.model(&order).unwrap();
    let cube = project(&mut words.terms, &mut model, &order, |variable| variable != between).unwrap();
    assert_eq!(cube, [words.terms.apply(Op::BvUle, &[low, high])]);

    let mut arrays = Case::new(0, Theory::Arrays);
    let ([at, written, limit, _], [old, new]) = (&arrays.numbers.clone()[..], &arrays.arrays.clone()[..]) else {
        panic!()
    };
    let terms = &mut arrays.terms;
    let (stored, cell) = (terms.store(*old, *at, *written), terms.select(*new, *at));
    let (formulas, copied) = ([terms.equal(*new, stored), terms.less(*limit, *written)], terms.store(*old, *at, cell));
    let exact = [terms.equal(*new, copied), terms.less(*limit, cell)];
    let mut model = arrays.model(&formulas).unwrap();
    let cube = project(&mut arrays.terms, &mut model, &formulas, |variable| variable != *written).unwrap();
    assert!(arrays.implies(&exact, &cube) && arrays.implies(&cube, &exact));
}

fn weaken(case: &mut Case, formula: TermId, cube: &[TermId]) -> Vec<TermId> {
    let overlap = |case: &mut Case, cube: &[TermId]| {
        let model = case.model(&[cube, &[formula]].concat());
        Ok::<_, SolverError>(model.map(|mut model| implicant(&mut case.terms, &mut model, &[formula]).unwrap()))
    };
    Interpolator::new(Z3.open().unwrap()).weaken(case, cube, overlap).unwrap()
}

#[test]
fn a_weakened_cube_follows_from_the_cube_and_contradicts_the_formula() {
    let mut shorter = 0;
    for seed in 0..150 {
        let mut case = Case::new(seed, THEORIES[seed as usize % 3]);
        let parts = [case.formula(2), case.formula(2), case.formula(1)];
        let formula = case.terms.and(parts);
        let outside = case.terms.not(formula);
        let Some(mut model) = case.model(&[outside]) else { continue };
        let bounds = case.numbers.clone().into_iter().flat_map(|variable| {
            let value = model.value(&case.terms, variable).unwrap();
            let value = case.terms.constant(value);
            [case.terms.at_most(variable, value), case.terms.at_most(value, variable)]
        });
        let cube = bounds.collect_vec();
        let weaker = weaken(&mut case, formula, &cube);
        assert!(case.implies(&cube, &weaker) && case.implies(&weaker, &[outside]), "seed {seed}");
        shorter += usize::from(weaker.len() < cube.len());
    }
    assert!(shorter > 75, "{shorter}");
}

#[test]
fn an_interpolant_relates_variables_that_the_cube_only_bounds() {
    let mut case = Case::new(0, Theory::Linear);
    let (x, y, terms) = (case.numbers[0], case.numbers[1], &mut case.terms);
    let (twice, five, nine) = (terms.sum([x, x]), terms.int(5), terms.int(9));
    let (formula, cube) = (terms.equal(y, twice), [terms.at_most(five, x), terms.at_most(y, nine)]);
    let expected = terms.less(y, twice);
    let weaker = weaken(&mut case, formula, &cube);
    assert!(case.implies(&weaker, &[expected]) && case.implies(&[expected], &weaker));
}
