//! The edges into one point, in a solver.

use std::collections::BTreeMap;

use tribunal_ir::TermId;
use tribunal_symbolic::{Valuation, project, respell};

use crate::automaton::{Automaton, EdgeId, PointId};
use crate::context::{Context, NEXT, Result};
use crate::session::Session;

const MAX_SOLVERS: usize = 64;

/// Says that some edge gives the [`NEXT`] copy of the point's variables.
pub struct Arrivals<'h> {
    pub session: Session<'h>,
    pub sources: Vec<Source>,
    /// For each edge, that it is taken.
    taken: BTreeMap<EdgeId, TermId>,
}

pub struct Source {
    pub point: PointId,
    pub copy: usize,
    /// That the edge which is taken reads this copy of this point.
    pub used: TermId,
}

impl<'h> Arrivals<'h> {
    fn new(cx: &mut Context<'h>, automaton: &Automaton, point: PointId, mut session: Session<'h>) -> Result<Self> {
        let (mut taken, mut used) = (BTreeMap::new(), BTreeMap::new());
        for &edge in &automaton.incoming[point] {
            let mut parts = vec![automaton.relation(cx, edge)];
            for (copy, source) in automaton.edges[edge].sources.iter().enumerate() {
                parts.push(*used.entry((*source, copy)).or_insert_with(|| cx.flag("used")));
            }
            let (flag, meaning) = (cx.flag("taken"), cx.terms.and(parts));
            session.assert_if(cx, flag, meaning)?;
            taken.insert(edge, flag);
        }
        let some_edge = cx.terms.or(taken.values().copied());
        session.assert(cx, some_edge)?;
        let sources = used.into_iter().map(|((point, copy), used)| Source { point, copy, used }).collect();
        Ok(Arrivals { session, sources, taken })
    }

    pub fn taken(&self, edge: EdgeId) -> TermId {
        self.taken[&edge]
    }

    /// The edge and the inputs with which the last query was met.
    pub fn witness(&mut self, cx: &mut Context, automaton: &Automaton) -> Result<(EdgeId, Valuation)> {
        let (edges, flags): (Vec<EdgeId>, Vec<TermId>) = self.taken.iter().map(|(edge, flag)| (*edge, *flag)).unzip();
        let edge = edges[self.session.first_set(cx, &flags)?];
        Ok((edge, self.session.model(cx, &automaton.inputs[edge])?))
    }
}

/// A solver for each point that is in use, with the search's own record of what it has been told.
pub struct Solvers<'h, Record>(BTreeMap<PointId, (Arrivals<'h>, Record)>);

impl<Record> Default for Solvers<'_, Record> {
    fn default() -> Self {
        Solvers(BTreeMap::new())
    }
}

impl<'h, Record: Default> Solvers<'h, Record> {
    /// The point's solver, which starts again if it has none or `is_cluttered`.
    pub fn open(
        &mut self,
        cx: &mut Context<'h>,
        automaton: &Automaton,
        point: PointId,
        is_cluttered: impl Fn(&Arrivals, &Record) -> bool,
    ) -> Result<&mut (Arrivals<'h>, Record)> {
        if self.0.get(&point).is_none_or(|(arrivals, record)| is_cluttered(arrivals, record)) {
            let mut spare = self.0.remove(&point);
            if self.0.len() >= MAX_SOLVERS {
                spare = self.0.pop_last().map(|(_, other)| other);
            }
            let mut session = spare.map_or_else(|| Session::open(cx), |(spare, _)| Ok(spare.session))?;
            session.clear()?;
            self.0.insert(point, (Arrivals::new(cx, automaton, point, session)?, Record::default()));
        }
        Ok(self.0.get_mut(&point).expect("it was just made"))
    }

    pub fn latest(&mut self, point: PointId) -> &mut Arrivals<'h> {
        &mut self.0.get_mut(&point).expect("the point was just queried").0
    }
}

/// Some of the states that an edge gives from inputs that meet `premises`, as `model` does.
pub(super) fn image(
    cx: &mut Context,
    automaton: &Automaton,
    edge: EdgeId,
    mut model: Valuation,
    mut premises: Vec<TermId>,
) -> Result<Vec<TermId>> {
    let (updates, variables) = (&automaton.edges[edge].updates, &automaton.variables[automaton.edges[edge].target]);
    let next = cx.copies(variables, NEXT);
    for (variable, update) in next.iter().zip(updates) {
        let value = model.value(&cx.terms, *update)?;
        model.set(*variable, value);
    }
    premises.push(automaton.relation(cx, edge));
    cx.work += 100 + 2 * cx.terms.subterms(premises.iter().copied()).len() as u64;
    let cube = project(&mut cx.terms, &mut model, &premises, |variable| next.contains(&variable))?;
    let shifted = cx.shift(&cube, variables, NEXT, 0);
    Ok(respell(&mut cx.terms, shifted))
}
