//! Guarded actions, evaluated on many states at once: each gate is one loop over a column of values.

use itertools::Itertools;
use tribunal_core::evidence::Field;
use tribunal_ground::{Circuit, Gate, Wire, rows};

use crate::{Result, undecided};

const MAX_DEPTH: usize = 8;
/// The most values that one evaluation keeps.
const MAX_VALUES: usize = 1 << 20;

/// The gates that some wires need, with their operands as positions among them.
pub struct Stage {
    gates: Vec<(Gate, Vec<usize>)>,
    outputs: Vec<usize>,
}

/// All the nodes of a list are tried.
pub enum Node<T> {
    /// The cases are in ascending order.
    Switch(Stage, Vec<i64>, Vec<Vec<Node<T>>>),
    Leaf(Vec<Stage>, T),
}

/// A *lane* is the position of a state among the rows.
pub struct Batch<'a> {
    pub fields: &'a [Field],
    pub words: usize,
    pub rows: Vec<u64>,
    pub values: Vec<i64>,
}

type Visit<'v, T> = dyn FnMut(&mut Batch, &T, &[u32]) -> Result + 'v;

impl Stage {
    pub fn new(circuit: &Circuit, roots: &[Wire]) -> Stage {
        let wires = circuit.cone(roots, |_| false);
        let positions = |of: &[Wire]| of.iter().map(|wire| wires.partition_point(|it| it < wire)).collect_vec();
        let gates = wires.iter().map(|wire| circuit.gate(*wire)).map(|(gate, operands)| (gate, positions(operands)));
        Stage { gates: gates.collect(), outputs: positions(roots) }
    }
}

/// Tests once what the actions' first guards have in common.
pub fn tree<T>(circuit: &Circuit, actions: Vec<(Vec<Wire>, T)>, depth: usize) -> Vec<Node<T>> {
    let case = |guards: &[Wire]| guards.first().filter(|_| depth < MAX_DEPTH).map(|guard| circuit.case(*guard));
    let stages = |guards: Vec<Wire>| guards.chunks(1).map(|guard| Stage::new(circuit, guard)).collect();
    let mut nodes = Vec::new();
    for (on, group) in &actions.into_iter().sorted_by_key(|it| case(&it.0)).chunk_by(|it| case(&it.0).map(|it| it.0)) {
        let group = group.collect_vec();
        let Some(on) = on.filter(|_| group.len() > 1) else {
            nodes.extend(group.into_iter().map(|(guards, action)| Node::Leaf(stages(guards), action)));
            continue;
        };
        let cases = group.into_iter().chunk_by(|it| circuit.case(it.0[0]).1);
        let (values, below) = (cases.into_iter())
            .map(|(value, case)| (value, tree(circuit, case.map(|it| (it.0[1..].into(), it.1)).collect(), depth + 1)))
            .unzip();
        nodes.push(Node::Switch(Stage::new(circuit, &[on]), values, below));
    }
    nodes
}

impl Batch<'_> {
    #[inline(always)]
    pub fn row(&self, lane: u32) -> &[u64] {
        &self.rows[lane as usize * self.words..][..self.words]
    }

    /// Shows `visit` each action, with the lanes in which its guards hold.
    pub fn walk<T>(&mut self, nodes: &[Node<T>], lanes: &[u32], visit: &mut Visit<T>) -> Result {
        for node in nodes.iter().filter(|_| !lanes.is_empty()) {
            match node {
                Node::Switch(on, values, below) => {
                    let (mut parts, mut next) = (vec![Vec::new(); values.len() + 1], lanes.iter());
                    self.evaluate(on, lanes, |_, column| {
                        for (value, lane) in column.iter().zip(&mut next) {
                            parts[values.binary_search(value).unwrap_or(values.len())].push(*lane);
                        }
                    })?;
                    below.iter().zip(parts).try_for_each(|(nodes, lanes)| self.walk(nodes, &lanes, visit))?;
                }
                Node::Leaf(guards, action) => {
                    let passed = guards.iter().try_fold(lanes.to_vec(), |lanes, guard| self.filter(guard, &lanes))?;
                    if !passed.is_empty() {
                        visit(self, action, &passed)?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn filter(&mut self, guard: &Stage, lanes: &[u32]) -> Result<Vec<u32>> {
        let (mut passed, mut count, mut next) = (vec![0; lanes.len()], 0, lanes.iter());
        self.evaluate(guard, lanes, |_, column| {
            for (holds, lane) in column.iter().zip(&mut next) {
                passed[count] = *lane;
                count += usize::from(*holds != 0);
            }
        })?;
        passed.truncate(count);
        Ok(passed)
    }

    /// For each run of the lanes, shows `take` each output's position and values. It also gets where the run starts.
    pub fn evaluate(&mut self, stage: &Stage, lanes: &[u32], mut take: impl FnMut((usize, usize), &[i64])) -> Result {
        let most = (MAX_VALUES / (stage.gates.len() + 1)).clamp(1, 256);
        for (run, lanes) in lanes.chunks(most).enumerate() {
            let len = lanes.len();
            self.values.resize(self.values.len().max(len * stage.gates.len()), 0);
            for (position, (gate, operands)) in stage.gates.iter().enumerate() {
                let (earlier, own) = self.values.split_at_mut(position * len);
                let (own, column) = (&mut own[..len], |operand: usize| &earlier[operand * len..][..len]);
                match (*gate, &operands[..]) {
                    (Gate::Const(value), _) => own.fill(value),
                    (Gate::Cell(cell), _) => {
                        let (field, rows, words) = (self.fields[cell], &self.rows[..], self.words);
                        let read = |lane: &u32| rows::get(&field, &rows[*lane as usize * words..]);
                        own.iter_mut().zip(lanes).for_each(|(it, lane)| *it = read(lane));
                    }
                    (Gate::Pick, [index, cases @ ..]) => {
                        for (at, (it, index)) in own.iter_mut().zip(column(*index)).enumerate() {
                            *it = earlier[cases[(*index as usize).min(cases.len() - 1)] * len + at];
                        }
                    }
                    _ => {
                        own.copy_from_slice(column(operands[0]));
                        if !operands[1.min(operands.len() - 1)..].iter().all(|it| apply(*gate, own, column(*it))) {
                            return Err(undecided("a number outgrows 64 bits"));
                        }
                    }
                }
            }
            let columns = stage.outputs.iter().map(|it| &self.values[it * len..][..len]);
            columns.enumerate().for_each(|(at, column)| take((at, run * most), column));
        }
        Ok(())
    }
}

/// Says whether all results are exact. Each common gate gets a loop of its own.
fn apply(gate: Gate, left: &mut [i64], right: &[i64]) -> bool {
    macro_rules! each {
        ($($common:pat),*) => {
            match gate {$($common => left.iter_mut().zip(right).all(|(a, b)| gate.compute(*a, *b).map(|it| *a = it).is_some()),)*}
        };
    }
    each!(Gate::Within(..), Gate::And, Gate::Or, Gate::Add, Gate::Sub, Gate::Eq, Gate::Lt, Gate::BitAnd, Gate::Mod, _)
}
