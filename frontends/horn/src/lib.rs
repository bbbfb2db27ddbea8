//! Constrained Horn clauses in the SMT-LIB format of CHC-COMP.

mod import;

pub use import::lower;
