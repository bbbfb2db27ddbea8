//! Workers: this program, run again for one job, so that limits are enforced by ending it and a
//! crash is that job's result and nothing more.

mod child;
mod judge;
mod pool;
mod process;
mod protocol;
mod transcript;

pub use child::serve;
pub use pool::{Event, Finished, Pool, Ticket, run_alone};
pub use protocol::{Counts, Job, Judgement, Outcome, Search, Status, Stop, Trial};
