//! Formats, views, remarks and quotes.

use super::{Kind, Parser, Result};
use tribunal_core::{FormatId, Id, Terms};
use tribunal_program::narration::{Format, Piece, Quote, Remark, RemarkKind, View};

impl Parser<'_> {
    /// One of the first `count` things of its kind, by its number.
    fn numbered<I: Id>(&mut self, kind: &str, count: usize) -> Result<I> {
        let token = self.next();
        let number = token.text.parse().ok().filter(|number| *number < count);
        number.map(I::new).ok_or_else(|| token.expected(&format!("the number of an earlier {kind}")))
    }

    fn format_number(&mut self) -> Result<FormatId> {
        self.numbered("format", self.system.narration.formats.len())
    }

    pub(super) fn format(&mut self) -> Result<()> {
        self.expect(&self.system.narration.formats.len().to_string())?;
        let keyword = self.next();
        let format = match keyword.text {
            "plain" => Format::Plain,
            "signed" => Format::Signed,
            "named" => Format::Named(self.list(|this| Ok((this.number()?, this.name()?)))?),
            "record" => {
                let name = self.name()?;
                Format::Record { name, fields: self.list(|this| Ok((this.name()?, this.format_number()?)))? }
            }
            "array" => Format::Array { element: self.format_number()?, labels: self.list(Self::name)? },
            "set" => Format::Set { element: self.format_number()?, sorts: self.list(Self::sort)? },
            "queue" => Format::Queue(self.format_number()?),
            "bag" => Format::Bag(self.format_number()?),
            "packed" => Format::Packed(self.format_number()?),
            _ => return Err(keyword.expected("a kind of format")),
        };
        self.system.narration.formats.push(format);
        Ok(())
    }

    pub(super) fn view(&mut self) -> Result<()> {
        let view = View { name: self.name()?, format: self.format_number()?, vars: self.list(Self::variable)? };
        self.system.narration.views.push(view);
        Ok(())
    }

    pub(super) fn remark(&mut self) -> Result<()> {
        let (rule, keyword) = (self.numbered("rule", self.system.model.rules.len())?, self.next());
        let kind = match keyword.text {
            "action" => RemarkKind::Action(self.span(keyword)?),
            "choice" => RemarkKind::Choice,
            "actor" => RemarkKind::Actor,
            "send" => RemarkKind::Send,
            "receive" => RemarkKind::Receive,
            _ => return Err(keyword.expected("`action`, `actor`, `choice`, `send` or `receive`")),
        };
        let when = self.after("when", Self::condition)?.unwrap_or(Terms::TRUE);
        let remark = Remark { rule, kind, when, subject: self.list(Self::piece)?, value: self.list(Self::piece)? };
        self.system.narration.remarks.push(remark);
        Ok(())
    }

    fn piece(&mut self) -> Result<Piece> {
        match self.peek().kind {
            Kind::Number => Ok(Piece::Value(self.format_number()?, self.list(Self::term)?)),
            _ => self.name().map(Piece::Text),
        }
    }

    pub(super) fn quotation(&mut self) -> Result<()> {
        let quote = Quote { whole: self.condition()?, part: self.condition()?, text: self.list(Self::piece)? };
        self.system.narration.quotes.push(quote);
        Ok(())
    }
}
