//! Acceleration: one edge for any number of rounds of a path that adds constants to variables.

use itertools::Itertools;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{IBig, Op, Rewriter, Sort, TermId, Terms};
use tribunal_symbolic::{Constraint, Definitions, Linear, Relation, Valuation, implicant, normalise};

use crate::automaton::{Automaton, Edge, EdgeId};
use crate::context::{Context, NEXT, Result, pairing};
use crate::session::Session;

/// How many paths through one cycle are looked at.
const MAX_PATHS: usize = 12;
const MAX_PERIOD: usize = 10;
const MAX_ROUNDS: u32 = 1 << 21;

pub struct Shortcut {
    /// Its one choice is the number of rounds.
    pub edge: Edge,
    /// The edges of one round, each with its choices in terms of the state at the round's start.
    pub round: Vec<(EdgeId, Vec<TermId>)>,
}

/// One way through a cycle, over the variables of its point.
struct Path {
    literals: Vec<TermId>,
    updates: Vec<TermId>,
    choices: Vec<TermId>,
}

/// Shortcuts for a loop on one point. Paths that cannot follow themselves are tried in pairs, and in groups
/// as long as the period of each remainder that the loop takes.
pub fn shortcuts(
    cx: &mut Context,
    session: &mut Session,
    automaton: &Automaton,
    edge: EdgeId,
    known: TermId,
) -> Result<Vec<Shortcut>> {
    let mut found = Vec::new();
    let remainders =
        cx.terms.subterms(automaton.edges[edge].terms()).into_iter().filter(|term| *cx.terms.op(*term) == Op::Mod);
    let periods =
        remainders.filter_map(|term| usize::try_from(cx.terms.as_const(cx.terms.operands(term)[1])?.as_int()?).ok());
    for rounds in periods.chain([1, 2]).filter(|rounds| (1..=MAX_PERIOD).contains(rounds)).sorted().dedup() {
        let (cycle, mut complete) = (repeated(cx, automaton, edge, rounds), true);
        let variables = &automaton.variables[cycle.target];
        let inputs = [&variables[..], &cycle.choices].concat();
        let mut wanted = vec![known, cycle.guard];
        for _ in 0..MAX_PATHS {
            if !session.satisfiable(cx, &wanted)? {
                break;
            }
            let mut model = session.model(cx, &inputs)?;
            let path = path(cx, variables, &cycle, &mut model)?;
            wanted.push(cx.negation(&path.literals));
            match accelerate(cx, variables, &cycle, &path, &mut model)? {
                Some(fast) if session.satisfiable(cx, &[known, fast.guard])? => {
                    let each = path.choices.len() / rounds;
                    let round = (0..rounds).map(|at| (edge, path.choices[at * each..][..each].to_vec())).collect();
                    if !found.iter().any(|other: &Shortcut| {
                        other.round.len() < rounds && is_multiple(cx, &fast, &other.edge, rounds / other.round.len())
                    }) {
                        found.push(Shortcut { edge: fast, round });
                    }
                }
                _ => complete = false,
            }
        }
        if complete {
            break;
        }
    }
    Ok(found)
}

/// Whether a round of one shortcut only does what another does in this many.
fn is_multiple(cx: &mut Context, long: &Edge, short: &Edge, times: usize) -> bool {
    let rounds = Linear::atom(long.choices[0]).times(&times.into()).term(&mut cx.terms);
    let repeated = cx.substitute(&short.updates, &short.choices, &[rounds]);
    repeated.iter().zip(&long.updates).all(|(a, b)| Linear::difference(&cx.terms, *a, *b) == Linear::default())
}

fn repeated(cx: &mut Context, automaton: &Automaton, id: EdgeId, rounds: usize) -> Edge {
    let once = &automaton.edges[id];
    let mut cycle = once.clone();
    for _ in 1..rounds {
        let choices = once.choices.iter().map(|choice| cx.twin(*choice)).collect_vec();
        let mut later = pairing(&automaton.inputs[id], &[&cycle.updates[..], &choices].concat());
        let guard = later.substitute(&mut cx.terms, once.guard);
        cycle.guard = cx.terms.and([cycle.guard, guard]);
        cycle.updates = cx.rewrite(&once.updates, &mut later);
        cycle.choices.extend(choices);
    }
    cycle
}

/// The path that the model takes. A choice that it does not determine keeps the model's value.
fn path(cx: &mut Context, variables: &[TermId], cycle: &Edge, model: &mut Valuation) -> Result<Path> {
    let next = cx.copies(variables, NEXT);
    for (variable, update) in next.iter().zip(&cycle.updates) {
        let value = model.value(&cx.terms, *update)?;
        model.set(*variable, value);
    }
    let mut formulas = cx.equalities(&next, &cycle.updates);
    formulas.push(cycle.guard);
    let terms = &mut cx.terms;
    let mut literals = implicant(terms, model, &formulas)?;
    let mut unknowns = [&next[..], &cycle.choices].concat();
    for unwanted in [&next, &cycle.choices] {
        loop {
            let definitions = Definitions::find(terms, &literals, |variable| unwanted.contains(&variable));
            if definitions.solved.is_empty() {
                break;
            }
            let mut rewriter = definitions.substitution();
            literals = definitions.rest;
            literals.iter_mut().chain(&mut unknowns).for_each(|term| *term = rewriter.rewrite(terms, *term, normalise));
        }
    }
    let mut rewriter = Rewriter::default();
    for &open in next.iter().chain(&cycle.choices) {
        let value = model.value(terms, open)?;
        rewriter.set(open, terms.constant(value));
    }
    literals.iter_mut().chain(&mut unknowns).for_each(|term| *term = rewriter.rewrite(terms, *term, normalise));
    let choices = unknowns.split_off(next.len());
    Ok(Path { literals, updates: unknowns, choices })
}

/// The first round may do anything. If each later one adds the same constants, the guard holds
/// throughout provided that it is convex and holds in the second round and the last.
fn accelerate(
    cx: &mut Context,
    variables: &[TermId],
    cycle: &Edge,
    path: &Path,
    model: &mut Valuation,
) -> Result<Option<Edge>> {
    let mut literals = path.literals.clone();
    let first = fix_quotients(&mut cx.terms, model, &path.updates, &mut literals)?;
    let second = cx.substitute(&first, variables, &first);
    let (mut strides, mut guards) = (Vec::new(), Vec::new());
    for (&once, &twice) in first.iter().zip(&second) {
        let is_number = *cx.terms.sort(once) == Sort::Int;
        let change = if is_number { Linear::difference(&cx.terms, twice, once) } else { Linear::default() };
        if !is_number && once != twice {
            return Ok(None);
        }
        let stride = change.value(&cx.terms, model)?;
        guards.push(Constraint::zero(change.offset(-&stride)).term(&mut cx.terms));
        strides.push(stride);
    }
    let moved = |terms: &mut Terms, state: &[TermId], times: &Linear| {
        let shift = |(value, stride): (&TermId, &IBig)| match stride.is_zero() {
            true => *value,
            false => Linear::of(terms, *value).plus(stride, times).term(terms),
        };
        state.iter().zip(&strides).map(shift).collect_vec()
    };
    let stepped = moved(&mut cx.terms, variables, &Linear::constant(1));
    let mut step = pairing(variables, &stepped);
    let affine = first
        .iter()
        .zip(&strides)
        .all(|(update, stride)| drift(&mut cx.terms, &mut step, *update).as_ref() == Some(stride));
    if !affine || strides.iter().all(IBig::is_zero) {
        return Ok(None);
    }
    let (mut convex, bent): (Vec<_>, Vec<_>) =
        literals.into_iter().partition(|literal| is_convex(&mut cx.terms, &mut step, *literal));
    let mut straightened = Vec::new();
    let fixed = fix_quotients(&mut cx.terms, model, &bent, &mut straightened)?;
    straightened.extend(fixed);
    if !straightened.iter().all(|literal| is_convex(&mut cx.terms, &mut step, *literal)) {
        return Ok(None);
    }
    convex.extend(straightened);
    let rounds = fresh(&mut cx.terms, "rounds", Sort::Int);
    let last = moved(&mut cx.terms, &first, &Linear::atom(rounds).offset(-2));
    guards.extend([variables, &first, &last].into_iter().flat_map(|state| cx.substitute(&convex, variables, state)));
    guards.push(cx.terms.between(rounds, 2, MAX_ROUNDS));
    let updates = moved(&mut cx.terms, &first, &Linear::atom(rounds).offset(-1));
    Ok(Some(Edge { guard: cx.terms.and(guards), updates, choices: vec![rounds], ..cycle.clone() }))
}

/// The constant that each step adds to a term, if it is a sum of variables and of terms that the
/// step leaves alone.
fn drift(terms: &mut Terms, step: &mut Rewriter, term: TermId) -> Option<IBig> {
    let stepped = step.rewrite(terms, term, normalise);
    if *terms.sort(term) != Sort::Int {
        return (stepped == term).then_some(IBig::ZERO);
    }
    Some(Linear::difference(terms, stepped, term)).filter(Linear::is_constant).map(|change| change.constant)
}

fn is_convex(terms: &mut Terms, step: &mut Rewriter, literal: TermId) -> bool {
    match Constraint::of(terms, literal) {
        Some(Constraint { form, relation: Relation::AtMostZero | Relation::Zero }) => match form.parts() {
            // A quotient by a constant is monotonic.
            &[(atom, _)] if let (Op::Div, &[dividend, divisor]) = (terms.op(atom), terms.operands(atom)) => {
                terms.as_const(divisor).is_some() && drift(terms, step, dividend).is_some()
            }
            parts => parts.iter().all(|(atom, _)| drift(terms, step, *atom).is_some()),
        },
        _ => drift(terms, step, literal).is_some(),
    }
}

/// Makes divisions by constants linear, under the new literals that keep each quotient as it is.
fn fix_quotients(
    terms: &mut Terms,
    model: &mut Valuation,
    roots: &[TermId],
    literals: &mut Vec<TermId>,
) -> Result<Vec<TermId>> {
    let mut rewriter = Rewriter::default();
    let mut rule = |terms: &mut Terms, op: &Op, operands: &[TermId]| {
        let (Op::Div | Op::Mod, &[dividend, divisor]) = (op, operands) else { return None };
        let size = terms.as_const(divisor)?.as_int().filter(|size| **size > IBig::ZERO)?.clone();
        let division = terms.apply(Op::Div, operands);
        let quotient = model.number(terms, division).ok()?;
        let rest = Linear::of(terms, dividend).offset(-&quotient * &size);
        let bounds = [rest.negated(), rest.clone().offset(IBig::ONE - size)];
        literals.extend(bounds.map(|form| Constraint::at_most_zero(form).term(terms)));
        Some(if *op == Op::Div { terms.int(quotient) } else { rest.term(terms) })
    };
    Ok(roots.iter().map(|root| rewriter.rewrite(terms, *root, &mut rule)).collect())
}
