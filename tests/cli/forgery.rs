//! A plugin that says that everything holds changes no verdict.

use serde_json::Value;

use crate::plugin_support::{built, source};
use crate::support::{Sandbox, example};

fn check(sandbox: &Sandbox, forgery: &str, args: &[&str]) -> Value {
    let plugin = built("forging_plugin");
    let mut command =
        sandbox.command(&[&["check", "--json", "--plugin", &plugin, "--backend", "forger"], args].concat());
    serde_json::from_slice(&command.env("FORGERY", forgery).output().unwrap().stdout).unwrap()
}

fn verdicts(report: &Value) -> Vec<&str> {
    report["properties"].as_array().unwrap().iter().map(|property| property["verdict"].as_str().unwrap()).collect()
}

#[test]
fn an_empty_proof_of_any_kind_proves_nothing_false() {
    let forgeries = ["nothing", "exhaustion", "large exhaustion", "true invariant", "false invariant"];
    let forgeries = forgeries.into_iter().chain(["regions", "configurations", "sequents", "delta-proof"]);
    let violated = [
        ("imp/lock_bug.imp", "held", "lazy"),
        ("imp/peterson.imp", "served", "cndfs"),
        ("tdl/ticket_bug.msr", "mutex", "prestar"),
        ("nets/invalidate_bug.spec", "target", "prestar"),
        ("ctg/pin_bug.ctg", "authenticated", "compose"),
        ("isa/clamp_bug.sd", "clamps", "deltas"),
    ];
    let sandbox = Sandbox::new();
    for forgery in forgeries {
        for (model, property, honest) in violated {
            let model = example(model);
            // The search that checks an exhaustion need not end soon on an infinite model.
            let alone = check(&sandbox, forgery, &[&model, "--property", property, "--timeout", "2"]);
            assert_eq!(verdicts(&alone), ["unknown"], "{forgery}: {alone}");
            let raced = check(&sandbox, forgery, &[&model, "--property", property, "--backend", honest]);
            assert_eq!(verdicts(&raced), ["violated"], "{forgery}: {raced}");
            assert_eq!(raced["properties"][0]["backend"], honest);
        }
    }
}

/// The same evidence is accepted for the model that it was made for, so only the kernel stands in its way.
#[test]
fn real_evidence_is_rejected_for_a_model_that_differs_in_one_place() {
    let counter = "var x: 0..7 = 0;\nwhile true { x := (x + 2) % 8; even: assert x != 5; }\n";
    let (odd, ltl) =
        (counter.replace("+ 2", "+ 1"), "var x: 0..7 = 0;\nwhile true { x := (x + 2) % 8; }\nltl p: F x == 5;\n");
    let cases = [
        ("trace", "cndfs", "imp", odd, "+ 1", "+ 2"),
        ("lasso", "cndfs", "imp", ltl.into(), "+ 2", "+ 1"),
        ("exhaustion", "cndfs", "imp", counter.into(), "+ 2", "+ 1"),
        ("invariant", "lazy", "imp", counter.into(), "+ 2", "+ 1"),
        ("cover", "prestar", "spec", source("examples/nets/readers.spec"), "reading = 0 ->", "reading >= 0 ->"),
        ("cover", "prestar", "msr", source("examples/tdl/ticket.msr"), "t' > t.", "t' = t."),
        ("sequent-proof", "compose", "ctg", source("examples/ctg/pin.ctg"), "call Vault.unlock", "call Vault.spend"),
        ("delta-proof", "deltas", "sd", source("examples/isa/clamp.sd"), "t0, 100", "t0, 101"),
    ];
    for (kind, honest, language, text, right, wrong) in cases {
        let sandbox = Sandbox::with("original", &text);
        sandbox.write("changed", text.replace(right, wrong));
        let (_, made) =
            sandbox.json(&["check", "original", "--lang", language, "--backend", honest, "--evidence", "saved"]);
        assert_eq!(made["properties"][0]["evidence"]["kind"], kind, "{made}");
        let only = ["--lang", language, "--property", made["properties"][0]["name"].as_str().unwrap()];
        let original = check(&sandbox, "saved", &[&["original"], &only[..]].concat());
        assert_eq!(verdicts(&original), verdicts(&made)[..1], "{original}");

        let changed = check(&sandbox, "saved", &[&["changed"], &only[..]].concat());
        assert_eq!(changed["runs"][0]["status"], "rejected", "{kind}: {changed}");
        let raced = check(&sandbox, "saved", &[&["changed", "--backend", honest], &only[..]].concat());
        assert_eq!(verdicts(&raced), [if verdicts(&made)[0] == "holds" { "violated" } else { "holds" }], "{raced}");
    }
}
