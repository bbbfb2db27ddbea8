//! Dependencies point one way, and the trusted base stays small.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use walkdir::WalkDir;

use crate::support::repository;

/// The folders that a crate in this folder may depend on.
fn allowed(folder: &str) -> &'static [&'static str] {
    match folder.split('/').collect::<Vec<_>>()[..] {
        ["ir", "core"] => &[],
        ["ir", "ground" | "logic" | "program"] => &["ir/core"],
        ["ir", "text"] => &["ir/core", "ir/program"],
        ["ir", "kernel"] => &["ir/core", "ir/ground", "ir/logic"],
        ["ir", "wire"] => &["ir/core", "ir/logic", "ir/program"],
        ["ir", "facade"] => &["ir/core", "ir/logic", "ir/program", "ir/text", "ir/wire"],
        ["ir", "passes"] => &["ir/facade", "ir/ground", "ir/kernel"],
        ["ir", _] => &["ir/facade", "ir/kernel"],
        ["frontends", _] => &["ir/facade", "frontends/"],
        ["backends", _] => &["ir/facade", "ir/ground", "plugins/api", "backends/automaton", "backends/symbolic"],
        ["plugins", "solvers", _] => &["ir/facade", "plugins/"],
        ["plugins", "examples", _] => &["plugins/sdk"],
        ["plugins", "sdk"] => &["ir/facade", "plugins/api", "plugins/solvers/adapter", "plugins/solvers/smtlib"],
        ["plugins", "host"] => &["ir/facade", "plugins/api", "plugins/sdk", "plugins/solvers/smtlib"],
        ["plugins", _] => &["ir/facade", "plugins/api", "plugins/solvers/wheels"],
        ["driver", "protocol"] => &["ir/facade", "ir/passes", "plugins/api"],
        ["driver", "worker"] => &["ir/", "plugins/api", "plugins/host", "plugins/solvers/", "driver/protocol"],
        ["driver", "engine"] => &[
            "ir/facade",
            "ir/passes",
            "frontends/",
            "plugins/api",
            "plugins/bundle",
            "plugins/sdk",
            "plugins/solvers/conformance",
            "driver/protocol",
        ],
        ["driver", "report"] => &["ir/facade", "driver/protocol", "driver/engine"],
        ["driver", "suite"] => &["frontends/syntax", "driver/protocol", "driver/engine", "driver/report"],
        ["driver"] => &["ir/facade", "frontends/horn", "plugins/api", "plugins/scaffold", "driver/"],
        _ => &[""],
    }
}

#[test]
fn each_crate_knows_only_what_its_layer_may() {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["metadata", "--no-deps", "--offline", "--format-version", "1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let relative = |path: &Value| Some(Path::new(path.as_str()?).strip_prefix(repository()).ok()?.to_str()?.to_owned());
    let packages = metadata["packages"].as_array().unwrap();
    assert!(packages.len() > 10);
    for package in packages {
        let folder = relative(&package["manifest_path"]).unwrap().replace("/Cargo.toml", "");
        let shipped =
            package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["kind"] != "dev");
        for used in shipped.filter_map(|dependency| relative(&dependency["path"])) {
            assert!(allowed(&folder).iter().any(|layer| used.starts_with(layer)), "{folder} depends on {used}");
        }
    }
}

/// For each module at the top of this folder of sources, the others that it names.
fn imports(sources: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for file in WalkDir::new(sources).into_iter().flatten().filter(|it| it.path().extension() == Some("rs".as_ref())) {
        let top = file.path().strip_prefix(sources).unwrap().iter().next().unwrap();
        let (top, text) = (top.to_str().unwrap().replace(".rs", ""), std::fs::read_to_string(file.path()).unwrap());
        let code =
            text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().filter(|it| !it.trim().starts_with("//"));
        let paths = code.flat_map(|line| line.split("crate::").skip(1));
        let named = paths.filter_map(|path| path.split(|it: char| !it.is_alphanumeric() && it != '_').next());
        imports.entry(top.clone()).or_default().extend(named.filter(|it| *it != top).map(String::from));
    }
    imports
}

#[test]
fn no_folder_of_a_crate_is_in_an_import_circle() {
    let folders = WalkDir::new(repository()).max_depth(4).into_iter().filter_entry(|it| it.file_name() != "target");
    let mut seen = 0;
    for sources in folders.flatten().filter(|it| it.file_name() == "src").map(|it| it.into_path()) {
        let imports = imports(&sources);
        for folder in imports.keys().filter(|module| sources.join(module).is_dir()) {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![folder]);
            while let Some(module) = pending.pop() {
                pending.extend(imports.get(module).into_iter().flatten().filter(|next| reached.insert(*next)));
            }
            assert!(!reached.contains(folder), "{} leads back to itself", sources.join(folder).display());
            seen += 1;
        }
    }
    assert!(seen > 20);
}

/// The text of each Rust file under a folder of the repository, up to its tests.
fn sources(folder: &str) -> Vec<String> {
    let paths = WalkDir::new(repository().join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let texts = paths.filter(|path| path.extension() == Some("rs".as_ref())).map(std::fs::read_to_string);
    texts.map(|text| text.unwrap().split("#[cfg(test)]").next().unwrap().into()).collect()
}

fn lines_of_code(folder: &str) -> usize {
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with("//");
    sources(folder).iter().map(|text| text.lines().map(str::trim).filter(is_code).count()).sum()
}

#[test]
fn the_trusted_base_keeps_to_its_budget() {
    let lines: usize =
        ["ir/core/src", "ir/ground/src", "ir/logic/src", "ir/kernel/src"].map(lines_of_code).iter().sum();
    assert!(lines < 9000, "the trusted base has {lines} lines");
}

#[test]
fn a_crate_that_builds_no_unit_tests_has_none() {
    let is_untested_library = |table: &str| table.starts_with("[lib]") && table.contains("\ntest = false");
    let files = WalkDir::new(repository()).max_depth(4).into_iter().filter_entry(|it| it.file_name() != "target");
    for manifest in files.flatten().filter(|it| it.file_name() == "Cargo.toml") {
        if std::fs::read_to_string(manifest.path()).unwrap().split("\n\n").any(is_untested_library) {
            let sources = WalkDir::new(manifest.path().with_file_name("src")).into_iter().flatten();
            let mut texts = sources.filter_map(|file| std::fs::read_to_string(file.path()).ok());
            assert!(!texts.any(|text| text.contains("#[test]")), "{} hides tests", manifest.path().display());
        }
    }
}
