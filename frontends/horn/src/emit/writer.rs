//! Clauses in the strict form of CHC-COMP: predicates applied to variables, those of a head
//! distinct, and a single query at the end.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::smtlib::{self, Printer};
use tribunal_ir::{Sort, TermId, Terms};

/// The head of every clause that shows a violation. Other symbols all contain `!`.
const VIOLATED: &str = "violated";

#[derive(Clone)]
pub struct Atom {
    pub predicate: String,
    pub arguments: Vec<TermId>,
}

impl Atom {
    pub fn violated() -> Atom {
        Atom { predicate: VIOLATED.into(), arguments: Vec::new() }
    }

    pub fn with(&self, arguments: Vec<TermId>) -> Atom {
        Atom { predicate: self.predicate.clone(), arguments }
    }
}

#[derive(Default)]
pub struct Writer {
    printer: Printer,
    declarations: String,
    clauses: String,
    /// The note of the first clause that the format cannot express.
    quantified: Option<String>,
}

impl Writer {
    /// A new predicate, applied to these variables.
    pub fn declare(&mut self, terms: &Terms, name: &str, arguments: Vec<TermId>) -> Atom {
        let predicate = self.printer.fresh(name);
        let sorts = arguments.iter().map(|argument| smtlib::sort(terms.sort(*argument))).format(" ");
        self.declarations += &format!("(declare-fun {predicate} ({sorts}) Bool)\n");
        Atom { predicate, arguments }
    }

    /// The body's arguments are variables, and the head's may be any terms.
    pub fn clause(&mut self, terms: &mut Terms, note: &str, body: &[&Atom], constraint: TermId, mut head: Atom) {
        if constraint == Terms::FALSE {
            return;
        }
        let (mut conjuncts, mut vectors, mut seen) = (vec![constraint], Vec::new(), FxHashSet::default());
        let values = head.arguments.clone();
        for argument in &mut head.arguments {
            if terms.as_var(*argument).is_none() || !seen.insert(*argument) {
                let sort = terms.sort(*argument).clone();
                let var = terms.declare("next", sort.clone());
                let value = std::mem::replace(argument, terms.var(var));
                // The IR's `=` would leave free the array cells that lie beyond a vector's end.
                if has_vectors(&sort) {
                    vectors.push([*argument, value])
                } else {
                    conjuncts.push(terms.equal(*argument, value))
                }
            }
        }
        let constraint = terms.and(conjuncts);
        let arguments = body.iter().copied().chain([&head]).flat_map(|atom| atom.arguments.iter().copied());
        let variables = self.printer.free(terms, arguments.chain(values).chain([constraint]));
        let mut parts = body.iter().map(|atom| self.atom(terms, atom)).collect_vec();
        parts.push(self.printer.term(terms, constraint));
        parts.extend(
            vectors.iter().map(|sides| format!("(= {})", sides.map(|it| self.printer.term(terms, it)).join(" "))),
        );
        if parts.iter().any(|part| part.contains("(forall ")) {
            self.quantified.get_or_insert_with(|| note.into());
        }
        let head = self.atom(terms, &head);
        self.clauses += &(smtlib::comment(note) + &assertion(&variables, &parts.join(" "), &head));
    }

    fn atom(&mut self, terms: &Terms, atom: &Atom) -> String {
        let arguments = atom.arguments.iter().map(|argument| self.printer.term(terms, *argument)).join(" ");
        if arguments.is_empty() { atom.predicate.clone() } else { format!("({} {arguments})", atom.predicate) }
    }

    pub fn finish(self, title: &str) -> Result<String, String> {
        if let Some(note) = self.quantified {
            return Err(format!("Horn clauses cannot hold the quantifiers of `{note}`"));
        }
        let Writer { declarations, clauses, .. } = self;
        let (title, query) = (smtlib::comment(title), assertion(&[], VIOLATED, "false"));
        let header = format!("{title}(set-logic HORN)\n(declare-fun {VIOLATED} () Bool)");
        Ok(format!("{header}\n{declarations}{clauses}{query}(check-sat)\n(exit)\n"))
    }
}

fn assertion(variables: &[(String, String)], body: &str, head: &str) -> String {
    let variables = variables.iter().map(|(symbol, sort)| format!("({symbol} {sort})")).join(" ");
    // The format wants a `forall`, and SMT-LIB wants it to bind something.
    let variables = if variables.is_empty() { "(unused Bool)" } else { &variables };
    format!("(assert (forall ({variables})\n  (=> (and {body})\n    {head})))\n")
}

fn has_vectors(sort: &Sort) -> bool {
    matches!(sort, Sort::Vector { .. }) || sort.index_and_element().is_some_and(|(_, element)| has_vectors(element))
}
