//! Finding the leaves of one kind under many roots, without walking shared terms again.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Id, TermId, Terms};

const COVER_LIMIT: usize = 8;

/// A term with few leaves of the kind lists them, so it costs nothing to judge in any number of
/// contexts. Any other is walked once for each context.
pub(super) struct Support<'a, Context> {
    terms: &'a Terms,
    /// For each term, a few terms that together have exactly its leaves.
    covers: Vec<SmallVec<[TermId; 4]>>,
    contexts: FxHashMap<Context, usize>,
    strays: FxHashMap<(usize, TermId), Option<TermId>>,
}

impl<'a, Context: Eq + Hash> Support<'a, Context> {
    /// `live` lists the terms that matter, operands first.
    pub fn new(terms: &'a Terms, live: &[TermId], is_leaf: impl Fn(TermId) -> bool) -> Self {
        let mut covers = vec![SmallVec::new(); terms.ids().len()];
        for &term in live {
            let mut cover: SmallVec<[TermId; 4]> =
                terms.operands(term).iter().flat_map(|operand| &covers[operand.index()]).copied().collect();
            cover.sort_unstable();
            cover.dedup();
            covers[term.index()] = if is_leaf(term) || cover.len() > COVER_LIMIT { smallvec![term] } else { cover };
        }
        Support { terms, covers, contexts: FxHashMap::default(), strays: FxHashMap::default() }
    }

    /// The number by which [`Support::stray`] knows a context.
    pub fn context(&mut self, context: Context) -> usize {
        let next = self.contexts.len();
        *self.contexts.entry(context).or_insert(next)
    }

    /// A leaf of `root` that is not allowed. `allows` must depend only on the context.
    pub fn stray(&mut self, context: usize, root: TermId, allows: impl Fn(TermId) -> bool) -> Option<TermId> {
        let mut pending = self.covers[root.index()].to_vec();
        while let Some(&term) = pending.last() {
            if !self.strays.contains_key(&(context, term)) {
                let operands = self.terms.operands(term);
                let parts = || operands.iter().flat_map(|operand| &self.covers[operand.index()]);
                let waiting = pending.len();
                pending.extend(parts().filter(|part| !self.strays.contains_key(&(context, **part))));
                if pending.len() > waiting {
                    continue;
                }
                let own = (operands.is_empty() && !allows(term)).then_some(term);
                let stray = own.or_else(|| parts().find_map(|part| self.strays[&(context, *part)]));
                self.strays.insert((context, term), stray);
            }
            pending.pop();
        }
        self.covers[root.index()].iter().find_map(|part| self.strays[&(context, *part)])
    }
}
