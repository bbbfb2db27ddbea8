//! Reports for a person.

pub(crate) mod fold;

use indicatif::HumanCount;
use itertools::Itertools;
use tribunal_engine::Verdict;
use tribunal_protocol::Status;
use tribunal_protocol::witness::{Change, Told, Transfer, Verb};

use self::fold::Row;
use crate::{EvidenceReport, PropertyReport, Report, RunReport, chart, trees};

/// For the steps of a run, and for those of a stem or a loop.
const MAX_ROWS: (usize, usize) = (24, 14);
const MAX_CELL_CHARS: usize = 56;
const MAX_STATE_CHARS: usize = 240;

/// Lines of left-aligned columns. A row's last cell does not widen its column.
pub fn table(rows: &[Vec<String>]) -> String {
    columns(rows, Vec::new())
}

/// A table whose columns are at least this wide.
pub fn columns(rows: &[Vec<String>], mut widths: Vec<usize>) -> String {
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate().take(row.len().saturating_sub(1))) {
        widths.resize(widths.len().max(column + 1), 0);
        widths[column] = widths[column].max(cell.chars().count());
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().filter(|(column, _)| column + 1 == row.len() || widths[*column] > 0);
        let line = cells
            .map(|(column, cell)| format!("{cell:<0$}", widths.get(column).map_or(0, |width| *width.min(&999))))
            .join("  ");
        // A model's text must not steer the terminal.
        line.trim_end().replace(char::is_control, " ") + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Holds => "holds",
        Verdict::Unknown => "unknown",
        Verdict::Violated => "violated",
    }
}

pub fn status(status: Status) -> String {
    format!("{status:?}").to_lowercase()
}

pub fn check(report: &Report, explain: bool) -> String {
    table(&verdict_rows(report)) + &remarks(report, explain)
}

/// One for each property.
pub fn verdict_rows(report: &Report) -> Vec<Vec<String>> {
    let rows = report.properties.iter().map(|property| {
        let mut own = report.runs_of(&property.name).iter();
        verdict_row(property, own.find(|run| run.is_decisive() && Some(&run.backend) == property.backend.as_ref()))
    });
    rows.collect()
}

pub fn verdict_row(property: &PropertyReport, winner: Option<&RunReport>) -> Vec<String> {
    let mut row = vec![verdict(property.verdict).into(), property.name.clone()];
    match winner.zip(property.evidence.as_ref()) {
        Some((run, evidence)) => {
            let finder = format!("{}{}", run.backend, if run.is_cached() { " (cached)" } else { "" });
            row.extend([finder, format!("{:.2} s", run.seconds), summary(evidence)])
        }
        None => row.extend(property.reason.clone()),
    }
    row
}

/// What follows the verdicts: notes, warnings, counterexamples and advice.
pub fn remarks(report: &Report, explain: bool) -> String {
    let mut text = String::new();
    let paragraph = |line: String| table(&[vec![], vec![line]]);
    for property @ PropertyReport { name, notes, .. } in &report.properties {
        if !notes.is_empty() {
            text += &paragraph(format!("Notes on {name}:"));
            text += &table(&notes.iter().map(|note| vec![format!("  {note}")]).collect_vec());
        }
        let Some(evidence) = &property.evidence else { continue };
        text.extend(
            property.vacuous_because.iter().map(|why| paragraph(format!("warning: {name} holds vacuously: {why}"))),
        );
        text.extend(property.cut_short.iter().map(|how| paragraph(format!("warning: {name} holds, but {how}"))));
        if property.same_as.is_none() {
            text += &details(name, evidence, explain);
            text.extend(report.runs_of(name).iter().filter(|_| explain).filter_map(trees::text));
            text.extend(report.faults(name).map(|fault| paragraph(format!("warning: {fault}"))));
        }
    }
    let undecided = report.properties.iter().filter(|it| it.verdict == Verdict::Unknown && !it.vacuous);
    let runs = undecided.flat_map(|property| report.runs_of(&property.name));
    let advice = runs.filter_map(|run| advice(run.status)).unique().join(", or ");
    if advice.is_empty() { text } else { format!("{text}\nTry {advice}.\n") }
}

pub fn advice(status: Status) -> Option<&'static str> {
    match status {
        Status::Timeout => Some("a longer --timeout"),
        Status::Memout => Some("more --memory"),
        Status::Unknown => Some("another --backend, --solver or --seed"),
        Status::Unsupported => Some("`tribunal properties` to see which backends apply"),
        Status::Crashed | Status::Rejected => Some("--verbose to see the plugin's log"),
        Status::Holds | Status::Violated | Status::Cancelled => None,
    }
}

/// What the evidence is and how far it was checked.
pub fn summary(evidence: &EvidenceReport) -> String {
    let counted = |count: u64, unit| format!(" of {} {unit}{}", HumanCount(count), if count == 1 { "" } else { "s" });
    let size = evidence.states.map(|states| counted(states, "state"));
    let size = size.or(evidence.derivation.as_ref().map(|proof| counted(proof.sequents as u64, "sequent")));
    let size = size.or(evidence.steps.as_ref().map(|steps| counted(steps.len() as u64, "step"))).unwrap_or_default();
    let listed = |preface, names: &[String]| {
        if names.is_empty() { String::new() } else { format!("{preface} {}", names.join(" and ")) }
    };
    let check = match &evidence.unchecked_because {
        Some(reason) => format!("not checked: {reason}"),
        None => {
            format!("checked{}{}", listed(" with", &evidence.solvers), listed(", trusting", &evidence.trusted_passes))
        }
    };
    format!("{}{size}, {check}", evidence.kind)
}

/// The counterexample and, with `explain`, the proof.
pub fn details(name: &str, evidence: &EvidenceReport, explain: bool) -> String {
    let (heading, rows) = match (&evidence.steps, &evidence.invariants) {
        (Some(steps), _) => (format!("{name} is violated by this run:"), run(evidence, steps, explain)),
        _ if explain && let Some(proof) = &evidence.derivation => {
            let heading = if proof.lines.is_empty() { "a proof too long to show." } else { "this proof:" };
            (format!("{name} has {heading}"), proof.lines.iter().map(|line| vec![line.clone()]).collect())
        }
        (_, Some(lemmas)) if explain && lemmas.is_empty() => (format!("{name} needs no invariant."), Vec::new()),
        (_, Some(lemmas)) if explain => {
            let rows = lemmas
                .iter()
                .map(|lemma| vec![place(&lemma.file, lemma.line), lemma.at.clone(), lemma.formula.clone()]);
            (format!("{name} follows from these invariants:"), rows.collect())
        }
        _ => return String::new(),
    };
    let chart = chart::lines(evidence.steps.as_deref().unwrap_or_default(), explain);
    table(&[vec![], vec![heading]])
        + &table(&rows).lines().map(|line| format!("  {line}\n")).collect::<String>()
        + &table(&chart.into_iter().map(|line| vec![line]).collect_vec())
}

fn run(evidence: &EvidenceReport, steps: &[Told], whole: bool) -> Vec<Vec<String>> {
    let fit = |text: String, limit| if whole { text } else { clipped(text, limit) };
    let has_threads = steps.iter().flat_map(|step| &step.threads).unique().nth(1).is_some()
        || steps.iter().any(|step| !step.spawned.is_empty())
        || evidence.loop_start.is_some();
    let row = |index: usize| {
        let step = &steps[index];
        let threads = if has_threads { step.threads.join(", ") } else { String::new() };
        let threads = step.actor.clone().unwrap_or(threads);
        let (action, changed) = (fit(step.action.clone(), MAX_CELL_CHARS), fit(effects(step), MAX_STATE_CHARS));
        vec![(index + 1).to_string(), place(&step.file, step.line), threads, action, changed]
    };
    let loop_start = evidence.loop_start.unwrap_or(steps.len());
    let room = if loop_start < steps.len() { MAX_ROWS.1 } else { MAX_ROWS.0 };
    let mut advice = Some(" (--explain shows them)");
    let mut stretch = |from: usize, to: usize| {
        let rows = fold::rows(steps, from..to, if whole { usize::MAX } else { room }).into_iter().map(|it| match it {
            Row::Step(index) => row(index),
            Row::Gap(count) => {
                vec![format!("... {} more steps{}", HumanCount(count as u64), advice.take().unwrap_or(""))]
            }
        });
        rows.collect_vec()
    };
    let initial = evidence.initial.iter().filter(|initial| !initial.is_empty());
    let mut rows =
        initial.map(|initial| vec![format!("start: {}", fit(changes(initial), MAX_STATE_CHARS))]).collect_vec();
    let branch = |(index, text): super::calls::Row| match index {
        Some(index) => {
            let step = &steps[index];
            vec![
                (index + 1).to_string(),
                place(&step.file, step.line),
                text,
                fit(changes(&step.changes), MAX_STATE_CHARS),
            ]
        }
        None => vec![String::new(), String::new(), text],
    };
    let tree = super::calls::tree(steps, whole).map(|tree| tree.into_iter().map(branch).collect());
    rows.extend(tree.unwrap_or_else(|| stretch(0, loop_start)));
    if loop_start < steps.len() {
        rows.push(vec!["loop:".into()]);
        rows.extend(stretch(loop_start, steps.len()));
    }
    rows.extend(last_state(evidence).map(|state| vec![format!("end: {}", fit(state, MAX_STATE_CHARS))]));
    rows.extend(evidence.ending.iter().map(|ending| vec![fit(ending.clone(), 2 * MAX_STATE_CHARS)]));
    rows
}

/// Unless it says nothing that the start does not.
pub fn last_state(evidence: &EvidenceReport) -> Option<String> {
    let is_new = |change: &Change| !evidence.initial.iter().flatten().contains(change);
    evidence.last.as_deref().filter(|last| last.iter().any(is_new)).map(changes)
}

pub fn place(file: &Option<String>, line: Option<u32>) -> String {
    file.as_ref().zip(line).map(|(file, line)| format!("{file}:{line}")).unwrap_or_default()
}

pub fn effects(step: &Told) -> String {
    let mut spawned = step.spawned.iter().map(|new| match &new.arguments[..] {
        [] => new.thread.clone(),
        arguments => format!("{}({})", new.thread, arguments.join(", ")),
    });
    let is_exchange = step.actor.is_some() && !step.transfers.is_empty();
    let starts = (!step.spawned.is_empty() && !is_exchange).then(|| format!("starts {}", spawned.join(", ")));
    // A long value that was received is not told again as that of the name that took it.
    let is_told = |change: &&Change| {
        let is_message =
            |it: &Transfer| it.verb == Verb::Receives && it.value == change.value && it.value.contains(',');
        step.transfers.iter().any(|transfer| transfer.place == change.variable || is_message(transfer))
    };
    let changed = step.changes.iter().filter(|change| !is_told(change)).cloned().collect_vec();
    let picked = step.choices.iter().filter(|choice| !step.changes.contains(choice)).cloned().collect_vec();
    let picks = (!picked.is_empty()).then(|| format!("picks {}", changes(&picked)));
    let (before, after): (Vec<_>, Vec<_>) = step.transfers.iter().partition(|transfer| transfer.verb == Verb::Receives);
    let parts = picks.into_iter().chain(before.into_iter().map(transfer)).chain([changes(&changed)]);
    parts.chain(after.into_iter().map(transfer)).chain(starts).filter(|part| !part.is_empty()).join("; ")
}

fn transfer(Transfer { verb, value, place }: &Transfer) -> String {
    match verb {
        Verb::Sends => format!("sends {value} to {place}"),
        Verb::Receives => format!("receives {value} from {place}"),
        Verb::Adds => format!("adds {value} to {place}"),
        Verb::Removes => format!("removes {value} from {place}"),
    }
}

pub fn changes(changes: &[Change]) -> String {
    changes.iter().map(|change| format!("{} = {}", change.variable, change.value)).join(", ")
}

pub fn clipped(text: String, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
