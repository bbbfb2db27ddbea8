//! On seeded random models, each pass keeps the verdict and carries runs back faithfully.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Feature, Shape, Task, validate_task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Pass, Purpose, Route, plan};

const SEEDS: u64 = 300;

fn accepts(task: &Task, evidence: &Evidence) -> bool {
    match tribunal_elaborate::check(task, evidence, &[], Limits::default()) {
        Ok(_) => true,
        Err(Failure::Rejected(_)) => false,
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
    }
}

/// Returns the routes, for a look at what the passes did.
fn check(passes: &[Pass], kinds: &[Kind], options: Options) -> Vec<Route> {
    let routes = (0..SEEDS).filter_map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &options);
        let property = tribunal_generate::property(rng, &mut model, kinds[seed as usize % kinds.len()]);
        let route = Route::apply(Task { model, property }, passes).ok()?;
        assert_eq!(validate_task(route.task()), Ok(()), "seed {seed}");
        let proof = Evidence::Exhaustion { states: 0 };
        assert_eq!(accepts(route.task(), &proof), accepts(route.original(), &proof), "seed {seed}");
        for run in (0..6).filter_map(|_| tribunal_generate::walk(rng, route.task())) {
            if accepts(route.task(), &run) {
                let carried = route.carry_back(run).unwrap();
                assert!(carried.trusted.is_empty() && accepts(route.original(), &carried.evidence), "seed {seed}");
            }
        }
        Some(route)
    });
    let routes = Vec::from_iter(routes);
    // Only a monitor may refuse a task, for a property that is not about safety.
    assert!(routes.len() as u64 >= if passes.contains(&Pass::MonitorPrefix) { SEEDS / 6 } else { SEEDS });
    routes
}

fn has(route: &Route, feature: Feature) -> bool {
    Shape::of(&route.task().model, None).has(feature)
}

#[test]
fn inline_is_exact_and_leaves_no_call() {
    assert!(check(&[Pass::Inline], &Kind::ALL, Options::ALL).iter().all(|route| !has(route, Feature::Calls)));
}

#[test]
fn interleave_is_exact_and_leaves_one_thread() {
    let routes = check(&[Pass::Inline, Pass::Interleave], &[Kind::Unreachable], Options::ALL);
    assert!(routes.iter().all(|route| !has(route, Feature::Threads)));
}

#[test]
fn interleave_keeps_endless_runs_and_their_fairness() {
    let kinds = [Kind::Ltl { fair: false }, Kind::Ltl { fair: true }, Kind::Never];
    check(&[Pass::Inline, Pass::InterleaveFairly], &kinds, Options::ALL);
}

#[test]
fn interleave_keeps_the_constraints_of_fairness_and_adds_none() {
    let model = r#"tir 1  global done: bool  global open: bool  init done = false  init open = false
        rule { when open set done = true }  rule { set open = (not open) }"#;
    let threads = "procedure p location a  thread t runs p  rule { from a goto a when open set done = true }";
    let cases = [
        ("", "strong each (0)", false),
        ("", "strong any (0)", true),
        (threads, "strong each (2)", true),
        (threads, "weak each (2)", false),
    ];
    for (threads, fairness, holds) in cases {
        let text =
            format!("{model} {threads} property p ltl under {{ {fairness} }} {{ d = atom done  e = eventually d }}");
        let task = tribunal_ir::text::parse("m.tir", &text).unwrap().tasks().next().unwrap();
        let route = Route::apply(task, &[Pass::InterleaveFairly]).unwrap();
        let verdicts = [route.original(), route.task()].map(|task| accepts(task, &Evidence::Exhaustion { states: 0 }));
        assert_eq!(verdicts, [holds; 2], "{text}");
    }
}

#[test]
fn the_monitors_of_deadlock_and_of_temporal_safety_are_exact() {
    check(&[Pass::Inline, Pass::MonitorDeadlock], &[Kind::DeadlockFree], Options::ALL);
    for kinds in [&[Kind::Ltl { fair: false }, Kind::Ltl { fair: true }][..], &[Kind::Never]] {
        check(&[Pass::Inline, Pass::MonitorPrefix], kinds, Options::ALL);
    }
}

#[test]
fn simplify_is_exact_with_everything() {
    check(&[Pass::Simplify], &Kind::ALL, Options::ALL);
}

#[test]
fn simplify_is_exact_after_other_passes() {
    check(
        &[Pass::Inline, Pass::Simplify],
        &Kind::ALL,
        Options { named_reads: false, rendezvous: false, ..Options::ALL },
    );
    check(&[Pass::Inline, Pass::Interleave, Pass::Simplify], &[Kind::Unreachable], Options::ALL);
}

#[test]
fn simplify_is_exact_on_one_thread_and_finds_work() {
    let options =
        Options { choices: true, free_initial_values: true, vectors: true, nonlinear: true, ..Options::default() };
    let routes = check(&[Pass::Simplify], &Kind::ALL, options);
    let shrinks = |size: fn(&Task) -> usize| routes.iter().any(|route| size(route.task()) < size(route.original()));
    assert!(shrinks(|task| task.model.rules.len()) && shrinks(|task| task.model.globals.len()));
}

#[test]
fn count_keeps_the_verdict_and_leaves_no_thread() {
    let options = Options { calls: false, ..Options::ALL };
    let mut verdicts = [0, 0];
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &options);
        let property = tribunal_generate::property(rng, &mut model, Kind::Unreachable);
        let Ok(route) = Route::apply(Task { model, property }, &[Pass::Count]) else { continue };
        if route.task().model.rules.len() > 300 {
            continue;
        }
        assert_eq!(validate_task(route.task()), Ok(()), "seed {seed}");
        assert!(route.task().model.threads.is_empty());
        let proof = Evidence::Exhaustion { states: 0 };
        let holds = accepts(route.task(), &proof);
        assert_eq!(holds, accepts(route.original(), &proof), "seed {seed}");
        verdicts[usize::from(holds)] += 1;
        for run in (0..6).filter_map(|_| tribunal_generate::walk(rng, route.task())) {
            if accepts(route.task(), &run) {
                assert!(accepts(route.original(), &route.carry_back(run).unwrap().evidence), "seed {seed}");
            }
        }
    }
    assert!(verdicts.iter().all(|count| *count > 10), "{verdicts:?}");
}

#[test]
fn spawned_threads_reach_a_sequential_backend_by_counting() {
    let source = r#"tir 1
        procedure main
          location forking
        procedure worker
          location working
        thread main runs main
        rule "fork" { from forking goto forking spawn worker () }
        property alone unreachable { at (working, working) }"#;
    let task = tribunal_ir::text::parse("m.tir", source).unwrap().tasks().next().unwrap();
    let route = plan(task, &[Feature::Integers, Feature::Unreachability].into(), Purpose::Decide, None).unwrap();
    assert_eq!(route.passes(), [Pass::Count, Pass::Interleave, Pass::Simplify]);
}
