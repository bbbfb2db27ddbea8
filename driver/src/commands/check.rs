use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use itertools::Itertools;

use crate::cache::Cache;
use crate::cli::{Certify, Check};
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::portfolio::{Portfolio, Question, Results, Support};
use crate::registry::Registry;
use crate::report::{self, Report, text};
use crate::{files, saved, vacuity};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    check: Check,
    /// Keep evidence in this folder, and check it again in place of a search
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

pub struct Decided {
    pub report: Report,
    /// What went wrong and yet leaves the report worth printing, such as evidence that could not be saved.
    pub ending: Result<(), Error>,
}

pub fn run(Arguments { check: args, cache }: &Arguments, started: Instant) -> Result<Exit, Error> {
    let limits = Limits::new(&args.limits, started);
    // Taking a large model apart would only delay the exit.
    let input = std::mem::ManuallyDrop::new(Input::load(&args.model, Some(&limits))?);
    let Decided { report, ending } = decide(args, cache.as_deref(), &input, limits, started)?;
    if args.common.json {
        report::print_json(&report)
    } else {
        files::print(&text::check(&report, args.proofs.explain))
    }?;
    ending.map(|()| report.verdict.exit())
}

pub fn decide(
    args: &Check,
    cache: Option<&Path>,
    input: &Input,
    limits: Limits,
    started: Instant,
) -> Result<Decided, Error> {
    let questions = input.questions()?;
    let registry = Registry::discover(&args.common.plugin, limits.time_left())?;
    let portfolio = portfolio(args, &registry, limits)?;
    let results = match cache {
        Some(folder) => Cache::new(folder, &args.model).decide(&portfolio, &questions),
        None => portfolio.decide(&questions),
    };
    let vacuities = vacuity::find(&portfolio, &questions, &results);
    let ending = save(args, &questions, &results);
    let report = Report::new(input.name.clone(), &questions, results, vacuities, report::seconds(started.elapsed()));
    Ok(Decided { report, ending })
}

pub fn portfolio<'a>(args: &'a Check, registry: &'a Registry, limits: Limits) -> Result<Portfolio<'a>, Error> {
    let backends = match &args.backend[..] {
        [] => registry.backends().collect(),
        names => names.iter().unique().map(|name| registry.backend(name)).try_collect()?,
    };
    Ok(Portfolio {
        registry,
        backends,
        solver: registry.solver(&args.solver)?,
        limits,
        certifies_always: args.certify == Certify::Always,
        trusted: &args.trust,
        wants_queries: args.proofs.queries.is_some(),
        checks_violations: true,
        exchanges_lemmas: !args.no_lemmas,
    })
}

pub fn save(args: &Check, asked: &[Question], results: &Results) -> Result<(), Error> {
    let decided = asked
        .iter()
        .zip(&results.decisions)
        .filter_map(|((_, property), decision)| Some((&property.name[..], &decision.as_ref()?.support)));
    let decided = decided.collect_vec();

    save_evidence(args.evidence.as_deref(), &decided).and(save_queries(args.proofs.queries.as_deref(), &decided))
}

fn save_evidence(path: Option<&Path>, decided: &[(&str, &Support)]) -> Result<(), Error> {
    let entries = decided.iter().map(|(name, support)| (*name, support.claimed())).collect_vec();
    path.map_or(Ok(()), |path| saved::write(path, &entries))
}

pub fn save_queries(path: Option<&Path>, decided: &[(&str, &Support)]) -> Result<(), Error> {
    let mut scripts = decided.iter().filter_map(|(_, support)| match support {
        Support::Checked(judgement) => judgement.queries.as_ref(),
        Support::Unchecked(..) => None,
    });
    path.map_or(Ok(()), |path| files::write(path, scripts.join("(reset)\n").as_bytes()))
}
