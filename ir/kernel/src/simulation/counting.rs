//! The check of a net that counts threads: the interpreter takes each step from each combination of
//! the counted states, and the net must have a transition that does the same.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::evidence::Step;
use tribunal_core::interpreter::{Frame, Interpreter, Refusal, State};
use tribunal_core::{Claim, Id, LocationId, Model, Op, Rule, Sort, Task, TermId, ThreadId, Value, VarId};

use super::{Counted, Result, beyond};
use crate::{Deadline, require};

/// A number for each counter, other than zero.
type Tokens = BTreeMap<VarId, i64>;

struct Census<'a> {
    model: &'a Model,
    named: &'a [ThreadId],
    shared: FxHashMap<&'a State, VarId>,
    threads: FxHashMap<&'a Frame, VarId>,
    at: FxHashMap<LocationId, Vec<&'a Frame>>,
}

pub fn check(input: &Task, output: &Task, named: &[ThreadId], counted: &[Counted], deadline: Deadline) -> Result {
    let (Claim::Unreachable(patterns), Claim::Unreachable(found)) = (&input.property.claim, &output.property.claim)
    else {
        return beyond("only unreachability is counted");
    };
    let (model, net) = (&input.model, &output.model);
    let roots = model.rules.values().flat_map(Rule::terms).chain(patterns.iter().map(|bad| bad.constraint));
    let is_counted = |term| model.terms.op(term).thread().is_some_and(|thread| !named.contains(&thread));
    let interpreter = Interpreter::new(model);
    let chosen = model.rules.values().flat_map(|rule| rule.choices.iter().copied());
    let mut inputs = chosen.chain(interpreter.free_variables().into_iter().map(|(_, var)| var));
    if model.has_calls()
        || model.terms.subterms(roots).into_iter().any(is_counted)
        || inputs.any(|var| model.terms.variable(var).sort.size().is_none())
        || !model.cuts().is_empty()
    {
        return beyond("these threads cannot be counted");
    }
    let (shared, threads, at) = Default::default();
    let (mut census, mut start) = (Census { model, named, shared, threads, at }, Tokens::new());
    for (&counter, token) in net.globals.iter().zip(counted) {
        match token {
            Counted::Start => drop(start.insert(counter, 1)),
            Counted::Shared(state) => drop(census.shared.insert(state, counter)),
            Counted::Thread(frame) => {
                census.threads.insert(frame, counter);
                census.at.entry(frame.location).or_default().push(frame);
            }
        }
    }
    let initial = Interpreter::new(net).start(&[]).map(|state| state.globals).unwrap_or_default();
    let starts_so = initial.into_iter().eq(net.globals.iter().map(|it| Value::int(u8::from(start.contains_key(it)))));
    let are_counters = net.globals.iter().all(|counter| net.terms.variable(*counter).sort == Sort::Int);
    let transitions: FxHashSet<_> = net.rules.values().filter_map(|rule| transition(net, rule)).collect();
    let has = |taken: &Tokens, after: &State| {
        census.tokens(after).is_some_and(|made| transitions.contains(&(taken.clone(), made)))
    };
    let has_starts = interpreter.initial_states()?.iter().all(|(_, state)| has(&start, state));
    require(starts_so && are_counters && has_starts, "an initial state is lost")?;
    for (id, rule) in model.rules.iter() {
        let sorts = rule.choices.iter().map(|var| &model.terms.variable(*var).sort);
        let values = sorts.map(|sort| (0..sort.size().unwrap_or(0)).map(|position| sort.member(position)));
        let fault = format!("the step {} is lost", crate::named::rule(model, id));
        let situations = census.situations(&rule.places()).into_iter();
        for ((mut state, threads, taken), choices) in situations.cartesian_product(values.multi_cartesian_product()) {
            deadline.left()?;
            match interpreter.step(&mut state, &Step { rule: id, threads, choices }) {
                Ok(()) => require(has(&taken, &state), &fault)?,
                Err(Refusal::GuardFalse | Refusal::OutOfRange { .. }) => {}
                Err(other) => return beyond(&other.to_string()),
            }
        }
    }
    let found: FxHashSet<_> =
        found.iter().filter(|it| it.threads.is_empty()).filter_map(|it| needs(net, it.constraint)).collect();
    for pattern in patterns {
        for (state, threads, taken) in census.situations(&pattern.threads) {
            let is_bad = interpreter.holds(&state, &threads, pattern.constraint)?;
            require(!is_bad || found.contains(&taken), "a violation is lost")?;
        }
    }
    Ok(())
}

/// A counter and a number that this operator is applied to, with the counter at this position.
fn operands(net: &Model, term: TermId, op: Op, position: usize) -> Option<(VarId, i64)> {
    let operands @ [_, _] = net.terms.operands(term) else { return None };
    let number = i64::try_from(net.terms.as_const(operands[1 - position])?.as_int()?).ok()?;
    (*net.terms.op(term) == op).then_some((net.terms.as_var(operands[position])?.1, number))
}

/// The least tokens that satisfy a condition.
fn needs(net: &Model, condition: TermId) -> Option<Tokens> {
    let conjuncts = net.terms.conjuncts(condition);
    let tokens: Tokens = conjuncts.iter().map(|term| operands(net, *term, Op::Le, 1)).collect::<Option<_>>()?;
    (tokens.len() == conjuncts.len()).then_some(tokens)
}

/// What a rule takes and what it leaves in their place.
fn transition(net: &Model, rule: &Rule) -> Option<(Tokens, Tokens)> {
    let taken = needs(net, rule.guard).filter(|_| rule.movers.is_empty())?;
    let mut made = taken.clone();
    for set in &rule.assignments {
        let (_, change) = operands(net, set.value, Op::Add, 0).filter(|(counter, _)| *counter == set.var)?;
        made.insert(set.var, change.checked_add(taken.get(&set.var).copied().unwrap_or(0))?);
    }
    made.retain(|_, count| *count != 0);
    rule.spawns.is_empty().then_some((taken, made))
}

impl Census<'_> {
    /// `None` if a part of the state has no counter.
    fn tokens(&self, state: &State) -> Option<Tokens> {
        let mut tokens = Tokens::new();
        let mut shared = State { globals: state.globals.clone(), threads: self.model.threads.map(|_| Vec::new()) };
        for (thread, stack) in state.threads.iter() {
            if thread.index() < shared.threads.len() && self.named.contains(&thread) {
                shared.threads[thread] = stack.clone();
            } else if let Some(frame) = stack.last() {
                *tokens.entry(*self.threads.get(frame)?).or_default() += 1;
            }
        }
        tokens.insert(*self.shared.get(&shared)?, 1);
        Some(tokens)
    }

    /// Each least state with distinct threads at these places, with those threads and its tokens.
    fn situations(&self, places: &[LocationId]) -> Vec<(State, Vec<ThreadId>, Tokens)> {
        let mut found = self.shared.keys().map(|shared| (State::clone(shared), Vec::new())).collect_vec();
        for at in places {
            for (state, picked) in std::mem::take(&mut found) {
                let named = self.named.iter().filter(|it| state.location(**it) == Some(*at) && !picked.contains(*it));
                found.extend(named.map(|thread| (state.clone(), [&picked[..], &[*thread]].concat())));
                for frame in self.at.get(at).into_iter().flatten() {
                    let mut state = state.clone();
                    let thread = state.threads.push(vec![Frame::clone(frame)]);
                    found.push((state, [&picked[..], &[thread]].concat()));
                }
            }
        }
        // The shared part of a run's state has a counter, and no counted thread.
        found.into_iter().filter_map(|(state, picked)| self.tokens(&state).map(|it| (state, picked, it))).collect()
    }
}
