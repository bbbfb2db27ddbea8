//! `tribunal suite`.

mod bench;
mod browser;
mod reports;
mod resuming;
mod slurm;

use itertools::Itertools;
use serde_json::Value;

use crate::plugins::faulty;
use crate::support::{Sandbox, assert_has};

const GOOD: &str = "var x: u8 = 0;\nwhile * { x := (x + 1) & 3; }\np: assert x < 4;\n";
const BAD: &str = "var x: u8 = 0;\nwhile * { x := (x + 1) & 3; }\np: assert x < 3;\n";
const VACUOUS: &str = "var x: 0..3 = 0;\nif x > 1 { p: assert false; }\n";
/// Enumeration never ends on it.
const ENDLESS: &str = "var x: u64 = 0;\nwhile * { x := x + 2; }\np: assert x != 1;\n";

fn folder(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, content)| sandbox.write(name, content));
    sandbox
}

/// A model with each outcome but `fault`, in `suite.toml`.
fn mixed() -> Sandbox {
    let manifest = "defaults.steps = 20000
        model = [{path = 'm'}, {path = 'm/hard.imp', allow_unknown = true}, {path = 'm/known.imp', expect = 'violated'}]";
    folder(&[
        ("suite.toml", manifest),
        ("m/bad.imp", BAD),
        ("m/broken.imp", "var x <"),
        ("m/endless.imp", ENDLESS),
        ("m/good.imp", GOOD),
        ("m/hard.imp", ENDLESS),
        ("m/known.imp", BAD),
        ("m/vacuous.imp", VACUOUS),
    ])
}

fn with_cndfs<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["suite", "--backend", "cndfs"], args].concat()
}

/// `name=outcome` for each model.
fn outcomes(summary: &Value) -> String {
    let models = summary["models"].as_array().unwrap().iter();
    models.map(|row| format!("{}={}", row["name"].as_str().unwrap(), row["outcome"].as_str().unwrap())).join(" ")
}

fn suite(sandbox: &Sandbox, args: &[&str]) -> (i32, String) {
    let (code, summary) = sandbox.json(&with_cndfs(args));
    (code, outcomes(&summary))
}

#[test]
fn each_model_has_its_own_outcome_and_the_worst_is_the_exit_code() {
    let sandbox = mixed();
    let expected = "m/bad.imp=failed m/broken.imp=error m/endless.imp=unknown m/good.imp=passed m/hard.imp=allowed \
                    m/known.imp=passed m/vacuous.imp=passed";
    assert_eq!(suite(&sandbox, &["suite.toml"]), (1, expected.into()));
    assert_eq!(suite(&sandbox, &["m/good.imp", "./m/good.imp"]), (0, "m/good.imp=passed".into()));
    assert_eq!(suite(&sandbox, &["m/good.imp", "m/endless.imp", "--steps", "20000"]).0, 3);
    assert_eq!(suite(&sandbox, &["m/good.imp", "absent"]), (2, "absent=error m/good.imp=passed".into()));

    let text = sandbox.run(&with_cndfs(&["suite.toml"])).stdout;
    for part in ["m/broken.imp:1:", "holds vacuously", "p is violated by this run", "3 passed, 1 unknown but allowed"] {
        assert_has(&text, part);
    }
}

#[test]
fn a_folder_gives_its_visible_models_and_one_with_none_is_an_error() {
    let sandbox = folder(&[("m/a/A.IMP", GOOD), ("m/.git/b.imp", BAD), ("m/notes.txt", ""), ("none/notes.txt", "")]);
    std::os::unix::fs::symlink("..", sandbox.path("m/a/loop")).unwrap();
    assert_eq!(suite(&sandbox, &["."]), (0, "m/a/A.IMP=passed".into()));
    std::os::unix::fs::symlink("gone", sandbox.path("m/dangling.imp")).unwrap();
    assert_eq!(suite(&sandbox, &["m"]), (2, "m/a/A.IMP=passed m/dangling.imp=error".into()));
    let output = sandbox.run(&["suite", "none"]);
    assert_eq!((output.code, output.stderr.trim()), (2, "error: none holds no model"));
    assert_has(sandbox.run(&["suite", "m", "--backend", "nobody"]).stderr, "there is no backend `nobody`");
}

#[test]
fn a_manifest_sets_expectations_and_options_for_each_model() {
    let manifest = "\u{feff}format = 1\r\n[defaults]\r\nbackends = ['cndfs']\r\ntimeout = 30.5\r\nmemory = '1G'\r
        [[model]]\npath = 'n.imp'\nname = 'a'\nset = { N = 4 }
        [[model]]\npath = 'n.imp'\nname = 'b'\nexpect = { p = 'violated' }\nthreads = 64
        [[model]]\npath = 'n.imp'\nname = 'c'\nset.N = 4\nexpect = 'violated'
        [[model]]\npath = 'n.imp'\nname = 'd'\nset.N = 4\nexpect.misspelt = 'holds'
        [[model]]\npath = 'n.imp'\nname = 'e'\nexpect = 'any'\nbackends = ['lazy']\nsolver = 'cvc5'
        [[model]]\npath = 'n.imp'\nname = 'f'\nset.N = 4\nexpect = 'vacuous'
        [[model]]\npath = 'v.txt'\nname = 'g'\nlang = 'imp'\nexpect = 'vacuous'
        [[model]]\npath = 'absent.imp'\nskip = true";
    let model = format!("const N = 3;\n{}", BAD.replace("< 3", "< N"));
    let sandbox = folder(&[("in/s.toml", manifest), ("in/n.imp", &model), ("in/v.txt", VACUOUS)]);
    let (code, summary) = sandbox.json(&["suite", "in/s.toml"]);
    assert_eq!((code, &outcomes(&summary)[..]), (1, "a=passed b=passed c=failed d=error e=passed f=unknown g=passed"));
    let run = &summary["models"][4]["report"]["runs"][0];
    assert_eq!([&run["backend"], &run["solver"]], ["lazy", "cvc5"]);
    let (_, summary) = sandbox.json(&with_cndfs(&["in/s.toml", "--shard", "5/7"]));
    assert_eq!(summary["models"][0]["report"]["runs"][0]["backend"], "cndfs");
}

#[test]
fn one_violated_property_meets_the_expectation_for_a_model() {
    let manifest = "model = [{path = 'm.imp', expect = 'violated'}]";
    let sandbox = folder(&[("s.toml", manifest), ("m.imp", &format!("{BAD}invariant q: x < 4;"))]);
    assert_eq!(suite(&sandbox, &["s.toml"]), (0, "m.imp=passed".into()));
}

#[test]
fn a_bad_manifest_is_refused_at_its_line() {
    let cases = [
        ("[[model]]\npath = 'a.imp'\nplugin = 'x.so'", "s.toml:3:1: error: unknown field `plugin`"),
        ("[defaults]\ntrust = ['x']", "s.toml:2:1: error: unknown field `trust`"),
        ("[[model]]\npath = 'a.imp'\nexpect = 'true'", "s.toml:3:10: error: expected holds, violated"),
        ("[[model]]\npath = 'a.imp'\ntimeout = -1", "s.toml:3:11: error: expected a positive number"),
        ("[[model]]\npath = 'a.imp'\nlang = 'go'", "s.toml:3:8: error: expected one of imp"),
        ("\n[[model]]\nname = 'a'", "s.toml:2:1: error: a [[model]] needs a `path`"),
        ("format = 2", "s.toml:1:10: error: this release reads manifests of format 1"),
        ("[[model", "s.toml:1:"),
        ("", "lists no [[model]]"),
        ("model = [{path = 'a.imp', skip = true}]", "every model of the suite is skipped"),
        ("model = [{path = 'a.imp'}, {path = 'a.imp', seed = 1}]", "a.imp is listed twice"),
    ];
    for (manifest, message) in cases {
        let output = folder(&[("s.toml", manifest), ("a.imp", GOOD)]).run(&["suite", "s.toml"]);
        assert_eq!((output.code, &output.stdout[..]), (2, ""), "{manifest}");
        assert_has(output.stderr, message);
    }
}

#[test]
fn limits_stop_one_model_or_the_whole_suite() {
    let sandbox = folder(&[("a.imp", &BAD.replace("p:", "spins:")), ("b.imp", &BAD.replace("p:", "eats_memory:"))]);
    let plugin = faulty();
    let run = |options: &[&str]| {
        sandbox.json(&[&["suite", "--plugin", &plugin, "--backend", "faulty", "--threads", "1"], options].concat())
    };
    let status = |summary: &Value| summary["models"][0]["report"]["runs"][0]["status"].clone();
    assert_eq!(status(&run(&["a.imp", "--model-timeout", "1.5"]).1), "timeout");
    assert_eq!(status(&run(&["b.imp", "--model-memory", "100M"]).1), "memout");
    let (code, summary) = run(&[".", "--timeout", "2"]);
    assert_eq!((code, &outcomes(&summary)[..]), (3, "a.imp=unknown b.imp=unknown"));
    assert_has(summary["models"][1]["reason"].as_str().unwrap(), "ran out before it was checked");
    assert_eq!(summary["models"][0]["fingerprint"], Value::Null);
}

#[test]
fn merged_shards_give_the_whole_suite_and_a_missing_one_is_noticed() {
    let sandbox = mixed();
    let (_, whole) = sandbox.json(&with_cndfs(&["suite.toml"]));
    for shard in ["1", "2"] {
        sandbox.run(&with_cndfs(&["suite.toml", "--shard", &format!("{shard}/3"), "--results", shard]));
    }
    let (_, third) = sandbox.json(&with_cndfs(&["suite.toml", "--shard", "3/3"]));
    sandbox.write("3", format!("{third:#}"));
    std::fs::remove_dir_all(sandbox.path("m")).unwrap();

    let (code, merged) = sandbox.json(&["suite", "merge", "3", "1", "2", "--html", "r.html"]);
    assert_eq!((code, outcomes(&merged)), (1, outcomes(&whole)));
    assert_has(sandbox.read("r.html"), "var x: u8 = 0;");
    let (_, partial) = sandbox.json(&["suite", "merge", "2", "3"]);
    assert_has(outcomes(&partial), "m/bad.imp=unknown m/broken.imp=error m/endless.imp=unknown m/good.imp=unknown");
    assert_has(sandbox.run(&["suite", "merge", "1", "1"]).stderr, "both have a result for m/bad.imp");

    sandbox.write("other.imp", GOOD);
    assert_eq!(suite(&sandbox, &["other.imp", "--shard", "2/2", "--results", "4"]), (0, String::new()));
    assert_has(sandbox.run(&["suite", "merge", "1", "4"]).stderr, "suites with different models");
    for shard in ["0/2", "3/2", "1/0", "1"] {
        assert_eq!(sandbox.run(&["suite", "other.imp", "--shard", shard]).code, 2);
    }
}
