//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use tribunal_engine::{LoadOptions, Options};
use tribunal_suite::values::{Certify, DataModel, Overflow, definition, languages, seconds, setting, size};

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
    Check(CachedCheck),
    /// Run every backend to its end, and tabulate them
    Compare(Compare),
    /// Count the reachable states, transitions and deadlocks of a finite model
    Explore(Explore),
    /// Check saved evidence, running no backend
    Validate(Validate),
    /// List every site at which Java Card applets break a rule
    Audit(Box<tribunal_suite::audit::Arguments>),
    /// Find the spec that a future applet must meet, and prove that it is enough
    Propose(Propose),
    /// Check one applet against its spec, and a saved proof that the specs are enough
    Admit(Admit),
    /// Print a model's IR
    Lower(Lower),
    /// List a model's properties, their shapes and the backends that apply
    Properties(Properties),
    /// Check many models, for CI and benchmarking
    Suite(Box<tribunal_suite::Arguments>),
    /// Time many models beside the other tools that are installed
    Bench(Box<tribunal_suite::bench::Arguments>),
    /// List the backends and solvers, start a new one, or test one
    Plugins(Plugins),
    /// Print a script that completes this command in a shell
    Completions(Completions),
    /// Write the man pages
    Manual(Manual),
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
    /// When to check a proof by exhaustion [default: always, or with --trust, auto]
    #[arg(long, value_enum)]
    pub certify: Option<Certify>,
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
    /// The applet's CAP file, jar or classes; repeatable
    #[arg(long, value_name = "PATH")]
    pub code: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Propose {
    #[command(flatten)]
    pub check: Check,
    /// The open applet that is to get a spec
    pub applet: String,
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

#[derive(Args)]
#[group(skip)]
pub struct CachedCheck {
    #[command(flatten)]
    pub check: Check,
    /// Keep evidence in this folder, and check it again in place of a search
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Write the trees that the searches unwound, for Graphviz
    #[arg(long, value_name = "PATH")]
    pub tree: Option<PathBuf>,
    /// Write the inputs of a C program's first violation as C, to be compiled with the program
    #[arg(long, value_name = "PATH")]
    pub harness: Option<PathBuf>,
}

#[derive(Args)]
#[command(
    mut_arg("solver", |solver| solver.help("The solver that backends use, or `all` for a run with each")),
    mut_arg("timeout", |timeout| timeout.help("For the whole command [default: 60, unless --steps is given]"))
)]
pub struct Compare {
    #[command(flatten)]
    pub check: Check,
    /// Write the table as Markdown
    #[arg(long, value_name = "PATH")]
    pub markdown: Option<PathBuf>,
    /// Write the table as CSV
    #[arg(long, value_name = "PATH")]
    pub csv: Option<PathBuf>,
    /// Write a page with the table, a chart of times, the evidence and the model's graph
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Completions {
    pub shell: Shell,
}

#[derive(Args)]
pub struct Manual {
    /// Gets a page for each command, such as ~/.local/share/man/man1
    pub folder: PathBuf,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Plugins {
    #[command(subcommand)]
    pub action: Option<PluginAction>,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Subcommand)]
pub enum PluginAction {
    /// Write a working plugin, with the SDK, into a new folder
    New(NewPlugin),
    /// Run the conformance suite on a backend or a solver
    Test(TestPlugin),
}

#[derive(Args)]
pub struct NewPlugin {
    /// The plugin's name, and its folder's
    pub name: String,
    /// The example to start from
    #[arg(long, value_enum, default_value_t = Template::Search)]
    pub from: Template,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    /// A backend that searches concrete states
    Search,
    /// A backend that uses a solver: bounded model checking with k-induction
    Bmc,
    /// A solver
    Solver,
    /// A backend in C
    C,
}

#[derive(Args)]
pub struct TestPlugin {
    /// The plugin's file, or the name of one that `tribunal plugins` lists
    pub path: PathBuf,
    /// The solver that a backend uses
    #[arg(long, value_name = "NAME", default_value = "z3")]
    pub solver: String,
    /// For each case
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Keep the suite's models in this folder, to run a case again with `check`
    #[arg(long, value_name = "FOLDER")]
    pub models: Option<PathBuf>,
    /// Print one JSON document and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ModelArgs {
    /// The model; its extension picks the language
    pub file: PathBuf,
    /// Read the file as this language, whatever its extension
    #[arg(long, value_parser = languages(), ignore_case = true)]
    pub lang: Option<String>,
    /// Take only this property; repeatable
    #[arg(long, value_name = "NAME")]
    pub property: Vec<String>,
    /// Override an IMP or DVE constant, or define a macro of C or Promela; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    pub set: Vec<(String, String)>,
    /// What a DVE store out of range does
    #[arg(long, value_enum, default_value_t = Overflow::Wrap)]
    pub overflow: Overflow,
    /// Check the claims of a Promela model under weak fairness
    #[arg(long)]
    pub fair: bool,
    /// Define a macro of C or Promela, as 1 if no value is given; repeatable
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = definition)]
    pub define: Vec<(String, String)>,
    /// Look for C's headers in this folder too; repeatable
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// The widths of C's `long` and pointers
    #[arg(long, value_enum, default_value_t = DataModel::Lp64, ignore_case = true)]
    pub data_model: DataModel,
}

#[derive(Args)]
pub struct LimitArgs {
    /// For the whole command, checking included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// For the model and all workers together, such as 512M or 4G [default: three quarters of the machine's]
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// The IR's text form
    Tir,
    /// A Graphviz graph of locations and rules
    Dot,
    /// Horn clauses in the CHC-COMP format, for one property
    Horn,
}

impl ModelArgs {
    pub fn options(&self) -> LoadOptions {
        let mut options = LoadOptions::default();
        (options.language, options.properties) = (self.lang.clone(), self.property.clone());
        (options.constants, options.overflow_is_error) = (self.set.clone(), self.overflow == Overflow::Error);
        options.constants.extend(self.define.iter().cloned());
        (options.is_fair, options.is_ilp32) = (self.fair, self.data_model == DataModel::Ilp32);
        options.include_folders = self.include.clone();
        options
    }
}

impl LimitArgs {
    pub fn options(&self, plugins: &[PathBuf]) -> Options {
        let mut options = Options::default();
        (options.timeout, options.memory, options.threads) = (self.timeout, self.memory, self.threads);
        (options.seed, options.steps, options.plugins) = (self.seed, self.steps, plugins.into());
        options
    }
}

impl Check {
    pub fn options(&self) -> Options {
        let mut options = self.limits.options(&self.common.plugin);
        (options.backends, options.solver) = (self.backend.clone(), Some(self.solver.clone()));
        options.certifies_always = self.certify.map_or(self.trust.is_empty(), |when| when == Certify::Always);
        options.trusted = self.trust.clone();
        (options.evidence, options.queries) = (self.evidence.clone(), self.proofs.queries.clone());
        options.withholds_lemmas = self.no_lemmas;
        options
    }
}
