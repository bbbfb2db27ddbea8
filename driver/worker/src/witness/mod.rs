//! Accepted evidence, retold in the source's own terms.

mod covers;
mod inductions;
mod invariants;
mod naming;
mod run;
mod sequents;

use tribunal_ir::evidence::Evidence;
use tribunal_ir::narration::Narration;
use tribunal_ir::{Model, Task, TermId, Terms, text};
use tribunal_protocol::witness::{Story, Witness};

use self::run::story;

/// The kernel must have accepted the evidence for this task.
pub fn witness(task: &Task, narration: &Narration, evidence: &Evidence) -> Option<Witness> {
    match evidence {
        Evidence::Trace(trace) => story(task, narration, trace, None).map(Witness::Run),
        Evidence::Lasso { trace, loop_start } => story(task, narration, trace, Some(*loop_start)).map(Witness::Run),
        Evidence::Invariant(proof) => Some(Witness::Proof(invariants::lemmas(&task.model, proof))),
        Evidence::Ranking(proof) => invariants::of_ranking(task, proof).map(Witness::Proof),
        Evidence::Recurrence(proof) => {
            let set = formula(&task.model, &proof.terms, proof.set);
            let ending = format!("the loop can go round for ever, since it keeps `{set}` true");
            story(task, narration, &proof.trace, Some(proof.loop_start)).map(|it| Witness::Run(Story { ending, ..it }))
        }
        Evidence::Sequents(proof) => Some(Witness::Sequents(sequents::derivation(task, proof))),
        Evidence::DeltaProof(proof) => Some(Witness::Proof(inductions::lemmas(task, proof))),
        Evidence::Cover(cover) => Some(Witness::Proof(covers::lemmas(&task.model, cover))),
        Evidence::Exhaustion { .. } | Evidence::States(_) => None,
    }
}

/// In C, if the model comes from a file of C.
fn formula(model: &Model, terms: &Terms, term: TermId) -> String {
    let is_c = model.files.first().is_some_and(|file| file.ends_with(".c") || file.ends_with(".i"));
    (if is_c { text::c_expression } else { text::infix })(terms, term, &|op| text::declared_name(terms, op))
}
