use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Parser;
use tribunal_generate::large;
use tribunal_ir::{Feature, Program, Task, validate_program};
use tribunal_passes::{Bounds, Pass, Purpose, Route, plan};
use tribunal_syntax::Source;

/// Times each frontend and pass on a generated model, and on one ten times as large.
#[derive(Parser)]
struct Options {
    /// About the number of statements or rules in the smaller model
    #[arg(long, default_value_t = 1000)]
    size: usize,
    /// Only the models whose names contain this
    #[arg(long, default_value = "")]
    only: String,
    /// Write the smaller models into this folder, and time nothing
    #[arg(long)]
    save: Option<PathBuf>,
}

const REPEATS: usize = 3;

fn main() -> std::io::Result<()> {
    let options = Options::parse();
    for (name, write) in large::ALL.into_iter().filter(|(name, _)| name.contains(&options.only)) {
        if let Some(folder) = &options.save {
            std::fs::write(folder.join(name), write(options.size))?;
            continue;
        }
        let [small, large] = [options.size, 10 * options.size].map(|size| stages(&Source::new(name, &write(size))));
        for (stage, before) in small {
            let Some((_, after)) = large.iter().find(|(other, _)| *other == stage) else { continue };
            println!("{name:<14} {stage:<18} {before:>9.1?} {after:>9.1?} {:>6.1}x", after.div_duration_f64(before));
        }
    }
    Ok(())
}

/// The frontend, and then each pass on the way to a backend that takes next to nothing.
fn stages(source: &Source) -> Vec<(String, Duration)> {
    let (time, program) = fastest(|| (), |()| lower(source));
    let mut times = vec![("frontend".into(), time)];
    let mut task = program.tasks().find(|task| task.property.name != "errors").expect("it has a property");
    for pass in passes(&task) {
        let (time, route) = fastest(|| task.clone(), |task| Route::apply(task, &[pass]));
        task = route.expect("the planner applied it").into_task();
        times.push((pass.to_string(), time));
    }
    times
}

fn passes(task: &Task) -> Vec<Pass> {
    use Feature::*;
    let usual = [Unreachability, BitVectors, Vectors, Arrays, Nonlinear];
    let route = |more: &[Feature]| {
        let accepts = BTreeSet::from_iter(usual.iter().chain(more).copied());
        plan(task.clone(), &accepts, Purpose::Decide, Bounds::growing().nth(1)).ok()
    };
    let route = route(&[]).or_else(|| route(&[Integers, Names, Threads, Spawning, Calls, Recursion]));
    route.map_or(vec![Pass::Simplify], |route| route.passes().to_vec())
}

fn fastest<I, O>(prepare: impl Fn() -> I, work: impl Fn(I) -> O) -> (Duration, O) {
    let runs = (0..REPEATS).map(|_| {
        let (input, started) = (prepare(), Instant::now());
        let output = work(input);
        (started.elapsed(), output)
    });
    runs.min_by_key(|(time, _)| *time).expect("it ran")
}

fn lower(source: &Source) -> Program {
    let lowered = match source.name().rsplit('.').next().unwrap_or_default() {
        "imp" => tribunal_imp::lower(source, &Default::default()),
        "dve" => tribunal_dve::lower(source, &Default::default()),
        "tdl" => tribunal_tdl::lower(source),
        "msr" => tribunal_tdl::lower_msr(source),
        "ctg" => tribunal_ctg::lower(source, Path::new(".")),
        "sd" => tribunal_isa::lower(source, Path::new(".")),
        "smt2" => tribunal_horn::lower(source),
        "spec" => tribunal_nets::lower(source),
        _ => return tribunal_ir::text::parse(source.name(), source.text()).expect("it is generated"),
    };
    let program = lowered.expect("it is generated").program;
    validate_program(&program).expect("frontends make valid models");
    program
}
