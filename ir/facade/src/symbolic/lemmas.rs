//! Adds to a formula the instances of lemmas that speak of its own terms.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use tribunal_logic::reduction::Reduction;

use super::normal::normal_form;
use crate::{Op, Sort, TermId, Terms};

const MAX_MATCHES: usize = 32;
const MAX_MATCHING_STEPS: usize = 1000;

type Match = BTreeMap<TermId, TermId>;

pub fn cite_instances(terms: &mut Terms, reduction: &mut Reduction, lemmas: &[TermId]) {
    if lemmas.is_empty() {
        return;
    }
    let formula = reduction.formula();
    let everything = terms.subterms(lemmas.iter().copied().chain([formula]));
    let binders: FxHashSet<_> = everything.iter().filter_map(|part| terms.op(*part).binder()).collect();
    let mut open = FxHashSet::default();
    for &part in &everything {
        let is_bound = terms.as_var(part).is_some_and(|(_, var)| binders.contains(&var));
        if is_bound || terms.operands(part).iter().any(|operand| open.contains(operand)) {
            open.insert(part);
        }
    }
    let closed = |root| Vec::from_iter(terms.subterms([root]).into_iter().filter(|part| !open.contains(part)));
    let subjects = closed(formula);
    let found: Vec<Vec<Match>> = lemmas.iter().map(|lemma| matches(terms, &closed(*lemma), &subjects)).collect();
    for (lemma, matches) in lemmas.iter().zip(found) {
        matches
            .into_iter()
            .for_each(|values| reduction.cite(terms, *lemma, &Vec::from_iter(values), Some(normal_form)));
    }
}

/// Values for a lemma's variables under which some of its parts occur among the subjects.
fn matches(terms: &Terms, parts: &[TermId], subjects: &[TermId]) -> Vec<Match> {
    let variables = parts.iter().filter(|part| terms.as_var(**part).is_some()).count();
    let is_pattern = |part: &&TermId| {
        let is_connective = terms.operands(**part).iter().all(|operand| *terms.sort(*operand) == Sort::Bool);
        !is_connective
    };
    let (mut partial, mut complete) = (BTreeSet::from([Match::new()]), BTreeSet::new());
    // Larger parts come first, and bind the most.
    for pattern in parts.iter().rev().filter(is_pattern) {
        for known in partial.clone() {
            let alike = subjects.iter().filter(|subject| terms.op(**subject) == terms.op(*pattern));
            for values in alike.flat_map(|subject| unify(terms, *pattern, *subject, &known)) {
                let kept = if values.len() == variables { &mut complete } else { &mut partial };
                if kept.len() < MAX_MATCHES {
                    kept.insert(values);
                }
            }
        }
    }
    if variables == 0 { vec![Match::new()] } else { complete.into_iter().collect() }
}

fn unify(terms: &Terms, pattern: TermId, subject: TermId, known: &Match) -> Vec<Match> {
    let (mut attempts, mut found) = (vec![(known.clone(), vec![(pattern, subject)])], Vec::new());
    for _ in 0..MAX_MATCHING_STEPS {
        let Some((mut values, mut pending)) = attempts.pop() else { break };
        let Some((pattern, subject)) = pending.pop() else {
            found.push(values);
            continue;
        };
        let (op, ours, theirs) = (terms.op(pattern), terms.operands(pattern), terms.operands(subject));
        if terms.sort(pattern) != terms.sort(subject) {
            continue;
        }
        if terms.as_var(pattern).is_some() {
            if *values.entry(pattern).or_insert(subject) == subject {
                attempts.push((values, pending));
            }
        } else if op == terms.op(subject) && ours.len() == theirs.len() {
            if matches!(op, Op::Eq | Op::Add | Op::Mul | Op::BvAdd | Op::BvMul | Op::BvAnd | Op::BvOr | Op::BvXor) {
                let crossed = ours.iter().copied().zip(theirs.iter().rev().copied());
                attempts.push((values.clone(), pending.iter().copied().chain(crossed).collect()));
            }
            pending.extend(ours.iter().copied().zip(theirs.iter().copied()));
            attempts.push((values, pending));
        }
    }
    found
}
