//! Termination and state deltas as unreachability, given the heads of a ranking.
//!
//! Take an endless run, and leave out what happens within the calls that return. If what is left passes
//! heads again and again, one of those is first in the list, and from some point on nothing wipes its
//! memory. Its measures cannot fall for ever, so its slack runs out, which is a bad state.

use itertools::Itertools;
use tribunal_core::evidence::Head;
use tribunal_core::{
    Action, Assignment, Claim, Fact, Id, LocationId, LocationKind, Model, Op, Pattern, ProcedureId, Property, Rewriter,
    Rule, RuleId, Scope, Set, Sort, Table, Task, TermId, Terms, ThreadId, VarId, reach, validate_task,
};

use crate::step::{decreases, default_of, enabled, fit};

/// What a frame remembers of a head: how many visits showed no fall, the first among them, and then
/// the measures at the last.
struct Memory {
    at: LocationId,
    vars: Vec<VarId>,
    /// Their values after a visit.
    noted: Vec<TermId>,
}

/// The model keeps its rules under their ids. `given` is the arena of the measures.
pub fn watch(task: &Task, given: &Terms, heads: &[Head]) -> Result<Task, String> {
    let (old, mut model) = (&task.model, task.model.clone());
    if !old.is_sequential() || !given.extends(&old.terms) || !old.terms.extends(given) {
        return Err("a ranking needs one thread, and the model's variables".into());
    }
    let (mut bad, goes_on) = match &task.property.claim {
        Claim::Delta { goal, .. } => stop_at_goal(&mut model, goal),
        Claim::Terminates(_) => (Vec::new(), old.locations.map(|_| Terms::TRUE)),
        _ => return Err("a ranking proves only termination and state deltas".into()),
    };
    let (calls, mut memories) = (old.calls().unique().collect_vec(), Vec::new());
    for head in heads {
        let is_number = |it: &TermId| given.contains(*it) && matches!(given.sort(*it), Sort::Int | Sort::BitVec(_));
        let place = old.locations.get(head.at).filter(|_| head.measures.iter().all(is_number));
        let own = place.filter(|_| heads.iter().filter(|it| it.at == head.at).count() == 1);
        let own = own.ok_or("a head of the ranking is ill formed")?.procedure;
        let (memory, stalls) = Memory::new(&mut model.terms, given, head);
        bad.push(Pattern { threads: vec![head.at], constraint: model.terms.and([goes_on[head.at], stalls]) });
        let (below, above) = (reached(own, calls.iter().copied()), reached(own, calls.iter().map(|it| (it.1, it.0))));
        // Only a recursion hands its memory on.
        below.intersection(&above).for_each(|id| add_parameters(&mut model, *id, &memory.vars));
        model.procedures[own].locals.extend(memory.vars.iter().filter(|_| !below.contains(&own)));
        memories.push(memory);
    }
    for id in old.rules.ids() {
        model.rules[id] = remembering(&mut model, id, &memories);
    }
    bad.retain(|pattern| pattern.constraint != Terms::FALSE);
    let watched = Task { model, property: Property { claim: Claim::Unreachable(bad), ..task.property.clone() } };
    validate_task(&watched).map_err(|errors| errors[0].to_string()).map(|()| watched)
}

impl Memory {
    /// Also says that the slack has run out.
    fn new(terms: &mut Terms, given: &Terms, Head { at, measures, slack }: &Head) -> (Memory, TermId) {
        let mut vars = vec![terms.declare("misses", Sort::Range { lo: 0, hi: i64::from(*slack) + 1 })];
        let (misses, [zero, one, slack]) = (terms.local(vars[0]), [0, 1, *slack].map(|number| terms.int(number)));
        let (mut copier, mut noted) = (Rewriter::default(), vec![misses]);
        let (mut none_rose, mut falls) = (terms.less(zero, misses), Vec::new());
        for measure in measures {
            let now = copier.copy(given, terms, *measure, |_, _, _| None);
            let var = terms.declare("last measure", terms.sort(now).clone());
            let (before, at_most) = (terms.local(var), if *terms.sort(now) == Sort::Int { Op::Le } else { Op::BvUle });
            let [fell, stays] = [decreases(terms, before, now), terms.apply(at_most, &[now, before])];
            falls.push(terms.and([none_rose, fell]));
            none_rose = terms.and([none_rose, stays]);
            vars.push(var);
            noted.push(now);
        }
        let (falls, more) = (terms.or(falls), terms.sum([misses, one]));
        // With no slack a second miss is a bad state, whatever is noted.
        noted[0] = if slack == zero { one } else { terms.ite(falls, misses, more) };
        let stalls = [terms.not(falls), terms.less(slack, misses)];
        (Memory { at: *at, vars, noted }, terms.and(stalls))
    }
}

/// The procedures at the end of one or more of these edges.
fn reached(start: ProcedureId, edges: impl Iterator<Item = (ProcedureId, ProcedureId)>) -> Set<ProcedureId> {
    let edges = edges.into_group_map();
    let next = |id| edges.get(&id).into_iter().flatten().copied();
    reach(next(start), next)
}

fn add_parameters(model: &mut Model, id: ProcedureId, vars: &[VarId]) {
    let (procedure, thread) = (&mut model.procedures[id], ThreadId::new(0));
    let end = procedure.parameters().len();
    procedure.locals.splice(end..end, vars.iter().copied());
    procedure.parameter_count += vars.len() as u32;
    for &var in vars.iter().filter(|_| model.threads[thread].procedure == id) {
        let value = default_of(&mut model.terms, var);
        model.initial_values.push(Assignment { scope: Scope::Thread(thread), var, value });
    }
}

/// The rule, which now notes a visit to its location and passes on what its callee remembers too.
fn remembering(model: &mut Model, id: RuleId, memories: &[Memory]) -> Rule {
    let mut rule = model.rules[id].clone();
    let at = rule.movers[0].at;
    let locals = &model.procedures[model.locations[at].procedure].locals;
    for memory in memories.iter().skip_while(|it| it.at != at).filter(|it| locals.contains(&it.vars[0])) {
        for (&var, &noted) in memory.vars.iter().zip(&memory.noted) {
            let value = if memory.at == at { noted } else { default_of(&mut model.terms, var) };
            rule.assignments.push(Assignment { scope: Scope::Mover(0), var, value });
        }
    }
    if let Action::Call { site, arguments } = &mut rule.movers[0].action {
        for &var in &model.procedures[model.site(*site).callee].parameters()[arguments.len()..] {
            let assigned = rule.assignments.iter().find(|set| set.var == var).map(|set| set.value);
            let kept = if locals.contains(&var) { model.terms.local(var) } else { default_of(&mut model.terms, var) };
            arguments.push(assigned.unwrap_or(kept));
        }
    }
    rule
}

/// Makes the one thread stop at the goal. Gives the states in which it may stop short, and for each location
/// the condition that the goal is not met there.
pub fn stop_at_goal(model: &mut Model, goal: &[Fact]) -> (Vec<Pattern>, Table<LocationId, TermId>) {
    let (old, rules_at) = (model.clone(), model.rules_by_location());
    let (terms, mut patterns) = (&mut model.terms, Vec::new());
    let goal = terms.and(goal.iter().map(|fact| fact.term));
    let misses = |terms: &mut Terms, at: Option<LocationId>| {
        let met = Rewriter::default().rewrite(terms, goal, |_, op, _| match op {
            Op::At(_, location) => Some(Terms::bool(at == Some(*location))),
            _ => None,
        });
        terms.not(met)
    };
    let missed: Table<LocationId, TermId> = old.locations.ids().map(|at| misses(terms, Some(at))).collect();
    for (at, _) in old.locations.iter().filter(|it| matches!(it.1.kind, LocationKind::Normal | LocationKind::End)) {
        let ways = rules_at[at].iter().map(|rule| is_surely_enabled(terms, &old, &old.rules[*rule])).collect_vec();
        let moves = terms.or(ways);
        let parts = [missed[at], terms.not(moves)];
        patterns.push(Pattern { threads: vec![at], constraint: terms.and(parts) });
    }
    if old.rules.values().any(|rule| matches!(rule.movers[0].action, Action::Exit | Action::Return { .. })) {
        let running = old.locations.ids().filter(|at| old.call_site(*at).is_none());
        let running = running.map(|at| terms.at(ThreadId::new(0), at)).collect_vec();
        let running = terms.or(running);
        let parts = [terms.not(running), misses(terms, None)];
        patterns.push(Pattern { threads: Vec::new(), constraint: terms.and(parts) });
    }
    model.rules.values_mut().for_each(|rule| rule.guard = terms.and([missed[rule.movers[0].at], rule.guard]));
    (patterns, missed)
}

/// Implies that the rule of one thread is enabled: it tries each choice at its default, and a return on every caller.
pub fn is_surely_enabled(terms: &mut Terms, model: &Model, rule: &Rule) -> TermId {
    let mut parts = vec![enabled(terms, model, rule)];
    if let Action::Return { results, exceptional } = &rule.movers[0].action {
        let sites = model.locations.ids().filter_map(|at| model.call_site(at));
        for site in sites.filter(|site| site.callee == model.locations[rule.movers[0].at].procedure) {
            let received = fit(terms, site.receivers.iter().copied().zip(results.iter().copied()));
            parts.push(if *exceptional { Terms::bool(site.handler.is_some()) } else { received });
        }
    }
    let (enabled, defaults) =
        (terms.and(parts), rule.choices.iter().map(|it| (terms.var(*it), default_of(terms, *it))));
    Rewriter::from_iter(defaults).substitute(terms, enabled)
}
