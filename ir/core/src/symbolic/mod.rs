//! The interpreter's counterpart over terms, and the forms in which its formulas go to a solver.
//!
//! The kernel trusts this module as it trusts the interpreter. Nothing here chooses a path, an
//! invariant or a measure, and nothing calls a solver.

mod forms;
mod ground;
mod lemmas;
mod lift;
mod machine;
mod normal;
mod polynomial;
mod transfer;

pub use forms::{Form, forms};
pub use machine::{Firing, Machine, State};
pub use normal::{Linear, substitute};
pub use transfer::Transfer;
