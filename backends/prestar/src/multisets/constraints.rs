//! The one interface to a constraint system.

use tribunal_ir::{TermId, Terms, Value};
use tribunal_plugin::Unknown;

/// A conjunction of literals, or of whatever terms a system does not take apart.
pub type Cube = Vec<TermId>;

/// The most cubes that one formula may fall into.
pub const MAX_CUBES: usize = 4096;

pub fn too_many_cubes() -> Unknown {
    Unknown::gave_up(format!("a step's constraint has more than {MAX_CUBES} cases"))
}

/// Every variable is taken to be within its sort.
pub trait Constraints {
    /// Satisfiable cubes whose union is exactly what the formula says of all but the `hidden` variables.
    fn project(&mut self, terms: &mut Terms, formula: TermId, hidden: &[TermId]) -> Result<Vec<Cube>, Unknown>;

    /// Sets the satisfiable cube that [`Constraints::implies`] starts from.
    fn assume(&mut self, terms: &mut Terms, cube: &[TermId]);

    fn implies(&mut self, terms: &mut Terms, literal: TermId) -> Result<bool, Unknown>;

    /// Values of the formula's only variables that satisfy it.
    fn solve(&mut self, terms: &mut Terms, formula: TermId, unknowns: &[TermId])
    -> Result<Option<Vec<Value>>, Unknown>;

    /// Whether only the order of names matters, and not their values.
    fn is_order(&self) -> bool;

    fn effort(&self) -> u64;
}
