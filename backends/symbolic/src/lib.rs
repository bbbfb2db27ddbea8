//! Reasoning that solvers do not offer, built from their models and cores.
//!
//! A *cube* is a conjunction of literals. [`implicant`] picks the cube of a formula that a
//! [`Valuation`] lies in, [`project`] removes variables from it, and an [`Interpolator`] weakens
//! a cube for as long as it stays apart from a formula.

mod arrays;
mod constraint;
mod cube;
mod definitions;
mod implicant;
mod integers;
mod interpolate;
mod linear;
mod project;
mod reals;
mod valuation;
mod witness;

pub use constraint::{Constraint, Relation, normalise};
pub use cube::{is_within, respell, with_inequalities};
pub use definitions::{Definitions, conjuncts};
pub use implicant::implicant;
pub use interpolate::{Interpolator, inequalities};
pub use linear::{Linear, gcd, nearest_residue};
pub use project::project;
pub use reals::{Comparison, Sign};
pub use valuation::{Valuation, free_variables};
