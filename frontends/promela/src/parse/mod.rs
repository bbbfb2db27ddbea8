//! From text to a [`Spec`], in one pass as Spin reads it. Claims are read last, so that they may name anything.

mod declaration;
mod expression;
mod inline;
mod loops;
mod reference;
mod statement;
mod tokens;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tribunal_syntax::{Diagnostic, Source};

use self::inline::Inline;
use self::tokens::{Class, Stream, Token};
use crate::Result;
use crate::ast::{Body, Extent, Formula, MAX_PROCESSES, Observer, Place, Proctype, Record, Scalar, Spec};

struct Parser<'s> {
    tokens: Stream<'s>,
    spec: Spec,
    /// The globals, and then each open block.
    scopes: Vec<Scope<'s>>,
    blocks: u32,
    cells: u64,
    records: FxHashMap<&'s str, Rc<Record>>,
    mtypes: FxHashMap<&'s str, usize>,
    mtype_values: FxHashMap<&'s str, i32>,
    inlines: FxHashMap<&'s str, Rc<Inline<'s>>>,
    proctypes: FxHashMap<&'s str, usize>,
    context: Context,
    /// Until a body's first statement, a declaration takes no step.
    is_preamble: bool,
    /// The inlines that are being expanded, each with where it returns its value.
    calls: Vec<(&'s str, Option<Place>)>,
    /// The `run` operators that no statement has taken.
    loose_runs: Vec<Extent>,
    /// The proctype and the number of arguments of each `run`.
    runs: Vec<(usize, usize, Extent)>,
}

#[derive(Default)]
struct Scope<'s> {
    block: u32,
    variables: FxHashMap<&'s str, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Global,
    Process(usize),
    Never,
    Trace,
    Formula,
}

pub fn parse(source: &Source) -> Result<Spec> {
    let tokens = tokens::scan(source)?;
    if let Some(embedded) = tokens.iter().find(|it| it.class == Class::Keyword && it.text.starts_with("c_")) {
        return Err(embedded.error(format!("embedded C (`{}`) is not supported", embedded.text)));
    }
    let (mut proctypes, mut spec) = (FxHashMap::default(), Spec { mtypes: vec![Vec::new()], ..Spec::default() });
    for pair in tokens.windows(2) {
        let name = match pair[0].text {
            "init" => pair[0],
            "proctype" | "D_proctype" => pair[1],
            _ => continue,
        };
        if proctypes.insert(name.text, spec.proctypes.len()).is_some() {
            return Err(name.error(format!("`{}` is declared twice", name.text)));
        }
        spec.proctypes.push(Proctype { name: name.text.into(), at: name.extent(), ..Proctype::default() });
    }
    let mut parser = Parser {
        tokens: Stream::new(tokens),
        spec,
        scopes: vec![Scope::default()],
        blocks: 0,
        cells: 0,
        records: FxHashMap::default(),
        mtypes: FxHashMap::default(),
        mtype_values: FxHashMap::default(),
        inlines: FxHashMap::default(),
        proctypes,
        context: Context::Global,
        is_preamble: true,
        calls: Vec::new(),
        loose_runs: Vec::new(),
        runs: Vec::new(),
    };
    parser.internal_leaf("_nr_pr", Scalar::BYTE);
    parser.file()?;
    parser.finish()
}

impl<'s> Parser<'s> {
    fn file(&mut self) -> Result<()> {
        let mut claims = Vec::new();
        while self.tokens.peek().class != Class::End {
            match self.tokens.peek().text {
                ";" => _ = self.tokens.advance(),
                "active" | "proctype" | "D_proctype" | "init" => self.proctype()?,
                "typedef" => self.typedef()?,
                "inline" => self.inline()?,
                "ltl" | "never" | "trace" | "notrace" => {
                    let (keyword, name) = (self.tokens.advance(), self.tokens.name().ok());
                    claims.push((keyword, name, self.tokens.block()?));
                }
                _ if self.at_declaration() => self.declaration(&mut Vec::new())?,
                _ => return Err(self.tokens.unexpected("a declaration, a proctype or a claim")),
            }
        }
        let mut unnamed = 0..;
        for (keyword, name, block) in claims {
            self.tokens.insert(&block)?;
            let (at, name) = (name.unwrap_or(keyword).extent(), name.map(|name| name.text.to_owned()));
            if keyword.text == "ltl" {
                self.formula(name.unwrap_or_else(|| format!("ltl_{}", unnamed.next().unwrap_or_default())), at)?;
            } else if keyword.text == "never" {
                let name = name.unwrap_or(format!("never_{}", self.spec.nevers.len()));
                let never = self.observer(Context::Never, name, at)?;
                self.spec.nevers.push(never);
            } else if self.spec.trace.is_none() {
                self.spec.trace = Some(self.observer(Context::Trace, keyword.text.into(), at)?);
            } else {
                return Err(keyword.error("a model has at most one `trace` or `notrace`"));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Spec> {
        self.refuse_loose_runs()?;
        let mut spec = self.spec;
        if let Some(stray) = spec.proctypes.iter().find(|proctype| proctype.leaves.is_empty()) {
            return Err(Diagnostic::at(stray.at.clone(), "a proctype is declared outside all others"));
        }
        for (proctype, given, at) in self.runs {
            let Proctype { name, parameters, is_run, .. } = &mut spec.proctypes[proctype];
            *is_run = true;
            if given != parameters.len() {
                return Err(Diagnostic::at(at, format!("`{name}` takes {} values, not {given}", parameters.len())));
            }
        }
        if let [only] = &mut spec.nevers[..] {
            only.name = "never".into();
        }
        if let Some(at) = spec.uses.priorities.as_ref().or(spec.uses.enabled.as_ref()).filter(|_| spec.uses.rendezvous)
        {
            return Err(Diagnostic::at(
                at.clone(),
                "priorities and `enabled` cannot be used beside rendezvous channels",
            ));
        }
        match spec.proctypes.iter().map(|proctype| proctype.active).sum() {
            0 => Err(self.tokens.last().error("no process runs: the model needs `init` or an `active proctype`")),
            1..=MAX_PROCESSES => Ok(spec),
            _ => Err(Diagnostic::at(
                spec.proctypes[0].at.clone(),
                format!("there are at most {MAX_PROCESSES} processes"),
            )),
        }
    }

    fn proctype(&mut self) -> Result<()> {
        let mut active = usize::from(self.tokens.at("init") || self.tokens.eat("active"));
        if self.tokens.at("[") {
            active = self.bracketed(|parser| parser.size("the number of processes", 0, MAX_PROCESSES as u32))? as usize;
        }
        if self.tokens.at("D_proctype") {
            return Err(self.tokens.peek().error("`D_proctype` is not supported; write `proctype`"));
        }
        let is_init = self.tokens.at("init");
        let name =
            if is_init { self.tokens.advance() } else { self.tokens.expect("proctype").and(self.tokens.name())? };
        let Some(&id) = self.proctypes.get(name.text) else { return Err(name.error("expected a body after this")) };
        let population = self.internal_leaf(&format!("instances of {}", name.text), Scalar::BYTE);
        self.context = Context::Process(id);
        let first = self.internal_leaf("_pid", Scalar::BYTE);
        self.internal_leaf("_priority", Scalar::BYTE);
        self.spec.proctypes[id].leaves = first..first;
        self.open_scope();
        self.is_preamble = true;
        let parameters = if is_init { Vec::new() } else { self.parenthesised(Parser::parameters)? };
        let priority = self.priority()?;
        let provided = self.tokens.eat("provided").then(|| self.parenthesised(Parser::expression)).transpose()?;
        self.refuse_loose_runs()?;
        let body = self.body()?;
        self.scopes.pop();
        self.context = Context::Global;
        let (leaves, known) = (first..self.spec.leaves.len(), &mut self.spec.proctypes[id]);
        *known = Proctype { active, priority, provided, parameters, leaves, population, body, ..known.clone() };
        Ok(())
    }

    fn priority(&mut self) -> Result<i32> {
        if !self.tokens.eat("priority") {
            return Ok(1);
        }
        self.spec.uses.priorities = Some(self.tokens.last().extent());
        let number = self.tokens.advance();
        match number.class {
            Class::Number(priority @ 1..=255) => Ok(priority),
            _ => Err(number.error("a priority is a number from 1 to 255")),
        }
    }

    fn body(&mut self) -> Result<Body> {
        self.tokens.expect("{")?;
        let statements = self.sequence()?;
        Ok(Body { statements, end: self.tokens.expect("}")?.start })
    }

    fn observer(&mut self, context: Context, name: String, at: Extent) -> Result<Observer> {
        self.context = context;
        Ok(Observer { name, at, body: self.body()? })
    }

    fn formula(&mut self, name: String, at: Extent) -> Result<()> {
        self.context = Context::Formula;
        let expr = self.within("{", "}", |parser| {
            let expr = parser.expression()?;
            parser.tokens.eat(";");
            Ok(expr)
        })?;
        self.spec.formulas.push(Formula { name, at, expr });
        Ok(())
    }

    fn refuse_loose_runs(&mut self) -> Result<()> {
        let refusal = |at| Err(Diagnostic::at(at, "`run` stands alone in a process, or right after `=`"));
        self.loose_runs.pop().map_or(Ok(()), refusal)
    }

    fn process(&self) -> Option<usize> {
        if let Context::Process(id) = self.context { Some(id) } else { None }
    }

    fn open_scope(&mut self) {
        self.blocks += 1;
        self.scopes.push(Scope { block: self.blocks, variables: FxHashMap::default() });
    }

    fn parenthesised<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.within("(", ")", inner)
    }

    fn bracketed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.within("[", "]", inner)
    }

    fn within<T>(&mut self, open: &str, close: &str, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.tokens.enter()?;
        self.tokens.expect(open)?;
        self.tokens.brackets += 1;
        let parsed = inner(self)?;
        self.tokens.brackets -= 1;
        self.tokens.expect(close)?;
        self.tokens.leave();
        Ok(parsed)
    }

    /// One or more, with commas between.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        tribunal_syntax::separated(self, |parser| parser.tokens.eat(","), item)
    }

    fn refuse_taken(&self, name: Token) -> Result<()> {
        let is_taken = self.mtype_values.contains_key(name.text)
            || self.records.contains_key(name.text)
            || self.inlines.contains_key(name.text)
            || self.scopes.last().is_some_and(|scope| scope.variables.contains_key(name.text));
        if is_taken { Err(name.error(format!("`{}` is declared twice", name.text))) } else { Ok(()) }
    }
}
