//! What a suite writes for people and for CI systems.

use itertools::Itertools;
use serde_json::Value;

use super::{BAD, ENDLESS, GOOD, VACUOUS, folder, mixed, with_cndfs};
use crate::support::{HOSTILE, Sandbox, assert_has, model_naming, page_body, texts};

const ALL: [&str; 10] =
    ["--junit", "r.xml", "--sarif", "r.sarif", "--markdown", "r.md", "--csv", "r.csv", "--html", "r.html"];

fn results(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_str::<Value>(&sandbox.read("r.sarif")).unwrap()["runs"][0]["results"].as_array().unwrap().clone()
}

#[test]
fn no_report_lets_an_unknown_or_a_bad_file_pass() {
    let sandbox = mixed();
    sandbox.run(&with_cndfs(&[&["suite.toml"], &ALL[..]].concat()));

    let xml = sandbox.read("r.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let cases = junit.descendants().filter(|node| node.has_tag_name("testcase"));
    let kinds = cases.map(|case| case.first_element_child().unwrap().tag_name().name()).join(" ");
    assert_eq!(kinds, "failure error error system-out skipped system-out system-out");
    assert_eq!(
        ["tests", "failures", "errors"].map(|total| junit.root_element().attribute(total).unwrap()),
        ["7", "1", "2"]
    );
    assert_has(&texts(&junit, "failure")[0], "x = 3");

    let results = results(&sandbox);
    let rules =
        results.iter().map(|it| format!("{}:{}", it["ruleId"].as_str().unwrap(), it["level"].as_str().unwrap()));
    assert_eq!(
        rules.collect_vec().join(" "),
        "violated:error not-checked:error unknown:error unknown:note vacuous:warning"
    );
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!((&place["artifactLocation"]["uri"], &place["region"]["startLine"]), (&"m/bad.imp".into(), &3.into()));
    let flow = results[0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let last_change =
        flow.iter().find(|step| step["location"]["message"]["text"].as_str().unwrap().contains("(x = 3)"));
    assert_eq!(last_change.unwrap()["location"]["physicalLocation"]["region"]["startLine"], 2);

    assert_has(sandbox.read("r.md"), "| m/endless.imp | p | unknown |");
    assert!(!sandbox.read("r.md").contains("good.imp"));
    assert_has(sandbox.read("r.csv"), "m/known.imp,p,passed,violated,violated,cndfs,");
}

#[test]
fn names_stay_text_in_every_format() {
    let file = format!("-{HOSTILE}\u{1b}\n.tir");
    let sandbox = folder(&[(&file, &model_naming(HOSTILE))]);
    let output = sandbox.run(&with_cndfs(&[&["."], &ALL[..]].concat()));
    assert_eq!((output.code, output.stdout.contains('\u{1b}')), (1, false), "{output:?}");

    let xml = sandbox.read("r.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let case = junit.descendants().find(|node| node.has_tag_name("testcase")).unwrap();
    assert_eq!(case.attribute("name"), Some(HOSTILE));
    assert_has(case.attribute("classname").unwrap(), HOSTILE);

    let row = csv::Reader::from_path(sandbox.path("r.csv")).unwrap().records().exactly_one().ok().unwrap().unwrap();
    assert_eq!((&row[0], &row[1]), (&format!("'{file}")[..], &format!("'{HOSTILE}")[..]));
    assert_has(results(&sandbox)[0]["message"]["text"].as_str().unwrap(), r"{{0}} \[a\](1)");
    let markdown = sandbox.read("r.md");
    assert!(
        markdown.lines().all(|line| line.starts_with("    ") || !line.replace("\\<", "").contains('<')),
        "{markdown}"
    );
    let page = sandbox.read("r.html");
    assert_eq!((&texts(&page_body(&page), "td")[1][..], texts(&page_body(&page), "img").len()), (HOSTILE, 0));
}

#[test]
fn a_file_name_becomes_a_uri() {
    let sandbox = folder(&[("a b/c:é#1.imp", BAD)]);
    sandbox.run(&with_cndfs(&[sandbox.path("").canonicalize().unwrap().to_str().unwrap(), "--sarif", "r.sarif"]));
    let place = &results(&sandbox)[0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b/c%3A%C3%A9%231.imp");
}

#[test]
fn a_baseline_shows_what_got_worse_and_what_got_better() {
    let sandbox = folder(&["a", "b", "c", "d", "e", "f", "g"].map(|name| (name, GOOD)));
    sandbox.write("h", BAD);
    let args = with_cndfs(&["--lang", "imp", "--steps", "20000", "a", "b", "c", "d", "e", "f", "h"]);
    sandbox.run(&[&args[..], &["g", "--results", "old"]].concat());
    let renamed = GOOD.replace("p:", "q:");
    for (name, model) in
        [("b", BAD), ("c", ENDLESS), ("d", VACUOUS), ("e", "?"), ("f", &renamed), ("h", GOOD), ("i", BAD)]
    {
        sandbox.write(name, model);
    }
    let (_, summary) = sandbox.json(&[&args[..], &["i", "--baseline", "old", "--markdown", "r.md"]].concat());
    let changes = |kind: &str| {
        let changes = summary["baseline"][kind].as_array().unwrap().iter();
        let told = changes.map(|it| format!("{} {}", it["model"].as_str().unwrap(), it["now"].as_str().unwrap()));
        told.filter(|change| !change.ends_with(" s")).join(", ")
    };
    let worse = "b failed (violated), c unknown (unknown), d passed (vacuous), e error, f absent, i failed, g absent";
    assert_eq!((&changes("worse")[..], &changes("better")[..]), (worse, "h passed (holds)"));
    assert_has(sandbox.read("r.md"), "| b | p | passed (holds) | failed (violated) |");
}

#[test]
fn a_model_that_took_much_longer_is_worse() {
    let sandbox = folder(&[("a.imp", GOOD)]);
    let (_, mut summary) = sandbox.json(&with_cndfs(&["a.imp"]));
    for (file, seconds) in [("old", 0.1), ("noisy", 0.9), ("slow", 5.0)] {
        summary["models"][0]["seconds"] = seconds.into();
        sandbox.write(file, summary.to_string());
    }
    let worse = |file| sandbox.json(&["suite", "merge", file, "--baseline", "old"]).1["baseline"]["worse"].clone();
    assert_eq!((worse("noisy"), &worse("slow")[0]["now"]), (serde_json::json!([]), &"5.00 s".into()));
}

#[test]
fn a_report_that_could_not_be_written_is_refused_before_any_work() {
    let sandbox = folder(&[("a.imp", GOOD)]);
    let output = sandbox.run(&["suite", "a.imp", "--results", "r", "--junit", "no/r.xml"]);
    assert_eq!((output.code, sandbox.path("r").exists()), (2, false));
}
