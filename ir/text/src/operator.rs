//! The words for the operators that carry no data.

use tribunal_core::Op;

/// `-` with one operand is [`Op::Neg`].
pub const OPERATORS: [(&str, Op); 44] = [
    ("not", Op::Not),
    ("and", Op::And),
    ("or", Op::Or),
    ("ite", Op::Ite),
    ("=", Op::Eq),
    ("<", Op::Lt),
    ("<=", Op::Le),
    ("+", Op::Add),
    ("-", Op::Sub),
    ("-", Op::Neg),
    ("*", Op::Mul),
    ("div", Op::Div),
    ("mod", Op::Mod),
    ("quot", Op::Quot),
    ("rem", Op::Rem),
    ("bvnot", Op::BvNot),
    ("bvneg", Op::BvNeg),
    ("bvand", Op::BvAnd),
    ("bvor", Op::BvOr),
    ("bvxor", Op::BvXor),
    ("bvadd", Op::BvAdd),
    ("bvsub", Op::BvSub),
    ("bvmul", Op::BvMul),
    ("bvudiv", Op::BvUdiv),
    ("bvurem", Op::BvUrem),
    ("bvsdiv", Op::BvSdiv),
    ("bvsrem", Op::BvSrem),
    ("bvshl", Op::BvShl),
    ("bvlshr", Op::BvLshr),
    ("bvashr", Op::BvAshr),
    ("bvult", Op::BvUlt),
    ("bvule", Op::BvUle),
    ("bvslt", Op::BvSlt),
    ("bvsle", Op::BvSle),
    ("concat", Op::Concat),
    ("ubv_to_int", Op::UnsignedToInt),
    ("sbv_to_int", Op::SignedToInt),
    ("select", Op::Select),
    ("store", Op::Store),
    ("vector", Op::Vector),
    ("leaf", Op::Leaf),
    ("name_of", Op::NameOf),
    ("first", Op::First),
    ("second", Op::Second),
];

pub fn word_for(op: &Op) -> &'static str {
    OPERATORS.iter().find(|(_, listed)| listed == op).expect("the operator carries no data").0
}
