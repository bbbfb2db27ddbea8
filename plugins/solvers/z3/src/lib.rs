//! Z3 behind Tribunal's solver interface.

#![allow(unsafe_code, reason = "the z3 crate has no untyped terms and no plain SMT solver")]

mod engine;
mod model;
mod script;
mod terms;
mod trees;

use tribunal_adapter::Adapter;
use tribunal_ir::solver::{Solver, SolverError, Solvers};

pub use script::run_script;

#[derive(Clone, Copy, Debug, Default)]
pub struct Z3;

impl Solvers for Z3 {
    fn name(&self) -> &str {
        "z3"
    }

    fn open(&self) -> Result<Box<dyn Solver + '_>, SolverError> {
        Ok(Box::new(Adapter::new(engine::Core::new()?)))
    }
}

pub fn version() -> String {
    format!("Z3 {}", z3::full_version())
}
