//! What the driver and a worker say to each other, over the worker's standard input and output.
//!
//! The driver sends a job with the lemmas so far, and then any later ones. The worker sends messages.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::{Task, wire};
use tribunal_passes::Pass;
use tribunal_plugin::protocol::Description;
use tribunal_plugin::{Census, Settings, Unknown};

use crate::saved::Claimed;
use crate::witness::Witness;

pub type Counts = Vec<(String, u64)>;

/// The driver sends a [`Question`](crate::portfolio::Question), which has the same encoding as the
/// task that the worker reads, and so never copies a model.
#[derive(Serialize, Deserialize)]
pub enum Job<T = Task> {
    Describe(PathBuf),
    Decide(Search<T>),
    Explore(Search<T>),
    /// Loads no backend.
    Judge(Trial<T>),
    Examine(crate::commands::plugins::examination::Examination),
}

#[derive(Serialize, Deserialize)]
pub struct Search<T = Task> {
    pub task: T,
    pub backend: PathBuf,
    pub solver: Option<PathBuf>,
    pub settings: Settings,
}

#[derive(Serialize, Deserialize)]
pub struct Trial<T = Task> {
    pub task: T,
    pub claimed: Claimed,
    pub solvers: Vec<PathBuf>,
    /// The most states that the check of an exhaustion may take.
    pub states: Option<u64>,
    pub time: Option<Duration>,
    pub wants_queries: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Route(Vec<Pass>),
    Counts(Counts),
    Published(Lemmas),
    /// The backend has taken this many batches of lemmas, and would take more.
    Heard(usize),
    Done {
        outcome: Result<Outcome, Stop>,
        peak_bytes: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Described(Description),
    Claimed(Box<Claimed>),
    Counted(Census),
    Judged(Box<Judgement>),
    Examined(crate::commands::plugins::Finding),
}

/// Evidence that the kernel accepted.
#[derive(Serialize, Deserialize)]
pub struct Judgement {
    /// Carried as far back as it goes.
    pub claimed: Claimed,
    pub checked: Checked,
    pub witness: Option<Witness>,
    pub queries: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub solvers: Vec<String>,
    pub trusted_passes: Vec<Pass>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Holds,
    Violated,
    Unknown,
    Unsupported,
    Timeout,
    Memout,
    Crashed,
    Rejected,
    Cancelled,
}

/// Why a job has no outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub reason: String,
}

impl Stop {
    pub fn new(status: Status, reason: impl ToString) -> Stop {
        Stop { status, reason: reason.to_string() }
    }
}

impl From<Unknown> for Stop {
    fn from(unknown: Unknown) -> Stop {
        let status = match unknown {
            Unknown::Timeout => Status::Timeout,
            Unknown::Memout => Status::Memout,
            Unknown::Cancelled => Status::Cancelled,
            Unknown::Unsupported(_) => Status::Unsupported,
            _ => Status::Unknown,
        };
        Stop::new(status, unknown)
    }
}

pub fn frame(value: &impl Serialize) -> Vec<u8> {
    let payload = wire::encode(value);
    [&(payload.len() as u64).to_le_bytes()[..], &payload].concat()
}

pub fn send(mut pipe: impl Write, value: &impl Serialize) -> io::Result<()> {
    pipe.write_all(&frame(value))
}

pub fn receive<T: DeserializeOwned>(mut pipe: impl Read) -> io::Result<T> {
    let (mut length, mut payload) = ([0; 8], Vec::new());
    pipe.read_exact(&mut length)?;
    pipe.take(u64::from_le_bytes(length).min(wire::MAX_PAYLOAD_BYTES as u64)).read_to_end(&mut payload)?;
    wire::decode(&payload).map_err(io::Error::other)
}
