//! Reduced searches against unreduced ones, and the kernel against wrong certificates.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use tribunal_elaborate::check_states;
use tribunal_generate::{Kind, Options};
use tribunal_ir::evidence::{Evidence, Exchange, Section, StateSet, Words};
use tribunal_ir::{Claim, Task};
use tribunal_kernel::Failure;

use super::protocols::protocol;
use super::{EAGER, decide, holds, host, task};
use crate::Cndfs;
use crate::reduce::Allowed;
use crate::store::Compression;
use crate::tuning::Tuning;

fn reducing(stubborn_sets: bool, symmetry: bool) -> Cndfs {
    let reductions = Allowed { stubborn_sets, symmetry };
    Cndfs { tuning: Tuning { reductions, compiles: false, ..EAGER.tuning } }
}

fn listed(backend: &Cndfs, task: &Task) -> Option<StateSet> {
    if let Evidence::States(set) = decide(backend, task, &host(|_| ())).unwrap() { Some(*set) } else { None }
}

fn rejection(task: &Task, set: &StateSet) -> Option<String> {
    match check_states(task, set, 2, None) {
        Ok(_) => None,
        Err(Failure::Rejected(reason)) => Some(reason),
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
    }
}

fn has_stubborn_set(set: &StateSet) -> bool {
    set.sections.iter().any(|section| section.stubborn.is_some())
}

/// `TRIBUNAL_MODELS=10000` tries more. The kernel checks each answer.
#[test]
fn every_combination_of_reductions_gives_the_unreduced_verdict() {
    let count = std::env::var("TRIBUNAL_MODELS").map_or(500, |count| count.parse().unwrap());
    let (mut proofs, mut stubborn, mut symmetric) = (0, 0, 0);
    for seed in 0..count {
        let task = protocol(&mut Rng::with_seed(seed));
        let verdict = decide(&reducing(false, false), &task, &host(|_| ())).unwrap().is_proof();
        assert!(seed % 10 != 0 || holds(&task) == verdict, "seed {seed}");
        for (stubborn_sets, symmetry) in [(true, false), (false, true), (true, true)] {
            let mut backend = reducing(stubborn_sets, symmetry);
            backend.tuning.compiles = seed % 16 == 0;
            backend.tuning.compression = if seed % 3 == 0 { Compression::Tree } else { Compression::Chunks };
            backend.tuning.most_unranked = if seed % 2 == 0 { 0 } else { u64::MAX };
            let evidence = decide(&backend, &task, &host(|settings| settings.threads = 2)).unwrap();
            assert_eq!(evidence.is_proof(), verdict, "seed {seed}");
            if let (Evidence::States(set), true) = (evidence, stubborn_sets && symmetry) {
                proofs += 1;
                stubborn += u64::from(has_stubborn_set(&set));
                symmetric += u64::from(!set.swaps.is_empty());
            }
        }
    }
    assert!(proofs > count / 4 && proofs < count * 9 / 10, "{proofs}");
    assert!(stubborn > proofs / 3 && symmetric > proofs / 3, "{stubborn} and {symmetric} of {proofs}");
}

fn without_state(set: &StateSet, state: usize) -> StateSet {
    let cut = |words: &Words, size: usize| {
        let kept = words.0.chunks(size).enumerate().filter(|(at, _)| *at != state);
        Words(Arc::new(kept.flat_map(|(_, bytes)| bytes).copied().collect()))
    };
    let (mut set, mut first) =
        (StateSet { rows: cut(&set.rows, 8 * set.words), ranks: cut(&set.ranks, 8), ..set.clone() }, 0);
    for section in &mut set.sections {
        let own = first..first + section.states;
        (first, section.states) = (own.end, section.states - usize::from(own.contains(&state)));
    }
    set
}

/// So the kernel's steps are the backend's, which are the interpreter's, for every operator.
#[test]
fn the_kernel_accepts_all_states_and_no_fewer() {
    let mut rejected = 0;
    for seed in 0..700 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &Options { calls: false, ..Options::ALL });
        let mut property = tribunal_generate::property(rng, &mut model, Kind::ALL[seed as usize % Kind::ALL.len()]);
        if seed % 2 == 0 {
            property.claim = Claim::Unreachable(Vec::new());
        }
        let task = Task { model, property };
        let Some(set) = listed(&reducing(seed % 4 < 2, seed % 4 < 2), &task) else { continue };
        let states = set.rows.0.len() / 8 / set.words;
        for state in rng.choose_multiple(0..states, 4) {
            assert!(
                rejection(&task, &without_state(&set, state)).is_some_and(|it| it.contains("left out")),
                "seed {seed}"
            );
            rejected += 1;
        }
    }
    assert!(rejected > 800, "{rejected}");
}

#[test]
fn no_certificate_of_one_claim_proves_another_that_fails() {
    let mut tried = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut task = protocol(rng);
        let Some(set) = listed(&reducing(true, true), &task) else { continue };
        for kind in Kind::ALL.into_iter().filter(|kind| set.ranks.0.is_empty() == Kind::ALL[..2].contains(kind)) {
            task.property = tribunal_generate::property(rng, &mut task.model, kind);
            if check_states(&task, &set, 1, None).is_ok() {
                assert!(holds(&task), "seed {seed}");
            }
            tried += 1;
        }
    }
    assert!(tried > 400, "{tried}");
}

const COUNTDOWN: &str = "global x: 0..5 init x = 5 rule { when (> x 0) set x = (- x 1) }";

#[test]
fn a_wrong_rank_is_rejected() {
    let never = "never { state s initial accepting edge s s when (> x 0) }";
    for claim in ["ltl { a = atom (= x 0) b = eventually a }", never] {
        let task = task(&format!("{COUNTDOWN} property p {claim}"));
        let set = listed(&EAGER, &task).unwrap();
        let reversed = set.ranks.0.chunks(8).rev().flatten().copied().collect_vec();
        for ranks in [reversed, vec![0; set.ranks.0.len()]] {
            let wrong = StateSet { ranks: Words(ranks.into()), ..set.clone() };
            assert!(rejection(&task, &wrong).unwrap().contains("rank"));
        }
    }
}

#[test]
fn no_ranks_hide_a_cycle() {
    let ring = |last| {
        format!(
            "global x: 0..2 init x = 0 rule {{ set x = (mod (+ x 1) 3) }} property p never {{ state s initial {last} edge s s }}"
        )
    };
    let (set, rng) = (listed(&EAGER, &task(&ring(""))).unwrap(), &mut Rng::with_seed(0));
    let violated = task(&ring("accepting"));
    for _ in 0..300 {
        let ranks = (0..3).flat_map(|_| (rng.u64(..3) << 32 | rng.u64(..3)).to_le_bytes()).collect_vec();
        let tails = (0..2).map(|_| (0..rng.usize(..4)).map(|_| rng.u32(..3)).collect()).collect();
        assert!(rejection(&violated, &StateSet { ranks: Words(ranks.into()), tails, ..set.clone() }).is_some());
    }
}

fn pair(second: &str, claim: &str) -> Task {
    task(&format!(
        "global x: 0..1 global y: 0..1 global z: 0..1 init x = 0 init y = 0 init z = 0
        procedure p location a0 location a1 location a2 end procedure q location b0 location b1 location b2 end
        thread s runs p thread t runs q
        rule {{ from a0 goto a1 set x = 1 }} rule {{ from b0 goto b1 {second} }} rule {{ from b1 goto b2 }}
        rule {{ from a1 goto a2 }} property p {claim}"
    ))
}

#[test]
fn a_wrong_stubborn_set_is_rejected() {
    let independent = pair("set y = 1", "unreachable { at () when (= z 1) }");
    let set = listed(&reducing(true, false), &independent).unwrap();
    assert!(has_stubborn_set(&set));
    let fault = |task: &Task, set: &StateSet| rejection(task, set).unwrap();
    // Each of these fails only in an order that the set leaves out.
    assert!(
        fault(&pair("set y = 1 set z = (- 1 x)", "unreachable { at () when (= z 1) }"), &set).contains("stubborn set")
    );
    assert!(fault(&pair("set y = 1", "unreachable { at () when (< x y) }"), &set).contains("can see"));
    assert!(fault(&pair("when (= x 0) set y = 1", "unreachable { at () when (= z 1) }"), &set).contains("conflicts"));
    let flat = set.heights.iter().map(|heights| vec![0; heights.len()]).collect();
    assert!(fault(&independent, &StateSet { heights: flat, ..set.clone() }).contains("for ever"));
    let change = |change: fn(&mut Section)| {
        let mut set = set.clone();
        set.sections.iter_mut().for_each(change);
        fault(&independent, &set)
    };
    assert!(change(|it| it.stubborn.iter_mut().for_each(|set| set.barred.clear())).contains("lacks a move"));
    assert!(change(|it| it.stubborn.iter_mut().for_each(|set| set.taken.clear())).contains("lacks a move"));
    assert!(change(|it| it.stubborn = Some(Default::default())).contains("has no step"));
    let everywhere =
        |it: &mut Section| it.stubborn.iter_mut().for_each(|set| set.barred.extend([(0, 0), (1, 0), (2, 0), (3, 0)]));
    assert!(change(everywhere).contains("barred test holds"));
}

fn twins(rule: &str, bad: &str) -> Task {
    task(&format!(
        "global last: 0..2 global seen: [bool; 2] init last = 2 init seen = [false, false]
        procedure p (me: 0..1) location a location b end thread s runs p thread t runs p init s.me = 0 init t.me = 1
        rule {{ from a goto b {rule} set last = me set seen = (store seen me true) }} property p unreachable {{ at () when {bad} }}"
    ))
}

#[test]
fn a_wrong_symmetry_is_rejected() {
    let bad = "(and (< last 2) (not (select seen last)))";
    let set = listed(&reducing(false, true), &twins("", bad)).unwrap();
    assert_eq!((set.swaps.len(), set.rows.0.len() / 8 / set.words), (1, 3));
    let is_refused = |task: &Task, set: &StateSet| rejection(task, set).is_some_and(|it| it.contains("no symmetry"));
    assert!(is_refused(&twins("when (or (= me 0) (= last 2))", bad), &set));
    assert!(is_refused(&twins("", "(and (= last 1) (select seen 0))"), &set));
    let changes: [fn(&mut Vec<Exchange>); 5] = [
        |swap| _ = swap.remove(0),
        |swap| _ = swap.pop(),
        |swap| swap[0].values = (0, 2),
        |swap| swap.push(swap[swap.len() - 1]),
        |swap| swap[1].cells.1 = 99,
    ];
    for change in changes {
        let mut wrong = set.clone();
        change(&mut wrong.swaps[0]);
        assert!(is_refused(&twins("", bad), &wrong), "{:?}", wrong.swaps);
    }
}

#[test]
fn a_malformed_set_is_rejected() {
    let task = pair("set y = 1", "deadlock_free");
    let set = listed(&EAGER, &task).unwrap();
    let changes: [fn(&mut StateSet); 6] = [
        |set| set.fields[1] = set.fields[0],
        |set| set.fields[0].word = 7,
        |set| set.fields[0].shift = 64,
        |set| _ = set.fields.pop(),
        |set| set.words = 0,
        |set| set.sections[0].states += 1,
    ];
    for change in changes {
        let mut wrong = set.clone();
        change(&mut wrong);
        assert!(rejection(&task, &wrong).unwrap().contains("malformed"));
    }
}

#[test]
fn choices_of_exclusive_branches_add_up() {
    let choices = (0..12).map(|n| format!("c{n}: bool, v{n}: 0..2")).join(", ");
    let value = (0..12).rev().fold("x".into(), |rest: String, n| format!("(ite c{n} (+ v{n} {}) {rest})", 3 * n));
    let task = task(&format!(
        "global x: 0..99 init x = 0 rule {{ choose ({choices}) set x = {value} }} property p deadlock_free"
    ));
    assert_eq!(decide(&reducing(false, false), &task, &host(|_| ())).unwrap().exhausted(), Some(36));
}
