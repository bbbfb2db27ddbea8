//! A Tribunal solver that tries every value of bools and short bit-vectors, and gives up on the rest.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tribunal_sdk::ir::{EvalError, Evaluator, Op, Sort, TermId, Terms, Value};
use tribunal_sdk::solver::{self, Answer, Solver, SolverError, Solvers, error};
use tribunal_sdk::tracing;

const MAX_VALUES: u64 = 1 << 16;

pub struct Brute;

impl Solvers for Brute {
    fn name(&self) -> &str {
        "brute"
    }

    fn open(&self) -> Result<Box<dyn Solver + '_>, SolverError> {
        Ok(Box::<Instance>::default())
    }
}

#[derive(Default)]
struct Instance {
    asserted: Vec<TermId>,
    /// How much was asserted at each open `push`.
    marks: Vec<usize>,
    limit: Option<Duration>,
    /// What the last check found.
    model: Option<HashMap<Op, Value>>,
    core: Option<Vec<TermId>>,
    tries: u64,
}

impl Instance {
    /// Backtracks over the unknowns in order, and leaves a branch as soon as a formula is false in it.
    fn search(&mut self, terms: &Terms, formulas: &[TermId]) -> Result<Option<HashMap<Op, Value>>, String> {
        let is_unknown = |term: &TermId| matches!(terms.op(*term), Op::Var(..) | Op::At(..));
        let unknowns: Vec<TermId> = terms.subterms(formulas.iter().copied()).into_iter().filter(is_unknown).collect();
        let size = |term: &TermId| terms.sort(*term).size().filter(|size| *size <= MAX_VALUES);
        let sizes: Vec<u64> = unknowns.iter().map(size).collect::<Option<_>>().ok_or("a sort has too many values")?;
        let (started, mut evaluator, mut picked) = (Instant::now(), Evaluator::default(), Vec::<u64>::new());
        loop {
            self.tries += 1;
            if self.limit.is_some_and(|limit| started.elapsed() >= limit) || solver::is_cancelled() {
                return Err("timeout".into());
            }
            let values =
                unknowns.iter().zip(&picked).map(|(term, n)| (terms.op(*term).clone(), terms.sort(*term).member(*n)));
            let model: HashMap<Op, Value> = values.collect();
            let results = formulas.iter().map(|formula| evaluator.eval(terms, *formula, |op| model.get(op).cloned()));
            let results: Vec<Result<Value, EvalError>> = results.collect();
            if results.contains(&Ok(Value::Bool(false))) {
                while picked.last().is_some_and(|last| last + 1 == sizes[picked.len() - 1]) {
                    picked.pop();
                }
                let Some(last) = picked.last_mut() else { return Ok(None) };
                *last += 1;
            } else if picked.len() < unknowns.len() {
                picked.push(0);
            } else {
                return results
                    .into_iter()
                    .find_map(Result::err)
                    .map_or(Ok(Some(model)), |cause| Err(cause.to_string()));
            }
        }
    }
}

fn formula(terms: &Terms, term: TermId) -> Result<TermId, SolverError> {
    if *terms.sort(term) == Sort::Bool { Ok(term) } else { Err(error("a formula must be a bool")) }
}

impl Solver for Instance {
    fn assert(&mut self, terms: &Terms, term: TermId) -> Result<(), SolverError> {
        self.asserted.extend(terms.conjuncts(formula(terms, term)?));
        Ok(())
    }

    fn push(&mut self) -> Result<(), SolverError> {
        self.marks.push(self.asserted.len());
        Ok(())
    }

    fn pop(&mut self) -> Result<(), SolverError> {
        self.asserted.truncate(self.marks.pop().ok_or_else(|| error("a pop has no push"))?);
        Ok(())
    }

    fn set_time_limit(&mut self, limit: Option<Duration>) -> Result<(), SolverError> {
        self.limit = limit;
        Ok(())
    }

    fn check(&mut self, terms: &Terms, assumptions: &[TermId]) -> Result<Answer, SolverError> {
        (self.model, self.core) = (None, None);
        let mut formulas = self.asserted.clone();
        for assumption in assumptions {
            formulas.extend(terms.conjuncts(formula(terms, *assumption)?));
        }
        tracing::debug!("checking {} formulas", formulas.len());
        let found = self.search(terms, &formulas);
        solver::report(&[("tries", self.tries)]);
        match found {
            Ok(Some(model)) => self.model = Some(model),
            Ok(None) => self.core = Some(assumptions.to_vec()),
            Err(reason) => return Ok(Answer::Unknown(reason)),
        }
        Ok(if self.model.is_some() { Answer::Sat } else { Answer::Unsat })
    }

    fn core(&mut self) -> Result<Vec<TermId>, SolverError> {
        self.core.clone().ok_or_else(|| error("a core needs an unsatisfiable check"))
    }

    fn values(&mut self, terms: &Terms, wanted: &[TermId]) -> Result<Vec<Value>, SolverError> {
        let model = self.model.as_ref().ok_or_else(|| error("values need a satisfiable check"))?;
        // A model is complete, so what no formula mentions gets a value too.
        let default =
            |op: &Op| op.variable().map_or(Sort::Bool, |var| terms.variable(var).sort.carrier()).default_value();
        let value = |op: &Op| Some(model.get(op).cloned().unwrap_or_else(|| default(op)));
        Evaluator::default().eval_all(terms, wanted.iter().copied(), value).map_err(error)
    }
}

tribunal_sdk::export_solver!(Brute, "tries every value of bools and short bit-vectors");
