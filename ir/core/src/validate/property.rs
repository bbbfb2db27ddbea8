//! Properties and invariants.

use itertools::Itertools;

use super::terms::{FORALL, GLOBALS, STATE, STRANGERS};
use super::{Check, Checker, find};
use crate::evidence::{Invariant, Summary};
use crate::{Buchi, Claim, Ltl, LtlNode, Modal, ModalNode, Property, Whose};

const SEQUENTIAL: &str = "it needs a model with one thread, one mover in each rule and no spawning";

impl Checker<'_> {
    pub(super) fn property(&mut self, Property { claim, subjects, .. }: &Property) -> Check {
        let (model, state) = (self.model, self.place(STATE, (&[], None), &[]));
        for pattern in subjects.iter().flatten().chain(claim.patterns()) {
            let movers: Vec<_> = pattern.threads.iter().map(|at| self.top(*at)).try_collect()?;
            let place = self.place(STATE, (&movers, None), &[]);
            self.conditions(place, [pattern.constraint])?;
        }
        for constraint in claim.fairness(model) {
            constraint.rules.iter().try_for_each(|rule| find(&model.rules, *rule).map(drop))?;
            if let Whose::Only(thread) = constraint.threads {
                find(&model.threads, thread)?;
            }
        }
        match claim {
            Claim::Unreachable(_) | Claim::DeadlockFree => return Ok(()),
            Claim::Terminates(places) => places.iter().try_for_each(|at| self.top(*at).map(drop))?,
            Claim::Ltl { formula, .. } | Claim::Fair { formula, .. } => ltl(formula)?,
            Claim::Never(Buchi { states, initial, edges }) => {
                let mut named = edges.iter().flat_map(|edge| [edge.from, edge.to]).chain([*initial]);
                ensure!(named.all(|state| state < states.len()), "it names a state that does not exist");
            }
            Claim::Modal(formula) => self.modal(formula)?,
            Claim::Delta { goal, lemmas } => {
                self.facts("goal", goal, STATE);
                self.facts("lemma", lemmas, STATE | FORALL | STRANGERS);
                return Ok(());
            }
        }
        self.conditions(state, claim.terms())
    }

    fn modal(&self, formula @ Modal { groups, nodes, assumed, abbreviations }: &Modal) -> Check {
        ensure!(self.model.is_sequential(), "{SEQUENTIAL}");
        are_in_order(nodes.iter().map(|node| match node {
            ModalNode::And(operands) => operands.iter().copied().max(),
            ModalNode::Implies(_, body) => Some(*body),
            ModalNode::Atom(_) | ModalNode::Box { .. } => None,
        }))?;
        let nexts = nodes.iter().filter_map(|it| if let ModalNode::Box { next, .. } = it { Some(next) } else { None });
        let mut named = nexts.chain(assumed).chain(abbreviations.iter().map(|short| &short.node));
        ensure!(named.all(|node| *node < nodes.len()), "it names a node that does not exist");
        let mut ends = formula.events().flat_map(|(_, event)| event.from.iter().chain(&event.to));
        ensure!(ends.all(|group| *group < groups.len()), "it names a group that does not exist");
        let is_formed = formula.results().all(|value| value.sort().check().is_ok() && value.sort().contains(value));
        ensure!(is_formed, "an event's result is ill formed");
        ensure!(groups.iter().flatten().all_unique(), "a location is in a group twice");
        groups.iter().flatten().try_for_each(|at| find(&self.model.locations, *at).map(drop))
    }

    pub(super) fn invariant(&mut self, Invariant { terms, locations, summaries }: &Invariant) -> Check {
        ensure!(terms.extends(&self.model.terms), "it does not have the model's variables");
        ensure!(self.model.is_sequential(), "{SEQUENTIAL}");
        ensure!(locations.iter().map(|it| it.0).all_unique(), "a location is given twice");
        ensure!(summaries.iter().map(|it| it.procedure).all_unique(), "a procedure is given twice");
        for &(at, term) in locations {
            let (procedure, own) = (self.top(at)?, &self.model.locations[at]);
            let place = self.place(GLOBALS | FORALL, (&[procedure], Some(procedure)), &[]);
            self.item("the invariant at", &own.name, own.span, |it| it.conditions(place, [term]));
        }
        for &Summary { procedure, requires, returns, throws } in summaries {
            let own = find(&self.model.procedures, procedure)?;
            self.item("the summary of", &own.name, own.span, |it| {
                it.contract(procedure, requires, returns.as_slice(), &own.results)?;
                it.contract(procedure, requires, throws.as_slice(), &[])
            });
        }
        Ok(())
    }
}

fn ltl(formula: &Ltl) -> Check {
    use LtlNode::{Always, And, Atom, Eventually, Next, Not, Or, Release, Until, WeakUntil};
    are_in_order(formula.nodes.iter().map(|node| match *node {
        Atom(_) => None,
        Not(a) | Next(a) | Always(a) | Eventually(a) => Some(a),
        And(a, b) | Or(a, b) | Until(a, b) | WeakUntil(a, b) | Release(a, b) => Some(a.max(b)),
    }))
}

/// Takes the last operand of each node.
fn are_in_order(operands: impl ExactSizeIterator<Item = Option<usize>>) -> Check {
    ensure!(operands.len() > 0, "its formula is empty");
    let late = operands.enumerate().find(|(node, operand)| *operand >= Some(*node));
    late.map_or(Ok(()), |(node, _)| Err(format!("node {node} has an operand that does not come before it")))
}
