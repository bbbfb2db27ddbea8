//! The examples give their known answers.

use crate::support::{Sandbox, assert_has, example};

#[test]
fn peterson_is_safe_and_serves_only_under_fairness() {
    let (sandbox, model) = (Sandbox::new(), example("imp/peterson.imp"));
    assert_has(sandbox.verdicts(&[&model]), "mutex=holds served_if_fair=holds served=violated");
    let output = sandbox.run(&["check", &model]);
    assert_eq!(output.code, 1);
    for part in ["served is violated by this run:", "loop:", "peterson.imp:8", "turn := 1 - me", "wants[1] = true"] {
        assert_has(&output.stdout, part);
    }
}

#[test]
fn a_dve_model_has_the_counts_worked_out_by_hand() {
    // Each of the 3 values of `n` is sent once and then received; the last state is a deadlock.
    let model = "channel {byte} q[1];
        process Sender { byte n; state s; init s; trans s -> s { guard n < 3; sync q!n; effect n = n + 1; }; }
        process Receiver { byte last; state r; init r; trans r -> r { sync q?last; }; }
        system async;";
    let sandbox = Sandbox::with("queue.DVE", model);
    let (code, report) = sandbox.json(&["explore", "queue.DVE"]);
    assert_eq!(code, 0);
    assert_eq!([&report["states"], &report["transitions"], &report["deadlocks"]], [7, 6, 1]);
    assert_has(sandbox.verdicts(&["queue.DVE"]), "deadlock=violated");
}

#[test]
fn an_assertion_that_nothing_reaches_is_flagged() {
    let model = "var x: 0..3 = 0;\nif x > 1 { dead: assert false; }\nlive: assert x == 0;\n";
    let sandbox = Sandbox::with("m.imp", model);
    assert_eq!(sandbox.verdicts(&["m.imp", "--backend", "cndfs"]), "dead=vacuous live=holds");
    let output = sandbox.run(&["check", "m.imp"]);
    assert_eq!(output.code, 0);
    assert_has(output.stdout, "warning: dead holds vacuously");
}

#[test]
fn a_lasso_closes_on_variables_that_were_sliced_away() {
    let model = "var rounds: 0..4 = 0;\nvar done: bool = false;\nwhile true { rounds := (rounds + 1) % 5; }\nltl ends: F done;\n";
    let (_, report) = Sandbox::with("m.imp", model).json(&["check", "m.imp", "--property", "ends"]);
    let evidence = &report["properties"][0]["evidence"];
    let in_loop = &evidence["steps"].as_array().unwrap()[evidence["loop_start"].as_u64().unwrap() as usize..];
    assert_eq!(in_loop.iter().filter(|step| step["changes"][0]["variable"] == "rounds").count(), 5, "{report}");
}

#[test]
fn a_folder_with_a_manifest_stands_for_it() {
    let sandbox = Sandbox::with("models/bad.imp", "wrong: assert false;");
    assert_eq!(sandbox.run(&["suite", "models"]).code, 1);
    sandbox.write("models/tribunal.toml", "[[model]]\npath = 'bad.imp'\nexpect = 'violated'");
    assert_eq!(sandbox.run(&["suite", "models"]).code, 0);
}
