//! Initialisers, with braces left out and designators. What they do not name is zero already.

use std::rc::Rc;

use lang_c::ast::{Constant, Designator, Expression, Initializer, InitializerListItem};
use lang_c::span::Node;

use super::{Elaborator, fault};
use crate::Result;
use crate::code::VariableId;
use crate::expr::{Expr, Place, Route};
use crate::types::{Integer, Length, Type};

/// The aggregates from the one in braces inwards, each with the position of the part at hand.
type Cursor = Vec<(Place, u64)>;

impl<'a> Elaborator<'a> {
    /// An array of unknown length gets its length.
    pub(super) fn initialise(&mut self, variable: VariableId, initialiser: &'a Node<Initializer>) -> Result<()> {
        let length = match &initialiser.node {
            Initializer::List(items) => self.fill(self.place_of(variable), items)?,
            Initializer::Expression(value) => self.set(self.place_of(variable), value)?,
        };
        if let Type::Array(_, open @ Length::Unknown) = &mut self.code.variables[variable].ty {
            *open = Length::Fixed(length);
        }
        Ok(())
    }

    /// Gives how many elements a string has.
    fn set(&mut self, place: Place, written: &'a Node<Expression>) -> Result<u64> {
        let (Type::Array(_, length), Expression::StringLiteral(text)) = (&place.ty, &written.node) else {
            let is_zero = matches!(&written.node, Expression::Constant(it) if matches!(&it.node, Constant::Integer(it) if &*it.number == "0"));
            if is_zero && !matches!(place.ty, Type::Integer(_) | Type::Pointer(_)) {
                return Ok(1);
            }
            let value = self.value_as(written, &place.ty)?;
            self.store(place, value);
            return Ok(1);
        };
        let (bytes, room) = (self.string_bytes(text)?, if let Length::Fixed(room) = length { *room } else { u64::MAX });
        for (position, byte) in (0..room).zip(&bytes) {
            let cell = self.part(&place, position).ok_or_else(|| fault(written, "this string does not fit"))?;
            let value = self.convert(Expr::constant(Integer::CHAR, *byte), &cell.ty, written)?;
            self.store(cell, value);
        }
        Ok(bytes.len() as u64 + 1)
    }

    fn part(&self, whole: &Place, position: u64) -> Option<Place> {
        Some(match &whole.ty {
            Type::Array(_, Length::Fixed(length)) if position >= *length => return None,
            Type::Array(element, _) => Place::new(
                Rc::unwrap_or_clone(element.clone()),
                Route::Element(whole.clone(), Expr::constant(Integer::OFFSET, position)),
            ),
            ty => Place::new(
                self.code.fields(ty).get(position as usize)?.1.clone(),
                Route::Member(whole.clone(), position as usize),
            ),
        })
    }

    fn is_aggregate(&self, ty: &Type) -> bool {
        matches!(ty, Type::Array(..)) || !self.code.fields(ty).is_empty()
    }

    /// Gives one more than the greatest position that it fills.
    pub(super) fn fill(&mut self, whole: Place, items: &'a [Node<InitializerListItem>]) -> Result<u64> {
        match (&whole.ty, items.first().map(|item| &item.node.initializer.node)) {
            (Type::Array(element, _), Some(Initializer::Expression(text)))
                if element.integer().is_some() && matches!(text.node, Expression::StringLiteral(_)) =>
            {
                return self.set(whole, text);
            }
            (ty, _) if self.is_aggregate(ty) => {}
            (Type::Integer(_) | Type::Pointer(_), Some(Initializer::Expression(value))) => {
                return self.set(whole, value);
            }
            _ => return self.only_zeros(items).map(|()| 1),
        }
        let (mut cursor, mut length) = (vec![(whole, 0)], 0);
        for item in items {
            self.designate(&mut cursor, &item.node.designation)?;
            while cursor.len() > 1 && self.at(&cursor).is_none() {
                cursor.pop();
                cursor.last_mut().expect("the whole is left").1 += 1;
            }
            let mut place = self.at(&cursor).ok_or_else(|| fault(item, "there are too many initial values"))?;
            // Braces or a string replace all that an earlier designator put there.
            let is_text = matches!(&item.node.initializer.node, Initializer::Expression(it) if matches!(it.node, Expression::StringLiteral(_)));
            let is_list = matches!(item.node.initializer.node, Initializer::List(_));
            if (is_list || is_text)
                && !item.node.designation.is_empty()
                && cursor[0].1 < length
                && self.is_aggregate(&place.ty)
            {
                self.scalars(place.clone()).into_iter().for_each(|part| self.store(part.clone(), Expr::zero(part.ty)));
            }
            match &item.node.initializer.node {
                Initializer::List(inner) => self.nested(item, |this| this.fill(place, inner))?,
                Initializer::Expression(value) => {
                    while self.is_aggregate(&place.ty) && !self.is_whole(&place.ty, value)? {
                        cursor.push((place, 0));
                        place = self.at(&cursor).ok_or_else(|| fault(item, "this has nothing to initialise"))?;
                    }
                    self.set(place, value)?
                }
            };
            length = length.max(cursor[0].1 + 1);
            cursor.last_mut().expect("the whole is left").1 += 1;
        }
        Ok(length)
    }

    fn at(&self, cursor: &Cursor) -> Option<Place> {
        cursor.last().and_then(|(whole, position)| self.part(whole, *position))
    }

    /// Whether the value is for all of the aggregate, and not for its first scalar.
    fn is_whole(&mut self, ty: &Type, value: &'a Node<Expression>) -> Result<bool> {
        Ok(match ty {
            Type::Array(element, _) => {
                element.integer().is_some() && matches!(value.node, Expression::StringLiteral(_))
            }
            _ => self.type_of(value)? == *ty,
        })
    }

    fn designate(&mut self, cursor: &mut Cursor, designators: &'a [Node<Designator>]) -> Result<()> {
        for (depth, designator) in designators.iter().enumerate() {
            let missing = || fault(designator, "there is no such part to initialise");
            if depth == 0 {
                cursor.truncate(1);
            } else {
                cursor.push((self.at(cursor).ok_or_else(missing)?, 0));
            }
            let (whole, _) = cursor.pop().expect("the whole is left");
            let position = match &designator.node {
                Designator::Index(index) => u64::try_from(self.constant(index)?).ok(),
                Designator::Member(name) => {
                    self.code.fields(&whole.ty).iter().position(|field| field.0 == name.node.name).map(|it| it as u64)
                }
                Designator::Range(_) => None,
            };
            let position = position.unwrap_or_else(|| {
                self.cut("this designator", Type::Void);
                0
            });
            cursor.push((whole, position));
        }
        Ok(())
    }

    /// For a mutex, a union and the like.
    fn only_zeros(&mut self, items: &'a [Node<InitializerListItem>]) -> Result<()> {
        for item in items {
            match &item.node.initializer.node {
                Initializer::List(inner) => self.nested(item, |this| this.only_zeros(inner))?,
                Initializer::Expression(value) if self.value(value)?.as_constant().is_some_and(|it| it.is_zero()) => {}
                Initializer::Expression(_) => _ = self.cut("this initial value", Type::Void),
            }
        }
        Ok(())
    }
}
