//! The least advice: each obligation goes as it is to each solver in turn.

use tribunal_ir::Terms;
use tribunal_ir::logic::reduction::counterexample;
use tribunal_ir::solver::Answer;
use tribunal_kernel::{Advisor, Failure, Instance, Judge, Obligation};

pub struct Plain;

impl Advisor for Plain {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        for obligation in list {
            let (formula, count) = (counterexample(terms, obligation.premise, obligation.goal), judge.solvers());
            let mut answer = Answer::Unknown("there is no solver".into());
            for solver in 0..count {
                if matches!(answer, Answer::Unknown(_)) {
                    let share = judge.time_left()?.map(|left| left / (count - solver) as u32);
                    answer = judge.ask(terms, Instance::Kept(solver), formula, share);
                }
            }
            if !judge.has_refuted(terms, formula) {
                return Err(obligation.failure(answer));
            }
        }
        Ok(())
    }
}
