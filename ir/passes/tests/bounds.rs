//! On seeded random programs, `bound` adds no run and hides none without a cut, and `rank` is exact.

use fastrand::Rng;
use tribunal_ir::evidence::{DeltaProof, Derivation, Evidence, Inference};
use tribunal_ir::{Feature, Id, RuleId, Shape, Task, validate_task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Pass, Route};
use tribunal_syntax::Source;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Found {
    Holds,
    Violation,
    Cut,
    TooMuch,
}

fn check(task: &Task, evidence: &Evidence) -> Found {
    match tribunal_elaborate::check(task, evidence, &[], Limits { states: Some(1500), time: None }) {
        Ok(_) => Found::Holds,
        Err(Failure::Rejected(reason)) if reason.contains("leaves what is modelled") => Found::Cut,
        Err(Failure::Rejected(_)) => Found::Violation,
        Err(Failure::Undecided(_)) => Found::TooMuch,
    }
}

fn search(task: &Task) -> Found {
    check(task, &Evidence::Exhaustion { states: 0 })
}

fn imp(text: &str) -> Vec<Task> {
    tribunal_imp::lower(&Source::new("m.imp", text), &Default::default()).unwrap().program.tasks().collect()
}

fn random_imp(rng: &mut Rng) -> Vec<Task> {
    imp(&tribunal_generate::imp(rng, true))
}

fn random_tdl(rng: &mut Rng, spawns: bool) -> Vec<Task> {
    tribunal_tdl::lower(&Source::new("m.tdl", &tribunal_generate::tdl(rng, spawns))).unwrap().program.tasks().collect()
}

/// What a search finds on each routed task that had `feature`, once compared with the original.
fn compare(passes: &[Pass], feature: Feature, seeds: u64, tasks: impl Fn(&mut Rng) -> Vec<Task>) -> Vec<Found> {
    let mut outcomes = Vec::new();
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        for task in tasks(rng).into_iter().filter(|task| Shape::of(&task.model, None).has(feature)) {
            let Ok(route) = Route::apply(task, passes) else { continue };
            assert_eq!(validate_task(route.task()), Ok(()), "seed {seed}");
            assert!(!Shape::of(&route.task().model, None).has(feature), "seed {seed}");
            let found = search(route.task());
            outcomes.push(found);
            if found == Found::Holds || found == Found::Violation {
                assert!([found, Found::TooMuch].contains(&search(route.original())), "seed {seed}");
            }
            for run in (0..if found == Found::TooMuch { 0 } else { 4 })
                .filter_map(|_| tribunal_generate::walk(rng, route.task()))
            {
                if check(route.task(), &run) == Found::Holds {
                    let carried = route.carry_back(run).unwrap().evidence;
                    assert_eq!(check(route.original(), &carried), Found::Holds, "seed {seed}");
                }
            }
        }
    }
    outcomes
}

#[track_caller]
fn assert_all_occur(outcomes: &[Found], wanted: &[Found]) {
    assert!(wanted.iter().all(|it| outcomes.iter().filter(|found| *found == it).count() >= 3), "{outcomes:?}");
}

const EVERYTHING: &[Found] = &[Found::Holds, Found::Violation, Found::Cut];

#[test]
fn rank_is_exact() {
    let outcomes = compare(&[Pass::Interleave, Pass::Rank], Feature::Names, 60, |rng| random_tdl(rng, false));
    assert_all_occur(&outcomes, &[Found::Holds, Found::Violation]);
    assert!(!outcomes.contains(&Found::Cut));
}

#[test]
fn a_bound_on_the_stack_keeps_what_stays_within_it() {
    assert_all_occur(&compare(&[Pass::BoundStack(3)], Feature::Recursion, 80, random_imp), EVERYTHING);
}

#[test]
fn a_cut_does_not_meet_a_goal() {
    let text = "tir 1
        procedure f location l location wait calls f resume l  thread t runs f  rule { from l call wait }
        property p delta { goal away (not (at t l)) }";
    let task = tribunal_ir::text::parse("m.tir", text).unwrap().tasks().next().unwrap();
    let inferences = vec![Inference::Apply { state: 0, rules: vec![RuleId::new(0)] }, Inference::Close { state: 1 }];
    let proof = DeltaProof { derivations: vec![Derivation { contract: None, inferences }], ..DeltaProof::default() };
    let route = Route::apply(task, &[Pass::BoundStack(0)]).unwrap();
    assert_ne!(check(route.task(), &Evidence::DeltaProof(proof)), Found::Holds);
}

#[test]
fn a_bound_on_threads_keeps_what_stays_within_it() {
    assert_all_occur(&compare(&[Pass::Inline, Pass::BoundThreads(2)], Feature::Spawning, 60, random_imp), EVERYTHING);
    let passes = [Pass::BoundThreads(1), Pass::Interleave, Pass::Rank];
    assert_all_occur(
        &compare(&passes, Feature::Spawning, 40, |rng| random_tdl(rng, true)),
        &[Found::Violation, Found::Cut],
    );
}

#[test]
fn a_bound_on_data_keeps_what_stays_within_it() {
    assert_all_occur(&compare(&[Pass::BoundData(1)], Feature::Integers, 120, random_imp), EVERYTHING);
}

#[test]
fn nothing_slips_past_a_bound_on_data() {
    for (text, expected) in [
        ("var x: int; assume x > 1000; a: assert false;", Found::Cut),
        ("var x: int = 0; havoc x; assume x > 1000; a: assert false;", Found::Cut),
        ("proc f() -> 0..9999 { return 9999; } proc g() { var x: int = f(); a: assert x < 0; } g();", Found::Cut),
        ("proc f(n: int) { a: assert n < 0; } var x: 0..9999 = 9999; f(x);", Found::Cut),
        ("var x: int = 123456; a: assert x < 0;", Found::Violation),
        ("var x: int = 0; while x < 9 { x := x + 1; } a: assert x == 9;", Found::Holds),
    ] {
        let route = Route::apply(imp(text).remove(0), &[Pass::BoundData(2)]).unwrap();
        assert_eq!(search(route.task()), expected, "{text}");
    }
}

#[test]
fn a_cut_does_not_fulfil_a_temporal_formula() {
    let text = "tir 1
        procedure f location l location wait calls f resume l  thread t runs f  rule { from l call wait }
        property p ltl { here = atom (at t l)  away = not here  root = eventually away }";
    let task = tribunal_ir::text::parse("m.tir", text).unwrap().tasks().next().unwrap();
    assert_eq!(search(Route::apply(task, &[Pass::BoundStack(0)]).unwrap().task()), Found::Cut);
}
