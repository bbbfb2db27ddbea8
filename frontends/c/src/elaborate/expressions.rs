//! Expressions as places and values, and the loads, stores and conversions between them.

use lang_c::ast::{BlockItem, Expression, MemberExpression, MemberOperator, Statement, UnaryOperator};
use lang_c::span::Node;
use tribunal_ir::IBig;

use super::{Elaborator, Meaning, fault};
use crate::Result;
use crate::code::{Instruction, Stop, Storage};
use crate::expr::{Expr, Kind, Place, Route};
use crate::types::{Integer, Length, Type};

/// A record with more scalars than this is not copied.
const MAX_COPIED: usize = 512;

pub enum Operand {
    Place(Place),
    Value(Expr),
}

impl<'a> Elaborator<'a> {
    pub(super) fn operand(&mut self, written: &'a Node<Expression>) -> Result<Operand> {
        self.nested(written, |this| this.own_operand(written))
    }

    fn own_operand(&mut self, written: &'a Node<Expression>) -> Result<Operand> {
        let size = Type::Integer(self.code.address(false));
        Ok(Operand::Value(match &written.node {
            Expression::Identifier(name) => return self.named(&name.node.name, written),
            Expression::StringLiteral(text) => return self.string(text).map(Operand::Place),
            Expression::Member(member) => return self.member(&member.node).map(Operand::Place),
            Expression::UnaryOperator(unary) => return self.unary(&unary.node),
            Expression::BinaryOperator(binary) => return self.binary(&binary.node),
            Expression::CompoundLiteral(literal) => {
                let ty = self.type_name(&literal.node.type_name)?;
                let variable = self.variable("(literal)", ty, Storage::Automatic, super::extent_of(literal));
                self.emit(Instruction::Declare { variable, is_zeroed: true });
                let length = self.fill(self.place_of(variable), &literal.node.initializer_list)?;
                if let Type::Array(_, open @ Length::Unknown) = &mut self.code.variables[variable].ty {
                    *open = Length::Fixed(length);
                }
                return Ok(Operand::Place(self.place_of(variable)));
            }
            Expression::Constant(literal) => self.literal(literal)?,
            Expression::Call(call) => self.call(&call.node, &Type::Void, false)?,
            Expression::Conditional(conditional) => self.conditional(&conditional.node)?,
            Expression::Cast(cast) => {
                let ty = self.type_name(&cast.node.type_name)?;
                self.value_as(&cast.node.expression, &ty)?
            }
            Expression::SizeOfTy(of) => self.type_name(&of.node.0).map(|ty| self.size_of(&ty))?,
            Expression::SizeOfVal(of) => self.type_of(&of.node.0).map(|ty| self.size_of(&ty))?,
            Expression::Comma(parts) => {
                let (last, earlier) = parts.split_last().expect("a comma has operands");
                earlier.iter().try_for_each(|part| self.effects(part))?;
                self.value(last)?
            }
            Expression::Statement(statement) => self.scoped(|this| this.statement_value(statement))?,
            Expression::AlignOf(_) | Expression::OffsetOf(_) => self.unknown_number("an alignment or an offset", size),
            Expression::VaArg(_) => self.cut("`va_arg`", Type::Unmodelled("`va_arg`", None)),
            Expression::GenericSelection(_) => self.cut("`_Generic`", Type::Unmodelled("`_Generic`", None)),
        }))
    }

    fn named(&mut self, name: &str, written: &Node<Expression>) -> Result<Operand> {
        Ok(match self.find(name) {
            Some(Meaning::Variable(variable)) => {
                self.use_variable(variable);
                Operand::Place(self.place_of(variable))
            }
            Some(Meaning::Function(id)) => {
                self.use_function(id);
                Operand::Value(Expr::new(self.declared[id].ty.clone().pointer(), Kind::Function(id)))
            }
            Some(Meaning::Constant(value)) => Operand::Value(value),
            None if ["__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"].contains(&name) => {
                Operand::Value(self.cut("the name of a function", Type::Integer(Integer::CHAR).pointer()))
            }
            _ => return Err(fault(written, format!("`{name}` is not declared"))),
        })
    }

    fn member(&mut self, MemberExpression { operator, expression, identifier }: &'a MemberExpression) -> Result<Place> {
        let mut whole = match (&operator.node, self.operand(expression)?) {
            (MemberOperator::Direct, Operand::Place(place)) => place,
            (MemberOperator::Direct, Operand::Value(value)) => match &*value.kind {
                Kind::Load(place) => place.clone(),
                _ => self.temporary(value.ty),
            },
            (MemberOperator::Indirect, pointer) => Place::behind(self.loaded(pointer)),
        };
        if let Type::Unmodelled(..) | Type::Mutex(_) = whole.ty {
            return Ok(self.temporary(Type::Unmodelled("a member of this type", None)));
        }
        let name = &identifier.node.name;
        let path =
            self.path_to(&whole.ty, name).ok_or_else(|| fault(identifier, format!("there is no member `{name}`")))?;
        for (position, ty) in path {
            whole = if self.code.fields(&whole.ty).is_empty() {
                self.cut("a union", Type::Void);
                self.temporary(ty)
            } else {
                Place::new(ty, Route::Member(whole, position))
            };
        }
        Ok(whole)
    }

    /// Through the members that have no name.
    fn path_to(&self, ty: &Type, name: &str) -> Option<Vec<(usize, Type)>> {
        let Type::Record(id) = ty else { return None };
        self.code.records[*id].fields.iter().enumerate().find_map(|(position, (own, ty))| {
            let rest = if own.is_empty() { self.path_to(ty, name)? } else { (own == name).then(Vec::new)? };
            Some([(position, ty.clone())].into_iter().chain(rest).collect())
        })
    }

    fn statement_value(&mut self, statement: &'a Node<Statement>) -> Result<Expr> {
        let outer = self.frame.extent.clone();
        let value = match &statement.node {
            Statement::Compound(items)
                if let Some((last, earlier)) = items.split_last()
                    && let BlockItem::Statement(Node { node: Statement::Expression(Some(value)), .. }) = &last.node =>
            {
                self.block(earlier)?;
                self.value(value).map(|value| self.saved(value))?
            }
            _ => self.statement(statement).map(|()| Expr::zero(Type::Void))?,
        };
        self.frame.extent = outer;
        Ok(value)
    }

    /// It is not evaluated.
    pub(super) fn type_of(&mut self, written: &'a Node<Expression>) -> Result<Type> {
        let known = self.code.variables.len();
        let (operand, lines) = self.apart(|this| this.operand(written))?;
        let (Operand::Place(Place { ty, .. }) | Operand::Value(Expr { ty, .. })) = operand;
        let is_cut = lines.iter().any(|line| matches!(line.instruction, Instruction::Stop(Stop::Cut(_))));
        let is_unknown = is_cut || ty.variable_lengths().any(|length| length >= known);
        Ok(if is_unknown { Type::Unmodelled("a type that depends on what is not modelled", None) } else { ty })
    }

    pub(super) fn constant(&mut self, written: &'a Node<Expression>) -> Result<IBig> {
        let (value, lines) = self.apart(|this| this.value(written))?;
        let value = value.as_constant().filter(|_| lines.is_empty());
        value.cloned().ok_or_else(|| fault(written, "this is no integer constant that can be worked out"))
    }

    pub(super) fn place(&mut self, written: &'a Node<Expression>) -> Result<Place> {
        match self.operand(written)? {
            Operand::Place(place) => Ok(place),
            Operand::Value(value) if matches!(value.ty, Type::Unmodelled(..)) => Ok(self.temporary(value.ty)),
            Operand::Value(_) => Err(fault(written, "this is no object")),
        }
    }

    pub(super) fn value(&mut self, written: &'a Node<Expression>) -> Result<Expr> {
        self.operand(written).map(|operand| self.loaded(operand))
    }

    /// The type tells what an allocation is for.
    pub(super) fn value_as(&mut self, written: &'a Node<Expression>, ty: &Type) -> Result<Expr> {
        let value = match &written.node {
            Expression::Call(call) => self.nested(written, |this| this.call(&call.node, ty, false))?,
            _ => self.value(written)?,
        };
        self.convert(value, ty, written)
    }

    /// An integer or a pointer, of which it only matters whether it is zero.
    pub(super) fn condition(&mut self, written: &'a Node<Expression>) -> Result<Expr> {
        let value = match &written.node {
            Expression::Call(call) => self.nested(written, |this| this.call(&call.node, &Type::Void, true))?,
            Expression::UnaryOperator(unary) if unary.node.operator.node == UnaryOperator::Negate => {
                self.nested(written, |this| this.condition(&unary.node.operand))?.negated()
            }
            _ => self.value(written)?,
        };
        if value.ty.pointee().is_some() || value.ty.integer().is_some() {
            Ok(value)
        } else {
            self.convert(value, &Type::INT, written)
        }
    }

    /// Evaluates it, so that its errors count too.
    pub(super) fn effects(&mut self, written: &'a Node<Expression>) -> Result<()> {
        let value = self.value(written)?;
        self.discard(value);
        Ok(())
    }

    pub(super) fn discard(&mut self, value: Expr) {
        let is_plain = match &*value.kind {
            Kind::Load(place) => matches!(*place.route, Route::Variable(_)) || matches!(value.ty, Type::Record(_)),
            kind => matches!(kind, Kind::Function(_)),
        };
        if !is_plain {
            self.saved(value);
        }
    }

    pub(super) fn loaded(&mut self, operand: Operand) -> Expr {
        let place = match operand {
            Operand::Place(place) => place,
            Operand::Value(value) => return value,
        };
        match place.ty.clone() {
            Type::Array(element, _) => Expr::new(Type::Pointer(element), Kind::Address(place)),
            Type::Function(_) => place.address(),
            Type::Void => Expr::zero(Type::Void),
            Type::Unmodelled(what, _) => self.cut(what, place.ty),
            Type::Record(_) => place.load(),
            // Each access to what other threads may write is a step of its own.
            _ if self.splits_reads && self.is_exposed(&place) => {
                let copy = self.temporary(place.ty.clone());
                self.emit(Instruction::Assign(copy.clone(), place.load()));
                copy.load()
            }
            _ => place.load(),
        }
    }

    pub(super) fn convert<T>(&mut self, value: Expr, ty: &Type, written: &Node<T>) -> Result<Expr> {
        Ok(match (&value.ty, ty) {
            (_, Type::Void) => {
                self.discard(value);
                Expr::zero(Type::Void)
            }
            (Type::Unmodelled(..), _) => self.temporary(ty.clone()).load(),
            (_, Type::Unmodelled(what, _)) => self.cut(what, ty.clone()),
            (Type::Integer(_) | Type::Pointer(_), Type::Integer(_) | Type::Pointer(_)) => value.converted(ty),
            (from, to) if from == to => value,
            (_, Type::Record(id)) if self.code.records[*id].is_union => self.cut("a union", ty.clone()),
            _ => return Err(fault(written, "this is not of the type that is needed here")),
        })
    }

    /// The integers and pointers of a place, in order.
    pub(super) fn scalars(&mut self, place: Place) -> Vec<Place> {
        let may_be_missing = !super::order::coordinates(&place).is_empty();
        let (mut pending, mut found) = (vec![place], Vec::new());
        while let Some(place) = pending.pop() {
            match &place.ty {
                _ if found.len() + pending.len() > MAX_COPIED => {
                    self.cut("a copy of a record this large", Type::Void);
                    break;
                }
                Type::Integer(_) | Type::Pointer(_) | Type::Mutex(_) => found.push(place),
                Type::Array(element, Length::Fixed(length)) => {
                    let at = |index| Route::Element(place.clone(), Expr::constant(Integer::OFFSET, index));
                    let indices = (0..*length.min(&(MAX_COPIED as u64 + 1))).rev();
                    pending.extend(indices.map(|index| Place::new(Type::clone(element), at(index))));
                }
                // What is not modelled is never read either.
                ty => {
                    let fields = self.code.fields(ty).iter().enumerate().rev();
                    pending.extend(
                        fields.map(|(at, field)| Place::new(field.1.clone(), Route::Member(place.clone(), at))),
                    );
                }
            }
        }
        // No load or store would show whether the place exists.
        if found.is_empty() && may_be_missing {
            self.cut("an object with no integer or pointer in it", Type::Void);
        }
        found
    }

    /// The integers and pointers of a value.
    pub(super) fn parts(&mut self, value: Expr) -> Vec<Expr> {
        match (&value.ty, &*value.kind) {
            (Type::Integer(_) | Type::Pointer(_) | Type::Mutex(_), _) => vec![value],
            (Type::Record(_), Kind::Load(place)) => {
                self.scalars(place.clone()).into_iter().map(|part| self.loaded(Operand::Place(part))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The value has the place's type.
    pub(super) fn store(&mut self, place: Place, value: Expr) {
        // A store may change where the next one goes.
        let is_indirect = matches!(place.ty, Type::Record(_)) && !matches!(*place.route, Route::Variable(_));
        let (mut values, mut place) = (self.parts(value), place);
        if is_indirect {
            values = values.into_iter().map(|value| self.saved(value)).collect();
            place = self.pinned(&place);
        }
        for (place, value) in self.scalars(place).into_iter().zip(values) {
            self.emit(Instruction::Assign(place, value));
        }
    }

    /// The same place, whatever is stored later.
    pub(super) fn pinned(&mut self, place: &Place) -> Place {
        let route = match &*place.route {
            Route::Variable(_) => return place.clone(),
            Route::Pointee(pointer) => Route::Pointee(self.saved(pointer.clone())),
            Route::Member(whole, position) => Route::Member(self.pinned(whole), *position),
            Route::Element(whole, index) => Route::Element(self.pinned(whole), self.saved(index.clone())),
        };
        Place::new(place.ty.clone(), route)
    }
}
