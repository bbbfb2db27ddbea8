//! Loops whose rounds are steps.

use tribunal_ir::{LocationId, Op, Terms};
use tribunal_syntax::{Interval, Number};

use super::Builder;
use super::control::Target;
use super::domains::Pool;
use super::names::{Binding, Slot, Storage};
use crate::Result;
use crate::ast::{Binary, Binder, Domain, Expr, Extent, Loop, Statement};
use crate::types::{Type, Typed};

impl<'a> Builder<'a> {
    pub(super) fn while_loop(&mut self, it: &'a Loop<'a, Expr<'a>>, head: LocationId, next: Target) -> Result<()> {
        let again = self.target(head);
        let body = self.entrance(&it.body, again);
        self.add_hints(head, &it.invariants, &it.decreases)?;
        self.begin(head, &it.header);
        let condition = self.condition(&it.control)?;
        self.branch(condition, body, next)?;
        self.loop_body(&it.body, body, again, next)
    }

    /// It has no test, and so no step of its own.
    pub(super) fn endless_loop(&mut self, body: &'a [Statement<'a>], head: LocationId, next: Target) -> Result<()> {
        let again = self.target(head);
        if body.is_empty() { self.finish(again) } else { self.loop_body(body, again, again, next) }
    }

    fn loop_body(&mut self, body: &'a [Statement<'a>], entrance: Target, again: Target, exit: Target) -> Result<()> {
        self.frame.loops.push((again, exit));
        self.block_from(body, entrance, again)?;
        self.frame.loops.pop();
        Ok(())
    }

    pub(super) fn for_loop(&mut self, it: &'a Loop<'a, Binder<'a>>, next: Target) -> Result<()> {
        let (binder, header) = (&it.control, &it.header);
        self.begin(self.step.at, header);
        let places = |this: &mut Self| ["test", "count"].map(|kind| this.add_location(kind, header));
        if let Domain::Span(span) = &binder.domain {
            let (places, ends) = (places(self), self.ends(span)?);
            return self.counting_loop(it, places, ends, next);
        }
        match self.pool(binder)? {
            Pool::All(Type::Range(lo, hi)) => {
                let [from, to] =
                    [lo.into(), i128::from(hi) + 1].map(|end| Number::constant(&mut self.model.terms, end));
                let places = places(self);
                self.counting_loop(it, places, (from.into(), to.into()), next)
            }
            Pool::All(ty) => self.full_set(ty, &binder.extent).and_then(|set| self.draining_loop(it, set, next)),
            Pool::Set(collection) | Pool::Messages(collection) => self.draining_loop(it, collection, next),
            _ => unreachable!("spans are dealt with, and the others need a guard or a property"),
        }
    }

    /// The steps are: copy the set or the channel, then by turns take the first value from the copy and run the body.
    fn draining_loop(&mut self, it: &'a Loop<'a, Binder<'a>>, set: Typed, next: Target) -> Result<()> {
        let (name, header, depth) = (it.control.name, &it.header, self.scopes.depth());
        let head = self.add_location("test", header);
        let rest = self.add_slot("(rest)", set.ty.clone(), Storage::Local, header)?;
        let current = self.add_slot(name.text, set.ty.children()[0].clone(), Storage::Local, &name.range())?;
        self.model.legend.hidden.extend(rest.vars());
        self.write(&rest, set);
        self.scopes.bind("(rest)", Binding::Variable(rest.clone()));
        self.scopes.bind(name.text, Binding::Counter(current.clone(), Interval::ALL));
        let again = self.target(head);
        self.finish(again)?;

        let body = self.entrance(&it.body, again);
        self.begin(head, header);
        let set = self.read(&rest, header)?;
        let (more, first) = self.first_of(&set, header)?;
        let smaller = match set.ty {
            Type::Set(_) => self.with_element(&set, &first, false, header)?,
            _ => {
                let front = Number::constant(&mut self.model.terms, 0);
                self.without_message(&set, front, header)?
            }
        };
        // Where there is no more, the way out resets both.
        self.write(&rest, smaller);
        self.write(&current, first);
        self.branch(more, body, next)?;
        self.add_hints(head, &it.invariants, &it.decreases)?;
        self.loop_body(&it.body, body, again, next)?;
        self.scopes.close(depth);
        Ok(())
    }

    /// The steps are: evaluate both ends, then by turns test, run the body and count.
    fn counting_loop(
        &mut self,
        it: &'a Loop<'a, Binder<'a>>,
        [head, count]: [LocationId; 2],
        (from, to): (Typed, Typed),
        next: Target,
    ) -> Result<()> {
        let (name, header, depth) = (it.control.name, &it.header, self.scopes.depth());
        let reach = Interval::new(from.bounds.lo(), from.bounds.hi().max(to.bounds.hi()));
        let inside = Interval::new(reach.lo(), (to.bounds.hi() - 1).max(reach.lo()));
        let ty = from.clone().with_bounds(reach).tightest_type();
        let counter = self.add_slot(name.text, ty, Storage::Local, &name.range())?;
        self.write(&counter, from.clone());
        let limit = self.loop_limit(to, header)?;
        self.scopes.bind(name.text, Binding::Counter(counter.clone(), reach));
        self.finish(self.target(head))?;

        let (test, again) = (self.target(head), self.target(count));
        let body = self.entrance(&it.body, again);
        self.begin(head, header);
        let current = self.read(&counter, header)?;
        let more = self.binary(Binary::Less, current.clone(), limit.clone(), header)?;
        self.branch(more.term, body, next)?;
        self.add_counting_hints(head, [from, current.clone(), limit], header)?;
        self.add_hints(head, &it.invariants, &it.decreases)?;

        self.begin(count, header);
        self.step.label = Some(format!("next {}", name.text));
        let one = self.literal(1.into(), counter.ty.word(), header)?;
        let successor = self.binary(Binary::Add, current, one, header)?;
        self.write(&counter, successor);
        self.finish(test)?;

        // A second name for the counter, with its bounds in the body. The first one resets it.
        self.scopes.bind(name.text, Binding::Counter(Slot { storage: Storage::Scratch, ..counter }, inside));
        self.loop_body(&it.body, body, again, next)?;
        self.scopes.close(depth);
        Ok(())
    }

    /// The upper end as it was when the loop began.
    fn loop_limit(&mut self, to: Typed, header: &Extent) -> Result<Typed> {
        if self.is_closed(&to) {
            return Ok(to);
        }
        let slot = self.add_slot("(limit)", to.tightest_type(), Storage::Local, header)?;
        let limit = Typed::new(self.model.terms.local(slot.var), slot.ty.clone());
        self.write(&slot, to);
        self.scopes.bind("(limit)", Binding::Variable(slot));
        Ok(limit)
    }

    /// What is true of every `for`, so that nobody has to write it.
    fn add_counting_hints(&mut self, head: LocationId, values: [Typed; 3], header: &Extent) -> Result<()> {
        let [from, current, limit] = values.map(|value| self.integer(&value, header));
        let [from, current, limit]: [Number; 3] = [from?, current?, limit?];
        let (is_fixed, terms) = (self.is_closed(&from.into()), &mut self.model.terms);
        let hints = &mut self.model.locations[head].hints;
        hints.measure = Some(self.step.facts.arithmetic(terms, Op::Sub, limit, current).term);
        if is_fixed {
            let in_range = [current.at_most(terms, limit), current.equal(terms, from)];
            let facts = [from.at_most(terms, current), terms.or(in_range)];
            hints.invariants.extend(facts.into_iter().filter(|fact| *fact != Terms::TRUE));
        }
        Ok(())
    }
}
