//! What every part of a run shares: the terms, the solvers, and the count of work done.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tribunal_ir::solver::{Answer, Solver, SolverError};
use tribunal_ir::text::infix;
use tribunal_ir::{EvalError, Id, Op, Rewriter, Sort, TermId, Terms, Value};
use tribunal_plugin::{Host, Unknown};
use tribunal_symbolic::{Valuation, fresh_variable};

/// The copy of a point's variables that stands for their values after an edge. Copy `n` stands for
/// an edge's `n`-th source, and copy zero is the variables themselves.
pub const NEXT: usize = usize::MAX;

/// Work is counted in units of about a microsecond, estimated from the sizes of queries.
const WORK_PER_CHECK: u64 = 100;
const WORK_PER_SOLVER: u64 = 3000;
/// An estimate cannot foresee a hard query, so one that takes longer than this counts in full.
const SLOW_CHECK: Duration = Duration::from_millis(20);
const LARGE_QUERY: u64 = 1000;
const FIRST_TIME_LIMIT: Duration = Duration::from_millis(400);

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
        fresh_variable(&mut self.terms, name, Sort::Bool)
    }

    /// A new variable with the name and sort of this one.
    pub fn twin(&mut self, variable: TermId) -> TermId {
        let (_, var) = self.terms.as_var(variable).expect("only variables have twins");
        let original = self.terms.variable(var).clone();
        fresh_variable(&mut self.terms, &original.name, original.sort)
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

/// A solver whose work is counted. Queries that may be hard have a time limit, which doubles
/// whenever it is hit. The others go without, since a timer costs as much as they do.
pub struct Session<'h> {
    solver: Box<dyn Solver + 'h>,
    limit: Duration,
    current_limit: Option<Duration>,
    asserted: Weight,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    size: u64,
    is_hard: bool,
}

impl Weight {
    fn of(terms: &Terms, roots: &[TermId]) -> Weight {
        let subterms = terms.subterms(roots.iter().copied());
        let is_hard = |term: &TermId| !is_arithmetic(terms, *term) || matches!(terms.op(*term), Op::Div | Op::Mod);
        let size =
            |term: &TermId| if let Sort::BitVec(width) = terms.sort(*term) { 1 + u64::from(*width) / 2 } else { 1 };
        Weight { size: subterms.iter().map(size).sum(), is_hard: subterms.iter().any(is_hard) }
    }
}

/// Whether the term's operator is one of logic or of linear arithmetic.
pub fn is_arithmetic(terms: &Terms, term: TermId) -> bool {
    let varies = |term: &TermId| terms.as_const(*term).is_none();
    match terms.op(term) {
        Op::Mul => terms.operands(term).iter().filter(|factor| varies(factor)).count() == 1,
        Op::Div | Op::Mod | Op::Quot | Op::Rem => !varies(&terms.operands(term)[1]),
        Op::Forall(_) | Op::ForallIn(_) => false,
        _ => matches!(terms.sort(term), Sort::Bool | Sort::Int | Sort::Real),
    }
}

impl<'h> Session<'h> {
    pub fn open(cx: &mut Context<'h>) -> Result<Session<'h>> {
        let mut solver = cx.solver()?;
        solver.push()?;
        Ok(Session { solver, limit: FIRST_TIME_LIMIT, current_limit: None, asserted: Weight::default() })
    }

    /// Gives even small queries a time limit, until the next [`Session::clear`].
    pub fn expect_hard_queries(&mut self) {
        self.asserted.is_hard = true;
    }

    /// Forgets all assertions.
    pub fn clear(&mut self) -> Result<()> {
        self.asserted = Weight::default();
        self.solver.pop()?;
        Ok(self.solver.push()?)
    }

    pub fn assert(&mut self, cx: &mut Context, formula: TermId) -> Result<()> {
        let weight = Weight::of(&cx.terms, &[formula]);
        self.asserted.size += weight.size;
        self.asserted.is_hard |= weight.is_hard;
        cx.work += 4 * weight.size;
        Ok(self.solver.assert(&cx.terms, formula)?)
    }

    pub fn assert_if(&mut self, cx: &mut Context, premise: TermId, formula: TermId) -> Result<()> {
        let implication = cx.terms.implies(premise, formula);
        self.assert(cx, implication)
    }

    pub fn satisfiable(&mut self, cx: &mut Context, assumptions: &[TermId]) -> Result<bool> {
        cx.proceed()?;
        let (asserted, assumed) = (self.asserted, Weight::of(&cx.terms, assumptions));
        let may_be_hard = asserted.is_hard || assumed.is_hard || asserted.size + assumed.size > LARGE_QUERY;
        let limit = may_be_hard.then_some(self.limit);
        if std::mem::replace(&mut self.current_limit, limit) != limit {
            self.solver.set_time_limit(limit)?;
        }
        let started = Instant::now();
        let answer = self.solver.check(&cx.terms, assumptions)?;
        let elapsed = started.elapsed();
        cx.checks += 1;
        cx.work += WORK_PER_CHECK + asserted.size / 2 + 5 * assumed.size;
        // A budget of steps promises a result that does not depend on the machine.
        if elapsed > SLOW_CHECK && cx.host.settings().steps.is_none() {
            cx.work += elapsed.as_micros() as u64;
        }
        match answer {
            Answer::Sat => Ok(true),
            Answer::Unsat => Ok(false),
            Answer::Unknown(reason) => {
                cx.work += self.limit.as_micros() as u64 / 4;
                self.limit = (self.limit * 2).min(Duration::from_secs(3600));

                Err(Stop::Undecided(reason))
            }
        }
    }

    pub fn core(&mut self) -> Result<Vec<TermId>> {
        Ok(self.solver.core()?)
    }

    pub fn model(&mut self, cx: &mut Context, variables: &[TermId]) -> Result<Valuation> {
        Ok(variables.iter().copied().zip(self.values(cx, variables)?).collect())
    }

    pub fn values(&mut self, cx: &mut Context, wanted: &[TermId]) -> Result<Vec<Value>> {
        cx.work += 50 + 3 * wanted.len() as u64;
        Ok(self.solver.values(&cx.terms, wanted)?)
    }

    /// The position of the first of these flags that is set in the model.
    pub fn first_set(&mut self, cx: &mut Context, flags: &[TermId]) -> Result<usize> {
        if flags.len() == 1 {
            return Ok(0);
        }
        let values = self.solver.values(&cx.terms, flags)?;
        values.iter().position(|value| value.is_true()).ok_or_else(wrong_model)
    }
}

pub fn wrong_model() -> Stop {
    Stop::Failed("the solver's model does not satisfy the query".into())
}
