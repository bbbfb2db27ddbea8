//! A session with a program. SMT-LIB has no time limit and no interrupt, so a check that takes
//! too long ends the program, and the next starts it again and repeats what is still asserted.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tribunal_adapter::{Engine, Result, error};
use tribunal_ir::smtlib::{Lowering, Printer};
use tribunal_ir::solver::Answer;
use tribunal_ir::{Id, Sort, TermId, Terms, Value};

use crate::Program;
use crate::process::Process;
use crate::reply::Reply;

/// Before a term's number, names the constant that is assumed in its place. Variables have a `!`.
const PROXY: &str = "assumed";

pub struct Session<'p> {
    program: &'p Program,
    process: Option<Process>,
    terms: Terms,
    printer: Printer,
    /// These outlast a `pop`.
    declarations: Vec<String>,
    proxies: FxHashSet<TermId>,
    /// The outermost first.
    levels: Vec<Level>,
    unsent: Vec<String>,
    assumed: Vec<TermId>,
}

#[derive(Default)]
struct Level {
    commands: Vec<String>,
    /// The terms that their proxies imply from this level on.
    implied: FxHashSet<TermId>,
}

fn proxy(term: TermId) -> String {
    format!("{PROXY}{}", term.index())
}

impl Session<'_> {
    pub fn open(program: &Program) -> Result<Session<'_>> {
        let (terms, printer, declarations, proxies, unsent, assumed) = Default::default();
        let (process, levels) = (Some(Process::start(program)?), vec![Level::default()]);
        Ok(Session { program, process, terms, printer, declarations, proxies, levels, unsent, assumed })
    }

    fn declare(&mut self, command: String) {
        self.unsent.push(command.clone());
        self.declarations.push(command);
    }

    fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the outermost level stays")
    }

    fn record(&mut self, command: String) {
        self.unsent.push(command.clone());
        self.level().commands.push(command);
    }

    /// Only constants may be assumed.
    fn assumable(&mut self, formula: TermId) -> String {
        if self.proxies.insert(formula) {
            self.declare(format!("(declare-const {} Bool)", proxy(formula)));
        }
        if !self.levels.iter().any(|level| level.implied.contains(&formula)) {
            let text = self.printer.term(&self.terms, formula);
            self.record(format!("(assert (=> {} {text}))", proxy(formula)));
            self.level().implied.insert(formula);
        }
        proxy(formula)
    }

    /// A program that knows all that was said so far.
    fn caught_up(&mut self) -> Result<Process> {
        let mut commands = std::mem::take(&mut self.unsent);
        if self.process.is_none() {
            let asserted = self.levels.iter().flat_map(|level| &level.commands);
            commands = self.declarations.iter().chain(asserted).cloned().collect();
        }
        let mut process = self.process.take().map_or_else(|| Process::start(self.program), Ok)?;
        process.tell(&commands).map(|()| process)
    }

    /// Asks about the last check. A program that answers out of form is ended.
    fn inquire<T>(&mut self, command: &str, read: impl FnOnce(&Reply) -> Option<T>) -> Result<T> {
        let mut process = self.process.take().ok_or_else(|| error("the program failed after its last check"))?;
        let reply = process.ask(command, None)?.expect("there is no time limit");
        let answer = read(&reply).ok_or_else(|| process.unexpected(&reply))?;
        self.process = Some(process);
        Ok(answer)
    }
}

impl Engine for Session<'_> {
    type Term = TermId;

    fn build(&mut self, lowering: &Lowering, term: TermId, operands: &[TermId]) -> Result<TermId> {
        let source = lowering.terms();
        for variable in source.variables().values().skip(self.terms.variables().len()) {
            self.terms.try_declare(variable.clone()).map_err(error)?;
        }
        let copy = self.terms.intern(source.op(term).clone(), operands).map_err(error)?;
        if source.as_var(term).is_some_and(|(_, var)| !lowering.is_bound(var)) {
            let declaration = self.printer.declarations(&self.terms, [copy]);
            declaration.lines().for_each(|command| self.declare(command.into()));
        }
        Ok(copy)
    }

    fn id(&self, term: &TermId) -> u64 {
        term.index() as u64
    }

    fn assert(&mut self, formula: &TermId) -> Result<()> {
        let text = self.printer.term(&self.terms, *formula);
        self.record(format!("(assert {text})"));
        Ok(())
    }

    fn push(&mut self) -> Result<()> {
        self.levels.push(Level::default());
        self.record("(push 1)".into());
        Ok(())
    }

    fn pop(&mut self) -> Result<()> {
        self.levels.pop();
        self.unsent.push("(pop 1)".into());
        Ok(())
    }

    fn check(&mut self, assumptions: &[TermId], limit: Option<u32>) -> Result<Answer> {
        let mut seen = FxHashSet::default();
        let distinct = assumptions.iter().filter(|formula| seen.insert(**formula));
        let command = match distinct.map(|formula| self.assumable(*formula)).collect::<Vec<_>>().join(" ") {
            none if none.is_empty() => "(check-sat)".into(),
            proxies => format!("(check-sat-assuming ({proxies}))"),
        };
        self.assumed = assumptions.to_vec();
        let mut process = self.caught_up()?;
        let answer = match process.ask(&command, limit.map(|limit| Duration::from_millis(limit.into())))? {
            None => return Ok(Answer::Unknown("timeout".into())),
            Some(reply) if reply.is("sat") => Answer::Sat,
            Some(reply) if reply.is("unsat") => Answer::Unsat,
            Some(reply) if reply.is("unknown") => Answer::Unknown("the program answered unknown".into()),
            Some(reply) => return Err(process.unexpected(&reply)),
        };
        self.process = Some(process);
        Ok(answer)
    }

    fn core(&mut self) -> Result<Vec<u64>> {
        let all = self.assumed.iter().map(|term| self.id(term)).collect();
        self.inquire("(get-unsat-assumptions)", |reply| match reply.symbols() {
            Some(symbols) => symbols.map(|symbol| symbol.strip_prefix(PROXY)?.parse().ok()).collect(),
            None => reply.is("unsupported").then_some(all),
        })
    }

    fn value(&mut self, term: &TermId, sort: &Sort) -> Result<Value> {
        let command = format!("(get-value ({}))", self.printer.term(&self.terms, *term));
        self.inquire(&command, |reply| reply.value(sort))
    }
}
