//! A known state has all that came before it, most of which an attack does not need.

use itertools::Itertools;
use tribunal_ir::Value;
use tribunal_ir::evidence::Trace;
use tribunal_ir::view::{Rewrite, Rewriting};

use super::Trees;
use crate::domain::StateId;
use crate::multisets::states::{Origin, Scene, Semantics, State, trace};

/// A rewrite, the values of the atoms that it consumed, and its choices.
type Event<'t> = (&'t Rewrite, Vec<&'t [Value]>, &'t [Value]);

impl Trees<'_> {
    /// The run to a bad state, less each step that it can do without.
    pub(super) fn shortened(&self, bad: StateId) -> Trace {
        let (states, mut events, mut id) = (&self.known.states, Vec::new(), bad);
        while let Origin::Step(earlier, step) = &states[id].origin {
            let (rewrite, picks) = &self.arrivals[&id];
            let consumed = picks.iter().map(|pick| &states[*earlier].locals[*pick][..]).collect();
            events.insert(0, (&self.view.rewrites[*rewrite], consumed, &step.choices[..]));
            id = *earlier;
        }
        let mut shortest = trace(states, bad);
        for position in (0..events.len()).rev() {
            let event = events.remove(position);
            match replay(&self.view, &self.semantics, &states[id], &events) {
                Some(shorter) => shortest = shorter,
                None => events.insert(position, event),
            }
        }
        shortest
    }
}

fn replay(view: &Rewriting, semantics: &Semantics, start: &State, events: &[Event]) -> Option<Trace> {
    let mut states = vec![start.clone()];
    for (id, (rewrite, consumed, choices)) in events.iter().enumerate() {
        let (state, mut picks) = (&states[id], Vec::new());
        for (at, values) in rewrite.consumed.iter().zip(consumed) {
            let others =
                state.locations.iter().positions(|own| own == at).filter(|it| !picks.contains(it)).collect_vec();
            // One that stands alone may differ, as the latest name does once a step is gone.
            picks.push(*others.iter().find(|it| others.len() == 1 || state.locals[**it] == *values)?);
        }
        let scene = Scene { state, picks: &picks, choices: (&rewrite.choices, choices) };
        semantics.holds(view, scene, rewrite.guard).then_some(())?;
        states.push(semantics.after(view, id, scene, rewrite)?);
    }
    semantics.is_bad(view, &states[events.len()]).then(|| trace(&states, events.len()))
}
