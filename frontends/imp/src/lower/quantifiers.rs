//! `forall`, `exists`, and arrays that are given cell by cell.

use std::mem;

use tribunal_ir::{MAX_QUANTIFIER_DEPTH, Op, Rewriter, TermId, Terms, VarId};
use tribunal_syntax::{Diagnostic, Interval, Number, Token};

use super::Builder;
use super::expression::Hint;
use super::names::Binding;
use super::step::{Cause, Mode};
use crate::Result;
use crate::ast::{Binder, Domain, Expr, Extent};
use crate::types::{Type, Typed};

/// A quantifier over constant bounds is written out if that takes at most this many terms.
const UNROLL_LIMIT: i128 = 4096;

impl<'a> Builder<'a> {
    pub(super) fn quantifier(&mut self, universal: bool, binder: &'a Binder<'a>, body: &'a Expr<'a>) -> Result<Typed> {
        if let Domain::Span(span) = &binder.domain {
            return self
                .over_span((universal, body.is_implication()), binder.name, span, |this, _| this.condition(body));
        }
        let (pool, mut premises) = (self.pool(binder)?, Vec::new());
        let cases = self.each(binder, &pool, |this, instance| {
            let holds = this.purely(|this| this.under(instance.present, |this| this.condition(body)))?;
            let terms = &mut this.model.terms;
            premises.extend(this.step.premise.map(|premise| terms.and([instance.present, premise])));
            Ok(if universal { terms.implies(instance.present, holds) } else { terms.and([instance.present, holds]) })
        })?;
        let terms = &mut self.model.terms;
        if self.step.premise.is_some() && universal && body.is_implication() {
            self.step.premise = Some(terms.or(premises));
        }
        Ok(Typed::bool(if universal { terms.and(cases) } else { terms.or(cases) }))
    }

    /// A chosen array, whose cells in the span have their values.
    pub(super) fn tabulated(
        &mut self,
        cell: &'a Expr<'a>,
        binder: &'a Binder<'a>,
        hint: Hint,
        at: &Extent,
    ) -> Result<Typed> {
        let Domain::Span(span) = &binder.domain else {
            return Err(binder.name.error("this needs a span, such as `0..n`"));
        };
        let (mode, mut array) = (self.step.mode, None);
        let is_filled = self.over_span((true, false), binder.name, span, |this, index| {
            let cell = this.value(cell, hint)?;
            if !matches!(cell.ty, Type::Bool | Type::Int | Type::Range(..) | Type::Word(_)) {
                return Err(Diagnostic::at(at.clone(), "the cells of such an array are numbers or truth values"));
            }
            this.step.mode = mode;
            let chosen = array.insert(this.choose("*", Type::Array(cell.ty.widened().into(), None), at)?).term;
            let own = this.model.terms.select(chosen, index);
            Ok(this.model.terms.equal(own, cell.term))
        })?;
        self.demand(is_filled.term);
        Ok(array.expect("the cell was evaluated"))
    }

    /// One bound variable stands for the whole span, which may have any ends.
    fn over_span(
        &mut self,
        (universal, is_implication): (bool, bool),
        name: Token<'a>,
        span: &'a [Expr<'a>; 2],
        body: impl FnOnce(&mut Self, TermId) -> Result<TermId>,
    ) -> Result<Typed> {
        let extent = &name.range();
        if self.step.quantifiers >= MAX_QUANTIFIER_DEPTH {
            return Err(name.error(format!("quantifiers nest at most {MAX_QUANTIFIER_DEPTH} deep")));
        }
        let (from, to) = self.ends(span)?;
        let ends = [self.integer(&from, extent)?, self.integer(&to, extent)?];
        let var = self.add_variable(name.text, &Type::Int, extent)?;
        let bounds = Interval::new(ends[0].bounds.lo(), (ends[1].bounds.hi() - 1).max(ends[0].bounds.lo()));
        let counter = Number { term: self.model.terms.var(var), bounds };
        let counter = self.cast(counter.into(), &from.ty.widened(), extent)?;

        let (depth, mark, step) = (self.scopes.depth(), self.step.mark(), &mut self.step);
        let outer = (step.mode, step.live, step.going, mem::take(&mut step.failures));
        (step.mode, step.live, step.going) = (Mode::Pure, Terms::TRUE, Terms::TRUE);
        step.quantifiers += 1;
        self.scopes.bind(name.text, Binding::Value(counter));
        let index = self.model.terms.var(var);
        let holds = body(self, index)?;
        self.scopes.close(depth);
        let step = &mut self.step;
        let (defined, error) = (step.going, step.first_error());
        let failures = mem::take(&mut step.failures);
        (step.mode, step.live, step.going, step.failures) = outer;
        step.quantifiers -= 1;
        step.rewind(mark);

        for ((_, cause), cases) in failures.into_iter().filter(|((_, it), _)| matches!(it, Cause::Requires { .. })) {
            let broken = self.model.terms.or(cases);
            let never_broken = self.for_none(var, ends, broken);
            self.note_failure(never_broken, cause);
        }
        if let Some(premise) = self.step.premise.filter(|_| universal && is_implication) {
            let never = self.for_none(var, ends, premise);
            self.step.premise = Some(self.model.terms.not(never));
        }
        if let Some(what) = error {
            let always_defined = self.for_all(var, ends, defined);
            self.check(always_defined, Cause::Error(what));
        }
        let flip = |terms: &mut Terms, term| if universal { term } else { terms.not(term) };
        let body = flip(&mut self.model.terms, holds);
        let all = self.for_all(var, ends, body);
        Ok(Typed::bool(flip(&mut self.model.terms, all)))
    }

    fn for_none(&mut self, var: VarId, ends: [Number; 2], body: TermId) -> TermId {
        let negated = self.model.terms.not(body);
        self.for_all(var, ends, negated)
    }

    fn for_all(&mut self, var: VarId, [from, to]: [Number; 2], body: TermId) -> TermId {
        let terms = &mut self.model.terms;
        match from.bounds.only().zip(to.bounds.only()) {
            Some((from, to)) if (to - from).saturating_mul(terms.subterms([body]).len() as i128) <= UNROLL_LIMIT => {
                let counter = terms.var(var);
                let instances =
                    (from..to).map(|n| Rewriter::from_iter([(counter, terms.int(n))]).substitute(terms, body));
                let instances: Vec<TermId> = instances.collect();
                terms.and(instances)
            }
            _ => terms.apply(Op::ForallIn(var), &[from.term, to.term, body]),
        }
    }
}
