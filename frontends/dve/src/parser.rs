//! From text to syntax.

use tribunal_syntax::{Cursor, Diagnostic, Interval, Source, Token, TokenKind};

use crate::Result;
use crate::ast::{Binary, Channel, Declaration, Expr, File, Place, Process, Transfer, Transition, Unary};

const COMPOUNDS: &[&str] = &["->", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||"];
const KEYWORDS: &[&str] = &[
    "and", "byte", "channel", "const", "effect", "false", "guard", "imply", "int", "not", "or", "process", "state",
    "sync", "system", "trans", "true",
];
const MAX_WARNINGS: usize = 10;

pub fn parse(source: &Source) -> Result<(File<'_>, Vec<Diagnostic>)> {
    let mut parser = Parser { cursor: Cursor::new(source, COMPOUNDS, KEYWORDS)?, warnings: Vec::new() };
    Ok((parser.file()?, parser.warnings))
}

struct Parser<'s> {
    cursor: Cursor<'s>,
    warnings: Vec<Diagnostic>,
}

impl<'s> Parser<'s> {
    fn file(&mut self) -> Result<File<'s>> {
        let (mut variables, mut channels, mut processes) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            match self.cursor.peek().text {
                "const" | "byte" | "int" => variables.extend(self.declarations()?),
                "channel" => channels.extend(self.channels()?),
                "process" => processes.push(self.process()?),
                "system" => break,
                _ => return Err(self.cursor.unexpected("a declaration, `process` or `system`")),
            }
        }
        let system = self.cursor.advance();
        if self.cursor.at("sync") {
            return Err(self.cursor.peek().error("only `system async` is supported"));
        }
        self.cursor.expect("async")?;
        let property = self.after("property", Self::name)?;
        self.cursor.expect(";")?;
        if !self.cursor.at_end() {
            return Err(self.cursor.unexpected("the end of the file"));
        }
        Ok(File { variables, channels, processes, system, property })
    }

    fn name(&mut self) -> Result<Token<'s>> {
        self.cursor.name()
    }

    fn after<T>(&mut self, opener: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.cursor.eat(opener).then(|| item(self)).transpose()
    }

    /// One or more items between commas, and the closing symbol.
    fn list<T>(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while !self.cursor.eat(closer) {
            if !self.cursor.eat(",") {
                return Err(self.cursor.unexpected(&format!("`,` or `{closer}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn one_or_braced<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.cursor.eat("{") { self.list("}", item) } else { Ok(vec![item(self)?]) }
    }

    fn type_bounds(&mut self) -> Result<Interval> {
        if self.cursor.eat("byte") {
            Ok(Interval::new(0, 255))
        } else if self.cursor.eat("int") {
            Ok(Interval::new(i16::MIN.into(), i16::MAX.into()))
        } else {
            Err(self.cursor.unexpected("`byte` or `int`"))
        }
    }

    fn declarations(&mut self) -> Result<Vec<Declaration<'s>>> {
        let constant = self.cursor.eat("const");
        let bounds = self.type_bounds()?;
        self.list(";", |parser| {
            let (name, length) = (parser.name()?, parser.subscript()?);
            let initial = parser.after("=", |parser| parser.one_or_braced(Self::expression))?.unwrap_or_default();
            Ok(Declaration { name, constant, bounds, length, initial })
        })
    }

    fn channels(&mut self) -> Result<Vec<Channel<'s>>> {
        self.cursor.advance();
        let fields = self.after("{", |parser| parser.list("}", Self::type_bounds))?.unwrap_or_default();
        self.list(";", |parser| {
            Ok(Channel { name: parser.name()?, fields: fields.clone(), capacity: parser.subscript()? })
        })
    }

    fn process(&mut self) -> Result<Process<'s>> {
        self.cursor.advance();
        let name = self.name()?;
        self.cursor.expect("{")?;
        let mut variables = Vec::new();
        while matches!(self.cursor.peek().text, "const" | "byte" | "int") {
            variables.extend(self.declarations()?);
        }
        self.cursor.expect("state")?;
        let states = self.list(";", Self::name)?;
        let (mut initial, mut committed, mut accepting, mut assertions) = (vec![], vec![], vec![], vec![]);
        loop {
            if self.cursor.eat("init") {
                initial.extend(self.list(";", Self::name)?);
            } else if self.cursor.eat("commit") {
                committed.extend(self.list(";", Self::name)?);
            } else if self.cursor.eat("accept") {
                accepting.extend(self.list(";", Self::name)?);
            } else if self.cursor.eat("assert") {
                assertions.extend(self.list(";", Self::assertion)?);
            } else {
                break;
            }
        }
        let transitions = self.after("trans", Self::transitions)?.unwrap_or_default();
        self.cursor.expect("}")?;
        let [initial] = initial[..] else {
            return Err(initial.get(1).unwrap_or(&name).error("a process needs exactly one `init` state"));
        };
        Ok(Process { name, variables, states, initial, committed, accepting, assertions, transitions })
    }

    fn assertion(&mut self) -> Result<(Token<'s>, Expr<'s>)> {
        let state = self.name()?;
        self.cursor.expect(":")?;
        Ok((state, self.expression()?))
    }

    /// A transition with no source state has that of the one before it.
    fn transitions(&mut self) -> Result<Vec<Transition<'s>>> {
        let mut previous = None;
        self.list(";", |parser| {
            let start = parser.cursor.peek();
            let from = previous.filter(|_| start.text == "->").map_or_else(|| parser.name(), Ok)?;
            previous = Some(from);
            parser.cursor.expect("->")?;
            let to = parser.name()?;
            parser.cursor.expect("{")?;
            let guard = parser.after("guard", |parser| parser.closed(";"))?;
            let sync = parser.after("sync", Self::sync)?;
            let effects = parser.after("effect", |parser| parser.list(";", Self::effect))?.unwrap_or_default();
            parser.cursor.expect("}")?;
            Ok(Transition { start, from, to, guard, sync, effects })
        })
    }

    fn sync(&mut self) -> Result<(Token<'s>, Transfer<'s>)> {
        let channel = self.name()?;
        let sends = self.cursor.eat("!");
        if !sends && !self.cursor.eat("?") {
            return Err(self.cursor.unexpected("`!` or `?`"));
        }
        let transfer = match (sends, self.cursor.at(";")) {
            (true, true) => Transfer::Send(Vec::new()),
            (true, false) => Transfer::Send(self.one_or_braced(Self::expression)?),
            (false, true) => Transfer::Receive(Vec::new()),
            (false, false) => Transfer::Receive(self.one_or_braced(Self::own_place)?),
        };
        self.cursor.expect(";")?;
        Ok((channel, transfer))
    }

    fn effect(&mut self) -> Result<(Place<'s>, Expr<'s>)> {
        let place = self.own_place()?;
        self.cursor.expect("=")?;
        Ok((place, self.expression()?))
    }

    fn own_place(&mut self) -> Result<Place<'s>> {
        Ok(Place { process: None, name: self.name()?, index: self.subscript()? })
    }

    fn subscript(&mut self) -> Result<Option<Expr<'s>>> {
        self.after("[", |parser| parser.closed("]"))
    }

    fn closed(&mut self, closer: &str) -> Result<Expr<'s>> {
        let expression = self.expression()?;
        self.cursor.expect(closer)?;
        Ok(expression)
    }

    fn expression(&mut self) -> Result<Expr<'s>> {
        self.binary(0)
    }

    fn binary(&mut self, loosest: u8) -> Result<Expr<'s>> {
        self.cursor.enter()?;
        let first = self.operand()?;
        let (mut rest, mut previous) = (Vec::new(), None);
        while let Some((op, level)) = binary_operator(self.cursor.peek().text).filter(|(_, level)| *level >= loosest) {
            let token = self.cursor.advance();
            if matches!(level, 1 | 2) && previous.is_some_and(|(other, at)| at == level && other != op) {
                self.warn_of_mix(token);
            }
            previous = Some((op, level));
            rest.push((op, self.binary(level + 1)?));
        }
        self.cursor.leave();
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn warn_of_mix(&mut self, operator: Token) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(operator.error(format!(
                "`{}` and the operator before it share one level in DVE, unlike in C, and apply from left to right; \
                 add parentheses",
                operator.text
            )));
        }
    }

    fn operand(&mut self) -> Result<Expr<'s>> {
        let token = self.cursor.peek();
        let unary = match token.text {
            "-" => Unary::Negate,
            "~" => Unary::Complement,
            "not" | "!" => Unary::Not,
            _ if self.cursor.eat("(") => return self.closed(")"),
            _ => return self.atom(),
        };
        self.cursor.advance();
        Ok(Expr::Unary(unary, Box::new(self.binary(u8::MAX)?)))
    }

    fn atom(&mut self) -> Result<Expr<'s>> {
        let token = self.cursor.peek();
        if token.kind == TokenKind::Number {
            let value = i32::try_from(self.cursor.number(|_| false)?.0);
            return value.map(Expr::Literal).map_err(|_| token.error("this number does not fit in 32 bits"));
        }
        if self.cursor.eat("true") || self.cursor.eat("false") {
            return Ok(Expr::Literal((token.text == "true").into()));
        }
        self.name().map_err(|_| self.cursor.unexpected("an expression"))?;
        if let Some(state) = self.after(".", Self::name)? {
            return Ok(Expr::InState(Box::new([token, state])));
        }
        let (process, name) = self.after("->", Self::name)?.map_or((None, token), |name| (Some(token), name));
        Ok(Expr::Read(Box::new(Place { process, name, index: self.subscript()? })))
    }
}

/// The operator and its level, loosest first.
fn binary_operator(text: &str) -> Option<(Binary, u8)> {
    Some(match text {
        "imply" => (Binary::Imply, 0),
        "||" | "or" => (Binary::Or, 1),
        "&&" | "and" => (Binary::And, 1),
        "|" => (Binary::BitOr, 2),
        "^" => (Binary::BitXor, 2),
        "&" => (Binary::BitAnd, 2),
        "==" => (Binary::Equal, 3),
        "!=" => (Binary::Unequal, 3),
        "<" => (Binary::Less, 4),
        "<=" => (Binary::AtMost, 4),
        ">" => (Binary::Greater, 4),
        ">=" => (Binary::AtLeast, 4),
        "<<" => (Binary::ShiftLeft, 5),
        ">>" => (Binary::ShiftRight, 5),
        "+" => (Binary::Add, 6),
        "-" => (Binary::Subtract, 6),
        "*" => (Binary::Multiply, 7),
        "/" => (Binary::Divide, 7),
        "%" => (Binary::Remainder, 7),
        _ => return None,
    })
}
