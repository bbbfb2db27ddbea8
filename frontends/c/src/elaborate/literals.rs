//! Numbers, characters and strings.

use std::rc::Rc;

use lang_c::ast::{self, Constant, IntegerBase, IntegerSize, StringLiteral};
use lang_c::span::Node;
use tribunal_ir::IBig;

use super::types::FLOAT;
use super::{Elaborator, extent_of, fault};
use crate::Result;
use crate::code::{Instruction, Line, Storage};
use crate::expr::{Expr, Place, Route};
use crate::types::{Integer, Length, Type};

impl Elaborator<'_> {
    pub(super) fn literal(&mut self, literal: &Node<Constant>) -> Result<Expr> {
        match &literal.node {
            Constant::Integer(integer) if !integer.suffix.imaginary => {
                self.number(integer).ok_or_else(|| fault(literal, "this number fits no type"))
            }
            Constant::Character(text) => Ok(match unescaped(text, '\'').as_deref() {
                Some(&[byte]) => Expr::int((byte as i8).into()),
                _ => self.unknown_number("a wide or long character", Type::INT),
            }),
            _ => Ok(self.cut(FLOAT, Type::Unmodelled(FLOAT, None))),
        }
    }

    fn number(&self, ast::Integer { base, number, suffix }: &ast::Integer) -> Option<Expr> {
        let radix = match base {
            IntegerBase::Decimal => 10,
            IntegerBase::Octal => 8,
            IntegerBase::Hexadecimal => 16,
            IntegerBase::Binary => 2,
        };
        let value = IBig::from(u64::from_str_radix(number, radix).ok()?);
        let least = match suffix.size {
            IntegerSize::Int => 32,
            IntegerSize::Long => self.code.pointer_bits,
            IntegerSize::LongLong => 64,
        };
        let kinds = [least, 64].into_iter().flat_map(|bits| [true, false].map(|signed| Integer::new(bits, signed)));
        let mut allowed = kinds.filter(|ty| if ty.signed { !suffix.unsigned } else { suffix.unsigned || radix != 10 });
        allowed.find(|ty| ty.contains(&value)).map(|ty| Expr::constant(ty, value))
    }

    /// Without the zero that ends it.
    pub(super) fn string_bytes(&mut self, literal: &Node<StringLiteral>) -> Result<Vec<u8>> {
        let parts = literal.node.iter().map(|part| unescaped(part, '"')).collect::<Option<Vec<_>>>();
        Ok(parts.map(|parts| parts.concat()).unwrap_or_else(|| {
            self.cut("a wide string", Type::Void);
            Vec::new()
        }))
    }

    pub(super) fn string(&mut self, literal: &Node<StringLiteral>) -> Result<Place> {
        let (bytes, cell) = (self.string_bytes(literal)?, Type::Integer(Integer::CHAR));
        let ty = Type::Array(Rc::new(cell.clone()), Length::Fixed(bytes.len() as u64 + 1));
        let variable = self.variable("(string)", ty, Storage::Static, extent_of(literal));
        for (position, byte) in bytes.into_iter().enumerate() {
            let element = Route::Element(self.place_of(variable), Expr::constant(Integer::OFFSET, position));
            let instruction =
                Instruction::Assign(Place::new(cell.clone(), element), Expr::constant(Integer::CHAR, byte));
            self.code.start.lines.push(Line { instruction, extent: extent_of(literal), may_repeat: false });
        }
        Ok(self.place_of(variable))
    }
}

/// `None` if it has a prefix, or an escape that is no byte.
fn unescaped(literal: &str, quote: char) -> Option<Vec<u8>> {
    let (mut rest, mut bytes) = (literal.trim().strip_prefix(quote)?.strip_suffix(quote)?, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        let digits = |text: &str, radix, most| text.chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let (byte, length) = match escape.chars().next()? {
            'x' => {
                let count = digits(&escape[1..], 16, usize::MAX);
                (u8::from_str_radix(&escape[1..=count], 16).ok()?, count + 1)
            }
            '0'..='7' => (u8::from_str_radix(&escape[..digits(escape, 8, 3)], 8).ok()?, digits(escape, 8, 3)),
            letter => (b"\x07\x08\x1b\x0c\n\r\t\x0b\\'\"?"["abefnrtv\\'\"?".find(letter)?], 1),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = &escape[length..];
    }
    Some([&bytes, rest.as_bytes()].concat())
}
