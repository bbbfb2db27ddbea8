//! Proofs written out, and forgeries of them.

use tribunal_ir::*;
use tribunal_kernel::Failure;

use crate::check;
use crate::sketch::Sketch;

fn verdict(sketch: &Sketch) -> Result<(), Failure> {
    let (task, invariant) = sketch.finish();
    check(&task, &invariant)
}

#[track_caller]
fn accepted(sketch: &Sketch) {
    assert_eq!(verdict(sketch), Ok(()));
}

#[track_caller]
fn rejected(sketch: &Sketch, because: &str) {
    let verdict = verdict(sketch);
    assert!(matches!(&verdict, Err(Failure::Rejected(reason)) if reason.contains(because)), "{verdict:?}");
}

pub fn counter() -> Sketch {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, Some("0"));
    sketch.goto("main", "x 10 <", &[("x", "x 1 +")], "main");
    sketch.goto("main", "10 x <=", &[], "done");
    sketch.forbid(Some("done"), "x 10 = !");
    sketch
}

#[test]
fn a_loop_needs_initiation_consecution_and_safety() {
    let counter = counter();
    accepted(&counter.stating("main", "x 10 <="));
    rejected(&counter, "the loop through `main` has no invariant");
    rejected(&counter.stating("main", "false"), "at the start");
    rejected(&counter.stating("main", "x 10 ="), "at the start");
    rejected(&counter.stating("main", "x 9 <="), "may fail after `from main` (a.imp:1)");
    rejected(&counter.stating("main", "x 11 <="), "bad state at `done`");
    rejected(&counter.stating("main", "x 10 <=").stating("done", "false"), "(a.imp:2)");
}

#[test]
fn malformed_evidence_is_rejected() {
    let mut counter = counter();
    counter.model.terms.declare("ghost", Sort::Int);
    rejected(&counter.stating("main", "x 10 <=").stating("main", "false"), "twice");
    rejected(&counter.stating("main", "x ghost <="), "ghost");
    rejected(&counter.stating("main", "0 1 x 10 <= all:x"), "`x`");
    rejected(&counter.stating("main", "x"), "not bool");
    let (task, mut invariant) = counter.stating("main", "true").finish();
    invariant.terms.restrict(counter.var("x"), Sort::Range { lo: 0, hi: 10 });
    assert!(matches!(check(&task, &invariant), Err(Failure::Rejected(_))));
}

#[test]
fn only_unreachability_of_one_thread_is_checked() {
    let (mut task, invariant) = counter().stating("main", "x 10 <=").finish();
    let deadlock = Task { property: Property::new("live", Claim::DeadlockFree), ..task.clone() };
    assert!(matches!(check(&deadlock, &invariant), Err(Failure::Rejected(_))));
    task.model.threads.push(Thread { name: "u".into(), procedure: Id::new(0) });
    assert!(matches!(check(&task, &invariant), Err(Failure::Undecided(_))));
}

#[test]
fn ranges_disable_steps_and_are_known() {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Range { lo: 0, hi: 3 }, None);
    sketch.goto("main", "true", &[("x", "x 1 +")], "next");
    sketch.forbid(None, "3 x < x 0 < |");
    accepted(&sketch);
    accepted(&sketch.stating("main", "true").stating("next", "1 x <= x 3 <= &"));
    rejected(&sketch.stating("next", "x 2 <="), "may fail");
}

#[test]
fn a_cut_must_be_unreachable() {
    let mut sketch = counter().stating("main", "x 10 <=");
    let cut = sketch.at("cut");
    sketch.model.locations[cut].kind = LocationKind::Cut("not modelled".into());
    sketch.goto("main", "x 11 =", &[], "cut");
    accepted(&sketch);
    sketch.goto("main", "x 5 =", &[], "cut");
    rejected(&sketch, "not modelled");
}

#[test]
fn the_state_after_the_thread_has_ended_counts() {
    for action in [Action::Exit, Action::Return { results: Vec::new(), exceptional: true }] {
        let mut sketch = counter().stating("main", "x 10 <=");
        sketch.rule("done", "true", &[("x", "11")], action);
        sketch.forbid(None, "x 11 =");
        rejected(&sketch, "ends the thread");
    }
}

#[test]
fn ways_that_are_open_at_once_all_count() {
    for value in 1..=3 {
        let mut sketch = Sketch::new();
        sketch.global("x", Sort::Int, Some("0"));
        sketch.goto("main", "true", &[("x", "1")], "join");
        sketch.goto("main", "true", &[("x", "2")], "join");
        sketch.forbid(Some("join"), &format!("x {value} ="));
        assert_eq!(verdict(&sketch).is_ok(), value == 3);
    }
}

#[test]
fn branches_in_a_row_are_not_enumerated() {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, Some("0"));
    sketch.goto("main", "true", &[], "0");
    for number in 0..40 {
        let (from, to) = (number.to_string(), (number + 1).to_string());
        sketch.goto(&from, "true", &[("x", "x 1 +")], &to);
        sketch.goto(&from, "true", &[("x", "0")], &to);
    }
    sketch.forbid(None, "x 0 <");
    accepted(&sketch);
    sketch.forbid(Some("27"), "x 0 =");
    rejected(&sketch, "`27`");
}

#[test]
fn a_long_program_is_checked() {
    let mut sketch = counter().stating("main", "x 10 <=");
    let (mut at, x, value) = (sketch.at("done"), sketch.var("x"), sketch.term("x 1 +"));
    for _ in 0..100_000 {
        let next = sketch.model.add_location(Id::new(0), "next", Span::default());
        let mut rule = Rule::new("step", Span::default(), vec![Mover { at, action: Action::Goto(next) }]);
        rule.assignments.push(Assignment { scope: Scope::Shared, var: x, value });
        sketch.model.rules.push(rule);
        at = next;
    }
    let constraint = sketch.term("x 100010 = !");
    sketch.bad.push(Pattern { threads: vec![at], constraint });
    accepted(&sketch);
}

fn mccarthy() -> Sketch {
    let mut sketch = Sketch::new();
    sketch.procedure("f", &["n"], &["m"], &["r"]);
    sketch.give("f", "100 n <", &["n -10 +"]);
    sketch.call("f", "n 100 <=", &["f", "n 11 +"], &["m"], &["again"]);
    sketch.call("again", "true", &["f", "m"], &["m"], &["back"]);
    sketch.give("back", "true", &["m"]);
    sketch.procedure("top", &["a"], &[], &[]);
    sketch.call("top", "a 101 <=", &["f", "a"], &["a"], &["done"]);
    sketch.start_in("top");
    sketch.forbid(Some("done"), "a 91 = !");
    sketch
}

#[test]
fn recursion_needs_a_true_summary() {
    let (sketch, exact) = (mccarthy(), Some("r 100 ^n < ^n -10 + 91 ? ="));
    accepted(&sketch.summing_up("f", "true", exact, None));
    accepted(&sketch.summing_up("f", "^n 111 <=", exact, None));
    accepted(&sketch.stating("back", "^n 100 <= m 91 = &").summing_up("f", "true", exact, None));
    rejected(&sketch, "the recursion through `f` has no summary");
    rejected(&sketch.summing_up("f", "^n 110 <=", exact, None), "what `f` requires");
    rejected(&sketch.summing_up("f", "false", Some("false"), None), "what `f` requires");
    rejected(&sketch.summing_up("f", "true", Some("r 91 ="), None), "the summary of `f`");
    rejected(&sketch.summing_up("f", "true", Some("false"), None), "the summary of `f`");
    rejected(&sketch.summing_up("f", "true", Some("91 r <="), None), "bad state");
}

#[test]
fn the_first_frame_is_no_call() {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, Some("0"));
    sketch.goto("main", "x 0 =", &[("x", "1")], "calling");
    sketch.call("calling", "true", &["main"], &[], &["back"]);
    sketch.give("main", "x 1 =", &[]);
    sketch.rule("back", "true", &[("x", "2")], Action::Return { results: Vec::new(), exceptional: false });
    let sketch = sketch.summing_up("main", "^x 1 =", Some("x 1 ="), None).stating("main", "x ^x =");
    for (bad, is_safe) in [("x 3 =", true), ("x 0 =", false), ("x 2 =", false)] {
        let mut sketch = sketch.clone();
        sketch.forbid(None, bad);
        assert_eq!(verdict(&sketch).is_ok(), is_safe, "{bad}");
    }
}

#[test]
fn exceptions_have_their_own_summary() {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, None);
    sketch.procedure("f", &[], &[], &[]);
    sketch.give("f", "0 x <=", &[]);
    sketch.rule("f", "x 0 <", &[("x", "-1")], Action::Return { results: Vec::new(), exceptional: true });
    sketch.procedure("top", &[], &[], &[]);
    sketch.call("top", "true", &["f"], &[], &["fine", "caught"]);
    sketch.start_in("top");
    sketch.forbid(Some("fine"), "x 0 <");
    sketch.forbid(Some("caught"), "x -1 = !");
    accepted(&sketch);
    accepted(&sketch.summing_up("f", "true", Some("0 x <="), Some("x -1 =")));
    rejected(&sketch.summing_up("f", "true", None, Some("false")), "the summary of `f`");
    rejected(&sketch.summing_up("f", "true", None, Some("x 0 <")), "bad state at `caught`");
}

/// Each level calls the one below twice, and the lowest adds one or two.
fn tower(levels: usize) -> Sketch {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, Some("0"));
    sketch.procedure("0", &[], &[], &[]);
    sketch.goto("0", "true", &[("x", "x 1 +")], "0 done");
    sketch.goto("0", "true", &[("x", "x 2 +")], "0 done");
    for level in 1..=levels {
        let [below, name, half, done] =
            [format!("{}", level - 1), format!("{level}"), format!("{level} half"), format!("{level} done")];
        sketch.give(&format!("{below} done"), "true", &[]);
        sketch.procedure(&name, &[], &[], &[]);
        sketch.call(&name, "true", &[&below], &[], &[&half]);
        sketch.call(&half, "true", &[&below], &[], &[&done]);
    }
    sketch.start_in(&levels.to_string());
    sketch
}

#[test]
fn each_unfolded_call_makes_its_own_choices() {
    for total in 3..=9 {
        let mut sketch = tower(2);
        sketch.forbid(Some("2 done"), &format!("x {total} ="));
        assert_eq!(verdict(&sketch).is_err(), (4..=8).contains(&total), "{total}");
    }
}

#[test]
fn unfolding_has_a_limit() {
    let (task, invariant) = tower(60).finish();
    let outcome = crate::check_with(&task, &invariant, &[]);
    assert!(matches!(outcome, Err(Failure::Undecided(reason)) if reason.contains("too large")));
}

#[test]
fn a_callers_local_is_not_taken_for_its_default() {
    let mut sketch = Sketch::new();
    sketch.procedure("f", &[], &[], &[]);
    sketch.procedure("top", &[], &["a"], &[]);
    sketch.goto("top", "true", &[("a", "1")], "calling");
    sketch.call("calling", "true", &["f"], &[], &["done"]);
    sketch.start_in("top");
    sketch.forbid(Some("f"), "t.a 1 =");
    assert!(matches!(verdict(&sketch), Err(Failure::Undecided(_))));
}

#[test]
fn arrays_with_quantified_invariants() {
    let mut sketch = Sketch::new();
    sketch.model.terms.declare("k", Sort::Int);
    sketch.global("a", Sort::array(Sort::Int, Sort::Int), None);
    sketch.global("i", Sort::Int, Some("0"));
    sketch.global("j", Sort::Int, None);
    sketch.goto("main", "true", &[("a", "a i 7 set"), ("i", "i 1 +")], "main");
    sketch.forbid(None, "0 j <= j i < & a j get 7 = ! &");
    accepted(&sketch.stating("main", "0 i a k get 7 = all:k"));
    assert!(verdict(&sketch.stating("main", "1 i a k get 7 = all:k")).is_err());
    rejected(&sketch.stating("main", "0 i 1 + a k get 7 = all:k"), "at the start");
}

#[test]
fn bit_vectors_wrap() {
    let mut sketch = Sketch::new();
    sketch.global("b", Sort::BitVec(8), Some("#2"));
    sketch.goto("main", "true", &[("b", "b #2 bvadd")], "main");
    sketch.forbid(None, "b #7 =");
    accepted(&sketch.stating("main", "b #1 bvand #0 ="));
    rejected(&sketch.stating("main", "b #1 bvand #0 = b #0 = ! &"), "may fail after");
}

#[test]
fn a_summary_tells_the_parameters_apart_and_keeps_no_global_unsaid() {
    let mut sketch = Sketch::new();
    sketch.global("x", Sort::Int, Some("0"));
    sketch.procedure("store", &["a", "b"], &[], &[]);
    sketch.rule("store", "true", &[("x", "b")], Action::Return { results: Vec::new(), exceptional: false });
    sketch.procedure("caller", &[], &[], &[]);
    sketch.call("caller", "true", &["store", "1", "2"], &[], &["done"]);
    sketch.start_in("caller");
    let mut reached = sketch.clone();
    sketch.forbid(Some("done"), "x 2 = !");
    accepted(&sketch.summing_up("store", "true", Some("x ^b ="), None));
    reached.forbid(Some("done"), "x 2 =");
    rejected(&reached.summing_up("store", "true", Some("true"), None), "bad state");
}
