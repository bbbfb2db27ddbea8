//! The functions of SV-COMP, of the C library and of pthreads whose meaning is built in.

use std::rc::Rc;

use lang_c::ast::Expression;
use lang_c::span::Node;

use super::Elaborator;
use crate::Result;
use crate::code::{FunctionId, Instruction, Stop, Storage, Threading};
use crate::expr::{Expr, Kind, Operator, Place, Route};
use crate::types::{Integer, Length, Type};

/// They only write to a stream.
const PRINTERS: [&str; 9] = ["printf", "fprintf", "puts", "fputs", "putchar", "putc", "fputc", "fflush", "perror"];
/// A function whose name begins so does more than give a result.
const SPECIAL: [&str; 7] =
    ["__errno_", "__ctype_", "__builtin_", "__sync_", "__atomic_", "pthread_", "__VERIFIER_atomic"];

type Arguments<'a> = &'a [Node<Expression>];

fn stores_a_count(format: &str) -> bool {
    let is_modifier = |letter: char| letter.is_ascii_digit() || ".#+-*$'hlLqjzt ".contains(letter);
    format.replace("%%", "").split('%').skip(1).any(|rest| rest.trim_start_matches(is_modifier).starts_with('n'))
}

impl<'a> Elaborator<'a> {
    /// `None` if the function is none of these.
    pub(super) fn library_call(
        &mut self,
        id: FunctionId,
        arguments: Arguments<'a>,
        wanted: &Type,
    ) -> Result<Option<Expr>> {
        let (name, result) = (self.code.functions[id].name.clone(), self.code.functions[id].result.clone());
        match (&*name, arguments) {
            ("reach_error" | "__VERIFIER_error", _) => self.emit(Instruction::Stop(Stop::ReachError)),
            _ if self.code.functions[id].is_defined => return Ok(None),
            ("__assert_fail" | "__assert" | "__assert_func", _) => self.emit(Instruction::Stop(Stop::Assertion)),
            ("abort" | "exit" | "_exit" | "_Exit" | "__builtin_trap", _) => {
                arguments.iter().try_for_each(|argument| self.effects(argument))?;
                self.emit(Instruction::Stop(Stop::Exit));
            }
            ("__VERIFIER_assume", [condition]) => {
                self.condition(condition).map(|it| self.emit(Instruction::Assume(it)))?
            }
            ("assert" | "__VERIFIER_assert", [condition]) => {
                let (condition, labels) = (self.condition(condition)?, [self.label(), self.label()]);
                self.code.has_error_function |= name != "assert";
                self.emit(Instruction::Branch(condition, labels));
                self.emit(Instruction::Label(labels[1]));
                self.emit(Instruction::Stop(if name == "assert" { Stop::Assertion } else { Stop::ReachError }));
                self.emit(Instruction::Label(labels[0]));
            }
            ("__builtin_expect", [value, _]) => {
                return self.value_as(value, &Type::Integer(self.code.address(true))).map(Some);
            }
            ("abs" | "labs" | "llabs", [value]) if result.integer().is_some() => {
                let (value, zero) = (self.value_as(value, &result)?, Expr::zero(result));
                let opposite = Expr::binary(Operator::Subtract, zero.clone(), value.clone());
                return Ok(Some(Expr::choose(Expr::binary(Operator::Less, value.clone(), zero), opposite, value)));
            }
            ("malloc" | "alloca" | "__builtin_alloca", [_]) | ("calloc", [_, _]) => {
                return self.allocate(arguments, wanted, name.ends_with("alloca")).map(Some);
            }
            ("free", [pointer]) => {
                self.value_as(pointer, &Type::Void.pointer()).map(|it| self.emit(Instruction::Free(it)))?
            }
            ("memset" | "memcpy", [target, source, size]) => {
                return self.overwrite(&name, target, source, size).map(Some);
            }
            _ if PRINTERS.contains(&&*name) => return self.print(id, arguments).map(Some),
            ("__VERIFIER_atomic_begin" | "__VERIFIER_atomic_end", []) => self.atomically(true, name.ends_with("begin")),
            _ if let Some(value) = self.thread_call(&name, arguments)? => return Ok(Some(value)),
            _ if SPECIAL.iter().any(|it| name.starts_with(it)) => {
                return Ok(Some(self.stand_in(format!("`{name}`"), &result)));
            }
            _ => return Ok(None),
        }
        Ok(Some(Expr::zero(result)))
    }

    fn print(&mut self, id: FunctionId, arguments: Arguments<'a>) -> Result<Expr> {
        for argument in arguments.iter().rev() {
            match &argument.node {
                Expression::StringLiteral(text) if stores_a_count(&text.node.concat().replace("\"\"", "")) => {
                    self.cut("`%n`", Type::Void);
                }
                Expression::StringLiteral(_) | Expression::Identifier(_) => {}
                _ => self.effects(argument)?,
            }
        }
        let result = self.temporary(self.code.functions[id].result.clone());
        result.root().into_iter().for_each(|variable| self.emit(Instruction::Declare { variable, is_zeroed: false }));
        Ok(result.load())
    }

    /// It never fails.
    fn allocate(&mut self, arguments: Arguments<'a>, wanted: &Type, is_on_stack: bool) -> Result<Expr> {
        let (size, mut factors) = (Type::Integer(self.code.address(false)), Vec::new());
        for argument in arguments {
            factors.push(self.value_as(argument, &size)?);
        }
        let cell = wanted.pointee().map(Type::cell).filter(|cell| **cell != Type::Void);
        let Some((cell, each)) = cell.and_then(|cell| Some((cell, self.layout(cell).filter(|it| it.size > 0)?.size)))
        else {
            return Ok(self.stand_in("memory whose type and size are not known at once".into(), &Type::Void.pointer()));
        };
        let each = Expr::constant(self.code.address(false), each);
        // `calloc` does not wrap, and most often one factor is the size of a cell.
        let cells = match &factors[..] {
            [count, size] | [size, count] if size.as_constant() == each.as_constant() => count.clone(),
            [bytes] => Expr::binary(Operator::Divide, bytes.clone(), each),
            _ => return Ok(self.stand_in("memory for cells of another size".into(), wanted)),
        };
        let storage = Storage::Heap { is_zeroed: arguments.len() == 2, is_on_stack };
        let ty = Type::Array(Rc::new(cell.clone()), Length::Unknown);
        let (object, target) =
            (self.variable("heap", ty, storage, self.frame.extent.clone()), self.temporary(wanted.clone()));
        self.emit(Instruction::Allocate { target: target.clone(), object, cells });
        Ok(target.load())
    }

    /// Only all of one object at a time: it is set to zero, or to another of its type.
    fn overwrite(
        &mut self,
        name: &str,
        target: &'a Node<Expression>,
        source: &'a Node<Expression>,
        size: &'a Node<Expression>,
    ) -> Result<Expr> {
        let (size, source, pointer) = (self.value(size)?, self.value(source)?, self.value(target)?);
        let whole = |this: &Self, pointer: &Expr| {
            let pointer = Some(pointer.uncast()).filter(|it| it.ty.pointee().is_some())?;
            let place =
                if let Kind::Address(place) = &*pointer.kind { place.clone() } else { Place::behind(pointer.clone()) };
            let is_modelled = !matches!(place.ty.cell(), Type::Void | Type::Function(_) | Type::Unmodelled(..));
            (is_modelled && *size.as_constant()? == this.layout(&place.ty)?.size.into()).then_some(place)
        };
        let is_zero = name == "memset" && source.as_constant().is_some_and(|it| it.is_zero());
        match (whole(self, &pointer), whole(self, &source).filter(|_| name == "memcpy")) {
            (Some(target), _)
                if is_zero
                    && let Route::Variable(variable) = *target.route
                    && self.is_automatic(variable) =>
            {
                self.emit(Instruction::Declare { variable, is_zeroed: true });
            }
            (Some(target), _) if is_zero => {
                let target = self.pinned(&target);
                self.scalars(target).into_iter().for_each(|part| self.store(part.clone(), Expr::zero(part.ty)));
            }
            (Some(target), Some(source)) if target.ty == source.ty => {
                let [targets, sources] =
                    [target, source].map(|place| self.pinned(&place)).map(|place| self.scalars(place));
                for (target, source) in targets.into_iter().zip(sources) {
                    let value = self.loaded(super::expressions::Operand::Place(source));
                    self.store(target, value);
                }
            }
            _ => _ = self.cut(format!("`{name}` of anything but one whole object"), Type::Void),
        }
        Ok(pointer)
    }

    fn is_automatic(&self, variable: usize) -> bool {
        self.code.variables[variable].storage == Storage::Automatic && !self.splits_reads
    }

    /// `None` if it is no call of pthreads that is modelled.
    fn thread_call(&mut self, name: &str, arguments: Arguments<'a>) -> Result<Option<Expr>> {
        let Some(name) = name.strip_prefix("pthread_") else { return Ok(None) };
        let (any, number) = (Type::Void.pointer(), Type::Integer(self.code.address(false)));
        let emit = |this: &mut Self, threading| this.emit(Instruction::Thread(Box::new(threading)));
        match (name, arguments) {
            ("create", [handle, attributes, function, argument]) => {
                let (argument, function) = (self.value_as(argument, &any)?, self.value_as(function, &any)?);
                let (made, target) = (self.temporary(number), self.value(handle).map(Place::behind)?);
                self.require_null(attributes)?;
                self.code.has_threads = true;
                emit(self, Threading::Create { handle: made.clone(), function, argument });
                self.convert(made.load(), &target.ty, handle).map(|value| self.store(target, value))?;
            }
            ("join", [handle, target]) => {
                let (pointer, result) = (self.value_as(target, &any.clone().pointer())?, self.temporary(any));
                let handle = self.value_as(handle, &number)?;
                emit(self, Threading::Join { handle, result: result.clone() });
                let labels = [self.label(), self.label()];
                self.emit(Instruction::Branch(pointer.clone(), labels));
                self.emit(Instruction::Label(labels[0]));
                self.store(Place::behind(pointer), result.load());
                self.emit(Instruction::Label(labels[1]));
            }
            ("exit", [result]) => self.value_as(result, &any).map(|result| emit(self, Threading::Finish(result)))?,
            ("self", []) => {
                let own = self.temporary(number);
                emit(self, Threading::Identify(own.clone()));
                return Ok(Some(own.load()));
            }
            ("mutex_init", [mutex, attributes]) => self.require_null(attributes).and_then(|()| self.unlock(mutex))?,
            ("mutex_lock", [mutex]) => self.mutex(mutex).map(|mutex| emit(self, Threading::Lock(mutex, None)))?,
            ("mutex_trylock", [mutex]) => {
                const BUSY: i32 = 16;
                let (mutex, was_held) = (self.mutex(mutex)?, self.temporary(Type::Integer(Integer::BOOL)));
                emit(self, Threading::Lock(mutex, Some(was_held.clone())));
                return Ok(Some(Expr::choose(was_held.load(), Expr::int(BUSY), Expr::int(0))));
            }
            ("mutex_unlock", [mutex]) => self.unlock(mutex)?,
            // A wait may end with no signal, so signals change nothing.
            ("cond_wait", [_, mutex]) => {
                let mutex = self.mutex(mutex).map(|mutex| self.pinned(&mutex))?;
                self.store(mutex.clone(), Expr::zero(mutex.ty.clone()));
                emit(self, Threading::Lock(mutex, None));
            }
            ("mutex_destroy" | "detach" | "cond_init" | "cond_signal" | "cond_broadcast" | "cond_destroy", _) => {
                arguments.iter().try_for_each(|argument| self.value(argument).map(drop))?;
            }
            _ => return Ok(None),
        }
        Ok(Some(Expr::int(0)))
    }

    fn require_null(&mut self, attributes: &'a Node<Expression>) -> Result<()> {
        if self.value(attributes)?.as_constant().is_none_or(|it| !it.is_zero()) {
            self.cut("an attribute of a thread or a mutex", Type::Void);
        }
        Ok(())
    }

    fn mutex(&mut self, pointer: &'a Node<Expression>) -> Result<Place> {
        let place = Place::behind(self.value(pointer)?);
        if let Type::Mutex(_) = place.ty {
            return Ok(place);
        }
        self.cut("a mutex of another type than `pthread_mutex_t`", Type::Void);
        Ok(self.temporary(Type::Mutex(None)))
    }

    fn unlock(&mut self, pointer: &'a Node<Expression>) -> Result<()> {
        self.mutex(pointer).map(|mutex| self.store(mutex.clone(), Expr::zero(mutex.ty)))
    }
}
