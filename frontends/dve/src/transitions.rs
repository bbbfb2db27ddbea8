//! Rules for transitions, for rendezvous pairs, and for the ways in which either can fail.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use tribunal_ir::{Action, LocationId, Model, Mover, Rule, Span, TermId, Terms, ThreadId};
use tribunal_syntax::{Number, Token};

use crate::Result;
use crate::ast::{Expr, Place, Transfer, Transition};
use crate::declarations::{Channel, Symbols};
use crate::step::{Cell, Step};

/// Rendezvous pairs grow with the square of the input.
const MAX_PAIRS: usize = 1_000_000;

#[derive(Clone, Copy)]
struct Edge<'a> {
    thread: ThreadId,
    from: LocationId,
    to: LocationId,
    committed: bool,
    syntax: &'a Transition<'a>,
}

/// Adds every rule. Returns the locations at which a process rests after a failure.
pub fn add_rules(model: &mut Model, symbols: &Symbols) -> Result<Vec<LocationId>> {
    let mut builder = Builder { model, symbols, committed: Vec::new(), sinks: IndexMap::new() };
    let edges = builder.edges()?;
    let mut meetings: IndexMap<&str, (Token, Vec<_>, Vec<_>)> = IndexMap::new();
    for edge in edges {
        builder.transition(edge)?;
        if let Some((name, transfer)) = &edge.syntax.sync
            && symbols.channels.find(*name)?.buffer.is_none()
        {
            let (_, senders, receivers) = meetings.entry(name.text).or_insert((*name, Vec::new(), Vec::new()));
            match transfer {
                Transfer::Send(values) => senders.push((edge, &values[..])),
                Transfer::Receive(places) => receivers.push((edge, &places[..])),
            }
        }
    }
    let mut pairs = 0;
    for (name, senders, receivers) in meetings.values() {
        pairs += senders.len() * receivers.len();
        if pairs > MAX_PAIRS {
            return Err(name.error(format!("a model has at most {MAX_PAIRS} pairs of a send and a receive")));
        }
        for sender in senders {
            let partners = receivers.iter().filter(|(receiver, _)| receiver.thread != sender.0.thread);
            for receiver in partners.filter(|(receiver, _)| receiver.committed == sender.0.committed) {
                builder.rendezvous(*name, *sender, *receiver)?;
            }
        }
    }
    Ok(builder.sinks.into_values().collect())
}

struct Builder<'a> {
    model: &'a mut Model,
    symbols: &'a Symbols<'a>,
    committed: Vec<(ThreadId, LocationId)>,
    sinks: IndexMap<ThreadId, LocationId>,
}

/// A step under construction, with the guard so far and the failures met on the way.
struct Attempt<'a> {
    step: Step<'a>,
    edges: &'a [Edge<'a>],
    guard: Vec<TermId>,
    /// The mover to blame, the guard and the cause.
    failures: Vec<(usize, TermId, String)>,
}

impl<'a> Builder<'a> {
    fn edges(&mut self) -> Result<Vec<Edge<'a>>> {
        let mut edges = Vec::new();
        for thread in self.model.threads.ids() {
            let process = self.symbols.process(thread);
            let mut committed = FxHashSet::default();
            for state in &process.syntax.committed {
                let location = *process.states.find(*state)?;
                committed.insert(location);
                self.committed.push((thread, location));
            }
            for syntax in &process.syntax.transitions {
                let (from, to) = (*process.states.find(syntax.from)?, *process.states.find(syntax.to)?);
                edges.push(Edge { thread, from, to, committed: committed.contains(&from), syntax });
            }
        }
        Ok(edges)
    }

    /// Adds a transition's own rules. Half a rendezvous has one only if its guard can fail.
    fn transition(&mut self, edge: Edge) -> Result<()> {
        let (symbols, edges) = (self.symbols, [edge]);
        let mut attempt = self.attempt(&edges)?;
        let guard_failures = attempt.failures.len();
        let mut alone = true;
        if let Some((name, transfer)) = &edge.syntax.sync {
            let channel = symbols.channels.find(*name)?;
            alone = channel.buffer.is_some();
            attempt.transfer(*name, channel, transfer)?;
        }
        attempt.effects(0)?;
        let (rule, mut failures) = attempt.finish();
        if alone {
            self.add(rule);
        } else {
            failures.truncate(guard_failures);
        }
        self.add_failures(&edges, failures);
        Ok(())
    }

    fn rendezvous(&mut self, name: Token, sender: (Edge, &[Expr]), receiver: (Edge, &[Place])) -> Result<()> {
        let (channel, edges) = (self.symbols.channels.find(name)?, [sender.0, receiver.0]);
        let mut attempt = self.attempt(&edges)?;
        attempt.failures.clear();
        let message = attempt.message(channel, sender.1)?;
        attempt.receive(1, receiver.1, &message)?;
        let (theirs, ours) = (attempt.effects(1)?, attempt.effects(0)?);
        attempt.forbid_overlap(&ours, &theirs);
        let (rule, failures) = attempt.finish();
        self.add(rule);
        self.add_failures(&edges, failures);
        Ok(())
    }

    /// Starts a step of these edges, as far as their guards.
    fn attempt<'b>(&'b mut self, edges: &'b [Edge<'b>]) -> Result<Attempt<'b>> {
        let mut step = Step::new(&mut self.model.terms, self.symbols, None);
        step.movers = edges.iter().map(|edge| (edge.thread, edge.from)).collect();
        let mut attempt = Attempt { step, edges, guard: Vec::new(), failures: Vec::new() };
        if !edges[0].committed {
            let terms = &mut *attempt.step.terms;
            let others = self.committed.iter().filter(|(thread, _)| edges.iter().all(|edge| edge.thread != *thread));
            let urgent: Vec<TermId> = others.map(|(thread, location)| terms.at(*thread, *location)).collect();
            let urgent = terms.or(urgent);
            attempt.guard.push(terms.not(urgent));
        }
        for (mover, edge) in edges.iter().enumerate() {
            attempt.step.process = Some(edge.thread);
            let guard = attempt.step.truth(edge.syntax.guard.as_ref().unwrap_or(&Expr::Literal(1)))?;
            attempt.blame(mover);
            attempt.step.facts.assume(attempt.step.terms, guard, true);
            attempt.guard.push(guard);
        }
        Ok(attempt)
    }

    fn add(&mut self, rule: Rule) {
        if rule.guard != Terms::FALSE {
            self.model.rules.push(rule);
        }
    }

    fn add_failures(&mut self, edges: &[Edge], failures: Vec<(usize, TermId, String)>) {
        for (culprit, guard, cause) in failures.into_iter().filter(|(_, guard, _)| *guard != Terms::FALSE) {
            let edge = edges[culprit];
            let mut movers: Vec<Mover> = edges.iter().map(|edge| go(edge.from, edge.from)).collect();
            movers[culprit].action = Action::Goto(self.sink(edge.thread));
            let label = format!("{} fails: {cause}", edge.label(self.symbols));
            self.add(Rule { guard, ..Rule::new(label, self.symbols.span(edge.syntax.start), movers) });
        }
    }

    /// A failed process idles here for ever, so that no later state is a deadlock.
    fn sink(&mut self, thread: ThreadId) -> LocationId {
        *self.sinks.entry(thread).or_insert_with(|| {
            let sink = self.model.add_location(self.model.threads[thread].procedure, "(failed)", Span::default());
            let label = format!("{}: has failed", self.model.threads[thread].name);
            self.model.rules.push(Rule::new(label, Span::default(), vec![go(sink, sink)]));
            sink
        })
    }
}

impl Attempt<'_> {
    /// Turns the checks made since the last call into a failure of this mover.
    fn blame(&mut self, mover: usize) {
        if let Some((fails, cause)) = self.step.take_failure() {
            let guard = self.step.terms.and(self.guard.iter().copied().chain([fails]));
            self.failures.push((mover, guard, cause));
            self.guard.push(self.step.terms.not(fails));
        }
    }

    /// Moves a message to or from a buffer. Without a buffer it only checks names and counts.
    fn transfer(&mut self, name: Token, channel: &Channel, transfer: &Transfer) -> Result<()> {
        let (sending, count) = match transfer {
            Transfer::Send(values) => (true, values.len()),
            Transfer::Receive(places) => (false, places.len()),
        };
        let fields = channel.fields.len();
        if fields > 0 && count != fields && (sending || count > 0) {
            return Err(name.error(format!("`{}` carries {fields} value(s), not {count}", name.text)));
        }
        self.guard.extend(channel.buffer.as_ref().map(|buffer| self.step.await_buffer(buffer, sending)));
        match (transfer, &channel.buffer) {
            (Transfer::Send(values), buffer) => {
                let message = self.message(channel, values)?;
                buffer.iter().for_each(|buffer| self.step.enqueue(buffer, &message));
                Ok(())
            }
            (Transfer::Receive(places), Some(buffer)) => {
                let message = self.step.dequeue(buffer, &channel.fields);
                self.receive(0, places, &message)
            }
            (Transfer::Receive(places), None) => {
                let message = vec![Number::constant(self.step.terms, 0); count];
                self.receive(0, places, &message)
            }
        }
    }

    fn message(&mut self, channel: &Channel, values: &[Expr]) -> Result<Vec<Number>> {
        self.step.process = Some(self.edges[0].thread);
        let mut message = values.iter().map(|value| self.step.number(value)).collect::<Result<Vec<_>>>()?;
        for (value, field) in message.iter_mut().zip(&channel.fields) {
            *value = self.step.wrap(*value, *field);
        }
        self.blame(0);
        Ok(message)
    }

    fn receive(&mut self, mover: usize, places: &[Place], message: &[Number]) -> Result<()> {
        if let Some(first) = places.first().filter(|_| places.len() != message.len()) {
            let (wanted, sent) = (places.len(), message.len());
            let line = self.step.symbols.span(self.edges[0].syntax.start).line;
            return Err(first.name.error(format!("this receives {wanted} value(s), but line {line} sends {sent}")));
        }
        self.step.process = Some(self.edges[mover].thread);
        places.iter().zip(message).try_for_each(|(place, value)| self.step.store(place, *value).map(drop))
    }

    /// Moves the process, then runs its effects. Returns what they assign.
    fn effects(&mut self, mover: usize) -> Result<Vec<Cell>> {
        let edge = self.edges[mover];
        self.step.process = Some(edge.thread);
        self.step.movers[mover].1 = edge.to;
        let cells = edge.syntax.effects.iter().map(|(place, value)| self.step.assign(place, value)).collect();
        self.blame(mover);
        cells
    }

    fn forbid_overlap(&mut self, ours: &[Cell], theirs: &[Cell]) {
        let mut indices: IndexMap<_, Vec<_>> = IndexMap::new();
        theirs.iter().for_each(|(var, index)| indices.entry(*var).or_default().push(*index));
        for (var, index) in ours {
            for other in indices.get(var).into_iter().flatten() {
                let same = index.zip(*other).map_or(Terms::TRUE, |(a, b)| a.equal(self.step.terms, b));
                let apart = self.step.terms.not(same);
                self.step.check(apart, "both sides of the rendezvous assign one variable");
            }
        }
        self.blame(0);
    }

    fn finish(mut self) -> (Rule, Vec<(usize, TermId, String)>) {
        let symbols = self.step.symbols;
        let label = self.edges.iter().map(|edge| edge.label(symbols)).collect::<Vec<_>>().join(" | ");
        let movers = self.edges.iter().map(|edge| go(edge.from, edge.to)).collect();
        let rule = Rule::new(label, symbols.span(self.edges[0].syntax.start), movers);
        (Rule { guard: self.step.terms.and(self.guard), assignments: self.step.assignments(), ..rule }, self.failures)
    }
}

impl Edge<'_> {
    fn label(&self, symbols: &Symbols) -> String {
        let sync = match &self.syntax.sync {
            Some((channel, Transfer::Send(_))) => format!(" {}!", channel.text),
            Some((channel, Transfer::Receive(_))) => format!(" {}?", channel.text),
            None => String::new(),
        };
        let process = symbols.process(self.thread).syntax.name.text;
        format!("{process}: {} -> {}{sync}", self.syntax.from.text, self.syntax.to.text)
    }
}

fn go(at: LocationId, to: LocationId) -> Mover {
    Mover { at, action: Action::Goto(to) }
}
