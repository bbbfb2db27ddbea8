//! The step that is being built, and the rules that it becomes.

use std::mem;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{
    Action, Assignment, Id, LocationId, LocationKind, Mover, ProcedureId, Rule, Scope, Span, TermId, Terms, VarId,
};
use tribunal_syntax::one_line;

use super::Lowering;
use super::expressions::Value;
use super::knowledge::ContextId;
use crate::Extent;
use crate::code::Body;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub context: ContextId,
    pub line: usize,
    /// How many atomic sections it is in.
    pub sections: u8,
}

/// Where a thread stops.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sink {
    End,
    ReachError,
    /// By its file and line.
    Assertion(u32, u32),
    Error(&'static str),
    Cut(String, Span),
}

#[derive(Clone, Copy)]
pub struct Choice {
    pub var: VarId,
    pub fits: TermId,
    /// An input stays in the run even if nothing reads it.
    pub is_input: bool,
}

#[derive(Clone)]
pub struct Step {
    pub at: LocationId,
    pub start: Point,
    pub point: Point,
    /// The statements that it has run so far.
    pub extents: Vec<Extent>,
    pub guard: TermId,
    /// When the part of an expression that is at hand is evaluated.
    pub within: TermId,
    pub choices: Vec<Choice>,
    pub writes: IndexMap<(Scope, VarId), TermId>,
    /// What was last stored in a scalar, with all that is known of it.
    pub values: FxHashMap<VarId, Value>,
    pub has_moved: bool,
    pub has_shared: bool,
    /// It gives static objects their first values.
    pub is_initial: bool,
}

/// A rule, without its choices and their guards.
pub struct Draft {
    pub rule: Rule,
    pub choices: Vec<Choice>,
}

impl Default for Step {
    fn default() -> Step {
        Step::new(LocationId::new(0), Point::default())
    }
}

impl Step {
    pub fn new(at: LocationId, point: Point) -> Step {
        let (extents, choices, writes, values, has_moved, has_shared, is_initial) = Default::default();
        let (start, guard, within) = (point, Terms::TRUE, Terms::TRUE);
        Step { at, start, point, extents, guard, within, choices, writes, values, has_moved, has_shared, is_initial }
    }
}

impl Lowering<'_> {
    pub(super) fn assume(&mut self, condition: TermId) {
        let holds = self.model.terms.implies(self.step.within, condition);
        self.step.guard = self.model.terms.and([self.step.guard, holds]);
    }

    /// Does the work where the condition holds, and goes on with the step where it does not.
    pub(super) fn fork(&mut self, condition: TermId, work: impl FnOnce(&mut Self)) {
        let guard = self.model.terms.and([self.step.guard, self.step.within, condition]);
        if guard != Terms::FALSE {
            let rest = self.step.clone();
            (self.step.guard, self.step.within) = (guard, Terms::TRUE);
            work(self);
            self.step = rest;
        }
        let denial = self.model.terms.not(condition);
        self.assume(denial);
    }

    /// Evaluates what only counts where the condition holds.
    pub(super) fn only_if<T>(&mut self, condition: TermId, work: impl FnOnce(&mut Self) -> T) -> T {
        let within = self.model.terms.and([self.step.within, condition]);
        let outer = mem::replace(&mut self.step.within, within);
        let result = work(self);
        self.step.within = outer;
        result
    }

    /// Leaves the step to be walked on from where it now is.
    pub(super) fn go_on(&mut self) {
        self.pending.push(Step { has_moved: true, ..self.step.clone() });
    }

    pub(super) fn stop_if(&mut self, condition: TermId, sink: Sink) {
        let guard = self.model.terms.and([self.step.guard, self.step.within, condition]);
        if guard != Terms::FALSE {
            let (span, target) = (self.here(), self.sink(sink.clone()));
            let mut rule = Rule { guard, span, ..self.rule(Action::Goto(target)) };
            match sink {
                Sink::Assertion(..) => rule.label = "the assertion fails".into(),
                Sink::Error(error) => rule.label = format!("{error} in {}", rule.label),
                _ => {}
            }
            self.drafts.push(Draft { rule, choices: self.step.choices.clone() });
        }
        let denial = self.model.terms.not(condition);
        self.assume(denial);
    }

    pub(super) fn require(&mut self, condition: TermId, error: &'static str) {
        let fails = self.model.terms.not(condition);
        self.stop_if(fails, Sink::Error(error));
    }

    pub(super) fn cut_if(&mut self, condition: TermId, what: &str) {
        if condition != Terms::FALSE {
            self.stop_if(condition, Sink::Cut(format!("{what} is not modelled"), self.here()));
        }
    }

    pub(super) fn cut(&mut self, what: &str) {
        self.cut_if(Terms::TRUE, what);
    }

    pub(super) fn here(&self) -> Span {
        self.step.extents.last().map_or_else(|| self.model.locations[self.step.at].span, |extent| self.span(extent))
    }

    pub(super) fn procedure(&self) -> ProcedureId {
        self.model.locations[self.step.at].procedure
    }

    pub(super) fn sink(&mut self, sink: Sink) -> LocationId {
        let (procedure, span) = (self.procedure(), self.here());
        *self.sinks.entry((procedure, sink.clone())).or_insert_with(|| {
            let (name, kind) = match sink {
                Sink::End => ("the end".into(), LocationKind::End),
                Sink::ReachError => ("reach_error()".into(), LocationKind::Normal),
                Sink::Assertion(_, line) => (format!("the failed assertion of line {line}"), LocationKind::Normal),
                Sink::Error(error) => (error.into(), LocationKind::Normal),
                Sink::Cut(reason, span) => (format!("the cut in line {}", span.line), LocationKind::Cut(reason)),
            };
            let location = self.model.add_location(procedure, name, span);
            self.model.locations[location].kind = kind;
            location
        })
    }

    /// A new one is walked from in its turn.
    pub(super) fn location(&mut self, point: Point) -> LocationId {
        if let Some(known) = self.locations.get(&point) {
            return *known;
        }
        let (Body { lines, .. }, flow) = self.body(point.context);
        let span = lines.get(point.line).or(lines.last()).map_or_else(Span::default, |line| self.span(&line.extent));
        let location = self.model.add_location(self.procedure(), format!("line {}", span.line), span);
        // No pass merges away a location with a hint, so a loop's invariant is stated where its source has its head.
        self.model.locations[location].hints.invariants.extend(flow.is_head(point.line).then_some(Terms::TRUE));
        self.locations.insert(point, location);
        self.pending.push(Step::new(location, point));
        location
    }

    /// Ends the step at the point that it has come to.
    pub(super) fn pause(&mut self) {
        let target = self.location(self.step.point);
        self.finish(Action::Goto(target));
    }

    pub(super) fn finish(&mut self, action: Action) {
        self.publish_atomicity();
        let writes = self.step.writes.iter().filter(|(var, value)| self.model.terms.as_var(**value) != Some(**var));
        let assignments = writes.map(|(&(scope, var), &value)| Assignment { scope, var, value }).collect();
        if self.step.guard != Terms::FALSE {
            let rule = Rule { guard: self.step.guard, assignments, ..self.rule(action) };
            self.drafts.push(Draft { rule, choices: self.step.choices.clone() });
        }
        self.step.guard = Terms::FALSE;
    }

    fn rule(&self, action: Action) -> Rule {
        const MAX_QUOTED: usize = 8;
        let (text, Step { extents, at, .. }) = (self.text.output().text(), &self.step);
        let quoted = extents.iter().rev().take(MAX_QUOTED).rev();
        let label = quoted.map(|extent| one_line(text[extent.clone()].trim_end().trim_end_matches(';'))).join("; ");
        let span = extents.first().map_or(self.model.locations[*at].span, |extent| self.span(extent));
        Rule::new(if label.is_empty() { "go on".into() } else { label }, span, vec![Mover { at: *at, action }])
    }
}
