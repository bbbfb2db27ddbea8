//! Carries the class of an exception across calls, though a call edge has only one handler.
//!
//! A caller that cares chooses beforehand: it calls one copy of the method for each class, and that
//! copy lets no other exception out. Every run is a run of one of the copies.

use std::collections::BTreeSet;

use crate::api;
use crate::class::{Dispatch, Op};
use crate::hierarchy::Hierarchy;

/// Each multiplies the code that runs under a `catch`.
const MAX_CLASSES: usize = 6;

/// The exceptions that may leave a copy of a method.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Escapes<'c> {
    All,
    Only(&'c str),
    /// Those that the library or an instruction raises, and those of classes with no copies.
    Rest,
}

/// Copies that together have all the runs: one for each class that the code throws, if they are few.
pub fn partition<'c>(hierarchy: &Hierarchy<'c>) -> Vec<Escapes<'c>> {
    let (mut by_throw_it, mut allocated) = (BTreeSet::new(), BTreeSet::new());
    for op in hierarchy.classes.values().flat_map(|class| &class.methods).flat_map(|method| &method.code.ops) {
        match op {
            Op::Invoke(call)
                if call.dispatch == Dispatch::Static && api::always_throws(&call.class, &call.signature) =>
            {
                by_throw_it.insert(call.class.as_str());
            }
            Op::Allocate { class, .. } if hierarchy.is_throwable(class) => _ = allocated.insert(class.as_str()),
            _ => {}
        }
    }
    allocated.extend(&by_throw_it);
    match [allocated, by_throw_it].into_iter().find(|classes| (1..=MAX_CLASSES).contains(&classes.len())) {
        Some(classes) => classes.into_iter().map(Escapes::Only).chain([Escapes::Rest]).collect(),
        None => vec![Escapes::All],
    }
}
