//! The plugins that tests load.

use std::process::Command;

use crate::support::{Sandbox, repository};

/// The library of a crate that the tests depend on.
pub fn built(name: &str) -> String {
    let name = format!("lib{name}.{}", std::env::consts::DLL_EXTENSION);
    std::env::current_exe().unwrap().with_file_name(name).to_str().unwrap().into()
}

pub fn source(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

impl Sandbox {
    pub fn compile(&self, library: &str, source: &str) {
        self.write(library, "");
        self.write("source.c", source);
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "source.c", "-o", library, "-I"]);
        assert!(
            cc.arg(repository().join("plugins/host/include")).current_dir(self.path("")).status().unwrap().success()
        );
    }

    /// The exit code of `plugins test`, and a line `group: name: reason` for each case with this result.
    pub fn conformance(&self, args: &[&str], result: &str) -> (i32, Vec<String>) {
        let (code, report) = self.json(&[&["plugins", "test"], args].concat());
        let cases = report["cases"].as_array().unwrap().iter().filter(|case| case["result"] == result);
        let line = |case: &serde_json::Value| {
            ["group", "name", "reason"].map(|key| case[key].as_str().unwrap_or("")).join(": ")
        };
        (code, cases.map(line).collect())
    }
}

/// Whether a test can use this program. In CI it must.
pub fn has_tool(program: &str) -> bool {
    let is_there = Command::new(program).arg("--version").output().is_ok();
    assert!(is_there || std::env::var_os("TRIBUNAL_REQUIRE_TOOLS").is_none(), "{program} is not installed");
    is_there
}
