//! From text to syntax: the top level of a file.

mod actions;
mod expression;
mod mistakes;
mod statement;
mod types;

use rustc_hash::FxHashSet;
use tribunal_syntax::{Cursor, Source, Token, TokenKind};

use crate::Result;
use crate::ast::{Declaration, Definition, File, Level, Procedure, Property, PropertyKind};

const COMPOUNDS: &[&str] = &[":=", "->", "<->", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", ".."];
const KEYWORDS: &[&str] = &[
    "as",
    "assert",
    "assume",
    "atomic",
    "await",
    "break",
    "const",
    "continue",
    "decreases",
    "else",
    "ensures",
    "false",
    "for",
    "havoc",
    "if",
    "in",
    "invariant",
    "proc",
    "requires",
    "return",
    "skip",
    "spawn",
    "thread",
    "true",
    "var",
    "while",
];

/// What has to be known of a text before it can be parsed.
#[derive(Default)]
pub struct Outline<'s> {
    /// Each quoted path, with the end of its statement.
    pub imports: Vec<(Token<'s>, usize)>,
    /// Only after one of these names does a brace begin a value.
    pub records: FxHashSet<&'s str>,
}

pub fn outline(source: &Source) -> Result<Outline<'_>> {
    let (mut cursor, mut outline) = (Cursor::new(source, COMPOUNDS, KEYWORDS)?, Outline::default());
    while !cursor.at_end() {
        match (cursor.advance().text, cursor.peek()) {
            ("import", path) if path.kind == TokenKind::Quoted => {
                outline.imports.push((path, cursor.peek_second().end()))
            }
            ("record", name) if cursor.at_name() && cursor.peek_second().text == "{" => {
                _ = outline.records.insert(name.text)
            }
            _ => {}
        }
    }
    Ok(outline)
}

pub fn parse<'s>(source: &'s Source, records: &'s FxHashSet<&'s str>) -> Result<File<'s>> {
    let cursor = Cursor::new(source, COMPOUNDS, KEYWORDS)?;
    let (start, declared, calls) = (cursor.clone(), FxHashSet::default(), Vec::new());
    let mut parser = Parser { cursor, start, records, declared, calls, in_formula: false, loops: 0, blocks: 0 };
    let mut file = File::default();
    while !parser.cursor.at_end() {
        parser.item(&mut file).map_err(|error| mistakes::explain(error, parser.start.clone(), source.text()))?;
    }
    Ok(File { calls: parser.calls, ..file })
}

/// A word that is not among the keywords has a meaning of its own only where a name could not stand.
struct Parser<'s> {
    cursor: Cursor<'s>,
    /// Where the latest statement or other item began.
    start: Cursor<'s>,
    records: &'s FxHashSet<&'s str>,
    /// The variables and constants so far, which may be spelt like operators of LTL.
    declared: FxHashSet<&'s str>,
    calls: Vec<Token<'s>>,
    in_formula: bool,
    loops: usize,
    blocks: usize,
}

impl<'s> Parser<'s> {
    fn item(&mut self, file: &mut File<'s>) -> Result<()> {
        self.start = self.cursor.clone();
        let names_something = || self.cursor.peek_second().kind == TokenKind::Word;
        match self.cursor.peek().text {
            "const" => file.definitions.push(Definition::Constant(self.declaration()?)),
            "type" | "enum" | "record" if names_something() => file.definitions.push(self.type_definition()?),
            "import" if self.cursor.peek_second().kind == TokenKind::Quoted => {
                self.cursor.advance();
                self.cursor.advance();
                self.cursor.expect(";")?;
            }
            "proc" => file.procedures.push(self.procedure()?),
            "invariant" => file.properties.push(self.property()?),
            "unsafe" | "ltl" | "deadlock_free" if names_something() => file.properties.push(self.property()?),
            _ => file.main.push(self.statement()?),
        }
        Ok(())
    }

    fn after<T>(&mut self, opener: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.cursor.eat(opener).then(|| item(self)).transpose()
    }

    /// Items between commas, up to and including the closing symbol.
    fn list<T>(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.cursor.eat(closer) {
            items.push(item(self)?);
            if !self.cursor.at(closer) && !self.cursor.eat(",") {
                return Err(self.cursor.unexpected(&format!("`,` or `{closer}`")));
            }
        }
        Ok(items)
    }

    /// One item or more, between commas.
    fn several<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        tribunal_syntax::separated(self, |parser| parser.cursor.eat(","), item)
    }

    /// Labels and the names of properties may be keywords.
    fn word(&mut self) -> Result<Token<'s>> {
        if self.cursor.peek().kind == TokenKind::Word { Ok(self.cursor.advance()) } else { self.cursor.name() }
    }

    /// Takes `word:` if that comes next.
    fn label(&mut self) -> Option<Token<'s>> {
        let label = self.cursor.peek();
        (label.kind == TokenKind::Word && self.cursor.peek_second().text == ":").then(|| {
            self.cursor.advance();
            self.cursor.advance();
            label
        })
    }

    fn declaration(&mut self) -> Result<Declaration<'s>> {
        let constant = self.cursor.advance().text == "const";
        let name = self.cursor.name()?;
        self.declared.insert(name.text);
        let ty = self.after(":", |parser| parser.type_expr(Level::Shift))?;
        let value = (self.cursor.eat("=") || self.cursor.eat(":=")).then(|| self.expression()).transpose()?;
        if value.is_none() && (constant || ty.is_none()) {
            return Err(self.cursor.unexpected(if constant { "`=`" } else { "`:` or `=`" }));
        }
        self.cursor.expect(";")?;
        Ok(Declaration { name, ty, value })
    }

    fn procedure(&mut self) -> Result<Procedure<'s>> {
        self.cursor.advance();
        let name = self.cursor.name()?;
        self.cursor.expect("(")?;
        let parameters = self.list(")", Self::typed_name)?;
        let result = self.after("->", |parser| parser.type_expr(Level::Shift))?;
        let ([requires, ensures], decreases) = self.clauses(["requires", "ensures"])?;
        let body = self.block()?;
        let closing_brace = self.cursor.end() - 1..self.cursor.end();
        Ok(Procedure { name, parameters, result, requires, ensures, decreases, body, closing_brace })
    }

    fn property(&mut self) -> Result<Property<'s>> {
        let keyword = self.cursor.advance();
        let name = if keyword.text == "deadlock_free" { Some(self.word()?) } else { self.label() };
        let kind = match keyword.text {
            "invariant" => PropertyKind::Invariant(self.expression()?),
            "unsafe" => {
                let mut places = vec![self.labelled_place()?];
                while self.cursor.eat("|") {
                    places.push(self.labelled_place()?);
                }
                PropertyKind::Unsafe(places, self.after(":", Self::expression)?)
            }
            "ltl" => {
                if self.cursor.at("strong") && self.cursor.peek_second().text == "fair" {
                    return Err(self.cursor.peek().error("`strong fair` goes before an `action` or a `thread`"));
                }
                let fair = self.cursor.eat("fair");
                self.in_formula = true;
                let formula = self.expression()?;
                self.in_formula = false;
                PropertyKind::Ltl { fair, formula }
            }
            _ => PropertyKind::DeadlockFree,
        };
        self.cursor.expect(";")?;
        Ok(Property { keyword, name, kind })
    }

    fn labelled_place(&mut self) -> Result<[Token<'s>; 2]> {
        let owner = self.cursor.name()?;
        self.cursor.expect("@")?;
        Ok([owner, self.word()?])
    }
}
