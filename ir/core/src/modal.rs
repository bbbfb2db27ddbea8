//! Safety formulas of the ν-calculus, over calls and returns.

use crate::{LocationId, Model, Table, TermId, Value};

/// A formula over a model with one thread and one mover in each rule.
///
/// Operands are positions of nodes and the last node is the root. Only `next` of a `Box` may
/// point at its own or a later node; the cycles so made are greatest fixed points.
///
/// A node is demanded within a *scope*, which is a frame of the stack. Operands inherit it, and
/// a root has none. So `within M φ` is `[call M] W` with [`Reach::Open`], where `W` is
/// `φ ∧ [any] W` with [`Reach::Inside`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Modal {
    /// Disjoint sets of locations, for events to name.
    pub groups: Vec<Vec<LocationId>>,
    pub nodes: Vec<ModalNode>,
    /// Further roots: what open components promise. A run counts only up to, and not including,
    /// the first state in which one of them fails.
    pub assumed: Vec<usize>,
    /// For showing proofs. Any node may be missing.
    pub abbreviations: Vec<Abbreviation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModalNode {
    /// The term holds now.
    Atom(TermId),
    And(Vec<usize>),
    /// Where the term holds now, so does the node. This is the only disjunction, which keeps
    /// every counterexample a single run.
    Implies(TermId, usize),
    /// Each step that matches one of the events leads to `next`.
    Box {
        events: Vec<Event>,
        reach: Reach,
        next: usize,
    },
}

/// When, and within which scope, a box demands its `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// After the step, with no scope.
    Free,
    /// After the step, in the same scope, unless the step pops that frame.
    Inside,
    /// After the step if it is a call, with the new frame as its scope.
    Open,
    /// If the step is a call, then after the return that pops the new frame, in the same scope.
    Over,
}

/// A set of steps. `from` and `to` are positions in [`Modal::groups`], and `None` is anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    /// Where the thread is before the step.
    pub from: Option<usize>,
    /// The target of a move, a callee's entry, or the call site at which a caller waits for this
    /// return. A step that ends the thread goes to no group.
    pub to: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    Any,
    /// Neither a call nor a return.
    Internal,
    Call,
    /// `result` asks for that first result.
    Return {
        exceptional: Option<bool>,
        result: Option<Value>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Abbreviation {
    pub node: usize,
    pub symbol: String,
    /// In the source's words.
    pub meaning: String,
}

impl Modal {
    /// Makes `node` the root and returns its position.
    pub fn push(&mut self, node: ModalNode) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The formula must be valid, and so not empty.
    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// Each event, with the position of its box.
    pub fn events(&self) -> impl Iterator<Item = (usize, &Event)> {
        let events = self.nodes.iter().map(|it| if let ModalNode::Box { events, .. } = it { &events[..] } else { &[] });
        events.enumerate().flat_map(|(node, events)| events.iter().map(move |event| (node, event)))
    }

    /// The results that events ask for. They are the only constants outside the model's arena.
    pub fn results(&self) -> impl Iterator<Item = &Value> {
        let kinds = self.events().map(|(_, event)| &event.kind);
        kinds.filter_map(|kind| if let EventKind::Return { result, .. } = kind { result.as_ref() } else { None })
    }

    /// The group of each location.
    pub fn group_table(&self, model: &Model) -> Table<LocationId, Option<u32>> {
        let mut table = model.locations.map(|_| None);
        for (group, members) in self.groups.iter().enumerate() {
            members.iter().for_each(|member| table[*member] = Some(group as u32));
        }
        table
    }
}
