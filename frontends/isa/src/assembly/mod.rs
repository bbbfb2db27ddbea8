//! The assembler: a reader for each syntax, and a layout that both share.

mod dap;
mod encode;
mod gnu;
mod layout;
mod lexer;
mod value;

use tribunal_syntax::Source;

pub use lexer::{Token, tokens};

use crate::Result;
use crate::expr::Extent;
use crate::image::Image;
use crate::machine::{Machine, Syntax};

/// Sections of one class are joined, and the classes lie in memory in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Text,
    ReadOnly,
    Data,
    Zeroed,
}

type Value = Vec<Token>;

enum Item {
    Label(String),
    Set(String, Value),
    Size(String, Value),
    Section(Section),
    /// Goes on at an absolute address.
    Origin(Value),
    /// Skips to this distance from the start of the section.
    Advance(Value),
    Align(Value),
    Words {
        cells: u64,
        values: Vec<Value>,
        is_literal: bool,
    },
    /// With no `fill`, it is only reserved.
    Space {
        cells: Value,
        fill: Option<Value>,
    },
    Instruction {
        mnemonic: String,
        operands: Vec<Token>,
    },
}

struct Statement {
    item: Item,
    extent: Extent,
}

/// Assembles from `start` to the end of the text or, in a block, to the closing brace, whose
/// offset it gives.
pub fn assemble(machine: &Machine, source: &Source, start: usize, is_block: bool) -> Result<(Image, usize)> {
    let (statements, end) = match machine.syntax {
        Syntax::Gnu => gnu::read(machine, source.text(), start)?,
        Syntax::Dap16 => dap::read(machine, source.text(), start)?,
    };
    match (is_block, end == source.text().len()) {
        (true, true) => Err(tribunal_syntax::Diagnostic::at(start - 1..start, "this brace is never closed")),
        (false, false) => Err(tribunal_syntax::Diagnostic::at(end..end + 1, "unexpected `}`")),
        _ => Ok((layout::lay_out(machine, source, &statements)?, end)),
    }
}
