//! Takes the quantifiers out of a formula. Each becomes a flag, which has a witness where it is
//! false and implies instances where it is true. Any choice of instances is sound.

use std::collections::{BTreeMap, BTreeSet};

use dashu_int::IBig;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_logic::linear::{Linear, number};
use tribunal_logic::reduction::{Reduction, instance};
use tribunal_logic::step::fresh;

use super::forms::hide;
use super::normal::{is_number, normal_form, substitute, sum_term};
use super::reads::WORD_CELLS;
use crate::{Op, Rewriter, Sort, TermId, Terms, VarId};

const MAX_INSTANCES: usize = 400;
/// A quantifier over at most this many constants gets them all.
const SHORT_RANGE: usize = 64;
pub const TRUE_MATTERS: u8 = 1;
pub const FALSE_MATTERS: u8 = 2;

/// Which reads of the formula suggest instances. Each takes one round more than the last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// As the next, but none of a run of reads from one base.
    Sparse,
    /// Those that have the base of a read in the quantifier.
    Dense,
    Full,
}

struct Grounder<'r> {
    effort: Effort,
    reduction: &'r mut Reduction,
    flags: Rewriter,
    /// For each quantifier, the truth values that were provided for.
    known: BTreeMap<TermId, u8>,
    tried: FxHashSet<(TermId, TermId)>,
    witnesses: Vec<TermId>,
    /// What the formula says outside its quantifiers.
    parts: Vec<TermId>,
    is_instantiated: bool,
}

/// Says whether the result may have more models.
pub fn ground(terms: &mut Terms, reduction: &mut Reduction, effort: Effort) -> bool {
    let (formula, (flags, known, tried, witnesses, parts)) = (reduction.formula(), Default::default());
    let mut grounder = Grounder { effort, reduction, flags, known, tried, witnesses, parts, is_instantiated: false };
    grounder.add(terms, vec![formula]);
    for round in 0..=effort as usize {
        let instances = grounder.instances(terms, round);
        if instances.is_empty() {
            break;
        }
        grounder.add(terms, instances);
    }
    if !grounder.known.is_empty() {
        hide(terms, grounder.reduction, &Vec::from_iter(grounder.known.into_keys()));
    }
    grounder.is_instantiated
}

/// The quantifiers that are inside no other, with the truth values that can help the formula.
pub fn outer_quantifiers(terms: &Terms, formula: TermId) -> Vec<(TermId, u8)> {
    let (mut matters, mut found) = (FxHashMap::from_iter([(formula, TRUE_MATTERS)]), Vec::new());
    for term in terms.subterms([formula]).into_iter().rev() {
        let Some(&own) = matters.get(&term) else { continue };
        if terms.op(term).binder().is_some() {
            found.push((term, own));
            continue;
        }
        for (position, operand) in terms.operands(term).iter().enumerate() {
            *matters.entry(*operand).or_default() |= match terms.op(term) {
                Op::Not => (own & TRUE_MATTERS) << 1 | own >> 1,
                Op::And | Op::Or => own,
                Op::Ite if position > 0 => own,
                _ => TRUE_MATTERS | FALSE_MATTERS,
            };
        }
    }
    found
}

/// The arrays that this one is made from by writes and cases.
fn origins(terms: &Terms, array: TermId) -> BTreeSet<TermId> {
    let (mut found, mut seen, mut pending) = (BTreeSet::new(), FxHashSet::default(), vec![array]);
    while let Some(array) = pending.pop() {
        match terms.op(array) {
            _ if !seen.insert(array) => {}
            Op::Store => pending.push(terms.operands(array)[0]),
            Op::Ite => pending.extend(&terms.operands(array)[1..]),
            _ => drop(found.insert(array)),
        }
    }
    found
}

fn reads(terms: &Terms, roots: &[TermId]) -> Vec<(BTreeSet<TermId>, TermId)> {
    let selects = terms.subterms(roots.iter().copied()).into_iter().filter(|term| *terms.op(*term) == Op::Select);
    selects.map(|select| (origins(terms, terms.operands(select)[0]), terms.operands(select)[1])).collect()
}

impl Grounder<'_> {
    /// Looks for quantifiers in formulas that may have to hold.
    fn add(&mut self, terms: &mut Terms, mut pending: Vec<TermId>) {
        while let Some(formula) = pending.pop() {
            for (quantifier, matters) in outer_quantifiers(terms, formula) {
                let provided = self.known.entry(quantifier).or_insert_with(|| {
                    self.flags.set(quantifier, fresh(terms, "flag", Sort::Bool));
                    0
                });
                let needs_witness = matters & !*provided & FALSE_MATTERS != 0;
                *provided |= matters;
                self.is_instantiated |= matters & TRUE_MATTERS != 0;
                if needs_witness {
                    match self.telling_instances(terms, quantifier) {
                        Some(body) => pending.push(terms.not(body)),
                        None => self.is_instantiated = true,
                    }
                }
            }
            self.parts.push(self.flags.substitute(terms, formula));
        }
    }

    /// Adds instances that, for the right value of a new witness, all hold only if the quantifier does.
    fn telling_instances(&mut self, terms: &mut Terms, quantifier: TermId) -> Option<TermId> {
        if let Some(values) = short_range(terms, quantifier) {
            let all: Vec<_> =
                values.into_iter().map(|value| instance(terms, quantifier, value)).collect::<Option<_>>()?;
            let all = terms.and(all);
            let lemma = terms.implies(all, quantifier);
            self.reduction.cite(terms, lemma, &[], Some(normal_form));
            return Some(substitute(terms, all, []));
        }
        let (body, witness) = self.reduction.instantiate(terms, quantifier, None, normal_form)?;
        self.witnesses.push(witness);
        Some(body)
    }

    fn instances(&mut self, terms: &mut Terms, round: usize) -> Vec<TermId> {
        let assumed = self.known.iter().filter(|(_, matters)| *matters & TRUE_MATTERS != 0);
        let assumed = Vec::from_iter(assumed.map(|(quantifier, _)| *quantifier));
        let mut ground_reads = if assumed.is_empty() { Vec::new() } else { reads(terms, &self.parts) };
        if self.effort == Effort::Sparse {
            let base = |cell: TermId| Linear::of(terms, &[(cell, IBig::ONE)]).parts;
            let sizes = ground_reads.iter().map(|(_, cell)| *cell).unique().counts_by(base);
            ground_reads.retain(|(_, cell)| sizes[&base(*cell)] <= WORD_CELLS);
        }
        let mut instances = Vec::new();
        for quantifier in assumed {
            for value in self.candidates(terms, quantifier, &ground_reads, round) {
                if self.tried.len() < MAX_INSTANCES && self.tried.insert((quantifier, value)) {
                    instances
                        .extend(self.reduction.instantiate(terms, quantifier, Some(value), normal_form).map(|it| it.0));
                }
            }
        }
        instances
    }

    /// The values that make the body read a cell which the formula reads.
    fn candidates(
        &self,
        terms: &mut Terms,
        quantifier: TermId,
        ground_reads: &[(BTreeSet<TermId>, TermId)],
        round: usize,
    ) -> IndexSet<TermId> {
        let var = terms.op(quantifier).binder().expect("it is a quantifier");
        let (bound, sort) = (terms.var(var), terms.variable(var).sort.carrier());
        let binders: Vec<VarId> =
            terms.subterms([quantifier]).iter().filter_map(|part| terms.op(*part).binder()).collect();
        let (mut values, mut has_trigger) = (IndexSet::new(), false);
        let mut triggers = reads(terms, &[quantifier]);
        // Where it reads an array at `i` and at `i + 1`, the second would lead to ever more instances.
        let sum = |index: TermId| is_number(terms.sort(index)).then(|| Linear::of(terms, &[(index, IBig::ONE)]));
        let plain =
            triggers.iter().filter(|(_, index)| *index == bound).map(|(arrays, _)| arrays.clone()).collect_vec();
        let is_neighbour = |index| index != bound && sum(index).is_some_and(|it| it.parts.keys().eq([&bound]));
        triggers
            .retain(|(arrays, index)| self.effort == Effort::Full || !plain.contains(arrays) || !is_neighbour(*index));
        for (arrays, index) in triggers {
            if !is_number(&sort) || *terms.sort(index) != sort {
                continue;
            }
            let slope = Linear::of(terms, &[(index, IBig::ONE)]).parts.remove(&bound);
            let Some(slope) = slope else { continue };
            let matching = |(others, cell): &&(BTreeSet<TermId>, TermId)| {
                !arrays.is_disjoint(others) && *terms.sort(*cell) == sort
            };
            let cells: Vec<TermId> = ground_reads.iter().filter(matching).map(|(_, cell)| *cell).collect();
            for cell in cells {
                let mut offset =
                    Linear::of(terms, &[(cell, IBig::ONE), (index, IBig::NEG_ONE), (bound, slope.clone())]);
                if offset.parts.values().chain([&offset.constant]).any(|factor| !(factor % &slope).is_zero()) {
                    continue;
                }
                offset.parts.values_mut().chain([&mut offset.constant]).for_each(|factor| *factor /= &slope);
                if self.effort != Effort::Full
                    && offset.parts.len() > Linear::of(terms, &[(cell, IBig::ONE)]).parts.len()
                {
                    continue;
                }
                let value = sum_term(&offset, terms);
                if terms.reads([value]).iter().all(|(_, var)| !binders.contains(var)) {
                    values.insert(value);
                }
            }
            has_trigger |= (&slope * &slope).is_one();
        }
        // An instance that reads one array at two places would feed itself for ever.
        if round > 0 && self.tried.iter().filter(|(tried, _)| *tried == quantifier).count() > MAX_INSTANCES / 10 {
            values.clear();
        }
        if !has_trigger {
            values.extend(self.witnesses.iter().filter(|witness| *terms.sort(**witness) == sort));
            values.insert(terms.constant(sort.default_value()));
            values.extend(short_range(terms, quantifier).unwrap_or_default());
        }
        values
    }
}

fn short_range(terms: &mut Terms, quantifier: TermId) -> Option<Vec<TermId>> {
    let &[lo, hi, _] = terms.operands(quantifier) else { return None };
    let (first, sort) = (number(terms, lo)?, terms.sort(lo).clone());
    let count = usize::try_from(number(terms, hi)? - &first).ok().filter(|count| *count <= SHORT_RANGE)?;
    let member = |offset| match sort {
        Sort::BitVec(width) => terms.bits(width, &first + offset),
        _ => terms.int(&first + offset),
    };
    Some((0..count).map(member).collect())
}
