//! The ways of deciding an automaton, as the schedule sees them.

use tribunal_ir::{TermId, Value};

use crate::automaton::{Automaton, Derivation, PointId};
use crate::context::{Context, Result};

pub enum Outcome {
    /// For each point, invariants that together exclude the error.
    Safe(Vec<Vec<TermId>>),
    Violated(Derivation),
}

/// What the techniques tell each other. Each field has a list for each point.
pub struct Findings {
    /// These lists only grow.
    pub invariants: Vec<Vec<TermId>>,
    /// Some states that runs reach.
    pub samples: Vec<Vec<Vec<Value>>>,
}

impl Findings {
    pub(crate) fn new(automaton: &Automaton) -> Findings {
        let count = automaton.variables.len();
        Findings { invariants: vec![Vec::new(); count], samples: vec![Vec::new(); count] }
    }
}

pub struct Branch<'a> {
    pub parent: Option<usize>,
    pub point: PointId,
    pub label: &'a [TermId],
    pub covered_by: &'a [usize],
}

pub trait Technique<'h> {
    /// Does a little work. After [`Stop::Undecided`](crate::Stop::Undecided) it may be asked again.
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>>;

    /// For the run's statistics.
    fn counts(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// The tree that it has unwound, if that is how it works. A parent comes before its children.
    fn tree(&self) -> Vec<Branch<'_>> {
        Vec::new()
    }

    /// Whether it is, for now, far likelier to decide than its share of the work supposes.
    fn is_promising(&self) -> bool {
        false
    }
}

type Start<'a, 'h> = Box<dyn FnOnce(&mut Context<'h>) -> Result<Box<dyn Technique<'h> + 'a>> + 'a>;

/// A technique that starts when its first turn comes.
pub struct Entry<'a, 'h> {
    pub(crate) name: &'static str,
    pub(crate) share: u64,
    pub(crate) delay: u64,
    pub(crate) start: Start<'a, 'h>,
}

impl<'a, 'h> Entry<'a, 'h> {
    /// It gets `share` parts of the work, and starts out charged with `delay` so that cheaper ones go first.
    pub fn new<T: Technique<'h> + 'a>(
        name: &'static str,
        (share, delay): (u64, u64),
        start: impl FnOnce(&mut Context<'h>) -> Result<T> + 'a,
    ) -> Entry<'a, 'h> {
        Entry { name, share, delay, start: Box::new(|cx| Ok(Box::new(start(cx)?))) }
    }
}

pub trait Plan {
    /// The first is the backend's own search. Once that gives up, the others soon do.
    fn techniques<'a, 'h: 'a>(&self, automaton: &'a Automaton) -> Vec<Entry<'a, 'h>>;

    /// Whether its search also runs on the powers of loops.
    fn squares(&self) -> bool {
        false
    }
}

/// A plan's own search, with nothing beside it.
pub(crate) struct SearchOf<'p>(pub &'p dyn Plan);

impl Plan for SearchOf<'_> {
    fn techniques<'a, 'h: 'a>(&self, automaton: &'a Automaton) -> Vec<Entry<'a, 'h>> {
        self.0.techniques(automaton).into_iter().take(1).map(|search| Entry { name: "powers", ..search }).collect()
    }
}
