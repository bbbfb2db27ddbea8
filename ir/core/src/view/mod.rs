//! An unreachability task restated in the two forms that a [`Cover`](crate::cover::Cover) speaks of.
//!
//! A view has exactly the runs of its task. It is computed from the task alone.

mod net;
mod rewriting;

pub use net::{Bounds, Effect, MAX_CONSTANT, Net, Region, Sum, Transition, UNBOUNDED};
pub use rewriting::{Atom, Participant, Rewrite, Rewriting};
