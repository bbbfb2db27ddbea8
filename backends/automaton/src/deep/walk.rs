//! Concrete runs with random choices. They find long violations, and give states to guess from.

use itertools::Itertools;
use tribunal_ir::number_ops::{BitTest, UnsignedAbs};
use tribunal_ir::{ArrayValue, Bits, Evaluator, IBig, Sort, TermId, Value};

use crate::automaton::{Automaton, Derivation, ERROR, EdgeId, Firing, Frame, PointId};
use crate::context::{Context, Result};
use crate::session::Session;
use crate::technique::{Findings, Outcome, Technique};

const SHORTEST_RUN: usize = 24;
const LONGEST_RUN: usize = 1 << 21;
/// How much work one step of the walker may do.
const SLICE: u64 = 2000;
const MAX_SAMPLES: usize = 200;
const RANDOM_TRIES: usize = 3;
/// A run ends once a number has more bits than this.
const MAX_BITS: usize = 96;

pub type State = (PointId, Vec<Value>);

pub struct Walker<'a, 'h> {
    automaton: &'a Automaton,
    /// For each edge, its frame and the cost of its terms.
    frames: Vec<(Frame, u64)>,
    evaluator: Evaluator,
    session: Option<(Session<'h>, Option<EdgeId>)>,
    constants: Vec<IBig>,
    starts: Vec<EdgeId>,
    runs: usize,
    run: Derivation,
    state: Option<State>,
    /// How much work the run may still do.
    allowance: u64,
    /// Whether every run so far was the only one possible.
    forced: bool,
}

impl<'h> Technique<'h> for Walker<'_, 'h> {
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>> {
        let until = cx.work + SLICE;
        while cx.work < until {
            let before = cx.work;
            cx.work += 1;
            let state = self.state.take();
            if state.is_none() {
                self.restart();
            }
            let Some((edge, choices, next)) = self.advance(cx, state.as_ref(), true)? else { continue };
            Firing::extend(&mut self.run, edge, choices);
            if next.0 == ERROR {
                return Ok(Some(Outcome::Violated(std::mem::take(&mut self.run))));
            }
            self.sample(findings, &next);
            self.allowance = self.allowance.saturating_sub(cx.work - before);
            let goes_on = self.forced || self.allowance > 0 || self.run.len() < SHORTEST_RUN / 4;
            self.state =
                Some(next).filter(|next| goes_on && self.run.len() < LONGEST_RUN && !next.1.iter().any(is_huge));
        }
        Ok(None)
    }

    /// Whether it is early in a run that is the only one there is, and so the surest way to a violation.
    fn is_promising(&self) -> bool {
        self.forced && self.runs == 1 && self.run.len() < LONGEST_RUN / 32
    }
}

impl<'a, 'h> Walker<'a, 'h> {
    pub fn new(cx: &mut Context, automaton: &'a Automaton) -> Walker<'a, 'h> {
        let edges = automaton.edges.iter().zip(&automaton.inputs);
        let cost = |term: &TermId| if matches!(cx.terms.sort(*term), Sort::Bool | Sort::Int) { 1 } else { 12 };
        let frames = edges.map(|(edge, inputs)| {
            (Frame::new(&cx.terms, inputs), cx.terms.subterms(edge.terms()).iter().map(cost).sum())
        });
        Walker {
            automaton,
            frames: frames.collect(),
            evaluator: Evaluator::default(),
            session: None,
            constants: automaton.constants(&cx.terms),
            starts: automaton.edges.iter().positions(|edge| edge.sources.is_empty()).collect(),
            runs: 0,
            run: Vec::new(),
            state: None,
            allowance: 0,
            forced: true,
        }
    }

    /// Every second run may do twice the work, every fourth four times, and so on.
    fn restart(&mut self) {
        self.runs += 1;
        self.run.clear();
        self.allowance = (SHORTEST_RUN as u64 * 4) << (3 * self.runs.trailing_zeros() / 2).min(20);
    }

    fn sample(&self, findings: &mut Findings, (point, values): &State) {
        let samples = &mut findings.samples[*point];
        let wanted = self.run.len() <= SHORTEST_RUN || self.run.len().count_ones() <= 2;
        if wanted && samples.len() < MAX_SAMPLES && !samples.contains(values) {
            samples.push(values.clone());
        }
    }

    /// A state that follows this one, if one is found without the solver.
    pub(crate) fn successor(&mut self, cx: &mut Context<'h>, state: &State) -> Result<Option<State>> {
        let forced = self.forced;
        let next = self.advance(cx, Some(state), false)?;
        self.forced = forced;
        Ok(next.map(|(_, _, next)| next))
    }

    /// Takes an edge from the state, or one with no source. It prefers those to the error.
    fn advance(
        &mut self,
        cx: &mut Context<'h>,
        state: Option<&State>,
        solve: bool,
    ) -> Result<Option<(EdgeId, Vec<Value>, State)>> {
        let automaton = self.automaton;
        let mut edges = state.map_or(&self.starts, |(point, _)| &automaton.outgoing[*point]).clone();
        edges.retain(|edge| automaton.edges[*edge].sources.len() <= 1);
        cx.rng.shuffle(&mut edges);
        edges.sort_by_key(|edge| automaton.edges[*edge].target != ERROR);
        self.forced &= edges.iter().all(|edge| automaton.edges[*edge].choices.is_empty())
            && edges.iter().filter(|edge| automaton.edges[**edge].target != ERROR).count() <= 1;
        let values = state.map_or(&[][..], |(_, values)| values);
        // Some edges are never met by chance, so now and then the solver is asked first.
        let eager = solve && cx.rng.usize(..=self.run.len()) < 2;
        for by_solver in [false, true].into_iter().take(1 + usize::from(solve)) {
            for &id in &edges {
                let mut inputs = if by_solver { None } else { self.try_at_random(cx, id, values)? };
                let edge = &automaton.edges[id];
                if inputs.is_none() && by_solver != eager && !edge.choices.is_empty() {
                    inputs = self.solve(cx, id, values)?;
                }
                if let Some(mut inputs) = inputs {
                    let next = self.frames[id].0.evaluate(&mut self.evaluator, &cx.terms, &edge.updates, &inputs)?;
                    return Ok(Some((id, inputs.split_off(values.len()), (edge.target, next))));
                }
            }
        }
        Ok(None)
    }

    fn try_at_random(&mut self, cx: &mut Context, id: EdgeId, values: &[Value]) -> Result<Option<Vec<Value>>> {
        let edge = &self.automaton.edges[id];
        for _ in 0..if edge.choices.is_empty() { 1 } else { RANDOM_TRIES } {
            let mut inputs = values.to_vec();
            inputs.extend(edge.choices.iter().map(|choice| self.random_choice(cx, *choice)));
            let (frame, size) = &self.frames[id];
            cx.work += 1 + size / 16;
            if frame.evaluate(&mut self.evaluator, &cx.terms, &[edge.guard], &inputs)?[0].is_true() {
                return Ok(Some(inputs));
            }
        }
        Ok(None)
    }

    /// Asks for random choices too, and gives up those that the guard refuses.
    fn solve(&mut self, cx: &mut Context<'h>, id: EdgeId, values: &[Value]) -> Result<Option<Vec<Value>>> {
        let (edge, inputs) = (&self.automaton.edges[id], &self.automaton.inputs[id]);
        let wished = edge.choices.iter().map(|choice| self.random_choice(cx, *choice)).collect_vec();
        let wanted = values.iter().cloned().chain(wished).map(|value| cx.terms.constant(value)).collect_vec();
        let mut fixed = cx.equalities(inputs, &wanted);
        let mut wishes = fixed.split_off(values.len());
        cx.rng.shuffle(&mut wishes);
        wishes.truncate(6);
        let (session, asserted) = match &mut self.session {
            Some(session) => session,
            empty => empty.insert((Session::open(cx)?, None)),
        };
        if asserted.replace(id) != Some(id) {
            session.clear()?;
            session.assert(cx, edge.guard)?;
        }
        while !session.satisfiable(cx, &[&fixed[..], &wishes].concat())? {
            let (core, before) = (session.core()?, wishes.len());
            wishes.retain(|wish| !core.contains(wish));
            if wishes.len() == before {
                return Ok(None);
            }
        }
        Ok(Some([values, &session.values(cx, &edge.choices)?].concat()))
    }

    fn random_choice(&self, cx: &mut Context, choice: TermId) -> Value {
        let (_, var) = cx.terms.as_var(choice).expect("choices are variables");
        self.random(&mut cx.rng, &cx.terms.variable(var).sort)
    }

    fn random(&self, rng: &mut fastrand::Rng, sort: &Sort) -> Value {
        let mut number = || match rng.u8(..10) {
            0 | 1 if !self.constants.is_empty() => &self.constants[rng.usize(..self.constants.len())] + rng.i8(-1..=1),
            2 => rng.i32(-100..=100).into(),
            3..=5 => rng.i8(0..=1).into(),
            _ => rng.i8(-4..=12).into(),
        };
        match sort {
            Sort::Int => Value::Int(number()),
            Sort::Real => Value::Real(number().into()),
            Sort::BitVec(width) => Value::Bits(Bits::new(*width, number())),
            Sort::Bool => Value::Bool(rng.bool()),
            Sort::Range { lo, hi } => Value::int(rng.i64(*lo..=*hi)),
            Sort::Array { index, element } if element.index_and_element().is_none() => {
                let mut array = ArrayValue::filled(Sort::clone(index), self.random(rng, element));
                (0..6).for_each(|_| array.set(self.random(rng, index), self.random(rng, element)));
                array.into()
            }
            _ => sort.default_value(),
        }
    }
}

fn is_huge(value: &Value) -> bool {
    match value {
        Value::Int(number) => number.unsigned_abs().bit_len() > MAX_BITS,
        Value::Real(number) => number.numerator().bit_len().max(number.denominator().bit_len()) > MAX_BITS,
        Value::Array(array) => array.entries().len() > 256,
        _ => false,
    }
}
