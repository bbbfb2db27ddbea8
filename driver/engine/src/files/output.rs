//! The files that a user asks for. Each replaces only an earlier one of its kind, so that a slip
//! such as `--html *.imp` costs nothing.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{cannot_write, file_behind, write};
use crate::error::Error;
use crate::frontends;

const OPENING_BYTES: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Evidence,
    Queries,
    Junit,
    Sarif,
    Markdown,
    Csv,
    Html,
    Tree,
    Harness,
    /// A suite's results file, or any other of Tribunal's JSON documents.
    Results,
}

impl Output {
    pub fn write(self, path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
        self.check(path).and_then(|()| write(path, content.as_ref()))
    }

    /// Refuses a path that holds something else.
    pub fn check(self, path: &Path) -> Result<(), Error> {
        if path.is_dir() {
            return Err(cannot_write(path, "it is a folder"));
        }
        let Some(file) = file_behind(path).filter(|file| file.exists()) else { return Ok(()) };
        let mut opening = Vec::new();
        let read = File::open(&file).and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut opening));
        read.map_err(|error| cannot_write(path, error))?;
        let is_model = frontends::of_file(&file).is_some();
        let held = match Output::beginning_with(String::from_utf8_lossy(&opening).trim_start_matches('\u{feff}')) {
            Some(kind) if kind == self => return Ok(()),
            Some(kind) => kind.description(),
            None if opening.is_empty() && (!is_model || self == Output::Queries) => return Ok(()),
            None if is_model => "a model",
            None => "something else",
        };
        let wanted = self.description();
        Err(cannot_write(path, format!("it holds {held}, and {wanted} would replace that; name another file")))
    }

    fn beginning_with(text: &str) -> Option<Output> {
        let starts = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
        let is_script = starts(&["; `", "; The proof of `"]) && text.contains("unsat.\n(set-logic ALL)\n");
        let kinds = [
            (Output::Evidence, starts(&["tribunal evidence"])),
            (Output::Queries, is_script),
            (Output::Tree, starts(&["digraph searches {"])),
            (Output::Harness, starts(&[tribunal_c::HARNESS_HEADING])),
            (Output::Junit, starts(&["<?xml"]) && text.contains("<testsuite")),
            (Output::Sarif, starts(&["{"]) && text.contains("sarif-schema")),
            (Output::Markdown, starts(&["## Tribunal: ", "## Backends on "])),
            (Output::Csv, starts(&["model,property,", "model,tool,", "property,backend,"])),
            (
                Output::Html,
                starts(&["<!DOCTYPE html>"])
                    && text.contains("content=\"default-src 'none'; style-src 'unsafe-inline';"),
            ),
            (Output::Results, starts(&["{"]) && text.contains("\"format\":")),
        ];
        kinds.into_iter().find_map(|(kind, fits)| fits.then_some(kind))
    }

    fn description(self) -> &'static str {
        match self {
            Output::Evidence => "evidence",
            Output::Queries => "a script of queries",
            Output::Junit => "a JUnit report",
            Output::Sarif => "a SARIF log",
            Output::Markdown => "a Markdown report",
            Output::Csv => "a CSV table",
            Output::Html => "an HTML page",
            Output::Tree => "a drawing of a search",
            Output::Harness => "a harness",
            Output::Results => "results",
        }
    }
}
