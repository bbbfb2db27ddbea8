//! Terms as a programmer would write them, with Rust's operators and precedence, or with C's.

mod c;

use dashu_int::IBig;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use tribunal_core::{Id, Op, Scope, Sort, TermId, Terms, Value};

/// Shared subterms are written out each time, which could take exponential space.
const MAX_BYTES: usize = 10_000;

/// The function symbol that joins the second and later arguments of one with more than two.
pub const TUPLE: &str = ",";

/// How tightly an expression binds, loosest first.
type Level = u8;
const OPEN: Level = 0;
const OR: Level = 1;
const AND: Level = 2;
const COMPARISON: Level = 3;
const BIT_OR: Level = 4;
const BIT_XOR: Level = 5;
const BIT_AND: Level = 6;
const SHIFT: Level = 7;
const SUM: Level = 8;
const PRODUCT: Level = 9;
const CAST: Level = 10;
const PREFIX: Level = 11;
const ATOM: Level = 12;

/// Whether a bit-vector is read as signed. `None` takes it as it comes.
type Sign = Option<bool>;

enum Piece {
    Text(String),
    /// In parentheses if it binds more loosely than this.
    Term(TermId, Level, Sign),
}

type Layout = (Level, Vec<Piece>);

/// The term for people, cut off with `...` after 10,000 bytes.
///
/// `names` is asked for each [`Op::Var`] and [`Op::At`], and may leave it to a default. `/` and
/// `%` truncate, `div` and `mod` are Euclidean, and a bit-vector is cast wherever an operator
/// reads it with another sign than it was declared with.
pub fn infix(terms: &Terms, root: TermId, names: &dyn Fn(&Op) -> Option<String>) -> String {
    write(Writer { terms, names, signs: FxHashMap::default(), is_c: false }, root)
}

/// Like [`infix`], as an expression of C in which arithmetic on integers does not overflow.
pub fn c_expression(terms: &Terms, root: TermId, names: &dyn Fn(&Op) -> Option<String>) -> String {
    write(Writer { terms, names, signs: FxHashMap::default(), is_c: true }, root)
}

/// For `names`: a variable as it was declared, whichever thread holds it, and in `old` for its value on entry.
#[doc(hidden)]
pub fn declared_name(terms: &Terms, op: &Op) -> Option<String> {
    match op {
        Op::Var(Scope::Entry, var) => Some(format!("old({})", terms.variable(*var).name)),
        Op::Var(_, var) => Some(terms.variable(*var).name.clone()),
        _ => None,
    }
}

fn write(mut writer: Writer, root: TermId) -> String {
    for term in writer.terms.subterms([root]) {
        writer.signs.insert(term, writer.own_sign(term));
    }
    let (mut out, mut pending) = (String::new(), vec![Piece::Term(root, OPEN, None)]);
    while let Some(piece) = pending.pop() {
        match piece {
            Piece::Text(text) => out += &text,
            Piece::Term(term, least, sign) => {
                let (level, pieces) = writer.layout(term, sign);
                if level < least {
                    out.push('(');
                    pending.push(text(")"));
                }
                pending.extend(pieces.into_iter().rev());
            }
        }
        if out.len() > MAX_BYTES {
            out.truncate(out.floor_char_boundary(MAX_BYTES));
            return out + " ...";
        }
    }
    out
}

struct Writer<'a> {
    terms: &'a Terms,
    names: &'a dyn Fn(&Op) -> Option<String>,
    signs: FxHashMap<TermId, Sign>,
    is_c: bool,
}

fn text(text: impl Into<String>) -> Piece {
    Piece::Text(text.into())
}

fn open(term: TermId, sign: Sign) -> Piece {
    Piece::Term(term, OPEN, sign)
}

/// A left-associative operator.
fn chain(level: Level, symbol: &str, operands: &[TermId], sign: Sign) -> Layout {
    let rest = operands[1..].iter().flat_map(|it| [text(format!(" {symbol} ")), Piece::Term(*it, level + 1, sign)]);
    (level, [Piece::Term(operands[0], level, sign)].into_iter().chain(rest).collect())
}

fn prefix(symbol: &str, operand: TermId, sign: Sign) -> Layout {
    (PREFIX, vec![text(symbol), Piece::Term(operand, ATOM, sign)])
}

fn listed(start: &str, operands: &[TermId], sign: Sign, end: &str) -> Layout {
    let separated = operands.iter().flat_map(|operand| [text(", "), open(*operand, sign)]).skip(1);
    (ATOM, [text(start)].into_iter().chain(separated).chain([text(end)]).collect())
}

/// The sign with which an operator reads its operands, if it matters.
fn demanded(op: &Op) -> Sign {
    match op {
        Op::BvSdiv | Op::BvSrem | Op::BvAshr | Op::BvSlt | Op::BvSle | Op::SignExtend(_) | Op::SignedToInt => {
            Some(true)
        }
        Op::BvUdiv | Op::BvUrem | Op::BvLshr | Op::BvUlt | Op::BvUle | Op::ZeroExtend(_) | Op::UnsignedToInt => {
            Some(false)
        }
        _ => None,
    }
}

fn constant(terms: &Terms, value: &Value, sign: Sign) -> String {
    match value {
        Value::Bits(bits) if sign == Some(true) => bits.signed().to_string(),
        Value::Real(name) if name.is_zero() && terms.has_names() => "bot".into(),
        Value::Vector(cells) => format!("[{}]", cells.iter().map(|cell| constant(terms, cell, sign)).format(", ")),
        _ => value.to_string(),
    }
}

impl Writer<'_> {
    fn own_sign(&self, term: TermId) -> Sign {
        let operands = self.terms.operands(term);
        match self.terms.op(term) {
            Op::Var(_, var) => Some(self.terms.variable(*var).signed),
            Op::Concat | Op::Extract { .. } | Op::IntToBv(_) => Some(false),
            Op::Ite => self.first_sign(&operands[1..]),
            Op::Select | Op::Store => self.first_sign(&operands[..1]),
            op => demanded(op).or_else(|| self.first_sign(operands)),
        }
    }

    fn first_sign(&self, terms: &[TermId]) -> Sign {
        terms.iter().find_map(|term| self.signs[term])
    }

    fn cast(&self, operand: Piece, result: TermId, sign: Sign) -> Layout {
        if let (Piece::Term(operand, _, read_as), true) = (&operand, self.is_c) {
            return self.c_cast(*operand, *read_as, result, sign);
        }
        let target = match self.terms.sort(result) {
            Sort::BitVec(width) => format!(" as {}{width}", if sign == Some(true) { 'i' } else { 'u' }),
            _ => " as int".into(),
        };
        (CAST, vec![operand, text(target)])
    }

    fn layout(&self, term: TermId, wanted: Sign) -> Layout {
        let (op, operands, own) = (self.terms.op(term), self.terms.operands(term), self.signs[&term]);
        let is_word = matches!(self.terms.sort(term), Sort::BitVec(_));
        if is_word && wanted.zip(own).is_some_and(|(wanted, own)| wanted != own) {
            return self.cast(Piece::Term(term, CAST, None), term, wanted);
        }
        let sign = own.or(wanted);
        if let Some(layout) = self.is_c.then(|| self.c_layout(term, sign)).flatten() {
            return layout;
        }
        let binary = |level, symbol| chain(level, symbol, operands, sign);
        match op {
            Op::Const(value) => {
                let written = constant(self.terms, value, sign);
                let is_fraction = matches!(value, Value::Real(number) if !number.is_int()) && !self.terms.has_names();
                let level = if written.starts_with('-') { PREFIX } else { ATOM };
                (if is_fraction { PRODUCT } else { level }, vec![text(written)])
            }
            Op::Var(..) | Op::At(..) => (ATOM, vec![text(self.name(op))]),
            Op::Not => self.comparison(operands[0], false).unwrap_or_else(|| prefix("!", operands[0], None)),
            Op::Eq | Op::Lt | Op::Le | Op::BvUlt | Op::BvUle | Op::BvSlt | Op::BvSle => {
                self.comparison(term, true).expect("the operator is a comparison")
            }
            Op::And => binary(AND, "&&"),
            Op::Or => binary(OR, "||"),
            Op::Add | Op::BvAdd => self.sum(operands, sign),
            Op::Mul
                if let [factor, only] = *operands
                    && self.is_minus_one(factor) =>
            {
                prefix("-", only, None)
            }
            Op::Sub | Op::BvSub => binary(SUM, "-"),
            Op::Mul | Op::BvMul => binary(PRODUCT, "*"),
            Op::Quot | Op::BvUdiv | Op::BvSdiv => binary(PRODUCT, "/"),
            Op::Rem | Op::BvUrem | Op::BvSrem => binary(PRODUCT, "%"),
            Op::Div => binary(PRODUCT, "div"),
            Op::Mod => binary(PRODUCT, "mod"),
            Op::Neg | Op::BvNeg => prefix("-", operands[0], sign),
            Op::BvNot => prefix("!", operands[0], sign),
            Op::BvAnd => binary(BIT_AND, "&"),
            Op::BvXor => binary(BIT_XOR, "^"),
            Op::BvOr => binary(BIT_OR, "|"),
            Op::BvShl => binary(SHIFT, "<<"),
            Op::BvLshr | Op::BvAshr => binary(SHIFT, ">>"),
            Op::Extract { low: low @ 1.., .. } => {
                let (level, cast) = self.cast(text(format!(" >> {low})")), term, sign);
                (level, [text("("), Piece::Term(operands[0], SHIFT, None)].into_iter().chain(cast).collect())
            }
            Op::Extract { .. }
            | Op::ZeroExtend(_)
            | Op::SignExtend(_)
            | Op::IntToBv(_)
            | Op::UnsignedToInt
            | Op::SignedToInt => self.cast(Piece::Term(operands[0], CAST, demanded(op)), term, sign),
            Op::Leaf | Op::NameOf => self.layout(operands[0], None),
            Op::Node(symbol) if **symbol == *TUPLE => listed("", operands, None, ""),
            Op::Node(symbol) => listed(&format!("{symbol}("), operands, None, ")"),
            Op::First | Op::Second => {
                (ATOM, vec![Piece::Term(operands[0], ATOM, None), text(if *op == Op::First { ".1" } else { ".2" })])
            }
            Op::Concat => listed("concat(", operands, None, ")"),
            Op::Vector => listed("[", operands, sign, "]"),
            Op::Fill(Sort::Vector { len, .. }) => listed("[", operands, sign, &format!("; {len}]")),
            Op::Fill(_) => listed("[else ", operands, sign, "]"),
            Op::Ite | Op::Select | Op::Store | Op::ForallIn(_) | Op::Forall(_) => self.mixfix(op, operands, sign),
        }
    }

    fn mixfix(&self, op: &Op, operands: &[TermId], sign: Sign) -> Layout {
        let bound = || self.name(&Op::Var(Scope::Shared, op.variable().expect("a quantifier has a variable")));
        match (op, operands) {
            (Op::Ite, &[condition, then, otherwise]) => {
                let branches = [text(" { "), open(then, sign), text(" } else { "), open(otherwise, sign), text(" }")];
                (OPEN, [text("if "), Piece::Term(condition, OR, None)].into_iter().chain(branches).collect())
            }
            (Op::Select | Op::Store, &[array, index, ref written @ ..]) => {
                let mut pieces = vec![Piece::Term(array, ATOM, sign), text("["), open(index, None)];
                pieces.extend(written.iter().flat_map(|value| [text(" := "), open(*value, sign)]).chain([text("]")]));
                (ATOM, pieces)
            }
            (Op::ForallIn(_), &[lo, hi, body]) => {
                let [lo, hi] = [lo, hi].map(|limit| Piece::Term(limit, BIT_OR, Some(false)));
                (OPEN, vec![text(format!("forall {} in ", bound())), lo, text(".."), hi, text(": "), open(body, None)])
            }
            _ => (OPEN, vec![text(format!("forall {}: ", bound())), open(operands[0], None)]),
        }
    }

    fn name(&self, leaf: &Op) -> String {
        let variable = |var| &self.terms.variable(var).name;
        (self.names)(leaf).unwrap_or_else(|| match *leaf {
            Op::Var(Scope::Shared | Scope::Mover(0), var) => variable(var).clone(),
            Op::Var(Scope::Mover(mover), var) => format!("mover{mover}.{}", variable(var)),
            Op::Var(Scope::Thread(thread), var) => format!("thread{}.{}", thread.index(), variable(var)),
            Op::Var(Scope::Entry, var) => format!("old({})", variable(var)),
            Op::At(thread, location) => format!("thread{}@location{}", thread.index(), location.index()),
            _ => unreachable!("only variables and locations have names"),
        })
    }

    /// The comparison or its opposite, with a constant on the right.
    fn comparison(&self, term: TermId, holds: bool) -> Option<Layout> {
        let (op, operands) = (self.terms.op(term), self.terms.operands(term));
        // As it stands, mirrored, denied, and both.
        let symbols = match op {
            Op::Eq => ["==", "==", "!=", "!="],
            Op::Lt | Op::BvUlt | Op::BvSlt => ["<", ">", ">=", "<="],
            Op::Le | Op::BvUle | Op::BvSle => ["<=", ">=", ">", "<"],
            _ => return None,
        };
        let mirrored = self.terms.as_const(operands[0]).is_some() && self.terms.as_const(operands[1]).is_none();
        let symbol = symbols[usize::from(mirrored) + 2 * usize::from(!holds)];
        let least = if self.is_c { SHIFT } else { BIT_OR };
        let side = |is_second| Piece::Term(operands[usize::from(is_second)], least, self.signs[&term]);
        Some((COMPARISON, vec![side(mirrored), text(format!(" {symbol} ")), side(!mirrored)]))
    }

    fn sum(&self, operands: &[TermId], sign: Sign) -> Layout {
        let mut pieces = vec![Piece::Term(operands[0], SUM, sign)];
        for &operand in &operands[1..] {
            let subtracted = self.opposite(operand, sign);
            pieces.push(text(if subtracted.is_some() { " - " } else { " + " }));
            pieces.extend(subtracted.unwrap_or_else(|| vec![Piece::Term(operand, PRODUCT, sign)]));
        }
        (SUM, pieces)
    }

    /// What to subtract in place of adding a term that starts with a minus sign.
    fn opposite(&self, term: TermId, sign: Sign) -> Option<Vec<Piece>> {
        let magnitude = |term| {
            let value = match self.terms.as_const(term)? {
                Value::Bits(bits) if sign == Some(true) || bits.signed() == IBig::NEG_ONE => bits.signed(),
                value => value.as_int()?.clone(),
            };
            (value < IBig::ZERO).then(|| text((-value).to_string()))
        };
        Some(match (self.terms.op(term), self.terms.operands(term)) {
            (Op::Neg | Op::BvNeg, &[only]) => vec![Piece::Term(only, PRODUCT, sign)],
            (Op::Mul, &[factor, only]) if self.is_minus_one(factor) => vec![Piece::Term(only, PRODUCT, sign)],
            (Op::Mul, &[factor, only]) => vec![magnitude(factor)?, text(" * "), Piece::Term(only, CAST, sign)],
            _ => vec![magnitude(term)?],
        })
    }

    fn is_minus_one(&self, term: TermId) -> bool {
        self.terms.as_const(term) == Some(&Value::int(-1))
    }
}
