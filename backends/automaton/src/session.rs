//! Queries to a solver, with their cost and their time limits.

use std::time::{Duration, Instant};

use tribunal_ir::solver::{Answer, Solver};
use tribunal_ir::{Op, Sort, TermId, Terms, Value};
use tribunal_symbolic::Valuation;

use crate::context::{Context, Result, Stop};

const WORK_PER_CHECK: u64 = 100;
/// An estimate cannot foresee a hard query, so one that takes longer than this counts in full.
const SLOW_CHECK: Duration = Duration::from_millis(20);
const LARGE_QUERY: u64 = 1000;
const FIRST_TIME_LIMIT: Duration = Duration::from_millis(400);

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
