//! The commands of the README and the manual work as written, and their links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::plugin_support::has_tool;
use crate::support::{Sandbox, repository};

/// A line of an indented block is a command if it starts with one of these.
const PROGRAMS: [&str; 10] =
    ["tribunal ", "cargo build", "cd ", "printf ", "mkdir ", "cp ", "echo ", "sed ", "sh ", "riscv64-"];
/// These need a cluster, a release archive or the public benchmarks.
const ELSEWHERE: [&str; 3] = ["--executor slurm", "share/doc/tribunal", "BENCHMARKS"];
/// A verdict is no failure. A plugin is built without optimising, and beside the other tests' plugins.
const PRELUDE: &str = r#"set -e
tribunal() { "$PROGRAM" "$@" || [ $? = 1 ]; }
cargo() {
    "$CARGO" build --offline --config profile.dev.debug=false --target-dir "$SHARED"
    mkdir -p target/release && cp "$SHARED/debug/lib${PWD##*/}.so" target/release
}
"#;

fn pages() -> Vec<PathBuf> {
    let manual = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    [repository().join("README.md")].into_iter().chain(manual.sorted()).collect()
}

/// The page's commands in order. A fenced block after a line that ends in `` `NAME`: `` is saved as that file.
fn script(page: &str) -> String {
    let (mut script, mut lines, mut last) = (String::new(), page.lines(), "");
    while let Some(line) = lines.next() {
        if line.starts_with("```") {
            let block = lines.by_ref().take_while(|line| *line != "```").join("\n");
            let name = last.strip_suffix("`:").and_then(|text| text.rsplit_once(" as `")).map(|(_, name)| name);
            script.extend(name.map(|name| format!("cat > {name} <<'END'\n{block}\nEND\n")));
        } else if let Some(command) = line.strip_prefix("    ") {
            let command = command.replace("cargo run --release --", "tribunal");
            let is_command = PROGRAMS.iter().any(|program| command.starts_with(program));
            if is_command && !ELSEWHERE.iter().any(|part| command.contains(part)) {
                script += &format!("{command}\n");
            }
        } else if line.starts_with('#') {
            script += "cd \"$HOME\"\n";
        }
        last = if line.is_empty() { last } else { line };
    }
    script
}

/// Each verdict and property that the text shows at the start of a line.
fn verdicts(text: &str) -> Vec<(&str, &str)> {
    let starts = text.lines().filter(|line| line.contains("  ")).filter_map(|it| it.split_whitespace().next_tuple());
    starts.filter(|(verdict, _)| ["holds", "violated"].contains(verdict)).collect()
}

#[test]
fn every_command_runs_and_gives_the_verdicts_shown() {
    for path in pages() {
        let (page, sandbox) = (std::fs::read_to_string(&path).unwrap(), Sandbox::new());
        let script = script(&page);
        let needs = [("z3 -in", "z3"), ("/build", "riscv64-unknown-elf-gcc")];
        if needs.iter().any(|(sign, tool)| script.contains(sign) && !has_tool(tool)) {
            continue;
        }
        let (mut shell, target) = (Command::new("bash"), Path::new(env!("CARGO_TARGET_TMPDIR")));
        shell.args(["-c", &format!("{PRELUDE}cp -r \"$0\" .\n{script}")]).arg(repository().join("examples"));
        for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            shell.env(name, std::env::var_os(name).unwrap_or(dirs::home_dir().unwrap().join(folder).into()));
        }
        shell.env("PROGRAM", env!("CARGO_BIN_EXE_tribunal")).env("CARGO", env!("CARGO"));
        shell.env("SHARED", target.join("new-plugin")).env("XDG_CACHE_HOME", target).env_remove("XDG_DATA_HOME");
        let output = shell.env("HOME", sandbox.path("")).current_dir(sandbox.path("")).output().unwrap();
        let (printed, said) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{}:\n{script}{printed}{said}", path.display());
        assert!(!printed.contains("does not conform"), "{printed}");
        let real = verdicts(&printed);
        assert!(verdicts(&page).iter().all(|shown| real.contains(shown)), "{}:\n{printed}", path.display());
    }
}

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -".contains(letter);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_has_its_target_and_the_readme_lists_every_page() {
    let readme = std::fs::read_to_string(&pages()[0]).unwrap();
    for path in pages() {
        let (page, name) = (std::fs::read_to_string(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        assert!(name == "README.md" || readme.contains(&format!("(docs/{name})")), "the README omits {name}");
        for link in page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read_to_string(target).unwrap_or_else(|_| panic!("{name} links to {link}"));
            assert!(anchor.is_empty() || anchors(&text).contains(&anchor.into()), "{name} links to {link}");
        }
    }
}
