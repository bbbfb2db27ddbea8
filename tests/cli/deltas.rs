//! State deltas and contracts give their known answers on both solvers.

use crate::support::{Sandbox, assert_has, example};

#[test]
fn the_examples_give_their_answers_on_both_solvers() {
    let cases = [
        ("isa/abs.sd", "magnitude=holds non_negative=violated"),
        ("isa/fill.sd", "fills=holds stays_inside=violated"),
        ("isa/irs.sd", "one_step=holds counts_to_zero=holds"),
        ("isa/places.sd", "keeps_the_rest=holds keeps_y=violated"),
        ("imp/divide.imp", "divide=holds"),
    ];
    for solver in ["z3", "cvc5"] {
        for (name, expected) in cases {
            assert_has(Sandbox::new().verdicts(&[&example(name), "--backend", "deltas", "--solver", solver]), expected);
        }
    }
}

#[test]
fn an_argument_never_points_into_the_routine_s_own_frame() {
    let text = "machine rv32; program {\nf: sw a0, -4(sp); lbu a0, (a0); ret\ng: sw a0, -4(sp); lbu a1, (a0); ret\n}
        delta reads { call f; post #a0[7:0] == .mem8[.a0]; }
        delta misreads { call f; post #a0[7:0] == .mem8[.a0 + 1]; }
        delta by_result { call g; post #a1[7:0] == .mem8[#a0]; }";
    let verdicts = Sandbox::with("m.sd", text).verdicts(&["m.sd", "--backend", "deltas"]);
    assert_eq!(verdicts, "reads=holds misreads=violated by_result=holds");
}

#[test]
fn a_read_that_decides_nothing_excuses_no_call() {
    // The routine takes -1 for a small number.
    let text = "machine rv32; program {\nf: sw a0, -4(sp); addi a0, a0, 1; sltiu a0, a0, 5; ret\n}
        delta by_start { call f; post .a0 <u 4 && .mem8[.sp + .a0] == 0 -> #a0 == 1; post .a0 >=u 4 -> #a0 == 0; }
        delta by_branch { call f; post (if .a0 <u 4 then .mem8[.sp + .a0] else 0) <=u 255; post .a0 >=u 4 -> #a0 == 0; }
        delta by_result { call f; post #a0 == 2 -> .mem8[.sp + .a0] == 0; post .a0 >=u 4 -> #a0 == 0; }";
    let verdicts = Sandbox::with("m.sd", text).verdicts(&["m.sd", "--backend", "deltas"]);
    assert_eq!(verdicts, "by_start=unknown by_branch=unknown by_result=unknown");
}

#[test]
fn a_long_row_of_stores_is_held_to_its_frame() {
    let body = "sw a1, 0(t0); addi t0, t0, 4\n".repeat(26);
    let text = format!(
        "machine rv32; program {{\nf: mv t0, a0\n{body} ret\n}}
        delta inside {{ call f; mod mem[.a0, 104]; }} delta beyond {{ call f; mod mem[.a0, 103]; }}"
    );
    let verdicts = Sandbox::with("m.sd", text).verdicts(&["m.sd", "--backend", "deltas"]);
    assert_eq!(verdicts, "inside=holds beyond=violated");
}

#[test]
fn a_run_that_misreads_the_code_is_no_violation() {
    let text = "machine rv32; program {\nf: lbu a0, (a0); ret\n}
        delta own_code { call f; post .a0 == f -> #a0 == 3; }
        delta elsewhere { call f; pre .a0 == 64; post #a0 == 3; }";
    let verdicts = Sandbox::with("m.sd", text).verdicts(&["m.sd", "--backend", "deltas"]);
    assert_eq!(verdicts, "own_code=unknown elsewhere=violated");
}
