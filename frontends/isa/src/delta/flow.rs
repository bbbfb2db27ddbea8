//! The instructions that a delta can reach, in each procedure that reaches them.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use tribunal_ir::{Op, Rewriter, TermId, Terms};

use super::claim::Stated;
use super::fixed::Fixed;
use super::guess::{Guess, Guesses};
use super::targets::{self, Jump};
use super::{Draft, Setting};
use crate::image::{Image, Kind, merged};
use crate::machine::{Effect, ones};
use crate::words::Words;

const MAX_NODES: usize = 1 << 20;
/// The procedure in which the delta starts. Each callee's number is one more than its position.
pub const MAIN: usize = 0;

#[derive(Clone)]
pub struct Instruction {
    pub text: String,
    pub effect: Effect,
    /// The address after it.
    pub follower: u64,
    /// It leaves `follower` in the link register.
    pub links: bool,
}

pub struct Node {
    /// Or why a run cannot go on from here.
    pub instruction: Result<Instruction, String>,
    registers: Vec<Guess>,
    /// Where a computed jump is likely to go.
    pub targets: IndexSet<u64>,
    pub may_return: bool,
    /// Those, or else the addresses that its jump can have. Callees are among them.
    pub onward: Vec<u64>,
}

#[derive(Default)]
pub struct Flow {
    /// By procedure and address.
    pub nodes: IndexMap<(usize, u64), Node>,
    pub entries: Vec<u64>,
    pub callees: IndexSet<u64>,
}

struct Explorer<'e, 'a> {
    draft: &'e mut Draft<'a>,
    fixed: &'e Fixed<'a>,
    flow: Flow,
    has_routine: bool,
    decoded: FxHashMap<u64, Result<Instruction, String>>,
    pending: BTreeSet<usize>,
    /// Addresses of code that the program or the claim holds as values.
    taken: BTreeSet<u64>,
    /// The nodes whose targets are drawn from `taken`.
    open: BTreeSet<usize>,
}

/// The cases of a choice among constants, each with its condition.
pub fn cases(terms: &mut Terms, next: TermId) -> Option<Vec<(TermId, u64)>> {
    const MOST: usize = 64;
    let (mut cases, mut pending) = (Vec::new(), vec![(Terms::TRUE, next)]);
    while let Some((guard, term)) = pending.pop() {
        match (terms.op(term), terms.operands(term)) {
            (Op::Ite, &[condition, then, otherwise]) if cases.len() < MOST => {
                let negated = terms.not(condition);
                pending.extend([(terms.and([guard, negated]), otherwise), (terms.and([guard, condition]), then)]);
            }
            _ => cases.push((guard, terms.small(term)?)),
        }
    }
    Some(cases)
}

impl Instruction {
    pub fn calls(&self, target: u64) -> bool {
        self.links && target != self.follower
    }
}

impl Node {
    pub fn callees(&self, flow: &Flow) -> Vec<usize> {
        let called = self.onward.iter().filter(|target| self.instruction.as_ref().is_ok_and(|it| it.calls(**target)));
        called.filter_map(|entry| flow.procedure_at(*entry)).collect()
    }

    /// Where its procedure goes on, after any call.
    pub fn within_procedure(&self) -> Vec<u64> {
        let Ok(instruction) = &self.instruction else { return Vec::new() };
        self.onward
            .iter()
            .map(|target| if instruction.calls(*target) { instruction.follower } else { *target })
            .collect()
    }
}

impl Flow {
    pub fn entries_of(&self, procedure: usize) -> Vec<u64> {
        if procedure == MAIN { self.entries.clone() } else { vec![self.callees[procedure - 1]] }
    }

    pub fn explore<'a>(draft: &mut Draft<'a>, fixed: &Fixed<'a>, stated: &Stated) -> Result<Flow, String> {
        let mentioned = targets::mentioned(draft, stated.pre_terms());
        let entries = stated.routine.or_else(|| targets::start(draft, stated));
        let entries = entries.map_or_else(|| mentioned.clone(), |entry| vec![entry]);
        let mut explorer = Explorer {
            taken: mentioned.into_iter().chain(targets::in_data(draft.setting)).collect(),
            draft,
            fixed,
            flow: Flow { entries: entries.clone(), ..Flow::default() },
            has_routine: stated.routine.is_some(),
            decoded: FxHashMap::default(),
            pending: BTreeSet::new(),
            open: BTreeSet::new(),
        };
        entries.into_iter().try_for_each(|entry| explorer.enter(MAIN, entry))?;
        while !explorer.pending.is_empty() {
            let known = explorer.taken.len();
            while let Some(node) = explorer.pending.pop_first() {
                explorer.visit(node)?;
            }
            if explorer.taken.len() > known {
                explorer.pending.clone_from(&explorer.open);
            }
        }
        Ok(explorer.flow)
    }

    pub fn procedure_at(&self, entry: u64) -> Option<usize> {
        self.callees.get_index_of(&entry).map(|position| position + 1)
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.nodes.values().flat_map(|node| &node.instruction).map(|instruction| &instruction.effect)
    }

    /// The instructions that lie among variables.
    pub fn writable_code(&self, image: &Image) -> Vec<Range<u64>> {
        let mixed = self.nodes.iter().filter(|((_, address), _)| image.kind_at(*address) == Some(Kind::Mixed));
        merged(mixed.filter_map(|((_, address), node)| Some(*address..node.instruction.as_ref().ok()?.follower)))
    }

    pub fn resolve_loads(&mut self, draft: &mut Draft, fixed: &mut Fixed) {
        let image = draft.setting.image;
        let data_is_apart = !image.statements.is_empty() || image.regions.iter().any(|it| it.kind == Kind::ReadOnly);
        let run: BTreeSet<u64> = self.nodes.keys().map(|(_, address)| *address).collect();
        let is_data = |at: &u64| image.kind_at(*at) != Some(Kind::Code) || !data_is_apart && !run.contains(at);
        for node in self.nodes.values_mut() {
            let Ok(Instruction { effect, .. }) = &mut node.instruction else { continue };
            let guesses = draft.guess(fixed, &node.registers, effect.terms());
            let written = effect.writes.iter().filter_map(|(_, value)| draft.anchor(guesses[value]));
            let written: Vec<u64> = written.filter(|it| fixed.contains(*it)).filter(is_data).collect();
            fixed.escaped.extend(written);
            let terms = &mut draft.model.terms;
            let overruns = fixed.resolve(terms, &guesses, effect.terms_mut().collect());
            let stays_inside = terms.not(overruns);
            effect.is_modelled = terms.and([effect.is_modelled, stays_inside]);
        }
    }

    /// How far below its start each procedure, with its callees, is seen to move the stack pointer.
    pub fn stack_depths(&self, draft: &mut Draft, most: u64) -> Vec<u64> {
        const ROUNDS: usize = 64;
        let machine = draft.setting.machine;
        let (mut depths, mask) = (vec![0; self.callees.len() + 1], ones(machine.memory.address_bits));
        let Some(pointer) = machine.convention.as_ref().map(|it| it.stack_pointer) else { return depths };
        for _ in 0..ROUNDS {
            let before = depths.clone();
            for ((procedure, _), node) in self.nodes.iter().rev() {
                let own = match node.registers[pointer] {
                    Guess::Offset(register, offset) if register == pointer => offset.wrapping_neg() & mask,
                    _ => most,
                };
                let below = node.callees(self).into_iter().map(|callee| depths[callee]).max().unwrap_or(0);
                depths[*procedure] = depths[*procedure].max(own.saturating_add(below).min(most));
            }
            if depths == before {
                return depths;
            }
        }
        depths.iter().map(|depth| if *depth == 0 { 0 } else { most }).collect()
    }
}

impl Explorer<'_, '_> {
    fn enter(&mut self, procedure: usize, address: u64) -> Result<(), String> {
        let Setting { machine, image, .. } = self.draft.setting;
        let mut registers: Vec<Guess> = (0..machine.registers.len()).map(|it| Guess::Offset(it, 0)).collect();
        for (register, symbol) in &machine.pointers {
            if let Some(symbol) = image.symbols.get(symbol) {
                registers[*register] = Guess::Constant(self.draft.address(symbol.value as u64));
            }
        }
        self.reach(procedure, address, &registers)
    }

    fn reach(&mut self, procedure: usize, address: u64, registers: &[Guess]) -> Result<(), String> {
        if let Some((index, _, node)) = self.flow.nodes.get_full_mut(&(procedure, address)) {
            for (old, new) in node.registers.iter_mut().zip(registers) {
                let joined = self.draft.join(self.fixed, *old, *new);
                self.pending.extend((std::mem::replace(old, joined) != joined).then_some(index));
            }
            return Ok(());
        }
        if self.flow.nodes.len() == MAX_NODES {
            return Err(format!("this reaches more than {MAX_NODES} instructions"));
        }
        if !self.decoded.contains_key(&address) {
            let instruction = self.decode(address)?;
            self.decoded.insert(address, instruction);
        }
        let instruction = self.decoded[&address].clone();
        let node = Node {
            instruction,
            registers: registers.to_vec(),
            targets: IndexSet::new(),
            may_return: false,
            onward: Vec::new(),
        };
        self.pending.insert(self.flow.nodes.insert_full((procedure, address), node).0);
        Ok(())
    }

    /// The outer error is a fault of the machine's description.
    fn decode(&mut self, address: u64) -> Result<Result<Instruction, String>, String> {
        let Setting { machine, image, .. } = self.draft.setting;
        let place = self.draft.describe(address);
        match image.kind_at(address) {
            _ if let Some(name) = image.undefined.get(&address) => {
                return Ok(Err(format!("the run needs `{name}`, which none of the program's files defines")));
            }
            None => return Ok(Err(format!("the run leaves the program at {place}"))),
            Some(Kind::Code | Kind::Mixed) if address.is_multiple_of(machine.alignment) => {}
            Some(_) => return Ok(Err(format!("the run comes to {place}, where no instruction starts"))),
        }
        let Some(decoded) = machine.decode(image, address)? else {
            return Ok(Err(format!("the instruction at {place} is not in the machine's description")));
        };
        let written = image.statements.get(&address).and_then(|(_, text)| text.clone());
        let (text, terms) =
            (written.unwrap_or_else(|| machine.disassemble(&decoded, image)), &mut self.draft.model.terms);
        let (mut effect, mut rewriter) = (machine.effect(&decoded, terms, &self.draft.now)?, Rewriter::default());
        effect.terms_mut().for_each(|term| *term = self.fixed.fold(terms, &mut rewriter, *term));
        if effect.is_modelled == Terms::FALSE {
            return Ok(Err(format!("`{text}` at {place} is not modelled")));
        }
        let (follower, link) = (address + decoded.cells, machine.convention.as_ref().map(|it| it.link));
        let links = effect.writes.iter().any(|(it, value)| Some(*it) == link && terms.small(*value) == Some(follower));
        Ok(Ok(Instruction { text, effect, follower, links: links && follower.is_multiple_of(machine.alignment) }))
    }

    fn visit(&mut self, index: usize) -> Result<(), String> {
        let (&(procedure, address), node) = self.flow.nodes.get_index(index).expect("pending nodes exist");
        let Ok(instruction) = node.instruction.clone() else { return Ok(()) };
        let (effect, mut registers) = (&instruction.effect, node.registers.clone());
        let guesses = self.draft.guess(self.fixed, &registers, effect.terms());
        effect.writes.iter().for_each(|(register, value)| registers[*register] = guesses[value]);
        self.note_taken(&instruction, address, &guesses);
        let targets: Vec<u64> = match cases(&mut self.draft.model.terms, effect.next) {
            _ if effect.halts => Vec::new(),
            Some(cases) => cases.into_iter().map(|(_, target)| target).collect(),
            None => {
                let has_link = self.has_routine || procedure != MAIN;
                let jump = Jump { address, instruction: &instruction, guess: guesses[&effect.next], has_link };
                let (likely, node) = (jump.likely_targets(self.draft, &self.taken), &mut self.flow.nodes[index]);
                node.may_return |= likely.may_return;
                node.targets.extend(likely.targets);
                self.open.extend(likely.is_open.then_some(index));
                node.targets.iter().copied().collect()
            }
        };
        self.flow.nodes[index].onward.clone_from(&targets);
        for target in targets {
            if instruction.calls(target) {
                self.call(procedure, &instruction, target, registers.clone())?;
            } else {
                self.reach(procedure, target, &registers)?;
            }
        }
        Ok(())
    }

    fn call(&mut self, caller: usize, call: &Instruction, entry: u64, mut registers: Vec<Guess>) -> Result<(), String> {
        let callee = self.flow.callees.insert_full(entry).0 + 1;
        self.enter(callee, entry)?;
        if let Some(convention) = &self.draft.setting.machine.convention {
            let changed = convention.scratch.iter().filter(|register| **register != convention.link);
            changed.for_each(|register| registers[*register] = Guess::Unknown);
        }
        self.reach(caller, call.follower, &registers)
    }

    fn note_taken(&mut self, instruction: &Instruction, address: u64, guesses: &Guesses) {
        let Setting { machine, image, .. } = self.draft.setting;
        let effect = &instruction.effect;
        let written =
            effect.writes.iter().filter(|_| !instruction.links).filter_map(|(_, value)| match guesses[value] {
                Guess::Constant(constant) => self.draft.model.terms.small(constant),
                _ => None,
            });
        self.taken.extend(written.filter(|value| *value != address && machine.is_entry(image, *value)));
        self.taken.extend(targets::mentioned(self.draft, effect.stores.iter().map(|(_, value)| *value)));
    }
}

impl Draft<'_> {
    /// The address, with its label if it has one.
    pub(super) fn describe(&self, address: u64) -> String {
        let Setting { machine, image, .. } = self.setting;
        let (number, name) = (machine.show_address(address), machine.name_of(image, address));
        if number == name { number } else { format!("{number} ({name})") }
    }
}
