//! From drafts to a model that has only the locations that are reached and the variables that matter.

use rustc_hash::FxHashMap;
use tribunal_cpp::Preprocessed;
use tribunal_ir::{
    Action, Assignment, Id, LocationId, LocationKind, Model, Mover, Op, Pattern, ProcedureId, Rewriter, Rule, RuleId,
    Scope, TermId, Terms, Thread, ThreadId, VarId,
};

use super::liveness::{Liveness, is_turn};
use crate::step::{Draft, Event, Fault, Machine, Slot, Spot};

const MAX_LABEL_BYTES: usize = 200;

pub struct Assembly<'m, 'a> {
    pub machine: &'m Machine<'a>,
    pub source: &'m Preprocessed<'m>,
    pub liveness: Liveness,
    pub model: Model,
    pub vars: FxHashMap<VarId, VarId>,
    pub locations: FxHashMap<LocationId, LocationId>,
    /// Every rule passes the turn on by the guards of all processes, so those are copied once, for no mover.
    turns: Copier,
}

/// Copies terms for a rule or a pattern whose threads are at these locations.
#[derive(Default)]
pub struct Copier {
    pub locations: Vec<LocationId>,
    rewriter: Rewriter,
}

impl Copier {
    pub fn at(locations: impl IntoIterator<Item = LocationId>) -> Copier {
        Copier { locations: locations.into_iter().collect(), rewriter: Rewriter::default() }
    }
}

impl<'m, 'a> Assembly<'m, 'a> {
    /// Errors are cuts, unless the system `reports_errors`.
    pub fn new(
        machine: &'m Machine<'a>,
        source: &'m Preprocessed,
        liveness: Liveness,
        entries: &[LocationId],
        reports_errors: bool,
    ) -> Self {
        let model = Model { files: source.files().to_vec(), ..Model::default() };
        let (vars, locations, turns) = Default::default();
        let mut assembly = Assembly { machine, source, liveness, model, vars, locations, turns };
        for (thread, entry) in entries.iter().enumerate() {
            let (name, span) = (machine.plan.name_of(thread), source.span(machine.plan.proctype(thread).at.start));
            let procedure = assembly.model.add_procedure(&name, "", span);
            assembly.model.threads.push(Thread { name, procedure });
            assembly.describe(*entry, assembly.model.procedures[procedure].entry, reports_errors);
        }
        for (_, to) in machine.drafts.iter().flat_map(|draft| &draft.moves) {
            if !assembly.locations.contains_key(to) {
                let id = assembly.model.add_location(ProcedureId::new(machine.thread_at(*to)), "", Default::default());
                assembly.describe(*to, id, reports_errors);
            }
        }
        assembly.declare(entries);
        assembly
    }

    fn describe(&mut self, draft: LocationId, id: LocationId, reports_errors: bool) {
        let (plan, (thread, spot)) = (self.machine.plan, &self.machine.locations[draft.index()]);
        let cut = |reason: &str, at| LocationKind::Cut(self.at_line(reason, at));
        let (name, at, kind) = match spot {
            Spot::Node(node) => match plan.graph(*thread).nodes.get(*node) {
                None => ("(not running)".into(), plan.proctype(*thread).at.start, LocationKind::End),
                Some(own) => {
                    let line = self.source.span(own.at.start).line;
                    let plain =
                        if *node == plan.graph(*thread).end() { "(ended)".into() } else { format!("line {line}") };
                    let kind = if own.marks.end { LocationKind::End } else { LocationKind::Normal };
                    (own.labels.first().cloned().unwrap_or(plain), own.at.start, kind)
                }
            },
            Spot::Failed(fault, at) => {
                let kind = match fault {
                    Fault::Error(reason) if !reports_errors => cut(reason, *at),
                    Fault::Cut(reason) => cut(reason, *at),
                    Fault::Exhausted(proctype) => cut(&super::exhausted(plan, *proctype), *at),
                    _ => LocationKind::Normal,
                };
                ("(failed)".into(), *at, kind)
            }
        };
        let span = self.source.span(at);
        // So that a failure is not also a deadlock.
        if matches!(spot, Spot::Failed(..)) && kind == LocationKind::Normal {
            self.model.rules.push(Rule::new("(stopped)", span, vec![Mover { at: id, action: Action::Goto(id) }]));
        }
        let location = &mut self.model.locations[id];
        (location.name, location.span, location.kind) = (name, span, kind);
        self.locations.insert(draft, id);
    }

    fn at_line(&self, reason: &str, at: usize) -> String {
        format!("{reason}, at {}", self.model.describe(self.source.span(at)).unwrap_or_default())
    }

    fn declare(&mut self, entries: &[LocationId]) {
        let (machine, model) = (self.machine, &mut self.model);
        let mut kept = Vec::from_iter(machine.variables.declared.iter().filter(|(var, _)| self.liveness.matters(*var)));
        kept.sort_by_key(|(_, declared)| declared.slot);
        for (old, declared) in kept {
            let variable = machine.terms.variable(old);
            let var = *self.vars.entry(old).or_insert(model.terms.declare(&variable.name, variable.sort.clone()));
            let (scope, is_set) = match declared.thread {
                Some(thread) => {
                    model.procedures[ProcedureId::new(thread)].locals.push(var);
                    let is_live = self.liveness.is_live_at(machine, entries[thread], old);
                    (Scope::Thread(ThreadId::new(thread)), is_live && declared.initial != variable.sort.default_value())
                }
                None => {
                    model.globals.push(var);
                    (Scope::Shared, true)
                }
            };
            let value = is_set.then(|| model.terms.constant(declared.initial.clone()));
            model.initial_values.extend(value.map(|value| Assignment { scope, var, value }));
            let at = match declared.slot {
                Slot::Leaf(_, leaf) => {
                    Some(&machine.plan.spec.leaves[leaf]).filter(|it| it.variable.is_some()).map(|it| it.at)
                }
                Slot::Length(channel) | Slot::Field(channel, _) => Some(machine.plan.channels[channel].at),
                Slot::Event | Slot::Holder | Slot::Turn => None,
            };
            match at {
                Some(at) => model.declarations.push((var, self.source.span(at))),
                None => model.legend.hidden.push(var),
            }
        }
    }

    fn mover(&self, copier: &Copier, thread: usize) -> Option<usize> {
        copier.locations.iter().position(|location| self.machine.thread_at(*location) == thread)
    }

    pub fn copy(&mut self, copier: &mut Copier, term: TermId) -> TermId {
        let (machine, Copier { locations: movers, rewriter }) = (self.machine, copier);
        let mover =
            |thread: ThreadId| movers.iter().position(|location| machine.thread_at(*location) == thread.index());
        rewriter.copy(&machine.terms, &mut self.model.terms, term, |terms, op, _| match *op {
            Op::At(thread, location) => Some(match (mover(thread), self.locations.get(&location)) {
                (Some(mover), _) => Terms::bool(movers[mover] == location),
                (None, Some(location)) => terms.at(thread, *location),
                (None, None) => Terms::FALSE,
            }),
            Op::Var(scope, var) => {
                let own = if let Scope::Thread(thread) = scope { mover(thread) } else { None };
                Some(match self.vars.get(&var) {
                    Some(var) => terms.read(own.map_or(scope, |mover| Scope::Mover(mover as u32)), *var),
                    // It is read only beside a location that is never reached.
                    None => terms.constant(machine.terms.variable(var).sort.default_value()),
                })
            }
            _ => None,
        })
    }

    pub fn pattern(&mut self, locations: &[LocationId], conditions: &[TermId]) -> Option<Pattern> {
        let threads = locations.iter().map(|location| self.locations.get(location).copied()).collect::<Option<_>>()?;
        let mut copier = Copier::at(locations.iter().copied());
        let conditions = Vec::from_iter(conditions.iter().map(|condition| self.copy(&mut copier, *condition)));
        Some(Pattern { threads, constraint: self.model.terms.and(conditions) })
            .filter(|it| it.constraint != Terms::FALSE)
    }

    pub fn add_rule(&mut self, draft: &Draft) -> Option<(RuleId, Copier)> {
        let mut copier = Copier::at(draft.moves.iter().map(|(from, _)| *from));
        let guard = Some(self.copy(&mut copier, draft.guard)).filter(|guard| *guard != Terms::FALSE)?;
        let movers = draft
            .moves
            .iter()
            .map(|(from, to)| Mover { at: self.locations[from], action: Action::Goto(self.locations[to]) });
        let rule = Rule::new(self.label(draft), self.source.span(draft.at), movers.collect());
        let assignments = self.assignments(draft, &mut copier);
        Some((self.model.rules.push(Rule { guard, assignments, ..rule }), copier))
    }

    /// A local that is dead is zero.
    fn assignments(&mut self, draft: &Draft, copier: &mut Copier) -> Vec<Assignment> {
        let (machine, mut assignments) = (self.machine, Vec::new());
        let is_kept = |(var, value): &&(VarId, TermId)| match draft.is_failure {
            true => self.liveness.matters(*var) && self.liveness.is_exact(machine, &copier.locations, *value),
            false => self.liveness.is_live_after(machine, draft, *var),
        };
        let mut writes = Vec::from_iter(draft.writes.iter().filter(is_kept).map(|(var, value)| (*var, Some(*value))));
        for (from, to) in draft.moves.iter().filter(|_| !draft.is_failure) {
            writes.extend(self.liveness.dying(machine, *from, *to).into_iter().map(|var| (var, None)));
        }
        let mut turns = std::mem::take(&mut self.turns);
        for (old, value) in writes {
            let mover = machine.variables.declared[old].thread.and_then(|thread| self.mover(copier, thread));
            let (scope, var) = (mover.map_or(Scope::Shared, |mover| Scope::Mover(mover as u32)), self.vars[&old]);
            let zero = self.model.terms.constant(machine.terms.variable(old).sort.default_value());
            let was_dead = mover.is_some_and(|mover| !self.liveness.is_live_at(machine, copier.locations[mover], old));
            let copier = if is_turn(machine, old) { &mut turns } else { &mut *copier };
            let (value, before) =
                (value.map_or(zero, |value| self.copy(copier, value)), self.model.terms.read(scope, var));
            if value != before && !(was_dead && value == zero) {
                assignments.push(Assignment { scope, var, value });
            }
        }
        self.turns = turns;
        assignments
    }

    /// The statements that the step is sure to execute.
    fn label(&self, draft: &Draft) -> String {
        let mut parts = Vec::from_iter(draft.story.iter().filter_map(|told| match &told.event {
            Event::Statement(basic) if told.when == Terms::TRUE => Some(&basic.text[..]),
            Event::Message { .. } => None,
            _ => Some("…"),
        }));
        parts.dedup_by(|a, b| *a == "…" && a == b);
        while parts.len() > 2 && parts.iter().map(|part| part.len() + 2).sum::<usize>() > MAX_LABEL_BYTES {
            let middle = parts.len() / 2;
            parts.splice(middle - 1..=middle, ["…"]);
        }
        let text = if parts.is_empty() { "skip".into() } else { parts.join("; ") };
        match super::fault_of(self.machine, draft) {
            Some(Fault::Error(reason)) => format!("{text} ({reason})"),
            _ => text,
        }
    }

    /// Adds a thread that goes to a cut where a claim cannot be evaluated.
    pub fn add_doubts(&mut self, at: usize) {
        let (machine, span) = (self.machine, self.source.span(at));
        if machine.doubts.is_empty() {
            return;
        }
        let procedure = self.model.add_procedure("(claim)", "watching", span);
        self.model.threads.push(Thread { name: "(claim)".into(), procedure });
        for (condition, fault) in &machine.doubts {
            let (Fault::Error(reason) | Fault::Cut(reason)) = fault else { continue };
            let (at, cut) =
                (self.model.procedures[procedure].entry, self.model.add_location(procedure, "(failed)", span));
            self.model.locations[cut].kind = LocationKind::Cut(format!("{reason}, in a claim"));
            let guard = self.copy(&mut Copier::at([]), *condition);
            self.model
                .rules
                .push(Rule { guard, ..Rule::new(reason, span, vec![Mover { at, action: Action::Goto(cut) }]) });
        }
    }
}
