//! Sorts, values and terms. Terms are taken as written, with no simplification.

use std::str::FromStr;

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use itertools::Itertools;

use super::{Kind, Name, Parser, Result, Token};
use crate::operator::OPERATORS;
use tribunal_core::{ArrayValue, Bits, MAX_SORT_DEPTH, Op, Scope, Sort, TermId, Value, VarId};

impl<'a> Parser<'a> {
    pub(super) fn number<N: FromStr>(&mut self) -> Result<N> {
        let token = self.next();
        token.text.parse().map_err(|_| token.expected(&format!("a number that fits {}", std::any::type_name::<N>())))
    }

    fn deeper(&self, depth: usize) -> Result<usize> {
        let refusal = || self.peek().error(format!("sorts and values nest at most {MAX_SORT_DEPTH} deep"));
        if depth < MAX_SORT_DEPTH { Ok(depth + 1) } else { Err(refusal()) }
    }

    pub(super) fn sort(&mut self) -> Result<Sort> {
        self.nested_sort(0)
    }

    fn nested_sort(&mut self, depth: usize) -> Result<Sort> {
        let token = self.peek();
        let sort = if token.kind == Kind::Number {
            let lo = self.number()?;
            self.expect("..")?;
            Sort::Range { lo, hi: self.number()? }
        } else {
            match self.next().text {
                "bool" => Sort::Bool,
                "int" => Sort::Int,
                "name" => Sort::Name,
                "real" => Sort::Real,
                "term" => Sort::Term,
                "[" => self.container_sort(self.deeper(depth)?)?,
                word => {
                    let width = word.strip_prefix("bv").and_then(|digits| digits.parse().ok());
                    Sort::BitVec(width.ok_or_else(|| token.expected("a sort"))?)
                }
            }
        };
        sort.check().map(|()| sort).map_err(|problem| token.error(problem))
    }

    fn container_sort(&mut self, depth: usize) -> Result<Sort> {
        let first = self.nested_sort(depth)?;
        let sort = if self.eat(";") {
            Sort::vector(self.number()?, first)
        } else {
            self.expect("->")?;
            Sort::array(first, self.nested_sort(depth)?)
        };
        self.expect("]").map(|()| sort)
    }

    pub(super) fn value(&mut self) -> Result<Value> {
        self.nested_value(0)
    }

    fn nested_value(&mut self, depth: usize) -> Result<Value> {
        let token = self.next();
        let value = match token.text {
            "true" | "false" => Value::Bool(token.text == "true"),
            "bot" => Value::Real(RBig::ZERO),
            "[" => Value::Vector(self.until("]", |this| this.nested_value(this.deeper(depth)?))?.into()),
            "{" if ["leaf", "node"].contains(&self.peek().text) => {
                let op = self.operator()?;
                let parts = self.until("}", |this| this.nested_value(this.deeper(depth)?))?;
                op.compute(&parts).ok_or_else(|| token.error("a leaf has one name"))?
            }
            "{" => self.array(self.deeper(depth)?)?,
            _ if token.kind == Kind::Number => literal(token.text).ok_or_else(|| token.expected("a number"))?,
            _ => return Err(token.expected("a term")),
        };
        let sort = value.sort();
        sort.check().map_err(|problem| token.error(problem))?;
        if sort.contains(&value) { Ok(value) } else { Err(token.error("these cells are of different sorts")) }
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        let (start, index_sort) = (self.peek(), self.nested_sort(depth)?);
        self.expect(";")?;
        let entries = self.until("else", |this| {
            let (token, index) = (this.peek(), this.nested_value(depth)?);
            this.expect(":")?;
            Ok((token, index, this.nested_value(depth)?))
        })?;
        let mut array = ArrayValue::filled(index_sort, self.nested_value(depth)?);
        if !entries.iter().map(|(_, index, _)| index).all_unique() {
            return Err(start.error("this array lists an index twice"));
        }
        for (token, index, value) in entries {
            if !array.index_sort().contains(&index) || value.sort() != array.default().sort() {
                return Err(token.error("this entry is of another sort than its array"));
            }
            array.set(index, value);
        }
        self.expect("}").map(|()| array.into())
    }

    pub(super) fn variable(&mut self) -> Result<VarId> {
        let token = self.next();
        let var = self.variables.get(&Name::of(token)?);
        var.copied().ok_or_else(|| token.error("no variable declared so far has this name"))
    }

    fn is_qualified(&self) -> bool {
        self.file.tokens.get(self.position + 1).is_some_and(|token| token.text == ".")
    }

    /// `x`, `1.x` or `THREAD.x`.
    pub(super) fn place(&mut self) -> Result<(Scope, VarId)> {
        if !self.is_qualified() {
            let var = self.variable()?;
            return Ok((if self.locals.contains(&var) { Scope::Mover(0) } else { Scope::Shared }, var));
        }
        let scope = match self.peek().kind {
            Kind::Number => Scope::Mover(self.number()?),
            _ => Scope::Thread(self.reference("thread")?),
        };
        self.expect(".")?;
        Ok((scope, self.variable()?))
    }

    pub(super) fn definition(&mut self) -> Result<()> {
        let name = self.next();
        if name.kind != Kind::Shared {
            return Err(name.expected("a name that starts with `$`"));
        }
        self.expect("=")?;
        let term = self.term()?;
        self.shared.insert(name.text, term).map_or(Ok(()), |_| Err(name.error("this name is defined twice")))
    }

    pub(super) fn condition(&mut self) -> Result<TermId> {
        let (start, term) = (self.peek(), self.term()?);
        match self.system.model.terms.sort(term) {
            Sort::Bool => Ok(term),
            sort => Err(start.error(format!("a condition is bool, not {sort}"))),
        }
    }

    pub(super) fn term(&mut self) -> Result<TermId> {
        let (mut open, mut operands) = (Vec::new(), Vec::new());
        loop {
            let term = if self.eat("(") {
                open.push((self.peek(), self.operator()?, operands.len()));
                continue;
            } else if !open.is_empty() && self.eat(")") {
                let (head, op, first) = open.pop().expect("a term is open");
                self.close(head, op, operands.split_off(first))?
            } else {
                self.leaf()?
            };
            if open.is_empty() {
                return Ok(term);
            }
            operands.push(term);
        }
    }

    fn leaf(&mut self) -> Result<TermId> {
        let token = self.peek();
        if token.kind == Kind::Shared {
            self.next();
            return self.shared.get(token.text).copied().ok_or_else(|| token.error("no `let` so far has this name"));
        }
        let is_word = token.kind == Kind::Name && !matches!(token.text, "true" | "false" | "bot");
        let op = if is_word || self.is_qualified() {
            self.place().map(|(scope, var)| Op::Var(scope, var))?
        } else {
            Op::Const(self.value()?)
        };
        self.intern(token, op, &[])
    }

    fn operator(&mut self) -> Result<Op> {
        let head = self.next();
        Ok(match head.text {
            "at" => Op::At(self.reference("thread")?, self.location_name()?),
            "old" => Op::Var(Scope::Entry, self.variable()?),
            "extract" => Op::Extract { high: self.number()?, low: self.number()? },
            "zero_extend" => Op::ZeroExtend(self.number()?),
            "sign_extend" => Op::SignExtend(self.number()?),
            "int_to_bv" => Op::IntToBv(self.number()?),
            "fill" => Op::Fill(self.sort()?.carrier()),
            "node" => Op::Node(self.name()?.into()),
            "forall" => Op::Forall(self.variable()?),
            "forall_in" => Op::ForallIn(self.variable()?),
            ">" => Op::Lt,
            ">=" => Op::Le,
            "!=" => Op::Eq,
            "=>" => Op::Or,
            word => {
                let listed = OPERATORS.iter().find(|(listed, _)| *listed == word);
                listed.ok_or_else(|| head.expected("an operator"))?.1.clone()
            }
        })
    }

    fn close(&mut self, head: Token, op: Op, mut operands: Vec<TermId>) -> Result<TermId> {
        match (head.text, &mut operands[..]) {
            ("-", [_]) => return self.intern(head, Op::Neg, &operands),
            (">" | ">=", all) => all.reverse(),
            ("=>", [premises @ .., _]) => {
                for premise in premises {
                    *premise = self.intern(head, Op::Not, &[*premise])?;
                }
            }
            _ => {}
        }
        let term = self.intern(head, op, &operands)?;
        if head.text == "!=" { self.intern(head, Op::Not, &[term]) } else { Ok(term) }
    }

    fn intern(&mut self, head: Token, op: Op, operands: &[TermId]) -> Result<TermId> {
        let terms = &mut self.system.model.terms;
        terms.intern(op, operands).map_err(|_| {
            let sorts = operands.iter().take(8).map(|operand| terms.sort(*operand)).format(", ");
            head.error(format!("`{}` does not apply to ({sorts})", head.text))
        })
    }
}

/// `-12`, `0xff`, `255bv8` or `3/2`.
fn literal(text: &str) -> Option<Value> {
    let integer = |digits: &str| IBig::from_str_with_radix_prefix(digits).ok().map(|(value, _)| value);
    if let Some((digits, width)) = text.split_once("bv") {
        let (value, width) = (UBig::try_from(integer(digits)?).ok()?, width.parse().ok()?);
        let fits = Sort::BitVec(width).check().is_ok() && value.bit_len() <= width as usize;
        return fits.then(|| Value::Bits(Bits::new(width, value)));
    }
    let Some((numerator, denominator)) = text.split_once('/') else { return integer(text).map(Value::Int) };
    let denominator = UBig::try_from(integer(denominator)?).ok().filter(|value| !value.is_zero())?;
    Some(Value::Real(RBig::from_parts(integer(numerator)?, denominator)))
}
