//! A run as a message sequence chart: a lifeline for each thread, an arrow for each step that
//! several take together, and a dotted arrow for each spawn.

mod parties;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use indicatif::HumanCount;
use itertools::Itertools;
use tribunal_protocol::witness::Told;

use super::text::clipped;

/// How many events are shown at each end of a long chart.
const EVENTS_AT_EACH_END: usize = 8;
/// The most lifelines side by side, in a short report and in a whole one.
const MAX_LANES: (usize, usize) = (10, 100);
const LANE_CHARS: std::ops::RangeInclusive<usize> = 12..=24;
const MAX_ACTION_CHARS: usize = 48;

/// Nothing, for a run in which no threads meet and none is spawned.
pub fn lines(steps: &[Told], whole: bool) -> Vec<String> {
    let body = parties::lines(steps).unwrap_or_else(|| of_threads(steps, whole));
    let heading = [String::new(), "As a message sequence chart:".into()];
    heading.into_iter().filter(|_| !body.is_empty()).chain(body.clone()).collect()
}

fn of_threads(steps: &[Told], whole: bool) -> Vec<String> {
    let interactions = || steps.iter().filter(|step| step.threads.len() > 1 || !step.spawned.is_empty());
    let spawned: BTreeSet<&str> = interactions().flat_map(|step| &step.spawned).map(|new| &*new.thread).collect();
    let movers = interactions().flat_map(|step| &step.threads).map(String::as_str);
    let initial = movers.filter(|thread| !spawned.contains(thread)).unique().collect_vec();
    let drawn: BTreeSet<&str> = initial.iter().copied().chain(spawned).collect();
    let Some(longest) = drawn.iter().map(|thread| thread.chars().count()).max() else { return Vec::new() };
    let is_event = |step: &Told| {
        step.threads.len() > 1 || !step.spawned.is_empty() || step.ended.iter().any(|it| drawn.contains(&**it))
    };
    let events = (1..).zip(steps).filter(|(_, step)| is_event(step)).collect_vec();
    let mut chart = Chart {
        lanes: initial.into_iter().map(Some).collect(),
        width: (longest + 4).clamp(*LANE_CHARS.start(), *LANE_CHARS.end()),
        max_lanes: if whole { MAX_LANES.1 } else { MAX_LANES.0 },
        rows: Vec::new(),
    };
    match chart.draw(&events, whole) {
        Some(()) => chart.finish(),
        None => vec![format!("  left out, since it has more than {} threads side by side", chart.max_lanes)],
    }
}

struct Chart<'a> {
    /// The thread that each lane now shows. A spawned thread may take the lane of one that has ended.
    lanes: Vec<Option<&'a str>>,
    width: usize,
    max_lanes: usize,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    cells: Vec<char>,
    /// The step that it draws, with its number.
    step: Option<(usize, &'a Told)>,
}

impl Row<'_> {
    fn write(&mut self, start: usize, text: &str) {
        let end = start + text.chars().count();
        self.cells.resize(self.cells.len().max(end), ' ');
        self.cells.splice(start..end, text.chars());
    }

    /// Joins the columns with a line that passes under the lifelines.
    fn join(&mut self, columns: impl Iterator<Item = usize>, stroke: char) {
        let Some((left, right)) = columns.minmax().into_option() else { return };
        self.cells.resize(self.cells.len().max(right), ' ');
        self.cells[left..right].iter_mut().filter(|cell| **cell == ' ').for_each(|cell| *cell = stroke);
    }
}

impl<'a> Chart<'a> {
    /// `None` if it takes too many lanes.
    fn draw(&mut self, events: &[(usize, &'a Told)], whole: bool) -> Option<()> {
        let is_long = !whole && events.len() > 2 * EVENTS_AT_EACH_END + 2;
        let skipped = if is_long { EVENTS_AT_EACH_END..events.len() - EVENTS_AT_EACH_END } else { 0..0 };
        (self.lanes.len() <= self.max_lanes).then(|| self.heading())?;
        for (index, (number, step)) in events.iter().enumerate() {
            let first = self.rows.len();
            self.event(step)?;
            self.rows[first].step = Some((*number, step));
            if skipped.contains(&index) {
                self.rows.truncate(first);
            }
            if index + 1 == skipped.end {
                let gap = format!("... {} more", HumanCount(skipped.len() as u64));
                self.rows.push(Row { cells: gap.chars().collect(), step: None });
                self.heading();
            }
        }
        self.rows.push(self.lifelines());
        Some(())
    }

    fn heading(&mut self) {
        let mut row = self.lifelines();
        for (lane, thread) in self.lanes.iter().enumerate() {
            row.write(lane * self.width, &self.title(thread.unwrap_or_default()));
        }
        self.rows.push(row);
    }

    /// A long name keeps its end, which has the thread's number.
    fn title(&self, thread: &str) -> String {
        let excess = thread.chars().count().saturating_sub(self.width - 4);
        if excess == 0 { thread.into() } else { "~".chars().chain(thread.chars().skip(excess + 1)).collect() }
    }

    fn lifelines(&self) -> Row<'a> {
        let mut row = Row { cells: Vec::new(), step: None };
        self.lanes.iter().positions(Option::is_some).for_each(|lane| row.write(lane * self.width, "|"));
        row
    }

    fn event(&mut self, step: &'a Told) -> Option<()> {
        let lane_of = |thread: &String| self.lanes.iter().position(|shown| *shown == Some(thread));
        let [movers, ended] =
            [&step.threads, &step.ended].map(|threads| threads.iter().filter_map(lane_of).collect_vec());
        if movers.len() > 1 || !ended.is_empty() || step.spawned.is_empty() {
            self.rows.push(self.meeting(step, &movers, &ended));
        }
        ended.iter().for_each(|lane| self.lanes[*lane] = None);
        let mut places = Vec::new();
        for new in &step.spawned {
            let lane = ended.get(places.len()).copied().or_else(|| self.lanes.iter().position(Option::is_none));
            let lane = lane.unwrap_or(self.lanes.len());
            (lane < self.max_lanes).then(|| self.lanes.resize(self.lanes.len().max(lane + 1), None))?;
            self.lanes[lane] = Some(&new.thread);
            places.push(lane);
        }
        if !places.is_empty() {
            self.rows.push(self.spawning(movers.last().copied(), &places, ended.len()));
        }
        Some(())
    }

    /// Arrows from the first mover to the others, labelled with what those learn.
    fn meeting(&self, step: &Told, movers: &[usize], ended: &[usize]) -> Row<'a> {
        let (mut row, columns) = (self.lifelines(), movers.iter().map(|lane| lane * self.width).collect_vec());
        row.join(columns.iter().copied(), '-');
        for (&column, thread) in columns.iter().zip(&step.threads).skip(1) {
            let prefix = format!("{thread}.");
            let mut learnt = step
                .changes
                .iter()
                .filter_map(|change| Some(format!("{} = {}", change.variable.strip_prefix(&prefix)?, change.value)));
            let room = if columns.len() == 2 { column.abs_diff(columns[0]) } else { self.width };
            let label = Some(learnt.join(", ")).filter(|label| !label.is_empty() && label.chars().count() + 4 <= room);
            let label = label.map(|label| format!(" {label} ")).unwrap_or_default();
            if column > columns[0] {
                row.write(column - 1 - label.chars().count(), &format!("{label}>"));
            } else {
                row.write(column + 1, &format!("<{label}"));
            }
        }
        movers.iter().for_each(|lane| row.write(lane * self.width, if ended.contains(lane) { "x" } else { "o" }));
        row
    }

    /// The first `inherited` of the new threads continue the lanes of those that ended.
    fn spawning(&self, parent: Option<usize>, places: &[usize], inherited: usize) -> Row<'a> {
        let mut row = self.lifelines();
        if let Some(parent) = parent.filter(|_| places.len() > inherited) {
            row.join(places[inherited..].iter().chain([&parent]).map(|lane| lane * self.width), '.');
            row.write(parent * self.width, "o");
        }
        for (index, &lane) in places.iter().enumerate() {
            let (column, title) = (lane * self.width, self.title(self.lanes[lane].unwrap_or_default()));
            match parent.filter(|_| index >= inherited) {
                Some(parent) if parent < lane => row.write(column - 2, &format!("> {title} ")),
                Some(_) => row.write(column, &format!("{title} <")),
                None => row.write(column, &format!("{title} ")),
            }
        }
        row
    }

    fn finish(&self) -> Vec<String> {
        let numbers = self.rows.iter().filter_map(|row| row.step).map(|(number, _)| number);
        let (digits, span) = (numbers.max().unwrap_or_default().to_string().len(), self.lanes.len() * self.width);
        let line = |row: &Row| {
            let (number, action) =
                row.step.map(|(number, step)| (number.to_string(), step.action.clone())).unwrap_or_default();
            format!(
                "  {number:<digits$}  {:<span$}{}",
                String::from_iter(&row.cells),
                clipped(action, MAX_ACTION_CHARS)
            )
        };
        self.rows.iter().map(line).collect()
    }
}
