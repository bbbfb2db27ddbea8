//! Any terms, through the solver and model-based projection.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::solver::{Answer, Solver};
use tribunal_ir::{Evaluator, Op, Sort, TermId, Terms, Value};
use tribunal_plugin::Unknown;
use tribunal_symbolic::{Valuation, free_variables, project};

use super::constraints::{Constraints, Cube, MAX_CUBES, too_many_cubes};

const CHECK_EFFORT: u64 = 30_000;
/// A formula with more cases, and nothing to hide, is kept whole.
const MAX_SPLIT: usize = 24;

type Point = FxHashMap<Op, Value>;

pub struct General<'a> {
    solver: Box<dyn Solver + 'a>,
    /// The variables that the solver knows to be within their sorts.
    bounded: FxHashSet<TermId>,
    assumed: Cube,
    /// A solution of each cube. It refutes most literals with no call of the solver.
    witnesses: FxHashMap<Cube, Point>,
    implied: FxHashMap<TermId, bool>,
    evaluator: Evaluator,
    effort: u64,
}

impl<'a> General<'a> {
    pub fn new(solver: Box<dyn Solver + 'a>) -> General<'a> {
        let (bounded, assumed, witnesses, implied, evaluator) = Default::default();
        General { solver, bounded, assumed, witnesses, implied, evaluator, effort: 0 }
    }

    /// The formulas' variables, after telling the solver their sorts. No frame may be pushed.
    fn bound(&mut self, terms: &mut Terms, formulas: &[TermId]) -> Result<Vec<TermId>, Unknown> {
        let variables = free_variables(terms, formulas.iter().copied());
        for &variable in variables.iter().filter(|variable| self.bounded.insert(**variable)) {
            let (_, var) = terms.as_var(variable).expect("it is a variable");
            let within = terms.within(variable, &terms.variable(var).sort.clone());
            self.solver.assert(terms, within)?;
        }
        Ok(variables)
    }

    fn is_satisfiable(&mut self, terms: &Terms, assumptions: &[TermId]) -> Result<bool, Unknown> {
        self.effort += CHECK_EFFORT;
        match self.solver.check(terms, assumptions)? {
            Answer::Unknown(reason) => Err(Unknown::gave_up(format!("the solver gave up: {reason}"))),
            answer => Ok(answer == Answer::Sat),
        }
    }

    fn in_frame<T>(
        &mut self,
        terms: &mut Terms,
        formula: TermId,
        work: impl FnOnce(&mut Self, &mut Terms) -> Result<T, Unknown>,
    ) -> Result<T, Unknown> {
        self.solver.push()?;
        self.solver.assert(terms, formula)?;
        let result = work(self, terms);
        self.solver.pop()?;
        result
    }

    /// Assumptions that contradict what is known, if the solver finds that some do.
    pub fn core(
        &mut self,
        terms: &mut Terms,
        known: TermId,
        assumed: &[TermId],
    ) -> Result<Option<Vec<TermId>>, Unknown> {
        self.bound(terms, &[assumed, &[known]].concat())?;
        self.effort += CHECK_EFFORT;
        self.in_frame(terms, known, |system, terms| match system.solver.check(terms, assumed)? {
            Answer::Unsat => Ok(Some(system.solver.core()?)),
            _ => Ok(None),
        })
    }

    fn witness_refutes(&mut self, terms: &Terms, literal: TermId) -> bool {
        let Some(point) = self.witnesses.get(&self.assumed) else { return false };
        let value =
            |op: &Op| point.get(op).cloned().or_else(|| Some(terms.variable(op.variable()?).sort.default_value()));
        self.evaluator.eval(terms, literal, value) == Ok(Value::Bool(false))
    }
}

/// An equation over unbounded integers as two inequalities, so that a guess can keep just one.
fn halves(terms: &mut Terms, literal: TermId) -> Vec<TermId> {
    let is_unbounded = || terms.reads([literal]).iter().any(|(_, var)| terms.variable(*var).sort == Sort::Int);
    match (terms.op(literal), terms.operands(literal)) {
        (Op::Eq, &[a, b]) if *terms.sort(a) == Sort::Int && is_unbounded() => {
            vec![terms.at_most(a, b), terms.at_most(b, a)]
        }
        _ => vec![literal],
    }
}

impl Constraints for General<'_> {
    fn project(&mut self, terms: &mut Terms, formula: TermId, hidden: &[TermId]) -> Result<Vec<Cube>, Unknown> {
        let variables = self.bound(terms, &[formula])?;
        self.in_frame(terms, formula, |system, terms| {
            let mut cubes = Vec::new();
            while system.is_satisfiable(terms, &[])? {
                let values = system.solver.values(terms, &variables)?;
                let mut valuation: Valuation = variables.iter().copied().zip(values.iter().cloned()).collect();
                let cube = project(terms, &mut valuation, &[formula], |variable| {
                    variables.binary_search(&variable).is_ok() && !hidden.contains(&variable)
                });
                let cube = cube
                    .map_err(Unknown::gave_up)?
                    .into_iter()
                    .flat_map(|literal| halves(terms, literal))
                    .collect::<Cube>();
                let inside = terms.and(cube.iter().copied());
                let outside = terms.not(inside);
                system.solver.assert(terms, outside)?;
                let point = variables.iter().map(|variable| terms.op(*variable).clone()).zip(values);
                system.witnesses.insert(cube.clone(), point.collect());
                cubes.push(cube);
                if cubes.len() > MAX_SPLIT && !variables.iter().any(|variable| hidden.contains(variable)) {
                    return Ok(vec![terms.conjuncts(formula)]);
                } else if cubes.len() > MAX_CUBES {
                    return Err(too_many_cubes());
                }
            }
            Ok(cubes)
        })
    }

    fn assume(&mut self, _: &mut Terms, cube: &[TermId]) {
        if self.assumed != cube {
            (self.assumed, self.implied) = (cube.to_vec(), cube.iter().map(|literal| (*literal, true)).collect());
        }
    }

    fn implies(&mut self, terms: &mut Terms, literal: TermId) -> Result<bool, Unknown> {
        self.effort += 50;
        if let Some(known) = self.implied.get(&literal) {
            return Ok(*known);
        }
        let mut is_implied = false;
        if !self.witness_refutes(terms, literal) {
            let counterexample = [&self.assumed[..], &[terms.not(literal)]].concat();
            let variables = self.bound(terms, &counterexample)?;
            is_implied = !self.is_satisfiable(terms, &counterexample)?;
            if !is_implied {
                let point = variables
                    .iter()
                    .map(|variable| terms.op(*variable).clone())
                    .zip(self.solver.values(terms, &variables)?);
                self.witnesses.insert(self.assumed.clone(), point.collect());
            }
        }
        self.implied.insert(literal, is_implied);
        Ok(is_implied)
    }

    fn solve(
        &mut self,
        terms: &mut Terms,
        formula: TermId,
        unknowns: &[TermId],
    ) -> Result<Option<Vec<Value>>, Unknown> {
        if formula == Terms::FALSE {
            return Ok(None);
        }
        self.bound(terms, unknowns)?;
        self.in_frame(terms, formula, |system, terms| {
            Ok(if system.is_satisfiable(terms, &[])? { Some(system.solver.values(terms, unknowns)?) } else { None })
        })
    }

    fn is_order(&self) -> bool {
        false
    }

    fn effort(&self) -> u64 {
        self.effort
    }
}
