//! Sequent proofs of unreachability that stop too soon.

use tribunal_ir::evidence::{Evidence, Sequent, SequentProof, Sides};
use tribunal_ir::{Id, LocationId, Value};

use crate::{Verdict, assert_refused, judge, task};

/// Each sequent is a location and a store for its locals: none, or one at zero or at one. There are no globals.
fn prove(model: &str, lemmas: &[&[(usize, u32)]]) -> Verdict {
    let sequent =
        |&(at, locals): &(usize, u32)| Sequent { location: LocationId::new(at), globals: 0, locals, sides: 0 };
    let proof = SequentProof {
        stores: vec![Vec::new(), vec![Value::int(0)], vec![Value::int(1)]],
        sides: vec![Sides { depth: 1, ..Sides::default() }],
        lemmas: lemmas.iter().map(|lemma| lemma.iter().map(sequent).collect()).collect(),
    };
    judge(&task(model), Evidence::Sequents(proof))
}

#[test]
fn no_state_may_be_bad_or_a_cut() {
    let proving = |rest: &str, lemma| {
        prove(&format!("procedure p location a location gone cut why  thread t runs p {rest}"), &[lemma])
    };
    let start = &[(0, 0)][..];
    assert_eq!(proving("property p unreachable { at (gone) }", start), Ok(true));
    assert_refused(proving("property p unreachable { at (a) }", start), "violates");
    assert_refused(
        proving("rule { from a goto gone } property p unreachable { }", &[(0, 0), (1, 0)]),
        "what is modelled",
    );
    for end in ["return", "exit"] {
        let rest = format!("rule {{ from a {end} }} property p unreachable {{ at () when (not (at t a)) }}");
        assert_refused(proving(&rest, start), "violates");
    }
    assert_refused(proving("property p deadlock_free", start), "prove only");
    assert_refused(proving("thread u runs p  property p unreachable { at (a, a) }", start), "one thread");
}

#[test]
fn a_caller_goes_on_with_its_callees_result() {
    let model = "procedure main locals (m: 0..1) location a location wait calls f into (m) resume done location done
        procedure f returns (r: 0..1) location entry  thread t runs main
        rule { from a call wait } rule { from entry return (1) }
        property p unreachable { at (done) when (= m 0) }";
    assert_eq!(prove(model, &[&[(0, 1), (2, 2)], &[(3, 0)]]), Ok(true));
    assert_refused(prove(model, &[&[(0, 1)], &[(3, 0)]]), "no sequent covers");
}
