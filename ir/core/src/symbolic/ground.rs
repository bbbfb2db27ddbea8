//! Takes the quantifiers out of a formula. Each becomes a flag, which has a witness where it is
//! false and implies instances where it is true. Any choice of instances is sound.

use std::collections::{BTreeMap, BTreeSet};

use dashu_int::IBig;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::forms::fresh;
use super::normal::{Linear, is_number, number, substitute};
use crate::{Op, Rewriter, Sort, TermId, Terms, VarId};

const ROUNDS: usize = 3;
const MAX_INSTANCES: usize = 400;
/// A quantifier over at most this many constants gets them all.
const SHORT_RANGE: usize = 64;
const TRUE_MATTERS: u8 = 1;
const FALSE_MATTERS: u8 = 2;

#[derive(Default)]
struct Grounder {
    flags: Rewriter,
    /// For each quantifier, its flag and the truth values that were provided for.
    known: BTreeMap<TermId, (TermId, u8)>,
    tried: FxHashSet<(TermId, TermId)>,
    witnesses: Vec<TermId>,
    parts: Vec<TermId>,
    is_instantiated: bool,
}

/// A formula that is satisfiable if this one is, and whether the converse is in doubt.
pub fn ground(terms: &mut Terms, formula: TermId) -> (TermId, bool) {
    let mut grounder = Grounder::default();
    grounder.add(terms, vec![formula]);
    for round in 0..ROUNDS {
        let instances = grounder.instances(terms, round);
        if instances.is_empty() {
            break;
        }
        grounder.add(terms, instances);
    }
    (terms.and(grounder.parts), grounder.is_instantiated)
}

pub fn binder(terms: &Terms, term: TermId) -> Option<VarId> {
    if let Op::Forall(var) | Op::ForallIn(var) = terms.op(term) { Some(*var) } else { None }
}

/// The quantifiers that are inside no other, with the truth values that can help the formula.
fn outer_quantifiers(terms: &Terms, formula: TermId) -> Vec<(TermId, u8)> {
    let (mut matters, mut found) = (FxHashMap::from_iter([(formula, TRUE_MATTERS)]), Vec::new());
    for term in terms.subterms([formula]).into_iter().rev() {
        let Some(&own) = matters.get(&term) else { continue };
        if binder(terms, term).is_some() {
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

/// What the quantifier says of one value. `None` if an inner quantifier binds its variable again.
fn instance(terms: &mut Terms, quantifier: TermId, value: TermId) -> Option<TermId> {
    let (var, operands) = (binder(terms, quantifier)?, terms.operands(quantifier).to_vec());
    let body = *operands.last()?;
    if terms.subterms([body]).iter().any(|part| binder(terms, *part) == Some(var)) {
        return None;
    }
    let bound = terms.var(var);
    let body = substitute(terms, body, [(bound, value)]);
    let &[lo, hi, _] = &operands[..] else { return Some(body) };
    let (at_most, less) = if *terms.sort(lo) == Sort::Int { (Op::Le, Op::Lt) } else { (Op::BvUle, Op::BvUlt) };
    let limits = [terms.apply(at_most, &[lo, value]), terms.apply(less, &[value, hi])];
    let inside = terms.and(limits);
    let inside = substitute(terms, inside, []);
    Some(terms.implies(inside, body))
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

impl Grounder {
    fn add(&mut self, terms: &mut Terms, formulas: Vec<TermId>) {
        let mut pending = vec![terms.and(formulas)];
        while let Some(formula) = pending.pop() {
            for (quantifier, matters) in outer_quantifiers(terms, formula) {
                let (flag, provided) = self.known.entry(quantifier).or_insert_with(|| (fresh(terms, Sort::Bool), 0));
                let (flag, needs_witness) = (*flag, matters & !*provided & FALSE_MATTERS != 0);
                *provided |= matters;
                self.flags.set(quantifier, flag);
                self.is_instantiated |= matters & TRUE_MATTERS != 0;
                if needs_witness {
                    match self.telling_instances(terms, quantifier) {
                        Some(body) => pending.push(terms.implies(body, flag)),
                        None => self.is_instantiated = true,
                    }
                }
            }
            self.parts.push(self.flags.substitute(terms, formula));
        }
    }

    /// Instances that, for the right value of a new witness, all hold only if the quantifier does.
    fn telling_instances(&mut self, terms: &mut Terms, quantifier: TermId) -> Option<TermId> {
        if let Some(values) = short_range(terms, quantifier) {
            let instances: Option<Vec<TermId>> =
                values.into_iter().map(|value| instance(terms, quantifier, value)).collect();
            return Some(terms.and(instances?));
        }
        let sort = terms.variable(binder(terms, quantifier)?).sort.carrier();
        let witness = fresh(terms, sort);
        self.witnesses.push(witness);
        instance(terms, quantifier, witness)
    }

    fn instances(&mut self, terms: &mut Terms, round: usize) -> Vec<TermId> {
        let assumed = self.known.iter().filter(|(_, (_, matters))| matters & TRUE_MATTERS != 0);
        let assumed: Vec<(TermId, TermId)> = assumed.map(|(quantifier, (flag, _))| (*quantifier, *flag)).collect();
        let ground_reads = if assumed.is_empty() { Vec::new() } else { reads(terms, &self.parts) };
        let mut instances = Vec::new();
        for (quantifier, flag) in assumed {
            for value in self.candidates(terms, quantifier, &ground_reads, round) {
                if self.tried.len() < MAX_INSTANCES && self.tried.insert((quantifier, value)) {
                    instances.extend(instance(terms, quantifier, value).map(|body| terms.implies(flag, body)));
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
        let var = binder(terms, quantifier).expect("it is a quantifier");
        let (bound, sort) = (terms.var(var), terms.variable(var).sort.carrier());
        let binders: Vec<VarId> = terms.subterms([quantifier]).iter().filter_map(|part| binder(terms, *part)).collect();
        let (mut values, mut has_trigger) = (IndexSet::new(), false);
        for (arrays, index) in reads(terms, &[quantifier]) {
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
                let value = offset.term(terms);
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
