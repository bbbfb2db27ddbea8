//! Models with data.

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_kernel::Failure;
use tribunal_syntax::Source;

use crate::{decide, judge, verdicts};

pub fn random_task(seed: u64) -> Task {
    let rng = &mut Rng::with_seed(seed);
    let options = Options {
        calls: true,
        choices: true,
        endings: true,
        free_initial_values: true,
        bit_vectors: true,
        vectors: true,
        ..Options::default()
    };
    let mut model = tribunal_generate::model(rng, &options);
    let property = match seed % 3 {
        0 => tribunal_generate::property(rng, &mut model, Kind::Unreachable),
        _ => tribunal_generate::modal(rng, &mut model),
    };
    Task { model, property }
}

#[test]
fn summaries_agree_with_a_search_of_whole_stacks() {
    let mut proofs = 0;
    for seed in 0..300 {
        let task = random_task(seed);
        let holds = decide(&task).is_proof();
        match judge(&task, &Evidence::Exhaustion { states: 0 }) {
            Err(Failure::Undecided(reason)) => panic!("seed {seed}: {reason}"),
            outcome => assert_eq!(outcome.is_ok(), holds, "seed {seed}"),
        }
        proofs += usize::from(holds);
    }
    assert!((30..280).contains(&proofs), "{proofs}");
}

#[test]
fn a_program_may_recurse_without_bound() {
    let text = "var parity: bool = false;
        proc twice(n: 0..3) -> 0..3 {
          if * { return n; }
          parity := !parity;
          var inner: 0..3 = twice((n + 1) % 4);
          parity := !parity;
          return inner;
        }
        var r: 0..3 = twice(0);
        restored: assert !parity;
        small: assert r < 3;";
    let program = tribunal_imp::lower(&Source::new("test.imp", text), &Default::default()).unwrap().program;
    assert!(verdicts(program.tasks()).starts_with("restored=holds small=violated"));
}
