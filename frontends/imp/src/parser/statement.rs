//! Statements and blocks.

use tribunal_syntax::TokenKind;

use super::Parser;
use crate::Result;
use crate::ast::{Arm, Call, Expr, Loop, Place, Selector, Statement, StatementKind};

impl<'s> Parser<'s> {
    pub(super) fn block(&mut self) -> Result<Vec<Statement<'s>>> {
        self.cursor.enter()?;
        self.cursor.expect("{")?;
        self.blocks += 1;
        let mut statements = Vec::new();
        while !self.cursor.eat("}") {
            statements.push(self.statement()?);
        }
        self.blocks -= 1;
        self.cursor.leave();
        Ok(statements)
    }

    pub(super) fn statement(&mut self) -> Result<Statement<'s>> {
        let labels = std::iter::from_fn(|| self.label()).collect();
        self.start = self.cursor.clone();
        let (first, second) = (self.cursor.peek(), self.cursor.peek_second().text);
        let kind = match first.text {
            "loop" if second == "{" || second == "select" => self.endless_loop(),
            "select" if second == "{" => self.select(),
            "{" => self.block().map(StatementKind::Block),
            "atomic" => self.after("atomic", Self::block).map(|body| StatementKind::Atomic(body.unwrap_or_default())),
            "if" => self.conditional(),
            "while" => self.repetition(Self::expression).map(StatementKind::While),
            "for" => self.repetition(Self::binder).map(StatementKind::For),
            _ => self.simple_statement(),
        }?;
        Ok(Statement { labels, extent: first.start..self.cursor.end(), kind })
    }

    fn simple_statement(&mut self) -> Result<StatementKind<'s>> {
        let first = self.cursor.peek();
        let kind = match first.text {
            "var" => return Ok(StatementKind::Var(Box::new(self.declaration()?))),
            "const" | "proc" | "invariant" => {
                return Err(first.error(format!("`{}` belongs at the top level, with no label", first.text)));
            }
            "type" | "enum" | "record" | "import" if self.at_definition() => {
                return Err(first.error(format!("`{}` belongs at the top level, with no label", first.text)));
            }
            "break" | "continue" if self.loops == 0 => {
                return Err(first.error(format!("`{}` is outside any loop", first.text)));
            }
            _ if self.cursor.eat("break") => StatementKind::Break,
            _ if self.cursor.eat("continue") => StatementKind::Continue,
            _ if self.cursor.eat("skip") => StatementKind::Skip,
            _ if self.cursor.eat("assert") => StatementKind::Assert(self.expression()?),
            _ if self.cursor.eat("assume") => StatementKind::Assume(self.expression()?),
            _ if self.cursor.eat("await") => StatementKind::Await(self.expression()?),
            _ if self.cursor.eat("spawn") => StatementKind::Spawn(Box::new(self.call()?)),
            _ if self.cursor.eat("return") => {
                StatementKind::Return((!self.cursor.at(";")).then(|| self.expression()).transpose()?)
            }
            _ if self.cursor.eat("havoc") => StatementKind::Havoc(self.several(Self::place)?),
            _ if let Some(threads) = self.threads()? => StatementKind::Thread(Box::new(threads)),
            _ if let Some(guard) = self.choose()? => StatementKind::Choose(Box::new(guard)),
            _ if let Some(transfer) = self.transfer()? => StatementKind::Transfer(Box::new(transfer)),
            _ if !self.cursor.at_name() => return Err(self.cursor.unexpected("a statement")),
            _ if self.cursor.peek_second().text == "(" => StatementKind::Call(Box::new(self.call()?)),
            _ => {
                let place = self.place()?;
                self.cursor.expect(":=")?;
                StatementKind::Assign(Box::new((place, self.expression()?)))
            }
        };
        self.cursor.expect(";")?;
        Ok(kind)
    }

    fn at_definition(&self) -> bool {
        matches!(self.cursor.peek_second().kind, TokenKind::Word | TokenKind::Quoted)
    }

    fn endless_loop(&mut self) -> Result<StatementKind<'s>> {
        self.cursor.advance();
        if self.cursor.at("select") && self.cursor.peek_second().text != "{" {
            self.cursor.advance();
            return Err(self.cursor.unexpected("`{`"));
        }
        self.loops += 1;
        let body = if self.cursor.at("{") { self.block()? } else { vec![self.statement()?] };
        self.loops -= 1;
        Ok(StatementKind::Loop(body))
    }

    fn conditional(&mut self) -> Result<StatementKind<'s>> {
        let mut arms = Vec::new();
        loop {
            let start = self.cursor.advance().start;
            let condition = self.expression()?;
            arms.push(Arm { header: start..self.cursor.end(), condition, body: self.block()? });
            if !self.cursor.eat("else") {
                return Ok(StatementKind::If(arms, Vec::new()));
            }
            if !self.cursor.at("if") {
                return Ok(StatementKind::If(arms, self.block()?));
            }
        }
    }

    fn repetition<C>(&mut self, control: fn(&mut Self) -> Result<C>) -> Result<Box<Loop<'s, C>>> {
        let start = self.cursor.advance().start;
        let control = control(self)?;
        let header = start..self.cursor.end();
        let ([invariants], decreases) = self.clauses(["invariant"])?;
        let mut repetition = Box::new(Loop { header, control, invariants, decreases, body: Vec::new() });
        self.loops += 1;
        repetition.body = self.block()?;
        self.loops -= 1;
        Ok(repetition)
    }

    /// Any number of clauses for each keyword and at most one `decreases`, in any order.
    pub(super) fn clauses<const N: usize>(
        &mut self,
        keywords: [&str; N],
    ) -> Result<([Vec<Expr<'s>>; N], Vec<Expr<'s>>)> {
        let (mut lists, mut measures) = (keywords.map(|_| Vec::new()), Vec::new());
        loop {
            let token = self.cursor.peek();
            if let Some(kind) = keywords.iter().position(|keyword| self.cursor.eat(keyword)) {
                lists[kind].push(self.expression()?);
            } else if !self.cursor.eat("decreases") {
                return Ok((lists, measures));
            } else if !measures.is_empty() {
                return Err(token.error("there is already a `decreases` here"));
            } else {
                while measures.is_empty() || self.cursor.eat(",") {
                    measures.push(self.expression()?);
                }
            }
            self.cursor.eat(";");
        }
    }

    pub(super) fn call(&mut self) -> Result<Call<'s>> {
        let name = self.cursor.name()?;
        self.calls.push(name);
        self.cursor.expect("(")?;
        Ok(Call { name, arguments: self.list(")", Self::expression)? })
    }

    pub(super) fn place(&mut self) -> Result<Place<'s>> {
        let (name, mut selectors) = (self.cursor.name()?, Vec::new());
        loop {
            selectors.push(match () {
                _ if self.cursor.eat("[") => Selector::Index(self.closed("]")?),
                _ if self.cursor.eat(".") => Selector::Field(self.word()?),
                _ => return Ok(Place { name, extent: name.start..self.cursor.end(), selectors }),
            });
        }
    }
}
