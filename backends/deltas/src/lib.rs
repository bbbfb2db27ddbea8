//! Proofs with state deltas. The method is in `derive.rs` and `loops.rs`; `docs/deltas.md`
//! describes what surrounds it.

mod aims;
mod calls;
mod cases;
mod derive;
mod exact;
mod explain;
mod flow;
mod guess;
mod loops;
mod prover;
mod refute;
mod sample;
mod script;
mod search;

use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Feature, Task};
use tribunal_plugin::{Backend, Capabilities, Host, Unknown};

#[derive(Clone, Copy, Debug, Default)]
pub struct Deltas;

impl Backend for Deltas {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        let accepts =
            [Delta, Unreachability, Calls, Recursion, Integers, BitVectors, Vectors, Arrays, Nonlinear, Quantifiers];
        Capabilities::new("deltas", "symbolic execution with induction, for state deltas and assertions", accepts)
            .using_solver()
            .taking_tasks_as_written()
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        search::decide(task, host)
    }
}

tribunal_plugin::export_backend!(Deltas);
