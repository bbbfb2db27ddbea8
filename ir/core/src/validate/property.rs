//! Properties and invariants.

use rustc_hash::FxHashSet;

use super::terms::Place;
use super::{Checker, Site};
use crate::evidence::Invariant;
use crate::{Buchi, Claim, Event, EventKind, Ltl, LtlNode, Modal, ModalNode, Pattern, Property, Whose};

const SEQUENTIAL: &str = "it needs a model with one thread, one mover in each rule and no spawning";

impl<'a> Checker<'a> {
    pub(super) fn property(&mut self, property: &'a Property) {
        let site = Site::property(property);
        property.subjects.iter().flatten().for_each(|pattern| self.pattern(site, pattern));
        match &property.claim {
            Claim::Unreachable(patterns) => patterns.iter().for_each(|pattern| self.pattern(site, pattern)),
            Claim::DeadlockFree => {}
            Claim::Terminates(places) => places.iter().for_each(|at| _ = self.top_location(site, *at)),
            Claim::Ltl { formula, .. } => self.ltl(site, formula),
            Claim::Fair { formula, constraints } => {
                let exist = constraints.iter().all(|it| {
                    let is_stray =
                        matches!(it.threads, Whose::Only(thread) if self.model.threads.get(thread).is_none());
                    !is_stray && it.rules.iter().all(|rule| self.model.rules.get(*rule).is_some())
                });
                self.require(exist, site, "its fairness speaks of a rule or a thread that does not exist");
                self.ltl(site, formula);
            }
            Claim::Never(automaton) => self.buchi(site, automaton),
            Claim::Modal(formula) => self.modal(site, formula),
            Claim::Delta { goal, lemmas } => {
                for (kind, facts, place) in [("goal", goal, Place::state()), ("lemma", lemmas, Place::lemma())] {
                    for fact in facts {
                        self.condition(Site::new(kind, &fact.name, fact.span), &place, fact.term);
                    }
                }
            }
        }
    }

    fn pattern(&mut self, site: Site<'a>, pattern: &Pattern) {
        if let Some(movers) = self.procedures_at(site, pattern.threads.iter().copied()) {
            self.condition(site, &Place::step(&movers, &[]), pattern.constraint);
        }
    }

    fn operands(&mut self, site: Site, position: usize, operands: &[usize]) {
        let are_earlier = operands.iter().all(|operand| *operand < position);
        self.require(are_earlier, site, format_args!("node {position} has an operand that does not come before it"));
    }

    fn ltl(&mut self, site: Site<'a>, formula: &Ltl) {
        use LtlNode::{Always, And, Atom, Eventually, Next, Not, Or, Release, Until, WeakUntil};
        self.require(!formula.nodes.is_empty(), site, "its formula is empty");
        for (position, node) in formula.nodes.iter().enumerate() {
            match *node {
                Atom(term) => self.condition(site, &Place::state(), term),
                Not(a) | Next(a) | Always(a) | Eventually(a) => self.operands(site, position, &[a]),
                And(a, b) | Or(a, b) | Until(a, b) | WeakUntil(a, b) | Release(a, b) => {
                    self.operands(site, position, &[a, b]);
                }
            }
        }
    }

    fn buchi(&mut self, site: Site<'a>, automaton: &Buchi) {
        let count = automaton.states.len();
        self.require(automaton.initial < count, site, "its initial state does not exist");
        for edge in &automaton.edges {
            self.require(edge.from < count && edge.to < count, site, "an edge has a state that does not exist");
            self.condition(site, &Place::state(), edge.guard);
        }
    }

    fn modal(&mut self, site: Site<'a>, formula: &Modal) {
        self.require(self.is_sequential, site, SEQUENTIAL);
        self.require(!formula.nodes.is_empty(), site, "its formula is empty");
        for (position, node) in formula.nodes.iter().enumerate() {
            match node {
                ModalNode::Atom(term) => self.condition(site, &Place::state(), *term),
                ModalNode::And(operands) => self.operands(site, position, operands),
                ModalNode::Implies(term, body) => {
                    self.condition(site, &Place::state(), *term);
                    self.operands(site, position, &[*body]);
                }
                ModalNode::Box { events, .. } => events.iter().for_each(|event| self.event(site, formula, event)),
            }
        }
        let nexts = formula.nodes.iter().filter_map(|node| match node {
            ModalNode::Box { next, .. } => Some(next),
            _ => None,
        });
        for node in nexts.chain(&formula.assumed).chain(formula.abbreviations.iter().map(|short| &short.node)) {
            self.require(*node < formula.nodes.len(), site, format_args!("node {node} does not exist"));
        }
        let mut grouped = self.model.locations.map(|_| false);
        for &location in formula.groups.iter().flatten() {
            if self.require(grouped.get(location).is_some(), site, format_args!("{location:?} does not exist")) {
                let is_first = !std::mem::replace(&mut grouped[location], true);
                self.require(
                    is_first,
                    site,
                    format_args!("`{}` is in a group twice", self.model.locations[location].name),
                );
            }
        }
    }

    fn event(&mut self, site: Site, formula: &Modal, event: &Event) {
        for group in event.from.iter().chain(&event.to) {
            self.require(*group < formula.groups.len(), site, format_args!("group {group} does not exist"));
        }
        if let EventKind::Return { result: Some(value), .. } = &event.kind {
            let sort = value.sort();
            self.require(sort.check().is_ok() && sort.contains(value), site, "an event's result is ill formed");
        }
    }

    pub(super) fn invariant(&mut self, invariant: &Invariant) {
        let model = self.model;
        self.require(self.is_sequential, Site::INVARIANT, SEQUENTIAL);
        let mut locations = FxHashSet::default();
        for &(id, term) in &invariant.locations {
            if self.top_location(Site::INVARIANT, id) {
                let location = &model.locations[id];
                let site = Site::new("the invariant at", &location.name, location.span);
                self.require(locations.insert(id), site, "it is given twice");
                self.condition(site, &Place::invariant(location.procedure), term);
            }
        }
        let mut procedures = FxHashSet::default();
        for summary in &invariant.summaries {
            let id = summary.procedure;
            let Some(procedure) = model.procedures.get(id) else {
                self.report(Site::INVARIANT, format_args!("{id:?} does not exist"));
                continue;
            };
            let site = Site::new("the summary of", &procedure.name, procedure.span);
            self.require(procedures.insert(id), site, "it is given twice");
            self.condition(site, &Place::entry(id), summary.requires);
            for (term, results) in [(summary.returns, &procedure.results[..]), (summary.throws, &[])] {
                term.into_iter().for_each(|term| self.condition(site, &Place::exit(id, results), term));
            }
        }
    }
}
