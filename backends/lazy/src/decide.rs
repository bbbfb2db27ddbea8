//! One run, from the task to its evidence.

use tracing::debug;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{LocationKind, Model, Pattern, TermId};
use tribunal_plugin::Unknown;

use crate::automaton::Automaton;
use crate::blocks::{self, Case, Graph, Sliced};
use crate::context::{Context, Result, Stop};
use crate::exchange::Exchange;
use crate::lower::{self, Vocabulary};
use crate::schedule::{Outcome, Schedule};
use crate::{indexed, proof, trace};

/// The work given to the automaton as the model has it, before other views of it are made. Its
/// proofs read best.
const HEAD_START: u64 = 40_000;
const TURN: u64 = 20_000;
/// The split automaton gets this many turns for each that another gets.
const SPLIT_SHARE: u64 = 4;
/// Joining the proofs of the cases may be harder than a proof in another view. It gets this much work, and at each
/// later turn some times more than it has had.
const FIRST_JOIN: u64 = 300_000;
const JOIN_GROWTH: u64 = 3;

/// One way to look at the model, and the search on it.
struct View<'a, 'h> {
    schedule: Schedule<'a, 'h>,
    share: u64,
    automaton: &'a Automaton,
    /// Has the same edges as the automaton.
    sliced: &'a Sliced,
    cases: Option<&'a [Case]>,
    /// Only for the automaton as the model has it.
    exchange: Option<Exchange<'a>>,
    /// The labels of a finished search, until they are stated as a proof.
    labels: Option<Vec<TermId>>,
    join_work: u64,
}

/// What it takes to turn an outcome into evidence.
struct Background<'a> {
    model: &'a Model,
    vocabulary: &'a Vocabulary,
    graph: Graph,
    whole: &'a Sliced,
}

/// A run to a cut rules out a proof, but another run may still be a violation.
pub fn decide(cx: &mut Context, model: &Model, patterns: &[Pattern]) -> Result<Evidence> {
    match reach_error(cx, model, patterns) {
        Err(cut @ Stop::Run(Unknown::GaveUp(_))) => {
            let mut uncut = model.clone();
            let cuts = uncut.locations.values_mut().filter(|location| matches!(location.kind, LocationKind::Cut(_)));
            cuts.for_each(|location| location.kind = LocationKind::Normal);
            Some(reach_error(cx, &uncut, patterns)?).filter(|evidence| !evidence.is_proof()).ok_or(cut)
        }
        outcome => outcome,
    }
}

fn reach_error(cx: &mut Context, model: &Model, patterns: &[Pattern]) -> Result<Evidence> {
    let (mut graph, vocabulary) = lower::lower(cx, model, patterns)?;
    let points = 0..graph.points.len();
    blocks::reduce(cx, &mut graph, points)?;
    let whole = &blocks::slice(cx, &graph);
    let exchange = Some(Exchange::new(model, &graph, &vocabulary.cells, &whole.automaton));
    let mut background = Background { model, vocabulary: &vocabulary, graph, whole };
    let mut plain = View { exchange, ..View::new(cx, &whole.automaton, whole) };
    if let Some(evidence) = plain.advance(cx, &background, HEAD_START)? {
        return Ok(evidence);
    }
    let cases = match blocks::split(cx, &mut background.graph, whole) {
        Err(Stop::Undecided(_) | Stop::Failed(_)) => None,
        other => other?,
    };
    let split = cases.map(|cases| (blocks::slice(cx, &background.graph), cases));
    let indexed = indexed::with_index(cx, &whole.automaton);
    let mut views = vec![plain];
    if let Some((sliced, cases)) = &split {
        debug!(cases = cases.len(), "split");
        views.push(View { share: SPLIT_SHARE, cases: Some(cases), ..View::new(cx, &sliced.automaton, sliced) });
    }
    views.extend(indexed.iter().map(|automaton| View::new(cx, automaton, whole)));
    race(cx, &background, views)
}

fn race<'h>(cx: &mut Context<'h>, background: &Background, mut views: Vec<View<'_, 'h>>) -> Result<Evidence> {
    loop {
        let behind =
            (0..views.len()).min_by_key(|at| views[*at].schedule.work() / views[*at].share + views[*at].join_work);
        let at = behind.expect("the last view is never dropped");
        match views[at].advance(cx, background, TURN) {
            Ok(None) => {}
            Ok(Some(evidence)) => return Ok(evidence),
            Err(stop @ (Stop::Undecided(_) | Stop::Failed(_))) if views.len() > 1 => {
                debug!(?stop, "dropped a view");
                views.remove(at);
            }
            Err(stop) => return Err(stop),
        }
    }
}

impl<'a, 'h> View<'a, 'h> {
    fn new(cx: &mut Context<'h>, automaton: &'a Automaton, sliced: &'a Sliced) -> View<'a, 'h> {
        View {
            schedule: Schedule::new(cx, automaton),
            share: 1,
            automaton,
            sliced,
            cases: None,
            exchange: None,
            labels: None,
            join_work: 0,
        }
    }

    fn advance(&mut self, cx: &mut Context<'h>, background: &Background, work: u64) -> Result<Option<Evidence>> {
        let Background { model, vocabulary, graph, whole } = background;
        if self.labels.is_none() {
            if let Some(exchange) = &mut self.exchange {
                self.schedule.trade(cx, exchange)?;
            }
            self.labels = match self.schedule.run(cx, work)? {
                None => None,
                Some(Outcome::Violated(derivation)) => {
                    return Ok(Some(Evidence::Trace(trace::trace(cx, graph, self.sliced, &derivation)?)));
                }
                Some(Outcome::Safe(lemmas)) => Some(proof::labels(cx, self.automaton, &self.sliced.reachable, lemmas)?),
            };
        }
        let (mut labels, before) = (self.labels.clone(), cx.work);
        if let Some(cases) = self.cases
            && let Some(parts) = labels
        {
            let allowed = FIRST_JOIN.max(JOIN_GROWTH * self.join_work);
            labels = proof::join_cases(cx, graph, whole, cases, parts, allowed)?;
            self.join_work += cx.work - before;
        }
        Ok(labels.map(|it| Evidence::Invariant(proof::state(cx, model, graph, vocabulary, &it, self.automaton.index))))
    }
}
