//! `explore`, `lower`, `properties`, `plugins`, and the shape of their JSON.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, example};

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()
}

#[test]
fn check_has_the_documented_fields() {
    let args = ["check", &example("imp/peterson.imp"), "--property", "served", "--backend", "cndfs"];
    let (code, report) = Sandbox::new().json(&args);
    let (property, run) = (&report["properties"][0], &report["runs"][0]);
    let pick =
        |object: &Value, keys: &str| Value::from_iter(keys.split(' ').map(|key| object.get(key).unwrap().clone()));
    assert_eq!((code, pick(&report, "format model verdict")), (1, json!([1, "peterson.imp", "violated"])));
    assert_eq!(
        pick(property, "name verdict backend vacuous reason"),
        json!(["served", "violated", "cndfs", false, null])
    );
    assert_eq!(pick(&property["evidence"], "kind checked"), json!(["lasso", true]));
    assert_eq!(pick(run, "property solver route status reason"), json!(["served", null, ["merge"], "violated", null]));
    assert!(
        run["stats"]["states"].as_u64() > Some(0) && run["peak_mb"].as_u64() > Some(0) && run["seconds"].is_number()
    );
}

#[test]
fn one_thread_and_one_seed_give_one_result() {
    let args = ["check", &example("imp/peterson.imp"), "--backend", "cndfs", "--threads", "1", "--seed", "5"];
    assert_eq!(Sandbox::new().json(&args).1["properties"], Sandbox::new().json(&args).1["properties"]);
}

#[test]
fn an_exploration_that_meets_a_limit_says_how_far_it_got() {
    let sandbox = Sandbox::with("m.imp", "var x: u64 = 0;\nwhile true { x := x + 1; }\n");
    for (limit, reason) in [(["--steps", "50000"], "steps"), (["--memory", "64M"], "memory")] {
        let (code, report) = sandbox.json(&[&["explore", "m.imp"], &limit[..]].concat());
        assert_eq!((code, &report["complete"]), (3, &json!(false)));
        assert!(report["states"].as_u64() > Some(1000), "{report}");
        assert_has(report["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_lowered_model_has_the_same_verdicts() {
    let (sandbox, model) = (Sandbox::new(), example("imp/peterson.imp"));
    for route in [&[][..], &["--for", "cndfs"]] {
        sandbox.write("p.tir", sandbox.run(&[&["lower", &model], route].concat()).stdout);
        assert_eq!(sandbox.verdicts(&["p.tir"]), sandbox.verdicts(&[&model]));
    }
    assert!(sandbox.run(&["lower", &model, "--emit", "dot"]).stdout.starts_with("digraph"));
}

#[test]
fn properties_says_what_rules_a_backend_out() {
    let (code, report) = Sandbox::new().json(&["properties", &example("imp/mccarthy.imp")]);
    let property = named(&report["properties"], "always_91");
    assert!(code == 0 && property["shape"].as_array().unwrap().contains(&json!("recursion")));
    assert_has(named(&property["backends"], "cndfs")["route"].to_string(), "bound(stack=1)");
    let (_, report) = Sandbox::new().json(&["properties", &example("imp/peterson.imp")]);
    let reason = &named(&named(&report["properties"], "served")["backends"], "deltas")["reason"];
    assert_has(reason.as_str().unwrap(), "(peterson.imp:19)");
}

#[test]
fn plugins_lists_the_bundle() {
    let (_, report) = Sandbox::new().json(&["plugins"]);
    assert!(named(&report["backends"], "cndfs")["accepts"].as_array().unwrap().contains(&json!("LTL")));
    assert_eq!(
        [&named(&report["solvers"], "z3")["bundled"], &named(&report["solvers"], "cvc5")["bundled"]],
        [true, true]
    );
}
