//! Expressions with no side effects. Those of constants are folded, unless their behaviour is undefined.

use std::rc::Rc;

use tribunal_ir::IBig;

use crate::code::{FunctionId, VariableId};
use crate::types::{Integer, Length, Type};

#[derive(Clone)]
pub struct Expr {
    pub ty: Type,
    pub kind: Rc<Kind>,
}

pub enum Kind {
    /// For a pointer, null. For what is neither that nor an integer, it stands for nothing.
    Constant(IBig),
    Load(Place),
    Address(Place),
    Function(FunctionId),
    /// Between integers and pointers.
    Convert(Expr),
    /// Both operands have one type, except in a shift. Pointers are only compared or subtracted.
    Binary(Operator, Expr, Expr),
    /// Only one branch is evaluated.
    Choose(Expr, Expr, Expr),
    /// A pointer, and how many of what it points to further on.
    Offset(Expr, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    Less,
}

#[derive(Clone)]
pub struct Place {
    pub ty: Type,
    pub route: Rc<Route>,
}

pub enum Route {
    Variable(VariableId),
    Pointee(Expr),
    Member(Place, usize),
    Element(Place, Expr),
}

impl Expr {
    pub fn new(ty: Type, kind: Kind) -> Expr {
        Expr { ty, kind: Rc::new(kind) }
    }

    pub fn constant(ty: Integer, value: impl Into<IBig>) -> Expr {
        Expr::new(Type::Integer(ty), Kind::Constant(ty.convert(value.into())))
    }

    pub fn int(value: i32) -> Expr {
        Expr::constant(Integer::INT, value)
    }

    pub fn zero(ty: Type) -> Expr {
        Expr::new(ty, Kind::Constant(IBig::ZERO))
    }

    pub fn as_constant(&self) -> Option<&IBig> {
        match (&*self.kind, &self.ty) {
            (Kind::Constant(value), Type::Integer(_) | Type::Pointer(_)) => Some(value),
            _ => None,
        }
    }

    /// Of an integer or a pointer, to either.
    pub fn converted(self, ty: &Type) -> Expr {
        match (self.as_constant(), ty.integer()) {
            _ if self.ty == *ty => self,
            (Some(value), Some(integer)) => Expr::new(ty.clone(), Kind::Constant(integer.convert(value.clone()))),
            (Some(value), None) if value.is_zero() => Expr::zero(ty.clone()),
            (_, Some(integer)) if integer.is_bool && !matches!(self.ty.integer(), Some(Integer::BOOL)) => {
                Expr::new(ty.clone(), Kind::Convert(self.truth()))
            }
            _ => Expr::new(ty.clone(), Kind::Convert(self)),
        }
    }

    pub fn binary(operator: Operator, left: Expr, right: Expr) -> Expr {
        let ty = match operator {
            Operator::Equal | Operator::Less => Type::INT,
            _ if left.ty.pointee().is_some() => Type::OFFSET,
            _ => left.ty.clone(),
        };
        let constants = left.as_constant().zip(right.as_constant()).zip(ty.integer());
        let folded = constants.and_then(|((a, b), ty)| operator.fold(ty, a, b));
        Expr::new(ty, folded.map_or(Kind::Binary(operator, left, right), Kind::Constant))
    }

    pub fn choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        match condition.as_constant() {
            Some(value) if value.is_zero() => otherwise,
            Some(_) => then,
            None => Expr::new(then.ty.clone(), Kind::Choose(condition, then, otherwise)),
        }
    }

    /// C's `!`.
    pub fn negated(self) -> Expr {
        let zero = Expr::zero(self.ty.clone());
        Expr::binary(Operator::Equal, self, zero)
    }

    pub fn truth(self) -> Expr {
        self.negated().negated()
    }

    /// How many cells a value of the type has. `None` for an array of unknown length.
    pub fn cells(ty: &Type) -> Option<Expr> {
        let Type::Array(element, length) = ty else { return Some(Expr::constant(Integer::OFFSET, 1)) };
        Some(Expr::binary(Operator::Multiply, Expr::length(*length)?, Expr::cells(element)?))
    }

    pub fn length(length: Length) -> Option<Expr> {
        match length {
            Length::Fixed(length) => Some(Expr::constant(Integer::OFFSET, length)),
            Length::Variable(id) => Some(Place::new(Type::OFFSET, Route::Variable(id)).load()),
            Length::Unknown => None,
        }
    }

    /// Passes over conversions from one pointer type to another.
    pub fn uncast(&self) -> &Expr {
        match &*self.kind {
            Kind::Convert(inner) if self.ty.pointee().is_some() && inner.ty.pointee().is_some() => inner.uncast(),
            _ => self,
        }
    }
}

impl Operator {
    fn fold(self, ty: Integer, a: &IBig, b: &IBig) -> Option<IBig> {
        let shift = || usize::try_from(b).ok().filter(|count| *count < ty.bits as usize);
        let exact = match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide | Operator::Remainder if b.is_zero() || !ty.contains(&(a / b)) => return None,
            Operator::Divide => a / b,
            Operator::Remainder => a % b,
            Operator::ShiftLeft => ty.convert(a << shift()?),
            Operator::ShiftRight => a >> shift()?,
            Operator::And => a & b,
            Operator::Or => a | b,
            Operator::Xor => a ^ b,
            Operator::Equal => u8::from(a == b).into(),
            Operator::Less => u8::from(a < b).into(),
        };
        (!ty.signed || ty.contains(&exact)).then(|| ty.convert(exact))
    }
}

impl Place {
    pub fn new(ty: Type, route: Route) -> Place {
        Place { ty, route: Rc::new(route) }
    }

    /// What a pointer of a pointer type points to.
    pub fn behind(pointer: Expr) -> Place {
        let ty = pointer.ty.pointee().cloned().unwrap_or(Type::Void);
        match &*pointer.uncast().kind {
            Kind::Address(place) if place.ty == ty => place.clone(),
            _ => Place::new(ty, Route::Pointee(pointer)),
        }
    }

    pub fn load(self) -> Expr {
        Expr::new(self.ty.clone(), Kind::Load(self))
    }

    pub fn address(self) -> Expr {
        match &*self.route {
            Route::Pointee(pointer) => pointer.clone(),
            _ => Expr::new(self.ty.clone().pointer(), Kind::Address(self)),
        }
    }

    /// The variable that it is part of, unless a pointer leads to it.
    pub fn root(&self) -> Option<VariableId> {
        match &*self.route {
            Route::Variable(id) => Some(*id),
            Route::Pointee(_) => None,
            Route::Member(whole, _) | Route::Element(whole, _) => whole.root(),
        }
    }
}
