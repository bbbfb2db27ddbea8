//! What the frontends share: source files, tokens, diagnostics, and integer terms with known bounds.

mod constants;
mod cursor;
mod interval;
mod lexer;
mod numbers;
mod source;

pub use constants::Overrides;
pub use cursor::{Cursor, MAX_NESTING, MAX_SOURCE_BYTES, separated};
pub use interval::Interval;
pub use lexer::{Comments, Token, TokenKind, one_line, split_number};
pub use numbers::{Facts, Number};
pub use source::{Diagnostic, Source};

use tribunal_ir::Program;

/// What a frontend makes of a source that it accepts.
#[derive(Debug)]
pub struct Lowered {
    pub program: Program,
    pub warnings: Vec<Diagnostic>,
}
