//! An invariant proof, retold as its formulas.

use itertools::Itertools;
use tribunal_ir::evidence::{Invariant, Ranking};
use tribunal_ir::logic::watch::watch;
use tribunal_ir::{Model, Task};
use tribunal_protocol::witness::Lemma;

use super::formula;

pub fn lemmas(model: &Model, proof: &Invariant) -> Vec<Lemma> {
    let lemma = |span, at, term| Lemma::new(model, span, at, formula(model, &proof.terms, term));
    let at_locations = proof.locations.iter().map(|(id, term)| {
        let location = &model.locations[*id];
        lemma(location.span, format!("at {}", location.name), *term)
    });
    let of_procedures = proof.summaries.iter().flat_map(|summary| {
        let procedure = &model.procedures[summary.procedure];
        let parts = [("is called", Some(summary.requires)), ("returns", summary.returns), ("throws", summary.throws)];
        parts
            .into_iter()
            .filter_map(|(event, term)| Some(lemma(procedure.span, format!("when {} {event}", procedure.name), term?)))
    });
    at_locations.chain(of_procedures).filter(|lemma| lemma.formula != "true").collect()
}

/// The measures of each head that is visited twice, and then the invariants that they rest on.
pub fn of_ranking(task: &Task, proof: &Ranking) -> Option<Vec<Lemma>> {
    let model = watch(task, &proof.terms, &proof.heads).ok()?.model;
    let measures = proof.heads.iter().map(|head| {
        let (location, mut measures) =
            (&model.locations[head.at], head.measures.iter().map(|it| formula(&model, &proof.terms, *it)));
        let text = match (measures.join(", "), head.slack) {
            (none, slack) if none.is_empty() => format!("comes back at most {slack} times"),
            (measures, 0) => format!("decreases {measures}"),
            (measures, slack) => format!("decreases {measures}, but for at most {slack} rounds"),
        };
        Lemma::new(&model, location.span, format!("at {}", location.name), text)
    });
    Some(measures.chain(lemmas(&model, &proof.invariant)).collect())
}
