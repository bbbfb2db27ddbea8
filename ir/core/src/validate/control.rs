//! Locations, rules and initial values.

use rustc_hash::FxHashSet;

use super::roles::Role;
use super::terms::Place;
use super::{Checker, Site};
use crate::{
    Action, Assignment, CallSite, Location, LocationId, LocationKind, Mover, ProcedureId, Rule, Scope, Sort, TermId,
    VarId,
};

impl<'a> Checker<'a> {
    pub(super) fn control(&mut self) {
        let model = self.model;
        for (id, procedure) in model.procedures.iter() {
            self.target(Site::new("procedure", &procedure.name, procedure.span), id, procedure.entry);
            for contract in &procedure.contracts {
                let site = Site::new("contract", &contract.name, procedure.span);
                self.condition(site, &Place::entry(id), contract.requires);
                let exit = Place::exit(id, &procedure.results);
                contract.ensures.iter().for_each(|term| self.condition(site, &exit, *term));
            }
        }
        model.locations.values().for_each(|location| self.location(location));
        model.rules.values().for_each(|rule| self.rule(rule));
        self.initial_values();
        self.condition(Site::nameless("the initial constraint"), &Place::state(), model.initial_constraint);
    }

    /// Checks a location at which a frame of `procedure` goes on.
    fn target(&mut self, site: Site, procedure: ProcedureId, location: LocationId) {
        if self.top_location(site, location) {
            self.owned(site, procedure, location);
        }
    }

    fn owned(&mut self, site: Site, procedure: ProcedureId, location: LocationId) {
        let (location, owner) = (&self.model.locations[location], &self.model.procedures[procedure].name);
        let problem = format_args!("`{}` is not a location of `{owner}`", location.name);
        self.require(location.procedure == procedure, site, problem);
    }

    fn location(&mut self, location: &'a Location) {
        let site = Site::new("location", &location.name, location.span);
        if let LocationKind::Waiting(call) = &location.kind {
            self.call_site(site, location.procedure, call);
        }
        let place = Place::hint(location.procedure);
        location.hints.invariants.iter().for_each(|invariant| self.condition(site, &place, *invariant));
        if let Some(sort) = location.hints.measure.and_then(|measure| self.use_term(site, &place, measure)) {
            let digit = if let Sort::Vector { element, .. } = sort { element } else { sort };
            let is_number = matches!(digit, Sort::Int | Sort::BitVec(_));
            self.require(is_number, site, format_args!("a measure is an integer or a bit-vector, not {sort}"));
        }
    }

    fn call_site(&mut self, site: Site, caller: ProcedureId, call: &CallSite) {
        [call.resume].into_iter().chain(call.handler).for_each(|next| self.target(site, caller, next));
        let Some(callee) = self.model.procedures.get(call.callee) else {
            return self.report(site, "its callee does not exist");
        };
        let (receivers, results) = (call.receivers.len(), callee.results.len());
        let problem = format_args!("it has {receivers} receivers for {results} results");
        self.require(receivers == 0 || receivers == results, site, problem);
        let mut listed = FxHashSet::default();
        for (&receiver, &result) in call.receivers.iter().zip(&callee.results) {
            if self.require(self.roles.slot(caller, receiver).is_some(), site, "a receiver is not the caller's local") {
                let name = &self.terms.variable(receiver).name;
                self.require(listed.insert(receiver), site, format_args!("`{name}` receives two results"));
                self.fits(site, receiver, &self.terms.variable(result).sort.carrier());
            }
        }
    }

    fn rule(&mut self, rule: &'a Rule) {
        let site = Site::new("rule", &rule.label, rule.span);
        let Some(movers) = self.procedures_at(site, rule.movers.iter().map(|mover| mover.at)) else { return };
        let place = Place::step(&movers, &rule.choices);
        self.condition(site, &place, rule.guard);
        let mut assigned = FxHashSet::default();
        for assignment in &rule.assignments {
            let owner = match assignment.scope {
                Scope::Mover(mover) => movers.get(mover as usize).copied(),
                _ => None,
            };
            self.assignment(site, &place, assignment, owner, &mut assigned);
        }
        rule.movers.iter().for_each(|mover| self.mover(site, &place, mover));
        for spawn in &rule.spawns {
            match self.model.procedures.get(spawn.procedure) {
                Some(procedure) => self.pass(site, &place, "arguments", &spawn.arguments, procedure.parameters()),
                None => self.report(site, "it spawns a procedure that does not exist"),
            }
        }
    }

    /// The procedure of each location, if a top frame can be at every one.
    pub(super) fn procedures_at(
        &mut self,
        site: Site,
        locations: impl Iterator<Item = LocationId>,
    ) -> Option<Vec<ProcedureId>> {
        locations.map(|at| self.top_location(site, at).then(|| self.model.locations[at].procedure)).collect()
    }

    fn mover(&mut self, site: Site<'a>, place: &Place<'a>, mover: &Mover) {
        let model = self.model;
        let Location { name, procedure, kind, .. } = &model.locations[mover.at];
        self.require(!matches!(kind, LocationKind::Cut(_)), site, format_args!("it leaves `{name}`, which is a cut"));
        match &mover.action {
            Action::Goto(target) => self.target(site, *procedure, *target),
            Action::Call { site: waiting, arguments } => {
                let Some(call) = model.locations.get(*waiting).and_then(|_| model.call_site(*waiting)) else {
                    return self.report(site, "it calls through something that is not a call site");
                };
                self.owned(site, *procedure, *waiting);
                if let Some(callee) = model.procedures.get(call.callee) {
                    self.pass(site, place, "arguments", arguments, callee.parameters());
                }
            }
            Action::Return { results, exceptional } => {
                let declared = if *exceptional { &[][..] } else { &model.procedures[*procedure].results };
                self.pass(site, place, "results", results, declared);
            }
            Action::Exit => {}
        }
    }

    fn pass(&mut self, site: Site<'a>, place: &Place<'a>, noun: &str, values: &[TermId], receivers: &[VarId]) {
        let (given, wanted) = (values.len(), receivers.len());
        self.require(given == wanted, site, format_args!("it gives {given} {noun} in place of {wanted}"));
        values.iter().zip(receivers).for_each(|(value, var)| self.give(site, place, *var, *value));
    }

    /// `owner` is the procedure whose locals the assignment's scope stands for, if any.
    fn assignment(
        &mut self,
        site: Site<'a>,
        place: &Place<'a>,
        &Assignment { scope, var, value }: &Assignment,
        owner: Option<ProcedureId>,
        assigned: &mut FxHashSet<(Scope, VarId)>,
    ) {
        let Some(variable) = self.terms.variables().get(var) else {
            return self.report(site, format_args!("{var:?} does not exist"));
        };
        let is_visible = match owner {
            Some(procedure) => self.roles.slot(procedure, var).is_some(),
            None => scope == Scope::Shared && self.roles.of(var) == Some(Role::Global),
        };
        self.require(is_visible, site, format_args!("`{}` cannot be assigned here", variable.name));
        self.require(assigned.insert((scope, var)), site, format_args!("`{}` is assigned twice", variable.name));
        self.give(site, place, var, value);
    }

    fn give(&mut self, site: Site<'a>, place: &Place<'a>, var: VarId, value: TermId) {
        if let Some(sort) = self.use_term(site, place, value) {
            self.fits(site, var, sort);
        }
    }

    fn fits(&mut self, site: Site, var: VarId, carrier: &Sort) {
        let variable = self.terms.variable(var);
        let problem = format_args!("`{}` is {}, and is given {carrier}", variable.name, variable.sort);
        self.require(variable.sort.carrier() == *carrier, site, problem);
    }

    fn initial_values(&mut self) {
        let model = self.model;
        let mut assigned = FxHashSet::default();
        for initial in &model.initial_values {
            let owner = match initial.scope {
                Scope::Thread(thread) => model.threads.get(thread).map(|thread| thread.procedure),
                _ => None,
            };
            let site = self.initial_site(initial.var);
            self.assignment(site, &Place::closed(), initial, owner, &mut assigned);
        }
    }

    /// Evaluates the initial values, which must be known to be closed and well sorted.
    pub(super) fn initial_ranges(&mut self, initial_values: &[Assignment]) {
        let terms = self.terms;
        let is_narrowed = |initial: &&Assignment| terms.variable(initial.var).sort != *terms.sort(initial.value);
        let narrowed = || initial_values.iter().filter(is_narrowed);
        let values = match crate::Evaluator::default().eval_all(terms, narrowed().map(|set| set.value), |_| None) {
            Ok(values) => values,
            Err(error) => return self.report(Site::nameless("an initial value"), error),
        };
        for (initial, value) in narrowed().zip(values) {
            let (site, sort) = (self.initial_site(initial.var), &terms.variable(initial.var).sort);
            self.require(sort.contains(&value), site, format_args!("{value} is outside {sort}"));
        }
    }

    fn initial_site(&self, var: VarId) -> Site<'a> {
        let name = self.terms.variables().get(var).map_or("?", |variable| &variable.name);
        Site::new("the initial value of", name, self.declared.get(&var).copied().unwrap_or_default())
    }
}
