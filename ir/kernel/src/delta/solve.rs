//! Puts each form of an obligation to each solver, in growing slices of time.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::symbolic::{Form, forms};
use tribunal_ir::{TermId, Terms};

use crate::Failure;

const FIRST_SLICE: Duration = Duration::from_millis(300);
const GROWTH: u32 = 3;

struct Member<'a> {
    solvers: &'a dyn Solvers,
    has_answered: bool,
}

pub struct Panel<'a> {
    members: Vec<Member<'a>>,
    deadline: Option<Instant>,
    refuted: FxHashSet<TermId>,
    /// Proved for all values of their variables.
    pub lemmas: Vec<TermId>,
}

impl<'a> Panel<'a> {
    pub fn new(solvers: &[&'a dyn Solvers], deadline: Option<Instant>) -> Panel<'a> {
        let members = solvers.iter().map(|&solvers| Member { solvers, has_answered: false }).collect();
        Panel { members, deadline, refuted: FxHashSet::default(), lemmas: Vec::new() }
    }

    pub fn witnesses(&self) -> Vec<String> {
        self.members.iter().filter(|member| member.has_answered).map(|member| member.solvers.name().into()).collect()
    }

    /// Shows that the facts imply the goal. `fault` says what is wrong if they do not.
    pub fn prove(
        &mut self,
        terms: &mut Terms,
        facts: &[TermId],
        goal: TermId,
        fault: &dyn Fn() -> String,
    ) -> Result<(), Failure> {
        for goal in terms.conjuncts(goal) {
            let denial = terms.not(goal);
            let formula = terms.and(facts.iter().copied().chain([denial]));
            if self.refuted.contains(&formula) {
                continue;
            }
            let forms = forms(terms, formula, &self.lemmas);
            match self.decide(terms, &forms) {
                Answer::Unsat => self.refuted.insert(formula),
                Answer::Sat => return Err(Failure::Rejected(fault())),
                Answer::Unknown(why) => {
                    return Err(Failure::Undecided(format!("it is open whether {}: {why}", fault())));
                }
            };
        }
        Ok(())
    }

    fn decide(&mut self, terms: &Terms, forms: &[Form]) -> Answer {
        if forms.iter().any(|form| form.formula == Terms::FALSE) {
            return Answer::Unsat;
        }
        let mut attempts = forms.iter().cartesian_product(0..self.members.len()).collect_vec();
        let (mut slice, mut reason) = (FIRST_SLICE, String::from("there is no solver"));
        let mut satisfied = FxHashSet::default();
        while !attempts.is_empty() {
            for (form, position) in std::mem::take(&mut attempts) {
                let (member, started) = (&mut self.members[position], Instant::now());
                let left = self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(started));
                if left.is_zero() {
                    return Answer::Unknown("time ran out".into());
                }
                if satisfied.contains(&form.formula) {
                    continue;
                }
                let slice = if *form == forms[0] { slice } else { slice / GROWTH };
                match member.solvers.open().and_then(|solver| ask(solver, terms, form.formula, slice.min(left))) {
                    Ok(Answer::Unsat) => {
                        member.has_answered = true;
                        return Answer::Unsat;
                    }
                    Ok(Answer::Sat) if form.is_faithful && !form.is_instantiated => return Answer::Sat,
                    Ok(Answer::Sat) => drop(satisfied.insert(form.formula)),
                    Ok(Answer::Unknown(_)) if started.elapsed() > slice / 2 => attempts.push((form, position)),
                    Ok(Answer::Unknown(why)) | Err(SolverError(why)) => {
                        reason = format!("{} gave up ({why})", member.solvers.name());
                    }
                }
            }
            slice = slice.saturating_mul(GROWTH);
        }
        Answer::Unknown(reason)
    }
}

fn ask(
    mut solver: Box<dyn Solver + '_>,
    terms: &Terms,
    formula: TermId,
    limit: Duration,
) -> Result<Answer, SolverError> {
    solver.set_time_limit(Some(limit))?;
    solver.assert(terms, formula)?;
    solver.check(terms, &[])
}
