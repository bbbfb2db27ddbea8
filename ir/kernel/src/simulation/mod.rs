//! The check that a pass's input has its property if its output does.
//!
//! The certificate relates the states of the two, thread by thread and frame by frame. The output
//! must follow each start and each step of the input to a related state, or else to a cut, and must
//! violate its property wherever the input does. A property that the pass turned into bad states is
//! watched in ghosts: further globals of the input, which the kernel alone sets.
//!
//! Counting threads and numbering names fit no such relation, and have a structural check each.

mod certificate;
mod claims;
mod counting;
mod demands;
mod numbering;
mod relation;
mod steps;
mod window;

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::{
    Claim, LocationId, Model, ProcedureId, RuleId, Slots, Table, Task, TermId, Terms, ThreadId, VarId,
};
use tribunal_ground::positions;

pub use self::certificate::{Certificate, Counted, Ghost, Key, LOST, Numbering, Origin, Partner, Simulation};
use crate::modal::Logic;
use crate::{Accepted, Advisor, Deadline, Failure, Judge, Obligation, Panel, Result, grouped, rejected};

const INPUT: usize = 0;
const OUTPUT: usize = 1;

/// Rules of the input in a row, the threads that take them, and where the output's movers are.
type Question = (Vec<RuleId>, Vec<ThreadId>, Vec<LocationId>);

type Vars = FxHashSet<VarId>;

struct Side<'a> {
    model: &'a Model,
    /// The input's include the ghosts.
    globals: Vars,
    slots: Slots,
    has_calls: bool,
}

impl Side<'_> {
    fn has(&self, procedure: ProcedureId, local: VarId) -> bool {
        self.slots.contains_key(&(Some(procedure), local))
    }
}

struct Checker<'a> {
    certificate: &'a Simulation,
    sides: [Side<'a>; 2],
    claims: [&'a Claim; 2],
    terms: Terms,
    deadline: Deadline,
    open: relation::Open<'a>,
    /// Those that are left for a solver, by premise and goal.
    obligations: IndexMap<[TermId; 2], Obligation>,
    /// Whether the input has one thread, which takes every step.
    is_alone: bool,
    /// The input's locals, and those among them that a named thread has alike in both models.
    locals: Vars,
    shared: Vars,
    /// For a variable of the input, those of the output with other ids that equal it.
    renamed: FxHashMap<VarId, Vec<VarId>>,
    /// For a global, the invariants that read it.
    readers: FxHashMap<VarId, Vec<TermId>>,
    rules_at: Table<LocationId, Vec<RuleId>>,
    /// For a location of the input, those of the output that stand for a thread there.
    copies: Table<LocationId, Vec<LocationId>>,
    positions: Table<LocationId, i64>,
    sizes: Table<ProcedureId, i64>,
    runners: Table<ProcedureId, Vec<ThreadId>>,
    /// For a procedure of the output, where its caller can wait, and `None` if it can be a thread's first.
    callers: Table<ProcedureId, Vec<Option<LocationId>>>,
    answers: FxHashMap<Question, Vec<RuleId>>,
    patterns: FxHashMap<Vec<LocationId>, Vec<TermId>>,
    logic: Option<Logic<'a>>,
}

/// Accepts only if the input, which has passed the validator, has its property whenever the output has.
pub fn check_pass(
    input: &Task,
    output: &Task,
    certificate: &Certificate,
    solvers: Panel,
    time: Option<Duration>,
    advisor: &mut dyn Advisor,
) -> Result<Accepted> {
    let deadline = Deadline::after(time);
    tribunal_core::validate_task(output).map_err(|errors| rejected(errors[0].to_string()))?;
    if [input, output].iter().any(|task| matches!(task.property.claim, Claim::Terminates(_))) {
        return beyond("no certificate speaks of termination");
    }
    let judge = &mut Judge::new(solvers, deadline);
    match certificate {
        Certificate::Counting(named, counted) => counting::check(input, output, named, counted, deadline),
        Certificate::Numbering(numbering) => numbering::check(input, output, numbering),
        Certificate::Simulation(certificate) => {
            let mut checker = Checker::new(input, output, certificate, deadline);
            checker.check_form()?;
            checker.check_hidden()?;
            checker.check_start()?;
            input.model.rules.ids().try_for_each(|rule| checker.check_rule(rule))?;
            checker.check_claim()?;
            judge.prove(advisor, &mut checker.terms, &checker.obligations.into_values().collect_vec())
        }
    }?;
    Ok(Accepted { holds: true, solvers: judge.witnesses() })
}

fn beyond<T>(reason: &str) -> Result<T> {
    Err(Failure::Undecided(reason.into()))
}

fn ghosts(certificate: &Simulation) -> impl Iterator<Item = VarId> {
    let duties = certificate.duties.values().chain(certificate.deferred.values());
    let counters = certificate.counters.iter().flat_map(Table::values).copied();
    duties.flat_map(|ghost| ghost.scope.into_iter().chain([ghost.is_due])).chain(certificate.depth).chain(counters)
}

/// Whether each term and each variable of one arena is in the other, under its id.
fn extends(terms: &Terms, base: &Terms) -> bool {
    let has = |id| terms.contains(id) && terms.op(id) == base.op(id) && terms.operands(id) == base.operands(id);
    let carriers = |terms: &Terms| terms.variables().values().map(|it| it.sort.carrier()).collect_vec();
    base.ids().all(has) && carriers(terms).starts_with(&carriers(base))
}

impl<'a> Checker<'a> {
    fn new(input: &'a Task, output: &'a Task, certificate: &'a Simulation, deadline: Deadline) -> Checker<'a> {
        let (old, new, terms) = (&input.model, &output.model, &certificate.terms);
        let globals = |model: &Model| model.globals.iter().copied().collect();
        let side = |model| Side { model, globals: globals(model), slots: model.slots(), has_calls: model.has_calls() };
        let mut sides = [old, new].map(side);
        sides[INPUT].globals.extend(ghosts(certificate));
        let ((positions, sizes), mut runners) = (positions(old), old.procedures.map(|_| Vec::new()));
        old.threads.iter().for_each(|(id, thread)| runners[thread.procedure].push(id));
        let (mut copies, mut callers) = (old.locations.map(|_| Vec::new()), new.procedures.map(|_| Vec::new()));
        let spawned = new.rules.values().flat_map(|rule| &rule.spawns).map(|spawn| spawn.procedure);
        new.threads.values().map(|thread| thread.procedure).chain(spawned).for_each(|it| callers[it] = vec![None]);
        for (&at, partner) in certificate.locations.iter().sorted_by_key(|(at, _)| **at) {
            partner.stack.last().into_iter().for_each(|top| copies[*top].push(at));
            new.call_site(at).into_iter().for_each(|site| callers[site.callee].push(Some(at)));
        }
        let locals: Vars = old.procedures.values().flat_map(|it| &it.locals).copied().collect();
        let readers = certificate.invariants.iter().flat_map(|it| terms.reads([*it]).into_iter().map(|by| (by.1, *it)));
        let origins = new.rules.iter().zip(certificate.origins.values());
        let questions = origins.map(|((id, rule), it)| ((it.path.clone(), it.threads.clone(), rule.places()), id));
        Checker {
            is_alone: certificate.counters.is_none() && old.is_sequential(),
            shared: shared_locals(&sides, certificate, locals.clone()),
            renamed: grouped(certificate.equals.iter().map(|(var, (_, equal))| (*equal, *var))),
            readers: grouped(readers),
            answers: grouped(questions),
            patterns: grouped(output.property.claim.patterns().iter().map(|bad| (bad.threads.clone(), bad.constraint))),
            logic: input.property.claim.modal().map(|formula| Logic::new(old, formula)),
            claims: [&input.property.claim, &output.property.claim],
            terms: terms.clone(),
            rules_at: old.rules_by_location(),
            open: Default::default(),
            obligations: Default::default(),
            certificate,
            sides,
            deadline,
            locals,
            copies,
            positions,
            sizes,
            runners,
            callers,
        }
    }

    /// What the rest of the check takes for granted.
    fn check_form(&self) -> Result {
        let ([input, output], certificate) = (&self.sides, self.certificate);
        let is_fixed = !input.has_calls && input.model.rules.values().all(|rule| rule.spawns.is_empty());
        let is_by_frame = output.has_calls || self.logic.is_some();
        let is_sound = |partner: &Partner| match (&certificate.counters, partner.stack.split_last()) {
            (Some(_), None) => partner.invariants.is_empty(),
            (None, Some((top, below))) => input.model.cut_reason(*top).is_none() && (below.is_empty() || !is_by_frame),
            _ => false,
        };
        let is_interleaving = is_fixed && !output.has_calls && matches!(self.claims[INPUT], Claim::Unreachable(_));
        let is_well_formed = extends(&self.terms, &input.model.terms)
            && extends(&self.terms, &output.model.terms)
            && ghosts(certificate).all_unique()
            && ghosts(certificate).all(|var| input.model.terms.variables().get(var).is_none())
            && certificate.locations.values().all(is_sound)
            && (certificate.counters.is_none() || is_interleaving && certificate.hidden.is_empty())
            && (!self.counts_down() || self.is_alone && !input.has_calls && !output.has_calls);
        if is_well_formed { Ok(()) } else { beyond("the certificate is not of a form that can be checked") }
    }

    fn is_cut(&self, output: &window::Window) -> bool {
        output.tops().any(|at| self.sides[OUTPUT].model.cut_reason(at).is_some())
    }
}

/// Keeps the locals whose topmost copy, or default, is the same in related threads.
fn shared_locals([input, output]: &[Side; 2], certificate: &Simulation, mut locals: Vars) -> Vars {
    let default = |side: &Side, var: &VarId| side.model.terms.variables().get(*var).map(|it| it.sort.default_value());
    let is_own_equal = |var: &VarId| certificate.counters.is_none() && !certificate.equals.contains_key(var);
    locals.retain(|var| is_own_equal(var) && default(input, var) == default(output, var));
    let mut procedures = FxHashSet::default();
    for (at, partner) in &certificate.locations {
        partner.dead.iter().for_each(|var| _ = locals.remove(var));
        let new = output.model.locations[*at].procedure;
        procedures.extend(partner.stack.iter().map(|at| (input.model.locations[*at].procedure, new)));
    }
    for (old, new) in procedures {
        let others = if output.has_calls { &output.model.procedures[new].locals[..] } else { &[] };
        let vars = input.model.procedures[old].locals.iter().chain(others);
        vars.filter(|var| input.has(old, **var) != output.has(new, **var)).for_each(|var| _ = locals.remove(var));
    }
    locals
}
