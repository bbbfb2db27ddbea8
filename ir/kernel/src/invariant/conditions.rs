//! The verification conditions.
//!
//! Each procedure is followed symbolically, one frame at a time, from its entry and from each
//! location with an invariant, until it meets an invariant or leaves the frame. A location with
//! none holds the union of what arrives there, so each rule is encoded once. By induction on the
//! length of a run, the top frame of every reachable state is among the states of its location.

use rustc_hash::FxHashMap;
use tribunal_ir::{
    Action, Liveness, LocationId, LocationKind, Model, Op, Pattern, ProcedureId, Rewriter, RuleId, Scope, Sort, TermId,
    Terms, VarId,
};

use super::flow::{Exit, Flow, Node, named};
use super::symbols::{States, Symbols, View};
use crate::Failure;

/// Unfolding a procedure copies it, which can be exponential. This many terms may be copied in all.
const MAX_COPIED_TERMS: usize = 1 << 21;

pub struct Conditions {
    pub terms: Terms,
    pub list: Vec<Condition>,
    /// They may be stronger than a proof needs.
    pub is_approximate: bool,
}

/// The premise must imply the goal.
#[derive(Clone, Copy)]
pub struct Condition {
    pub premise: TermId,
    pub goal: TermId,
    demand: Demand,
}

#[derive(Clone, Copy)]
enum Demand {
    Invariant(LocationId, Cause),
    Requires(RuleId, ProcedureId),
    Ensures(RuleId, ProcedureId),
    SafeAt(LocationId),
    SafeAfter(RuleId),
}

/// How control came to a location.
#[derive(Clone, Copy)]
enum Cause {
    Start,
    Entry,
    Rule(RuleId),
    Return(ProcedureId),
}

impl Condition {
    pub fn with_goal(self, goal: TermId) -> Condition {
        Condition { goal, ..self }
    }

    /// What is wrong if the condition fails.
    pub fn fault(&self, model: &Model) -> String {
        let location = |id: LocationId| named(model, &model.locations[id].name, model.locations[id].span);
        let procedure = |id: ProcedureId| named(model, &model.procedures[id].name, model.procedures[id].span);
        let rule = |id: RuleId| named(model, &model.rules[id].label, model.rules[id].span);
        match self.demand {
            Demand::Invariant(at, cause) => {
                let when = match cause {
                    Cause::Start => "at the start".into(),
                    Cause::Entry => "on entry".into(),
                    Cause::Rule(id) => format!("after {}", rule(id)),
                    Cause::Return(callee) => format!("after a return from {}", procedure(callee)),
                };
                format!("the invariant at {} may fail {when}", location(at))
            }
            Demand::Requires(id, callee) => format!("{} may break what {} requires", rule(id), procedure(callee)),
            Demand::Ensures(id, callee) => format!("{} may break the summary of {}", rule(id), procedure(callee)),
            Demand::SafeAt(at) if let LocationKind::Cut(reason) = &model.locations[at].kind => {
                format!("the invariant does not rule out {}: {reason}", location(at))
            }
            Demand::SafeAt(at) => format!("the invariant allows a bad state at {}", location(at)),
            Demand::SafeAfter(id) => format!("the invariant allows a bad state once {} ends the thread", rule(id)),
        }
    }
}

struct Generator<'a> {
    flow: &'a Flow<'a>,
    model: &'a Model,
    symbols: Symbols<'a>,
    live: Liveness,
    /// The constraints of the bad states with the thread at a location, or with `None` anywhere.
    bad: FxHashMap<Option<LocationId>, Vec<TermId>>,
    /// Whether the frame is the thread's first, given that it is of the thread's procedure.
    is_first_frame: TermId,
    /// For each procedure, all that is known of a frame whatever its location.
    any_frame: FxHashMap<ProcedureId, States>,
    arrivals: FxHashMap<Node, Vec<States>>,
    /// The call sites and the unfolded returns that control gets to.
    settled: FxHashMap<Node, States>,
    copied_terms: usize,
    list: Vec<Condition>,
}

pub fn generate(flow: &Flow, patterns: &[Pattern]) -> Result<Conditions, Failure> {
    let mut symbols = Symbols::new(flow);
    let mut bad = FxHashMap::<_, Vec<_>>::default();
    for pattern in patterns.iter().filter(|pattern| pattern.threads.len() <= 1) {
        bad.entry(pattern.threads.first().copied()).or_default().push(pattern.constraint);
    }
    let is_first_frame =
        if flow.called.contains(&flow.main) { symbols.fresh("first_frame".into(), Sort::Bool) } else { Terms::TRUE };
    let (any_frame, arrivals, settled, list) = Default::default();
    let (model, live) = (flow.model, Liveness::of_proof(flow.model, patterns, flow.invariant));
    let mut generator = Generator {
        flow,
        model,
        symbols,
        live,
        bad,
        is_first_frame,
        any_frame,
        arrivals,
        settled,
        copied_terms: 0,
        list,
    };
    generator.enter_procedures();
    flow.order.iter().try_for_each(|node| generator.visit(*node))?;
    let Generator { symbols: Symbols { terms, is_approximate, .. }, list, .. } = generator;
    Ok(Conditions { terms, list, is_approximate })
}

impl Generator<'_> {
    fn demand(&mut self, premise: TermId, goal: TermId, demand: Demand) {
        if premise != Terms::FALSE && goal != Terms::TRUE {
            self.list.push(Condition { premise, goal, demand });
        }
    }

    fn and(&mut self, facts: impl IntoIterator<Item = TermId>) -> TermId {
        self.symbols.terms.and(facts)
    }

    fn claim(&mut self, term: TermId, view: View) -> TermId {
        self.symbols.read(&self.flow.invariant.terms, term, view)
    }

    fn globals_and(&self, others: &[VarId]) -> Vec<VarId> {
        [&self.model.globals, others].concat()
    }

    /// Whether a frame of this procedure has a caller.
    fn has_caller(&mut self, procedure: ProcedureId) -> TermId {
        if procedure == self.flow.main { self.symbols.terms.not(self.is_first_frame) } else { Terms::TRUE }
    }

    fn enter_procedures(&mut self) {
        let (flow, model) = (self.flow, self.model);
        let start = self.start();
        let reads_entry = |term| matches!(flow.invariant.terms.op(term), Op::Var(Scope::Entry, _));
        let started = if flow.invariant.terms.ids().any(reads_entry) { start.reached } else { self.is_first_frame };
        let mut contexts = vec![(flow.main, started)];
        self.arrive(model.procedures[flow.main].entry, start, Cause::Start);
        for &id in &flow.called {
            let mut entered = self.new_frame(id);
            let facts = [entered.reached, self.has_caller(id), self.claim(flow.requires(id), View::default())];
            entered.reached = self.and(facts);
            if id == flow.main {
                contexts[0].1 = self.symbols.terms.or([started, entered.reached]);
            } else {
                contexts.push((id, entered.reached));
            }
            self.arrive(model.procedures[id].entry, entered, Cause::Entry);
        }
        for (id, context) in contexts {
            let mut frame = self.symbols.arbitrary(&self.globals_and(&model.procedures[id].locals));
            frame.reached = self.and([context, frame.reached]);
            self.any_frame.insert(id, frame);
        }
    }

    fn new_frame(&mut self, id: ProcedureId) -> States {
        let procedure = &self.model.procedures[id];
        let passed = self.globals_and(procedure.parameters());
        let mut values = self.symbols.on_entry(&passed);
        let reached = self.symbols.fit(&passed, &values);
        values.extend(procedure.locals[procedure.parameters().len()..].iter().map(|var| self.symbols.default_of(*var)));
        States { reached, values }
    }

    fn start(&mut self) -> States {
        let (model, main) = (self.model, &self.model.procedures[self.flow.main]);
        let States { reached, mut values } = self.new_frame(self.flow.main);
        let mut facts = vec![self.is_first_frame, reached];
        for initial in &model.initial_values {
            let value = self.symbols.read(&model.terms, initial.value, View::default());
            let slot = self.symbols.slot(self.flow.main, initial.var);
            if slot < model.globals.len() + main.parameters().len() {
                facts.push(self.symbols.terms.equal(values[slot], value));
            }
            values[slot] = value;
        }
        let view = View { values: &values, at: Some(main.entry), ..View::default() };
        facts.push(self.symbols.read(&model.terms, model.initial_constraint, view));
        States { reached: self.and(facts), values }
    }

    fn send(&mut self, to: Node, states: States) {
        if states.reached != Terms::FALSE {
            self.arrivals.entry(to).or_default().push(states);
        }
    }

    fn arrive(&mut self, at: LocationId, states: States, cause: Cause) {
        let Some(stated) = self.flow.stated(at) else { return self.send(Node::At(at), states) };
        let goal = self.claim(stated, View { values: &states.values, at: Some(at), ..View::default() });
        self.demand(states.reached, goal, Demand::Invariant(at, cause));
    }

    fn visit(&mut self, node: Node) -> Result<(), Failure> {
        let matters = |slot: usize| {
            let (Node::At(at), Some(slot)) = (node, slot.checked_sub(self.model.globals.len())) else { return true };
            self.model.procedure_at(at).locals.get(slot).is_none_or(|local| self.live.is_live(at, *local))
        };
        let arrived = self.symbols.merge(self.arrivals.remove(&node).unwrap_or_default(), matters);
        match (node, arrived) {
            (Node::Resume(site, exit), _) => self.resume(site, exit)?,
            (Node::At(at), _) if let Some(stated) = self.flow.stated(at) => {
                let mut states = self.any_frame[&self.model.locations[at].procedure].clone();
                let holds = self.claim(stated, View { values: &states.values, at: Some(at), ..View::default() });
                states.reached = self.and([states.reached, holds]);
                self.leave(at, states);
            }
            (Node::At(at), Some(states)) if self.model.call_site(at).is_none() => self.leave(at, states),
            (_, states) => self.settled.extend(states.map(|states| (node, states))),
        }
        Ok(())
    }

    /// Says that no pattern matches.
    fn safe(&mut self, at: Option<LocationId>, values: &[TermId]) -> TermId {
        let places = [None].into_iter().chain(at.map(Some));
        let constraints = places.filter_map(|place| self.bad.get(&place)).flatten().copied();
        let matches = self.symbols.read_all(&self.model.terms, constraints, View { values, at, ..View::default() });
        let any = self.symbols.terms.or(matches);
        self.symbols.terms.not(any)
    }

    fn leave(&mut self, at: LocationId, states: States) {
        if states.reached == Terms::FALSE {
            return;
        }
        let is_cut = matches!(self.model.locations[at].kind, LocationKind::Cut(_));
        let safe = if is_cut { Terms::FALSE } else { self.safe(Some(at), &states.values) };
        self.demand(states.reached, safe, Demand::SafeAt(at));
        // The last rule takes the values themselves, so straight code copies none.
        let rules = &self.flow.rules[at];
        for (rule, states) in rules.iter().zip(std::iter::repeat_n(states, rules.len())) {
            self.step(at, *rule, states);
        }
    }

    fn step(&mut self, at: LocationId, id: RuleId, States { reached, mut values }: States) {
        let (model, rule, procedure) = (self.model, &self.model.rules[id], self.model.locations[at].procedure);
        let choices = self.symbols.arbitrary(&rule.choices);
        let view = View { values: &values, at: Some(at), extra: (&rule.choices, &choices.values), entered: None };
        let read = self.symbols.read_all(&model.terms, rule.terms(), view);
        let (assigned, passed) = read[1..].split_at(rule.assignments.len());
        let mut facts = vec![reached, choices.reached, read[0]];
        for (assignment, value) in rule.assignments.iter().zip(assigned) {
            facts.push(self.symbols.fit(&[assignment.var], &[*value]));
            values[self.symbols.slot(procedure, assignment.var)] = *value;
        }
        let action = &rule.movers[0].action;
        let receivers = match action {
            Action::Call { site, .. } => model.procedures[self.flow.site(*site).callee].parameters(),
            _ => &model.procedures[procedure].results,
        };
        facts.push(self.symbols.fit(receivers, passed));
        let after = States { reached: self.and(facts), values };
        match *action {
            Action::Goto(to) => self.arrive(to, after, Cause::Rule(id)),
            Action::Call { site, .. } => self.call(id, site, after, passed),
            Action::Return { exceptional, .. } => {
                if procedure == self.flow.main {
                    self.end_thread(id, self.is_first_frame, &after);
                }
                self.give_back(id, procedure, Exit::of(exceptional), after, passed);
            }
            Action::Exit => self.end_thread(id, Terms::TRUE, &after),
        }
    }

    fn end_thread(&mut self, rule: RuleId, provided: TermId, after: &States) {
        let (premise, safe) = (self.and([after.reached, provided]), self.safe(None, &after.values));
        self.demand(premise, safe, Demand::SafeAfter(rule));
    }

    fn call(&mut self, rule: RuleId, site: LocationId, mut caller: States, arguments: &[TermId]) {
        let callee = self.flow.site(site).callee;
        let entry = [&caller.values[..self.model.globals.len()], arguments].concat();
        let required =
            self.claim(self.flow.requires(callee), View { entered: Some((callee, &entry)), ..View::default() });
        self.demand(caller.reached, required, Demand::Requires(rule, callee));
        caller.values.extend(arguments);
        self.send(Node::At(site), caller);
    }

    fn give_back(&mut self, rule: RuleId, procedure: ProcedureId, exit: Exit, mut after: States, results: &[TermId]) {
        if !self.flow.awaited.contains(&(procedure, exit)) {
            return;
        }
        let has_caller = self.has_caller(procedure);
        after.reached = self.and([after.reached, has_caller]);
        after.values.truncate(self.model.globals.len());
        after.values.extend(results);
        let Some(ensured) = self.flow.ensures(procedure, exit) else {
            return self.send(Node::Returns(procedure, exit), after);
        };
        let extra = (&self.model.procedures[procedure].results[..], results);
        let goal = self.claim(ensured, View { values: &after.values, extra, ..View::default() });
        self.demand(after.reached, goal, Demand::Ensures(rule, procedure));
    }

    fn resume(&mut self, at: LocationId, exit: Exit) -> Result<(), Failure> {
        let (site, globals) = (self.flow.site(at), self.model.globals.len());
        let Some(States { reached, mut values }) = self.settled.get(&Node::At(at)).cloned() else { return Ok(()) };
        let arguments = values.split_off(globals + self.model.procedure_at(at).locals.len());
        let entry = [&values[..globals], &arguments].concat();
        let Some(returned) = self.returns_of(site.callee, exit, &entry)? else { return Ok(()) };
        let (new_globals, results) = returned.values.split_at(globals);
        values[..globals].copy_from_slice(new_globals);
        for (receiver, result) in site.receivers.iter().zip(results) {
            values[self.symbols.slot(self.model.locations[at].procedure, *receiver)] = *result;
        }
        let facts = [reached, returned.reached, self.symbols.fit(&site.receivers, results)];
        let resumed = States { reached: self.and(facts), values };
        self.arrive(exit.target(site).expect("the caller goes on"), resumed, Cause::Return(site.callee));
        Ok(())
    }

    /// The globals and the results with which a call may return.
    fn returns_of(&mut self, callee: ProcedureId, exit: Exit, entry: &[TermId]) -> Result<Option<States>, Failure> {
        let procedure = &self.model.procedures[callee];
        if let Some(ensured) = self.flow.ensures(callee, exit) {
            let results = if exit == Exit::Normal { &procedure.results[..] } else { &[] };
            let States { reached, values } = self.symbols.arbitrary(&self.globals_and(results));
            let extra = (results, &values[self.model.globals.len()..]);
            let holds = self.claim(ensured, View { values: &values, at: None, extra, entered: Some((callee, entry)) });
            return Ok(Some(States { reached: self.and([reached, holds]), values }));
        }
        let Some(unfolded) = self.settled.get(&Node::Returns(callee, exit)) else { return Ok(None) };
        let formal = self.symbols.on_entry(&self.globals_and(procedure.parameters()));
        let given = Rewriter::from_iter(formal.into_iter().zip(entry.iter().copied()));
        let before = self.symbols.terms.ids().len();
        let copy = self.symbols.copy(unfolded, given);
        self.copied_terms += self.symbols.terms.ids().len() - before;
        if self.copied_terms > MAX_COPIED_TERMS {
            let name = named(self.model, &procedure.name, procedure.span);
            return Err(Failure::Undecided(format!("{name} has no summary, and is too large to unfold")));
        }
        Ok(Some(copy))
    }
}
