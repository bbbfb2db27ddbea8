//! Writing the text form.

mod narration;
mod property;
mod term;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::VERSION;
use super::token::{quote, spell};
use tribunal_core::{
    Action, Assignment, ComponentId, Id, LocationId, LocationKind, Model, ProcedureId, Rule, Span, Table, TermId,
    ThreadId, VarId,
};
use tribunal_program::{Program, System};

/// The text that [`parse`](super::parse) reads back as this valid program, but for the numbering
/// of its terms and variables and the terms that nothing uses.
pub fn print(program: &Program) -> String {
    let systems = program.systems.iter().map(|system| Printer::new(system).system(system));
    format!("tir {VERSION}\n{}", systems.format(""))
}

/// Gives each of several equal names its own spelling.
#[derive(Default)]
struct Speller<'a>(FxHashMap<&'a str, usize>);

impl<'a> Speller<'a> {
    fn spell(&mut self, name: &'a str) -> String {
        let count = self.0.entry(name).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { spell(name) } else { format!("{}#{count}", spell(name)) }
    }

    fn all<I: Id>(names: impl Iterator<Item = &'a String>) -> Table<I, String> {
        let mut speller = Speller::default();
        names.map(|name| speller.spell(name)).collect()
    }
}

struct Printer<'a> {
    model: &'a Model,
    out: String,
    indent: &'static str,
    has_reals: bool,
    components: Table<ComponentId, String>,
    procedures: Table<ProcedureId, String>,
    locations: Table<LocationId, String>,
    threads: Table<ThreadId, String>,
    /// Filled as they are declared, so that the text does not depend on their numbering.
    variables: FxHashMap<VarId, String>,
    variable_speller: Speller<'a>,
    declared_at: FxHashMap<VarId, Span>,
    /// The terms that would otherwise be written more than once.
    repeated: FxHashSet<TermId>,
    defined: FxHashMap<TermId, usize>,
}

fn span(span: Span) -> String {
    if span == Span::default() { String::new() } else { written_span(span) }
}

fn written_span(Span { file, line, column }: Span) -> String {
    if file == 0 { format!(" @{line}:{column}") } else { format!(" @{file}:{line}:{column}") }
}

/// ` keyword (items)`, or nothing if there are none.
fn section(keyword: &str, items: String) -> String {
    if items.is_empty() { items } else { format!("{keyword} ({items})") }
}

fn flag(word: &'static str, is_set: bool) -> &'static str {
    if is_set { word } else { "" }
}

impl<'a> Printer<'a> {
    fn new(system: &'a System) -> Printer<'a> {
        let model = &system.model;
        Printer {
            model,
            out: String::new(),
            indent: "",
            has_reals: model.terms.has_reals(),
            components: Speller::all(model.components.values().map(|component| &component.name)),
            procedures: Speller::all(model.procedures.values().map(|procedure| &procedure.name)),
            locations: Speller::all(model.locations.values().map(|location| &location.name)),
            threads: Speller::all(model.threads.values().map(|thread| &thread.name)),
            variables: FxHashMap::default(),
            variable_speller: Speller::default(),
            declared_at: model.declarations.iter().copied().collect(),
            repeated: term::repeated(system),
            defined: FxHashMap::default(),
        }
    }

    fn line(&mut self, line: &str) {
        self.out.extend([self.indent, line, "\n"]);
    }

    fn gap(&mut self) {
        if !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    fn system(mut self, system: &System) -> String {
        let model = self.model;
        self.line(&format!("\nsystem\nfiles ({})\n", model.files.iter().map(|file| quote(file)).format(", ")));
        self.shared_variables();
        for (id, component) in model.components.iter() {
            self.line(&format!("component {}{}", self.components[id], flag(" open", component.open)));
        }
        self.control();
        self.gap();
        self.start();
        self.hints();
        model.rules.values().for_each(|rule| self.rule(rule));
        self.legend();
        self.narration(&system.narration);
        system.properties.iter().for_each(|property| self.property(property));
        for fact in &system.assumptions {
            let term = self.term(fact.term);
            self.line(&format!("assumption {}{} {term}", spell(&fact.name), span(fact.span)));
        }
        system.stops.iter().for_each(|name| self.line(&format!("stops {}", spell(name))));
        self.out
    }

    fn legend(&mut self) {
        let legend = &self.model.legend;
        for (name, value) in &legend.names {
            self.line(&format!("show {} as {}", term::value(value), spell(name)));
        }
        for var in &legend.hidden {
            self.line(&format!("hide {}", self.variables[var]));
        }
    }

    fn declare(&mut self, vars: &[VarId]) -> String {
        let declare = |var: &VarId| {
            let variable = self.model.terms.variable(*var);
            let name = self.variables.entry(*var).or_insert_with(|| self.variable_speller.spell(&variable.name));
            let span = self.declared_at.remove(var).map(written_span).unwrap_or_default();
            format!("{name}: {}{}{span}", flag("signed ", variable.signed), variable.sort)
        };
        vars.iter().map(declare).join(", ")
    }

    fn shared_variables(&mut self) {
        let model = self.model;
        let in_procedures = model.procedures.values().flat_map(|it| it.locals.iter().chain(&it.results));
        let choices = model.rules.values().flat_map(|rule| &rule.choices);
        let placed: FxHashSet<&VarId> = model.globals.iter().chain(in_procedures).chain(choices).collect();
        let others = model.terms.variables().ids().filter(|var| !placed.contains(var)).map(|var| ("var", var));
        for (keyword, var) in model.globals.iter().map(|var| ("global", *var)).chain(others) {
            let line = format!("{keyword} {}", self.declare(&[var]));
            self.line(&line);
        }
    }

    /// Procedures and locations, each kind in its own order, with a location under its procedure
    /// where that order allows.
    fn control(&mut self) {
        let mut procedures = self.model.procedures.ids().peekable();
        let mut current = None;
        for (id, location) in self.model.locations.iter() {
            while let Some(procedure) = procedures.next_if(|next| *next <= location.procedure) {
                self.procedure(procedure);
                current = Some(procedure);
            }
            let mut line = format!("  location {}{}", self.locations[id], span(location.span));
            if current != Some(location.procedure) {
                line += &format!(" in {}", self.procedures[location.procedure]);
            }
            self.line(&(line + &self.kind(&location.kind)));
        }
    }

    fn procedure(&mut self, id: ProcedureId) {
        let procedure = &self.model.procedures[id];
        let (parameters, others) = procedure.locals.split_at(procedure.parameters().len());
        let lists = [("", parameters), (" returns", &procedure.results), (" locals", others)];
        let lists = lists.map(|(keyword, vars)| section(keyword, self.declare(vars))).concat();
        let owner = procedure.component.map(|component| format!(" of {}", self.components[component]));
        let (name, span, entry) = (&self.procedures[id], span(procedure.span), &self.locations[procedure.entry]);
        let line = format!("procedure {name}{span}{lists}{} entry {entry}", owner.unwrap_or_default());
        self.gap();
        self.line(&line);
    }

    fn kind(&self, kind: &LocationKind) -> String {
        match kind {
            LocationKind::Normal => String::new(),
            LocationKind::End => " end".into(),
            LocationKind::Cut(reason) => format!(" cut {}", quote(reason)),
            LocationKind::Waiting(site) => {
                let receivers = section(" into", site.receivers.iter().map(|var| &self.variables[var]).join(", "));
                let handler = site.handler.map(|handler| format!(" handler {}", self.locations[handler]));
                let (callee, resume) = (&self.procedures[site.callee], &self.locations[site.resume]);
                format!(" calls {callee}{receivers} resume {resume}{}", handler.unwrap_or_default())
            }
        }
    }

    fn start(&mut self) {
        let model = self.model;
        for (id, thread) in model.threads.iter() {
            self.line(&format!("thread {} runs {}", self.threads[id], self.procedures[thread.procedure]));
        }
        model.initial_values.iter().for_each(|initial| self.assignment("init", initial));
        if model.initial_constraint != tribunal_core::Terms::TRUE {
            self.statement("initially", model.initial_constraint);
        }
    }

    fn hints(&mut self) {
        for (id, location) in self.model.locations.iter() {
            let invariants = location.hints.invariants.iter().map(|term| ("invariant", *term));
            for (kind, term) in invariants.chain(location.hints.measure.map(|term| ("measure", term))) {
                self.statement(&format!("hint {} {kind}", self.locations[id]), term);
            }
        }
        for (id, procedure) in self.model.procedures.iter() {
            for contract in &procedure.contracts {
                let requires = self.term(contract.requires);
                let ensures = contract.ensures.iter().map(|term| self.term(*term)).join(", ");
                let (name, owner) = (spell(&contract.name), &self.procedures[id]);
                self.line(&format!("contract {name} of {owner} requires {requires} ensures ({ensures})"));
            }
        }
    }

    fn statement(&mut self, words: &str, term: TermId) {
        let line = format!("{words} {}", self.term(term));
        self.line(&line);
    }

    fn assignment(&mut self, keyword: &str, assignment: &Assignment) {
        self.statement(&format!("{keyword} {} =", self.place(assignment.scope, assignment.var)), assignment.value);
    }

    fn arguments(&mut self, terms: &[TermId]) -> String {
        section("", terms.iter().map(|term| self.term(*term)).join(", "))
    }

    fn rule(&mut self, rule: &Rule) {
        self.gap();
        self.line(&format!("rule {}{} {{", quote(&rule.label), span(rule.span)));
        self.indent = "  ";
        if !rule.choices.is_empty() {
            let line = section("choose", self.declare(&rule.choices));
            self.line(&line);
        }
        for mover in &rule.movers {
            let action = match &mover.action {
                Action::Goto(target) => format!("goto {}", self.locations[*target]),
                Action::Call { site, arguments } => {
                    format!("call {1}{0}", self.arguments(arguments), self.locations[*site])
                }
                Action::Return { exceptional: true, .. } => "throw".into(),
                Action::Return { results, .. } => format!("return{}", self.arguments(results)),
                Action::Exit => "exit".into(),
            };
            self.line(&format!("from {} {action}", self.locations[mover.at]));
        }
        if rule.guard != tribunal_core::Terms::TRUE {
            self.statement("when", rule.guard);
        }
        rule.assignments.iter().for_each(|assignment| self.assignment("set", assignment));
        for spawn in &rule.spawns {
            let arguments = self.arguments(&spawn.arguments);
            self.line(&format!("spawn {}{arguments}", self.procedures[spawn.procedure]));
        }
        self.indent = "";
        self.line("}");
    }
}
