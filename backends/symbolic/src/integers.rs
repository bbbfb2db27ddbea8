//! Model-based elimination of one integer from linear constraints.

use itertools::Itertools;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::{EvalError, IBig, TermId, Terms};

use crate::linear::residue;
use crate::{Constraint, Linear, Relation, Valuation, gcd};

/// `weight * x` is at least, or at most, `limit`.
struct Bound {
    weight: IBig,
    limit: Linear,
    value: IBig,
}

/// Constraints without `x` that the model satisfies and that leave room for some `x`. It must
/// occur only as an atom of their forms.
pub(crate) fn eliminate(
    terms: &Terms,
    valuation: &mut Valuation,
    constraints: Vec<Constraint>,
    x: TermId,
) -> Result<Vec<Constraint>, EvalError> {
    let (mut free, tied): (Vec<_>, Vec<_>) = constraints.into_iter().partition(|c| c.form.weight(x).is_zero());
    let equations = tied.iter().filter(|constraint| constraint.relation == Relation::Zero);
    let resolvents = match equations.min_by_key(|equation| equation.form.weight(x).abs()) {
        Some(equation) => by_equation(&tied, &equation.form, x),
        None => by_bounds(terms, valuation, &tied, x)?,
    };
    free.extend(resolvents.iter().map(Constraint::reduced).filter(|constraint| !constraint.form.is_constant()));
    Ok(free)
}

/// Solves `equation = 0` for `x`.
fn by_equation(tied: &[Constraint], equation: &Linear, x: TermId) -> Vec<Constraint> {
    let equation = if equation.weight(x) < IBig::ZERO { equation.negated() } else { equation.clone() };
    let scale = equation.weight(x);
    let substituted = tied.iter().map(|Constraint { form, relation }| Constraint {
        form: form.times(&scale).plus(&-form.weight(x), &equation),
        relation: match relation {
            Relation::MultipleOf(modulus) => Relation::MultipleOf(modulus * &scale),
            other => other.clone(),
        },
    });
    substituted.chain([Constraint::multiple(equation.without(x), scale.clone())]).collect()
}

fn by_bounds(
    terms: &Terms,
    valuation: &mut Valuation,
    tied: &[Constraint],
    x: TermId,
) -> Result<Vec<Constraint>, EvalError> {
    let (mut lower, mut upper, mut period) = (Vec::new(), Vec::new(), IBig::ONE);
    for Constraint { form, relation } in tied {
        let (weight, rest) = (form.weight(x), form.without(x));
        if let Relation::MultipleOf(modulus) = relation {
            let own = modulus / gcd(modulus, &weight);
            period = &period * &own / gcd(&period, &own);
        } else {
            let (side, limit) = if weight < IBig::ZERO { (&mut lower, rest) } else { (&mut upper, rest.negated()) };
            side.push(Bound { weight: weight.abs(), value: limit.value(terms, valuation)?, limit });
        }
    }
    let actual = valuation.number(terms, x)?;
    let greatest = lower.iter().max_by(|a, b| (&a.value * &b.weight).cmp(&(&b.value * &a.weight)));
    let Some(greatest) = greatest.filter(|_| !upper.is_empty()) else {
        let periodic = tied.iter().filter(|constraint| constraint.relation != Relation::AtMostZero);
        return Ok(match &periodic.cloned().collect_vec()[..] {
            [Constraint { form, relation: Relation::MultipleOf(modulus) }] => {
                vec![Constraint::multiple(form.without(x), gcd(modulus, &form.weight(x)))]
            }
            several => by_equation(several, &Linear::atom(x).offset(-residue(&actual, &period)), x),
        });
    };
    if period.is_one() && upper.iter().all(|bound| gap(greatest, bound).1 >= IBig::ZERO) {
        let room = |low, high| Constraint::at_most_zero(gap(low, high).0.negated());
        if lower.len() == 1 || upper.len() == 1 {
            let pairs = lower.iter().cartesian_product(&upper).collect_vec();
            if pairs.iter().all(|(low, high)| gap(low, high).1 >= IBig::ZERO) {
                return Ok(pairs.into_iter().map(|(low, high)| room(low, high)).collect());
            }
        }
        let below = |other: &Bound| other.limit.times(&greatest.weight).plus(&-&other.weight, &greatest.limit);
        let order = lower.iter().map(|other| Constraint::at_most_zero(below(other)));
        return Ok(order.chain(upper.iter().map(|high| room(greatest, high))).collect());
    }
    // Cooper's method: the least value above the greatest lower bound that has the model's residues.
    let slack = residue(&(&greatest.weight * actual - &greatest.value), &(&greatest.weight * period));
    Ok(by_equation(tied, &Linear::atom(x).times(&greatest.weight).minus(&greatest.limit).offset(-slack), x))
}

/// A form, with its value, that is at least zero only if an integer lies between the bounds. This
/// is Pugh's dark shadow, which is exact if either weight is one.
fn gap(low: &Bound, high: &Bound) -> (Linear, IBig) {
    let margin = (&low.weight - IBig::ONE) * (&high.weight - IBig::ONE);
    let value = &low.weight * &high.value - &high.weight * &low.value - &margin;
    (high.limit.times(&low.weight).plus(&-&high.weight, &low.limit).offset(-margin), value)
}
