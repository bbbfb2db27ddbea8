//! On seeded random IMP programs over finite data, explicit and symbolic search agree.

use fastrand::Rng;

use crate::support::Sandbox;

#[test]
fn lazy_and_cndfs_never_disagree() {
    let (mut agreed, mut undecided) = (Vec::new(), 0);
    for seed in 0..16 {
        let program = tribunal_generate::imp(&mut Rng::with_seed(seed), false);
        let sandbox = Sandbox::with("m.imp", &program);
        let solver = if seed % 4 == 0 { "cvc5" } else { "z3" };
        // The search for vacuity is bounded by time.
        let verdicts = |args: &[&str]| sandbox.verdicts(&[&["m.imp"], args].concat()).replace("vacuous", "holds");
        let explicit = verdicts(&["--backend", "cndfs"]);
        let symbolic = verdicts(&["--backend", "lazy", "--solver", solver, "--steps", "200"]);
        for (explicit, symbolic) in explicit.split(' ').zip(symbolic.split(' ')) {
            if symbolic.ends_with("unknown") {
                undecided += 1;
            } else {
                assert_eq!(symbolic, explicit, "seed {seed}:\n{program}");
                agreed.push(explicit.ends_with("holds"));
            }
        }
    }
    let proved = agreed.iter().filter(|holds| **holds).count();
    assert!(proved > 5 && agreed.len() > proved + 5 && undecided * 2 < agreed.len(), "{undecided} {agreed:?}");
}
