//! Steps as formulas, the rules by which a formula may be changed, and the interface to the solvers
//! that decide them. Part of the trusted base: nothing here searches or calls a solver.

pub mod linear;
pub mod machine;
pub mod reduction;
pub mod rewriting;
pub mod solver;
pub mod step;
pub mod watch;
pub mod words;
