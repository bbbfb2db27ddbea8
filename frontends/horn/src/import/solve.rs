//! Turning a clause's equations into definitions, so that fewer of its variables are choices.
//!
//! An equation defines a variable once all its other variables are known, so definitions never
//! form a cycle. When none does, one more variable is left as a choice and counts as known.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Op, Sort, TermId, Terms, Value};

/// Larger equations stay constraints, which keeps the work linear however terms are shared.
const MAX_EQUATION_SIZE: usize = 1024;
/// How many operators may stand between a variable and the `=`.
const MAX_ISOLATION_DEPTH: usize = 8;

#[derive(Default)]
pub struct Solution {
    /// Variables and their values. Each value reads only variables that are not defined later.
    pub definitions: Vec<(TermId, TermId)>,
    pub constraints: Vec<TermId>,
}

struct Equation {
    constraint: usize,
    sides: [TermId; 2],
    unknowns: Vec<TermId>,
}

pub fn solve(terms: &mut Terms, constraints: &[TermId], given: &FxHashSet<TermId>) -> Solution {
    let mut equations: Vec<Equation> = Vec::new();
    let mut uses: FxHashMap<TermId, Vec<usize>> = FxHashMap::default();
    for (constraint, term) in constraints.iter().enumerate() {
        if let Some(sides) = sides(terms, *term)
            && let Some(mut unknowns) = variables(terms, &sides)
        {
            unknowns.retain(|variable| !given.contains(variable));
            unknowns.iter().for_each(|variable| uses.entry(*variable).or_default().push(equations.len()));
            equations.push(Equation { constraint, sides, unknowns });
        }
    }
    // A variable that stands alone on one side is likely to be defined, so it is given up last.
    let alone: FxHashSet<TermId> = equations.iter().flat_map(|equation| equation.sides).collect();
    let mut choices = uses.keys().copied().sorted_by_key(|variable| (alone.contains(variable), *variable));
    let mut ready = (0..equations.len()).rev().filter(|at| equations[*at].unknowns.len() == 1).collect_vec();
    let (mut solution, mut is_used) = (Solution::default(), vec![false; constraints.len()]);
    loop {
        let known = match ready.pop().map(|at| &equations[at]) {
            Some(equation) => {
                let [variable] = equation.unknowns[..] else { continue };
                let Some(value) = isolate(terms, variable, equation.sides) else { continue };
                solution.definitions.push((variable, value));
                is_used[equation.constraint] = true;
                variable
            }
            None if let Some(choice) = choices.next() => choice,
            None => break,
        };
        for at in uses.remove(&known).unwrap_or_default() {
            equations[at].unknowns.retain(|variable| *variable != known);
            ready.extend((equations[at].unknowns.len() == 1).then_some(at));
        }
    }
    solution.constraints = constraints.iter().zip(is_used).filter(|(_, used)| !used).map(|(term, _)| *term).collect();
    solution
}

/// The constraint as an equation, if it is one.
fn sides(terms: &mut Terms, constraint: TermId) -> Option<[TermId; 2]> {
    let is_denied = *terms.op(constraint) == Op::Not;
    let core = if is_denied { terms.operands(constraint)[0] } else { constraint };
    match (terms.op(core), terms.operands(core)) {
        (Op::Var(..), _) => Some([core, Terms::bool(!is_denied)]),
        (Op::Eq, &[a, b]) if !is_denied => Some([a, b]),
        (Op::Eq, &[a, b]) if *terms.sort(a) == Sort::Bool => {
            Some(if terms.as_var(a).is_some() { [a, terms.not(b)] } else { [terms.not(a), b] })
        }
        _ => None,
    }
}

/// The variables under the roots, unless the terms are too large.
fn variables(terms: &Terms, roots: &[TermId]) -> Option<Vec<TermId>> {
    let (mut seen, mut pending, mut found) = (FxHashSet::default(), roots.to_vec(), Vec::new());
    while let Some(term) = pending.pop() {
        if seen.len() + terms.operands(term).len() > MAX_EQUATION_SIZE {
            return None;
        }
        if seen.insert(term) {
            found.extend(terms.as_var(term).map(|_| term));
            pending.extend(terms.operands(term));
        }
    }
    Some(found)
}

/// The one value of the variable that makes the sides equal.
fn isolate(terms: &mut Terms, variable: TermId, sides: [TermId; 2]) -> Option<TermId> {
    let holder = |terms: &Terms, parts: &[TermId]| {
        let holds = |part: &TermId| variables(terms, &[*part]).is_none_or(|found| found.contains(&variable));
        parts.iter().positions(holds).exactly_one().ok()
    };
    let side = holder(terms, &sides)?;
    let (mut term, mut value) = (sides[side], sides[1 - side]);
    for _ in 0..=MAX_ISOLATION_DEPTH {
        if term == variable {
            return Some(value);
        }
        let mut others = terms.operands(term).to_vec();
        let (op, position) = (terms.op(term).clone(), holder(terms, &others)?);
        term = others.remove(position);
        value = match (&op, &others[..]) {
            (Op::Not | Op::Neg | Op::BvNot | Op::BvNeg, _) => terms.apply(op, &[value]),
            (Op::Mul, [factor]) if terms.as_const(*factor) == Some(&Value::int(-1)) => terms.apply(Op::Neg, &[value]),
            (Op::Add, _) => {
                let negated = others.iter().map(|other| terms.apply(Op::Neg, &[*other])).collect_vec();
                terms.sum([value].into_iter().chain(negated))
            }
            (Op::BvAdd, &[other]) => terms.apply(Op::BvSub, &[value, other]),
            (Op::Sub | Op::BvSub, &[other]) if position == 1 => terms.apply(op, &[other, value]),
            (Op::Sub, &[other]) => terms.sum([value, other]),
            (Op::BvSub, &[other]) => terms.apply(Op::BvAdd, &[value, other]),
            _ => return None,
        };
    }
    None
}
