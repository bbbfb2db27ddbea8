use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use clap::Parser;
use tribunal_differential::{Panel, Tally, try_seed};

/// Runs every backend on random models. Each disagreement, rejection or crash is saved as a small file.
#[derive(Clone, Parser)]
struct Options {
    #[arg(long, default_value_t = 10_000)]
    models: u64,
    /// The seed of the first model
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// The time for each attempt of a backend
    #[arg(long, default_value_t = 250)]
    milliseconds: u64,
    /// How many of the other backends get each model beside cndfs. They take turns
    #[arg(long, default_value_t = 5)]
    rivals: usize,
    /// Where to save faults
    #[arg(long, default_value = ".")]
    folder: PathBuf,
}

/// A process grows by a megabyte or so with each model, so a long run takes several in turn.
const BATCH: u64 = 500;
/// A model is passed over after so many times the time of one attempt.
const PATIENCE: u64 = 240;

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    let is_clean = if options.models > BATCH { in_batches(&options) } else { here(&options) }?;
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn in_batches(options: &Options) -> std::io::Result<bool> {
    let (end, mut failed) = (options.from + options.models, 0);
    for from in (options.from..end).step_by(BATCH as usize) {
        let status = command(from..end.min(from + BATCH), options)?.status()?;
        println!("from seed {from}: {status}\n");
        failed += usize::from(!status.success());
    }
    println!("{} models, {failed} batches with a fault", options.models);
    Ok(failed == 0)
}

fn command(seeds: Range<u64>, options: &Options) -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([format!("--from={}", seeds.start), format!("--models={}", seeds.end - seeds.start)]);
    command.args([format!("--milliseconds={}", options.milliseconds), format!("--rivals={}", options.rivals)]);
    command.arg("--folder").arg(&options.folder);
    Ok(command)
}

/// Only the end of its process stops a solver for sure. So if no new seed is announced, a new one takes the rest.
fn watch(seeds: &Receiver<u64>, end: u64, options: &Options) {
    let mut last = 0;
    loop {
        match seeds.recv_timeout(Duration::from_millis(PATIENCE * options.milliseconds)) {
            Ok(seed) => last = seed,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => break,
        }
    }
    println!("seed {last} is passed over, since a solver did not stop");
    let error = command(last + 1..end, options).map_or_else(|error| error, |mut rest| rest.exec());
    eprintln!("cannot go on: {error}");
    std::process::exit(2);
}

fn here(options: &Options) -> std::io::Result<bool> {
    let (mut panel, mut tally, mut faults) = (Panel::bundled(), Tally::default(), 0);
    (panel.time, panel.rivals) = (Duration::from_millis(options.milliseconds), options.rivals);
    let (end, same, (announce, seeds)) = (options.from + options.models, options.clone(), mpsc::channel());
    std::thread::spawn(move || watch(&seeds, end, &same));
    let mut announce = Some(announce);
    for seed in options.from..end {
        announce.iter().for_each(|announce| _ = announce.send(seed));
        if let Err(failure) = try_seed(&panel, seed, &mut tally) {
            let (fault, case) = *failure;
            let path = options.folder.join(format!("fault-{seed}.{}", case.extension));
            std::fs::write(&path, case.text)?;
            println!("{}, property {}: {fault}", path.display(), case.property);
            // A new process would forget the fault.
            (faults, announce) = (faults + 1, None);
        }
    }
    println!("{tally}{} models, {faults} faults", options.models);
    Ok(faults == 0)
}
