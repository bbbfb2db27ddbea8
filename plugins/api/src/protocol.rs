//! The payloads that cross the ABI. Enums may only grow at their end.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::solver::{Answer, SolverError};
use tribunal_ir::{Model, Op, Task, TermId, Value, Variable};

use crate::{Capabilities, Census, Settings, Unknown};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Description {
    Backend(Capabilities),
    Solver { name: String, summary: String },
}

impl Description {
    pub fn name(&self) -> &str {
        match self {
            Description::Backend(Capabilities { name, .. }) | Description::Solver { name, .. } => name,
        }
    }
}

/// From the host to a plugin.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Decide(Box<Task>, Session),
    Explore(Box<Model>, Session),
    Solver(SolverRequest),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub settings: Settings,
    pub solver: Option<String>,
    /// The most detailed `tracing` level that the host wants, by name, or `off`.
    pub log_level: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Decided(Box<Evidence>),
    Explored(Census),
    Unknown(Unknown),
    Solver(Result<SolverResponse, SolverError>),
    /// The plugin panicked, or could not read the request.
    Failed(String),
}

/// From a running backend to the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    IsCancelled,
    Report(Vec<(String, u64)>),
    Log {
        level: String,
        message: String,
    },
    Solver(SolverRequest),
    Publish(Lemmas),
    /// Asks for the lemmas that have come since the last such call.
    Receive,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Cancelled,
    Solver(Result<SolverResponse, SolverError>),
    Failed(String),
    Lemmas(Vec<Lemmas>),
}

/// A command for one solver instance, after the part of the client's arena that it newly needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct SolverRequest {
    pub instance: u64,
    pub variables: Vec<Variable>,
    /// Under the client's ids, operands first.
    pub terms: Vec<(TermId, Op, Vec<TermId>)>,
    pub command: SolverCommand,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SolverCommand {
    Open,
    Close,
    Assert(TermId),
    Push,
    Pop,
    SetTimeLimit(Option<Duration>),
    Check(Vec<TermId>),
    Core,
    Values(Vec<TermId>),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SolverResponse {
    Done,
    Opened(u64),
    Answer(Answer),
    Core(Vec<TermId>),
    Values(Vec<Value>),
}
