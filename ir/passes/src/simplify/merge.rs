//! Appends a step to those before it, where no thread and no property can tell that it is a step.
//!
//! The step must always be possible, and touch only what is private to its thread. Then doing it
//! at once only removes a state that looks like the next.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{
    Action, Assignment, Claim, Feature, Hints, LocationId, LocationKind, LtlNode, Model, Op, Rewriter, Rule, Scope,
    Shape, Table, Terms,
};

use super::{Degree, Draft, Observed, TracedRule};

/// The most steps in one merged rule, which keeps long straight code linear.
const MAX_MERGED_STEPS: usize = 24;
/// The most rules that one merge makes.
const MAX_FAN: usize = 4;
const MAX_FAN_FOR_THREADS: usize = 16;

pub fn apply(draft: &mut Draft, shape: &Shape, degree: Degree) {
    if counts_steps(draft) {
        return;
    }
    let observed = draft.observed();
    let model = &draft.task.model;
    let (mut incoming, mut outgoing) = (model.locations.map(|_| Vec::new()), model.locations.map(|_| Vec::new()));
    let mut pinned = pinned_locations(draft, &observed);
    for (index, TracedRule { rule, .. }) in draft.rules.iter().enumerate() {
        match edge(rule) {
            Some((from, to)) => {
                outgoing[from].push(index);
                incoming[to].push(index);
            }
            None => {
                pinned.extend(rule.movers.iter().flat_map(|mover| [Some(mover.at), target(&mover.action)]).flatten())
            }
        }
    }
    let is_alone = !shape.has(Feature::Threads) && !shape.has(Feature::Spawning);
    let hidden = (model.locations.ids())
        .filter(|at| !pinned.contains(at))
        .filter(|at| outgoing[*at].iter().all(|index| is_private(&draft.rules[*index], model, &observed, is_alone)))
        .collect_vec();
    let terms = &mut draft.task.model.terms;
    let is_total =
        |at: &LocationId| terms.or(outgoing[*at].iter().map(|index| draft.rules[*index].rule.guard)) == Terms::TRUE;
    let hidden = hidden.into_iter().filter(is_total).collect_vec();

    let fan = if degree == Degree::Threads { MAX_FAN_FOR_THREADS } else { MAX_FAN };
    let mut merger = Merger { fan, rules: draft.rules.drain(..).map(Some).collect(), incoming, outgoing };
    hidden.into_iter().for_each(|location| merger.bypass(location, terms));
    draft.rules = merger.rules.into_iter().flatten().collect();
}

pub fn keep_unseen(draft: &Draft, locations: &mut Vec<LocationId>) {
    let (observed, model) = (draft.observed(), &draft.task.model);
    let seen = draft.rules.iter().filter(|traced| !is_private(traced, model, &observed, false));
    let left = seen.flat_map(|traced| &traced.rule.movers).map(|mover| mover.at);
    let seen: FxHashSet<_> = left.chain(draft.patterns().flat_map(|pattern| pattern.threads.iter().copied())).collect();
    let is_blind = !counts_steps(draft);
    locations.retain(|at| is_blind && !seen.contains(at) && !observed.locations.contains(at));
}

/// Whether the property can tell one step from two.
fn counts_steps(draft: &Draft) -> bool {
    match &draft.task.property.claim {
        Claim::Unreachable(_) | Claim::DeadlockFree | Claim::Delta { .. } => false,
        Claim::Never(_) | Claim::Modal(_) | Claim::Fair { .. } | Claim::Terminates(_) => true,
        Claim::Ltl { formula, fair } => {
            // Arriving early at a rendezvous enables the partner for longer, which fairness sees.
            let meets = draft.rules.iter().any(|traced| traced.rule.movers.len() > 1);
            *fair && meets || formula.nodes.iter().any(|node| matches!(node, LtlNode::Next(_)))
        }
    }
}

fn pinned_locations(draft: &Draft, observed: &Observed) -> FxHashSet<LocationId> {
    let model = &draft.task.model;
    let mut pinned = observed.locations.clone();
    pinned.extend(model.procedures.values().map(|procedure| procedure.entry));
    pinned.extend(draft.patterns().flat_map(|pattern| &pattern.threads));
    for (id, location) in model.locations.iter() {
        if location.kind != LocationKind::Normal || location.hints != Hints::default() {
            pinned.insert(id);
        }
        pinned.extend(model.call_site(id).into_iter().flat_map(|site| site.handler.into_iter().chain([site.resume])));
    }
    pinned
}

fn target(action: &Action) -> Option<LocationId> {
    match action {
        Action::Goto(target) => Some(*target),
        _ => None,
    }
}

fn edge(rule: &Rule) -> Option<(LocationId, LocationId)> {
    let mover = rule.movers.iter().exactly_one().ok()?;
    Some((mover.at, target(&mover.action)?))
}

fn is_private(traced: &TracedRule, model: &Model, observed: &Observed, is_alone: bool) -> bool {
    let rule = &traced.rule;
    let is_own = |scope| scope == Scope::Mover(0) || is_alone && scope == Scope::Shared;
    let reads_own = |term| match model.terms.op(term) {
        Op::Var(scope, _) => is_own(*scope),
        Op::At(..) => false,
        _ => true,
    };
    let is_unseen = |to| !observed.locations.contains(&to) && !matches!(model.locations[to].kind, LocationKind::Cut(_));
    rule.choices.is_empty()
        && rule.spawns.is_empty()
        && traced.range_checked.is_empty()
        && edge(rule).is_some_and(|(_, to)| is_unseen(to))
        && rule.assignments.iter().all(|set| is_own(set.scope) && !observed.variables.contains(&set.var))
        && model.terms.subterms(rule.terms()).into_iter().all(reads_own)
}

struct Merger {
    fan: usize,
    rules: Vec<Option<TracedRule>>,
    /// These may still list rules that have been merged away.
    incoming: Table<LocationId, Vec<usize>>,
    outgoing: Table<LocationId, Vec<usize>>,
}

impl Merger {
    fn bypass(&mut self, location: LocationId, terms: &mut Terms) {
        let alive =
            |indices: &[usize]| indices.iter().copied().filter(|index| self.rules[*index].is_some()).collect_vec();
        let (firsts, seconds) = (alive(&self.incoming[location]), alive(&self.outgoing[location]));
        let longest = |indices: &[usize]| {
            indices.iter().flat_map(|index| &self.rules[*index]).map(|rule| rule.origins.len()).max()
        };
        let is_short = longest(&firsts).zip(longest(&seconds)).is_some_and(|(a, b)| a + b <= MAX_MERGED_STEPS);
        if !is_short || firsts.len() * seconds.len() > self.fan || firsts.iter().any(|index| seconds.contains(index)) {
            return;
        }
        let [firsts, seconds] = [firsts, seconds]
            .map(|indices| indices.into_iter().filter_map(|index| self.rules[index].take()).collect_vec());
        for (first, second) in firsts.iter().cartesian_product(&seconds) {
            let merged = compose(first, second, terms);
            let (from, to) = edge(&merged.rule).expect("both parts are edges");
            self.outgoing[from].push(self.rules.len());
            self.incoming[to].push(self.rules.len());
            self.rules.push(Some(merged));
        }
    }
}

fn compose(first: &TracedRule, second: &TracedRule, terms: &mut Terms) -> TracedRule {
    let mut merged = first.clone();
    let rule = &mut merged.rule;
    let mut after_first: Rewriter =
        rule.assignments.iter().map(|set| (terms.read(set.scope, set.var), set.value)).collect();
    let mut guards = vec![rule.guard, after_first.substitute(terms, second.rule.guard)];
    let overwritten: FxHashSet<_> = second.rule.assignments.iter().map(|set| set.var).collect();
    for lost in rule.assignments.extract_if(.., |set| overwritten.contains(&set.var)) {
        if first.range_checked.contains(&lost.var) {
            guards.push(terms.within(lost.value, &terms.variable(lost.var).sort.clone()));
        }
    }
    for set in &second.rule.assignments {
        rule.assignments.push(Assignment { value: after_first.substitute(terms, set.value), ..*set });
    }
    // Folding to `false` would hide an edge from the backend that the original still has.
    let folded = terms.and(guards.clone());
    rule.guard =
        if folded == Terms::FALSE { terms.intern(Op::And, &guards).expect("guards are bools") } else { folded };
    rule.movers[0].action = second.rule.movers[0].action.clone();
    merged.origins.extend(&second.origins);
    merged
}
