//! The forms of one formula that suit different kinds of reasoning.

use std::collections::BTreeSet;

use dashu_int::IBig;
use tribunal_logic::linear::{Linear, number};
use tribunal_logic::reduction::Reduction;
use tribunal_logic::step::fresh;
use tribunal_logic::words::Style;

use super::normal::{is_number, normal_form, sum_term};
use super::{fields, ground, lemmas, numbers};
use crate::{Op, Rewriter, Sort, TermId, Terms};

const MAX_SOLVED: usize = 8;
/// With more fields than this, words suit a solver better.
const FEW_FIELDS: usize = 3;
/// Unless so many different sums are compared.
const MANY_SUMS: usize = 6;

#[derive(Clone, Debug)]
pub struct Form {
    pub reduction: Reduction,
    /// Whether a model of this form shows that the formula has one, or that only an instance of
    /// a quantifier that was not tried could exclude it.
    pub is_faithful: bool,
    /// Whether it has the formula's own variables, so that its models give their values.
    pub keeps_variables: bool,
    /// Whether some quantifier was replaced by a few of its instances.
    pub is_instantiated: bool,
}

impl Form {
    pub fn exact(reduction: Reduction) -> Form {
        Form { reduction, is_faithful: true, keeps_variables: true, is_instantiated: false }
    }

    pub fn formula(&self) -> TermId {
        self.reduction.formula()
    }
}

/// Forms of a formula, the most promising first. Each lemma must hold for all values of its variables.
pub fn forms(terms: &mut Terms, formula: TermId, lemmas: &[TermId]) -> Vec<Form> {
    let plain = Reduction::new(terms, formula);
    forms_of(terms, plain, lemmas)
}

pub(super) fn forms_of(terms: &mut Terms, mut plain: Reduction, lemmas: &[TermId]) -> Vec<Form> {
    if terms.as_const(plain.formula()).is_some() {
        return vec![Form::exact(plain)];
    }
    lemmas::cite_instances(terms, &mut plain, lemmas);
    solve_equations(terms, &mut plain);
    let mut words = Form::exact(plain.clone());
    words.is_instantiated = ground::ground(terms, &mut words.reduction, ground::Effort::Full);
    let parts = terms.subterms([words.formula()]);
    let mut forms = vec![words.clone()];
    if parts.iter().any(|part| matches!(terms.sort(*part), Sort::BitVec(_))) {
        let (integers, is_arithmetic) = over_integers(terms, &words, &parts);
        let hard: Vec<TermId> = parts.into_iter().filter(|part| is_hard_for_words(terms, *part)).collect();
        if !hard.is_empty() {
            let mut hidden = Form { is_faithful: false, ..words.clone() };
            hide(terms, &mut hidden.reduction, &hard);
            forms.insert(0, hidden);
        }
        let comes_first = !hard.is_empty() || is_arithmetic || integers.formula() == Terms::FALSE;
        forms.insert(usize::from(!comes_first), integers);
    }
    forms.extend(words.is_instantiated.then(|| Form::exact(plain)));
    forms
}

/// Also says whether the formula, which has these parts, treats its words as numbers rather than as bits.
pub(super) fn over_integers(terms: &mut Terms, words: &Form, parts: &[TermId]) -> (Form, bool) {
    let is_product = |part: &TermId| matches!(terms.op(*part), Op::Mul | Op::BvMul) && is_hard_for_words(terms, *part);
    let style = Style { edges: fields::edges(terms, parts), reduces_late: parts.iter().any(is_product) };
    let comparisons = parts.iter().filter(|part| matches!(terms.op(**part), Op::BvUlt | Op::BvUle));
    let compared = comparisons.flat_map(|comparison| terms.operands(*comparison));
    let sums = BTreeSet::from_iter(compared.filter(|side| matches!(terms.op(**side), Op::BvAdd | Op::BvSub)));
    let suits = sums.len() >= MANY_SUMS || style.edges.values().all(|edges| edges.len() < FEW_FIELDS);
    let mut reduction = words.reduction.clone();
    let lifted = reduction.lift(terms, &style);
    numbers::simplify(terms, &mut reduction, &lifted, style.reduces_late);
    let is_faithful = !lifted.is_weaker;
    (
        Form { reduction, is_faithful, keeps_variables: false, is_instantiated: words.is_instantiated },
        is_faithful && suits,
    )
}

/// Leaves a variable that a linear equation fixes only there.
pub(super) fn solve_equations(terms: &mut Terms, reduction: &mut Reduction) {
    let parts = terms.subterms([reduction.formula()]);
    let mut taken: Vec<_> = parts.into_iter().filter_map(|part| terms.op(part).binder()).collect();
    for _ in 0..MAX_SOLVED {
        let is_free = |part: &TermId| terms.as_var(*part).is_some_and(|(_, var)| !taken.contains(&var));
        let definition = terms.conjuncts(reduction.formula()).into_iter().find_map(|fact| {
            let (Op::Eq, &[a, b]) = (terms.op(fact), terms.operands(fact)) else { return None };
            let gap = is_number(terms.sort(a)).then(|| Linear::difference(terms, a, b))?;
            let (&variable, sign) = gap.parts.iter().rfind(|(_, factor)| (*factor * *factor).is_one())?;
            let value = Linear::of(terms, &[(variable, IBig::ONE), (a, -sign), (b, sign.clone())]);
            gap.parts.keys().all(is_free).then_some(([a, b], variable, value))
        });
        let Some((sides, variable, value)) = definition else { break };
        let value = sum_term(&value, terms);
        let (solved, variable) = (terms.equal(variable, value), terms.op(variable).clone());
        reduction.rewrite(terms, &[], |_, op, operands| (*op == Op::Eq && operands == sides).then_some(solved));
        reduction.rewrite(terms, &[solved], |_, op, _| (*op == variable).then_some(value));
        reduction.rewrite(terms, &[], normal_form);
        taken.extend(variable.variable());
    }
}

pub(super) fn is_hard_for_words(terms: &Terms, term: TermId) -> bool {
    let is_variable = |operand: &&TermId| number(terms, **operand).is_none();
    match (terms.op(term), terms.operands(term)) {
        (Op::BvMul | Op::Mul, factors) => factors.iter().filter(is_variable).count() > 1,
        (Op::BvUdiv | Op::BvUrem | Op::BvSdiv | Op::BvSrem, [_, divisor]) => is_variable(&divisor),
        (op, _) => matches!(op, Op::UnsignedToInt | Op::SignedToInt | Op::IntToBv(_)),
    }
}

/// Replaces terms by new variables, and returns those.
pub fn hide(terms: &mut Terms, reduction: &mut Reduction, hidden: &[TermId]) -> Vec<TermId> {
    let named = Vec::from_iter(hidden.iter().map(|term| (fresh(terms, "some", terms.sort(*term).clone()), *term)));
    let general =
        Rewriter::from_iter(named.iter().map(|(name, term)| (*term, *name))).substitute(terms, reduction.formula());
    reduction.generalise(terms, general, &named);
    named.into_iter().map(|(name, _)| name).collect()
}
