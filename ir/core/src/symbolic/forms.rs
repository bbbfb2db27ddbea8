//! The forms of one formula that suit different kinds of reasoning.

use dashu_int::IBig;

use super::normal::{Linear, is_number, number, substitute};
use super::{ground, lemmas, lift};
use crate::{Op, Rewriter, Sort, TermId, Terms};

const MAX_SOLVED: usize = 8;

/// If a form is unsatisfiable, so is the formula that it was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub formula: TermId,
    /// Whether a model of this form shows that the formula has one, or that only an instance of
    /// a quantifier that was not tried could exclude it.
    pub is_faithful: bool,
    /// Whether it has the formula's own variables, so that its models give their values.
    pub keeps_variables: bool,
    /// Whether some quantifier was replaced by a few of its instances.
    pub is_instantiated: bool,
}

/// Forms of a formula, the most promising first. Each lemma must hold for all values of its variables.
pub fn forms(terms: &mut Terms, formula: TermId, lemmas: &[TermId]) -> Vec<Form> {
    let plain = |formula| Form { formula, is_faithful: true, keeps_variables: true, is_instantiated: false };
    if terms.as_const(formula).is_some() {
        return vec![plain(formula)];
    }
    let formula = lemmas::with_instances(terms, formula, lemmas);
    let formula = with_equations_solved(terms, formula);
    let (grounded, is_instantiated) = ground::ground(terms, formula);
    let words = Form { is_instantiated, ..plain(grounded) };
    let mut forms = vec![words];
    let parts = terms.subterms([grounded]);
    if parts.iter().any(|part| matches!(terms.sort(*part), Sort::BitVec(_))) {
        let lifted = lift::lift(terms, grounded);
        let integers = Form { formula: lifted.formula, is_faithful: lifted.is_exact, keeps_variables: false, ..words };
        let hard: Vec<TermId> = parts.into_iter().filter(|part| is_hard_for_words(terms, *part)).collect();
        forms = match hard[..] {
            _ if lifted.formula == Terms::FALSE => return vec![integers],
            [] if lifted.is_arithmetic => vec![integers, words],
            [] => vec![words, integers],
            _ => vec![integers, Form { formula: hide(terms, grounded, &hard), is_faithful: false, ..words }, words],
        };
    }
    forms.extend(is_instantiated.then(|| plain(formula)));
    forms
}

/// An equivalent formula, in which a variable that a linear equation fixes occurs only there.
fn with_equations_solved(terms: &mut Terms, mut formula: TermId) -> TermId {
    let binders: Vec<_> =
        terms.subterms([formula]).into_iter().filter_map(|part| ground::binder(terms, part)).collect();
    let is_free = |terms: &Terms, part: TermId| terms.as_var(part).is_some_and(|(_, var)| !binders.contains(&var));
    let mut solved = Vec::new();
    for _ in 0..MAX_SOLVED {
        let definition = terms.conjuncts(formula).into_iter().find_map(|fact| {
            let (Op::Eq, &[a, b]) = (terms.op(fact), terms.operands(fact)) else { return None };
            let gap = is_number(terms.sort(a)).then(|| Linear::difference(terms, a, b))?;
            let (&variable, sign) = gap.parts.iter().rfind(|(_, factor)| (*factor * *factor).is_one())?;
            let value = Linear::of(terms, &[(variable, IBig::ONE), (a, -sign), (b, sign.clone())]);
            gap.parts.keys().all(|part| is_free(terms, *part)).then_some((variable, value))
        });
        let Some((variable, value)) = definition else { break };
        let value = value.term(terms);
        solved.push(terms.equal(variable, value));
        formula = substitute(terms, formula, [(variable, value)]);
    }
    terms.and([formula].into_iter().chain(solved))
}

fn is_hard_for_words(terms: &Terms, term: TermId) -> bool {
    let is_variable = |operand: &&TermId| number(terms, **operand).is_none();
    match (terms.op(term), terms.operands(term)) {
        (Op::BvMul | Op::Mul, factors) => factors.iter().filter(is_variable).count() > 1,
        (Op::BvUdiv | Op::BvUrem | Op::BvSdiv | Op::BvSrem, [_, divisor]) => is_variable(&divisor),
        (op, _) => matches!(op, Op::UnsignedToInt | Op::SignedToInt | Op::IntToBv(_)),
    }
}

/// Replaces terms of a quantifier-free formula by variables.
fn hide(terms: &mut Terms, formula: TermId, hidden: &[TermId]) -> TermId {
    let mut rewriter: Rewriter = hidden.iter().map(|term| (*term, fresh(terms, terms.sort(*term).clone()))).collect();
    rewriter.substitute(terms, formula)
}

pub(super) fn fresh(terms: &mut Terms, sort: Sort) -> TermId {
    let var = terms.declare("some", sort);
    terms.var(var)
}
