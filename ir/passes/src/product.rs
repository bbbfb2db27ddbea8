//! `product`: turns a claim about endless runs of fixed threads into one of termination.
//!
//! One thread runs the model beside the automaton of its violations. It keeps a flag for each duty that has not
//! been met in this round, and passes the location `round` once none is left. So it passes that again and again
//! exactly on the fair runs that violate the claim. A duty that is not always asked may be waived, and must then
//! never be asked again.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use tribunal_ground::{Automaton, Duties, Label};
use tribunal_ir::evidence::{Evidence, Recurrence};
use tribunal_ir::logic::watch::is_surely_enabled;
use tribunal_ir::{
    Action, Assignment, Claim, Id, LocationId, Model, Mover, Pattern, ProcedureId, Property, Rule, RuleId, Scope, Sort,
    Span, Task, TermId, Terms, VarId,
};

use crate::interleave::{self, Origins};
use crate::monitor::deadlock::with_each_choice;
use crate::{Applied, CarryError, Obstacle, Run, WayBack};

/// The most modes of the automaton, times the ways for its atoms to be true or false.
const MAX_READINGS: usize = 1 << 14;
const MAX_DUTIES: u32 = 32;

/// Each edge of the automaton, with the condition on which it is taken.
type Edges = IndexMap<(usize, usize, Label), Vec<TermId>>;

struct Duty {
    bit: Duties,
    is_owed: VarId,
    /// `None` if it is always asked.
    is_waived: Option<VarId>,
    /// That a step which serves it can be taken.
    is_enabled: TermId,
}

struct Product {
    origins: Origins,
    /// Otherwise it has runs that the model only seems to have, since a step may be enabled unnoticed.
    is_exact: bool,
}

pub fn apply(task: &Task) -> Result<Applied, Obstacle> {
    let refuse = |reason: &str| Obstacle { reason: reason.into(), span: task.property.span };
    let automaton = Automaton::new(&task.model, &task.property.claim).map_err(refuse)?;
    let automaton = automaton.ok_or_else(|| refuse("the pass `product` needs a claim about endless runs"))?;
    let atoms = automaton.atoms.iter().map(|atom| Pattern { threads: Vec::new(), constraint: *atom });
    let property =
        Property { claim: Claim::Unreachable(atoms.collect()), subjects: Vec::new(), ..task.property.clone() };
    let (Task { mut model, property }, origins) = interleave::flatten(&Task { model: task.model.clone(), property })?;
    let (modes, edges) = edges(&mut model.terms, &automaton, &property.claim.terms()).map_err(refuse)?;

    let (flat, mut is_exact, mut steps) = (model.clone(), true, Vec::new());
    for (id, (rule, threads)) in origins.rules.iter() {
        let exactly = with_each_choice(&mut model, id);
        is_exact &= exactly.is_some();
        let enabled = exactly.unwrap_or_else(|| is_surely_enabled(&mut model.terms, &flat, &flat.rules[id]));
        steps.push((automaton.served(*rule, threads), enabled));
    }
    let asked = edges.keys().map(|edge| automaton.label(edge.2, 0, 0).asks).collect_vec();
    let all = asked.iter().fold(automaton.fairness(), |all, asks| all | asks);
    if all.count_ones() > MAX_DUTIES {
        return Err(refuse("it has too many eventualities and conditions of fairness"));
    }
    let duties = (0..Duties::BITS).map(|position| 1 << position).filter(|bit| all & bit != 0).map(|bit| Duty {
        bit,
        is_owed: add_global(&mut model, "owed", Sort::Bool),
        is_waived: asked.iter().any(|asks| asks & bit == 0).then(|| add_global(&mut model, "waived", Sort::Bool)),
        is_enabled: model.terms.or(steps.iter().filter(|step| step.0 & bit != 0).map(|step| step.1)),
    });
    let (duties, procedure) = (duties.collect_vec(), ProcedureId::new(0));
    let [reading, stepped, round] =
        ["read", "stepped", "round"].map(|it| model.add_location(procedure, it, property.span));
    let moving = std::mem::replace(&mut model.procedures[procedure].entry, round);
    // Nothing is known of what follows a cut, so no other thread goes on beside one.
    let is_cut = model.terms.or(model.rules.values().skip(steps.len()).map(|rule| rule.guard));
    let is_modelled = model.terms.not(is_cut);
    for (rule, (served, _)) in model.rules.values_mut().zip(&steps) {
        rule.guard = model.terms.and([is_modelled, rule.guard]);
        rule.movers[0].action = Action::Goto(stepped);
        let met = duties.iter().filter(|duty| duty.bit & served != 0);
        rule.assignments.extend(met.map(|duty| set(duty.is_owed, Terms::FALSE)));
    }
    let moves = model.terms.or(steps.iter().map(|step| step.1).chain([is_cut]));
    let is_stuck = model.terms.not(moves);
    add_rule(&mut model, "no step is possible", (moving, stepped), is_stuck, Vec::new());
    add_readings(&mut model, &automaton, (modes, edges), &duties, (reading, moving));
    add_rounds(&mut model, &duties, [stepped, round, reading]);
    let property = Property { claim: Claim::Terminates(vec![round]), ..property };
    Ok((Task { model, property }, Box::new(Product { origins, is_exact })))
}

/// Also gives the number of modes. The first is the initial one.
fn edges(terms: &mut Terms, automaton: &Automaton, atoms: &[TermId]) -> Result<(usize, Edges), &'static str> {
    let (mut modes, mut edges, mut from) = (IndexSet::from([automaton.initial.clone()]), Edges::default(), 0);
    while let Some(mode) = modes.get_index(from).cloned() {
        if atoms.len() >= 32 || modes.len() << atoms.len() > MAX_READINGS {
            return Err("the property's automaton is too large");
        }
        for bits in 0..1usize << atoms.len() {
            let letter = (0..atoms.len()).map(|atom| bits >> atom & 1 == 1).collect_vec();
            let literals = atoms.iter().zip(&letter).map(|(atom, truth)| if *truth { *atom } else { terms.not(*atom) });
            let literals = literals.collect_vec();
            let condition = terms.and(literals);
            for (next, label) in automaton.read(&mode, &letter)?.into_iter().filter(|_| condition != Terms::FALSE) {
                edges.entry((from, modes.insert_full(next).0, label)).or_default().push(condition);
            }
        }
        from += 1;
    }
    Ok((modes.len(), edges))
}

fn add_readings(
    model: &mut Model,
    automaton: &Automaton,
    (modes, edges): (usize, Edges),
    duties: &[Duty],
    way: (LocationId, LocationId),
) {
    let mode = add_global(model, "automaton", Sort::Range { lo: 0, hi: modes as i64 - 1 });
    for ((from, to, label), conditions) in edges {
        let terms = &mut model.terms;
        let (now, from, to) = (terms.var(mode), terms.int(from), terms.int(to));
        let (mut guards, mut assignments) = (vec![terms.equal(now, from), terms.or(conditions)], vec![set(mode, to)]);
        for &Duty { bit, is_owed, is_waived, is_enabled } in duties {
            let labels = [bit & automaton.fairness(), 0].map(|enabled| automaton.label(label, enabled, 0));
            let by_case = |terms: &mut Terms, part: fn(Label) -> Duties| {
                let [when, unless] = labels.map(|label| Terms::bool(part(label) & bit == 0));
                terms.ite(is_enabled, when, unless)
            };
            let (is_not_asked, still) =
                (by_case(terms, |it| it.asks), [terms.var(is_owed), by_case(terms, |it| it.meets)]);
            assignments.push(set(is_owed, terms.and(still)));
            guards.extend(is_waived.map(|var| terms.var(var)).map(|it| terms.implies(it, is_not_asked)));
        }
        let guard = terms.and(guards);
        add_rule(model, "the automaton reads the state", way, guard, assignments);
    }
}

fn add_rounds(model: &mut Model, duties: &[Duty], [stepped, round, reading]: [LocationId; 3]) {
    let terms = &mut model.terms;
    let owed = duties.iter().map(|duty| terms.var(duty.is_owed)).collect_vec();
    let goes_on = terms.or(owed);
    let renewed = duties.iter().map(|duty| {
        let is_waived = duty.is_waived.map_or(Terms::FALSE, |var| terms.var(var));
        set(duty.is_owed, terms.not(is_waived))
    });
    let (renewed, is_over) = (renewed.collect(), terms.not(goes_on));
    add_rule(model, "the round goes on", (stepped, reading), goes_on, Vec::new());
    add_rule(model, "a fair round ends", (stepped, round), is_over, Vec::new());
    add_rule(model, "a fair round starts", (round, reading), Terms::TRUE, renewed);
    for (is_owed, is_waived) in duties.iter().filter_map(|duty| Some((duty.is_owed, duty.is_waived?))) {
        let (guard, waiver) = (model.terms.var(is_owed), vec![set(is_owed, Terms::FALSE), set(is_waived, Terms::TRUE)]);
        add_rule(model, "a duty is never asked again", (stepped, reading), guard, waiver);
    }
}

fn set(var: VarId, value: TermId) -> Assignment {
    Assignment { scope: Scope::Shared, var, value }
}

fn add_global(model: &mut Model, name: &str, sort: Sort) -> VarId {
    let (value, var) = (model.terms.constant(sort.default_value()), model.terms.declare(name, sort));
    model.globals.push(var);
    model.legend.hidden.push(var);
    model.initial_values.push(set(var, value));
    var
}

fn add_rule(
    model: &mut Model,
    label: &str,
    way: (LocationId, LocationId),
    guard: TermId,
    assignments: Vec<Assignment>,
) {
    let mover = Mover { at: way.0, action: Action::Goto(way.1) };
    model.rules.push(Rule { guard, assignments, ..Rule::new(label, Span::default(), vec![mover]) });
}

impl WayBack for Product {
    fn run(&self, input: &Task, output: &Task, Run { mut trace, loop_start }: Run) -> Result<Run, CarryError> {
        let is_real = |rule: RuleId| self.origins.rules.get(rule).is_some();
        let loop_start = loop_start.map(|start| trace.steps.iter().take(start).filter(|it| is_real(it.rule)).count());
        trace.steps.retain(|step| is_real(step.rule));
        let run = self.origins.run(input, output, Run { trace, loop_start })?;
        (self.is_exact || refutes(input, &run)).then_some(run).ok_or(CarryError::RunGoesOn)
    }

    /// A loop may come back to the same state but for counters that nothing reads.
    fn proof(&self, input: &Task, output: &Task, proof: &Evidence) -> Result<Option<Evidence>, CarryError> {
        let Evidence::Recurrence(recurrence) = proof else { return Ok(None) };
        let Recurrence { trace, loop_start, .. } = &**recurrence;
        let run = self.run(input, output, Run { trace: trace.clone(), loop_start: Some(*loop_start) })?;
        Ok(refutes(input, &run).then(|| run.into()))
    }
}

fn refutes(task: &Task, Run { trace, loop_start }: &Run) -> bool {
    tribunal_kernel::check_run(task, trace, *loop_start).is_ok()
}
