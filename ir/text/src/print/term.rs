//! Terms and values.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Printer;
use crate::operator::word_for;
use crate::token::spell;
use tribunal_core::{Claim, Op, Rule, Scope, TermId, Value, VarId};
use tribunal_program::System;

/// A deeper subterm gets a `let` even if it is used once, to keep lines readable.
const MAX_INLINE_DEPTH: usize = 8;

pub(super) fn repeated(System { model, properties, assumptions, narration, .. }: &System) -> FxHashSet<TermId> {
    let hints = model.locations.values().flat_map(|at| at.hints.invariants.iter().copied().chain(at.hints.measure));
    let initial = model.initial_values.iter().map(|initial| initial.value).chain([model.initial_constraint]);
    let initial = initial.chain(assumptions.iter().map(|fact| fact.term));
    let claims = properties.iter().map(|property| &property.claim).flat_map(Claim::terms);
    let subjects = properties.iter().flat_map(|it| it.subjects.iter().flatten()).map(|pattern| pattern.constraint);
    let rules = model.rules.values().flat_map(Rule::terms);
    let contracts = model.procedures.values().flat_map(|procedure| &procedure.contracts);
    let hints = hints.chain(contracts.flat_map(|it| it.ensures.iter().copied().chain([it.requires])));
    let told = narration.clone().terms_mut().map(|term| *term).collect_vec();
    let roots = hints.chain(initial).chain(claims).chain(subjects).chain(rules).chain(told).collect_vec();
    let terms = &model.terms;
    let operands = terms.subterms(roots.iter().copied()).into_iter().flat_map(|term| terms.operands(term));
    let is_short = |term: TermId| match terms.op(term) {
        Op::Const(Value::Vector(_) | Value::Array(_)) => false,
        _ => terms.operands(term).is_empty(),
    };
    // One operator on a few variables and constants is easier to read than a name for it.
    let is_simple = |term: TermId| match terms.operands(term) {
        [] => is_short(term),
        operands => operands.len() <= 2 && operands.iter().all(|operand| is_short(*operand)),
    };
    roots.iter().chain(operands).copied().duplicates().filter(|term| !is_simple(*term)).collect()
}

impl Printer<'_> {
    /// The text of a term, once a `let` is written for each subterm that needs one.
    pub(super) fn term(&mut self, root: TermId) -> String {
        let terms = &self.model.terms;
        let (mut pending, mut written) = (vec![(root, false)], Vec::<(String, usize)>::new());
        while let Some((term, has_operands)) = pending.pop() {
            let operands = terms.operands(term);
            if let Some(number) = self.defined.get(&term) {
                written.push((format!("${number}"), 0));
            } else if has_operands {
                let parts = written.split_off(written.len() - operands.len());
                let depth = parts.iter().map(|(_, depth)| depth + 1).max().unwrap_or(0);
                let mut text = self.operator(terms.op(term));
                if !parts.is_empty() {
                    text = format!("({text} {})", parts.iter().map(|(part, _)| part).format(" "));
                }
                if self.repeated.contains(&term) || depth > MAX_INLINE_DEPTH {
                    self.line(&format!("let ${} = {text}", self.defined.len() + 1));
                    self.defined.insert(term, self.defined.len() + 1);
                    pending.push((term, false));
                } else {
                    written.push((text, depth));
                }
            } else {
                pending.push((term, true));
                pending.extend(operands.iter().rev().map(|operand| (*operand, false)));
            }
        }
        written.remove(0).0
    }

    pub(super) fn place(&self, scope: Scope, var: VarId) -> String {
        let name = &self.variables[&var];
        match scope {
            Scope::Shared | Scope::Mover(0) => name.clone(),
            Scope::Mover(mover) => format!("{mover}.{name}"),
            Scope::Thread(thread) => format!("{}.{name}", self.threads[thread]),
            Scope::Entry => format!("(old {name})"),
        }
    }

    fn operator(&self, op: &Op) -> String {
        match op {
            Op::Const(Value::Real(zero)) if zero.is_zero() && self.has_reals => "0/1".into(),
            Op::Const(constant) => value(constant),
            Op::Var(scope, var) => self.place(*scope, *var),
            Op::At(thread, location) => format!("(at {} {})", self.threads[*thread], self.locations[*location]),
            Op::Extract { high, low } => format!("extract {high} {low}"),
            Op::ZeroExtend(more) => format!("zero_extend {more}"),
            Op::SignExtend(more) => format!("sign_extend {more}"),
            Op::IntToBv(width) => format!("int_to_bv {width}"),
            Op::Node(symbol) => format!("node {}", spell(symbol)),
            Op::Fill(sort) => format!("fill {sort}"),
            Op::Forall(var) => format!("forall {}", self.variables[var]),
            Op::ForallIn(var) => format!("forall_in {}", self.variables[var]),
            _ => word_for(op).into(),
        }
    }
}

pub(super) fn value(constant: &Value) -> String {
    match constant {
        Value::Bool(_) | Value::Int(_) => constant.to_string(),
        Value::Bits(bits) => format!("{constant}bv{}", bits.width()),
        Value::Real(name) if name.is_zero() => "bot".into(),
        Value::Real(name) => format!("{}/{}", name.numerator(), name.denominator()),
        Value::Leaf(name) => format!("{{leaf {}}}", value(&Value::Real(name.clone()))),
        Value::Node(node) => format!("{{node {} {}}}", spell(&node.0), node.1.iter().map(value).format(", ")),
        Value::Vector(cells) => format!("[{}]", cells.iter().map(value).format(", ")),
        Value::Array(array) => {
            let entries = array.entries().map(|(index, cell)| format!("{}: {}, ", value(index), value(cell)));
            format!("{{{}; {}else {}}}", array.index_sort(), entries.format(""), value(array.default()))
        }
    }
}
