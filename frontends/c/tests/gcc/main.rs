//! Random programs print the same in the interpreter as when gcc has compiled them.

mod generate;

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use tribunal_ir::evidence::Step;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Claim, Id, Task, ThreadId, Value};
use tribunal_syntax::Source;

/// The programs read nothing that they have not written, so any value will do for a choice.
fn successor(interpreter: &Interpreter, state: &State) -> Option<State> {
    let (model, thread) = (interpreter.model(), ThreadId::new(0));
    let taken = interpreter.rules_at(state.location(thread)?).iter().filter_map(|&rule| {
        let choices = model.rules[rule].choices.iter().map(|var| model.terms.variable(*var).sort.default_value());
        let mut next = state.clone();
        interpreter.step(&mut next, &Step { rule, threads: vec![thread], choices: choices.collect() }).ok()?;
        Some(next)
    });
    taken.at_most_one().ok().unwrap()
}

/// What it shows, and whether it then meets an error.
fn interpreted(program: &str) -> (Vec<String>, bool) {
    let lowered = tribunal_c::lower(&Source::new("m.c", program), Path::new("."), &Default::default()).unwrap().program;
    tribunal_ir::validate_program(&lowered).unwrap();
    let Task { model, property } = lowered.tasks().exactly_one().ok().unwrap();
    let slot = |name| model.globals.iter().position(|var| model.terms.variable(*var).name == name);
    let (interpreter, mut shown) = (Interpreter::new(&model), Vec::new());
    let (_, mut state) = interpreter.initial_states().unwrap().into_iter().exactly_one().ok().unwrap();
    while let Some(next) = successor(&interpreter, &state) {
        if slot("count").is_some_and(|count| next.globals[count] != state.globals[count]) {
            shown.push(match &next.globals[slot("shown").unwrap()] {
                Value::Bits(bits) => bits.unsigned().to_string(),
                number => number.to_string(),
            });
        }
        state = next;
    }
    assert_eq!(interpreter.cut_reason(&state), None);
    let (Claim::Unreachable(errors), at) = (&property.claim, state.location(ThreadId::new(0)).unwrap()) else {
        panic!()
    };
    (shown, errors.iter().any(|error| error.threads == [at]))
}

fn compiled(program: &str, folder: &Path) -> (Vec<String>, bool) {
    std::fs::write(folder.join("m.c"), program).unwrap();
    let flags = ["-w", "-fsanitize=undefined", "-fno-sanitize=shift-base", "-fno-sanitize-recover", "m.c"];
    assert!(Command::new("gcc").args(flags).current_dir(folder).status().unwrap().success());
    let run = Command::new("stdbuf").args(["-oL", "./a.out"]).current_dir(folder).output().unwrap();
    (String::from_utf8(run.stdout).unwrap().lines().map(String::from).collect(), !run.status.success())
}

#[test]
fn random_programs_agree_with_gcc() {
    let rounds = std::env::var("TRIBUNAL_ROUNDS").map_or(120, |rounds| rounds.parse().unwrap());
    let (folder, mut completed, mut unnoticed) = (tempfile::tempdir().unwrap(), 0, 0);
    for seed in 0..rounds {
        let program = generate::program(seed);
        println!("seed {seed}");
        let ((ours, has_error), (theirs, is_stopped)) = (interpreted(&program), compiled(&program, folder.path()));
        // gcc folds some overflows away before its sanitizer sees them.
        let agrees = if has_error { theirs.starts_with(&ours) } else { ours == theirs && !is_stopped };
        assert!(agrees, "{program}{ours:?}\n{theirs:?}");
        (completed, unnoticed) = (completed + u64::from(!has_error), unnoticed + u64::from(has_error && !is_stopped));
    }
    assert!(completed > rounds / 2 && unnoticed <= rounds / 20, "{completed} {unnoticed}");
}
