//! What the backends get is small.

use tribunal_ir::{Model, Sort};
use tribunal_promela::Options;

use crate::search::lower;

fn model(text: &str) -> Model {
    lower(text, &Options::default()).systems.remove(0).model
}

fn variables(model: &Model) -> Vec<(&str, &Sort)> {
    model.terms.variables().values().map(|variable| (&variable.name[..], &variable.sort)).collect()
}

#[test]
fn processes_that_a_loop_starts_are_threads_with_constant_arguments() {
    let model = model(
        "bool flag[3];
         proctype p(byte me) { flag[me] = true; flag[(_pid + 1) % 3] }
         init { byte i; atomic { do :: i < 3 -> run p(i); i++ :: else -> break od } }",
    );
    assert!(model.threads.values().map(|thread| &thread.name).eq(["init", "p[1]", "p[2]", "p[3]"]));
    assert_eq!(variables(&model), [("flag", &Sort::vector(3, Sort::Range { lo: 0, hi: 1 }))]);
    assert_eq!(model.rules.len(), 1 + 3 * 2);
}

#[test]
fn a_d_step_with_loops_and_branches_is_one_rule() {
    let model = model(
        "int a[8], most;
         active proctype p() {
           byte i;
           do :: d_step { most = 0; for (i in a) { if :: a[i] > most -> most = a[i] :: else fi }; a[3] = most - 1 } :: most == 0 od
         }",
    );
    assert_eq!(model.rules.len(), 2);
    assert!(model.procedures.values().all(|procedure| procedure.locals.is_empty()));
}

#[test]
fn what_nothing_reads_is_left_out_and_messages_keep_small_ranges() {
    let model = model(
        "chan c = [2] of { int, int }; int statistics;
         active proctype p() { int x = 3; do :: c!x,statistics; c?x,_; statistics++; x > 0 od }",
    );
    let small = Sort::Range { lo: 0, hi: 3 };
    let expected = [("x", &small), ("len(c)", &Sort::Range { lo: 0, hi: 2 }), ("c.0", &Sort::vector(2, small.clone()))];
    assert_eq!(variables(&model), expected);
}

#[test]
fn long_programs_are_no_problem() {
    let model = model(&format!("int x; init {{ {} x = {}0; x > 0 }}", "x++;".repeat(5000), "x + ".repeat(5000)));
    assert_eq!(model.rules.len(), 5002);
}

#[test]
fn fairness_adds_few_terms_to_each_rule() {
    let text = "chan c[8] = [0] of { byte }; byte last;
         active [8] proctype p() { byte to; do :: c[to]!_pid :: c[last]?to :: last = to od }";
    let options = Options { is_fair: true, requested: vec!["progress".into()], ..Options::default() };
    let model = lower(text, &options).systems.remove(1).model;
    let (terms, rules) = (model.terms.ids().len(), model.rules.len());
    assert!(terms < 15 * rules, "{terms} terms for {rules} rules");
}
