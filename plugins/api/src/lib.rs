//! Write a Tribunal backend: implement [`Backend`], name it in [`export_backend!`], and build the
//! crate as a `cdylib`.
//!
//! ```
//! use tribunal_plugin::ir::evidence::{Evidence, Trace};
//! use tribunal_plugin::ir::interpreter::Interpreter;
//! use tribunal_plugin::ir::{Claim, Feature, Task};
//! use tribunal_plugin::{Backend, Capabilities, Host, Unknown};
//!
//! struct BadFromTheStart;
//!
//! impl Backend for BadFromTheStart {
//!     fn describe(&self) -> Capabilities {
//!         Capabilities::new("first-look", "finds initial states that are bad", [Feature::Unreachability])
//!     }
//!
//!     fn decide(&self, task: &Task, _: &Host) -> Result<Evidence, Unknown> {
//!         let Claim::Unreachable(patterns) = &task.property.claim else {
//!             return Err(Unknown::Unsupported("only unreachability".into()));
//!         };
//!         let interpreter = Interpreter::new(&task.model);
//!         for (start, state) in interpreter.initial_states().map_err(Unknown::gave_up)? {
//!             if patterns.iter().any(|pattern| matches!(interpreter.find_match(&state, pattern), Ok(Some(_)))) {
//!                 return Ok(Evidence::Trace(Trace { start, steps: Vec::new() }));
//!             }
//!         }
//!         Err(Unknown::gave_up("no initial state is bad"))
//!     }
//! }
//!
//! tribunal_plugin::export_backend!(BadFromTheStart);
//! ```
//!
//! A solver plugin implements [`Solvers`](ir::solver::Solvers) and uses [`export_solver!`].

#[doc(hidden)]
pub mod abi;
mod backend;
#[doc(hidden)]
pub mod export;
mod host;
mod logging;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod remote_solver;

pub use backend::{Backend, Capabilities, Census, Unknown};
pub use host::{Host, Settings};
pub use tribunal_ir as ir;
