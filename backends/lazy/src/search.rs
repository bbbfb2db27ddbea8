//! Lazy abstraction (Henzinger, Jhala, Majumdar and Sutre, POPL 2002), as a machine: [`Search::start`],
//! then [`Search::step`] until it gives an error path or is done.
//!
//! The automaton is unwound forwards into a tree. `post` labels each node with those predicates of its
//! precision that follow from its parent's label. A node whose label entails those of older nodes is
//! covered, and any other is expanded. A path to the error is followed backwards. If it is spurious,
//! that leaves a sequence of interpolants along it (Henzinger, Jhala, Majumdar and McMillan, POPL 2004),
//! which strengthen its labels in place and join the precision of its subtree and of no other. Before
//! a node is expanded, the same is tried to force a cover (McMillan, CAV 2006).

use rustc_hash::FxHashSet;
use tribunal_automaton::refine::{Abstraction, Descent, Generaliser, Goal, Reached};
use tribunal_automaton::{
    Automaton, Branch, Context, Derivation, ERROR, Findings, Outcome, Result, Session, Technique, wrong_model,
};
use tribunal_ir::TermId;

use crate::cover::coverers;
use crate::post::{Image, Post};
use crate::tree::{NodeId, State, excluded};

/// How many transitions may be examined to force one cover.
const FORCING_STEPS: usize = 40;

pub enum Status {
    Next,
    Error(Derivation),
    Done,
}

pub struct Search<'a, 'h> {
    automaton: &'a Automaton,
    post: Post<'a, 'h>,
    generaliser: Generaliser<'a, 'h>,
    reached: Reached<'a>,
    covering: Session<'h>,
    refinement: Option<Refinement>,
    /// The nodes whose cover has been tried by force.
    forced: FxHashSet<NodeId>,
    refinements: u64,
}

/// The work on one path.
struct Refinement {
    /// States that nodes of the path must be shown not to have. The last is looked at first.
    goals: Vec<(NodeId, Vec<TermId>)>,
    /// They are already at the ends of their nodes' labels.
    interpolants: Vec<(NodeId, TermId)>,
    forcing: Option<Forcing>,
}

struct Forcing {
    node: NodeId,
    /// The nearest ancestor that it shares with the node that is to cover it. That one's label stays as it is.
    fork: Option<NodeId>,
    steps_left: usize,
}

impl<'a, 'h> Search<'a, 'h> {
    pub fn start(cx: &mut Context<'h>, automaton: &'a Automaton) -> Result<Search<'a, 'h>> {
        Ok(Search {
            automaton,
            post: Post::new(automaton),
            generaliser: Generaliser::new(automaton),
            reached: Reached::new(automaton),
            covering: Session::open(cx)?,
            refinement: None,
            forced: FxHashSet::default(),
            refinements: 0,
        })
    }

    pub fn step(&mut self, cx: &mut Context<'h>) -> Result<Status> {
        if self.refinement.is_some() {
            return self.refine(cx);
        }
        let Some(id) = self.post.tree.next_due() else { return Ok(Status::Done) };
        self.visit(cx, id)?;
        Ok(Status::Next)
    }

    /// If the solver gives up, the node stays due.
    fn visit(&mut self, cx: &mut Context<'h>, id: NodeId) -> Result<()> {
        if self.post.tree.nodes[id].point == ERROR {
            self.refinement =
                Some(Refinement { goals: vec![(id, Vec::new())], interpolants: Vec::new(), forcing: None });
            return Ok(());
        }
        let predicates = self.post.post(cx, id)?;
        if !predicates.is_empty() {
            self.post.tree.nodes[id].label.extend(predicates);
            self.post.tree.strengthened(&mut cx.terms, id);
        }
        if self.post.tree.nodes[id].state == State::Empty {
            return Ok(());
        }
        if let Some(by) = coverers(cx, &mut self.covering, &mut self.post, id)? {
            self.post.tree.cover(id, by);
        } else if !self.force_cover(cx, id) {
            self.post.tree.visited(id);
            self.post.tree.expand(id);
        }
        Ok(())
    }

    /// Sets out to show that the label of the youngest rival holds here too, unless `post` has just tried.
    fn force_cover(&mut self, cx: &mut Context<'h>, id: NodeId) -> bool {
        let tree = &self.post.tree;
        let rival = tree.rivals(id).next_back().filter(|rival| Some(*rival) != tree.nodes[id].parent());
        let Some(rival) = rival.filter(|_| self.forced.insert(id)) else { return false };
        let above: FxHashSet<NodeId> = tree.ancestors(rival).collect();
        let fork = tree.ancestors(id).find(|ancestor| above.contains(ancestor));
        let goals = tree.nodes[rival].label.iter().map(|clause| (id, excluded(&mut cx.terms, *clause))).collect();
        let forcing = Some(Forcing { node: id, fork, steps_left: FORCING_STEPS });
        self.refinement = Some(Refinement { goals, interpolants: Vec::new(), forcing });
        true
    }

    /// Examines the transition into the node of the latest goal.
    fn refine(&mut self, cx: &mut Context<'h>) -> Result<Status> {
        let Refinement { goals, interpolants, forcing } = self.refinement.as_mut().expect("a path is being refined");
        let Some((id, cube)) = goals.last().cloned() else {
            self.refinements += u64::from(forcing.is_none());
            self.post.tree.refined(&mut cx.terms, interpolants);
            self.refinement = None;
            return Ok(Status::Next);
        };
        let (clause, goal) = (cx.negation(&cube), Goal { place: Image { node: id, joined: None }, cube });
        if self.post.is_subsumed(&cx.terms, id, clause) {
            goals.pop();
            return Ok(Status::Next);
        }
        if let Some(Forcing { fork, steps_left, .. }) = forcing {
            if *fork == Some(id) || *steps_left == 0 {
                return Ok(self.stop_forcing());
            }
            *steps_left -= 1;
        }
        if let Some(mut core) = self.post.excludes(cx, &goal, &[])? {
            if let Some(place) = self.post.widened(id) {
                core = self.post.excludes(cx, &Goal { place, ..goal }, &[])?.unwrap_or(core);
            }
            let interpolant = self.generaliser.generalise(cx, &mut self.post, core)?.0;
            let interpolant = cx.negation(&interpolant.cube);
            self.post.tree.nodes[id].label.push(interpolant);
            interpolants.push((id, interpolant));
            goals.pop();
            return Ok(Status::Next);
        }
        match self.reached.descend(cx, &mut self.post, &goal)? {
            Descent::Earlier { copy, cube, mut model, .. } => {
                let nodes = &self.post.tree.nodes;
                let has_state = |premise: &&NodeId| {
                    let label = cx.terms.and(nodes[**premise].label.iter().copied());
                    let label = self.automaton.shifted(cx, nodes[**premise].point, label, copy);
                    model.holds(&cx.terms, label) == Ok(true)
                };
                goals.push((*nodes[id].premises[copy].iter().find(has_state).ok_or_else(wrong_model)?, cube));
            }
            Descent::Reached(fact) if self.post.tree.nodes[id].point == ERROR => {
                return Ok(Status::Error(self.reached.derive(cx, fact)?));
            }
            Descent::Reached(_) if forcing.as_ref().is_some_and(|it| it.node == id) => return Ok(self.stop_forcing()),
            Descent::Reached(_) => drop(goals.pop()),
        }
        Ok(Status::Next)
    }

    /// Takes back the interpolants, which would only undo other covers.
    fn stop_forcing(&mut self) -> Status {
        for (id, _) in self.refinement.take().into_iter().flat_map(|refinement| refinement.interpolants) {
            self.post.tree.nodes[id].label.pop();
        }
        Status::Next
    }
}

impl<'h> Technique<'h> for Search<'_, 'h> {
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>> {
        for (own, common) in self.post.invariants.iter_mut().zip(&findings.invariants) {
            own.extend_from_slice(&common[own.len()..]);
        }
        Ok(match Search::step(self, cx)? {
            Status::Next => None,
            Status::Error(derivation) => Some(Outcome::Violated(derivation)),
            Status::Done => {
                let mut invariants = findings.invariants.clone();
                for &point in self.automaton.points.iter().filter(|point| **point != ERROR) {
                    invariants[point].extend(self.post.tree.invariant(&mut cx.terms, point));
                }
                Some(Outcome::Safe(invariants))
            }
        })
    }

    fn tree(&self) -> Vec<Branch<'_>> {
        let branches = self.post.tree.nodes.iter().map(|node| {
            let covered_by = if let State::Covered(by) = &node.state { &by[..] } else { &[] };
            Branch { parent: node.parent(), point: node.point, label: &node.label, covered_by }
        });
        branches.collect()
    }

    fn counts(&self) -> Vec<(&'static str, u64)> {
        let nodes = &self.post.tree.nodes;
        let covered = nodes.iter().filter(|node| matches!(node.state, State::Covered(_))).count();
        vec![("nodes", nodes.len() as u64), ("covered", covered as u64), ("refinements", self.refinements)]
    }
}
