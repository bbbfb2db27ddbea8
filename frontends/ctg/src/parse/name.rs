//! Names of applets and methods, which are several tokens with no space between them.

use std::ops::Range;

use tribunal_syntax::{Token, TokenKind};

use super::{Name, Parser, Result};

impl<'s> Parser<'s> {
    pub(super) fn name(&mut self) -> Result<Name> {
        self.name_text().map(|(text, range)| Name { text: text.into(), range })
    }

    /// One name, or any number between braces.
    pub(super) fn names(&mut self) -> Result<Vec<Name>> {
        if self.cursor.eat("{") { self.separated("}", Self::name) } else { Ok(vec![self.name()?]) }
    }

    pub(super) fn name_text(&mut self) -> Result<(&'s str, Range<usize>)> {
        let is_part = |token: Token| {
            matches!(token.kind, TokenKind::Word | TokenKind::Number)
                || matches!(token.text, "." | "*" | "$" | "<" | ">")
        };
        let first = self.cursor.peek();
        if first.kind == TokenKind::Quoted {
            return Ok((self.cursor.advance().text.trim_matches('"'), first.range()));
        } else if !is_part(first) {
            return Err(self.cursor.unexpected("a name"));
        }
        self.cursor.advance();
        while self.cursor.peek().start == self.cursor.end() && is_part(self.cursor.peek()) {
            self.cursor.advance();
        }
        let end = self.cursor.end() + descriptor_length(&self.source.text()[self.cursor.end()..]).unwrap_or(0);
        while self.cursor.peek().start < end {
            self.cursor.advance();
        }
        Ok((&self.source.text()[first.start..end], first.start..end))
    }
}

/// The length of the method descriptor that `text` starts with. The result's type is optional.
fn descriptor_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix('(')?;
    while !rest.starts_with(')') {
        rest = after_type(rest)?;
    }
    Some(text.len() - after_type(&rest[1..]).unwrap_or(&rest[1..]).len())
}

fn after_type(text: &str) -> Option<&str> {
    let element = text.trim_start_matches('[');
    match element.strip_prefix('L') {
        Some(class) => class.trim_start_matches(|c: char| c.is_alphanumeric() || "_/$*".contains(c)).strip_prefix(';'),
        None => element.strip_prefix(['B', 'C', 'D', 'F', 'I', 'J', 'S', 'V', 'Z', '*']),
    }
}
