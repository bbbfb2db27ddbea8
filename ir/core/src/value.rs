//! Concrete values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use dashu_int::ops::{BitTest, RemEuclid};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use itertools::Itertools;

use crate::Sort;

/// `==` compares representations. Use [`Value::equals`] for the meaning of `=`: the two differ
/// only on values that have an array with a finite index somewhere in them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Bool(bool),
    Int(IBig),
    Bits(Bits),
    /// A real or a name.
    Real(RBig),
    /// At least one cell, all of one sort.
    Vector(Arc<[Value]>),
    Array(Arc<ArrayValue>),
    /// A name as a term. It may lie below `bot`.
    Leaf(RBig),
    /// A function symbol, and one or two terms.
    Node(Arc<(Arc<str>, Vec<Value>)>),
}

impl Value {
    pub fn int(value: impl Into<IBig>) -> Value {
        Value::Int(value.into())
    }

    /// The carrier sort that this value belongs to.
    pub fn sort(&self) -> Sort {
        match self {
            Value::Bool(_) => Sort::Bool,
            Value::Int(_) => Sort::Int,
            Value::Bits(bits) => Sort::BitVec(bits.width),
            Value::Real(_) => Sort::Real,
            Value::Leaf(_) | Value::Node(_) => Sort::Term,
            Value::Vector(cells) => Sort::vector(cells.len() as u32, cells.first().map_or(Sort::Bool, Value::sort)),
            Value::Array(array) => Sort::array(array.index.clone(), array.default.sort()),
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    pub fn as_int(&self) -> Option<&IBig> {
        if let Value::Int(value) = self { Some(value) } else { None }
    }

    /// The reals or names anywhere in it.
    pub(crate) fn names(&self) -> Vec<&RBig> {
        match self {
            Value::Real(name) | Value::Leaf(name) => vec![name],
            Value::Node(node) => node.1.iter().flat_map(Value::names).collect(),
            Value::Vector(cells) => cells.iter().flat_map(Value::names).collect(),
            Value::Array(array) => array.entries.values().chain([&array.default]).flat_map(Value::names).collect(),
            Value::Bool(_) | Value::Int(_) | Value::Bits(_) => Vec::new(),
        }
    }

    /// Values of different sorts, such as a result and what an event asks for, are unequal.
    pub fn equals(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Array(left), Value::Array(right)) => left.index == right.index && left.equals(right),
            (Value::Vector(left), Value::Vector(right)) => {
                left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| a.equals(b))
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Bits(bits) => write!(f, "{}", bits.value),
            Value::Real(value) | Value::Leaf(value) => write!(f, "{value}"),
            Value::Node(node) => write!(f, "{}({})", node.0, node.1.iter().format(", ")),
            Value::Vector(cells) => write!(f, "[{}]", cells.iter().format(", ")),
            Value::Array(array) => {
                let entries = array.entries().format_with("", |(at, cell), show| show(&format_args!("{at}: {cell}, ")));
                write!(f, "[{entries}else {}]", array.default)
            }
        }
    }
}

/// A bit-vector value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bits {
    width: u32,
    value: UBig,
}

impl Bits {
    /// Wraps `value` to `width` bits.
    pub fn new(width: u32, value: impl Into<IBig>) -> Bits {
        Bits { width, value: value.into().rem_euclid(IBig::ONE << width as usize) }
    }

    pub fn width(&self) -> u32 {
        self.width
    }

    pub fn unsigned(&self) -> IBig {
        self.value.clone().into()
    }

    pub fn signed(&self) -> IBig {
        let width = self.width as usize;
        if width > 0 && self.value.bit(width - 1) { self.unsigned() - (IBig::ONE << width) } else { self.unsigned() }
    }
}

/// An array value: a default, and the finitely many entries that differ from it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayValue {
    index: Sort,
    default: Value,
    entries: BTreeMap<Value, Value>,
}

impl ArrayValue {
    pub fn filled(index: Sort, default: Value) -> ArrayValue {
        ArrayValue { index, default, entries: BTreeMap::new() }
    }

    pub fn index_sort(&self) -> &Sort {
        &self.index
    }

    pub fn default(&self) -> &Value {
        &self.default
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&Value, &Value)> {
        self.entries.iter()
    }

    pub fn get(&self, index: &Value) -> &Value {
        self.entries.get(index).unwrap_or(&self.default)
    }

    /// # Panics
    /// If the index or the value is of another sort than the array's.
    pub fn set(&mut self, index: Value, value: Value) {
        assert!(self.index.contains(&index) && value.sort() == self.default.sort(), "ill-sorted array entry");
        if value == self.default {
            self.entries.remove(&index);
        } else {
            self.entries.insert(index, value);
        }
    }

    fn equals(&self, other: &ArrayValue) -> bool {
        let only_in_other = other.entries.keys().filter(|index| !self.entries.contains_key(index));
        let written = self.entries.keys().chain(only_in_other).collect_vec();
        let defaults_are_hidden = self.index.size() == Some(written.len() as u64);
        (defaults_are_hidden || self.default.equals(&other.default))
            && written.into_iter().all(|index| self.get(index).equals(other.get(index)))
    }
}

impl From<ArrayValue> for Value {
    fn from(array: ArrayValue) -> Value {
        Value::Array(Arc::new(array))
    }
}
