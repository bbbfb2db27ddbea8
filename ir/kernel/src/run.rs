//! The check of traces and lassos: replay the run, then evaluate the property on it.

use rustc_hash::FxHashSet;
use tribunal_core::evidence::{Step, Trace};
use tribunal_core::interpreter::{Interpreter, Refusal, State};
use tribunal_core::{Claim, Fairness, LocationId, LocationKind, Modal, Sort, Task, TermId, ThreadId, VarId, Whose};

use crate::modal::{Demands, Logic, Standing};
use crate::temporal::{Atoms, Word};
use crate::{Failure, Result, rejected, require, require_modelled, undecided};

/// Checks a trace, or with the start of its loop a lasso.
pub fn check_run(task: &Task, trace: &Trace, loop_start: Option<usize>) -> Result {
    let run = Run { interpreter: Interpreter::new(&task.model), task, trace };
    // A finite run stands for the infinite one that repeats its last state.
    let (claim, cycle_start) = (&task.property.claim, loop_start.unwrap_or(trace.steps.len()));
    let word = || run.word(cycle_start, claim.terms());
    match claim {
        Claim::Unreachable(_) | Claim::DeadlockFree | Claim::Modal(_) if loop_start.is_some() => {
            Err(rejected("this property is refuted by a trace, not by a lasso"))
        }
        Claim::Terminates(places) => word().and_then(|_| goes_round(task, places, &trace.steps[cycle_start..])),
        Claim::Unreachable(_) => run.ends_badly(),
        Claim::DeadlockFree => run.ends_in_deadlock(),
        Claim::Modal(formula) => run.refutes(formula),
        // Any run can go on fairly, or repeats its last state, so a bad prefix is enough.
        Claim::Ltl { formula, .. } | Claim::Fair { formula, .. } => {
            if loop_start.is_some() || !run.prefix(claim.terms())?.refutes(formula) {
                require(word()?.refutes(formula), "the run satisfies the formula")?;
            }
            let start = loop_start.filter(|start| *start < trace.steps.len());
            start.map_or(Ok(()), |start| claim.fairness(&task.model).iter().try_for_each(|it| run.is_fair(start, it)))
        }
        Claim::Never(automaton) if loop_start.is_none() && run.prefix(claim.terms())?.traps(automaton) => Ok(()),
        Claim::Never(automaton) => require(word()?.is_accepted_by(automaton), "the automaton does not accept the run"),
        Claim::Delta { goal, .. } => {
            let word = run.word(cycle_start, goal.iter().map(|fact| fact.term).collect())?;
            match (0..word.len).find(|position| goal.iter().all(|fact| word.atoms[&fact.term][*position])) {
                Some(position) => Err(rejected(format!("the run meets the goal after {position} steps"))),
                None => run.is_exact(),
            }
        }
    }
}

/// Checks that to repeat these steps, whose rules exist, is what a claim of termination forbids.
pub fn goes_round(task: &Task, places: &[LocationId], cycle: &[Step]) -> Result {
    let mut movers = cycle.iter().flat_map(|step| &task.model.rules[step.rule].movers);
    let counts = if places.is_empty() { !cycle.is_empty() } else { movers.any(|it| places.contains(&it.at)) };
    require(counts, "the loop takes no step that counts")
}

struct Run<'a> {
    interpreter: Interpreter<'a>,
    task: &'a Task,
    trace: &'a Trace,
}

impl Run<'_> {
    /// Shows each state to `visit` with the number of steps before it, and returns the last.
    fn replay(&self, mut visit: impl FnMut(usize, &State) -> Result) -> Result<State> {
        let failure = |context: String, refusal| match refusal {
            Refusal::Eval(error) => undecided(format!("{context}: {error}")),
            refusal => rejected(format!("{context}: {refusal}")),
        };
        let started = self.interpreter.start(&self.trace.start);
        let mut state = started.map_err(|why| failure("the run does not start in an initial state".into(), why))?;
        visit(0, &state)?;
        for (taken, step) in self.trace.steps.iter().enumerate() {
            let stepped = self.interpreter.step(&mut state, step);
            stepped.map_err(|refusal| failure(format!("{} cannot be taken", self.describe_step(taken)), refusal))?;
            visit(taken + 1, &state)?;
        }
        Ok(state)
    }

    fn describe_step(&self, index: usize) -> String {
        let (model, rule) = (&self.task.model, self.task.model.rules.get(self.trace.steps[index].rule));
        let place = rule.and_then(|rule| model.describe(rule.span)).map(|place| format!(" at {place}"));
        let label = rule.map(|rule| format!(" (`{}`{})", rule.label, place.unwrap_or_default()));
        format!("step {}{}", index + 1, label.unwrap_or_default())
    }

    fn ends_badly(&self) -> Result {
        let last = self.replay(|_, _| Ok(()))?;
        for pattern in self.task.property.claim.patterns() {
            if self.interpreter.find_match(&last, pattern)?.is_some() {
                return Ok(());
            }
        }
        Err(rejected("the run's last state does not violate the property"))
    }

    fn ends_in_deadlock(&self) -> Result {
        let last = self.replay(|_, _| Ok(()))?;
        self.has_no_step(&last)?;
        require(!self.interpreter.has_finished(&last), "the run ends because every thread has finished")
    }

    fn has_no_step(&self, state: &State) -> Result {
        require_modelled(self.interpreter.cut_reason(state))?;
        require(!self.interpreter.can_move(state, None)?, "the run stops in a state that has a step")
    }

    /// Where an invariant of a cut is false, the model allows more than can really happen.
    fn is_exact(&self) -> Result {
        for location in self.interpreter.model().locations.values().filter(|it| !it.hints.invariants.is_empty()) {
            let LocationKind::Cut(reason) = &location.kind else { continue };
            if self.evaluate(location.hints.invariants.clone(), |_, _| {})?.0.values().flatten().any(|holds| !holds) {
                return Err(undecided(format!("a run misses the goal, but may not be real: {reason}")));
            }
        }
        Ok(())
    }

    fn refutes(&self, formula: &Modal) -> Result {
        let logic = Logic::new(self.interpreter.model(), formula);
        let (mut demands, mut standing) = (Demands::new(formula), Standing::Open);
        self.replay(|taken, state| {
            if standing == Standing::Open {
                standing = demands.meet(&logic, &self.interpreter, state)?;
                // The replay refuses a step that has no label.
                let label = self.trace.steps.get(taken).and_then(|step| logic.label(&self.interpreter, state, step));
                label.inspect(|label| demands.take(&logic, label));
            }
            Ok(())
        })?;
        require(standing != Standing::Impossible, "the run breaks an assumption")?;
        require(standing == Standing::Violated, "the run satisfies the formula")
    }

    /// The run, and then for ever a state of which nothing is known.
    fn prefix(&self, atoms: Vec<TermId>) -> Result<Word> {
        let states = self.trace.steps.len() + 1;
        Ok(Word { len: states + 1, loop_start: states, atoms: self.evaluate(atoms, |_, _| {})?.0 })
    }

    /// The atoms' truth in each state, which `visit` sees too, and the last state.
    fn evaluate(&self, atoms: Vec<TermId>, mut visit: impl FnMut(usize, &State)) -> Result<(Atoms, State)> {
        let mut atoms: Atoms = atoms.into_iter().map(|atom| (atom, Vec::new())).collect();
        let last = self.replay(|taken, state| {
            visit(taken, state);
            for (atom, truth) in &mut atoms {
                truth.push(self.interpreter.holds(state, &[], *atom)?);
            }
            Ok(())
        })?;
        Ok((atoms, last))
    }

    /// Checks that the run can go on for ever, and evaluates the atoms along it.
    fn word(&self, loop_start: usize, atoms: Vec<TermId>) -> Result<Word> {
        let steps = self.trace.steps.len();
        require(loop_start <= steps, "the loop starts after the run's end")?;
        let (mut loop_state, essence) = (None, loop_essence(self.task, &self.trace.steps[loop_start..]));
        let (atoms, last) = self.evaluate(atoms, |taken, state| {
            if taken == loop_start {
                loop_state = Some(self.interpreter.canonical(essence(state.clone())));
            }
        })?;
        if loop_start == steps {
            self.has_no_step(&last)?;
            return Ok(Word { len: steps + 1, loop_start, atoms });
        }
        let closes = loop_state == Some(self.interpreter.canonical(essence(last)));
        require(closes, "the loop does not end in the state where it began")?;
        Ok(Word { len: steps, loop_start, atoms })
    }

    fn is_fair(&self, loop_start: usize, constraint: &Fairness) -> Result {
        let (last, rules) = (self.replay(|_, _| Ok(()))?, FxHashSet::from_iter(constraint.rules.clone()));
        require_modelled(self.interpreter.cut_reason(&last))?;
        let serves = |whose: Option<ThreadId>, rule, threads: &[ThreadId]| {
            rules.contains(&rule) && whose.is_none_or(|thread| threads.contains(&thread))
        };
        let mut unserved = match constraint.threads {
            Whose::Any => vec![None],
            Whose::Each => last.locations().map(|(thread, _)| Some(thread)).collect(),
            Whose::Only(thread) => vec![Some(thread)],
        };
        unserved.retain(|whose| !self.trace.steps[loop_start..].iter().any(|it| serves(*whose, it.rule, &it.threads)));
        // Whether each is able in some state of the loop, or for weak fairness in all.
        let (mut starved, mut doubt) = (vec![!constraint.strong; unserved.len()], None);
        self.replay(|taken, state| {
            for (whose, is_starved) in unserved.iter().zip(&mut starved) {
                if taken >= loop_start && *is_starved != constraint.strong {
                    let is_able = self.interpreter.can_take(state, |rule, threads| serves(*whose, rule, threads));
                    *is_starved = is_able.map_err(|stuck| doubt = Some(stuck)).unwrap_or(true);
                }
            }
            Ok(())
        })?;
        let Some((whose, _)) = unserved.iter().zip(starved).find(|(_, is_starved)| *is_starved) else { return Ok(()) };
        let named = whose.and_then(|thread| self.task.model.threads.get(thread)).map(|it| format!("`{}`", it.name));
        let who = named.unwrap_or(if whose.is_some() { "a spawned thread" } else { "a fair action" }.into());
        let when = if constraint.strong { "again and again" } else { "always" };
        Err(doubt.map_or(rejected(format!("the loop is unfair: {who} can {when} move and never does")), Failure::from))
    }
}

/// Clears the unbounded integers that bear neither on the steps of the loop nor on the claim. If all else
/// comes back to where it was, the loop can go round for ever. A delta is refuted only by an exact repeat.
pub fn loop_essence<'t>(task: &'t Task, cycle: &[Step]) -> impl Fn(State) -> State + use<'t> {
    let (model, claim, terms) = (&task.model, &task.property.claim, &task.model.terms);
    // Fairness asks which other steps are possible.
    let (is_fair, taken) = (!claim.fairness(model).is_empty(), FxHashSet::from_iter(cycle.iter().map(|it| it.rule)));
    let rules = model.rules.iter().filter(|(id, _)| is_fair || taken.contains(id)).map(|(_, rule)| rule);
    let is_unbounded = |var: &VarId| {
        let mut sorts = std::iter::successors(Some(&terms.variable(*var).sort), |it| Some(it.index_and_element()?.1));
        !matches!(claim, Claim::Delta { .. }) && sorts.any(|sort| *sort == Sort::Int)
    };
    let (mut idle, mut before) = (FxHashSet::from_iter(terms.variables().ids().filter(is_unbounded)), 0);
    while std::mem::replace(&mut before, idle.len()) != idle.len() {
        let read = rules.clone().flat_map(|rule| {
            let kept = rule.assignments.iter().filter(|set| !idle.contains(&set.var)).map(|set| set.value);
            kept.chain([rule.guard]).chain(rule.terms().skip(1 + rule.assignments.len()))
        });
        terms.reads(read.chain(claim.terms())).iter().for_each(|(_, var)| _ = idle.remove(var));
    }
    move |mut state| {
        let frames = state.threads.values_mut().flatten();
        let locals = frames.flat_map(|frame| model.procedure_at(frame.location).locals.iter().zip(&mut frame.locals));
        let cleared = model.globals.iter().zip(&mut state.globals).chain(locals).filter(|it| idle.contains(it.0));
        cleared.for_each(|(var, value)| *value = terms.variable(*var).sort.default_value());
        state
    }
}
