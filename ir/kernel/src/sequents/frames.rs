//! What a top frame can do, found by running the interpreter on a stack of that frame alone.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::evidence::Sequent;
use tribunal_core::interpreter::{Frame, Interpreter, State};
use tribunal_core::{
    Action, Id, LocationId, Model, ProcedureId, Rule, RuleId, Scope, Set, Sort, Table, Task, TermId, Terms, ThreadId,
    Value, VarId,
};

use crate::modal::Act;
use crate::sequential::bad_states;
use crate::{Result, require, require_modelled, undecided};

/// A location and the number of a list of locals.
type Top = (LocationId, u32);

pub struct Next {
    pub rule: RuleId,
    pub globals: u32,
    pub change: Change,
}

pub enum Change {
    /// With no frame, the thread has ended.
    Goto(Option<Top>),
    /// The caller, and the callee.
    Call(Top, Top),
    Return(Returned),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Returned {
    exceptional: bool,
    results: u32,
}

pub struct Frames<'a> {
    model: &'a Model,
    interpreter: Interpreter<'a>,
    /// The proof's, then any that it lacks.
    stores: Set<Vec<Value>>,
    /// The stores known to fit a procedure's locals, or with `None` the globals.
    fitting: FxHashSet<(u32, Option<ProcedureId>)>,
    pub may_return: Table<LocationId, bool>,
    bad: FxHashMap<Option<LocationId>, Vec<TermId>>,
}

impl<'a> Frames<'a> {
    pub fn new(task: &'a Task, stores: &[Vec<Value>]) -> Result<Frames<'a>> {
        let model = &task.model;
        require(model.is_sequential(), "sequents need one thread, one mover in each rule and no spawning")?;
        let (mut may_return, bad) = (model.locations.map(|_| false), bad_states(&task.property.claim));
        for mover in model.rules.values().flat_map(|rule| &rule.movers) {
            may_return[mover.at] |= matches!(mover.action, Action::Return { .. });
        }
        let terms = model.rules.values().flat_map(Rule::terms).chain(task.property.claim.terms());
        if model.has_calls() && model.terms.reads(terms).iter().any(|(scope, _)| matches!(scope, Scope::Thread(_))) {
            return Err(undecided("a term may read a local below the top frame"));
        }
        let distinct: Set<_> = stores.iter().cloned().collect();
        require(distinct.len() == stores.len(), "it lists a store twice")?;
        let (interpreter, fitting) = (Interpreter::new(model), FxHashSet::default());
        // The interpreter would place a name against those of the top frame, and not a caller's or an event's.
        let free = interpreter.free_variables().into_iter().map(|(_, var)| var);
        let mut picked = model.rules.values().flat_map(|rule| rule.choices.iter().copied()).chain(free);
        if picked.any(|var| model.terms.variable(var).sort == Sort::Name) {
            return Err(undecided("sequents are checked only for a model that picks no name"));
        }
        Ok(Frames { model, interpreter, stores: distinct, fitting, may_return, bad })
    }

    fn number(&mut self, values: Vec<Value>) -> u32 {
        self.stores.insert_full(values).0 as u32
    }

    fn are_members(&self, values: &[Value], vars: &[VarId]) -> bool {
        values.len() == vars.len()
            && vars.iter().zip(values).all(|(var, value)| self.model.terms.variable(*var).sort.contains(value))
    }

    pub fn fits(&mut self, sequent: Sequent) -> bool {
        let model = self.model;
        let Some(location) = model.locations.get(sequent.location) else { return false };
        let stores = [(sequent.globals, None), (sequent.locals, Some(location.procedure))];
        let fit = stores.into_iter().all(|(store, owner)| {
            let vars = owner.map_or(&model.globals, |owner| &model.procedures[owner].locals);
            let Some(values) = self.stores.get_index(store as usize) else { return false };
            if values.is_empty() || self.fitting.contains(&(store, owner)) {
                return values.len() == vars.len();
            }
            self.are_members(values, vars) && self.fitting.insert((store, owner))
        });
        fit && model.call_site(sequent.location).is_none()
    }

    fn state(&self, globals: u32, top: Option<Top>) -> State {
        let frame = top.map(|(location, locals)| Frame { location, locals: self.stores[locals as usize].clone() });
        State { globals: self.stores[globals as usize].clone(), threads: vec![frame.into_iter().collect()].into() }
    }

    fn split(&mut self, state: State) -> (u32, Vec<Top>) {
        let frames = state.threads.into_values().flatten().map(|it| (it.location, self.number(it.locals))).collect();
        (self.number(state.globals), frames)
    }

    pub fn initial(&mut self) -> Result<Vec<(u32, Option<Top>)>> {
        let states = self.interpreter.initial_states()?.into_iter().map(|(_, state)| self.split(state));
        Ok(states.map(|(globals, mut frames)| (globals, frames.pop())).collect())
    }

    pub fn holds(&self, globals: u32, top: Option<Top>, term: TermId) -> Result<bool> {
        Ok(self.interpreter.holds(&self.state(globals, top), &[ThreadId::new(0)], term)?)
    }

    pub fn require_good(&self, globals: u32, top: Option<Top>) -> Result {
        let location = top.map(|(location, _)| location);
        require_modelled(location.and_then(|location| self.model.cut_reason(location)))?;
        for constraint in [None, location].iter().filter_map(|place| self.bad.get(place)).flatten() {
            require(!self.holds(globals, top, *constraint)?, "the state violates the property")?;
        }
        Ok(())
    }

    pub fn successors(&mut self, sequent: Sequent) -> Result<Vec<Next>> {
        let rules = self.interpreter.rules_at(sequent.location);
        if let Some(found) = rules.iter().map(|rule| self.without_data(*rule, sequent)).collect() {
            return Ok(found);
        }
        let before = self.state(sequent.globals, Some((sequent.location, sequent.locals)));
        let mut found = Vec::new();
        for (step, after) in self.interpreter.successors(&before)? {
            let (globals, frames) = self.split(after);
            let change = match (&self.model.rules[step.rule].movers[0].action, &frames[..]) {
                (Action::Return { results, exceptional }, _) => {
                    let values = results.iter().map(|term| self.interpreter.eval_at_step(&before, &step, *term));
                    let values = values.map(|value| value.map_err(|why| undecided(why.to_string()))).try_collect()?;
                    Change::Return(Returned { exceptional: *exceptional, results: self.number(values) })
                }
                (_, &[caller, callee]) => Change::Call(caller, callee),
                _ => Change::Goto(frames.first().copied()),
            };
            found.push(Next { rule: step.rule, globals, change });
        }
        Ok(found)
    }

    /// The step of a rule that reads and writes no data, which spares a large graph the interpreter.
    fn without_data(&self, id: RuleId, sequent: Sequent) -> Option<Next> {
        let (model, rule) = (self.model, &self.model.rules[id]);
        if rule.guard != Terms::TRUE || !rule.choices.is_empty() || !rule.assignments.is_empty() {
            return None;
        }
        let empty = || Some(self.stores.get_index_of(&[][..])? as u32);
        let change = match &rule.movers[0].action {
            Action::Goto(target) => Change::Goto(Some((*target, sequent.locals))),
            Action::Call { site, .. } => {
                let callee = Some(model.callee(*site)).filter(|it| it.locals.is_empty())?;
                Change::Call((*site, sequent.locals), (callee.entry, empty()?))
            }
            Action::Return { results, exceptional } if results.is_empty() => {
                Change::Return(Returned { exceptional: *exceptional, results: empty()? })
            }
            Action::Return { .. } | Action::Exit => return None,
        };
        Some(Next { rule: id, globals: sequent.globals, change })
    }

    pub fn act(&self, Returned { exceptional, results }: Returned) -> Act {
        Act::Return { exceptional, result: self.stores[results as usize].first().cloned() }
    }

    /// The caller's frame after the return. `None` if the return is disabled.
    pub fn resume(&mut self, (site, locals): Top, returned: Returned) -> Option<Top> {
        let call @ tribunal_core::CallSite { receivers, .. } = self.model.site(site);
        if returned.exceptional {
            return call.handler.map(|handler| (handler, locals));
        } else if receivers.is_empty() {
            return Some((call.resume, locals));
        }
        let results = Some(&self.stores[returned.results as usize]).filter(|it| self.are_members(it, receivers))?;
        let slots = self.model.procedure_at(site).locals.iter().zip(&self.stores[locals as usize]);
        let values = slots.map(|(var, kept)| receivers.iter().position(|it| it == var).map_or(kept, |at| &results[at]));
        Some((call.resume, self.number(values.cloned().collect())))
    }
}
