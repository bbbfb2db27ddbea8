use std::path::PathBuf;
use std::process::ExitCode;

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

const MODELS_PER_LINE: u64 = 100;

fn main() -> std::io::Result<ExitCode> {
    let (options, panel) = (Options::parse(), Panel::bundled());
    let (mut tally, mut faults) = (Tally::default(), 0);
    for done in 1..=options.models {
        let seed = options.from + done - 1;
        if let Err(failure) = try_seed(&panel, seed, &mut tally) {
            let (fault, case) = *failure;
            let path = options.folder.join(format!("fault-{seed}.{}", case.extension));
            std::fs::write(&path, case.text)?;
            println!("{}, property {}: {fault}", path.display(), case.property);
            faults += 1;
        }
        if done % MODELS_PER_LINE == 0 {
            eprintln!("{done} models, {faults} faults");
        }
    }
    println!("{tally}{} models, {faults} faults", options.models);
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
