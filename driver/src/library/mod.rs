//! What other programs may call. Its types wrap the driver's own, which are free to change.

mod options;
mod results;

use std::path::Path;
use std::time::Instant;

use clap::Parser;

pub use options::{LoadOptions, Options};
pub use results::{PropertyResult, Results, RunResult, Verdict};

use crate::cli::Check;
use crate::commands::check::{self, Decided};
use crate::error;
use crate::input::Input;
use crate::limits::Limits;
use crate::report::Report;

/// The way into the library.
#[derive(Debug)]
pub struct Workbench(());

/// A model in any of the languages, with its properties.
pub struct Model(Input);

/// Why there are no results. A backend that fails is no error, but an unknown verdict.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(error::Error);

impl Error {
    /// Whether the model or an option is at fault.
    pub fn is_bad_input(&self) -> bool {
        self.0.exit() == error::Exit::BadInput
    }
}

/// The arguments of `tribunal check FILE`, so that the library has the command's defaults.
pub(crate) fn defaults(file: &Path) -> Check {
    #[derive(Parser)]
    struct Alone {
        #[command(flatten)]
        check: Check,
    }
    let mut check = Alone::parse_from(["check", "FILE"]).check;
    check.model.file = file.into();
    check
}

impl Workbench {
    /// Call this first in `main`.
    ///
    /// Backends run in workers, which are your program started again. In a worker, this call does
    /// the job and ends the process, so whatever comes before it happens in every worker too.
    pub fn start() -> Workbench {
        if std::env::args_os().take(2).eq(["tribunal", "worker"]) {
            std::process::exit(crate::run() as i32);
        }
        Workbench(())
    }

    /// Reads a model. Any warnings go to standard error.
    pub fn load(&self, file: impl AsRef<Path>, options: &LoadOptions) -> Result<Model, Error> {
        let load = || Input::load(&options.arguments(file.as_ref())?, None);
        Ok(Model(load().map_err(Error)?))
    }

    /// Races the backends on each property, and has the kernel check their evidence.
    pub fn check(&self, model: &Model, options: &Options) -> Result<Results, Error> {
        Ok(Results::new(crate::with_stack(|| decide(&model.0, &options.arguments())).map_err(Error)?))
    }
}

fn decide(input: &Input, args: &Check) -> Result<Report, error::Error> {
    let started = Instant::now();
    let Decided { report, ending } = check::decide(args, None, input, Limits::new(&args.limits, started), started)?;
    ending.map(|()| report)
}

impl Model {
    /// The names of its properties, in order.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        self.0.properties().map(|(_, property)| &property.name[..])
    }
}
