//! Literals of linear integer arithmetic, and their one standard spelling.

use tribunal_ir::number_ops::DivEuclid;
use tribunal_ir::{IBig, Op, Sort, TermId, Terms, Value};

use crate::linear::residue;
use crate::{Comparison, Linear, gcd, nearest_residue};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Relation {
    AtMostZero,
    Zero,
    MultipleOf(IBig),
}

/// What a linear form over the integers is said to be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraint {
    pub form: Linear,
    pub relation: Relation,
}

impl Constraint {
    pub fn at_most_zero(form: Linear) -> Constraint {
        Constraint { form, relation: Relation::AtMostZero }
    }

    pub fn zero(form: Linear) -> Constraint {
        Constraint { form, relation: Relation::Zero }
    }

    pub fn multiple(form: Linear, modulus: IBig) -> Constraint {
        Constraint { form, relation: Relation::MultipleOf(modulus) }
    }

    /// Reads an integer comparison, its negation, or an integer equality.
    pub fn of(terms: &Terms, literal: TermId) -> Option<Constraint> {
        let negated = *terms.op(literal) == Op::Not;
        let atom = if negated { terms.operands(literal)[0] } else { literal };
        let &[a, b] = terms.operands(atom) else { return None };
        Constraint::compare(terms, terms.op(atom), (a, b), negated)
    }

    fn compare(terms: &Terms, op: &Op, (a, b): (TermId, TermId), negated: bool) -> Option<Constraint> {
        let difference = |a, b| Linear::difference(terms, a, b);
        Some(match (op, negated) {
            _ if *terms.sort(a) != Sort::Int => return None,
            (Op::Le, false) => Constraint::at_most_zero(difference(a, b)),
            (Op::Lt, false) => Constraint::at_most_zero(difference(a, b).offset(1)),
            (Op::Le, true) => Constraint::at_most_zero(difference(b, a).offset(1)),
            (Op::Lt, true) => Constraint::at_most_zero(difference(b, a)),
            (Op::Eq, false) => Constraint::equation(terms, difference(a, b)),
            _ => return None,
        })
    }

    /// Reads `t mod k = r` as a statement about `t`.
    fn equation(terms: &Terms, form: Linear) -> Constraint {
        let form = if form.leads_negative() { form.negated() } else { form };
        if let [(atom, weight)] = form.parts()
            && let Some((Op::Mod, dividend, modulus)) = division(terms, *atom)
            && weight.is_one()
            && (IBig::ZERO..modulus.clone()).contains(&-&form.constant)
        {
            return Constraint::multiple(Linear::of(terms, dividend).offset(form.constant.clone()), modulus);
        }
        Constraint::zero(form)
    }

    /// The same constraint with the smallest weights.
    pub fn reduced(&self) -> Constraint {
        let (form, content) = (&self.form, self.form.content());
        match &self.relation {
            Relation::MultipleOf(modulus) => {
                let form = form.map(|number| residue(number, modulus));
                let common = gcd(&gcd(&form.content(), &form.constant), modulus);
                Constraint::multiple(form.map(|number| number / &common), modulus / &common)
            }
            _ if content.is_zero() || content.is_one() => self.clone(),
            Relation::AtMostZero => Constraint::at_most_zero(form.map(|number| -(-number).div_euclid(&content))),
            Relation::Zero if (&form.constant % &content).is_zero() => Constraint::zero(form.map(|n| n / &content)),
            Relation::Zero => Constraint::zero(Linear::constant(1)),
        }
    }

    /// The standard literal. An inequality and its complement share one atom.
    pub fn term(&self, terms: &mut Terms) -> TermId {
        let Constraint { form, relation } = self.reduced();
        let sides = |terms: &mut Terms, form: Linear| (form.without_constant().term(terms), terms.int(-form.constant));
        match relation {
            Relation::AtMostZero if let Some(form) = without_quotient(terms, &form) => {
                Constraint::at_most_zero(form).term(terms)
            }
            Relation::AtMostZero if form.leads_negative() => {
                let (sum, bound) = sides(terms, form.negated().offset(1));
                let complement = terms.at_most(sum, bound);
                terms.not(complement)
            }
            Relation::AtMostZero => {
                let (sum, bound) = sides(terms, form);
                terms.at_most(sum, bound)
            }
            Relation::Zero => {
                let (sum, value) = sides(terms, if form.leads_negative() { form.negated() } else { form });
                terms.equal(sum, value)
            }
            Relation::MultipleOf(modulus) => {
                let wanted = terms.int(residue(&-&form.constant, &modulus));
                let remainder = remainder(terms, &form.without_constant(), &modulus);
                terms.equal(remainder, wanted)
            }
        }
    }
}

/// The operator, dividend and divisor of a `div` or a `mod` by a positive constant.
pub(crate) fn division(terms: &Terms, term: TermId) -> Option<(Op, TermId, IBig)> {
    let (op @ (Op::Div | Op::Mod), &[dividend, divisor]) = (terms.op(term), terms.operands(term)) else { return None };
    Some((op.clone(), dividend, positive(terms, divisor)?))
}

/// For a bound on one quotient, in lowest terms, the same bound on its dividend.
fn without_quotient(terms: &Terms, form: &Linear) -> Option<Linear> {
    let [(atom, sign)] = form.parts() else { return None };
    let (Op::Div, dividend, divisor) = division(terms, *atom)? else { return None };
    let rounding = if sign.is_one() { &divisor - IBig::ONE } else { IBig::ZERO };
    Some(Linear::of(terms, dividend).times(sign).offset(&form.constant * divisor - rounding))
}

fn positive(terms: &Terms, term: TermId) -> Option<IBig> {
    terms.as_const(term).and_then(Value::as_int).filter(|value| **value > IBig::ZERO).cloned()
}

/// `form mod modulus`, without the inner remainders and multiples that make no difference.
fn remainder(terms: &mut Terms, form: &Linear, modulus: &IBig) -> TermId {
    let mut flat = form.clone();
    for (atom, weight) in form.parts() {
        if let Some((Op::Mod, dividend, inner)) = division(terms, *atom)
            && (inner * weight % modulus).is_zero()
        {
            flat = flat.minus(&Linear::atom(*atom).times(weight)).plus(weight, &Linear::of(terms, dividend));
        }
    }

    let operands = [flat.map(|number| nearest_residue(number, modulus)).term(terms), terms.int(modulus.clone())];
    terms.apply(Op::Mod, &operands)
}

/// A rule for a [`Rewriter`](tribunal_ir::Rewriter) that gives comparisons and divisions
/// by constants their standard spelling.
pub fn normalise(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    let &[a, b] = operands else { return None };
    match op {
        Op::Eq | Op::BvUle | Op::BvUlt | Op::BvSle | Op::BvSlt if let Sort::BitVec(width) = *terms.sort(a) => {
            let mut sides = (Linear::of(terms, a), Linear::of(terms, b));
            if *op == Op::Eq {
                let difference = sides.0.minus(&sides.1);
                sides = if difference.leads_negative() { difference.negated() } else { difference }.sides();
            }
            let sides = [sides.0.word(terms, width), sides.1.word(terms, width)];
            Some(terms.apply(op.clone(), &sides))
        }
        Op::Div => {
            let (Op::Div, dividend, inner) = division(terms, a)? else { return None };
            let divisor = terms.int(inner * positive(terms, b)?);
            Some(terms.apply(Op::Div, &[dividend, divisor]))
        }
        _ if let Some(comparison) = Comparison::compare(terms, op, (a, b), false) => Some(comparison.term(terms)),
        Op::Le | Op::Lt | Op::Eq => Some(Constraint::compare(terms, op, (a, b), false)?.term(terms)),
        Op::Mod => {
            let (form, modulus) = (Linear::of(terms, a), positive(terms, b)?);
            Some(remainder(terms, &form, &modulus))
        }
        Op::Quot | Op::Rem if positive(terms, b).is_some() => {
            let floored = if *op == Op::Quot { Op::Div } else { Op::Mod };
            let opposite = Linear::of(terms, a).negated();
            let (natural, opposite) = (Constraint::at_most_zero(opposite.clone()).term(terms), opposite.term(terms));
            let (above, mirrored) = (terms.apply(floored.clone(), &[a, b]), terms.apply(floored, &[opposite, b]));
            let below = terms.apply(Op::Neg, &[mirrored]);
            Some(terms.ite(natural, above, below))
        }
        _ => None,
    }
}
