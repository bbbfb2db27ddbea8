//! The rules of inference.
//!
//! An open state stands for the claim that every run from it meets the goal, or for unreachability
//! that none meets a bad state or a cut. It may assume that claim for later rounds of its loops.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::evidence::{DeltaProof, Induction, Inference};
use tribunal_ir::symbolic::{Machine, State, Transfer};
use tribunal_ir::{
    Claim, Contract, LocationId, LocationKind, Model, Op, ProcedureId, RuleId, Scope, Sort, Table, Task, TermId, Terms,
    VarId,
};

use super::solve::Panel;
use super::{rejected, require};
use crate::Failure;

/// Each anchor with its value.
type Anchors = Vec<(VarId, TermId)>;

struct Open {
    state: State,
    /// The loop heads that all of this state descends from, by at least one step.
    heads: Vec<usize>,
    /// Those that it descends from by none. To recur to one of them would prove anything.
    new_heads: Vec<usize>,
}

impl Open {
    fn new(state: State, heads: Vec<usize>) -> Option<Open> {
        Some(Open { state, heads, new_heads: Vec::new() })
    }
}

/// The state of any round of a loop, and what a later round must satisfy.
struct Head {
    state: State,
    changed_slots: FxHashSet<usize>,
    anchors: Anchors,
    invariant: TermId,
    /// The measure, and its value in this round.
    measure: Option<(TermId, TermId)>,
}

pub struct Replay<'a, 'm, 's> {
    model: &'m Model,
    claim: &'m Claim,
    proof: &'a DeltaProof,
    position: usize,
    machine: &'a mut Machine<'m>,
    panel: &'a mut Panel<'s>,
    rules_at: Table<LocationId, Vec<RuleId>>,
    /// For a contract, its procedure and the state in which that was entered.
    subject: Option<(ProcedureId, &'m Contract, State)>,
    states: Vec<Option<Open>>,
    heads: FxHashMap<usize, Head>,
}

type Checked<T = ()> = Result<T, Failure>;

impl<'a, 'm, 's> Replay<'a, 'm, 's> {
    pub fn check(
        task: &'m Task,
        proof: &'a DeltaProof,
        position: usize,
        machine: &'a mut Machine<'m>,
        panel: &'a mut Panel<'s>,
    ) -> Checked {
        let (model, claim) = (&task.model, &task.property.claim);
        let (rules_at, subject, states, heads) = (model.rules_by_location(), None, Vec::new(), FxHashMap::default());
        let mut replay = Replay { model, claim, proof, position, machine, panel, rules_at, subject, states, heads };
        let state = replay.start()?;
        replay.states.push(Open::new(state, Vec::new()));
        proof.derivations[position].inferences.iter().try_for_each(|inference| replay.infer(inference))?;
        match replay.states.iter().flatten().next() {
            Some(open) => Err(rejected(format!("a state is left open {}", replay.place(&open.state)))),
            None => Ok(()),
        }
    }

    fn start(&mut self) -> Checked<State> {
        if self.proof.derivations[self.position].contract.is_none() {
            return Ok(self.machine.start());
        }
        let (procedure, contract) = self.contract_of(self.position)?;
        require(self.needs_termination(), "a contract says nothing of the states within a call")?;
        let reads = self.model.terms.reads(self.model.rules.values().flat_map(|rule| rule.terms()));
        let sees_callers = reads.iter().any(|(scope, _)| matches!(scope, Scope::Thread(_)));
        require(!sees_callers, "a procedure that may read its callers' locals has no contract")?;
        let mut state = self.machine.entered(procedure);
        let requires = self.machine.read(&state, contract.requires, &[]);
        state.assume(&self.machine.terms, requires);
        self.subject = Some((procedure, contract, state.clone()));
        Ok(state)
    }

    fn contract_of(&self, derivation: usize) -> Checked<(ProcedureId, &'m Contract)> {
        let find = |(id, index): (ProcedureId, usize)| Some((id, self.model.procedures.get(id)?.contracts.get(index)?));
        let named = self.proof.derivations.get(derivation).and_then(|derivation| derivation.contract);
        named.and_then(find).ok_or_else(|| rejected("it names a contract that does not exist"))
    }

    fn needs_termination(&self) -> bool {
        matches!(self.claim, Claim::Delta { .. })
    }

    fn infer(&mut self, inference: &Inference) -> Checked {
        match inference {
            Inference::Apply { state, rules } => self.take_unfinished(*state).and_then(|open| self.apply(open, rules)),
            Inference::Close { state } => {
                let Open { state, .. } = self.take(*state)?;
                let goal = self.goal(&state);
                self.prove(&state, goal, "a state that is closed may occur and miss the goal")
            }
            Inference::Join { left, right } => {
                let (left, right) = (self.take(*left)?, self.take(*right)?);
                let joined = self.machine.join(&left.state, &right.state);
                let (state, _) = joined.ok_or_else(|| rejected("it joins states with different stacks"))?;
                let heads = left.heads.into_iter().filter(|head| right.heads.contains(head)).collect();
                self.states.push(Open::new(state, heads));
                Ok(())
            }
            Inference::Induct { state, induction } => self.take(*state).and_then(|open| self.induct(open, induction)),
            Inference::Recur { state, head } => self.take_unfinished(*state).and_then(|open| self.recur(open, *head)),
            Inference::Reuse { state, derivation } => self.take(*state).and_then(|open| self.reuse(open, *derivation)),
        }
    }

    fn take(&mut self, number: usize) -> Checked<Open> {
        self.states
            .get_mut(number)
            .and_then(Option::take)
            .ok_or_else(|| rejected(format!("state {number} is not open")))
    }

    /// The part of a state that has not met the goal.
    fn take_unfinished(&mut self, number: usize) -> Checked<Open> {
        let mut open = self.take(number)?;
        let goal = self.goal(&open.state);
        let missed = self.machine.terms.not(goal);
        open.state.assume(&self.machine.terms, missed);
        Ok(open)
    }

    fn goal(&mut self, state: &State) -> TermId {
        let parts = match (&self.subject, self.claim) {
            (Some((procedure, contract, entered)), _) if state.has_returned => {
                let (globals, results) = state.values.split_at(self.model.globals.len());
                let mut view = entered.clone();
                view.values[..globals.len()].copy_from_slice(globals);
                let names = self.model.procedures[*procedure].results.iter().copied();
                let results: Vec<_> = names.zip(results.iter().copied()).collect();
                self.machine.read_all(&view, contract.ensures.iter().copied(), &results)
            }
            (None, Claim::Delta { goal, .. }) => self.machine.read_all(state, goal.iter().map(|fact| fact.term), &[]),
            _ => return Terms::FALSE,
        };
        self.machine.terms.and(parts)
    }

    fn apply(&mut self, Open { state, heads, new_heads }: Open, taken: &[RuleId]) -> Checked {
        let (model, at, heads) = (self.model, state.location(), [heads, new_heads].concat());
        if at.is_some_and(|at| matches!(model.locations[at].kind, LocationKind::Cut(_))) {
            self.prove(&state, Terms::FALSE, "a run leaves what is modelled")?;
        }
        if let Claim::Unreachable(patterns) = self.claim {
            for pattern in
                patterns.iter().filter(|pattern| pattern.threads.is_empty() || pattern.threads == at.as_slice())
            {
                let bad = self.machine.read(&state, pattern.constraint, &[]);
                let good = self.machine.terms.not(bad);
                self.prove(&state, good, "a bad state may be reached")?;
            }
        }
        let here = at.map_or(Vec::new(), |at| self.rules_at[at].clone());
        require(taken.iter().all(|rule| here.contains(rule)), "it applies a rule of another location")?;
        for rule in here.iter().filter(|rule| !taken.contains(rule)).map(|rule| &model.rules[*rule]) {
            let enabled = self.machine.fire(&state, rule).enabled;
            let disabled = self.machine.terms.not(enabled);
            self.prove(&state, disabled, &format!("the case `{}` is left out", rule.label))?;
        }
        let firings: Vec<_> = taken.iter().map(|rule| self.machine.fire(&state, &model.rules[*rule])).collect();
        if self.needs_termination() {
            let moves = self.machine.can_move(&firings);
            self.prove(&state, moves, "a run may stop short of the goal")?;
        }
        self.states.extend(firings.into_iter().map(|firing| Open::new(firing.next, heads.clone())));
        Ok(())
    }

    fn induct(&mut self, Open { mut state, heads, mut new_heads }: Open, induction: &Induction) -> Checked {
        require(state.location() == Some(induction.at), "an induction is for another location")?;
        let (invariant, measure, anchors) = self.import(&state, induction)?;
        let slots = induction.changed.iter().map(|var| self.machine.slot(&state, *var));
        let changed_slots = slots.collect::<Option<_>>().ok_or_else(|| rejected("a loop changes what is no place"))?;
        let initially = self.machine.read(&state, invariant, &anchors);
        self.prove(&state, initially, "an invariant does not hold before the first round")?;

        let unknowns = self.machine.forget(&mut state, &induction.changed);
        let assumed = self.machine.read(&state, invariant, &anchors);
        self.machine.constrain(&mut state, &unknowns, assumed);
        let measure = measure.map(|measure| (measure, self.machine.read(&state, measure, &anchors)));
        new_heads.push(self.states.len());
        self.heads.insert(self.states.len(), Head { state: state.clone(), changed_slots, anchors, invariant, measure });
        self.states.push(Some(Open { state, heads, new_heads }));
        Ok(())
    }

    /// An induction's invariant and measure in the machine's arena, and its anchors' values.
    fn import(&mut self, state: &State, induction: &Induction) -> Checked<(TermId, Option<TermId>, Anchors)> {
        let given = &self.proof.terms;
        let sort = |term: &TermId| given.contains(*term).then(|| given.sort(*term));
        require(induction.invariants.iter().all(|term| sort(term) == Some(&Sort::Bool)), "an invariant is no formula")?;
        let is_number = |term| matches!(sort(term), Some(Sort::Int | Sort::BitVec(_)));
        require(induction.measure.iter().all(is_number), "a measure is no number")?;
        let mut transfer = Transfer::new(given, self.model.terms.variables().len());
        let mut anchors = Vec::new();
        for anchor in &induction.anchors {
            let value = self.machine.slot(state, anchor.place).map(|slot| state.values[slot]);
            let sort = given.variables().get(anchor.name).map(|variable| variable.sort.carrier());
            let value = value.filter(|value| Some(self.machine.terms.sort(*value)) == sort.as_ref());
            let value = value.ok_or_else(|| rejected("an anchor does not fit its place"))?;
            anchors.push((transfer.variable(&mut self.machine.terms, anchor.name), value));
        }
        let terms = &mut self.machine.terms;
        let invariants: Vec<TermId> = induction.invariants.iter().map(|term| transfer.term(terms, *term)).collect();
        Ok((terms.and(invariants), induction.measure.map(|term| transfer.term(terms, term)), anchors))
    }

    fn recur(&mut self, Open { state, heads, .. }: Open, number: usize) -> Checked {
        require(heads.contains(&number), "a state recurs to a loop that it is not in")?;
        let head = &self.heads[&number];
        require(state.stack == head.state.stack, "a state recurs to another location")?;
        let terms = &mut self.machine.terms;
        let kept = state.values.iter().zip(&head.state.values).enumerate();
        let kept = kept.filter(|(slot, _)| !head.changed_slots.contains(slot));
        let kept: Vec<TermId> = kept.map(|(_, (now, before))| terms.equal(*now, *before)).collect();
        let (kept, again) = (terms.and(kept), self.machine.read(&state, head.invariant, &head.anchors));
        let progress = match head.measure {
            _ if !self.needs_termination() => Terms::TRUE,
            None => return Err(rejected(format!("the loop {} has no measure", self.place(&state)))),
            Some((measure, before)) => {
                let now = self.machine.read(&state, measure, &head.anchors);
                decreases(&mut self.machine.terms, before, now)
            }
        };
        self.prove(&state, kept, "a loop changes more than it declares")?;
        self.prove(&state, again, "a round does not keep an invariant")?;
        self.prove(&state, progress, "a round does not decrease the measure")
    }

    fn reuse(&mut self, Open { mut state, heads, .. }: Open, derivation: usize) -> Checked {
        require(derivation < self.position, "it uses a contract before it is proved")?;
        let (id, contract) = self.contract_of(derivation)?;
        let procedure = &self.model.procedures[id];
        require(state.location() == Some(procedure.entry), "it uses a contract away from the procedure's entry")?;
        self.machine.note_entry(&mut state);
        let mut conditions = vec![self.machine.read(&state, contract.requires, &[])];
        for var in &procedure.locals[procedure.parameters().len()..] {
            let value = state.values[self.machine.slot(&state, *var).expect("it is a local")];
            let default = self.machine.terms.constant(self.model.terms.variable(*var).sort.default_value());
            conditions.push(self.machine.terms.equal(value, default));
        }
        let applies = self.machine.terms.and(conditions);
        self.prove(&state, applies, &format!("a call may not meet the precondition of `{}`", contract.name))?;

        let mut unknowns = self.machine.forget(&mut state, &self.globals_written_by(id));
        let results = self.machine.arbitrary(&mut state, &procedure.results);
        let given: Vec<_> = procedure.results.iter().copied().zip(results.iter().copied()).collect();
        let ensures = self.machine.read_all(&state, contract.ensures.iter().copied(), &given);
        let ensures = self.machine.terms.and(ensures);
        let mut returning = state.clone();
        returning.assume(&self.machine.terms, ensures);
        let received = self.machine.pop_frame(&mut state, &results, false);
        self.prove(&returning, received, "a result may not fit its receiver")?;
        unknowns.extend(results);
        self.machine.constrain(&mut state, &unknowns, ensures);
        self.states.push(Open::new(state, heads));
        Ok(())
    }

    fn globals_written_by(&self, procedure: ProcedureId) -> Vec<VarId> {
        let model = self.model;
        let (mut reached, mut pending) = (FxHashSet::from_iter([procedure]), vec![procedure]);
        while let Some(caller) = pending.pop() {
            let own = model.locations.iter().filter(|(_, location)| location.procedure == caller);
            let callees = own.filter_map(|(id, _)| model.call_site(id)).map(|site| site.callee);
            pending.extend(callees.filter(|callee| reached.insert(*callee)));
        }
        let rules = model.rules.values().filter(|rule| reached.contains(&model.locations[rule.movers[0].at].procedure));
        let written: FxHashSet<VarId> = rules.flat_map(|rule| &rule.assignments).map(|set| set.var).collect();
        model.globals.iter().copied().filter(|var| written.contains(var)).collect()
    }

    fn prove(&mut self, state: &State, goal: TermId, fault: &str) -> Checked {
        let model = self.model;
        self.panel.prove(&mut self.machine.terms, &state.facts, goal, &|| format!("{fault} {}", place(model, state)))
    }

    fn place(&self, state: &State) -> String {
        place(self.model, state)
    }
}

fn place(model: &Model, state: &State) -> String {
    let Some(location) = state.location().map(|at| &model.locations[at]) else {
        return "after the thread's end".into();
    };
    let line = model.describe(location.span).map(|line| format!(" ({line})"));
    format!("at {}{}", location.name, line.unwrap_or_default())
}

fn decreases(terms: &mut Terms, before: TermId, now: TermId) -> TermId {
    if *terms.sort(before) != Sort::Int {
        return terms.apply(Op::BvUlt, &[now, before]);
    }
    let zero = terms.int(0);
    let parts = [terms.at_most(zero, before), terms.less(now, before)];
    terms.and(parts)
}
