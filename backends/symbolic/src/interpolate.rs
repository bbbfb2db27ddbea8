//! Interpolation by Farkas' lemma, with the multipliers found by a linear-real query.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::solver::{Answer, Solver, SolverError};
use tribunal_ir::{IBig, Op, RBig, Sort, TermId, Terms, Value};

use crate::{Comparison, Constraint, Linear, Relation, Sign, gcd};

/// The most regions that one interpolant is fitted to.
const MAX_REGIONS: usize = 8;

/// Finds interpolants between a formula and a cube that contradicts it.
pub struct Interpolator<'s> {
    solver: Box<dyn Solver + 's>,
    multipliers: Vec<TermId>,
    queries: u64,
}

impl<'s> Interpolator<'s> {
    /// The solver must have nothing asserted.
    pub fn new(solver: Box<dyn Solver + 's>) -> Interpolator<'s> {
        Interpolator { solver, multipliers: Vec::new(), queries: 0 }
    }

    /// How many linear-real queries it has made.
    pub fn queries(&self) -> u64 {
        self.queries
    }

    /// A cube that follows from `cube` and still contradicts the formula, so that its negation is
    /// an interpolant. Its inequalities are sums of those in `cube`, and as few as were found to
    /// do. Where no sums do, it is `cube` itself.
    ///
    /// `owner` has the terms, and is lent to `overlap`, through which alone the formula is known.
    /// Given a cube, that returns `None` if the cube
    /// contradicts the formula, and otherwise a *region*: a cube that implies the formula, or its
    /// projection, and has a model in common with the given one.
    pub fn weaken<Owner: AsMut<Terms>, E: From<SolverError>>(
        &mut self,
        owner: &mut Owner,
        cube: &[TermId],
        mut overlap: impl FnMut(&mut Owner, &[TermId]) -> Result<Option<Vec<TermId>>, E>,
    ) -> Result<Vec<TermId>, E> {
        let terms = owner.as_mut();
        let sort = summed_sort(terms, cube);
        let inequalities = |terms: &Terms, cube: &[TermId]| inequalities(terms, cube, &sort);
        let own = inequalities(terms, cube);
        let others = cube.iter().copied().filter(|literal| inequalities(terms, &[*literal]).is_empty()).collect_vec();
        // Each sum, with the regions that it excludes.
        let mut sums: Vec<(TermId, Vec<Vec<Comparison>>)> = Vec::new();
        for _ in 0..=MAX_REGIONS {
            if sums.len() >= own.len() {
                break;
            }
            let weaker = others.iter().copied().chain(sums.iter().map(|(sum, _)| *sum)).collect_vec();
            let Some(region) = overlap(owner, &weaker)? else { return Ok(weaker) };
            let terms = owner.as_mut();
            let region = inequalities(terms, &region);
            if let Some((sum, excluded)) = sums.last_mut() {
                let both = [&excluded[..], std::slice::from_ref(&region)].concat();
                if let Some(better) = self.separate(terms, &sort, &own, &both)? {
                    (*sum, *excluded) = (better, both);
                    continue;
                }
            }
            let regions = vec![region];
            let Some(sum) = self.separate(terms, &sort, &own, &regions)? else { break };
            sums.push((sum, regions));
        }
        Ok(cube.to_vec())
    }

    /// A sum of the `own` inequalities that contradicts each of the regions over the reals.
    fn separate(
        &mut self,
        terms: &mut Terms,
        sort: &Sort,
        own: &[Comparison],
        regions: &[Vec<Comparison>],
    ) -> Result<Option<TermId>, SolverError> {
        let regions = regions.iter().map(|region| usable(own, region)).collect_vec();
        if regions.iter().any(Vec::is_empty) {
            return Ok(None);
        }
        let needed = own.len() + regions.iter().map(Vec::len).sum::<usize>();
        while self.multipliers.len() < needed {
            self.multipliers.push(fresh(terms, "multiplier", Sort::Real));
        }
        let zero = real(terms, &IBig::ZERO);
        let mut conditions = self.multipliers[..needed].iter().map(|factor| terms.at_most(zero, *factor)).collect_vec();
        let (shared, mut unused) = self.multipliers.split_at(own.len());
        for region in &regions {
            conditions.push(contradiction(terms, own.iter().zip(shared).chain(region.iter().copied().zip(unused))));
            unused = &unused[region.len()..];
        }
        let query = terms.and(conditions);
        self.queries += 1;
        self.solver.push()?;
        self.solver.assert(terms, query)?;
        let solved = self.solver.check(terms, &[])? == Answer::Sat;
        let values = solved.then(|| self.solver.values(terms, shared)).transpose()?;
        self.solver.pop()?;
        let sum = values.map(|values| weighted_sum(own, &values));
        Ok(sum.map(
            |sum| if *sort == Sort::Real { sum.term(terms) } else { Constraint::at_most_zero(sum.form).term(terms) },
        ))
    }
}

/// No sum has both integers and reals, so only the cube's more numerous inequalities are added up.
fn summed_sort(terms: &Terms, cube: &[TermId]) -> Sort {
    let sorts = [Sort::Real, Sort::Int].into_iter();
    sorts.max_by_key(|sort| inequalities(terms, cube, sort).len()).expect("there are two")
}

/// The cube's inequalities between numbers of one sort, an equation counting as two.
pub fn inequalities(terms: &Terms, cube: &[TermId], sort: &Sort) -> Vec<Comparison> {
    let over_integers = |literal| match Constraint::of(terms, literal)? {
        Constraint { form, relation: Relation::AtMostZero } => Some(Comparison::bound(form, false)),
        Constraint { form, relation: Relation::Zero } => Some(Comparison { form, sign: Sign::Zero }),
        Constraint { relation: Relation::MultipleOf(_), .. } => None,
    };
    let read =
        |literal: &TermId| if *sort == Sort::Real { Comparison::of(terms, *literal) } else { over_integers(*literal) };
    let bounds = cube.iter().filter_map(read).flat_map(|comparison| match comparison.sign {
        Sign::Zero => [comparison.form.negated(), comparison.form].map(|form| Comparison::bound(form, false)).into(),
        _ => vec![comparison],
    });
    bounds.collect()
}

/// The region's inequalities, less those with an atom that no other could cancel.
fn usable<'a>(own: &[Comparison], region: &'a [Comparison]) -> Vec<&'a Comparison> {
    let mut rows = region.iter().collect_vec();
    loop {
        let parts = own.iter().chain(rows.iter().copied()).flat_map(|row| row.form.parts());
        let signs: FxHashSet<_> = parts.map(|(atom, weight)| (*atom, *weight > IBig::ZERO)).collect();
        let before = rows.len();
        rows.retain(|row| row.form.parts().iter().all(|(atom, weight)| signs.contains(&(*atom, *weight < IBig::ZERO))));
        if rows.len() == before {
            return rows;
        }
    }
}

fn real(terms: &mut Terms, value: &IBig) -> TermId {
    terms.constant(Value::Real(RBig::from(value.clone())))
}

/// Says that the forms, times their multipliers, add up to a positive constant, or to zero if one is strict.
fn contradiction<'a>(terms: &mut Terms, rows: impl Iterator<Item = (&'a Comparison, &'a TermId)>) -> TermId {
    let zero = real(terms, &IBig::ZERO);
    let mut columns: BTreeMap<Option<TermId>, Vec<TermId>> = BTreeMap::from([(None, vec![zero])]);
    let mut strict = Vec::new();
    for (row @ Comparison { form, .. }, &multiplier) in rows {
        strict.extend(row.is_strict().then_some(multiplier));
        for (atom, weight) in
            form.parts().iter().map(|(atom, weight)| (Some(*atom), weight)).chain([(None, &form.constant)])
        {
            let weight = real(terms, weight);
            columns.entry(atom).or_default().push(terms.apply(Op::Mul, &[weight, multiplier]));
        }
    }
    let (one, mut conditions) = (real(terms, &IBig::ONE), Vec::new());
    for (atom, column) in columns {
        let total = terms.sum(column);
        if atom.is_some() {
            conditions.push(terms.equal(total, zero));
        } else {
            conditions.extend((!strict.is_empty()).then(|| terms.at_most(zero, total)));
            let margin = terms.sum(strict.iter().copied().chain([total]));
            conditions.push(terms.at_most(one, margin));
        }
    }
    terms.and(conditions)
}

fn weighted_sum(rows: &[Comparison], multipliers: &[Value]) -> Comparison {
    let (mut sum, mut scale, mut is_strict) = (Linear::default(), IBig::ONE, false);
    for (row, multiplier) in rows.iter().zip(multipliers) {
        if let Value::Real(multiplier) = multiplier {
            let denominator = IBig::from(multiplier.denominator().clone());
            let missing = &denominator / gcd(&scale, &denominator);
            scale *= &missing;
            sum = sum.times(&missing).plus(&(multiplier.numerator() * &scale / denominator), &row.form);
            is_strict |= row.is_strict() && !multiplier.is_zero();
        }
    }
    Comparison::bound(sum, is_strict)
}
