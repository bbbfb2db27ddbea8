//! The example, and with it the SDK's unrolling, against the kernel's own search of random models.

use std::time::Duration;

use example_bmc::Bmc;
use tribunal_elaborate::check;
use tribunal_generate::{Kind, Options};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Purpose, Route, plan};
use tribunal_sdk::ir::Task;
use tribunal_sdk::ir::evidence::Evidence;
use tribunal_sdk::{Backend, Host, Settings, Unknown};
use tribunal_z3::Z3;

/// The few models with hard products are passed over.
const TIME: Duration = Duration::from_millis(500);

/// How many proofs and how many violations were found. All must be right and pass the kernel.
fn decided(options: Options, route: impl Fn(Task) -> Route) -> (usize, usize) {
    let (mut settings, mut found) = (Settings::default(), (0, 0));
    (settings.steps, settings.time) = (Some(5), Some(TIME));
    for seed in 0..150 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &options);
        let property = tribunal_generate::property(rng, &mut model, Kind::Unreachable);
        let route = route(Task { model, property });
        let evidence = match Bmc.decide(route.task(), &Host::new(settings.clone(), Some(&Z3))) {
            Err(Unknown::Steps | Unknown::Timeout) => continue,
            Err(Unknown::GaveUp(reason)) if ["timeout", "canceled"].contains(&&reason[..]) => continue,
            outcome => outcome.unwrap_or_else(|unknown| panic!("seed {seed}: {unknown}")),
        };
        let holds = check(route.original(), &Evidence::Exhaustion { states: 0 }, &[], Limits::default()).is_ok();
        assert_eq!(evidence.is_proof(), holds, "seed {seed}");
        let carried = route.carry_back(evidence).unwrap();
        let checked = check(carried.task, &carried.evidence, &[&Z3], Limits { time: Some(TIME), states: None });
        assert!(!matches!(checked, Err(Failure::Rejected(_))), "seed {seed}: {checked:?}");
        *if holds { &mut found.0 } else { &mut found.1 } += usize::from(checked.is_ok());
    }
    found
}

#[test]
fn models_as_written() {
    let (threads, shared_procedures, rendezvous, threadless_rules, calls) = Default::default();
    let options = Options { threads, shared_procedures, rendezvous, threadless_rules, calls, ..Options::ALL };
    let (proofs, violations) = decided(options, |task| Route::apply(task, &[]).unwrap());
    assert!(proofs > 30 && violations > 30, "{proofs} proofs and {violations} violations");
}

#[test]
fn models_as_the_planner_gives_them() {
    let (proofs, violations) =
        decided(Options::ALL, |task| plan(task, &Bmc.describe().accepts, Purpose::Decide, None).unwrap());
    assert!(proofs > 20 && violations > 30, "{proofs} proofs and {violations} violations");
}
