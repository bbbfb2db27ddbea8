//! What operators, casts and built-in functions mean on words and on integers.

use tribunal_ir::logic::linear::number;
use tribunal_ir::number_ops::{BitTest, UnsignedAbs};
use tribunal_ir::{IBig, MAX_BIT_WIDTH, Op, Sort, TermId};
use tribunal_syntax::Diagnostic;

use super::{Elaborator, Extent, Name, Operator};
use crate::Result;
use crate::words::Words;

impl Elaborator<'_> {
    pub(super) fn unary(&mut self, symbol: char, operand: TermId, extent: &Extent) -> Result<TermId> {
        let is_integer = *self.terms.sort(operand) == Sort::Int;
        Ok(match (symbol, number(self.terms, operand)) {
            ('!', _) => self.coerce(operand, &Sort::Bool, extent).map(|it| self.terms.not(it))?,
            ('-', _) if is_integer => self.terms.apply(Op::Neg, &[operand]),
            (_, Some(value)) if is_integer => self.terms.int(!value),
            _ => {
                let (word, _) = self.as_word(operand, extent)?;
                self.terms.apply(if symbol == '-' { Op::BvNeg } else { Op::BvNot }, &[word])
            }
        })
    }

    pub(super) fn binary(&mut self, operator: &Operator, a: TermId, b: TermId) -> Result<TermId> {
        let Operator { symbol, sign, extent } = operator;
        let (symbol, a, b) = match *symbol {
            ">" => ("<", b, a),
            ">=" => ("<=", b, a),
            "<->" => ("==", self.coerce(a, &Sort::Bool, extent)?, b),
            other => (other, a, b),
        };
        if let "==" | "!=" = symbol {
            let (a, b) = self.unify(a, b, extent)?;
            return Ok(if symbol == "==" { self.terms.equal(a, b) } else { self.terms.unequal(a, b) });
        }
        let are_integers = [a, b].iter().all(|operand| *self.terms.sort(*operand) == Sort::Int);
        if let Some(term) = (are_integers && sign.is_none()).then(|| self.on_integers(symbol, a, b)).flatten() {
            let is_huge =
                number(self.terms, term).is_some_and(|it| it.unsigned_abs().bit_len() > MAX_BIT_WIDTH as usize);
            return if is_huge { Err(Diagnostic::at(extent.clone(), "this number is too large")) } else { Ok(term) };
        }
        let op = match (symbol, sign) {
            ("<<", _) => return self.shift(Op::BvShl, a, b, extent),
            (">>", Some('s')) => return self.shift(Op::BvAshr, a, b, extent),
            (">>", _) => return self.shift(Op::BvLshr, a, b, extent),
            ("+", _) => Op::BvAdd,
            ("-", _) => Op::BvSub,
            ("*", _) => Op::BvMul,
            ("&", _) => Op::BvAnd,
            ("|", _) => Op::BvOr,
            ("^", _) => Op::BvXor,
            ("<", Some('u')) => Op::BvUlt,
            ("<", Some(_)) => Op::BvSlt,
            ("<=", Some('u')) => Op::BvUle,
            ("<=", Some(_)) => Op::BvSle,
            ("/", Some('u')) => Op::BvUdiv,
            ("/", Some(_)) => Op::BvSdiv,
            ("%", Some('u')) => Op::BvUrem,
            ("%", Some(_)) => Op::BvSrem,
            _ => {
                let problem = format!("words have no sign of their own; write `{0}u` or `{0}s`", operator.symbol);
                return Err(Diagnostic::at(extent.clone(), problem));
            }
        };
        let (a, b) = self.unify(a, b, extent)?;
        let ((a, _), (b, _)) = (self.as_word(a, extent)?, self.as_word(b, extent)?);
        Ok(self.terms.word(op, a, b))
    }

    /// Operators on bits apply to integers only when both are constants.
    fn on_integers(&mut self, symbol: &str, a: TermId, b: TermId) -> Option<TermId> {
        let op = match symbol {
            "+" => Op::Add,
            "-" => Op::Sub,
            "*" => Op::Mul,
            "/" => Op::Quot,
            "%" => Op::Rem,
            "<" => Op::Lt,
            "<=" => Op::Le,
            _ => {
                let (a, b) = (number(self.terms, a)?, number(self.terms, b)?);
                let distance = u16::try_from(&b).ok().map(usize::from);
                return Some(self.terms.int(match symbol {
                    "&" => a & b,
                    "|" => a | b,
                    "^" => a ^ b,
                    "<<" => a << distance?,
                    _ => a >> distance?,
                }));
            }
        };
        Some(self.terms.apply(op, &[a, b]))
    }

    /// The distance may be narrower than the word.
    pub(super) fn shift(&mut self, op: Op, word: TermId, distance: TermId, extent: &Extent) -> Result<TermId> {
        let (word, width) = self.as_word(word, extent)?;
        let distance = match self.terms.width(distance) {
            Some(narrower) if narrower < width => self.terms.resize(distance, width),
            _ => self.coerce(distance, &Sort::BitVec(width), extent)?,
        };
        Ok(self.terms.word(op, word, distance))
    }

    pub(super) fn cast(&mut self, term: TermId, sort: &Sort, extent: &Extent) -> Result<TermId> {
        Ok(match (self.terms.sort(term), sort) {
            (Sort::Bool, Sort::Int | Sort::BitVec(_)) => {
                let (one, zero) = (self.terms.int(1), self.terms.int(0));
                let number = self.terms.ite(term, one, zero);
                self.coerce(number, sort, extent)?
            }
            (Sort::BitVec(_), Sort::BitVec(width)) => self.terms.resize(term, *width),
            (Sort::BitVec(_), Sort::Int) => self.terms.apply(Op::UnsignedToInt, &[term]),
            (Sort::Int, Sort::BitVec(width)) => {
                self.terms.adopt(term, *width).unwrap_or_else(|_| self.terms.apply(Op::IntToBv(*width), &[term]))
            }
            _ => self.coerce(term, sort, extent)?,
        })
    }

    pub(super) fn builtin(&mut self, name: &Name, arguments: &[TermId]) -> Result<TermId> {
        let extent = &name.extent;
        match (&*name.text, arguments) {
            ("int" | "uint", &[value]) => self.cast(value, &Sort::Int, extent),
            ("sint", &[word]) => self.as_word(word, extent).map(|(word, _)| self.terms.apply(Op::SignedToInt, &[word])),
            (function @ ("zext" | "sext"), &[word, wider]) => {
                let (word, width) = self.as_word(word, extent)?;
                let wider =
                    self.terms.small(wider).filter(|wider| (width.into()..=MAX_BIT_WIDTH.into()).contains(wider));
                let wider = wider.ok_or_else(|| name.error(format!("the new width is a constant from {width} up")))?;
                let extend = if function == "zext" { Op::ZeroExtend } else { Op::SignExtend };
                Ok(self.terms.apply(extend(wider as u32 - width), &[word]))
            }
            ("concat", [first, rest @ ..]) if !rest.is_empty() => rest.iter().try_fold(*first, |high, low| {
                let joined = self.terms.try_apply(Op::Concat, &[high, *low]);
                joined.map_err(|_| name.error("`concat` joins words; give a literal its width with `as`"))
            }),
            (function @ ("popcount" | "clz" | "ctz"), &[word]) => {
                let (word, width) = self.as_word(word, extent)?;
                Ok(self.count_bits(function, word, width))
            }
            ("int" | "uint" | "sint" | "zext" | "sext" | "concat" | "popcount" | "clz" | "ctz", _) => {
                Err(name.error(format!("`{}` does not take {} arguments", name.text, arguments.len())))
            }
            (function, &[argument]) if function.contains('.') => {
                let argument = self.coerce(argument, &Sort::BitVec(self.names.word_width()), extent)?;
                let value = self.names.call(self.terms, name, argument);
                value.ok_or_else(|| name.error(format!("there is no function `{function}`")))
            }
            _ => Err(name.error(format!("there is no function `{}`", name.text))),
        }
    }

    fn count_bits(&mut self, function: &str, word: TermId, width: u32) -> TermId {
        let (terms, is_sum) = (&mut *self.terms, function == "popcount");
        // The count is made in as few bits as hold it, which solvers find much easier.
        let narrow = width.ilog2() + 1;
        let (one, mut count) = (terms.bits(1, IBig::ONE), terms.bits(narrow, if is_sum { 0 } else { width }));
        for zeros in (0..width).rev() {
            let position = if function == "clz" { width - 1 - zeros } else { zeros };
            let bit = terms.extract(word, position, position);
            count = if is_sum {
                let bit = terms.resize(bit, narrow);
                terms.word(Op::BvAdd, count, bit)
            } else {
                let (is_set, zeros) = (terms.equal(bit, one), terms.bits(narrow, zeros));
                terms.ite(is_set, zeros, count)
            };
        }
        terms.resize(count, width)
    }
}
