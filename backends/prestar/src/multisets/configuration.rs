//! Constrained configurations, and the matching of one multiset of threads into another.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tribunal_ir::view::{Atom, Region, Rewriting, thread_counts};
use tribunal_ir::{LocationId, Op, Rewriter, Scope, TermId, Terms};

use super::constraints::Cube;

/// For each of some threads, its position among others.
pub type Picks = SmallVec<[usize; 8]>;

/// Stands for the states with distinct threads at these locations, among any others, that satisfy
/// the cube. The cube reads their locals as a pattern does.
#[derive(Clone)]
pub struct Configuration {
    pub threads: Vec<LocationId>,
    pub cube: Cube,
    /// The cube's literals, each under the number of leading threads that it needs.
    pub stages: Vec<Cube>,
    pub counts: Region,
}

/// Knows which threads each literal reads, and how it reads with others in their place.
#[derive(Default)]
pub struct Literals {
    threads: FxHashMap<TermId, Picks>,
    renamed: FxHashMap<(TermId, Picks), TermId>,
}

impl Literals {
    /// In order.
    pub fn threads(&mut self, terms: &Terms, literal: TermId) -> &Picks {
        self.threads.entry(literal).or_insert_with(|| {
            let movers = terms.reads([literal]).into_iter().filter_map(|read| match read {
                (Scope::Mover(thread), _) => Some(thread as usize),
                _ => None,
            });
            movers.sorted_unstable().dedup().collect()
        })
    }

    /// `None` if the literal reads a thread that has no new position.
    pub fn rename(
        &mut self,
        terms: &mut Terms,
        literal: TermId,
        position: impl Fn(usize) -> Option<usize>,
    ) -> Option<TermId> {
        let picks = self.threads(terms, literal).iter().map(|thread| position(*thread)).collect::<Option<Picks>>()?;
        Some(*self.renamed.entry((literal, picks)).or_insert_with(|| {
            Rewriter::default().rewrite(terms, literal, |terms, op, _| match *op {
                Op::Var(Scope::Mover(thread), var) => {
                    Some(terms.read(Scope::Mover(position(thread as usize)? as u32), var))
                }
                _ => None,
            })
        }))
    }

    pub fn configuration(&mut self, terms: &Terms, threads: Vec<LocationId>, cube: Cube) -> Configuration {
        let mut stages = vec![Vec::new(); threads.len() + 1];
        for &literal in &cube {
            stages[self.threads(terms, literal).last().map_or(0, |last| last + 1)].push(literal);
        }
        Configuration { counts: thread_counts(&threads), threads, cube, stages }
    }
}

/// The first way to match the wanted threads with distinct offered ones at the same locations,
/// such that `accepts` every beginning of it, from the empty one to the whole.
pub fn find_matching<E>(
    wanted: &[LocationId],
    offered: &[LocationId],
    mut accepts: impl FnMut(&[usize]) -> Result<bool, E>,
) -> Result<Option<Picks>, E> {
    let (mut picks, mut from) = (Picks::new(), 0);
    if !accepts(&picks)? {
        return Ok(None);
    }
    while let Some(location) = wanted.get(picks.len()) {
        if let Some(pick) = (from..offered.len()).find(|pick| offered[*pick] == *location && !picks.contains(pick)) {
            picks.push(pick);
            if accepts(&picks)? {
                from = 0;
                continue;
            }
        }
        let Some(last) = picks.pop() else { return Ok(None) };
        from = last + 1;
    }
    Ok(Some(picks))
}

/// Every way to match some of the wanted threads with distinct offered ones at the same locations.
pub fn partial_matchings(wanted: &[LocationId], offered: &[LocationId]) -> Vec<Vec<Option<usize>>> {
    wanted.iter().fold(vec![Vec::new()], |beginnings, location| {
        let extensions = beginnings.iter().flat_map(|matches: &Vec<Option<usize>>| {
            let free =
                offered.iter().positions(|other| other == location).map(Some).filter(|next| !matches.contains(next));
            free.chain([None]).map(|next| [&matches[..], &[next]].concat())
        });
        extensions.collect()
    })
}

/// What the cube says if its threads are these atoms, and some shared variables have these values.
pub fn instance<'a>(
    view: &mut Rewriting,
    cube: &[TermId],
    atoms: impl IntoIterator<Item = &'a Atom>,
    shared: impl IntoIterator<Item = (TermId, TermId)>,
) -> TermId {
    let mut rewriter = Rewriter::from_iter(shared);
    for (position, atom) in atoms.into_iter().enumerate() {
        let variables = view.atom(atom.location, position).values;
        variables.into_iter().zip(&atom.values).for_each(|(variable, value)| rewriter.set(variable, *value));
    }
    let mut literals = Vec::new();
    for literal in cube {
        match rewriter.substitute(&mut view.terms, *literal) {
            Terms::FALSE => return Terms::FALSE,
            literal => literals.push(literal),
        }
    }
    view.terms.and(literals)
}
