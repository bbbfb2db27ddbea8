//! Declarations of objects and functions, and the bodies of functions.

use std::mem;

use lang_c::ast::{Declaration, DerivedDeclarator, FunctionDefinition, Initializer, StorageClassSpecifier};
use lang_c::span::Node;
use tribunal_syntax::Diagnostic;

use super::types::{Declared, Specifiers};
use super::{Elaborator, Frame, Meaning, extent_of, fault};
use crate::code::{Body, Function, FunctionId, Instruction, Line, Stop, Storage, Threading, VariableId};
use crate::types::{Length, Type};
use crate::{Extent, Result};

/// SV-COMP's functions whose names begin so run in one step.
const ATOMIC: &str = "__VERIFIER_atomic_";

impl<'a> Elaborator<'a> {
    pub(super) fn declaration(&mut self, declaration: &'a Node<Declaration>) -> Result<()> {
        let is_global = self.scopes.len() == 1;
        let (_, lines) = self.apart(|this| this.declare_all(declaration))?;
        // What a type at the top of the file cannot say shows where an object of it is used.
        self.frame.lines.extend(lines.into_iter().filter(|_| !is_global));
        Ok(())
    }

    fn declare_all(&mut self, declaration: &'a Node<Declaration>) -> Result<()> {
        self.frame.extent = extent_of(declaration);
        let specifiers = Specifiers::of(&declaration.node.specifiers);
        let (base, has) = (self.base_type(&specifiers)?, |class| specifiers.storage.contains(&&class));
        for item in &declaration.node.declarators {
            let mut declared = self.declarator(&specifiers, base.clone(), Some(&item.node.declarator))?;
            let (Some(name), initialiser) = (declared.name, item.node.initializer.as_ref()) else { continue };
            let (text, extent) = (&name.node.name, extent_of(name));
            if has(StorageClassSpecifier::ThreadLocal) || declared.has_attribute(&["alias", "cleanup"]) {
                declared.ty = Type::Unmodelled("an object that is an alias, a thread's own, or cleaned up", None);
            }
            if self.scopes.len() == 1 && declared.ty.variable_lengths().next().is_some() {
                declared.ty = Type::Unmodelled("an array of this length", None);
            }
            if has(StorageClassSpecifier::Typedef) {
                let is_packed = declared.has_attribute(&["packed", "aligned"]);
                match declared.ty {
                    Type::Record(id) if is_packed => self.code.records[id].layout = None,
                    _ if is_packed => declared.ty = Type::Unmodelled("a packed or aligned type", None),
                    _ => {}
                }
                let ty = if text == "pthread_mutex_t" { Type::Mutex(self.layout(&declared.ty)) } else { declared.ty };
                self.bind(text, Meaning::Type(ty, declared.is_const));
            } else if let Type::Function(_) = declared.ty {
                self.function(&declared, text, extent);
            } else if self.scopes.len() == 1 || has(StorageClassSpecifier::Extern) {
                let is_defined = !has(StorageClassSpecifier::Extern) || initialiser.is_some();
                self.global(text, declared.ty, extent, is_defined, initialiser)?;
            } else {
                let is_static = has(StorageClassSpecifier::Static);
                let variable = self.variable(
                    text,
                    declared.ty.clone(),
                    if is_static { Storage::Static } else { Storage::Automatic },
                    extent,
                );
                self.bind(text, Meaning::Variable(variable));
                if declared.has_attribute(&["cleanup"]) {
                    self.cut("a cleanup function", Type::Void);
                }
                self.local(variable, initialiser)?;
            }
        }
        Ok(())
    }

    fn global(
        &mut self,
        name: &str,
        ty: Type,
        extent: Extent,
        is_defined: bool,
        initialiser: Option<&'a Node<Initializer>>,
    ) -> Result<()> {
        let variable = match self.scopes[0].names.get(name) {
            Some(Meaning::Variable(known)) => *known,
            _ => self.variable(name, ty.clone(), Storage::External, extent),
        };
        let own = &mut self.code.variables[variable];
        if matches!(own.ty, Type::Array(_, Length::Unknown)) {
            own.ty = ty;
        }
        if is_defined {
            own.storage = Storage::Static;
        }
        self.scopes[0].names.insert(name.into(), Meaning::Variable(variable));
        self.bind(name, Meaning::Variable(variable));
        match initialiser {
            // Its length is part of its type from here on.
            Some(initialiser) if matches!(self.code.variables[variable].ty, Type::Array(_, Length::Unknown)) => {
                let due = (self.due_objects.len(), self.initialisers.clone());
                self.apart(|this| this.initialise(variable, initialiser))?;
                self.due_objects.truncate(due.0);
                self.initialisers = due.1;
                self.initialisers.insert(variable, initialiser);
            }
            Some(initialiser) => _ = self.initialisers.insert(variable, initialiser),
            None => {}
        }
        Ok(())
    }

    fn local(&mut self, variable: VariableId, initialiser: Option<&'a Node<Initializer>>) -> Result<()> {
        if self.code.variables[variable].storage == Storage::Static {
            return initialiser.map_or(Ok(()), |initialiser| self.initialise_static(variable, initialiser));
        }
        self.frame.locals.push(variable);
        let is_aggregate = matches!(self.code.variables[variable].ty, Type::Array(..) | Type::Record(_));
        if initialiser.is_none_or(|it| is_aggregate || matches!(it.node, Initializer::List(_))) {
            self.emit(Instruction::Declare { variable, is_zeroed: initialiser.is_some() });
        }
        initialiser.map_or(Ok(()), |initialiser| self.initialise(variable, initialiser))
    }

    /// Adds it to the start of the program.
    pub(super) fn initialise_static(&mut self, variable: VariableId, initialiser: &'a Node<Initializer>) -> Result<()> {
        let whole = self.code.variables[variable].extent.start..initialiser.span.end;
        let (outer, splits_reads) = (mem::replace(&mut self.frame.extent, whole), mem::take(&mut self.splits_reads));
        let (_, lines) = self.apart(|this| this.initialise(variable, initialiser))?;
        (self.frame.extent, self.splits_reads) = (outer, splits_reads);
        // A cut here would end every run, though none may read the value.
        if lines.iter().all(|line| matches!(line.instruction, Instruction::Assign(..))) {
            self.code.start.lines.extend(lines);
        } else if !matches!(self.code.variables[variable].ty.cell(), Type::Unmodelled(..)) {
            let instruction = Instruction::Stop(Stop::Cut("this initial value is not modelled".into()));
            self.code.start.lines.push(Line { instruction, extent: extent_of(initialiser), may_repeat: false });
        }
        Ok(())
    }

    pub(super) fn function(&mut self, declared: &Declared, name: &str, extent: Extent) -> FunctionId {
        let id = self.named_function(name, declared.ty.clone(), extent.clone());
        self.declared[id].never_returns |= declared.never_returns();
        if declared.has_attribute(&["constructor", "destructor"]) {
            let instruction =
                Instruction::Stop(Stop::Cut("a function that runs outside `main` is not modelled".into()));
            self.code.start.lines.push(Line { instruction, extent, may_repeat: false });
        }
        id
    }

    /// A later declaration replaces one that says nothing of the parameters.
    pub(super) fn named_function(&mut self, name: &str, ty: Type, extent: Extent) -> FunctionId {
        let Type::Function(signature) = &ty else { unreachable!("only functions are declared so") };
        let result = signature.result.clone();
        let id = match self.scopes[0].names.get(name) {
            Some(Meaning::Function(id)) => *id,
            _ => {
                let (name, result) = (name.into(), result.clone());
                self.code.functions.push(Function {
                    name,
                    extent,
                    result,
                    body: None,
                    is_defined: false,
                    is_input: false,
                });
                self.declared.push(super::Declared {
                    ty: ty.clone(),
                    definition: None,
                    never_returns: false,
                    is_used: false,
                });
                self.declared.len() - 1
            }
        };
        if matches!(&self.declared[id].ty, Type::Function(old) if old.parameters.is_empty()) {
            (self.declared[id].ty, self.code.functions[id].result) = (ty, result);
        }
        self.code.has_error_function |= ["reach_error", "__VERIFIER_error"].contains(&name);
        self.scopes[0].names.insert(name.into(), Meaning::Function(id));
        self.bind(name, Meaning::Function(id));
        id
    }

    fn head(&mut self, definition: &'a Node<FunctionDefinition>) -> Result<Declared<'a>> {
        let specifiers = Specifiers::of(&definition.node.specifiers);
        let base = self.base_type(&specifiers)?;
        self.declarator(&specifiers, base, Some(&definition.node.declarator))
    }

    pub(super) fn definition(&mut self, definition: &'a Node<FunctionDefinition>) -> Result<()> {
        let (declared, _) = self.apart(|this| this.head(definition))?;
        let (Some(name), Type::Function(_)) = (declared.name, &declared.ty) else {
            return Err(fault(&definition.node.declarator, "this has a body, and is no function"));
        };
        let id = self.function(&declared, &name.node.name, extent_of(name));
        (self.code.functions[id].is_defined, self.code.functions[id].extent) = (true, extent_of(name));
        self.declared[id].definition = Some(definition);
        Ok(())
    }

    pub(super) fn use_function(&mut self, id: FunctionId) {
        if self.code.functions[id].is_defined && !mem::replace(&mut self.declared[id].is_used, true) {
            self.due_functions.push(id);
        }
    }

    pub(super) fn use_variable(&mut self, id: VariableId) {
        self.due_objects.extend(self.initialisers.remove(&id).map(|initialiser| (id, initialiser)));
    }

    /// Gives a parameter its adjusted type, and declares it.
    pub(super) fn parameter(&mut self, declared: &mut Declared) {
        declared.ty = match &declared.ty {
            Type::Array(element, _) => Type::Pointer(element.clone()),
            Type::Function(_) => declared.ty.clone().pointer(),
            other => other.clone(),
        };
        let (name, extent) = declared.name.map_or(("", 0..0), |name| (&name.node.name, extent_of(name)));
        let variable = self.variable(name, declared.ty.clone(), Storage::Automatic, extent);
        self.bind(name, Meaning::Variable(variable));
        self.frame.locals.push(variable);
    }

    pub(super) fn body(&mut self, id: FunctionId) -> Result<Body> {
        let definition = self.declared[id].definition.expect("only defined functions are used");
        let (head, _) = self.apart(|this| this.head(definition))?;
        let outer = mem::replace(
            &mut self.frame,
            Frame { function: Some(id), extent: self.code.functions[id].extent.clone(), ..Frame::default() },
        );
        let body = self.scoped(|this| this.statements_of(id, definition, head.parameters));
        self.frame = outer;
        body
    }

    fn statements_of(
        &mut self,
        id: FunctionId,
        definition: &'a Node<FunctionDefinition>,
        written: Option<&'a DerivedDeclarator>,
    ) -> Result<Body> {
        let (mut parameters, mut results) = (Vec::new(), Vec::new());
        for variable in self.own_parameters(definition, written)? {
            parameters.extend(self.scalars(self.place_of(variable)));
        }
        let Function { name, result, .. } = &self.code.functions[id];
        let (is_atomic, name, result) = (name.starts_with(ATOMIC), format!("{name}()"), result.clone());
        if result != Type::Void {
            let variable = self.variable(&name, result, Storage::Temporary, self.frame.extent.clone());
            self.emit(Instruction::Declare { variable, is_zeroed: false });
            (self.frame.result, results) = (Some(self.place_of(variable)), self.scalars(self.place_of(variable)));
        }
        self.atomically(is_atomic, true);
        self.frame.locals.clear();
        let (prologue, extent) = (self.frame.lines.len(), self.frame.extent.clone());
        self.statement(&definition.node.statement)?;
        self.emit(Instruction::Label(self.frame.end));
        self.atomically(is_atomic, false);
        if let Some((name, extent)) =
            self.frame.named.iter().filter_map(|(name, it)| Some((name, it.1.clone()?))).min_by_key(|it| it.1.start)
        {
            return Err(Diagnostic::at(extent, format!("there is no label `{name}`")));
        }
        let Frame { mut lines, locals, has_jumps, named, .. } = mem::take(&mut self.frame);
        let passed = locals.into_iter().filter(|it| has_jumps && self.code.variables[*it].ty.cells().is_some());
        let declare = |variable| Instruction::Declare { variable, is_zeroed: false };
        lines.splice(
            prologue..prologue,
            passed.map(|it| Line { instruction: declare(it), extent: extent.clone(), may_repeat: false }),
        );
        let first_label = lines.iter().position(
            |line| matches!(line.instruction, Instruction::Label(it) if named.values().any(|named| named.0 == it)),
        );
        lines.iter_mut().skip(first_label.unwrap_or(usize::MAX)).for_each(|line| line.may_repeat = true);
        Ok(Body { parameters, results, lines })
    }

    fn own_parameters(
        &mut self,
        definition: &'a Node<FunctionDefinition>,
        written: Option<&'a DerivedDeclarator>,
    ) -> Result<Vec<VariableId>> {
        let mut named = Vec::new();
        match written {
            Some(DerivedDeclarator::Function(function)) => named = self.parameters(&function.node)?,
            Some(DerivedDeclarator::KRFunction(names)) if !names.is_empty() => {
                self.cut("a definition with no prototype", Type::Void);
                for declaration in &definition.node.declarations {
                    self.declaration(declaration)?;
                }
                for name in names {
                    let variable = self.variable(&name.node.name, Type::INT, Storage::Automatic, extent_of(name));
                    self.scopes
                        .last_mut()
                        .expect("it has a scope")
                        .names
                        .entry(name.node.name.clone())
                        .or_insert(Meaning::Variable(variable));
                }
            }
            _ => {}
        }
        let found = named.iter().map(|declared| match declared.name.and_then(|name| self.find(&name.node.name)) {
            Some(Meaning::Variable(variable)) => variable,
            _ => self.variable("", declared.ty.clone(), Storage::Temporary, 0..0),
        });
        Ok(found.collect())
    }

    pub(super) fn atomically(&mut self, is_atomic: bool, enters: bool) {
        if is_atomic {
            self.emit(Instruction::Thread(Box::new(Threading::Atomic(enters))));
        }
    }
}
