//! Proof search in sequents, after Huisman, Gurov and Barthe's compositional verification of applets.
//!
//! A sequent has the assumed formulas on its left and one formula on its right, about every stack
//! with a given top frame. The search computes next states, discards those that the assumptions
//! rule out, and discharges a sequent that it has met before. A callee is summarised once for each
//! way of entering it, so recursion costs nothing extra.

mod machine;
mod scenario;
mod search;
mod sides;

use rustc_hash::FxBuildHasher;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Feature, Task};
use tribunal_plugin::{Backend, Capabilities, Host, Unknown};

type Set<T> = indexmap::IndexSet<T, FxBuildHasher>;

pub struct Compose;

impl Backend for Compose {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        let accepts = [Calls, Recursion, BitVectors, Vectors, Nonlinear, Quantifiers, Unreachability, Modal];
        Capabilities::new("compose", "proof search in sequents, with summaries and assumed specs", accepts)
            .taking_tasks_as_written()
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        search::prove(task, host)
    }
}

tribunal_plugin::export_backend!(Compose);
