//! The encodings against the interpreter, and the rules against those who misuse them.

mod advice;
mod circuits;
mod dependence;
mod shortcuts;
mod steps;
mod words;

use std::collections::HashMap;

use itertools::Itertools;
use tribunal_ir::{Evaluator, Op, Scope, Task, TermId, Terms, Value, text};

fn task(model: &str) -> Task {
    text::parse("m.tir", &format!("tir 1\n{model}")).unwrap().tasks().next().unwrap()
}

/// A task with these declarations, and terms of any sort in its arena, just as they are written.
fn with_terms(declarations: &str, written: &[impl AsRef<str>]) -> (Task, Vec<TermId>) {
    let patterns = written.iter().map(|term| format!("at () when (= {0} {0})", term.as_ref())).join(" ");
    let task = task(&format!("{declarations} property p unreachable {{ }} subject {{ {patterns} }}"));
    let terms = task.property.subjects[0].iter().map(|it| task.model.terms.operands(it.constraint)[0]).collect();
    (task, terms)
}

type Valuation = HashMap<Op, Value>;

/// Every way to give the globals values.
fn valuations(Task { model, .. }: &Task) -> Vec<Valuation> {
    let members = model.globals.iter().map(|&var| {
        let sort = &model.terms.variable(var).sort;
        (0..sort.size().unwrap()).map(move |position| (Op::Var(Scope::Shared, var), sort.member(position)))
    });
    members.multi_cartesian_product().map(Valuation::from_iter).collect()
}

fn value(terms: &Terms, valuation: &Valuation, term: TermId) -> Value {
    Evaluator::default().eval(terms, term, |op| valuation.get(op).cloned()).unwrap()
}
