//! A source text, and messages that point into it.

use std::ops::Range;

use tribunal_ir::Span;

pub struct Source {
    name: String,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    /// Drops a byte-order mark. A lone carriage return ends its line, or a comment would swallow what follows.
    pub fn new(name: impl Into<String>, text: &str) -> Source {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = Vec::from_iter(text.split("\r\n").map(|part| part.replace('\r', "\n"))).join("\r\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        Source { name: name.into(), text, line_starts }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The place of a byte offset, as the first file of a model. Columns count bytes.
    pub fn span(&self, offset: usize) -> Span {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        Span { file: 0, line: line as u32, column: (offset - self.line_starts[line - 1] + 1) as u32 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub message: String,
    /// The bytes of the source that it is about. `None` for a fault in the options.
    pub range: Option<Range<usize>>,
}

impl Diagnostic {
    pub fn at(range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), range: Some(range) }
    }
}
