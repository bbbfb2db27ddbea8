//! Takes the arrays out of a formula over words. Whether two cells are one becomes a test of the gap between their
//! bases against a constant, so that all the cells of two buffers share one subtraction.

use std::collections::BTreeMap;

use dashu_int::IBig;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_logic::linear::Linear;
use tribunal_logic::reduction::Reduction;
use tribunal_logic::step::fresh;
use tribunal_logic::words::width;

use super::forms::hide;
use super::normal::{linear_form, sum_term};
use crate::{Op, TermId, Terms};

const MAX_LEMMAS: usize = 3000;
const MAX_RUNGS: usize = 64;
/// More reads than this from one base are a run.
pub const WORD_CELLS: usize = 8;

struct Eliminator<'e> {
    terms: &'e mut Terms,
    reduction: &'e mut Reduction,
    lemmas: usize,
    /// The gaps that are tested so far, in both directions.
    gaps: FxHashSet<BTreeMap<TermId, IBig>>,
}

/// Of a memory. A table of addresses is better left to the solver, since its indices are compared as they are.
fn is_read(terms: &Terms, term: TermId) -> bool {
    *terms.op(term) == Op::Select && (1..width(terms, terms.operands(term)[1])).contains(&width(terms, term))
}

/// The result may have more models. `None` if it would be too large.
pub fn eliminate(terms: &mut Terms, reduction: &mut Reduction) -> Option<()> {
    reduction.rewrite(terms, &[], linear_form);
    let mut pending =
        terms.subterms([reduction.formula()]).into_iter().filter(|part| is_read(terms, *part)).collect_vec();
    let (mut seen, mut groups) = (FxHashSet::default(), BTreeMap::<TermId, BTreeMap<_, Vec<_>>>::new());
    let mut eliminator = Eliminator { terms, reduction, lemmas: 0, gaps: FxHashSet::default() };
    while let Some(read) = pending.pop() {
        let terms = &*eliminator.terms;
        if !is_read(terms, read) || !seen.insert(read) {
            continue;
        }
        let (array, index) = (terms.operands(read)[0], terms.operands(read)[1]);
        let sum = Linear::of(terms, &[(index, IBig::ONE)]);
        match eliminator.look_through(array, index)? {
            earlier if earlier.is_empty() => {
                groups.entry(array).or_default().entry(sum.parts).or_default().push((sum.constant, index))
            }
            earlier => pending.extend(earlier.into_iter().map(|array| eliminator.terms.select(array, index))),
        }
    }
    for (array, groups) in &groups {
        groups.values().array_combinations().try_for_each(|[a, b]| eliminator.relate(*array, a, b))?;
    }
    eliminator.climb()?;
    let reads = terms.subterms([reduction.formula()]).into_iter().filter(|part| is_read(terms, *part)).collect_vec();
    hide(terms, reduction, &reads);
    Some(())
}

impl Eliminator<'_> {
    /// The same variable each time, so that a lemma is proved once.
    fn variable(&mut self, name: &str, like: TermId) -> TermId {
        let (name, sort) = (format!("lemma {name}"), self.terms.sort(like).clone());
        let known =
            self.terms.variables().iter().find(|(_, it)| it.name == name && it.sort == sort).map(|(var, _)| var);
        match known {
            Some(var) => self.terms.var(var),
            None => fresh(self.terms, &name, sort),
        }
    }

    fn cite(&mut self, lemma: TermId, values: &[(TermId, TermId)]) -> Option<()> {
        self.reduction.cite(self.terms, lemma, values, Some(linear_form));
        self.lemmas += 1;
        (self.lemmas <= MAX_LEMMAS).then_some(())
    }

    /// For use in a lemma: two addresses, the test for their being equal, and the values that make them these two.
    fn pair(&mut self, first: TermId, second: TermId) -> ([TermId; 3], Vec<(TermId, TermId)>) {
        let mut gap = Linear::difference(self.terms, second, first);
        self.gaps.extend([gap.parts.clone(), Linear::difference(self.terms, first, second).parts]);
        let is_forward = gap.parts.values().next().is_none_or(|factor| *factor > IBig::ZERO);
        if !is_forward {
            gap = Linear::difference(self.terms, first, second);
        }
        let zero_at = Linear {
            parts: BTreeMap::new(),
            constant: -std::mem::replace(&mut gap.constant, IBig::ZERO),
            ..gap.clone()
        };
        let [base, varying, constant] = ["base", "gap", "constant"].map(|name| self.variable(name, first));
        let terms = &mut *self.terms;
        let distance = terms.apply(Op::BvSub, &[varying, constant]);
        let other = terms.apply(if is_forward { Op::BvAdd } else { Op::BvSub }, &[base, distance]);
        let values = vec![(base, first), (varying, sum_term(&gap, terms)), (constant, sum_term(&zero_at, terms))];
        ([base, other, terms.equal(varying, constant)], values)
    }

    /// Where `x + 0`, `x + 1` and so on are compared with one bound, ties each comparison to the next by the tests of their gap.
    fn climb(&mut self) -> Option<()> {
        let mut ladders = BTreeMap::<_, Vec<IBig>>::new();
        for part in self.terms.subterms([self.reduction.formula()]) {
            let (Op::BvUlt | Op::BvUle, &[a, b]) = (self.terms.op(part), self.terms.operands(part)) else { continue };
            for (moving, bound) in
                [(a, b), (b, a)].into_iter().filter(|_| self.gaps.contains(&Linear::difference(self.terms, a, b).parts))
            {
                let sum = Linear::of(self.terms, &[(moving, IBig::ONE)]);
                ladders.entry((sum.parts, bound)).or_default().push(sum.constant);
            }
        }
        for ((parts, bound), rungs) in ladders {
            let (least, most) = rungs.into_iter().minmax().into_option()?;
            for rung in 0..usize::try_from(most - &least)
                .ok()
                .filter(|count| (2..=MAX_RUNGS).contains(count))
                .map_or(0, |it| it + 1)
            {
                let sum =
                    Linear { sort: self.terms.sort(bound).clone(), parts: parts.clone(), constant: &least + rung };
                let moving = sum_term(&sum, self.terms);
                let ([x, y, are_equal], values) = self.pair(moving, bound);
                let terms = &mut *self.terms;
                let one = terms.bits(width(terms, x), 1);
                let next = terms.apply(Op::BvAdd, &[x, one]);
                let [is_below, is_within, next_is_within] =
                    [(Op::BvUlt, x), (Op::BvUle, x), (Op::BvUle, next)].map(|(op, it)| terms.apply(op, &[it, y]));
                let (either, both) = (terms.or([is_below, are_equal]), terms.and([is_below, are_equal]));
                let facts = [terms.equal(is_within, either), terms.not(both), terms.implies(is_below, next_is_within)];
                let lemma = terms.and(facts);
                self.cite(lemma, &values)?;
            }
        }
        Some(())
    }

    /// Says what a read of a write or of a choice gives, and returns the arrays that this reads in turn.
    fn look_through(&mut self, array: TermId, index: TermId) -> Option<Vec<TermId>> {
        match (self.terms.op(array).clone(), &self.terms.operands(array).to_vec()[..]) {
            (Op::Store, &[earlier, address, value]) => {
                let ([written, read, is_there], mut values) = self.pair(address, index);
                let [old, new] = [self.variable("array", earlier), self.variable("value", value)];
                let is_hit = Linear::difference(self.terms, address, index).as_constant().is_some_and(IBig::is_zero);
                let terms = &mut *self.terms;
                let changed = terms.store(old, written, new);
                let (now, before) = (terms.select(changed, read), terms.select(old, read));
                let cases = terms.ite(is_there, new, before);
                let lemma = terms.equal(now, cases);
                values.extend([(old, earlier), (new, value)]);
                self.cite(lemma, &values)?;
                Some(if is_hit { Vec::new() } else { vec![earlier] })
            }
            (Op::Ite, &[condition, then, otherwise]) => {
                let named = [("condition", condition), ("array", then), ("other", otherwise), ("base", index)];
                let values = named.map(|(name, value)| (self.variable(name, value), value));
                let ([is_first, first, second, cell], terms) = (values.map(|(variable, _)| variable), &mut *self.terms);
                let either = terms.ite(is_first, first, second);
                let [now, first, second] = [either, first, second].map(|array| terms.select(array, cell));
                let cases = terms.ite(is_first, first, second);
                let lemma = terms.equal(now, cases);
                self.cite(lemma, &values)?;
                Some(vec![then, otherwise])
            }
            _ => Some(Vec::new()),
        }
    }

    /// Says that reads from two bases agree where they meet. Two words are taken to meet only as a whole, and two runs,
    /// or cells of unrelated buffers, not at all.
    fn relate(&mut self, array: TermId, first: &[(IBig, TermId)], second: &[(IBig, TermId)]) -> Option<()> {
        let gap = Linear::difference(self.terms, first[0].1, second[0].1).parts;
        if gap.len() > 2 && !self.gaps.contains(&gap) {
            return Some(());
        }
        let (shorter, any) = (first.len().min(second.len()), self.variable("array", array));
        let are_words = shorter > 1 && first.len() == second.len();
        let [first, second] =
            [first, second].map(|reads| reads.iter().sorted().map(|(_, index)| *index).enumerate().collect_vec());
        for ((i, a), (j, b)) in first.into_iter().cartesian_product(second).filter(|_| shorter <= WORD_CELLS) {
            if are_words && i % 4 != j % 4 {
                continue;
            }
            let ([one, other, is_same], mut values) = self.pair(a, b);
            let [one, other] = [one, other].map(|index| self.terms.select(any, index));
            let agree = self.terms.equal(one, other);
            let lemma = self.terms.implies(is_same, agree);
            values.push((any, array));
            self.cite(lemma, &values)?;
        }
        Some(())
    }
}
