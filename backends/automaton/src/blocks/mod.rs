//! Large blocks: edges that each stand for many paths of the model, and remember which.

mod compose;
mod control;
mod counters;
mod reduce;
mod simplify;
mod slice;
mod traversal;

use std::collections::BTreeSet;

use tribunal_ir::{LocationId, ProcedureId, RuleId, Scope, TermId, Terms, VarId};

pub use control::{Case, split};
pub use reduce::reduce;
pub use slice::{Sliced, slice};
pub use traversal::Traversal;

use crate::automaton::{Edge, PointId};
use crate::context::Context;

pub type BlockId = usize;
/// One copy of a variable of the model.
pub type Place = (Scope, VarId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Error,
    At(LocationId),
    Requires(ProcedureId),
    Returns(ProcedureId),
    Throws(ProcedureId),
    /// Some of the states of another point.
    Case,
}

#[derive(Clone, Debug)]
pub struct Point {
    pub role: Role,
    /// A proof must say what holds here, so it is never eliminated.
    pub pinned: bool,
}

/// What an edge of the model adds to a trace.
#[derive(Clone, Debug)]
pub enum Event {
    /// With these variables free.
    Start(Vec<Place>),
    Enter,
    /// For a call that returns, the second source is the run of the callee.
    Step(RuleId),
    Bad,
    Cut(String),
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// With the start values or the rule's choices.
    Event(Event, Vec<TermId>),
    /// The last part that is taken gives the target's state.
    Parts(Vec<Part>),
}

/// A smaller block within a larger one, over whose inputs its terms are.
#[derive(Clone, Debug)]
pub struct Part {
    pub block: BlockId,
    pub taken: TermId,
    pub inputs: Vec<TermId>,
    pub sources: Vec<Feed>,
}

/// Where one source of a part gets its state.
#[derive(Clone, Copy, Debug)]
pub enum Feed {
    Source(usize),
    PreviousPart,
    /// It is the entry of a procedure, and only what follows matters.
    Nowhere,
}

pub struct Block {
    pub edge: Edge,
    pub origin: Origin,
    pub extent: Extent,
    /// How many terms the edge has.
    pub size: usize,
}

/// The most edges of the model, and the most forks, on one way through a block.
#[derive(Clone, Copy)]
pub struct Extent {
    length: usize,
    forks: usize,
}

impl Extent {
    pub const ONE_EDGE: Extent = Extent { length: 1, forks: 0 };

    fn then(self, next: Extent) -> Extent {
        Extent { length: self.length + next.length, forks: self.forks + next.forks }
    }

    fn max(self, other: Extent) -> Extent {
        Extent { length: self.length.max(other.length), forks: self.forks.max(other.forks) }
    }
}

pub struct Graph {
    pub points: Vec<Point>,
    pub variables: Vec<Vec<TermId>>,
    pub hints: Vec<Vec<TermId>>,
    /// Every block there has been. Only those listed at their ends are still in the graph.
    pub blocks: Vec<Block>,
    pub incoming: Vec<BTreeSet<BlockId>>,
    pub outgoing: Vec<BTreeSet<BlockId>>,
    /// In order of elimination, each with the blocks that then left it.
    pub eliminated: Vec<(PointId, Vec<BlockId>)>,
}

impl Default for Graph {
    fn default() -> Graph {
        Graph {
            points: vec![Point { role: Role::Error, pinned: true }],
            variables: vec![Vec::new()],
            hints: vec![Vec::new()],
            blocks: Vec::new(),
            incoming: vec![BTreeSet::new()],
            outgoing: vec![BTreeSet::new()],
            eliminated: Vec::new(),
        }
    }
}

impl Graph {
    pub fn add_point(&mut self, point: Point, variables: Vec<TermId>) -> PointId {
        self.points.push(point);
        self.variables.push(variables);
        self.hints.push(Vec::new());
        self.incoming.push(BTreeSet::new());
        self.outgoing.push(BTreeSet::new());
        self.points.len() - 1
    }

    pub fn add_block(&mut self, cx: &mut Context, edge: Edge, origin: Origin, extent: Extent) -> BlockId {
        let mut block = Block { edge, origin, extent, size: 0 };
        simplify::simplify(cx, &mut block);
        block.size = cx.terms.subterms(block.edge.terms()).len();
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub fn edge(&self, block: BlockId) -> &Edge {
        &self.blocks[block].edge
    }

    /// Puts a block into the graph, unless it can plainly never be taken.
    pub fn connect(&mut self, block: BlockId) {
        let edge = &self.blocks[block].edge;
        if edge.guard != Terms::FALSE {
            self.incoming[edge.target].insert(block);
            for source in &edge.sources {
                self.outgoing[*source].insert(block);
            }
        }
    }

    fn disconnect(&mut self, block: BlockId) {
        let edge = &self.blocks[block].edge;
        self.incoming[edge.target].remove(&block);
        for source in &edge.sources {
            self.outgoing[*source].remove(&block);
        }
    }

    /// The whole of a block, as part of one with the same inputs.
    fn as_part(&self, cx: &mut Context, block: BlockId) -> Part {
        let edge = self.edge(block);
        let sources = (0..edge.sources.len()).map(Feed::Source).collect();
        Part { block, taken: Terms::TRUE, inputs: edge.inputs(cx, &self.variables), sources }
    }
}
