//! Lowered terms as Z3's.

use std::ffi::CString;

use tribunal_adapter::{Result, error};
use tribunal_ir::{Id, Op, Sort, TermId, Terms, Value, VarId};
use z3::Context;
use z3::ast::{Ast, Bool, Dynamic};
use z3_sys::*;

use crate::engine::made;
use crate::trees;

type Binary = unsafe extern "C" fn(Z3_context, Z3_ast, Z3_ast) -> Option<Z3_ast>;

pub fn build(context: &Context, terms: &Terms, term: TermId, operands: &[Dynamic]) -> Result<Dynamic> {
    let raw = context.get_z3_context();
    let asts: Vec<Z3_ast> = operands.iter().map(Ast::get_z3_ast).collect();
    let (count, list) = (asts.len() as u32, asts.as_ptr());
    // SAFETY: the operands are alive and of this context, and the result is counted before the next call.
    unsafe {
        let ast = match (terms.op(term), &asts[..]) {
            (Op::Const(value), _) => return constant(context, value),
            (Op::Var(_, var), _) => return Ok(variable(terms, *var)),
            (Op::Forall(var), _) => {
                let body = operands[0].as_bool().ok_or_else(|| error("a quantifier needs a formula"))?;
                return Ok(z3::ast::forall_const(&[&variable(terms, *var)], &[], &body).into());
            }
            (Op::Fill(Sort::Array { index, .. }), &[cell]) => {
                let index = sort(index);
                return wrap(context, Z3_mk_const_array(raw, index.get_z3_sort(), cell));
            }
            (op @ (Op::Leaf | Op::NameOf | Op::Node(_) | Op::First | Op::Second), _) => {
                return Ok(trees::apply(op, operands));
            }
            (Op::And, _) => Z3_mk_and(raw, count, list),
            (Op::Or, _) => Z3_mk_or(raw, count, list),
            (Op::Add, _) => Z3_mk_add(raw, count, list),
            (Op::Sub, _) => Z3_mk_sub(raw, count, list),
            (Op::Mul, _) => Z3_mk_mul(raw, count, list),
            (Op::Not, &[a]) => Z3_mk_not(raw, a),
            (Op::Neg, &[a]) => Z3_mk_unary_minus(raw, a),
            (Op::BvNot, &[a]) => Z3_mk_bvnot(raw, a),
            (Op::BvNeg, &[a]) => Z3_mk_bvneg(raw, a),
            (Op::Extract { high, low }, &[a]) => Z3_mk_extract(raw, *high, *low, a),
            (Op::ZeroExtend(more), &[a]) => Z3_mk_zero_ext(raw, *more, a),
            (Op::SignExtend(more), &[a]) => Z3_mk_sign_ext(raw, *more, a),
            (Op::IntToBv(width), &[a]) => Z3_mk_int2bv(raw, *width, a),
            (Op::UnsignedToInt, &[a]) => Z3_mk_bv2int(raw, a, false),
            (Op::Ite, &[condition, then, otherwise]) => Z3_mk_ite(raw, condition, then, otherwise),
            (Op::Store, &[array, index, cell]) => Z3_mk_store(raw, array, index, cell),
            (op, &[a, b]) if let Some(make) = binary(op) => make(raw, a, b),
            (op, _) => return Err(error(format!("{op:?} was not lowered"))),
        };
        wrap(context, ast)
    }
}

fn binary(op: &Op) -> Option<Binary> {
    Some(match op {
        Op::Eq => Z3_mk_eq,
        Op::Lt => Z3_mk_lt,
        Op::Le => Z3_mk_le,
        Op::Div => Z3_mk_div,
        Op::Mod => Z3_mk_mod,
        Op::BvAnd => Z3_mk_bvand,
        Op::BvOr => Z3_mk_bvor,
        Op::BvXor => Z3_mk_bvxor,
        Op::BvAdd => Z3_mk_bvadd,
        Op::BvSub => Z3_mk_bvsub,
        Op::BvMul => Z3_mk_bvmul,
        Op::BvUdiv => Z3_mk_bvudiv,
        Op::BvUrem => Z3_mk_bvurem,
        Op::BvSdiv => Z3_mk_bvsdiv,
        Op::BvSrem => Z3_mk_bvsrem,
        Op::BvShl => Z3_mk_bvshl,
        Op::BvLshr => Z3_mk_bvlshr,
        Op::BvAshr => Z3_mk_bvashr,
        Op::BvUlt => Z3_mk_bvult,
        Op::BvUle => Z3_mk_bvule,
        Op::BvSlt => Z3_mk_bvslt,
        Op::BvSle => Z3_mk_bvsle,
        Op::Concat => Z3_mk_concat,
        Op::Select => Z3_mk_select,
        _ => return None,
    })
}

/// # Safety
/// `ast` is what the last call in this context returned.
pub unsafe fn wrap(context: &Context, ast: Option<Z3_ast>) -> Result<Dynamic> {
    // SAFETY: Z3 keeps its last result alive.
    Ok(unsafe { Dynamic::wrap(context, made(context, ast)?) })
}

pub fn constant(context: &Context, value: &Value) -> Result<Dynamic> {
    if let Value::Bool(truth) = value {
        return Ok(Bool::from_bool(*truth).into());
    }
    let (digits, sort) = (CString::new(value.to_string()).map_err(error)?, sort(&value.sort()));
    // SAFETY: the text and the sort outlive the call.
    unsafe { wrap(context, Z3_mk_numeral(context.get_z3_context(), digits.as_ptr(), sort.get_z3_sort())) }
}

fn variable(terms: &Terms, var: VarId) -> Dynamic {
    Dynamic::new_const(format!("v{}", var.index()), &sort(&terms.variable(var).sort))
}

fn sort(of: &Sort) -> z3::Sort {
    match of {
        Sort::Bool => z3::Sort::bool(),
        Sort::Int | Sort::Range { .. } => z3::Sort::int(),
        Sort::Name | Sort::Real => z3::Sort::real(),
        Sort::Term => trees::sort(),
        Sort::BitVec(width) => z3::Sort::bitvector(*width),
        Sort::Vector { element, .. } => z3::Sort::array(&z3::Sort::int(), &sort(element)),
        Sort::Array { index, element } => z3::Sort::array(&sort(index), &sort(element)),
    }
}
