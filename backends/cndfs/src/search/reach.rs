//! Parallel reachability. Workers take batches from one queue, so the order is breadth-first on
//! one thread and nearly so on more, and a deep, narrow graph meets no barrier.

use std::collections::VecDeque;
use std::ops::Range;

use tribunal_plugin::Census;

use super::recent::Recent;
use super::{Finding, Graph, Run, Search};
use crate::budget::Charge;
use crate::monitor::Stop;
use crate::platform::{Condvar, LEASE, Mutex};
use crate::store::{Access, Key};

/// Bounds on the states in a batch. A shorter queue is not worth waking a worker for.
const MIN_BATCH: usize = LEASE.div_ceil(16);
const MAX_BATCH: usize = LEASE;
/// The slots of this many successors are fetched while the next lot is computed.
const GROUP: usize = 32;
/// How many states and successors a worker handles between two looks at the limits.
const CHECK_EVERY: usize = 4096;

struct Frontier<'b> {
    queue: Mutex<Queue<'b>>,
    changed: Condvar,
}

struct Queue<'b> {
    /// With `origins`, every state met so far. Without, only those still to expand.
    keys: VecDeque<Key>,
    next: usize,
    /// For each run of keys, where it ends and the batch that led to it.
    origins: Option<Vec<(usize, Range<usize>)>>,
    idle: usize,
    is_closed: bool,
    charge: Charge<'b>,
}

impl<G: Graph> Search<'_, '_, G> {
    /// Visits every state, unless one has the `target` finding; then returns a short path to it.
    pub fn reach(&self, target: Option<Finding>) -> Result<Option<Run>, Stop> {
        let (origins, charge) = (target.map(|_| Vec::new()), self.monitor.budget.account());
        let mut queue = Queue { keys: VecDeque::new(), next: 0, origins, idle: 0, is_closed: false, charge };
        let (mut access, mut keys, mut fresh) = (self.store.access(), Vec::new(), Vec::new());
        access.keys(self.initial, &mut keys)?;
        access.insert_all(&keys, &mut fresh)?;
        drop(access);
        self.monitor.add(&mut Census { states: fresh.len() as u64, ..Census::default() });
        queue.append(&fresh, 0..0)?;
        let frontier = Frontier { queue: Mutex::new(queue), changed: Condvar::new() };
        let found = self.together(|_| {
            let _closer = Closer(&frontier);
            let mut worker = Worker::new(self, target);
            let found = worker.run(&frontier);
            self.monitor.add(&mut worker.counts);
            found
        })?;
        found
            .map(|position| self.path_to(position, &frontier.queue.lock().expect("no worker has panicked")))
            .transpose()
    }

    /// Finds each state's parent again, among the batch that led to it.
    fn path_to(&self, mut position: usize, queue: &Queue) -> Result<Run, Stop> {
        let origins = queue.origins.as_ref().expect("a search with a target keeps origins");
        let (mut graph, mut access, mut successors) = ((self.graph)(), self.store.access(), Vec::new());
        let mut state_at = |position: usize| {
            let mut state = Vec::new();
            access.states(&[queue.keys[position]], &mut state).map(|()| state)
        };
        let (mut states, mut child) = (Vec::new(), state_at(position)?);
        'path: loop {
            for parent in origins[origins.partition_point(|origin| origin.0 <= position)].1.clone() {
                let state = state_at(parent)?;
                successors.clear();
                graph.expand(&state, &mut successors)?;
                if successors.chunks_exact(state.len()).any(|successor| successor == child) {
                    states.push(std::mem::replace(&mut child, state));
                    position = parent;
                    continue 'path;
                }
            }
            states.push(child);
            states.reverse();
            return Ok(Run { states, loop_start: None });
        }
    }
}

impl Queue<'_> {
    fn append(&mut self, keys: &[Key], origin: Range<usize>) -> Result<(), Stop> {
        let needed = self.keys.len() + keys.len();
        if needed > self.keys.capacity() {
            let capacity = needed + needed / 2;
            let origins = self.origins.as_ref().map_or(0, |origins| 3 * size_of_val(&origins[..]));
            self.charge.raise_to(capacity * size_of::<Key>() + origins)?;
            self.keys.reserve_exact(capacity - self.keys.len());
        }
        self.keys.extend(keys);
        if let Some(origins) = self.origins.as_mut().filter(|_| !keys.is_empty()) {
            origins.push((needed, origin));
        }
        Ok(())
    }

    fn waiting(&self) -> usize {
        self.keys.len() - self.next
    }

    fn take(&mut self, count: usize, batch: &mut Vec<Key>) -> Range<usize> {
        let taken = self.next..self.next + count;
        batch.clear();
        if self.origins.is_some() {
            batch.extend(self.keys.range(taken.clone()));
            self.next = taken.end;
        } else {
            batch.extend(self.keys.drain(..count));
        }
        taken
    }
}

impl Frontier<'_> {
    /// Hands in the states that came of the last batch, and takes the next, if the search goes on.
    fn exchange(
        &self,
        (fresh, origin): (&[Key], Range<usize>),
        batch: &mut Vec<Key>,
        workers: usize,
    ) -> Result<Option<Range<usize>>, Stop> {
        let mut queue = self.queue.lock().expect("no worker has panicked");
        queue.append(fresh, origin)?;
        queue.idle += 1;
        while !queue.is_closed && queue.waiting() == 0 && queue.idle < workers {
            queue = self.changed.wait(queue).expect("no worker has panicked");
        }
        if queue.is_closed || queue.waiting() == 0 {
            return Ok(None);
        }
        queue.idle -= 1;
        let count = (queue.waiting() / workers).clamp(MIN_BATCH, MAX_BATCH).min(queue.waiting());
        let taken = queue.take(count, batch);
        if queue.idle > 0 && queue.waiting() >= MIN_BATCH {
            self.changed.notify_one();
        }
        Ok(Some(taken))
    }
}

/// Once one worker leaves, for whatever reason, all do.
struct Closer<'a, 'b>(&'a Frontier<'b>);

impl Drop for Closer<'_, '_> {
    fn drop(&mut self) {
        self.0.queue.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).is_closed = true;
        self.0.changed.notify_all();
    }
}

struct Worker<'a, 'b, G> {
    search: &'a Search<'a, 'b, G>,
    target: Option<Finding>,
    graph: G,
    access: Access<'a, 'b>,
    successors: Vec<u64>,
    /// The keys whose slots are on their way from memory, and the lot after them.
    fetched: [Vec<Key>; 2],
    fresh: Vec<Key>,
    recent: Recent,
    counts: Census,
    unchecked: usize,
    charge: Charge<'a>,
}

impl<'a, 'b, G: Graph> Worker<'a, 'b, G> {
    fn new(search: &'a Search<'a, 'b, G>, target: Option<Finding>) -> Worker<'a, 'b, G> {
        Worker {
            search,
            target,
            graph: (search.graph)(),
            access: search.store.access(),
            successors: Vec::new(),
            fetched: Default::default(),
            fresh: Vec::new(),
            recent: Recent::new(search.store.words()),
            counts: Census::default(),
            unchecked: 0,
            charge: search.monitor.budget.account(),
        }
    }

    /// Returns the position in the queue of a state with the target finding.
    fn run(&mut self, frontier: &Frontier) -> Result<Option<usize>, Stop> {
        let (mut batch, mut states, mut origin) = (Vec::new(), Vec::new(), 0..0);
        let words = self.search.store.words();
        while let Some(taken) = frontier.exchange((&self.fresh, origin), &mut batch, self.search.workers)? {
            self.fresh.clear();
            let mut position = taken.start;
            for keys in batch.chunks(GROUP) {
                self.access.states(keys, &mut states)?;
                for state in states.chunks_exact(words) {
                    let finding = self.graph.expand(state, &mut self.successors)?;
                    self.counts.deadlocks += u64::from(finding == Finding::Deadlock);
                    if Some(finding) == self.target {
                        return Ok(Some(position));
                    } else if self.successors.len() >= GROUP * words {
                        self.advance()?;
                    }
                    position += 1;
                }
            }
            self.unchecked += batch.len();
            self.advance()?;
            self.advance()?;
            self.access.release();
            origin = taken;
        }
        Ok(None)
    }

    /// Starts to fetch the slots of the latest successors, and inserts those fetched last time.
    fn advance(&mut self) -> Result<(), Stop> {
        let ([arrived, coming], known) = (&mut self.fetched, self.fresh.len());
        let count = self.successors.len() / self.search.store.words();
        self.recent.filter(&mut self.successors);
        self.access.keys(&self.successors, coming)?;
        self.access.insert_all(arrived, &mut self.fresh)?;
        self.counts.states += (self.fresh.len() - known) as u64;
        self.counts.transitions += count as u64;
        self.unchecked += count;
        self.successors.clear();
        arrived.clear();
        std::mem::swap(arrived, coming);
        if self.unchecked >= CHECK_EVERY {
            self.unchecked = 0;
            let buffers = self.successors.capacity() + self.fresh.capacity() + arrived.capacity() + coming.capacity();
            self.charge.raise_to(8 * buffers)?;
            self.search.monitor.add(&mut self.counts);
            self.search.monitor.proceed()?;
        }
        Ok(())
    }
}
