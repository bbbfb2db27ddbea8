//! The tests of `pdr`.

#[path = "../../automaton/tests/common/mod.rs"]
mod common;

use common::support::{Alone, STEPS, agrees_with_the_interpreter, imp, run};
use tribunal_automaton::{Automaton, Entry, Plan};
use tribunal_pdr::{Induction, Pdr};
use tribunal_plugin::Unknown;

const BACKEND: Pdr = Pdr;
const SOLVERS: [usize; 2] = [0, 1];

struct Inductive;

impl Plan for Inductive {
    fn techniques<'a, 'h: 'a>(&self, automaton: &'a Automaton) -> Vec<Entry<'a, 'h>> {
        vec![Entry::new("induction", (1, 0), |cx| Induction::new(cx, automaton))]
    }
}

#[test]
fn induction_over_several_steps_ends_in_an_ordinary_invariant() {
    let rotating = |last: i8| {
        imp(&format!(
            "var a: int = 1; var b: int = 2; var c: int = {last};
            while true {{ assert a > 0; var t: int = a; a := b; b := c; c := t + b; }}"
        ))
    };
    assert!(run(&Alone(Inductive), &rotating(3)[0], 0, STEPS).unwrap().is_proof());
    assert_eq!(run(&Alone(Inductive), &rotating(0)[0], 0, STEPS), Err(Unknown::gave_up("the base case fails")));
}

#[test]
fn it_agrees_with_the_interpreter_on_random_models() {
    agrees_with_the_interpreter(&Pdr, 0..200);
}

struct Squaring;

impl Plan for Squaring {
    fn techniques<'a, 'h: 'a>(&self, automaton: &'a Automaton) -> Vec<Entry<'a, 'h>> {
        Pdr.techniques(automaton).into_iter().take(1).collect()
    }

    fn squares(&self) -> bool {
        true
    }
}

#[test]
fn the_powers_of_a_loop_lead_to_a_violation_that_is_too_deep_for_frames() {
    let task = &imp("var x: int = 0; var y: int = 0; while * { x := x + 1; y := y + 2; } assert y != 600;")[0];
    assert!(run(&Alone(Squaring), task, 0, STEPS).unwrap().trace().unwrap().steps.len() > 300);
}

#[test]
fn a_counter_that_only_guards_define_is_split_into_cases() {
    let moves = (0..40).map(|at| format!("(and (= s {}) (= t {}) (= y (+ x 1)))", 7 * at, 7 * ((at + 1) % 40)));
    let clauses = format!(
        "(declare-fun p (Int Int) Bool) (assert (p 0 0))
        (assert (forall ((s Int) (t Int) (x Int) (y Int)) (=> (and (p s x) (or {})) (p t y))))
        (assert (forall ((s Int) (x Int)) (=> (and (p s x) (= s 100)) false)))",
        Vec::from_iter(moves).join(" ")
    );
    assert!(run(&Pdr, &common::support::horn(&clauses), 0, 300).unwrap().is_proof());
}
