//! On seeded random models, the monitor's bad states are reachable just when the formula fails.

use fastrand::Rng;
use tribunal_generate::Options;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Feature, Task, validate_task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Pass, Purpose, Route, plan};

fn accepts(task: &Task, evidence: &Evidence) -> bool {
    match tribunal_elaborate::check(task, evidence, &[], Limits::default()) {
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
        outcome => outcome.is_ok(),
    }
}

fn task(rng: &mut Rng) -> Task {
    let options =
        Options { calls: true, choices: true, endings: true, free_initial_values: true, ..Options::default() };
    let mut model = tribunal_generate::model(rng, &options);
    let property = tribunal_generate::modal(rng, &mut model);
    Task { model, property }
}

#[test]
fn monitor_is_exact_alone_and_on_the_way_to_a_backend_without_calls() {
    let mut verdicts = [0, 0];
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (task, proof) = (task(rng), Evidence::Exhaustion { states: 0 });
        let holds = accepts(&task, &proof);
        verdicts[usize::from(holds)] += 1;
        let planned = plan(task.clone(), &[Feature::Unreachability].into(), Purpose::Decide, None).unwrap();
        for route in [Route::apply(task, &[Pass::Monitor]).unwrap(), planned] {
            assert_eq!(validate_task(route.task()), Ok(()), "seed {seed}");
            assert_eq!(accepts(route.task(), &proof), holds, "seed {seed}, {:?}", route.passes());
            let runs = (0..6).filter_map(|_| tribunal_generate::walk(rng, route.task()));
            for run in runs.filter(|run| accepts(route.task(), run)) {
                assert!(accepts(route.original(), &route.carry_back(run).unwrap().evidence), "seed {seed}");
            }
        }
    }
    assert!(verdicts.iter().all(|count| *count > 10), "{verdicts:?}");
}
