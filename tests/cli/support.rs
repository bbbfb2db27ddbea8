//! Runs the binary in a folder of its own, away from the user's plugins.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The path of a file under `examples/`.
pub fn example(name: &str) -> String {
    repository().join("examples").join(name).to_str().unwrap().into()
}

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tribunal"));
        command.args(args).current_dir(self.0.path()).env("RUST_BACKTRACE", "0");
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env("XDG_DATA_HOME", self.path("data"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Adds `--json`, and returns the exit code and the document.
    pub fn json(&self, args: &[&str]) -> (i32, Value) {
        let output = self.run(&[args, &["--json"]].concat());
        (output.code, serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}")))
    }

    /// `name=verdict` for each property, with `vacuous` as a verdict of its own. Every verdict
    /// must have checked evidence, and no run may have crashed or been rejected.
    pub fn verdicts(&self, args: &[&str]) -> String {
        let (_, report) = self.json(&[&["check", "--timeout", "300"], args].concat());
        let is_sound = |run: &Value| run["status"] != "crashed" && run["status"] != "rejected";
        assert!(report["runs"].as_array().unwrap().iter().all(is_sound), "{report}");
        let verdicts = report["properties"].as_array().unwrap().iter().map(|property| {
            assert!(property["verdict"] == "unknown" || property["evidence"]["checked"] == true, "{report}");
            let verdict = if property["vacuous"] == true { "vacuous" } else { property["verdict"].as_str().unwrap() };
            format!("{}={verdict}", property["name"].as_str().unwrap())
        });
        verdicts.collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no `{part}` in:\n{}", text.as_ref());
}

/// Text that means something in HTML, XML, CSV, Markdown, a URI or a shell. It is also a valid file name.
pub const HOSTILE: &str = "=1+1,\"<img src=x onerror=alert(1)>'&amp;|*é* $(touch hit) `x` %j {0} [a](1)";

/// A `.tir` model whose one property has this name, and is violated by a step with this label.
pub fn model_naming(name: &str) -> String {
    let sandbox = Sandbox::with("m.imp", "var x: u8 = 0;\nx := 3;\ninvariant NAME: x < 3;\n");
    let quoted = format!("{name:?}");
    sandbox.run(&["lower", "m.imp"]).stdout.replace("NAME", &quoted).replace("\"x := 3;\"", &quoted)
}

/// The page's body, which must be well-formed XML once its script is left out.
pub fn page_body(page: &str) -> roxmltree::Document<'_> {
    let body = &page[page.find("<main>").unwrap()..page.find("<footer>").unwrap()];
    roxmltree::Document::parse(body).unwrap()
}

/// The text of each element with this tag.
pub fn texts(document: &roxmltree::Document, tag: &str) -> Vec<String> {
    let elements = document.descendants().filter(|node| node.has_tag_name(tag));
    elements
        .map(|node| node.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect())
        .collect()
}
