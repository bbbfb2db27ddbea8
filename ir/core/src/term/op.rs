//! Operators and the sorts that they take and give.

use std::sync::Arc;

use crate::{LocationId, Sort, ThreadId, Value, VarId};

/// Whose copy of a variable a term reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// A variable with one copy: a global, a choice, a result or a bound variable.
    Shared,
    /// A local in the top frame of a rule's or a pattern's n-th thread. In a hint or an
    /// invariant, `Mover(0)` is the thread at that location.
    Mover(u32),
    /// A local of a named thread, in its topmost frame that has one; else the sort's default.
    Thread(ThreadId),
    /// A global or a parameter as it was when the current procedure was entered. Only hints and
    /// invariants may read it.
    Entry,
}

/// Every operator is total and means what it means in SMT-LIB, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Value),
    Var(Scope, VarId),
    /// Whether the top frame of a named thread is at this location.
    At(ThreadId, LocationId),

    Not,
    /// Two or more operands, like `Or`, `Add` and `Mul`.
    And,
    Or,
    Ite,
    Eq,

    /// `Lt` to `Mul` take integers or reals.
    Lt,
    Le,
    Neg,
    Add,
    Sub,
    Mul,
    /// Euclidean division, with `x div 0 = 0`.
    Div,
    /// Never negative, except that `x mod 0 = x`.
    Mod,
    /// Division that rounds toward zero, with `x quot 0 = 0`.
    Quot,
    /// Has the dividend's sign, and `x rem 0 = x`.
    Rem,

    BvNot,
    BvNeg,
    BvAnd,
    BvOr,
    BvXor,
    BvAdd,
    BvSub,
    BvMul,
    BvUdiv,
    BvUrem,
    BvSdiv,
    BvSrem,
    BvShl,
    BvLshr,
    BvAshr,
    BvUlt,
    BvUle,
    BvSlt,
    BvSle,
    /// The first operand gives the high bits.
    Concat,
    Extract {
        high: u32,
        low: u32,
    },
    /// Adds this many bits.
    ZeroExtend(u32),
    SignExtend(u32),
    /// Wraps an integer to this many bits.
    IntToBv(u32),
    UnsignedToInt,
    SignedToInt,

    Select,
    Store,
    /// The vector of its operands.
    Vector,
    /// The vector or array of this carrier sort with its operand in every cell.
    Fill(Sort),

    /// Operands `lo`, `hi`, `body`: the body holds for each integer or unsigned bit-vector from
    /// `lo` up to, not including, `hi`.
    ForallIn(VarId),
    /// The operand holds for every value of the variable's carrier. Only for invariants and
    /// solver queries, since it cannot be evaluated.
    Forall(VarId),

    /// A name as a [term](Sort::Term).
    Leaf,
    /// The name at a leaf. Any other term has `bot`.
    NameOf,
    /// Applies a function symbol to one or two terms.
    Node(Arc<str>),
    /// An argument of a node. Where there is none, the leaf `bot`.
    First,
    Second,
}

impl Op {
    /// The result's sort, or `None` if the operands do not fit. `variable` is the carrier of the
    /// variable that the operator reads or binds.
    pub(super) fn result_sort(&self, variable: Option<&Sort>, operands: &[&Sort]) -> Option<Sort> {
        use Sort::{BitVec, Bool, Int, Real, Term};
        let alike = operands.windows(2).all(|pair| pair[0] == pair[1]);
        let sort = match (self, operands) {
            (Op::Const(value), []) => Some(value.sort()).filter(|sort| sort.contains(value))?,
            (Op::Var(..), []) => variable?.clone(),
            (Op::At(..), []) | (Op::Not, [Bool]) => Bool,
            (Op::And | Op::Or, [Bool, _, ..]) | (Op::Eq, [_, _]) | (Op::Lt | Op::Le, [Int | Real, _]) if alike => Bool,
            (Op::Ite, [Bool, then, otherwise]) if then == otherwise => Sort::clone(then),
            (Op::Neg, [sort @ (Int | Real)])
            | (Op::Add | Op::Mul, [sort @ (Int | Real), _, ..])
            | (Op::Sub, [sort @ (Int | Real), _])
            | (Op::Div | Op::Mod | Op::Quot | Op::Rem, [sort @ Int, _])
            | (Op::BvNot | Op::BvNeg, [sort @ BitVec(_)])
            | (Op::BvAnd | Op::BvOr | Op::BvXor | Op::BvAdd | Op::BvSub | Op::BvMul, [sort @ BitVec(_), _])
            | (Op::BvUdiv | Op::BvUrem | Op::BvSdiv | Op::BvSrem, [sort @ BitVec(_), _])
            | (Op::BvShl | Op::BvLshr | Op::BvAshr, [sort @ BitVec(_), _])
                if alike =>
            {
                Sort::clone(sort)
            }
            (Op::BvUlt | Op::BvUle | Op::BvSlt | Op::BvSle, [BitVec(_), _]) if alike => Bool,
            (Op::Concat, [BitVec(high), BitVec(low)]) => BitVec(high + low),
            (Op::Extract { high, low }, [BitVec(width)]) if low <= high && high < width => BitVec(high - low + 1),
            (Op::ZeroExtend(more) | Op::SignExtend(more), [BitVec(width)]) => BitVec(width.checked_add(*more)?),
            (Op::IntToBv(width), [Int]) => BitVec(*width),
            (Op::UnsignedToInt | Op::SignedToInt, [BitVec(_)]) => Int,
            (Op::Select, [array, index]) => array.index_and_element().filter(|parts| parts.0 == *index)?.1.clone(),
            (Op::Store, [array, index, value]) if array.index_and_element() == Some((index, value)) => {
                Sort::clone(array)
            }
            (Op::Vector, [cell, ..]) if alike => Sort::vector(u32::try_from(operands.len()).ok()?, Sort::clone(cell)),
            (Op::Fill(sort), [cell]) if sort.index_and_element()?.1 == *cell => sort.clone(),
            (Op::ForallIn(_), [lo @ (Int | BitVec(_)), hi, Bool]) if lo == hi && variable == Some(lo) => Bool,
            (Op::Forall(_), [Bool]) if variable.is_some() => Bool,
            (Op::Leaf, [Real]) | (Op::Node(_), [Term] | [Term, Term]) | (Op::First | Op::Second, [Term]) => Term,
            (Op::NameOf, [Term]) => Real,
            _ => return None,
        };
        sort.check().is_ok().then_some(sort)
    }

    /// The named thread whose location or local this operator reads.
    pub fn thread(&self) -> Option<ThreadId> {
        if let Op::At(thread, _) | Op::Var(Scope::Thread(thread), _) = self { Some(*thread) } else { None }
    }

    /// The variable that this operator binds.
    pub fn binder(&self) -> Option<VarId> {
        if let Op::Forall(var) | Op::ForallIn(var) = self { Some(*var) } else { None }
    }

    /// The variable that this operator reads or binds.
    pub fn variable(&self) -> Option<VarId> {
        if let Op::Var(_, var) = self { Some(*var) } else { self.binder() }
    }
}
