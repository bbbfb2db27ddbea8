//! Decides whether a model has an initial state. With none, every property would hold.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use tribunal_ir::evidence::Binding;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::{Model, Op, Rewriter, Scope, Sort, TermId, Terms, VarId};
use tribunal_protocol::{Start, Status, Stop};

use crate::{Clock, load_solver};

/// The solvers take turns, each four times as long as their last.
const FIRST_TURN: Duration = Duration::from_millis(500);
/// A solver that cannot build a long string can often build a short one.
const SHORT_RANGES: [u32; 2] = [0, 4];

/// The initial constraint and the assumptions, over the variables that may start at any value.
struct Problem {
    terms: Terms,
    free: Vec<(Scope, VarId)>,
    in_range: TermId,
    constraint: TermId,
    assumptions: Vec<TermId>,
}

pub fn find(model: &Model, assumptions: &[TermId], solvers: &[PathBuf], clock: Clock) -> Result<Start, Stop> {
    let interpreter = Interpreter::new(model);
    if interpreter.start(&[]).is_ok() {
        return Ok(Start::Possible(Vec::new()));
    }
    let mut problem = Problem::new(model, interpreter.free_variables(), assumptions);
    let (mut willing, mut turn) = (solvers.iter().collect_vec(), FIRST_TURN);
    while !willing.is_empty() && clock.left() != Some(Duration::ZERO) {
        for path in std::mem::take(&mut willing) {
            let turn = clock.at_most(Some(turn));
            match problem.solve(&load_solver(path)?, turn) {
                Ok(Some(start)) => return Ok(start),
                // More time is of no use to one that gave up early.
                Ok(None) if turn.left() < Some(FIRST_TURN / 8) => willing.push(path),
                _ => {}
            }
        }
        turn *= 4;
    }
    Err(Stop::new(Status::Unknown, "the solvers gave up"))
}

impl Problem {
    fn new(model: &Model, free: Vec<(Scope, VarId)>, assumptions: &[TermId]) -> Problem {
        let (mut terms, mut rewriter) = (model.terms.clone(), Rewriter::default());
        let fixed: HashMap<_, _> = model.initial_values.iter().map(|it| ((it.scope, it.var), it.value)).collect();
        let unfixed: HashSet<_> = free.iter().collect();
        let at_start = |terms: &mut Terms, op: &Op, _: &[TermId]| match *op {
            Op::At(thread, at) => Some(Terms::bool(model.procedures[model.threads[thread].procedure].entry == at)),
            Op::Var(scope, var) if fixed.contains_key(&(scope, var)) => Some(fixed[&(scope, var)]),
            Op::Var(scope @ Scope::Thread(_), var) if !unfixed.contains(&(scope, var)) => {
                Some(terms.constant(model.terms.variable(var).sort.default_value()))
            }
            _ => None,
        };
        let mut read = |term: &TermId| rewriter.rewrite(&mut terms, *term, at_start);
        let (constraint, assumptions) = (read(&model.initial_constraint), assumptions.iter().map(read).collect_vec());
        let read: HashSet<_> = terms.reads(assumptions.iter().copied().chain([constraint])).into_iter().collect();
        let free = free.into_iter().filter(|place| read.contains(place)).collect_vec();
        let ranges = free.iter().map(|&(scope, var)| {
            let value = terms.read(scope, var);
            terms.within(value, &model.terms.variable(var).sort)
        });
        let ranges = ranges.collect_vec();
        Problem { in_range: terms.and(ranges), terms, free, constraint, assumptions }
    }

    fn solve(&mut self, solvers: &impl Solvers, turn: Clock) -> Result<Option<Start>, SolverError> {
        let solver = &mut *solvers.open()?;
        solver.assert(&self.terms, self.in_range)?;
        let shortcuts = SHORT_RANGES.map(|length| self.with_short_ranges(length));
        for attempt in shortcuts.into_iter().chain([self.constraint]).dedup().collect_vec() {
            let is_whole = attempt == self.constraint;
            solver.set_time_limit(turn.left().map(|left| if is_whole { left } else { left / 4 }))?;
            match solver.check(&self.terms, &[attempt])? {
                Answer::Sat => return Ok(Some(Start::Possible(self.bindings(solver)))),
                Answer::Unsat if is_whole => return Ok(Some(Start::Impossible(self.clash(solver, turn)))),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The constraint, with each quantifier whose range is an unknown of the problem held to this length.
    fn with_short_ranges(&mut self, length: u32) -> TermId {
        let (terms, mut parts) = (&mut self.terms, vec![self.constraint]);
        for term in terms.subterms([self.constraint]) {
            let (Op::ForallIn(_), &[lo, hi, _]) = (terms.op(term), terms.operands(term)) else { continue };
            let reads = terms.reads([lo, hi]);
            if !reads.is_empty() && reads.iter().all(|place| self.free.contains(place)) {
                let (minus, at_most, length) = match *terms.sort(lo) {
                    Sort::BitVec(width) => (Op::BvSub, Op::BvUle, terms.bits(width, length)),
                    _ => (Op::Sub, Op::Le, terms.int(length)),
                };
                let range = terms.apply(minus, &[hi, lo]);
                parts.push(terms.apply(at_most, &[range, length]));
            }
        }
        terms.and(parts)
    }

    /// None, if the solver cannot give them.
    fn bindings(&mut self, solver: &mut dyn Solver) -> Vec<Binding> {
        let wanted = self.free.iter().map(|&(scope, var)| self.terms.read(scope, var)).collect_vec();
        let values = solver.values(&self.terms, &wanted).unwrap_or_default();
        self.free.iter().zip(values).map(|(&(scope, var), value)| Binding { scope, var, value }).collect()
    }

    /// Leaves out each assumption without which the rest still clash.
    fn clash(&self, solver: &mut dyn Solver, turn: Clock) -> Vec<usize> {
        let mut kept = (0..self.assumptions.len()).collect_vec();
        for candidate in (0..self.assumptions.len()).take_while(|_| turn.left() != Some(Duration::ZERO)) {
            let rest = kept.iter().copied().filter(|at| *at != candidate).collect_vec();
            let formulas = rest.iter().map(|at| self.assumptions[*at]).collect_vec();
            let answer = solver.set_time_limit(turn.left()).and_then(|()| solver.check(&self.terms, &formulas));
            if answer == Ok(Answer::Unsat) {
                kept = rest;
            }
        }
        kept
    }
}
