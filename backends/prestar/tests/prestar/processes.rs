//! Arrays of processes, against the interpreter's search of each small instance.

use fastrand::Rng;
use tribunal_ir::cover::{Cover, Elements};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Pattern, Task, Terms};
use tribunal_syntax::Source;

use crate::{decide, judge, meets_bad};

const STEPS: u64 = 20_000;

fn cubicle(text: &str, count: Option<usize>) -> Task {
    let constants = Vec::from_iter(count.map(|count| ("procs".into(), count.to_string())));
    tribunal_cubicle::lower(&Source::new("t.cub", text), &constants).unwrap().program.tasks().next().unwrap()
}

fn fails_with(text: &str, count: usize) -> bool {
    let task = cubicle(text, Some(count));
    let starts = Interpreter::new(&task.model).initial_states().unwrap();
    meets_bad(&task, starts.into_iter().map(|(_, state)| state).collect(), usize::MAX)
}

#[test]
fn random_systems_agree_with_their_instances() {
    let (mut rng, mut proofs) = (Rng::with_seed(1), 0);
    let rounds = std::env::var("TRIBUNAL_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let text = tribunal_generate::cubicle(&mut rng);
        println!("{text}");
        let holds = decide(&cubicle(&text, None), STEPS).unwrap().is_proof();
        assert_eq!(holds, !(1..=4).any(|count| fails_with(&text, count)));
        proofs += usize::from(holds);
    }
    assert!((rounds / 8..rounds * 7 / 8).contains(&proofs), "{proofs}");
}

/// Removing the process that is inside would let the alarm go off.
const GUARDED: &str = "type s = Out | In var Busy : bool var Alarm : bool array S[proc] : s
    init (p) { S[p] = Out && Busy = False && Alarm = False } unsafe { Alarm = True }
    transition enter (p) requires { Busy = False } { S[p] := In; Busy := True }
    transition leave (p) requires { S[p] = In } { S[p] := Out; Busy := False }
    transition audit () requires { Busy = True && forall_other p. S[p] = Out } { Alarm := True }";

#[test]
fn a_spurious_run_is_refined_away() {
    assert!(decide(&cubicle(GUARDED, None), STEPS).unwrap().is_proof());
}

#[test]
fn a_wrong_hint_proves_nothing() {
    let text =
        include_str!("../../../../examples/cubicle/lease_bug.cub").to_owned() + "invariant (c) { Lease[c] = Write }";
    assert!(!decide(&cubicle(&text, None), STEPS).unwrap().is_proof());
}

#[test]
fn a_fault_that_needs_many_processes_is_found() {
    let text = "var Inside : int array In[proc] : bool init (p) { In[p] = False && Inside = 0 } unsafe { Inside = 5 }
        transition enter (p) requires { In[p] = False } { In[p] := True; Inside := Inside + 1 }";
    assert_eq!(decide(&cubicle(text, None), STEPS).unwrap().trace().unwrap().steps.len(), 5);
}

#[test]
fn a_damaged_cover_is_not_accepted() {
    let task = cubicle(include_str!("../../../../examples/cubicle/lease.cub"), None);
    let Evidence::Cover(cover) = decide(&task, STEPS).unwrap() else { panic!("it holds") };
    let faulty = cubicle(include_str!("../../../../examples/cubicle/lease_bug.cub"), None);
    assert!(judge(&faulty, &Evidence::Cover(cover.clone())).is_err());
    let damaged = |damage: &dyn Fn(&mut Vec<Pattern>)| {
        let mut cover: Cover = cover.clone();
        let Elements::Indexed { patterns, .. } = &mut cover.elements else { panic!("it has indices") };
        damage(patterns);
        judge(&task, &Evidence::Cover(cover)).is_err()
    };
    assert!(damaged(&|patterns| patterns[0].constraint = Terms::TRUE));
    assert!(damaged(&|patterns| patterns.iter_mut().step_by(2).for_each(|it| it.constraint = Terms::FALSE)));
}

#[test]
fn a_counter_of_threads_is_proved_and_a_wrong_one_is_not_accepted() {
    let source = Source::new("t.imp", include_str!("../../../../examples/imp/readers_any.imp"));
    let program = tribunal_imp::lower(&source, &Default::default()).unwrap().program;
    let task = program.tasks().find(|task| task.property.name == "exclusive").unwrap();
    let Evidence::Cover(mut cover) = decide(&task, STEPS).unwrap() else { panic!("it holds") };
    let Elements::Indexed { tallies, .. } = &mut cover.elements else { panic!("it has a tally") };
    tallies[0].weights[0].1 += 1;
    assert!(judge(&task, &Evidence::Cover(cover)).is_err());
}

fn verdicts(program: &tribunal_ir::Program) -> Vec<bool> {
    program.tasks().map(|task| decide(&task, STEPS).unwrap().is_proof()).collect()
}

#[test]
fn threads_may_wait_for_all_others_and_move_them() {
    let msr = |text: &str| verdicts(&tribunal_tdl::lower_msr(&Source::new("t.msr", text)).unwrap().program);
    let caches = include_str!("../../../../examples/tdl/caches.msr");
    assert_eq!(msr(caches), [true, true]);
    assert_eq!(msr(&caches.replace("; all dirty(_) -> invalid", "")), [false, false]);
    assert_eq!(msr(&caches.replace("; no dirty(_)", "")), [true, false]);
    // A rule's own atoms, on either side, are not among the others, and the first clause that matches applies.
    let text = "start a | a | go. go | a -> b | a; all a -> c; all a -> d; no go. unsafe one: c | a. unsafe two: c | c. unsafe d: d.";
    assert_eq!(msr(text), [false, true, true]);

    let tdl = |text: &str| verdicts(&tribunal_tdl::lower(&Source::new("t.tdl", text)).unwrap().program);
    let bakery = include_str!("../../../../examples/tdl/bakery.tdl");
    assert_eq!(tdl(bakery), [true]);
    assert_eq!(tdl(&bakery.replace("no Customer.served(other) : other < ticket;", "")), [false]);
}

fn imp(text: &str) -> Vec<bool> {
    verdicts(&tribunal_imp::lower(&Source::new("t.imp", text), &Default::default()).unwrap().program)
}

#[test]
fn an_array_given_cell_by_cell_is_a_broadcast() {
    let text = "var n: int; var owns: [bool] = [false; _];
        while true { atomic { var i: int; assume 0 <= i && i < n; owns := [j == i for j in 0..n]; } }
        invariant one: forall i in 0..n: forall j in 0..n: i == j || !owns[i] || !owns[j];";
    assert_eq!(imp(text), [true]);
    assert_eq!(imp(&text.replace("[j == i for", "[j == i || owns[j] for")), [false]);
}

#[test]
fn tickets_keep_any_number_of_threads_apart() {
    let text = "var issued = 0; var called = 0;
        proc client() { var mine = 0; atomic { mine := issued; issued := issued + 1; } await called == mine; desk: called := called + 1; }
        while * { spawn client(); }
        unsafe two: client@desk | client@desk;";
    assert_eq!(imp(text), [true]);
    assert_eq!(imp(&text.replace("called == mine", "called <= mine")), [false]);
}
