//! From a script to a model: S-expressions, then formulas, then clauses, then rules.

mod clause;
mod formula;
mod operators;
mod rules;
mod script;
mod sexpr;
mod solve;

use tribunal_ir::{Program, Sort};
use tribunal_syntax::{Diagnostic, Lowered, Source};

type Result<T> = std::result::Result<T, Diagnostic>;

struct Predicate<'a> {
    name: &'a str,
    sorts: Vec<Sort>,
    offset: usize,
}

/// Lowers a set of clauses to one task, `query`, which holds exactly if they are satisfiable.
pub fn lower(source: &Source) -> Result<Lowered> {
    let tree = sexpr::Tree::read(source.text())?;
    let script = script::Script::read(&tree)?;
    let mut warnings = Vec::new();
    if script.clauses.iter().all(|clause| clause.head.is_some()) {
        let end = source.text().trim_end().len();
        warnings.push(Diagnostic::at(end..end, "no clause can derive `false`, so `query` holds trivially"));
    }
    Ok(Lowered { program: Program { systems: vec![rules::system(source, script)] }, warnings })
}
