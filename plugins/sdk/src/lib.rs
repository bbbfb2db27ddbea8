//! Write a Tribunal backend: implement [`Backend`], name it in [`export_backend!`], and build the
//! crate as a `cdylib`.
//!
//! ```
//! use tribunal_sdk::ir::evidence::Evidence;
//! use tribunal_sdk::ir::{Feature, Task};
//! use tribunal_sdk::{Backend, Capabilities, Host, Space, Unknown};
//!
//! struct FirstLook;
//!
//! impl Backend for FirstLook {
//!     fn describe(&self) -> Capabilities {
//!         Capabilities::new("first-look", "finds initial states that are bad", [Feature::Unreachability])
//!     }
//!
//!     fn decide(&self, task: &Task, _: &Host) -> Result<Evidence, Unknown> {
//!         let space = Space::new(task)?;
//!         for state in space.initial() {
//!             if space.is_bad(state)? {
//!                 return Ok(space.trace(state));
//!             }
//!         }
//!         Err(Unknown::gave_up("no initial state is bad"))
//!     }
//! }
//!
//! tribunal_sdk::export_backend!(FirstLook);
//! ```
//!
//! | For | Use |
//! |---|---|
//! | the model, its interpreter and the kinds of evidence | [`ir`] |
//! | a search through concrete states | [`Space`] |
//! | a search with a solver | [`Unrolling`] |
//! | solvers, limits, cancellation, progress and lemmas | [`Host`] |
//! | logging | the macros of [`tracing`] |
//! | a solver plugin | [`solver`] |

mod space;
mod unroll;

pub use space::Space;
pub use tracing;
pub use tribunal_plugin::{Backend, Capabilities, Census, Host, Settings, Unknown, export_backend, export_solver, ir};
pub use unroll::Unrolling;

/// Write a solver plugin: name a type that implements [`Solvers`](solver::Solvers) in [`export_solver!`].
///
/// Its `open` may give a [`Solver`](solver::Solver) of your own, an [`Adapter`](solver::Adapter)
/// around the smaller [`Engine`](solver::Engine), or a [`Program`](solver::Program) that speaks SMT-LIB.
pub mod solver {
    pub use tribunal_adapter::{Adapter, Engine, array, error, number};
    pub use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
    #[doc(inline)]
    pub use tribunal_plugin::export::{is_cancelled, report};
    pub use tribunal_smtlib::Program;
}
