//! What the certificate of an exhaustive search speaks of. Part of the trusted base.
//!
//! A finite task is [`Ground`]: moves over scalar cells. [`Dependence`] says when a state needs only
//! some of them, [`Ground::is_symmetry`] when one state can stand for another, and the [`Automaton`]
//! which infinite runs are violations. Nothing here searches, or picks a reduction.

mod automaton;
mod circuit;
mod dependence;
pub mod formula;
mod moves;
pub mod rows;
mod symmetry;
mod terms;

pub use automaton::{Automaton, Duties, Label, Mode};
pub use circuit::{Circuit, Gate, Wire};
pub use dependence::{Dependence, allows_stubborn_sets};
pub use moves::{Ground, Move, Step, positions};

/// What in a task is out of reach.
pub type Beyond = &'static str;

type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
