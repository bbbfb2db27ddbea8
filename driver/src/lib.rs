//! Tribunal as a library: load a model, run backends on it, and read the checked results.
//!
//! ```no_run
//! use tribunal::{LoadOptions, Options, Verdict, Workbench};
//!
//! fn main() -> Result<(), tribunal::Error> {
//!     let workbench = Workbench::start();
//!     let model = workbench.load("peterson.imp", &LoadOptions::default())?;
//!     let mut options = Options::default();
//!     options.timeout = Some(std::time::Duration::from_secs(60));
//!     for property in workbench.check(&model, &options)?.properties {
//!         if property.verdict != Verdict::Holds {
//!             println!("{} is {:?}", property.name, property.verdict);
//!         }
//!     }
//!     Ok(())
//! }
//! ```

mod cache;
mod cli;
mod commands;
mod error;
mod files;
mod input;
mod interrupt;
mod library;
mod limits;
mod portfolio;
mod progress;
mod registry;
mod report;
mod routes;
mod saved;
mod vacuity;
mod witness;
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tracing::level_filters::LevelFilter;

use crate::cli::Cli;
use crate::error::Exit;

pub use library::{Error, LoadOptions, Model, Options, PropertyResult, Results, RunResult, Verdict, Workbench};

/// Frontends recurse up to their stated limits of nesting.
const STACK_BYTES: usize = 256 << 20;

/// Runs the command line of this process.
#[doc(hidden)]
pub fn main() -> ExitCode {
    ExitCode::from(run() as u8)
}

fn run() -> Exit {
    let started = Instant::now();
    let cli = Cli::parse();
    let level = [LevelFilter::OFF, LevelFilter::INFO, LevelFilter::DEBUG].get(usize::from(cli.verbose));
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(*level.unwrap_or(&LevelFilter::TRACE)).init();
    with_stack(|| commands::run(cli.command, started)).unwrap_or_else(|error| {
        warn(&error);
        error.exit()
    })
}

fn with_stack<T: Send>(work: impl FnOnce() -> Result<T, error::Error> + Send) -> Result<T, error::Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| error::Error::Internal(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(error::Error::Internal("it panicked".into())))
    })
}

/// Writes a line to standard error. If that is closed, there is no one left to tell.
fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
