//! What one instruction does, as terms over the machine's places.

use tribunal_ir::symbolic::normal_form;
use tribunal_ir::{Op, Rewriter, Sort, TermId, Terms};

use super::decode::Decoded;
use super::{Field, FieldKind, Machine, Memory, OperandNames, Storage};
use crate::Result;
use crate::expr::{Elaborator, Expr, Kind, Name, Names, Place, Time};
use crate::words::Words;

/// The variables for a machine's places at one time.
pub struct State {
    pub registers: Vec<TermId>,
    pub memory: TermId,
    pub pc: TermId,
}

impl State {
    pub fn declare(machine: &Machine, terms: &mut Terms, prefix: &str) -> State {
        let mut declare = |name: &str, sort| {
            let var = terms.declare(format!("{prefix}{name}"), sort);
            terms.var(var)
        };
        State {
            pc: declare("pc", Sort::BitVec(machine.memory.address_bits)),
            registers: machine.registers.iter().map(|it| declare(&it.name, Sort::BitVec(it.bits))).collect(),
            memory: declare("mem", machine.memory.sort()),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = TermId> {
        [self.pc].into_iter().chain(self.registers.iter().copied()).chain([self.memory])
    }

    pub fn read(&self, machine: &Machine, terms: &mut Terms, register: usize) -> TermId {
        match machine.registers[register].storage {
            Storage::Own => self.registers[register],
            Storage::Constant(value) => terms.bits(machine.registers[register].bits, value),
            Storage::Cell(address) => {
                let address = terms.bits(machine.memory.address_bits, address);
                terms.select(self.memory, address)
            }
        }
    }
}

#[derive(Clone)]
pub struct Effect {
    /// Where this is false, the description does not say what happens.
    pub is_modelled: TermId,
    pub writes: Vec<(usize, TermId)>,
    /// Addresses of cells with their new values, in order.
    pub stores: Vec<(TermId, TermId)>,
    /// The new program counter.
    pub next: TermId,
    pub halts: bool,
    /// What is written to a register that ignores it. Its loads still happen.
    pub discarded: Vec<TermId>,
    /// Variables that stand for stack slots and devices, with their new values.
    pub ghosts: Vec<(TermId, TermId)>,
    /// Conditions under which those do not say what happens, each with what the instruction then may do.
    pub limits: Vec<(TermId, String)>,
    /// Conditions that are assumed not to occur. The step is taken all the same.
    pub excluded: Vec<TermId>,
}

impl Effect {
    fn new(is_modelled: TermId, next: TermId) -> Effect {
        let (writes, stores, discarded, ghosts, limits, excluded) = Default::default();
        Effect { is_modelled, writes, stores, next, halts: false, discarded, ghosts, limits, excluded }
    }

    pub fn rewrite(&mut self, terms: &mut Terms, rewriter: &mut Rewriter) {
        self.terms_mut().for_each(|term| *term = rewriter.rewrite(terms, *term, tidy));
        self.discarded.iter_mut().for_each(|term| *term = rewriter.rewrite(terms, *term, tidy));
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let written = self.writes.iter_mut().map(|(_, value)| value);
        let stored = self.stores.iter_mut().flat_map(|(address, value)| [address, value]);
        let added = self.ghosts.iter_mut().map(|(_, value)| value);
        let added = added.chain(self.limits.iter_mut().map(|(condition, _)| condition)).chain(&mut self.excluded);
        [&mut self.is_modelled, &mut self.next].into_iter().chain(written).chain(stored).chain(added)
    }

    pub fn terms_with_discarded(&self) -> Vec<TermId> {
        [self.terms(), self.discarded.clone()].concat()
    }

    pub fn terms(&self) -> Vec<TermId> {
        self.clone().terms_mut().map(|term| *term).collect()
    }
}

/// Puts words together again that were taken apart into cells.
pub fn tidy(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    matches!(op, Op::Concat | Op::Extract { .. }).then(|| normal_form(terms, op, operands))?
}

struct Places<'a> {
    operands: OperandNames<'a>,
    state: &'a State,
}

impl Places<'_> {
    fn register(&self, name: &Name) -> Result<usize> {
        let machine = self.operands.machine;
        match self.operands.operand(name) {
            Some((Field { kind: FieldKind::Register(registers), .. }, number)) => Some(registers[number as usize]),
            Some((field, number)) if machine.names_registers(field) => machine.register_numbered(field, number),
            _ => machine.register_names.get(&name.text).copied(),
        }
        .ok_or_else(|| name.error(format!("`{}` is not a place", name.text)))
    }
}

fn at_start(time: Time, name: &Name) -> Result<()> {
    if time == Time::Start { Ok(()) } else { Err(name.error("in an instruction, `#` stands only on the left of `==`")) }
}

impl Names for Places<'_> {
    fn value(&self, terms: &mut Terms, name: &Name) -> Result<TermId> {
        self.operands.value(terms, name)
    }

    fn content(&self, terms: &mut Terms, time: Time, name: &Name) -> Result<TermId> {
        at_start(time, name)?;
        let OperandNames { machine, here, .. } = self.operands;
        if name.text == "pc" {
            return Ok(terms.bits(machine.memory.address_bits, here));
        }
        Ok(self.state.read(machine, terms, self.register(name)?))
    }

    fn memory(&self, time: Time, name: &Name) -> Result<(Memory, TermId)> {
        at_start(time, name).map(|()| (self.operands.machine.memory, self.state.memory))
    }

    fn word_width(&self) -> u32 {
        self.operands.machine.memory.address_bits
    }
}

impl Machine {
    fn names_registers(&self, field: &Field) -> bool {
        field.names.keys().any(|name| self.register_names.contains_key(name))
    }

    fn register_numbered(&self, field: &Field, number: i64) -> Option<usize> {
        let names = field.names.iter().filter(|(_, value)| **value == number);
        names.filter_map(|(name, _)| self.register_names.get(name).copied()).min()
    }

    pub fn effect(&self, decoded: &Decoded, terms: &mut Terms, state: &State) -> Result<Effect, String> {
        let mut named = decoded.operands.iter().map(|(field, number)| (&self.fields[*field], *number));
        if named.any(|(field, number)| self.names_registers(field) && self.register_numbered(field, number).is_none()) {
            return Ok(Effect::new(Terms::FALSE, state.pc));
        }
        let operands = OperandNames { machine: self, operands: &decoded.operands, here: decoded.address };
        let places = Places { operands, state };
        let elaborator = Elaborator::new(terms, &places, &self.definitions);
        self.elaborate(decoded, elaborator, &places).map_err(|fault| self.fault(fault))
    }

    fn elaborate<'a>(&self, decoded: &Decoded<'a>, mut elaborator: Elaborator<'a>, places: &Places) -> Result<Effect> {
        let semantics = decoded.semantics;
        for (name, value) in &semantics.lets {
            let term = elaborator.term(value)?;
            elaborator.bind(&name.text, term);
        }
        let pre = semantics.pre.iter().map(|pre| elaborator.condition(pre)).collect::<Result<Vec<_>>>()?;
        let next = elaborator.terms.bits(self.memory.address_bits, decoded.address + decoded.cells);
        let mut effect = Effect { halts: semantics.halts, ..Effect::new(elaborator.terms.and(pre), next) };
        for conjunct in semantics.post.iter().flat_map(Expr::conjuncts) {
            let Some((Expr { kind: Kind::Content(Time::Now, place), .. }, value)) = conjunct.equation() else {
                return Err(conjunct.error("an instruction's `post` is made of equations `#place == value`"));
            };
            self.assign(&mut effect, &mut elaborator, places, place, value)?;
        }
        Ok(effect)
    }

    /// Of two writes to one place, the later wins.
    fn assign<'a>(
        &self,
        effect: &mut Effect,
        elaborator: &mut Elaborator<'a>,
        places: &Places,
        place: &'a Place,
        value: &'a Expr,
    ) -> Result<()> {
        let memory = self.memory;
        if let Some(address) = &place.address {
            let (start, length) = elaborator.range(place, address, memory)?;
            let cells = elaborator.cells(length, place)?;
            let word = elaborator.of_sort(value, &Sort::BitVec(cells as u32 * memory.cell_bits))?;
            for offset in 0..cells {
                let terms = &mut *elaborator.terms;
                effect.stores.push((terms.offset(start, offset), memory.cell_of(terms, word, offset)));
            }
        } else if place.name.text == "pc" {
            effect.next = elaborator.of_sort(value, &Sort::BitVec(memory.address_bits))?;
        } else {
            let register = places.register(&place.name)?;
            let word = elaborator.of_sort(value, &Sort::BitVec(self.registers[register].bits))?;
            effect.writes.retain(|(earlier, _)| *earlier != register);
            match self.registers[register].storage {
                Storage::Own if word != places.state.registers[register] => effect.writes.push((register, word)),
                Storage::Cell(address) => {
                    effect.stores.push((elaborator.terms.bits(memory.address_bits, address), word))
                }
                Storage::Constant(_) => effect.discarded.push(word),
                Storage::Own => {}
            }
        }
        Ok(())
    }
}
