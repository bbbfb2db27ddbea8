//! The kernel's two ways to judge a property, by search and on one run, against each other and
//! against corrupted runs.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::evidence::{Evidence, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Id, RuleId, Task, ThreadId, Value};
use tribunal_kernel::{Failure, Limits};

const PROOF: Evidence = Evidence::Exhaustion { states: 0 };

fn judge(task: &Task, evidence: &Evidence) -> Result<(), Failure> {
    tribunal_elaborate::check(task, evidence, &[], Limits::default()).map(drop)
}

fn task(rng: &mut Rng, options: &Options, kind: Kind) -> Task {
    let mut model = tribunal_generate::model(rng, options);
    let property = tribunal_generate::property(rng, &mut model, kind);
    Task { model, property }
}

fn corrupt(rng: &mut Rng, evidence: &mut Evidence) {
    if let Evidence::Lasso { loop_start, .. } = evidence
        && rng.bool()
    {
        *loop_start = rng.usize(..*loop_start + 3);
        return;
    }
    let (Evidence::Trace(Trace { start, steps }) | Evidence::Lasso { trace: Trace { start, steps }, .. }) = evidence
    else {
        unreachable!("walks are runs")
    };
    let position = rng.usize(..steps.len().max(1));
    match (rng.u8(..6), steps.get_mut(position)) {
        (0, Some(step)) => step.rule = RuleId::new(rng.usize(..30)),
        (1, Some(step)) => step.threads.iter_mut().for_each(|thread| *thread = ThreadId::new(rng.usize(..4))),
        (2, Some(step)) => step.choices.iter_mut().for_each(|choice| *choice = Value::int(rng.i8(-2..6))),
        (3, Some(_)) => drop(steps.remove(position)),
        (4, _) => steps.truncate(position),
        _ => start.iter_mut().for_each(|binding| binding.value = Value::int(rng.i8(-2..6))),
    }
}

#[test]
fn no_run_however_corrupted_refutes_what_the_search_proves() {
    let (mut proved, mut refuted) = (0, 0);
    for seed in 0..900 {
        let rng = &mut Rng::with_seed(seed);
        let task = task(rng, &Options::ALL, Kind::ALL[seed as usize % Kind::ALL.len()]);
        let holds = judge(&task, &PROOF).is_ok();
        proved += usize::from(holds);
        for round in 0..12 {
            let Some(mut run) = tribunal_generate::walk(rng, &task) else { break };
            (0..round % 3).for_each(|_| corrupt(rng, &mut run));
            if round >= 9 {
                run = Evidence::Trace(run.trace().unwrap().clone());
            }
            if judge(&task, &run).is_ok() {
                assert!(!holds, "seed {seed}: {run:?}");
                refuted += 1;
            }
        }
    }
    assert!(proved > 200 && refuted > 1000, "{proved} proved, {refuted} refuted");
}

/// With a single run, the tableau must agree exactly with the evaluation on that run.
#[test]
fn search_and_evaluation_agree_on_deterministic_models() {
    let mut compared = 0;
    for seed in 0..6000 {
        let rng = &mut Rng::with_seed(seed);
        let task =
            task(rng, &Options::default(), [Kind::Ltl { fair: false }, Kind::Never, Kind::Delta][seed as usize % 3]);
        let (run, interpreter) = (tribunal_generate::walk(rng, &task).unwrap(), Interpreter::new(&task.model));
        let mut state = interpreter.start(&[]).unwrap();
        let is_only_run = run.trace().unwrap().steps.iter().all(|step| {
            let is_only_step = interpreter.successors(&state).unwrap().len() == 1;
            interpreter.step(&mut state, step).is_ok() && is_only_step
        });
        if is_only_run {
            assert_ne!(judge(&task, &run).is_ok(), judge(&task, &PROOF).is_ok(), "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared > 300, "{compared}");
}

#[test]
fn a_search_past_its_limit_is_undecided() {
    let undecided = (0..50).filter(|seed| {
        let task = task(&mut Rng::with_seed(*seed), &Options::ALL, Kind::Unreachable);
        let limited = tribunal_elaborate::check(&task, &PROOF, &[], Limits { states: Some(2), time: None }).map(drop);
        let is_undecided = limited == Err(Failure::Undecided("there are more than 2 states".into()));
        assert!(is_undecided || limited == judge(&task, &PROOF));
        is_undecided
    });
    assert!(undecided.count() > 10);
}
