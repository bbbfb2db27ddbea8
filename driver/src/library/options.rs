//! Each field is the command-line option that it names, with the same default.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;

use crate::cli::{Certify, Check, Language, ModelArgs, Overflow};
use crate::error::Error;

/// How to read a model. Start from the default, and set what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// `--lang`, such as `imp`. Without it, the extension decides.
    pub language: Option<String>,
    /// `--property`. With none, all are taken.
    pub properties: Vec<String>,
    /// `--set`, as names and values.
    pub constants: Vec<(String, String)>,
    /// `--overflow error`.
    pub overflow_is_error: bool,
}

/// How to check a model. Start from the default, and set what you need.
#[derive(Clone, Debug, Default)]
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
    /// `--certify always`.
    pub certifies_always: bool,
    /// `--evidence`.
    pub evidence: Option<PathBuf>,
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

impl LoadOptions {
    pub(super) fn arguments(&self, file: &Path) -> Result<ModelArgs, Error> {
        let language = |name| Language::from_str(name, true).map_err(|_| format!("there is no language `{name}`"));
        let mut args = super::defaults(file).model;
        args.lang = self.language.as_deref().map(language).transpose().map_err(Error::Usage)?;
        (args.property, args.set) = (self.properties.clone(), self.constants.clone());
        args.overflow = if self.overflow_is_error { Overflow::Error } else { args.overflow };
        Ok(args)
    }
}

impl Options {
    pub(super) fn arguments(&self) -> Check {
        // Any longer might not fit the clock.
        const CENTURY: Duration = Duration::from_secs(3_200_000_000);
        let (options, mut args) = (self.clone(), super::defaults(Path::new("")));
        (args.backend, args.trust, args.evidence) = (options.backends, options.trusted, options.evidence);
        (args.solver, args.common.plugin) = (options.solver.unwrap_or(args.solver), options.plugins);
        args.certify = if options.certifies_always { Certify::Always } else { args.certify };
        let limits = &mut args.limits;
        (limits.timeout, limits.memory) = (options.timeout.map(|timeout| timeout.min(CENTURY)), options.memory);
        (limits.threads, limits.seed, limits.steps) = (options.threads, options.seed, options.steps);
        args
    }
}
