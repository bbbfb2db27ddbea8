//! `tribunal compare`.

use itertools::Itertools;
use serde_json::Value;

use crate::plugins::faulty;
use crate::support::{HOSTILE, Sandbox, assert_has, example, model_naming, page_body, texts};

const COUNTER: &str = "var x: u8 = 0;\nwhile * {\n  x := (x + 1) & 3;\n}\nfits: assert x < 4;\nsmall: assert x < 3;\n";
const TWO_BACKENDS: [&str; 4] = ["--backend", "cndfs", "--backend", "lazy"];

fn runs(report: &Value) -> Vec<String> {
    let runs = report["runs"].as_array().unwrap().iter();
    let fields = |run: &Value| {
        let fields = [&run["property"], &run["backend"], &run["solver"], &run["status"], &run["evidence"]["kind"]];
        fields.iter().filter_map(|field| field.as_str()).join(" ")
    };
    runs.map(fields).collect()
}

#[test]
fn every_backend_runs_to_its_end_with_every_solver() {
    let args = [&["compare", "m.imp", "--solver", "all", "--threads", "1"], &TWO_BACKENDS[..]].concat();
    let (code, report) = Sandbox::with("m.imp", COUNTER).json(&args);
    let expected = [
        "fits cndfs holds exhaustion",
        "fits lazy cvc5 holds invariant",
        "fits lazy z3 holds invariant",
        "small cndfs violated trace",
        "small lazy cvc5 violated trace",
        "small lazy z3 violated trace",
    ];
    assert_eq!((code, runs(&report)), (1, expected.map(String::from).into()));
    assert_eq!(report["properties"][0]["verdict"], "holds");
    assert_eq!(report["properties"][1]["evidence"]["checked"], true);
}

#[test]
fn the_table_says_why_a_backend_does_not_apply() {
    let model = example("imp/peterson.imp");
    let args = ["compare", &model, "--property", "served", "--backend", "cndfs", "--plugin", &faulty()];
    let output = Sandbox::new().run(&[&args[..], &["--backend", "faulty"]].concat());
    let row = |backend| output.stdout.lines().find(|line| line.trim_start().starts_with(backend)).unwrap();
    assert_eq!(output.code, 1);
    assert_has(row("cndfs"), "lasso");
    assert_has(row("faulty"), "unsupported");
    assert_has(row("faulty"), "peterson.imp:");
    assert_has(&output.stdout, "served is violated by this run");
}

#[test]
fn contradicting_verdicts_are_no_verdict_and_exit_4() {
    let sandbox = Sandbox::with("m.imp", "var x: 0..3;\nhuge_exhaustion: assert x < 3;\n");
    let args = ["compare", "m.imp", "--plugin", &faulty(), "--backend", "faulty", "--backend", "cndfs"];
    assert_eq!(sandbox.json(&args).0, 1);
    let (code, report) = sandbox.json(&[&args[..], &["--trust", "faulty"]].concat());
    assert_eq!((code, report["verdict"].as_str()), (4, Some("unknown")));
    assert_has(report["properties"][0]["reason"].as_str().unwrap(), "holds by faulty, and violated by cndfs");
}

#[test]
fn the_page_has_the_runs_the_graph_and_the_source() {
    let sandbox = Sandbox::with("m.imp", format!("\u{feff}{}", COUNTER.replace('\n', "\r\n")));
    assert_eq!(sandbox.run(&[&["compare", "m.imp", "--html", "m.html"], &TWO_BACKENDS[..]].concat()).code, 1);
    let page = sandbox.read("m.html");
    let body = page_body(&page);
    let classed = |class| body.descendants().filter(move |node| node.attribute("class") == Some(class));
    assert_eq!(classed("bar").count(), 4);
    let taken = classed("edge taken").filter_map(|edge| edge.first_child()?.text()).collect_vec();
    assert!(taken.contains(&"x := (x + 1) & 3;"), "{taken:?}");
    assert!(classed("visited").any(|line| line.attribute("data-place") == Some("m.imp:3")));
    let code = texts(&body, "code");
    assert!(COUNTER.lines().all(|line| code.iter().any(|shown| shown == line)), "{code:?}");
    assert!(!page.contains("http:") && !page.contains("https:"));
}

#[test]
fn every_language_has_a_graph() {
    for model in ["ctg/pin_bug.ctg", "isa/clamp.sd", "nets/readers.spec", "tdl/session.tdl", "tdl/ticket.msr"] {
        let sandbox = Sandbox::new();
        sandbox.run(&["compare", &example(model), "--backend", "cndfs", "--steps", "1", "--html", "m.html"]);
        let page = sandbox.read("m.html");
        assert!(!texts(&page_body(&page), "figcaption").is_empty(), "{model}");
        assert!(page.contains("marker-end") && !page.contains("NaN") && !page.contains("Too large"), "{model}");
    }
}

#[test]
fn names_stay_text_in_every_format() {
    let file = format!("{HOSTILE}.tir");
    let sandbox = Sandbox::with(&file, model_naming(HOSTILE));
    let reports = ["--csv", "r.csv", "--markdown", "r.md", "--html", "r.html"];
    assert_eq!(sandbox.run(&[&["compare", &file, "--backend", "cndfs"], &reports[..]].concat()).code, 1);

    let row = csv::Reader::from_path(sandbox.path("r.csv")).unwrap().records().exactly_one().ok().unwrap().unwrap();
    assert_eq!((&row[0], &row[4]), (&format!("'{HOSTILE}")[..], "violated"));
    assert_has(sandbox.read("r.md"), r#"| =1+1,"\<img src=x onerror=alert(1)\>'\&amp;\|\*é\* \$(touch hit) \`x\` %j"#);
    let page = sandbox.read("r.html");
    let body = page_body(&page);
    assert_eq!((&texts(&body, "td")[0][..], texts(&body, "img").len()), (HOSTILE, 0));
}

#[test]
fn a_model_cannot_put_another_file_on_the_page() {
    let sandbox = Sandbox::with("secret.txt", "password\n".repeat(9));
    sandbox.write("secret.imp", "password\n".repeat(9));
    for (model, named) in [("m.tir", "secret.txt"), ("inner/m.tir", "../secret.imp")] {
        sandbox.write(model, model_naming("p").replace("m.imp", named));
        assert_has(sandbox.run(&["compare", model, "--backend", "cndfs", "--html", "r.html"]).stdout, named);
        assert!(!sandbox.read("r.html").contains("password"));
    }
}

#[test]
fn a_report_that_cannot_be_written_does_not_hide_the_table() {
    let args = ["compare", "m.imp", "--backend", "cndfs", "--csv", "no/r.csv", "--markdown", "r.md"];
    let sandbox = Sandbox::with("m.imp", COUNTER);
    let output = sandbox.run(&args);
    assert_eq!(output.code, 2);
    assert_has(output.stdout, "small: violated");
    assert_has(output.stderr, "cannot write no/r.csv");
    assert_has(sandbox.read("r.md"), "| small | violated |");
}
