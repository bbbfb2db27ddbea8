//! The `at` blocks of a delta.

use rustc_hash::FxHashSet;
use tribunal_ir::{Hints, TermId};

use super::Draft;
use super::claim::Stated;
use super::flow::Flow;
use super::names::Contents;
use crate::Result;
use crate::expr::Expr;

pub struct Loop<'a> {
    pub label: &'a Expr,
    pub address: u64,
    pub hints: Hints,
}

impl Loop<'_> {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        self.hints.invariants.iter_mut().chain(&mut self.hints.measure)
    }
}

impl<'a> Draft<'a> {
    /// `procedure` is the one that the delta speaks of.
    pub(super) fn state_hints(&mut self, stated: &mut Stated<'a>, flow: &Flow, procedure: usize) -> Result<()> {
        let bits = self.setting.machine.memory.address_bits;
        let (before, terms, now) = self.names(&stated.declared, stated.routine);
        for hints in &stated.delta.loops {
            let address = match hints.number {
                None => before.code_address(terms, &hints.label)?,
                Some(number) => {
                    let heads = loop_heads(flow, procedure);
                    let head = heads.get(number as usize - 1).copied();
                    head.ok_or_else(|| hints.label.error(format!("the routine's loops number {}", heads.len())))?
                }
            };
            let there = Contents { now: Some((now, terms.bits(bits, address))), ..before };
            stated.loops.push(Loop { label: &hints.label, address, hints: there.clauses().hints(terms, hints)? });
        }
        self.ghosts.extend(stated.declared.tables.arrays());
        Ok(())
    }
}

/// The addresses that an edge leads back to: each after those that it can be reached from, and an outer one first.
fn loop_heads(flow: &Flow, procedure: usize) -> Vec<u64> {
    let entries = flow.entries_of(procedure).into_iter().map(|entry| (entry, false));
    let (mut pending, mut order) = (Vec::from_iter(entries), Vec::new());
    let [mut seen, mut open, mut heads] = std::array::from_fn(|_| FxHashSet::default());
    while let Some((address, is_done)) = pending.pop() {
        if is_done {
            open.remove(&address);
            order.push(address);
        } else if seen.insert(address) {
            open.insert(address);
            let onward = flow.nodes[&(procedure, address)].within_procedure();
            heads.extend(onward.iter().filter(|next| open.contains(next)));
            pending.push((address, true));
            pending.extend(onward.into_iter().map(|next| (next, false)));
        }
    }
    order.into_iter().rev().filter(|address| heads.contains(address)).collect()
}
