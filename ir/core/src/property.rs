//! Properties, and the tasks that pair one with a model.

use crate::{Fairness, LocationId, Modal, ModalNode, Model, Span, TermId};

/// One question for a backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub model: Model,
    pub property: Property,
}

/// Its terms live in its model's arena.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// Distinct within a program.
    pub name: String,
    pub span: Span,
    pub claim: Claim,
    /// What the property is about. It holds vacuously if, for one of these, no reachable state
    /// matches any of its patterns.
    pub subjects: Vec<Vec<Pattern>>,
    /// What the verdict assumes beyond the source's own words, for the report.
    pub notes: Vec<String>,
}

/// Where a claim speaks of infinite runs, a run that cannot go on repeats its last state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// No reachable state matches any of the patterns.
    Unreachable(Vec<Pattern>),
    /// Every reachable state has a step or has finished. A state has finished when the model has
    /// threads, and each has ended or rests at an [`End`](crate::LocationKind::End) location.
    DeadlockFree,
    /// Every run satisfies the formula. With `fair`, only runs count in which each thread
    /// moves again and again, or is again and again without a step.
    Ltl { formula: Ltl, fair: bool },
    /// The automaton accepts no run.
    Never(Buchi),
    /// Every initial state satisfies the formula.
    Modal(Modal),
    /// A state delta: every run reaches a state in which all of `goal` holds at once. The
    /// precondition is the initial constraint, and start values are globals that never change.
    /// `lemmas` are hints, each claimed for all values of the variables that it reads.
    Delta { goal: Vec<Fact>, lemmas: Vec<Fact> },
    /// Every run that meets all the constraints satisfies the formula.
    Fair { formula: Ltl, constraints: Vec<Fairness> },
    /// No run takes steps for ever. If there are any locations, none passes them again and again.
    Terminates(Vec<LocationId>),
}

/// Matches a state that has distinct threads at these locations, among any others, such that the
/// constraint holds. The constraint reads their locals as a rule reads its movers'.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub threads: Vec<LocationId>,
    pub constraint: TermId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub name: String,
    pub span: Span,
    pub term: TermId,
}

/// A formula as a list of nodes. Operands are positions of earlier nodes, and the last is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ltl {
    pub nodes: Vec<LtlNode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LtlNode {
    Atom(TermId),
    Not(usize),
    And(usize, usize),
    Or(usize, usize),
    Next(usize),
    Always(usize),
    Eventually(usize),
    Until(usize, usize),
    WeakUntil(usize, usize),
    Release(usize, usize),
}

impl Ltl {
    /// Makes `node` the root and returns its position.
    pub fn push(&mut self, node: LtlNode) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}

/// Reads a run one state at a time, the initial state first. It accepts by passing through
/// accepting states again and again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buchi {
    pub states: Vec<BuchiState>,
    pub initial: usize,
    pub edges: Vec<BuchiEdge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuchiState {
    pub name: String,
    pub accepting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuchiEdge {
    pub from: usize,
    pub guard: TermId,
    pub to: usize,
}

impl Claim {
    pub fn modal(&self) -> Option<&Modal> {
        if let Claim::Modal(formula) = self { Some(formula) } else { None }
    }

    /// The bad patterns, if it has any.
    pub fn patterns(&self) -> &[Pattern] {
        if let Claim::Unreachable(patterns) = self { patterns } else { &[] }
    }

    pub fn terms(&self) -> Vec<TermId> {
        self.clone().terms_mut().into_iter().map(|term| *term).collect()
    }

    pub fn terms_mut(&mut self) -> Vec<&mut TermId> {
        match self {
            Claim::Unreachable(patterns) => patterns.iter_mut().map(|pattern| &mut pattern.constraint).collect(),
            Claim::DeadlockFree | Claim::Terminates(_) => Vec::new(),
            Claim::Ltl { formula, .. } | Claim::Fair { formula, .. } => {
                let atom = |node| if let &mut LtlNode::Atom(ref mut term) = node { Some(term) } else { None };
                formula.nodes.iter_mut().filter_map(atom).collect()
            }
            Claim::Never(automaton) => automaton.edges.iter_mut().map(|edge| &mut edge.guard).collect(),
            Claim::Modal(formula) => Vec::from_iter(formula.nodes.iter_mut().filter_map(|node| match node {
                ModalNode::Atom(term) | ModalNode::Implies(term, _) => Some(term),
                _ => None,
            })),
            Claim::Delta { goal, lemmas } => goal.iter_mut().chain(lemmas).map(|fact| &mut fact.term).collect(),
        }
    }
}

impl Property {
    /// A property with no source position and no subjects.
    pub fn new(name: impl Into<String>, claim: Claim) -> Property {
        Property { name: name.into(), span: Span::default(), claim, subjects: Vec::new(), notes: Vec::new() }
    }

    /// The bad patterns, if the claim has any, and then those of each subject.
    pub fn patterns_mut(&mut self) -> impl Iterator<Item = &mut Vec<Pattern>> {
        let bad = if let Claim::Unreachable(patterns) = &mut self.claim { Some(patterns) } else { None };
        bad.into_iter().chain(&mut self.subjects)
    }

    /// The claim's terms and the subjects'.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let subjects = self.subjects.iter_mut().flatten().map(|pattern| &mut pattern.constraint);
        self.claim.terms_mut().into_iter().chain(subjects)
    }
}
