use std::collections::BTreeMap;
use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;

use super::check::save_queries;
use crate::cli::Validate;
use crate::error::{Error, Exit};
use crate::files;
use crate::input::Input;
use crate::limits::Limits;
use crate::portfolio::Support;
use crate::registry::Registry;
use crate::report::{self, EvidenceReport, FORMAT, Verdict, text};
use crate::saved::{self, Claimed};
use crate::worker::{Job, Outcome, Pool, Status, Stop, Trial};

/// Ordered so that the greatest of a file's results is the file's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ruling {
    Accepted,
    Unknown,
    Rejected,
}

#[derive(Serialize)]
struct Report {
    format: u32,
    model: String,
    result: Ruling,
    seconds: f64,
    properties: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    result: Ruling,
    verdict: Verdict,
    reason: Option<String>,
    evidence: Option<EvidenceReport>,
}

pub fn run(args: &Validate, started: Instant) -> Result<Exit, Error> {
    let limits = Limits::new(&args.limits, started);
    let input = Input::load(&args.model, Some(&limits))?;
    let mut entries = saved::read(&args.evidence)?;
    let wanted = &args.model.property;
    entries.retain(|(name, _)| wanted.is_empty() || wanted.contains(name));
    let missing = wanted.iter().find(|name| entries.iter().all(|entry| entry.0 != **name));
    if entries.is_empty() || missing.is_some() {
        let subject = missing.map(|name| format!(" for `{name}`")).unwrap_or_default();
        return Err(Error::Usage(format!("{} holds no evidence{subject}", args.evidence.display())));
    }
    let (names, claims): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let (registry, wants_queries) = (Registry::discover(&[], limits.time_left())?, args.proofs.queries.is_some());
    let judged = judge_all(&input, names.iter().zip(claims), &registry, &args.solver, wants_queries, limits)?;

    let accepted = names.iter().zip(&judged).filter_map(|(name, judged)| Some((&name[..], judged.as_ref().ok()?)));
    let saving = save_queries(args.proofs.queries.as_deref(), &accepted.collect_vec());
    let properties = names.into_iter().zip(judged).map(|(name, judged)| Entry::new(name, judged)).collect_vec();
    let result = properties.iter().map(|entry| entry.result).max().unwrap_or(Ruling::Unknown);
    let report =
        Report { format: FORMAT, model: input.name, result, seconds: report::seconds(started.elapsed()), properties };
    if args.common.json {
        report::print_json(&report)
    } else {
        files::print(&for_person(&report, args.proofs.explain))
    }?;
    saving.map(|()| match result {
        Ruling::Accepted => Exit::Success,
        Ruling::Unknown => Exit::Unknown,
        Ruling::Rejected => Exit::Refuted,
    })
}

pub fn judge_all<'a>(
    input: &Input,
    entries: impl Iterator<Item = (&'a String, Claimed)>,
    registry: &Registry,
    solver: &str,
    wants_queries: bool,
    limits: Limits,
) -> Result<Vec<Result<Support, Stop>>, Error> {
    registry.solver(solver)?;
    let solvers = &registry.kernel_solvers(|name| name != solver);
    let questions: BTreeMap<_, _> = input.properties().map(|question| (&question.1.name, question)).collect();
    let mut pool = Pool::new(limits);
    let tickets = entries.map(|(name, claimed)| {
        let task = *questions.get(name)?;
        Some(pool.submit(format!("checking {name}"), 1, move || {
            let time = limits.time_left();
            Job::Judge(Trial { task, claimed, solvers: solvers.clone(), states: None, time, wants_queries })
        }))
    });
    let tickets = tickets.collect_vec();
    let mut finished: BTreeMap<_, _> = std::iter::from_fn(|| pool.next()).collect();
    let judged = tickets.into_iter().map(|ticket| {
        match ticket.and_then(|ticket| finished.remove(&ticket)).map(|job| job.outcome) {
            Some(Ok(Outcome::Judged(judgement))) => Ok(Support::Checked(judgement)),
            Some(Ok(_)) => Err(Stop::new(Status::Crashed, "the worker answered another question")),
            Some(Err(stop)) => Err(stop),
            None => Err(Stop::new(Status::Rejected, "the model has no such property")),
        }
    });
    Ok(judged.collect())
}

impl Entry {
    fn new(name: String, judged: Result<Support, Stop>) -> Entry {
        match judged {
            Ok(support) => {
                let verdict = Verdict::of(&support.claimed().evidence);
                Entry {
                    name,
                    result: Ruling::Accepted,
                    verdict,
                    reason: None,
                    evidence: Some(EvidenceReport::new(&support)),
                }
            }
            Err(stop) => {
                let result = if stop.status == Status::Rejected { Ruling::Rejected } else { Ruling::Unknown };
                Entry { name, result, verdict: Verdict::Unknown, reason: Some(stop.reason), evidence: None }
            }
        }
    }
}

fn for_person(report: &Report, explain: bool) -> String {
    let rows = report.properties.iter().map(|entry| match (&entry.evidence, entry.result) {
        (Some(evidence), _) => {
            vec!["accepted".into(), entry.name.clone(), text::verdict(entry.verdict).into(), text::summary(evidence)]
        }
        (None, result) => {
            let result = if result == Ruling::Rejected { "rejected" } else { "unknown" };
            vec![result.into(), entry.name.clone(), entry.reason.clone().unwrap_or_default()]
        }
    });
    let details = report
        .properties
        .iter()
        .filter_map(|entry| Some(text::details(&entry.name, entry.evidence.as_ref()?, explain)));
    text::table(&rows.collect_vec()) + &details.collect::<String>()
}
