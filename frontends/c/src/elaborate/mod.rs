//! From the parser's tree to [`Code`]: names are resolved, types are worked out, and side effects become instructions.
//!
//! Only what `main` may come to use is looked at beyond its declaration.

mod calls;
mod declarations;
mod escapes;
mod expressions;
mod initialisers;
mod library;
mod literals;
mod operators;
mod order;
mod statements;
mod types;

use std::mem;

use itertools::Itertools;
use lang_c::ast::{ExternalDeclaration, FunctionDefinition, Initializer, TranslationUnit};
use lang_c::span::Node;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_syntax::Diagnostic;

use crate::code::{Code, FunctionId, Instruction, Label, Line, Stop, Storage, Variable, VariableId};
use crate::expr::{Expr, Place, Route};
use crate::types::Type;
use crate::{Extent, Result};

/// Statements and expressions nest at most this deep together.
const MAX_DEPTH: usize = 4000;

#[derive(Clone)]
enum Meaning {
    Variable(VariableId),
    Function(FunctionId),
    Constant(Expr),
    /// With whether it is `const`.
    Type(Type, bool),
}

#[derive(Default)]
struct Scope {
    names: FxHashMap<String, Meaning>,
    tags: FxHashMap<String, Type>,
}

/// What is known of a function beyond its entry in the code.
struct Declared<'a> {
    ty: Type,
    definition: Option<&'a Node<FunctionDefinition>>,
    never_returns: bool,
    is_used: bool,
}

/// The function at hand.
#[derive(Default)]
struct Frame {
    function: Option<FunctionId>,
    lines: Vec<Line>,
    labels: usize,
    /// Each with where it is first named, until it is placed.
    named: FxHashMap<String, (Label, Option<Extent>)>,
    breaks: Vec<Label>,
    continues: Vec<Label>,
    switches: Vec<statements::Switch>,
    result: Option<Place>,
    end: Label,
    locals: Vec<VariableId>,
    /// Whether a jump may pass over a declaration.
    has_jumps: bool,
    extent: Extent,
}

struct Elaborator<'a> {
    code: Code,
    scopes: Vec<Scope>,
    declared: Vec<Declared<'a>>,
    /// Of the static objects that nothing has used so far.
    initialisers: FxHashMap<VariableId, &'a Node<Initializer>>,
    due_objects: Vec<(VariableId, &'a Node<Initializer>)>,
    due_functions: Vec<FunctionId>,
    frame: Frame,
    /// Where the locals are declared whose address is taken.
    escaping: FxHashSet<usize>,
    /// Whether each read of what other threads can get at is an instruction.
    splits_reads: bool,
    /// Whether the file asks for a packing of records.
    is_packed: bool,
    depth: usize,
}

pub fn elaborate(unit: &TranslationUnit, text: &str, is_ilp32: bool) -> Result<Code> {
    let run = |escaping, splits_reads| {
        let (declared, initialisers, due_objects, due_functions, frame) = Default::default();
        let code = Code { pointer_bits: if is_ilp32 { 32 } else { 64 }, ..Code::default() };
        let (scopes, is_packed) = (vec![Scope::default()], text.contains("#pragma pack"));
        Elaborator {
            code,
            scopes,
            declared,
            initialisers,
            due_objects,
            due_functions,
            frame,
            escaping,
            splits_reads,
            is_packed,
            depth: 0,
        }
        .unit(unit)
    };
    let Code { variables, has_threads, .. } = run(FxHashSet::default(), false)?;
    run(variables.iter().filter(|it| it.escapes).map(|it| it.extent.start).collect(), has_threads)
}

fn extent_of<T>(node: &Node<T>) -> Extent {
    node.span.start..node.span.end
}

fn fault<T>(node: &Node<T>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::at(extent_of(node), message)
}

impl<'a> Elaborator<'a> {
    fn unit(mut self, unit: &'a TranslationUnit) -> Result<Code> {
        for item in &unit.0 {
            match &item.node {
                ExternalDeclaration::Declaration(declaration) => self.declaration(declaration)?,
                ExternalDeclaration::FunctionDefinition(definition) => self.definition(definition)?,
                ExternalDeclaration::StaticAssert(_) => {}
            }
        }
        let main = match self.find("main") {
            Some(Meaning::Function(main)) if self.code.functions[main].is_defined => main,
            _ => return Err(Diagnostic { message: "the program has no function `main`".into(), range: None }),
        };
        self.use_function(main);
        loop {
            if let Some((variable, initialiser)) = self.due_objects.pop() {
                self.initialise_static(variable, initialiser)?;
            } else if let Some(function) = self.due_functions.pop() {
                self.code.functions[function].body = Some(self.body(function)?);
            } else {
                break;
            }
        }
        self.call_main(main);
        self.code.start.lines.append(&mut self.frame.lines);
        escapes::mark(&mut self.code);
        let named = self.code.variables.iter().filter(|it| match it.storage {
            Storage::Automatic => it.function.is_some(),
            storage => storage != Storage::Temporary,
        });
        self.code.repeated_names =
            named.map(|it| (&it.name, it.function)).unique().map(|it| it.0).duplicates().cloned().collect();
        Ok(self.code)
    }

    fn find(&self, name: &str) -> Option<Meaning> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name)).cloned()
    }

    fn bind(&mut self, name: &str, meaning: Meaning) {
        self.scopes.last_mut().expect("the file is a scope").names.insert(name.into(), meaning);
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(Scope::default());
        let result = work(self);
        self.scopes.pop();
        result
    }

    fn nested<N, T>(&mut self, node: &Node<N>, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(fault(node, format!("statements and expressions nest at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Does the work, and takes out the lines that it adds.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Vec<Line>)> {
        let before = mem::take(&mut self.frame.lines);
        let result = work(self);
        let added = mem::replace(&mut self.frame.lines, before);
        Ok((result?, added))
    }

    fn emit(&mut self, instruction: Instruction) {
        let (extent, may_repeat) = (self.frame.extent.clone(), !self.frame.continues.is_empty());
        self.frame.lines.push(Line { instruction, extent, may_repeat });
    }

    /// Ends the path, and gives a stand-in for the value that it would have had.
    fn cut(&mut self, what: impl std::fmt::Display, ty: Type) -> Expr {
        self.emit(Instruction::Stop(Stop::Cut(format!("{what} is not modelled"))));
        Expr::zero(ty)
    }

    fn label(&mut self) -> Label {
        self.frame.labels += 1;
        self.frame.labels
    }

    fn variable(&mut self, name: &str, ty: Type, storage: Storage, extent: Extent) -> VariableId {
        self.code.variables.push(Variable {
            name: name.into(),
            ty,
            storage,
            extent,
            function: self.frame.function,
            escapes: false,
        });
        self.code.variables.len() - 1
    }

    fn place_of(&self, variable: VariableId) -> Place {
        Place::new(self.code.variables[variable].ty.clone(), Route::Variable(variable))
    }

    fn temporary(&mut self, ty: Type) -> Place {
        let variable = self.variable("(value)", ty, Storage::Temporary, self.frame.extent.clone());
        self.place_of(variable)
    }

    /// The value as it is now, whatever is stored later.
    fn saved(&mut self, value: Expr) -> Expr {
        if value.as_constant().is_some() || matches!(value.ty, Type::Void | Type::Unmodelled(..)) {
            return value;
        }
        let place = self.temporary(value.ty.clone());
        self.store(place.clone(), value);
        place.load()
    }
}
