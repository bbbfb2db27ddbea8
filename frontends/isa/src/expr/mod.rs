//! The expressions that deltas and machine descriptions share.

mod elaborate;
mod operators;
mod parse;
mod recursion;

use std::ops::Range;

use rustc_hash::FxHashMap;
use tribunal_ir::{IBig, Sort};
use tribunal_syntax::{Diagnostic, Token};

pub use elaborate::{Elaborator, Names};
pub use parse::{comma_list, cursor, definition, expression, name, place, quoted, small_number, sort};
pub use recursion::Tables;

pub type Extent = Range<usize>;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub extent: Extent,
}

impl Name {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.extent.clone(), message)
    }
}

impl From<Token<'_>> for Name {
    fn from(token: Token) -> Name {
        Name { text: token.text.to_owned(), extent: token.range() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    /// `.x`
    Start,
    /// `#x`
    Now,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub extent: Extent,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Number(IBig),
    Bool(bool),
    Name(Name),
    Content(Time, Box<Place>),
    Call(Name, Vec<Expr>),
    Unary(char, Box<Expr>),
    /// Operators of one precedence, kept flat so that a long sum costs no stack.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    If(Box<[Expr; 3]>),
    Bits {
        word: Box<Expr>,
        high: Box<Expr>,
        low: Option<Box<Expr>>,
    },
    Cast(Box<Expr>, Sort),
    Quantified(Box<Quantified>),
}

/// `name`, `mem32[address]`, `mem[address, length]` or `struct.field[address]`.
#[derive(Clone, Debug)]
pub struct Place {
    pub name: Name,
    pub address: Option<Expr>,
    pub length: Option<Expr>,
    pub extent: Extent,
}

#[derive(Clone, Debug)]
pub struct Quantified {
    pub is_universal: bool,
    pub variable: Name,
    /// Written with `<u`, which makes a literal bound a word.
    pub over_words: bool,
    pub from: Option<Expr>,
    pub below: Expr,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub symbol: &'static str,
    /// The `u` or `s` that follows the symbol.
    pub sign: Option<char>,
    pub extent: Extent,
}

/// `def name(parameters) = body;`
#[derive(Clone, Debug)]
pub struct Definition {
    pub parameters: Vec<Name>,
    pub body: Expr,
    pub recursion: Option<Recursion>,
}

/// `: sort decreases parameter`
#[derive(Clone, Debug)]
pub struct Recursion {
    pub sort: Sort,
    /// A position among the parameters.
    pub measure: usize,
}

pub type Definitions = FxHashMap<String, Definition>;

impl Expr {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.extent.clone(), message)
    }

    /// The operands of the outermost `&&`s.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Chain(first, rest) if rest[0].0.symbol == "&&" => {
                [&**first].into_iter().chain(rest.iter().map(|(_, next)| next)).flat_map(Expr::conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// The two sides of `left == right`.
    pub fn equation(&self) -> Option<(&Expr, &Expr)> {
        match &self.kind {
            Kind::Chain(left, rest) if rest[0].0.symbol == "==" => Some((left, &rest[0].1)),
            _ => None,
        }
    }
}
