//! MSR: an atom is a thread that never moves. A rule ends the threads on its left and spawns those
//! on its right.

mod parser;
mod parties;
mod sorts;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::symbolic::shapes::as_term;
use tribunal_ir::{
    Action, Assignment, Id, LocationId, Mover, Op, ProcedureId, Rule, Scope, Sort, Spawn, TermId, VarId,
};
use tribunal_syntax::{Diagnostic, Lowered, Source, Token, TokenKind, one_line};

use self::parser::{MARK, Rewrite};
use self::sorts::Places;
use crate::Result;
use crate::builder::{Builder, WILDCARD, counted};
use crate::matching::Matching;
use crate::others::Others;
use crate::syntax::{Atom, Comparison};

struct Lowering<'s> {
    builder: Builder<'s>,
    predicates: FxHashMap<&'s str, ProcedureId>,
    places_of_terms: Places<'s>,
    has_intruder: bool,
}

pub fn lower(source: &Source) -> Result<Lowered> {
    let library = Source::new(parties::LIBRARY.0, parties::LIBRARY.1);
    let mut file = parser::parse(source, &library)?;
    let mut builder = Builder::new(source, &file.numbers, &file.constants)?;
    builder.compounds = std::mem::take(&mut file.compounds);
    if let Some(clause) = file.rules.iter().flat_map(|rule| &rule.clauses).find(|_| builder.has_terms()) {
        return Err(clause.atom.name.error("a model with function symbols cannot have `no` or `all`"));
    }
    let (places_of_terms, has_intruder) = (sorts::places_of_terms(&builder, &file), file.has_intruder);
    let mut lowering = Lowering { builder, predicates: FxHashMap::default(), places_of_terms, has_intruder };
    let (start, constraint) = file.start.unwrap_or_default();
    let in_rules = file.rules.iter().flat_map(|rule| {
        rule.left.iter().chain(&rule.right).chain(rule.clauses.iter().flat_map(|clause| &clause.target))
    });
    for atom in start.iter().chain(in_rules).sorted_by_key(|atom| atom.name.start) {
        lowering.declare(atom);
        lowering.predicate(atom)?;
    }
    lowering.add_start(&start, &constraint)?;
    lowering.add_mark();
    file.rules.iter().try_for_each(|rule| lowering.add_rule(rule))?;
    for bad in &file.properties {
        let threads = bad.atoms.iter().map(|atom| lowering.location(atom)).try_collect()?;
        lowering.builder.add_property(bad, threads)?;
    }
    Ok(lowering.builder.finish())
}

impl<'s> Lowering<'s> {
    /// A predicate's first atom fixes its arity and names its parameters.
    fn declare(&mut self, atom: &Atom<'s>) {
        let (builder, places) = (&mut self.builder, &self.places_of_terms);
        self.predicates.entry(atom.name.text).or_insert_with(|| {
            let parameters = (1..).zip(atom.arguments()).map(|(position, argument)| {
                let is_telling = argument.kind == TokenKind::Word && builder.require_unused(*argument).is_ok();
                let name =
                    if is_telling { argument.text.trim_end_matches('\'').into() } else { format!("x{position}") };
                let sort = if places.contains(&(atom.name.text, position - 1)) { Sort::Term } else { Sort::Name };
                builder.declare_as(name, sort, builder.span(*argument))
            });
            let parameters = parameters.collect();
            builder.add_procedure(atom.name, atom.name.text, parameters)
        });
    }

    fn predicate(&self, atom: &Atom) -> Result<ProcedureId> {
        predicate(&self.predicates, &self.builder, atom)
    }

    fn location(&self, atom: &Atom) -> Result<LocationId> {
        Ok(self.builder.model.procedures[self.predicate(atom)?].entry)
    }

    fn add_start(&mut self, atoms: &[Atom<'s>], constraint: &[Comparison<'s>]) -> Result<()> {
        let procedures: Vec<_> = atoms.iter().map(|atom| self.predicate(atom)).try_collect()?;
        let (builder, mut matching) = (&mut self.builder, Matching::default());
        for ((atom, thread), procedure) in atoms.iter().zip(builder.add_threads(&procedures)).zip(&procedures) {
            let (scope, mut arguments) = (Scope::Thread(thread), atom.arguments().to_vec());
            for (slot, argument) in arguments.iter_mut().enumerate() {
                if let Ok(value) = Matching::default().build(builder, *argument, &mut Matching::refuse_loose) {
                    let var = builder.model.procedures[*procedure].locals[slot];
                    let value = stored(builder, var, value);
                    builder.model.initial_values.push(Assignment { scope, var, value });
                    argument.text = WILDCARD;
                } else if self.predicates.contains_key(MARK) {
                    return Err(may_clash(*argument));
                }
            }
            matching.bind(builder, &arguments, scope, builder.model.procedures[*procedure].entry);
        }
        matching.constrain(builder, constraint, Matching::refuse_loose)?;
        builder.model.initial_constraint = matching.condition(builder);
        Ok(())
    }

    /// New names start above the constants.
    fn add_mark(&mut self) {
        let (Some(&mark), builder) = (self.predicates.get(MARK), &mut self.builder) else { return };
        let (scope, value) = (Scope::Thread(builder.add_threads(&[mark])[0]), builder.above_constants());
        builder.model.initial_values.push(Assignment { scope, var: builder.model.procedures[mark].locals[0], value });
    }

    fn add_rule(&mut self, rewrite: &Rewrite<'s>) -> Result<()> {
        self.builder.is_importing = rewrite.is_imported;
        let mut rule = Rule::new(one_line(rewrite.words.text), self.builder.span(rewrite.words), Vec::new());
        let mut matching = Matching::default();
        for (index, atom) in (0..).zip(&rewrite.left) {
            let at = self.location(atom)?;
            matching.bind(&mut self.builder, atom.arguments(), Scope::Mover(index), at);
            rule.movers.push(Mover { at, action: Action::Exit });
        }
        let makes_names = self.predicates.contains_key(MARK);
        let mut choose = |builder: &mut Builder, variable: Token| {
            if makes_names && rewrite.fresh.iter().all(|fresh| fresh.text != variable.text) {
                return Err(may_clash(variable));
            }
            let is_name = !builder.has_terms() || sorts::is_ordered(&rewrite.constraint, variable);
            let span = builder.span(if rewrite.is_imported { rewrite.words } else { variable });
            let var = builder.declare_as(variable.text, if is_name { Sort::Name } else { Sort::Term }, span);
            rule.choices.push(var);
            Ok(builder.model.terms.var(var))
        };
        matching.constrain(&mut self.builder, &rewrite.constraint, &mut choose)?;
        for atom in &rewrite.right {
            let (procedure, mut arguments) = (self.predicate(atom)?, Vec::new());
            for (slot, argument) in atom.arguments().iter().enumerate() {
                let var = self.builder.model.procedures[procedure].locals[slot];
                let value = matching.build(&mut self.builder, *argument, &mut choose)?;
                arguments.push(stored(&mut self.builder, var, value));
            }
            rule.spawns.push(Spawn { procedure, arguments });
        }
        let locate = |builder: &Builder, atom: &Atom| {
            Ok(builder.model.procedures[predicate(&self.predicates, builder, atom)?].entry)
        };
        let others = rewrite.clauses.iter().map(|it| Others::resolve(&mut self.builder, it, matching.inner(), locate));
        let others = others.try_collect()?;
        let (mut values, id) = (matching.inner(), Id::new(self.builder.model.rules.len()));
        rule.guard = matching.condition(&mut self.builder);
        self.builder.add_rule(rule, others);
        if self.has_intruder && self.builder.model.rules.get(id).is_some() {
            let (mut narration, builder) = (std::mem::take(&mut self.builder.narration), &mut self.builder);
            let first =
                |atom: &Atom<'s>| values.build(builder, *atom.arguments().first()?, &mut Matching::refuse_loose).ok();
            parties::narrate(&mut narration, (id, rewrite), first);
            self.builder.narration = narration;
        }
        self.builder.is_importing = false;
        Ok(())
    }
}

fn may_clash(variable: Token) -> Diagnostic {
    variable.error("this takes any value, so a later `new` name could equal it; make it `new`, or a constant")
}

/// A name or a term, as the variable holds it.
fn stored(builder: &mut Builder, var: VarId, value: TermId) -> TermId {
    let terms = &mut builder.model.terms;
    match (&terms.variable(var).sort, terms.sort(value)) {
        (Sort::Term, _) => as_term(terms, value),
        (_, Sort::Term) => terms.apply(Op::NameOf, &[value]),
        _ => value,
    }
}

fn predicate(predicates: &FxHashMap<&str, ProcedureId>, builder: &Builder, atom: &Atom) -> Result<ProcedureId> {
    let name = atom.name.text;
    let id = predicates.get(name).ok_or_else(|| atom.name.error(format!("no rule mentions `{name}`")))?;
    let (procedure, given) = (&builder.model.procedures[*id], atom.arguments().len());
    if procedure.locals.len() != given {
        let (wanted, line) = (counted(procedure.locals.len(), "argument"), procedure.span.line);
        return Err(atom.name.error(format!("`{name}` has {wanted} on line {line}, and {given} here")));
    }
    Ok(*id)
}
