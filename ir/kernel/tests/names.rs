//! Searches and lassos over names, where one name stands for all that lie alike in the order.

use std::collections::HashSet;

use fastrand::Rng;
use tribunal_ir::evidence::{Evidence, Sequent, SequentProof, Sides, Step, Trace};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Id, LocationId, RBig, RuleId, Task, Value, text};
use tribunal_kernel::{Failure, Limits};

fn task(model: &str) -> Task {
    text::parse("names.tir", &format!("tir 1\n{model}")).unwrap().tasks().next().unwrap()
}

/// Whether the kernel accepts the evidence. It must be able to tell.
fn accepts(model: &str, evidence: &Evidence) -> bool {
    match tribunal_elaborate::check(&task(model), evidence, &[], Limits::default()) {
        Ok(_) => true,
        Err(Failure::Rejected(_)) => false,
        Err(other) => panic!("{other}: {model}"),
    }
}

fn holds(model: &str) -> bool {
    accepts(model, &Evidence::Exhaustion { states: 0 })
}

fn name(numerator: u32, denominator: u32) -> Value {
    Value::Real(RBig::from(numerator) / RBig::from(denominator))
}

const CLIMB: &str = "global x: name  init x = bot  rule { choose (y: name) when (< x y) set x = y }";

#[test]
fn a_constant_that_only_the_property_mentions_is_tried() {
    assert!(!holds(&format!("{CLIMB} property p unreachable {{ at () when (= x 22/7) }}")));
    assert!(!holds(&format!("{CLIMB} property p unreachable {{ at () when (= x (select [22/7 bot] 0)) }}")));
    assert!(holds(&format!("{CLIMB} property p unreachable {{ at () when (and (< x 1/1) (< 2/1 x)) }}")));
    assert!(holds(&format!("{CLIMB} property p deadlock_free")));
}

#[test]
fn a_result_that_only_an_event_mentions_is_tried() {
    let model = "procedure f returns (r: name) location entered  thread t runs f
        rule { choose (y: name) from entered return (y) }
        property p modal { wrong = atom false  root = box (return result 22/7) wrong }";
    assert!(!holds(model));
}

#[test]
fn sequents_do_not_overlook_a_name_above_the_callers() {
    let task = task(
        "procedure main locals (a: name, b: name)
           location start location picked location wait calls pick into (b) resume done location done
         procedure pick returns (r: name) location entered
         thread t runs main
         rule { choose (x: name) from start goto picked when (< bot x) set a = x }
         rule { from picked call wait }
         rule { choose (y: name) from entered return (y) }
         property p unreachable { at (done) when (< a b) }",
    );
    let store = |a, b| vec![name(a, 1), name(b, 1)];
    let at = |location, locals| Sequent { location: LocationId::new(location), globals: 0, locals, sides: 0 };
    let proof = SequentProof {
        stores: vec![Vec::new(), store(0, 0), store(1, 0), store(1, 1)],
        sides: vec![Sides { depth: 1, ..Sides::default() }],
        lemmas: vec![vec![at(0, 1), at(1, 2), at(3, 2), at(3, 3)], vec![at(4, 0)]],
    };
    assert!(tribunal_elaborate::check(&task, &Evidence::Sequents(proof), &[], Limits::default()).is_err());
}

#[test]
fn free_names_start_in_every_order() {
    let model = task("global a: name global on: bool global b: name global c: name property p deadlock_free").model;
    // Four things have 75 orders with ties, and in 26 of them a given one, here `bot`, is least.
    assert_eq!(Interpreter::new(&model).initial_states().unwrap().len(), 2 * 26);
}

#[test]
fn names_in_vectors_are_placed_and_normalised() {
    let model = "global v: [name; 2]  init v = [bot bot]
        rule { choose (y: name, i: 0..1) set v = (store v i y) }";
    let between = "(and (< bot (select v 0)) (< (select v 0) (select v 1)) (< (select v 1) 1/1))";
    assert!(!holds(&format!("{model} property p unreachable {{ at () when {between} }}")));
    assert!(holds(&format!("{model} property p deadlock_free")));
}

#[test]
fn a_lasso_closes_up_to_the_order_and_no_further() {
    let lasso = |values: [Value; 2]| {
        let steps = values.map(|value| Step { rule: RuleId::new(0), threads: Vec::new(), choices: vec![value] });
        Evidence::Lasso { trace: Trace { start: Vec::new(), steps: steps.into() }, loop_start: 1 }
    };
    let model = format!("{CLIMB} property p ltl {{ high = atom (< 3/1 x)  root = eventually high }}");
    assert!(accepts(&model, &lasso([name(1, 1), name(2, 1)])));
    assert!(!accepts(&model, &lasso([name(1, 1), name(3, 1)])));
}

/// Each step of a random rule, tried on a grid fine enough to have every order, is like one that is listed.
#[test]
fn the_listed_steps_are_all_the_steps() {
    let (mut rng, mut steps) = (Rng::with_seed(7), 0);
    for _ in 0..60 {
        let mut operand = || rng.choice(["a", "b", "y", "z", "y", "z", "bot", "2/1"]).unwrap();
        let [p, q, r, s, t, u] = std::array::from_fn(|_| operand());
        let relation = rng.choice(["<", "<=", "="]).unwrap();
        let model = task(&format!(
            "global a: name global b: name
             rule {{ choose (y: name, z: name) when (and ({relation} {p} {q}) (not (= {r} {s}))) set a = {t} set b = {u} }}
             property p unreachable {{ at () when (= a 2/1) }}"
        ))
        .model;
        let interpreter = Interpreter::new(&model);
        let state = State { globals: vec![name(rng.u32(..5), 1), name(rng.u32(..5), 1)], threads: Default::default() };
        let listed = interpreter.successors(&state).unwrap().into_iter().map(|(_, next)| interpreter.canonical(next));
        let tried = (0..15 * 15).filter_map(|n| {
            let step =
                Step { rule: RuleId::new(0), threads: Vec::new(), choices: vec![name(n / 15, 3), name(n % 15, 3)] };
            let mut next = state.clone();
            interpreter.step(&mut next, &step).ok()?;
            let canonical = interpreter.canonical(next.clone());
            assert_eq!(order(&canonical), order(&next));
            Some(canonical)
        });
        let tried: HashSet<State> = tried.collect();
        assert_eq!(listed.collect::<HashSet<_>>(), tried);
        assert_eq!(tried.iter().map(order).collect::<HashSet<_>>().len(), tried.len());
        steps += tried.len();
    }
    assert!(steps > 100);
}

fn order(state: &State) -> Vec<std::cmp::Ordering> {
    let names = [&state.globals[..], &[name(0, 1), name(2, 1)]].concat();
    names.iter().flat_map(|left| names.iter().map(|right| left.cmp(right))).collect()
}
