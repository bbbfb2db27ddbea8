//! Inductive invariants from weakest preconditions.

use std::collections::BTreeMap;

use tribunal_ir::evidence::{Evidence, Invariant};
use tribunal_ir::lemmas::Site;
use tribunal_ir::{LocationId, MAX_QUANTIFIER_DEPTH, Op, Rewriter, Rule, Scope, TermId, Terms, VarId};

use super::Unrolling;
use super::system::{State, System, target};
use crate::Unknown;

const MAX_NEW_TERMS: usize = 1 << 20;
/// A choice among more values than this is quantified over, and not spelled out.
const MAX_SPELLED_VALUES: u64 = 4;

/// A formula for each location, and under `None` for a thread that has ended.
type Formulas = BTreeMap<Option<LocationId>, TermId>;

/// The invariant that on each path the next states, as many as the depth, are safe, and `horizon`
/// holds of the one after.
pub fn look_ahead(path: &Unrolling, horizon: TermId) -> Result<Evidence, Unknown> {
    let (system, depth) = (&path.system, path.depth());
    let too_large = || Unknown::gave_up(format!("the property holds at depth {depth}, but its proof is too large"));
    let terms = &mut path.terms.clone();
    let mut now = State::default();
    for var in system.variables() {
        let scope = if system.locals.contains(&var) { Scope::Mover(0) } else { Scope::Shared };
        now.values.insert(var, terms.read(scope, var));
    }
    let places = system.rules.keys().copied().map(Some).chain([None]);
    let mut formulas: Formulas = places.map(|place| (place, horizon)).collect();
    for _ in 0..depth {
        let later = formulas.clone();
        for (place, formula) in &mut formulas {
            now.at = place.iter().map(|location| (*location, Terms::TRUE)).collect();
            let mut parts = vec![system.safe(terms, &now)];
            for rule in place.iter().flat_map(|location| &system.rules[location]) {
                let rule = &system.model.rules[*rule];
                parts.push(precondition(system, terms, &now, rule, later[&target(rule)]));
            }
            *formula = terms.and(parts);
            if terms.ids().len() > path.terms.ids().len() + MAX_NEW_TERMS {
                return Err(too_large());
            }
        }
    }
    for (place, formula) in &mut formulas {
        now.at = place.iter().map(|location| (*location, Terms::TRUE)).collect();
        for lemma in
            path.lemmas.iter().filter(|lemma| lemma.site == Site::Everywhere || Some(lemma.site) == place.map(Site::At))
        {
            let holds = system.read(terms, &now, lemma.formula);
            *formula = terms.and([*formula, holds]);
        }
    }
    if quantifier_depth(terms) > MAX_QUANTIFIER_DEPTH {
        return Err(too_large());
    }
    let (mut kept, mut copier) = (Terms::with_variables_of(terms), Rewriter::default());
    let stated = formulas.into_iter().filter_map(|(place, formula)| Some((place?, formula)));
    let locations = stated.map(|(at, formula)| (at, copier.copy(terms, &mut kept, formula, |_, _, _| None))).collect();
    Ok(Evidence::Invariant(Invariant { terms: kept, locations, ..Invariant::default() }))
}

/// Says that `goal` holds after the rule, whatever it chooses.
fn precondition(system: &System, terms: &mut Terms, now: &State, rule: &Rule, goal: TermId) -> TermId {
    let mut during = now.clone();
    let mut bound = Vec::new();
    for &choice in &rule.choices {
        let variable = terms.variable(choice).clone();
        let copy = terms.declare(variable.name, variable.sort.carrier());
        during.values.insert(choice, terms.var(copy));
        bound.push((choice, copy));
    }
    let effect = system.effect(terms, &during, rule);
    let changes = effect.assigned.into_iter().map(|(var, value)| (now.values[&var], value));
    let after = Rewriter::from_iter(changes).substitute(terms, goal);
    let body = terms.implies(effect.enabled, after);
    let spells = rule.choices.len() <= MAX_SPELLED_VALUES as usize;
    bound.into_iter().fold(body, |body, (choice, copy)| for_all(terms, choice, copy, body, spells))
}

fn for_all(terms: &mut Terms, choice: VarId, copy: VarId, body: TermId, spells: bool) -> TermId {
    let (sort, read) = (terms.variable(choice).sort.clone(), terms.var(copy));
    let Some(size) = sort.size().filter(|size| spells && *size <= MAX_SPELLED_VALUES) else {
        return terms.apply(Op::Forall(copy), &[body]);
    };
    let instance = |position| {
        let value = terms.constant(sort.member(position));
        Rewriter::from_iter([(read, value)]).substitute(terms, body)
    };
    let instances: Vec<_> = (0..size).map(instance).collect();
    terms.and(instances)
}

fn quantifier_depth(terms: &Terms) -> usize {
    let mut depths = tribunal_ir::Table::<TermId, usize>::default();
    for term in terms.ids() {
        let below = terms.operands(term).iter().map(|operand| depths[*operand]).max().unwrap_or(0);
        depths.push(below + usize::from(matches!(terms.op(term), Op::Forall(_) | Op::ForallIn(_))));
    }
    depths.into_values().max().unwrap_or(0)
}
