//! Source files, tokens and diagnostics shared by the frontends.

mod source;

pub use source::{Diagnostic, Source};

use tribunal_ir::Program;

/// What a frontend makes of a source that it accepts.
#[derive(Debug)]
pub struct Lowered {
    pub program: Program,
    pub warnings: Vec<Diagnostic>,
}
