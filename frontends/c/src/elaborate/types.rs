//! The types that specifiers and declarators spell, and their sizes.

use std::rc::Rc;

use lang_c::ast::*;
use lang_c::span::Node;

use super::{Elaborator, Meaning, fault};
use crate::Result;
use crate::code::{Instruction, Stop};
use crate::expr::{Expr, Operator};
use crate::types::{Integer, Layout, Length, Record, Signature, Type};

pub const FLOAT: &str = "floating point";

/// What the words before a declarator say.
#[derive(Default)]
pub struct Specifiers<'a> {
    types: Vec<&'a Node<TypeSpecifier>>,
    pub storage: Vec<&'a StorageClassSpecifier>,
    attributes: Vec<&'a Attribute>,
    is_const: bool,
    is_atomic: bool,
    is_noreturn: bool,
}

/// What one declarator declares.
pub struct Declared<'a> {
    pub name: Option<&'a Node<Identifier>>,
    pub ty: Type,
    pub is_const: bool,
    points_to_const: bool,
    attributes: Vec<&'a Attribute>,
    is_noreturn: bool,
    /// Of the function that it is.
    pub parameters: Option<&'a DerivedDeclarator>,
}

fn attributes(extensions: &[Node<Extension>]) -> impl Iterator<Item = &Attribute> {
    extensions
        .iter()
        .filter_map(|it| if let Extension::Attribute(attribute) = &it.node { Some(attribute) } else { None })
}

fn is_named(attribute: &Attribute, names: &[&str]) -> bool {
    names.contains(&attribute.name.node.trim_matches('_'))
}

impl<'a> Specifiers<'a> {
    pub fn of(specifiers: &'a [Node<DeclarationSpecifier>]) -> Specifiers<'a> {
        let mut found = Specifiers::default();
        for specifier in specifiers {
            match &specifier.node {
                DeclarationSpecifier::StorageClass(class) => found.storage.push(&class.node),
                DeclarationSpecifier::TypeSpecifier(ty) => found.types.push(ty),
                DeclarationSpecifier::TypeQualifier(qualifier) => found.qualify(&qualifier.node),
                DeclarationSpecifier::Function(it) => found.is_noreturn |= it.node == FunctionSpecifier::Noreturn,
                DeclarationSpecifier::Extension(extensions) => found.attributes.extend(attributes(extensions)),
                DeclarationSpecifier::Alignment(_) => {}
            }
        }
        found
    }

    fn of_qualifiers(specifiers: &'a [Node<SpecifierQualifier>]) -> Specifiers<'a> {
        let mut found = Specifiers::default();
        for specifier in specifiers {
            match &specifier.node {
                SpecifierQualifier::TypeSpecifier(ty) => found.types.push(ty),
                SpecifierQualifier::TypeQualifier(qualifier) => found.qualify(&qualifier.node),
                SpecifierQualifier::Extension(extensions) => found.attributes.extend(attributes(extensions)),
            }
        }
        found
    }

    fn qualify(&mut self, qualifier: &TypeQualifier) {
        self.is_const |= *qualifier == TypeQualifier::Const;
        self.is_atomic |= *qualifier == TypeQualifier::Atomic;
    }
}

impl Declared<'_> {
    pub fn has_attribute(&self, names: &[&str]) -> bool {
        self.attributes.iter().any(|attribute| is_named(attribute, names))
    }

    pub fn never_returns(&self) -> bool {
        self.is_noreturn || self.has_attribute(&["noreturn"])
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn type_name(&mut self, name: &'a Node<TypeName>) -> Result<Type> {
        let specifiers = Specifiers::of_qualifiers(&name.node.specifiers);
        let base = self.base_type(&specifiers)?;
        Ok(self.declarator(&specifiers, base, name.node.declarator.as_ref())?.ty)
    }

    /// With whether it is `const`.
    pub(super) fn base_type(&mut self, specifiers: &Specifiers<'a>) -> Result<(Type, bool)> {
        let count = |wanted: TypeSpecifier| specifiers.types.iter().filter(|it| it.node == wanted).count();
        let (longs, signed, address) =
            (count(TypeSpecifier::Long), count(TypeSpecifier::Unsigned) == 0, self.code.address(true));
        let sized = |what, size: u64| Type::Unmodelled(what, Some(self.scalar_layout(size)));
        let (mut ty, mut is_const) = (Type::Integer(Integer::new([32, address.bits, 64][longs.min(2)], signed)), false);
        let floats = [sized(FLOAT, 4), sized(FLOAT, if longs == 0 { 8 } else { 8 + u64::from(address.bits) / 8 })];
        for specifier in &specifiers.types {
            ty = match &specifier.node {
                TypeSpecifier::Int | TypeSpecifier::Long | TypeSpecifier::Signed | TypeSpecifier::Unsigned => continue,
                _ if count(TypeSpecifier::Complex) > 0 => Type::Unmodelled(FLOAT, None),
                TypeSpecifier::Void => Type::Void,
                TypeSpecifier::Char => Type::Integer(Integer::new(8, signed)),
                TypeSpecifier::Short => Type::Integer(Integer::new(16, signed)),
                TypeSpecifier::Bool => Type::Integer(Integer::BOOL),
                TypeSpecifier::Float => floats[0].clone(),
                TypeSpecifier::Double => floats[1].clone(),
                TypeSpecifier::Complex | TypeSpecifier::TS18661Float(_) => Type::Unmodelled(FLOAT, None),
                TypeSpecifier::Atomic(_) => Type::Unmodelled("`_Atomic`", None),
                TypeSpecifier::Struct(record) => self.record(record, specifiers)?,
                TypeSpecifier::Enum(it) if specifiers.attributes.iter().any(|it| is_named(it, &["packed"])) => {
                    self.enumeration(&it.node)?;
                    let ty = Type::Unmodelled("a packed enumeration", None);
                    self.tag(it.node.identifier.as_ref().map(|name| &name.node.name), ty.clone());
                    ty
                }
                TypeSpecifier::Enum(enumeration) => self.enumeration(&enumeration.node)?,
                TypeSpecifier::TypeOf(of) => match &of.node {
                    TypeOf::Type(name) => self.type_name(name)?,
                    TypeOf::Expression(expression) => self.type_of(expression)?,
                },
                TypeSpecifier::TypedefName(name) => match self.find(&name.node.name) {
                    Some(Meaning::Type(ty, is_own_const)) => {
                        is_const = is_own_const;
                        ty
                    }
                    _ => Type::Unmodelled("a type of the compiler's own", None),
                },
            };
        }
        Ok((
            if specifiers.is_atomic { Type::Unmodelled("`_Atomic`", None) } else { ty },
            is_const || specifiers.is_const,
        ))
    }

    pub(super) fn declarator(
        &mut self,
        specifiers: &Specifiers<'a>,
        (ty, is_const): (Type, bool),
        mut next: Option<&'a Node<Declarator>>,
    ) -> Result<Declared<'a>> {
        let (attributes, is_noreturn) = (specifiers.attributes.clone(), specifiers.is_noreturn);
        let mut it =
            Declared { name: None, ty, is_const, points_to_const: false, attributes, is_noreturn, parameters: None };
        while let Some(Node { node: Declarator { kind, derived, extensions }, .. }) = next.take() {
            let is_prefix =
                |part: &&Node<_>| matches!(part.node, DerivedDeclarator::Pointer(_) | DerivedDeclarator::Block(_));
            for part in derived.iter().filter(is_prefix).chain(derived.iter().rev().filter(|part| !is_prefix(part))) {
                self.derive(&mut it, &part.node)?;
            }
            it.attributes.extend(self::attributes(extensions));
            match &kind.node {
                DeclaratorKind::Abstract => {}
                DeclaratorKind::Identifier(name) => it.name = Some(name),
                DeclaratorKind::Declarator(inner) => next = Some(inner),
            }
        }
        if let Some(mode) = it.attributes.iter().find(|it| is_named(it, &["mode", "vector_size"])) {
            it.ty = self.with_mode(&it.ty, mode).unwrap_or(Type::Unmodelled("a vector or a machine mode", None));
        }
        Ok(it)
    }

    fn with_mode(&self, ty: &Type, mode: &Attribute) -> Option<Type> {
        let Expression::Identifier(name) = &mode.arguments.first()?.node else { return None };
        let widths = [("QI", 8), ("HI", 16), ("SI", 32), ("DI", 64), ("word", self.code.pointer_bits)];
        let (_, bits) = widths.into_iter().find(|it| it.0 == name.node.name.trim_matches('_'))?;
        Some(Type::Integer(Integer::new(bits, ty.integer()?.signed)))
    }

    fn derive(&mut self, it: &mut Declared<'a>, part: &'a DerivedDeclarator) -> Result<()> {
        let inner = it.ty.clone();
        it.ty = match part {
            DerivedDeclarator::Pointer(_) | DerivedDeclarator::Block(_) => {
                it.points_to_const = std::mem::take(&mut it.is_const);
                inner.pointer()
            }
            DerivedDeclarator::Array(array) => {
                it.points_to_const = it.is_const;
                Type::Array(Rc::new(inner), self.length(&array.node.size)?)
            }
            DerivedDeclarator::Function(function) => {
                // A length in a prototype may name an earlier parameter, and is never evaluated.
                let (parameters, _) = self.apart(|this| this.scoped(|this| this.parameters(&function.node)))?;
                let parameters = parameters.into_iter().map(|it| (it.ty, it.points_to_const)).collect();
                Type::Function(Rc::new(Signature { result: inner, parameters }))
            }
            DerivedDeclarator::KRFunction(_) => {
                Type::Function(Rc::new(Signature { result: inner, parameters: Vec::new() }))
            }
        };
        it.parameters = Some(part).filter(|_| matches!(it.ty, Type::Function(_)));
        Ok(())
    }

    /// Declares them in the scope at hand.
    pub(super) fn parameters(&mut self, function: &'a FunctionDeclarator) -> Result<Vec<Declared<'a>>> {
        let mut found = Vec::new();
        for parameter in &function.parameters {
            let specifiers = Specifiers::of(&parameter.node.specifiers);
            let base = self.base_type(&specifiers)?;
            let mut declared = self.declarator(&specifiers, base, parameter.node.declarator.as_ref())?;
            if declared.ty != Type::Void {
                self.parameter(&mut declared);
                found.push(declared);
            }
        }
        Ok(found)
    }

    fn length(&mut self, size: &'a ArraySize) -> Result<Length> {
        let (ArraySize::VariableExpression(written) | ArraySize::StaticExpression(written)) = size else {
            return Ok(Length::Unknown);
        };
        let value = self.value(written)?;
        if let Some(length) = value.as_constant() {
            return u64::try_from(length).map(Length::Fixed).map_err(|_| fault(written, "this length is negative"));
        }
        let (value, place) = (self.convert(value, &Type::OFFSET, written)?, self.temporary(Type::OFFSET));
        self.store(place.clone(), value);
        let labels = [self.label(), self.label()];
        self.emit(Instruction::Branch(
            Expr::binary(Operator::Less, Expr::zero(Type::OFFSET), place.clone().load()),
            labels,
        ));
        self.emit(Instruction::Label(labels[1]));
        self.emit(Instruction::Stop(Stop::Error("an array's length is not positive")));
        self.emit(Instruction::Label(labels[0]));
        Ok(place.root().map_or(Length::Unknown, Length::Variable))
    }

    fn record(&mut self, record: &'a Node<StructType>, specifiers: &Specifiers) -> Result<Type> {
        let StructType { kind, identifier, declarations } = &record.node;
        let (name, visible) =
            (identifier.as_ref().map(|it| &it.node.name), if declarations.is_some() { 1 } else { usize::MAX });
        let known = name.and_then(|name| self.scopes.iter().rev().take(visible).find_map(|scope| scope.tags.get(name)));
        let id = match known {
            // A definition in an inner scope is another type, even after a mention of the outer one.
            Some(Type::Record(id)) if declarations.is_none() || self.code.records[*id].fields.is_empty() => *id,
            _ => {
                self.code.records.push(Record { is_union: kind.node == StructKind::Union, ..Record::default() });
                self.code.records.len() - 1
            }
        };
        self.tag(name, Type::Record(id));
        let Some(declarations) = declarations else { return Ok(Type::Record(id)) };
        let packings = ["packed", "aligned"];
        let mut is_plain = !self.is_packed && !specifiers.attributes.iter().any(|it| is_named(it, &packings));
        let mut fields = Vec::new();
        for declaration in declarations {
            let StructDeclaration::Field(field) = &declaration.node else { continue };
            let specifiers = Specifiers::of_qualifiers(&field.node.specifiers);
            let base = self.base_type(&specifiers)?;
            let is_anonymous = specifiers
                .types
                .iter()
                .any(|it| matches!(&it.node, TypeSpecifier::Struct(it) if it.node.identifier.is_none()));
            fields.extend((field.node.declarators.is_empty() && is_anonymous).then(|| (String::new(), base.0.clone())));
            for Node { node: StructDeclarator { declarator, bit_width }, .. } in &field.node.declarators {
                let mut declared = self.declarator(&specifiers, base.clone(), declarator.as_ref())?;
                is_plain &= bit_width.is_none() && !declared.has_attribute(&packings);
                if let Some(width) = bit_width {
                    declared.ty = self.bit_field(&declared.ty, width)?;
                }
                fields.extend(declared.name.map(|name| (name.node.name.clone(), declared.ty)));
            }
        }
        if fields.iter().any(|(_, ty)| self.holds_record(ty, id)) {
            return Err(fault(record, "this record holds itself"));
        }
        let layout = self.record_layout(&fields, self.code.records[id].is_union).filter(|_| is_plain);
        (self.code.records[id].fields, self.code.records[id].layout) = (fields, layout);
        Ok(Type::Record(id))
    }

    fn holds_record(&self, ty: &Type, wanted: usize) -> bool {
        let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
        while let Some(ty) = pending.pop() {
            if let Type::Record(id) = ty.cell()
                && seen.insert(*id)
            {
                pending.extend(self.code.records[*id].fields.iter().map(|field| &field.1));
            }
        }
        seen.contains(&wanted)
    }

    fn tag(&mut self, name: Option<&String>, ty: Type) {
        let tags = &mut self.scopes.last_mut().expect("the file is a scope").tags;
        tags.extend(name.map(|name| (name.clone(), ty)));
    }

    fn bit_field(&mut self, ty: &Type, width: &'a Node<Expression>) -> Result<Type> {
        Ok(match (ty.integer(), u32::try_from(self.constant(width)?)) {
            (Some(integer), Ok(bits)) if integer.is_bool || bits == integer.bits => ty.clone(),
            (Some(integer), Ok(bits @ 1..=32)) => Type::Integer(Integer::new(bits, integer.signed)),
            _ => Type::Unmodelled("a bit-field of this width", None),
        })
    }

    fn enumeration(&mut self, EnumType { identifier, enumerators }: &'a EnumType) -> Result<Type> {
        let name = identifier.as_ref().map(|it| &it.node.name);
        let known = name.and_then(|name| self.scopes.iter().rev().find_map(|scope| scope.tags.get(name)));
        if let Some(known) = known.filter(|_| enumerators.is_empty()) {
            return Ok(known.clone());
        }
        let mut values: Vec<tribunal_ir::IBig> = Vec::new();
        for Node { node: Enumerator { identifier, expression, .. }, .. } in enumerators {
            let next = values.last().map_or(0.into(), |last| last + 1);
            let value = expression.as_deref().map_or(Ok(next), |written| self.constant(written))?;
            let kinds = [Integer::INT, Integer::new(32, false), Integer::OFFSET, Integer::new(64, false)];
            let ty = kinds.into_iter().find(|ty| ty.contains(&value)).unwrap_or(kinds[3]);
            self.bind(&identifier.node.name, Meaning::Constant(Expr::constant(ty, value.clone())));
            values.push(value);
        }
        let fitting =
            [Integer::new(32, false), Integer::INT].into_iter().find(|ty| values.iter().all(|it| ty.contains(it)));
        let ty = fitting.map_or(Type::Unmodelled("an enumeration this wide", None), Type::Integer);
        self.tag(name, ty.clone());
        Ok(ty)
    }

    fn scalar_layout(&self, size: u64) -> Layout {
        Layout { size, alignment: size.min(if self.code.pointer_bits == 32 { 4 } else { 16 }) }
    }

    pub(super) fn layout(&self, ty: &Type) -> Option<Layout> {
        match ty {
            Type::Void | Type::Function(_) => Some(self.scalar_layout(1)),
            Type::Integer(integer) => Some(self.scalar_layout(integer.bits.div_ceil(8).into())),
            Type::Pointer(_) => Some(self.scalar_layout((self.code.pointer_bits / 8).into())),
            Type::Array(..) => {
                self.layout(ty.cell()).and_then(|it| Some(Layout { size: it.size.checked_mul(ty.cells()?)?, ..it }))
            }
            Type::Record(id) => self.code.records[*id].layout,
            Type::Mutex(layout) | Type::Unmodelled(_, layout) => *layout,
        }
    }

    fn record_layout(&self, fields: &[(String, Type)], is_union: bool) -> Option<Layout> {
        let mut whole = Layout { size: 0, alignment: 1 };
        for (_, ty) in fields {
            let Layout { size, alignment } = self.layout(ty)?;
            let start = if is_union { 0 } else { whole.size.checked_next_multiple_of(alignment)? };
            whole =
                Layout { size: whole.size.max(start.checked_add(size)?), alignment: whole.alignment.max(alignment) };
        }
        Some(Layout { size: whole.size.checked_next_multiple_of(whole.alignment)?, ..whole })
    }

    pub(super) fn size_of(&mut self, ty: &Type) -> Expr {
        let size = Type::Integer(self.code.address(false));
        match self.layout(ty.cell()).zip(Expr::cells(ty)) {
            Some((cell, cells)) => {
                Expr::binary(Operator::Multiply, Expr::constant(Integer::OFFSET, cell.size), cells).converted(&size)
            }
            None => self.unknown_number("the size of this type", size),
        }
    }

    /// Unlike the stand-in of a cut, it is taken for no constant.
    pub(super) fn unknown_number(&mut self, what: &str, ty: Type) -> Expr {
        self.cut(what, Type::Void);
        self.temporary(ty).load()
    }
}
