//! The logic and the patterns, defined directly on one finite run. It shares nothing with the frontend.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use tribunal_ir::evidence::Step;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Action, Id, LocationId, Model, Terms};

#[derive(Clone)]
pub enum Term {
    Variable(usize),
    Method(String),
}

#[derive(Clone)]
pub enum Atom {
    False,
    Active,
    Return(Term),
    Local(String, Term),
    Equal(Term, Term),
}

#[derive(Clone)]
pub enum Formula {
    Atom(Atom, bool),
    And(Box<Formula>, Box<Formula>),
    Or(Box<Formula>, Box<Formula>),
    Forall(usize, Box<Formula>),
    Nu(Box<Formula>),
    /// The variable of the nearest `Nu`.
    Again,
    /// `*` or `tau`, or a label and its two ends.
    Box(&'static str, Option<[Term; 2]>, Box<Formula>),
    Always(Box<Formula>),
    Within(String, Box<Formula>),
    CallsExtOnly(Vec<String>),
    CannotCall(String, String),
    /// With ``, `when`, `through`, `before` or `true`, and the third method.
    Triggers(String, String, &'static str, String),
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Term::Variable(number) => write!(f, "v{number}"),
            Term::Method(name) => write!(f, "{name}"),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Formula::Atom(atom, false) => write!(f, "!({})", Formula::Atom(atom.clone(), true)),
            Formula::Atom(Atom::False, _) => write!(f, "false"),
            Formula::Atom(Atom::Active, _) => write!(f, "active"),
            Formula::Atom(Atom::Return(term), _) => write!(f, "return {term}"),
            Formula::Atom(Atom::Local(applet, term), _) => write!(f, "local {applet} {term}"),
            Formula::Atom(Atom::Equal(left, right), _) => write!(f, "{left} = {right}"),
            Formula::And(left, right) => write!(f, "({left} && {right})"),
            Formula::Or(left, right) => write!(f, "({left} || {right})"),
            Formula::Forall(var, body) => write!(f, "(forall v{var}. {body})"),
            Formula::Nu(body) => write!(f, "(nu X. {body})"),
            Formula::Again => write!(f, "X"),
            Formula::Box(label, None, next) => write!(f, "[{label}] {next}"),
            Formula::Box(label, Some([from, to]), next) => write!(f, "[{from} {label} {to}] {next}"),
            Formula::Always(body) => write!(f, "always {body}"),
            Formula::Within(method, body) => write!(f, "within {method} {body}"),
            Formula::CallsExtOnly(methods) => write!(f, "callsextonly {{{}}}", methods.join(", ")),
            Formula::CannotCall(applet, method) => write!(f, "cannotcall {applet} {method}"),
            Formula::Triggers(first, second, "", _) => write!(f, "{first} never triggers {second}"),
            Formula::Triggers(first, second, "through", third) => {
                write!(f, "{first} only triggers {second} through {third}")
            }
            Formula::Triggers(first, second, "true", third) => {
                write!(f, "{first} never triggers {second} before {third} returns true")
            }
            Formula::Triggers(first, second, word, third) => {
                write!(f, "{first} never triggers {second} {word} {third}")
            }
        }
    }
}

struct Event {
    label: String,
    ends: [LocationId; 2],
    /// `None` for anything but a normal return.
    result: Option<Option<bool>>,
    /// For a call, the position of its return among the events seen, or else their number.
    closed_at: usize,
}

/// A run as one applet, or all of them, sees it.
pub struct Run<'m> {
    model: &'m Model,
    events: Vec<Event>,
    /// Without these, a quantifier inside a fixpoint costs exponential time.
    fixpoints: RefCell<HashMap<Instance, bool>>,
}

/// A formula, a position and the values of variables.
type Instance = (*const Formula, usize, Vec<LocationId>);

/// The values of variables, and the nearest `Nu` with the values that it had.
#[derive(Clone, Default)]
struct Scope<'f> {
    values: Vec<LocationId>,
    again: Option<(&'f Formula, usize)>,
}

fn applet(model: &Model, point: LocationId) -> Option<&str> {
    model.procedure_at(point).component.map(|component| model.components[component].name.as_str())
}

impl<'m> Run<'m> {
    pub fn new(interpreter: &Interpreter<'m>, steps: &[Step], observer: Option<&str>) -> Run<'m> {
        let model = interpreter.model();
        let (mut events, mut open) = (Vec::<Event>::new(), Vec::new());
        for step in steps {
            let mover = &model.rules[step.rule].movers[0];
            let (kind, to, result, opened_at) = match &mover.action {
                Action::Call { site, .. } => {
                    open.push((mover.at, events.len()));
                    ("call", model.procedures[model.call_site(*site).unwrap().callee].entry, None, None)
                }
                Action::Return { results, exceptional } => {
                    let (site, position) = open.pop().unwrap();
                    ("ret", site, (!exceptional).then(|| results.first().map(|it| *it == Terms::TRUE)), Some(position))
                }
                _ => ("tau", mover.at, None, None),
            };
            let is_inside =
                |point| applet(model, point).is_some_and(|name| observer.is_none_or(|wanted| wanted == name));
            let mark = match (is_inside(mover.at), is_inside(to)) {
                (false, false) => continue,
                (true, true) => "",
                (true, false) => "!",
                (false, true) => "?",
            };
            opened_at.into_iter().for_each(|position: usize| events[position].closed_at = events.len());
            events.push(Event { label: format!("{kind}{mark}"), ends: [mover.at, to], result, closed_at: usize::MAX });
        }
        let count = events.len();
        events.iter_mut().for_each(|event| event.closed_at = event.closed_at.min(count));
        Run { model, events, fixpoints: RefCell::default() }
    }

    pub fn satisfies(&self, formula: &Formula) -> bool {
        self.holds(formula, 0, &Scope::default())
    }

    fn calls(&self, at: usize, method: &str) -> bool {
        self.events.get(at).is_some_and(|event| {
            event.label.starts_with("call") && self.model.procedure_at(event.ends[1]).name == method
        })
    }

    fn point(&self, term: &Term, scope: &Scope) -> LocationId {
        match term {
            Term::Variable(number) => scope.values[*number],
            Term::Method(name) => {
                self.model.procedures.values().find(|procedure| procedure.name == *name).unwrap().entry
            }
        }
    }

    fn atom(&self, atom: &Atom, at: usize, scope: &Scope) -> bool {
        match atom {
            Atom::False => false,
            Atom::Active => at > 0 && !self.events[at - 1].label.ends_with('!'),
            Atom::Return(term) => (self.model.rules.values().map(|rule| &rule.movers[0]))
                .any(|mover| mover.at == self.point(term, scope) && matches!(mover.action, Action::Return { .. })),
            Atom::Local(name, term) => applet(self.model, self.point(term, scope)) == Some(name),
            Atom::Equal(left, right) => self.point(left, scope) == self.point(right, scope),
        }
    }

    fn holds<'f>(&self, formula: &'f Formula, at: usize, scope: &Scope<'f>) -> bool {
        let (model, next) = (self.model, self.events.get(at));
        match formula {
            Formula::Atom(atom, truth) => self.atom(atom, at, scope) == *truth,
            Formula::And(left, right) => self.holds(left, at, scope) && self.holds(right, at, scope),
            Formula::Or(left, right) => self.holds(left, at, scope) || self.holds(right, at, scope),
            Formula::Forall(_, body) => (0..model.locations.len()).map(LocationId::new).all(|point| {
                let values = [&scope.values[..], &[point]].concat();
                model.call_site(point).is_some() || self.holds(body, at, &Scope { values, again: scope.again })
            }),
            Formula::Nu(body) => {
                let instance = (formula as _, at, scope.values.clone());
                let known = self.fixpoints.borrow().get(&instance).copied();
                let inner = Scope { again: Some((formula, scope.values.len())), ..scope.clone() };
                let holds = known.unwrap_or_else(|| self.holds(body, at, &inner));
                self.fixpoints.borrow_mut().insert(instance, holds);
                holds
            }
            Formula::Again => {
                let (binder, bound) = scope.again.unwrap();
                self.holds(binder, at, &Scope { values: scope.values[..bound].into(), again: None })
            }
            Formula::Box(label, ends, then) => {
                let ends = ends.as_ref().map(|ends| ends.each_ref().map(|term| self.point(term, scope)));
                let fits = |event: &&Event| {
                    (*label == "*" || *label == event.label) && ends.is_none_or(|ends| ends == event.ends)
                };
                next.filter(fits).is_none() || self.holds(then, at + 1, scope)
            }
            Formula::Always(body) => (at..=self.events.len()).all(|later| self.holds(body, later, scope)),
            Formula::Within(method, body) => {
                !self.calls(at, method)
                    || (at + 1..=self.events[at].closed_at).all(|later| self.holds(body, later, scope))
            }
            Formula::CallsExtOnly(allowed) => next.is_none_or(|Event { label, ends, .. }| {
                let is_external =
                    (label == "call" || label == "call!") && applet(model, ends[0]) != applet(model, ends[1]);
                !is_external || allowed.iter().any(|method| self.calls(at, method))
            }),
            Formula::CannotCall(name, method) => {
                !self.calls(at, method) || applet(model, self.events[at].ends[0]) != Some(name)
            }
            Formula::Triggers(first, second, word, third) => (at..self.events.len())
                .filter(|call| self.calls(*call, first))
                .all(|call| self.call_obeys(call, second, word, third)),
        }
    }

    fn call_obeys(&self, call: usize, second: &str, word: &str, third: &str) -> bool {
        let calls_of =
            |method| Vec::from_iter((call + 1..self.events[call].closed_at).filter(|at| self.calls(*at, method)));
        let thirds = calls_of(third);
        calls_of(second).into_iter().all(|at| {
            let mut earlier = thirds.iter().filter(|opened| **opened < at).map(|opened| self.events[*opened].closed_at);
            match word {
                "when" => thirds.is_empty(),
                "through" => earlier.any(|closed| closed > at),
                "before" => earlier.any(|closed| closed < at && self.events[closed].result.is_some()),
                "true" => earlier.any(|closed| closed < at && self.events[closed].result == Some(Some(true))),
                _ => false,
            }
        })
    }
}
