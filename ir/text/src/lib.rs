//! The IR for people: the `.tir` text form, terms in infix, and graphs.

mod dot;
mod infix;
mod operator;
mod parse;
mod print;
mod token;

pub use dot::{dot, dot_label};
pub use infix::{TUPLE, c_expression, declared_name, infix};
pub use parse::{ParseError, parse};
pub use print::print;

/// The number on a file's first line.
const VERSION: u32 = 1;
