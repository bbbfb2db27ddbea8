//! Expressions, and LTL formulas as expressions with more operators.

use tribunal_syntax::{Diagnostic, MAX_NESTING, TokenKind};

use super::Parser;
use crate::Result;
use crate::ast::{Binary, Expr, ExprKind, Level, TypeExpr};
use crate::types::Word;

impl<'s> Parser<'s> {
    pub(super) fn expression(&mut self) -> Result<Expr<'s>> {
        self.binary(Level::Implication)
    }

    pub(super) fn binary(&mut self, loosest: Level) -> Result<Expr<'s>> {
        self.cursor.enter()?;
        let start = self.cursor.peek().start;
        let left = self.operand()?;
        let whole = self.continued(start, left, loosest)?;
        self.cursor.leave();
        Ok(whole)
    }

    fn continued(&mut self, start: usize, mut left: Expr<'s>, loosest: Level) -> Result<Expr<'s>> {
        while loosest <= Level::Cast && self.cursor.eat("as") {
            left = self.cast(start, left)?;
        }
        while let Some(level) = self.operator().map(Binary::level).filter(|level| *level >= loosest) {
            left = self.chain(start, left, level)?;
        }
        Ok(left)
    }

    fn cast(&mut self, start: usize, value: Expr<'s>) -> Result<Expr<'s>> {
        let ty = self.type_expr(Level::Prefix)?;
        if let TypeExpr::Array(extent, ..) = ty {
            return Err(Diagnostic::at(extent, "nothing can be cast to an array"));
        }
        self.node(start, ExprKind::Cast(value, ty))
    }

    fn chain(&mut self, start: usize, first: Expr<'s>, level: Level) -> Result<Expr<'s>> {
        let mut rest = Vec::new();
        while let Some(op) = self.operator().filter(|op| op.level() == level) {
            let token = self.cursor.advance();
            if level == Level::Comparison && !rest.is_empty() {
                return Err(token.error("comparisons do not chain; join them with `&&`"));
            }
            rest.push((op, self.binary(right_operand_level(level))?));
        }
        self.node(start, ExprKind::Chain(first, rest))
    }

    pub(super) fn node(&self, start: usize, kind: ExprKind<'s>) -> Result<Expr<'s>> {
        let (children, extent) = (kind.children(), start..self.cursor.end());
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        if height > MAX_NESTING {
            return Err(Diagnostic::at(extent, format!("this nests more than {MAX_NESTING} deep")));
        }
        let temporal = children.iter().any(|child| child.temporal)
            || matches!(&kind, ExprKind::Temporal(..))
            || matches!(&kind, ExprKind::Chain(_, rest) if rest[0].0.level() == Level::Until);
        Ok(Expr { extent, kind: Box::new(kind), height, temporal })
    }

    fn operand(&mut self) -> Result<Expr<'s>> {
        let first = self.cursor.peek();
        if first.text == "-" || first.text == "!" || self.at_temporal_prefix() {
            return self.prefixed();
        }
        let mut base = if self.cursor.eat("(") { self.closed(")") } else { self.atom() }?;
        loop {
            let kind = match self.cursor.peek().text {
                "[" => ExprKind::Index(base, self.indices()?),
                _ if self.cursor.eat(".") => ExprKind::Field(base, self.word()?),
                _ if self.cursor.eat("@") => ExprKind::At(base, self.word()?),
                _ => return Ok(base),
            };
            base = self.node(first.start, kind)?;
        }
    }

    /// In a formula, a comparison is an atom, which `!`, `G`, `F` and `X` take whole.
    fn prefixed(&mut self) -> Result<Expr<'s>> {
        let prefix = self.cursor.advance();
        let start = self.cursor.peek().start;
        let mut inner = self.binary(Level::Prefix)?;
        // `!p | q` is `(!p) | q`, as it is outside a formula.
        let is_bitwise = matches!(self.operator(), Some(Binary::BitOr | Binary::BitXor | Binary::BitAnd));
        let stops = prefix.text == "-" || prefix.text == "!" && is_bitwise;
        if self.in_formula && !stops {
            inner = self.continued(start, inner, Level::Comparison)?;
        }
        let kind = match prefix.text {
            "-" => ExprKind::Negate(inner),
            "!" => ExprKind::Not(inner),
            letters => ExprKind::Temporal(letters, inner),
        };
        self.node(prefix.start, kind)
    }

    fn at_temporal_prefix(&self) -> bool {
        let word = self.cursor.peek().text;
        if !self.in_formula || word.is_empty() || !word.chars().all(|letter| "GFX".contains(letter)) {
            return false;
        }
        let next = self.cursor.peek_second();
        match next.text {
            "-" | "U" | "R" | "W" | "as" => !self.declared.contains(word),
            _ => matches!(next.kind, TokenKind::Word | TokenKind::Number) || matches!(next.text, "(" | "!"),
        }
    }

    fn atom(&mut self) -> Result<Expr<'s>> {
        let first = self.cursor.peek();
        let kind = match first.text {
            _ if first.kind == TokenKind::Number => {
                let number = self.cursor.number(|suffix| Word::named(suffix).is_some());
                number.map(|(value, suffix)| ExprKind::Number(value, Word::named(suffix)))
            }
            "true" | "false" => Ok(ExprKind::Bool(self.cursor.advance().text == "true")),
            _ if self.cursor.eat("*") => Ok(ExprKind::Arbitrary),
            _ if self.cursor.eat("[") => self.array(),
            _ if self.cursor.eat("{") => self.set(),
            _ if self.cursor.eat("if") => self.choice(),
            "forall" | "exists" if self.at_quantifier() => self.quantifier(),
            _ if self.cursor.at_name() => self.named(),
            _ => Err(self.cursor.unexpected("an expression")),
        }?;
        self.node(first.start, kind)
    }

    fn named(&mut self) -> Result<ExprKind<'s>> {
        if self.cursor.peek_second().text == "(" {
            let mut call = self.call()?;
            let is_old = call.name.text == "old" && call.arguments.len() == 1;
            return Ok(if is_old { ExprKind::Old(call.arguments.remove(0)) } else { ExprKind::Call(call) });
        }
        let name = self.cursor.advance();
        if !(self.records.contains(name.text) && self.cursor.eat("{")) {
            return Ok(ExprKind::Name(name));
        }
        let (mut fields, mut values, mut is_partial) = (Vec::new(), Vec::new(), false);
        self.list("}", |parser| {
            if parser.cursor.eat("..") {
                is_partial = true;
                return if parser.cursor.at("}") { Ok(()) } else { Err(parser.cursor.unexpected("`}` after `..`")) };
            }
            let field = parser.cursor.name()?;
            let value = parser.after(":", Self::expression)?;
            values.push(value.map_or_else(|| parser.node(field.start, ExprKind::Name(field)), Ok)?);
            fields.push(field);
            Ok(())
        })?;
        Ok(ExprKind::Record { name, fields, values, is_partial })
    }

    fn set(&mut self) -> Result<ExprKind<'s>> {
        if !self.at_binder() {
            return self.list("}", Self::expression).map(ExprKind::Set);
        }
        let (binder, condition) = (self.binder()?, self.after("where", Self::expression)?);
        self.cursor.expect("}")?;
        Ok(ExprKind::Comprehension(binder, condition))
    }

    fn array(&mut self) -> Result<ExprKind<'s>> {
        let first = self.expression()?;
        if self.cursor.eat(";") {
            let length = (!self.cursor.eat("_")).then(|| self.expression()).transpose()?;
            self.cursor.expect("]")?;
            return Ok(ExprKind::Repeat(first, length));
        }
        if let Some(binder) = self.after("for", Self::binder)? {
            self.cursor.expect("]")?;
            return Ok(ExprKind::Tabulated(first, binder));
        }
        if !self.cursor.at("]") {
            self.cursor.expect(",")?;
        }
        Ok(ExprKind::Array([first].into_iter().chain(self.list("]", Self::expression)?).collect()))
    }

    fn choice(&mut self) -> Result<ExprKind<'s>> {
        let (condition, then) = (self.closed("{")?, self.closed("}")?);
        self.cursor.expect("else")?;
        let otherwise = if self.cursor.at("if") {
            self.binary(Level::Prefix)?
        } else {
            self.cursor.expect("{")?;
            self.closed("}")?
        };
        Ok(ExprKind::If([condition, then, otherwise]))
    }

    fn at_quantifier(&self) -> bool {
        let mut ahead = self.cursor.clone();
        ahead.advance();
        ahead.at_name() && ahead.peek_second().text == "in"
    }

    fn quantifier(&mut self) -> Result<ExprKind<'s>> {
        let universal = self.cursor.advance().text == "forall";
        let (first, others) = (self.binder()?, self.after(",", |parser| parser.several(Self::binder))?);
        self.cursor.expect(":")?;
        let mut body = self.expression()?;
        for binder in others.into_iter().flatten().rev() {
            body = self.node(binder.name.start, ExprKind::Quantifier { universal, binder, body })?;
        }
        Ok(ExprKind::Quantifier { universal, binder: first, body })
    }

    fn indices(&mut self) -> Result<Vec<Expr<'s>>> {
        let mut indices = Vec::new();
        while self.cursor.eat("[") {
            indices.push(self.closed("]")?);
        }
        Ok(indices)
    }

    pub(super) fn closed(&mut self, closer: &str) -> Result<Expr<'s>> {
        let expression = self.expression()?;
        self.cursor.expect(closer)?;
        Ok(expression)
    }

    fn operator(&self) -> Option<Binary> {
        Some(match self.cursor.peek().text {
            "->" => Binary::Implies,
            "<->" => Binary::Iff,
            "||" => Binary::Or,
            "&&" => Binary::And,
            "U" if self.in_formula => Binary::Until,
            "R" if self.in_formula => Binary::Release,
            "W" if self.in_formula => Binary::WeakUntil,
            "==" => Binary::Equal,
            "!=" => Binary::Unequal,
            "<" => Binary::Less,
            "<=" => Binary::AtMost,
            ">" => Binary::Greater,
            ">=" => Binary::AtLeast,
            "in" => Binary::In,
            "|" => Binary::BitOr,
            "^" => Binary::BitXor,
            "&" => Binary::BitAnd,
            "<<" => Binary::ShiftLeft,
            ">>" => Binary::ShiftRight,
            "+" => Binary::Add,
            "-" => Binary::Subtract,
            "*" => Binary::Multiply,
            "/" => Binary::Divide,
            "%" => Binary::Remainder,
            _ => return None,
        })
    }
}

/// Implications and untils group to the right, and all others to the left.
fn right_operand_level(level: Level) -> Level {
    match level {
        Level::Implication | Level::Until => level,
        Level::Or => Level::And,
        Level::And => Level::Until,
        Level::Comparison => Level::BitOr,
        Level::BitOr => Level::BitXor,
        Level::BitXor => Level::BitAnd,
        Level::BitAnd => Level::Shift,
        Level::Shift => Level::Sum,
        Level::Sum => Level::Product,
        Level::Product => Level::Cast,
        Level::Cast | Level::Prefix => Level::Prefix,
    }
}
