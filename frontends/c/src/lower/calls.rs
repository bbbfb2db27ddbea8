//! Calls. A function's code is written out in place, unless it is recursive or the program is too large.

use std::iter::{successors, zip};

use tribunal_ir::{Action, CallSite, LocationKind, ProcedureId, TermId, Terms, VarId};

use super::Lowering;
use super::expressions::Value;
use super::knowledge::{Context, ContextId, Origin, Part, Root, Target, learn};
use super::step::{Point, Sink, Step};
use crate::code::{Body, FunctionId, Line};
use crate::expr::{Expr, Place};

type Key = (Root, Part);

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, line: &Line, callee: &Expr, arguments: &[Expr], results: &[Place]) {
        let (pointer, values) = (self.pointer(callee), Vec::from_iter(arguments.iter().map(|it| self.value(it))));
        for (when, target) in self.followed(&pointer) {
            self.fork(when, |this| match this.callable(&target) {
                Some((id, _)) if this.code.functions[id].name == "reach_error" => {
                    this.stop_if(Terms::TRUE, Sink::ReachError)
                }
                Some((id, body)) if fits(body, arguments, results) => {
                    this.enter(line, id, body, values.clone(), results)
                }
                Some(_) => this.cut("a call with other types than the function has"),
                None => this.cut("a call through a pointer to what has no body"),
            });
        }
        self.assume(Terms::FALSE);
    }

    pub(super) fn callable(&self, target: &Target) -> Option<(FunctionId, &'a Body)> {
        let Target::Function(id) = *target else { return None };
        Some((id, self.code.functions[id].body.as_ref()?))
    }

    fn enter(&mut self, line: &Line, id: FunctionId, body: &Body, values: Vec<Value>, results: &[Place]) {
        let (Point { context: caller, line: next, sections }, function) = (self.step.point, Some(id));
        let contexts = &self.known.contexts;
        let thread = contexts[caller].thread;
        let outer =
            |it: &&Context| if let Origin::Inlined { caller, .. } = it.origin { Some(&contexts[caller]) } else { None };
        if successors(Some(&contexts[caller]), outer).any(|it| it.function == function) {
            learn(&mut self.known.recursive, id, &mut self.known.has_grown);
        }
        if self.known.recursive.contains(&id) || self.known.is_large && self.known.contexts[caller].function.is_some() {
            let context = Context { thread, function, origin: Origin::Procedure(sections), may_repeat: true };
            let callee = self.known.contexts.insert_full(context).0;
            return self.call_procedure(callee, body, &values, results);
        }
        let origin = Origin::Inlined { caller, line: next - 1, host: self.known.host(caller) };
        let context =
            self.known.contexts.insert_full(Context { thread, function, origin, may_repeat: self.may_repeat(line) }).0;
        self.step.point = Point { context, line: 0, sections };
        zip(&body.parameters, values).for_each(|(parameter, value)| self.assign(parameter, value));
        self.go_on();
    }

    /// A new one is walked from its entry in its turn.
    pub(super) fn host_procedure(&mut self, host: ContextId) -> ProcedureId {
        if let Some(known) = self.procedures.get(&host) {
            return *known;
        }
        let Context { thread, function, origin, .. } = self.known.contexts[host];
        let function = function.map(|id| &self.code.functions[id]);
        let (name, span) = function.map_or(("main", Default::default()), |it| (&it.name, self.span(&it.extent)));
        let name = if thread == 0 { name.to_owned() } else { format!("{name}#{thread}") };
        let procedure = self.model.add_procedure(name, "the entry", span);
        if let Origin::Procedure(sections) = origin {
            self.pending
                .push(Step::new(self.model.procedures[procedure].entry, Point { context: host, line: 0, sections }));
        }
        *self.procedures.entry(host).or_insert(procedure)
    }

    /// The slots of a function's own places. `None` unless each is a plain local.
    fn plain_slots(&mut self, context: ContextId, places: &[Place]) -> Option<Vec<Key>> {
        let outer = std::mem::replace(&mut self.step.point.context, context);
        let cells = Vec::from_iter(places.iter().flat_map(|place| self.locate(place, false)));
        self.step.point.context = outer;
        let key = |(cell, place): (super::places::Cell, &Place)| {
            let part = Part::Member(cell.path);
            place.root().filter(|variable| !self.code.variables[*variable].escapes)?;
            self.known.widen(cell.root, &part, |it| it.has_offsets = place.ty.pointee().is_some());
            self.slot(cell.root, &part).is_scalar.then_some((cell.root, part))
        };
        zip(cells, places).map(key).collect()
    }

    fn vars(&mut self, keys: &[Key]) -> Vec<VarId> {
        keys.iter().flat_map(|(root, part)| self.slot(*root, part).vars).map(|it| it.0).collect()
    }

    fn terms_for(&mut self, keys: &[Key], values: &[Value]) -> Vec<TermId> {
        zip(keys, values).flat_map(|((root, part), value)| self.admit(*root, part, value)).collect()
    }

    fn call_procedure(&mut self, context: ContextId, body: &Body, values: &[Value], results: &[Place]) {
        if self.known.lenders.contains(&self.known.host(self.step.point.context)) {
            return self.cut("a call from a recursive function that takes the address of a local");
        }
        let places = [(context, &body.parameters[..]), (context, &body.results), (self.step.point.context, results)];
        let [Some(parameters), Some(given), Some(taken)] = places.map(|it| self.plain_slots(it.0, it.1)) else {
            return self.cut("a recursive function that passes an array, or takes the address of a parameter");
        };
        let (callee, own_parameters) = (self.host_procedure(context), self.vars(&parameters));
        if self.model.procedures[callee].results.is_empty() {
            for var in self.vars(&given) {
                let result =
                    self.model.terms.try_declare(self.model.terms.variable(var).clone()).expect("it is a copy");
                self.model.procedures[callee].results.push(result);
            }
        }
        let procedure = &mut self.model.procedures[callee];
        procedure.locals.sort_by_key(|local| own_parameters.iter().position(|it| it == local).unwrap_or(usize::MAX));
        procedure.parameter_count = own_parameters.len() as u32;
        for ((from, source), (to, part)) in zip(&given, &taken) {
            let targets = self.known.widen(*from, source, |_| ()).targets;
            self.known.widen(*to, part, |it| it.targets.extend(targets));
        }
        let (arguments, receivers) = (self.terms_for(&parameters, values), self.vars(&taken));
        let (resume, span) = (self.location(self.step.point), self.here());
        let site = self.model.add_location(self.procedure(), format!("the call in line {}", span.line), span);
        self.model.locations[site].kind = LocationKind::Waiting(CallSite { callee, receivers, resume, handler: None });
        self.finish(Action::Call { site, arguments });
    }

    /// Goes on from the end of a body.
    pub(super) fn leave(&mut self) {
        let Point { context, sections, .. } = self.step.point;
        let places = &self.body(context).0.results;
        let values = Vec::from_iter(places.iter().map(|place| self.load(place)));
        match self.known.contexts[context].origin {
            Origin::Inlined { caller, line, .. } => {
                self.step.point = Point { context: caller, line: line + 1, sections };
                if let crate::code::Instruction::Call { results, .. } = &self.body(caller).0.lines[line].instruction {
                    zip(results, values).for_each(|(result, value)| self.assign(result, value));
                }
            }
            Origin::Procedure(entered) if entered != sections => {
                self.cut("a recursive function that leaves an atomic section open")
            }
            Origin::Procedure(_) => {
                let keys = self.plain_slots(context, places).unwrap_or_default();
                let results = self.terms_for(&keys, &values);
                self.finish(Action::Return { results, exceptional: false });
            }
            Origin::Thread => self.end_thread(values.into_iter().next()),
        }
    }
}

/// Further arguments are for `...`, and a result may be dropped.
fn fits(body: &Body, arguments: &[Expr], results: &[Place]) -> bool {
    arguments.len() >= body.parameters.len()
        && zip(&body.parameters, arguments).all(|(parameter, argument)| parameter.ty.is_alike(&argument.ty))
        && (results.is_empty() || results.len() == body.results.len())
        && zip(&body.results, results).all(|(given, taken)| given.ty.is_alike(&taken.ty))
}
