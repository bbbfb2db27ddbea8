//! Accepted evidence in the source's own terms, as a worker tells it and a report shows it.

use serde::{Deserialize, Serialize};
use tribunal_ir::{Model, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Witness {
    Run(Story),
    Proof(Vec<Lemma>),
    Sequents(Derivation),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Story {
    pub initial: Vec<Change>,
    pub steps: Vec<Told>,
    pub loop_start: Option<usize>,
    /// The last state.
    pub last: Vec<Change>,
    /// What is wrong with where the run ends.
    pub ending: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Told {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub threads: Vec<String>,
    pub action: String,
    pub changes: Vec<Change>,
    /// How many frames the stack has after the step, for a property about calls.
    pub depth: Option<usize>,
    pub spawned: Vec<Spawned>,
    /// Those of `threads` that end with this step.
    pub ended: Vec<String>,
    /// The values that were picked inside the step.
    #[serde(default)]
    pub choices: Vec<Change>,
    #[serde(default)]
    pub transfers: Vec<Transfer>,
    /// Whether the failure depends on it.
    #[serde(default)]
    pub needed: bool,
    /// The party that takes it, where threads do not tell.
    #[serde(default)]
    pub actor: Option<String>,
}

/// A message that goes into or out of a channel, or an element of a set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub verb: Verb,
    pub value: String,
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Sends,
    Receives,
    Adds,
    Removes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawned {
    pub thread: String,
    pub arguments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub variable: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lemma {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Where it holds, such as `at loop` or `f returns`.
    pub at: String,
    pub formula: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Derivation {
    pub sequents: usize,
    pub lemmas: usize,
    /// Empty if the proof is too long.
    pub lines: Vec<String>,
}

impl Lemma {
    pub fn new(model: &Model, span: Span, at: String, formula: String) -> Lemma {
        let (file, line) = place(model, span);
        Lemma { file, line, at, formula }
    }
}

pub fn place(model: &Model, span: Span) -> (Option<String>, Option<u32>) {
    model.files.get(span.file as usize).cloned().zip((span.line > 0).then_some(span.line)).unzip()
}
