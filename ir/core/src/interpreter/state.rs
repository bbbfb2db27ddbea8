//! Concrete states.

use crate::{LocationId, Table, ThreadId, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// In the order of [`Model::globals`](crate::Model::globals).
    pub globals: Vec<Value>,
    /// Each stack has its top frame last, and is empty once its thread has ended.
    pub threads: Table<ThreadId, Vec<Frame>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub location: LocationId,
    /// In the order of [`Procedure::locals`](crate::Procedure::locals).
    pub locals: Vec<Value>,
}

impl State {
    /// Where the thread's top frame is, unless there is no such thread or it has ended.
    pub fn location(&self, thread: ThreadId) -> Option<LocationId> {
        Some(self.threads.get(thread)?.last()?.location)
    }

    /// Every running thread with its location.
    pub fn locations(&self) -> impl Iterator<Item = (ThreadId, LocationId)> {
        self.threads.ids().filter_map(|thread| Some((thread, self.location(thread)?)))
    }

    /// The values of the globals and of every frame's locals.
    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.globals.iter().chain(self.threads.values().flatten().flat_map(|frame| &frame.locals))
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.globals.iter_mut().chain(self.threads.values_mut().flatten().flat_map(|frame| &mut frame.locals))
    }

    /// The same multiset of threads, with all but the first `named` in a standard order.
    pub(super) fn canonical(self, named: usize) -> State {
        let mut threads = Vec::from_iter(self.threads.into_values());
        let mut nameless = threads.split_off(named);
        nameless.retain(|stack| !stack.is_empty());
        nameless.sort();
        threads.append(&mut nameless);
        State { globals: self.globals, threads: threads.into() }
    }
}
