//! The result of deciding a model's properties. Its serialised form is the JSON that users script against.

mod calls;
mod chart;
pub mod html;
pub mod sources;
pub mod table;
pub mod text;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::Evidence;
use tribunal_passes::Pass;

use crate::error::{Error, Exit};
use crate::files;
use crate::portfolio::{Question, Results, Run, Support};
use crate::progress::how_far;
use crate::witness::{self, Change, Derivation, Lemma, Told, Witness};
use crate::worker::Status;

/// The version of every JSON document.
pub const FORMAT: u32 = 1;

/// Ordered so that the greatest of a model's verdicts is the model's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Unknown,
    Violated,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    format: u32,
    pub model: String,
    pub verdict: Verdict,
    pub seconds: f64,
    pub properties: Vec<PropertyReport>,
    pub runs: Vec<RunReport>,
}

#[derive(Serialize, Deserialize)]
pub struct PropertyReport {
    pub name: String,
    /// Where the property is stated.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub verdict: Verdict,
    pub backend: Option<String>,
    pub vacuous: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vacuous_because: Option<String>,
    pub reason: Option<String>,
    pub evidence: Option<EvidenceReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct EvidenceReport {
    pub kind: String,
    pub checked: bool,
    /// The solvers that the kernel asked.
    pub solvers: Vec<String>,
    pub trusted_passes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked_because: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Told>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_start: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invariants: Option<Vec<Lemma>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derivation: Option<Derivation>,
}

#[derive(Serialize, Deserialize)]
pub struct RunReport {
    pub property: String,
    pub backend: String,
    pub solver: Option<String>,
    pub route: Vec<String>,
    pub status: Status,
    pub reason: Option<String>,
    pub seconds: f64,
    pub check_seconds: f64,
    pub peak_mb: u64,
    pub stats: BTreeMap<String, u64>,
    /// In a comparison, an outline of the evidence of this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Outline>,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub kind: String,
    pub checked: bool,
    pub summary: String,
}

impl Verdict {
    pub fn of(evidence: &Evidence) -> Verdict {
        if evidence.is_proof() { Verdict::Holds } else { Verdict::Violated }
    }

    pub fn exit(self) -> Exit {
        match self {
            Verdict::Holds => Exit::Success,
            Verdict::Unknown => Exit::Unknown,
            Verdict::Violated => Exit::Refuted,
        }
    }
}

impl Report {
    pub fn new(
        model: String,
        asked: &[Question],
        results: Results,
        vacuities: Vec<Option<String>>,
        seconds: f64,
    ) -> Report {
        let Results { decisions, runs, .. } = results;
        let runs_by_property = runs.iter().into_group_map_by(|run| run.property);
        let properties = decisions.into_iter().zip(vacuities).enumerate().map(|(index, (decision, vacuity))| {
            let own_runs = runs_by_property.get(&index).map_or(&[][..], Vec::as_slice);
            let evidence = decision.as_ref().map(|decision| &decision.support.claimed().evidence);
            let verdict = evidence.map_or(Verdict::Unknown, Verdict::of);
            let (model, property) = asked[index];
            let (file, line) = witness::place(model, property.span);
            PropertyReport {
                name: property.name.clone(),
                file,
                line,
                notes: notes(&property.notes, verdict),
                verdict,
                backend: decision.as_ref().map(|decision| runs[decision.run].backend.clone()),
                vacuous: vacuity.is_some(),
                vacuous_because: vacuity,
                reason: decision.is_none().then(|| why_unknown(own_runs)),
                evidence: decision.map(|decision| EvidenceReport::new(&decision.support)),
            }
        });
        let properties = properties.collect_vec();
        let verdict = properties.iter().map(|property| property.verdict).max().unwrap_or(Verdict::Unknown);
        let runs = runs
            .into_iter()
            .sorted_by_key(|run| run.property)
            .map(|run| RunReport::new(&asked[run.property].1.name, run));
        Report { format: FORMAT, model, verdict, seconds, properties, runs: runs.collect() }
    }
}

/// A note that begins by naming a verdict is for that verdict only.
fn notes(notes: &[String], verdict: Verdict) -> Vec<String> {
    let conditions = [("if violated: ", Verdict::Violated), ("if it holds: ", Verdict::Holds)];
    let applying = notes.iter().filter_map(|note| {
        match conditions.iter().find_map(|(preface, meant)| Some((note.strip_prefix(preface)?, *meant))) {
            Some((note, meant)) => (meant == verdict).then_some(note),
            None => Some(note),
        }
    });
    applying.map(String::from).collect()
}

/// What stopped each backend and how far it got. Those that do not apply matter only if none does.
fn why_unknown(runs: &[&Run]) -> String {
    let none_applies = runs.iter().all(|run| run.status == Status::Unsupported);
    let mut reasons = runs.iter().filter(|run| none_applies || run.status != Status::Unsupported).map(|run| {
        let far = how_far(&run.counts).map(|far| format!(" (after {far})")).unwrap_or_default();
        format!("{}: {}{far}", run.backend, run.reason.as_deref().unwrap_or_default())
    });
    if runs.is_empty() { "there is no backend".into() } else { reasons.join("; ") }
}

impl EvidenceReport {
    pub fn new(support: &Support) -> EvidenceReport {
        let mut report = EvidenceReport { kind: support.claimed().evidence.kind().into(), ..EvidenceReport::default() };
        if let Evidence::Exhaustion { states } = support.claimed().evidence {
            report.states = Some(states);
        }
        let judgement = match support {
            Support::Checked(judgement) => judgement,
            Support::Unchecked(claimed, reason) => {
                return EvidenceReport {
                    trusted_passes: pass_names(&claimed.passes),
                    unchecked_because: Some(reason.clone()),
                    ..report
                };
            }
        };
        (report.checked, report.solvers) = (true, judgement.checked.solvers.clone());
        report.trusted_passes = pass_names(&judgement.checked.trusted_passes);
        match judgement.witness.clone() {
            Some(Witness::Run(story)) => {
                (report.initial, report.steps) = (Some(story.initial), Some(story.steps));
                (report.loop_start, report.ending) = (story.loop_start, Some(story.ending));
            }
            Some(Witness::Sequents(derivation)) => report.derivation = Some(derivation),
            Some(Witness::Proof(lemmas)) => report.invariants = Some(lemmas),
            None => {}
        }
        report
    }
}

impl Outline {
    pub fn new(support: &Support) -> Outline {
        let evidence = EvidenceReport::new(support);
        Outline { summary: text::summary(&evidence), checked: evidence.checked, kind: evidence.kind }
    }
}

impl RunReport {
    /// Whether it is only a new check of evidence from the cache.
    pub fn is_cached(&self) -> bool {
        self.stats.contains_key("cached")
    }

    /// Whose time this is: the backend's, with its solver if it has one.
    pub fn entrant(&self) -> String {
        if self.is_cached() {
            return "the cache".into();
        }
        self.solver.as_ref().map_or(self.backend.clone(), |solver| format!("{} with {solver}", self.backend))
    }

    pub fn is_decisive(&self) -> bool {
        matches!(self.status, Status::Holds | Status::Violated)
    }

    fn new(property: &str, run: Run) -> RunReport {
        RunReport {
            property: property.into(),
            backend: run.backend,
            solver: run.solver,
            route: pass_names(&run.route),
            status: run.status,
            reason: run.reason,
            seconds: seconds(run.time),
            check_seconds: seconds(run.check_time),
            peak_mb: run.peak_bytes.div_ceil(1 << 20),
            stats: run.counts.into_iter().collect(),
            evidence: None,
        }
    }
}

pub fn pass_names(passes: &[Pass]) -> Vec<String> {
    passes.iter().map(Pass::to_string).collect()
}

/// To the millisecond.
pub fn seconds(time: std::time::Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

pub fn print_json(document: &impl Serialize) -> Result<(), Error> {
    files::print(&(serde_json::to_string(document).map_err(|error| Error::Internal(error.to_string()))? + "\n"))
}
