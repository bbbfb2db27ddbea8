//! What `pdr` and `lazy` share: a model as a control-flow [`Automaton`] with large blocks, the
//! [`Technique`]s that run beside their searches, and the way back from an [`Outcome`] to evidence.
//!
//! A backend lists its techniques in a [`Plan`], and calls [`decide`].

mod automaton;
mod blocks;
mod context;
mod decide;
mod deep;
mod exchange;
mod guess;
mod indexed;
mod lower;
mod numeric;
mod picture;
mod proof;
pub mod refine;
mod schedule;
mod session;
mod squared;
mod technique;
mod termination;
mod trace;
mod unwrapped;

pub use automaton::{Automaton, Derivation, ERROR, Edge, EdgeId, Firing, PointId};
pub use context::{Context, NEXT, Result, Stop, pairing};
pub use decide::{decide, features};
pub use deep::{Unrolling, Walker};
pub use guess::Guesser;
pub use session::{Session, wrong_model};
pub use technique::{Branch, Entry, Findings, Outcome, Plan, Technique};
