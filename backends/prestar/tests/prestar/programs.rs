//! Threads with data, through general terms.

use tribunal_ir::{LocationKind, Task};
use tribunal_plugin::Unknown;
use tribunal_syntax::Source;

use crate::decide;

fn task(program: &str) -> Task {
    let lowered = tribunal_imp::lower(&Source::new("m.imp", program), &Default::default()).unwrap();
    lowered.program.tasks().find(|task| task.property.name == "bad").unwrap()
}

fn holds(program: &str) -> bool {
    decide(&task(program), 20_000).unwrap().is_proof()
}

const SEMAPHORE: &str = "var free: int = 2;
    proc worker() { atomic { await free > 0; free := free - 1; } inside: free := free + 1; }
    while * { spawn worker(); }
    unsafe bad: worker@inside | worker@inside | worker@inside;";

#[test]
fn a_semaphore_lets_in_two_of_any_number() {
    assert!(!holds(&SEMAPHORE.replace("= 2", "= 3")));
    assert!(holds(&SEMAPHORE.replace("int", "0..2")));
}

#[test]
fn tickets_from_an_integer_counter_are_distinct() {
    let program = "var next: int = 0; var last: int = -1;
        proc worker() { var mine: int = 0; atomic { mine := next; next := next + 1; } bad: assert mine < next; }
        while * { spawn worker(); }";
    assert!(holds(program));
    assert!(!holds(&program.replace("atomic { mine := next; next := next + 1; }", "mine := next; next := mine + 1;")));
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
        let stays = |rule: &tribunal_ir::Rule| rule.movers.iter().all(|mover| locations[mover.at].name != "out");
        task.model.rules = task.model.rules.into_values().filter(stays).collect();
        decide(&task, 20_000).map(|evidence| evidence.is_proof())
    };
    let program = "var x: 0..3 = 0; if * { out: skip; } x := 1; x := 2; bad: assert x == 2;";
    assert!(matches!(cut(program), Err(Unknown::GaveUp(reason)) if reason.contains("it is not modelled")));
    assert_eq!(cut(&program.replace("x == 2", "x == 1")), Ok(false));
    assert_eq!(cut(&program.replace('*', "x == 1")), Ok(true));
}
