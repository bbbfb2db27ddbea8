//! A run as a call tree: each step is indented by the calls that are open around it.

use itertools::Itertools;

use crate::witness::Told;

/// A longer tree loses its transfers, then the insides of finished calls, then its middle.
const MAX_ROWS: usize = 32;
const MAX_INDENT: usize = 24;

/// A step's position and its text, or with no position a remark.
pub type Row = (Option<usize>, String);

/// `None` unless the steps record the depth of the stack.
pub fn tree(steps: &[Told], whole: bool) -> Option<Vec<Row>> {
    let depths: Vec<usize> = [Some(1)].into_iter().chain(steps.iter().map(|step| step.depth)).collect::<Option<_>>()?;
    let row = |index: usize| {
        let indent = "| ".repeat(depths[index].saturating_sub(1).min(MAX_INDENT));
        (Some(index), indent + &steps[index].action)
    };
    let fits = |shown: &[usize]| whole || shown.len() <= MAX_ROWS;
    let mut shown = (0..steps.len()).collect_vec();
    if !fits(&shown) {
        shown.retain(|index| depths[*index] != depths[index + 1] || index + 1 == steps.len());
    }
    if !fits(&shown) {
        // A frame that is open at the end is one that the stack never again gets below.
        let mut lowest = depths.clone();
        (0..steps.len()).rev().for_each(|index| lowest[index] = lowest[index].min(lowest[index + 1]));
        shown.retain(|index| depths[*index].min(depths[index + 1]) == lowest[*index]);
    }
    let mut rows = if fits(&shown) {
        shown.iter().copied().map(row).collect_vec()
    } else {
        shown.drain(MAX_ROWS / 2..shown.len() - MAX_ROWS / 2);
        let (first, last) = shown.split_at(MAX_ROWS / 2);
        first.iter().copied().map(row).chain([(None, "...".into())]).chain(last.iter().copied().map(row)).collect()
    };
    if shown.len() < steps.len() {
        rows.insert(0, (None, format!("({} of {} steps; --explain shows them all)", shown.len(), steps.len())));
    }
    Some(rows)
}
