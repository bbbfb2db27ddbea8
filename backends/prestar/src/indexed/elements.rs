//! From a formula to elements: its choices become indices or are projected out.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{LocationId, Op, Rewriter, Scope, Sort, TermId, Terms};
use tribunal_plugin::Unknown;

use super::differences::{Case, Fact, solution};
use super::split::Universals;
use super::{Element, Indexed, cells, tallies};

impl Indexed<'_> {
    /// Every way to make each hidden variable that the formula uses as an index, and `also` those, one of
    /// the indices or a new one.
    pub(super) fn placements(
        &mut self,
        threads: &[LocationId],
        formula: TermId,
        hidden: &[TermId],
        also: &[TermId],
    ) -> Vec<(Vec<LocationId>, Rewriter)> {
        let terms = &self.view.terms;
        let used = if hidden.is_empty() { Vec::new() } else { terms.subterms(cells::indices(terms, formula)) };
        let (first, mut found) = (self.real(threads).len(), vec![(threads.len(), Vec::new())]);
        for &choice in
            hidden.iter().filter(|it| (used.contains(it) || also.contains(it)) && *terms.sort(**it) == Sort::Int)
        {
            let extended = |(count, placed): (usize, Vec<_>)| {
                (first..=count).map(move |at| (count.max(at + 1), [&placed[..], &[(choice, at)]].concat()))
            };
            found = found.into_iter().flat_map(extended).collect();
        }
        let placement = |(count, placed): (usize, Vec<(TermId, usize)>)| {
            let threads = threads.iter().copied().pad_using(count, |_| self.index_location).collect();
            let index = |(choice, at)| (choice, self.view.terms.read(Scope::Mover(at as u32), self.index));
            (threads, placed.into_iter().map(index).collect())
        };
        found.into_iter().map(placement).collect()
    }

    /// The formula under a placement, in which different indices are unequal.
    pub(super) fn placed(&mut self, placement: &mut Rewriter, formula: TermId) -> TermId {
        self.effort += 3000;
        placement.rewrite(&mut self.view.terms, formula, |terms, op, operands| {
            let is_index = |term: &TermId| terms.as_var(*term).is_some_and(|(_, var)| var == self.index);
            (*op == Op::Eq && operands.iter().all(is_index)).then(|| Terms::bool(operands[0] == operands[1]))
        })
    }

    /// Cases of a formula about these threads and indices.
    pub(super) fn cases(
        &mut self,
        threads: &[LocationId],
        formula: TermId,
        is_exact: bool,
        most: usize,
    ) -> Result<Vec<Case>, Unknown> {
        let (mut indices, distinct, terms) = (self.indices(threads), self.distinct(threads), &mut self.view.terms);
        let is_state =
            |it: &TermId| matches!(terms.as_var(*it), Some((Scope::Mover(_), _))) || self.view.shared.contains(it);
        indices.extend(
            cells::indices(terms, formula).into_iter().filter(|it| is_state(it) || terms.as_const(*it).is_some()),
        );
        for (position, at) in (0..).zip(threads).filter(|it| *it.1 != self.index_location) {
            let identities = self.view.model.procedure_at(*at).locals.iter().filter(|it| self.identities.contains(it));
            indices.extend(identities.map(|local| terms.read(Scope::Mover(position), *local)));
        }
        let (indices, formula) = (indices.into_iter().unique().collect_vec(), terms.and([formula, distinct]));
        self.splitter.cases(
            terms,
            formula,
            Universals { indices: &indices, kept: is_exact.then_some(self.other) },
            most,
        )
    }

    /// They include every state in which some values of the hidden variables satisfy the formula.
    pub(super) fn elements(
        &mut self,
        threads: &[LocationId],
        formula: TermId,
        hidden: &[TermId],
        is_exact: bool,
    ) -> Result<Vec<Element>, Unknown> {
        if formula == Terms::FALSE {
            return Ok(Vec::new());
        }
        self.host.proceed(0)?;
        let mut found = Vec::new();
        for case in self.cases(threads, formula, is_exact, usize::MAX)? {
            let (mut counted, bounds) = (case.clone(), self.counted(threads));
            if bounds.into_iter().all(|bound| counted.assume(self.splitter.fact(&mut self.view.terms, bound))) {
                found.extend(self.projected(threads, &case, hidden));
            }
        }
        Ok(found)
    }

    /// What the tallies say of a state with these threads.
    pub(super) fn counted(&mut self, threads: &[LocationId]) -> Vec<TermId> {
        self.tallies.iter().map(|tally| tallies::bound(&mut self.view.terms, tally, threads)).collect()
    }

    /// Whether the fact speaks only of where indices lie, among themselves and the processes.
    pub(super) fn is_about_indices(&self, fact: Fact) -> bool {
        let is_index = |point: &Option<TermId>| point.is_some_and(|point| self.is_index(point));
        fact.points().is_some_and(|points| {
            points.iter().any(is_index) && points.iter().all(|it| is_index(it) || it.is_none() || *it == self.extent)
        })
    }

    /// Leaves out the hidden variables, and the indices and ever-present threads of which nothing is said.
    fn projected(&mut self, threads: &[LocationId], case: &Case, hidden: &[TermId]) -> Option<Element> {
        let mut cube = self.cube(case, hidden);
        let mut said = FxHashSet::default();
        for &literal in &cube {
            let fact = self.splitter.fact(&mut self.view.terms, literal);
            if !self.is_about_indices(fact) {
                said.extend(self.literals.threads(&self.view.terms, literal).iter().copied());
            }
        }
        let is_sole =
            |at: &LocationId| self.occupied.contains(at) && threads.iter().filter(|it| *it == at).count() == 1;
        let is_idle = |position: &usize| {
            !said.contains(position) && (threads[*position] == self.index_location || is_sole(&threads[*position]))
        };
        let (idle, kept): (Vec<_>, Vec<_>) = (0..threads.len()).partition(is_idle);
        if idle.iter().any(|position| threads[*position] == self.index_location) {
            let idle = idle.iter().map(|position| self.view.terms.read(Scope::Mover(*position as u32), self.index));
            let hidden = idle.chain(hidden.iter().copied()).collect_vec();
            cube = self.cube(case, &hidden);
            // There still have to be enough processes for them all.
            let needed = self.ranges(threads, case).iter().filter(|bounds| bounds.len() == 2).count();
            let (least, terms) = (self.view.terms.int(needed), &mut self.view.terms);
            cube.extend(self.extent.filter(|_| needed > 1).map(|extent| terms.at_most(least, extent)));
        }
        let cube = self.part(&cube, &kept);
        self.element(kept.iter().map(|position| threads[*position]).collect(), cube)
    }

    /// For each index, the ends of the processes' range that it is known to keep within.
    pub(super) fn ranges(&mut self, threads: &[LocationId], case: &Case) -> Vec<Vec<TermId>> {
        let (indices, terms) = (self.indices(threads), &mut self.view.terms);
        let known = |index| {
            let (zero, below) = (terms.int(0), self.extent.map(|extent| terms.less(index, extent)));
            let bounds = below.into_iter().chain([terms.at_most(zero, index)]);
            bounds.filter(|bound| case.truth(self.splitter.fact(terms, *bound)) == Some(true)).collect()
        };
        indices.into_iter().map(known).collect()
    }

    /// The literals that speak only of the threads at these positions, with those renumbered.
    pub(super) fn part(&mut self, cube: &[TermId], kept: &[usize]) -> Vec<TermId> {
        let position = |thread| kept.iter().position(|it| *it == thread);
        cube.iter().filter_map(|literal| self.literals.rename(&mut self.view.terms, *literal, position)).collect()
    }

    fn cube(&mut self, case: &Case, hidden: &[TermId]) -> Vec<TermId> {
        self.effort += 4000;
        let hides = |terms: &Terms, term| terms.subterms([term]).iter().any(|part| hidden.contains(part));
        let rank = |point| (!hides(&self.view.terms, point)).then(|| u8::from(!self.is_index(point)));
        let (mut facts, solved) = case.project(rank);
        let is_distinctness = |fact: &Fact| {
            let between = fact.points().is_some_and(|it| it.iter().all(|it| it.is_some_and(|it| self.is_index(it))));
            between && matches!(fact, Fact::Equal(_, 0, false))
        };
        facts.retain(|fact| !is_distinctness(fact));
        let terms = &mut self.view.terms;
        let mut solved =
            Rewriter::from_iter(solved.into_iter().map(|(it, gap, offset)| (it, solution(terms, gap, offset))));
        let mut cube = facts.into_iter().map(|fact| fact.term(terms)).collect_vec();
        for &(atom, truth) in &case.others {
            let literal = Fact::Other(solved.substitute(terms, atom), truth).term(terms);
            cube.extend((!hides(terms, literal)).then_some(literal));
        }
        let sorts = terms.reads(cube.iter().copied()).into_iter().flat_map(|(scope, var)| {
            let (variable, sort) = (terms.read(scope, var), terms.variable(var).sort.clone());
            let within = terms.within(variable, &sort);
            terms.conjuncts(within)
        });
        let sorts = sorts.chain([Terms::TRUE]).collect_vec();
        cube.into_iter().filter(|literal| !sorts.contains(literal)).sorted_unstable().dedup().collect()
    }

    /// `None` if the cube is plainly false.
    pub(super) fn element(&mut self, threads: Vec<LocationId>, cube: Vec<TermId>) -> Option<Element> {
        let (distinct, terms, mut case) = (self.distinct(&threads), &mut self.view.terms, Case::default());
        let mut known = vec![distinct];
        for (scope, var) in terms.reads(cube.iter().copied()) {
            let (variable, sort) = (terms.read(scope, var), terms.variable(var).sort.clone());
            known.push(terms.within(variable, &sort));
        }
        let known = known.into_iter().flat_map(|it| terms.conjuncts(it)).chain(cube.iter().copied()).collect_vec();
        self.effort += 100 * known.len() as u64;
        known.into_iter().all(|it| it != Terms::FALSE && case.assume(self.splitter.fact(terms, it))).then_some(())?;
        Some(Element { configuration: Rc::new(self.literals.configuration(terms, threads, cube)), case: Rc::new(case) })
    }
}
