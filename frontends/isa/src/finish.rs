//! Making a system of a draft, in which every place has a variable for now and one for the start.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{
    Action, Assignment, Claim, Fact, Model, Op, Pattern, Property, Rewriter, Scope, System, TermId, Terms, VarId,
};

/// A global of the draft, with the variable for its start value if it has one.
#[derive(Clone, Copy)]
pub struct Global {
    pub now: VarId,
    pub start: Option<VarId>,
}

pub fn variable(terms: &Terms, term: TermId) -> VarId {
    terms.as_var(term).expect("the term is a variable").1
}

pub fn assign(terms: &Terms, place: TermId, value: TermId) -> Assignment {
    Assignment { scope: Scope::Shared, var: variable(terms, place), value }
}

/// Every term of a model, its claim and its assumptions.
fn all_terms<'a>(
    model: &'a mut Model,
    claim: &'a mut Claim,
    assumptions: &'a mut [Fact],
) -> impl Iterator<Item = &'a mut TermId> {
    model.terms_mut().chain(claim.terms_mut()).chain(assumptions.iter_mut().map(|fact| &mut fact.term))
}

fn rewrite(
    model: &mut Model,
    claim: &mut Claim,
    assumptions: &mut [Fact],
    mut rule: impl FnMut(&mut Terms, TermId) -> TermId,
) {
    let mut terms = std::mem::take(&mut model.terms);
    all_terms(model, claim, assumptions).for_each(|term| *term = rule(&mut terms, *term));
    model.terms = terms;
}

/// Keeps only the globals that are used, and a start value only where it can differ from its place.
/// The draft's initial constraint and assumptions read start values.
pub fn finish(mut model: Model, mut property: Property, assumptions: Vec<Fact>, globals: &[Global]) -> System {
    let written: FxHashSet<VarId> = model.rules.values().flat_map(|rule| &rule.assignments).map(|it| it.var).collect();
    let pairs: Vec<(VarId, TermId, TermId)> =
        globals.iter().filter_map(|it| Some((it.now, model.terms.var(it.start?), model.terms.var(it.now)))).collect();
    let mut at_start = Rewriter::from_iter(pairs.iter().map(|(_, start, now)| (*start, *now)));
    model.initial_constraint = at_start.substitute(&mut model.terms, model.initial_constraint);
    // Only the constraint's own conjuncts are named, so that the names add no term to the model.
    let conjuncts = |fact: &Fact| {
        let whole = at_start.substitute(&mut model.terms, fact.term);
        let parts = model.terms.conjuncts(whole).into_iter().filter(|term| *term != Terms::TRUE);
        parts.map(|term| Fact { term, ..fact.clone() }).collect::<Vec<_>>()
    };
    let mut assumptions: Vec<Fact> = assumptions.iter().flat_map(conjuncts).collect();
    let unchanging = pairs.iter().filter(|(var, ..)| !written.contains(var));
    let mut unchanging = Rewriter::from_iter(unchanging.map(|(_, start, now)| (*start, *now)));
    rewrite(&mut model, &mut property.claim, &mut assumptions, |terms, term| unchanging.substitute(terms, term));

    let roots: Vec<TermId> = all_terms(&mut model, &mut property.claim, &mut assumptions).map(|term| *term).collect();
    let read: FxHashSet<VarId> = model.terms.reads(roots).into_iter().map(|(_, var)| var).collect();
    let mut initial = vec![model.initial_constraint];
    for &Global { now, start } in globals {
        let start = start.filter(|start| read.contains(start));
        if start.is_some() || read.contains(&now) || written.contains(&now) {
            model.globals.extend([now].into_iter().chain(start));
        }
        if let Some(start) = start {
            let (now, start) = (model.terms.var(now), model.terms.var(start));
            initial.push(model.terms.equal(now, start));
        }
    }
    model.initial_constraint = model.terms.and(initial);
    if let Some(thread) = model.threads.values().next() {
        let entry = model.procedures[thread.procedure].entry;
        property.subjects = vec![vec![Pattern { threads: vec![entry], constraint: Terms::TRUE }]];
    }
    zero_the_irrelevant(&mut model, &property.claim);
    compact(&mut model, &mut property.claim, &mut assumptions);
    System { assumptions, ..System::new(model, vec![property]) }
}

/// Gives a start value to each global that is always written before it is read, so that a search
/// need not try them all. It looks no further than a call.
fn zero_the_irrelevant(model: &mut Model, claim: &Claim) {
    let Claim::Delta { goal, .. } = claim else { return };
    let Some(end) = goal.iter().find_map(|fact| match model.terms.op(fact.term) {
        Op::At(_, location) => Some(*location),
        _ => None,
    }) else {
        return;
    };
    if model.procedures.len() > 1 {
        return;
    }
    let reads = |terms: &mut dyn Iterator<Item = TermId>| -> FxHashSet<VarId> {
        model.terms.reads(terms).into_iter().map(|(_, var)| var).collect()
    };
    let (rules_at, entry) = (model.rules_by_location(), model.procedures.values().map(|it| it.entry).next());
    let by_rule = model.rules.map(|rule| reads(&mut rule.terms()));
    let (by_goal, at_start) =
        (reads(&mut goal.iter().map(|it| it.term)), reads(&mut [model.initial_constraint].into_iter()));
    let is_live = |var: VarId| {
        let (mut pending, mut seen) = (Vec::from_iter(entry), FxHashSet::default());
        while let Some(location) = pending.pop() {
            if location == end && by_goal.contains(&var)
                || rules_at[location].iter().any(|it| by_rule[*it].contains(&var))
            {
                return true;
            }
            let keeping = rules_at[location].iter().map(|rule| &model.rules[*rule]);
            for rule in keeping.filter(|rule| rule.assignments.iter().all(|it| it.var != var)) {
                if let Action::Goto(next) = rule.movers[0].action
                    && seen.insert(next)
                {
                    pending.push(next);
                }
            }
        }
        false
    };
    let dead: Vec<VarId> =
        model.globals.iter().copied().filter(|var| !at_start.contains(var) && !is_live(*var)).collect();
    for var in dead {
        let zero = model.terms.variable(var).sort.default_value();
        model.initial_values.push(Assignment { scope: Scope::Shared, var, value: model.terms.constant(zero) });
    }
}

/// Moves the model into an arena with only the variables and terms that it uses.
fn compact(model: &mut Model, claim: &mut Claim, assumptions: &mut [Fact]) {
    let (draft, mut terms) = (std::mem::take(&mut model.terms), Terms::default());
    let mut renamed = FxHashMap::default();
    let mut rename = |terms: &mut Terms, var: VarId| {
        *renamed
            .entry(var)
            .or_insert_with(|| terms.declare(&draft.variable(var).name, draft.variable(var).sort.clone()))
    };
    let locals = model.procedures.values_mut().flat_map(|procedure| &mut procedure.locals);
    let in_rules = model.rules.values_mut().flat_map(|rule| {
        rule.choices.iter_mut().chain(rule.assignments.iter_mut().map(|assignment| &mut assignment.var))
    });
    let initial = model.initial_values.iter_mut().map(|initial| &mut initial.var);
    model
        .globals
        .iter_mut()
        .chain(locals)
        .chain(in_rules)
        .chain(initial)
        .for_each(|var| *var = rename(&mut terms, *var));
    let mut rewriter = Rewriter::default();
    for term in all_terms(model, claim, assumptions) {
        *term = rewriter.copy(&draft, &mut terms, *term, |terms, op, operands| {
            let op = match *op {
                Op::Var(scope, var) => Op::Var(scope, rename(terms, var)),
                Op::ForallIn(var) => Op::ForallIn(rename(terms, var)),
                Op::Forall(var) => Op::Forall(rename(terms, var)),
                _ => return None,
            };
            Some(terms.apply(op, operands))
        });
    }
    model.terms = terms;
}

/// Replaces an array by a variable for each cell that is used. Every index must be a constant.
pub fn split_into_cells(
    model: &mut Model,
    claim: &mut Claim,
    assumptions: &mut [Fact],
    array: Global,
    name: impl Fn(&Terms, TermId) -> String,
) -> Vec<Global> {
    let mut cells = IndexMap::<TermId, Global>::new();
    let mut cell = |terms: &mut Terms, index: TermId| {
        *cells.entry(index).or_insert_with(|| {
            let sort = terms.variable(array.now).sort.index_and_element().expect("it is an array").1.clone();
            let name = name(terms, index);
            Global { now: terms.declare(&name, sort.clone()), start: Some(terms.declare(format!(".{name}"), sort)) }
        })
    };
    for rule in model.rules.values_mut() {
        let Some(position) = rule.assignments.iter().position(|it| it.var == array.now) else { continue };
        let mut written = rule.assignments.remove(position).value;
        while let (Op::Store, &[earlier, index, value]) = (model.terms.op(written), model.terms.operands(written)) {
            let var = cell(&mut model.terms, index).now;
            if rule.assignments.iter().all(|later| later.var != var) {
                rule.assignments.push(Assignment { scope: Scope::Shared, var, value });
            }
            written = earlier;
        }
    }
    let mut rewriter = Rewriter::default();
    rewrite(model, claim, assumptions, |terms, term| {
        rewriter.rewrite(terms, term, |terms, op, operands| {
            let (Op::Select, &[from, index]) = (op, operands) else { return None };
            let (scope, var) = terms.as_var(from).filter(|(_, var)| *var == array.now || Some(*var) == array.start)?;
            let cell = cell(terms, index);
            Some(terms.read(scope, if var == array.now { cell.now } else { cell.start? }))
        })
    });
    cells.into_values().collect()
}
