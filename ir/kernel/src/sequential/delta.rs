//! The obligations of a [`DeltaProof`], whose inferences are taken again.
//!
//! An open state stands for the claim that every run from it meets the goal, or for unreachability
//! that none meets a bad state or a cut. It may assume that claim for later rounds of its loops.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::evidence::{DeltaProof, Induction, Inference};
use tribunal_core::{Claim, Contract, Model, ProcedureId, RuleId, Sort, Task, TermId, Terms, VarId, reach};
use tribunal_logic::machine::State;
use tribunal_logic::reduction::Simplifier;
use tribunal_logic::step::{decreases, default_of};

use super::Execution;
use crate::{Result, named, rejected, require};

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

struct Replay<'a> {
    model: &'a Model,
    claim: &'a Claim,
    proof: &'a DeltaProof,
    run: Execution<'a>,
    /// That of the derivation at hand.
    position: usize,
    /// For a contract, the state in which its procedure was entered.
    subject: Option<(&'a Contract, State)>,
    states: Vec<Option<Open>>,
    heads: FxHashMap<usize, Head>,
}

pub fn execute<'a>(task: &'a Task, proof: &'a DeltaProof, simplifier: Simplifier) -> Result<Execution<'a>> {
    let (model, claim) = (&task.model, &task.property.claim);
    let applies = matches!(claim, Claim::Delta { .. } | Claim::Unreachable(_));
    require(applies, "a delta-proof proves only state deltas and unreachability")?;
    let (run, (subject, states, heads)) = (Execution::new(task, &proof.terms)?, Default::default());
    let mut replay = Replay { model, claim, proof, run, position: 0, subject, states, heads };
    replay.run.machine.simplifier = simplifier;
    let ends_in_claim = proof.derivations.last().is_some_and(|it| it.contract.is_none());
    require(ends_in_claim, "its last derivation must prove the claim")?;
    for (position, derivation) in proof.derivations.iter().enumerate() {
        (replay.position, replay.subject) = (position, None);
        let state = if derivation.contract.is_none() { replay.run.machine.start() } else { replay.enter_contract()? };
        replay.states = vec![Open::new(state, Vec::new())];
        derivation.inferences.iter().try_for_each(|inference| replay.infer(inference))?;
        if let Some(open) = replay.states.iter().flatten().next() {
            return Err(rejected(format!("a state is left open {}", place(model, &open.state))));
        }
    }
    Ok(replay.run)
}

impl<'a> Replay<'a> {
    fn enter_contract(&mut self) -> Result<State> {
        let (procedure, contract) = self.contract_of(self.position)?;
        require(self.needs_termination(), "a contract says nothing of the states within a call")?;
        let mut state = self.run.machine.entered(procedure);
        let requires = self.run.machine.read(&state, contract.requires, &[]);
        self.run.assume(&mut state, requires);
        self.subject = Some((contract, state.clone()));
        Ok(state)
    }

    fn contract_of(&self, derivation: usize) -> Result<(ProcedureId, &'a Contract)> {
        let find = |(id, index): (ProcedureId, usize)| Some((id, self.model.procedures.get(id)?.contracts.get(index)?));
        let named = self.proof.derivations.get(derivation).and_then(|derivation| derivation.contract);
        named.and_then(find).ok_or_else(|| rejected("it names a contract that does not exist"))
    }

    fn needs_termination(&self) -> bool {
        matches!(self.claim, Claim::Delta { .. })
    }

    fn infer(&mut self, inference: &Inference) -> Result {
        match inference {
            Inference::Apply { state, rules } => self.take_unfinished(*state).and_then(|open| self.apply(open, rules)),
            Inference::Close { state } => {
                let Open { state, .. } = self.take(*state)?;
                let goal = self.goal(&state);
                self.demand(&state, goal, "a state that is closed may occur and miss the goal");
                Ok(())
            }
            Inference::Join { left, right } => {
                let (left, right) = (self.take(*left)?, self.take(*right)?);
                let joined = self.run.machine.join(&left.state, &right.state);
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

    fn take(&mut self, number: usize) -> Result<Open> {
        let open = self.states.get_mut(number).and_then(Option::take);
        open.ok_or_else(|| rejected(format!("state {number} is not open")))
    }

    /// The part of a state that has not met the goal.
    fn take_unfinished(&mut self, number: usize) -> Result<Open> {
        let mut open = self.take(number)?;
        let goal = self.goal(&open.state);
        let missed = self.run.machine.terms.not(goal);
        self.run.assume(&mut open.state, missed);
        Ok(open)
    }

    fn goal(&mut self, state: &State) -> TermId {
        match (&self.subject, self.claim) {
            (Some((contract, entered)), _) if state.has_returned => {
                self.run.read_on_return(entered, state, &contract.ensures)
            }
            (None, Claim::Delta { goal, .. }) => self.run.all(state, goal.iter().map(|fact| fact.term), &[]),
            _ => Terms::FALSE,
        }
    }

    fn apply(&mut self, Open { state, heads, new_heads }: Open, taken: &[RuleId]) -> Result {
        let (model, at, heads) = (self.model, state.location(), [heads, new_heads].concat());
        let safe = self.run.safe(&state);
        self.demand(&state, safe, "a run may meet a bad state or leave what is modelled");
        let here = at.map_or(Vec::new(), |at| self.run.rules_at[at].clone());
        require(taken.iter().all(|rule| here.contains(rule)), "it applies a rule of another location")?;
        for rule in here.iter().filter(|rule| !taken.contains(rule)).map(|rule| &model.rules[*rule]) {
            let enabled = self.run.machine.fire(&state, rule).enabled;
            let disabled = self.run.machine.terms.not(enabled);
            self.demand(&state, disabled, &format!("the case `{}` is left out", rule.label));
        }
        let firings: Vec<_> = taken.iter().map(|rule| self.run.machine.fire(&state, &model.rules[*rule])).collect();
        if self.needs_termination() {
            let moves = self.run.machine.can_move(&firings);
            self.demand(&state, moves, "a run may stop short of the goal");
        }
        self.states.extend(firings.into_iter().map(|firing| Open::new(firing.next, heads.clone())));
        Ok(())
    }

    fn induct(&mut self, Open { mut state, heads, mut new_heads }: Open, induction: &Induction) -> Result {
        require(state.location() == Some(induction.at), "an induction is for another location")?;
        let (invariant, measure, anchors) = self.import(&state, induction)?;
        let slots = induction.changed.iter().map(|var| self.run.machine.slot(&state, *var));
        let changed_slots = slots.collect::<Option<_>>().ok_or_else(|| rejected("a loop changes what is no place"))?;
        let initially = self.run.machine.read(&state, invariant, &anchors);
        self.demand(&state, initially, "an invariant does not hold before the first round");

        let unknowns = self.run.machine.forget(&mut state, &induction.changed);
        let assumed = self.run.machine.read(&state, invariant, &anchors);
        self.run.machine.constrain(&mut state, &unknowns, assumed);
        let measure = measure.map(|measure| (measure, self.run.machine.read(&state, measure, &anchors)));
        new_heads.push(self.states.len());
        self.heads.insert(self.states.len(), Head { state: state.clone(), changed_slots, anchors, invariant, measure });
        self.states.push(Some(Open { state, heads, new_heads }));
        Ok(())
    }

    /// An induction's invariant and measure in the machine's arena, and its anchors' values.
    fn import(&mut self, state: &State, induction: &Induction) -> Result<(TermId, Option<TermId>, Anchors)> {
        let given = &self.proof.terms;
        let sort = |term: &TermId| given.contains(*term).then(|| given.sort(*term));
        require(induction.invariants.iter().all(|term| sort(term) == Some(&Sort::Bool)), "an invariant is no formula")?;
        let is_number = |term| matches!(sort(term), Some(Sort::Int | Sort::BitVec(_)));
        require(induction.measure.iter().all(is_number), "a measure is no number")?;
        let mut anchors = Vec::new();
        for anchor in &induction.anchors {
            let value = self.run.machine.slot(state, anchor.place).map(|slot| state.values[slot]);
            let sort = given.variables().get(anchor.name).map(|variable| variable.sort.carrier());
            let value = value.filter(|value| Some(self.run.machine.terms.sort(*value)) == sort.as_ref());
            let value = value.ok_or_else(|| rejected("an anchor does not fit its place"))?;
            anchors.push((anchor.name, value));
        }
        let invariants = Vec::from_iter(induction.invariants.iter().map(|term| self.run.import(*term)));
        Ok((self.run.machine.terms.and(invariants), induction.measure.map(|term| self.run.import(term)), anchors))
    }

    fn recur(&mut self, Open { state, heads, .. }: Open, number: usize) -> Result {
        require(heads.contains(&number), "a state recurs to a loop that it is not in")?;
        let head = &self.heads[&number];
        require(state.stack == head.state.stack, "a state recurs to another location")?;
        let terms = &mut self.run.machine.terms;
        let kept = state.values.iter().zip(&head.state.values).enumerate();
        let kept = kept.filter(|(slot, _)| !head.changed_slots.contains(slot));
        let kept: Vec<TermId> = kept.map(|(_, (now, before))| terms.equal(*now, *before)).collect();
        let (kept, again) = (terms.and(kept), self.run.machine.read(&state, head.invariant, &head.anchors));
        let progress = match head.measure {
            _ if !self.needs_termination() => Terms::TRUE,
            None => return Err(rejected(format!("the loop {} has no measure", place(self.model, &state)))),
            Some((measure, before)) => {
                let now = self.run.machine.read(&state, measure, &head.anchors);
                decreases(&mut self.run.machine.terms, before, now)
            }
        };
        self.demand(&state, kept, "a loop changes more than it declares");
        self.demand(&state, again, "a round does not keep an invariant");
        self.demand(&state, progress, "a round does not decrease the measure");
        Ok(())
    }

    fn reuse(&mut self, Open { mut state, heads, .. }: Open, derivation: usize) -> Result {
        require(derivation < self.position, "it uses a contract before it is proved")?;
        let (id, contract) = self.contract_of(derivation)?;
        let procedure = &self.model.procedures[id];
        require(state.location() == Some(procedure.entry), "it uses a contract away from the procedure's entry")?;
        self.run.machine.note_entry(&mut state);
        let mut conditions = vec![self.run.machine.read(&state, contract.requires, &[])];
        for var in &procedure.locals[procedure.parameters().len()..] {
            let value = state.values[self.run.machine.slot(&state, *var).expect("it is a local")];
            let default = default_of(&mut self.run.machine.terms, *var);
            conditions.push(self.run.machine.terms.equal(value, default));
        }
        let applies = self.run.machine.terms.and(conditions);
        self.demand(&state, applies, &format!("a call may not meet the precondition of `{}`", contract.name));

        let mut unknowns = self.run.machine.forget(&mut state, &self.globals_written_by(id));
        let results = self.run.machine.arbitrary(&mut state, &procedure.results);
        let given: Vec<_> = procedure.results.iter().copied().zip(results.iter().copied()).collect();
        let ensures = self.run.all(&state, contract.ensures.iter().copied(), &given);
        let mut returning = state.clone();
        self.run.assume(&mut returning, ensures);
        let received = self.run.machine.pop_frame(&mut state, &results, false);
        self.demand(&returning, received, "a result may not fit its receiver");
        unknowns.extend(results);
        self.run.machine.constrain(&mut state, &unknowns, ensures);
        self.states.push(Open::new(state, heads));
        Ok(())
    }

    fn globals_written_by(&self, procedure: ProcedureId) -> Vec<VarId> {
        let model = self.model;
        let reached = reach([procedure], |id| model.calls().filter(move |call| call.0 == id).map(|call| call.1));
        let rules = model.rules.values().filter(|rule| reached.contains(&model.locations[rule.movers[0].at].procedure));
        let written: FxHashSet<VarId> = rules.flat_map(|rule| &rule.assignments).map(|set| set.var).collect();
        model.globals.iter().copied().filter(|var| written.contains(var)).collect()
    }

    fn demand(&mut self, state: &State, goal: TermId, fault: &str) {
        self.run.demand(state, goal, || format!("{fault} {}", place(self.model, state)));
    }
}

fn place(model: &Model, state: &State) -> String {
    state.location().map_or("after the thread's end".into(), |at| format!("at {}", named::location(model, at)))
}
