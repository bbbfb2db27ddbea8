//! The globals and a few frames of one model, symbolically, and what a step does to them.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::{Action, Id, LocationId, Op, ProcedureId, Rewriter, Rule, Scope, TermId, Terms, ThreadId, VarId};

use super::{Checker, INPUT, OUTPUT, Result, beyond};

/// Each scope is a set of symbols of its own. None is `Shared`, so no quantifier captures one.
pub const GLOBALS: [Scope; 2] = [Scope::Mover(0), Scope::Mover(2)];

pub type Choices = FxHashMap<VarId, TermId>;
type Leaf = Result<Option<TermId>>;

#[derive(Clone, Copy)]
pub struct Frame {
    pub at: LocationId,
    pub scope: Scope,
}

#[derive(Clone, Default)]
pub struct Window {
    /// The top frames of some threads.
    pub stacks: Vec<Vec<Frame>>,
    /// Any other variable is as it was when the window was opened.
    pub written: FxHashMap<(Scope, VarId), TermId>,
}

impl Checker<'_> {
    /// The odd number after it is for a frame's values on entry.
    pub fn fresh_scope(&mut self) -> Scope {
        self.open.scopes += 2;
        Scope::Mover(self.open.scopes + 2)
    }

    pub fn default_of(&mut self, side: usize, var: VarId) -> TermId {
        self.terms.constant(self.sides[side].model.terms.variable(var).sort.default_value())
    }

    pub fn fits(&mut self, side: usize, var: VarId, value: TermId) -> TermId {
        self.terms.within(value, &self.sides[side].model.terms.variable(var).sort)
    }

    pub fn value(&mut self, side: usize, window: &Window, scope: Scope, var: VarId) -> TermId {
        if let Some(value) = window.written.get(&(scope, var)) {
            return *value;
        }
        let level = self.open.levels.iter().flatten().find(|level| level.frame.scope == scope).cloned();
        let equal = if side == OUTPUT { self.equal_of(&Window::default(), level.as_ref(), var) } else { None };
        let value = equal.unwrap_or_else(|| self.terms.read(scope, var));
        self.open.members.insert((value, side, var));
        value
    }

    /// Replaces each variable and each test of a location for which `leaf` gives a term.
    pub fn substitute(&mut self, roots: &[TermId], leaf: impl Fn(&mut Self, Op) -> Leaf) -> Result<Vec<TermId>> {
        let mut rewriter = Rewriter::default();
        for term in self.terms.subterms(roots.iter().copied()) {
            if let op @ (Op::Var(..) | Op::At(..)) = self.terms.op(term) {
                leaf(self, op.clone())?.into_iter().for_each(|value| rewriter.set(term, value));
            }
        }
        Ok(roots.iter().map(|root| rewriter.substitute(&mut self.terms, *root)).collect())
    }

    /// Terms of a model, with the window's threads as their movers.
    pub fn read(&mut self, side: usize, window: &Window, choices: &Choices, roots: &[TermId]) -> Result<Vec<TermId>> {
        self.substitute(roots, |this, op| {
            Ok(Some(match op {
                Op::At(thread, at) => this.is_at(side, window, thread, at),
                Op::Var(Scope::Thread(thread), var) => this.named(side, window, thread, var)?,
                Op::Var(Scope::Mover(mover), var) => this.value(side, window, window.top(mover as usize).scope, var),
                Op::Var(_, var) if let Some(chosen) = choices.get(&var) => *chosen,
                Op::Var(_, var) if this.sides[side].globals.contains(&var) => {
                    this.value(side, window, GLOBALS[side], var)
                }
                _ => return Ok(None),
            }))
        })
    }

    pub fn holds(&mut self, side: usize, window: &Window, term: TermId) -> Result<TermId> {
        Ok(self.read(side, window, &Choices::default(), &[term])?[0])
    }

    pub fn is_at(&mut self, side: usize, window: &Window, thread: ThreadId, at: LocationId) -> TermId {
        let (model, certificate) = (self.sides[side].model, self.certificate);
        if self.open.knows_places {
            Terms::bool(window.stacks[thread.index()].last().is_some_and(|top| top.at == at))
        } else if !self.sides[side].has_calls && model.threads[thread].procedure != model.locations[at].procedure {
            Terms::FALSE
        } else if side == OUTPUT {
            if certificate.locations.contains_key(&at) { self.terms.at(thread, at) } else { Terms::FALSE }
        } else if let Some(counters) = &certificate.counters {
            let counter = self.value(INPUT, window, GLOBALS[INPUT], counters[thread]);
            let position = self.terms.int(self.positions[at]);
            self.terms.equal(counter, position)
        } else {
            let copies = self.copies[at].clone().into_iter().map(|copy| self.is_at(OUTPUT, window, thread, copy));
            let copies = copies.collect_vec();
            self.terms.or(copies)
        }
    }

    /// A local that is read through a named thread. Both models share a symbol for it.
    fn named(&mut self, side: usize, window: &Window, thread: ThreadId, var: VarId) -> Result<TermId> {
        let never_has = |side: usize| {
            let own = &self.sides[side];
            (self.open.is_start || !own.has_calls) && !own.has(own.model.threads[thread].procedure, var)
        };
        let is_shared = !self.open.is_start && self.shared.contains(&var);
        if never_has(side) || is_shared && never_has(1 - side) {
            Ok(self.default_of(side, var))
        } else if side == INPUT || self.open.is_start || is_shared {
            Ok(self.value(if is_shared { INPUT } else { side }, window, Scope::Thread(thread), var))
        } else {
            beyond("a local that is read by name differs between the models")
        }
    }

    /// The conditions for the window's first threads to take a rule, and the window after it. A choice that
    /// is not given is at its default. A thread that returns has its caller in the window, if any.
    pub fn take(&mut self, side: usize, before: &Window, rule: &Rule, given: &Choices) -> Result<(TermId, Window)> {
        let (model, mut after) = (self.sides[side].model, before.clone());
        let tops = before.stacks.iter().map(|stack| stack.last().map(|top| top.at)).take(rule.movers.len());
        if !tops.eq(rule.movers.iter().map(|mover| Some(mover.at))) {
            return Ok((Terms::FALSE, after));
        }
        let choose = |var: &VarId| (*var, given.get(var).copied().unwrap_or_else(|| self.default_of(side, *var)));
        let choices: Choices = rule.choices.iter().map(choose).collect();
        let mut values = self.read(side, before, &choices, &rule.terms().collect_vec())?.into_iter();
        let (mut conditions, mut stored) = (Vec::from_iter(values.next()), Vec::new());
        for (set, value) in rule.assignments.iter().zip(&mut values) {
            let scope =
                if let Scope::Mover(mover) = set.scope { before.top(mover as usize).scope } else { GLOBALS[side] };
            after.written.insert((scope, set.var), value);
            stored.push((set.var, value));
        }
        for (thread, mover) in rule.movers.iter().enumerate() {
            let (passed, mut stack) =
                (values.by_ref().take(mover.action.terms().len()).collect_vec(), before.stacks[thread].clone());
            let kept = if mover.action == Action::Exit { 0 } else { stack.len() - 1 };
            if let Action::Goto(target) | Action::Call { site: target, .. } = mover.action {
                stack[kept].at = target;
                if let Some(site) = model.call_site(target) {
                    stored.extend(model.callee(target).parameters().iter().copied().zip(passed.clone()));
                    stack.push(self.enter(side, &mut after, site.callee, &passed));
                }
            } else {
                stored.extend(model.procedure_at(mover.at).results.iter().copied().zip(passed.clone()));
                for frame in stack.split_off(kept) {
                    for var in &model.procedure_at(frame.at).locals {
                        after.written.insert((frame.scope, *var), self.default_of(side, *var));
                    }
                }
            }
            if let (Action::Return { exceptional, .. }, Some(caller)) = (&mover.action, stack.last_mut()) {
                let Some(site) = model.call_site(caller.at) else { return beyond("a caller is at no call site") };
                conditions.push(Terms::bool(!exceptional || site.handler.is_some()));
                caller.at = site.handler.filter(|_| *exceptional).unwrap_or(site.resume);
                for (var, value) in site.receivers.iter().zip(passed) {
                    after.written.insert((caller.scope, *var), value);
                    stored.push((*var, value));
                }
            }
            after.stacks[thread] = stack;
        }
        for spawn in &rule.spawns {
            let passed = values.by_ref().take(spawn.arguments.len()).collect_vec();
            stored.extend(model.procedures[spawn.procedure].parameters().iter().copied().zip(passed.clone()));
            let frame = self.enter(side, &mut after, spawn.procedure, &passed);
            after.stacks.push(vec![frame]);
        }
        stored.extend(rule.choices.iter().map(|var| (*var, choices[var])));
        conditions.extend(stored.into_iter().map(|(var, value)| self.fits(side, var, value)));
        Ok((self.terms.and(conditions), after))
    }

    fn enter(&mut self, side: usize, window: &mut Window, procedure: ProcedureId, arguments: &[TermId]) -> Frame {
        let (procedure, scope) = (&self.sides[side].model.procedures[procedure], self.fresh_scope());
        for (slot, var) in procedure.locals.iter().enumerate() {
            let value = arguments.get(slot).copied().unwrap_or_else(|| self.default_of(side, *var));
            window.written.insert((scope, *var), value);
        }
        Frame { at: procedure.entry, scope }
    }
}

impl Window {
    /// Named threads at these locations, in a model without calls.
    pub fn of_named(threads: impl Iterator<Item = ThreadId>, places: impl Iterator<Item = LocationId>) -> Window {
        let stack = |(thread, at)| vec![Frame { at, scope: Scope::Thread(thread) }];
        Window { stacks: threads.zip(places).map(stack).collect(), ..Window::default() }
    }

    pub fn top(&self, thread: usize) -> Frame {
        *self.stacks[thread].last().expect("a mover is running")
    }

    pub fn tops(&self) -> impl Iterator<Item = LocationId> {
        self.stacks.iter().filter_map(|stack| Some(stack.last()?.at))
    }
}
