//! The chart of a run whose steps name their parties: a lifeline for each, and an arrow for each message.

use itertools::Itertools;
use tribunal_protocol::witness::{Told, Verb};

use super::{LANE_CHARS, MAX_LANES, Row};

/// `None` unless some party sends or receives, and there are few enough.
pub fn lines(steps: &[Told]) -> Option<Vec<String>> {
    let arrows = (1..).zip(steps).flat_map(|(number, step)| {
        step.transfers.iter().filter_map(move |transfer| {
            let (party, other) = (step.actor.as_deref()?, &*transfer.place);
            let (from, to) = if transfer.verb == Verb::Receives { (other, party) } else { (party, other) };
            Some((number, from, to, &transfer.value))
        })
    });
    let arrows = arrows.collect_vec();
    let lanes = arrows.iter().flat_map(|arrow| [arrow.1, arrow.2]).unique().collect_vec();
    let longest = lanes.iter().map(|lane| lane.chars().count()).max().filter(|_| lanes.len() <= MAX_LANES.0)?;
    let (width, digits) = ((longest + 4).max(*LANE_CHARS.start()), steps.len().to_string().len());
    let column = |party| lanes.iter().position(|lane| *lane == party).unwrap_or(0) * width;
    let row = |marks: &[&str]| {
        let mut row = Row { cells: Vec::new(), step: None };
        marks.iter().enumerate().for_each(|(lane, mark)| row.write(lane * width, mark));
        row
    };
    let line = |number: &str, row: Row, text: &str| {
        format!("  {number:<digits$}  {:<1$}{text}", String::from_iter(row.cells), (lanes.len() - 1) * width + 4)
    };
    let drawn = arrows.iter().map(|&(number, from, to, message)| {
        let (mut row, from, to) = (row(&vec!["|"; lanes.len()]), column(from), column(to));
        row.join([from, to].into_iter(), '-');
        row.write(from, "o");
        if from < to {
            row.write(to - 1, ">")
        } else {
            row.write(to + 1, "<")
        }
        line(&number.to_string(), row, message)
    });
    Some([line("", row(&lanes), "")].into_iter().chain(drawn).collect())
}
