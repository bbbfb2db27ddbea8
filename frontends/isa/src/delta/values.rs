//! What registers and the stack hold at each instruction, across calls.
//!
//! A known value is a guess, which the model tests wherever it is used. Which values come from the stack pointer is
//! no guess, as long as those tests pass and no other store reaches a frame that is not exposed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::symbolic::{Linear, normal_form};
use tribunal_ir::{Op, TermId, Terms};

use super::Draft;
use super::accesses::{Accesses, accesses};
use super::claim::Stated;
use super::flow::{Flow, MAIN};
use crate::image::merged;

const MAX_KNOWN_SIZE: usize = 64;
/// With more than this, every frame counts as exposed.
const MAX_CELLS: usize = 2048;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Value {
    /// Over the places at the start.
    pub known: Option<TermId>,
    /// One bit for each procedure whose stack pointer it may come from. Procedures may share a bit.
    pub frames: u64,
}

#[derive(Clone, PartialEq)]
pub struct Contents {
    pub registers: Vec<Value>,
    /// By their position in the stack, whose lowest cell is at zero.
    cells: Rc<BTreeMap<u64, Value>>,
}

#[derive(Default)]
pub struct Values {
    /// These two have an entry for each node.
    pub before: Vec<Option<Contents>>,
    pub accesses: Vec<Accesses>,
    /// The frames in which some access has no fixed position.
    pub exposed: Vec<Range<u64>>,
    /// The frames whose addresses may have been stored at no fixed position.
    escaped: u64,
    pub stack_size: u64,
    follows_loads: bool,
}

fn bit(procedure: usize) -> u64 {
    1 << (procedure % 64)
}

impl Value {
    fn join(self, other: Value) -> Value {
        Value { known: self.known.filter(|_| self.known == other.known), frames: self.frames | other.frames }
    }
}

impl Contents {
    fn join(&self, other: &Contents) -> Contents {
        let registers = self.registers.iter().zip(&other.registers).map(|(a, b)| a.join(*b)).collect();
        let cell = |position: &u64| (*position, self.cell(*position).join(other.cell(*position)));
        let cells =
            self.cells.keys().merge(other.cells.keys()).dedup().map(cell).filter(|(_, it)| *it != Value::default());
        Contents {
            registers,
            cells: if self.cells == other.cells { self.cells.clone() } else { Rc::new(cells.collect()) },
        }
    }

    fn cell(&self, position: u64) -> Value {
        self.cells.get(&position).copied().unwrap_or_default()
    }
}

impl Values {
    pub fn of(draft: &mut Draft, flow: &Flow, stated: &Stated) -> Values {
        let effects = flow.nodes.values().map(|node| node.instruction.as_ref().ok().map(|it| &it.effect));
        let accesses =
            effects.map(|it| it.map_or(Vec::new(), |effect| accesses(&mut draft.model.terms, effect))).collect();
        let follows_loads = !stated.declared.devices.is_empty();
        let mut values = Values { accesses, stack_size: stated.stack_size, follows_loads, ..Values::default() };
        loop {
            let escaped = values.escaped;
            if values.spread(draft, flow).is_none() {
                values.stack_size = 0;
                continue;
            }
            let exposed = merged(values.exposed.iter().cloned().chain(values.frames_in_doubt(draft, flow)));
            if std::mem::replace(&mut values.exposed, exposed) == values.exposed && escaped == values.escaped {
                return values;
            }
        }
    }

    /// How far a value is above the stack pointer at the start, if that is known.
    pub fn offset(draft: &Draft, value: Value) -> Option<i64> {
        let pointer = draft.start.registers[draft.setting.machine.convention.as_ref()?.stack_pointer];
        Linear::difference(&draft.model.terms, value.known?, pointer).as_constant()?.try_into().ok()
    }

    pub fn position(&self, offset: i64) -> Option<u64> {
        self.stack_size.checked_add_signed(offset).filter(|_| offset < 0)
    }

    pub fn is_exposed(&self, position: u64) -> bool {
        self.exposed.iter().any(|frame| frame.contains(&position))
    }

    /// The stack pointer at a node, and at the calls of a procedure.
    pub fn pointer(&self, draft: &Draft, node: usize) -> Option<Value> {
        Some(self.before[node].as_ref()?.registers[draft.setting.machine.convention.as_ref()?.stack_pointer])
    }

    fn frames_in_doubt(&self, draft: &Draft, flow: &Flow) -> Vec<Range<u64>> {
        let roaming = self.accesses.iter().flatten().filter(|access| Values::offset(draft, access.value).is_none());
        let doubted = roaming.fold(0, |frames, access| frames | access.value.frames);
        let mut extents = FxHashMap::<usize, [i64; 2]>::default();
        for (index, ((procedure, _), node)) in flow.nodes.iter().enumerate() {
            let Some(pointer) = self.pointer(draft, index) else { continue };
            let offset = Values::offset(draft, pointer).unwrap_or(i64::MIN);
            for procedure in node.callees(flow).into_iter().chain([*procedure]).filter(|it| bit(*it) & doubted != 0) {
                let [low, high] = extents.entry(procedure).or_insert([offset; 2]);
                (*low, *high) = (offset.min(*low), offset.max(*high));
            }
        }
        let position = |offset: i64| self.stack_size.saturating_add_signed(offset.min(0));
        extents.into_values().map(|[low, high]| position(low)..position(high)).collect()
    }

    /// `None` if it takes too many cells.
    fn spread(&mut self, draft: &mut Draft, flow: &Flow) -> Option<()> {
        let index_of = |procedure, address| flow.nodes.get_index_of(&(procedure, address)).expect("it was explored");
        let (mut sites, mut returns) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for (index, ((procedure, _), node)) in flow.nodes.iter().enumerate() {
            node.callees(flow).into_iter().for_each(|callee| sites.entry(callee).or_default().push(index));
            returns.entry(*procedure).or_default().extend(node.may_return.then_some(index));
        }
        let registers = draft.start.registers.iter().map(|start| Value { known: Some(*start), frames: 0 }).collect();
        let first = Contents { registers, cells: Rc::default() };
        let mut arrivals = flow.entries.iter().map(|entry| (index_of(MAIN, *entry), first.clone())).collect_vec();
        let mut pending = BTreeSet::new();
        self.before = vec![None; flow.nodes.len()];
        loop {
            for (index, contents) in arrivals.drain(..) {
                let joined = self.before[index].as_ref().map(|known| known.join(&contents)).or(Some(contents));
                pending.extend(
                    (std::mem::replace(&mut self.before[index], joined) != self.before[index]).then_some(index),
                );
            }
            let Some(index) = pending.pop_first() else { return Some(()) };
            let (&(procedure, _), node) = flow.nodes.get_index(index).expect("it is a node");
            let (Ok(instruction), Some(after)) = (&node.instruction, self.after(draft, flow, index)) else { continue };
            (after.cells.len() <= MAX_CELLS).then_some(())?;
            for &target in &node.onward {
                let callee = flow.procedure_at(target).filter(|_| instruction.calls(target));
                arrivals.push((index_of(callee.unwrap_or(procedure), target), after.clone()));
                pending.extend(callee.iter().flat_map(|callee| &returns[callee]));
            }
            for &site in sites.get(&procedure).into_iter().flatten().filter(|_| node.may_return) {
                let (&(caller, _), call) = flow.nodes.get_index(site).expect("it is a node");
                let (Ok(call), Some(calling)) = (&call.instruction, &self.before[site]) else { continue };
                let (mut resumed, convention) = (after.clone(), draft.setting.machine.convention.as_ref());
                for (register, value) in resumed.registers.iter_mut().enumerate() {
                    let is_saved = convention.is_some_and(|it| !it.scratch.contains(&register));
                    value.known = value.known.or(calling.registers[register].known.filter(|_| is_saved));
                }
                arrivals.push((index_of(caller, call.follower), resumed));
            }
        }
    }

    fn after(&mut self, draft: &mut Draft, flow: &Flow, index: usize) -> Option<Contents> {
        let (&(procedure, _), node) = flow.nodes.get_index(index)?;
        let (effect, mut contents) = (&node.instruction.as_ref().ok()?.effect, self.before[index].clone()?);
        let values = self.evaluate(draft, &contents, procedure, effect.terms_with_discarded(), &[]);
        self.accesses[index].iter_mut().for_each(|access| access.value = values[&access.cells[0]]);
        effect.writes.iter().for_each(|(register, value)| contents.registers[*register] = values[value]);
        for (address, value) in &effect.stores {
            let (address, value, cells) = (values[address], values[value], Rc::make_mut(&mut contents.cells));
            match Values::offset(draft, address).map(|offset| self.position(offset)) {
                Some(Some(position)) => _ = cells.insert(position, value),
                offset => {
                    self.escaped |= value.frames;
                    let is_hit = |position| offset.is_none() && address.frames != 0 && self.is_exposed(position);
                    cells.iter_mut().filter(|(position, _)| is_hit(**position)).for_each(|(_, cell)| cell.known = None);
                }
            }
        }
        Some(contents)
    }

    /// The value of each part of `roots`. `given` has those of further variables.
    pub fn evaluate(
        &self,
        draft: &mut Draft,
        contents: &Contents,
        procedure: usize,
        roots: Vec<TermId>,
        given: &[(TermId, Value)],
    ) -> FxHashMap<TermId, Value> {
        let mut values = FxHashMap::from_iter(given.iter().copied());
        let stack_pointer = draft.setting.machine.convention.as_ref().map(|it| it.stack_pointer);
        for term in draft.model.terms.subterms(roots) {
            let terms = &mut draft.model.terms;
            let (op, operands) =
                (terms.op(term).clone(), terms.operands(term).iter().map(|it| values[it]).collect_vec());
            let value = match (&op, &operands[..], draft.now.registers.binary_search(&term)) {
                _ if values.contains_key(&term) => continue,
                (_, _, Ok(register)) if Some(register) == stack_pointer => {
                    Value { frames: bit(procedure), ..contents.registers[register] }
                }
                (_, _, Ok(register)) => contents.registers[register],
                (Op::Const(_), ..) => Value { known: Some(term), frames: 0 },
                (Op::Select, &[_, address], _) if terms.operands(term)[0] == draft.now.memory => {
                    self.load(draft, contents, address)
                }
                _ => {
                    let known = operands
                        .iter()
                        .map(|it| it.known)
                        .collect::<Option<Vec<_>>>()
                        .filter(|_| op.variable().is_none());
                    let frames = operands.iter().fold(0, |frames, it| frames | it.frames);
                    Value { known: known.and_then(|known| small_term(terms, op, &known)), frames }
                }
            };
            values.insert(term, value);
        }
        values
    }

    fn load(&self, draft: &mut Draft, contents: &Contents, address: Value) -> Value {
        match Values::offset(draft, address).map(|offset| self.position(offset)) {
            Some(Some(position)) if !self.is_exposed(position) => contents.cell(position),
            Some(Some(position)) => {
                Value { frames: contents.cell(position).frames | self.escaped, ..contents.cell(position) }
            }
            None if address.frames != 0 => {
                let exposed = contents.cells.iter().filter(|(position, _)| self.is_exposed(**position));
                Value { known: None, frames: exposed.fold(self.escaped, |frames, (_, cell)| frames | cell.frames) }
            }
            _ => {
                let known = address.known.filter(|_| self.follows_loads);
                let known =
                    known.and_then(|it| small_term(&mut draft.model.terms, Op::Select, &[draft.start.memory, it]));
                Value { known, frames: self.escaped }
            }
        }
    }
}

fn small_term(terms: &mut Terms, op: Op, operands: &[TermId]) -> Option<TermId> {
    let term = normal_form(terms, &op, operands).unwrap_or_else(|| terms.apply(op, operands));
    Some(term).filter(|term| terms.subterms([*term]).len() <= MAX_KNOWN_SIZE)
}
