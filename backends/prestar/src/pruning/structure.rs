//! What the arcs of a net show by themselves.

use tribunal_ir::view::{Effect, Net, Transition};

/// For each counter whether it stays zero, and the transitions that need no such counter.
pub fn empty_counters_and_live_transitions(net: &Net) -> (Vec<bool>, Vec<usize>) {
    let mut is_empty = vec![true; net.initial.len()];
    let mut needed_by = vec![Vec::new(); is_empty.len()];
    let mut missing = vec![0; net.transitions.len()];
    for (position, transition) in net.transitions.iter().enumerate() {
        for bounds in transition.guard.iter().filter(|bounds| bounds.least > 0) {
            needed_by[bounds.counter as usize].push(position);
            missing[position] += 1;
        }
    }
    let mut enabled: Vec<usize> = (0..missing.len()).filter(|position| missing[*position] == 0).collect();
    let mut filled: Vec<u32> =
        net.initial.iter().filter(|bounds| bounds.most > 0).map(|bounds| bounds.counter).collect();
    let mut flows_into = vec![Vec::new(); is_empty.len()];
    loop {
        if let Some(position) = enabled.pop() {
            for (target, sum) in &net.transitions[position].updates {
                if sum.constant > 0 || sum.summands.iter().any(|(source, _)| !is_empty[*source as usize]) {
                    filled.push(*target);
                } else {
                    sum.summands.iter().for_each(|(source, _)| flows_into[*source as usize].push(*target));
                }
            }
        } else if let Some(counter) = filled.pop() {
            is_empty[counter as usize] = false;
            filled.append(&mut flows_into[counter as usize]);
            for position in std::mem::take(&mut needed_by[counter as usize]) {
                missing[position] -= 1;
                enabled.extend((missing[position] == 0).then_some(position));
            }
        } else {
            return (is_empty, (0..missing.len()).filter(|position| missing[*position] == 0).collect());
        }
    }
}

/// Shrinks a set of counters until no step can take its last token. Returns the passes made.
pub fn shrink_to_trap(inside: &mut [bool], live: &[&Transition], effects: &[Effect]) -> u64 {
    for pass in 1.. {
        let mut has_shrunk = false;
        for (step, effect) in live.iter().zip(effects) {
            for change in effect.slopes.iter().chain([&effect.shift]) {
                let gain: i64 =
                    change.iter().filter(|(counter, _)| inside[*counter as usize]).map(|entry| entry.1).sum();
                if gain < 0 && !leaves_token(step, inside) {
                    change
                        .iter()
                        .filter(|entry| entry.1 < 0)
                        .for_each(|(counter, _)| inside[*counter as usize] = false);
                    has_shrunk = true;
                }
            }
        }
        if !has_shrunk {
            return pass;
        }
    }
    unreachable!("each pass removes a counter")
}

fn leaves_token(step: &Transition, inside: &[bool]) -> bool {
    let mut tested = step.guard.iter().filter(|bounds| bounds.least > 0 && inside[bounds.counter as usize]);
    tested.any(|bounds| step.update(bounds.counter).is_none())
        || step.updates.iter().any(|(counter, sum)| inside[*counter as usize] && sum.least(&step.guard) > 0)
}
