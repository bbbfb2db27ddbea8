//! The check that a model, a property or an invariant obeys the rules of the IR.
//!
//! Whatever it accepts can be interpreted and transformed without a panic or an ambiguity. It
//! assumes nothing of its input but what [`Terms`] itself guarantees.

mod control;
mod property;
mod roles;
mod support;
mod terms;

use std::fmt;

use rustc_hash::FxHashMap;

use crate::evidence::Invariant;
use crate::{Fact, LocationId, Model, Property, Span, Task, Terms, VarId};
use roles::Roles;
use terms::{Place, Use};

/// One broken rule. The message names what breaks it, since the span may point nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub span: Span,
    pub message: String,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.span.line > 0 {
            write!(f, "line {}: ", self.span.line)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Invalid {}

/// Checks a model. A list of errors is never empty.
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
    if !invariant.terms.extends(&model.terms) {
        return Err(vec![Site::INVARIANT.invalid("it does not have the model's variables")]);
    }
    Checker::run(model, &invariant.terms, |checker| checker.invariant(invariant))
}

/// Checks a model with its properties and the clauses of its initial constraint.
pub fn validate_system(model: &Model, properties: &[Property], assumptions: &[Fact]) -> Result<(), Vec<Invalid>> {
    Checker::run(model, &model.terms, |checker| {
        checker.control();
        properties.iter().for_each(|property| checker.property(property));
        for fact in assumptions {
            checker.condition(Site::new("assumption", &fact.name, fact.span), &Place::state(), fact.term);
        }
    })
}

/// The part of the input that an error is about.
#[derive(Clone, Copy)]
struct Site<'a> {
    kind: &'static str,
    name: Option<&'a str>,
    span: Span,
}

impl<'a> Site<'a> {
    const MODEL: Site<'static> = Site::nameless("the model");
    const INVARIANT: Site<'static> = Site::nameless("the invariant");

    const fn nameless(kind: &'static str) -> Site<'static> {
        Site { kind, name: None, span: Span { file: 0, line: 0, column: 0 } }
    }

    fn new(kind: &'static str, name: &'a str, span: Span) -> Site<'a> {
        Site { kind, name: Some(name), span }
    }

    fn property(property: &'a Property) -> Site<'a> {
        Site::new("property", &property.name, property.span)
    }

    fn invalid(self, problem: impl fmt::Display) -> Invalid {
        let message = match self.name {
            Some(name) => format!("{} `{name:.80}`: {problem}", self.kind),
            None => format!("{}: {problem}", self.kind),
        };
        Invalid { span: self.span, message }
    }
}

struct Checker<'a> {
    model: &'a Model,
    /// The model's arena, or an invariant's.
    terms: &'a Terms,
    roles: Roles,
    declared: FxHashMap<VarId, Span>,
    /// Terms are checked last and together, so that what they share is looked at once.
    uses: Vec<Use<'a>>,
    /// Whether there is one thread, and it alone takes every step.
    is_sequential: bool,
    has_names: bool,
    errors: Vec<Invalid>,
}

impl<'a> Checker<'a> {
    fn run(model: &'a Model, terms: &'a Terms, check: impl FnOnce(&mut Checker<'a>)) -> Result<(), Vec<Invalid>> {
        let (is_sequential, has_names) = (model.is_sequential(), model.terms.has_names());
        let (roles, declared) = (Roles::new(terms), model.declarations.iter().copied().collect());
        let mut checker =
            Checker { model, terms, roles, declared, uses: Vec::new(), is_sequential, has_names, errors: Vec::new() };
        checker.declarations();
        // Everything else follows the ids in the declarations.
        if checker.errors.is_empty() {
            check(&mut checker);
            checker.check_uses();
        }
        if checker.errors.is_empty() { Ok(()) } else { Err(checker.errors) }
    }

    fn report(&mut self, site: Site, problem: impl fmt::Display) {
        self.errors.push(site.invalid(problem));
    }

    fn require(&mut self, holds: bool, site: Site, problem: impl fmt::Display) -> bool {
        if !holds {
            self.report(site, problem);
        }
        holds
    }

    /// Whether a top frame can be at this location.
    fn top_location(&mut self, site: Site, location: LocationId) -> bool {
        top_location_fault(self.model, location).map(|problem| self.report(site, problem)).is_none()
    }
}

fn top_location_fault(model: &Model, id: LocationId) -> Option<String> {
    let Some(location) = model.locations.get(id) else {
        return Some(format!("{id:?} does not exist"));
    };
    model.call_site(id).map(|_| format!("`{}` is a call site, where a thread never rests", location.name))
}
