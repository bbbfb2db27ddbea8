//! The transition-system IR that every frontend lowers to and every backend reads.
//!
//! A [`Model`] is a set of guarded [`Rule`]s over globals and threads, a [`Task`] pairs it with
//! one [`Property`], and the [`interpreter`] defines what both mean. [`validate`] checks a model
//! from any source. [`text::print`]`(&program)` and [`text::parse`]`(file_name, text)` convert to
//! and from `.tir` files.

#[doc(hidden)]
pub mod flow;
pub mod lemmas;
mod liveness;
mod shape;
#[doc(hidden)]
pub mod smtlib;
#[doc(hidden)]
pub mod symbolic;
pub mod view;

#[doc(hidden)]
pub use liveness::Liveness;
pub use shape::{Feature, Shape};
#[doc(inline)]
pub use tribunal_core::*;
#[doc(hidden)]
pub use tribunal_logic as logic;
#[doc(inline)]
pub use tribunal_logic::solver;
#[doc(inline)]
pub use tribunal_program::{evidence, *};
#[doc(inline)]
pub use tribunal_text as text;
#[doc(hidden)]
pub use tribunal_wire as wire;
