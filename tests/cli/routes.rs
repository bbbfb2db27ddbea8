//! Each backend decides models of each language, and the portfolio does better than any alone.

use serde_json::Value;

use crate::support::{Sandbox, assert_has, example};

const MATRIX: [&str; 4] = ["imp/gcd.imp", "tdl/session.tdl", "ctg/pin.ctg", "isa/clamp.sd"];

fn only_property(sandbox: &Sandbox, args: &[&str]) -> Value {
    let (_, mut report) = sandbox.json(&[&["check", "--timeout", "300"], args].concat());
    report["properties"][0].take()
}

fn decides_the_matrix(backend: &str, proofs: &[&str], solvers: &[&str]) {
    for (file, solver) in MATRIX.into_iter().flat_map(|file| solvers.iter().map(move |solver| (file, solver))) {
        for (file, verdict) in [(file.into(), "holds"), (file.replace('.', "_bug."), "violated")] {
            let found = only_property(&Sandbox::new(), &[&example(&file), "--backend", backend, "--solver", solver]);
            assert!(found["verdict"] == verdict && found["evidence"]["checked"] == true, "{file} {solver}: {found}");
            let kind = found["evidence"]["kind"].as_str().unwrap();
            assert!(verdict == "violated" || proofs.contains(&kind), "{file}: {found}");
            assert_eq!(found["evidence"]["trusted_passes"], Value::Array(Vec::new()), "{file}: {found}");
        }
    }
}

#[test]
fn explicit_backends_take_every_language() {
    decides_the_matrix("cndfs", &["exhaustion"], &["z3"]);
    decides_the_matrix("compose", &["sequent-proof"], &["z3"]);
}

#[test]
fn symbolic_backends_take_every_language_on_both_solvers() {
    let inductive = &["invariant", "ranking"][..];
    for (backend, proofs) in
        [("lazy", inductive), ("pdr", inductive), ("prestar", &["cover"]), ("deltas", &["delta-proof"])]
    {
        decides_the_matrix(backend, proofs, &["z3", "cvc5"]);
    }
}

#[test]
fn backends_cross_into_each_others_fields() {
    let toggling = "var on: bool = false;
        proc twice() { on := !on; if * { twice(); } on := !on; }
        twice(); restored: assert !on;";
    let sandbox = Sandbox::with("m.imp", toggling);
    assert_eq!(sandbox.verdicts(&["m.imp", "--backend", "compose"]), "restored=holds");
    assert_eq!(sandbox.verdicts(&[&example("dve/mutex.dve"), "--backend", "lazy", "--property", "ltl"]), "ltl=holds");
    assert_eq!(sandbox.verdicts(&[&example("tdl/challenge_public.tdl"), "--backend", "cndfs"]), "mismatch=violated");
}

#[test]
fn a_bound_grows_until_it_is_never_passed() {
    let counting = "proc down(n: 0..5) -> 0..5 { if n == 0 { return 0; } return down(n - 1) + 1; }
        var x: 0..5 = down(5); five: assert x == 5;";
    let (_, report) =
        Sandbox::with("m.imp", counting).json(&["check", "m.imp", "--backend", "cndfs", "--property", "five"]);
    assert_eq!((&report["verdict"], &report["runs"][0]["route"][0]), (&"holds".into(), &"bound(stack=6)".into()));
}

#[test]
fn a_bound_that_is_passed_gives_no_proof() {
    let sandbox = Sandbox::with("m.imp", "proc deep() { if * { deep(); } } deep(); never: assert true;");
    let found = only_property(&sandbox, &["m.imp", "--backend", "cndfs"]);
    assert_has(found["reason"].as_str().unwrap(), "recursion goes deeper than the bound of 1024");
}

#[test]
fn a_monitor_brings_temporal_safety_and_deadlock_to_lazy() {
    let text = "var x: int = 0; var done: bool = false;
        while * { x := x + 2; } done := true; await x != 7; x := 1;
        ltl stays: G (done -> G done); ltl small: G x < 5; ltl idle: G (x < 0 -> X done); deadlock_free moves;";
    let verdicts = Sandbox::with("m.imp", text).verdicts(&["m.imp", "--backend", "lazy"]);
    assert_eq!(verdicts.replace("vacuous", "holds"), "stays=holds small=violated idle=holds moves=holds");
}

#[test]
fn what_a_property_responds_to_may_never_happen() {
    let text = "var x: 0..3 = 0; while * { x := (x + 2) % 4; } ltl idle: G (x == 1 -> F x == 3);";
    assert_eq!(Sandbox::with("m.imp", text).verdicts(&["m.imp", "--property", "idle"]), "idle=vacuous");
}

#[test]
fn lemmas_prove_what_no_backend_proves_alone() {
    let file = example("imp/together.imp");
    let race = [&file, "--backend", "pdr", "--backend", "deltas", "--steps", "400"];
    let verdict = |more: &[&str]| only_property(&Sandbox::new(), &[&race, more].concat())["verdict"].take();
    assert_eq!([verdict(&["--no-lemmas"]), verdict(&[])], ["unknown", "holds"]);
}
