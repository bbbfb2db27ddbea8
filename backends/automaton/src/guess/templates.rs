//! What guesses are made of, collected from the automaton's guards, updates and assertions.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::number_ops::Abs;
use tribunal_ir::{IBig, Op, Rewriter, Sort, TermId, Terms};
use tribunal_symbolic::{Constraint, Definitions, Linear, Relation, normalise};

use crate::automaton::{Automaton, ERROR, Edge, EdgeId, PointId};
use crate::context::{Context, NEXT, pairing};
use crate::indexed::counters;

/// Beyond this many variables of a sort, pairs of them are not tried.
const MAX_PAIRED: usize = 10;
const MAX_MULTIPLIED: usize = 5;
const MAX_BRANCHES: usize = 7;
const MAX_DIRECTIONS: usize = 320;
const MAX_TESTS: usize = 40;
const MAX_COMPOUND_NUMBERS: usize = 10;

/// Where a test comes from, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// It says where the index of the automaton lies.
    Index,
    /// It decides what a loop on this point does.
    Loop,
    Guard,
    Assertion,
    /// It is a test of a neighbouring point.
    Neighbour,
}

#[derive(Default)]
pub struct Template {
    index: Option<TermId>,
    /// By sort, the terms among which affine relations are sought.
    pub numbers: BTreeMap<Sort, Vec<TermId>>,
    /// Forms to bound from above.
    pub directions: Vec<Linear>,
    /// How many of them, from the first, are single numbers or are tested by the automaton.
    pub plain_directions: usize,
    /// Atoms that may tell phases apart.
    pub tests: Vec<(TermId, Source)>,
    /// Formulas that may be always true, or always false.
    pub claims: Vec<TermId>,
}

/// One for each point.
pub fn templates(cx: &mut Context, automaton: &Automaton) -> Vec<Template> {
    let mut templates =
        automaton.variables.iter().map(|_| Template { index: automaton.index, ..Template::default() }).collect_vec();
    let mut onwards = (0..automaton.edges.len()).map(|edge| inverse(cx, automaton, edge)).collect_vec();
    for (id, edge) in automaton.edges.iter().enumerate() {
        let mut terms = cx.terms.subterms(edge.terms());
        terms.extend(at_index(cx, automaton, edge, &terms));
        for (copy, &source) in edge.sources.iter().enumerate() {
            let kind =
                [(source, Source::Loop), (ERROR, Source::Assertion)].into_iter().find(|kind| kind.0 == edge.target);
            let found = about(cx, &automaton.variables[source], copy, &terms);
            templates[source].note(&mut cx.terms, &found, kind.map_or(Source::Guard, |kind| kind.1));
        }
        let atoms = terms.into_iter().filter(|term| is_test(&cx.terms, *term)).collect_vec();
        let moved = cx.rewrite(&atoms, &mut onwards[id]);
        let found = about(cx, &automaton.variables[edge.target], NEXT, &moved);
        let is_summary = edge.sources.len() != 1 && !automaton.is_linear();
        templates[edge.target].note(&mut cx.terms, &found, if is_summary { Source::Guard } else { Source::Neighbour });
    }
    for _ in 0..if automaton.index.is_some() { automaton.points.len().min(8) } else { 2 } {
        for (id, onwards) in onwards.iter_mut().enumerate() {
            share(cx, automaton, id, onwards, &mut templates);
        }
    }
    let multiplies = automaton
        .edges
        .iter()
        .any(|edge| cx.terms.subterms(edge.terms()).into_iter().any(|term| is_product(&cx.terms, term)));
    for &point in &automaton.points {
        templates[point].finish(&mut cx.terms, &automaton.variables[point], multiplies);
        templates[point].claims.extend(&automaton.hints[point]);
        templates[point].add_directions(balances(&cx.terms, automaton, point));
    }
    templates
}

/// What the edge says of its counters and of the cells that they pick, said of the index instead.
fn at_index(cx: &mut Context, automaton: &Automaton, edge: &Edge, terms: &[TermId]) -> Vec<TermId> {
    let (Some(index), Some(&source)) = (automaton.index, edge.sources.first()) else { return Vec::new() };
    let (mut about_cells, zero) = (Vec::new(), cx.terms.int(0));
    for &term in terms {
        match (cx.terms.op(term), cx.terms.operands(term)) {
            (Op::Store, &[array, at, value]) => {
                let cell = cx.terms.select(array, at);
                about_cells.extend([cell, cx.terms.equal(cell, value)]);
            }
            (op, _) if *op == Op::Select || is_test(&cx.terms, term) => about_cells.push(term),
            _ => {}
        }
    }
    let counters = counters(&cx.terms, automaton, source);
    let mut found = counters.iter().chain([&zero]).map(|counter| cx.terms.less(index, *counter)).collect_vec();
    for &key in counters.iter().chain(&edge.choices) {
        if *cx.terms.sort(key) == Sort::Int {
            found.extend(cx.substitute(&about_cells, &[key], &[index]));
        }
    }
    found
}

/// Says inputs of an edge in terms of the [`NEXT`] copy of its target, where the updates allow.
fn inverse(cx: &mut Context, automaton: &Automaton, id: EdgeId) -> Rewriter {
    let edge = &automaton.edges[id];
    let next = cx.copies(&automaton.variables[edge.target], NEXT);
    let mut equalities = cx.equalities(&next, &edge.updates);
    equalities.sort_by_cached_key(|equality| cx.terms.subterms([*equality]).len());
    Definitions::find(&mut cx.terms, &equalities, |variable| !next.contains(&variable)).substitution()
}

/// Those of the terms that read only one copy of the variables, said of the variables themselves.
fn about(cx: &mut Context, variables: &[TermId], copy: usize, terms: &[TermId]) -> Vec<TermId> {
    let copies = cx.copies(variables, copy);
    let mut closed: FxHashSet<TermId> = copies.iter().copied().collect();
    for term in cx.terms.subterms(terms.iter().copied()) {
        if cx.terms.as_var(term).is_none() && cx.terms.operands(term).iter().all(|operand| closed.contains(operand)) {
            closed.insert(term);
        }
    }
    let mut rewriter = pairing(&copies, variables);
    terms
        .iter()
        .filter(|term| closed.contains(term))
        .map(|term| rewriter.rewrite(&mut cx.terms, *term, normalise))
        .collect()
}

/// Carries tests across an edge, both ways.
fn share(cx: &mut Context, automaton: &Automaton, id: EdgeId, onwards: &mut Rewriter, templates: &mut [Template]) {
    let edge = &automaton.edges[id];
    let tests = |template: &Template| {
        let cells = template.numbers.values().flatten().filter(|_| template.index.is_some());
        template.tests.iter().map(|(test, _)| test).take(MAX_TESTS).chain(cells).copied().collect_vec()
    };
    for (copy, &source) in edge.sources.iter().enumerate().filter(|(_, source)| **source != edge.target) {
        let before = automaton.before(cx, id, &tests(&templates[edge.target]));
        let found = about(cx, &automaton.variables[source], copy, &before);
        let own = cx.shift(&tests(&templates[source]), &automaton.variables[source], 0, copy);
        templates[source].note(&mut cx.terms, &found, Source::Neighbour);
        let after = cx.rewrite(&own, onwards);
        let found = about(cx, &automaton.variables[edge.target], NEXT, &after);
        templates[edge.target].note(&mut cx.terms, &found, Source::Neighbour);
    }
}

/// Sums of two counters that a loop on the point leaves unchanged, in one round or in two.
fn balances(terms: &Terms, automaton: &Automaton, point: PointId) -> Vec<Linear> {
    let mut found = Vec::new();
    for edge in
        automaton.incoming[point].iter().map(|edge| &automaton.edges[*edge]).filter(|edge| edge.sources == [point])
    {
        let counters = automaton.variables[point]
            .iter()
            .zip(&edge.updates)
            .filter(|(variable, _)| *terms.sort(**variable) == Sort::Int);
        let counters = counters
            .map(|(variable, update)| (Linear::atom(*variable), strides(terms, *variable, *update)))
            .collect_vec();
        for [(a, of_a), (b, of_b)] in counters.iter().array_combinations() {
            let sums = of_a.iter().cartesian_product(of_b).map(|(for_b, for_a)| a.times(for_a).plus(&-for_b, b));
            found.extend(sums.map(|sum| Constraint::zero(sum).reduced().form));
        }
    }
    found
}

/// The constants that two rounds of an update may add to its variable.
fn strides(terms: &Terms, variable: TermId, update: TermId) -> Vec<IBig> {
    let (mut pending, mut once) = (vec![update], Vec::new());
    for _ in 0..MAX_BRANCHES {
        match pending.pop() {
            Some(term) if *terms.op(term) == Op::Ite => pending.extend(&terms.operands(term)[1..]),
            Some(term) => once.extend(
                Some(Linear::difference(terms, term, variable))
                    .filter(Linear::is_constant)
                    .map(|change| change.constant),
            ),
            None => break,
        }
    }
    let twice = once.iter().cartesian_product(&once).map(|(a, b)| a + b);
    twice.filter(|stride| !stride.is_zero()).sorted().dedup().collect()
}

fn is_test(terms: &Terms, term: TermId) -> bool {
    match terms.op(term) {
        Op::Const(_) | Op::Not | Op::And | Op::Or | Op::Ite => false,
        Op::Eq => *terms.sort(terms.operands(term)[0]) != Sort::Bool,
        _ => *terms.sort(term) == Sort::Bool,
    }
}

/// `index < x` for a test that compares the two, and `index < 0` for one that compares it with a small number.
fn position_test(terms: &mut Terms, test: TermId, index: TermId) -> Option<TermId> {
    let form = Constraint::of(terms, test)?.form;
    let limit = form.without(index).times(&-form.weight(index));
    let is_position = match limit.parts() {
        [] => (&limit.constant).abs() <= IBig::ONE,
        parts => parts.len() == 1 && parts[0].1.is_one(),
    };
    let below = Constraint::at_most_zero(Linear::atom(index).minus(&limit.without_constant()).offset(1));
    let below = is_position.then(|| below.term(terms))?;
    Some(if *terms.op(below) == Op::Not { terms.operands(below)[0] } else { below })
}

fn is_product(terms: &Terms, term: TermId) -> bool {
    *terms.op(term) == Op::Mul
        && terms.operands(term).iter().filter(|factor| terms.as_const(**factor).is_none()).count() > 1
}

fn is_plain(terms: &Terms, term: TermId) -> bool {
    let subterms = terms.subterms([term]);
    subterms.len() <= 40 && subterms.iter().all(|inner| !matches!(terms.op(*inner), Op::Ite | Op::Store))
}

impl Template {
    /// Adds each form and its opposite.
    fn add_directions(&mut self, forms: impl IntoIterator<Item = Linear>) {
        for form in forms {
            if self.directions.len() < MAX_DIRECTIONS && !form.is_constant() && !self.directions.contains(&form) {
                self.directions.extend([form.negated(), form]);
            }
        }
    }

    fn note(&mut self, terms: &mut Terms, found: &[TermId], source: Source) {
        for &term in found {
            let term = if *terms.op(term) == Op::Not { terms.operands(term)[0] } else { term };
            let parts = self.index.map(|_| terms.subterms([term])).unwrap_or_default();
            let reads_cell = parts.iter().any(|part| *terms.op(*part) == Op::Select);
            let (term, source) = match self.index.map(|index| (index, parts.contains(&index))) {
                Some((_, false)) if reads_cell => continue,
                Some((_, true)) if reads_cell => (term, Source::Neighbour),
                Some((index, true)) if let Some(test) = position_test(terms, term, index) => (test, Source::Index),
                Some((_, true)) => continue,
                _ => (term, source),
            };
            if is_test(terms, term) && self.tests.len() < 4 * MAX_TESTS && is_plain(terms, term) {
                match self.tests.iter_mut().find(|(test, _)| *test == term) {
                    Some((_, known)) => *known = source.min(*known),
                    None => self.tests.push((term, source)),
                }
            } else if (*terms.op(term) == Op::Select || is_product(terms, term))
                && *terms.sort(term) == Sort::Int
                && is_plain(terms, term)
            {
                let numbers = self.numbers.entry(Sort::Int).or_default();
                if numbers.len() < MAX_COMPOUND_NUMBERS && !numbers.contains(&term) {
                    numbers.push(term);
                }
            }
        }
    }

    fn finish(&mut self, terms: &mut Terms, variables: &[TermId], multiplies: bool) {
        self.tests.sort_by_key(|(_, source)| *source);
        self.tests.truncate(MAX_TESTS);
        self.claims.extend(self.tests.iter().map(|(test, _)| *test));
        let (mut sums, mut octagon) = (BTreeSet::new(), Vec::new());
        for (test, _) in &self.tests {
            if let Some(Constraint { form, relation: Relation::AtMostZero | Relation::Zero }) =
                Constraint::of(terms, *test)
            {
                sums.insert(form.without_constant());
            }
        }
        let by_sort: BTreeMap<_, _> =
            variables.iter().copied().into_group_map_by(|term| terms.sort(*term).clone()).into_iter().collect();
        for (sort, group) in by_sort {
            let pairs = group.iter().copied().array_combinations().filter(|_| group.len() <= MAX_PAIRED);
            for [a, b] in pairs {
                match sort {
                    Sort::Int => octagon
                        .extend([IBig::ONE, IBig::NEG_ONE].map(|sign| Linear::atom(a).plus(&sign, &Linear::atom(b)))),
                    Sort::BitVec(_) => self.claims.extend([[a, b], [b, a]].map(|pair| terms.apply(Op::BvSle, &pair))),
                    _ if self.index.is_none() => self.claims.push(terms.equal(a, b)),
                    _ => {}
                }
            }
            match sort {
                Sort::Bool => self.claims.extend(&group),
                Sort::Int | Sort::BitVec(_) => self.numbers.entry(sort.clone()).or_default().extend(&group),
                _ => {}
            }
            if sort == Sort::Int && multiplies && group.len() <= MAX_MULTIPLIED {
                let products =
                    group.iter().copied().combinations_with_replacement(2).map(|pair| terms.apply(Op::Mul, &pair));
                self.numbers.entry(Sort::Int).or_default().extend(products);
            }
        }
        self.numbers.values_mut().for_each(|numbers| *numbers = numbers.iter().copied().sorted().dedup().collect());
        let singles = self
            .numbers
            .values()
            .flatten()
            .filter(|number| !is_product(terms, **number))
            .map(|number| Linear::atom(*number));
        self.add_directions(singles.chain(sums).collect_vec());
        self.plain_directions = self.directions.len();
        self.add_directions(octagon);
        self.claims = self.claims.iter().copied().unique().collect();
    }
}

/// A multiple of every modulus that is likely to matter.
pub fn period(constants: &[IBig]) -> IBig {
    let small = constants
        .iter()
        .map(|constant| constant.abs())
        .filter(|size| (IBig::from(2)..=IBig::from(1024)).contains(size));
    small.fold(IBig::from(2), |period, size| &period * &size / tribunal_symbolic::gcd(&period, &size))
}
