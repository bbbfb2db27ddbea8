//! Rankings and recurrent sets, with calls and with claims about some locations only.

use tribunal_ir::evidence::{Evidence, Head, Ranking, Recurrence};
use tribunal_ir::logic::watch::watch;
use tribunal_ir::{Sort, Task, Terms};
use tribunal_kernel::Failure;

use crate::{assert_refused, judge, task, trace};

/// Each location that has a measure.
fn heads(task: &Task) -> Vec<Head> {
    let measured = task.model.locations.iter().filter_map(|(at, it)| Some((at, it.hints.measure?)));
    measured.map(|(at, measure)| Head { at, measures: vec![measure], slack: 0 }).collect()
}

/// Whether some invariant could complete the ranking, by a search of the watched task.
fn is_ranked(model: &str) -> bool {
    let task = task(model);
    match judge(&watch(&task, &task.model.terms, &heads(&task)).unwrap(), Evidence::Exhaustion { states: 0 }) {
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
        verdict => verdict.is_ok(),
    }
}

#[test]
fn a_recursion_hands_its_measure_on() {
    let procedures = "procedure main location start location first calls f resume done location done
        procedure f (n: 0..3) location head location body location own calls f resume out
          location other calls g resume out location out
        procedure g (m: 0..3) location entry location again calls f resume back location back
        hint head measure n  rule { from start call first (3) }";
    let ways = [
        "rule { from head call own (NEXT) }",
        "rule { from head goto body } rule { from body call own (NEXT) }",
        "rule { from head call other (NEXT) } rule { from entry call again (m) }",
    ];
    for (way, thread) in itertools::iproduct!(ways, ["main", "f"]) {
        let model =
            |next| format!("{procedures} {} thread t runs {thread} property p terminates", way.replace("NEXT", next));
        assert!(is_ranked(&model("(- n 1)")) && !is_ranked(&model("n")), "{way} in {thread}");
    }
}

#[test]
fn a_run_may_not_stop_short_of_a_goal() {
    let model = |site: &str, exit: &str| {
        format!(
            "procedure main locals (m: 0..1) location start location wait calls f {site} location done
            procedure f returns (r: int) location entry  thread t runs main
            rule {{ from start call wait }} rule {{ from entry {exit} }} property p delta {{ goal g (at t done) }}"
        )
    };
    assert!(is_ranked(&model("into (m) resume done", "return (1)")));
    assert!(!is_ranked(&model("into (m) resume done", "return (2)")));
    assert!(is_ranked(&model("resume done handler done", "throw")));
    assert!(!is_ranked(&model("resume done", "throw")));
    assert!(!is_ranked(&model("resume done", "exit")));
}

#[test]
fn a_ranking_needs_one_thread_and_numbers_of_the_model() {
    let model = "global x: int  procedure p location a  hint a measure x  thread t runs p  property p terminates";
    let (one, two) = (task(model), task(&format!("{model} thread u runs p")));
    let (terms, mut more) = (&one.model.terms, one.model.terms.clone());
    more.declare("stranger", Sort::Int);
    let truth = [Head { measures: vec![Terms::TRUE], ..heads(&one).remove(0) }];
    assert!(watch(&one, terms, &heads(&one)).is_ok());
    let wrong = [watch(&two, terms, &[]), watch(&one, &more, &[]), watch(&one, &Terms::default(), &[])];
    assert!(wrong.iter().all(Result::is_err) && watch(&one, terms, &truth).is_err());
}

#[test]
fn each_location_that_may_not_recur_is_a_head() {
    let ranked = |rest: &str| {
        let task = task(&format!("procedure p location a location b  thread t runs p {rest}"));
        let (terms, heads) = (task.model.terms.clone(), heads(&task));
        let mut ranking = Ranking { terms: terms.clone(), heads, ..Ranking::default() };
        ranking.invariant.terms = watch(&task, &terms, &ranking.heads).unwrap().model.terms;
        ranking.invariant.locations.push((tribunal_ir::Id::new(1), Terms::TRUE));
        judge(&task, Evidence::Ranking(Box::new(ranking)))
    };
    let spins = "rule { from a goto b } rule { from b goto b } hint a measure 0";
    assert_eq!(ranked(&format!("{spins} property p terminates through (a)")), Ok(true));
    assert_refused(ranked(&format!("{spins} property p terminates through (b)")), "must be a head");
    let calls = "location wait calls f resume a  procedure f location entry  hint entry measure 0
        rule { from a call wait } rule { from entry return } property p terminates through (entry)";
    assert_refused(ranked(calls), "with no calls");
}

#[test]
fn a_recurrent_loop_is_reached_and_ends_where_it_began() {
    let task = task(
        "procedure main location a location b location c location wait calls f resume c
        procedure f location entry  thread t runs main
        rule { from a goto b } rule { from b goto b } rule { from a goto a when false }
        rule { from b call wait } rule { from entry return } rule { from c goto b } property p terminates",
    );
    let recurring = |rules: &[usize], loop_start| {
        let (trace, terms) = (trace(&task, rules), task.model.terms.clone());
        judge(&task, Evidence::Recurrence(Box::new(Recurrence { trace, loop_start, terms, set: Terms::TRUE })))
    };
    assert_eq!(recurring(&[0, 1], 1), Ok(false));
    assert_refused(recurring(&[0], 0), "does not end where it began");
    assert_refused(recurring(&[0, 2, 1], 2), "does not replay");
    assert_refused(recurring(&[0, 3, 4, 5, 3], 2), "leaves its frame");
}
