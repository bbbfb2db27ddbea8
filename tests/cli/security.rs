//! Protocols with function symbols and the intruder get their published answers.

use crate::support::{Sandbox, assert_has, example};

#[test]
fn the_examples_give_their_known_answers() {
    let answers = [
        ("needham_schroeder_lowe", "leak=holds"),
        ("denning_sacco", "leak=violated"),
        ("denning_sacco_fixed", "leak=holds"),
        ("otway_rees_untyped", "leak=violated"),
    ];
    for (name, expected) in answers {
        let model = example(&format!("security/{name}.msr"));
        assert_eq!(Sandbox::new().verdicts(&[&model, "--backend", "prestar"]), expected, "{name}");
    }
}

#[test]
fn lowes_attack_has_its_six_messages() {
    let output = Sandbox::new().run(&["check", &example("security/needham_schroeder.msr"), "--backend", "prestar"]);
    let (_, chart) = output.stdout.split_once("message sequence chart").unwrap();
    let messages = Vec::from_iter(chart.lines().filter_map(|line| Some(&line[line.find("enc(")?..])));
    let relayed = ["enc(pk(eve), pair(n1, alice))", "enc(pk(bob), pair(n1, alice))", "enc(pk(alice), pair(n1, n2))"];
    assert_eq!(messages, [&relayed[..], &[relayed[2], "enc(pk(eve), n2)", "enc(pk(bob), n2)"]].concat());
}

const SEALED: &str = "const key, secret. start box(seal(key, secret)) | has(key).
    box(seal(k, m)) | has(k) -> has(k) | has(m). unsafe leak: has(secret).";

#[test]
fn a_search_under_a_bound_finds_an_attack_and_proves_nothing() {
    let sandbox = Sandbox::with("m.msr", SEALED);
    sandbox.write("safe.msr", SEALED.replace("| has(key).", "| has(bot)."));
    for backend in ["prestar", "cndfs"] {
        assert_eq!(sandbox.verdicts(&["m.msr", "--backend", backend]), "leak=violated");
    }
    assert_eq!(sandbox.verdicts(&["safe.msr", "--backend", "prestar"]), "leak=holds");
    assert_eq!(sandbox.verdicts(&["safe.msr", "--backend", "cndfs", "--steps", "1000"]), "leak=unknown");
}

#[test]
fn a_proof_about_terms_is_rejected_for_a_model_that_leaks() {
    let sandbox = Sandbox::with("m.msr", SEALED.replace("| has(key).", "| has(bot)."));
    assert_eq!(sandbox.run(&["check", "m.msr", "--backend", "prestar", "--evidence", "proof"]).code, 0);
    assert_eq!(sandbox.run(&["validate", "m.msr", "proof"]).code, 0);
    sandbox.write("m.msr", SEALED);
    assert_eq!(sandbox.run(&["validate", "m.msr", "proof"]).code, 1);
}

#[test]
fn the_bound_loses_no_violation_to_a_proof_and_holds_the_start() {
    let between = "const a, b. start p(x) : a < x, x < b. p(x) -> q(f(x)). unsafe u: q(y).";
    assert_eq!(Sandbox::with("m.msr", between).verdicts(&["m.msr", "--backend", "pdr"]), "u=unknown");
    let deep = "const a. start p(f(f(f(a)))). p(f(x)) -> p(x). unsafe u: p(a).";
    assert_eq!(Sandbox::with("m.msr", deep).verdicts(&["m.msr", "--backend", "cndfs"]), "u=violated");
}

#[test]
fn what_would_not_mean_what_it_seems_to_is_refused() {
    let mistakes = [
        (&*SEALED.replace("seal(k, m)", "seal(m)"), "m.msr:2:9: error: `seal` has 2 arguments elsewhere, and 1 here"),
        ("start p(bot). p(x) -> q : x = f(_).", "`_` cannot be compared"),
        ("start p(x). p(x) -> q(x, n) : new n.", "a later `new` name could equal it"),
        ("start p. p -> q(x). p -> q(n) : new n.", "a later `new` name could equal it"),
        ("import dolev_yao. const k. start knows(k).", "give it `sent(...)` instead"),
    ];
    for (model, message) in mistakes {
        let output = Sandbox::with("m.msr", model).run(&["check", "m.msr"]);
        assert_eq!(output.code, 2);
        assert_has(output.stderr, message);
    }
}
