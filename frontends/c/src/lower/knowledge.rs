//! What the rounds of lowering have found out about the program. It only grows.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use crate::code::{FunctionId, VariableId};

pub type ContextId = usize;
/// The main thread is the first.
pub type ThreadNumber = usize;
/// What a pointer holds: one of the three below, or else a position in [`Knowledge::targets`] plus three.
pub type TargetId = usize;

/// The pointer is null, or was made from the number in its offset.
pub const NUMBER: TargetId = 0;
/// It is not null, and comes from outside the program.
pub const FOREIGN: TargetId = 1;
/// Nothing is known of it.
pub const UNSET: TargetId = 2;

/// One copy of a function's code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context {
    pub thread: ThreadNumber,
    /// `None` for the start of the program.
    pub function: Option<FunctionId>,
    pub origin: Origin,
    pub may_repeat: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Thread,
    /// With how many atomic sections it is called in.
    Procedure(u8),
    Inlined {
        caller: ContextId,
        line: usize,
        host: ContextId,
    },
}

/// An object that is part of no other.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Root {
    Variable(ContextId, VariableId),
    Heap(ContextId, VariableId, Size),
    Stage(ThreadNumber),
    Argument(ThreadNumber),
    Result(ThreadNumber),
    /// Whether a thread is in an atomic section.
    Atomic,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    Fixed(u64),
    Variable,
    /// It has a cell for each time that it was allocated.
    Pool,
}

/// What one variable of the model holds of an object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    /// The integers or pointers that this path of members leads to, through any arrays.
    Member(Vec<usize>),
    /// For each of those, whether nothing has been stored in it.
    IsUnset(Vec<usize>),
    /// How many cells the object has.
    Length,
    IsMade,
    IsFreed,
}

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    pub targets: BTreeSet<TargetId>,
    pub has_offsets: bool,
    /// Whether all its cells are ever given any value at once.
    pub is_scrambled: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Function(FunctionId),
    Object(Root, Vec<usize>),
}

#[derive(Default)]
pub struct Knowledge {
    pub has_grown: bool,
    /// Whether some operation has no linear form in integers.
    pub needs_words: bool,
    pub is_large: bool,
    pub contexts: IndexSet<Context>,
    pub targets: IndexSet<Target>,
    pub parts: IndexMap<Root, IndexMap<Part, Contents>>,
    /// Those that are called as procedures.
    pub recursive: IndexSet<FunctionId>,
    /// The procedures with a local whose address is taken.
    pub lenders: IndexSet<ContextId>,
    /// The objects that another procedure than their owner uses.
    pub lent: IndexSet<Root>,
    /// Each thread but the first, by the call that creates it, its function, and how many such came before.
    pub threads: IndexSet<(ContextId, usize, FunctionId, usize)>,
}

/// Adds a member, and gives its position.
pub fn learn<T: Hash + Eq>(set: &mut IndexSet<T>, member: T, has_grown: &mut bool) -> usize {
    let (position, is_new) = set.insert_full(member);
    *has_grown |= is_new;
    position
}

impl Knowledge {
    /// The context whose procedure has this one's code.
    pub fn host(&self, context: ContextId) -> ContextId {
        if let Origin::Inlined { host, .. } = self.contexts[context].origin { host } else { context }
    }

    pub fn target_id(&mut self, target: Target) -> TargetId {
        self.targets.insert_full(target).0 + UNSET + 1
    }

    pub fn target(&self, id: TargetId) -> Option<&Target> {
        self.targets.get_index(id.checked_sub(UNSET + 1)?)
    }

    pub fn has(&self, root: Root, part: &Part) -> bool {
        self.parts.get(&root).is_some_and(|parts| parts.contains_key(part))
    }

    /// Notes that the part is used, and gives what it may hold after the change.
    pub fn widen(&mut self, root: Root, part: &Part, change: impl FnOnce(&mut Contents)) -> Contents {
        self.has_grown |= !self.has(root, part);
        let contents = self.parts.entry(root).or_default().entry(part.clone()).or_default();
        let before = contents.clone();
        change(contents);
        self.has_grown |= *contents != before;
        contents.clone()
    }
}
