//! The states that are known to be reachable, indexed by their atoms.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::RBig;
use tribunal_ir::symbolic::shapes::{Atom, Shape, Tree, find_match};

use crate::domain::StateId;
use crate::multisets::states::State;

/// Further copies of an atom in one state are not looked at.
const MAX_COPIES: usize = 3;
/// A larger shape is seldom in a known state, and takes long to rule out.
const MAX_SOUGHT: usize = 6;

#[derive(Default)]
pub struct Known {
    pub states: Vec<State>,
    /// Each atom that some state has, once for each copy, with a bit for each state that has that copy.
    atoms: Vec<Atom>,
    holders: Vec<Vec<u64>>,
    positions: FxHashMap<(Atom, usize), usize>,
    pub effort: u64,
}

/// The state's atoms, and the greatest of their names and this one.
pub fn atoms(state: &State, greatest: RBig) -> (Vec<Atom>, RBig) {
    let trees = state.locals.iter().map(|values| values.iter().filter_map(Tree::of).collect_vec());
    let atoms = state.locations.iter().copied().zip(trees).collect_vec();
    let (mut pending, mut greatest) = (atoms.iter().flat_map(|atom| &atom.1).collect_vec(), &greatest);
    while let Some(tree) = pending.pop() {
        pending.extend(tree.parts());
        if let Tree::Constant(name) = tree {
            greatest = greatest.max(name);
        }
    }
    let greatest = greatest.clone();
    (atoms, greatest)
}

impl Known {
    pub fn keep(&mut self, state: State) -> StateId {
        let (id, mut copies) = (self.states.len(), FxHashMap::<Atom, usize>::default());
        for atom in atoms(&state, RBig::ZERO).0 {
            let copy = *copies.entry(atom.clone()).and_modify(|count| *count += 1).or_default();
            if copy < MAX_COPIES {
                let position = *self.positions.entry((atom.clone(), copy)).or_insert(self.atoms.len());
                if position == self.atoms.len() {
                    self.atoms.push(atom);
                    self.holders.push(Vec::new());
                }
                self.holders[position].resize(id / 64 + 1, 0);
                self.holders[position][id / 64] |= 1 << (id % 64);
            }
        }
        self.effort += 300 * state.locations.len() as u64;
        self.states.push(state);
        id
    }

    /// A state within the shape.
    pub fn find(&mut self, shape: &Shape) -> Option<StateId> {
        (shape.atoms.len() <= MAX_SOUGHT && !self.states.is_empty()).then_some(())?;
        // Atoms with few matches go first.
        let order = shape.atoms.iter().sorted_by_key(|atom| std::cmp::Reverse(atom.1.iter().map(size).sum::<usize>()));
        let (shape, mut holder, mut tries) = (Shape { atoms: order.cloned().collect(), ..shape.clone() }, Some(0), 1);
        let picks = find_match(&shape, (&self.atoms, &[]), |picks, _| {
            let words = picks.iter().map(|pick| self.holders[*pick].len()).min().unwrap_or(0);
            let common = (0..words).map(|word| picks.iter().fold(!0, |all, pick| all & self.holders[*pick][word]));
            holder = common
                .enumerate()
                .rfind(|it| it.1 != 0)
                .map(|(word, bits): (_, u64)| 64 * word + bits.ilog2() as usize);
            tries += u64::from(holder.is_some());
            holder.is_some()
        });
        self.effort += 200 + 4 * tries * self.atoms.len() as u64;
        picks.and(holder)
    }
}

fn size(tree: &Tree) -> usize {
    1 + usize::from(tree.variable().is_none()) + tree.parts().iter().map(size).sum::<usize>()
}
