//! Bounded search over the automaton and its shortcuts, one step deeper each time.

use std::collections::BTreeMap;

use itertools::Itertools;
use tribunal_ir::{Evaluator, TermId, Value};

use super::accelerate::{Shortcut, shortcuts};
use crate::automaton::{Automaton, Derivation, ERROR, Edge, EdgeId, Firing, Frame, PointId};
use crate::context::{Context, Result, Stop, pairing};
use crate::session::{Session, wrong_model};
use crate::technique::{Findings, Outcome, Technique};

/// Runs of up to this many edges are tried before any loop is accelerated.
const PLAIN_DEPTH: usize = 3;
/// Limits on the rounds of each shortcut, tried in turn for the sake of a short trace.
const MODEST_ROUNDS: [u32; 3] = [16, 1024, 65536];

pub struct Unrolling<'a, 'h> {
    automaton: &'a Automaton,
    session: Session<'h>,
    /// Loops that have yet to be accelerated.
    loops: Vec<EdgeId>,
    shortcuts: Vec<Shortcut>,
    layers: Vec<Layer>,
    /// Whether the last layer is known not to reach the error.
    refuted: bool,
    /// Whether the short runs have been tried.
    is_deep: bool,
}

/// One step of the run.
#[derive(Default)]
struct Layer {
    /// For each point that the step may reach, that it does, and its state then.
    points: BTreeMap<PointId, (TermId, Vec<TermId>)>,
    moves: Vec<Move>,
}

struct Move {
    /// A position among the automaton's edges followed by the shortcuts.
    edge: usize,
    taken: TermId,
    inputs: Vec<TermId>,
}

impl<'h> Technique<'h> for Unrolling<'_, 'h> {
    fn step(&mut self, cx: &mut Context<'h>, findings: &mut Findings) -> Result<Option<Outcome>> {
        self.is_deep |= self.layers.len() >= PLAIN_DEPTH && self.refuted;
        if let Some(edge) = self.loops.pop_if(|_| self.is_deep) {
            self.layers.clear();
            self.session.clear()?;
            let known = cx.terms.and(findings.invariants[self.automaton.edges[edge].target].iter().copied());
            self.shortcuts.extend(shortcuts(cx, &mut self.session, self.automaton, edge, known)?);
            return Ok(None);
        }
        if self.refuted {
            self.add_layer(cx)?;
        }
        let layer = self.layers.last().expect("there is a layer");
        if layer.points.is_empty() {
            return Err(Stop::Failed("no run is this long".into()));
        }
        let Some(&(error, _)) = layer.points.get(&ERROR) else { return Ok(None) };
        self.refuted = false;
        if self.session.satisfiable(cx, &[error])? {
            return Ok(Some(Outcome::Violated(self.shortest(cx, error)?)));
        }
        self.refuted = true;
        Ok(None)
    }
}

impl<'a, 'h> Unrolling<'a, 'h> {
    pub fn new(cx: &mut Context<'h>, automaton: &'a Automaton) -> Result<Unrolling<'a, 'h>> {
        let loops = automaton.edges.iter().positions(|edge| edge.sources == [edge.target]).collect();
        Ok(Unrolling {
            automaton,
            session: Session::open(cx)?,
            loops,
            shortcuts: Vec::new(),
            layers: Vec::new(),
            refuted: true,
            is_deep: false,
        })
    }

    fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.automaton.edges.iter().chain(self.shortcuts.iter().map(|shortcut| &shortcut.edge))
    }

    fn add_layer(&mut self, cx: &mut Context) -> Result<()> {
        let (mut layer, mut formulas) = (Layer::default(), Vec::new());
        let mut ways: BTreeMap<PointId, Vec<TermId>> = BTreeMap::new();
        let mut twins = BTreeMap::new();
        for (position, edge) in self.edges().enumerate() {
            let (there, mut inputs) = match (&edge.sources[..], self.layers.last()) {
                ([], None) => (tribunal_ir::Terms::TRUE, Vec::new()),
                ([source], Some(last)) if let Some(reached) = last.points.get(source) => reached.clone(),
                _ => continue,
            };
            inputs.extend(edge.choices.iter().map(|choice| cx.twin(*choice)));
            let mut now = pairing(&edge.inputs(cx, &self.automaton.variables), &inputs);
            let (_, state) = layer.points.entry(edge.target).or_insert_with(|| {
                let variables = self.automaton.variables[edge.target].iter();
                let state =
                    variables.map(|variable| *twins.entry(*variable).or_insert_with(|| cx.twin(*variable))).collect();
                (cx.flag("at"), state)
            });
            let updates = cx.rewrite(&edge.updates, &mut now);
            let mut parts = cx.equalities(state, &updates);
            parts.extend([there, now.substitute(&mut cx.terms, edge.guard)]);
            let (taken, meaning) = (cx.flag("taken"), cx.terms.and(parts));
            formulas.push(cx.terms.implies(taken, meaning));
            formulas.extend(self.not_again(cx, position, taken));
            ways.entry(edge.target).or_default().push(taken);
            layer.moves.push(Move { edge: position, taken, inputs });
        }
        for (point, ways) in ways {
            let some_way = cx.terms.or(ways);
            formulas.push(cx.terms.implies(layer.points[&point].0, some_way));
        }
        self.layers.push(layer);
        self.session.expect_hard_queries();
        let formula = cx.terms.and(formulas);
        self.session.assert(cx, formula)
    }

    /// Taking a shortcut twice running reaches nothing new.
    fn not_again(&self, cx: &mut Context, edge: usize, taken: TermId) -> Option<TermId> {
        let before = self.layers.last()?.moves.iter().find(|before| before.edge == edge)?;
        (edge >= self.automaton.edges.len()).then(|| cx.negation(&[before.taken, taken]))
    }

    fn shortest(&mut self, cx: &mut Context, error: TermId) -> Result<Derivation> {
        let mut best = self.read_run(cx)?;
        let moves = self.layers.iter().flat_map(|layer| &layer.moves);
        let counts = moves
            .filter(|step| step.edge >= self.automaton.edges.len())
            .filter_map(|step| step.inputs.last().copied())
            .collect_vec();
        for limit in MODEST_ROUNDS {
            let exceeds = |(edge, inputs): &(usize, Vec<Value>)| {
                *edge >= self.automaton.edges.len() && inputs.last() > Some(&Value::int(limit))
            };
            if !best.iter().any(exceeds) {
                break;
            }
            let bound = cx.terms.int(limit);
            let mut wanted = counts.iter().map(|count| cx.terms.at_most(*count, bound)).collect_vec();
            wanted.push(error);
            if let Ok(true) = self.session.satisfiable(cx, &wanted) {
                best = self.read_run(cx)?;
            }
        }
        let mut derivation = Derivation::new();
        for (edge, mut inputs) in best {
            match edge.checked_sub(self.automaton.edges.len()) {
                Some(shortcut) => self.expand(cx, &self.shortcuts[shortcut], inputs, &mut derivation)?,
                None => Firing::extend(
                    &mut derivation,
                    edge,
                    inputs.split_off(inputs.len() - self.automaton.edges[edge].choices.len()),
                ),
            }
        }
        Ok(derivation)
    }

    /// The edges of the solver's model, with their inputs.
    fn read_run(&mut self, cx: &mut Context) -> Result<Vec<(usize, Vec<Value>)>> {
        let ends = self.edges().map(|edge| (edge.sources.first().copied(), edge.target)).collect_vec();
        let (mut run, mut point) = (Vec::new(), Some(ERROR));
        for layer in self.layers.iter().rev() {
            let moves = layer.moves.iter().filter(|step| Some(ends[step.edge].1) == point).collect_vec();
            let step = moves[self.session.first_set(cx, &moves.iter().map(|step| step.taken).collect_vec())?];
            run.push((step.edge, self.session.values(cx, &step.inputs)?));
            point = ends[step.edge].0;
        }
        run.reverse();
        Ok(run)
    }

    fn expand(
        &self,
        cx: &mut Context,
        shortcut: &Shortcut,
        mut state: Vec<Value>,
        derivation: &mut Derivation,
    ) -> Result<()> {
        let rounds = state.pop().and_then(|rounds| u32::try_from(rounds.as_int()?).ok()).ok_or_else(wrong_model)?;
        let (terms, evaluator) = (&cx.terms, &mut Evaluator::default());
        let at_start = Frame::new(terms, &self.automaton.variables[shortcut.edge.target]);
        let frames =
            shortcut.round.iter().map(|(edge, _)| Frame::new(terms, &self.automaton.inputs[*edge])).collect_vec();
        for _ in 0..rounds {
            let start = state.clone();
            for ((edge, choices), frame) in shortcut.round.iter().zip(&frames) {
                let choices = at_start.evaluate(evaluator, terms, choices, &start)?;
                state.extend(choices.iter().cloned());
                state = frame.evaluate(evaluator, terms, &self.automaton.edges[*edge].updates, &state)?;
                Firing::extend(derivation, *edge, choices);
            }
        }
        Ok(())
    }
}
