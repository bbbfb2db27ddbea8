//! `tribunal bench`, beside the real Spin and beside stand-ins.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use serde_json::Value;

use super::{BAD, GOOD, folder};
use crate::plugin_support::has_tool;
use crate::support::{Sandbox, assert_has};

fn clauses() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, model) in [("bad.smt2", BAD), ("good.smt2", GOOD)] {
        let lowered = Sandbox::with("m.imp", model).run(&["lower", "m.imp", "--emit", "horn"]);
        sandbox.write(name, lowered.stdout);
    }
    sandbox
}

fn verdicts(summary: &Value, tool: &str) -> String {
    let attempts = summary["models"].as_array().unwrap().iter().flat_map(|model| model["attempts"].as_array().unwrap());
    attempts.filter(|attempt| attempt["tool"] == tool).map(|attempt| attempt["verdict"].as_str().unwrap()).join(" ")
}

fn script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(sandbox.path(name), Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn spin_reads_the_twins() {
    if !has_tool("spin") {
        return;
    }
    let twin =
        |bound| format!("byte x; active proctype m() {{ do :: x = (x + 1) % 4 :: break od; assert(x < {bound}) }}");
    let sandbox = folder(&[("m/bad.imp", BAD), ("m/good.imp", GOOD), ("m/lone.imp", GOOD)]);
    sandbox.write("twins/bad.pml", twin(3));
    sandbox.write("twins/good.pml", twin(4));
    let (code, summary) = sandbox.json(&["bench", "m", "--twins", "twins"]);
    assert_eq!((code, verdicts(&summary, "spin")), (0, "violated holds".into()));
    assert_eq!(verdicts(&summary, "tribunal"), "violated holds holds");
}

#[test]
fn a_peer_that_disagrees_or_hangs_is_reported() {
    let sandbox = clauses();
    script(&sandbox, "yes", "echo sat");
    let (code, summary) = sandbox.json(&["bench", ".", "--peer", "golem=./yes", "--csv", "c"]);
    assert_eq!((code, &summary["disagreements"]), (1, &["bad.smt2"].into()));
    assert_has(sandbox.read("c"), "good.smt2,golem,holds,");

    script(&sandbox, "slow", "echo unsat; sleep 600");
    let output = sandbox.run(&["bench", "good.smt2", "--peer", "golem=./slow", "--model-timeout", "0.5"]);
    assert_eq!(output.code, 0);
    assert_has(output.stdout, "solves 0 of 1");
}

#[test]
fn a_peer_that_is_named_must_exist() {
    for (peer, cause) in [("oracle=sh", "no peer `oracle`"), ("golem=./absent", "cannot run ./absent")] {
        let output = folder(&[("m.imp", GOOD)]).run(&["bench", "m.imp", "--peer", peer]);
        assert_eq!(output.code, 2);
        assert_has(output.stderr, cause);
    }
}
