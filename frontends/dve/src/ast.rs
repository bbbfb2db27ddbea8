//! The syntax of a model. Tokens stand for names and carry positions.

use tribunal_syntax::{Interval, Token};

pub struct File<'s> {
    pub variables: Vec<Declaration<'s>>,
    pub channels: Vec<Channel<'s>>,
    pub processes: Vec<Process<'s>>,
    pub system: Token<'s>,
    pub property: Option<Token<'s>>,
}

pub struct Declaration<'s> {
    pub name: Token<'s>,
    pub constant: bool,
    pub bounds: Interval,
    pub length: Option<Expr<'s>>,
    pub initial: Vec<Expr<'s>>,
}

pub struct Channel<'s> {
    pub name: Token<'s>,
    /// Empty for an untyped channel.
    pub fields: Vec<Interval>,
    pub capacity: Option<Expr<'s>>,
}

pub struct Process<'s> {
    pub name: Token<'s>,
    pub variables: Vec<Declaration<'s>>,
    pub states: Vec<Token<'s>>,
    pub initial: Token<'s>,
    pub committed: Vec<Token<'s>>,
    pub accepting: Vec<Token<'s>>,
    pub assertions: Vec<(Token<'s>, Expr<'s>)>,
    pub transitions: Vec<Transition<'s>>,
}

pub struct Transition<'s> {
    /// Its first token.
    pub start: Token<'s>,
    pub from: Token<'s>,
    pub to: Token<'s>,
    pub guard: Option<Expr<'s>>,
    pub sync: Option<(Token<'s>, Transfer<'s>)>,
    pub effects: Vec<(Place<'s>, Expr<'s>)>,
}

pub enum Transfer<'s> {
    Send(Vec<Expr<'s>>),
    Receive(Vec<Place<'s>>),
}

/// `name`, `name[index]`, or either after `process->`.
pub struct Place<'s> {
    pub process: Option<Token<'s>>,
    pub name: Token<'s>,
    pub index: Option<Expr<'s>>,
}

pub enum Expr<'s> {
    Literal(i32),
    Read(Box<Place<'s>>),
    /// A process and one of its states.
    InState(Box<[Token<'s>; 2]>),
    Unary(Unary, Box<Expr<'s>>),
    /// Operators applied from left to right, so that a long sum is not a deep tree.
    Chain(Box<Expr<'s>>, Vec<(Binary, Expr<'s>)>),
}

#[derive(Clone, Copy)]
pub enum Unary {
    Negate,
    Complement,
    Not,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Imply,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}
