//! What the search needs to know of sets of states.

use tribunal_ir::cover::Cover;
use tribunal_ir::evidence::Trace;
use tribunal_ir::view::Bounds;
use tribunal_plugin::{Host, Unknown};

/// A state that the forward run has reached.
pub type StateId = usize;

/// Each with the step that leads on from it.
pub type Predecessors<D> = Vec<(<D as Domain>::Step, <D as Domain>::Element)>;

pub enum Forward {
    Going,
    Done,
    Bad(StateId),
}

/// Symbolic sets of one task's states, and a concrete forward run beside them.
pub trait Domain {
    type Element: Clone;
    type Step;

    /// Guesses wait for this much work, since they are only as good as the forward run.
    const HEAD_START: u64 = 200_000;
    /// How many times as much work the widening search gets as the plain one.
    const WIDENING_SHARE: u64 = 1;

    /// An element entails another only if its key is within the other's.
    fn key(element: &Self::Element) -> &[Bounds];

    /// Called only where the keys allow it.
    fn entails(&mut self, element: &Self::Element, general: &Self::Element) -> Result<bool, Unknown>;

    /// Some of the others that together include the element, if that is seen. They go by their numbers.
    fn covered_by<'e>(
        &mut self,
        _element: &Self::Element,
        _others: impl Iterator<Item = (usize, &'e Self::Element)>,
    ) -> Result<Option<Vec<usize>>, Unknown>
    where
        Self::Element: 'e,
    {
        Ok(None)
    }

    fn bad(&mut self) -> Result<Vec<Self::Element>, Unknown>;

    /// What the model's hints, or the forward run, say is never reached. They are guesses like any other.
    fn hinted(&mut self) -> Result<Vec<Self::Element>, Unknown> {
        Ok(Vec::new())
    }

    /// All states with a step into the element, but for some that are in it or unreachable.
    fn predecessors(&mut self, element: &Self::Element) -> Result<Predecessors<Self>, Unknown>;

    /// An estimate of the steps from an initial state, or `None` if the facts show that no run arrives.
    fn distance(&mut self, element: &Self::Element) -> Option<u64>;

    /// A state of the element that is initial, or that the forward run has met.
    fn reached(&mut self, element: &Self::Element) -> Result<Option<StateId>, Unknown>;

    /// A larger element that the forward run has not met either.
    fn guess(&mut self, element: &Self::Element) -> Result<Option<Self::Element>, Unknown>;

    /// Hears that a guess was wrong, though the forward run may not have met it.
    fn take_back(&mut self, _guess: &Self::Element) {}

    /// Takes a step from a state of the predecessor that it came with. `None` if that has more states than it should.
    fn advance(&mut self, state: StateId, step: &Self::Step) -> Result<Option<StateId>, Unknown>;

    /// Makes the predecessors by such a step more exact, if it can.
    fn refine(&mut self, _step: &Self::Step) -> bool {
        false
    }

    /// Explores one more state.
    fn run_forward(&mut self) -> Result<Forward, Unknown>;

    fn states(&self) -> u64;

    /// The work done so far, counted so that a unit takes some nanoseconds.
    fn effort(&self) -> u64;

    /// Why plain Pre* must end on this task, if it must.
    fn termination(&self) -> Option<&'static str>;

    /// Offers to other backends what has been learnt of all reachable states since the last call.
    fn publish(&mut self, _host: &Host) {}

    fn trace(&self, bad: StateId) -> Result<Trace, Unknown>;

    fn cover(self, elements: Vec<Self::Element>) -> Result<Cover, Unknown>;
}
