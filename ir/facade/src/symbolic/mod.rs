//! Heuristics that put a formula in the forms that suit a solver, and reasoning that needs no solver.
//!
//! None of this is trusted. Each change to a formula goes through a [`Reduction`](crate::logic::reduction::Reduction),
//! whose premises the kernel has a solver refute.
//!
//! [`shapes`] unifies and matches multisets of atoms over terms, a [`Graph`] closes the order of names,
//! and a [`Transfer`] copies terms between arenas.

mod fields;
mod forms;
mod ground;
mod lean;
mod lemmas;
mod normal;
mod numbers;
mod order;
mod polynomial;
mod reads;
pub mod shapes;
mod shortcut;
mod transfer;

pub use forms::{Form, forms, hide};
pub use ground::{FALSE_MATTERS, TRUE_MATTERS, outer_quantifiers};
pub use lean::{Lean, try_lean};
pub use normal::{normal_form, substitute, sum_term};
pub use order::Graph;
pub use shortcut::Shortcuts;
pub use transfer::Transfer;
pub use tribunal_logic::linear::Linear;
pub use tribunal_logic::machine::{Firing, Machine, State};
