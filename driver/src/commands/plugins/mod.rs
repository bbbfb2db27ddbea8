//! `plugins`, `plugins new` and `plugins test`.

mod backend_suite;
pub mod examination;
mod list;
mod new;
mod test;

use clap::{Args, Subcommand};

use crate::cli::CommonArgs;
use crate::error::{Error, Exit};

pub use test::Finding;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Plugins {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Write a working plugin, with the SDK, into a new folder
    New(new::New),
    /// Run the conformance suite on a backend or a solver
    Test(test::Test),
}

pub fn run(args: &Plugins) -> Result<Exit, Error> {
    match &args.action {
        None => list::run(&args.common).map(|()| Exit::Success),
        Some(Action::New(args)) => new::run(args).map(|()| Exit::Success),
        Some(Action::Test(args)) => test::run(args),
    }
}
