//! `completions` and `manual`, both made from the command line's grammar.

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::error::Error;
use crate::files;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(Args)]
pub struct Manual {
    /// Gets a page for each command, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub fn completions(args: &Completions) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "tribunal", &mut script);
    files::print(&String::from_utf8_lossy(&script))
}

pub fn pages(Manual { folder }: &Manual) -> Result<(), Error> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| Error::Usage(format!("cannot write in {}: {error}", folder.display())))
}
