//! The check of a [`Cover`].
//!
//! Take a run to a bad state. The facts hold all along it, so its last state is in the cover, and
//! then each earlier one. But the first is not.

mod configurations;
mod facts;
mod index;
mod order;
mod regions;

use std::time::{Duration, Instant};

use tribunal_ir::cover::{Cover, Elements};
use tribunal_ir::solver::Solvers;
use tribunal_ir::view::{Net, Rewriting};
use tribunal_ir::{Model, RuleId, Task};

use crate::Failure;

/// The names of the solvers whose answers the check rests on.
pub(crate) fn check(
    task: &Task,
    cover: &Cover,
    solvers: &[&dyn Solvers],
    time: Option<Duration>,
) -> Result<Vec<String>, Failure> {
    let deadline = Deadline(time.and_then(|time| Instant::now().checked_add(time)));
    match &cover.elements {
        Elements::Regions(regions) => {
            let net = Net::of(task).ok_or_else(|| rejected("the cover is for a counter net, and the task is none"))?;
            regions::check(&task.model, &net, regions, &cover.facts, deadline).map(|()| Vec::new())
        }
        Elements::Configurations { terms, patterns } => {
            let view = Rewriting::of(task).map_err(|reason| rejected(format!("a cover does not apply: {reason}")))?;
            configurations::check(view, terms, patterns, &cover.facts, solvers, deadline)
        }
    }
}

#[derive(Clone, Copy)]
struct Deadline(Option<Instant>);

impl Deadline {
    fn left(self) -> Result<Option<Duration>, Failure> {
        match self.0.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(Failure::Undecided("time ran out".into())),
            left => Ok(left),
        }
    }
}

fn rejected(reason: impl Into<String>) -> Failure {
    Failure::Rejected(reason.into())
}

fn not_closed(model: &Model, element: usize, rule: RuleId) -> String {
    let rule = &model.rules[rule];
    let place = model.describe(rule.span).map(|place| format!(" at {place}")).unwrap_or_default();
    format!("`{}`{place} leads into element {element} of the cover from outside it", rule.label)
}

const MISSES_BAD: &str = "the cover leaves out a bad state";

fn has_initial(element: usize) -> String {
    format!("element {element} of the cover has an initial state")
}
