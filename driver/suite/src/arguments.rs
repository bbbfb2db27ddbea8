//! The grammar of `tribunal suite`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use tribunal_engine::{LoadOptions, Options};

use super::plan::Shard;
use crate::values::{Certify, DataModel, Overflow, definition, languages, seconds, setting, size};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub action: Option<Action>,
    /// Append each result to this file as it arrives, and resume from what it already holds
    #[arg(long, value_name = "PATH", required_if_eq("executor", "slurm"))]
    pub results: Option<PathBuf>,
    /// Keep evidence in this folder, and check it again in place of a search
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Run every backend to its end on each model, as `compare` does
    #[arg(long, conflicts_with = "cache")]
    pub compare: bool,
    /// Take only the Ith of N equal parts, counting from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Where the models are checked
    #[arg(long, value_enum, default_value_t = Executor::Local)]
    pub executor: Executor,
    /// Pass this option to sbatch, as in --sbatch=--partition=short; repeatable
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
    /// For the whole command; see --model-timeout
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// For all models together [default: three quarters of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,
    /// For all models together [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[command(flatten)]
    pub models: Models,
    #[command(flatten)]
    pub reports: Reports,
}

#[derive(Args)]
#[group(skip)]
pub struct Models {
    /// Models, folders of models, and TOML manifests
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Load this plugin library too; repeatable
    #[arg(long, value_name = "PATH")]
    pub plugin: Vec<String>,
    /// Accept this plugin's exhaustion where it is too large to check; repeatable
    #[arg(long, value_name = "NAME")]
    pub trust: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
pub enum Action {
    /// Report on the results of several shards as one suite
    Merge {
        /// Files written by --results or --json
        #[arg(required = true, value_name = "RESULTS")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        reports: Reports,
    },
    #[command(hide = true, name = "serve-model")]
    Model,
    #[command(hide = true, name = "serve-task")]
    Task { batch: PathBuf, index: usize },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Executor {
    /// On this machine
    Local,
    /// As a Slurm job array
    Slurm,
}

/// What a manifest can say too.
#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "For each model, over what a manifest says")]
pub struct Settings {
    /// The time for one model [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub model_timeout: Option<Duration>,
    /// The memory for one model [default: its share of --memory]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub model_memory: Option<u64>,
    /// The threads for one model [default: 1, or more if there are fewer models than threads]
    #[arg(long, value_name = "N")]
    pub model_threads: Option<NonZeroUsize>,
    /// Use only this backend; repeatable
    #[arg(long, value_name = "NAME")]
    pub backend: Option<Vec<String>>,
    /// The solver that backends use, or with --compare `all` [default: z3]
    #[arg(long, value_name = "NAME")]
    pub solver: Option<String>,
    /// Take only this property; repeatable
    #[arg(long, value_name = "NAME")]
    pub property: Option<Vec<String>>,
    /// Override an IMP or DVE constant, or define a macro of C or Promela; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// Define a macro of C or Promela, as 1 if no value is given; repeatable
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = definition)]
    pub define: Vec<(String, String)>,
    /// Read the models as this language
    #[arg(long, value_parser = languages(), ignore_case = true)]
    pub lang: Option<String>,
    /// What a DVE store out of range does
    #[arg(long, value_enum)]
    pub overflow: Option<Overflow>,
    /// Check the claims of Promela models under weak fairness
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub fair: Option<bool>,
    /// Look for C's headers in this folder too; repeatable
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Option<Vec<PathBuf>>,
    /// The widths of C's `long` and pointers [default: lp64]
    #[arg(long, value_enum, ignore_case = true)]
    pub data_model: Option<DataModel>,
    /// When to check a proof by exhaustion
    #[arg(long, value_enum)]
    pub certify: Option<Certify>,
    /// One backend, one thread and one seed give one result
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// A budget for each backend that does not depend on the machine
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Print one JSON document and nothing else
    #[arg(long)]
    pub json: bool,
    /// Write JUnit XML, with a test case for each property
    #[arg(long, value_name = "PATH")]
    pub junit: Option<PathBuf>,
    /// Write SARIF, with each counterexample as a code flow
    #[arg(long, value_name = "PATH")]
    pub sarif: Option<PathBuf>,
    /// Write a summary in Markdown
    #[arg(long, value_name = "PATH")]
    pub markdown: Option<PathBuf>,
    /// Write a line of CSV for each property
    #[arg(long, value_name = "PATH")]
    pub csv: Option<PathBuf>,
    /// Write a page with a table, plots and each model's evidence
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
    /// Say what changed since these results, written by --results or --json
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
}

impl Settings {
    /// Takes from `base` whatever is not set here.
    pub fn or(self, base: &Settings) -> Settings {
        let (base, set) = (base.clone(), [self.set, self.define].concat());
        let inherited = base.set.into_iter().filter(|(name, _)| set.iter().all(|(own, _)| own != name));
        Settings {
            set: inherited.chain(set.iter().cloned()).collect(),
            define: Vec::new(),
            model_timeout: self.model_timeout.or(base.model_timeout),
            model_memory: self.model_memory.or(base.model_memory),
            model_threads: self.model_threads.or(base.model_threads),
            backend: self.backend.or(base.backend),
            solver: self.solver.or(base.solver),
            property: self.property.or(base.property),
            lang: self.lang.or(base.lang),
            overflow: self.overflow.or(base.overflow),
            fair: self.fair.or(base.fair),
            include: self.include.or(base.include),
            data_model: self.data_model.or(base.data_model),
            certify: self.certify.or(base.certify),
            seed: self.seed.or(base.seed),
            steps: self.steps.or(base.steps),
        }
    }

    /// As options of `check`, without the three limits.
    pub fn into_options(self) -> (LoadOptions, Options) {
        let (mut reading, mut options) = <(LoadOptions, Options)>::default();
        (reading.language, reading.properties, reading.constants) =
            (self.lang, self.property.unwrap_or_default(), self.set);
        (reading.is_fair, reading.is_ilp32) = (self.fair == Some(true), self.data_model == Some(DataModel::Ilp32));
        reading.include_folders = self.include.unwrap_or_default();
        reading.overflow_is_error = self.overflow == Some(Overflow::Error);
        (options.backends, options.solver) = (self.backend.unwrap_or_default(), self.solver);
        (options.seed, options.steps) = (self.seed.unwrap_or(0), self.steps);
        options.certifies_always = self.certify != Some(Certify::Auto);
        (reading, options)
    }
}
