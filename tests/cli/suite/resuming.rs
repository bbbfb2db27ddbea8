//! The results file.

use std::process::Stdio;

use itertools::Itertools;
use serde_json::Value;

use super::{BAD, ENDLESS, GOOD, folder, outcomes, with_cndfs};
use crate::plugins::{eventually, processes_in};
use crate::support::{Sandbox, assert_has};

/// The names in the file's whole lines, sorted.
pub fn stored(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(sandbox.path(file)).unwrap_or_default();
    let rows = text.lines().skip(1).filter_map(|line| serde_json::from_str::<Value>(line).ok());
    rows.map(|row| row["name"].as_str().unwrap().to_owned()).sorted().collect()
}

#[test]
fn a_killed_suite_leaves_no_process_and_resumes_with_each_result_once() {
    let (sandbox, names) = (Sandbox::new(), (10..40).map(|number| format!("{number}.imp")).collect_vec());
    names.iter().for_each(|name| sandbox.write(name, GOOD));
    sandbox.write("25.imp", ENDLESS);
    let args = with_cndfs(&[".", "--results", "r.jsonl", "--threads", "1"]);
    let mut first = sandbox.command(&args).stdout(Stdio::null()).spawn().unwrap();
    let is_midway = eventually(|| stored(&sandbox, "r.jsonl").len() == 15);
    let rival = sandbox.run(&args);
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(is_midway);
    assert_has(rival.stderr, "another run is writing r.jsonl");
    assert!(eventually(|| processes_in(&sandbox.path("").canonicalize().unwrap()).is_empty()));

    let before = sandbox.read("r.jsonl");
    sandbox.write("r.jsonl", format!("{before}{{\"name\":\"26.imp\",\"fi"));
    sandbox.write("25.imp", GOOD);
    let (code, summary) = sandbox.json(&args);
    assert_eq!((code, &summary["resumed"], stored(&sandbox, "r.jsonl")), (0, &15.into(), names));
    assert!(sandbox.read("r.jsonl").starts_with(&before));
}

#[test]
fn a_result_is_kept_only_while_the_model_what_it_loads_and_its_options_are_unchanged() {
    let sandbox = folder(&[("a.imp", GOOD), ("b.imp", GOOD)]);
    for name in ["toy.isa", "toy.sd"] {
        std::fs::copy(crate::support::example(&format!("isa/{name}")), sandbox.path(name)).unwrap();
    }
    let resumed = |options: &[&str]| {
        let (_, summary) = sandbox.json(&with_cndfs(&[&[".", "--results", "r", "--steps", "999"], options].concat()));
        assert_eq!(stored(&sandbox, "r"), ["a.imp", "b.imp", "toy.sd"]);
        (summary["resumed"].as_u64().unwrap(), outcomes(&summary))
    };
    assert_eq!((resumed(&[]).0, resumed(&[]).0), (0, 3));
    sandbox.write("b.imp", BAD);
    let (count, now) = resumed(&[]);
    assert_eq!((count, now.contains("b.imp=failed")), (2, true));
    sandbox.write("toy.isa", sandbox.read("toy.isa").replace(" + ", " - "));
    assert_eq!(resumed(&[]).0, 2);
    assert_eq!(resumed(&["--seed", "1"]).0, 0);

    sandbox.write("r", sandbox.read("r").replacen("\"outcome\"", "\"outcome", 1));
    assert_eq!(resumed(&["--seed", "1"]).0, 2);
}

#[test]
fn results_never_replace_something_else() {
    let sandbox = folder(&[("a.imp", GOOD), ("b.imp", GOOD), ("future", "{\"format\":2,\"suite\":[]}")]);
    sandbox.run(&with_cndfs(&["a.imp", "--results", "r"]));
    let (_, summary) = sandbox.json(&with_cndfs(&["b.imp", "--results", "r"]));
    assert_eq!((outcomes(&summary), stored(&sandbox, "r").join(" ")), ("b.imp=passed".into(), "a.imp b.imp".into()));
    for (file, message) in
        [("a.imp", "does not hold a suite's results"), ("future", "format 2"), ("r", "a whole suite")]
    {
        let before = sandbox.read(file);
        assert_has(sandbox.run(&["suite", "a.imp", "--shard", "1/2", "--results", file]).stderr, message);
        assert_eq!(sandbox.read(file), before);
    }
}
