//! `contract` never makes a false delta true, and is exact without loops and choices.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Action, Model, Sort, Task, validate_task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{CarryError, Pass, Route};

fn accepts(task: &Task, evidence: &Evidence) -> bool {
    match tribunal_elaborate::check(task, evidence, &[], Limits::default()) {
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
        outcome => outcome.is_ok(),
    }
}

/// Whether the delta and its translation hold, for each seed.
fn verdicts(choices: bool, prepare: impl Fn(&mut Rng, &mut Model)) -> Vec<(bool, bool)> {
    let options =
        Options { choices, free_initial_values: true, endings: true, end_locations: true, ..Options::default() };
    let mut carried_runs = 0;
    let verdicts = (0..300).map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &options);
        prepare(rng, &mut model);
        let property = tribunal_generate::property(rng, &mut model, Kind::Delta);
        let route = Route::apply(Task { model, property }, &[Pass::Contract]).unwrap();
        assert_eq!(validate_task(route.task()), Ok(()), "seed {seed}");
        let runs = (0..6).filter_map(|_| tribunal_generate::walk(rng, route.task()));
        for run in runs.filter(|run| accepts(route.task(), run)) {
            match route.carry_back(run) {
                Ok(carried) => {
                    assert!(accepts(route.original(), &carried.evidence), "seed {seed}");
                    carried_runs += 1;
                }
                // The original run has not ended where the translated one has.
                Err(CarryError::RunGoesOn) => {}
                Err(error) => panic!("seed {seed}: {error}"),
            }
        }
        let proof = Evidence::Exhaustion { states: 0 };
        (accepts(route.original(), &proof), accepts(route.task(), &proof))
    });
    let verdicts = verdicts.collect();
    assert!(carried_runs > 0);
    verdicts
}

#[test]
fn without_loops_it_is_exact() {
    let verdicts = verdicts(false, |_, model| {
        let forward = model
            .rules
            .values()
            .filter(|rule| !matches!(rule.movers[0].action, Action::Goto(to) if to <= rule.movers[0].at));
        model.rules = forward.cloned().collect();
    });
    assert!(verdicts.iter().all(|(before, after)| before == after));
    assert!(verdicts.contains(&(true, true)) && verdicts.contains(&(false, false)));
}

#[test]
fn no_measure_makes_a_false_delta_true() {
    let verdicts = verdicts(true, |rng, model| {
        let numbers = model.globals.iter().filter(|var| model.terms.variable(**var).sort.carrier() == Sort::Int);
        let numbers: Vec<_> = numbers.copied().collect();
        for location in model.locations.values_mut() {
            let chosen = rng.choice(&numbers).map(|var| model.terms.var(*var));
            location.hints.measure = Some(chosen.unwrap_or_else(|| model.terms.int(0)));
        }
    });
    assert!(!verdicts.contains(&(false, true)));
    assert!(verdicts.contains(&(true, true)) && verdicts.contains(&(false, false)));
}
