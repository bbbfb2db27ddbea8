//! Threads, mutexes and atomic sections. Each thread is there from the start, and waits to be created.

use std::mem;

use tribunal_ir::{Action, Scope, Terms, Thread};

use super::expressions::Value;
use super::knowledge::{Context, Origin, Part, Root, ThreadNumber, UNSET, learn};
use super::slots::Slot;
use super::step::{Point, Sink, Step};
use super::{Lowering, Purpose};
use crate::code::{Body, FunctionId, Line, Threading};
use crate::expr::{Expr, Place};
use crate::types::Integer;

const MAX_THREADS: usize = 16;
/// From one call that may be made again and again.
const MAX_SIBLINGS: usize = 4;
const MAX_SECTIONS: u8 = 8;

pub const STAGE: Integer = Integer::new(2, false);
const WAITING: u8 = 0;
const RUNNING: u8 = 1;
const FINISHED: u8 = 2;

const WHOLE: &Part = &Part::Member(Vec::new());

impl Lowering<'_> {
    /// Gives the first step.
    pub(super) fn start_main(&mut self) -> Step {
        let step = self.new_thread(0, None).expect("it is the first");
        self.pending.push(step.clone());
        step
    }

    /// Its first step, unless it is there already.
    fn new_thread(&mut self, thread: ThreadNumber, function: Option<FunctionId>) -> Option<Step> {
        let context =
            self.known.contexts.insert_full(Context { thread, function, origin: Origin::Thread, may_repeat: false }).0;
        (!self.procedures.contains_key(&context)).then(|| {
            let procedure = self.host_procedure(context);
            self.model.threads.push(Thread { name: self.model.procedures[procedure].name.clone(), procedure });
            Step::new(self.model.procedures[procedure].entry, Point { context, ..Point::default() })
        })
    }

    fn thread(&self) -> ThreadNumber {
        self.known.contexts[self.step.point.context].thread
    }

    pub(super) fn threading(&mut self, line: &Line, threading: &Threading) {
        match threading {
            Threading::Create { .. } if self.purpose == Purpose::Termination => {
                self.cut("whether a program with threads ends")
            }
            Threading::Create { handle, function, argument } => self.create(line, handle, function, argument),
            Threading::Join { handle, result } => self.join(handle, result),
            Threading::Finish(result) => {
                let result = self.value(result);
                self.end_thread(Some(result));
            }
            Threading::Identify(place) => self.store_handle(place, self.thread()),
            Threading::Lock(mutex, was_held) => {
                let (cells, held) = (self.accessed(mutex), Value::Number(self.constant(Integer::BOOL, 1)));
                match (self.load_from(&cells), was_held) {
                    (Some(before), Some(was_held)) => self.assign(was_held, before),
                    (Some(Value::Number(before)), None) => {
                        let is_free = self.equals(before, Integer::BOOL, 0);
                        self.assume(is_free);
                    }
                    _ => {}
                }
                self.store_in(&cells, &held);
            }
            Threading::Atomic(_) if !self.code.has_threads => {}
            Threading::Atomic(enters) => {
                match self.step.point.sections.checked_add_signed(if *enters { 1 } else { -1 }) {
                    Some(sections @ ..=MAX_SECTIONS) => {
                        self.share();
                        self.step.point.sections = sections;
                    }
                    _ => self.cut("an atomic section that is not closed once"),
                }
            }
        }
    }

    fn store_handle(&mut self, place: &Place, thread: ThreadNumber) {
        let handle = self.constant(self.code.address(false), thread + 1);
        self.assign(place, Value::Number(handle));
    }

    fn is_at_stage(&mut self, thread: ThreadNumber, stage: u8) -> tribunal_ir::TermId {
        let own = self.read_number(Root::Stage(thread), WHOLE);
        self.equals(own, STAGE, stage)
    }

    fn set_stage(&mut self, thread: ThreadNumber, stage: u8) {
        let stage = self.constant(STAGE, stage);
        self.write_number(Root::Stage(thread), WHOLE, stage);
    }

    fn hand_over(&mut self, root: Root, value: &Value) {
        let cell = self.whole(root);
        self.store_in(&[cell], value);
    }

    fn take_over(&mut self, root: Root, place: &Place) {
        let zero = self.constant(Integer::OFFSET, 0);
        let value = self.read(root, WHOLE, zero);
        self.assign(place, value);
    }

    fn create(&mut self, line: &Line, handle: &Place, function: &Expr, argument: &Expr) {
        let (pointer, argument, Point { context, line: next, .. }) =
            (self.pointer(function), self.value(argument), self.step.point);
        let takes_pointer = |(_, body): &(_, &Body)| {
            body.parameters.len() <= 1 && body.parameters.iter().all(|it| it.ty.pointee().is_some())
        };
        for (when, target) in self.followed(&pointer) {
            self.fork(when, |this| {
                let Some((id, body)) = this.callable(&target).filter(takes_pointer) else {
                    return this.cut("a thread whose function has no body, or takes no pointer");
                };
                for sibling in 0..if this.may_repeat(line) { MAX_SIBLINGS } else { 1 } {
                    let (key, threads) = ((context, next, id, sibling), &mut this.known.threads);
                    if threads.len() < MAX_THREADS || threads.contains(&key) {
                        let thread = 1 + learn(threads, key, &mut this.known.has_grown);
                        let is_free =
                            if this.may_repeat(line) { this.is_at_stage(thread, WAITING) } else { Terms::TRUE };
                        this.fork(is_free, |this| {
                            this.start_thread(thread, id, body, &argument);
                            this.store_handle(handle, thread);
                            this.go_on();
                        });
                    }
                }
                this.cut(&format!(
                    "a run with more than {MAX_SIBLINGS} threads from one call, or {MAX_THREADS} in all,"
                ));
            });
        }
        self.assume(Terms::FALSE);
    }

    fn start_thread(&mut self, thread: ThreadNumber, function: FunctionId, body: &Body, argument: &Value) {
        self.set_stage(thread, RUNNING);
        self.hand_over(Root::Argument(thread), argument);
        if let Some(first) = self.new_thread(thread, Some(function)) {
            let creator = mem::replace(&mut self.step, first);
            self.step.extents.push(self.code.functions[function].extent.clone());
            let is_running = self.is_at_stage(thread, RUNNING);
            self.assume(is_running);
            body.parameters.iter().for_each(|parameter| self.take_over(Root::Argument(thread), parameter));
            self.go_on();
            self.step = creator;
        }
    }

    fn join(&mut self, handle: &Expr, result: &Place) {
        let handle = self.number(handle);
        for thread in 1..=self.known.threads.len() {
            let is_own = self.equals(handle, self.code.address(false), thread + 1);
            self.fork(is_own, |this| {
                let has_finished = this.is_at_stage(thread, FINISHED);
                this.assume(has_finished);
                this.take_over(Root::Result(thread), result);
                this.go_on();
            });
        }
        self.cut("a join with what is no thread that the program has created");
    }

    /// Other threads may still run after `main`, since they might as well have run just before its end.
    pub(super) fn end_thread(&mut self, result: Option<Value>) {
        let thread = self.thread();
        if thread != 0 {
            let result = result
                .filter(|it| matches!(it, Value::Pointer(_)))
                .unwrap_or_else(|| Value::Pointer(self.pointer_to(UNSET)));
            self.hand_over(Root::Result(thread), &result);
            self.set_stage(thread, FINISHED);
        }
        let end = self.sink(Sink::End);
        self.finish(Action::Goto(end));
    }

    pub(super) fn note_access(&mut self, slot: &Slot) {
        if slot.scope == Scope::Shared && self.code.has_threads && !self.step.is_initial {
            self.share();
        }
    }

    /// A step that others can see waits until none of them is in an atomic section.
    fn share(&mut self) {
        let is_first = !mem::replace(&mut self.step.has_shared, true);
        if is_first && self.step.start.sections == 0 && self.known.has(Root::Atomic, WHOLE) {
            let is_taken = self.read_number(Root::Atomic, WHOLE);
            let is_open = self.equals(is_taken, Integer::BOOL, 0);
            self.step.guard = self.model.terms.and([self.step.guard, is_open]);
        }
    }

    /// An atomic section that is one step needs no flag.
    pub(super) fn publish_atomicity(&mut self) {
        let is_inside = self.step.point.sections > 0;
        if is_inside != (self.step.start.sections > 0) {
            let flag = self.constant(Integer::BOOL, u8::from(is_inside));
            self.write_number(Root::Atomic, WHOLE, flag);
        }
    }
}
