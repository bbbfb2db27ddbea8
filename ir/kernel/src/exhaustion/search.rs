//! The plain search: the interpreter's states, each paired with what the claim remembers of the run so far.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::evidence::Step;
use tribunal_core::interpreter::{Frame, Interpreter, State};
use tribunal_core::{Claim, Modal, Set, Task, Value};
use tribunal_ground::{Automaton, Label};

use crate::cycles::has_dutiful_cycle;
use crate::modal::{Demands, Logic, Standing};
use crate::{Deadline, Result, require, require_modelled, undecided};

const VIOLATION: &str = "the kernel's own search finds a violation";
/// The pairs may be so many times as many as the states.
const PAIRS_PER_STATE: u64 = 32;

struct Search<'m> {
    interpreter: &'m Interpreter<'m>,
    /// Each is the numbers of its globals' values, then of its stacks, which states mostly share.
    states: Set<Box<[u32]>>,
    values: Set<Value>,
    stacks: Set<Vec<Frame>>,
    /// The most states to store.
    most: u64,
    deadline: Deadline,
}

/// The pairs that follow one. For a claim about infinite runs, each has the label of its edge.
type Next<Memory> = Vec<(State, Memory, Option<Label>)>;

pub fn check(Task { model, property }: &Task, most: Option<u64>, deadline: Deadline) -> Result {
    let (claim, mut interpreter) = (&property.claim, Interpreter::new(model));
    claim.modal().into_iter().flat_map(Modal::results).for_each(|result| interpreter.distinguish(result));
    let (interpreter, most, (states, values, stacks)) = (&interpreter, most.unwrap_or(u64::MAX), Default::default());
    let search = Search { interpreter, states, values, stacks, most, deadline };
    match (claim, Automaton::new(model, claim).map_err(undecided)?) {
        (_, Some(automaton)) => search.temporal(&automaton),
        (Claim::Modal(formula), _) => search.modal(formula),
        _ => search.run((), |state, ()| {
            let steps = successors(interpreter, &state)?;
            for pattern in claim.patterns() {
                require(interpreter.find_match(&state, pattern)?.is_none(), VIOLATION)?;
            }
            require(*claim != Claim::DeadlockFree || !steps.is_empty() || interpreter.has_finished(&state), VIOLATION)?;
            Ok(steps.into_iter().map(|(_, after)| (after, (), None)).collect())
        }),
    }
}

fn successors(interpreter: &Interpreter, state: &State) -> Result<Vec<(Step, State)>> {
    require_modelled(interpreter.cut_reason(state)).and_then(|()| Ok(interpreter.successors(state)?))
}

impl Search<'_> {
    fn modal(self, formula: &Modal) -> Result {
        let (interpreter, logic) = (self.interpreter, Logic::new(self.interpreter.model(), formula));
        self.run(Demands::new(formula), |state, mut demands| {
            let standing = demands.meet(&logic, interpreter, &state)?;
            require(standing != Standing::Violated, VIOLATION)?;
            let steps = if standing == Standing::Open { successors(interpreter, &state)? } else { Vec::new() };
            Ok(Vec::from_iter(steps.into_iter().map(|(step, after)| {
                let mut demands = demands.clone();
                demands.take(&logic, &logic.label(interpreter, &state, &step).expect("the interpreter took this step"));
                (after, demands, None)
            })))
        })
    }

    fn temporal(self, automaton: &Automaton) -> Result {
        let (interpreter, mut readings) = (self.interpreter, FxHashMap::default());
        self.run(automaton.initial.clone(), |state, mode| {
            let served = |(step, after): (Step, State)| (after, automaton.served(step.rule, &step.threads));
            let mut steps = successors(interpreter, &state)?.into_iter().map(served).collect_vec();
            let letter: Vec<_> = automaton.atoms.iter().map(|it| interpreter.holds(&state, &[], *it)).try_collect()?;
            let edges = match readings.entry((mode.clone(), letter.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(automaton.read(&mode, &letter).map_err(undecided)?),
            };
            let enabled = steps.iter().fold(0, |all, (_, served)| all | served);
            steps.extend(steps.is_empty().then_some((state, 0)));
            let pairs = steps.into_iter().cartesian_product(&*edges);
            Ok(pairs.map(|(step, to)| (step.0, to.0.clone(), Some(automaton.label(to.1, enabled, step.1)))).collect())
        })
    }

    fn run<M: Clone + Eq + Hash>(mut self, first: M, mut next: impl FnMut(State, M) -> Result<Next<M>>) -> Result {
        let initial = self.interpreter.initial_states()?.into_iter();
        let mut pairs: Set<_> = initial.map(|(_, state)| (self.number(state), first.clone())).collect();
        let (mut edges, mut from) = (Vec::new(), 0);
        while let Some((state, memory)) = pairs.get_index(from as usize) {
            self.deadline.left().map_err(|late| undecided(format!("{late} after {} states", self.states.len())))?;
            if self.states.len() as u64 > self.most || pairs.len() as u64 > self.most.saturating_mul(PAIRS_PER_STATE) {
                return Err(undecided(format!("there are more than {} states", self.most)));
            }
            for (after, memory, label) in next(self.state(*state), memory.clone())? {
                let to = pairs.insert_full((self.number(after), memory)).0 as u32;
                edges.extend(label.map(|label| (from, to, label)));
            }
            from += 1;
        }
        require(!has_dutiful_cycle(edges), VIOLATION)
    }

    fn number(&mut self, state: State) -> usize {
        let State { globals, threads } = self.interpreter.canonical(state);
        let globals = globals.into_iter().map(|value| self.values.insert_full(value).0 as u32);
        let stacks = threads.into_values().map(|stack| self.stacks.insert_full(stack).0 as u32);
        self.states.insert_full(globals.chain(stacks).collect()).0
    }

    fn state(&self, number: usize) -> State {
        let (globals, stacks) = self.states[number].split_at(self.interpreter.model().globals.len());
        let globals = globals.iter().map(|value| self.values[*value as usize].clone()).collect();
        State { globals, threads: stacks.iter().map(|stack| self.stacks[*stack as usize].clone()).collect() }
    }
}
