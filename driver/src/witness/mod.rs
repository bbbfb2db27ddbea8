//! Accepted evidence, retold in the source's own terms.

mod covers;
mod inductions;
mod invariants;
mod naming;
mod sequents;
mod story;

use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Model, Op, Scope, Span, Task, TermId, Terms, text};

pub use self::sequents::Derivation;
use self::story::story;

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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawned {
    pub thread: String,
    pub arguments: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl Lemma {
    fn new(model: &Model, span: Span, at: String, formula: String) -> Lemma {
        let (file, line) = place(model, span);
        Lemma { file, line, at, formula }
    }
}

impl Witness {
    /// The kernel must have accepted the evidence for this task.
    pub fn of(task: &Task, evidence: &Evidence) -> Option<Witness> {
        match evidence {
            Evidence::Trace(trace) => story(task, trace, None).map(Witness::Run),
            Evidence::Lasso { trace, loop_start } => story(task, trace, Some(*loop_start)).map(Witness::Run),
            Evidence::Invariant(proof) => Some(Witness::Proof(invariants::lemmas(&task.model, proof))),
            Evidence::Sequents(proof) => Some(Witness::Sequents(Derivation::of(task, proof))),
            Evidence::DeltaProof(proof) => Some(Witness::Proof(inductions::lemmas(task, proof))),
            Evidence::Cover(cover) => Some(Witness::Proof(covers::lemmas(&task.model, cover))),
            Evidence::Exhaustion { .. } => None,
        }
    }
}

pub fn place(model: &Model, span: Span) -> (Option<String>, Option<u32>) {
    model.files.get(span.file as usize).cloned().zip((span.line > 0).then_some(span.line)).unzip()
}

fn formula(terms: &Terms, term: TermId) -> String {
    let names = |op: &Op| match op {
        Op::Var(Scope::Entry, var) => Some(format!("old({})", terms.variable(*var).name)),
        Op::Var(_, var) => Some(terms.variable(*var).name.clone()),
        _ => None,
    };
    text::infix(terms, term, &names)
}
