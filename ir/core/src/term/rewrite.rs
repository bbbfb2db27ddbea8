//! Bottom-up rewriting, within an arena or from one into another.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Op, TermId, Terms};

/// Sees an operator with its rewritten operands, and returns a replacement or `None` to keep the operator.
pub trait RewriteRule: FnMut(&mut Terms, &Op, &[TermId]) -> Option<TermId> {}

impl<F: FnMut(&mut Terms, &Op, &[TermId]) -> Option<TermId>> RewriteRule for F {}

/// Rebuilds terms with [`Terms::apply`], visiting each subterm once however often it is asked.
///
/// One rewriter serves one rule and one pair of arenas. It does not rename
/// bound variables, so each quantifier needs a variable that nothing else uses freely.
#[derive(Default)]
pub struct Rewriter {
    done: FxHashMap<TermId, TermId>,
}

impl Rewriter {
    /// Replaces `term` by `replacement` wherever it occurs, without looking inside either.
    pub fn set(&mut self, term: TermId, replacement: TermId) {
        self.done.insert(term, replacement);
    }

    /// Makes the replacements given to [`Rewriter::set`], simultaneously.
    pub fn substitute(&mut self, terms: &mut Terms, root: TermId) -> TermId {
        self.rewrite(terms, root, |_, _, _| None)
    }

    pub fn rewrite(&mut self, terms: &mut Terms, root: TermId, rule: impl RewriteRule) -> TermId {
        self.walk(None, terms, root, rule)
    }

    /// Rewrites a term of `from` into `into`. Variables that the rule keeps keep their ids.
    pub fn copy(&mut self, from: &Terms, into: &mut Terms, root: TermId, rule: impl RewriteRule) -> TermId {
        self.walk(Some(from), into, root, rule)
    }

    fn walk(&mut self, from: Option<&Terms>, into: &mut Terms, root: TermId, mut rule: impl RewriteRule) -> TermId {
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            let source = from.unwrap_or(into);
            let waiting = pending.len();
            if !self.done.contains_key(&term) {
                pending.extend(source.operands(term).iter().rev().filter(|operand| !self.done.contains_key(operand)));
                if pending.len() > waiting {
                    continue;
                }
                let op = source.op(term).clone();
                let operands: SmallVec<[TermId; 4]> = source.operands(term).iter().map(|old| self.done[old]).collect();
                let new = rule(into, &op, &operands).unwrap_or_else(|| into.apply(op, &operands));
                self.done.insert(term, new);
            }
            pending.pop();
        }
        self.done[&root]
    }
}

impl FromIterator<(TermId, TermId)> for Rewriter {
    fn from_iter<Pairs: IntoIterator<Item = (TermId, TermId)>>(pairs: Pairs) -> Rewriter {
        Rewriter { done: pairs.into_iter().collect() }
    }
}
