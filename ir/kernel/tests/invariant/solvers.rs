//! How solvers take turns, and the script for running one by hand.

use std::time::Duration;

use tribunal_cvc5::Cvc5;
use tribunal_elaborate::invariant_queries;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::solver::{Solver, SolverError, Solvers};
use tribunal_kernel::{Failure, Limits};
use tribunal_z3::Z3;

use crate::check_with;
use crate::proofs::counter;

struct Broken;

impl Solvers for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    fn open(&self) -> Result<Box<dyn Solver + '_>, SolverError> {
        Err(SolverError("out of order".into()))
    }
}

#[test]
fn the_next_solver_is_asked_only_when_one_gives_up() {
    let (task, invariant) = counter().stating("main", "x 10 <=").finish();
    assert_eq!(check_with(&task, &invariant, &[&Cvc5, &Z3]), Ok(vec!["cvc5".into()]));
    assert_eq!(check_with(&task, &invariant, &[&Broken, &Z3]), Ok(vec!["z3".into()]));
    for solvers in [&[&Broken as &dyn Solvers][..], &[]] {
        assert!(matches!(check_with(&task, &invariant, solvers), Err(Failure::Undecided(_))));
    }
}

#[test]
fn no_time_means_no_verdict() {
    let (task, invariant) = counter().stating("main", "x 10 <=").finish();
    let limits = Limits { time: Some(Duration::ZERO), ..Limits::default() };
    let outcome = tribunal_elaborate::check(&task, &Evidence::Invariant(invariant), &[&Z3], limits);
    assert!(matches!(outcome, Err(Failure::Undecided(reason)) if reason.contains("time ran out")));
}

#[test]
fn the_script_has_a_satisfiable_check_only_for_a_forgery() {
    for (formula, is_proof) in [("x 10 <=", true), ("x 9 <=", false)] {
        let (mut task, invariant) = counter().stating("main", formula).finish();
        task.property.name = "safe\n(assert false)".into();
        let answers = crate::run_script(&invariant_queries(&task, &invariant).unwrap());
        assert_eq!(answers.iter().all(|answer| answer == "unsat"), is_proof, "{answers:?}");
    }
}
