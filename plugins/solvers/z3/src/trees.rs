//! The datatype of terms with function symbols.

use tribunal_ir::Op;
use tribunal_ir::smtlib::trees::code;
use z3::ast::{Ast, Dynamic, Int, Real};
use z3::{DatatypeAccessor, DatatypeBuilder, DatatypeSort, Sort};

thread_local! {
    /// Of the thread's context, which every solver on it shares.
    static TERM: DatatypeSort = {
        let own = || DatatypeAccessor::datatype("Term");
        DatatypeBuilder::new("Term")
            .variant("leaf", vec![("name", DatatypeAccessor::sort(Sort::real()))])
            .variant("node", vec![("symbol", DatatypeAccessor::sort(Sort::int())), ("first", own()), ("second", own())])
            .finish()
    };
}

pub fn sort() -> Sort {
    TERM.with(|datatype| datatype.sort.clone())
}

pub fn apply(op: &Op, operands: &[Dynamic]) -> Dynamic {
    TERM.with(|DatatypeSort { variants, .. }| {
        let (leaf, node, first): (_, _, &dyn Ast) = (&variants[0], &variants[1], &operands[0]);
        match op {
            Op::Leaf => leaf.constructor.apply(&[first]),
            Op::NameOf => leaf.accessors[0].apply(&[first]),
            Op::Node(symbol) => {
                let number: Int = code(symbol, operands.len()).to_string().parse().expect("it is a numeral");
                let bot = || leaf.constructor.apply(&[&Real::from_rational(0, 1)]);
                node.constructor.apply(&[&number, first, &operands.get(1).cloned().unwrap_or_else(bot)])
            }
            _ => node.accessors[if *op == Op::First { 1 } else { 2 }].apply(&[first]),
        }
    })
}
