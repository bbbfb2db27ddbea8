//! Each field is the command-line option that it names, with the same default.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How to read a model. Start from the default, and set what you need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadOptions {
    /// `--lang`, such as `imp`. Without it, the extension decides.
    pub language: Option<String>,
    /// `--property`. With none, all are taken.
    pub properties: Vec<String>,
    /// `--set` and `-D`, as names and values.
    pub constants: Vec<(String, String)>,
    /// `--overflow error`.
    pub overflow_is_error: bool,
    /// `--fair`.
    #[serde(default)]
    pub is_fair: bool,
    /// `-I`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include_folders: Vec<PathBuf>,
    /// `--data-model ilp32`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ilp32: bool,
    /// State deltas get the models of release 0.1.
    #[serde(skip)]
    pub(crate) is_plain: bool,
}

/// How to check a model. Start from the default, and set what you need.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// `--backend`. With none, all race.
    pub backends: Vec<String>,
    /// `--solver`.
    pub solver: Option<String>,
    /// `--plugin`.
    pub plugins: Vec<PathBuf>,
    /// `--trust`.
    pub trusted: Vec<String>,
    /// `--certify always`, and if false `--certify auto`.
    pub certifies_always: bool,
    /// `--no-lemmas`.
    pub withholds_lemmas: bool,
    /// `--evidence`.
    pub evidence: Option<PathBuf>,
    /// `--queries`.
    pub queries: Option<PathBuf>,
    /// `--cache`.
    pub cache: Option<PathBuf>,
    /// `--timeout`.
    pub timeout: Option<Duration>,
    /// `--memory`, in bytes.
    pub memory: Option<u64>,
    /// `--threads`.
    pub threads: Option<NonZeroUsize>,
    /// `--seed`.
    pub seed: u64,
    /// `--steps`.
    pub steps: Option<u64>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            backends: Vec::new(),
            solver: None,
            plugins: Vec::new(),
            trusted: Vec::new(),
            certifies_always: true,
            withholds_lemmas: false,
            evidence: None,
            queries: None,
            cache: None,
            timeout: None,
            memory: None,
            threads: None,
            seed: 0,
            steps: None,
        }
    }
}

impl Options {
    pub fn solver_name(&self) -> &str {
        self.solver.as_deref().unwrap_or("z3")
    }
}
