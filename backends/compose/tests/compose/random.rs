//! Seeded random applets, against a bounded search by the interpreter and the reference semantics.

use fastrand::Rng;
use tribunal_generate::{APPLETS, METHODS, applets};
use tribunal_ir::evidence::{Evidence, Step};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Model, Task};
use tribunal_passes::{Pass, Route};

use crate::reference::{Atom, Formula, Run, Term};
use crate::{attempt, decide, tasks};

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn method(rng: &mut Rng) -> String {
    pick(rng, &METHODS).into()
}

fn pattern(rng: &mut Rng) -> Formula {
    let step = match rng.bool() {
        true => Formula::CallsExtOnly((0..rng.usize(..3)).map(|_| method(rng)).collect()),
        false => Formula::CannotCall(pick(rng, &APPLETS).into(), method(rng)),
    };
    match rng.u8(..8) {
        0 => Formula::Always(step.into()),
        1 | 2 => Formula::Always(Formula::Within(method(rng), step.into()).into()),
        _ => Formula::Triggers(
            method(rng),
            method(rng),
            pick(rng, &["", "when", "through", "before", "true"]),
            method(rng),
        ),
    }
}

fn term(rng: &mut Rng, bound: usize) -> Term {
    if bound > 0 && rng.u8(..4) > 0 { Term::Variable(rng.usize(..bound)) } else { Term::Method(method(rng)) }
}

fn literal(rng: &mut Rng, bound: usize) -> Formula {
    let atom = match rng.u8(..5) {
        0 => return Formula::Atom(Atom::False, true),
        1 => Atom::Active,
        2 => Atom::Return(term(rng, bound)),
        3 => Atom::Local(pick(rng, &APPLETS).into(), term(rng, bound)),
        _ => Atom::Equal(term(rng, bound), term(rng, bound)),
    };
    Formula::Atom(atom, rng.bool())
}

/// `may_recur` says whether a box stands between here and a `Nu`, if there is one.
fn logic(rng: &mut Rng, size: u32, bound: usize, may_recur: Option<bool>) -> Formula {
    let part = |rng: &mut Rng, bound, may_recur| Box::new(logic(rng, size - 1, bound, may_recur));
    let guarded = may_recur.map(|_| true);
    match if size == 0 { 0 } else { rng.u8(1..12) } {
        0 if may_recur == Some(true) && rng.bool() => Formula::Again,
        0 => literal(rng, bound),
        1 => Formula::And(part(rng, bound, may_recur), part(rng, bound, may_recur)),
        2 => Formula::Or(literal(rng, bound).into(), part(rng, bound, may_recur)),
        3 if may_recur.is_none() => {
            Formula::Nu(Formula::And(part(rng, bound, Some(false)), part(rng, bound, Some(false))).into())
        }
        4 => Formula::Box(pick(rng, &["*", "tau"]), None, part(rng, bound, guarded)),
        5 => Formula::Within(method(rng), part(rng, bound, guarded)),
        _ if bound < 2 && rng.u8(..4) > 0 => Formula::Forall(bound, part(rng, bound + 1, may_recur)),
        _ => {
            let label = pick(rng, &["call", "call", "call!", "call?", "ret", "ret!", "ret?"]);
            Formula::Box(label, Some([term(rng, bound), term(rng, bound)]), part(rng, bound, guarded))
        }
    }
}

/// Every run of a few steps, and some longer ones.
fn runs(rng: &mut Rng, model: &Model, exhaustive: usize, longest: usize) -> Vec<Vec<Step>> {
    let interpreter = Interpreter::new(model);
    let (mut pending, mut runs) = (vec![(Vec::new(), interpreter.start(&[]).unwrap())], Vec::new());
    while let Some((steps, state)) = pending.pop() {
        let mut successors = interpreter.successors(&state).unwrap();
        if steps.len() == longest || successors.is_empty() {
            runs.push(steps);
            continue;
        }
        rng.shuffle(&mut successors);
        successors.truncate(if steps.len() < exhaustive { usize::MAX } else { 1 });
        pending.extend(successors.into_iter().map(|(step, next)| ([&steps[..], &[step]].concat(), next)));
    }
    runs
}

fn satisfies(model: &Model, steps: &[Step], formula: &Formula, observer: Option<&str>) -> bool {
    Run::new(&Interpreter::new(model), steps, observer).satisfies(formula)
}

/// A proof must hold on all the runs of the whole system, and a violation on its own run.
fn compare(
    text: &str,
    task: &Task,
    whole: &Model,
    runs: &[Vec<Step>],
    formula: &Formula,
    observer: Option<&str>,
) -> bool {
    let evidence = decide(task);
    match evidence.trace() {
        Some(trace) => {
            assert!(!satisfies(&task.model, &trace.steps, formula, observer), "{}\n{text}", task.property.name)
        }
        None => {
            let interpreter = Interpreter::new(whole);
            let all_satisfy = runs.iter().all(|run| Run::new(&interpreter, run, observer).satisfies(formula));
            assert!(all_satisfy, "{}\n{text}", task.property.name);
        }
    }
    evidence.is_proof()
}

fn agree(seeds: u64, (exhaustive, longest): (usize, usize), formula: impl Fn(&mut Rng) -> Formula) {
    let mut proofs = 0;
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let (formula, observer) = (formula(rng), pick(rng, &APPLETS));
        let text = format!("{}property p: {formula};\nspec {observer}: {formula};", applets(rng, true));
        let tasks = tasks(&text);
        let runs = runs(rng, &tasks[0].model, exhaustive, longest);
        proofs += u64::from(compare(&text, &tasks[0], &tasks[0].model, &runs, &formula, None));
        compare(&text, &tasks[1], &tasks[0].model, &runs, &formula, Some(observer));
    }
    assert!((1..seeds).contains(&proofs), "{proofs}");
}

#[test]
fn patterns_mean_what_the_reference_says() {
    agree(600, (7, 24), pattern);
}

#[test]
fn the_logic_means_what_the_reference_says() {
    agree(80, (4, 8), |rng| Formula::Always(logic(rng, 4, 0, None).into()));
}

#[test]
fn what_follows_from_the_specs_holds_of_applets_that_meet_them() {
    let (mut used, mut scenarios) = (0, 0);
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let goal = pattern(rng);
        // A spec that is the goal, or forbids calls out, is the kind that makes a decomposition hold.
        let closed = Formula::Always(Formula::CallsExtOnly(vec![method(rng)]).into());
        let specs = APPLETS.map(|_| {
            let parts = [goal.clone(), closed.clone(), pattern(rng)];
            Formula::And(pick(rng, &parts).into(), pick(rng, &parts).into())
        });
        let text = format!(
            "{}property p: {goal}; spec A: {}; spec B: {}; decomposition d: {goal};",
            applets(rng, true),
            specs[0],
            specs[1]
        );
        let tasks = tasks(&text);
        let evidence = Vec::from_iter(tasks.iter().map(decide));
        if evidence[1..].iter().all(Evidence::is_proof) {
            assert!(evidence[0].is_proof(), "{text}");
            used += 1;
        } else if let Some(trace) = evidence[3].trace() {
            let satisfies = |formula, observer| satisfies(&tasks[3].model, &trace.steps, formula, observer);
            assert!(
                !satisfies(&goal, None) && satisfies(&specs[0], Some("A")) && satisfies(&specs[1], Some("B")),
                "{text}"
            );
            scenarios += 1;
        }
    }
    assert!(used > 0 && scenarios > 0, "{used}, {scenarios}");
}

#[test]
fn the_monitor_keeps_verdicts_under_recursion_and_assumptions() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (goal, spec) = (pattern(rng), pattern(rng));
        let text = format!("{}property p: {goal}; spec A: {spec}; decomposition d: {goal};", applets(rng, true));
        for task in tasks(&text) {
            let holds = decide(&task).is_proof();
            let route = Route::apply(task, &[Pass::Monitor]).unwrap();
            assert_eq!(attempt(route.task()).unwrap().is_proof(), holds, "{text}");
        }
    }
}
