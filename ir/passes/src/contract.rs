//! `contract`: turns a state delta into the unreachability of the ways in which it can fail.
//!
//! Runs stop once they meet the goal. Before that, a state is bad if it has no step, or if it is
//! back at a loop's head and the measure there has not decreased. So the delta holds if no bad
//! state is reachable. Only a run into a state with no step refutes it.

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashSet;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::logic::watch::stop_at_goal;
use tribunal_ir::{
    Action, Assignment, Claim, LocationId, Model, Op, Pattern, Property, Rule, RuleId, Scope, Sort, Table, Task,
    TermId, Terms,
};

use crate::{Applied, CarryError, Link, Obstacle, Run, WayBack, certify, keep_free_bindings};

struct Loop {
    head: LocationId,
    measure: TermId,
    body: Vec<LocationId>,
}

/// A part of the rank of some locations. Those of one location, in order, fall with each step.
enum Digit {
    Fixed(usize),
    /// The loop at this position has not passed its head, and then the measure that it last had there.
    Measure(usize),
}

/// The task has one thread and no calls.
pub fn apply(task: &Task) -> Result<Applied, Obstacle> {
    let Claim::Delta { goal, .. } = &task.property.claim else {
        return Err(Obstacle { reason: "the pass `contract` needs a state delta".into(), span: task.property.span });
    };
    let (mut model, rules_at) = (task.model.clone(), task.model.rules_by_location());
    let (mut patterns, missed) = stop_at_goal(&mut model, goal);
    let (mut ranks, mut watched) = (task.model.locations.map(|_| Vec::new()), Vec::new());
    for cycle in loops(&task.model, &rules_at, &mut ranks)? {
        let (stalls, variables) = watch(&mut model, &rules_at, &cycle);
        watched.push(variables);
        patterns.push(Pattern { threads: vec![cycle.head], constraint: model.terms.and([missed[cycle.head], stalls]) });
    }
    patterns.retain(|pattern| pattern.constraint != Terms::FALSE);
    let property = Property { claim: Claim::Unreachable(patterns), ..task.property.clone() };
    Ok((Task { model, property }, Box::new(Stops { ranks, watched })))
}

fn target(rule: &Rule) -> Option<LocationId> {
    if let Action::Goto(target) = rule.movers[0].action { Some(target) } else { None }
}

/// Loops, such that a run which goes on for ever stays in one and passes its head again and again.
fn loops(
    model: &Model,
    rules_at: &Table<LocationId, Vec<RuleId>>,
    ranks: &mut Table<LocationId, Vec<Digit>>,
) -> Result<Vec<Loop>, Obstacle> {
    let (mut found, mut regions) = (Vec::new(), vec![model.locations.ids().collect_vec()]);
    while let Some(region) = regions.pop() {
        let inside: IndexSet<LocationId> = region.iter().copied().collect();
        let node = |at: LocationId| inside.get_index_of(&at).map(|position| position as u32);
        let rules = region.iter().flat_map(|at| &rules_at[*at]).map(|rule| &model.rules[*rule]);
        let graph =
            DiGraph::<(), ()>::from_edges(rules.filter_map(|rule| node(rule.movers[0].at).zip(node(target(rule)?))));
        // A component comes after those that it leads to, and the head of the loop around them is 0.
        let components = kosaraju_scc(&graph);
        for (position, nodes) in components.iter().enumerate() {
            nodes.iter().for_each(|node| ranks[inside[node.index()]].push(Digit::Fixed(position + 1)));
        }
        inside.iter().skip(graph.node_count()).for_each(|at| ranks[*at].push(Digit::Fixed(1)));
        for nodes in components.into_iter().filter(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0])) {
            let body = nodes.iter().map(|node| inside[node.index()]).collect_vec();
            let is_readable = |measure: &TermId| {
                model.terms.sort(*measure).index_and_element().is_none()
                    && model.terms.reads([*measure]).iter().all(|(scope, _)| *scope != Scope::Entry)
            };
            let measured = |at: &LocationId| Some((*at, model.locations[*at].hints.measure.filter(is_readable)?));
            // Frontends number an outer loop's head before those within it.
            let Some((head, measure)) = body.iter().filter_map(measured).min() else {
                let span = body.iter().min().map(|at| model.locations[*at].span).unwrap_or_default();
                return Err(Obstacle { reason: "it needs a measure (`decreases`) for this loop".into(), span });
            };
            body.iter().for_each(|at| ranks[*at].push(Digit::Measure(found.len())));
            ranks[head].push(Digit::Fixed(0));
            regions.push(body.iter().copied().filter(|at| *at != head).collect());
            found.push(Loop { head, measure, body });
        }
    }
    Ok(found)
}

/// Keeps the measure's last value, and gives the condition that it has not decreased since, with the
/// terms that say whether there is a last value and what it is.
fn watch(model: &mut Model, rules_at: &Table<LocationId, Vec<RuleId>>, cycle: &Loop) -> (TermId, [TermId; 2]) {
    let (name, terms) = (&model.locations[cycle.head].name, &mut model.terms);
    let sort = terms.sort(cycle.measure).clone();
    let (last, is_set) =
        (terms.declare(format!("measure at {name}"), sort.clone()), terms.declare(format!("past {name}"), Sort::Bool));
    let set = |measure, flag| {
        [(last, measure), (is_set, flag)].map(|(var, value)| Assignment { scope: Scope::Shared, var, value })
    };
    let cleared = set(terms.constant(sort.default_value()), Terms::FALSE);
    model.globals.extend([last, is_set]);
    model.initial_values.extend(cleared);
    let inside: FxHashSet<LocationId> = cycle.body.iter().copied().collect();
    for id in cycle.body.iter().flat_map(|at| &rules_at[*at]) {
        let rule = &mut model.rules[*id];
        if !target(rule).is_some_and(|to| inside.contains(&to)) {
            rule.assignments.extend(cleared);
        } else if rule.movers[0].at == cycle.head {
            rule.assignments.extend(set(cycle.measure, Terms::TRUE));
        }
    }
    let (last, zero) = (terms.var(last), cleared[0].value);
    let decreases = match sort {
        Sort::Int => [terms.at_most(zero, last), terms.less(cycle.measure, last)],
        _ => [Terms::TRUE, terms.apply(Op::BvUlt, &[cycle.measure, last])],
    };
    let decreases = terms.and(decreases);
    let parts = [terms.var(is_set), terms.not(decreases)];
    (terms.and(parts), [parts[0], last])
}

struct Stops {
    ranks: Table<LocationId, Vec<Digit>>,
    watched: Vec<[TermId; 2]>,
}

impl WayBack for Stops {
    fn links(&self, input: &Task, output: &Task) -> Option<Vec<Link>> {
        let mut simulation = certify::alike(input, output);
        let terms = &mut simulation.terms;
        let (zero, one) = (terms.int(0), terms.int(1));
        for (at, partner) in &mut simulation.locations {
            for digit in &self.ranks[*at] {
                match *digit {
                    Digit::Fixed(number) => partner.rank.push(terms.int(number)),
                    Digit::Measure(cycle) => {
                        let [is_set, last] = self.watched[cycle];
                        partner.rank.extend([terms.ite(is_set, zero, one), last]);
                    }
                }
            }
        }
        certify::only(simulation)
    }

    fn run(&self, input: &Task, _: &Task, mut run: Run) -> Result<Run, CarryError> {
        keep_free_bindings(&mut run.trace, &input.model);
        let interpreter = Interpreter::new(&input.model);
        let mut state = interpreter.start(&run.trace.start).map_err(|_| CarryError::Malformed)?;
        run.trace
            .steps
            .iter()
            .try_for_each(|step| interpreter.step(&mut state, step))
            .map_err(|_| CarryError::Malformed)?;
        if interpreter.can_move(&state, None) == Ok(false) { Ok(run) } else { Err(CarryError::RunGoesOn) }
    }
}
