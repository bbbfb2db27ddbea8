//! `properties`.

use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use tribunal_ir::{Feature, Shape, Task};

use crate::cli::Properties;
use crate::error::Error;
use crate::files;
use crate::input::Input;
use crate::limits::Limits;
use crate::registry::{Backend, Registry};
use crate::report::{self, FORMAT, pass_names, text};
use crate::routes;

#[derive(Serialize)]
struct PropertyEntry {
    name: String,
    line: Option<u32>,
    shape: Vec<String>,
    backends: Vec<Fit>,
}

#[derive(Serialize)]
struct Fit {
    name: String,
    applies: bool,
    route: Vec<String>,
    reason: Option<String>,
}

fn feature_names<'a>(features: impl IntoIterator<Item = &'a Feature>) -> Vec<String> {
    features.into_iter().map(Feature::to_string).collect()
}

fn fit(task: &Task, backend: Backend) -> Fit {
    let name = backend.capabilities.name.clone();
    match routes::to_decide(task.clone(), backend.capabilities) {
        Ok(route) => Fit { name, applies: true, route: pass_names(route.passes()), reason: None },
        Err(reason) => Fit { name, applies: false, route: Vec::new(), reason: Some(reason) },
    }
}

pub fn properties(args: &Properties) -> Result<(), Error> {
    let input = Input::load(&args.model, Some(&Limits::new(&args.limits, Instant::now())))?;
    input.questions()?;
    let registry = Registry::discover(&args.common.plugin, None)?;
    let entries = input.program.tasks().map(|task| PropertyEntry {
        name: task.property.name.clone(),
        line: Some(task.property.span.line).filter(|line| *line > 0),
        shape: feature_names(Shape::of(&task.model, Some(&task.property)).features.keys()),
        backends: registry.backends().map(|backend| fit(&task, backend)).collect(),
    });
    if args.common.json {
        return report::print_json(
            &json!({"format": FORMAT, "model": input.name, "properties": entries.collect_vec()}),
        );
    }
    let rows = entries.flat_map(|entry| {
        let line = entry.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        let fits = entry.backends.into_iter().map(|fit| {
            let how = match fit.reason {
                Some(reason) => format!("does not apply: {reason}"),
                None if fit.route.is_empty() => "applies".into(),
                None => format!("applies, by {}", fit.route.join(", ")),
            };
            vec![format!("  {}", fit.name), how]
        });
        [vec![format!("{}{line}: {}", entry.name, entry.shape.join(", "))]].into_iter().chain(fits)
    });
    files::print(&text::table(&rows.collect_vec()))
}
