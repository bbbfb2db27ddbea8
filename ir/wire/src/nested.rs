//! Sorts and values as flat token lists, since a derived decoder would recurse as deep as a
//! payload told it to.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tribunal_core::{ArrayValue, Bits, IBig, MAX_BIT_WIDTH, MAX_SORT_DEPTH, Op, RBig, Sort, UBig, Value};

use crate::{Decode, Encode};

/// In prefix order.
#[derive(Serialize, Deserialize)]
enum SortToken {
    Bool,
    Int,
    Range(i64, i64),
    BitVec(u32),
    Name,
    Real,
    Vector(u32),
    Array,
    Term,
}

/// In prefix order.
#[derive(Serialize, Deserialize)]
enum ValueToken {
    Bool(bool),
    Int(Number),
    Bits(u32, Number),
    Real(Number, Number),
    /// That many cells follow.
    Vector(usize),
    /// The default follows, then that many pairs of index and value.
    Array(#[serde(with = "crate")] Sort, usize),
    /// A real follows.
    Leaf,
    /// That many terms follow.
    Node(String, usize),
}

#[derive(Serialize, Deserialize)]
enum Number {
    Small(i64),
    /// Two's complement, little-endian.
    Large(Vec<u8>),
}

impl From<&IBig> for Number {
    fn from(value: &IBig) -> Number {
        i64::try_from(value).map_or_else(|_| Number::Large(value.to_le_bytes().into()), Number::Small)
    }
}

impl From<Number> for IBig {
    fn from(number: Number) -> IBig {
        match number {
            Number::Small(value) => value.into(),
            Number::Large(bytes) => IBig::from_le_bytes(&bytes),
        }
    }
}

trait Nested: Sized {
    type Token: Serialize + de::DeserializeOwned;
    fn flatten(&self, tokens: &mut Vec<Self::Token>);
    fn unflatten(tokens: &mut impl Iterator<Item = Self::Token>, depth_left: usize) -> Option<Self>;
}

impl Nested for Sort {
    type Token = SortToken;

    fn flatten(&self, tokens: &mut Vec<SortToken>) {
        tokens.push(match self {
            Sort::Bool => SortToken::Bool,
            Sort::Int => SortToken::Int,
            Sort::Range { lo, hi } => SortToken::Range(*lo, *hi),
            Sort::BitVec(width) => SortToken::BitVec(*width),
            Sort::Name => SortToken::Name,
            Sort::Real => SortToken::Real,
            Sort::Term => SortToken::Term,
            Sort::Vector { len, .. } => SortToken::Vector(*len),
            Sort::Array { .. } => SortToken::Array,
        });
        if let Sort::Array { index, .. } = self {
            index.flatten(tokens);
        }
        if let Some((_, element)) = self.index_and_element() {
            element.flatten(tokens);
        }
    }

    fn unflatten(tokens: &mut impl Iterator<Item = SortToken>, depth_left: usize) -> Option<Sort> {
        let token = tokens.next()?;
        let mut part = || Sort::unflatten(tokens, depth_left.checked_sub(1)?);
        let sort = match token {
            SortToken::Bool => Sort::Bool,
            SortToken::Int => Sort::Int,
            SortToken::Range(lo, hi) => Sort::Range { lo, hi },
            SortToken::BitVec(width) => Sort::BitVec(width),
            SortToken::Name => Sort::Name,
            SortToken::Real => Sort::Real,
            SortToken::Term => Sort::Term,
            SortToken::Vector(len) => Sort::vector(len, part()?),
            SortToken::Array => Sort::array(part()?, part()?),
        };
        sort.check().is_ok().then_some(sort)
    }
}

impl Nested for Value {
    type Token = ValueToken;

    fn flatten(&self, tokens: &mut Vec<ValueToken>) {
        match self {
            Value::Bool(value) => tokens.push(ValueToken::Bool(*value)),
            Value::Int(value) => tokens.push(ValueToken::Int(value.into())),
            Value::Bits(bits) => tokens.push(ValueToken::Bits(bits.width(), (&bits.unsigned()).into())),
            Value::Real(value) => {
                tokens.push(ValueToken::Real(value.numerator().into(), value.denominator().as_ibig().into()));
            }
            Value::Leaf(name) => {
                tokens.push(ValueToken::Leaf);
                Value::Real(name.clone()).flatten(tokens);
            }
            Value::Node(node) => {
                tokens.push(ValueToken::Node(node.0.to_string(), node.1.len()));
                node.1.iter().for_each(|argument| argument.flatten(tokens));
            }
            Value::Vector(cells) => {
                tokens.push(ValueToken::Vector(cells.len()));
                cells.iter().for_each(|cell| cell.flatten(tokens));
            }
            Value::Array(array) => {
                tokens.push(ValueToken::Array(array.index_sort().clone(), array.entries().len()));
                array.default().flatten(tokens);
                array.entries().flat_map(<[&Value; 2]>::from).for_each(|part| part.flatten(tokens));
            }
        }
    }

    fn unflatten(tokens: &mut impl Iterator<Item = ValueToken>, depth_left: usize) -> Option<Value> {
        let token = tokens.next()?;
        let mut part = || Value::unflatten(tokens, depth_left.checked_sub(1)?);
        let value = match token {
            ValueToken::Bool(value) => Value::Bool(value),
            ValueToken::Int(value) => Value::int(value),
            ValueToken::Bits(width @ 1..=MAX_BIT_WIDTH, value) => {
                // A negative number would wrap to the full width, however short it was.
                Value::Bits(Bits::new(width, UBig::try_from(IBig::from(value)).ok()?))
            }
            ValueToken::Bits(..) => return None,
            ValueToken::Real(numerator, denominator) => {
                let denominator = UBig::try_from(IBig::from(denominator)).ok().filter(|value| !value.is_zero())?;
                Value::Real(RBig::from_parts(numerator.into(), denominator))
            }
            ValueToken::Leaf => Op::Leaf.compute(&[part()?])?,
            ValueToken::Node(symbol, len) => {
                Op::Node(symbol.into()).compute(&(0..len).map(|_| part()).collect::<Option<Vec<_>>>()?)?
            }
            ValueToken::Vector(len) => Value::Vector((0..len).map(|_| part()).collect::<Option<Vec<_>>>()?.into()),
            ValueToken::Array(index_sort, entries) => {
                let mut array = ArrayValue::filled(index_sort, part()?);
                let element_sort = array.default().sort();
                for _ in 0..entries {
                    let index = part().filter(|index| array.index_sort().contains(index))?;
                    array.set(index, part().filter(|value| element_sort.contains(value))?);
                }
                array.into()
            }
        };
        let sort = value.sort();
        (sort.check().is_ok() && sort.contains(&value)).then_some(value)
    }
}

macro_rules! serde_through_tokens {
    ($($nested:ident)*) => {$(
        impl Encode for $nested {
            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut tokens = Vec::new();
                self.flatten(&mut tokens);
                tokens.serialize(serializer)
            }
        }

        impl Decode for $nested {
            fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut tokens = Vec::deserialize(deserializer)?.into_iter();
                let whole = Self::unflatten(&mut tokens, MAX_SORT_DEPTH).filter(|_| tokens.next().is_none());
                whole.ok_or_else(|| de::Error::custom(concat!("an ill-formed ", stringify!($nested))))
            }
        }
    )*};
}

serde_through_tokens!(Sort Value);
