//! The route from a task to a backend, with any obstacle told in the source's terms.

use std::collections::BTreeSet;

use tribunal_ir::{Feature, Model, Task};
use tribunal_passes::{Purpose, Route};
use tribunal_plugin::Capabilities;

pub fn to_decide(task: Task, backend: &Capabilities) -> Result<Route, String> {
    plan(task, &backend.accepts, if backend.as_written { Purpose::DecideAsWritten } else { Purpose::Decide })
}

pub fn plan(task: Task, accepts: &BTreeSet<Feature>, purpose: Purpose) -> Result<Route, String> {
    let sources = Model { files: task.model.files.clone(), ..Model::default() };
    tribunal_passes::plan(task, accepts, purpose).map_err(|obstacle| {
        sources.describe(obstacle.span).map_or(obstacle.to_string(), |place| format!("{obstacle} ({place})"))
    })
}
