//! Constrained Horn clauses in the SMT-LIB format of CHC-COMP: [`lower`] reads them as a task, and
//! [`emit`] writes a task as them. Either way, the clauses are satisfiable if the property holds.

mod emit;
mod import;

pub use emit::emit;
pub use import::lower;
