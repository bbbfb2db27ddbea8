//! Where C writes a term differently. Quantifiers are written as in ACSL.

use tribunal_core::{Op, Scope, Sort, TermId};

use super::{BIT_OR, COMPARISON, Layout, OPEN, OR, PREFIX, PRODUCT, Piece, Sign, Writer, open, prefix, text};

impl Writer<'_> {
    pub(super) fn c_cast(&self, operand: TermId, read_as: Sign, result: TermId, sign: Sign) -> Layout {
        let target = match (self.terms.sort(result), sign == Some(true)) {
            (Sort::BitVec(width @ (8 | 16 | 32 | 64)), is_signed) => {
                format!("({}int{width}_t) ", if is_signed { "" } else { "u" })
            }
            (Sort::BitVec(width), is_signed) => {
                format!("({}_BitInt({width})) ", if is_signed { "" } else { "unsigned " })
            }
            _ => String::new(),
        };
        (PREFIX, vec![text(target), Piece::Term(operand, PREFIX, read_as)])
    }

    pub(super) fn c_layout(&self, term: TermId, sign: Sign) -> Option<Layout> {
        let (op, factor) = (self.terms.op(term), |it| Piece::Term(it, PREFIX, None));
        let bound = || Some(self.name(&Op::Var(Scope::Shared, op.variable()?)));
        // C's own `%` has the sign of the dividend.
        let modulo = |a, b| {
            [
                text("("),
                Piece::Term(a, PRODUCT, None),
                text(" % "),
                factor(b),
                text(" + "),
                factor(b),
                text(") % "),
                factor(b),
            ]
        };
        Some(match (op, self.terms.operands(term)) {
            (Op::Ite, &[condition, then, otherwise]) => (
                OPEN,
                vec![
                    Piece::Term(condition, OR, None),
                    text(" ? "),
                    open(then, sign),
                    text(" : "),
                    open(otherwise, sign),
                ],
            ),
            (Op::BvNot, &[only]) => prefix("~", only, sign),
            (Op::Mod, &[a, b]) => (PRODUCT, modulo(a, b).into()),
            (Op::Div, &[a, b]) => {
                let start = [text("("), open(a, None), text(" - ")];
                (PRODUCT, start.into_iter().chain(modulo(a, b)).chain([text(") / "), factor(b)]).collect())
            }
            (Op::Eq, &[a, b]) => self.divisibility(a, b, "==")?,
            (Op::Not, &[inner]) if let (Op::Eq, &[a, b]) = (self.terms.op(inner), self.terms.operands(inner)) => {
                self.divisibility(a, b, "!=")?
            }
            (Op::Le, &[a, b]) if *self.terms.op(a) == Op::Mod => self.divisibility(a, b, "==")?,
            (Op::Not, &[inner])
                if let (Op::Lt, &[a, b]) = (self.terms.op(inner), self.terms.operands(inner))
                    && *self.terms.op(b) == Op::Mod =>
            {
                self.divisibility(b, a, "==")?
            }
            (Op::Extract { low: low @ 1.., .. }, &[whole]) => {
                let (level, mut pieces) = self.c_cast(whole, None, term, sign);
                pieces.insert(1, text("("));
                (level, pieces.into_iter().chain([text(format!(" >> {low})"))]).collect())
            }
            (Op::ForallIn(_), &[lo, hi, body]) => {
                let (name, [lo, hi]) = (bound()?, [lo, hi].map(|limit| Piece::Term(limit, BIT_OR, Some(false))));
                let range = [text(format!("\\forall integer {name}; ")), lo, text(format!(" <= {name} < ")), hi];
                (OPEN, range.into_iter().chain([text(" ==> "), open(body, None)]).collect())
            }
            (Op::Forall(_), &[body]) => {
                (OPEN, vec![text(format!("\\forall integer {}; ", bound()?)), open(body, None)])
            }
            _ => return None,
        })
    }

    /// Whether a remainder is zero does not depend on its sign.
    fn divisibility(&self, a: TermId, b: TermId, symbol: &str) -> Option<Layout> {
        let is_zero = |term| self.terms.as_const(term).and_then(|it| it.as_int()).is_some_and(|it| it.is_zero());
        let remainder = if is_zero(a) { b } else { Some(a).filter(|_| is_zero(b))? };
        let (Op::Mod, &[dividend, divisor]) = (self.terms.op(remainder), self.terms.operands(remainder)) else {
            return None;
        };
        let pieces = [Piece::Term(dividend, PRODUCT, None), text(" % "), Piece::Term(divisor, PREFIX, None)];
        Some((COMPARISON, pieces.into_iter().chain([text(format!(" {symbol} 0"))]).collect()))
    }
}
