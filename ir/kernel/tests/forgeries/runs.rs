//! Traces and lassos that are no violations.

use itertools::{Itertools, iproduct};
use tribunal_ir::evidence::Evidence;

use crate::{Verdict, assert_refused, judge, task, trace};

fn finite(model: &str, rules: &[usize]) -> Verdict {
    let task = task(model);
    judge(&task, Evidence::Trace(trace(&task, rules)))
}

fn lasso(model: &str, rules: &[usize], loop_start: usize) -> Verdict {
    let task = task(model);
    judge(&task, Evidence::Lasso { trace: trace(&task, rules), loop_start })
}

const COUNT: &str = "global x: 0..2  init x = 0  rule { set x = (+ x 1) }";
const THREAD: &str = "procedure p location a location b location rest end location gone cut why  thread t runs p";
const NO_END: &str = "property p ltl { a = atom false  b = eventually a }";

#[test]
fn a_trace_must_be_a_run_and_end_badly() {
    let model = format!("{COUNT} property p unreachable {{ at () when (= x 2) }}");
    assert_eq!(finite(&model, &[0, 0]), Ok(false));
    assert_refused(finite(&model, &[0]), "does not violate");
    assert_refused(finite(&model, &[0, 0, 0]), "step 3");
    assert_refused(lasso(&model, &[0, 0], 2), "not by a lasso");
    let model = format!("{THREAD} rule {{ from a goto b }} property p modal {{ no = atom false  r = box (any) no }}");
    assert_eq!(finite(&model, &[0]), Ok(false));
    assert_refused(finite(&model, &[]), "satisfies");
}

#[test]
fn a_deadlock_has_no_step_and_is_neither_an_end_nor_a_cut() {
    let model = |to: &str, more: &str| format!("{THREAD} rule {{ from a goto {to} }} {more} property p deadlock_free");
    let search = |model: &str| judge(&task(model), Evidence::Exhaustion { states: 0 });
    assert_eq!(finite(&model("b", ""), &[0]), Ok(false));
    assert_refused(search(&model("b", "")), "finds a violation");
    assert_eq!(search(&model("rest", "")), Ok(true));
    assert_refused(finite(&model("b", ""), &[]), "has a step");
    assert_refused(finite(&model("b", "rule { choose (c: bool) from b goto b when c }"), &[0]), "has a step");
    assert_refused(finite(&model("rest", ""), &[0]), "finished");
    assert_refused(finite(&model("gone", ""), &[0]), "leaves what is modelled");
}

#[test]
fn a_trace_refutes_liveness_only_if_it_cannot_go_on() {
    let model = format!("{COUNT} property p ltl {{ a = atom (= x 3)  b = eventually a }}");
    assert_eq!(finite(&model, &[0, 0]), Ok(false));
    assert_refused(finite(&model, &[0]), "has a step");
    assert_refused(lasso(&model, &[0, 0], 3), "after the run's end");
    let model = format!("{COUNT} property p ltl {{ a = atom (< x 1)  b = always a }}");
    assert_eq!(finite(&model, &[0]), Ok(false));
    assert_refused(finite(&model, &[]), "has a step");
    assert_refused(finite(&format!("{COUNT} property p ltl {{ a = atom (= x 1)  b = next a }}"), &[]), "has a step");
}

#[test]
fn a_prefix_must_trap_the_automaton() {
    let prefix = |edges: &str| {
        let states = "state s initial  state u  state bad accepting";
        finite(&format!("global x: bool  init x = true  rule {{ }} property p never {{ {states} {edges} }}"), &[])
    };
    assert_eq!(prefix("edge s bad when x  edge bad bad"), Ok(false));
    for edges in [
        "edge s bad when (not x)  edge bad bad",
        "edge u bad  edge bad bad",
        "edge s bad  edge bad bad when (not x)",
        "edge s bad  edge u bad",
        "edge s u  edge u u",
        "edge s u  edge bad bad",
    ] {
        assert_refused(prefix(edges), "has a step");
    }
}

#[test]
fn a_loop_must_be_fair() {
    let looping = |fairness: &str, guard: &str| {
        let rules = format!("rule {{ from a goto a set x = (not x) }} rule {{ from a goto b when {guard} }}");
        let claim = format!("ltl under {{ {fairness} }} {{ n = atom (at t b)  e = eventually n }}");
        lasso(&format!("global x: bool  {THREAD} init x = true  {rules} property p {claim}"), &[0, 0], 0)
    };
    for whose in ["any", "each", "only t"] {
        assert_eq!(looping(&format!("weak {whose} (1)"), "x"), Ok(false));
        assert_refused(looping(&format!("weak {whose} (1)"), "true"), "unfair");
        assert_eq!(looping(&format!("strong {whose} (1)"), "false"), Ok(false));
        assert_refused(looping(&format!("strong {whose} (1)"), "x"), "unfair");
    }
    let beside_a_cut = format!(
        "{THREAD} rule {{ from a goto gone }} rule {{ }} property p ltl fair {{ n = atom false  e = eventually n }}"
    );
    assert_refused(lasso(&beside_a_cut, &[0, 1], 1), "leaves what is modelled");
}

#[test]
fn only_an_integer_that_nothing_heeds_may_grow_along_a_loop() {
    let growing = |sort: &str, more: &str, rest: &str| {
        let globals = format!("global n: {sort}  global m: int  init n = 0  init m = 0");
        lasso(&format!("{globals} rule {{ set n = (+ n 1) {more} }} {rest}"), &[0], 0)
    };
    assert_eq!(growing("int", "", NO_END), Ok(false));
    assert_eq!(growing("int", "set m = (+ m n)", NO_END), Ok(false));
    let fair = "rule { when (> n 5) } property p ltl under { weak any (1) } { a = atom false  b = eventually a }";
    for (sort, more, rest) in [
        ("0..9", "", NO_END),
        ("int", "when (< n 5)", NO_END),
        ("int", "set m = n  when (< m 5)", NO_END),
        ("int", "", "property p ltl { a = atom (> n 5)  b = eventually a }"),
        ("int", "", "property p delta { goal g (= m 1) }"),
        ("int", "", fair),
    ] {
        assert_refused(growing(sort, more, rest), "does not end in the state");
    }
}

#[test]
fn a_loop_that_leaves_a_new_thread_behind_is_not_closed() {
    let model = |fate: &str| format!("procedure p location a  rule {{ spawn p }} {fate} {NO_END}");
    assert_refused(lasso(&model(""), &[0], 0), "does not end in the state");
    assert_eq!(lasso(&model("rule { from a exit }"), &[0, 1], 0), Ok(false));
}

#[test]
fn a_run_that_misses_a_goal_must_stay_where_the_model_is_exact() {
    let exact_below = |bound: u8| {
        let hint = format!("hint gone invariant (< x {bound})");
        finite(&format!("{COUNT} {THREAD} {hint} property p delta {{ goal g (= x 3) }}"), &[0, 0])
    };
    assert_eq!(exact_below(3), Ok(false));
    assert_refused(exact_below(2), "may not be real");
}

#[test]
fn the_search_heeds_each_kind_of_fairness() {
    let holds = |fairness: &str, guard: &str, served: &str| {
        let rules =
            format!("rule {{ set x = (not x) }} rule {{ set x = (not x) }} rule {{ when {guard} set done = true }}");
        let claim = format!("ltl under {{ {fairness} any ({served}) }} {{ d = atom done  e = eventually d }}");
        let task = task(&format!("global x: bool  global done: bool  init done = false {rules} property p {claim}"));
        judge(&task, Evidence::Exhaustion { states: 0 }).is_ok()
    };
    assert!(holds("weak", "true", "2") && holds("strong", "x", "2"));
    assert!(!holds("weak", "x", "2") && !holds("strong", "false", "2") && !holds("weak", "false", "2"));
    assert!(!holds("weak", "true", "0, 1, 2") && !holds("strong", "true", "0, 1, 2"));
}

/// The search takes such parts for assumptions of fairness. The model has one run, on which they can be evaluated.
#[test]
fn formulas_about_the_end_of_a_run_mean_the_same_to_the_search() {
    let model = "global x: 0..2  init x = 0  rule { set x = (ite (= x 1) 2 1) }";
    let atoms = "once = atom (= x 0)  later = not once  often = atom (= x 1)  soon = next once";
    let modes = ["always", "eventually"];
    let parts = iproduct!(modes, modes, ["once", "often", "later", "soon"]).collect_vec();
    for (left, right, join, sign) in iproduct!(&parts, &parts, ["and", "or"], ["not c", "and c c"]) {
        let [a, b] = [("a", left), ("b", right)]
            .map(|(name, (outer, inner, atom))| format!("{name}0 = {inner} {atom}  {name} = {outer} {name}0"));
        let model = format!("{model} property p ltl {{ {atoms} {a} {b} c = {join} a b  d = {sign} }}");
        let is_proved = judge(&task(&model), Evidence::Exhaustion { states: 0 }).is_ok();
        assert_ne!(is_proved, lasso(&model, &[0, 0, 0], 1).is_ok(), "{model}");
    }
}

#[test]
fn a_formula_with_too_many_eventualities_is_undecided() {
    let chain = (0..130).map(|node| format!("n{} = always n{node}", node + 1)).join(" ");
    let task = task(&format!("property p ltl {{ n0 = atom false {chain} }}"));
    assert_refused(judge(&task, Evidence::Exhaustion { states: 0 }), "more than 127");
}

#[test]
fn an_atom_that_cannot_be_evaluated_settles_nothing() {
    for [first, second] in [[i64::MAX, 0], [0, i64::MAX]] {
        let model = format!(
            "global n: int  var i: int  init n = {first}  rule {{ set n = {second} }}
            property p ltl {{ a = atom (forall_in i 0 n true)  b = not a  c = always b }}"
        );
        assert_refused(finite(&model, &[0]), "too many instances");
    }
}
