//! From the IR to a [`Program`]: each thread gets variables of its own, and each rule one
//! transition for each way to pick its threads.

mod arithmetic;
mod cells;
mod choice;
mod claim;
mod rule;
mod stubborn;
mod term;

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{
    Action as Move, Id, LocationId, LocationKind, Model, ProcedureId, Property, Scope, Span, Table, TermId, ThreadId,
    VarId,
};
use tribunal_plugin::{Host, Unknown};

pub use cells::value_of;
use term::{Context, Lowered};

use crate::monitor::{Doubt, DoubtKind};
use crate::program::{Action, Effect, Expr, Exprs, Interval, Op, Program, Variable};
use crate::reduce::Reductions;

/// The most expressions, and the most terms and cells visited, for one task.
const MAX_EXPRS: usize = 1 << 22;
const MAX_WORK: usize = 1 << 25;
const WORK_BETWEEN_LOOKS: usize = 1 << 14;

pub struct Plan<'a> {
    /// A quantifier whose bounds vary is exact for up to this many instances.
    pub unrolling: usize,
    /// The atoms of an automaton that is made on the fly.
    pub atoms: Option<&'a [TermId]>,
    pub reductions: &'a Reductions,
    pub host: &'a Host<'a>,
}

pub fn lower(model: &Model, property: Option<&Property>, plan: &Plan) -> Result<Program, Unknown> {
    let mut lowering = Lowering::new(model, plan);
    lowering.counts_choices = property.is_none();
    lowering.declare_state()?;
    model.rules.ids().try_for_each(|rule| lowering.rule(rule))?;
    let finished = lowering.resting_places()?;
    let observer = property.map(|property| lowering.claim(property, plan.atoms)).transpose()?.flatten();
    lowering.span = Span::default();
    lowering.stubborn_sets(plan.reductions)?;
    let start =
        lowering.start(&Vec::from_iter(observer.iter().map(|(observer, initial)| (observer.state, *initial))))?;
    lowering.spend(0)?;
    let Lowering { exprs, variables, actions, .. } = lowering;
    let observer = observer.map(|(observer, _)| observer);
    let is_fair = property.is_some_and(|property| !property.claim.fairness(model).is_empty());
    let notes_steps = is_fair || plan.atoms.is_some() || !plan.reductions.stubborn.is_empty();
    Ok(Program { exprs, variables, start, actions, finished, observer, notes_steps })
}

struct Lowering<'m> {
    model: &'m Model,
    host: &'m Host<'m>,
    unrolling: usize,
    /// Whether steps that differ only in a choice that they ignore count as several.
    counts_choices: bool,
    exprs: Exprs,
    variables: Vec<Variable>,
    actions: Vec<Action>,
    /// The globals and the threads' locals, and the variable that holds each.
    declared: Vec<(Scope, VarId)>,
    places: FxHashMap<(Scope, VarId), usize>,
    declarations: FxHashMap<VarId, Span>,
    threads: Vec<Control>,
    runners: Table<ProcedureId, Vec<ThreadId>>,
    /// Each location's number within its procedure.
    codes: Table<LocationId, usize>,
    context_free: Vec<bool>,
    done: FxHashMap<TermId, Lowered>,
    /// Of the rule or property at hand.
    span: Span,
    work: usize,
    /// The work at which the host was last asked whether to go on.
    looked: usize,
}

/// The variable that holds a thread's location, and its value once the thread has ended.
#[derive(Clone, Copy)]
struct Control {
    location: usize,
    ended: usize,
}

impl<'m> Lowering<'m> {
    fn new(model: &'m Model, plan: &Plan<'m>) -> Lowering<'m> {
        Lowering {
            model,
            host: plan.host,
            unrolling: plan.unrolling,
            counts_choices: false,
            exprs: Exprs::default(),
            variables: Vec::new(),
            actions: Vec::new(),
            declared: Vec::new(),
            places: FxHashMap::default(),
            declarations: model.declarations.iter().copied().collect(),
            threads: Vec::new(),
            runners: model.procedures.map(|_| Vec::new()),
            codes: Table::default(),
            context_free: term::context_free(model),
            done: FxHashMap::default(),
            span: Span::default(),
            work: 0,
            looked: 0,
        }
    }

    fn declare_state(&mut self) -> Result<(), Unknown> {
        let model = self.model;
        let (mut counts, mut may_end) = (model.procedures.map(|_| 0), model.procedures.map(|_| false));
        for location in model.locations.values() {
            self.codes.push(counts[location.procedure]);
            counts[location.procedure] += 1;
        }
        for mover in model.rules.values().flat_map(|rule| &rule.movers) {
            may_end[model.locations[mover.at].procedure] |= !matches!(mover.action, Move::Goto(_));
        }
        model.globals.iter().try_for_each(|var| self.declare(Scope::Shared, *var))?;
        for (id, thread) in model.threads.iter() {
            let ended = counts[thread.procedure];
            let location = self.declare_control(ended + usize::from(may_end[thread.procedure]));
            self.threads.push(Control { location, ended });
            self.runners[thread.procedure].push(id);
            model.procedures[thread.procedure]
                .locals
                .iter()
                .try_for_each(|var| self.declare(Scope::Thread(id), *var))?;
        }
        self.fix_constant_locals();
        Ok(())
    }

    /// A number that a thread starts with and keeps, such as its identity, takes no room and folds away.
    /// Not so one that others read, since they see it go when the thread ends.
    fn fix_constant_locals(&mut self) {
        let (model, terms) = (self.model, &self.model.terms);
        let mut varying =
            FxHashSet::from_iter(model.rules.values().flat_map(|rule| &rule.assignments).map(|set| set.var));
        varying.extend(terms.ids().filter_map(|term| match terms.as_var(term)? {
            (Scope::Thread(_), var) => Some(var),
            _ => None,
        }));
        for set in model.initial_values.iter().filter(|set| set.scope != Scope::Shared && !varying.contains(&set.var)) {
            if let Some(Ok(value)) = terms.as_const(set.value).and_then(|value| value.as_int()).map(i64::try_from) {
                self.variables[self.places[&(set.scope, set.var)]].range = Interval::point(value);
            }
        }
    }

    fn declare(&mut self, scope: Scope, var: VarId) -> Result<(), Unknown> {
        let declared = self.model.terms.variable(var);
        let (range, cells) = (self.range_of(var)?, cells::flatten(&declared.sort).1);
        self.declared.push((scope, var));
        self.places.insert((scope, var), self.variables.len());
        self.variables.push(Variable { name: declared.name.clone(), range, cells, is_control: false });
        self.spend(cells)
    }

    fn declare_control(&mut self, values: usize) -> usize {
        let range = Interval { lo: 0, hi: values as i64 - 1 };
        self.variables.push(Variable { name: String::new(), range, cells: 1, is_control: true });
        self.variables.len() - 1
    }

    /// Adds a doubt for each cut, and returns the condition that every thread has finished.
    fn resting_places(&mut self) -> Result<Expr, Unknown> {
        let mut rests = Vec::from_iter(self.threads.clone().iter().map(|own| self.has_value(own.location, own.ended)));
        for (id, location) in self.model.locations.iter().filter(|(_, location)| location.kind != LocationKind::Normal)
        {
            for thread in self.teams([id].into_iter())?.concat() {
                let is_there = self.is_at(thread, id);
                match &location.kind {
                    LocationKind::End => rests[thread.index()] = self.exprs.or(rests[thread.index()], is_there),
                    LocationKind::Cut(why) => self.add(&[is_there], Effect::Doubt(Doubt::new(DoubtKind::Cut, why))),
                    LocationKind::Normal | LocationKind::Waiting(_) => {}
                }
            }
        }
        Ok(if rests.is_empty() { Expr::FALSE } else { self.exprs.all(rests) })
    }

    fn add(&mut self, guards: &[Expr], effect: Effect) {
        let guards = self.exprs.conjuncts(guards);
        if !guards.contains(&Expr::FALSE) {
            self.actions.push(Action { guards, effect });
        }
    }

    fn place(&self, context: &Context, scope: Scope, var: VarId) -> Option<usize> {
        let scope = if let Scope::Mover(mover) = scope { Scope::Thread(context.movers[mover as usize]) } else { scope };
        self.places.get(&(scope, var)).copied()
    }

    fn has_value(&mut self, variable: usize, code: usize) -> Expr {
        let value = self.exprs.read(variable, &self.variables[variable], Expr::ZERO);
        self.exprs.with(Op::Eq, value, code as i64)
    }

    fn is_at(&mut self, thread: ThreadId, location: LocationId) -> Expr {
        if self.model.threads[thread].procedure != self.model.locations[location].procedure {
            return Expr::FALSE;
        }
        self.has_value(self.threads[thread.index()].location, self.codes[location])
    }

    fn range_of(&self, var: VarId) -> Result<Interval, Unknown> {
        let sort = &self.model.terms.variable(var).sort;
        let refusal = || Unknown::Unsupported(format!("{} is a {sort}, which 64 bits cannot hold", self.name_of(var)));
        cells::range_of(sort).ok_or_else(refusal)
    }

    fn is_too_large(&self) -> bool {
        self.work > MAX_WORK || self.exprs.len() + self.actions.len() * 4 > MAX_EXPRS
    }

    fn spend(&mut self, work: usize) -> Result<(), Unknown> {
        self.work += work;
        if self.work - self.looked > WORK_BETWEEN_LOOKS {
            self.looked = self.work;
            self.host.proceed(0)?;
        }
        match self.is_too_large() {
            true => {
                Err(self.unsupported("the model is too large once its threads, vectors and quantifiers are unrolled"))
            }
            false => Ok(()),
        }
    }

    /// The doubt for a value that is not exact, which may be meant for a variable.
    fn inexact(&self, context: &Context, var: Option<VarId>) -> Doubt {
        let subject = var.map_or("a number".into(), |var| format!("a value for {}", self.name_of(var)));
        let overflow = format!("{subject} outgrows 64 bits{}", self.position(self.span));
        match context.cut_short {
            true => Doubt::new(DoubtKind::Unrolling, format!("a quantifier has too many instances, or {overflow}")),
            false => Doubt::new(DoubtKind::Overflow, overflow),
        }
    }

    fn unsupported(&self, problem: &str) -> Unknown {
        Unknown::Unsupported(format!("{problem}{}", self.position(self.span)))
    }

    fn name_of(&self, var: VarId) -> String {
        let span = self.declarations.get(&var).copied().unwrap_or(self.span);
        let line = self.model.describe(span).map(|line| format!(" ({line})"));
        format!("`{}`{}", self.model.terms.variable(var).name, line.unwrap_or_default())
    }

    fn position(&self, span: Span) -> String {
        self.model.describe(span).map(|line| format!(" at {line}")).unwrap_or_default()
    }
}
