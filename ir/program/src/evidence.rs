//! What a backend hands over in support of its claim. The kind of evidence implies the claim.

pub use tribunal_core::evidence::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// A finite run that violates the property. For a claim about infinite runs, it ends in a
    /// state with no step, or violates the claim however it goes on.
    Trace(Trace),
    /// A run that violates the property by repeating its steps from `loop_start` on for ever.
    /// If `loop_start` is the number of steps, the last state has no step and repeats.
    Lasso {
        trace: Trace,
        loop_start: usize,
    },
    /// A search of this many states, all there are, met no violation.
    Exhaustion {
        states: u64,
    },
    Invariant(Invariant),
    Cover(crate::cover::Cover),
    Sequents(SequentProof),
    DeltaProof(DeltaProof),
    /// An exhaustion that lists its states.
    States(Box<StateSet>),
    Ranking(Box<Ranking>),
    Recurrence(Box<Recurrence>),
}

impl Evidence {
    /// Whether this supports `holds` rather than `violated`.
    pub fn is_proof(&self) -> bool {
        self.trace().is_none()
    }

    pub fn trace(&self) -> Option<&Trace> {
        match self {
            Evidence::Trace(trace) | Evidence::Lasso { trace, .. } => Some(trace),
            Evidence::Recurrence(recurrence) => Some(&recurrence.trace),
            _ => None,
        }
    }

    /// The number of states, for an exhaustion of either form.
    pub fn exhausted(&self) -> Option<u64> {
        match self {
            Evidence::Exhaustion { states } => Some(*states),
            Evidence::States(set) => Some(set.sections.iter().fold(0, |sum, it| sum.saturating_add(it.states as u64))),
            _ => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Evidence::Trace(_) => "trace",
            Evidence::Lasso { .. } => "lasso",
            Evidence::Exhaustion { .. } | Evidence::States(_) => "exhaustion",
            Evidence::Invariant(_) => "invariant",
            Evidence::Cover(_) => "cover",
            Evidence::Sequents(_) => "sequent-proof",
            Evidence::DeltaProof(_) => "delta-proof",
            Evidence::Ranking(_) => "ranking",
            Evidence::Recurrence(_) => "recurrent-set",
        }
    }
}
