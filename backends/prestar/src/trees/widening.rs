//! The widening: few atoms, with their terms cut off as near the top as known states allow.

use itertools::Itertools;
use tribunal_ir::symbolic::shapes::{Atom, Shape, Tree};

/// Parts of up to this many atoms are all tried, before atoms are dropped one by one.
const MAX_PART: usize = 2;

/// A shape that includes this one, and that `is_seen` denies as well.
pub fn widen(whole: &Shape, is_seen: &mut impl FnMut(&Shape) -> bool) -> Shape {
    let mut shape = fewest_atoms(whole, is_seen);
    for depth in 0.. {
        let paths = paths(&shape.atoms, depth);
        if paths.is_empty() {
            break;
        }
        for path in paths {
            let mut atoms = shape.atoms.clone();
            let argument = &mut atoms[path[0]].1[path[1]];
            *argument = cut(argument, &path[2..], shape.variables);
            let wider = Shape::tidied(&atoms, &shape.facts);
            if wider != shape && !is_seen(&wider) {
                shape = wider;
            }
        }
    }
    for position in (0..shape.facts.len()).rev() {
        let fact = shape.facts.remove(position);
        if is_seen(&shape) {
            shape.facts.insert(position, fact);
        }
    }
    shape
}

fn fewest_atoms(whole: &Shape, is_seen: &mut impl FnMut(&Shape) -> bool) -> Shape {
    let sizes = 1..=MAX_PART.min(whole.atoms.len().saturating_sub(1));
    let parts = sizes.flat_map(|size| whole.atoms.iter().cloned().combinations(size));
    parts.map(|atoms| Shape::tidied(&atoms, &whole.facts)).find(|part| !is_seen(part)).unwrap_or_else(|| {
        (0..whole.atoms.len()).rev().fold(whole.clone(), |shape, position| {
            let mut atoms = shape.atoms.clone();
            atoms.remove(position);
            let fewer = Shape::tidied(&atoms, &shape.facts);
            if atoms.len() <= MAX_PART || is_seen(&fewer) { shape } else { fewer }
        })
    })
}

/// The subterms at a depth, each as an atom, an argument and the way down from that.
fn paths(atoms: &[Atom], depth: usize) -> Vec<Vec<usize>> {
    let arguments =
        atoms.iter().enumerate().flat_map(|(at, atom)| (0..).zip(&atom.1).map(move |it| (vec![at, it.0], it.1)));
    let level = (0..depth).fold(arguments.collect_vec(), |level, _| {
        let parts = level.iter().flat_map(|(path, tree)| {
            (0..).zip(tree.parts()).map(move |(at, part)| ([&path[..], &[at]].concat(), part))
        });
        parts.collect()
    });
    level.into_iter().map(|(path, _)| path).collect()
}

/// Puts a new variable at the end of the path.
fn cut(tree: &Tree, path: &[usize], variable: u32) -> Tree {
    let (Tree::Node(symbol, parts), [first, rest @ ..]) = (tree, path) else { return Tree::Any(variable) };
    let parts =
        parts.iter().enumerate().map(|(at, part)| if at == *first { cut(part, rest, variable) } else { part.clone() });
    Tree::Node(symbol.clone(), parts.collect())
}
