//! Threads with data, through general terms.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{LocationKind, Rule, Task};
use tribunal_plugin::Unknown;
use tribunal_syntax::Source;

use crate::{decide, meets_bad};

fn task(program: &str) -> Task {
    let lowered = tribunal_imp::lower(&Source::new("m.imp", program), &Default::default()).unwrap();
    lowered.program.tasks().find(|task| task.property.name == "bad").unwrap()
}

fn holds(program: &str) -> bool {
    decide(&task(program), 20_000).unwrap().is_proof()
}

#[test]
fn random_models_agree_with_the_interpreter() {
    let options = Options { calls: false, bit_vectors: false, nonlinear: false, quantifiers: false, ..Options::ALL };
    let mut verdicts = [0, 0];
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &options);
        let property = tribunal_generate::property(rng, &mut model, Kind::Unreachable);
        let task = Task { model, property };
        let holds = decide(&task, 20_000).unwrap_or_else(|reason| panic!("seed {seed}: {reason}")).is_proof();
        let starts = Interpreter::new(&task.model).initial_states().unwrap().into_iter().map(|(_, state)| state);
        assert_eq!(holds, !meets_bad(&task, starts.collect(), usize::MAX), "seed {seed}");
        verdicts[usize::from(holds)] += 1;
    }
    assert!(verdicts.iter().all(|count| *count > 10), "{verdicts:?}");
}

const SEMAPHORE: &str = "var free: int = 2;
    proc worker() { atomic { await free > 0; free := free - 1; } inside: free := free + 1; }
    while * { spawn worker(); }
    unsafe bad: worker@inside | worker@inside | worker@inside;";

#[test]
fn a_semaphore_lets_in_two_of_any_number() {
    assert!(holds(SEMAPHORE));
    assert!(!holds(&SEMAPHORE.replace("= 2", "= 3")));
    assert!(holds(&SEMAPHORE.replace("int", "0..2")));
}

#[test]
fn tickets_from_an_integer_counter_are_distinct() {
    let program = "var next: int = 0; 
        proc worker() { var mine: int = 0; atomic { mine := next; next := next + 1; } bad: assert mine < next; }
        while * { spawn worker(); }";
    assert!(holds(program));
    assert!(!holds(&program.replace("atomic { mine := next; next := next + 1; }", "mine := next; next := mine + 1;")));
}

#[test]
fn words_wrap_and_a_choice_of_integer_is_projected_out() {
    let wraps = "var x: u8 = 250; proc worker() { x := x + 2; bad: assert x != 1; } while * { spawn worker(); }";
    assert!(!holds(&wraps.replace("!= 1", "!= 2")));
    assert!(holds(&wraps.replace("x := x + 2", "x := x | 2")));
    let grows = "var x: int = 0;
        proc worker() { var step: int; atomic { assume step > 0; x := x + step; } bad: assert x > 0; }
        while * { spawn worker(); }";
    assert!(holds(grows));
    assert!(!holds(&grows.replace("x > 0", "x != 1000")));
}

#[test]
fn a_named_thread_can_be_read_among_spawned_ones() {
    let program = "var open: bool = false; var used: bool = false;
        proc boss() { shut: open := true; }
        proc worker() { await open; used := true; }
        thread b = boss();
        while * { spawn worker(); }
        invariant bad: !(b@shut && used);";
    assert!(holds(program));
    assert!(!holds(&program.replace("await open;", "")));
}

#[test]
fn a_reachable_cut_leaves_the_property_open_unless_it_is_violated() {
    let cut = |program: &str| {
        let mut task = task(program);
        let location = task.model.locations.values_mut().find(|location| location.name == "out").unwrap();
        location.kind = LocationKind::Cut("it is not modelled".into());
        let locations = task.model.locations.clone();
        let stays = |rule: &Rule| rule.movers.iter().all(|mover| locations[mover.at].name != "out");
        task.model.rules = task.model.rules.into_values().filter(stays).collect();
        decide(&task, 20_000).map(|evidence| evidence.is_proof())
    };
    let program = "var x: 0..3 = 0; if * { out: skip; } x := 1; x := 2; bad: assert x == 2;";
    assert!(matches!(cut(program), Err(Unknown::GaveUp(reason)) if reason.contains("it is not modelled")));
    assert_eq!(cut(&program.replace("x == 2", "x == 1")), Ok(false));
    assert_eq!(cut(&program.replace('*', "x == 1")), Ok(true));
}
