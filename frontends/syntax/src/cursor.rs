//! A position in a stream of tokens, for recursive-descent parsers.

use tribunal_ir::IBig;

use crate::lexer::MAX_DIGITS;
use crate::{Comments, Diagnostic, Source, Token, TokenKind, one_line, split_number};

/// How deep brackets, blocks and operators may nest. It bounds every recursion over syntax.
pub const MAX_NESTING: usize = 256;
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// Tokens are read on demand, so a copy is a cheap way to look ahead.
#[derive(Clone)]
pub struct Cursor<'s> {
    text: &'s str,
    compounds: &'static [&'static str],
    keywords: &'static [&'static str],
    comments: Comments,
    next: Token<'s>,
    end: usize,
    depth: usize,
}

impl<'s> Cursor<'s> {
    /// `compounds` are the language's symbols of several characters. `keywords` cannot be names.
    pub fn new(
        source: &'s Source,
        compounds: &'static [&'static str],
        keywords: &'static [&'static str],
    ) -> Result<Cursor<'s>, Diagnostic> {
        Cursor::with_comments(source, compounds, keywords, Comments::Slashes)
    }

    pub fn with_comments(
        source: &'s Source,
        compounds: &'static [&'static str],
        keywords: &'static [&'static str],
        comments: Comments,
    ) -> Result<Cursor<'s>, Diagnostic> {
        let text = source.text();
        if text.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::at(0..0, format!("a source has at most {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        let next = Token::scan(text, 0, compounds, comments);
        Ok(Cursor { text, compounds, keywords, comments, next, end: 0, depth: 0 })
    }

    pub fn peek(&self) -> Token<'s> {
        self.next
    }

    pub fn peek_second(&self) -> Token<'s> {
        Token::scan(self.text, self.next.end(), self.compounds, self.comments)
    }

    /// Where the last token taken ends.
    pub fn end(&self) -> usize {
        self.end
    }

    pub fn advance(&mut self) -> Token<'s> {
        let token = self.next;
        self.end = token.end();
        self.next = Token::scan(self.text, self.end, self.compounds, self.comments);
        token
    }

    /// Goes on at a later offset, past text that is in another language.
    pub fn skip_to(&mut self, offset: usize) {
        (self.end, self.next) = (offset, Token::scan(self.text, offset, self.compounds, self.comments));
    }

    pub fn at(&self, text: &str) -> bool {
        self.next.text == text
    }

    pub fn at_end(&self) -> bool {
        self.next.kind == TokenKind::End
    }

    pub fn at_name(&self) -> bool {
        self.next.kind == TokenKind::Word && !self.keywords.contains(&self.next.text)
    }

    /// Takes the next token if it is this word or symbol.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<Token<'s>, Diagnostic> {
        if self.at(text) { Ok(self.advance()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<Token<'s>, Diagnostic> {
        if self.at_name() { Ok(self.advance()) } else { Err(self.unexpected("a name")) }
    }

    /// A number and its suffix, which is empty or one that `allows`.
    pub fn number(&mut self, allows: impl Fn(&str) -> bool) -> Result<(IBig, &'s str), Diagnostic> {
        if self.next.kind != TokenKind::Number {
            return Err(self.unexpected("a number"));
        }
        let token = self.advance();
        if token.text.len() > MAX_DIGITS {
            return Err(token.error(format!("a number has at most {MAX_DIGITS} digits")));
        }
        let number = split_number(token.text).filter(|(_, suffix)| suffix.is_empty() || allows(suffix));
        number.ok_or_else(|| token.error(format!("`{}` is not a number", one_line(token.text))))
    }

    /// Says that `wanted` should come next.
    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        self.next.error(match (self.next.kind, self.next.text) {
            (TokenKind::End, _) => format!("expected {wanted}, found the end of the file"),
            (TokenKind::Invalid, "/*" | "(*") => "this comment is never closed".to_owned(),
            (TokenKind::Invalid, "\"") => "this quotation is not closed on its line".to_owned(),
            (TokenKind::Invalid, text) => format!("unexpected character `{}`", text.escape_debug()),
            (_, text) => format!("expected {wanted}, found `{}`", one_line(text)),
        })
    }

    /// Counts one more level of nesting, until the matching [`Cursor::leave`].
    pub fn enter(&mut self) -> Result<(), Diagnostic> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.next.error(format!("this nests more than {MAX_NESTING} deep")));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}

/// One item or more, for as long as `eat_separator` takes a separator.
pub fn separated<Parser, T, E>(
    parser: &mut Parser,
    eat_separator: impl Fn(&mut Parser) -> bool,
    mut item: impl FnMut(&mut Parser) -> Result<T, E>,
) -> Result<Vec<T>, E> {
    let mut items = vec![item(parser)?];
    while eat_separator(parser) {
        items.push(item(parser)?);
    }
    Ok(items)
}
