//! The runs and the proofs that the kernel reads.

pub use crate::delta_proof::{Anchor, DeltaProof, Derivation, Induction, Inference};
pub use crate::sequents::{Duty, Sequent, SequentProof, Sides};
pub use crate::state_set::{Exchange, Field, Section, StateSet, Stubborn, Words};
use crate::{LocationId, ProcedureId, RuleId, Scope, TermId, Terms, ThreadId, Value, VarId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub start: Vec<Binding>,
    pub steps: Vec<Step>,
}

/// The start value of a global or of a named thread's local. A variable with no binding starts
/// at the model's initial value for it, or else at its sort's default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub scope: Scope,
    pub var: VarId,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub rule: RuleId,
    /// One for each of the rule's movers.
    pub threads: Vec<ThreadId>,
    /// One for each of the rule's choices.
    pub choices: Vec<Value>,
}

/// An inductive proof of [`Claim::Unreachable`](crate::Claim::Unreachable), for a model with one
/// thread and one mover in each rule.
///
/// Whatever is left out stands for exactly the states that the rest leads to, and the kernel
/// unfolds it. So every loop needs a location with an invariant, and every recursion a summary.
/// Variables are known to be within their sorts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Invariant {
    /// Has the model's variables under their own ids, then any bound variables.
    pub terms: Terms,
    /// Each holds whenever the top frame is at its location. It reads globals, that frame's
    /// locals ([`Scope::Mover`]`(0)`), and globals and parameters on entry ([`Scope::Entry`]).
    pub locations: Vec<(LocationId, TermId)>,
    pub summaries: Vec<Summary>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub procedure: ProcedureId,
    /// Holds at every call, over [`Scope::Entry`]. A procedure with no summary has `true`.
    pub requires: TermId,
    /// Holds at every normal return, over entry values, the globals and the procedure's results.
    pub returns: Option<TermId>,
    /// Holds at every exceptional return, over entry values and the globals.
    pub throws: Option<TermId>,
}

/// A proof of [`Claim::Terminates`](crate::Claim::Terminates) or of a state delta, for one thread.
/// Every endless run passes some head again and again, and there is no end to the fall of its measures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranking {
    /// Has the model's variables under their own ids, and no others.
    pub terms: Terms,
    /// A visit to one wipes out what is remembered of the later ones, so outer loops come first.
    pub heads: Vec<Head>,
    /// Proves the task in which the heads are watched: their measures fall from visit to visit.
    pub invariant: Invariant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub at: LocationId,
    /// Integers or unsigned words, over the globals and the top frame. From one visit to the next, in
    /// that frame or in one that it waits for, one falls from zero or above, and none before it rises.
    pub measures: Vec<TermId>,
    /// How many visits may fail to show that.
    pub slack: u32,
}

/// A run that never ends, though it need not repeat a state. The state after `loop_start` steps is in
/// the set, and from each state of the set the remaining steps can be taken, and lead back into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recurrence {
    pub trace: Trace,
    pub loop_start: usize,
    /// Has the model's variables under their own ids.
    pub terms: Terms,
    /// Reads the globals and the top frame.
    pub set: TermId,
}
