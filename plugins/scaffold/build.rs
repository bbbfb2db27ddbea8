//! Lists the source of the SDK and of the crates under it, with manifests that need no workspace.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use walkdir::WalkDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn dependencies(package: &Value) -> impl Iterator<Item = &Value> {
    list(&package["dependencies"]).filter(|dependency| dependency["kind"].is_null())
}

fn main() -> Result<()> {
    let output = Command::new(env::var("CARGO")?).args(["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: Value =
        serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8_lossy(&output.stderr))?;
    println!("cargo::rerun-if-changed={}/Cargo.toml", text(&metadata["workspace_root"]));
    let (mut pending, mut seen, mut files) = (vec!["tribunal-sdk"], BTreeSet::new(), String::new());
    while let Some(name) = pending.pop() {
        if !seen.insert(name) {
            continue;
        }
        let package = list(&metadata["packages"]).find(|package| package["name"] == name).ok_or(name)?;
        pending.extend(dependencies(package).filter(|used| used["path"].is_string()).map(|used| text(&used["name"])));
        writeln!(files, "    (\"{name}/Cargo.toml\", {:?}),", manifest(package)?)?;
        let folder = Path::new(text(&package["manifest_path"])).with_file_name("");
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in WalkDir::new(folder.join("src")).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                writeln!(
                    files,
                    "    ({:?}, include_str!({path:?})),",
                    Path::new(name).join(path.strip_prefix(&folder)?)
                )?;
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), format!("[\n{files}]\n"))?)
}

/// JSON's strings and lists of them are TOML's too.
fn manifest(package: &Value) -> Result<String> {
    let mut manifest = String::from("[package]\n");
    for key in ["name", "description", "version", "edition", "rust_version", "license"] {
        writeln!(manifest, "{} = {}", key.replace('_', "-"), package[key])?;
    }
    manifest += "publish = false\n\n[dependencies]\n";
    for used in dependencies(package) {
        let (name, defaults, features) = (text(&used["name"]), &used["uses_default_features"], &used["features"]);
        let source = if used["path"].is_string() {
            format!("path = \"../{name}\"")
        } else {
            format!("version = {}", used["req"])
        };
        writeln!(manifest, "{name} = {{ {source}, default-features = {defaults}, features = {features} }}")?;
    }
    Ok(manifest)
}
