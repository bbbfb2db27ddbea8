//! Takes a formula apart into cases.
//!
//! A universal guard is asked only of the indices at hand, as if every other process could be
//! removed. That is monotonic abstraction (Abdulla, Delzanno, Ben Henda and Rezine, TACAS 2007).

use rustc_hash::FxHashMap;
use tribunal_ir::logic::reduction::instance;
use tribunal_ir::{Op, Rewriter, Sort, TermId, Terms};
use tribunal_plugin::Unknown;

use super::differences::{Case, Fact};
use crate::multisets::constraints::{MAX_CUBES, too_many_cubes};

/// How far it looks into an alternative to see whether it is already settled.
const LOOK_AHEAD: usize = 4;

/// A formula and the truth value that it must take.
type Goal = (TermId, bool);

#[derive(Clone)]
struct Branch {
    case: Case,
    goals: Vec<Goal>,
    /// Those that can be met in several ways wait for the others.
    choices: Vec<Vec<Vec<Goal>>>,
}

#[derive(Default)]
pub struct Splitter {
    /// Each atom as a fact, or as a choice between simpler atoms.
    atoms: FxHashMap<TermId, Result<Fact, TermId>>,
    instances: FxHashMap<(TermId, TermId), TermId>,
    pub effort: u64,
}

/// How to treat a formula's universal quantifiers.
#[derive(Clone, Copy)]
pub struct Universals<'a> {
    pub indices: &'a [TermId],
    /// If they are also kept whole, the variable that they then bind.
    pub kept: Option<TermId>,
}

impl Splitter {
    /// A literal of a cube as a fact.
    pub fn fact(&mut self, terms: &mut Terms, literal: TermId) -> Fact {
        match (terms.op(literal), terms.operands(literal)) {
            (Op::Not, &[atom]) => self.fact(terms, atom).negated(),
            _ => self.atom(terms, literal).unwrap_or(Fact::Other(literal, true)),
        }
    }

    fn atom(&mut self, terms: &mut Terms, atom: TermId) -> Result<Fact, TermId> {
        *self.atoms.entry(atom).or_insert_with(|| {
            let is_choice = |part: &TermId| *terms.op(*part) == Op::Ite && *terms.sort(*part) != Sort::Bool;
            let choice = terms.subterms([atom]).into_iter().rfind(is_choice);
            let Some(choice) = choice.filter(|_| !matches!(terms.op(atom), Op::ForallIn(_))) else {
                return Ok(Fact::of(terms, atom));
            };
            let [condition, then, otherwise] = [0, 1, 2].map(|position| terms.operands(choice)[position]);
            let [then, otherwise] =
                [then, otherwise].map(|it| Rewriter::from_iter([(choice, it)]).substitute(terms, atom));
            Err(terms.ite(condition, then, otherwise))
        })
    }

    /// Consistent cases that together include all models of the formula, or the first `most` of them.
    pub fn cases(
        &mut self,
        terms: &mut Terms,
        formula: TermId,
        universals: Universals,
        most: usize,
    ) -> Result<Vec<Case>, Unknown> {
        let mut goals = vec![(formula, true)];
        for (scope, var) in terms.reads([formula]) {
            let (variable, sort) = (terms.read(scope, var), terms.variable(var).sort.clone());
            goals.push((terms.within(variable, &sort), true));
        }
        let (mut open, mut found) = (vec![Branch { case: Case::default(), goals, choices: Vec::new() }], Vec::new());
        for _ in 0..16 * MAX_CUBES {
            let Some(mut branch) = open.pop().filter(|_| found.len() < most) else { return Ok(found) };
            if !self.pursue(terms, &mut branch, universals) {
                continue;
            }
            match self.narrowest(terms, &mut branch) {
                None => found.push(branch.case),
                Some(ways) => open.extend(ways.into_iter().rev().map(|goals| Branch { goals, ..branch.clone() })),
            }
        }
        Err(too_many_cubes())
    }

    /// Meets the goals that leave no choice. Says whether that is consistent.
    fn pursue(&mut self, terms: &mut Terms, branch: &mut Branch, universals: Universals) -> bool {
        let Branch { case, goals, choices } = branch;
        while let Some((term, truth)) = goals.pop() {
            self.effort += 60;
            let parts = |truth| terms.operands(term).iter().map(move |part| (*part, truth));
            match (terms.op(term), terms.operands(term)) {
                (Op::Const(value), _) if value.is_true() == truth => {}
                (Op::Const(_), _) => return false,
                (Op::Not, _) => goals.extend(parts(!truth)),
                (op @ (Op::And | Op::Or), _) if truth == (*op == Op::And) => goals.extend(parts(truth)),
                (Op::And | Op::Or, _) => choices.push(parts(truth).map(|goal| vec![goal]).collect()),
                (Op::Ite, &[test, a, b]) => {
                    choices.push(vec![vec![(a, truth), (test, true)], vec![(b, truth), (test, false)]])
                }
                (Op::Eq, &[a, b]) if *terms.sort(a) == Sort::Bool => {
                    choices.push(vec![vec![(a, true), (b, truth)], vec![(a, false), (b, !truth)]])
                }
                (Op::ForallIn(_), _) if !truth => {}
                (Op::ForallIn(_), _) => {
                    for &index in universals.indices {
                        let said = || instance(terms, term, index).unwrap_or(Terms::TRUE);
                        goals.push((*self.instances.entry((term, index)).or_insert_with(said), true));
                    }
                    if let Some(whole) = universals.kept.and_then(|bound| rebound(terms, term, bound)) {
                        case.assume(Fact::Other(whole, true));
                    }
                }
                _ => match self.atom(terms, term) {
                    Ok(fact) if case.assume(if truth { fact } else { fact.negated() }) => {}
                    Ok(_) => return false,
                    Err(choice) => goals.push((choice, truth)),
                },
            }
        }
        true
    }

    /// Drops the choices that are met, and takes out the one with the fewest ways left.
    fn narrowest(&mut self, terms: &mut Terms, Branch { case, choices, .. }: &mut Branch) -> Option<Vec<Vec<Goal>>> {
        choices.retain_mut(|ways| {
            let mut is_met = false;
            ways.retain(|goals| {
                let truth = all(goals.iter().map(|goal| self.truth(terms, case, *goal, LOOK_AHEAD)));
                is_met |= truth == Some(true);
                truth != Some(false)
            });
            !is_met
        });
        let narrowest = (0..choices.len()).rev().min_by_key(|position| choices[*position].len())?;
        Some(choices.remove(narrowest))
    }

    fn truth(&mut self, terms: &mut Terms, case: &Case, (term, truth): Goal, depth: usize) -> Option<bool> {
        self.effort += 30;
        let (op, depth) = (terms.op(term).clone(), depth.checked_sub(1)?);
        let value = match op {
            Op::Const(value) => value.is_true(),
            Op::Not => return self.truth(terms, case, (terms.operands(term)[0], !truth), depth + 1),
            Op::And | Op::Or => {
                let parts = terms.operands(term).to_vec();
                all(parts.into_iter().map(|part| self.truth(terms, case, (part, op == Op::And), depth)))?
                    == (op == Op::And)
            }
            Op::Ite | Op::ForallIn(_) => return None,
            _ => case.truth(self.atom(terms, term).ok()?)?,
        };
        Some(value == truth)
    }
}

fn all(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut is_sure = true;
    for truth in truths {
        is_sure &= truth.is_some();
        if truth == Some(false) {
            return truth;
        }
    }
    is_sure.then_some(true)
}

/// The quantifier over another variable, so that equal ones are one term. `None` if it has another inside.
fn rebound(terms: &mut Terms, quantifier: TermId, bound: TermId) -> Option<TermId> {
    let (&Op::ForallIn(old), &[lo, hi, body]) = (terms.op(quantifier), terms.operands(quantifier)) else { return None };
    let is_flat = terms.subterms([body]).into_iter().all(|part| !matches!(terms.op(part), Op::ForallIn(_)));
    let new = terms.as_var(bound).filter(|_| is_flat && *terms.sort(lo) == Sort::Int)?.1;
    let body = Rewriter::from_iter([(terms.var(old), bound)]).substitute(terms, body);
    Some(terms.apply(Op::ForallIn(new), &[lo, hi, body]))
}
