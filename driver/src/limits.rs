//! The resources of one command.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use crate::cli::LimitArgs;
use crate::interrupt;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub deadline: Option<Instant>,
    /// In bytes.
    pub memory: u64,
    pub threads: usize,
    pub seed: u64,
    pub steps: Option<u64>,
}

impl Limits {
    pub fn new(args: &LimitArgs, started: Instant) -> Limits {
        let threads = args.threads.or_else(|| std::thread::available_parallelism().ok());
        Limits {
            deadline: args.timeout.map(|timeout| started + timeout),
            memory: args.memory.unwrap_or_else(default_memory),
            threads: threads.map_or(1, NonZeroUsize::get),
            seed: args.seed,
            steps: args.steps,
        }
    }

    /// For a short job that the user's limits say nothing of.
    pub fn brief(time: Duration) -> Limits {
        Limits { deadline: Some(Instant::now() + time), memory: default_memory(), threads: 1, seed: 0, steps: None }
    }

    /// An interrupt leaves none.
    pub fn time_left(&self) -> Option<Duration> {
        if interrupt::has_come() {
            return Some(Duration::ZERO);
        }
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn is_late(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }
}

/// Three quarters of what the machine, or the container, has.
fn default_memory() -> u64 {
    let system = rustix::system::sysinfo();
    let container =
        std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|limit| limit.trim().parse().ok());
    (system.totalram * u64::from(system.mem_unit)).min(container.unwrap_or(u64::MAX)) / 4 * 3
}
