//! What the rules need so that an `atomic` is not interrupted, and to follow weak fairness.

use rustc_hash::FxHashSet;
use tribunal_ir::{TermId, Terms};

use crate::step::{Machine, Slot, equals};

/// Gives the condition that no process keeps control, which is when a claim sees the state.
pub fn keep_control(machine: &mut Machine) -> TermId {
    let held = machine.drafts.iter().flat_map(|draft| {
        draft.moves.iter().map(|(_, to)| *to).filter(|to| draft.holder == Some(machine.thread_at(*to)))
    });
    let held = FxHashSet::from_iter(held);
    if held.is_empty() {
        return Terms::TRUE;
    }
    let (var, holder, mut drafts) =
        (machine.var(Slot::Holder), machine.read(Slot::Holder), std::mem::take(&mut machine.drafts));
    let is_free = equals(&mut machine.terms, holder, 0);
    for draft in &mut drafts {
        let (from, _) = draft.moves[0];
        let (own, terms) = (machine.thread_at(from) as i32 + 1, &mut machine.terms);
        let is_own = if held.contains(&from) { equals(terms, holder, own) } else { Terms::FALSE };
        let may_move = terms.or([is_free, is_own]);
        draft.guard = terms.and([may_move, draft.guard]);
        if !draft.is_failure && (draft.holder.is_some() || held.contains(&from)) {
            draft.writes.push((var, terms.int(draft.holder.map_or(0, |holder| holder + 1))));
        }
    }
    machine.drafts = drafts;
    is_free
}

/// Waits for each process in turn to move, or to be blocked in a `visible` state. A run is weakly fair if the
/// condition that this gives holds in visible states again and again.
pub fn take_turns(machine: &mut Machine, visible: TermId) -> TermId {
    let (var, turn, count) = (machine.var(Slot::Turn), machine.read(Slot::Turn), machine.plan.instances.len());
    let is_round_over = equals(&mut machine.terms, turn, count as i32);
    let (restarts, [zero, one]) = (machine.terms.and([is_round_over, visible]), [0, 1].map(|n| machine.terms.int(n)));
    let current = machine.terms.ite(restarts, zero, turn.term);
    let (mut is_awaited, mut idle) = (Vec::new(), Vec::new());
    for thread in 0..count {
        let (number, can_move) = (machine.terms.int(thread), machine.can_move(thread));
        let parts = [machine.terms.equal(current, number), visible, machine.terms.not(can_move)];
        is_awaited.push(parts[0]);
        idle.push(machine.terms.and(parts));
    }
    let (is_idle, next, mut drafts) =
        (machine.terms.or(idle), machine.terms.sum([current, one]), std::mem::take(&mut machine.drafts));
    for draft in drafts.iter_mut().filter(|draft| !draft.is_failure) {
        let moved = Vec::from_iter(draft.moves.iter().map(|(from, _)| is_awaited[machine.thread_at(*from)]));
        let is_served = machine.terms.or(moved.into_iter().chain([is_idle]));
        draft.writes.push((var, machine.terms.ite(is_served, next, current)));
    }
    machine.drafts = drafts;
    let is_stuck = machine.is_stuck();
    machine.terms.or([is_round_over, is_stuck])
}
