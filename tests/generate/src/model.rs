//! Random models.

use fastrand::Rng;
use tribunal_ir::{
    Action, Assignment, CallSite, LocationId, LocationKind, Model, Mover, ProcedureId, Rule, Scope, Sort, Span, TermId,
    Thread, ThreadId, VarId,
};

use crate::term::{TermMaker, member, named_reads, reads};
use crate::{Options, one_in, pick};

/// A valid model with finitely many states, most often tens or hundreds.
pub fn model(rng: &mut Rng, options: &Options) -> Model {
    let mut maker = ModelMaker { rng, options: *options, model: Model::default(), callees: Vec::new() };
    maker.globals();
    maker.procedures();
    maker.initial_state();
    maker.rules();
    maker.model
}

/// The locations of a procedure at which a top frame can be.
pub fn resting_places(model: &Model, procedure: ProcedureId) -> Vec<LocationId> {
    let fits = |id: &LocationId| model.locations[*id].procedure == procedure && model.call_site(*id).is_none();
    model.locations.ids().filter(fits).collect()
}

struct ModelMaker<'a> {
    rng: &'a mut Rng,
    options: Options,
    model: Model,
    /// A procedure calls only those made before it.
    callees: Vec<ProcedureId>,
}

impl ModelMaker<'_> {
    fn sometimes(&mut self, allowed: bool, n: u32) -> bool {
        allowed && one_in(self.rng, n)
    }

    fn scalar_sort(&mut self, most: i64) -> Sort {
        let lo = pick(self.rng, &[0, 0, 0, 0, -1, -2, 1]);
        match self.rng.u32(..5) {
            0 => Sort::Bool,
            1 if self.options.bit_vectors => Sort::BitVec(if most > 2 { 2 } else { 1 }),
            _ => Sort::Range { lo, hi: lo + self.rng.i64(1..most) },
        }
    }

    fn declare(&mut self, prefix: &str, sort: Sort) -> VarId {
        self.model.terms.declare(format!("{prefix}{}", self.model.terms.variables().len()), sort)
    }

    fn scalars(&mut self, prefix: &str, count: std::ops::RangeInclusive<usize>, most: i64) -> Vec<VarId> {
        let sorts = Vec::from_iter((0..self.rng.usize(count)).map(|_| self.scalar_sort(most)));
        sorts.into_iter().map(|sort| self.declare(prefix, sort)).collect()
    }

    fn sort_of(&self, var: VarId) -> Sort {
        self.model.terms.variable(var).sort.clone()
    }

    fn terms(&mut self, leaves: &[TermId]) -> TermMaker<'_> {
        TermMaker { rng: self.rng, terms: &mut self.model.terms, options: self.options, leaves: leaves.to_vec() }
    }

    fn values_for(&mut self, vars: &[VarId], leaves: &[TermId]) -> Vec<TermId> {
        let sorts = Vec::from_iter(vars.iter().map(|var| self.sort_of(*var)));
        sorts.iter().map(|sort| self.terms(leaves).value_for(sort)).collect()
    }

    fn globals(&mut self) {
        self.model.globals = self.scalars("g", 2..=2, 4);
        if self.sometimes(self.options.vectors, 2) {
            let sort = match self.rng.u32(..6) {
                0 => Sort::vector(2, Sort::vector(2, self.scalar_sort(2))),
                1 | 2 => Sort::vector(3, self.scalar_sort(2)),
                _ => Sort::vector(2, self.scalar_sort(3)),
            };
            let vector = self.declare("a", sort);
            self.model.globals.push(vector);
        }
    }

    fn procedures(&mut self) {
        for _ in 0..if self.options.calls { self.rng.usize(..3) } else { 0 } {
            let callee = self.procedure(2, true);
            self.model.procedures[callee].results = self.scalars("r", 0..=1, 3);
            self.callees.push(callee);
        }
        let most = if self.callees.is_empty() { 3 } else { 2 };
        let count = if self.options.threads { self.rng.usize(1..=most) } else { 1 };
        for number in 0..count {
            let last = self.model.threads.values().last().map(|thread| thread.procedure);
            let shared = last.filter(|_| self.sometimes(self.options.shared_procedures, 2));
            let places = self.rng.usize(2..=5 - count.min(3));
            let procedure = shared.unwrap_or_else(|| self.procedure(places, self.options.free_initial_values));
            self.model.threads.push(Thread { name: format!("t{number}"), procedure });
        }
    }

    fn procedure(&mut self, places: usize, has_parameters: bool) -> ProcedureId {
        let id = self.model.add_procedure(format!("p{}", self.model.procedures.len()), "l0", Span::default());
        for number in 1..places {
            let location = self.model.add_location(id, format!("l{number}"), Span::default());
            if self.sometimes(self.options.end_locations, 2) {
                self.model.locations[location].kind = LocationKind::End;
            }
        }
        let locals = self.scalars("v", 0..=1, 3);
        self.model.procedures[id].parameter_count = u32::from(self.sometimes(has_parameters && !locals.is_empty(), 2));
        self.model.procedures[id].locals = locals;
        id
    }

    fn initial_state(&mut self) {
        let mut places = Vec::from_iter(self.model.globals.iter().map(|var| (Scope::Shared, *var)));
        for thread in self.model.threads.ids() {
            places.extend(self.locals_of(thread).into_iter().map(|var| (Scope::Thread(thread), var)));
        }
        for &(scope, var) in &places {
            if !self.sometimes(self.options.free_initial_values || scope != Scope::Shared, 4) {
                let sort = self.sort_of(var);
                let value = self.model.terms.constant(member(self.rng, &sort));
                self.model.initial_values.push(Assignment { scope, var, value });
            }
        }
        let free = tribunal_ir::interpreter::Interpreter::new(&self.model).free_variables();
        if self.sometimes(!free.is_empty(), 2) {
            let leaves = Vec::from_iter(free.iter().map(|(scope, var)| self.model.terms.read(*scope, *var)));
            let either = [self.terms(&leaves).condition(), self.terms(&leaves).condition()];
            self.model.initial_constraint = self.model.terms.or(either);
        }
    }

    fn locals_of(&self, thread: ThreadId) -> Vec<VarId> {
        self.model.procedures[self.model.threads[thread].procedure].locals.clone()
    }

    fn rules(&mut self) {
        let places = Vec::from_iter(self.model.locations.ids());
        for &at in &places {
            let rests = self.model.locations[at].kind == LocationKind::End && self.rng.bool();
            for number in 0..if rests { 0 } else { self.rng.usize(1..=3) } {
                self.rule(&[at], number == 0);
            }
        }
        for _ in 0..2 {
            if self.sometimes(self.options.rendezvous && self.model.threads.len() > 1, 2) {
                let count = if one_in(self.rng, 6) { 3 } else { 2 };
                let movers = Vec::from_iter((0..count).map(|_| pick(self.rng, &places)));
                self.rule(&movers, false);
            }
            if self.sometimes(self.options.threadless_rules, 6) {
                self.rule(&[], false);
            }
        }
    }

    /// A rule that goes `onward` leads to the next location, which keeps most of them reachable.
    fn rule(&mut self, places: &[LocationId], onward: bool) {
        let mut rule = Rule::new(format!("step {}", self.model.rules.len()), Span::default(), Vec::new());
        if self.sometimes(self.options.choices, 4) {
            rule.choices = self.scalars("c", 1..=2, 3);
        }
        let mut targets = Vec::from_iter(self.model.globals.iter().map(|var| (Scope::Shared, *var)));
        for (mover, at) in (0..).zip(places) {
            targets.extend(self.model.procedure_at(*at).locals.iter().map(|var| (Scope::Mover(mover), *var)));
        }
        let mut leaves = reads(&mut self.model.terms, Scope::Shared, &rule.choices).repeat(2);
        leaves.extend(targets.iter().map(|(scope, var)| self.model.terms.read(*scope, *var)));
        if self.sometimes(self.options.named_reads, 3) {
            leaves.extend(named_reads(self.rng, &mut self.model));
        }
        if self.rng.u32(..4) < if onward { 1 } else { 3 } {
            rule.guard = self.terms(&leaves).condition();
        }
        let count = self.rng.usize(..=2).max(self.rng.usize(..=1));
        for (scope, var) in self.rng.choose_multiple(targets, count) {
            rule.assignments.push(Assignment { scope, var, value: self.values_for(&[var], &leaves)[0] });
        }
        rule.movers = places.iter().map(|&at| Mover { at, action: self.action(at, onward, &leaves) }).collect();
        self.model.rules.push(rule);
    }

    fn action(&mut self, at: LocationId, onward: bool, leaves: &[TermId]) -> Action {
        let procedure = self.model.locations[at].procedure;
        let places = resting_places(&self.model, procedure);
        let next = places.iter().copied().find(|place| *place > at);
        let target = if onward { next.unwrap_or(places[0]) } else { pick(self.rng, &places) };
        let is_callee = self.callees.contains(&procedure);
        let callees = Vec::from_iter(self.callees.iter().copied().filter(|callee| *callee < procedure));
        if (is_callee && onward && next.is_none()) || self.sometimes(!onward && (is_callee || self.options.endings), 8)
        {
            let exceptional = self.sometimes(is_callee, 4);
            let results = if exceptional { Vec::new() } else { self.model.procedures[procedure].results.clone() };
            Action::Return { results: self.values_for(&results, leaves), exceptional }
        } else if self.sometimes(!onward && self.options.endings, 12) {
            Action::Exit
        } else if self.sometimes(!callees.is_empty(), 4) {
            let callee = pick(self.rng, &callees);
            let parameters = self.model.procedures[callee].parameters().to_vec();
            Action::Call { site: self.call_site(callee, target), arguments: self.values_for(&parameters, leaves) }
        } else {
            Action::Goto(target)
        }
    }

    fn call_site(&mut self, callee: ProcedureId, resume: LocationId) -> LocationId {
        let caller = self.model.locations[resume].procedure;
        let carriers = |vars: &[VarId]| Vec::from_iter(vars.iter().map(|var| self.sort_of(*var).carrier()));
        let locals = &self.model.procedures[caller].locals;
        let fits = carriers(locals) == carriers(&self.model.procedures[callee].results);
        let receivers = if fits { locals.clone() } else { Vec::new() };
        let handler = Some(pick(self.rng, &resting_places(&self.model, caller))).filter(|_| !one_in(self.rng, 3));
        let site = self.model.add_location(caller, format!("w{}", self.model.locations.len()), Span::default());
        self.model.locations[site].kind = LocationKind::Waiting(CallSite { callee, receivers, resume, handler });
        site
    }
}
