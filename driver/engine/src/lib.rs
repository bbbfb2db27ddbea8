//! Tribunal's engine: it [loads](Input::load) a model, and a [`Session`] runs backends on it and has
//! their evidence checked. It prints nothing: what happens on the way is an [`Event`].
//!
//! Each module uses only those before it: `pool`, `registry`, `trust`, `portfolio`, `cache`,
//! `assumptions`, `doubts`, `agenda`, `session`.

mod admission;
mod agenda;
mod assumptions;
pub mod audit;
mod cache;
pub mod conformance;
mod doubts;
mod error;
mod event;
pub mod files;
mod finding;
pub mod frontends;
pub mod harness;
mod input;
mod limits;
mod options;
mod pool;
mod portfolio;
mod question;
mod recheck;
pub mod registry;
mod saved;
mod session;
pub mod signals;
mod trust;
mod vacuity;

pub use admission::Proposal;
pub use error::Error;
pub use event::{Activity, Event, Observer};
pub use finding::{Answer, Finding, Run, Support, Verdict};
pub use input::Input;
pub use limits::Limits;
pub use options::{LoadOptions, Options};
pub use question::Question;
pub use recheck::Validation;
pub use session::{Decided, Exploration, Session};
pub use tribunal_ctg::Setup;
