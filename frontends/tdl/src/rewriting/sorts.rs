//! Which arguments of which predicates may hold more than a name.

use rustc_hash::FxHashSet;
use tribunal_syntax::Token;

use super::parser::File;
use crate::builder::{Builder, WILDCARD};
use crate::syntax::{Comparison, Relation};

/// A predicate and the position of an argument.
pub type Places<'s> = FxHashSet<(&'s str, usize)>;

/// Only names have an order.
pub fn is_ordered(constraint: &[Comparison], variable: Token) -> bool {
    let mut ordered = constraint.iter().filter(|it| matches!(it.relation, Relation::Less | Relation::AtMost));
    ordered.any(|it| [it.left.text, it.right.text].contains(&variable.text))
}

pub fn places_of_terms<'s>(builder: &Builder, file: &File<'s>) -> Places<'s> {
    let mut places = Places::default();
    let (atoms, constraint) = file.start.as_ref().map(|it| (&it.0[..], &it.1[..])).unwrap_or_default();
    let rules = file.rules.iter().map(|it| (&it.left[..], &it.right[..], &it.constraint[..], it.is_imported));
    let rules = Vec::from_iter(rules.chain([(&[][..], atoms, constraint, false)]).filter(|_| builder.has_terms()));
    loop {
        let before = places.len();
        for (left, right, constraint, is_imported) in &rules {
            let arguments = right.iter().flat_map(|atom| (0..).zip(atom.arguments()).map(|it| (atom.name.text, it)));
            for (predicate, (position, argument)) in arguments {
                let mut sources =
                    left.iter().flat_map(|atom| (0..).zip(atom.arguments()).map(|it| (atom.name.text, it)));
                let is_name = !is_imported && builder.constant(*argument).is_some()
                    || builder.compound(*argument).is_none()
                        && argument.text != WILDCARD
                        && (is_ordered(constraint, *argument)
                            || sources
                                .any(|(name, (at, it))| it.text == argument.text && !places.contains(&(name, at))));
                if !is_name {
                    places.insert((predicate, position));
                }
            }
        }
        if places.len() == before {
            return places;
        }
    }
}
