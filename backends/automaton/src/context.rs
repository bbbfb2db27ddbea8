//! What every part of a run shares: the terms, the solvers, and the count of work done.

use rustc_hash::FxHashMap;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::solver::{Solver, SolverError};
use tribunal_ir::text::infix;
use tribunal_ir::{EvalError, Id, Op, Rewriter, Sort, TermId, Terms};
use tribunal_plugin::{Host, Unknown};

/// The copy of a point's variables that stands for their values after an edge. Copy `n` stands for
/// an edge's `n`-th source, and copy zero is the variables themselves.
pub const NEXT: usize = usize::MAX;

const WORK_PER_SOLVER: u64 = 3000;

/// Why a technique cannot finish its step.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The run is over.
    Run(Unknown),
    /// The solver ran out of time or ideas. The step may be tried again.
    Undecided(String),
    /// The technique cannot go on.
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Stop>;

impl From<SolverError> for Stop {
    fn from(error: SolverError) -> Stop {
        Stop::Failed(format!("the solver failed: {error}"))
    }
}

impl From<EvalError> for Stop {
    fn from(error: EvalError) -> Stop {
        Stop::Failed(error.to_string())
    }
}

impl From<Stop> for Unknown {
    fn from(stop: Stop) -> Unknown {
        match stop {
            Stop::Run(unknown) => unknown,
            Stop::Undecided(reason) => Unknown::GaveUp(format!("the solver gave up: {reason}")),
            Stop::Failed(reason) => Unknown::GaveUp(reason),
        }
    }
}

pub struct Context<'h> {
    pub terms: Terms,
    pub host: &'h Host<'h>,
    pub rng: fastrand::Rng,
    /// In units of about a microsecond, estimated from the sizes of queries.
    pub work: u64,
    pub checks: u64,
    /// Lemmas from other backends that were proved here.
    pub(crate) adopted: u64,
    /// What the budget of steps is measured against.
    pub(crate) steps: u64,
    /// The count of work at which a search that is one of many is given up.
    pub(crate) allowed: u64,
    copies: FxHashMap<(TermId, usize), TermId>,
}

impl<'h> Context<'h> {
    pub(crate) fn new(terms: Terms, host: &'h Host<'h>) -> Context<'h> {
        let rng = fastrand::Rng::with_seed(host.settings().seed);
        Context {
            terms,
            host,
            rng,
            work: 0,
            checks: 0,
            adopted: 0,
            steps: 0,
            allowed: u64::MAX,
            copies: FxHashMap::default(),
        }
    }

    /// Goes on with another arena, and this much more work.
    pub(crate) fn restart(&mut self, terms: Terms, allowance: u64) {
        (self.terms, self.allowed, self.copies) = (terms, self.work.saturating_add(allowance), FxHashMap::default());
    }

    pub fn proceed(&self) -> Result<()> {
        self.host.proceed(self.steps).map_err(Stop::Run)
    }

    pub fn solver(&mut self) -> Result<Box<dyn Solver + 'h>> {
        self.work += WORK_PER_SOLVER;
        Ok(self.host.solver()?)
    }

    /// For the log.
    pub fn show(&self, terms: &[TermId]) -> String {
        let name = |op: &Op| op.variable().map(|var| format!("{}_{}", self.terms.variable(var).name, var.index()));
        terms.iter().map(|term| infix(&self.terms, *term, &name)).collect::<Vec<_>>().join(", ")
    }

    pub fn flag(&mut self, name: &str) -> TermId {
        fresh(&mut self.terms, name, Sort::Bool)
    }

    /// A new variable with the name and sort of this one.
    pub fn twin(&mut self, variable: TermId) -> TermId {
        let (_, var) = self.terms.as_var(variable).expect("only variables have twins");
        let original = self.terms.variable(var).clone();
        fresh(&mut self.terms, &original.name, original.sort)
    }

    pub fn copies(&mut self, variables: &[TermId], copy: usize) -> Vec<TermId> {
        let mut copy_of = |variable| match self.copies.get(&(variable, copy)) {
            _ if copy == 0 => variable,
            Some(known) => *known,
            None => {
                let twin = self.twin(variable);
                self.copies.insert((variable, copy), twin);
                twin
            }
        };
        variables.iter().map(|variable| copy_of(*variable)).collect()
    }

    /// Moves terms from one copy of these variables to another.
    pub fn shift(&mut self, roots: &[TermId], variables: &[TermId], from: usize, to: usize) -> Vec<TermId> {
        if from == to {
            return roots.to_vec();
        }
        let (old, new) = (self.copies(variables, from), self.copies(variables, to));
        self.substitute(roots, &old, &new)
    }

    pub fn substitute(&mut self, roots: &[TermId], old: &[TermId], new: &[TermId]) -> Vec<TermId> {
        self.rewrite(roots, &mut pairing(old, new))
    }

    pub fn rewrite(&mut self, roots: &[TermId], rewriter: &mut Rewriter) -> Vec<TermId> {
        roots.iter().map(|root| rewriter.substitute(&mut self.terms, *root)).collect()
    }

    pub fn equalities(&mut self, left: &[TermId], right: &[TermId]) -> Vec<TermId> {
        left.iter().zip(right).map(|(a, b)| self.terms.equal(*a, *b)).collect()
    }

    /// The formula that excludes a cube.
    pub fn negation(&mut self, cube: &[TermId]) -> TermId {
        let literals: Vec<TermId> = cube.iter().map(|literal| self.terms.not(*literal)).collect();
        self.terms.or(literals)
    }
}

impl AsMut<Terms> for Context<'_> {
    fn as_mut(&mut self) -> &mut Terms {
        &mut self.terms
    }
}

/// Says that a variable is within its sort.
pub fn domain(terms: &mut Terms, variable: TermId) -> TermId {
    let (_, var) = terms.as_var(variable).expect("only variables have domains");
    terms.within(variable, &terms.variable(var).sort.clone())
}

pub fn pairing(old: &[TermId], new: &[TermId]) -> Rewriter {
    old.iter().copied().zip(new.iter().copied()).collect()
}
