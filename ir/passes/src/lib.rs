//! Model transformations, and the planner that chains them to reach what a backend accepts.
//!
//! Passes know no backend. Each returns the way to carry evidence back to the task that it got, and
//! for the proofs that it cannot carry, a certificate by which the kernel checks its output.

mod bound;
mod certify;
mod contract;
mod count;
mod fairness;
mod inline;
mod interleave;
mod merge;
mod monitor;
mod plan;
mod product;
mod rank;
mod rebase;
mod route;
mod simplify;

use std::fmt;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::{Evidence, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Model, Span, Task};
use tribunal_kernel::simulation::Simulation;

pub use certify::{Link, Vouched};
pub use plan::{Bounds, Outlook, Purpose, plan, plan_for_counters};
pub use rebase::free_counters;
pub use route::{Carried, Route};

/// Stored in evidence files, so new passes go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pass {
    Simplify,
    Inline,
    Interleave,
    Count,
    Monitor,
    Contract,
    MonitorPrefix,
    MonitorDeadlock,
    Rank,
    BoundStack(u32),
    BoundThreads(u32),
    BoundData(u32),
    Merge,
    BoundTerms(u32),
    Product,
    InterleaveFairly,
    BoundSpread(u32),
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Pass::Simplify => "simplify",
            Pass::Merge => "merge",
            Pass::Inline => "inline",
            Pass::Monitor | Pass::MonitorPrefix | Pass::MonitorDeadlock => "monitor",
            Pass::Rank => "rank",
            Pass::BoundStack(depth) => return write!(f, "bound(stack={depth})"),
            Pass::BoundThreads(size) => return write!(f, "bound(threads={size})"),
            Pass::BoundData(bits) => return write!(f, "bound(bits={bits})"),
            Pass::BoundTerms(depth) => return write!(f, "bound(terms={depth})"),
            Pass::Product => "product",
            Pass::BoundSpread(spread) => return write!(f, "bound(spread={spread})"),
            Pass::Interleave | Pass::InterleaveFairly => "interleave",
            Pass::Count => "count",
            Pass::Contract => "contract",
        })
    }
}

/// What in a task rules out a pass or a backend.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Obstacle {
    pub reason: String,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CarryError {
    #[error("the evidence does not fit the model that the backend was given")]
    Malformed,
    #[error("a violating loop was found, but a variable that does not affect it takes too long to repeat its value")]
    LoopDoesNotClose,
    #[error("the run that was found is a violation only of what the passes made of the model")]
    RunGoesOn,
    #[error("no violation lies within the bound on terms, which leaves out some states and so proves nothing")]
    ProvesNothing,
}

/// A trace, with the start of its loop if it is a lasso.
struct Run {
    trace: Trace,
    loop_start: Option<usize>,
}

impl From<Run> for Evidence {
    fn from(Run { trace, loop_start }: Run) -> Evidence {
        match loop_start {
            Some(loop_start) => Evidence::Lasso { trace, loop_start },
            None => Evidence::Trace(trace),
        }
    }
}

/// Carries evidence from a pass's output back to its input. The evidence may be anything at all.
trait WayBack {
    fn run(&self, input: &Task, output: &Task, run: Run) -> Result<Run, CarryError>;

    /// `None` if the pass cannot carry this kind of proof, and its output has to be checked.
    fn proof(&self, _input: &Task, _output: &Task, _proof: &Evidence) -> Result<Option<Evidence>, CarryError> {
        Ok(None)
    }

    /// Certificates that lead from the input to the output. `None` if the pass has to be trusted.
    fn links(&self, _input: &Task, _output: &Task) -> Option<Vec<Link>> {
        None
    }
}

type Applied = (Task, Box<dyn WayBack>);

/// For a pass that keeps each rule under its id, with its movers and choices. The function adds what
/// the pass did to the simulation in which all is alike.
struct SameRules<F>(F);

impl<F: Fn(&mut Simulation, &Task) -> Option<()>> WayBack for SameRules<F> {
    fn links(&self, input: &Task, output: &Task) -> Option<Vec<Link>> {
        let mut simulation = certify::alike(input, output);
        self.0(&mut simulation, input)?;
        certify::only(simulation)
    }

    fn run(&self, input: &Task, _: &Task, mut run: Run) -> Result<Run, CarryError> {
        keep_free_bindings(&mut run.trace, &input.model);
        Ok(run)
    }
}

/// Drops the start values that `model` fixes itself or knows nothing of.
fn keep_free_bindings(trace: &mut Trace, model: &Model) {
    let free: FxHashSet<_> = Interpreter::new(model).free_variables().into_iter().collect();
    trace.start.retain(|binding| free.contains(&(binding.scope, binding.var)));
}
