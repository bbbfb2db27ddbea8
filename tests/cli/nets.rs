//! Counter nets and covers, from the command line.

use crate::support::{Sandbox, assert_has, example};

#[test]
fn the_example_nets_give_their_known_answers() {
    let sandbox = Sandbox::new();
    let (code, report) = sandbox.json(&["check", &example("nets/readers.spec"), "--backend", "prestar"]);
    assert_eq!(code, 0);
    let evidence = &report["properties"][0]["evidence"];
    assert!(evidence["kind"] == "cover" && evidence["checked"] == true, "{evidence}");
    let output = sandbox.run(&["check", &example("nets/invalidate_bug.spec"), "--backend", "prestar"]);
    assert_eq!(output.code, 1);
    assert_has(output.stdout, "invalidate_bug.spec:7");
}

#[test]
fn a_saved_cover_fits_only_its_own_net() {
    let net = std::fs::read_to_string(example("nets/readers.spec")).unwrap();
    let sandbox = Sandbox::with("good.spec", &net);
    sandbox.write("bad.spec", net.replace("writing = 0, reading = 0", "writing = 0"));
    assert_eq!(sandbox.run(&["check", "good.spec", "--backend", "prestar", "--evidence", "saved"]).code, 0);
    assert_eq!(sandbox.run(&["validate", "good.spec", "saved"]).code, 0);
    assert_eq!(sandbox.run(&["validate", "bad.spec", "saved"]).code, 1);
}

#[test]
fn spawned_workers_are_decided_directly_and_by_counting() {
    let (sandbox, model) = (Sandbox::new(), example("imp/workers.imp"));
    assert_eq!(sandbox.verdicts(&[&model, "--backend", "prestar"]), "two_inside=holds");
    let (code, report) = sandbox.json(&["check", &model, "--backend", "lazy"]);
    assert_eq!(code, 0);
    assert_has(report["runs"][0]["route"].to_string(), "count");
}

#[test]
fn a_cover_is_explained_in_the_models_own_words() {
    let explained = |model| Sandbox::new().run(&["check", &example(model), "--backend", "prestar", "--explain"]).stdout;
    assert_has(explained("nets/readers.spec"), "reading >= 1 && writing >= 1");
    assert_has(explained("tdl/session.tdl"), "Alice.stop");
}
