//! The IR's terms in SMT-LIB: a [`Lowering`] to the operators that it has, and a [`Printer`].

mod lower;
mod print;
pub mod trees;

pub use lower::Lowering;
pub use print::{Printer, comment, sort};
