//! A proof of unreachability by backward closure.

use tribunal_core::{LocationId, Pattern, RuleId, Terms, VarId};

/// A set of states that has no initial state, and that has each bad state and each predecessor of
/// its own states, unless the facts show that state to be unreachable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    pub elements: Elements,
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Elements {
    /// Over the task's `view::Net`, whose counters the facts speak of.
    Regions(Vec<Region>),
    /// Over the task's `view::Rewriting`, whose variables `terms` has under
    /// their own ids. The facts speak of its skeleton: they count the atoms at each location.
    Configurations { terms: Terms, patterns: Vec<Pattern> },
    /// The same, but `terms` has further variables, such as indices of arrays. A state is in an
    /// element if some values of those put it there.
    Indexed { terms: Terms, patterns: Vec<Pattern>, supports: Vec<Supports>, tallies: Vec<Tally> },
}

/// For one element and each rule, the elements from which that rule leads into it.
pub type Supports = Vec<(RuleId, Vec<u32>)>;

/// A global that always equals `start` plus a weight for each thread, by its location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub global: VarId,
    pub start: i64,
    pub weights: Vec<(LocationId, i64)>,
}

/// The upper bound of a counter that has none.
pub const UNBOUNDED: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub counter: u32,
    pub least: i64,
    pub most: i64,
}

/// The markings within all of these bounds, which are in order of counter and name none twice.
pub type Region = Vec<Bounds>;

impl Bounds {
    /// What a region says of a counter.
    pub fn of(counter: u32, region: &[Bounds]) -> Bounds {
        let found = region.binary_search_by_key(&counter, |bounds| bounds.counter);
        found.map_or(Bounds { counter, least: 0, most: UNBOUNDED }, |position| region[position])
    }
}

/// What holds of every reachable marking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// Counters that stay zero. A rule that needs one of them is dead.
    pub empty: Vec<u32>,
    /// Sets of counters that are never all zero.
    pub traps: Vec<Vec<u32>>,
    pub ceilings: Vec<Ceiling>,
}

/// A weighted sum of counters that no step increases, such as a place invariant. Its weights are
/// `weights` plus the multiples of `traps`. Each trap holds a token, so the sum by `weights` alone
/// stays that much below the greatest initial value of the whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceiling {
    /// Counters, each with its weight.
    pub weights: Vec<(u32, u32)>,
    /// Positions in [`Facts::traps`], each with its weight.
    pub traps: Vec<(u32, u32)>,
}
