//! Reasoning that solvers do not offer, built from their models and cores.
//!
//! A *cube* is a conjunction of literals. [`implicant`] picks the cube of a formula that a
//! [`Valuation`] lies in, [`project`] removes variables from it, and an [`Interpolator`] weakens
//! a cube for as long as it stays apart from a formula.

mod arrays;
mod constraint;
mod definitions;
mod implicant;
mod integers;
mod interpolate;
mod linear;
mod project;
mod valuation;

pub use constraint::{Constraint, Relation, normalise};
pub use definitions::{Definitions, conjuncts};
pub use implicant::implicant;
pub use interpolate::Interpolator;
pub use linear::{Linear, gcd, nearest_residue, residue};
pub use project::project;
pub use valuation::{Valuation, free_variables, fresh_variable};
