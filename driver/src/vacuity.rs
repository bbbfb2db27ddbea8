//! Finds the properties that hold only because what they are about cannot occur.
//!
//! That a subject cannot occur is a property like any other, and needs checked evidence.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tribunal_ir::{Claim, Ltl, LtlNode, Model, Pattern, Property, TermId, Terms};

use crate::limits::Limits;
use crate::portfolio::{Portfolio, Question, Results, Support};

/// The search gets this share of the time that is left, and no more than `MAX_TIME`.
const SHARE: u32 = 8;
const MAX_TIME: Duration = Duration::from_secs(2);
/// That time would go on handing a larger model to the workers.
const MAX_RULES: usize = 200_000;

/// For each property, what cannot occur if it holds vacuously.
pub fn find(portfolio: &Portfolio, questions: &[Question], results: &Results) -> Vec<Option<String>> {
    let holding = results
        .decisions
        .iter()
        .positions(|decision| decision.as_ref().is_some_and(|decision| decision.support.claimed().evidence.is_proof()));
    let holding = holding.filter(|index| questions[*index].0.rules.len() <= MAX_RULES);
    let doubts =
        holding.flat_map(|index| doubts(questions[index]).into_iter().map(move |doubt| (index, doubt))).collect_vec();
    let time = portfolio.limits.time_left().map_or(MAX_TIME, |left| MAX_TIME.min(left / SHARE));
    let inquiry = Portfolio {
        limits: Limits { deadline: Some(Instant::now() + time), ..portfolio.limits },
        wants_queries: false,
        checks_violations: false,
        ..portfolio.clone()
    };
    let answers = inquiry.decide(&doubts.iter().map(|(index, doubt)| (questions[*index].0, doubt)).collect_vec());
    let mut vacuities = vec![None; questions.len()];
    for ((index, doubt), decision) in doubts.into_iter().zip(answers.decisions) {
        if decision.is_some_and(|decision| matches!(decision.support, Support::Checked(_))) {
            vacuities[index].get_or_insert(doubt.name);
        }
    }
    vacuities
}

/// Claims that would each make the property vacuous, named by what they say.
fn doubts((model, property): Question) -> Vec<Property> {
    let any_state = vec![Pattern { threads: Vec::new(), constraint: Terms::TRUE }];
    let no_start = (model.initial_constraint != Terms::TRUE).then(|| ("there is no initial state".into(), any_state));
    let subjects = property.subjects.iter().map(|subject| (unreachable(model, subject), subject.clone()));
    let no_trigger = trigger(&property.claim).map(|constraint| {
        ("what it responds to never happens".into(), vec![Pattern { threads: Vec::new(), constraint }])
    });
    no_start
        .into_iter()
        .chain(subjects)
        .chain(no_trigger)
        .map(|(name, patterns)| Property::new(name, Claim::Unreachable(patterns)))
        .collect()
}

/// The `p` of `G (p -> f)`.
fn trigger(claim: &Claim) -> Option<TermId> {
    let Claim::Ltl { formula: Ltl { nodes }, .. } = claim else { return None };
    let LtlNode::Always(body) = *nodes.last()? else { return None };
    let LtlNode::Or(premise, _) = nodes[body] else { return None };
    let LtlNode::Not(premise) = nodes[premise] else { return None };
    if let LtlNode::Atom(term) = nodes[premise] { Some(term) } else { None }
}

fn unreachable(model: &Model, subject: &[Pattern]) -> String {
    let Some(location) = subject.first().and_then(|pattern| pattern.threads.first()) else {
        return "what it is about never occurs".into();
    };
    let (procedure, location) = (model.procedure_at(*location), &model.locations[*location]);
    let place = model.describe(location.span).map(|place| format!(" ({place})")).unwrap_or_default();
    format!("no run reaches {} in {}{place}", location.name, procedure.name)
}
