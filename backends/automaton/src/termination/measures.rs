//! Lexicographic measures that fall in sampled rounds of a loop.
//!
//! A candidate is a linear form that stops at zero. So one that is used up leaves the field to the next,
//! which is how a loop with phases is ranked.

use std::cmp::Ordering;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{IBig, Model, Op, Sort, TermId, Terms, Value};
use tribunal_symbolic::{Constraint, Linear, Relation, Valuation};

use super::heads::Loop;
use super::visits::variables;

/// The most forms, and the most tests, that are combined with others.
const MAX_COMBINED: usize = 14;

/// The states at two successive visits.
pub type Sample = [Valuation; 2];

pub struct Candidates {
    hinted: Vec<TermId>,
    /// How far the loop's tests are from changing, and then each number from either end.
    forms: Vec<Linear>,
    words: Vec<TermId>,
    tests: Vec<TermId>,
}

impl Candidates {
    pub fn new(model: &Model, terms: &mut Terms, subject: &Loop) -> Candidates {
        let (variables, rules_at) = (variables(model, terms, subject.head), model.rules_by_location());
        let known = FxHashSet::from_iter(variables.iter().copied());
        let is_known = |terms: &Terms, term: TermId| {
            let is_leaf = |it: &TermId| terms.op(*it).variable().is_some() || matches!(terms.op(*it), Op::At(..));
            terms.subterms([term]).iter().filter(|it| is_leaf(it)).all(|leaf| known.contains(leaf))
        };
        let rules = [subject.head].into_iter().chain(subject.body.iter().copied()).flat_map(|at| &rules_at[at]);
        let parts = rules.flat_map(|rule| terms.subterms([model.rules[*rule].guard])).unique().collect_vec();
        let (mut forms, mut words, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        for atom in parts.into_iter().filter(|part| is_known(terms, *part)).collect_vec() {
            match (terms.op(atom), terms.operands(atom)) {
                (Op::Lt | Op::Le | Op::Eq | Op::BvUlt | Op::BvUle | Op::BvSlt | Op::BvSle, &[a, b]) => {
                    if let Sort::BitVec(_) = terms.sort(a) {
                        words.extend([[b, a], [a, b]].map(|sides| terms.apply(Op::BvSub, &sides)));
                    }
                    let form = Constraint::of(terms, atom).filter(|it| !matches!(it.relation, Relation::MultipleOf(_)));
                    forms.extend(form.into_iter().flat_map(|it| [it.form.negated().offset(1), it.form.offset(1)]));
                    tests.push(atom);
                }
                _ => continue,
            }
        }
        for &variable in &variables {
            let (own, zero) = (Linear::atom(variable), terms.int(0));
            match terms.variable(terms.as_var(variable).expect("it is a variable").1).sort {
                Sort::Int => forms.extend([own.clone().offset(1), own.negated().offset(1)]),
                Sort::Range { lo, hi } => forms.extend([own.clone().offset(-IBig::from(lo)), own.negated().offset(hi)]),
                Sort::BitVec(width) => {
                    let sign = terms.bits(width, IBig::ONE << (width as usize - 1));
                    let signed = terms.apply(Op::BvXor, &[variable, sign]);
                    words.extend([variable, signed].into_iter().flat_map(|it| [it, terms.apply(Op::BvNot, &[it])]));
                }
                Sort::Bool => tests.push(variable),
                _ => {}
            }
            tests.extend((*terms.sort(variable) == Sort::Int).then(|| terms.less(zero, variable)));
        }
        let (forms, tests) = (forms.into_iter().unique().collect(), tests.into_iter().unique().collect());
        Candidates { hinted: subject.hinted(model, terms), forms, words, tests }
    }

    /// Each measure in turn rises in no sample that is left, and of the simplest such falls in the most.
    pub fn fit(&self, terms: &mut Terms, samples: &mut [Sample], banned: &[TermId]) -> Option<Vec<TermId>> {
        let (mut left, mut measures) = (samples.iter_mut().collect_vec(), Vec::new());
        while !left.is_empty() {
            let best = (0..4).find_map(|tier| {
                let candidates = self.tier(terms, tier, &mut left).into_iter().filter(|it| !banned.contains(it));
                let scored = candidates.filter_map(|it| Some((it, falls(terms, it, &mut left)?)));
                scored.min_by_key(|(_, falls)| std::cmp::Reverse(*falls)).map(|(measure, _)| measure)
            })?;
            left.retain_mut(|sample| change(terms, best, sample) != Some(Ordering::Less));
            measures.push(best);
        }
        Some(measures)
    }

    /// Hints, then single forms, then sums of two, and last those that count only while a test holds.
    fn tier(&self, terms: &mut Terms, tier: usize, samples: &mut [&mut Sample]) -> Vec<TermId> {
        let mut moves = |form: &&Linear| samples.iter_mut().any(|[a, b]| form.value(terms, a) != form.value(terms, b));
        let moving = self.forms.iter().filter(&mut moves).collect_vec();
        let few = &moving[..moving.len().min(MAX_COMBINED)];
        match tier {
            0 => self.hinted.clone(),
            1 => moving.iter().map(|form| clamped(terms, form)).chain(self.words.iter().copied()).collect(),
            2 => {
                let weights = [(1, 1), (1, 2), (2, 1)].into_iter().cartesian_product(few.iter().array_combinations());
                weights.map(|((p, q), [a, b])| clamped(terms, &a.times(&p.into()).plus(&q.into(), b))).collect()
            }
            _ => {
                let (zero, one) = (terms.int(0), terms.int(1));
                let measures = [one].into_iter().chain(few.iter().map(|form| clamped(terms, form))).collect_vec();
                let tests = self.tests.iter().take(4 * MAX_COMBINED).cartesian_product(measures);
                tests.flat_map(|(test, it)| [terms.ite(*test, it, zero), terms.ite(*test, zero, it)]).collect()
            }
        }
    }
}

fn clamped(terms: &mut Terms, form: &Linear) -> TermId {
    let (value, zero) = (form.term(terms), terms.int(0));
    let is_positive = terms.less(zero, value);
    terms.ite(is_positive, value, zero)
}

/// In how many samples it falls, unless that is none or it rises in one.
fn falls(terms: &Terms, measure: TermId, samples: &mut [&mut Sample]) -> Option<usize> {
    let mut changes = samples.iter_mut().map(|sample| change(terms, measure, sample).filter(|it| it.is_le()));
    changes.try_fold(0, |count, change| Some(count + usize::from(change?.is_lt()))).filter(|count| *count > 0)
}

/// A fall from below zero does not count.
fn change(terms: &Terms, measure: TermId, [before, after]: &mut Sample) -> Option<Ordering> {
    let (before, after) = (before.value(terms, measure).ok()?, after.value(terms, measure).ok()?);
    let is_spent = matches!(&before, Value::Int(number) if *number < IBig::ZERO);
    Some(after.cmp(&before).max(if is_spent { Ordering::Equal } else { Ordering::Less }))
}
