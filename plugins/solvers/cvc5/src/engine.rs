//! A cvc5 solver in the narrowest logic that will do. The logic is fixed when a solver starts, so
//! the assertions are kept here and given to a new solver when it has to widen.

use std::ffi::CString;

use cvc5_sys::{self as sys, Term};
use tribunal_adapter::{Engine, Result, error};
use tribunal_ir::smtlib::Lowering;
use tribunal_ir::solver::Answer;
use tribunal_ir::{Sort, TermId, Value};

use crate::terms::{self, Manager, Theories};
use crate::{checked, checked_text};

const OPTIONS: &[(&str, &str)] = &[
    ("incremental", "true"),
    ("produce-models", "true"),
    // Allows constant arrays.
    ("arrays-exp", "true"),
];

pub struct Session {
    /// Declared before the manager, so that it is dropped first.
    running: Option<Running>,
    manager: Manager,
    /// What was asserted at each level of `push`.
    levels: Vec<Vec<Term>>,
}

struct Running {
    raw: *mut sys::Solver,
    theories: Theories,
    /// Keeping track of cores doubles the time of a large query, so it starts with the first assumption.
    has_cores: bool,
    limit: Option<u32>,
    /// How many assertions it has been given at each level.
    given: Vec<usize>,
}

impl Session {
    pub fn new() -> Result<Session> {
        Ok(Session { running: None, manager: Manager::new()?, levels: vec![Vec::new()] })
    }

    fn solver(&self) -> Result<*mut sys::Solver> {
        self.running.as_ref().map(|running| running.raw).ok_or_else(|| error("nothing was checked"))
    }

    fn try_check(&mut self, assumptions: &[Term], limit: Option<u32>) -> Result<Answer> {
        let needs_cores = !assumptions.is_empty() || self.running.as_ref().is_some_and(|running| running.has_cores);
        let mut running = match self.running.take() {
            Some(running) if running.theories == self.manager.theories && running.has_cores == needs_cores => running,
            _ => Running::start(&self.manager, needs_cores)?,
        };
        running.catch_up(&self.levels)?;
        let answer = running.check(&[assumptions, &self.manager.axioms].concat(), limit)?;
        self.running = Some(running);
        Ok(answer)
    }
}

impl Engine for Session {
    type Term = Term;

    fn build(&mut self, lowering: &Lowering, term: TermId, operands: &[Term]) -> Result<Term> {
        self.manager.build(lowering, term, operands)
    }

    fn id(&self, term: &Term) -> u64 {
        // SAFETY: the adapter passes only terms of this manager.
        unsafe { sys::term_get_id(*term) }
    }

    fn assert(&mut self, formula: &Term) -> Result<()> {
        self.levels.last_mut().expect("the first level is never popped").push(*formula);
        Ok(())
    }

    fn push(&mut self) -> Result<()> {
        self.levels.push(Vec::new());
        Ok(())
    }

    fn pop(&mut self) -> Result<()> {
        self.levels.pop();
        if let Some(mut running) = self.running.take() {
            running.pop_to(self.levels.len())?;
            self.running = Some(running);
        }
        Ok(())
    }

    /// cvc5 fails on what its theories cannot handle. That solver is then in no known state and is dropped.
    fn check(&mut self, assumptions: &[Term], limit: Option<u32>) -> Result<Answer> {
        Ok(self.try_check(assumptions, limit).unwrap_or_else(|failure| Answer::Unknown(failure.0)))
    }

    fn core(&mut self) -> Result<Vec<u64>> {
        if self.running.as_ref().is_some_and(|running| !running.has_cores) {
            return Ok(Vec::new());
        }
        let mut size = 0;
        // SAFETY: the solver is alive, and the list has `size` terms until the next such call.
        let core: Vec<Term> = unsafe {
            let list = checked(sys::get_unsat_assumptions(self.solver()?, &mut size))?;
            (0..size).map(|position| *list.add(position)).collect()
        };
        Ok(core.iter().map(|term| self.id(term)).collect())
    }

    fn value(&mut self, term: &Term, sort: &Sort) -> Result<Value> {
        // SAFETY: the solver and the term's manager are alive.
        unsafe { terms::value(checked(sys::get_value(self.solver()?, *term))?, sort) }
    }
}

impl Running {
    fn start(manager: &Manager, has_cores: bool) -> Result<Running> {
        // SAFETY: the manager outlives its session's solver.
        let raw = checked(unsafe { sys::new(manager.raw) })?;
        let running = Running { raw, theories: manager.theories, has_cores, limit: None, given: vec![0] };
        OPTIONS.iter().try_for_each(|(option, value)| running.set(option, value))?;
        // Simplifying pays off on one large query, but not on many small ones, and it slows cores down.
        if has_cores {
            running.set("simplification", "none")?;
            running.set("produce-unsat-assumptions", "true")?;
        }
        let logic = CString::new(manager.theories.logic()).map_err(error)?;
        // SAFETY: the solver is alive and the text outlives the call.
        unsafe { sys::set_logic(raw, logic.as_ptr()) };
        checked(running)
    }

    fn set(&self, option: &str, value: &str) -> Result<()> {
        let (option, value) = (CString::new(option).map_err(error)?, CString::new(value).map_err(error)?);
        // SAFETY: the solver is alive and the texts outlive the call.
        unsafe { sys::set_option(self.raw, option.as_ptr(), value.as_ptr()) };
        checked(())
    }

    fn catch_up(&mut self, levels: &[Vec<Term>]) -> Result<()> {
        for (level, formulas) in levels.iter().enumerate().skip(self.given.len() - 1) {
            if level == self.given.len() {
                // SAFETY: the solver is alive.
                unsafe { sys::push(self.raw, 1) };
                checked(())?;
                self.given.push(0);
            }
            for formula in &formulas[self.given[level]..] {
                // SAFETY: the solver is alive, and the formula is of its manager.
                unsafe { sys::assert_formula(self.raw, *formula) };
                checked(())?;
            }
            self.given[level] = formulas.len();
        }
        Ok(())
    }

    fn pop_to(&mut self, levels: usize) -> Result<()> {
        if self.given.len() <= levels {
            return Ok(());
        }
        self.given.pop();
        // SAFETY: the solver is alive.
        unsafe { sys::pop(self.raw, 1) };
        checked(())
    }

    fn check(&mut self, assumptions: &[Term], limit: Option<u32>) -> Result<Answer> {
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.set("tlimit-per", &limit.unwrap_or(0).to_string())?;
        }
        // SAFETY: the solver is alive, the assumptions are of its manager, and the result is released last.
        unsafe {
            let result = checked(sys::check_sat_assuming(self.raw, assumptions.len(), assumptions.as_ptr()))?;
            let answer = if sys::result_is_sat(result) {
                Answer::Sat
            } else if sys::result_is_unsat(result) {
                Answer::Unsat
            } else {
                let reason = sys::unknown_explanation_to_string(sys::result_get_unknown_explanation(result));
                Answer::Unknown(checked_text(reason)?.trim_start_matches("CVC5_UNKNOWN_EXPLANATION_").to_lowercase())
            };
            sys::result_release(result);
            Ok(answer)
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: the solver is alive, and is not used afterwards.
        unsafe { sys::delete(self.raw) };
    }
}
