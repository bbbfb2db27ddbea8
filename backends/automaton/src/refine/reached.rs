//! Following a feasible edge backwards, and the states that are known to be reachable.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{TermId, Value};
use tribunal_symbolic::{Valuation, project, respell, with_inequalities};

use super::arrivals::image;
use super::{Abstraction, Goal};
use crate::automaton::{Automaton, Derivation, EdgeId, Firing};
use crate::context::{Context, Result};
use crate::session::{Session, wrong_model};

type FactId = usize;

/// The edge gives every state of the formula from some states of the premises.
struct Fact {
    formula: TermId,
    edge: EdgeId,
    premises: Vec<FactId>,
}

pub struct Reached<'a> {
    automaton: &'a Automaton,
    facts: Vec<Fact>,
    by_point: Vec<Vec<FactId>>,
}

pub enum Descent {
    /// The goal is reachable if some state of the cube is, at one source of the edge, other sources
    /// allowing. The model has inputs that show this.
    Earlier {
        edge: EdgeId,
        copy: usize,
        cube: Vec<TermId>,
        model: Valuation,
    },
    Reached(FactId),
}

impl<'a> Reached<'a> {
    pub fn new(automaton: &'a Automaton) -> Reached<'a> {
        Reached { automaton, facts: Vec::new(), by_point: vec![Vec::new(); automaton.variables.len()] }
    }

    /// Goes on from a goal that the abstraction has just failed to exclude. The edge's sources are given
    /// reachable states one after another, and the first that has none yields the next goal.
    pub fn descend<'h, A: Abstraction<'h>>(
        &mut self,
        cx: &mut Context<'h>,
        abstraction: &mut A,
        goal: &Goal<A::Place>,
    ) -> Result<Descent> {
        let (edge, mut model) = abstraction.arrivals(goal.place).witness(cx, self.automaton)?;
        let sources = &self.automaton.edges[edge].sources;
        let (mut assumed, mut open) = (vec![abstraction.arrivals(goal.place).taken(edge)], None);
        for copy in 0..sources.len() {
            let facts = self.formulas(cx, edge, copy);
            let known = cx.terms.or(facts.iter().copied());
            assumed.push(known);
            if !model.holds(&cx.terms, known)? {
                if facts.is_empty() || abstraction.excludes(cx, goal, &assumed)?.is_some() {
                    open = Some(copy);
                    break;
                }
                model = abstraction.arrivals(goal.place).session.model(cx, &self.automaton.inputs[edge])?;
            }
        }
        let (mut premises, mut formulas) = (Vec::new(), Vec::new());
        for (copy, source) in sources.iter().enumerate().take(open.unwrap_or(sources.len())) {
            let facts = self.formulas(cx, edge, copy);
            let met =
                facts.iter().position(|fact| model.holds(&cx.terms, *fact) == Ok(true)).ok_or_else(wrong_model)?;
            premises.push(self.by_point[*source][met]);
            formulas.push(facts[met]);
        }
        let Some(open) = open else {
            let cube = image(cx, self.automaton, edge, model, formulas)?;
            self.by_point[self.automaton.edges[edge].target].push(self.facts.len());
            self.facts.push(Fact { formula: cx.terms.and(cube), edge, premises });
            return Ok(Descent::Reached(self.facts.len() - 1));
        };
        for copy in open + 1..sources.len() {
            formulas.extend(abstraction.premises(cx, goal.place, edge, copy));
        }
        formulas.extend(self.automaton.before(cx, edge, &goal.cube));
        let cube = self.preimage(cx, edge, open, &mut model, formulas)?;
        Ok(Descent::Earlier { edge, copy: open, cube, model })
    }

    /// The facts about one source of an edge, said of its copy.
    fn formulas(&self, cx: &mut Context, edge: EdgeId, copy: usize) -> Vec<TermId> {
        let source = self.automaton.edges[edge].sources[copy];
        let formulas = self.by_point[source].iter().map(|fact| self.facts[*fact].formula).collect_vec();
        cx.shift(&formulas, &self.automaton.variables[source], 0, copy)
    }

    /// States of one source, the model's among them, from which the edge can meet `formulas`.
    fn preimage(
        &self,
        cx: &mut Context,
        edge: EdgeId,
        copy: usize,
        model: &mut Valuation,
        mut formulas: Vec<TermId>,
    ) -> Result<Vec<TermId>> {
        let edge = &self.automaton.edges[edge];
        let variables = &self.automaton.variables[edge.sources[copy]];
        let kept = cx.copies(variables, copy);
        formulas.push(edge.guard);
        cx.work += 100 + 2 * cx.terms.subterms(formulas.iter().copied()).len() as u64;
        let cube = project(&mut cx.terms, model, &formulas, |variable| kept.contains(&variable))?;
        let cube = cx.shift(&cube, variables, copy, 0);
        let cube = respell(&mut cx.terms, cube);
        Ok(with_inequalities(&mut cx.terms, cube))
    }

    /// Concrete steps to a fact about the error, found from the last to the first.
    pub fn derive(&self, cx: &mut Context, root: FactId) -> Result<Derivation> {
        type Wanted = (FactId, Vec<Value>);
        let (mut session, mut derivation) = (Session::open(cx)?, Derivation::new());
        let mut derived: FxHashMap<Wanted, usize> = FxHashMap::default();
        let mut pending = vec![((root, Vec::new()), None::<(Vec<Wanted>, Vec<Value>)>)];
        while let Some((wanted, solved)) = pending.pop() {
            let fact = &self.facts[wanted.0];
            if let Some((premises, choices)) = solved {
                let premises = premises.iter().map(|premise| derived[premise]).collect();
                derived.insert(wanted, derivation.len());
                derivation.push(Firing { edge: fact.edge, choices, premises });
            } else if !derived.contains_key(&wanted) {
                let mut inputs = self.inputs_for(cx, &mut session, fact, &wanted.1)?.into_iter();
                let sizes = self.automaton.edges[fact.edge]
                    .sources
                    .iter()
                    .map(|source| self.automaton.variables[*source].len());
                let premises = fact
                    .premises
                    .iter()
                    .zip(sizes)
                    .map(|(id, size)| (*id, inputs.by_ref().take(size).collect()))
                    .collect_vec();
                pending.push((wanted, Some((premises.clone(), inputs.collect()))));
                pending.extend(premises.into_iter().map(|premise| (premise, None)));
            }
        }
        Ok(derivation)
    }

    fn inputs_for(&self, cx: &mut Context, session: &mut Session, fact: &Fact, state: &[Value]) -> Result<Vec<Value>> {
        let edge = &self.automaton.edges[fact.edge];
        let state = state.iter().map(|value| cx.terms.constant(value.clone())).collect_vec();
        let mut query = cx.equalities(&edge.updates, &state);
        query.push(edge.guard);
        for (copy, (source, premise)) in edge.sources.iter().zip(&fact.premises).enumerate() {
            query.push(self.automaton.shifted(cx, *source, self.facts[*premise].formula, copy));
        }
        if !session.satisfiable(cx, &query)? {
            return Err(wrong_model());
        }
        session.values(cx, &self.automaton.inputs[fact.edge])
    }
}
