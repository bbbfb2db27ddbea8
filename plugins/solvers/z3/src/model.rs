//! Values from Z3's models.

use std::ffi::CStr;

use tribunal_adapter::{Result, array, error, number, tree};
use tribunal_ir::{Sort, Value};
use z3::Context;
use z3::ast::{Ast, Dynamic};
use z3_sys::*;

use crate::engine::made;
use crate::terms::{constant, wrap};

/// An array that Z3 gives as a function is read cell by cell if it has no more than this.
const LISTED_CELLS: u64 = 1 << 12;

pub struct Model {
    model: Z3_model,
    context: Context,
}

impl Model {
    /// # Safety
    /// The solver is alive and of this context.
    pub unsafe fn of(context: &Context, solver: Z3_solver) -> Result<Model> {
        // SAFETY: the model is counted before the next call.
        unsafe {
            let model = made(context, Z3_solver_get_model(context.get_z3_context(), solver))?;
            Z3_model_inc_ref(context.get_z3_context(), model);
            Ok(Model { model, context: context.clone() })
        }
    }

    pub fn value(&self, term: &Dynamic, sort: &Sort) -> Result<Value> {
        let value = self.numeral_of(term).map_or_else(|| self.evaluate(term), Ok)?;
        let (raw, ast) = (self.context.get_z3_context(), value.get_z3_ast());
        // SAFETY: the value is alive and of this context, and its digits are read before the next call.
        unsafe {
            match sort {
                Sort::Array { index, element } => self.array(value, index, element),
                Sort::Term => self.tree(&value),
                Sort::Bool if let truth @ (Z3_L_TRUE | Z3_L_FALSE) = Z3_get_bool_value(raw, ast) => {
                    Ok(Value::Bool(truth == Z3_L_TRUE))
                }
                _ if Z3_is_numeral_ast(raw, ast) => {
                    let mut small = 0;
                    if *sort == Sort::Int && Z3_get_numeral_int64(raw, ast, &mut small) {
                        return Ok(Value::int(small));
                    }
                    number(&CStr::from_ptr(Z3_get_numeral_string(raw, ast)).to_string_lossy(), sort)
                }
                _ => Err(error(format!("the model has no plain value of sort {sort}"))),
            }
        }
    }

    /// The number that the model lists for a variable. Looking it up is far quicker than evaluating.
    fn numeral_of(&self, term: &Dynamic) -> Option<Dynamic> {
        let raw = self.context.get_z3_context();
        // SAFETY: the model and the term are alive and of this context, and the term keeps its declaration alive.
        unsafe {
            let app = Z3_to_app(raw, term.is_const().then_some(term)?.get_z3_ast())?;
            let listed = Z3_model_get_const_interp(raw, self.model, Z3_get_app_decl(raw, app)?)?;
            Z3_is_numeral_ast(raw, listed).then(|| Dynamic::wrap(&self.context, listed))
        }
    }

    fn evaluate(&self, term: &Dynamic) -> Result<Dynamic> {
        let mut value = term.get_z3_ast();
        // SAFETY: the model and the term are alive and of this context, and the value is used only on success.
        unsafe {
            let done = Z3_model_eval(self.context.get_z3_context(), self.model, value, true, &mut value);
            wrap(&self.context, done.then_some(value))
        }
    }

    fn tree(&self, value: &Dynamic) -> Result<Value> {
        match &value.children()[..] {
            [name] => tree(&[self.value(name, &Sort::Real)?]),
            [symbol, first, second] => tree(&[self.value(symbol, &Sort::Int)?, self.tree(first)?, self.tree(second)?]),
            _ => tree(&[]),
        }
    }

    fn array(&self, mut value: Dynamic, index: &Sort, element: &Sort) -> Result<Value> {
        let mut writes = Vec::new();
        loop {
            let kind = value.safe_decl().ok().map(|operator| operator.kind());
            let children = if kind.is_some() { value.children() } else { Vec::new() };
            value = match (kind, &children[..]) {
                (Some(DeclKind::ConstArray), [default]) => {
                    return Ok(array(index, self.value(default, element)?, writes));
                }
                (Some(DeclKind::Store), [earlier, at, cell]) => {
                    writes.push((self.value(at, index)?, self.value(cell, element)?));
                    earlier.clone()
                }
                _ => break,
            };
        }
        let size = index.size().filter(|size| *size <= LISTED_CELLS);
        for position in 0..size.ok_or_else(|| error("the model has an array that is no default with exceptions"))? {
            let at = constant(&self.context, &index.member(position))?;
            let raw = self.context.get_z3_context();
            // SAFETY: both terms are alive and of this context.
            let cell = unsafe { wrap(&self.context, Z3_mk_select(raw, value.get_z3_ast(), at.get_z3_ast()))? };
            writes.push((index.member(position), self.value(&cell, element)?));
        }
        Ok(array(index, element.default_value(), writes))
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference taken in `of`, while the context is alive.
        unsafe { Z3_model_dec_ref(self.context.get_z3_context(), self.model) };
    }
}
