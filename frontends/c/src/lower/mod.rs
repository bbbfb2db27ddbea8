//! From [`Code`] to a system: a step for each statement, and in a program with threads for each shared access.
//!
//! The code is lowered again and again, until a round adds nothing to the [`Knowledge`] that it started from.

mod arithmetic;
mod calls;
mod expressions;
mod flow;
mod heap;
mod integers;
mod knowledge;
mod lifetimes;
mod places;
mod pointers;
mod properties;
mod slots;
mod step;
mod threads;
mod tidy;
mod walk;
mod words;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use tribunal_cpp::Preprocessed;
use tribunal_ir::{LocationId, Model, ProcedureId, Span, System};
use tribunal_syntax::Diagnostic;

use self::arithmetic::Arithmetic;
use self::flow::Flow;
use self::integers::Integers;
use self::knowledge::{ContextId, Knowledge, Part, Root};
pub use self::properties::{TERMINATION, UNREACH_CALL};
use self::slots::Slot;
use self::step::{Draft, Point, Sink, Step};
use self::words::Words;
use crate::code::{Body, Code};
use crate::{Extent, Result};

/// Past this many instructions, calls are no longer written out in place. Past it again, the program is refused.
const MAX_INSTRUCTIONS: usize = 300_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Safety {
        wants_unreach_call: bool,
    },
    /// Signed integers have no bounds, since every loop that counts would end at an overflow.
    Termination,
}

struct Lowering<'a> {
    text: &'a Preprocessed<'a>,
    code: &'a Code,
    /// Of each function, and then of the start.
    flows: &'a [Flow],
    purpose: Purpose,
    arithmetic: &'a dyn Arithmetic,
    known: &'a mut Knowledge,

    model: Model,
    drafts: Vec<Draft>,
    slots: FxHashMap<(Root, Part), Slot>,
    procedures: FxHashMap<ContextId, ProcedureId>,
    locations: FxHashMap<Point, LocationId>,
    sinks: IndexMap<(ProcedureId, Sink), LocationId>,
    /// For each file and line with an assertion, where a step through it starts.
    assertions: IndexMap<(u32, u32), (Span, Vec<LocationId>)>,

    step: Step,
    pending: Vec<Step>,
    instructions: usize,
}

pub fn system(text: &Preprocessed, code: &Code, purpose: Purpose) -> Result<System> {
    let bodies = code.functions.iter().map(|function| function.body.as_ref()).chain([Some(&code.start)]);
    let flows = Vec::from_iter(bodies.map(|body| body.map(Flow::of).unwrap_or_default()));
    let (mut known, integers) = (Knowledge::default(), Integers { is_unbounded: purpose == Purpose::Termination });
    loop {
        known.has_grown = false;
        let mut lowering = Lowering {
            text,
            code,
            flows: &flows,
            purpose,
            arithmetic: if known.needs_words { &Words } else { &integers },
            known: &mut known,
            model: Model { files: text.files().to_vec(), ..Model::default() },
            drafts: Vec::new(),
            slots: FxHashMap::default(),
            procedures: FxHashMap::default(),
            locations: FxHashMap::default(),
            sinks: IndexMap::new(),
            assertions: properties::assertions(text, code),
            step: Step::default(),
            pending: Vec::new(),
            instructions: 0,
        };
        lowering.run();
        if lowering.instructions > MAX_INSTRUCTIONS {
            if known.is_large {
                let message = format!("the program has more than {MAX_INSTRUCTIONS} instructions");
                return Err(Diagnostic { message, range: None });
            }
            known = Knowledge { is_large: true, ..Knowledge::default() };
        } else if !lowering.known.has_grown {
            lowering.tidy();
            return Ok(lowering.into_system());
        }
    }
}

impl<'a> Lowering<'a> {
    fn run(&mut self) {
        let first = self.start_main();
        while let Some(step) = self.pending.pop().filter(|_| self.instructions <= MAX_INSTRUCTIONS) {
            self.step = step;
            self.walk();
        }
        self.step = first;
        self.initialise_statics();
    }

    fn body(&self, context: ContextId) -> (&'a Body, &'a Flow) {
        match self.known.contexts[context].function {
            Some(id) => (self.code.functions[id].body.as_ref().expect("only those are called"), &self.flows[id]),
            None => (&self.code.start, &self.flows[self.code.functions.len()]),
        }
    }

    fn span(&self, extent: &Extent) -> Span {
        self.text.span(extent.start)
    }
}
