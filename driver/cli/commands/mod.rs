//! The commands that work on one model. The others have modules of their own.

pub mod admission;
pub mod lower;
pub mod manual;
pub mod plugins;
pub mod properties;

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tribunal_engine::files::{self, Output};
use tribunal_engine::{Decided, Error, Finding, Input, Limits, Options, Session, harness};
use tribunal_protocol::Status;
use tribunal_report::{Exit, Report, comparison, console, exploration, text, trees, validation};

use crate::arguments::{CachedCheck, Check, Compare, Explore, ModelArgs, Validate};
use crate::verdicts::Verdicts;

/// On most infinite models some backend has no end to run to.
const COMPARISON_TIME: Duration = Duration::from_secs(60);

/// Taking a large model apart would only delay the exit.
fn load(model: &ModelArgs, limits: &Limits) -> Result<ManuallyDrop<Input>, Error> {
    let input = Input::load(&model.file, &model.options(), Some(limits))?;
    input.warnings.iter().for_each(console::warn);
    Ok(ManuallyDrop::new(input))
}

/// Loads the model and works on it, showing only progress.
fn work<T>(
    model: &ModelArgs,
    options: &Options,
    started: Instant,
    work: impl FnOnce(&Session, &Input) -> Result<T, Error>,
) -> Result<(ManuallyDrop<Input>, T), Error> {
    let (limits, display) = (Limits::new(options, started), Verdicts::new(&[]));
    let input = load(model, &limits)?;
    let result = work(&Session::open(options, limits, &|event| display.observe(event))?, &input);
    display.clear();
    Ok((input, result?))
}

pub fn check(CachedCheck { check: args, cache, tree, harness }: CachedCheck, started: Instant) -> Result<Exit, Error> {
    let mut options = args.options();
    options.cache = cache;
    tree.iter().try_for_each(|path| Output::Tree.check(path))?;
    harness.iter().try_for_each(|path| Output::Harness.check(path))?;
    files::check_distinct(
        tree.iter().chain(&harness).chain(&options.evidence).chain(&options.queries).map(PathBuf::as_path),
    )?;
    let limits = Limits::new(&options, started);
    let input = load(&args.model, &limits)?;
    harness.iter().try_for_each(|_| harness::check_language(&input))?;
    let verdicts = Verdicts::new(if args.common.json { &[] } else { input.asked() });
    let Decided { findings, ending } = Session::open(&options, limits, &|it| verdicts.observe(it))?.check(&input)?;
    let report = Report::new(&input.name, &findings, started.elapsed());
    if args.common.json {
        verdicts.clear();
        console::print_json(&report)
    } else {
        verdicts.finish(&report, args.proofs.explain)
    }?;
    let written = tree.iter().try_for_each(|path| Output::Tree.write(path, trees::dot(&report)));
    let saved = harness.iter().try_for_each(|path| harness::write(path, &input, &findings));
    ending.and(written).and(saved).map(|()| report.verdict.into())
}

pub fn compare(Compare { check: args, markdown, csv, html }: Compare, started: Instant) -> Result<Exit, Error> {
    let mut options = args.options();
    options.timeout = options.timeout.or(options.steps.is_none().then_some(COMPARISON_TIME));
    let outputs = [(Output::Markdown, markdown), (Output::Csv, csv), (Output::Html, html)];
    let outputs = || outputs.iter().filter_map(|(kind, path)| Some((*kind, path.as_deref()?)));
    outputs().try_for_each(|(kind, path)| kind.check(path))?;
    files::check_distinct(
        outputs().map(|(_, path)| path).chain(options.evidence.as_deref()).chain(options.queries.as_deref()),
    )?;
    let (input, Decided { findings, ending }) =
        work(&args.model, &options, started, |session, input| session.compare(input))?;

    let report = Report::of_comparison(&input.name, &findings, started.elapsed());
    let table = comparison::table(&report);
    let written = Vec::from_iter(outputs().map(|(kind, path)| match kind {
        Output::Markdown => kind.write(path, comparison::markdown(&report, &table)),
        Output::Csv => kind.write(path, table.csv()),
        _ => kind.write(path, comparison::page(&report, &table, &input)),
    }));
    show(&args, &report, || comparison::terminal(&report) + &text::remarks(&report, args.proofs.explain))?;
    ending.and(written.into_iter().collect()).map(|()| report.verdict.into())
}

/// Evidence names the points of its graphs, which for bytecode depend on how much the frontend follows.
fn warn_if_outdated(findings: &[Finding]) {
    let is_rejected =
        |it: &&Finding| it.answer.runs.iter().any(|run| run.backend == "saved" && run.status == Status::Rejected);
    let mut files = findings.iter().filter(is_rejected).flat_map(|it| &it.question.model().files);
    if files.any(|file| [".java", ".class", ".cap"].iter().any(|extension| file.ends_with(extension))) {
        console::warn(
            "note: evidence about bytecode does not outlast a change to the classes, nor a release whose graphs are \
             more precise, as these are. That says nothing of the applet: run `check --evidence` again.",
        );
    }
}

fn show(args: &Check, report: &Report, text: impl FnOnce() -> String) -> Result<(), Error> {
    if args.common.json { console::print_json(report) } else { console::print(&text()) }
}

pub fn validate(args: Validate, started: Instant) -> Result<Exit, Error> {
    let mut options = args.limits.options(&[]);
    (options.solver, options.queries) = (Some(args.solver), args.proofs.queries);
    let (input, validated) =
        work(&args.model, &options, started, |session, input| session.validate(input, &args.evidence))?;
    let report = validation::Report::new(&input.name, &validated, started.elapsed());
    if args.common.json { console::print_json(&report) } else { console::print(&report.text(args.proofs.explain)) }?;
    warn_if_outdated(&validated.decided.findings);
    validated.decided.ending.map(|()| report.exit())
}

pub fn explore(args: Explore, started: Instant) -> Result<Exit, Error> {
    let mut options = args.limits.options(&args.common.plugin);
    options.backends.extend(args.backend);
    let (_, explored) = work(&args.model, &options, started, |session, input| session.explore(input))?;
    let report = exploration::Report::new(&explored, started.elapsed());
    if args.common.json { console::print_json(&report) } else { console::print(&report.text()) }?;
    Ok(if report.complete { Exit::Success } else { Exit::Unknown })
}
