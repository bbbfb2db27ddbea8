//! Delta-proofs. An induction takes its terms from the hints of its location.

use tribunal_ir::evidence::{DeltaProof, Derivation, Evidence, Induction, Inference};
use tribunal_ir::{Id, LocationId, ProcedureId, RuleId, Task, Terms};

use crate::{Verdict, assert_refused, judge, task};

fn apply(state: usize, rules: &[usize]) -> Inference {
    Inference::Apply { state, rules: rules.iter().map(|rule| RuleId::new(*rule)).collect() }
}

fn close(state: usize) -> Inference {
    Inference::Close { state }
}

/// Every global may change.
fn induct(task: &Task, state: usize, at: usize) -> Inference {
    let (at, changed) = (LocationId::new(at), task.model.globals.clone());
    let hints = task.model.locations[at].hints.clone();
    let induction =
        Induction { at, changed, anchors: Vec::new(), invariants: hints.invariants, measure: hints.measure };
    Inference::Induct { state, induction }
}

/// With inferences for the first contract of the second procedure, unless there are none.
fn prove(task: &Task, for_contract: &[Inference], for_claim: &[Inference]) -> Verdict {
    let contract = Derivation { contract: Some((ProcedureId::new(1), 0)), inferences: for_contract.into() };
    let derivations = [contract, Derivation { contract: None, inferences: for_claim.into() }];
    let derivations = derivations.into_iter().filter(|it| !it.inferences.is_empty()).collect();
    judge(task, Evidence::DeltaProof(DeltaProof { terms: task.model.terms.clone(), lemmas: Vec::new(), derivations }))
}

fn alone(rest: &str) -> Task {
    task(&format!("global x: int  procedure p location a location b location c  thread t runs p  init x = 0  {rest}"))
}

#[test]
fn a_proof_must_be_of_this_claim_and_these_variables() {
    let stuck = [apply(0, &[])];
    let safe = alone("property p unreachable { at (b) }");
    assert_eq!(prove(&safe, &[], &stuck), Ok(true));
    assert_refused(prove(&safe, &[], &[]), "must prove the claim");
    assert_refused(prove(&alone("property p deadlock_free"), &[], &stuck), "proves only");
    let derivations = vec![Derivation { contract: None, inferences: stuck.into() }];
    let foreign = DeltaProof { terms: Terms::default(), lemmas: Vec::new(), derivations };
    assert_refused(judge(&safe, Evidence::DeltaProof(foreign)), "the model's variables");
}

#[test]
fn a_step_starts_in_a_good_state_and_can_be_taken() {
    assert_refused(prove(&alone("property p unreachable { at (a) }"), &[], &[apply(0, &[])]), "bad state");
    let to_c = |rule: &str| {
        let task = alone(&format!("global y: 0..1  rule {{ {rule} }} property p delta {{ goal g (at t c) }}"));
        prove(&task, &[], &[apply(0, &[0]), close(1)])
    };
    assert_eq!(to_c("choose (v: 0..3) from a goto c when (= v 3)"), Ok(true));
    assert_refused(to_c("from b goto c"), "another location");
    assert_refused(to_c("choose (v: 0..3) from a goto c when (= v 4)"), "stop short");
    assert_refused(to_c("from a goto c set y = 2"), "stop short");
}

#[test]
fn a_join_keeps_both_states() {
    let joining = |second: &str, bad: u8, last: &[Inference]| {
        let first = "rule { choose (v: 1..2) from a goto b when (= v 1) set x = v }";
        let task = alone(&format!("{first} rule {{ {second} }} property p unreachable {{ at () when (= x {bad}) }}"));
        prove(&task, &[], &[&[apply(0, &[0, 1]), Inference::Join { left: 1, right: 2 }], last].concat())
    };
    let (second, stuck) = ("from a goto b set x = 3", [apply(3, &[])]);
    assert_eq!(joining(second, 2, &stuck), Ok(true));
    assert_refused(joining(second, 2, &[]), "left open");
    assert_refused(joining(second, 1, &stuck), "bad state");
    assert_refused(joining(second, 3, &stuck), "bad state");
    assert_refused(joining("from a goto b when false", 1, &stuck), "bad state");
    assert_refused(joining("from a goto c", 2, &stuck), "different stacks");
}

#[test]
fn a_round_comes_back_to_its_head_with_the_invariant() {
    let looping = |to: &str, hint: &str, at: usize| {
        let rule = format!("rule {{ from a goto {to} set x = (+ x 1) }}");
        let task = alone(&format!("{rule} hint a invariant {hint} property p unreachable {{ at (b) }}"));
        prove(&task, &[], &[induct(&task, 0, at), apply(1, &[0]), Inference::Recur { state: 2, head: 1 }])
    };
    assert_eq!(looping("a", "(<= 0 x)", 0), Ok(true));
    assert_refused(looping("a", "(<= x 0)", 0), "does not keep");
    assert_refused(looping("b", "true", 0), "recurs to another location");
    assert_refused(looping("a", "true", 1), "for another location");
    let mut task = alone("property p delta { goal g false }");
    task.model.locations[LocationId::new(0)].hints.measure = Some(Terms::TRUE);
    assert_refused(prove(&task, &[], &[induct(&task, 0, 0)]), "no number");
}

/// The claim is that `main` comes to `done` with `g` and `m` at one.
const CALLER: &str = "global g: int
    procedure main locals (m: 0..1) location start location wait calls f into (m) resume done location done
    procedure f (n: int) returns (r: int) locals (k: int) location entry location inner calls h resume back location back
    procedure h location deep
    contract c of f requires (= (old n) 1) ensures ((= g (+ (old g) 1)) (= r 1))
    thread t runs main  init g = 0
    rule { from start call wait (1) }
    rule { from entry call inner when (= k 0) }
    rule { from deep return set g = (+ g 1) }
    rule { from back return (n) }
    rule { from entry goto entry when (= n 2) set n = 1 }
    property p delta { goal a (at t done)  goal b (= g 1)  goal c (= t.m 1) }";

fn calling(changes: &[(&str, &str)], for_claim: &[Inference]) -> Verdict {
    let task = task(&changes.iter().fold(CALLER.into(), |text: String, (old, new)| text.replace(old, new)));
    prove(&task, &[apply(0, &[1]), apply(1, &[2]), apply(2, &[3]), close(3)], for_claim)
}

fn reuse(state: usize) -> Inference {
    Inference::Reuse { state, derivation: 0 }
}

#[test]
fn a_contract_is_used_only_as_it_was_proved() {
    let at_once = [apply(0, &[0]), reuse(1), close(2)];
    assert_eq!(calling(&[], &at_once), Ok(true));
    assert_refused(calling(&[("wait (1)", "wait (0)")], &at_once), "precondition");
    assert_refused(calling(&[("(= g 1)", "(= g 0)")], &at_once), "miss the goal");
    assert_refused(calling(&[("m: 0..1", "m: 0..0")], &at_once), "its receiver");
    assert_refused(calling(&[], &[reuse(0)]), "away from the procedure's entry");
    let unreachable = [("property p", "property q unreachable { } property p")];
    assert_refused(calling(&unreachable, &at_once), "says nothing of the states within");
}

#[test]
fn a_contract_used_late_starts_from_the_present_state() {
    let late = [apply(0, &[0]), apply(1, &[4]), reuse(2), close(3)];
    let detour = [("wait (1)", "wait (2)"), ("when (= k 0)", "when (and (= k 0) (= n 1))")];
    let with = |more: (&str, &str)| calling(&[detour[0], detour[1], more], &late);
    assert_eq!(calling(&detour, &late), Ok(true));
    assert_refused(with(("set n = 1", "set n = 1 set k = 1")), "precondition");
    assert_refused(with(("set n = 1", "set n = 1 set g = 5")), "miss the goal");
}

#[test]
fn a_contract_is_met_only_by_a_normal_return() {
    let lax = CALLER.replace("((= g (+ (old g) 1)) (= r 1))", "(true)").replace("goal b (= g 1)  goal c (= t.m 1)", "");
    assert_refused(
        prove(&task(&lax.replace("m: 0..1", "m: int")), &[close(0)], &[apply(0, &[0]), reuse(1), close(2)]),
        "miss the goal",
    );
}

#[test]
fn a_value_that_does_not_fit_disables_a_call_or_a_return() {
    let passing = |argument: u8, result: u8| {
        let task = task(&format!(
            "procedure main location start location wait calls f resume done location done
            procedure f (n: 0..1) returns (r: 0..1) location entry  thread t runs main
            rule {{ from start call wait ({argument}) }} rule {{ from entry return ({result}) }}
            property p delta {{ goal g (at t done) }}"
        ));
        prove(&task, &[], &[apply(0, &[0]), apply(1, &[1]), close(2)])
    };
    assert_eq!(passing(1, 1), Ok(true));
    assert_refused(passing(2, 1), "stop short");
    assert_refused(passing(1, 2), "stop short");
}
