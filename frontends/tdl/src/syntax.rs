//! The syntax that both languages share: operands, comparisons and `unsafe` patterns.

use rustc_hash::FxHashMap;
use tribunal_ir::symbolic::shapes::{as_term, equal};
use tribunal_ir::text::TUPLE;
use tribunal_ir::{Op, Sort, TermId, Terms};
use tribunal_syntax::{Cursor, Source, Token, TokenKind};

use crate::Result;

const COMPOUNDS: &[&str] = &["->", ":=", "!=", "<=", ">="];
/// Each argument after the second counts as a level.
const MAX_TERM_DEPTH: usize = 64;

/// By its text, each term that is no name: its symbol, and one or two arguments.
pub type Compounds<'s> = FxHashMap<&'s str, (&'s str, Vec<Token<'s>>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
}

impl Relation {
    pub fn term(self, terms: &mut Terms, left: TermId, right: TermId) -> TermId {
        match self {
            _ if [left, right].iter().any(|side| *terms.sort(*side) == Sort::Term) => {
                self.of_terms(terms, [left, right])
            }
            Relation::Equal => terms.equal(left, right),
            Relation::Unequal => terms.unequal(left, right),
            Relation::Less => terms.less(left, right),
            Relation::AtMost => terms.at_most(left, right),
        }
    }

    /// Only names have an order.
    fn of_terms(self, terms: &mut Terms, sides: [TermId; 2]) -> TermId {
        let sides = sides.map(|side| as_term(terms, side));
        if matches!(self, Relation::Equal | Relation::Unequal) {
            let same = equal(terms, sides[0], sides[1]);
            return if self == Relation::Equal { same } else { terms.not(same) };
        }
        let (names, bot) =
            (sides.map(|side| terms.apply(Op::NameOf, &[side])), terms.constant(Sort::Name.default_value()));
        let mut parts =
            Vec::from_iter(sides.iter().zip(names).map(|(side, name)| Relation::Equal.term(terms, *side, name)));
        parts.extend([terms.at_most(bot, names[0]), self.term(terms, names[0], names[1])]);
        terms.and(parts)
    }
}

pub struct Comparison<'s> {
    pub left: Token<'s>,
    pub relation: Relation,
    pub right: Token<'s>,
}

pub struct Atom<'s> {
    /// A predicate, or a kind of thread.
    pub name: Token<'s>,
    /// The thread's location, in TDL.
    pub location: Option<Token<'s>>,
    /// `None` without brackets.
    pub arguments: Option<Vec<Token<'s>>>,
}

impl<'s> Atom<'s> {
    pub fn arguments(&self) -> &[Token<'s>] {
        self.arguments.as_deref().unwrap_or_default()
    }
}

pub struct Unsafe<'s> {
    pub name: Token<'s>,
    pub atoms: Vec<Atom<'s>>,
    pub constraint: Vec<Comparison<'s>>,
}

/// `no ATOM : CONSTRAINT`, or `all ATOM : CONSTRAINT -> TARGET`.
pub struct Clause<'s> {
    pub is_guard: bool,
    pub atom: Atom<'s>,
    pub constraint: Vec<Comparison<'s>>,
    pub target: Option<Atom<'s>>,
}

pub struct Reader<'s> {
    pub cursor: Cursor<'s>,
    pub text: &'s str,
    /// Every number that was read.
    pub numbers: Vec<Token<'s>>,
    /// `None` in a language that has only names.
    pub compounds: Option<Compounds<'s>>,
    /// The variables after `new`, in the statement at hand.
    pub fresh: Vec<Token<'s>>,
    /// Every function symbol that was read, with its number of arguments.
    pub symbols: Vec<(Token<'s>, usize)>,
}

impl<'s> Reader<'s> {
    pub fn new(source: &'s Source) -> Result<Reader<'s>> {
        let (cursor, (numbers, compounds, fresh, symbols)) = (Cursor::new(source, COMPOUNDS, &[])?, Default::default());
        Ok(Reader { cursor, text: source.text(), numbers, compounds, fresh, symbols })
    }

    /// Takes a word that is a keyword only where a name follows it.
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.cursor.peek_second().kind == TokenKind::Word && self.cursor.eat(keyword)
    }

    /// A word, with any primes that touch it.
    pub fn name(&mut self) -> Result<Token<'s>> {
        let word = self.cursor.name()?;
        while self.cursor.at("'") && self.cursor.peek().start == self.cursor.end() {
            self.cursor.advance();
        }
        Ok(Token { text: &self.text[word.start..self.cursor.end()], ..word })
    }

    /// A term is one token, with all of its text.
    pub fn operand(&mut self) -> Result<Token<'s>> {
        self.nested_operand(0)
    }

    fn nested_operand(&mut self, depth: usize) -> Result<Token<'s>> {
        let (token, has_terms) = (self.cursor.peek(), self.compounds.is_some());
        if token.kind == TokenKind::Number {
            self.cursor.number(|_| false)?;
            self.numbers.push(token);
            return Ok(token);
        }
        let (symbol, joint, close) = match has_terms && self.cursor.eat("<") {
            true => (Token { text: "pair", ..token }, "pair", ">"),
            false => match self.name()? {
                name if has_terms && self.cursor.eat("(") => (name, TUPLE, ")"),
                name => return Ok(name),
            },
        };
        let mut parts = Vec::new();
        while parts.is_empty() || self.cursor.eat(",") {
            if depth + parts.len() >= MAX_TERM_DEPTH {
                return Err(token.error(format!("terms nest at most {MAX_TERM_DEPTH} deep")));
            }
            parts.push(self.nested_operand(depth + 1 + parts.len())?);
        }
        self.cursor.expect(close)?;
        self.symbols.push((symbol, if joint == TUPLE { parts.len() } else { parts.len().min(2) }));
        let spanning = |start: usize, end| Token { kind: TokenKind::Symbol, text: &self.text[start..end], start };
        let (whole, compounds) = (spanning(token.start, self.cursor.end()), self.compounds.get_or_insert_default());
        while parts.len() > 2 {
            // With the bracket, its text tells a tuple from further arguments.
            let last = parts.split_off(parts.len() - 2);
            parts.push(spanning(last[0].start, whole.end()));
            compounds.insert(parts[parts.len() - 1].text, (joint, last));
        }
        compounds.insert(whole.text, (symbol.text, parts));
        Ok(whole)
    }

    /// One or more items.
    pub fn separated<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        tribunal_syntax::separated(self, |parser| parser.cursor.eat(separator), item)
    }

    /// Any number of operands, between brackets.
    pub fn tuple(&mut self, open: &str, close: &str) -> Result<Vec<Token<'s>>> {
        self.cursor.expect(open)?;
        let items = if self.cursor.at(close) { Vec::new() } else { self.separated(",", Self::operand)? };
        self.cursor.expect(close).map(|_| items)
    }

    pub fn arguments(&mut self) -> Result<Option<Vec<Token<'s>>>> {
        self.cursor.at("(").then(|| self.tuple("(", ")")).transpose()
    }

    pub fn comparisons(&mut self) -> Result<Vec<Comparison<'s>>> {
        Ok(self.separated(",", Self::comparison)?.into_iter().flatten().collect())
    }

    /// The comparisons after a colon, if one follows.
    pub fn constraint(&mut self) -> Result<Vec<Comparison<'s>>> {
        if self.cursor.eat(":") { self.comparisons() } else { Ok(Vec::new()) }
    }

    /// What follows the word `unsafe`.
    pub fn unsafe_pattern(&mut self, atom: impl Fn(&mut Self) -> Result<Atom<'s>>) -> Result<Unsafe<'s>> {
        let name = self.name()?;
        self.cursor.expect(":")?;
        Ok(Unsafe { name, atoms: self.separated("|", atom)?, constraint: self.constraint()? })
    }

    /// `None` unless one starts here.
    pub fn clause(&mut self, atom: impl Fn(&mut Self) -> Result<Atom<'s>>) -> Result<Option<Clause<'s>>> {
        let is_guard = self.eat_keyword("no");
        if !is_guard && !self.eat_keyword("all") {
            return Ok(None);
        }
        let mut clause = Clause { is_guard, atom: atom(self)?, constraint: self.constraint()?, target: None };
        if !is_guard {
            self.cursor.expect("->")?;
            clause.target = self.cursor.at_name().then(|| atom(self)).transpose()?;
        }
        Ok(Some(clause))
    }

    /// `None` for `true`.
    fn comparison(&mut self) -> Result<Option<Comparison<'s>>> {
        if self.compounds.is_some() && self.eat_keyword("new") {
            let variable = self.name()?;
            self.fresh.push(variable);
            return Ok(None);
        } else if self.compounds.is_some() && self.cursor.at("name") && self.cursor.peek_second().text == "(" {
            let left = Token { text: "bot", ..self.name()? };
            let [right] = self.tuple("(", ")")?[..] else { return Err(left.error("`name` has one argument")) };
            return Ok(Some(Comparison { left, relation: Relation::AtMost, right }));
        }
        let first = self.operand()?;
        let (relation, is_mirrored) = match self.cursor.peek().text {
            "=" => (Relation::Equal, false),
            "!=" => (Relation::Unequal, false),
            "<" => (Relation::Less, false),
            ">" => (Relation::Less, true),
            "<=" => (Relation::AtMost, false),
            ">=" => (Relation::AtMost, true),
            _ if first.text == "true" => return Ok(None),
            _ => return Err(self.cursor.unexpected("`=`, `!=`, `<` or `>`")),
        };
        self.cursor.advance();
        let second = self.operand()?;
        let (left, right) = if is_mirrored { (second, first) } else { (first, second) };
        Ok(Some(Comparison { left, relation, right }))
    }
}
