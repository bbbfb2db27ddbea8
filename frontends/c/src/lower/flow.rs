//! Where the jumps of one body lead.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Body, Instruction, Label};

#[derive(Default)]
pub struct Flow {
    positions: FxHashMap<Label, usize>,
    /// For each line, from how many places a run may come to it.
    arrivals: Vec<u32>,
    heads: FxHashSet<usize>,
}

impl Flow {
    pub fn of(Body { lines, .. }: &Body) -> Flow {
        let labels = lines.iter().enumerate().filter_map(|(position, line)| match line.instruction {
            Instruction::Label(label) => Some((label, position)),
            _ => None,
        });
        let (mut flow, mut pending) = (
            Flow { positions: labels.collect(), arrivals: vec![0; lines.len() + 1], heads: FxHashSet::default() },
            vec![0],
        );
        while let Some(position) = pending.pop() {
            flow.arrivals[position] += 1;
            match lines.get(position).filter(|_| flow.arrivals[position] == 1).map(|line| &line.instruction) {
                None | Some(Instruction::Stop(_)) => {}
                Some(Instruction::Jump(label)) => {
                    pending.push(flow.position(*label));
                    flow.heads.extend(pending.last().filter(|target| **target <= position));
                }
                Some(Instruction::Branch(_, labels)) => pending.extend(labels.map(|label| flow.position(label))),
                Some(_) => pending.push(position + 1),
            }
        }
        flow
    }

    pub fn position(&self, label: Label) -> usize {
        self.positions[&label]
    }

    /// Whether a jump leads back to it.
    pub fn is_head(&self, position: usize) -> bool {
        self.heads.contains(&position)
    }

    pub fn is_join(&self, position: usize) -> bool {
        self.arrivals[position] > 1
    }
}
