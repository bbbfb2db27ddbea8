//! The syntax of MSR.

use rustc_hash::FxHashMap;
use tribunal_syntax::{Source, Token};

use super::parties::LIBRARY;

use crate::Result;
use crate::builder::counted;
use crate::syntax::{Atom, Clause, Comparison, Compounds, Reader, Relation, Unsafe};

/// The predicate that holds the greatest name that `new` has given, and its variable. No model can spell them.
pub const MARK: &str = "latest name";
const BELOW: &str = "the latest name";

#[derive(Default)]
pub struct File<'s> {
    pub numbers: Vec<Token<'s>>,
    pub constants: Vec<Token<'s>>,
    pub start: Option<(Vec<Atom<'s>>, Vec<Comparison<'s>>)>,
    pub rules: Vec<Rewrite<'s>>,
    pub properties: Vec<Unsafe<'s>>,
    pub compounds: Compounds<'s>,
    pub has_intruder: bool,
}

pub struct Rewrite<'s> {
    /// Both sides, without the constraint.
    pub words: Token<'s>,
    pub left: Vec<Atom<'s>>,
    pub right: Vec<Atom<'s>>,
    pub constraint: Vec<Comparison<'s>>,
    pub clauses: Vec<Clause<'s>>,
    /// The variables that get `new` names.
    pub fresh: Vec<Token<'s>>,
    pub is_imported: bool,
}

/// `library` is the source of what the file may import.
pub fn parse<'s>(source: &'s Source, library: &'s Source) -> Result<File<'s>> {
    let (mut reader, mut file) =
        (Reader { compounds: Some(Compounds::default()), ..Reader::new(source)? }, File::default());
    while !reader.cursor.at_end() {
        let first = reader.cursor.peek();
        if reader.eat_keyword("import") {
            let name = reader.name()?;
            if name.text != LIBRARY.0 || std::mem::replace(&mut file.has_intruder, true) {
                return Err(name.error(format!("only `{}` can be imported, and only once", LIBRARY.0)));
            }
            file.rules.splice(..0, import(library, name, &mut reader)?);
        } else if reader.eat_keyword("const") {
            file.constants.extend(reader.separated(",", Reader::name)?);
        } else if reader.eat_keyword("unsafe") {
            file.properties.push(reader.unsafe_pattern(atom)?);
        } else if reader.eat_keyword("start") {
            let mut atoms = multiset(&mut reader)?;
            while reader.cursor.eat(",") {
                atoms.extend(reader.separated("|", atom)?);
            }
            if file.start.replace((atoms, reader.constraint()?)).is_some() {
                return Err(first.error("there is a `start` already; join its atoms with `|`"));
            }
        } else {
            file.rules.push(rewrite(&mut reader)?);
        }
        if let Some(variable) = reader.fresh.pop() {
            return Err(variable.error("only a rule can make a `new` name"));
        }
        reader.cursor.expect(".")?;
    }
    let mut arities = FxHashMap::default();
    for &(symbol, arity) in &reader.symbols {
        let first = *arities.entry(symbol.text).or_insert(if symbol.text == "pair" { 2 } else { arity });
        if first != arity {
            return Err(symbol.error(format!(
                "`{}` has {} elsewhere, and {arity} here",
                symbol.text,
                counted(first, "argument")
            )));
        }
    }
    let produced = file.rules.iter().filter(|rule| !rule.is_imported).flat_map(|rule| &rule.right);
    let mut given = file.start.iter().flat_map(|start| &start.0).chain(produced).filter(|_| file.has_intruder);
    if let Some(atom) = given.find(|atom| atom.name.text == "knows") {
        return Err(atom.name.error("the intruder could use this only once; give it `sent(...)` instead"));
    }
    if file.start.is_none() {
        return Err(reader.cursor.unexpected("a `start` with the initial atoms"));
    }
    Ok(File { numbers: reader.numbers, compounds: reader.compounds.unwrap_or_default(), ..file })
}

/// The library's rules, as if they stood where it is named.
fn import<'s>(library: &'s Source, name: Token, importer: &mut Reader<'s>) -> Result<Vec<Rewrite<'s>>> {
    let (mut reader, mut rules) =
        (Reader { compounds: importer.compounds.take(), ..Reader::new(library)? }, Vec::new());
    while !reader.cursor.at_end() {
        let mut rule = Rewrite { is_imported: true, ..rewrite(&mut reader)? };
        let atoms = rule.left.iter_mut().chain(&mut rule.right);
        let tokens = atoms.flat_map(|atom| atom.arguments.iter_mut().flatten().chain([&mut atom.name]));
        let compared = rule.constraint.iter_mut().flat_map(|it| [&mut it.left, &mut it.right]);
        tokens.chain(compared).chain([&mut rule.words]).for_each(|token| token.start = name.start);
        rules.push(rule);
        reader.cursor.expect(".")?;
    }
    importer.compounds = reader.compounds;
    importer.symbols.splice(..0, reader.symbols);
    Ok(rules)
}

fn rewrite<'s>(reader: &mut Reader<'s>) -> Result<Rewrite<'s>> {
    let first = reader.cursor.peek();
    let mut left = multiset(reader)?;
    reader.cursor.expect("->")?;
    let mut right = multiset(reader)?;
    let words = Token { text: &reader.text[first.start..reader.cursor.end()], ..first };
    let (mut constraint, mut clauses, fresh) = (reader.constraint()?, Vec::new(), std::mem::take(&mut reader.fresh));
    if let Some(&last) = fresh.last() {
        let mark = |name| Atom { name: Token { text: MARK, ..last }, location: None, arguments: Some(vec![name]) };
        let names = Vec::from_iter([Token { text: BELOW, ..last }].into_iter().chain(fresh.iter().copied()));
        constraint.extend(names.windows(2).map(|it| Comparison {
            left: it[0],
            relation: Relation::Less,
            right: it[1],
        }));
        left.push(mark(names[0]));
        right.push(mark(last));
    }
    while reader.cursor.eat(";") {
        clauses.push(
            reader.clause(atom)?.ok_or_else(|| reader.cursor.unexpected("`no` or `all`, or a `.` to end the rule"))?,
        );
    }
    Ok(Rewrite { words, left, right, constraint, clauses, fresh, is_imported: false })
}

fn multiset<'s>(reader: &mut Reader<'s>) -> Result<Vec<Atom<'s>>> {
    if reader.cursor.at_name() { reader.separated("|", atom) } else { Ok(Vec::new()) }
}

fn atom<'s>(reader: &mut Reader<'s>) -> Result<Atom<'s>> {
    Ok(Atom { name: reader.name()?, location: None, arguments: reader.arguments()? })
}
