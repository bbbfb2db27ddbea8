//! Heuristics that put a formula in the forms that suit a solver.
//!
//! None of this is trusted. Each change goes through a [`Reduction`](crate::logic::reduction::Reduction),
//! whose premises the kernel has a solver refute.

mod fields;
mod forms;
mod ground;
mod lean;
mod lemmas;
mod normal;
mod numbers;
mod polynomial;
mod reads;
pub mod shapes;
mod shortcut;
mod transfer;

pub use forms::{Form, forms, hide};
pub use ground::{FALSE_MATTERS, TRUE_MATTERS, outer_quantifiers};
pub use lean::{Lean, try_lean};
pub use normal::{normal_form, substitute, sum_term};
pub use shortcut::Shortcuts;
pub use transfer::Transfer;
pub use tribunal_logic::linear::Linear;
pub use tribunal_logic::machine::{Firing, Machine, State};
