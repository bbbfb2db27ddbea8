//! The next states of a top frame, whatever lies below it. Lists of values go by number.

use rustc_hash::FxHashMap;
use tribunal_ir::evidence::Binding;
use tribunal_ir::interpreter::{Frame, Interpreter, State};
use tribunal_ir::{
    Action, Claim, Id, LocationId, LocationKind, Model, ProcedureId, Rule, RuleId, Scope, Table, Task, TermId, Terms,
    ThreadId, Value,
};
use tribunal_plugin::Unknown;

use crate::Set;

/// The number of the empty list.
const EMPTY: u32 = 0;

/// The globals, and the top frame unless the thread has ended.
#[derive(Clone, Copy)]
pub struct Top {
    pub globals: u32,
    pub frame: Option<(LocationId, u32)>,
}

#[derive(Clone, Copy)]
pub struct Taken {
    pub rule: RuleId,
    pub choices: u32,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub taken: Taken,
    pub globals: u32,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Goto { location: LocationId, locals: u32 },
    Call { site: LocationId, locals: u32, entry: LocationId, callee_locals: u32 },
    Return { exceptional: bool, results: u32 },
    Exit,
}

pub struct Machine<'m> {
    model: &'m Model,
    interpreter: Interpreter<'m>,
    pub stores: Set<Vec<Value>>,
    /// In order of location, the effect of each rule that only moves the thread, with the frame's
    /// own locals left out. `None` for a rule that needs the interpreter.
    plain: Vec<(RuleId, Option<Effect>)>,
    /// Where each location's rules start in `plain`, and then its length.
    starts: Vec<u32>,
    /// What is bad at a location, or with `None` anywhere.
    bad: FxHashMap<Option<LocationId>, Vec<TermId>>,
    pub has_cut: bool,
}

impl<'m> Machine<'m> {
    pub fn new(task: &'m Task) -> Result<Machine<'m>, Unknown> {
        let model = &task.model;
        let mut machine = Machine {
            model,
            interpreter: Interpreter::new(model),
            stores: Set::from_iter([Vec::new()]),
            plain: Vec::new(),
            starts: vec![0; model.locations.len() + 1],
            bad: FxHashMap::default(),
            has_cut: model.locations.values().any(|location| matches!(location.kind, LocationKind::Cut(_))),
        };
        let terms = model.rules.values().flat_map(Rule::terms).chain(task.property.claim.terms());
        if machine.has_calls() && model.terms.reads(terms).iter().any(|(scope, _)| matches!(scope, Scope::Thread(_))) {
            return Err(Unknown::Unsupported("a term may read a local below the top frame".into()));
        }
        if let Claim::Unreachable(patterns) = &task.property.claim {
            for pattern in patterns.iter().filter(|pattern| pattern.threads.len() <= 1) {
                machine.bad.entry(pattern.threads.first().copied()).or_default().push(pattern.constraint);
            }
        }
        machine.index_rules();
        Ok(machine)
    }

    pub fn has_calls(&self) -> bool {
        self.model.rules.values().any(|rule| matches!(rule.movers[0].action, Action::Call { .. }))
    }

    fn index_rules(&mut self) {
        let model = self.model;
        model.rules.values().for_each(|rule| self.starts[rule.movers[0].at.index()] += 1);
        (1..self.starts.len()).for_each(|location| self.starts[location] += self.starts[location - 1]);
        self.plain = vec![(RuleId::new(0), None); model.rules.len()];
        let default = |var: &_| model.terms.variable(*var).sort.default_value();
        let entries = model.procedures.map(|it| (it.entry, self.store(it.locals.iter().map(default).collect())));
        for (id, rule) in model.rules.iter().rev() {
            let effect = self.plain_effect(rule, &entries);
            let start = &mut self.starts[rule.movers[0].at.index()];
            *start -= 1;
            self.plain[*start as usize] = (id, effect);
        }
    }

    fn plain_effect(&mut self, rule: &Rule, entries: &Table<ProcedureId, (LocationId, u32)>) -> Option<Effect> {
        if rule.guard != Terms::TRUE || !rule.choices.is_empty() || !rule.assignments.is_empty() {
            return None;
        }
        let (model, mover) = (self.model, &rule.movers[0]);
        match &mover.action {
            Action::Goto(location) => Some(Effect::Goto { location: *location, locals: EMPTY }),
            Action::Call { site, arguments } if arguments.is_empty() => {
                let (entry, callee_locals) = entries[model.call_site(*site)?.callee];
                Some(Effect::Call { site: *site, locals: EMPTY, entry, callee_locals })
            }
            Action::Return { results, exceptional } => {
                let declared = results.iter().zip(&model.procedure_at(mover.at).results);
                let values = declared.map(|(term, var)| {
                    model.terms.as_const(*term).filter(|value| model.terms.variable(*var).sort.contains(value)).cloned()
                });
                Some(Effect::Return { exceptional: *exceptional, results: self.store(values.collect::<Option<_>>()?) })
            }
            Action::Call { .. } | Action::Exit => None,
        }
    }

    fn store(&mut self, values: Vec<Value>) -> u32 {
        self.stores.insert_full(values).0 as u32
    }

    pub fn values(&self, store: u32) -> &[Value] {
        &self.stores[store as usize]
    }

    pub fn initial(&mut self) -> Result<Vec<(Vec<Binding>, Top)>, Unknown> {
        let states = self.interpreter.initial_states().map_err(|stuck| Unknown::Unsupported(stuck.to_string()))?;
        let tops = states.into_iter().map(|(bindings, State { globals, mut threads })| {
            let frame = threads[ThreadId::new(0)].pop().map(|frame| (frame.location, self.store(frame.locals)));
            (bindings, Top { globals: self.store(globals), frame })
        });
        Ok(tops.collect())
    }

    fn state(&self, top: Top) -> State {
        let frame = top.frame.map(|(location, locals)| Frame { location, locals: self.values(locals).into() });
        State { globals: self.values(top.globals).into(), threads: vec![Vec::from_iter(frame)].into() }
    }

    pub fn truths(&self, top: Top, terms: impl ExactSizeIterator<Item = TermId>) -> Result<Vec<bool>, Unknown> {
        if terms.len() == 0 {
            return Ok(Vec::new());
        }
        let state = self.state(top);
        terms.map(|term| self.interpreter.holds(&state, &[ThreadId::new(0)], term).map_err(Unknown::gave_up)).collect()
    }

    pub fn is_bad(&self, top: Top) -> Result<bool, Unknown> {
        let here = top.frame.map(|(location, _)| Some(location));
        for constraints in here.into_iter().chain([None]).filter_map(|place| self.bad.get(&place)) {
            if self.truths(top, constraints.iter().copied())?.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn cut_reason(&self, location: LocationId) -> Option<&'m str> {
        match self.has_cut.then(|| &self.model.locations[location].kind)? {
            LocationKind::Cut(reason) => Some(reason),
            _ => None,
        }
    }

    /// Replaces the contents of `moves`.
    pub fn moves(
        &mut self,
        globals: u32,
        location: LocationId,
        own: u32,
        moves: &mut Vec<Move>,
    ) -> Result<(), Unknown> {
        moves.clear();
        let rules = self.starts[location.index()] as usize..self.starts[location.index() + 1] as usize;
        for &(rule, effect) in &self.plain[rules] {
            let Some(mut effect) = effect else {
                return self.interpret(Top { globals, frame: Some((location, own)) }, moves);
            };
            if let Effect::Goto { locals, .. } | Effect::Call { locals, .. } = &mut effect {
                *locals = own;
            }
            moves.push(Move { taken: Taken { rule, choices: EMPTY }, globals, effect });
        }
        Ok(())
    }

    fn interpret(&mut self, top: Top, moves: &mut Vec<Move>) -> Result<(), Unknown> {
        moves.clear();
        let before = self.state(top);
        let successors =
            self.interpreter.successors(&before).map_err(|stuck| Unknown::Unsupported(stuck.to_string()))?;
        for (step, State { globals, threads }) in successors {
            let action = &self.model.rules[step.rule].movers[0].action;
            let mut frames = threads.into_values().flatten().map(|frame| (frame.location, self.store(frame.locals)));
            let effect = match (action, frames.next(), frames.next()) {
                (Action::Return { results, exceptional }, ..) => {
                    let values = results.iter().map(|term| self.interpreter.eval_at_step(&before, &step, *term));
                    let values = values.collect::<Result<_, _>>().map_err(Unknown::gave_up)?;
                    Effect::Return { exceptional: *exceptional, results: self.store(values) }
                }
                (_, Some((site, locals)), Some((entry, callee_locals))) => {
                    Effect::Call { site, locals, entry, callee_locals }
                }
                (_, Some((location, locals)), None) => Effect::Goto { location, locals },
                (_, None, _) => Effect::Exit,
            };
            let taken = Taken { rule: step.rule, choices: self.store(step.choices) };
            moves.push(Move { taken, globals: self.store(globals), effect });
        }
        Ok(())
    }

    /// The caller's frame after a return, unless the return is disabled.
    pub fn resume(
        &mut self,
        site: LocationId,
        locals: u32,
        exceptional: bool,
        results: u32,
    ) -> Option<(LocationId, u32)> {
        let call = self.model.call_site(site)?;
        if exceptional || call.receivers.is_empty() {
            return Some((if exceptional { call.handler? } else { call.resume }, locals));
        }
        let mut values = self.values(locals).to_vec();
        for (var, result) in call.receivers.iter().zip(self.values(results)) {
            let slot = self.model.procedure_at(site).locals.iter().position(|local| local == var)?;
            values[slot] = self.model.terms.variable(*var).sort.contains(result).then(|| result.clone())?;
        }
        Some((call.resume, self.store(values)))
    }
}
