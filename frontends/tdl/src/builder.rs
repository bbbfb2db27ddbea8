//! The model under construction, with what both languages declare: constants and properties.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::narration::Narration;
use tribunal_ir::{
    Claim, IBig, LocationId, Model, Pattern, ProcedureId, Program, Property, RBig, Rule, RuleId, Scope, Sort, Span,
    System, TermId, Terms, Thread, ThreadId, Value, VarId,
};
use tribunal_syntax::{Diagnostic, Lowered, Source, Token, split_number};

use crate::Result;
use crate::matching::Matching;
use crate::others::Others;
use crate::syntax::{Compounds, Unsafe};

pub const WILDCARD: &str = "_";

pub struct Builder<'s> {
    source: &'s Source,
    pub model: Model,
    pub bot: TermId,
    pub warnings: Vec<Diagnostic>,
    /// What rules say of the threads that take no part in them.
    pub others: FxHashMap<RuleId, Vec<Others>>,
    pub compounds: Compounds<'s>,
    pub narration: Narration,
    /// Whether the rule at hand is from a library, to which the model's constants are unknown.
    pub is_importing: bool,
    constants: FxHashMap<&'s str, TermId>,
    greatest_constant: IBig,
    properties: IndexMap<&'s str, Property>,
}

impl<'s> Builder<'s> {
    /// Numbers stand for themselves, and the declared constants lie above them in their own order.
    pub fn new(source: &'s Source, numbers: &[Token<'s>], declared: &[Token<'s>]) -> Result<Builder<'s>> {
        let mut model = Model { files: vec![source.name().into()], ..Model::default() };
        let bot = model.terms.constant(Value::Real(RBig::ZERO));
        let (warnings, others, constants, greatest_constant, properties) = Default::default();
        let (compounds, narration, is_importing) = Default::default();
        let mut builder = Builder {
            source,
            model,
            bot,
            warnings,
            others,
            compounds,
            narration,
            is_importing,
            constants,
            greatest_constant,
            properties,
        };
        builder.constants.insert("bot", bot);
        for number in numbers {
            let (value, _) = split_number(number.text).expect("the reader took it for a number");
            builder.add_constant(number.text, value);
        }
        for name in declared {
            builder.require_unused(*name)?;
            builder.add_constant(name.text, &builder.greatest_constant + 1);
        }
        Ok(builder)
    }

    fn add_constant(&mut self, name: &'s str, value: IBig) {
        self.greatest_constant = value.clone().max(self.greatest_constant.clone());
        let value = Value::Real(value.into());
        let term = self.model.terms.constant(value.clone());
        if self.constants.insert(name, term).is_none() && term != self.bot {
            self.model.legend.names.push((name.into(), value));
        }
    }

    pub fn above_constants(&mut self) -> TermId {
        self.model.terms.constant(Value::Real((&self.greatest_constant + IBig::ONE).into()))
    }

    pub fn constant(&self, token: Token) -> Option<TermId> {
        self.constants.get(token.text).copied().filter(|_| !self.is_importing)
    }

    pub fn compound(&self, token: Token) -> Option<&(&'s str, Vec<Token<'s>>)> {
        self.compounds.get(token.text)
    }

    pub fn has_terms(&self) -> bool {
        !self.compounds.is_empty()
    }

    /// Refuses to give a second meaning to a constant or a reserved word.
    pub fn require_unused(&self, name: Token) -> Result<()> {
        match name.text {
            "bot" | "new" | WILDCARD => Err(name.error(format!("`{}` is reserved", name.text))),
            text if self.constants.contains_key(text) => Err(name.error(format!("`{text}` is a constant already"))),
            _ => Ok(()),
        }
    }

    pub fn span(&self, token: Token) -> Span {
        self.source.span(token.start)
    }

    pub fn declare(&mut self, name: impl Into<String>, span: Span) -> VarId {
        self.declare_as(name, Sort::Name, span)
    }

    pub fn declare_as(&mut self, name: impl Into<String>, sort: Sort, span: Span) -> VarId {
        let var = self.model.terms.declare(name, sort);
        self.model.declarations.push((var, span));
        var
    }

    /// Adds a procedure whose locals are all parameters.
    pub fn add_procedure(&mut self, name: Token, entry: &str, locals: Vec<VarId>) -> ProcedureId {
        let id = self.model.add_procedure(name.text, entry, self.span(name));
        let procedure = &mut self.model.procedures[id];
        (procedure.parameter_count, procedure.locals) = (locals.len() as u32, locals);
        id
    }

    /// Starts a thread in each procedure. Those that share one are numbered.
    pub fn add_threads(&mut self, procedures: &[ProcedureId]) -> Vec<ThreadId> {
        let shared: FxHashSet<_> = procedures.iter().duplicates().collect();
        let threads = procedures.iter().enumerate().map(|(number, &procedure)| {
            let name = &self.model.procedures[procedure].name;
            let name = if shared.contains(&procedure) { format!("{name}#{number}") } else { name.clone() };
            self.model.threads.push(Thread { name, procedure })
        });
        threads.collect()
    }

    /// `threads` has a location for each atom.
    pub fn add_property(&mut self, bad: &Unsafe<'s>, threads: Vec<LocationId>) -> Result<()> {
        let mut matching = Matching::default();
        for (index, (atom, location)) in (0..).zip(bad.atoms.iter().zip(&threads)) {
            matching.bind(self, atom.arguments(), Scope::Mover(index), *location);
        }
        matching.constrain(self, &bad.constraint, Matching::refuse_loose)?;
        let alone = |location: &LocationId| vec![Pattern { threads: vec![*location], constraint: Terms::TRUE }];
        let subjects = threads.iter().unique().map(alone).collect();
        let claim = Claim::Unreachable(vec![Pattern { threads, constraint: matching.condition(self) }]);
        let property = Property { span: self.span(bad.name), subjects, ..Property::new(bad.name.text, claim) };
        match self.properties.insert(bad.name.text, property) {
            Some(_) => Err(bad.name.error(format!("there is a property `{}` already", bad.name.text))),
            None => Ok(()),
        }
    }

    /// Leaves out a rule that is never enabled.
    pub fn add_rule(&mut self, rule: Rule, others: Vec<Others>) {
        if rule.guard != Terms::FALSE {
            let id = self.model.rules.push(rule);
            self.others.extend((!others.is_empty()).then_some((id, others)));
        }
    }

    pub fn finish(self) -> Lowered {
        let system =
            System { narration: self.narration, ..System::new(self.model, self.properties.into_values().collect()) };
        let system = if self.others.is_empty() { system } else { crate::arrays::lower(system, &self.others) };
        Lowered { program: Program { systems: vec![system] }, warnings: self.warnings }
    }
}

/// Such as `1 argument` or `2 arguments`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
