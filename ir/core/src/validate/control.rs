//! Locations, rules and initial values.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::terms::{FORALL, GLOBALS, Place, STATE};
use super::{Check, Checker, NOWHERE, find};
use crate::{Action, Assignment, CallSite, Location, LocationId, Mover, ProcedureId, Rule, Scope, Sort, TermId, VarId};

/// What has been assigned so far.
type Assigned = FxHashSet<(Scope, VarId)>;

impl Checker<'_> {
    pub(super) fn control(&mut self) {
        let (model, mut assigned) = (self.model, Assigned::default());
        for (id, procedure) in model.procedures.iter() {
            self.item("procedure", &procedure.name, procedure.span, |it| it.target(id, procedure.entry));
            for own in &procedure.contracts {
                let check = |it: &mut Self| it.contract(id, own.requires, &own.ensures, &procedure.results);
                self.item("contract", &own.name, procedure.span, check);
            }
        }
        model.locations.values().for_each(|own| self.item("location", &own.name, own.span, |it| it.location(own)));
        model.rules.values().for_each(|own| self.item("rule", &own.label, own.span, |it| it.rule(own)));
        for set in &model.initial_values {
            let name = self.terms.variables().get(set.var).map_or("?", |variable| &variable.name);
            let span = *self.declared.get(&set.var).unwrap_or(&NOWHERE);
            self.item("the initial value of", name, span, |it| it.initial_value(set, &mut assigned));
        }
        let state = self.place(STATE, (&[], None), &[]);
        self.item("the initial constraint", "", NOWHERE, |it| it.conditions(state, [model.initial_constraint]));
    }

    /// Checks what holds at a procedure's entry, and what at an exit with these results.
    pub(super) fn contract(&mut self, id: ProcedureId, pre: TermId, post: &[TermId], results: &[VarId]) -> Check {
        let entry = self.place(FORALL, (&[], Some(id)), &[]);
        let exit = self.place(GLOBALS | FORALL, (&[], Some(id)), results);
        self.conditions(entry, [pre]).and_then(|()| self.conditions(exit, post.iter().copied()))
    }

    /// Checks a location at which a frame of `procedure` goes on.
    fn target(&self, procedure: ProcedureId, at: LocationId) -> Check {
        self.top(at).and_then(|_| self.owned(procedure, at))
    }

    fn owned(&self, procedure: ProcedureId, at: LocationId) -> Check {
        let (location, owner) = (find(&self.model.locations, at)?, &self.model.procedures[procedure].name);
        ensure!(location.procedure == procedure, "`{}` is not a location of `{owner}`", location.name);
        Ok(())
    }

    fn location(&mut self, Location { procedure, kind, hints, .. }: &Location) -> Check {
        if let crate::LocationKind::Waiting(site) = kind {
            self.call_site(*procedure, site)?;
        }
        let place = self.place(STATE | FORALL, (&[*procedure], Some(*procedure)), &[]);
        let sort = hints.measure.map_or(Ok(&Sort::Int), |measure| self.term(place, measure))?;
        let digit = if let Sort::Vector { element, .. } = sort { element } else { sort };
        ensure!(matches!(digit, Sort::Int | Sort::BitVec(_)), "a measure is an integer or a bit-vector, not {sort}");
        self.conditions(place, hints.invariants.iter().copied())
    }

    fn call_site(&self, caller: ProcedureId, CallSite { callee, receivers, resume, handler }: &CallSite) -> Check {
        handler.iter().chain([resume]).try_for_each(|next| self.target(caller, *next))?;
        let (results, count) = (&find(&self.model.procedures, *callee)?.results, receivers.len());
        ensure!(count == 0 || count == results.len(), "it has {count} receivers for {} results", results.len());
        ensure!(receivers.iter().all_unique(), "one local receives two results");
        receivers.iter().zip(results).try_for_each(|(receiver, result)| {
            ensure!(self.slots.contains_key(&(Some(caller), *receiver)), "a receiver is not the caller's local");
            self.fits(*receiver, &self.terms.variable(*result).sort.carrier())
        })
    }

    fn rule(&mut self, rule: &Rule) -> Check {
        let movers: Vec<_> = rule.movers.iter().map(|mover| self.top(mover.at)).try_collect()?;
        let (place, mut assigned) = (self.place(STATE, (&movers, None), &rule.choices), Assigned::default());
        self.conditions(place, [rule.guard])?;
        for set in &rule.assignments {
            let owner = if let Scope::Mover(mover) = set.scope { movers.get(mover as usize).copied() } else { None };
            self.assignment(place, set, owner, &mut assigned)?;
        }
        rule.movers.iter().zip(movers).try_for_each(|(mover, procedure)| self.mover(place, mover, procedure))?;
        rule.spawns.iter().try_for_each(|spawn| {
            self.pass(place, "arguments", &spawn.arguments, find(&self.model.procedures, spawn.procedure)?.parameters())
        })
    }

    fn mover(&mut self, place: Place, Mover { at, action }: &Mover, procedure: ProcedureId) -> Check {
        let model = self.model;
        ensure!(model.cut_reason(*at).is_none(), "it leaves `{}`, which is a cut", model.locations[*at].name);
        match action {
            Action::Goto(target) => self.target(procedure, *target),
            Action::Call { site, arguments } => {
                self.owned(procedure, *site)?;
                let site = model.call_site(*site).ok_or("it calls through something that is not a call site")?;
                self.pass(place, "arguments", arguments, find(&model.procedures, site.callee)?.parameters())
            }
            Action::Return { results, exceptional: true } => self.pass(place, "results", results, &[]),
            Action::Return { results, .. } => {
                self.pass(place, "results", results, &model.procedures[procedure].results)
            }
            Action::Exit => Ok(()),
        }
    }

    fn pass(&mut self, place: Place, noun: &str, values: &[TermId], receivers: &[VarId]) -> Check {
        ensure!(values.len() == receivers.len(), "it gives {} {noun} in place of {}", values.len(), receivers.len());
        let mut pairs = values.iter().zip(receivers);
        pairs.try_for_each(|(value, var)| self.term(place, *value).and_then(|sort| self.fits(*var, sort)))
    }

    /// `owner` is the procedure whose locals the assignment's scope stands for, if any.
    fn assignment(&mut self, place: Place, set: &Assignment, owner: Option<ProcedureId>, done: &mut Assigned) -> Check {
        let name = &find(self.terms.variables(), set.var)?.name;
        let is_visible = (owner.is_some() || set.scope == Scope::Shared) && self.slots.contains_key(&(owner, set.var));
        ensure!(is_visible, "`{name}` cannot be assigned here");
        ensure!(done.insert((set.scope, set.var)), "`{name}` is assigned twice");
        self.pass(place, "values", &[set.value], &[set.var])
    }

    fn fits(&self, var: VarId, carrier: &Sort) -> Check {
        let crate::Variable { name, sort, .. } = self.terms.variable(var);
        ensure!(sort.carrier() == *carrier, "`{name}` is {sort}, and is given {carrier}");
        Ok(())
    }

    fn initial_value(&mut self, set: &Assignment, assigned: &mut Assigned) -> Check {
        let thread = if let Scope::Thread(thread) = set.scope { self.model.threads.get(thread) } else { None };
        let closed = self.place(0, (&[], None), &[]);
        self.assignment(closed, set, thread.map(|thread| thread.procedure), assigned)?;
        let sort = &self.terms.variable(set.var).sort;
        if sort != self.terms.sort(set.value) {
            let value = self.evaluator.eval(self.terms, set.value, |_| None).map_err(|error| error.to_string())?;
            ensure!(sort.contains(&value), "{value} is outside {sort}");
        }
        Ok(())
    }
}
