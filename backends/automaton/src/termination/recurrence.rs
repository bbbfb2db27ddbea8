//! Recurrent sets (Gupta, Henzinger, Majumdar, Rybalchenko and Xu, POPL 2008), as the largest conjunction of
//! simple facts about one state that a cycle keeps true.

use itertools::Itertools;
use tribunal_ir::evidence::{Recurrence, Trace};
use tribunal_ir::symbolic::Machine;
use tribunal_ir::{Model, Op, Rewriter, Sort, TermId, Terms, Value};
use tribunal_symbolic::{Valuation, free_variables, normalise};

use super::visits::{Visit, variables};
use crate::context::{Context, Result, Stop, pairing};
use crate::session::Session;

const MAX_STEPS: usize = 2000;
/// Beyond this many integers, their differences are not tried.
const MAX_PAIRED: usize = 8;

/// One round, over symbols for the values at its start.
struct Cycle {
    symbols: Vec<TermId>,
    /// That the symbols are within their sorts.
    domain: TermId,
    guards: Vec<TermId>,
    after: Vec<TermId>,
}

/// A set that has the state of the visit, and that the steps from there to the run's end never leave.
pub fn find(cx: &mut Context, model: &Model, trace: &Trace, visit: &Visit) -> Result<Option<Recurrence>> {
    let Some((terms, cycle)) = cycle(model, trace, visit) else { return Ok(None) };
    cx.restart(terms, u64::MAX);
    let facts = match lasting_facts(cx, &cycle, &visit.values) {
        Ok(Some(facts)) => facts,
        Ok(None) | Err(Stop::Undecided(_) | Stop::Failed(_)) => return Ok(None),
        Err(stop) => return Err(stop),
    };
    let (whole, mut terms) = (cx.terms.and(facts), Terms::with_variables_of(&model.terms));
    let set = pairing(&cycle.symbols, &variables(model, &mut terms, visit.at)).copy(
        &cx.terms,
        &mut terms,
        whole,
        |_, _, _| None,
    );
    Ok(Some(Recurrence { trace: trace.clone(), loop_start: visit.position, terms, set }))
}

fn cycle(model: &Model, trace: &Trace, visit: &Visit) -> Option<(Terms, Cycle)> {
    let steps = Some(&trace.steps[visit.position..]).filter(|steps| steps.len() <= MAX_STEPS)?;
    let (mut machine, places) =
        (Machine::new(model)?, [&model.globals[..], &model.procedure_at(visit.at).locals].concat());
    let mut state = machine.entered(model.locations[visit.at].procedure);
    state.reached = Terms::TRUE;
    let (symbols, mut chosen, mut guards) = (machine.forget(&mut state, &places), Rewriter::default(), Vec::new());
    let domain = state.reached;
    state.stack[0] = visit.at;
    for step in steps {
        let firing = machine.fire(&state, &model.rules[step.rule]);
        for (choice, value) in firing.choices.iter().zip(&step.choices) {
            chosen.set(*choice, machine.terms.constant(value.clone()));
        }
        guards.push(firing.enabled);
        state = firing.next;
    }
    let after = places.iter().map(|var| Some(state.values[machine.slot(&state, *var)?])).collect::<Option<Vec<_>>>()?;
    let (mut terms, guard) = (machine.terms, guards);
    let guard = terms.and(guard);
    let mut plain = |term| chosen.rewrite(&mut terms, term, normalise);
    let (guard, after) = (plain(guard), after.into_iter().map(plain).collect_vec());
    let is_closed = free_variables(&terms, after.iter().copied().chain([guard])).iter().all(|it| symbols.contains(it));
    let guards = terms.conjuncts(guard);
    is_closed.then_some((terms, Cycle { symbols, domain, guards, after }))
}

/// The guards, and as few further facts as keep them true.
fn lasting_facts(cx: &mut Context, cycle: &Cycle, values: &[Value]) -> Result<Option<Vec<TermId>>> {
    let mut start = Valuation::from_iter(cycle.symbols.iter().copied().zip(values.iter().cloned()));
    let next_guards = cx.substitute(&cycle.guards, &cycle.symbols, &cycle.after);
    let mut facts = [next_guards, guesses(&mut cx.terms, &cycle.symbols, values)].concat();
    facts.retain(|fact| start.holds(&cx.terms, *fact) == Ok(true));
    let mut session = Session::open(cx)?;
    session.expect_hard_queries();
    [cycle.domain].iter().chain(&cycle.guards).try_for_each(|known| session.assert(cx, *known))?;
    // The facts that some state of the set leads out of, with `None` for a guard.
    let mut broken = |cx: &mut Context, facts: &[TermId]| -> Result<Option<Vec<TermId>>> {
        let later = cx.substitute(&[facts, &cycle.guards].concat(), &cycle.symbols, &cycle.after);
        let leaves = cx.negation(&later);
        if !session.satisfiable(cx, &[facts, &[leaves]].concat())? {
            return Ok(Some(Vec::new()));
        }
        let mut model = session.model(cx, &cycle.symbols)?;
        let failing = later.iter().positions(|it| model.holds(&cx.terms, *it) != Ok(true)).collect_vec();
        Ok(failing.iter().map(|at| facts.get(*at).copied()).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()))
    };
    loop {
        match broken(cx, &facts)? {
            None => return Ok(None),
            Some(none) if none.is_empty() => break,
            Some(some) => facts.retain(|fact| !some.contains(fact)),
        }
    }
    for position in (0..facts.len()).rev() {
        let fact = facts.remove(position);
        if broken(cx, &facts)? != Some(Vec::new()) {
            facts.insert(position, fact);
        }
    }
    Ok(Some([&cycle.guards[..], &facts].concat()))
}

/// The plainest come first.
fn guesses(terms: &mut Terms, symbols: &[TermId], values: &[Value]) -> Vec<TermId> {
    let values = values.iter().map(|value| terms.constant(value.clone())).collect_vec();
    let mut numbers = symbols.iter().copied().zip(values.iter().copied()).collect_vec();
    numbers.retain(|(symbol, _)| *terms.sort(*symbol) == Sort::Int);
    let pairs = numbers.iter().array_combinations().filter(|_| numbers.len() <= MAX_PAIRED);
    let gaps = pairs.map(|[a, b]| (terms.apply(Op::Sub, &[a.0, b.0]), terms.apply(Op::Sub, &[a.1, b.1]))).collect_vec();
    let ([zero, two], mut found) = ([0, 2].map(|number| terms.int(number)), Vec::new());
    for &(number, value) in numbers.iter().chain(&gaps) {
        let parities = [number, value].map(|it| terms.apply(Op::Mod, &[it, two]));
        found.extend(
            [(zero, number), (number, zero), (value, number), (number, value)].map(|(a, b)| terms.at_most(a, b)),
        );
        found.push(terms.equal(parities[0], parities[1]));
    }
    for (&symbol, &value) in symbols.iter().zip(&values) {
        if let Sort::BitVec(_) = terms.sort(symbol) {
            let parities = [symbol, value].map(|it| terms.apply(Op::Extract { high: 0, low: 0 }, &[it]));
            found.push(terms.equal(parities[0], parities[1]));
        }
        found.push(terms.equal(symbol, value));
    }
    found
}
