//! An unreachability task restated in the two forms that a [`Cover`](crate::cover::Cover) speaks of.
//!
//! A view has exactly the runs of its task. It is computed from the task alone.

mod net;

pub use net::{Effect, MAX_CONSTANT, Net, Sum, Transition, thread_counts};
pub use tribunal_logic::rewriting::{Atom, Participant, Rewrite, Rewriting};
pub use tribunal_program::cover::{Bounds, Region, UNBOUNDED};
