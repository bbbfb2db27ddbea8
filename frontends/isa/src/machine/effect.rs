//! What one instruction does, as terms over the machine's places.

use tribunal_ir::{Sort, TermId, Terms};

use super::decode::Decoded;
use super::{FieldKind, Machine, Memory, OperandNames, Storage};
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
}

impl Effect {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let written = self.writes.iter_mut().map(|(_, value)| value);
        let stored = self.stores.iter_mut().flat_map(|(address, value)| [address, value]);
        [&mut self.is_modelled, &mut self.next].into_iter().chain(written).chain(stored)
    }

    pub fn terms(&self) -> Vec<TermId> {
        self.clone().terms_mut().map(|term| *term).collect()
    }
}

struct Places<'a> {
    operands: OperandNames<'a>,
    state: &'a State,
}

impl Places<'_> {
    fn register(&self, name: &Name) -> Result<usize> {
        match self.operands.operand(name).map(|(field, number)| (&field.kind, number)) {
            Some((FieldKind::Register(registers), number)) => Some(registers[number as usize]),
            _ => self.operands.machine.register_names.get(&name.text).copied(),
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
    pub fn effect(&self, decoded: &Decoded, terms: &mut Terms, state: &State) -> Result<Effect, String> {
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
        let mut effect = Effect {
            is_modelled: elaborator.terms.and(pre),
            writes: Vec::new(),
            stores: Vec::new(),
            next: elaborator.terms.bits(self.memory.address_bits, decoded.address + decoded.cells),
            halts: semantics.halts,
        };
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
                let (terms, low) = (&mut *elaborator.terms, memory.shift(offset, cells));
                effect.stores.push((terms.offset(start, offset), terms.extract(word, low + memory.cell_bits - 1, low)));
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
                _ => {}
            }
        }
        Ok(())
    }
}
