//! SMT-LIB text.

use dashu_int::ops::UnsignedAbs;
use dashu_int::{IBig, UBig};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowering, trees};
use crate::{Id, Op, Sort, TermId, Terms, Value, VarId};

/// Prints the terms of one arena, which may grow. Every variable gets a symbol of its own, such
/// as `x!0`, that clashes with no other and with nothing in SMT-LIB.
#[derive(Default)]
pub struct Printer {
    lowering: Lowering,
    symbols: FxHashMap<VarId, String>,
    uses_of_stem: FxHashMap<String, usize>,
    declared: FxHashSet<VarId>,
    has_datatype: bool,
}

/// The SMT-LIB sort of a variable or a term of this sort.
pub fn sort(of: &Sort) -> String {
    match of {
        Sort::Bool => "Bool".into(),
        Sort::Int | Sort::Range { .. } => "Int".into(),
        Sort::Name | Sort::Real => "Real".into(),
        Sort::Term => "Term".into(),
        Sort::BitVec(width) => format!("(_ BitVec {width})"),
        Sort::Vector { element, .. } => format!("(Array Int {})", sort(element)),
        Sort::Array { index, element } => format!("(Array {} {})", sort(index), sort(element)),
    }
}

/// One line of comment, with its line break, whatever the text holds.
pub fn comment(text: &str) -> String {
    format!("; {}\n", text.replace(char::is_control, " "))
}

enum Piece {
    Text(String),
    /// By its name, if it has one here.
    Term(TermId),
    /// The operator and its operands.
    Spelled(TermId),
    /// With a `let` for each subterm that it repeats.
    Scope(TermId),
    Forget(Vec<TermId>),
}

impl Printer {
    /// A new symbol that resembles `name`, for a predicate or the like.
    pub fn fresh(&mut self, name: &str) -> String {
        let mut stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "_");
        if !stem.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            stem.insert(0, '_');
        }
        let uses = self.uses_of_stem.entry(stem.clone()).or_default();
        *uses += 1;
        format!("{stem}!{}", *uses - 1)
    }

    /// The symbol and the sort of each variable and each `At` that is free in `roots`.
    pub fn free(&mut self, terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<(String, String)> {
        self.free_variables(terms, roots).into_iter().map(|var| self.sorted_symbol(var)).collect()
    }

    /// A `declare-const` line for each free symbol of `roots` that no earlier call declared.
    pub fn declarations(&mut self, terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> String {
        let mut new = self.free_variables(terms, roots);
        new.retain(|var| self.declared.insert(*var));
        let lines = new.into_iter().map(|var| self.sorted_symbol(var));
        let lines = String::from_iter(lines.map(|(symbol, sort)| format!("(declare-const {symbol} {sort})\n")));
        let is_due = !self.has_datatype && terms.variables().values().any(|variable| variable.sort == Sort::Term);
        self.has_datatype |= is_due;
        if is_due { format!("{}\n{lines}", trees::DECLARATION) } else { lines }
    }

    /// The term on one line, with each repeated subterm written once. A variable is its symbol.
    pub fn term(&mut self, terms: &Terms, root: TermId) -> String {
        let root = self.lowering.lower(terms, root);
        let (mut text, mut named, mut pending) = (String::new(), FxHashSet::default(), vec![Piece::Scope(root)]);
        while let Some(piece) = pending.pop() {
            match piece {
                Piece::Text(piece) => text += &piece,
                Piece::Term(term) if named.contains(&term) => text += &format!("?{}", term.index()),
                Piece::Term(term) | Piece::Spelled(term) => text += &self.open(term, &mut pending),
                Piece::Scope(body) => {
                    let shared = self.shared(body, &named);
                    pending.extend([Piece::Forget(shared.clone()), Piece::Text(")".repeat(shared.len()))]);
                    pending.push(Piece::Term(body));
                    for &term in shared.iter().rev() {
                        let start = Piece::Text(format!("(let ((?{} ", term.index()));
                        pending.extend([Piece::Text(")) ".into()), Piece::Spelled(term), start]);
                    }
                    named.extend(shared);
                }
                Piece::Forget(shared) => {
                    for term in shared {
                        named.remove(&term);
                    }
                }
            }
        }
        text
    }

    fn free_variables(&mut self, terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<VarId> {
        let roots: Vec<TermId> = roots.into_iter().map(|root| self.lowering.lower(terms, root)).collect();
        let reads = self.lowering.terms().reads(roots).into_iter();
        reads.map(|(_, var)| var).filter(|var| !self.lowering.is_bound(*var)).collect()
    }

    fn sorted_symbol(&mut self, var: VarId) -> (String, String) {
        if !self.symbols.contains_key(&var) {
            let symbol = self.fresh(&self.lowering.terms().variable(var).name.clone());
            self.symbols.insert(var, symbol);
        }
        (self.symbols[&var].clone(), sort(&self.lowering.terms().variable(var).sort))
    }

    /// The compound terms that `body` repeats outside its quantifiers, operands first. Whatever
    /// one of them is made of has a smaller id, and so is defined before it if it is named at all.
    fn shared(&self, body: TermId, named: &FxHashSet<TermId>) -> Vec<TermId> {
        let terms = self.lowering.terms();
        let (mut uses, mut pending) = (FxHashMap::<TermId, usize>::default(), vec![body]);
        while let Some(term) = pending.pop() {
            if terms.operands(term).is_empty() || named.contains(&term) {
                continue;
            }
            let count = uses.entry(term).or_default();
            *count += 1;
            if *count == 1 && !matches!(terms.op(term), Op::Forall(_)) {
                pending.extend(terms.operands(term));
            }
        }
        let mut shared: Vec<TermId> = uses.into_iter().filter(|(_, uses)| *uses > 1).map(|(term, _)| term).collect();
        shared.sort_unstable();
        shared
    }

    /// The start of a term's text. The rest goes on `pending`.
    fn open(&mut self, term: TermId, pending: &mut Vec<Piece>) -> String {
        let terms = self.lowering.terms();
        match *terms.op(term) {
            Op::Const(ref value) => scalar(value),
            Op::Var(_, var) => self.sorted_symbol(var).0,
            Op::Forall(var) => {
                pending.extend([Piece::Text(")".into()), Piece::Scope(terms.operands(term)[0])]);
                let (symbol, sort) = self.sorted_symbol(var);
                format!("(forall (({symbol} {sort})) ")
            }
            ref op => {
                let (operands, is_node) = (terms.operands(term), matches!(op, Op::Node(_)));
                pending.push(Piece::Text(if is_node && operands.len() == 1 { " (leaf 0.0))" } else { ")" }.into()));
                for &operand in operands.iter().rev() {
                    pending.extend([Piece::Term(operand), Piece::Text(" ".into())]);
                }
                match op {
                    Op::Node(symbol) => format!("(node {}", trees::code(symbol, operands.len())),
                    _ => format!("({}", operator(op)),
                }
            }
        }
    }
}

fn scalar(value: &Value) -> String {
    let signed = |number: &IBig, text: String| if *number < IBig::ZERO { format!("(- {text})") } else { text };
    match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(number) => signed(number, number.unsigned_abs().to_string()),
        Value::Bits(bits) => format!("(_ bv{} {})", bits.unsigned(), bits.width()),
        Value::Real(ratio) => {
            let (above, below) = (ratio.numerator(), ratio.denominator());
            let whole = signed(above, format!("{}.0", above.unsigned_abs()));
            if *below == UBig::ONE { whole } else { format!("(/ {whole} {below}.0)") }
        }
        _ => unreachable!("lowering leaves only scalar constants"),
    }
}

fn operator(op: &Op) -> String {
    let plain = match op {
        Op::Not => "not",
        Op::And => "and",
        Op::Or => "or",
        Op::Ite => "ite",
        Op::Eq => "=",
        Op::Lt => "<",
        Op::Le => "<=",
        Op::Neg | Op::Sub => "-",
        Op::Add => "+",
        Op::Mul => "*",
        Op::Div => "div",
        Op::Mod => "mod",
        Op::BvNot => "bvnot",
        Op::BvNeg => "bvneg",
        Op::BvAnd => "bvand",
        Op::BvOr => "bvor",
        Op::BvXor => "bvxor",
        Op::BvAdd => "bvadd",
        Op::BvSub => "bvsub",
        Op::BvMul => "bvmul",
        Op::BvUdiv => "bvudiv",
        Op::BvUrem => "bvurem",
        Op::BvSdiv => "bvsdiv",
        Op::BvSrem => "bvsrem",
        Op::BvShl => "bvshl",
        Op::BvLshr => "bvlshr",
        Op::BvAshr => "bvashr",
        Op::BvUlt => "bvult",
        Op::BvUle => "bvule",
        Op::BvSlt => "bvslt",
        Op::BvSle => "bvsle",
        Op::Concat => "concat",
        Op::Select => "select",
        Op::Store => "store",
        Op::Leaf => "leaf",
        Op::NameOf => "name",
        Op::First => "first",
        Op::Second => "second",
        // More solvers know these two spellings than those that SMT-LIB 2.7 brought.
        Op::UnsignedToInt => "bv2nat",
        Op::IntToBv(width) => return format!("(_ int2bv {width})"),
        Op::Extract { high, low } => return format!("(_ extract {high} {low})"),
        Op::ZeroExtend(more) => return format!("(_ zero_extend {more})"),
        Op::SignExtend(more) => return format!("(_ sign_extend {more})"),
        Op::Fill(array) => return format!("(as const {})", sort(array)),
        _ => unreachable!("lowering leaves no {op:?}"),
    };
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_distinct_and_stay_symbols() {
        let mut printer = Printer::default();
        let symbols = ["x", "x", "x!1", "and", "", "1|) (exit", "é"].map(|name| printer.fresh(name));
        assert_eq!(symbols, ["x!0", "x!1", "x_1!0", "and!0", "_!0", "_1____exit!0", "_!1"]);
        assert_eq!(comment("a\n(exit)\r"), "; a (exit) \n");
    }

    #[test]
    fn text_is_linear_in_a_deep_shared_term() {
        let mut terms = Terms::default();
        let x = terms.declare("x", Sort::BitVec(8));
        let start = terms.var(x);
        let root = (0..100_000).fold(start, |term, _| terms.apply(Op::BvMul, &[term, term]));
        assert!(Printer::default().term(&terms, root).len() < 100_000 * 50);
    }

    #[test]
    fn a_quantifier_does_not_capture_its_bounds() {
        let mut terms = Terms::default();
        let i = terms.declare("i", Sort::Int);
        let (read, zero) = (terms.var(i), terms.int(0));
        let body = terms.at_most(zero, read);
        let all = terms.apply(Op::ForallIn(i), &[zero, read, body]);
        let mut printer = Printer::default();
        assert_eq!(printer.declarations(&terms, [all]), "(declare-const i!0 Int)\n");
        assert_eq!(
            printer.term(&terms, all),
            "(forall ((i!1 Int)) (let ((?6 (<= 0 i!1))) (or (not (and ?6 (< i!1 i!0))) ?6)))"
        );
    }
}
