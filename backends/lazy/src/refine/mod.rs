//! The data structures and solver queries behind the search.

mod generalise;
mod merge;
mod post;
mod reached;
mod tree;

use tribunal_ir::{TermId, Terms};
use tribunal_symbolic::{Constraint, Relation};

pub use generalise::Refiner;
pub use merge::Merger;
pub use post::Post;
pub use reached::{Descent, Reached};
pub use tree::{FOREVER, Tree};

use crate::automaton::PointId;

/// Some states of one node of the tree: those to be shown unreachable, or those that a lemma excludes.
#[derive(Clone, Debug)]
pub struct Goal {
    pub point: PointId,
    pub depth: usize,
    pub cube: Vec<TermId>,
}

/// The same cube with two inequalities for each integer equation, so that a core can keep just one.
fn with_inequalities(terms: &mut Terms, cube: Vec<TermId>) -> Vec<TermId> {
    let mut literals = Vec::new();
    for literal in cube {
        match Constraint::of(terms, literal) {
            Some(Constraint { form, relation: Relation::Zero }) => {
                literals.extend([form.negated(), form].map(|form| Constraint::at_most_zero(form).term(terms)));
            }
            _ => literals.push(literal),
        }
    }
    literals.sort_unstable();
    literals.dedup();
    literals
}

/// Restores the standard spelling of literals whose variables were renamed.
fn respell(terms: &mut Terms, cube: Vec<TermId>) -> Vec<TermId> {
    let mut rewriter = tribunal_ir::Rewriter::default();
    cube.into_iter().map(|literal| rewriter.rewrite(terms, literal, tribunal_symbolic::normalise)).collect()
}
