//! Deadlock as a condition on the states of fixed threads without calls.

use itertools::Itertools;
use tribunal_ir::evidence::Step;
use tribunal_ir::{
    Claim, LocationKind, Model, Op, Pattern, Property, Rewriter, Rule, RuleId, Scope, Task, TermId, Terms, ThreadId,
    Value, VarId,
};
use tribunal_kernel::simulation::Simulation;

use crate::{Applied, Obstacle, SameRules};

/// The most ways to take a step, over all rules, threads and choices.
const MAX_WAYS: u64 = 100_000;

pub fn apply(task: &Task) -> Result<Applied, Obstacle> {
    if task.property.claim != Claim::DeadlockFree {
        return Err(Obstacle { reason: "this monitor is for deadlock".into(), span: task.property.span });
    }
    let mut model = task.model.clone();
    let is_busy = is_anywhere(&mut model, |kind| *kind == LocationKind::Normal);
    let (is_stuck, ways) = is_stuck(&mut model)?;
    let parts = [if model.threads.is_empty() { Terms::TRUE } else { is_busy }, is_stuck];
    let patterns = vec![Pattern { threads: Vec::new(), constraint: model.terms.and(parts) }];
    let property = Property { claim: Claim::Unreachable(patterns), ..task.property.clone() };
    let certify = move |simulation: &mut Simulation, _: &Task| {
        simulation.ways = ways.clone();
        Some(())
    };
    Ok((Task { model, property }, Box::new(SameRules(certify))))
}

/// Says that the state has no step, and that the model means it. Also gives the steps that this rules out.
pub fn is_stuck(model: &mut Model) -> Result<(TermId, Vec<Step>), Obstacle> {
    let mut steps = Vec::new();
    let (mut ways, mut count) = (vec![is_anywhere(model, |kind| matches!(kind, LocationKind::Cut(_)))], 0u64);
    for (id, rule) in model.rules.clone().iter() {
        let condition = is_enabled(model, rule);
        let reads = model.terms.reads([condition]);
        let choices = rule.choices.iter().filter(|var| reads.contains(&(Scope::Shared, **var))).collect_vec();
        let sorts = choices.iter().map(|var| model.terms.variable(**var).sort.clone()).collect_vec();
        let candidates = rule.movers.iter().map(|mover| {
            let procedure = model.locations[mover.at].procedure;
            model.threads.ids().filter(|thread| model.threads[*thread].procedure == procedure).collect_vec()
        });
        let candidates = candidates.collect_vec();
        let sizes = sorts.iter().map(|sort| sort.size().unwrap_or(u64::MAX));
        count =
            count.saturating_add(sizes.chain(candidates.iter().map(|it| it.len() as u64)).fold(1, u64::saturating_mul));
        if count > MAX_WAYS {
            return Err(Obstacle {
                reason: "there are too many ways to take a step to say that none is left".into(),
                span: rule.span,
            });
        }
        let values = sorts.iter().map(|sort| (0..sort.size().unwrap_or(0)).map(|position| sort.member(position)));
        let picks = candidates.into_iter().multi_cartesian_product().filter(|threads| threads.iter().all_unique());
        for (threads, values) in picks.cartesian_product(values.multi_cartesian_product().collect_vec()) {
            let chosen = |var| choices.iter().position(|choice| **choice == var).map(|at| values[at].clone());
            ways.push(instance(&mut model.terms, rule, condition, &threads, chosen));
            let value = |var: &VarId| chosen(*var).unwrap_or_else(|| model.terms.variable(*var).sort.default_value());
            steps.push(Step { rule: id, threads, choices: rule.choices.iter().map(value).collect() });
        }
    }
    let moves = model.terms.or(ways);
    Ok((model.terms.not(moves), steps))
}

/// Says that a rule over globals is enabled for some values of its choices, unless those are too many.
pub fn with_each_choice(model: &mut Model, id: RuleId) -> Option<TermId> {
    const MAX_CHOICES: u64 = 256;
    let rule = model.rules[id].clone();
    let (condition, terms) = (is_enabled(model, &rule), &mut model.terms);
    let choices = terms.reads([condition]).into_iter().map(|(_, var)| var).filter(|var| rule.choices.contains(var));
    let (choices, sorts): (Vec<_>, Vec<_>) = choices.map(|var| (var, terms.variable(var).sort.clone())).unzip();
    sorts.iter().try_fold(1u64, |count, sort| count.checked_mul(sort.size()?).filter(|it| *it <= MAX_CHOICES))?;
    let values = sorts.iter().map(|sort| (0..sort.size().unwrap_or(0)).map(|position| sort.member(position)));
    let ways = values.multi_cartesian_product().map(|values| {
        instance(terms, &rule, condition, &[], |var| Some(values[choices.iter().position(|it| *it == var)?].clone()))
    });
    let ways = ways.collect_vec();
    Some(terms.or(ways))
}

/// Says that some thread is at a location of this kind.
fn is_anywhere(model: &mut Model, kind: impl Fn(&LocationKind) -> bool) -> TermId {
    let places = model.threads.iter().cartesian_product(model.locations.iter().filter(|(_, at)| kind(&at.kind)));
    let own = places.filter(|((_, thread), (_, location))| thread.procedure == location.procedure);
    let tests = own.map(|((thread, _), (location, _))| model.terms.at(thread, location)).collect_vec();
    model.terms.or(tests)
}

/// The guard, and that every stored value is in range.
fn is_enabled(model: &mut Model, rule: &Rule) -> TermId {
    let assigned = rule.assignments.iter().map(|assignment| (assignment.var, assignment.value));
    let returned = rule.movers.iter().flat_map(|mover| {
        model.procedure_at(mover.at).results.iter().copied().zip(mover.action.terms().iter().copied())
    });
    let (stored, terms) = (assigned.chain(returned).collect_vec(), &mut model.terms);
    let fits = stored.into_iter().map(|(var, value)| terms.within(value, &terms.variable(var).sort.clone()));
    let parts = [rule.guard].into_iter().chain(fits).collect_vec();
    terms.and(parts)
}

fn instance(
    terms: &mut Terms,
    rule: &Rule,
    condition: TermId,
    threads: &[ThreadId],
    chosen: impl Fn(VarId) -> Option<Value>,
) -> TermId {
    let condition = Rewriter::default().rewrite(terms, condition, |terms, op, _| match *op {
        Op::Var(Scope::Mover(mover), var) => Some(terms.read(Scope::Thread(threads[mover as usize]), var)),
        Op::Var(Scope::Shared, var) => chosen(var).map(|value| terms.constant(value)),
        _ => None,
    });
    let placed = threads.iter().zip(&rule.movers).map(|(thread, mover)| terms.at(*thread, mover.at)).collect_vec();
    terms.and(placed.into_iter().chain([condition]))
}
