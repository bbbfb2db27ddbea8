//! Emitted clauses, read back by the importer and compared with their task by search.

mod search;

use std::collections::{HashMap, HashSet};

use search::{import, is_refuted};
use tribunal_generate::{Kind, Options};
use tribunal_ir::interpreter::{Frame, Interpreter, State};
use tribunal_ir::{Action, Claim, ProcedureId, Sort, Task, Value, text};

/// Searches an imported model frame by frame, since its loops are recursion when it has calls. It
/// has no globals or parameters, so whatever a procedure returns, it returns to every caller.
fn is_derivable(mut task: Task) -> bool {
    let choices: Vec<_> = task.model.rules.values().flat_map(|rule| rule.choices.clone()).collect();
    for choice in choices {
        if task.model.terms.variable(choice).sort == Sort::Int {
            task.model.terms.restrict(choice, Sort::Range { lo: -3, hi: 6 });
        }
    }
    let Claim::Unreachable(patterns) = &task.property.claim else { unreachable!() };
    let (model, interpreter) = (&task.model, Interpreter::new(&task.model));
    let mut waiting: HashMap<ProcedureId, Vec<Frame>> = HashMap::new();
    let mut returned: HashMap<ProcedureId, HashSet<Vec<Value>>> = HashMap::new();
    let resume = |caller: &Frame, results: &[Value]| {
        let (site, mut locals) = (model.call_site(caller.location).unwrap(), caller.locals.clone());
        for (receiver, result) in site.receivers.iter().zip(results) {
            let slot = model.procedure_at(caller.location).locals.iter().position(|var| var == receiver);
            locals[slot.unwrap()] = result.clone();
        }
        Frame { location: site.resume, locals }
    };
    let mut pending: Vec<Frame> = interpreter.start(&[]).unwrap().threads.into_values().flatten().collect();
    let mut seen = HashSet::new();
    while let Some(frame) = pending.pop() {
        if frame.location == patterns[0].threads[0] {
            return true;
        } else if !seen.insert(frame.clone()) {
            continue;
        } else if let Some(site) = model.call_site(frame.location) {
            pending.extend(returned.get(&site.callee).into_iter().flatten().map(|results| resume(&frame, results)));
            waiting.entry(site.callee).or_default().push(frame);
            continue;
        }
        let procedure = model.locations[frame.location].procedure;
        let state = State { globals: Vec::new(), threads: vec![vec![frame]].into() };
        for (step, next) in interpreter.successors(&state).unwrap() {
            pending.extend(next.threads.into_values().flatten());
            if let Action::Return { results, .. } = &model.rules[step.rule].movers[0].action {
                let values: Vec<_> =
                    results.iter().map(|it| interpreter.eval_at_step(&state, &step, *it).unwrap()).collect();
                if returned.entry(procedure).or_default().insert(values.clone()) {
                    pending.extend(waiting.get(&procedure).into_iter().flatten().map(|caller| resume(caller, &values)));
                }
            }
        }
    }
    false
}

fn task(source: &str) -> Task {
    text::parse("test.tir", &format!("tir 1 {source}")).unwrap().tasks().next().unwrap()
}

fn assert_verdict(source: &str, is_violated: bool) {
    let task = task(source);
    assert_eq!(is_refuted(&task, 10), is_violated, "{source}");
    assert_eq!(is_derivable(import(&tribunal_horn::emit(&task).unwrap())), is_violated, "{source}");
}

#[test]
fn random_tasks_keep_their_verdict() {
    let mut violated = 0;
    for seed in 0..300 {
        let options = Options {
            choices: true,
            free_initial_values: seed % 4 < 2,
            bit_vectors: seed % 3 == 0,
            endings: true,
            named_reads: true,
            calls: seed % 2 == 0,
            ..Options::default()
        };
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut model = tribunal_generate::model(random, &options);
        let property = tribunal_generate::property(random, &mut model, Kind::Unreachable);
        let task = Task { model, property };
        let (expected, clauses) = (is_refuted(&task, 100), tribunal_horn::emit(&task).unwrap());
        assert_eq!(is_derivable(import(&clauses)), expected, "seed {seed}:\n{clauses}");
        violated += usize::from(expected);
    }
    assert!((60..240).contains(&violated), "{violated}");
}

#[test]
fn recursion_is_summarised_apart_from_the_bottom_frame() {
    // Only the bottom frame has `bonus`, and the callee sees the caller's `seen` by the thread's name.
    let source = "global depth: 0..3
        procedure sum (n: 0..3) returns (total: 0..20) locals (bonus: 0..9, below: 0..20)
          location start  location deeper calls sum into (below) resume back  location back
          location peeking calls peek resume done  location done
        procedure peek  location inside
        thread t runs sum  init t.n = 3  init t.bonus = 9  init depth = 0
        rule { from start return (0) when (= n 0) }
        rule { from start call deeper ((- n 1)) when (> n 0) set depth = (+ depth 1) }
        rule { from back call peeking }
        rule { from inside return }
        rule { from done return ((+ below n bonus)) }
        property p unreachable";
    assert_verdict(&format!("{source} {{ at (done) when (and (= n 3) (= below 3) (= depth 3)) }}"), true);
    assert_verdict(&format!("{source} {{ at (done) when (> below 3) }}"), false);
    assert_verdict(&format!("{source} {{ at (inside) when (and (= t.n 2) (= t.below 1)) }}"), true);
    assert_verdict(&format!("{source} {{ at (inside) when (and (= t.n 2) (= t.bonus 9)) }}"), false);
}

#[test]
fn a_reachable_cut_is_never_satisfiable() {
    let task = task(
        "procedure p location a location b cut why thread t runs p rule { from a goto b } property p unreachable { }",
    );
    assert!(is_derivable(import(&tribunal_horn::emit(&task).unwrap())));
}

#[test]
fn other_tasks_are_refused_by_name() {
    for (rest, cause) in [
        ("property p deadlock_free", "only unreachability"),
        ("thread u runs p property p unreachable { }", "one thread"),
        ("rule idle { } property p unreachable { }", "`idle` has 0"),
        ("rule { from a exit spawn p } property p unreachable { }", "spawning"),
        ("global n: int var i: int property p unreachable { at (a) when (forall_in i 0 n (< i 5)) }", "quantifiers"),
    ] {
        let refusal =
            tribunal_horn::emit(&task(&format!("procedure p location a thread t runs p {rest}"))).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
