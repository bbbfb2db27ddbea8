//! Random properties.

use fastrand::Rng;
use tribunal_ir::{
    Buchi, BuchiEdge, BuchiState, Claim, Fact, Feature, Ltl, LtlNode, Model, Pattern, Property, Scope, Shape, Span,
    TermId, Terms,
};

use crate::term::{TermMaker, named_reads, reads};
use crate::{Options, one_in, pick};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unreachable,
    DeadlockFree,
    Ltl { fair: bool },
    Never,
    Delta,
}

impl Kind {
    pub const ALL: [Kind; 6] = [
        Kind::Unreachable,
        Kind::DeadlockFree,
        Kind::Ltl { fair: false },
        Kind::Ltl { fair: true },
        Kind::Never,
        Kind::Delta,
    ];
}

/// A property that uses no theory that the model does not. Its terms are added to the model's arena.
pub fn property(rng: &mut Rng, model: &mut Model, kind: Kind) -> Property {
    let shape = Shape::of(model, None);
    let options = Options {
        bit_vectors: shape.has(Feature::BitVectors),
        nonlinear: shape.has(Feature::Nonlinear),
        quantifiers: shape.has(Feature::Quantifiers),
        ..Options::default()
    };
    let mut leaves = reads(&mut model.terms, Scope::Shared, &model.globals);
    if kind != Kind::Unreachable || (shape.has(Feature::Threads) && rng.bool()) {
        leaves.extend(named_reads(rng, model));
    }
    if kind == Kind::Unreachable {
        let patterns = (0..rng.usize(1..=2)).map(|_| pattern(rng, model, options, leaves.clone()));
        return Property::new("random", Claim::Unreachable(patterns.collect()));
    }
    let mut maker = TermMaker { rng, terms: &mut model.terms, options, leaves };
    let atoms = [maker.condition(), maker.condition(), maker.condition()];
    let claim = match kind {
        Kind::Ltl { fair } => Claim::Ltl { formula: formula(rng, &atoms), fair },
        Kind::Never => Claim::Never(automaton(rng, &atoms)),
        Kind::Delta => {
            let fact = |(number, &term)| Fact { name: format!("goal{number}"), span: Span::default(), term };
            Claim::Delta { goal: atoms[..rng.usize(1..=2)].iter().enumerate().map(fact).collect(), lemmas: Vec::new() }
        }
        Kind::Unreachable | Kind::DeadlockFree => Claim::DeadlockFree,
    };
    Property::new("random", claim)
}

fn pattern(rng: &mut Rng, model: &mut Model, options: Options, mut leaves: Vec<TermId>) -> Pattern {
    let places = Vec::from_iter(model.locations.ids().filter(|id| model.call_site(*id).is_none()));
    let threads = Vec::from_iter((0..rng.usize(..=model.threads.len().min(2))).map(|_| pick(rng, &places)));
    for (mover, at) in (0..).zip(&threads) {
        let locals = model.procedure_at(*at).locals.clone();
        leaves.extend(reads(&mut model.terms, Scope::Mover(mover), &locals));
    }
    let mut maker = TermMaker { rng, terms: &mut model.terms, options, leaves };
    let both = [maker.condition(), maker.condition()];
    Pattern { threads, constraint: model.terms.and(both) }
}

fn formula(rng: &mut Rng, atoms: &[TermId]) -> Ltl {
    let mut formula = Ltl { nodes: atoms.iter().map(|atom| LtlNode::Atom(*atom)).collect() };
    for _ in 0..rng.usize(1..=5) {
        let (last, other) = (formula.nodes.len() - 1, rng.usize(..formula.nodes.len()));
        let (a, b) = if rng.bool() { (last, other) } else { (other, last) };
        formula.push(match rng.u32(..12) {
            0 => LtlNode::Not(last),
            1 => LtlNode::And(a, b),
            2 => LtlNode::Or(a, b),
            3 => LtlNode::Next(last),
            4 | 5 => LtlNode::Always(last),
            6..=8 => LtlNode::Eventually(last),
            9 => LtlNode::Until(a, b),
            10 => LtlNode::WeakUntil(a, b),
            _ => LtlNode::Release(a, b),
        });
    }
    formula
}

fn automaton(rng: &mut Rng, atoms: &[TermId]) -> Buchi {
    let count = rng.usize(1..=3);
    let state = |number| BuchiState { name: format!("q{number}"), accepting: number == count - 1 || one_in(rng, 4) };
    let states = (0..count).map(state).collect();
    let edge = |number| BuchiEdge {
        from: number % count,
        guard: if one_in(rng, 4) { Terms::TRUE } else { pick(rng, atoms) },
        to: rng.usize(..count),
    };
    Buchi { states, initial: 0, edges: (0..2 * count).map(edge).collect() }
}
