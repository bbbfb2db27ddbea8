//! The rules by which a formula may be changed on its way to a solver. Others choose where to
//! apply them, and no choice can make a satisfiable formula count as refuted.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::{IBig, Op, RewriteRule, Rewriter, Sort, TermId, Terms};

use crate::linear::{Linear, number};
use crate::step::fresh;
use crate::words::{Lifted, Style, lift};

/// Proposes a simpler term for an operator on its operands.
pub type Simplifier = fn(&mut Terms, &Op, &[TermId]) -> Option<TermId>;

/// Takes a proposal, and notes the claim that it is equal to the term that it replaces, unless the
/// two have one linear form.
pub(crate) fn adopt(
    terms: &mut Terms,
    (op, operands): (&Op, &[TermId]),
    proposal: Option<TermId>,
    claims: &mut Vec<TermId>,
) -> Option<TermId> {
    let (simpler, plain) = (proposal?, terms.apply(op.clone(), operands));
    match (op, operands) {
        _ if terms.sort(plain) != terms.sort(simpler) => return None,
        _ if is_evident(terms, plain, simpler) => {}
        // Solvers know this of a quotient, but are slow to find it.
        (Op::Div, &[dividend, divisor]) if let Some(size) = number(terms, divisor).filter(|it| *it > IBig::ZERO) => {
            let whole = terms.apply(Op::Mul, &[divisor, simpler]);
            let rest = terms.apply(Op::Sub, &[dividend, whole]);
            let is_remainder = terms.between(rest, 0, size - 1);
            claims.extend(terms.conjuncts(is_remainder));
        }
        _ => claims.push(terms.equal(plain, simpler)),
    }
    proposal
}

fn is_evident(terms: &Terms, plain: TermId, simpler: TermId) -> bool {
    let is_number = |term| matches!(terms.sort(term), Sort::Int | Sort::BitVec(_));
    let cancel = |multiples: &[(TermId, i8)]| {
        let multiples = Vec::from_iter(multiples.iter().map(|(term, times)| (*term, IBig::from(*times))));
        Linear::of(terms, &multiples).as_constant() == Some(&IBig::ZERO)
    };
    match [plain, simpler].map(|term| (terms.op(term), terms.operands(term))) {
        _ if plain == simpler => true,
        _ if is_number(plain) => cancel(&[(plain, 1), (simpler, -1)]),
        [(Op::Eq, &[a, b]), (Op::Eq, &[c, d])] if is_number(a) && terms.sort(a) == terms.sort(c) => {
            [1, -1].into_iter().any(|sign| cancel(&[(a, 1), (b, -1), (c, sign), (d, -sign)]))
        }
        _ => Linear::slack(terms, plain).is_some_and(|slack| Some(slack) == Linear::slack(terms, simpler)),
    }
}

/// If `formula` and all `premises` are unsatisfiable, so is `original`.
#[derive(Clone, Debug)]
pub struct Reduction {
    original: TermId,
    formula: TermId,
    premises: Vec<TermId>,
}

impl Reduction {
    pub fn new(terms: &mut Terms, original: TermId) -> Reduction {
        Reduction { original, formula: terms.and(terms.conjuncts(original)), premises: Vec::new() }
    }

    pub fn original(&self) -> TermId {
        self.original
    }

    pub fn formula(&self) -> TermId {
        self.formula
    }

    pub fn premises(&self) -> &[TermId] {
        &self.premises
    }

    /// Rewrites the formula from its leaves up. Each rewrite must follow from the conjuncts `given`,
    /// which stay as they are. Nothing happens if they are none of its own, or could be captured.
    pub fn rewrite(&mut self, terms: &mut Terms, given: &[TermId], rule: impl RewriteRule) {
        let known = FxHashSet::from_iter(terms.conjuncts(self.formula));
        if given.iter().all(|fact| known.contains(fact)) && !captures(terms, self.formula, given) {
            let given = terms.and(given.iter().copied());
            let rewritten = self.rewritten(terms, given, self.formula, rule);
            self.formula = terms.and([rewritten, given]);
        }
    }

    fn rewritten(&mut self, terms: &mut Terms, given: TermId, root: TermId, mut rule: impl RewriteRule) -> TermId {
        let mut claims = Vec::new();
        let rewritten = Rewriter::default().rewrite(terms, root, |terms, op, operands| {
            let proposal = rule(terms, op, operands);
            adopt(terms, (op, operands), proposal, &mut claims)
        });
        self.premises.extend(claims.into_iter().map(|claim| counterexample(terms, given, claim)));
        rewritten
    }

    /// Drops every conjunct but these.
    pub fn keep(&mut self, terms: &mut Terms, kept: &[TermId]) {
        self.formula = terms.and(terms.conjuncts(self.formula).into_iter().filter(|fact| kept.contains(fact)));
    }

    /// Adds an instance of a lemma, which must hold for all values of its variables.
    pub fn cite(&mut self, terms: &mut Terms, lemma: TermId, values: &[(TermId, TermId)], rule: Option<Simplifier>) {
        if let Some(instance) = substitute(terms, lemma, values) {
            self.premises.push(terms.not(lemma));
            let instance = rule.map_or(instance, |rule| self.rewritten(terms, Terms::TRUE, instance, rule));
            self.formula = terms.and([self.formula, instance]);
        }
    }

    /// Adds that a quantifier implies what it says of `value`, and returns that. With no value, adds
    /// the converse for a new variable, which it returns too.
    pub fn instantiate(
        &mut self,
        terms: &mut Terms,
        quantifier: TermId,
        value: Option<TermId>,
        rule: Simplifier,
    ) -> Option<(TermId, TermId)> {
        let sort = terms.variable(terms.op(quantifier).binder()?).sort.carrier();
        let taken = value.unwrap_or_else(|| fresh(terms, "witness", sort));
        let said = instance(terms, quantifier, taken)?;
        let said = self.rewritten(terms, Terms::TRUE, said, rule);
        let fact = if value.is_some() { terms.implies(quantifier, said) } else { terms.implies(said, quantifier) };
        self.formula = terms.and([self.formula, fact]);
        Some((said, taken))
    }

    /// Goes over to a formula of which this one is the instance under `values`, if it is.
    pub fn generalise(&mut self, terms: &mut Terms, general: TermId, values: &[(TermId, TermId)]) {
        if substitute(terms, general, values) == substitute(terms, self.formula, &[]) {
            self.formula = general;
        }
    }

    /// Adds up multiples of conjuncts that compare integers. If that gives a negative number, the
    /// formula becomes `false`. Only an equation may be taken with a negative factor.
    pub fn add_up(&mut self, terms: &Terms, multiples: &[(TermId, IBig)]) {
        let known = FxHashSet::from_iter(terms.conjuncts(self.formula));
        let (mut parts, mut constant) = (FxHashMap::<TermId, IBig>::default(), IBig::ZERO);
        for (literal, times) in multiples {
            let slack = Linear::slack(terms, *literal).filter(|(_, is_equation)| *is_equation || *times >= IBig::ZERO);
            let Some((slack, _)) = slack.filter(|_| known.contains(literal)) else { return };
            slack.parts.into_iter().for_each(|(part, factor)| *parts.entry(part).or_default() += factor * times);
            constant += slack.constant * times;
        }
        if constant < IBig::ZERO && parts.values().all(IBig::is_zero) {
            self.formula = Terms::FALSE;
        }
    }

    /// Goes over from words to integers.
    pub fn lift(&mut self, terms: &mut Terms, style: &Style) -> Lifted {
        let (formula, lifted) = lift(terms, self.formula, style);
        self.formula = formula;
        lifted
    }
}

/// The formula to refute, to show that the premise implies the goal.
pub fn counterexample(terms: &mut Terms, premise: TermId, goal: TermId) -> TermId {
    let denial = terms.not(goal);
    terms.and([premise, denial])
}

/// Whether a quantifier in `root` binds a variable of the others.
fn captures(terms: &Terms, root: TermId, others: &[TermId]) -> bool {
    let bound = FxHashSet::from_iter(terms.subterms([root]).into_iter().filter_map(|part| terms.op(part).binder()));
    !bound.is_empty() && terms.reads(others.iter().copied()).iter().any(|(_, var)| bound.contains(var))
}

/// `None` unless it gives free variables values of their sorts, and captures nothing.
fn substitute(terms: &mut Terms, root: TermId, values: &[(TermId, TermId)]) -> Option<TermId> {
    let fits =
        |&(leaf, value): &(TermId, TermId)| terms.as_var(leaf).is_some() && terms.sort(leaf) == terms.sort(value);
    let involved = Vec::from_iter(values.iter().flat_map(|(leaf, value)| [*leaf, *value]));
    let is_sound = values.iter().all(fits) && !captures(terms, root, &involved);
    is_sound.then(|| Rewriter::from_iter(values.iter().copied()).substitute(terms, root))
}

/// What a quantifier says of one value.
pub fn instance(terms: &mut Terms, quantifier: TermId, value: TermId) -> Option<TermId> {
    let (bound, operands) = (terms.var(terms.op(quantifier).binder()?), terms.operands(quantifier).to_vec());
    let body = substitute(terms, *operands.last()?, &[(bound, value)])?;
    let &[lo, hi, _] = &operands[..] else { return Some(body) };
    let (at_most, less) = if *terms.sort(lo) == Sort::Int { (Op::Le, Op::Lt) } else { (Op::BvUle, Op::BvUlt) };
    let limits = [terms.apply(at_most, &[lo, value]), terms.apply(less, &[value, hi])];
    let inside = terms.and(limits);
    Some(terms.implies(inside, body))
}
