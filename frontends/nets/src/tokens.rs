//! The tokens of a `.spec` file, read one ahead.

use std::ops::Range;

use logos::{Lexer, Logos};
use tribunal_ir::IBig;
use tribunal_syntax::{Diagnostic, MAX_DIGITS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"\s+")]
#[logos(skip(r"#[^\n\r]*", allow_greedy = true))]
enum Kind {
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")]
    Word,
    #[regex("[0-9]+")]
    Number,
    #[regex(r"->|>=|[=,;'+\-\[\]]")]
    Symbol,
}

const SECTIONS: [&str; 5] = ["vars", "rules", "init", "target", "invariants"];

pub struct Tokens<'s> {
    lexer: Lexer<'s, Kind>,
    /// `None` at the end of the file, and at a character that starts no token.
    kind: Option<Kind>,
}

impl<'s> Tokens<'s> {
    pub fn new(text: &'s str) -> Tokens<'s> {
        let mut tokens = Tokens { lexer: Kind::lexer(text), kind: None };
        tokens.advance();
        tokens
    }

    pub fn range(&self) -> Range<usize> {
        self.lexer.span()
    }

    pub fn at(&self, text: &str) -> bool {
        self.lexer.slice() == text
    }

    pub fn at_end(&self) -> bool {
        self.at("")
    }

    pub fn at_name(&self) -> bool {
        self.kind == Some(Kind::Word) && !SECTIONS.contains(&self.lexer.slice())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Diagnostic> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<&'s str, Diagnostic> {
        if self.at_name() { Ok(self.advance()) } else { Err(self.unexpected("a counter")) }
    }

    pub fn number(&mut self) -> Result<IBig, Diagnostic> {
        if self.kind != Some(Kind::Number) {
            return Err(self.unexpected("a number"));
        }
        if self.range().len() > MAX_DIGITS {
            return Err(Diagnostic::at(self.range(), format!("a number has at most {MAX_DIGITS} digits")));
        }
        Ok(self.advance().parse().expect("the token is all digits"))
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = if self.at_end() { "the end of the file".into() } else { format!("`{:.40}`", self.lexer.slice()) };
        Diagnostic::at(self.range(), format!("expected {wanted}, found {found}"))
    }

    fn advance(&mut self) -> &'s str {
        let taken = self.lexer.slice();
        self.kind = self.lexer.next().and_then(Result::ok);
        taken
    }
}
