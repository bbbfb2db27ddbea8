//! Accepted evidence, damaged at random and moved to altered models. The kernel may accept it there, but never
//! against the interpreter's search.

use std::collections::BTreeMap;

use fastrand::Rng;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Task, wire};
use tribunal_passes::Route;

use crate::{Case, Panel};

const SEEDS: u64 = 48;
const ALTERATIONS_TRIED: usize = 12;
const VARIANTS: usize = 12;
/// One is replaced by another of its group.
const WORDS: [&[&str]; 7] = [
    &["0", "1", "2", "3"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["+", "-"],
    &["&&", "||"],
    &["true", "false"],
    &["call", "return"],
    &["a0", "a1", "a2"],
];

/// With one line fewer, or one word changed.
fn altered(case: &Case, rng: &mut Rng) -> Case {
    let mut text = case.text.clone();
    let places = WORDS.iter().flat_map(|group| group.iter().map(move |word| (group, word)));
    let places = places.flat_map(|(group, word)| case.text.match_indices(word).map(move |place| (group, place)));
    match rng.choice(Vec::from_iter(places)).filter(|_| rng.u8(..3) > 0) {
        Some((group, (start, word))) => text.replace_range(start..start + word.len(), rng.choice(*group).unwrap()),
        None => {
            let mut lines = Vec::from_iter(case.text.split_inclusive('\n'));
            lines.remove(rng.usize(..lines.len()));
            text = lines.concat();
        }
    }
    Case { text, ..case.clone() }
}

/// The evidence, and copies with a few bytes changed that still decode.
fn variants(evidence: &Evidence, rng: &mut Rng) -> Vec<Evidence> {
    let bytes = wire::encode(&wire::V1(evidence));
    let damaged = (0..20 * VARIANTS).filter_map(|_| {
        let mut bytes = bytes.clone();
        for _ in 0..rng.u8(1..4) {
            let position = rng.usize(4..bytes.len());
            bytes[position] = bytes[position].wrapping_add_signed(rng.i8(-2..=2));
        }
        wire::decode(&bytes).map(|wire::V1(evidence)| evidence).ok()
    });
    [evidence.clone()].into_iter().chain(damaged).take(VARIANTS).collect()
}

/// A model like this one in which the search gives the other verdict.
fn opposite(panel: &Panel, case: &Case, holds: bool, rng: &mut Rng) -> Option<(Case, Task)> {
    let mut tasks = (0..ALTERATIONS_TRIED).map(|_| altered(case, rng)).filter_map(|it| Some((it.clone(), it.task()?)));
    tasks.find(|(_, task)| panel.search(task) == Some(!holds))
}

#[test]
fn no_damaged_or_moved_evidence_is_accepted_against_the_search() {
    let (panel, mut refusals) = (Panel::bundled(), BTreeMap::new());
    for seed in 0..SEEDS {
        let (case, rng) = (Case::random(seed), &mut Rng::with_seed(seed));
        let task = case.task().unwrap();
        let Some(holds) = panel.search(&task) else { continue };
        let Some(other) = opposite(&panel, &case, holds, rng) else { continue };
        let trials = [(&case, &task, holds), (&other.0, &other.1, !holds)];
        for (passes, evidence) in trials.iter().flat_map(|(_, task, _)| panel.claims(task, seed)) {
            for (case, task, holds) in trials {
                let Ok(route) = Route::apply(task.clone(), &passes) else { continue };
                for variant in variants(&evidence, rng).into_iter().filter(|variant| variant.is_proof() != holds) {
                    *refusals.entry(variant.kind()).or_insert(0) += 1;
                    assert!(!panel.accepts(&route, variant.clone(), seed), "seed {seed}: {variant:?}\n{}", case.text);
                }
            }
        }
    }
    assert!(refusals.len() == 8 && refusals.values().all(|count| *count >= 10), "{refusals:?}");
}
