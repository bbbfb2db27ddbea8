//! On seeded finite models, verdicts agree with the interpreter's own search.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};

use super::*;

pub fn task(seed: u64) -> Task {
    let rng = &mut Rng::with_seed(seed);
    let options = Options {
        nonlinear: false,
        bit_vectors: false,
        threads: false,
        rendezvous: false,
        threadless_rules: false,
        ..Options::ALL
    };
    let mut model = tribunal_generate::model(rng, &options);
    let property = tribunal_generate::property(rng, &mut model, [Kind::Delta, Kind::Unreachable][seed as usize % 2]);
    Task { model, property }
}

pub fn holds(task: &Task) -> bool {
    match check(task, &Evidence::Exhaustion { states: 0 }) {
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
        outcome => outcome.is_ok(),
    }
}

#[test]
fn verdicts_agree_with_exhaustive_search() {
    let mut counts = [0, 0];
    for seed in 0..80 {
        let (task, mut settings) = (task(seed), Settings::default());
        settings.steps = Some(100);
        if let Ok(evidence) = Deltas.decide(&task, &Host::new(settings, Some(&Z3))) {
            assert_eq!(check(&task, &evidence), Ok(()), "seed {seed}");
            assert_eq!(evidence.is_proof(), holds(&task), "seed {seed}");
            counts[usize::from(evidence.is_proof())] += 1;
        }
    }
    assert!(counts[0] > 10 && counts[1] > 10 && counts[0] + counts[1] >= 68, "{counts:?}");
}
