//! What each operator computes from the values of its operands.

use std::sync::Arc;

use dashu_int::IBig;
use dashu_int::ops::{DivEuclid, RemEuclid};

use crate::{ArrayValue, Bits, Op, Sort, Value};

impl Op {
    /// The result on these operands. `None` for variables, `At`, quantifiers, and operands that
    /// do not fit.
    pub fn compute(&self, operands: &[Value]) -> Option<Value> {
        use Value::{Array, Bool, Int, Real, Vector};
        Some(match (self, operands) {
            (Op::Const(value), []) => value.clone(),
            (Op::Not, [Bool(a)]) => Bool(!a),
            (Op::And, _) => Bool(operands.iter().all(Value::is_true)),
            (Op::Or, _) => Bool(operands.iter().any(Value::is_true)),
            (Op::Ite, [Bool(condition), then, otherwise]) => if *condition { then } else { otherwise }.clone(),
            (Op::Eq, [a, b]) => Bool(a.equals(b)),
            (Op::Lt, [a, b]) => Bool(a < b),
            (Op::Le, [a, b]) => Bool(a <= b),
            (Op::Neg, [Int(a)]) => Int(-a),
            (Op::Neg, [Real(a)]) => Real(-a),
            (Op::Add | Op::Sub | Op::Mul, [first, rest @ ..]) => {
                rest.iter().try_fold(first.clone(), |left, right| self.on_numbers(left, right))?
            }
            (Op::Div | Op::Mod | Op::Quot | Op::Rem, [Int(a), Int(b)]) => Int(self.divide(a, b)),
            (Op::IntToBv(width), [Int(a)]) => Value::Bits(Bits::new(*width, a.clone())),

            (Op::Select, [Vector(cells), Int(index)]) => match position(cells, index) {
                Some(position) => cells[position].clone(),
                None => cells.first()?.sort().default_value(),
            },
            (Op::Store, [Vector(cells), Int(index), value]) => {
                let mut cells = cells.clone();
                if let Some(position) = position(&cells, index) {
                    Arc::make_mut(&mut cells)[position] = value.clone();
                }
                Vector(cells)
            }
            (Op::Select, [Array(array), index]) => array.get(index).clone(),
            (Op::Store, [Array(array), index, value]) => {
                let mut array = ArrayValue::clone(array);
                array.set(index.clone(), value.clone());
                array.into()
            }
            (Op::Vector, _) => Vector(operands.into()),
            (Op::Fill(Sort::Vector { len, .. }), [cell]) => Vector(vec![cell.clone(); *len as usize].into()),
            (Op::Fill(Sort::Array { index, .. }), [cell]) => {
                ArrayValue::filled(Sort::clone(index), cell.clone()).into()
            }

            (Op::Leaf, [Real(name)]) => Value::Leaf(name.clone()),
            (Op::NameOf, [Value::Leaf(name)]) => Real(name.clone()),
            (Op::NameOf, [_]) => Sort::Name.default_value(),
            (Op::Node(symbol), _) => Value::Node(Arc::new((symbol.clone(), operands.into()))),
            (Op::First, [Value::Node(node)]) => node.1.first()?.clone(),
            (Op::Second, [Value::Node(node)]) if node.1.len() == 2 => node.1[1].clone(),
            (Op::First | Op::Second, [_]) => Sort::Term.default_value(),

            (_, [Value::Bits(a)]) => self.on_word(a)?,
            (_, [Value::Bits(a), Value::Bits(b)]) => self.on_words(a, b)?,
            _ => return None,
        })
    }

    fn on_numbers(&self, left: Value, right: &Value) -> Option<Value> {
        use Value::{Int, Real};
        Some(match (self, left, right) {
            (Op::Add, Int(a), Int(b)) => Int(a + b),
            (Op::Sub, Int(a), Int(b)) => Int(a - b),
            (Op::Mul, Int(a), Int(b)) => Int(a * b),
            (Op::Add, Real(a), Real(b)) => Real(a + b),
            (Op::Sub, Real(a), Real(b)) => Real(a - b),
            (Op::Mul, Real(a), Real(b)) => Real(a * b),
            _ => return None,
        })
    }

    fn divide(&self, a: &IBig, b: &IBig) -> IBig {
        match self {
            Op::Div | Op::Quot if b.is_zero() => IBig::ZERO,
            _ if b.is_zero() => a.clone(),
            Op::Div => a.div_euclid(b),
            Op::Mod => a.rem_euclid(b).into(),
            Op::Quot => a / b,
            _ => a % b,
        }
    }

    fn on_word(&self, a: &Bits) -> Option<Value> {
        let (width, value) = match self {
            Op::UnsignedToInt => return Some(Value::Int(a.unsigned())),
            Op::SignedToInt => return Some(Value::Int(a.signed())),
            Op::BvNot => (a.width(), !a.unsigned()),
            Op::BvNeg => (a.width(), -a.unsigned()),
            Op::Extract { high, low } => (high - low + 1, a.unsigned() >> *low as usize),
            Op::ZeroExtend(more) => (a.width() + more, a.unsigned()),
            Op::SignExtend(more) => (a.width() + more, a.signed()),
            _ => return None,
        };
        Some(Value::Bits(Bits::new(width, value)))
    }

    fn on_words(&self, a: &Bits, b: &Bits) -> Option<Value> {
        let (x, y) = (a.unsigned(), b.unsigned());
        let shift = usize::try_from(&y).unwrap_or(usize::MAX).min(a.width() as usize);
        let value = match self {
            Op::BvUlt => return Some(Value::Bool(x < y)),
            Op::BvUle => return Some(Value::Bool(x <= y)),
            Op::BvSlt => return Some(Value::Bool(a.signed() < b.signed())),
            Op::BvSle => return Some(Value::Bool(a.signed() <= b.signed())),
            Op::Concat => return Some(Value::Bits(Bits::new(a.width() + b.width(), (x << b.width() as usize) + y))),
            Op::BvAnd => x & y,
            Op::BvOr => x | y,
            Op::BvXor => x ^ y,
            Op::BvAdd => x + y,
            Op::BvSub => x - y,
            Op::BvMul => x * y,
            Op::BvUdiv if y.is_zero() => IBig::NEG_ONE,
            Op::BvSdiv if y.is_zero() => IBig::from(if a.signed() < IBig::ZERO { 1 } else { -1 }),
            Op::BvUrem | Op::BvSrem if y.is_zero() => x,
            Op::BvUdiv => x / y,
            Op::BvUrem => x % y,
            Op::BvSdiv => a.signed() / b.signed(),
            Op::BvSrem => a.signed() % b.signed(),
            Op::BvShl => x << shift,
            Op::BvLshr => x >> shift,
            Op::BvAshr => a.signed() >> shift,
            _ => return None,
        };
        Some(Value::Bits(Bits::new(a.width(), value)))
    }
}

fn position(cells: &[Value], index: &IBig) -> Option<usize> {
    usize::try_from(index).ok().filter(|position| *position < cells.len())
}
