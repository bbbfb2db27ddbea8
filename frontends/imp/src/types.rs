//! Types, and terms that have one.

use std::fmt;
use std::rc::Rc;

use tribunal_ir::{Op, Sort, TermId, Terms};
use tribunal_syntax::{Interval, Number};

/// A machine integer type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word {
    pub width: u32,
    pub signed: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int,
    Range(i64, i64),
    Word(Word),
    /// With no length, any integer is an index.
    Array(Rc<Type>, Option<u32>),
}

#[derive(Clone)]
pub struct Typed {
    pub term: TermId,
    pub ty: Type,
    /// Of an `int` or a range, or of each one in an array.
    pub bounds: Interval,
}

impl Word {
    pub fn named(name: &str) -> Option<Word> {
        let width = name.strip_prefix(['u', 'i']).filter(|width| ["8", "16", "32", "64"].contains(width))?;
        Some(Word { width: width.parse().ok()?, signed: name.starts_with('i') })
    }

    pub fn bounds(self) -> Interval {
        let lo = if self.signed { -(1 << (self.width - 1)) } else { 0 };
        Interval::new(lo, lo + (1 << self.width) - 1)
    }

    pub fn pick(self, unsigned: Op, signed: Op) -> Op {
        if self.signed { signed } else { unsigned }
    }
}

impl Type {
    pub fn array(element: Type, length: Option<u32>) -> Type {
        Type::Array(Rc::new(element), length)
    }

    /// An unbounded array holds any integer where its type says a range, and reads are clamped.
    pub fn sort(&self) -> Sort {
        match self {
            Type::Bool => Sort::Bool,
            Type::Int => Sort::Int,
            Type::Range(lo, hi) => Sort::Range { lo: *lo, hi: *hi },
            Type::Word(word) => Sort::BitVec(word.width),
            Type::Array(element, Some(length)) => Sort::vector(*length, element.sort()),
            Type::Array(element, None) => Sort::array(Sort::Int, element.sort().carrier()),
        }
    }

    /// An unbounded array counts as its default.
    pub fn cells(&self) -> u64 {
        if let Type::Array(element, length) = self { element.cells() * u64::from(length.unwrap_or(1)) } else { 1 }
    }

    /// The type of the innermost cells.
    pub fn scalar(&self) -> &Type {
        match self {
            Type::Array(element, _) => element.scalar(),
            scalar => scalar,
        }
    }

    pub fn with_scalar(&self, scalar: Type) -> Type {
        match self {
            Type::Array(element, length) => Type::array(element.with_scalar(scalar), *length),
            _ => scalar,
        }
    }

    /// With `int` in place of a range.
    pub fn widened(&self) -> Type {
        if self.scalar().is_number() { self.with_scalar(Type::Int) } else { self.clone() }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::Range(..))
    }

    pub fn has_unbounded_array(&self) -> bool {
        matches!(self, Type::Array(element, length) if length.is_none() || element.has_unbounded_array())
    }

    pub fn is_clamped(&self) -> bool {
        self.has_unbounded_array() && matches!(self.scalar(), Type::Range(..))
    }

    pub fn word(&self) -> Option<Word> {
        if let Type::Word(word) = self.scalar() { Some(*word) } else { None }
    }

    pub fn bounds(&self) -> Interval {
        Interval::of_sort(&self.scalar().sort())
    }

    /// The value of a variable that is out of scope.
    pub fn default_term(&self, terms: &mut Terms) -> TermId {
        default_of(terms, &self.sort())
    }
}

fn default_of(terms: &mut Terms, sort: &Sort) -> TermId {
    match sort.index_and_element() {
        Some((_, element)) => {
            let cell = default_of(terms, element);
            terms.apply(Op::Fill(sort.carrier()), &[cell])
        }
        None => terms.constant(sort.default_value()),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Word(word) => write!(f, "{}{}", if word.signed { 'i' } else { 'u' }, word.width),
            Type::Array(element, Some(length)) => write!(f, "[{element}; {length}]"),
            Type::Array(element, None) => write!(f, "[{element}]"),
            Type::Bool | Type::Int | Type::Range(..) => write!(f, "{}", self.sort()),
        }
    }
}

impl Typed {
    pub fn new(term: TermId, ty: Type) -> Typed {
        Typed { term, bounds: ty.bounds(), ty }
    }

    pub fn bool(term: TermId) -> Typed {
        Typed::new(term, Type::Bool)
    }

    pub fn number(&self) -> Number {
        Number { term: self.term, bounds: self.bounds }
    }

    /// The narrowest type that a variable needs to hold this value.
    pub fn tightest_type(&self) -> Type {
        match (i64::try_from(self.bounds.lo()), i64::try_from(self.bounds.hi())) {
            (Ok(lo), Ok(hi)) if self.ty.scalar().is_number() && !self.ty.has_unbounded_array() => {
                self.ty.with_scalar(Type::Range(lo, hi))
            }
            _ => self.ty.clone(),
        }
    }
}

impl From<Number> for Typed {
    fn from(number: Number) -> Typed {
        Typed { term: number.term, ty: Type::Int, bounds: number.bounds }
    }
}
