//! TDL and MSR models under `prestar`.

use std::collections::{HashSet, VecDeque};

use fastrand::Rng;
use tribunal_ir::Claim;
use tribunal_ir::interpreter::Interpreter;
use tribunal_syntax::Source;

use crate::support::{Sandbox, assert_has, example};

const EXAMPLES: [(&str, &str); 12] = [
    ("broker.tdl", "shared_job=holds misdelivery=holds"),
    ("broker_bug.tdl", "shared_job=holds misdelivery=violated"),
    ("challenge.msr", "mismatch=holds"),
    ("challenge.tdl", "mismatch=holds"),
    ("challenge_public.tdl", "mismatch=violated"),
    ("challenge_vacuous.tdl", "mismatch=vacuous"),
    ("coherence.tdl", "two_writers=holds stale_copy=holds"),
    ("coherence_bug.tdl", "two_writers=violated stale_copy=violated"),
    ("session.tdl", "mismatch=holds"),
    ("session_bug.tdl", "mismatch=violated"),
    ("ticket.msr", "mutex=holds"),
    ("ticket_bug.msr", "mutex=violated"),
];

#[test]
fn the_examples_give_their_known_answers() {
    let sandbox = Sandbox::new();
    for (name, expected) in EXAMPLES {
        assert_eq!(sandbox.verdicts(&[&example(&format!("tdl/{name}")), "--backend", "prestar"]), expected, "{name}");
    }
}

#[test]
fn a_violation_has_threads_names_and_a_chart() {
    let output = Sandbox::new().run(&["check", &example("tdl/challenge_public.tdl"), "--backend", "prestar"]);
    assert_eq!(output.code, 1);
    for part in ["x = n1", "starts Alice#", "c ! <n> | c ? <x>; n := x", "is at stop", "message sequence chart", ">o"] {
        assert_has(&output.stdout, part);
    }
    assert!(!output.stdout.contains("mark"), "{}", output.stdout);
}

/// Whether the program is unsafe, if a search of a few hundred states with a few threads can tell.
fn search(program: &str) -> Option<bool> {
    const MAX_THREADS: usize = 5;
    const MAX_STATES: usize = 500;
    let task = tribunal_tdl::lower(&Source::new("m.tdl", program)).unwrap().program.tasks().next().unwrap();
    let (interpreter, Claim::Unreachable(bad)) = (Interpreter::new(&task.model), &task.property.claim) else {
        panic!("TDL claims unreachability")
    };
    let (mut pending, mut seen, mut is_whole) =
        (VecDeque::from([interpreter.start(&[]).unwrap()]), HashSet::new(), true);
    while let Some(state) = pending.pop_front() {
        if interpreter.find_match(&state, &bad[0]).unwrap().is_some() {
            return Some(true);
        }
        if state.threads.len() > MAX_THREADS || seen.len() >= MAX_STATES {
            is_whole = false;
        } else if seen.insert(state.clone()) {
            let successors = interpreter.successors(&state).unwrap();
            pending.extend(successors.into_iter().map(|(_, next)| interpreter.canonical(next)));
        }
    }
    is_whole.then_some(false)
}

#[test]
fn prestar_never_disagrees_with_a_search_over_a_few_threads() {
    let (sandbox, mut proofs, mut violations) = (Sandbox::new(), 0, 0);
    for seed in 0..120 {
        let program = tribunal_generate::tdl(&mut Rng::with_seed(seed), seed % 3 != 0);
        sandbox.write("m.tdl", &program);
        let verdict = sandbox.verdicts(&["m.tdl", "--backend", "prestar", "--threads", "1", "--steps", "20000"]);
        match (verdict.as_str(), search(&program)) {
            ("bad=holds" | "bad=vacuous", None | Some(false)) => proofs += 1,
            ("bad=violated", None | Some(true)) => violations += 1,
            ("bad=unknown", _) => {}
            (_, found) => panic!("{verdict}, and the search gives {found:?}, on seed {seed}:\n{program}"),
        }
    }
    assert!(proofs >= 20 && violations >= 20 && proofs + violations >= 110, "{proofs} proofs, {violations} violations");
}
