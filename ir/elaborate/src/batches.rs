//! Puts obligations to solvers in groups, and in growing slices of time, so that none can use it all in vain.

use std::time::{Duration, Instant};

use tribunal_ir::logic::reduction::counterexample;
use tribunal_ir::solver::Answer;
use tribunal_ir::{TermId, Terms};
use tribunal_kernel::{Advisor, Failure, Instance, Judge, Obligation};

use crate::forms;
use crate::sums::Sums;

const FIRST_SLICE: Duration = Duration::from_millis(200);
const SHORTEST_SLICE: Duration = Duration::from_millis(25);
const GROWTH: u32 = 3;
/// Obligations beyond this number share queries. Those along one path repeat its encoding, so a
/// query for each would take quadratic time.
const QUERIES: usize = 64;
/// Rewrites are small and nearly all evident, so this many share a query.
const REWRITES: usize = 16;

/// An obligation, or one conjunct of its goal.
type Part<'a> = (&'a Obligation, TermId);

#[derive(Default)]
pub struct Batches {
    /// For each solver. It shrinks while others answer what that one did not.
    first_slices: Vec<Duration>,
    sums: Sums,
}

impl Advisor for Batches {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        Batches::discharge(self, judge, terms, list)
    }
}

impl Batches {
    /// Asks a solver only about what a sum of inequalities does not show.
    pub fn add_up_or_discharge(
        &mut self,
        judge: &mut Judge,
        terms: &mut Terms,
        list: &[Obligation],
    ) -> Result<(), Failure> {
        let open = Vec::from_iter(list.iter().filter(|it| !self.sums.settle(judge, terms, it)).cloned());
        self.discharge(judge, terms, &open)
    }

    pub fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        let mut parts = Vec::new();
        for obligation in list {
            let goals = if obligation.is_rewrite { terms.conjuncts(obligation.goal) } else { vec![obligation.goal] };
            parts.extend(goals.into_iter().map(|goal| (obligation, goal)));
        }
        parts.retain(|part| {
            let formula = any_fails(terms, &[*part]);
            !judge.has_refuted(terms, formula)
        });
        let size = if list.iter().all(|it| it.is_rewrite) { REWRITES } else { parts.len() / QUERIES + 1 };
        let mut pending: Vec<Vec<Part>> = parts.chunks(size).rev().map(Vec::from).collect();
        while let Some(group) = pending.pop() {
            let (failure, easier, first) = (any_fails(terms, &group), split(terms, &group), group[0].0);
            let answer =
                match self.ask(judge, terms, failure, first.is_rewrite, easier.is_empty() && !first.is_rewrite)? {
                    Answer::Unknown(_) if easier.is_empty() && first.is_rewrite => {
                        forms::refute_rewrite(judge, terms, failure)?
                    }
                    answer => answer,
                };
            match answer {
                Answer::Unsat => {}
                Answer::Sat if group.len() == 1 => return Err(first.failure(answer)),
                Answer::Unknown(_) if easier.is_empty() => return Err(first.failure(answer)),
                _ => pending.extend(easier.into_iter().rev()),
            }
        }
        Ok(())
    }

    /// Gives each solver one slice, or if `persist` goes on until all give up or time runs out.
    fn ask(
        &mut self,
        judge: &mut Judge,
        terms: &Terms,
        formula: TermId,
        is_rewrite: bool,
        persist: bool,
    ) -> Result<Answer, Failure> {
        if judge.has_refuted(terms, formula) {
            return Ok(Answer::Unsat);
        }
        self.first_slices.resize(judge.solvers(), FIRST_SLICE);
        let (mut willing, mut reasons) = (Vec::from_iter(0..judge.solvers()), Vec::new());
        // No backend has relied on a solver for a rewrite, so the one that has lately been quickest goes first.
        if is_rewrite {
            willing.sort_by_key(|position| std::cmp::Reverse(self.first_slices[*position]));
        }
        // A solver finds the right instances of a quantifier at once or hardly at all, so the next one gets its turn soon.
        let is_quantified = terms.subterms([formula]).into_iter().any(|term| terms.op(term).binder().is_some());
        let (mut factor, last) = (1u32, judge.solvers().saturating_sub(1));
        while !willing.is_empty() {
            for position in std::mem::take(&mut willing) {
                let first_slice =
                    if is_quantified && position < last { SHORTEST_SLICE } else { self.first_slices[position] };
                let slice = first_slice.saturating_mul(factor).min(judge.time_left()?.unwrap_or(Duration::MAX));
                let started = Instant::now();
                match judge.ask(terms, Instance::Kept(position), formula, Some(slice)) {
                    Answer::Unknown(_) if persist && started.elapsed() > slice / 2 => willing.push(position),
                    Answer::Unknown(reason) => reasons.push(reason),
                    answer => {
                        self.first_slices[position] = FIRST_SLICE;
                        self.first_slices[..position].iter_mut().for_each(|it| *it = SHORTEST_SLICE.max(*it / 2));
                        return Ok(answer);
                    }
                }
            }
            factor = factor.saturating_mul(GROWTH);
        }
        Ok(Answer::Unknown(if reasons.is_empty() { "there is no solver".into() } else { reasons.join(", ") }))
    }
}

fn any_fails(terms: &mut Terms, group: &[Part]) -> TermId {
    let failures = Vec::from_iter(group.iter().map(|(whole, goal)| counterexample(terms, whole.premise, *goal)));
    terms.or(failures)
}

/// Easier groups that together say the same, or none if there are no easier ones.
fn split<'a>(terms: &Terms, group: &[Part<'a>]) -> Vec<Vec<Part<'a>>> {
    let &[(whole, goal)] = group else {
        let size = if group[0].0.is_rewrite { 1 } else { group.len().div_ceil(2) };
        return group.chunks(size).map(Vec::from).collect();
    };
    let goals = terms.conjuncts(goal);
    if goals.len() > 1 { goals.into_iter().map(|goal| vec![(whole, goal)]).collect() } else { Vec::new() }
}
