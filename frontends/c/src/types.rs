//! C's types, as gcc has them on x86.

use std::rc::Rc;

use tribunal_ir::IBig;
use tribunal_ir::number_ops::RemEuclid;

use crate::code::VariableId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
    /// Whatever is not zero converts to one.
    pub is_bool: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Integer(Integer),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Length),
    Record(usize),
    Function(Rc<Signature>),
    /// It is free or held. Its layout is that of its definition.
    Mutex(Option<Layout>),
    /// What it is, for the cut at any use of its values.
    Unmodelled(&'static str, Option<Layout>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u64),
    /// A variable of type [`Integer::OFFSET`] has it.
    Variable(VariableId),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub result: Type,
    /// Each with whether it points to what is constant.
    pub parameters: Vec<(Type, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub alignment: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub is_union: bool,
    /// One that has no name is a record whose fields count as this one's.
    pub fields: Vec<(String, Type)>,
    /// `None` while it is incomplete, or where it depends on the compiler's packing.
    pub layout: Option<Layout>,
}

impl Integer {
    pub const BOOL: Integer = Integer { bits: 1, signed: false, is_bool: true };
    pub const CHAR: Integer = Integer::new(8, true);
    pub const INT: Integer = Integer::new(32, true);
    /// For positions in objects.
    pub const OFFSET: Integer = Integer::new(64, true);

    pub const fn new(bits: u32, signed: bool) -> Integer {
        Integer { bits, signed, is_bool: false }
    }

    pub fn least(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn greatest(self) -> i128 {
        self.least() + (1 << self.bits) - 1
    }

    pub fn contains(self, value: &IBig) -> bool {
        i128::try_from(value).is_ok_and(|value| (self.least()..=self.greatest()).contains(&value))
    }

    pub fn convert(self, value: IBig) -> IBig {
        match self.is_bool {
            true => u8::from(!value.is_zero()).into(),
            false => IBig::from((value - self.least()).rem_euclid(IBig::ONE << self.bits as usize)) + self.least(),
        }
    }

    pub fn promoted(self) -> Integer {
        if self.bits < Integer::INT.bits { Integer::INT } else { self }
    }

    /// The usual arithmetic conversions.
    pub fn common(self, other: Integer) -> Integer {
        std::cmp::max_by_key(self.promoted(), other.promoted(), |it| (it.bits, !it.signed))
    }
}

impl Type {
    pub const INT: Type = Type::Integer(Integer::INT);
    pub const OFFSET: Type = Type::Integer(Integer::OFFSET);

    pub fn pointer(self) -> Type {
        Type::Pointer(Rc::new(self))
    }

    pub fn integer(&self) -> Option<Integer> {
        match self {
            Type::Integer(integer) => Some(*integer),
            Type::Mutex(_) => Some(Integer::BOOL),
            _ => None,
        }
    }

    pub fn pointee(&self) -> Option<&Type> {
        if let Type::Pointer(pointee) = self { Some(pointee) } else { None }
    }

    /// What is left without the dimensions of an array.
    pub fn cell(&self) -> &Type {
        if let Type::Array(element, _) = self { element.cell() } else { self }
    }

    /// The variables that hold the lengths of its dimensions.
    pub fn variable_lengths(&self) -> impl Iterator<Item = VariableId> {
        let levels = std::iter::successors(Some(self), |it| match it {
            Type::Array(inner, _) | Type::Pointer(inner) => Some(inner),
            _ => None,
        });
        levels.filter_map(|it| if let Type::Array(_, Length::Variable(length)) = it { Some(*length) } else { None })
    }

    /// How many cells it has, if that is a constant.
    pub fn cells(&self) -> Option<u64> {
        match self {
            Type::Array(element, Length::Fixed(length)) => element.cells()?.checked_mul(*length),
            Type::Array(..) => None,
            _ => Some(1),
        }
    }

    /// Whether an object of one type may be used as one of the other.
    pub fn is_alike(&self, other: &Type) -> bool {
        matches!((self, other), (Type::Pointer(_), Type::Pointer(_))) || self == other
    }
}
