//! The page, used in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use super::{BAD, GOOD, folder};
use crate::plugin_support::has_tool;
use crate::support::{HOSTILE, model_naming};

/// Acts as a reader would, and leaves what it saw as the page's only content.
const READER: &str = r#"<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const column = (index) => all(".sortable tbody tr").map((row) => row.cells[index].textContent);
const seen = { images: document.images.length, loaded: performance.getEntriesByType("resource").length };
const [model, seconds] = [0, 6].map((index) => all(".sortable button")[index]);
model.click();
seen.ascending = column(0).filter((name) => name.endsWith(".imp"));
model.click();
seen.descending = column(0).filter((name) => name.endsWith(".imp"));
seconds.click();
seen.timesRise = column(6).every((time, index, times) => index == 0 || +times[index - 1] <= +time);

const link = all("td a").find((link) => link.textContent == "m9.imp");
const evidence = document.querySelector(link.hash);
seen.open = [evidence.open];
link.click();
seen.open.push(evidence.open);
const step = all(".steps tr").find((row) => row.dataset.place == "m10.imp:2");
step.dispatchEvent(new FocusEvent("focusin", { bubbles: true }));
seen.line = document.querySelector(".source .current code").textContent;
const [steps, source] = [...step.closest(".beside").children].map((pane) => pane.getBoundingClientRect());
seen.beside = steps.top == source.top && steps.right <= source.left;

const [x, y] = all(".scatter select");
seen.series = [...x.options].map((option) => option.text).sort();
y.selectedIndex = x.selectedIndex;
y.dispatchEvent(new Event("change"));
seen.onDiagonal = all(".dot").filter((dot) => dot.getAttribute("cx") == dot.getAttribute("cy")).length;
seen.curves = all(".series polyline").map((curve) => curve.points.length);
seen.overflows = document.documentElement.scrollWidth > innerWidth;
document.documentElement.textContent = JSON.stringify(seen);
</script>"#;

#[test]
fn a_reader_can_sort_follow_a_counterexample_and_choose_axes() {
    if !has_tool("chromium") {
        return;
    }
    let sandbox = folder(&[("m9.imp", GOOD), ("m10.imp", BAD), (&format!("{HOSTILE}.tir"), &model_naming(HOSTILE))]);
    sandbox.run(&["suite", ".", "--compare", "--backend", "cndfs", "--backend", "lazy", "--html", "r.html"]);
    sandbox.write("r.html", sandbox.read("r.html") + READER);

    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--window-size=1280,900", "--dump-dom"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]);
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display())).arg(sandbox.path("r.html"));
    let dom = String::from_utf8(chromium.output().unwrap().stdout).unwrap();
    let seen: Value = serde_json::from_str(&dom[dom.find('{').unwrap()..=dom.rfind('}').unwrap()]).expect(&dom);
    let expected = json!({
        "images": 0, "loaded": 0, "overflows": false,
        "ascending": ["m9.imp", "m10.imp"], "descending": ["m10.imp", "m9.imp"], "timesRise": true,
        "open": [false, true], "line": BAD.replace('&', "&amp;").lines().nth(1), "beside": true,
        "series": ["all together", "cndfs", "lazy with z3"], "onDiagonal": 3, "curves": [3, 3, 3],
    });
    assert_eq!(seen, expected);
}
