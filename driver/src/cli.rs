//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

/// Checks a model with several verification methods, and believes none of them until their
/// evidence is checked.
#[derive(Parser)]
#[command(
    name = "tribunal",
    version,
    after_help = "Exit codes: 0 holds, 1 violated, 2 bad input, 3 unknown, 4 internal error"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Log to standard error; repeat for more detail
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Decide every property of a model
    Check(crate::commands::check::Arguments),
    /// Run every backend to its end, and tabulate them
    Compare(crate::commands::compare::Arguments),
    /// Count the reachable states, transitions and deadlocks of a finite model
    Explore(Explore),
    /// Check saved evidence, running no backend
    Validate(Validate),
    /// Check one applet against its spec, and a saved proof that the specs are enough
    Admit(Admit),
    /// Print a model's IR
    Lower(Lower),
    /// List a model's properties, their shapes and the backends that apply
    Properties(Properties),
    /// Check many models, for CI and benchmarking
    Suite(Box<crate::commands::suite::Arguments>),
    /// Time many models beside the other tools that are installed
    Bench(Box<crate::commands::suite::bench::Arguments>),
    /// List the backends and solvers, start a new one, or test one
    Plugins(crate::commands::plugins::Plugins),
    /// Print a script that completes this command in a shell
    Completions(crate::commands::manual::Completions),
    /// Write the man pages
    Manual(crate::commands::manual::Manual),
    #[command(hide = true)]
    Worker,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub model: ModelArgs,
    /// Use only this backend; repeatable
    #[arg(long, value_name = "NAME")]
    pub backend: Vec<String>,
    /// The solver that backends use
    #[arg(long, value_name = "NAME", default_value = "z3")]
    pub solver: String,
    /// When to check a proof by exhaustion
    #[arg(long, value_enum, default_value_t = Certify::Auto)]
    pub certify: Certify,
    /// Accept this plugin's exhaustion where it is too large to check; repeatable
    #[arg(long, value_name = "NAME")]
    pub trust: Vec<String>,
    /// Keep backends from passing lemmas to each other
    #[arg(long)]
    pub no_lemmas: bool,
    /// Save the evidence of every decided property in this file
    #[arg(long, value_name = "PATH")]
    pub evidence: Option<PathBuf>,
    #[command(flatten)]
    pub proofs: ProofArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args)]
pub struct Explore {
    #[command(flatten)]
    pub model: ModelArgs,
    /// Count with this backend
    #[arg(long, value_name = "NAME")]
    pub backend: Option<String>,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    pub model: ModelArgs,
    /// A file written by `check --evidence`
    pub evidence: PathBuf,
    /// The solver to ask first
    #[arg(long, value_name = "NAME", default_value = "z3")]
    pub solver: String,
    #[command(flatten)]
    pub proofs: ProofArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args)]
pub struct Admit {
    #[command(flatten)]
    pub check: Check,
    /// The applet to be loaded
    pub applet: String,
    /// A file written by `check --evidence`, with the proof of a decomposition
    pub proof: PathBuf,
}

#[derive(Args)]
pub struct Lower {
    #[command(flatten)]
    pub model: ModelArgs,
    /// Print each task as this backend would get it
    #[arg(long = "for", value_name = "BACKEND")]
    pub backend: Option<String>,
    #[arg(long, value_enum, default_value_t = Emit::Tir)]
    pub emit: Emit,
    #[command(flatten)]
    pub limits: LimitArgs,
    /// Load this plugin library too; repeatable
    #[arg(long, value_name = "PATH")]
    pub plugin: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Properties {
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args, Clone)]
pub struct ModelArgs {
    /// The model; its extension picks the language
    pub file: PathBuf,
    /// Read the file as this language, whatever its extension
    #[arg(long, value_enum, ignore_case = true)]
    pub lang: Option<Language>,
    /// Take only this property; repeatable
    #[arg(long, value_name = "NAME")]
    pub property: Vec<String>,
    /// Override an IMP or DVE constant; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// What a DVE store out of range does
    #[arg(long, value_enum, default_value_t = Overflow::Wrap)]
    pub overflow: Overflow,
}

#[derive(Args)]
pub struct LimitArgs {
    /// For the whole command, checking included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// For all workers together, such as 512M or 4G [default: three quarters of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory: Option<u64>,
    /// For all workers together [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// One backend, one thread and one seed give one result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// A budget for each backend that does not depend on the machine
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
}

#[derive(Args)]
pub struct ProofArgs {
    /// Print each symbolic proof, and counterexamples in full
    #[arg(long)]
    pub explain: bool,
    /// Write the conditions of each symbolic proof to this file, as SMT-LIB queries
    #[arg(long, value_name = "PATH")]
    pub queries: Option<PathBuf>,
}

#[derive(Args)]
pub struct CommonArgs {
    /// Load this plugin library too; repeatable
    #[arg(long, value_name = "PATH")]
    pub plugin: Vec<PathBuf>,
    /// Print one JSON document and nothing else
    #[arg(long)]
    pub json: bool,
}

/// Each is also its files' extension.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Imp,
    Ctg,
    Tdl,
    Msr,
    Sd,
    Dve,
    #[value(alias = "horn")]
    Smt2,
    Spec,
    Tir,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Overflow {
    /// Keep the low bits
    Wrap,
    /// Violate the `errors` property
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Certify {
    /// Up to 200,000 states
    Auto,
    /// At any size
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// The IR's text form
    Tir,
    /// A Graphviz graph of locations and rules
    Dot,
    /// Horn clauses in the CHC-COMP format, for one property
    Horn,
}

pub fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into())).ok_or("expected NAME=VALUE")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: f64 = 3.2e9;
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0).ok_or("expected a positive number of seconds")?;
    Ok(Duration::from_secs_f64(f64::min(seconds, CENTURY)))
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    bytes.ok().filter(|bytes| *bytes >= 1 << 20).ok_or("expected a size of at least 1M, such as 512M or 4G")
}
