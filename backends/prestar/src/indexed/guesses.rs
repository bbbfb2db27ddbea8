//! Guesses: as few of an element's threads, indices and literals as the small instances never show together.

use itertools::Itertools;
use smallvec::SmallVec;
use tribunal_ir::{LocationId, Op, Scope, Sort, TermId, Terms, Value};

use super::instance::SMALL;
use super::{Element, Indexed};
use crate::domain::StateId;
use crate::multisets::configuration::Picks;
use crate::multisets::states::Scene;

/// The most threads and indices in a guess.
const MAX_GUESSED: usize = 3;
/// The most parts of one size that are tried.
const MAX_PARTS: usize = 32;

impl Indexed<'_> {
    /// A state of the forward run in which the cube holds of such threads and indices.
    fn sighting(&mut self, threads: &[LocationId], cube: &[TermId]) -> Option<StateId> {
        let (real, instance, view) = (self.real(threads), &self.instance, &self.view);
        let sightings = self.sightings.entry(threads.to_vec()).or_default();
        sightings.add_rows(instance.states.len(), |id| {
            let state = &instance.states[id];
            let indices = (0..instance.processes(state)).permutations(threads.len() - real.len());
            let rows = instance.semantics.matchings(state, real).into_iter().cartesian_product(indices);
            rows.map(|(picks, indices)| picks.into_iter().chain(indices).collect::<Picks>()).collect()
        });
        let work = sightings.evaluate(cube, |id, picks, literal| {
            let index =
                |position: usize| (Op::Var(Scope::Mover(position as u32), self.index), Value::int(picks[position]));
            let indices: SmallVec<[_; MAX_GUESSED]> = (real.len()..picks.len()).map(index).collect();
            let scene = Scene::new(&instance.states[id], picks);
            instance.semantics.value_with(view, scene, literal, &indices).is_some_and(|value| value.is_true())
        });
        instance.semantics.spend(work);
        sightings.find(cube)
    }

    /// The positions of few threads and indices, the fewest first.
    fn parts(&self, threads: &[LocationId], most: usize) -> Vec<(Vec<usize>, Vec<LocationId>)> {
        let parts = (0..=most).flat_map(|size| (0..threads.len()).combinations(size).take(MAX_PARTS));
        let parts = parts.map(|part| (part.clone(), part.iter().map(|position| threads[*position]).collect_vec()));
        parts.filter(|(_, threads)| threads.len() - self.real(threads).len() <= SMALL).collect()
    }

    pub(super) fn seen(&mut self, element: &Element) -> Option<StateId> {
        (element.threads.len() <= MAX_GUESSED).then_some(())?;
        // Most are told from every state by a part, for which sightings are shared.
        for (part, threads) in self.parts(&element.threads, element.threads.len().saturating_sub(1)) {
            let cube = self.part(&element.cube, &part);
            self.sighting(&threads, &cube)?;
        }
        self.sighting(&element.threads, &element.cube)
    }

    pub(super) fn unseen_part(&mut self, whole: &Element) -> Option<Element> {
        let (candidates, ranges) = self.candidates(whole);
        for (part, threads) in self.parts(&whole.threads, MAX_GUESSED) {
            let cube = self.part(&candidates, &part);
            if self.sighting(&threads, &cube).is_some() {
                continue;
            }
            let mut cube = self.sightings[&threads].unseen_part(&cube);
            (0..cube.len()).for_each(|position| self.halve(&threads, &mut cube, position));
            cube.extend(self.part(&ranges, &part));
            let Some(guess) = self.element(threads, cube) else { continue };
            if self.is_within(&guess, whole) {
                return None;
            } else if !self.wrong.clone().iter().any(|wrong| self.is_within(wrong, &guess)) {
                return Some(guess);
            }
        }
        None
    }

    /// How a thread's count never stands to a shared one, or to that of another thread, as tickets never agree.
    /// A search would meet these only within ever larger elements.
    pub(super) fn unseen_comparisons(&mut self) -> Vec<Element> {
        let (view, mut cubes) = (&mut self.view, Vec::new());
        let is_count = |terms: &Terms, it: TermId| {
            *terms.sort(it) == Sort::Int && terms.as_var(it).is_some_and(|(_, var)| self.counting.contains(&var))
        };
        let shared = view.shared.iter().copied().filter(|it| is_count(&view.terms, *it)).collect_vec();
        let produced = self.variants.iter().flat_map(|variant| &variant.rewrite.produced);
        for at in produced.map(|(_, atom)| atom.location).sorted().dedup() {
            for (own, other) in view.atom(at, 0).values.into_iter().zip(view.atom(at, 1).values) {
                if is_count(&view.terms, own) {
                    cubes.push((vec![at, at], view.terms.equal(own, other)));
                    let pairs = shared.iter().flat_map(|global| [(own, *global), (*global, own)]);
                    cubes.extend(pairs.map(|(low, high)| (vec![at], view.terms.less(low, high))));
                }
            }
        }
        cubes.retain(|(threads, literal)| {
            self.sighting(threads, &[]).is_some() && self.sighting(threads, &[*literal]).is_none()
        });
        cubes
            .into_iter()
            .take(MAX_PARTS)
            .filter_map(|(threads, literal)| self.element(threads, vec![literal]))
            .collect()
    }

    /// The literals to choose from, and those that keep its indices among the processes. Every guess
    /// has the latter, since the instances show no other index.
    fn candidates(&mut self, whole: &Element) -> (Vec<TermId>, Vec<TermId>) {
        let derived = whole.case.comparisons().map(|fact| fact.term(&mut self.view.terms)).collect_vec();
        let mut candidates = whole.cube.iter().copied().chain(derived).unique().collect_vec();
        candidates.retain(|literal| {
            let fact = self.splitter.fact(&mut self.view.terms, *literal);
            let Some(points) = fact.points() else { return true };
            let is_order = points.iter().all(|point| point.is_some_and(|point| self.is_index(point)));
            let is_size = points.iter().all(|point| point.is_none() || *point == self.extent);
            is_order || !is_size && !self.is_about_indices(fact)
        });
        (candidates, self.ranges(&whole.threads, &whole.case).concat())
    }

    /// Weakens an equation between counts to one of its halves, if that is not seen either.
    fn halve(&mut self, threads: &[LocationId], cube: &mut [TermId], position: usize) {
        let (whole, terms) = (cube[position], &mut self.view.terms);
        let counts = terms.reads([whole]).iter().any(|(_, var)| self.counting.contains(var));
        for half in self.splitter.fact(terms, whole).halves().into_iter().flatten().filter(|_| counts) {
            cube[position] = half.term(&mut self.view.terms);
            if self.sighting(threads, cube).is_none() {
                return;
            }
        }
        cube[position] = whole;
    }
}
