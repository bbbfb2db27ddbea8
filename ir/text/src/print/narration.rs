//! Formats, views, remarks and quotes.

use itertools::Itertools;

use super::{Printer, span};
use crate::token::{quote, spell};
use tribunal_core::{Id, Terms};
use tribunal_program::narration::{Format, Narration, Piece, Quote, Remark, RemarkKind};

impl Printer<'_> {
    /// Follows the rules, by when every variable is declared.
    pub(super) fn narration(&mut self, narration: &Narration) {
        for (id, format) in narration.formats.iter() {
            self.line(&format!("format {} {}", id.index(), written_format(format)));
        }
        for view in &narration.views {
            let vars = view.vars.iter().map(|var| &self.variables[var]).join(", ");
            self.line(&format!("view {} {} ({vars})", spell(&view.name), view.format.index()));
        }
        narration.remarks.iter().for_each(|remark| self.remark(remark));
        for Quote { whole, part, text } in &narration.quotes {
            let line = format!("quote {} {} ({})", self.term(*whole), self.term(*part), self.pieces(text));
            self.line(&line);
        }
    }

    fn remark(&mut self, remark: &Remark) {
        let kind = match remark.kind {
            RemarkKind::Action(at) => format!("action{}", span(at)),
            RemarkKind::Choice => "choice".into(),
            RemarkKind::Actor => "actor".into(),
            RemarkKind::Send => "send".into(),
            RemarkKind::Receive => "receive".into(),
        };
        let when = if remark.when == Terms::TRUE { String::new() } else { format!(" when {}", self.term(remark.when)) };
        let (subject, value) = (self.pieces(&remark.subject), self.pieces(&remark.value));
        self.line(&format!("tell {} {kind}{when} ({subject}) ({value})", remark.rule.index()));
    }

    fn pieces(&mut self, pieces: &[Piece]) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => quote(text),
            Piece::Value(format, terms) => {
                format!("{} ({})", format.index(), terms.iter().map(|term| self.term(*term)).join(", "))
            }
        };
        pieces.iter().map(piece).join(", ")
    }
}

fn written_format(format: &Format) -> String {
    match format {
        Format::Plain => "plain".into(),
        Format::Signed => "signed".into(),
        Format::Named(names) => {
            format!("named ({})", names.iter().map(|(number, name)| format!("{number} {}", spell(name))).join(", "))
        }
        Format::Record { name, fields } => {
            let mut fields = fields.iter().map(|(name, format)| format!("{} {}", spell(name), format.index()));
            format!("record {} ({})", spell(name), fields.join(", "))
        }
        Format::Array { element, labels } => {
            format!("array {} ({})", element.index(), labels.iter().map(|label| spell(label)).join(", "))
        }
        Format::Set { element, sorts } => format!("set {} ({})", element.index(), sorts.iter().join(", ")),
        Format::Queue(element) => format!("queue {}", element.index()),
        Format::Bag(element) => format!("bag {}", element.index()),
        Format::Packed(inner) => format!("packed {}", inner.index()),
    }
}
