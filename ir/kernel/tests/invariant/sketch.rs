//! A short way to write small models and their proofs.

use tribunal_ir::evidence::{Invariant, Summary};
use tribunal_ir::*;

#[derive(Clone)]
pub struct Sketch {
    pub model: Model,
    pub bad: Vec<Pattern>,
    pub locations: Vec<(LocationId, TermId)>,
    pub summaries: Vec<Summary>,
}

impl Sketch {
    /// With a thread that runs the procedure `main`.
    pub fn new() -> Sketch {
        let model = Model { files: vec!["a.imp".into()], ..Model::default() };
        let mut sketch = Sketch { model, bad: Vec::new(), locations: Vec::new(), summaries: Vec::new() };
        sketch.procedure("main", &[], &[], &[]);
        sketch.model.threads.push(Thread { name: "t".into(), procedure: Id::new(0) });
        sketch
    }

    pub fn global(&mut self, name: &str, sort: Sort, initial: Option<&str>) {
        let var = self.model.terms.declare(name, sort);
        self.model.globals.push(var);
        if let Some(value) = initial.map(|initial| self.term(initial)) {
            self.model.initial_values.push(Assignment { scope: Scope::Shared, var, value });
        }
    }

    /// Its variables are integers, and its entry has its name.
    pub fn procedure(&mut self, name: &str, parameters: &[&str], others: &[&str], results: &[&str]) {
        let id = self.model.add_procedure(name, name, Span::default());
        let mut declare = |name: &&str| self.model.terms.declare(*name, Sort::Int);
        let locals = parameters.iter().chain(others).map(&mut declare).collect();
        let results = results.iter().map(declare).collect();
        let procedure = &mut self.model.procedures[id];
        (procedure.locals, procedure.parameter_count, procedure.results) = (locals, parameters.len() as u32, results);
    }

    pub fn var(&self, name: &str) -> VarId {
        self.model.terms.variables().iter().find(|(_, variable)| variable.name == name).expect(name).0
    }

    /// A new name is a new location of the latest procedure.
    pub fn at(&mut self, name: &str) -> LocationId {
        let known = self.model.locations.iter().find(|(_, location)| location.name == name).map(|(id, _)| id);
        let latest = self.model.procedures.ids().last().unwrap();
        known.unwrap_or_else(|| self.model.add_location(latest, name, Span::default()))
    }

    fn scope(&self, var: VarId) -> Scope {
        let is_local = self.model.procedures.values().any(|procedure| procedure.locals.contains(&var));
        if is_local { Scope::Mover(0) } else { Scope::Shared }
    }

    /// In postfix. `^x` is the entry value, `t.x` the named thread's, `#1` a byte, `all:i` a quantifier.
    pub fn term(&mut self, text: &str) -> TermId {
        let mut stack = Vec::new();
        for word in text.split_whitespace() {
            let (op, arity) = match word {
                "true" | "false" => (Op::Const(Value::Bool(word == "true")), 0),
                "!" => (Op::Not, 1),
                "&" => (Op::And, 2),
                "|" => (Op::Or, 2),
                "=" => (Op::Eq, 2),
                "<" => (Op::Lt, 2),
                "<=" => (Op::Le, 2),
                "+" => (Op::Add, 2),
                "?" => (Op::Ite, 3),
                "bvadd" => (Op::BvAdd, 2),
                "bvand" => (Op::BvAnd, 2),
                "get" => (Op::Select, 2),
                "set" => (Op::Store, 3),
                _ if let Ok(number) = word.parse::<i64>() => (Op::Const(Value::int(number)), 0),
                _ if let Some(byte) = word.strip_prefix('#') => {
                    (Op::Const(Sort::BitVec(8).member(byte.parse().unwrap())), 0)
                }
                _ if let Some(name) = word.strip_prefix("all:") => (Op::ForallIn(self.var(name)), 3),
                _ if let Some(name) = word.strip_prefix('^') => (Op::Var(Scope::Entry, self.var(name)), 0),
                _ if let Some(name) = word.strip_prefix("t.") => {
                    (Op::Var(Scope::Thread(Id::new(0)), self.var(name)), 0)
                }
                _ => (Op::Var(self.scope(self.var(word)), self.var(word)), 0),
            };
            let operands = stack.split_off(stack.len() - arity);
            stack.push(self.model.terms.apply(op, &operands));
        }
        assert_eq!(stack.len(), 1, "{text}");
        stack[0]
    }

    /// Its line is its number.
    pub fn rule(&mut self, from: &str, guard: &str, sets: &[(&str, &str)], action: Action) {
        let span = Span { file: 0, line: self.model.rules.len() as u32 + 1, column: 1 };
        let mut rule = Rule::new(format!("from {from}"), span, vec![Mover { at: self.at(from), action }]);
        rule.guard = self.term(guard);
        for (name, value) in sets {
            let var = self.var(name);
            rule.assignments.push(Assignment { scope: self.scope(var), var, value: self.term(value) });
        }
        self.model.rules.push(rule);
    }

    pub fn goto(&mut self, from: &str, guard: &str, sets: &[(&str, &str)], to: &str) {
        let to = self.at(to);
        self.rule(from, guard, sets, Action::Goto(to));
    }

    /// `call` is the callee and its arguments. `next` is where to resume, then any handler.
    pub fn call(&mut self, from: &str, guard: &str, call: &[&str], receivers: &[&str], next: &[&str]) {
        let (entry, site) = (self.at(call[0]), self.at(&format!("site {}", self.model.rules.len())));
        self.model.locations[site].kind = LocationKind::Waiting(CallSite {
            callee: self.model.locations[entry].procedure,
            receivers: receivers.iter().map(|name| self.var(name)).collect(),
            resume: self.at(next[0]),
            handler: next.get(1).map(|name| self.at(name)),
        });
        let arguments = call[1..].iter().map(|argument| self.term(argument)).collect();
        self.rule(from, guard, &[], Action::Call { site, arguments });
    }

    pub fn give(&mut self, from: &str, guard: &str, results: &[&str]) {
        let results = results.iter().map(|result| self.term(result)).collect();
        self.rule(from, guard, &[], Action::Return { results, exceptional: false });
    }

    /// Makes this the thread's procedure, which lets it come after those that it calls.
    pub fn start_in(&mut self, entry: &str) {
        let entry = self.at(entry);
        self.model.threads[Id::new(0)].procedure = self.model.locations[entry].procedure;
    }

    pub fn forbid(&mut self, at: Option<&str>, constraint: &str) {
        let pattern =
            Pattern { threads: at.map(|at| self.at(at)).into_iter().collect(), constraint: self.term(constraint) };
        self.bad.push(pattern);
    }

    pub fn stating(&self, at: &str, formula: &str) -> Sketch {
        let mut sketch = self.clone();
        let stated = (sketch.at(at), sketch.term(formula));
        sketch.locations.push(stated);
        sketch
    }

    pub fn summing_up(&self, name: &str, requires: &str, returns: Option<&str>, throws: Option<&str>) -> Sketch {
        let mut sketch = self.clone();
        let (entry, requires) = (sketch.at(name), sketch.term(requires));
        let [returns, throws] = [returns, throws].map(|formula| formula.map(|formula| sketch.term(formula)));
        sketch.summaries.push(Summary {
            procedure: sketch.model.locations[entry].procedure,
            requires,
            returns,
            throws,
        });
        sketch
    }

    pub fn finish(&self) -> (Task, Invariant) {
        let Sketch { model, bad, locations, summaries } = self.clone();
        let invariant = Invariant { terms: model.terms.clone(), locations, summaries };
        (Task { model, property: Property::new("safe", Claim::Unreachable(bad)) }, invariant)
    }
}
