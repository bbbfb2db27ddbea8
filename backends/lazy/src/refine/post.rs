//! The abstract post operator, as queries: can the edges into a node, from the labels of the
//! nodes above it, give one of these states?

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{TermId, Terms};
use tribunal_symbolic::{Valuation, project};

use super::tree::{LemmaId, Witness};
use super::{FOREVER, Goal, Tree};
use crate::automaton::{Automaton, EdgeId, PointId};
use crate::context::{Context, NEXT, Result, Session};

const MAX_SESSIONS: usize = 64;
/// How many outdated assertions a solver may hold, beyond one for each current lemma.
const MAX_OUTDATED: usize = 200;

pub struct Post<'a, 'h> {
    pub automaton: &'a Automaton,
    encodings: BTreeMap<PointId, Encoding<'h>>,
}

/// The edges into one point and the labels of their sources.
struct Encoding<'h> {
    session: Session<'h>,
    /// For each edge, that it is taken.
    taken: Vec<TermId>,
    sources: Vec<Source>,
    /// For each depth, that the lemmas which end there apply.
    depths: BTreeMap<usize, TermId>,
    asserted: FxHashMap<(LemmaId, usize), usize>,
    outdated: usize,
}

struct Source {
    point: PointId,
    copy: usize,
    used: TermId,
    /// How many of the point's changes the solver has.
    seen: usize,
}

impl<'h> Encoding<'h> {
    fn new(cx: &mut Context<'h>, automaton: &Automaton, point: PointId, mut session: Session<'h>) -> Result<Self> {
        let (mut taken, mut used) = (Vec::new(), BTreeMap::new());
        for &edge in &automaton.incoming[point] {
            let mut parts = vec![automaton.relation(cx, edge)];
            for (copy, source) in automaton.edges[edge].sources.iter().enumerate() {
                parts.push(*used.entry((*source, copy)).or_insert_with(|| cx.flag("used")));
            }
            let (flag, meaning) = (cx.flag("taken"), cx.terms.and(parts));
            session.assert_if(cx, flag, meaning)?;
            taken.push(flag);
        }
        let some_edge = cx.terms.or(taken.iter().copied());
        session.assert(cx, some_edge)?;
        let (top, some_source) = (cx.flag("depth"), cx.terms.or(used.values().copied()));
        let empty = cx.terms.not(some_source);
        session.assert_if(cx, top, empty)?;
        let sources = used.into_iter().map(|((point, copy), used)| Source { point, copy, used, seen: 0 }).collect();
        Ok(Encoding { session, taken, sources, depths: [(0, top)].into(), asserted: FxHashMap::default(), outdated: 0 })
    }

    fn catch_up(&mut self, cx: &mut Context, automaton: &Automaton, tree: &Tree) -> Result<()> {
        for Source { point, copy, used, seen } in &mut self.sources {
            for &id in &tree.changes[*point][*seen..] {
                let lemma = &tree.lemmas[id];
                if lemma.depth == 0 || self.asserted.get(&(id, *copy)) == Some(&lemma.depth) {
                    continue;
                }
                self.outdated += usize::from(self.asserted.insert((id, *copy), lemma.depth).is_some());
                let applies = match lemma.depth {
                    FOREVER => Terms::TRUE,
                    depth => *self.depths.entry(depth).or_insert_with(|| cx.flag("depth")),
                };
                let (unless, formula) =
                    (cx.negation(&[*used, applies]), automaton.shifted(cx, *point, lemma.formula, *copy));
                let clause = cx.terms.or([unless, formula]);
                self.session.assert(cx, clause)?;
            }
            *seen = tree.changes[*point].len();
        }
        Ok(())
    }

    fn is_cluttered(&self, tree: &Tree) -> bool {
        let current: usize = self.sources.iter().map(|source| tree.label(source.point, 1).count()).sum();
        self.asserted.len() + self.outdated > 2 * current + MAX_OUTDATED
    }
}

impl<'a, 'h> Post<'a, 'h> {
    pub fn new(automaton: &'a Automaton) -> Post<'a, 'h> {
        Post { automaton, encodings: BTreeMap::new() }
    }

    fn encoding(&mut self, cx: &mut Context<'h>, tree: &Tree, point: PointId) -> Result<&mut Encoding<'h>> {
        let mut encoding = match self.encodings.remove(&point) {
            Some(encoding) if !encoding.is_cluttered(tree) => encoding,
            old => {
                let is_full = old.is_none() && self.encodings.len() >= MAX_SESSIONS;
                let spare = if is_full { self.encodings.pop_last().map(|(_, other)| other) } else { old };
                let mut session = spare.map_or_else(|| Session::open(cx), |spare| Ok(spare.session))?;
                session.clear()?;
                Encoding::new(cx, self.automaton, point, session)?
            }
        };
        encoding.catch_up(cx, self.automaton, tree)?;
        Ok(self.encodings.entry(point).or_insert(encoding))
    }

    /// If no edge gives a state of the goal: a subset of its literals, and a depth at least its
    /// own, for which that is true too. Otherwise [`Post::witness`] tells how one does.
    ///
    /// By induction on the depth, the sources may be taken to be outside the goal.
    pub fn excludes(&mut self, cx: &mut Context<'h>, tree: &Tree, goal: &Goal) -> Result<Option<Goal>> {
        self.excludes_given(cx, tree, goal, &[])
    }

    pub fn excludes_given(
        &mut self,
        cx: &mut Context<'h>,
        tree: &Tree,
        goal: &Goal,
        extra: &[TermId],
    ) -> Result<Option<Goal>> {
        let automaton = self.automaton;
        let encoding = self.encoding(cx, tree, goal.point)?;
        let mut assumptions = encoding.depths.range(goal.depth - 1..).rev().map(|(_, flag)| *flag).collect_vec();
        assumptions.extend(extra);
        for source in encoding.sources.iter().filter(|source| source.point == goal.point) {
            let outside = cx.negation(&goal.cube);
            let outside = automaton.shifted(cx, goal.point, outside, source.copy);
            assumptions.push(cx.terms.implies(source.used, outside));
        }
        let next = cx.shift(&goal.cube, &automaton.variables[goal.point], 0, NEXT);
        assumptions.extend(&next);
        if encoding.session.satisfiable(cx, &assumptions)? {
            return Ok(None);
        }
        let core = encoding.session.core()?;
        let cube = goal.cube.iter().zip(&next).filter(|(_, next)| core.contains(next)).map(|(own, _)| *own).collect();
        let needed = encoding.depths.iter().find(|(_, flag)| core.contains(flag));
        Ok(Some(Goal { point: goal.point, depth: needed.map_or(FOREVER, |(depth, _)| depth + 1), cube }))
    }

    /// The edge and the inputs with which the last query about this point was met.
    pub fn witness(&mut self, cx: &mut Context, point: PointId) -> Result<(EdgeId, Valuation)> {
        let Encoding { session, taken, .. } = self.encodings.get_mut(&point).expect("the point was just queried");
        let edge = self.automaton.incoming[point][session.first_set(cx, taken)?];
        Ok((edge, self.model(cx, edge)?))
    }

    /// The inputs of an edge that the last query about its target took.
    pub fn model(&mut self, cx: &mut Context, edge: EdgeId) -> Result<Valuation> {
        let encoding = self.encodings.get_mut(&self.automaton.edges[edge].target).expect("the point was just queried");
        encoding.session.model(cx, &self.automaton.inputs[edge])
    }

    /// An assumption for [`Post::excludes_given`]: that this edge is the one taken.
    pub fn taken(&self, edge: EdgeId) -> TermId {
        let target = self.automaton.edges[edge].target;
        let position = self.automaton.incoming[target].iter().position(|other| *other == edge);
        self.encodings[&target].taken[position.expect("an edge enters its target")]
    }

    /// The label of one source of an edge into a node of this depth, said of its copy.
    pub fn source_label(&self, cx: &mut Context, tree: &Tree, edge: EdgeId, copy: usize, depth: usize) -> Vec<TermId> {
        let source = self.automaton.edges[edge].sources[copy];
        let above = if depth == FOREVER { depth } else { depth - 1 };
        let label = tree.label(source, above).map(|lemma| lemma.formula).collect_vec();
        cx.shift(&label, &self.automaton.variables[source], 0, copy)
    }

    /// Some of the states that an edge gives from inputs that meet `premises`, as `model` does.
    pub fn image(
        &self,
        cx: &mut Context,
        edge: EdgeId,
        mut model: Valuation,
        mut premises: Vec<TermId>,
    ) -> Result<Vec<TermId>> {
        let (updates, variables) =
            (&self.automaton.edges[edge].updates, &self.automaton.variables[self.automaton.edges[edge].target]);
        let next = cx.copies(variables, NEXT);
        for (variable, update) in next.iter().zip(updates) {
            let value = model.value(&cx.terms, *update)?;
            model.set(*variable, value);
        }
        premises.push(self.automaton.relation(cx, edge));
        cx.work += 100 + 2 * cx.terms.subterms(premises.iter().copied()).len() as u64;
        let cube = project(&mut cx.terms, &mut model, &premises, |variable| next.contains(&variable))?;
        let shifted = cx.shift(&cube, variables, NEXT, 0);
        Ok(super::respell(&mut cx.terms, shifted))
    }

    /// Makes a lemma label deeper nodes, if the edges keep it true.
    pub fn push_forward(&mut self, cx: &mut Context<'h>, tree: &mut Tree, id: LemmaId) -> Result<()> {
        let lemma = &tree.lemmas[id];
        let Some(cube) = lemma.cube.clone().filter(|_| lemma.depth != 0) else { return Ok(()) };
        let goal = Goal { point: lemma.point, depth: lemma.depth + 1, cube };
        if tree.is_obstructed(&cx.terms, id)? {
            return Ok(());
        }
        match self.excludes(cx, tree, &goal)? {
            Some(stronger) if stronger.cube.len() < goal.cube.len() => tree.refine(cx, &stronger),
            Some(same) => tree.deepen(&cx.terms, id, same.depth),
            None => {
                let (edge, mut model) = self.witness(cx, goal.point)?;
                for (copy, &point) in self.automaton.edges[edge].sources.iter().enumerate() {
                    let variables = &self.automaton.variables[point];
                    let values: Vec<_> =
                        cx.copies(variables, copy).iter().map(|input| model.value(&cx.terms, *input)).try_collect()?;
                    let state = variables.iter().copied().zip(values).collect();
                    tree.lemmas[id].obstacle.push(Witness { point, state, survived: tree.changes[point].len() });
                }
            }
        }
        Ok(())
    }
}
