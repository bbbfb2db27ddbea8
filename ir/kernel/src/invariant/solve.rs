//! Puts conditions to solvers in growing slices of time, so that none can use it all in vain.

use std::time::{Duration, Instant};

use tribunal_ir::solver::{Answer, Solver, SolverError, Solvers};
use tribunal_ir::{Model, Op, TermId, Terms};

use super::conditions::{Condition, Conditions};
use crate::Failure;

const FIRST_SLICE: Duration = Duration::from_millis(200);
const SHORTEST_SLICE: Duration = Duration::from_millis(25);
const GROWTH: u32 = 3;
/// Conditions beyond this number share queries. Those along one path repeat its encoding, so a
/// query for each would take quadratic time.
const QUERIES: usize = 64;

struct Member<'a> {
    solvers: &'a dyn Solvers,
    open: Option<Box<dyn Solver + 'a>>,
    /// Shrinks while others answer what this solver did not.
    first_slice: Duration,
    has_answered: bool,
}

struct Panel<'a> {
    members: Vec<Member<'a>>,
    deadline: Option<Instant>,
}

pub fn discharge(
    model: &Model,
    Conditions { mut terms, list, is_approximate }: Conditions,
    solvers: &[&dyn Solvers],
    deadline: Option<Instant>,
) -> Result<Vec<String>, Failure> {
    let members =
        solvers.iter().map(|&solvers| Member { solvers, open: None, first_slice: FIRST_SLICE, has_answered: false });
    let mut panel = Panel { members: members.collect(), deadline };
    let mut pending: Vec<Vec<Condition>> = list.chunks(list.len() / QUERIES + 1).rev().map(Vec::from).collect();
    while let Some(group) = pending.pop() {
        let (failure, parts) = (any_fails(&mut terms, &group), split(&terms, &group));
        match panel.ask(&terms, failure, parts.is_empty()) {
            Answer::Unsat => {}
            Answer::Sat if group.len() == 1 && !is_approximate => return Err(Failure::Rejected(group[0].fault(model))),
            Answer::Sat if group.len() == 1 => {
                let fault = group[0].fault(model);
                return Err(Failure::Undecided(format!("{fault}, as far as is known without the callers' frames")));
            }
            Answer::Unknown(reason) if parts.is_empty() => {
                return Err(Failure::Undecided(format!("it is open whether {}: {reason}", group[0].fault(model))));
            }
            _ => pending.extend(parts.into_iter().rev()),
        }
    }
    Ok(panel.members.iter().filter(|member| member.has_answered).map(|member| member.solvers.name().into()).collect())
}

fn any_fails(terms: &mut Terms, group: &[Condition]) -> TermId {
    let fails = |condition: &Condition| {
        let denial = terms.not(condition.goal);
        terms.and([condition.premise, denial])
    };
    let failures: Vec<TermId> = group.iter().map(fails).collect();
    terms.or(failures)
}

/// Easier groups that together say the same, or none if there are no easier ones.
fn split(terms: &Terms, group: &[Condition]) -> Vec<Vec<Condition>> {
    let [only] = group else { return group.chunks(group.len().div_ceil(2)).map(Vec::from).collect() };
    let goals = terms.conjuncts(only.goal);
    if goals.len() > 1 { goals.into_iter().map(|goal| vec![only.with_goal(goal)]).collect() } else { Vec::new() }
}

impl Panel<'_> {
    /// Gives each solver one slice, or if `persist` goes on until all give up or time runs out.
    fn ask(&mut self, terms: &Terms, formula: TermId, persist: bool) -> Answer {
        if formula == Terms::FALSE {
            return Answer::Unsat;
        }
        let (mut willing, mut reasons) = (Vec::from_iter(0..self.members.len()), Vec::new());
        // A solver finds the right instances of a quantifier at once or hardly at all, so the next one gets its turn soon.
        let is_quantified =
            terms.subterms([formula]).into_iter().any(|term| matches!(terms.op(term), Op::Forall(_) | Op::ForallIn(_)));
        let (mut factor, last) = (1u32, self.members.len().saturating_sub(1));
        while !willing.is_empty() {
            for position in std::mem::take(&mut willing) {
                let (member, started) = (&mut self.members[position], Instant::now());
                let left = self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(started));
                if left.is_zero() {
                    return Answer::Unknown("time ran out".into());
                }
                let first_slice = if is_quantified && position < last { SHORTEST_SLICE } else { member.first_slice };
                let slice = left.min(first_slice.saturating_mul(factor));
                match member.ask(terms, formula, slice) {
                    Ok(Answer::Unknown(_)) if persist && started.elapsed() > slice / 2 => willing.push(position),
                    Ok(Answer::Unknown(reason)) | Err(SolverError(reason)) => {
                        reasons.push(format!("{} gave up ({reason})", member.solvers.name()));
                    }
                    Ok(answer) => {
                        (member.has_answered, member.first_slice) = (true, FIRST_SLICE);
                        for passed_over in &mut self.members[..position] {
                            passed_over.first_slice = SHORTEST_SLICE.max(passed_over.first_slice / 2);
                        }
                        return answer;
                    }
                }
            }
            factor = factor.saturating_mul(GROWTH);
        }
        Answer::Unknown(if self.members.is_empty() { "there is no solver".into() } else { reasons.join(", ") })
    }
}

impl Member<'_> {
    /// An instance that failed may still hold the formula, so it is not used again.
    fn ask(&mut self, terms: &Terms, formula: TermId, limit: Duration) -> Result<Answer, SolverError> {
        let mut solver = self.open.take().map_or_else(|| self.solvers.open(), Ok)?;
        solver.set_time_limit(Some(limit))?;
        solver.push()?;
        solver.assert(terms, formula)?;
        let answer = solver.check(terms, &[])?;
        solver.pop()?;
        self.open = Some(solver);
        Ok(answer)
    }
}
