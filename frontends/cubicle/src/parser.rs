//! Text to syntax.

use tribunal_ir::{IBig, Op, RBig, UBig, Value};
use tribunal_syntax::{Comments, Cursor, Source, Token, TokenKind};

use crate::Result;
use crate::symbols::MAX_PROCESSES;
use crate::syntax::*;

const COMPOUNDS: &[&str] = &[":=", "<>", "<=", ">=", "=>", "<=>", "&&", "||"];
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "type", "init", "transition", "invariant", "requires", "array", "var", "const", "unsafe", "case", "forall_other",
    "exists_other", "forall", "exists", "predicate", "if", "then", "else", "not", "true", "false", "number_procs", "let",
    "in", "_",
];
/// The most processes that one block, quantifier or array names.
const MAX_NAMED: usize = 8;

struct Parser<'s> {
    cursor: Cursor<'s>,
    file: File<'s>,
}

pub fn parse(source: &Source) -> Result<File<'_>> {
    let cursor = Cursor::with_comments(source, COMPOUNDS, KEYWORDS, Comments::Parentheses)?;
    let mut parser = Parser { cursor, file: File::default() };
    if parser.cursor.eat("number_procs") {
        parser.file.process_count = Some(parser.process_number()?);
    }
    while !parser.cursor.at_end() {
        parser.declaration()?;
    }
    if parser.file.unsafes.is_empty() {
        return Err(parser.cursor.unexpected("an `unsafe` block"));
    }
    Ok(parser.file)
}

impl<'s> Parser<'s> {
    fn declaration(&mut self) -> Result<()> {
        let keyword = self.cursor.peek();
        match keyword.text {
            "type" => {
                self.cursor.advance();
                let (name, mut constructors) = (self.cursor.name()?, Vec::new());
                if self.cursor.eat("=") {
                    self.cursor.eat("|");
                    constructors = self.separated("|", |this| this.cursor.name())?;
                }
                self.file.types.push((name, constructors));
            }
            "var" | "const" | "array" => {
                self.cursor.advance();
                let (name, mut dimensions) = (self.cursor.name()?, 0);
                if keyword.text == "array" {
                    self.cursor.expect("[")?;
                    let indices = self.separated(",", |this| this.cursor.expect("proc"))?;
                    dimensions = few(indices)?.len();
                    self.cursor.expect("]")?;
                }
                self.cursor.expect(":")?;
                let (element, is_constant) = (self.cursor.name()?, keyword.text == "const");
                self.file.variables.push(Declaration { name, dimensions, element, is_constant });
            }
            "predicate" => {
                self.cursor.advance();
                let (name, parameters) = (self.cursor.name()?, self.arguments(|this| this.cursor.name())?);
                let body = self.braced()?;
                self.file.predicates.push(Predicate { name, parameters, body });
            }
            "init" if self.file.init.is_some() => return Err(keyword.error("a file has one `init`")),
            "init" => self.file.init = Some(self.block()?),
            "invariant" => self.block().map(|block| self.file.invariants.push(block))?,
            "unsafe" => self.block().map(|block| self.file.unsafes.push(block))?,
            "transition" => self.transition().map(|transition| self.file.transitions.push(transition))?,
            _ => return Err(self.cursor.unexpected("a declaration, such as `array` or `transition`")),
        }
        Ok(())
    }

    fn separated<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        tribunal_syntax::separated(self, |parser| parser.cursor.eat(separator), item)
    }

    fn arguments<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.cursor.expect("(")?;
        let items = if self.cursor.at(")") { Vec::new() } else { self.separated(",", item)? };
        self.cursor.expect(")").map(|_| items)
    }

    fn processes(&mut self) -> Result<Vec<Token<'s>>> {
        self.cursor.expect("(")?;
        let mut names = Vec::new();
        while !self.cursor.eat(")") {
            names.push(self.cursor.name()?);
        }
        few(names)
    }

    fn process_number(&mut self) -> Result<u32> {
        let (token, (number, _)) = (self.cursor.peek(), self.cursor.number(|_| false)?);
        let number = u32::try_from(number).ok().filter(|number| (1..=MAX_PROCESSES).contains(number));
        number.ok_or_else(|| token.error(format!("expected a number from 1 to {MAX_PROCESSES}")))
    }

    fn block(&mut self) -> Result<Block<'s>> {
        let keyword = self.cursor.advance();
        let processes = if self.cursor.at("(") { self.processes()? } else { Vec::new() };
        Ok(Block { keyword, processes, body: self.braced()? })
    }

    fn braced(&mut self) -> Result<Formula<'s>> {
        self.cursor.expect("{")?;
        let formula = self.formula()?;
        self.cursor.expect("}").map(|_| formula)
    }

    fn transition(&mut self) -> Result<Transition<'s>> {
        self.cursor.advance();
        let (name, processes) = (self.cursor.name()?, self.processes()?);
        let requires = if self.cursor.eat("requires") { self.braced()? } else { Formula::Apply(Op::And, Vec::new()) };
        let (mut lets, mut updates) = (Vec::new(), Vec::new());
        self.cursor.expect("{")?;
        while self.cursor.eat("let") {
            let name = self.cursor.name()?;
            self.cursor.expect("=")?;
            lets.push((name, self.term()?));
            self.cursor.expect("in")?;
        }
        while !self.cursor.eat("}") {
            updates.push(self.update()?);
            if !self.cursor.eat(";") && !self.cursor.at("}") {
                return Err(self.cursor.unexpected("`;` or `}`"));
            }
        }
        Ok(Transition { name, processes, requires, lets, updates })
    }

    fn update(&mut self) -> Result<Update<'s>> {
        let (name, indices) = (self.cursor.name()?, self.indices()?);
        self.cursor.expect(":=")?;
        if indices.is_empty() && (self.cursor.eat(".") || self.cursor.eat("?")) {
            return Ok(Update { name, indices, value: Assigned::Any });
        } else if !self.cursor.eat("case") {
            return Ok(Update { name, indices, value: Assigned::Term(self.term()?) });
        }
        let mut cases = Vec::new();
        loop {
            if !self.cursor.eat("|") {
                return Err(self.cursor.unexpected("a further case, the last being `| _ :`"));
            }
            let condition = if self.cursor.eat("_") { None } else { Some(self.formula()?) };
            self.cursor.expect(":")?;
            match (condition, self.term()?) {
                (Some(condition), value) => cases.push((condition, value)),
                (None, otherwise) => return Ok(Update { name, indices, value: Assigned::Cases(cases, otherwise) }),
            }
        }
    }

    fn formula(&mut self) -> Result<Formula<'s>> {
        self.cursor.enter()?;
        let conjunction = |this: &mut Self| Ok(Formula::Apply(Op::And, this.separated("&&", Self::operand)?));
        let mut formula = Formula::Apply(Op::Or, self.separated("||", |this| conjunction(this).map(lone))?);
        if self.cursor.eat("=>") {
            formula = Formula::Apply(Op::Or, vec![lone(formula).negated(), self.formula()?]);
        } else if self.cursor.eat("<=>") {
            formula = Formula::Apply(Op::Eq, vec![lone(formula), self.formula()?]);
        }
        self.cursor.leave();
        Ok(lone(formula))
    }

    /// A quantifier reaches as far right as it can, and the last part of an `if` as little.
    fn operand(&mut self) -> Result<Formula<'s>> {
        self.cursor.enter()?;
        let first = self.cursor.peek();
        let formula = if self.cursor.eat("not") {
            self.operand()?.negated()
        } else if self.cursor.eat("true") || self.cursor.eat("false") {
            Formula::Apply(if first.text == "true" { Op::And } else { Op::Or }, Vec::new())
        } else if self.cursor.eat("(") {
            let inner = self.formula()?;
            self.cursor.expect(")").map(|_| inner)?
        } else if self.cursor.eat("if") {
            let (condition, _, then) = (self.formula()?, self.cursor.expect("then")?, self.formula()?);
            self.cursor.expect("else")?;
            Formula::Apply(Op::Ite, vec![condition, then, self.operand()?])
        } else if ["forall", "exists", "forall_other", "exists_other"].iter().any(|word| self.cursor.eat(word)) {
            let (processes, _) = (few(self.separated("<>", |this| this.cursor.name())?)?, self.cursor.expect(".")?);
            let (body, are_others) = (self.formula()?, first.text.ends_with("other"));
            let forall = |body| Formula::Forall { processes, are_others, body: Box::new(body) };
            if first.text.starts_with("forall") { forall(body) } else { forall(body.negated()).negated() }
        } else if self.cursor.at_name() && self.cursor.peek_second().text == "(" {
            Formula::Call(self.cursor.advance(), self.arguments(Self::term)?)
        } else {
            let left = self.term()?;
            if !["=", "<>", "<", "<=", ">", ">="].contains(&self.cursor.peek().text) {
                return Err(self.cursor.unexpected("a comparison"));
            }
            Formula::Compare(self.cursor.advance(), left, self.term()?)
        };
        self.cursor.leave();
        Ok(formula)
    }

    fn term(&mut self) -> Result<Term<'s>> {
        let (mut parts, mut token) = (vec![self.product()?], self.cursor.peek());
        while self.cursor.at("+") || self.cursor.at("-") {
            token = self.cursor.peek();
            self.cursor.eat("+");
            parts.push(self.product()?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Term { token, kind: TermKind::Apply(Op::Add, parts) } })
    }

    fn product(&mut self) -> Result<Term<'s>> {
        let sign = self.cursor.at("-").then(|| self.cursor.advance());
        let mut term = self.atom()?;
        if self.cursor.at("*") {
            term = Term { token: self.cursor.advance(), kind: TermKind::Apply(Op::Mul, vec![term, self.atom()?]) };
        }
        Ok(sign.into_iter().fold(term, |term, token| Term { token, kind: TermKind::Apply(Op::Neg, vec![term]) }))
    }

    fn atom(&mut self) -> Result<Term<'s>> {
        let token = self.cursor.peek();
        let kind = if token.kind == TokenKind::Number {
            TermKind::Number(self.number()?)
        } else if self.cursor.eat("#") {
            TermKind::Process(self.process_number()? - 1)
        } else {
            self.cursor.name()?;
            TermKind::Name(self.indices()?)
        };
        Ok(Term { token, kind })
    }

    fn indices(&mut self) -> Result<Vec<Term<'s>>> {
        if !self.cursor.eat("[") {
            return Ok(Vec::new());
        }
        self.cursor.enter()?;
        let indices = self.separated(",", Self::atom)?;
        self.cursor.leave();
        self.cursor.expect("]").map(|_| indices)
    }

    /// A real has a point directly after its digits, and perhaps more digits directly after that.
    fn number(&mut self) -> Result<Value> {
        let follows = |cursor: &Cursor| cursor.peek().start == cursor.end();
        let (whole, _) = self.cursor.number(|_| false)?;
        if !(follows(&self.cursor) && self.cursor.eat(".")) {
            return Ok(Value::Int(whole));
        }
        let (digits, mut fraction, mut scale) = (self.cursor.peek(), IBig::ZERO, UBig::ONE);
        if follows(&self.cursor) && digits.kind == TokenKind::Number {
            if !digits.text.bytes().all(|digit| digit.is_ascii_digit()) {
                return Err(self.cursor.unexpected("digits"));
            }
            (fraction, scale) = (self.cursor.number(|_| false)?.0, UBig::from(10u8).pow(digits.text.len()));
        }
        Ok(Value::Real(RBig::from(whole) + RBig::from_parts(fraction, scale)))
    }
}

fn few(names: Vec<Token>) -> Result<Vec<Token>> {
    match names.get(MAX_NAMED) {
        Some(extra) => Err(extra.error(format!("at most {MAX_NAMED} processes can be named together"))),
        None => Ok(names),
    }
}

/// A conjunction or a disjunction of one is that one.
fn lone(formula: Formula) -> Formula {
    match formula {
        Formula::Apply(Op::And | Op::Or, mut parts) if parts.len() == 1 => parts.remove(0),
        other => other,
    }
}
