//! The trait that a backend implements.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::solver::SolverError;
use tribunal_ir::{Feature, Model, Task};

use crate::Host;

pub trait Backend {
    fn describe(&self) -> Capabilities;

    /// The task is valid and uses only features that the backend accepts. The evidence is
    /// checked before it becomes a verdict.
    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown>;

    /// Counts the whole state space. Called only if [`Capabilities::explores`] is set.
    fn explore(&self, _model: &Model, _host: &Host) -> Result<Census, Unknown> {
        Err(Unknown::Unsupported("this backend does not count states".into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// What users pass to `--backend`.
    pub name: String,
    /// One line on the method.
    pub summary: String,
    pub accepts: BTreeSet<Feature>,
    pub uses_solver: bool,
    pub explores: bool,
    /// Whether it can use more than one thread.
    pub parallel: bool,
    /// Whether a task that it accepts should reach it unsimplified, as suits proofs that follow
    /// the source step by step.
    pub as_written: bool,
}

impl Capabilities {
    pub fn new(name: &str, summary: &str, accepts: impl IntoIterator<Item = Feature>) -> Capabilities {
        let accepts = accepts.into_iter().collect();
        Capabilities {
            name: name.into(),
            summary: summary.into(),
            accepts,
            uses_solver: false,
            explores: false,
            parallel: false,
            as_written: false,
        }
    }

    pub fn using_solver(self) -> Capabilities {
        Capabilities { uses_solver: true, ..self }
    }

    pub fn exploring(self) -> Capabilities {
        Capabilities { explores: true, ..self }
    }

    pub fn in_parallel(self) -> Capabilities {
        Capabilities { parallel: true, ..self }
    }

    pub fn taking_tasks_as_written(self) -> Capabilities {
        Capabilities { as_written: true, ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    pub states: u64,
    /// Steps, so two that join the same states count twice.
    pub transitions: u64,
    /// States that have no step and have not finished.
    pub deadlocks: u64,
}

/// Why a backend has no answer. How far it got is in its last [`Host::report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Unknown {
    #[error("time ran out")]
    Timeout,
    #[error("memory ran out")]
    Memout,
    #[error("the budget of steps ran out")]
    Steps,
    #[error("it was cancelled")]
    Cancelled,
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    GaveUp(String),
}

impl Unknown {
    pub fn gave_up(reason: impl ToString) -> Unknown {
        Unknown::GaveUp(reason.to_string())
    }
}

impl From<SolverError> for Unknown {
    fn from(error: SolverError) -> Unknown {
        Unknown::GaveUp(format!("the solver failed: {error}"))
    }
}
