//! The automaton as it would be if no counter wrapped around, with a further error wherever one does.
//!
//! Its invariants show that nothing wraps, and so are those of the original too. Its runs to an error say nothing.

use tribunal_ir::number_ops::{BitTest, PowerOfTwo, UnsignedAbs};
use tribunal_ir::{IBig, Op, Rewriter, Sort, TermId, Terms};
use tribunal_symbolic::{Linear, free_variables, normalise};

use crate::automaton::{Automaton, ERROR, Edge};
use crate::context::Context;

/// A narrower number is mostly meant to wrap.
const LEAST_BITS: usize = 16;

/// `None` if nothing wraps.
pub fn unwrapped(cx: &mut Context, automaton: &Automaton) -> Option<Automaton> {
    let mut edges = Vec::new();
    for edge in &automaton.edges {
        let (mut wraps, mut rewriter, mut plain) = (Vec::new(), Rewriter::default(), edge.clone());
        for term in plain.updates.iter_mut().chain([&mut plain.guard]) {
            *term = rewriter.rewrite(&mut cx.terms, *term, |terms, op, operands| {
                operands.first()?;
                let term = normalise(terms, op, operands).unwrap_or_else(|| terms.apply(op.clone(), operands));
                // What is chosen takes every value, so it does wrap.
                let is_counted =
                    |terms: &Terms| free_variables(terms, [term]).iter().all(|it| !edge.choices.contains(it));
                let Some((value, when)) = without_wrap(terms, term).filter(|_| is_counted(terms)) else {
                    return Some(term);
                };
                wraps.push(when);
                Some(value)
            });
        }
        if !wraps.is_empty() {
            let guard = [edge.guard, cx.terms.or(wraps)];
            edges.push(Edge { target: ERROR, guard: cx.terms.and(guard), updates: Vec::new(), ..edge.clone() });
        }
        edges.push(plain);
    }
    let (variables, hints) = (automaton.variables.clone(), automaton.hints.clone());
    (edges.len() > automaton.edges.len()).then(|| Automaton::new(cx, variables, hints, edges))
}

fn is_period(number: &IBig) -> bool {
    let size = number.unsigned_abs();
    size.is_power_of_two() && size.bit_len() > LEAST_BITS
}

/// The number that a term wraps, and when that changes it.
fn without_wrap(terms: &mut Terms, term: TermId) -> Option<(TermId, TermId)> {
    match (terms.op(term), terms.operands(term)) {
        (Op::Mod, &[number, modulus]) => {
            let period = terms.as_const(modulus)?.as_int().filter(|it| is_period(it))?.clone();
            let fits = terms.between(number, 0, IBig::from(period.unsigned_abs()) - 1);
            Some((number, terms.not(fits)))
        }
        (Op::Ite, &[test, then, otherwise]) if *terms.sort(term) == Sort::Int && terms.as_const(then).is_none() => {
            let gap = Linear::difference(terms, then, otherwise);
            (gap.is_constant() && is_period(&gap.constant)).then_some(())?;
            let [of_then, of_otherwise] = [then, otherwise].map(|it| Linear::of(terms, it).constant.unsigned_abs());
            Some(if of_then > of_otherwise { (otherwise, test) } else { (then, terms.not(test)) })
        }
        _ => None,
    }
}
