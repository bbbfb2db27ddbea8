//! The tableau of a formula: a generalised Büchi automaton whose states are sets of obligations.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_plugin::Unknown;

use super::Effort;
use super::formula::{Formula, TRUE};
use crate::program::{Expr, Exprs};

/// What making one cover costs, in comparisons of two.
const COVER_COST: usize = 50;

/// A run is accepted if no promise is postponed by all of its edges from some point on.
pub struct Edge {
    pub guard: Expr,
    pub postponed: Vec<usize>,
    pub to: usize,
}

/// One way to meet obligations. Each list is sorted.
#[derive(Clone, Default)]
struct Cover {
    now: Vec<Expr>,
    next: Vec<usize>,
    /// The untils that it puts off.
    postponed: Vec<usize>,
}

/// The edges of each state. The first state is the initial one.
pub fn build(
    formulas: &[Formula],
    root: usize,
    exprs: &mut Exprs,
    effort: &mut Effort,
) -> Result<Vec<Vec<Edge>>, Unknown> {
    let mut expander = Expander { formulas, covers: vec![Vec::new(); root + 1], exprs, effort };
    for position in used_by(formulas, root) {
        expander.covers[position] = expander.expand(position)?;
    }
    let mut states = vec![vec![root]];
    let mut numbers = FxHashMap::from_iter([(vec![root], 0)]);
    let mut edges = Vec::new();
    while let Some(obligations) = states.get(edges.len()) {
        let mut covers = vec![Cover::default()];
        for &obligation in obligations {
            covers = expander.both(&covers, obligation)?;
        }
        let edge = |cover: Cover| {
            let to = *numbers.entry(expander.essential(&cover.next)?).or_insert_with_key(|next| {
                states.push(next.clone());
                states.len() - 1
            });
            Ok(Edge { guard: expander.exprs.all(cover.now), postponed: cover.postponed, to })
        };
        edges.push(covers.into_iter().map(edge).collect::<Result<_, Unknown>>()?);
    }
    Ok(edges)
}

/// The subformulas of `root`, operands first.
fn used_by(formulas: &[Formula], root: usize) -> Vec<usize> {
    let mut used = vec![false; root + 1];
    used[root] = true;
    for position in (0..=root).rev() {
        match formulas[position] {
            _ if !used[position] => {}
            Formula::Now(_) => {}
            Formula::Next(a) => used[a] = true,
            Formula::And(a, b) | Formula::Or(a, b) | Formula::Until(a, b) | Formula::Release(a, b) => {
                (used[a], used[b]) = (true, true);
            }
        }
    }
    used.into_iter().positions(|used| used).collect()
}

struct Expander<'a> {
    formulas: &'a [Formula],
    covers: Vec<Vec<Cover>>,
    exprs: &'a mut Exprs,
    effort: &'a mut Effort,
}

impl Expander<'_> {
    fn expand(&mut self, position: usize) -> Result<Vec<Cover>, Unknown> {
        let later = |next: usize, postponed: Vec<usize>| Cover { now: Vec::new(), next: vec![next], postponed };
        match self.formulas[position] {
            Formula::Now(Expr::FALSE) => Ok(Vec::new()),
            Formula::Now(test) => Ok(vec![Cover { now: self.tests(test), ..Cover::default() }]),
            Formula::Next(a) => Ok(vec![later(a, Vec::new())]),
            Formula::And(a, b) => self.both(&self.covers[a].clone(), b),
            Formula::Or(a, b) => self.either(self.covers[a].clone(), b),
            Formula::Until(a, b) => {
                let waiting = self.both(&[later(position, vec![position])], a)?;
                self.either(waiting, b)
            }
            Formula::Release(a, b) => {
                let released_or_not = self.either(vec![later(position, Vec::new())], a)?;
                self.both(&released_or_not, b)
            }
        }
    }

    fn tests(&self, test: Expr) -> Vec<Expr> {
        self.exprs.conjuncts(&[test]).into_iter().sorted().collect()
    }

    fn either(&mut self, mut covers: Vec<Cover>, formula: usize) -> Result<Vec<Cover>, Unknown> {
        for cover in &self.covers[formula] {
            add(&mut covers, cover.clone(), self.effort)?;
        }
        Ok(covers)
    }

    fn both(&mut self, covers: &[Cover], formula: usize) -> Result<Vec<Cover>, Unknown> {
        let mut joined = Vec::new();
        for (a, b) in covers.iter().cartesian_product(&self.covers[formula]) {
            self.effort.spend(1 + b.now.len())?;
            if !b.now.iter().any(|test| a.now.binary_search(&self.exprs.not(*test)).is_ok()) {
                let (now, next) = (union(&a.now, &b.now), union(&a.next, &b.next));
                add(&mut joined, Cover { now, next, postponed: union(&a.postponed, &b.postponed) }, self.effort)?;
            }
        }
        Ok(joined)
    }

    /// Drops the obligations that a release among them expands to anyway.
    fn essential(&mut self, obligations: &[usize]) -> Result<Vec<usize>, Unknown> {
        let released = |position: &usize| if let Formula::Release(_, b) = self.formulas[*position] { b } else { TRUE };
        let (mut pending, mut implied) = (obligations.iter().map(released).collect_vec(), FxHashSet::default());
        while let Some(position) = pending.pop() {
            if let (true, Formula::And(a, b)) = (implied.insert(position), self.formulas[position]) {
                pending.extend([a, b]);
            }
        }
        self.effort.spend(implied.len())?;
        Ok(obligations.iter().copied().filter(|obligation| !implied.contains(obligation)).collect())
    }
}

/// Keeps only the covers that no other makes needless.
fn add(covers: &mut Vec<Cover>, new: Cover, effort: &mut Effort) -> Result<(), Unknown> {
    let size = new.now.len() + new.next.len();
    effort.spend(COVER_COST + size + covers.len() * (1 + size / 8))?;
    let asks_less = |a: &Cover, b: &Cover| {
        is_subset(&a.now, &b.now) && is_subset(&a.next, &b.next) && is_subset(&a.postponed, &b.postponed)
    };
    if !covers.iter().any(|old| asks_less(old, &new)) {
        covers.retain(|old| !asks_less(&new, old));
        covers.push(new);
    }
    Ok(())
}

fn union<T: Copy + Ord>(a: &[T], b: &[T]) -> Vec<T> {
    a.iter().merge(b).dedup().copied().collect()
}

fn is_subset<T: Ord>(a: &[T], b: &[T]) -> bool {
    a.len() <= b.len() && a.iter().all(|member| b.binary_search(member).is_ok())
}
