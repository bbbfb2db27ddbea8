//! Interpolation by Farkas' lemma, with the multipliers found by a linear-real query.

use std::collections::BTreeMap;

use itertools::Itertools;
use tribunal_ir::solver::{Answer, Solver, SolverError};
use tribunal_ir::{IBig, Op, RBig, Sort, TermId, Terms, Value};

use crate::{Constraint, Linear, Relation, fresh_variable, gcd};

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
        let own = inequalities(terms, cube);
        let others = cube.iter().copied().filter(|literal| inequalities(terms, &[*literal]).is_empty()).collect_vec();
        // Each sum, with the regions that it excludes.
        let mut sums: Vec<(TermId, Vec<Vec<Linear>>)> = Vec::new();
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
                if let Some(better) = self.separate(terms, &own, &both)? {
                    (*sum, *excluded) = (better, both);
                    continue;
                }
            }
            let regions = vec![region];
            let Some(sum) = self.separate(terms, &own, &regions)? else { break };
            sums.push((sum, regions));
        }
        Ok(cube.to_vec())
    }

    /// A sum of the `own` inequalities that contradicts each of the regions over the reals.
    fn separate(
        &mut self,
        terms: &mut Terms,
        own: &[Linear],
        regions: &[Vec<Linear>],
    ) -> Result<Option<TermId>, SolverError> {
        let needed = own.len() + regions.iter().map(Vec::len).sum::<usize>();
        while self.multipliers.len() < needed {
            self.multipliers.push(fresh_variable(terms, "multiplier", Sort::Real));
        }
        let zero = real(terms, &IBig::ZERO);
        let mut conditions = self.multipliers[..needed].iter().map(|factor| terms.at_most(zero, *factor)).collect_vec();
        let (shared, mut unused) = self.multipliers.split_at(own.len());
        for region in regions {
            conditions.push(contradiction(terms, own.iter().zip(shared).chain(region.iter().zip(unused))));
            unused = &unused[region.len()..];
        }
        let query = terms.and(conditions);
        self.queries += 1;
        self.solver.push()?;
        self.solver.assert(terms, query)?;
        let solved = self.solver.check(terms, &[])? == Answer::Sat;
        let values = solved.then(|| self.solver.values(terms, shared)).transpose()?;
        self.solver.pop()?;
        Ok(values.map(|values| Constraint::at_most_zero(weighted_sum(own, &values)).term(terms)))
    }
}

/// The forms that the cube's linear literals say are at most zero.
fn inequalities(terms: &Terms, cube: &[TermId]) -> Vec<Linear> {
    let constraints = cube.iter().filter_map(|literal| Constraint::of(terms, *literal));
    let forms = constraints.flat_map(|Constraint { form, relation }| match relation {
        Relation::AtMostZero => vec![form],
        Relation::Zero => vec![form.negated(), form],
        Relation::MultipleOf(_) => Vec::new(),
    });
    forms.collect()
}

fn real(terms: &mut Terms, value: &IBig) -> TermId {
    terms.constant(Value::Real(RBig::from(value.clone())))
}

/// Says that the forms, times their multipliers, add up to a positive constant.
fn contradiction<'a>(terms: &mut Terms, rows: impl Iterator<Item = (&'a Linear, &'a TermId)>) -> TermId {
    let zero = real(terms, &IBig::ZERO);
    let mut columns: BTreeMap<Option<TermId>, Vec<TermId>> = BTreeMap::from([(None, vec![zero])]);
    for (form, &multiplier) in rows {
        for (atom, weight) in
            form.parts().iter().map(|(atom, weight)| (Some(*atom), weight)).chain([(None, &form.constant)])
        {
            let weight = real(terms, weight);
            columns.entry(atom).or_default().push(terms.apply(Op::Mul, &[weight, multiplier]));
        }
    }
    let one = real(terms, &IBig::ONE);
    let conditions = columns.into_iter().map(|(atom, column)| {
        let total = terms.sum(column);
        if atom.is_some() { terms.equal(total, zero) } else { terms.at_most(one, total) }
    });
    let conditions = conditions.collect_vec();
    terms.and(conditions)
}

fn weighted_sum(forms: &[Linear], multipliers: &[Value]) -> Linear {
    let (mut sum, mut scale) = (Linear::default(), IBig::ONE);
    for (form, multiplier) in forms.iter().zip(multipliers) {
        if let Value::Real(multiplier) = multiplier {
            let denominator = IBig::from(multiplier.denominator().clone());
            let missing = &denominator / gcd(&scale, &denominator);
            scale *= &missing;
            sum = sum.times(&missing).plus(&(multiplier.numerator() * &scale / denominator), form);
        }
    }
    sum
}
