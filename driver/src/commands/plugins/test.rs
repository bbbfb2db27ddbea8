//! The conformance suite. A plugin may decline a question, but must not answer one wrongly.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tribunal_plugin::protocol::Description;

use super::backend_suite;
use super::examination::Examination;
use crate::error::{Error, Exit};
use crate::files;
use crate::registry::{Backend, Plugin, Registry};
use crate::report::{self, FORMAT, text};

#[derive(Args)]
pub struct Test {
    /// The plugin's file, or the name of one that `tribunal plugins` lists
    path: PathBuf,
    /// The solver that a backend uses
    #[arg(long, value_name = "NAME", default_value = "z3")]
    pub solver: String,
    /// For each case
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Keep the suite's models in this folder, to run a case again with `check`
    #[arg(long, value_name = "FOLDER")]
    pub models: Option<PathBuf>,
    /// Print one JSON document and nothing else
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn time(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Passed,
    /// The plugin gave no answer, as it may.
    Declined,
    /// The case is outside what the plugin accepts.
    Skipped,
    Failed,
}

/// A grade and the reason for it.
pub type Finding = (Grade, Option<String>);

#[derive(Serialize)]
pub struct Case {
    pub group: &'static str,
    pub name: String,
    pub result: Grade,
    pub reason: Option<String>,
}

impl Grade {
    pub fn because(self, reason: impl ToString) -> Finding {
        (self, Some(reason.to_string()))
    }

    fn word(self) -> &'static str {
        match self {
            Grade::Passed => "passed",
            Grade::Declined => "declined",
            Grade::Skipped => "skipped",
            Grade::Failed => "FAILED",
        }
    }
}

impl Case {
    pub fn new(group: &'static str, name: impl ToString, (result, reason): Finding) -> Case {
        Case { group, name: name.to_string(), result, reason }
    }
}

pub fn run(args: &Test) -> Result<Exit, Error> {
    let mut registry = Registry::discover(&[], None)?;
    let name = match args.path.to_str().and_then(|name| registry.named(name)).filter(|_| !args.path.is_file()) {
        Some(plugin) => plugin.description.name().to_owned(),
        None => (registry.admit(&args.path))
            .map_err(|reason| Error::Usage(format!("cannot test {}: {reason}", args.path.display())))?,
    };
    let plugin = registry.named(&name).expect("it was just found");
    let (kind, mut cases) = match &plugin.description {
        Description::Backend(capabilities) => {
            ("backend", backend_suite::run(args, &registry, Backend { plugin, capabilities })?)
        }
        Description::Solver { .. } => ("solver", solver_suite(args, plugin)),
    };
    if !cases.iter().any(|case| case.group == ANSWERS && case.result == Grade::Passed) {
        cases.push(Case::new(ANSWERS, "any", Grade::Failed.because("it answered no question")));
    }
    let conforms = cases.iter().all(|case| case.result != Grade::Failed);
    if args.json {
        report::print_json(&json!({"format": FORMAT, "name": name, "kind": kind, "conforms": conforms, "cases": cases}))
    } else {
        let verdict = if conforms { "conforms" } else { "does not conform" };
        files::print(&format!("{}\nThe {kind} `{name}` {verdict}.\n", summary(&cases)))
    }?;
    Ok(if conforms { Exit::Success } else { Exit::Refuted })
}

pub const ANSWERS: &str = "known answers";

fn solver_suite(args: &Test, solver: &Plugin) -> Vec<Case> {
    let cases = tribunal_conformance::cases().into_iter().enumerate().map(|(case, (group, name))| {
        let is_limit = group == tribunal_conformance::Group::TimeLimit;
        let late = if is_limit { Grade::Failed.because("it went on") } else { Grade::Declined.because("time ran out") };
        let finding = Examination::Solver { solver: solver.path.clone(), case }.run(&name, args.time(), late);
        let group = match group {
            tribunal_conformance::Group::Meaning => ANSWERS,
            tribunal_conformance::Group::Protocol => "order of calls",
            tribunal_conformance::Group::TimeLimit => "cancellation",
        };
        Case::new(group, name, finding)
    });
    cases.collect()
}

/// A line for each group, then one for each failure and for each reason to decline.
fn summary(cases: &[Case]) -> String {
    const SHOWN_NAMES: usize = 3;
    let graded = |grade| cases.iter().filter(move |case| case.result == grade);
    let groups = cases.iter().map(|case| case.group).unique().map(|group| {
        let counts = [Grade::Passed, Grade::Declined, Grade::Skipped, Grade::Failed].into_iter().filter_map(|grade| {
            let count = graded(grade).filter(|case| case.group == group).count();
            (count > 0).then(|| format!("{count} {}", grade.word()))
        });
        vec![group.into(), { counts }.join(", ")]
    });
    let row = |case: &Case, names: String| {
        vec![case.result.word().into(), format!("{names}: {:.300}", case.reason.as_deref().unwrap_or_default())]
    };
    let declined = graded(Grade::Declined).unique_by(|case| &case.reason).map(|first| {
        let names = graded(Grade::Declined).filter(|case| case.reason == first.reason).map(|case| &case.name);
        let more = names.clone().count().saturating_sub(SHOWN_NAMES);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        row(first, names.take(SHOWN_NAMES).join(", ") + &more)
    });
    let details = declined.chain(graded(Grade::Failed).map(|case| row(case, case.name.clone()))).collect_vec();
    [text::table(&groups.collect_vec()), text::table(&details)].iter().filter(|part| !part.is_empty()).join("\n")
}
