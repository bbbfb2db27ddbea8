//! Transition power abstraction (Blicha, Fedyukovich, Hyvärinen and Sharygina, TACAS 2022).
//!
//! A loop becomes a relation that is one round of it, or two of the relation in a row. What a search knows of
//! that at depth `n` holds of up to `2^n` rounds, so it gets to deep violations in few levels.

use itertools::Itertools;

use crate::automaton::{Automaton, Derivation, Edge, Firing};
use crate::context::{Context, Result, Stop};

const MAX_VARIABLES: usize = 12;
const MAX_ROUNDS: usize = 1 << 21;

/// Its first edges are the original's, with each loop as a first round of its relation.
pub struct Squared {
    pub automaton: Automaton,
    /// For each of those edges, how many of its choices stand for the state before the round.
    states: Vec<usize>,
}

impl Squared {
    pub fn of(cx: &mut Context, original: &Automaton) -> Option<Squared> {
        let is_loop = |edge: &Edge| edge.sources == [edge.target];
        let points = original.edges.iter().filter(|edge| is_loop(edge)).map(|edge| edge.target).unique().collect_vec();
        let is_small = points.iter().all(|point| original.variables[*point].len() <= MAX_VARIABLES);
        (is_small && !points.is_empty() && original.is_linear() && original.is_arithmetic(&cx.terms)).then_some(())?;
        let (mut variables, mut edges) = (original.variables.clone(), original.edges.clone());
        let mut states = vec![0; edges.len()];
        for point in points {
            let (own, relation) = (&original.variables[point], variables.len());
            let pair = own.iter().chain(own).map(|variable| cx.twin(*variable)).collect_vec();
            for &id in original.incoming[point].iter().filter(|id| is_loop(&original.edges[**id])) {
                let (edge, before) = (&original.edges[id], own.iter().map(|it| cx.twin(*it)).collect_vec());
                let [guard, updates] = [&[edge.guard][..], &edge.updates].map(|it| cx.substitute(it, own, &before));
                let [updates, choices] = [&updates, &edge.choices].map(|rest| [&before[..], rest].concat());
                (edges[id], states[id]) =
                    (Edge { sources: Vec::new(), target: relation, guard: guard[0], updates, choices }, own.len());
            }
            let (second, size) = (cx.copies(&pair, 1), own.len());
            for (first, kept, middle) in [(relation, &pair[..size], &pair[size..]), (point, &[][..], &own[..])] {
                let meets = cx.equalities(middle, &second[..size]);
                let (guard, updates) = (cx.terms.and(meets), [kept, &second[size..]].concat());
                edges.push(Edge { sources: vec![first, relation], target: first, guard, updates, choices: Vec::new() });
            }
            variables.push(pair);
        }
        let hints = vec![Vec::new(); variables.len()];
        Some(Squared { automaton: Automaton::new(cx, variables, hints, edges), states })
    }

    /// The same run, by the original's edges.
    pub fn unfold(&self, derivation: &Derivation) -> Result<Derivation> {
        let (mut run, mut pending) = (Derivation::new(), vec![(derivation.len() - 1, false)]);
        while let Some((position, is_ready)) = pending.pop() {
            let Firing { edge, choices, premises } = &derivation[position];
            if !is_ready {
                pending.push((position, true));
                pending.extend(premises.iter().rev().map(|premise| (*premise, false)));
            } else if let Some(&skipped) = self.states.get(*edge) {
                Firing::extend(&mut run, *edge, choices[skipped..].to_vec());
            }
            if run.len() > MAX_ROUNDS {
                return Err(Stop::Failed("the run that it found is too long to replay".into()));
            }
        }
        Ok(run)
    }
}
