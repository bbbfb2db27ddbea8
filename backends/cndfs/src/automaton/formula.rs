//! Formulas in negation normal form, simplified as they are built.

use rustc_hash::FxHashMap;
use tribunal_ir::{Ltl, LtlNode, TermId};

use crate::program::{Expr, Exprs};

const FALSE: usize = 0;
pub const TRUE: usize = 1;

/// Operands are positions of earlier formulas. All that is not temporal is one `Now`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Formula {
    Now(Expr),
    And(usize, usize),
    Or(usize, usize),
    Next(usize),
    Until(usize, usize),
    Release(usize, usize),
}

/// The formulas, and the position of the negation of `ltl` among them.
pub fn negate(ltl: &Ltl, atoms: &FxHashMap<TermId, Expr>, exprs: &mut Exprs) -> (Vec<Formula>, usize) {
    use Formula::{And, Next, Now, Or, Release, Until};
    let mut builder = Builder { exprs, formulas: Vec::new(), known: FxHashMap::default() };
    builder.intern(Now(Expr::FALSE));
    builder.intern(Now(Expr::TRUE));
    let (mut plain, mut negated) = (Vec::new(), Vec::new());
    for node in &ltl.nodes {
        let (yes, no) = match *node {
            LtlNode::Atom(term) => (Now(atoms[&term]), Now(builder.exprs.not(atoms[&term]))),
            LtlNode::Not(a) => (builder.formulas[negated[a]], builder.formulas[plain[a]]),
            LtlNode::And(a, b) => (And(plain[a], plain[b]), Or(negated[a], negated[b])),
            LtlNode::Or(a, b) => (Or(plain[a], plain[b]), And(negated[a], negated[b])),
            LtlNode::Next(a) => (Next(plain[a]), Next(negated[a])),
            LtlNode::Always(a) => (Release(FALSE, plain[a]), Until(TRUE, negated[a])),
            LtlNode::Eventually(a) => (Until(TRUE, plain[a]), Release(FALSE, negated[a])),
            LtlNode::Until(a, b) => (Until(plain[a], plain[b]), Release(negated[a], negated[b])),
            LtlNode::Release(a, b) => (Release(plain[a], plain[b]), Until(negated[a], negated[b])),
            LtlNode::WeakUntil(a, b) => (
                Release(plain[b], builder.make(Or(plain[a], plain[b]))),
                Until(negated[b], builder.make(And(negated[a], negated[b]))),
            ),
        };
        plain.push(builder.make(yes));
        negated.push(builder.make(no));
    }
    (builder.formulas, *negated.last().expect("a formula has a root"))
}

struct Builder<'e> {
    exprs: &'e mut Exprs,
    formulas: Vec<Formula>,
    known: FxHashMap<Formula, usize>,
}

impl Builder<'_> {
    fn make(&mut self, formula: Formula) -> usize {
        use Formula::{And, Next, Now, Or, Release, Until};
        let at = |position: usize| self.formulas[position];
        let simpler = match formula {
            And(a, b) | Or(a, b) | Until(a, b) | Release(a, b) if a == b => return a,
            And(a, TRUE) | And(TRUE, a) | Or(a, FALSE) | Or(FALSE, a) | Until(FALSE, a) | Release(TRUE, a) => return a,
            And(_, FALSE) | And(FALSE, _) | Next(FALSE) | Until(_, FALSE) | Release(_, FALSE) => return FALSE,
            Or(_, TRUE) | Or(TRUE, _) | Next(TRUE) | Until(_, TRUE) | Release(_, TRUE) => return TRUE,
            Next(a) | Until(_, a) | Release(_, a) if self.ignores_prefixes(a) => return a,
            Until(a, b) if matches!(at(b), Until(c, _) if c == a || c == TRUE) => return b,
            Release(a, b) if matches!(at(b), Release(c, _) if c == a || c == FALSE) => return b,
            And(a, b) => match (at(a), at(b)) {
                (Now(a), Now(b)) => Now(self.exprs.and(a, b)),
                (Release(FALSE, a), Release(FALSE, b)) => Release(FALSE, self.join(And, Exprs::and, a, b)),
                _ => And(a.min(b), a.max(b)),
            },
            Or(a, b) => match (at(a), at(b)) {
                (Now(a), Now(b)) => Now(self.exprs.or(a, b)),
                (Until(TRUE, a), Until(TRUE, b)) => Until(TRUE, self.join(Or, Exprs::or, a, b)),
                _ => Or(a.min(b), a.max(b)),
            },
            _ => formula,
        };
        self.intern(simpler)
    }

    /// A connective that looks no deeper than its operands, so that nothing recurses.
    fn join(
        &mut self,
        temporal: fn(usize, usize) -> Formula,
        plain: fn(&mut Exprs, Expr, Expr) -> Expr,
        a: usize,
        b: usize,
    ) -> usize {
        let joined = match (self.formulas[a], self.formulas[b]) {
            (Formula::Now(a), Formula::Now(b)) => Formula::Now(plain(self.exprs, a, b)),
            _ => temporal(a.min(b), a.max(b)),
        };
        self.intern(joined)
    }

    /// Whether it is `G F x` or `F G x`, which hold now exactly if they hold at any other time.
    fn ignores_prefixes(&self, position: usize) -> bool {
        match self.formulas[position] {
            Formula::Release(FALSE, inner) => matches!(self.formulas[inner], Formula::Until(TRUE, _)),
            Formula::Until(TRUE, inner) => matches!(self.formulas[inner], Formula::Release(FALSE, _)),
            _ => false,
        }
    }

    fn intern(&mut self, formula: Formula) -> usize {
        *self.known.entry(formula).or_insert_with(|| {
            self.formulas.push(formula);
            self.formulas.len() - 1
        })
    }
}
