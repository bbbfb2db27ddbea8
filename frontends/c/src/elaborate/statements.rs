//! Statements, as labels and jumps.

use lang_c::ast::{self, BlockItem, Expression, ForInitializer, ForStatement, Statement, SwitchStatement};
use lang_c::span::Node;

use super::{Elaborator, extent_of, fault};
use crate::code::{Instruction, Label};
use crate::expr::{Expr, Operator};
use crate::types::Type;
use crate::{Extent, Result};

pub struct Switch {
    value: Expr,
    /// Each with its test.
    cases: Vec<(Expr, Label, Extent)>,
    default: Option<Label>,
}

impl<'a> Elaborator<'a> {
    pub(super) fn statement(&mut self, statement: &'a Node<Statement>) -> Result<()> {
        self.frame.extent = extent_of(statement);
        self.nested(statement, |this| this.own_statement(statement))
    }

    fn own_statement(&mut self, statement: &'a Node<Statement>) -> Result<()> {
        match &statement.node {
            Statement::Compound(items) => self.scoped(|this| this.block(items))?,
            Statement::Expression(expression) => expression.iter().try_for_each(|it| self.effects(it))?,
            Statement::Labeled(labelled) => {
                self.place_label(&labelled.node.label)?;
                self.statement(&labelled.node.statement)?;
            }
            Statement::If(it) => {
                let [then, otherwise, end] = [self.label(), self.label(), self.label()];
                self.test(&it.node.condition, [then, otherwise])?;
                self.emit(Instruction::Label(then));
                self.statement(&it.node.then_statement)?;
                self.emit(Instruction::Jump(end));
                self.emit(Instruction::Label(otherwise));
                it.node.else_statement.iter().try_for_each(|otherwise| self.statement(otherwise))?;
                self.emit(Instruction::Label(end));
            }
            Statement::While(it) => self.repeat(Some(&it.node.expression), &it.node.statement, None, false)?,
            Statement::DoWhile(it) => self.repeat(Some(&it.node.expression), &it.node.statement, None, true)?,
            Statement::For(it) => self.scoped(|this| this.count(&it.node))?,
            Statement::Switch(it) => self.switch(&it.node)?,
            Statement::Goto(name) => {
                let label = self.named_label(&name.node.name, extent_of(name));
                self.emit(Instruction::Jump(label));
            }
            Statement::Continue | Statement::Break => {
                let targets =
                    if statement.node == Statement::Break { &self.frame.breaks } else { &self.frame.continues };
                let target = *targets.last().ok_or_else(|| fault(statement, "this is in no loop"))?;
                self.emit(Instruction::Jump(target));
            }
            Statement::Return(value) => {
                match (value, self.frame.result.clone()) {
                    (Some(value), Some(result)) => {
                        let value = self.value_as(value, &result.ty)?;
                        self.store(result, value);
                    }
                    _ => value.iter().try_for_each(|it| self.effects(it))?,
                }
                self.emit(Instruction::Jump(self.frame.end));
            }
            Statement::Asm(_) => _ = self.cut("assembly", Type::Void),
        }
        Ok(())
    }

    pub(super) fn block(&mut self, items: &'a [Node<BlockItem>]) -> Result<()> {
        items.iter().try_for_each(|item| match &item.node {
            BlockItem::Declaration(declaration) => self.declaration(declaration),
            BlockItem::Statement(statement) => self.statement(statement),
            BlockItem::StaticAssert(_) => Ok(()),
        })
    }

    /// A condition is a step of its own.
    fn test(&mut self, condition: &'a Node<Expression>, targets: [Label; 2]) -> Result<()> {
        self.frame.extent = extent_of(condition);
        let value = self.condition(condition)?;
        self.emit(Instruction::Branch(value, targets));
        Ok(())
    }

    fn count(&mut self, it: &'a ForStatement) -> Result<()> {
        self.frame.extent = extent_of(&it.initializer);
        match &it.initializer.node {
            ForInitializer::Expression(first) => self.effects(first)?,
            ForInitializer::Declaration(declaration) => self.declaration(declaration)?,
            ForInitializer::Empty | ForInitializer::StaticAssert(_) => {}
        }
        self.repeat(it.condition.as_deref(), &it.statement, it.step.as_deref(), false)
    }

    fn repeat(
        &mut self,
        condition: Option<&'a Node<Expression>>,
        body: &'a Node<Statement>,
        step: Option<&'a Node<Expression>>,
        starts_in_body: bool,
    ) -> Result<()> {
        let [head, inside, next, end] = [self.label(), self.label(), self.label(), self.label()];
        self.frame.breaks.push(end);
        self.frame.continues.push(next);
        self.emit(Instruction::Jump(if starts_in_body { inside } else { head }));
        self.emit(Instruction::Label(head));
        condition.map_or(Ok(()), |condition| self.test(condition, [inside, end]))?;
        self.emit(Instruction::Label(inside));
        self.statement(body)?;
        self.emit(Instruction::Label(next));
        if let Some(step) = step {
            self.frame.extent = extent_of(step);
            self.effects(step)?;
        }
        self.emit(Instruction::Jump(head));
        self.emit(Instruction::Label(end));
        self.frame.breaks.pop();
        self.frame.continues.pop();
        Ok(())
    }

    fn switch(&mut self, SwitchStatement { expression, statement }: &'a SwitchStatement) -> Result<()> {
        (self.frame.extent, self.frame.has_jumps) = (extent_of(expression), true);
        let value = self.value(expression)?;
        let promoted = value.ty.integer().map_or(Type::INT, |ty| Type::Integer(ty.promoted()));
        let (value, [dispatch, end]) = (self.convert(value, &promoted, expression)?, [self.label(), self.label()]);
        self.discard(value.clone());
        self.emit(Instruction::Jump(dispatch));
        self.frame.breaks.push(end);
        self.frame.switches.push(Switch { value, cases: Vec::new(), default: None });
        self.statement(statement)?;
        self.emit(Instruction::Jump(end));
        self.frame.breaks.pop();
        let (Switch { cases, default, .. }, mut next) = (self.frame.switches.pop().expect("it was pushed"), dispatch);
        for (test, case, extent) in cases {
            self.frame.extent = extent;
            self.emit(Instruction::Label(next));
            next = self.label();
            self.emit(Instruction::Branch(test, [case, next]));
        }
        self.emit(Instruction::Label(next));
        self.emit(Instruction::Jump(default.unwrap_or(end)));
        self.emit(Instruction::Label(end));
        Ok(())
    }

    fn named_label(&mut self, name: &str, extent: Extent) -> Label {
        let new = self.label();
        self.frame.has_jumps = true;
        self.frame.named.entry(name.into()).or_insert((new, Some(extent))).0
    }

    fn place_label(&mut self, written: &'a Node<ast::Label>) -> Result<()> {
        let (label, stray) = (self.label(), || fault(written, "this is in no `switch`"));
        let (low, high) = match &written.node {
            ast::Label::Identifier(name) => {
                let label = self.named_label(&name.node.name, extent_of(name));
                let unplaced = self.frame.named.insert(name.node.name.clone(), (label, None)).and_then(|it| it.1);
                self.emit(Instruction::Label(label));
                return unplaced.map(drop).ok_or_else(|| fault(name, "there is such a label already"));
            }
            ast::Label::Default => {
                self.frame.switches.last_mut().ok_or_else(stray)?.default = Some(label);
                self.emit(Instruction::Label(label));
                return Ok(());
            }
            ast::Label::Case(value) => (self.constant(value)?, None),
            ast::Label::CaseRange(range) => (self.constant(&range.node.low)?, Some(self.constant(&range.node.high)?)),
        };
        let Switch { value, cases, .. } = self.frame.switches.last_mut().ok_or_else(stray)?;
        let constant = |number| Expr::constant(value.ty.integer().expect("it was promoted"), number);
        let test = match high {
            None => Expr::binary(Operator::Equal, value.clone(), constant(low)),
            Some(high) => {
                let is_above = Expr::binary(Operator::Less, constant(high), value.clone());
                Expr::choose(
                    Expr::binary(Operator::Less, value.clone(), constant(low)),
                    Expr::int(0),
                    is_above.negated(),
                )
            }
        };
        cases.push((test, label, extent_of(written)));
        self.emit(Instruction::Label(label));
        Ok(())
    }
}
