use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Parser;
use tribunal_differential::{Panel, Tally, try_seed};

/// Runs every backend on random models. Each disagreement, rejection or crash is saved as a small file.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 10_000)]
    models: u64,
    /// The seed of the first model
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Where to save faults
    #[arg(long, default_value = ".")]
    folder: PathBuf,
}

/// A process grows by a megabyte or so with each model, so a long run takes several in turn.
const BATCH: u64 = 500;

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    let is_clean = if options.models > BATCH { in_batches(&options) } else { here(&options) }?;
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn in_batches(options: &Options) -> std::io::Result<bool> {
    let (end, mut failed) = (options.from + options.models, 0);
    for from in (options.from..end).step_by(BATCH as usize) {
        let mut batch = Command::new(std::env::current_exe()?);
        batch.args([format!("--from={from}"), format!("--models={}", BATCH.min(end - from))]);
        let status = batch.arg("--folder").arg(&options.folder).status()?;
        println!("from seed {from}: {status}\n");
        failed += usize::from(!status.success());
    }
    println!("{} models, {failed} batches with a fault", options.models);
    Ok(failed == 0)
}

fn here(options: &Options) -> std::io::Result<bool> {
    let (panel, mut tally, mut faults) = (Panel::bundled(), Tally::default(), 0);
    for seed in options.from..options.from + options.models {
        if let Err(failure) = try_seed(&panel, seed, &mut tally) {
            let (fault, case) = *failure;
            let path = options.folder.join(format!("fault-{seed}.{}", case.extension));
            std::fs::write(&path, case.text)?;
            println!("{}, property {}: {fault}", path.display(), case.property);
            faults += 1;
        }
    }
    println!("{tally}{} models, {faults} faults", options.models);
    Ok(faults == 0)
}
