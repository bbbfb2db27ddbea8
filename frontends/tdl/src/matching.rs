//! The variables of one pattern or rewriting rule, and the conditions on them.

use rustc_hash::FxHashMap;
use tribunal_ir::symbolic::shapes::as_term;
use tribunal_ir::{LocationId, Op, Scope, TermId};
use tribunal_syntax::Token;

use crate::Result;
use crate::builder::{Builder, WILDCARD};
use crate::syntax::{Comparison, Relation};

#[derive(Default)]
pub struct Matching<'s> {
    values: FxHashMap<&'s str, TermId>,
    conditions: Vec<TermId>,
}

impl<'s> Matching<'s> {
    pub fn value(&self, builder: &Builder, token: Token) -> Option<TermId> {
        builder.constant(token).or_else(|| self.values.get(token.text).copied())
    }

    /// The same variables, with no conditions yet.
    pub fn inner(&self) -> Matching<'s> {
        Matching { values: self.values.clone(), conditions: Vec::new() }
    }

    pub fn define(&mut self, variable: Token<'s>, value: TermId) {
        if variable.text != WILDCARD {
            self.values.insert(variable.text, value);
        }
    }

    /// Matches arguments with the locals of a thread at `location`.
    pub fn bind<'b: 's>(
        &mut self,
        builder: &mut Builder<'b>,
        arguments: &[Token<'s>],
        scope: Scope,
        location: LocationId,
    ) {
        for (slot, argument) in arguments.iter().enumerate() {
            let var = builder.model.procedure_at(location).locals[slot];
            let local = builder.model.terms.read(scope, var);
            let pattern = self.pattern(builder, *argument, local);
            self.conditions
                .extend((pattern != local).then(|| Relation::Equal.term(&mut builder.model.terms, pattern, local)));
        }
    }

    /// What `value` must be, to match the operand. A new variable stands for its part of that.
    fn pattern<'b: 's>(&mut self, builder: &mut Builder<'b>, operand: Token<'s>, value: TermId) -> TermId {
        let Some((symbol, parts)) = builder.compound(operand).cloned() else {
            return self.value(builder, operand).unwrap_or_else(|| {
                self.define(operand, value);
                value
            });
        };
        let whole = as_term(&mut builder.model.terms, value);
        let arguments = parts.into_iter().zip([Op::First, Op::Second]).map(|(part, selector)| {
            let selected = builder.model.terms.apply(selector, &[whole]);
            let argument = self.pattern(builder, part, selected);
            as_term(&mut builder.model.terms, argument)
        });
        let arguments = Vec::from_iter(arguments);
        builder.model.terms.apply(Op::Node(symbol.into()), &arguments)
    }

    /// The operand's value. A variable that has none gets one from `loose`.
    pub fn build<'b: 's>(
        &mut self,
        builder: &mut Builder<'b>,
        operand: Token<'s>,
        loose: &mut impl FnMut(&mut Builder, Token<'s>) -> Result<TermId>,
    ) -> Result<TermId> {
        let Some((symbol, parts)) = builder.compound(operand).cloned() else {
            let value = self.value(builder, operand).map_or_else(|| loose(builder, operand), Ok)?;
            self.define(operand, value);
            return Ok(value);
        };
        let mut arguments = Vec::new();
        for part in parts {
            let argument = self.build(builder, part, loose)?;
            arguments.push(as_term(&mut builder.model.terms, argument));
        }
        Ok(builder.model.terms.apply(Op::Node(symbol.into()), &arguments))
    }

    /// Adds comparisons. A variable that no equation ties to a value gets one from `loose`.
    pub fn constrain<'b: 's>(
        &mut self,
        builder: &mut Builder<'b>,
        constraint: &[Comparison<'s>],
        mut loose: impl FnMut(&mut Builder, Token<'s>) -> Result<TermId>,
    ) -> Result<()> {
        let operands = || constraint.iter().flat_map(|comparison| [comparison.left, comparison.right]);
        let has_wildcard = |it: &Token| {
            it.text
                .split(|letter: char| "(),<>".contains(letter) || letter.is_whitespace())
                .any(|word| word == WILDCARD)
        };
        if let Some(wildcard) = operands().find(has_wildcard) {
            return Err(wildcard.error("`_` cannot be compared"));
        }
        for Comparison { left, right, .. } in constraint.iter().filter(|it| it.relation == Relation::Equal) {
            for (known, operand) in [(left, right), (right, left)] {
                if let Some(value) = self.value(builder, *known).filter(|_| builder.compound(*operand).is_some()) {
                    let pattern = self.pattern(builder, *operand, value);
                    self.values.entry(operand.text).or_insert(pattern);
                }
            }
        }
        for operand in Vec::from_iter(operands().filter(|it| builder.compound(*it).is_some())) {
            if self.value(builder, operand).is_none() {
                let value = self.build(builder, operand, &mut loose)?;
                self.define(operand, value);
            }
        }
        let mut equals: FxHashMap<&str, Vec<Token>> = FxHashMap::default();
        for &Comparison { left, right, .. } in constraint.iter().filter(|it| it.relation == Relation::Equal) {
            equals.entry(left.text).or_default().push(right);
            equals.entry(right.text).or_default().push(left);
        }
        let (known, unknown): (Vec<_>, Vec<_>) = operands().partition(|it| self.value(builder, *it).is_some());
        for source in known.into_iter().chain(unknown) {
            let value = self.value(builder, source).map_or_else(|| loose(builder, source), Ok)?;
            let mut pending = vec![source];
            while let Some(operand) = pending.pop() {
                if operand == source || self.value(builder, operand).is_none() {
                    self.define(operand, value);
                    pending.extend(equals.remove(operand.text).unwrap_or_default());
                }
            }
        }
        for &Comparison { left, relation, right } in constraint {
            let [left, right] = [left, right].map(|side| self.value(builder, side).expect("each has a value now"));
            self.conditions.push(relation.term(&mut builder.model.terms, left, right));
        }
        Ok(())
    }

    /// For constraints that can speak only of their atoms.
    pub fn refuse_loose(_: &mut Builder, variable: Token) -> Result<TermId> {
        Err(variable.error(format!("`{}` is neither a constant nor an argument on this line", variable.text)))
    }

    pub fn condition(self, builder: &mut Builder) -> TermId {
        builder.model.terms.and(self.conditions)
    }
}
