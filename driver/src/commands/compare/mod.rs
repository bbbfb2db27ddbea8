//! Runs every backend to its end, and sets the runs side by side.

mod views;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use itertools::Itertools;

use super::check::{self, Decided};
use crate::cli::Check;
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::portfolio::{Decision, Results, Run, Support};
use crate::registry::Registry;
use crate::report::{self, Outline, Report, text};
use crate::worker::Status;
use crate::{files, vacuity};

/// On most infinite models some backend has no end to run to.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
#[command(
    mut_arg("solver", |solver| solver.help("The solver that backends use, or `all` for a run with each")),
    mut_arg("timeout", |timeout| timeout.help("For the whole command [default: 60, unless --steps is given]"))
)]
pub struct Arguments {
    #[command(flatten)]
    check: Check,
    /// Write the table as Markdown
    #[arg(long, value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// Write the table as CSV
    #[arg(long, value_name = "PATH")]
    csv: Option<PathBuf>,
    /// Write a page with the table, a chart of times, the evidence and the model's graph
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
}

pub fn run(mut args: Arguments, started: Instant) -> Result<Exit, Error> {
    let given = &mut args.check.limits;
    given.timeout = given.timeout.or(given.steps.is_none().then_some(DEFAULT_TIMEOUT));
    let limits = Limits::new(given, started);
    let input = std::mem::ManuallyDrop::new(Input::load(&args.check.model, Some(&limits))?);
    let Decided { report, ending } = decide(&mut args.check, &input, limits, started)?;

    let (options, table) = (&args.check, views::table(&report));
    if options.common.json {
        report::print_json(&report)
    } else {
        files::print(&(views::terminal(&report) + &text::remarks(&report, options.proofs.explain)))
    }?;
    let written = [
        args.markdown.map(|path| files::write(&path, views::markdown(&report, &table).as_bytes())),
        args.csv.map(|path| files::write(&path, &table.csv())),
        args.html.map(|path| files::write(&path, views::page(&report, &table, &input, &options.model.file).as_bytes())),
    ];
    ending.and(written.into_iter().flatten().collect()).map(|()| report.verdict.exit())
}

pub fn decide(args: &mut Check, input: &Input, limits: Limits, started: Instant) -> Result<Decided, Error> {
    let questions = input.questions()?;
    let registry = Registry::discover(&args.common.plugin, limits.time_left())?;
    let solvers = match &args.solver[..] {
        "all" => registry.solvers().collect(),
        name => vec![registry.solver(name)?],
    };
    if let Some(first) = solvers.first() {
        args.solver = first.description.name().into();
    }
    let portfolio = check::portfolio(args, &registry, limits)?;
    let mut ended = portfolio.compare(&questions, &solvers);
    ended.sort_by_key(|(run, _)| (run.property, run.backend.clone(), run.solver.clone()));
    let outlines = ended.iter().map(|(_, support)| support.as_ref().map(Outline::new)).collect_vec();
    let (runs, mut supports): (Vec<Run>, Vec<_>) = ended.into_iter().unzip();

    let (mut decisions, mut contradictions) = (Vec::new(), Vec::new());
    for property in 0..questions.len() {
        let decisive = (0..runs.len()).filter(|run| runs[*run].property == property && supports[*run].is_some());
        let contradiction = contradiction(decisive.clone().map(|run| &runs[run]));
        let best = decisive.min_by_key(|run| (!matches!(supports[*run], Some(Support::Checked(_))), runs[*run].time));
        let best = best.filter(|_| contradiction.is_none());
        decisions.push(best.and_then(|run| Some(Decision { run, support: supports[run].take()? })));
        contradictions.push(contradiction);
    }
    let results = Results { decisions, runs, ..Results::default() };
    let vacuities = vacuity::find(&portfolio, &questions, &results);
    let mut ending = check::save(args, &questions, &results);

    let mut report =
        Report::new(input.name.clone(), &questions, results, vacuities, report::seconds(started.elapsed()));
    report.runs.iter_mut().zip(outlines).for_each(|(run, outline)| run.evidence = outline);
    for (property, contradiction) in report.properties.iter_mut().zip(contradictions) {
        if let Some(contradiction) = contradiction {
            ending = Err(Error::Internal(format!("on {}, {contradiction}", property.name.escape_debug())));
            property.reason = Some(contradiction);
        }
    }
    Ok(Decided { report, ending })
}

fn contradiction<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Option<String> {
    let [provers, refuters] = [Status::Holds, Status::Violated]
        .map(|status| runs.clone().filter(|run| run.status == status).map(|run| &run.backend).unique().join(", "));
    (!provers.is_empty() && !refuters.is_empty())
        .then(|| format!("accepted verdicts contradict each other: holds by {provers}, and violated by {refuters}"))
}
