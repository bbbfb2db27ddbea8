//! Terms with function symbols, as the one datatype that stands for them in any model.
//!
//! A node has a number for its symbol and arity, and two arguments. With only one, the second is the leaf `bot`.
//! Any other node that a solver may think of behaves like one with a further symbol.

use dashu_int::{IBig, UBig};

use crate::{Op, Sort, Value};

pub const DECLARATION: &str =
    "(declare-datatypes ((Term 0)) (((leaf (name Real)) (node (symbol Int) (first Term) (second Term)))))";

pub fn code(symbol: &str, arity: usize) -> IBig {
    UBig::from_be_bytes(&[&[arity as u8], symbol.as_bytes()].concat()).into()
}

/// The value of a solver's node.
pub fn node(code: IBig, arguments: [Value; 2]) -> Value {
    let bytes = UBig::try_from(code.clone()).map(|code| code.to_be_bytes()).unwrap_or_default();
    let (symbol, arity) = match bytes.split_first().map(|(arity, text)| (arity, str::from_utf8(text))) {
        Some((1, Ok(symbol))) if arguments[1] == Sort::Term.default_value() => (symbol.into(), 1),
        Some((2, Ok(symbol))) => (symbol.into(), 2),
        _ => (format!("?{code}"), 2),
    };
    Op::Node(symbol.into()).compute(&arguments[..arity]).expect("a node takes any arguments")
}
