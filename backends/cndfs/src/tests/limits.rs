//! Models at the edges: large numbers, large choices, long runs, and limits that are reached.

use itertools::Itertools;
use tribunal_ir::Value;
use tribunal_ir::evidence::Evidence;
use tribunal_plugin::{Backend, Census, Unknown};

use super::{EAGER, decide, host, task};
use crate::Cndfs;
use crate::lower::{Plan, lower};

/// The outcome, which must be of one kind whether the model is evaluated or compiled.
fn outcome(text: &str) -> Result<Evidence, Unknown> {
    let task = task(text);
    let [evaluated, compiled] = [Cndfs::default(), EAGER].map(|backend| decide(&backend, &task, &host(|_| ())));
    assert_eq!(evaluated.as_ref().map(Evidence::kind), compiled.as_ref().map(Evidence::kind));
    compiled
}

fn steps(text: &str) -> usize {
    outcome(text).unwrap().trace().unwrap().steps.len()
}

fn states(text: &str) -> u64 {
    outcome(text).unwrap().exhausted().unwrap()
}

fn reason(text: &str) -> String {
    outcome(text).unwrap_err().to_string()
}

fn never(bad: &str) -> String {
    format!("property p unreachable {{ at () when {bad} }}")
}

const GRID: &str = "global x: int global y: int init x = 0 init y = 0
    rule { when (< x 999) set x = (+ x 1) } rule { when (> y -999) set y = (- y 1) }";

#[test]
fn integers_widen_as_they_grow() {
    let task = task(&format!("{GRID} property p deadlock_free"));
    for threads in [1, 2, 8] {
        let census = Cndfs::default().explore(&task.model, &host(|settings| settings.threads = threads));
        assert_eq!(census, Ok(Census { states: 1_000_000, transitions: 1_998_000, deadlocks: 1 }));
    }
}

#[test]
fn traces_on_one_thread_are_shortest() {
    assert_eq!(steps(&format!("{GRID} {}", never("(and (= x 70) (= y -50))"))), 120);
}

#[test]
fn an_overflow_names_its_variable_but_hides_no_violation() {
    let doubling = "global x: int @7:1 init x = 1 rule { set x = (* x 2) }";
    assert!(reason(&format!("{doubling} {}", never("(< x 0)"))).contains("`x` (m.imp:7) outgrows 64 bits"));
    assert_eq!(steps(&format!("{doubling} {}", never("(= x 4611686018427387904)"))), 62);
    // The state whose step overflows is no deadlock, and does not repeat.
    assert!(reason(&format!("{doubling} property p deadlock_free")).contains("64 bits"));
    let eventually_negative = "property p ltl { a = atom (< x 0) b = eventually a }";
    assert!(reason(&format!("{doubling} {eventually_negative}")).contains("64 bits"));
}

#[test]
fn arithmetic_at_the_ends_of_a_word_is_exact_or_unknown() {
    let values = [i64::MIN, i64::MIN + 1, -3, -1, 0, 2, 1 << 32, i64::MAX];
    for (op, (a, b)) in ["+", "-", "*", "div", "mod", "quot", "rem"]
        .into_iter()
        .cartesian_product(values.into_iter().cartesian_product(values))
    {
        let model = format!("global a: int global b: int global c: int init a = {a} init b = {b} init c = 1");
        let task = task(&format!("{model} rule {{ set c = ({op} a b) }} {}", never("false")));
        let interpreter = tribunal_ir::interpreter::Interpreter::new(&task.model);
        let result = &interpreter.successors(&interpreter.start(&[]).unwrap()).unwrap()[0].1.globals[2];
        let text = format!("{model} rule {{ set c = ({op} a b) }} {}", never(&format!("(= c {result})")));
        let fits = i64::try_from(result.as_int().unwrap()).is_ok();
        assert_eq!(outcome(&text).map(|evidence| evidence.is_proof()).ok(), fits.then_some(false), "{op} {a} {b}");
    }
}

#[test]
fn a_violation_is_found_among_billions_of_values() {
    assert_eq!(steps(&format!("global a: bv32 global b: bv32 {}", never("(bvult (bvadd a b) a)"))), 0);
    let chosen = "global a: 0..4000000000 init a = 0 rule { choose (c: int) set a = c }";
    let found = outcome(&format!("{chosen} {}", never("(= a 123456789)"))).unwrap();
    assert_eq!(found.trace().unwrap().steps[0].choices, [Value::int(123_456_789)]);
}

#[test]
fn bounds_in_guards_make_choices_finite() {
    let free = "global a: int global b: int global old_a: int initially (and (<= 0 a) (< a b) (<= b 200) (= old_a a))";
    let model = task(&format!("{free} {}", never("false"))).model;
    assert_eq!(EAGER.explore(&model, &host(|_| ())).unwrap().states, 200 * 201 / 2);
    let chosen =
        "global n: int init n = 300 rule { choose (c: int) when (and (<= (- n 9) c) (< c n) (> n 0)) set n = c }";
    assert_eq!(states(&format!("{chosen} {}", never("false"))), 309);
    let signed = "global w: bv64 initially (and (bvsle (int_to_bv 64 -50) w) (bvslt w (int_to_bv 64 50)))";
    assert_eq!(states(&format!("{signed} {}", never("false"))), 100);
}

#[test]
fn every_value_of_a_wide_choice_is_counted() {
    let task =
        task("global x: 0..2 init x = 0 rule { choose (c: 0..9999) set x = (mod c 3) } property p deadlock_free");
    assert_eq!(EAGER.explore(&task.model, &host(|_| ())), Ok(Census { states: 3, transitions: 30_000, deadlocks: 0 }));
}

#[test]
fn an_unbounded_integer_gives_no_proof() {
    let free = "global x: int @3:1 initially (< 0 x)";
    assert!(reason(&format!("{free} {}", never("(< x 0)"))).contains("`x` (m.imp:3)"));
    assert_eq!(steps(&format!("{free} {}", never("(= (* x x) 49)"))), 0);
    assert!(reason(&format!("global x: int initially (< 9223372036854775807 x) {}", never("true"))).contains("`x`"));
}

#[test]
fn quantifiers_are_unrolled_as_far_as_they_need() {
    let counter = "global n: int init n = 0 var i: int rule { when (forall_in i 0 n (< i 100)) set n = (+ n 1) }";
    assert_eq!(states(&format!("{counter} {}", never("false"))), 102);
}

#[test]
fn a_cut_prevents_proofs_but_not_violations() {
    let model = "global x: 0..3 init x = 0 procedure p location a location b cut \"too deep\" thread t runs p
        rule { from a goto b when (= x 1) } rule { from a goto a set x = (mod (+ x 1) 4) }";
    for claim in [&never("false"), "property p deadlock_free", "property p ltl { a = atom (= x 0) }"] {
        assert_eq!(reason(&format!("{model} {claim}")), "too deep");
    }
    assert_eq!(steps(&format!("{model} {}", never("(= x 3)"))), 3);
}

#[test]
fn depth_is_no_limit() {
    let ring = "global x: 0..299999 init x = 0 rule { set x = (mod (+ x 1) 300000) }";
    let task = task(&format!("{ring} property p ltl {{ a = atom (> x 0) b = always a c = eventually b }}"));
    assert_eq!(decide(&EAGER, &task, &host(|_| ())).unwrap().trace().unwrap().steps.len(), 300_000);
}

#[test]
fn lassos_are_shortened() {
    let torus = "global x: 0..99 global y: 0..99 init x = 0 init y = 0
        rule { set x = (mod (+ x 1) 100) } rule { set y = (mod (+ y 1) 100) } rule { when (= (+ x y) 5) set x = 0 set y = 0 }";
    assert_eq!(steps(&format!("{torus} property p ltl {{ a = atom (> x 0) b = always a c = eventually b }}")), 6);
}

#[test]
fn a_long_sum_and_a_long_program_work() {
    let sum = (0..20_000).map(|n| format!("(mod (+ x {n}) 2)")).join(" ");
    let task = self::task(&format!("global x: 0..1 {}", never(&format!("(!= (+ {sum}) 10000)"))));
    assert_eq!(Cndfs::default().decide(&task, &host(|_| ())), Ok(Evidence::Exhaustion { states: 2 }));
    let places = (0..=1500).map(|n| format!("location l{n}")).join(" ");
    let rules = (0..1500).map(|n| format!("rule {{ from l{n} goto l{} }}", n + 1)).join(" ");
    assert_eq!(steps(&format!("procedure p {places} thread t runs p {rules} property p deadlock_free")), 1500);
}

#[test]
fn the_budget_of_steps_counts_states() {
    let task = task("global x: 0..9 init x = 0 rule { set x = (mod (+ x 1) 10) } property p deadlock_free");
    let within = |most| Cndfs::default().decide(&task, &host(|settings| settings.steps = Some(most)));
    assert_eq!([within(9), within(10)], [Err(Unknown::Steps), Ok(Evidence::Exhaustion { states: 10 })]);
}

#[test]
fn limits_end_an_endless_search() {
    let endless = "global x: int global y: int init x = 0 init y = 0 rule { set x = (+ x 1) } rule { set y = (+ y 1) }";
    for claim in [&never("(< x 0)"), "property p ltl { a = atom (>= x 0) b = always a }"] {
        let task = task(&format!("{endless} {claim}"));
        for threads in [1, 2] {
            let small = host(|settings| (settings.threads, settings.memory) = (threads, 8 << 20));
            assert_eq!(Cndfs::default().decide(&task, &small), Err(Unknown::Memout));
        }
        assert_eq!(EAGER.decide(&task, &host(|settings| settings.steps = Some(50_000))), Err(Unknown::Steps));
        let no_time = host(|settings| settings.time = Some(std::time::Duration::ZERO));
        assert_eq!(EAGER.decide(&task, &no_time), Err(Unknown::Timeout));
    }
}

#[test]
fn lowering_stops_once_time_is_up() {
    let task = task(&format!("global v: [bool; 100000] {}", never("(select v 7)")));
    let late = host(|settings| settings.time = Some(std::time::Duration::ZERO));
    let plan = Plan { unrolling: 1, atoms: None, reductions: &Default::default(), host: &late };
    assert_eq!(lower(&task.model, Some(&task.property), &plan).err(), Some(Unknown::Timeout));
}
