//! The `tribunal` command: it reads a model, runs backends in workers, has the kernel check what
//! they claim, and reports.

mod cache;
mod cli;
mod commands;
mod error;
mod files;
mod inductions;
mod input;
mod limits;
mod naming;
mod portfolio;
mod progress;
mod registry;
mod report;
mod routes;
mod saved;
mod sequents;
mod vacuity;
mod witness;
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tracing::level_filters::LevelFilter;

use crate::cli::Cli;
use crate::error::Error;

/// Frontends recurse up to their stated limits of nesting.
const STACK_BYTES: usize = 256 << 20;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let started = Instant::now();
    let cli = Cli::parse();
    let level = [LevelFilter::OFF, LevelFilter::INFO, LevelFilter::DEBUG].get(usize::from(cli.verbose));
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(*level.unwrap_or(&LevelFilter::TRACE)).init();
    let command =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || commands::run(cli.command, started));
    let outcome = match command.map(|command| command.join()) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_)) => Err(Error::Internal("it panicked".into())),
        Err(error) => Err(Error::Internal(format!("cannot start a thread: {error}"))),
    };
    let exit = outcome.unwrap_or_else(|error| {
        warn(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}

/// Writes a line to standard error. If that is closed, there is no one left to tell.
fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
