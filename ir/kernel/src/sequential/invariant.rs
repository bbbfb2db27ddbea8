//! The obligations of an [`Invariant`].
//!
//! Each procedure is followed, one frame at a time, from its entry and from each location with an
//! invariant, until it meets an invariant or leaves the frame. A location with none holds the union
//! of what arrives there, so each rule is encoded once. By induction on the length of a run, the top
//! frame of every reachable state is among the states of its location.

use rustc_hash::FxHashMap;
use tribunal_core::evidence::Invariant;
use tribunal_core::{Action, Claim, Model, Op, ProcedureId, Rewriter, RuleId, Scope, Task, TermId, Terms, VarId};
use tribunal_logic::machine::State;

use super::Execution;
use super::flow::{Flow, Node, Place};
use crate::{Result, named, rejected, require, undecided};

/// Unfolding a procedure copies it, which can be exponential. This many terms may be copied in all.
const MAX_COPIED_TERMS: usize = 1 << 21;

struct Checker<'a> {
    model: &'a Model,
    run: Execution<'a>,
    flow: Flow<'a>,
    /// For each procedure, with a caller or without, a state on entry.
    entered: FxHashMap<(ProcedureId, bool), State>,
    /// Likewise, all that is known of a frame whatever its location.
    anywhere: FxHashMap<(ProcedureId, bool), State>,
    /// The union of what has arrived.
    arrived: FxHashMap<Node, State>,
    copied_terms: usize,
}

pub fn execute<'a>(task: &'a Task, invariant: &'a Invariant) -> Result<Execution<'a>> {
    require(matches!(task.property.claim, Claim::Unreachable(_)), "an invariant proves only unreachability")?;
    let (model, run) = (&task.model, Execution::new(task, &invariant.terms)?);
    tribunal_core::validate_invariant(model, invariant).map_err(|errors| rejected(errors[0].to_string()))?;
    let (flow, (entered, anywhere, arrived)) = (Flow::new(model, invariant, &run.rules_at), Default::default());
    let order = flow.order()?;
    let mut checker = Checker { model, run, flow, entered, anywhere, arrived, copied_terms: 0 };
    let start = checker.run.machine.start();
    let reads_entry = invariant.terms.ids().any(|term| matches!(invariant.terms.op(term), Op::Var(Scope::Entry, _)));
    checker.enter(if reads_entry { start.reached } else { Terms::TRUE }, start, "at the start");
    for id in checker.flow.called.clone() {
        let mut state = checker.run.machine.entered(id);
        let required = checker.claim(&state, checker.flow.requires(id), &[]);
        checker.run.assume(&mut state, required);
        checker.enter(state.reached, state, "on entry");
    }
    order.into_iter().try_for_each(|node| checker.visit(node))?;
    Ok(checker.run)
}

impl Checker<'_> {
    fn claim(&mut self, state: &State, term: TermId, results: &[(VarId, TermId)]) -> TermId {
        let term = self.run.import(term);
        self.run.machine.read(state, term, results)
    }

    /// `context` is what may be assumed of the values on entry, wherever the frame is later.
    fn enter(&mut self, context: TermId, state: State, when: &str) {
        let id = self.model.locations[state.stack[0]].procedure;
        let mut later = State { reached: context, ..state.clone() };
        self.run.machine.forget(&mut later, &[&self.model.globals[..], &self.model.procedures[id].locals].concat());
        self.anywhere.insert((id, state.has_callers), later);
        self.entered.insert((id, state.has_callers), state.clone());
        self.arrive(state, || when.into());
    }

    fn send(&mut self, to: Node, mut state: State) {
        if let Some(earlier) = self.arrived.remove(&to) {
            state = self.run.machine.join(&earlier, &state).expect("a node has one stack").0;
        }
        self.arrived.insert(to, state);
    }

    fn arrive(&mut self, state: State, when: impl FnOnce() -> String) {
        let (model, at) = (self.model, state.stack[0]);
        let Some(&stated) = self.flow.stated.get(&at) else {
            return self.send(Node::At((at, state.has_callers)), state);
        };
        let goal = self.claim(&state, stated, &[]);
        self.run
            .demand(&state, goal, || format!("the invariant at {} may fail {}", named::location(model, at), when()));
    }

    fn visit(&mut self, node: Node) -> Result {
        match node {
            Node::Resume(place, exceptional) => self.resume(place, exceptional)?,
            Node::At((at, is_called)) if let Some(&stated) = self.flow.stated.get(&at) => {
                let mut state = self.anywhere[&(self.model.locations[at].procedure, is_called)].clone();
                state.stack[0] = at;
                let holds = self.claim(&state, stated, &[]);
                self.run.assume(&mut state, holds);
                self.leave(state);
            }
            Node::At((at, _)) if self.model.call_site(at).is_none() => {
                self.arrived.remove(&node).into_iter().for_each(|state| self.leave(state));
            }
            Node::At(_) | Node::Returns(..) => {}
        }
        Ok(())
    }

    fn leave(&mut self, state: State) {
        let (model, at, safe) = (self.model, state.stack[0], self.run.safe(&state));
        self.run.demand(&state, safe, || match model.cut_reason(at) {
            Some(why) => format!("the invariant does not rule out {}: {why}", named::location(model, at)),
            _ => format!("the invariant allows a bad state at {}", named::location(model, at)),
        });
        for rule in self.run.rules_at[at].clone().into_iter().filter(|_| state.reached != Terms::FALSE) {
            let next = self.run.machine.fire(&state, &model.rules[rule]).next;
            if next.reached != Terms::FALSE {
                self.follow(&state, rule, next);
            }
        }
    }

    fn follow(&mut self, before: &State, id: RuleId, next: State) {
        let (model, rule) = (self.model, || named::rule(self.model, id));
        match model.rules[id].movers[0].action {
            Action::Goto(_) => self.arrive(next, || format!("after {}", named::rule(model, id))),
            Action::Call { site, .. } => {
                let (callee, rule) = (model.site(site).callee, rule());
                let required = self.claim(&next, self.flow.requires(callee), &[]);
                let fault = || format!("{rule} may break what {} requires", named::procedure(model, callee));
                self.run.demand(&next, required, fault);
                self.send(Node::At((site, next.has_callers)), next);
            }
            Action::Return { exceptional, .. } if next.has_callers => {
                let (callee, rule) = (model.locations[before.stack[0]].procedure, rule());
                let returns = Node::Returns(callee, exceptional);
                match self.flow.ensures(callee, exceptional) {
                    _ if !self.flow.nodes.contains(&returns) => {}
                    None => self.send(returns, next),
                    Some(ensured) => {
                        let ensured = self.run.import(ensured);
                        let goal = self.run.read_on_return(before, &next, &[ensured]);
                        let fault = || format!("{rule} may break the summary of {}", named::procedure(model, callee));
                        self.run.demand(&next, goal, fault);
                    }
                }
            }
            Action::Return { .. } | Action::Exit => {
                let (rule, safe) = (rule(), self.run.safe(&next));
                self.run
                    .demand(&next, safe, || format!("the invariant allows a bad state once {rule} ends the thread"));
            }
        }
    }

    fn resume(&mut self, place: Place, exceptional: bool) -> Result {
        let Some(mut state) = self.arrived.get(&Node::At(place)).cloned() else { return Ok(()) };
        let (model, callee, machine) = (self.model, self.model.site(place.0).callee, &mut self.run.machine);
        let (results, returns) = if let Some(ensured) = self.flow.ensures(callee, exceptional) {
            let names = if exceptional { &[][..] } else { &model.procedures[callee].results };
            machine.forget(&mut state, &model.globals);
            let results = machine.arbitrary(&mut state, names);
            let given = Vec::from_iter(names.iter().copied().zip(results.iter().copied()));
            (results, self.claim(&state, ensured, &given))
        } else {
            let Some(returned) = self.arrived.get(&Node::Returns(callee, exceptional)) else { return Ok(()) };
            // The callee's frame is last in both. Every other symbol of its run is made anew.
            let formal = self.entered[&(callee, true)].values[model.globals.len()..].iter().copied();
            let mut passed = Rewriter::from_iter(formal.rev().zip(state.values.iter().rev().copied()));
            let (before, parts) =
                (machine.terms.ids().len(), returned.values.iter().copied().chain([returned.reached]));
            let mut copy = machine.rewrite(&mut passed, parts, |machine, op| {
                op.variable().filter(|var| machine.is_symbol(*var)).map(|var| machine.symbol_for(var))
            });
            self.copied_terms += machine.terms.ids().len() - before;
            if self.copied_terms > MAX_COPIED_TERMS {
                let name = named::procedure(model, callee);
                return Err(undecided(format!("{name} has no summary, and is too large to unfold")));
            }
            let (returns, results) = (copy.pop().expect("it is the last part"), copy.split_off(model.globals.len()));
            state.values[..copy.len()].copy_from_slice(&copy);
            (results, returns)
        };
        let received = self.run.machine.pop_frame(&mut state, &results, exceptional);
        [returns, received].into_iter().for_each(|fact| self.run.assume(&mut state, fact));
        self.arrive(state, || format!("after a return from {}", named::procedure(model, callee)));
        Ok(())
    }
}
