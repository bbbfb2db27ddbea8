//! A delta-proof, retold as the lemmas, contracts, invariants and measures that it rests on.

use itertools::Itertools;
use tribunal_ir::evidence::{DeltaProof, Inference};
use tribunal_ir::{Claim, Span, Task};
use tribunal_protocol::witness::Lemma;

use super::formula;

/// The kernel must have accepted the proof.
pub fn lemmas(task: &Task, proof: &DeltaProof) -> Vec<Lemma> {
    let model = &task.model;
    let mut rows: Vec<(Span, String, String)> = Vec::new();
    if let Claim::Delta { lemmas, .. } = &task.property.claim {
        let used = proof.lemmas.iter().map(|position| &lemmas[*position]);
        rows.extend(
            used.map(|lemma| (lemma.span, format!("lemma {}", lemma.name), formula(model, &model.terms, lemma.term))),
        );
    }
    for derivation in &proof.derivations {
        if let Some((id, position)) = derivation.contract {
            let procedure = &model.procedures[id];
            let name = &procedure.contracts[position].name;
            rows.push((procedure.span, format!("when {} is called", procedure.name), format!("delta {name}")));
        }
        for inference in &derivation.inferences {
            let Inference::Induct { induction, .. } = inference else { continue };
            let location = &model.locations[induction.at];
            let invariants = induction.invariants.iter().map(|term| formula(model, &proof.terms, *term));
            let measure = induction.measure.map(|term| format!("decreases {}", formula(model, &proof.terms, term)));
            rows.extend(invariants.chain(measure).map(|text| (location.span, format!("at {}", location.name), text)));
        }
    }
    rows.into_iter().unique().map(|(span, at, text)| Lemma::new(model, span, at, text)).collect()
}
