//! Examples, and small programs that each need one part of the method.

use tribunal_ir::evidence::Inference;

use super::*;

fn rv32(code: &str, deltas: &str) -> Vec<Task> {
    sd(&format!("machine rv32;\nprogram {{\n{code}\n}}\n{deltas}"), Path::new("."))
}

#[test]
fn the_examples_are_decided_with_both_solvers() {
    let read = |path: &str| std::fs::read_to_string(examples().join(path)).unwrap();
    let isa = |name: &str| sd(&read(&format!("isa/{name}.sd")), Path::new("."));
    let cases = [
        (isa("abs"), &[true, false][..]),
        (isa("fill"), &[true, false]),
        (isa("irs"), &[true, true]),
        (isa("places"), &[true, false]),
        (imp(&read("imp/divide.imp")), &[true]),
    ];
    for (tasks, expected) in cases {
        for solver in [&Z3 as &(dyn Solvers + Sync), &Cvc5] {
            let verdicts: Vec<bool> = tasks.iter().map(|task| decide_with(task, solver).unwrap().is_proof()).collect();
            assert_eq!(verdicts, expected, "{}", tasks[0].property.name);
        }
    }
}

#[test]
fn counting_loops_need_no_hints() {
    let twice = "proc f(n: int) -> int requires n >= 0 ensures result == 2 * n
        { var s: int = 0; for i in 0..n { s := s + 2; } return s; }";
    let nested = "proc f(n: int) -> int requires n >= 0 ensures result == n
        { var s: int = 0; for i in 0..n { var j: int = 0; while j < i { j := j + 1; } s := s + 1; } return s; }";
    let array = "var a: [int]; proc f(n: int) ensures forall i in 0..n: a[i] == 7 { for i in 0..n { a[i] := 7; } }";
    for program in [twice, nested, array] {
        assert_eq!(outcomes(&imp(program)), ["delta-proof"], "{program}");
    }
}

#[test]
fn bounded_loops_unroll() {
    let program = "proc f(x: u8) -> u8 ensures result <= 8
        { var y: u8 = x; var n: u8 = 0; while y != 0 { y := y & (y - 1); n := n + 1; } return n; }";
    assert_eq!(outcomes(&imp(program)), ["delta-proof"]);
}

#[test]
fn a_loop_that_never_ends_is_a_lasso() {
    let program =
        "proc f(x: int) -> int ensures true { var y: int = x; while y > 0 { if y != 5 { y := y - 1; } } return y; }";
    assert_eq!(outcomes(&imp(program)), ["lasso"]);
}

#[test]
fn a_weak_hint_is_no_violation_and_the_reason_names_the_write() {
    let program = "proc f(n: int) -> int requires n >= 0 ensures 2 * result == n * (n - 1) {
        var s: int = 0; var i: int = 0;
        while i < n invariant i <= n decreases n - i {
          s := s + i;
          i := i + 1; }
        return s; }";
    let reason = outcomes(&imp(program)).remove(0);
    assert!(reason.contains("cannot show `2 * result == n * (n - 1)`"), "{reason}");
    assert!(reason.contains("`s == 0` is lost to `s := s + i") && reason.contains("test.imp:4"), "{reason}");
    assert_eq!(outcomes(&imp(&program.replace("i <= n", "i <= n && 2 * s == i * (i - 1)"))), ["delta-proof"]);
}

#[test]
fn assertions_are_proved_and_refuted() {
    let program = "var n: int; var i: int = 0; assume n >= 0; while i < n { i := i + 1; } assert i == n;";
    assert_eq!(outcomes(&imp(program)), ["delta-proof"]);
    assert_eq!(outcomes(&imp(&program.replace("i == n", "i != 3"))), ["trace"]);
}

#[test]
fn what_is_not_modelled_is_reported() {
    let reason = outcomes(&rv32("f: ecall\n ret", "delta d { call f; post true; }")).remove(0);
    assert!(reason.contains("ecall"), "{reason}");
}

const CALLER: &str = "inc: addi a0, a0, 1\n ret
f: addi sp, sp, -16\n sw ra, 12(sp)\n call inc\n call inc\n lw ra, 12(sp)\n addi sp, sp, 16\n ret";

pub fn caller(step: u32) -> Task {
    let deltas =
        format!("delta one {{ call inc; post #a0 == .a0 + {step}; }} delta two {{ call f; post #a0 == .a0 + 2; }}");
    rv32(CALLER, &deltas).remove(1)
}

#[test]
fn a_delta_stands_for_calls_only_if_it_is_true() {
    for (step, expected) in [(1, 2), (3, 0)] {
        let Ok(Evidence::DeltaProof(proof)) = decide(&caller(step)) else { panic!("no proof") };
        let inferences = proof.derivations.iter().flat_map(|derivation| &derivation.inferences);
        assert_eq!(inferences.filter(|it| matches!(it, Inference::Reuse { .. })).count(), expected);
    }
}

pub fn with_lemma(statement: &str) -> Task {
    let delta = format!("lemma carries(x, y: u32): {statement};\ndelta d {{ call f; post #a0 == (.a0 | .a1) * .a2; }}");
    rv32("f: xor t0, a0, a1\n and a0, a0, a1\n add a0, a0, t0\n mul a0, a0, a2\n ret", &delta).remove(0)
}

#[test]
fn only_true_lemmas_are_used() {
    for (statement, expected) in [("(x & y) + (x ^ y) == x | y", &[0][..]), ("x & y == x | y", &[])] {
        let Ok(Evidence::DeltaProof(proof)) = decide(&with_lemma(statement)) else { panic!("no proof") };
        assert_eq!(proof.lemmas, expected);
    }
}
