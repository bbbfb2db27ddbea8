//! What names and type expressions stand for.

use rustc_hash::FxHashMap;
use tribunal_ir::{IBig, Scope, VarId, Variable};
use tribunal_syntax::{Diagnostic, Interval, Token};

use super::Builder;
use super::step::Mode;
use crate::Result;
use crate::ast::{Expr, Extent, TypeExpr};
use crate::types::{Type, Typed};

#[derive(Clone)]
pub enum Binding {
    /// A constant, a quantified variable, or something that a contract names.
    Value(Typed),
    /// A constant with no type, which adopts one as a literal does.
    Literal(IBig),
    Variable(Slot),
    /// The variable of a `for`, with its bounds inside the body.
    Counter(Slot, Interval),
}

#[derive(Clone)]
pub struct Slot {
    pub var: VarId,
    pub ty: Type,
    pub storage: Storage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// With the offset from which top-level statements may use it.
    Global(usize),
    Parameter,
    Local,
    /// It lives within one step, and is no part of any state.
    Scratch,
}

impl Storage {
    pub fn scope(self) -> Scope {
        if matches!(self, Storage::Global(_)) { Scope::Shared } else { Scope::Mover(0) }
    }
}

/// The local names in scope.
#[derive(Default)]
pub struct Scopes<'a> {
    visible: FxHashMap<&'a str, Vec<Binding>>,
    /// In order of declaration, each with the slot to reset when it goes out of scope.
    declared: Vec<(&'a str, Option<Slot>)>,
    /// Top-level statements see only the globals above them.
    pub top_level: bool,
}

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> usize {
        self.declared.len()
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding) {
        let slot = match &binding {
            Binding::Variable(slot) | Binding::Counter(slot, _) if slot.storage == Storage::Local => Some(slot.clone()),
            _ => None,
        };
        self.declared.push((name, slot));
        self.visible.entry(name).or_default().push(binding);
    }

    pub fn close(&mut self, depth: usize) {
        for (name, _) in self.declared.drain(depth..) {
            self.visible.entry(name).or_default().pop();
        }
    }

    pub fn names_above(&self, depth: usize) -> impl Iterator<Item = &'a str> {
        self.declared.iter().skip(depth).filter(|(_, slot)| slot.is_some()).map(|(name, _)| *name)
    }

    pub fn locals_above(&self, depth: usize) -> impl Iterator<Item = &Slot> {
        self.declared.iter().skip(depth).filter_map(|(_, slot)| slot.as_ref())
    }
}

const MAX_TOTAL_CELLS: u64 = 1 << 23;

impl<'a> Builder<'a> {
    pub(super) fn lookup(&self, name: Token) -> Result<Binding> {
        let local = self.scopes.visible.get(name.text).and_then(|bindings| bindings.last());
        match local.or_else(|| self.globals.get(name.text)) {
            Some(Binding::Variable(Slot { storage: Storage::Global(from), .. }))
                if self.scopes.top_level && name.start < *from =>
            {
                Err(name.error(format!("`{}` is used before its declaration", name.text)))
            }
            Some(binding) => Ok(binding.clone()),
            None if name.text == "result" => Err(name.error("`result` needs an `ensures` and a result type")),
            None => Err(name.error(format!("there is no variable or constant `{}` here", name.text))),
        }
    }

    pub(super) fn assignable(&self, name: Token) -> Result<Slot> {
        match self.lookup(name)? {
            Binding::Variable(slot) if self.step.mode == Mode::Pure && slot.storage != Storage::Scratch => {
                Err(self.impure(&name.range(), "assign a global"))
            }
            Binding::Variable(slot) => Ok(slot),
            Binding::Counter(..) => Err(name.error(format!("only its loop assigns `{}`", name.text))),
            _ => Err(name.error(format!("`{}` is a constant", name.text))),
        }
    }

    pub(super) fn add_variable(&mut self, name: &str, ty: &Type, extent: &Extent) -> Result<VarId> {
        let signed = ty.word().is_some_and(|word| word.signed);
        let declared = self.model.terms.try_declare(Variable { name: name.to_owned(), sort: ty.sort(), signed });
        declared.map_err(|error| Diagnostic::at(extent.clone(), error.to_string()))
    }

    /// A variable of the model, or of the current procedure, that no name is bound to yet.
    pub(super) fn add_slot(&mut self, name: &'a str, ty: Type, storage: Storage, extent: &Extent) -> Result<Slot> {
        let slot = Slot { var: self.add_variable(name, &ty, extent)?, ty, storage };
        match storage {
            Storage::Scratch => return Ok(slot),
            Storage::Global(_) => self.model.globals.push(slot.var),
            Storage::Parameter | Storage::Local => {
                self.model.procedures[self.frame.procedure].locals.push(slot.var);
                self.contents[self.frame.procedure].locals.push((name, slot.clone()));
            }
        }
        self.cells += slot.ty.cells();
        if self.cells > MAX_TOTAL_CELLS {
            let message = format!("all variables together have at most {MAX_TOTAL_CELLS} cells");
            return Err(Diagnostic::at(extent.clone(), message));
        }
        self.model.declarations.push((slot.var, self.span(extent)));
        Ok(slot)
    }

    pub(super) fn resolve(&mut self, ty: &'a TypeExpr<'a>) -> Result<Type> {
        match ty {
            TypeExpr::Named(ty) => Ok(ty.clone()),
            TypeExpr::Range(ends) => {
                let range = Type::Range(self.constant_number(&ends[0])?, self.constant_number(&ends[1])?);
                checked(range, &(ends[0].extent.start..ends[1].extent.end))
            }
            TypeExpr::Array(extent, element, length) => {
                let element = self.nested(extent, |this| this.resolve(element))?;
                self.array_type(element, length.as_deref(), extent)
            }
        }
    }

    pub(super) fn array_type(&mut self, element: Type, length: Option<&'a Expr<'a>>, extent: &Extent) -> Result<Type> {
        let length = length.map(|length| self.constant_number(length)).transpose()?;
        let length = length.map(|n| u32::try_from(n).map_err(|_| format!("an array cannot have {n} cells")));
        let length = length.transpose().map_err(|message| Diagnostic::at(extent.clone(), message))?;
        checked(Type::array(element, length), extent)
    }

    fn constant_number(&mut self, expr: &'a Expr<'a>) -> Result<i64> {
        let value = self.constant(expr, None)?;
        let number = self.integer(&value, &expr.extent)?;
        let value = self.model.terms.as_const(number.term).and_then(|value| i64::try_from(value.as_int()?).ok());
        value.ok_or_else(|| Diagnostic::at(expr.extent.clone(), "this must be a constant that fits in an `i64`"))
    }

    pub(super) fn constant(&mut self, expr: &'a Expr<'a>, ty: Option<&Type>) -> Result<Typed> {
        let partial = self.first_partial;
        let (value, step) = self.apart(Mode::Pure, |this| this.value_for(expr, ty))?;
        self.first_partial = partial;
        match step.first_error() {
            _ if !self.is_closed(value.term) => Err(Diagnostic::at(expr.extent.clone(), "this must be a constant")),
            Some(cause) => Err(Diagnostic::at(expr.extent.clone(), format!("{cause} in a constant"))),
            None => Ok(value),
        }
    }
}

pub fn checked(ty: Type, extent: &Extent) -> Result<Type> {
    ty.sort().check().map(|()| ty).map_err(|problem| Diagnostic::at(extent.clone(), problem))
}
