//! The check that a model, a property or an invariant obeys the rules of the IR.
//!
//! Whatever it accepts can be interpreted and transformed without a panic or an ambiguity. It
//! assumes nothing of its input but what [`Terms`] itself guarantees.

/// Ends the check of the item at hand with this problem, unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($problem:tt)*) => { $holds.then_some(()).ok_or_else(|| format!($($problem)*))? };
}

mod control;
mod property;
mod roles;
mod terms;

use rustc_hash::FxHashMap;

use crate::evidence::Invariant;
use crate::{Evaluator, Fact, Id, LocationId, Model, ProcedureId, Property, Slots, Span, Table, Task, Terms, VarId};

/// One broken rule. The message names what breaks it, since the span may point nowhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", if span.line > 0 { format!("line {}: ", span.line) } else { String::new() })]
pub struct Invalid {
    pub span: Span,
    pub message: String,
}

/// Checks a model. A list of errors is never empty. It has at most one for each item, and one for a shared term.
pub fn validate(model: &Model) -> Result<(), Vec<Invalid>> {
    validate_system(model, &[], &[])
}

/// Checks a model and its property.
pub fn validate_task(task: &Task) -> Result<(), Vec<Invalid>> {
    validate_system(&task.model, std::slice::from_ref(&task.property), &[])
}

/// Checks that an invariant is well formed for a valid model, not that it is a proof. Each
/// location and each procedure may be listed once.
pub fn validate_invariant(model: &Model, invariant: &Invariant) -> Result<(), Vec<Invalid>> {
    Checker::run(model, &invariant.terms, |it| it.item("the invariant", "", NOWHERE, |it| it.invariant(invariant)))
}

/// Checks a model with its properties and the clauses of its initial constraint.
pub fn validate_system(model: &Model, properties: &[Property], assumptions: &[Fact]) -> Result<(), Vec<Invalid>> {
    Checker::run(model, &model.terms, |checker| {
        checker.control();
        properties.iter().for_each(|own| checker.item("property", &own.name, own.span, |it| it.property(own)));
        checker.facts("assumption", assumptions, terms::STATE);
    })
}

type Check<T = ()> = Result<T, String>;

const NOWHERE: Span = Span { file: 0, line: 0, column: 0 };

struct Checker<'a> {
    model: &'a Model,
    /// The model's arena, or an invariant's.
    terms: &'a Terms,
    roles: FxHashMap<VarId, roles::Role>,
    slots: Slots,
    declared: FxHashMap<VarId, Span>,
    seen: terms::Seen,
    evaluator: Evaluator,
    has_names: bool,
    errors: Vec<Invalid>,
}

impl<'a> Checker<'a> {
    fn run(model: &'a Model, terms: &'a Terms, check: impl FnOnce(&mut Checker<'a>)) -> Result<(), Vec<Invalid>> {
        let (declared, slots) = (model.declarations.iter().copied().collect(), model.slots());
        let (has_names, (roles, seen, evaluator, errors)) = (model.terms.has_names(), Default::default());
        let mut checker = Checker { model, terms, roles, slots, declared, seen, evaluator, has_names, errors };
        checker.declarations();
        // Everything else follows the ids in the declarations.
        if checker.errors.is_empty() {
            checker.summarise();
            check(&mut checker);
        }
        if checker.errors.is_empty() { Ok(()) } else { Err(checker.errors) }
    }

    fn item(&mut self, kind: &str, name: &str, span: Span, check: impl FnOnce(&mut Self) -> Check) {
        if let Err(problem) = check(self) {
            let name = if name.is_empty() { String::new() } else { format!(" `{name:.80}`") };
            self.errors.push(Invalid { span, message: format!("{kind}{name}: {problem}") });
        }
    }

    /// The procedure of a location, if a top frame can be there.
    fn top(&self, at: LocationId) -> Check<ProcedureId> {
        let location = find(&self.model.locations, at)?;
        ensure!(self.model.call_site(at).is_none(), "`{}` is a call site, where a thread never rests", location.name);
        Ok(location.procedure)
    }
}

fn find<I: Id, T>(table: &Table<I, T>, id: I) -> Check<&T> {
    table.get(id).ok_or_else(|| format!("{id:?} does not exist"))
}
