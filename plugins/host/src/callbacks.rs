//! The host's side of a backend's calls.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use abi_stable::std_types::{RSlice, RVec};
use tracing::Level;
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::wire;
use tribunal_plugin::abi::Link;
use tribunal_plugin::export::contain;
use tribunal_plugin::protocol::{Call, Reply};

use crate::Plugin;

type Counts = Vec<(String, u64)>;

/// What the host gives one run of a backend.
pub struct Services {
    pub solver: Option<Plugin>,
    pub cancelled: Arc<AtomicBool>,
    pub report: Box<dyn Fn(Counts) + Send + Sync>,
    pub publish: Box<dyn Fn(Lemmas) + Send + Sync>,
    /// Gives the lemmas that have come since it was last called.
    pub receive: Box<dyn Fn() -> Vec<Lemmas> + Send + Sync>,
}

static RUNS: RwLock<BTreeMap<u64, Arc<Services>>> = RwLock::new(BTreeMap::new());

/// For solvers, which make no calls.
pub const NO_RUN: Link = Link { run: 0, callback };

/// Calls are served until this is dropped.
pub struct Registration(u64);

pub fn register(services: Arc<Services>) -> Registration {
    static NEXT_RUN: AtomicU64 = AtomicU64::new(1);
    let run = NEXT_RUN.fetch_add(1, Ordering::Relaxed);
    RUNS.write().unwrap_or_else(PoisonError::into_inner).insert(run, services);
    Registration(run)
}

impl Registration {
    pub fn link(&self) -> Link {
        Link { run: self.0, callback }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        RUNS.write().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}

extern "C" fn callback(run: u64, call: RSlice<'_, u8>) -> RVec<u8> {
    let services = RUNS.read().unwrap_or_else(PoisonError::into_inner).get(&run).cloned();
    let reply = match (services, wire::decode(&call)) {
        (Some(services), Ok(call)) => contain(|| services.serve(call)).unwrap_or_else(Reply::Failed),
        (None, _) => Reply::Cancelled,
        (_, Err(error)) => Reply::Failed(error.to_string()),
    };
    wire::encode(&reply).into()
}

impl Services {
    fn serve(&self, call: Call) -> Reply {
        match call {
            Call::IsCancelled if self.cancelled.load(Ordering::Relaxed) => return Reply::Cancelled,
            Call::IsCancelled => {}
            Call::Report(counts) => (self.report)(counts),
            Call::Publish(lemmas) => (self.publish)(lemmas),
            Call::Receive => return Reply::Lemmas((self.receive)()),
            Call::Log { level, message } => log(level.parse().unwrap_or(Level::INFO), &message),
            Call::Solver(request) => {
                return self.solver.as_ref().map_or(Reply::Done, |solver| Reply::Solver(solver.solve(request)));
            }
        }
        Reply::Done
    }
}

fn log(level: Level, message: &str) {
    match level {
        Level::ERROR => tracing::error!(target: "plugin", "{message}"),
        Level::WARN => tracing::warn!(target: "plugin", "{message}"),
        Level::INFO => tracing::info!(target: "plugin", "{message}"),
        Level::DEBUG => tracing::debug!(target: "plugin", "{message}"),
        Level::TRACE => tracing::trace!(target: "plugin", "{message}"),
    }
}
