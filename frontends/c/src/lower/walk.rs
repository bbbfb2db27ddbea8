//! Follows the instructions from the start of a step to its ends.

use tribunal_ir::Terms;

use super::Lowering;
use super::expressions::Value;
use super::step::{Point, Sink};
use crate::code::{Instruction, Line, Stop, Threading};
use crate::types::Integer;

impl<'a> Lowering<'a> {
    pub(super) fn walk(&mut self) {
        while self.step.guard != Terms::FALSE {
            let Point { context, line: position, .. } = self.step.point;
            let (body, flow) = self.body(context);
            let line = body.lines.get(position);
            if self.step.has_moved && (flow.is_join(position) || self.ends_before(line)) {
                return self.pause();
            }
            (self.step.has_moved, self.step.point.line) = (true, position + 1);
            self.instructions += 1;
            match line.map(|line| (line, &line.instruction)) {
                None => self.leave(),
                Some((_, Instruction::Label(_))) => {}
                Some((_, Instruction::Jump(label))) => self.step.point.line = flow.position(*label),
                // These become initial values.
                Some((_, Instruction::Assign(..))) if self.known.contexts[context].function.is_none() => {}
                Some((line, _)) => self.execute(line),
            }
        }
    }

    fn ends_before(&self, line: Option<&Line>) -> bool {
        let is_other_statement = match line {
            None => false,
            Some(Line { instruction: Instruction::Label(_) | Instruction::Jump(_), .. }) => return false,
            Some(line) => self.step.extents.last().is_some_and(|last| *last != line.extent),
        };
        self.step.point.sections == 0 && (self.step.has_shared || is_other_statement)
    }

    fn execute(&mut self, line: &'a Line) {
        let is_section = matches!(&line.instruction, Instruction::Thread(it) if matches!(**it, Threading::Atomic(_)));
        if self.step.extents.last() != Some(&line.extent) && !is_section {
            let span = self.span(&line.extent);
            self.assertions.entry((span.file, span.line)).and_modify(|it| it.1.push(self.step.at));
            self.step.extents.push(line.extent.clone());
        }
        match &line.instruction {
            Instruction::Assign(place, value) => {
                let value = self.value(value);
                self.assign(place, value);
            }
            Instruction::Declare { variable, is_zeroed } => self.declare(*variable, *is_zeroed),
            Instruction::Input { target, function, is_tested } => {
                let (name, ty) = (format!("{}()", self.code.functions[*function].name), target.ty.integer());
                let value = match ty {
                    Some(ty) => {
                        Value::Number(self.any_number(Some(name), if *is_tested { Integer::BOOL } else { ty }, ty))
                    }
                    None => self.any_pointer(Some(name)),
                };
                self.assign(target, value);
            }
            Instruction::Call { callee, arguments, results } => self.call(line, callee, arguments, results),
            Instruction::Branch(condition, labels) => {
                let (holds, flow) = (self.condition(condition), self.body(self.step.point.context).1);
                self.fork(holds, |this| {
                    this.step.point.line = flow.position(labels[0]);
                    this.go_on();
                });
                self.step.point.line = flow.position(labels[1]);
            }
            Instruction::Assume(condition) => {
                let holds = self.condition(condition);
                self.assume(holds);
            }
            Instruction::Stop(stop) => {
                let span = self.here();
                let sink = match stop {
                    Stop::Exit => Sink::End,
                    Stop::ReachError => Sink::ReachError,
                    Stop::Assertion => Sink::Assertion(span.file, span.line),
                    Stop::Error(error) => Sink::Error(error),
                    Stop::Cut(reason) => Sink::Cut(reason.clone(), span),
                };
                self.stop_if(Terms::TRUE, sink);
            }
            Instruction::Allocate { target, object, cells } => self.allocate(line, target, *object, cells),
            Instruction::Free(pointer) => self.free(pointer),
            Instruction::Thread(threading) => self.threading(line, threading),
            Instruction::Label(_) | Instruction::Jump(_) => unreachable!("the walk follows these"),
        }
    }

    /// Whether a run may come to this line more than once.
    pub(super) fn may_repeat(&self, line: &Line) -> bool {
        line.may_repeat || self.known.contexts[self.step.point.context].may_repeat
    }
}
