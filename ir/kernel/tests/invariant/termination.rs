//! Rankings and recurrent sets, and forgeries of them.

use tribunal_ir::evidence::{Evidence, Head, Ranking, Recurrence, Step, Trace};
use tribunal_ir::logic::watch::watch;
use tribunal_ir::*;
use tribunal_kernel::{Failure, Limits};
use tribunal_z3::Z3;

use crate::sketch::Sketch;

fn judge(task: &Task, evidence: Evidence) -> Result<(), Failure> {
    tribunal_elaborate::check(task, &evidence, &[&Z3], Limits::default()).map(drop)
}

#[track_caller]
fn assert_rejected(verdict: Result<(), Failure>, because: &str) {
    assert!(matches!(&verdict, Err(Failure::Rejected(reason)) if reason.contains(because)), "{verdict:?}");
}

fn terminating(sketch: &Sketch) -> Task {
    Task { model: sketch.model.clone(), property: Property::new("ends", Claim::Terminates(Vec::new())) }
}

fn looping(guard: &str, update: &str, start: Option<&str>) -> Sketch {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, start);
    sketch.goto("main", guard, &[("x", update)], "main");
    sketch
}

/// With the measure `x`, and the invariant that this has fallen by one, from above zero, since any earlier visit.
fn ranked(mut sketch: Sketch, has_head: bool, is_supported: bool) -> Result<(), Failure> {
    let (at, x) = (sketch.at("main"), sketch.term("x"));
    let (task, terms) = (terminating(&sketch), sketch.model.terms.clone());
    let heads = Vec::from_iter(has_head.then_some(Head { at, measures: vec![x], slack: 0 }));
    let watched = watch(&task, &terms, &heads).unwrap().model;
    let mut invariant = evidence::Invariant { terms: watched.terms.clone(), ..Default::default() };
    if let [misses, last] = watched.procedure_at(at).locals[..] {
        let terms = &mut invariant.terms;
        let (misses, last, zero) = (terms.local(misses), terms.local(last), terms.int(0));
        let has_fallen = [terms.less(x, last), terms.less(zero, last)];
        let cases = [terms.equal(misses, zero), terms.and(has_fallen)];
        invariant.locations.push((at, if is_supported { terms.or(cases) } else { Terms::TRUE }));
    }
    judge(&task, Evidence::Ranking(Box::new(Ranking { terms, heads, invariant })))
}

#[test]
fn a_measure_must_fall_and_stay_above_zero() {
    assert_eq!(ranked(looping("0 x <", "x -1 +", None), true, true), Ok(()));
    assert_rejected(ranked(looping("0 x <", "x -1 +", None), true, false), "bad state");
    assert_rejected(ranked(looping("0 x <", "x -1 +", None), false, true), "has no head");
    assert_rejected(ranked(looping("0 x <", "x", None), true, true), "may fail");
    assert_rejected(ranked(looping("true", "x -1 +", None), true, true), "may fail");
}

#[test]
fn a_ranking_proves_nothing_else() {
    let (task, _) = looping("0 x <", "x -1 +", None).finish();
    let ranking = Ranking { terms: task.model.terms.clone(), ..Ranking::default() };
    assert!(matches!(judge(&task, Evidence::Ranking(Box::new(ranking))), Err(Failure::Rejected(_))));
}

fn recurring(mut sketch: Sketch, set: &str, steps: usize) -> Result<(), Failure> {
    let set = sketch.term(set);
    let step = Step { rule: RuleId::new(0), threads: vec![ThreadId::new(0)], choices: Vec::new() };
    let trace = Trace { start: Vec::new(), steps: vec![step; steps] };
    let proof = Recurrence { trace, loop_start: 0, terms: sketch.model.terms.clone(), set };
    judge(&terminating(&sketch), Evidence::Recurrence(Box::new(proof)))
}

#[test]
fn a_recurrent_set_must_be_reached_and_kept_by_a_loop_that_is_enabled() {
    let rising = || looping("0 x <", "x 1 +", Some("5"));
    assert_eq!(recurring(rising(), "0 x <", 1), Ok(()));
    assert_rejected(recurring(rising(), "9 x <", 1), "does not reach");
    assert_rejected(recurring(rising(), "true", 1), "may be disabled");
    assert_rejected(recurring(rising(), "x 5 =", 1), "may leave");
    assert_rejected(recurring(rising(), "x", 1), "no formula");
    assert!(matches!(recurring(rising(), "0 x <", 0), Err(Failure::Rejected(_))));
    assert_rejected(recurring(looping("0 x <", "x -1 +", Some("5")), "0 x <", 2), "may be disabled");
}
