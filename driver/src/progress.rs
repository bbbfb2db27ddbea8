//! One line on a terminal that says what is running. Nothing in a pipe, and nothing for quick work.

use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use crate::worker::Counts;

const QUIET_TIME: Duration = Duration::from_millis(500);

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Progress {
        let style = ProgressStyle::with_template("{elapsed:>4} {wide_msg}").expect("the template is well formed");
        Progress(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn show<'a>(&self, running: impl Iterator<Item = (&'a str, &'a Counts)>) {
        if !self.0.is_hidden() && self.0.elapsed() > QUIET_TIME {
            let describe =
                |(title, counts)| how_far(counts).map_or(String::from(title), |far| format!("{title}: {far}"));
            self.0.set_message(running.map(describe).join(" | "));
        }
    }
}

/// A backend's first few counts, such as `1,200 states, 3,400 transitions`.
pub fn how_far(counts: &Counts) -> Option<String> {
    let parts = counts.iter().take(3).map(|(name, count)| format!("{} {}", HumanCount(*count), name.replace('_', " ")));
    Some(parts.format(", ").to_string()).filter(|text| !text.is_empty())
}
