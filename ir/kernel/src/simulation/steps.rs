//! The obligations that the relation holds at the start and that the output follows each step.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::{Action, Id, LocationId, Mover, Op, Rule, RuleId, Scope, TermId, Terms, ThreadId};

use super::relation::{Open, Pair};
use super::window::{Choices, GLOBALS, Window};
use super::{Checker, INPUT, OUTPUT, Question, Result, beyond};
use crate::named;

/// The most steps that the output may take as one. It also keeps hidden steps from forming a loop.
const MAX_PATH: usize = 64;

/// The top frames of threads of the output, and with counters, the threads of the input.
pub type Placing = (Vec<Vec<LocationId>>, Vec<ThreadId>);

fn returns(rule: &Rule, mover: usize) -> bool {
    rule.movers.get(mover).is_some_and(|mover| matches!(mover.action, Action::Return { .. }))
}

impl Checker<'_> {
    pub fn check_start(&mut self) -> Result {
        self.open = Open::default();
        (self.open.knows_places, self.open.is_start) = (true, true);
        let (mut pair, mut conditions) = (Pair::default(), [Vec::new(), Vec::new()]);
        for side in [INPUT, OUTPUT] {
            let model = self.sides[side].model;
            let entries = model.threads.values().map(|thread| model.procedures[thread.procedure].entry);
            pair[side] = Window::of_named(model.threads.ids(), entries);
        }
        self.start_ghosts(&mut pair[INPUT]);
        let levels = self.levels(&pair).unwrap_or_default();
        for side in [INPUT, OUTPUT] {
            let model = self.sides[side].model;
            let fixed: FxHashMap<_, _> = model.initial_values.iter().map(|it| ((it.scope, it.var), it.value)).collect();
            let locals = model.threads.iter().flat_map(|(id, thread)| {
                let procedure = &model.procedures[thread.procedure];
                let vars = procedure.locals.iter().enumerate();
                vars.map(move |(slot, var)| (Scope::Thread(id), *var, slot < procedure.parameters().len()))
            });
            for (scope, var, is_free) in model.globals.iter().map(|var| (Scope::Shared, *var, true)).chain(locals) {
                let (own, level) = match scope {
                    Scope::Thread(thread) => (scope, levels.get(thread.index()).map(|levels| &levels[0])),
                    _ => (GLOBALS[side], None),
                };
                let value = match fixed.get(&(scope, var)) {
                    Some(value) => Some(*value),
                    _ if !is_free => None,
                    _ if side == INPUT => Some(self.terms.read(own, var)),
                    _ => self.equal_of(&pair[INPUT], level, var),
                };
                let value = value.unwrap_or_else(|| self.default_of(side, var));
                pair[side].written.insert((own, var), value);
                conditions[side].push(self.fits(side, var, value));
            }
            conditions[side].push(self.holds(side, &pair[side], model.initial_constraint)?);
        }
        let [premise, mut goals] = conditions;
        goals.push(self.related(&pair)?);
        let goal = self.terms.and(goals);
        self.require(&premise, goal, || "an initial state is lost".into())
    }

    /// Where threads of the output can be while those of the input are at these places. With a rule,
    /// each that returns comes with its caller.
    pub fn placings(&self, places: &[LocationId], rule: Option<&Rule>) -> Vec<Placing> {
        let model = self.sides[INPUT].model;
        if self.certificate.counters.is_none() {
            let stacks = places.iter().enumerate().map(|(mover, at)| {
                self.copies[*at].iter().flat_map(|top| self.stacks(*top, rule, mover)).collect_vec()
            });
            return stacks.multi_cartesian_product().map(|stacks| (stacks, Vec::new())).collect();
        }
        let threads = places.iter().map(|at| self.runners[model.locations[*at].procedure].iter().copied());
        let picks = threads.multi_cartesian_product().filter(|threads| threads.iter().all_unique());
        let tops = self.certificate.locations.keys().collect_vec();
        picks.cartesian_product(tops).map(|(threads, at)| (vec![vec![*at]], threads)).collect()
    }

    fn stacks(&self, top: LocationId, rule: Option<&Rule>, mover: usize) -> Vec<Vec<LocationId>> {
        if !rule.is_some_and(|rule| returns(rule, mover)) {
            return vec![vec![top]];
        }
        let callers = &self.callers[self.sides[OUTPUT].model.locations[top].procedure];
        callers.iter().map(|site| site.iter().copied().chain([top]).collect()).collect()
    }

    /// Named threads of the input at these places, and the condition that they are there.
    pub fn named_at(&mut self, threads: &[ThreadId], places: &[LocationId]) -> (Window, TermId) {
        let window = Window::of_named(threads.iter().copied(), places.iter().copied());
        let tests =
            threads.iter().zip(places).map(|(thread, at)| self.is_at(INPUT, &window, *thread, *at)).collect_vec();
        (window, self.terms.and(tests))
    }

    /// Sets the counters of these threads, if there are any.
    pub fn count(&mut self, window: &mut Window, threads: impl IntoIterator<Item = ThreadId>) {
        let Some(counters) = &self.certificate.counters else { return };
        for (thread, stack) in threads.into_iter().zip(&window.stacks) {
            let ended = self.sizes[self.sides[INPUT].model.threads[thread].procedure];
            let position = self.terms.int(stack.last().map_or(ended, |top| self.positions[top.at]));
            window.written.insert((GLOBALS[INPUT], counters[thread]), position);
        }
    }

    fn any_choices(&mut self, rule: &Rule) -> Choices {
        let scope = self.fresh_scope();
        rule.choices.iter().map(|var| (*var, self.terms.read(scope, *var))).collect()
    }

    pub fn check_rule(&mut self, id: RuleId) -> Result {
        let model = self.sides[INPUT].model;
        let rule = &model.rules[id];
        for (stacks, threads) in self.placings(&rule.places(), Some(rule)) {
            let (mut before, mut premise) = (self.open(&stacks)?, Vec::new());
            if self.certificate.counters.is_some() {
                let (window, placed) = self.named_at(&threads, &rule.places());
                (before[INPUT], premise) = (window, vec![placed]);
            }
            let choices = self.any_choices(rule);
            let (enabled, mut after) = self.take(INPUT, &before[INPUT], rule, &choices)?;
            self.count(&mut after, threads.iter().copied());
            premise.extend([enabled, self.watch(&before, rule, &choices, &mut after)?]);
            let mut pending = vec![(vec![id], premise, after)];
            while let Some((path, premise, after)) = pending.pop() {
                let fault = || format!("the step {} is lost", named::rule(model, id));
                let is_lone_step = rule.movers.len() == 1 && !returns(rule, 0);
                let at = after.stacks.first().filter(|_| is_lone_step).and_then(|stack| Some(stack.last()?.at));
                let Some(at) = at.filter(|at| self.certificate.hidden.contains(at)) else {
                    let question = (path, threads.clone(), before[OUTPUT].tops().collect());
                    let goal = self.followed(&before, &question, &choices, &after)?;
                    self.require(&premise, goal, fault)?;
                    continue;
                };
                if path.len() >= MAX_PATH {
                    return beyond("too many steps are merged");
                }
                self.deadline.left()?;
                let goes_on = self.can_move(&after, at)?;
                self.require(&premise, goes_on, fault)?;
                for next in self.rules_at[at].clone() {
                    let choices = self.any_choices(&model.rules[next]);
                    let (enabled, after) = self.take(INPUT, &after, &model.rules[next], &choices)?;
                    pending.push(([&path[..], &[next]].concat(), [&premise[..], &[enabled]].concat(), after));
                }
            }
        }
        Ok(())
    }

    /// Implies that the window's first thread, which is there, has a step in the input.
    pub fn can_move(&mut self, window: &Window, at: LocationId) -> Result<TermId> {
        let rules = self.rules_at[at].clone().into_iter();
        let ways = rules.map(|id| self.take(INPUT, window, &self.sides[INPUT].model.rules[id], &Choices::default()));
        let ways: Vec<TermId> = ways.map_ok(|(enabled, _)| enabled).try_collect()?;
        Ok(self.terms.or(ways))
    }

    /// Says that the output can take a step after which it is related to the input's window `after`.
    fn followed(&mut self, before: &Pair, question: &Question, choices: &Choices, after: &Window) -> Result<TermId> {
        let (first, mut ways) = (&self.sides[INPUT].model.rules[question.0[0]], Vec::new());
        for id in self.answers.get(question).cloned().unwrap_or_default() {
            let rule = &self.sides[OUTPUT].model.rules[id];
            let (enabled, output) = self.take(OUTPUT, &before[OUTPUT], rule, choices)?;
            let after = [after.clone(), output];
            let sees_callers = (0..rule.movers.len()).all(|mover| !returns(rule, mover) || returns(first, mover));
            let parts = [Terms::bool(sees_callers), enabled, self.related(&after)?, self.falls(before, &after)?];
            ways.push(self.terms.and(parts));
        }
        Ok(self.terms.or(ways))
    }

    /// Threads that have a step in the output have one in the input.
    pub fn check_no_new_steps(&mut self) -> Result {
        for (id, rule) in self.sides[OUTPUT].model.rules.iter() {
            let known = rule.movers.iter().all(|mover| self.certificate.locations.contains_key(&mover.at));
            let stacks = rule.movers.iter().enumerate().map(|(mover, it)| self.stacks(it.at, Some(rule), mover));
            let Some(first) = self.certificate.origins[id].path.first() else { return beyond("a rule is new") };
            let first = &self.sides[INPUT].model.rules[*first];
            for stacks in stacks.multi_cartesian_product().filter(|_| known).collect_vec() {
                let (before, choices) = (self.open(&stacks)?, self.any_choices(rule));
                let (enabled, after) = self.take(OUTPUT, &before[OUTPUT], rule, &choices)?;
                let (goal, _) = self.take(INPUT, &before[INPUT], first, &choices)?;
                // Without its caller in the window, nothing says that a thread can return.
                let is_known = |mover: usize| {
                    !returns(first, mover) || returns(rule, mover) || before[INPUT].stacks[mover].len() > 1
                };
                let is_alike = first.movers.len() == rule.movers.len() && (0..rule.movers.len()).all(is_known);
                let goal = if is_alike { goal } else { Terms::FALSE };
                if !self.is_cut(&after) {
                    self.require(&[enabled], goal, || format!("the step `{}` is new", rule.label))?;
                }
            }
        }
        Ok(())
    }

    /// No other thread and no property can tell whether a hidden step has been taken, so any run can be
    /// put in an order in which it follows the step before it at once.
    pub fn check_hidden(&self) -> Result {
        let (model, hidden) = (self.sides[INPUT].model, &self.certificate.hidden);
        let leaves = |roots: Vec<TermId>| model.terms.subterms(roots).into_iter().map(|term| model.terms.op(term));
        let (mut seen, mut tested) = (FxHashSet::default(), FxHashSet::default());
        let in_rules = leaves(model.rules.values().flat_map(Rule::terms).collect()).map(|op| (op, false));
        for (op, is_claim) in leaves(self.claims[INPUT].terms()).map(|op| (op, true)).chain(in_rules) {
            match *op {
                Op::At(_, at) => tested.insert(at),
                Op::Var(Scope::Thread(_), var) => seen.insert(var),
                Op::Var(Scope::Shared, var) if is_claim => seen.insert(var),
                _ => false,
            };
        }
        let is_own = |scope| scope == Scope::Mover(0) || self.is_alone && scope == Scope::Shared;
        let is_private = |rule: &Rule| {
            matches!(rule.movers[..], [Mover { action: Action::Goto(to), .. }] if !tested.contains(&to))
                && rule.spawns.is_empty()
                && rule.assignments.iter().all(|set| is_own(set.scope) && !seen.contains(&set.var))
                && leaves(rule.terms().collect()).all(|op| match op {
                    Op::Var(scope, _) => is_own(*scope),
                    op => !matches!(op, Op::At(..)),
                })
        };
        let mut leaving = model.rules.values().filter(|rule| rule.places().iter().any(|at| hidden.contains(at)));
        if hidden.is_empty() || hidden.is_disjoint(&tested) && leaving.all(is_private) && self.overlooks_hidden_steps()
        {
            return Ok(());
        }
        beyond("a merged step may be seen")
    }
}
