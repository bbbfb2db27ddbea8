//! A Tribunal backend that visits every state, nearest first.

use tribunal_sdk::ir::evidence::Evidence;
use tribunal_sdk::ir::{Feature, Task};
use tribunal_sdk::{Backend, Capabilities, Host, Space, Unknown, tracing};

pub struct Search;

impl Backend for Search {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        // Tribunal transforms a task until it uses only these features, or else leaves this backend out.
        let accepts = [Unreachability, Deadlock, Threads, Calls, BitVectors, Vectors, Nonlinear, Quantifiers];
        Capabilities::new("search", "breadth-first search with the interpreter", accepts)
    }

    /// The evidence says which verdict it supports, and Tribunal checks it before anyone sees that.
    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        let mut space = Space::new(task)?;
        tracing::info!("{} initial states", space.found());
        // States are numbered as they are found, so taking them in order is breadth first.
        let mut state = 0;
        while state < space.found() {
            host.proceed(state as u64)?;
            if space.is_bad(state)? {
                return Ok(space.trace(state));
            }
            space.successors(state)?;
            state += 1;
            if state % 10_000 == 0 || state == space.found() {
                host.report(&[("states", space.found() as u64)]);
            }
        }
        space.exhaustion()
    }
}

tribunal_sdk::export_backend!(Search);
