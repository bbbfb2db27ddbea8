use std::path::Path;
use std::time::Instant;

use itertools::Itertools;
use tribunal_ir::Property;

use crate::cli::{Certify, Check};
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::portfolio::{Portfolio, Results, Support};
use crate::registry::Registry;
use crate::report::{self, Report, text};
use crate::{files, saved, vacuity};

pub struct Decided {
    pub report: Report,
    /// What went wrong and yet leaves the report worth printing, such as evidence that could not be saved.
    pub ending: Result<(), Error>,
}

pub fn run(args: &Check, started: Instant) -> Result<Exit, Error> {
    let limits = Limits::new(&args.limits, started);
    // Taking a large model apart would only delay the exit.
    let input = std::mem::ManuallyDrop::new(Input::load(&args.model, limits.time_left())?);
    let questions = input.questions()?;
    let registry = Registry::discover(&args.common.plugin, limits.time_left())?;
    let portfolio = portfolio(args, &registry, limits)?;
    let results = portfolio.decide(&questions);
    let vacuities = vacuity::find(&portfolio, &questions, &results);

    let asked = questions.iter().map(|(_, property)| *property).collect_vec();
    // The verdicts are printed even if they cannot be saved.
    let saving = save(args, &asked, &results);
    let report = Report::new(input.name.clone(), &asked, results, vacuities, report::seconds(started.elapsed()));
    if args.common.json {
        report::print_json(&report)
    } else {
        files::print(&text::check(&report, args.proofs.explain))
    }?;
    saving.map(|()| report.verdict.exit())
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

pub fn save(args: &Check, asked: &[&Property], results: &Results) -> Result<(), Error> {
    let decided = asked
        .iter()
        .zip(&results.decisions)
        .filter_map(|(property, decision)| Some((&property.name[..], &decision.as_ref()?.support)));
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
