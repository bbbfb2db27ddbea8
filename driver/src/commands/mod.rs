//! One module for each command.

mod admit;
pub mod check;
pub mod compare;
mod explore;
mod list;
mod lower;
pub mod manual;
pub mod plugins;
pub mod suite;
mod validate;

use std::time::Instant;

use crate::cli::Command;
use crate::error::{Error, Exit};

pub fn run(command: Command, started: Instant) -> Result<Exit, Error> {
    let has_partial_results = match &command {
        Command::Check(_) | Command::Compare(_) | Command::Explore(_) => true,
        Command::Validate(_) | Command::Admit(_) | Command::Bench(_) => true,
        Command::Suite(args) => args.action.is_none(),
        _ => false,
    };
    if has_partial_results {
        crate::interrupt::catch().map_err(|error| Error::Internal(format!("cannot catch signals: {error}")))?;
    }
    match command {
        Command::Check(args) => check::run(&args, started),
        Command::Compare(args) => compare::run(args, started),
        Command::Explore(args) => explore::run(&args, started),
        Command::Validate(args) => validate::run(&args, started),
        Command::Admit(args) => admit::run(&args, started),
        Command::Lower(args) => lower::run(&args).map(|()| Exit::Success),
        Command::Properties(args) => list::properties(&args).map(|()| Exit::Success),
        Command::Suite(args) => suite::run(&args, started),
        Command::Bench(args) => suite::bench::run(&args),
        Command::Plugins(args) => plugins::run(&args),
        Command::Completions(args) => manual::completions(&args).map(|()| Exit::Success),
        Command::Manual(args) => manual::pages(&args).map(|()| Exit::Success),
        Command::Worker => {
            crate::worker::serve().map(|()| Exit::Success).map_err(|error| Error::Internal(error.to_string()))
        }
    }
}
