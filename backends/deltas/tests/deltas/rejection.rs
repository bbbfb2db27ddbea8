//! The kernel rejects proofs that are damaged, or are for another task.

use fastrand::Rng;
use tribunal_ir::evidence::{DeltaProof, Derivation, Induction, Inference};
use tribunal_ir::{Claim, Id, RuleId, TermId, Terms};

use super::*;

const COUNT: &str = "proc f(n: int) -> int requires n >= 0 ensures result == n
    { var i: int = 0; while i < n invariant i <= n decreases n - i { i := i + 1; } return i; }";

fn proof_of(task: &Task) -> DeltaProof {
    let Ok(Evidence::DeltaProof(proof)) = decide(task) else { panic!("no proof") };
    proof
}

fn assert_rejected(task: &Task, proof: DeltaProof, because: &str) {
    let verdict = check(task, &Evidence::DeltaProof(proof));
    assert!(matches!(&verdict, Err(Failure::Rejected(reason)) if reason.contains(because)), "{because}: {verdict:?}");
}

fn induction(proof: &mut DeltaProof) -> &mut Induction {
    let mut inferences = proof.derivations[0].inferences.iter_mut();
    inferences.find_map(|it| if let Inference::Induct { induction, .. } = it { Some(induction) } else { None }).unwrap()
}

#[test]
fn each_part_of_an_induction_is_checked() {
    let task = imp(COUNT).remove(0);
    let proof = proof_of(&task);
    let damaged = |damage: &dyn Fn(&mut Induction, TermId), because| {
        let mut proof = proof.clone();
        let one = proof.terms.int(1);
        damage(induction(&mut proof), one);
        assert_rejected(&task, proof, because);
    };
    damaged(&|it, _| it.invariants.clear(), "miss the goal");
    damaged(&|it, _| it.invariants.push(Terms::FALSE), "before the first round");
    damaged(&|it, one| it.invariants.push(one), "no formula");
    damaged(&|it, _| it.invariants.push(TermId::new(1 << 20)), "no formula");
    damaged(&|it, _| it.measure = None, "no measure");
    damaged(&|it, one| it.measure = Some(one), "does not decrease");
    damaged(&|it, _| it.changed.clear(), "changes more than it declares");
}

#[test]
fn an_integer_measure_must_be_bounded() {
    let mut proof = proof_of(&imp(COUNT)[0]);
    induction(&mut proof).invariants.clear();
    assert_rejected(&imp(&COUNT.replace("while i < n", "while i != n - 1"))[0], proof, "does not decrease");
}

#[test]
fn a_loop_cannot_close_on_itself_without_a_step() {
    let task = imp("var x: int = 0; assert x == 1;").remove(0);
    let at = task.model.procedures[task.model.threads.values().next().unwrap().procedure].entry;
    let induction = Induction { at, changed: Vec::new(), anchors: Vec::new(), invariants: Vec::new(), measure: None };
    let inferences = vec![Inference::Induct { state: 0, induction }, Inference::Recur { state: 1, head: 1 }];
    let derivations = vec![Derivation { contract: None, inferences }];
    assert_rejected(&task, DeltaProof { terms: task.model.terms.clone(), lemmas: Vec::new(), derivations }, "not in");
}

#[test]
fn lemmas_and_contracts_are_proved_again() {
    let proof = proof_of(&programs::with_lemma("(x & y) + (x ^ y) == x | y"));
    assert_rejected(&programs::with_lemma("x & y == x | y"), proof, "lemma");
    let mut proof = proof_of(&programs::caller(1));
    assert_rejected(&programs::caller(3), proof.clone(), "miss the goal");
    proof.derivations[0].inferences = vec![Inference::Reuse { state: 0, derivation: 0 }];
    assert_rejected(&programs::caller(1), proof, "before it is proved");
}

fn damage(rng: &mut Rng, proof: &mut DeltaProof) {
    let inferences = &mut proof.derivations[0].inferences;
    let (position, other) = (rng.usize(..inferences.len()), rng.usize(..inferences.len()));
    match (rng.u32(..4), &mut inferences[position]) {
        (0, Inference::Apply { rules, .. }) => drop(rules.pop()),
        (1, Inference::Apply { rules, .. }) => rules.push(RuleId::new(other)),
        (_, Inference::Induct { induction, .. }) => drop((induction.changed.pop(), induction.invariants.pop())),
        (2, Inference::Apply { state, .. }) => inferences[position] = Inference::Close { state: *state },
        (_, Inference::Close { state }) => inferences[position] = Inference::Recur { state: *state, head: other },
        _ => inferences.swap(position, other),
    }
}

#[test]
fn no_proof_passes_for_a_violated_claim() {
    let mut tried = 0;
    for seed in 0..80 {
        let (mut task, mut settings) = (random::task(seed), Settings::default());
        settings.steps = Some(100);
        let found = Deltas.decide(&task, &Host::new(settings, Some(&Z3)));
        let Ok(Evidence::DeltaProof(mut proof)) = found else { continue };
        let Task { model, property } = &mut task;
        property.claim.terms_mut().into_iter().take(1).for_each(|term| *term = model.terms.not(*term));
        if let Claim::Unreachable(patterns) = &mut property.claim {
            patterns[0].threads.truncate(1);
        }
        if !random::holds(&task) {
            let rng = &mut Rng::with_seed(seed);
            for _ in 0..4 {
                assert!(check(&task, &Evidence::DeltaProof(proof.clone())).is_err(), "seed {seed}");
                damage(rng, &mut proof);
            }
            tried += 1;
        }
    }
    assert!(tried >= 5, "{tried}");
}
