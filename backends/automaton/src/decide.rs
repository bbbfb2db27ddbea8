//! One run, from the task to its evidence.

use tracing::debug;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Claim, Feature, LocationKind, Model, Pattern, Task, TermId, Terms};
use tribunal_plugin::{Host, Unknown};

use crate::automaton::Automaton;
use crate::blocks::{self, Case, Graph, Sliced};
use crate::context::{Context, Result, Stop};
use crate::exchange::Exchange;
use crate::lower::{self, Vocabulary};
use crate::numeric::Numeric;
use crate::picture::Picture;
use crate::schedule::Schedule;
use crate::squared::Squared;
use crate::technique::{Outcome, Plan, SearchOf};
use crate::unwrapped::unwrapped;
use crate::{indexed, proof, termination, trace};

/// The work given to the automaton as the model has it, before other views of it are made. Its
/// proofs read best.
const HEAD_START: u64 = 40_000;
const TURN: u64 = 20_000;
/// The turns that each view gets: most, the split automaton, and the squared one.
const SHARE: u64 = 8;
const SPLIT_SHARE: u64 = 32;
const SQUARED_SHARE: u64 = 1;
/// Joining the proofs of the cases may be harder than a proof in another view. It gets this much work, and at each
/// later turn some times more than it has had.
const FIRST_JOIN: u64 = 300_000;
const JOIN_GROWTH: u64 = 3;

/// One way to look at the model, and the search on it.
struct View<'a, 'h> {
    schedule: Schedule<'a, 'h>,
    share: u64,
    automaton: &'a Automaton,
    /// Has the same edges as the automaton, unless that only serves for proofs.
    sliced: &'a Sliced,
    cases: Option<&'a [Case]>,
    /// If the automaton has integers for words.
    numeric: Option<&'a Numeric>,
    /// If it has the edges of this instead. It only looks for violations.
    squared: Option<&'a Squared>,
    only_proves: bool,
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

/// What a task may use.
pub fn features() -> impl Iterator<Item = Feature> {
    use Feature::*;
    let data = [Integers, Reals, BitVectors, Vectors, Arrays, ArrayIndices, Nonlinear, Quantifiers];
    data.into_iter().chain([Unreachability, Delta, Termination, Calls, Recursion])
}

pub fn decide(task: &Task, host: &Host, plan: &dyn Plan) -> std::result::Result<Evidence, Unknown> {
    let cx = &mut Context::new(Terms::with_variables_of(&task.model.terms), host);
    let safety = |cx: &mut Context, task: &Task| match &task.property.claim {
        Claim::Unreachable(patterns) => look_past_cuts(cx, &task.model, patterns, plan),
        _ => Err(Stop::Run(Unknown::Unsupported("it decides unreachability, termination and state deltas".into()))),
    };
    Ok(match task.property.claim {
        Claim::Terminates(_) | Claim::Delta { .. } => termination::decide(cx, task, &safety),
        _ => safety(cx, task),
    }?)
}

/// A run to a cut rules out a proof, but another run may still be a violation.
fn look_past_cuts(cx: &mut Context, model: &Model, patterns: &[Pattern], plan: &dyn Plan) -> Result<Evidence> {
    match reach_error(cx, model, patterns, plan) {
        Err(cut @ Stop::Run(Unknown::GaveUp(_))) => {
            let mut uncut = model.clone();
            let cuts = uncut.locations.values_mut().filter(|location| matches!(location.kind, LocationKind::Cut(_)));
            cuts.for_each(|location| location.kind = LocationKind::Normal);
            Some(reach_error(cx, &uncut, patterns, plan)?).filter(|evidence| !evidence.is_proof()).ok_or(cut)
        }
        outcome => outcome,
    }
}

fn reach_error(cx: &mut Context, model: &Model, patterns: &[Pattern], plan: &dyn Plan) -> Result<Evidence> {
    let (mut graph, vocabulary) = lower::lower(cx, model, patterns)?;
    let points = 0..graph.points.len();
    blocks::reduce(cx, &mut graph, points)?;
    let whole = &blocks::slice(cx, &graph);
    // The views borrow these, and so must be dropped first.
    let (split, indexed, numeric, ideal, squared);
    let exchange = Some(Exchange::new(model, &graph, &vocabulary.cells, &whole.automaton));
    let mut background = Background { model, vocabulary: &vocabulary, graph, whole };
    let mut plain = View { exchange, ..View::new(cx, &whole.automaton, whole, plan) };
    if let Some(evidence) = plain.advance(cx, &background, HEAD_START)? {
        return Ok(evidence);
    }
    let cases = match blocks::split(cx, &mut background.graph, whole) {
        Err(Stop::Undecided(_) | Stop::Failed(_)) => None,
        other => other?,
    };
    split = cases.map(|cases| (blocks::slice(cx, &background.graph), cases));
    indexed = indexed::with_index(cx, &whole.automaton);
    let mut views = vec![plain];
    if let Some((sliced, cases)) = &split {
        debug!(cases = cases.len(), "split");
        views.push(View { share: SPLIT_SHARE, cases: Some(cases), ..View::new(cx, &sliced.automaton, sliced, plan) });
    }
    let finest = views.last().expect("there is the plain view");
    let (sliced, cases, share) = (finest.sliced, finest.cases, finest.share);
    numeric = Numeric::of(cx, &sliced.automaton);
    if let Some(it) = &numeric {
        views.push(View { share, cases, numeric: Some(it), ..View::new(cx, &it.automaton, sliced, plan) });
    }
    ideal = unwrapped(cx, &sliced.automaton);
    if let Some(automaton) = &ideal {
        views.push(View { share, cases, only_proves: true, ..View::new(cx, automaton, sliced, plan) });
    }
    views.extend(indexed.iter().map(|automaton| View::new(cx, automaton, whole, plan)));
    squared = Squared::of(cx, &whole.automaton).filter(|_| plan.squares());
    if let Some(it) = &squared {
        views.push(View {
            share: SQUARED_SHARE,
            squared: Some(it),
            ..View::new(cx, &it.automaton, whole, &SearchOf(plan))
        });
    }
    race(cx, &background, views)
}

fn race<'a, 'h: 'a>(cx: &mut Context<'h>, background: &Background, mut views: Vec<View<'a, 'h>>) -> Result<Evidence> {
    while cx.work < cx.allowed {
        let behind = (0..views.len())
            .min_by_key(|at| views[*at].schedule.work() * SHARE / views[*at].share + views[*at].join_work);
        let at = behind.expect("the last view is never dropped");
        match views[at].advance(cx, background, TURN) {
            Ok(None) => {}
            Ok(Some(evidence)) => return Ok(evidence),
            Err(stop @ (Stop::Undecided(_) | Stop::Failed(_)))
                if views.iter().enumerate().any(|it| it.0 != at && it.1.squared.is_none() && !it.1.only_proves) =>
            {
                debug!(?stop, "dropped a view");
                views.remove(at);
            }
            Err(stop) => return Err(stop),
        }
    }
    Err(Stop::Undecided("its share of the work is used up".into()))
}

impl<'a, 'h: 'a> View<'a, 'h> {
    fn new(cx: &mut Context<'h>, automaton: &'a Automaton, sliced: &'a Sliced, plan: &dyn Plan) -> View<'a, 'h> {
        View {
            schedule: Schedule::new(cx, automaton, plan),
            share: SHARE,
            automaton,
            sliced,
            cases: None,
            numeric: None,
            squared: None,
            only_proves: false,
            exchange: None,
            labels: None,
            join_work: 0,
        }
    }

    fn advance(&mut self, cx: &mut Context<'h>, background: &Background, work: u64) -> Result<Option<Evidence>> {
        let result = self.search(cx, background, work);
        if !matches!(result, Ok(None)) {
            self.schedule.report(cx);
            let Background { model, vocabulary, graph, .. } = background;
            let picture = Picture { model, graph, cells: &vocabulary.cells, cases: self.cases.unwrap_or_default() };
            let tree = Some(self.schedule.tree()).filter(|branches| !branches.is_empty());
            tree.into_iter().for_each(|branches| cx.host.show(picture.of(cx, &branches)));
        }
        result
    }

    fn search(&mut self, cx: &mut Context<'h>, background: &Background, work: u64) -> Result<Option<Evidence>> {
        let Background { model, vocabulary, graph, whole } = background;
        if self.labels.is_none() {
            let traded = self.exchange.as_mut().map_or(Ok(None), |exchange| self.schedule.trade(cx, exchange))?;
            self.labels = match if traded.is_some() { traded } else { self.schedule.run(cx, work)? } {
                None => None,
                Some(Outcome::Safe(_)) if self.squared.is_some() => return Err(Stop::Failed("no run is deep".into())),
                Some(Outcome::Violated(_)) if self.only_proves => {
                    return Err(Stop::Failed("a counter may wrap".into()));
                }
                Some(Outcome::Violated(mut derivation)) => {
                    derivation = self.squared.map(|squared| squared.unfold(&derivation)).unwrap_or(Ok(derivation))?;
                    self.numeric.inspect(|numeric| numeric.restore(&cx.terms, &mut derivation));
                    return Ok(Some(Evidence::Trace(trace::trace(cx, graph, self.sliced, &derivation)?)));
                }
                Some(Outcome::Safe(lemmas)) => {
                    let labels = proof::labels(cx, self.automaton, &self.sliced.reachable, lemmas)?;
                    Some(self.numeric.map(|numeric| numeric.labels(cx, &labels)).unwrap_or(labels))
                }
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
