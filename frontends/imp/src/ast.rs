//! The syntax of a program. Tokens stand for names and carry positions.

use std::ops::Range;

use tribunal_ir::IBig;
use tribunal_syntax::Token;

use crate::types::{Type, Word};

/// Bytes of the source.
pub type Extent = Range<usize>;

#[derive(Default)]
pub struct File<'s> {
    pub definitions: Vec<Definition<'s>>,
    pub procedures: Vec<Procedure<'s>>,
    /// The top-level statements, among them the declarations of globals and threads.
    pub main: Vec<Statement<'s>>,
    pub properties: Vec<Property<'s>>,
    /// The name in every call, `spawn` and `thread`, in source order.
    pub calls: Vec<Token<'s>>,
}

/// Each sees only those above it.
pub enum Definition<'s> {
    Constant(Declaration<'s>),
    Alias(Token<'s>, TypeExpr<'s>),
    Enum(Token<'s>, Vec<Token<'s>>),
    Record(Token<'s>, Vec<(Token<'s>, TypeExpr<'s>)>),
}

pub struct Declaration<'s> {
    pub name: Token<'s>,
    pub ty: Option<TypeExpr<'s>>,
    pub value: Option<Expr<'s>>,
}

pub struct Procedure<'s> {
    pub name: Token<'s>,
    pub parameters: Vec<(Token<'s>, TypeExpr<'s>)>,
    pub result: Option<TypeExpr<'s>>,
    pub requires: Vec<Expr<'s>>,
    pub ensures: Vec<Expr<'s>>,
    pub decreases: Vec<Expr<'s>>,
    pub body: Vec<Statement<'s>>,
    pub closing_brace: Extent,
}

pub struct Property<'s> {
    pub keyword: Token<'s>,
    pub name: Option<Token<'s>>,
    pub kind: PropertyKind<'s>,
}

pub enum PropertyKind<'s> {
    Invariant(Expr<'s>),
    /// Owners with their labels, and a further condition.
    Unsafe(Vec<[Token<'s>; 2]>, Option<Expr<'s>>),
    Ltl {
        fair: bool,
        formula: Expr<'s>,
    },
    DeadlockFree,
}

pub enum TypeExpr<'s> {
    Named(Type),
    Range(Box<[Expr<'s>; 2]>),
    /// The length may be the name of a type, whose values then index the array.
    Array(Extent, Box<TypeExpr<'s>>, Option<Box<Expr<'s>>>),
    Defined(Token<'s>),
    Set(Extent, Box<TypeExpr<'s>>),
    Channel {
        extent: Extent,
        is_fifo: bool,
        message: Box<TypeExpr<'s>>,
        capacity: Box<Expr<'s>>,
    },
}

pub struct Statement<'s> {
    pub labels: Vec<Token<'s>>,
    /// Without the labels.
    pub extent: Extent,
    pub kind: StatementKind<'s>,
}

pub enum StatementKind<'s> {
    Var(Box<Declaration<'s>>),
    Assign(Box<(Place<'s>, Expr<'s>)>),
    Havoc(Vec<Place<'s>>),
    Call(Box<Call<'s>>),
    Spawn(Box<Call<'s>>),
    Thread(Box<Threads<'s>>),
    Assert(Expr<'s>),
    Await(Expr<'s>),
    Assume(Expr<'s>),
    If(Vec<Arm<'s>>, Vec<Statement<'s>>),
    While(Box<Loop<'s, Expr<'s>>>),
    For(Box<Loop<'s, Binder<'s>>>),
    Loop(Vec<Statement<'s>>),
    Select(Vec<Alternative<'s>>),
    /// `choose` or `receive`.
    Choose(Box<Guard<'s>>),
    Transfer(Box<(Verb, Expr<'s>, Place<'s>)>),
    Atomic(Vec<Statement<'s>>),
    Block(Vec<Statement<'s>>),
    Return(Option<Expr<'s>>),
    Break,
    Continue,
    Skip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Send,
    Add,
    Remove,
}

#[derive(Clone, Copy)]
pub struct Fair<'s> {
    pub keyword: Token<'s>,
    pub is_strong: bool,
}

/// One named thread, or an array of them.
pub struct Threads<'s> {
    pub name: Token<'s>,
    pub members: Option<Members<'s>>,
    pub fair: Option<Fair<'s>>,
    pub call: Call<'s>,
}

pub enum Members<'s> {
    /// A number, or a type to index them.
    Count(Expr<'s>),
    Each(Binder<'s>),
}

/// One action of a `select`.
pub struct Alternative<'s> {
    pub extent: Extent,
    pub name: Option<Token<'s>>,
    pub fair: Option<Fair<'s>>,
    /// `None` for `else`.
    pub guard: Option<Guard<'s>>,
    pub body: Vec<Statement<'s>>,
}

/// Values to pick, and what must hold of them.
pub struct Guard<'s> {
    pub binders: Vec<Binder<'s>>,
    pub condition: Option<Expr<'s>>,
}

pub struct Arm<'s> {
    pub header: Extent,
    pub condition: Expr<'s>,
    pub body: Vec<Statement<'s>>,
}

pub struct Loop<'s, Control> {
    pub header: Extent,
    pub control: Control,
    pub invariants: Vec<Expr<'s>>,
    pub decreases: Vec<Expr<'s>>,
    pub body: Vec<Statement<'s>>,
}

pub struct Binder<'s> {
    pub name: Token<'s>,
    /// Of the domain.
    pub extent: Extent,
    pub domain: Domain<'s>,
}

pub enum Domain<'s> {
    /// `in from..to`.
    Span([Expr<'s>; 2]),
    /// `in` a set, a channel, or the name of a type or of an array of threads.
    Of(Expr<'s>),
    Type(TypeExpr<'s>),
    /// `from` a channel, which gives the message up.
    From(Place<'s>),
}

pub struct Place<'s> {
    pub name: Token<'s>,
    pub extent: Extent,
    pub selectors: Vec<Selector<'s>>,
}

pub enum Selector<'s> {
    Index(Expr<'s>),
    Field(Token<'s>),
}

pub struct Call<'s> {
    pub name: Token<'s>,
    pub arguments: Vec<Expr<'s>>,
}

pub struct Expr<'s> {
    pub extent: Extent,
    pub kind: Box<ExprKind<'s>>,
    pub height: usize,
    /// Whether it contains an operator of LTL.
    pub temporal: bool,
}

pub enum ExprKind<'s> {
    Bool(bool),
    Number(IBig, Option<Word>),
    Arbitrary,
    Name(Token<'s>),
    /// `thread@label`.
    At(Expr<'s>, Token<'s>),
    /// `record.field`, `thread.local` or `Enumeration.Member`.
    Field(Expr<'s>, Token<'s>),
    /// With `..` at its end, it need not give every field.
    Record {
        name: Token<'s>,
        fields: Vec<Token<'s>>,
        values: Vec<Expr<'s>>,
        is_partial: bool,
    },
    Set(Vec<Expr<'s>>),
    /// `{x in domain where condition}`.
    Comprehension(Binder<'s>, Option<Expr<'s>>),
    Old(Expr<'s>),
    Call(Call<'s>),
    Index(Expr<'s>, Vec<Expr<'s>>),
    Array(Vec<Expr<'s>>),
    /// `[value; length]`, or `[value; _]`.
    Repeat(Expr<'s>, Option<Expr<'s>>),
    /// `[value for index in from..to]`.
    Tabulated(Expr<'s>, Binder<'s>),
    Cast(Expr<'s>, TypeExpr<'s>),
    Negate(Expr<'s>),
    Not(Expr<'s>),
    /// Letters among `G`, `F` and `X`, outermost first.
    Temporal(&'s str, Expr<'s>),
    /// Operators of one level, applied from left to right, so that a long sum is not a deep tree.
    Chain(Expr<'s>, Vec<(Binary, Expr<'s>)>),
    If([Expr<'s>; 3]),
    Quantifier {
        universal: bool,
        binder: Binder<'s>,
        body: Expr<'s>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Implies,
    Iff,
    Or,
    And,
    Until,
    Release,
    WeakUntil,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Implication,
    Or,
    And,
    Until,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Cast,
    Prefix,
}

impl<'s> File<'s> {
    pub fn declares_thread(&self, name: &str) -> bool {
        self.main.iter().any(|statement| matches!(&statement.kind, StatementKind::Thread(it) if it.name.text == name))
    }

    pub fn calls_in(&self, extent: &Extent) -> &[Token<'s>] {
        let [from, to] = [extent.start, extent.end].map(|at| self.calls.partition_point(|call| call.start < at));
        &self.calls[from..to]
    }
}

impl Procedure<'_> {
    pub fn has_contract(&self) -> bool {
        !self.requires.is_empty() || !self.ensures.is_empty()
    }

    pub fn body_extent(&self) -> Extent {
        self.body.first().map_or(self.closing_brace.start, |first| first.extent.start)..self.closing_brace.end
    }
}

impl Expr<'_> {
    /// Whether it is `p -> q`, perhaps under `forall`.
    pub fn is_implication(&self) -> bool {
        match &*self.kind {
            ExprKind::Chain(_, rest) => rest[0].0 == Binary::Implies,
            ExprKind::Quantifier { universal, body, .. } => *universal && body.is_implication(),
            _ => false,
        }
    }
}

impl<'s> Domain<'s> {
    fn children(&self) -> &[Expr<'s>] {
        match self {
            Domain::Span(ends) => ends,
            Domain::Of(expr) => std::slice::from_ref(expr),
            Domain::Type(_) | Domain::From(_) => &[],
        }
    }
}

impl<'s> StatementKind<'s> {
    pub fn blocks(&self) -> Vec<&[Statement<'s>]> {
        match self {
            StatementKind::If(arms, last) => arms.iter().map(|arm| &arm.body[..]).chain([&last[..]]).collect(),
            StatementKind::While(it) => vec![&it.body],
            StatementKind::For(it) => vec![&it.body],
            StatementKind::Select(alternatives) => alternatives.iter().map(|it| &it.body[..]).collect(),
            StatementKind::Atomic(block) | StatementKind::Block(block) | StatementKind::Loop(block) => vec![block],
            _ => Vec::new(),
        }
    }

    /// How many names it adds to its block.
    pub fn declared_names(&self) -> usize {
        match self {
            StatementKind::Var(_) => 1,
            StatementKind::Choose(guard) => guard.binders.len(),
            _ => 0,
        }
    }
}

impl Binary {
    pub fn level(self) -> Level {
        use Binary::*;
        match self {
            Implies | Iff => Level::Implication,
            Or => Level::Or,
            And => Level::And,
            Until | Release | WeakUntil => Level::Until,
            Equal | Unequal | Less | AtMost | Greater | AtLeast | In => Level::Comparison,
            BitOr => Level::BitOr,
            BitXor => Level::BitXor,
            BitAnd => Level::BitAnd,
            ShiftLeft | ShiftRight => Level::Shift,
            Add | Subtract => Level::Sum,
            Multiply | Divide | Remainder => Level::Product,
        }
    }
}

impl<'s> ExprKind<'s> {
    pub fn children(&self) -> Vec<&Expr<'s>> {
        use ExprKind::*;
        match self {
            Bool(_) | Number(..) | Arbitrary | Name(_) => Vec::new(),
            At(inner, _) | Field(inner, _) => vec![inner],
            Old(inner) | Cast(inner, _) | Negate(inner) | Not(inner) | Temporal(_, inner) => vec![inner],
            Call(call) => call.arguments.iter().collect(),
            Index(array, indices) => [array].into_iter().chain(indices).collect(),
            Array(cells) | Set(cells) | Record { values: cells, .. } => cells.iter().collect(),
            Repeat(cell, length) => [cell].into_iter().chain(length).collect(),
            Chain(first, rest) => [first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).collect(),
            If(parts) => parts.iter().collect(),
            Quantifier { binder, body, .. } | Tabulated(body, binder) => {
                binder.domain.children().iter().chain([body]).collect()
            }
            Comprehension(binder, condition) => binder.domain.children().iter().chain(condition).collect(),
        }
    }
}
