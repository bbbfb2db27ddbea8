//! What the names in a delta stand for.

use std::cell::Cell;

use tribunal_ir::{Op, TermId, Terms};

use super::Setting;
use super::arguments::{Argument, arguments};
use super::claim::Area;
use super::devices::Device;
use super::lists::List;
use crate::Result;
use crate::expr::{Expr, Name, Names, Place, Tables, Time};
use crate::facts::Clauses;
use crate::image::{Role, Symbol};
use crate::machine::{State, Storage};
use crate::memory::Memory;
use crate::words::Words;
use tribunal_syntax::one_line;

/// What one delta adds to the program's names.
#[derive(Default)]
pub struct Declared {
    pub given: Vec<(String, TermId)>,
    pub devices: Vec<Device>,
    pub lists: Vec<List>,
    pub tables: Tables,
    pub names_an_argument: Cell<bool>,
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub setting: Setting<'a>,
    pub declared: &'a Declared,
    pub routine: Option<u64>,
    /// Each with the term for its program counter.
    pub start: (&'a State, TermId),
    pub now: Option<(&'a State, TermId)>,
}

/// What a place in `mod`, `reads` or `env` stands for.
pub enum Extent {
    Memory(Area),
    Register(TermId),
    Device(usize),
}

enum Named {
    Pc,
    Register(usize),
    Data(Symbol),
}

impl<'a> Contents<'a> {
    pub fn clauses(&'a self) -> Clauses<'a> {
        Clauses { source: self.setting.source, spec: self.setting.spec, names: self }
    }

    fn at(&self, time: Time, name: &Name) -> Result<(&'a State, TermId)> {
        let state = if time == Time::Start { Some(self.start) } else { self.now };
        state.ok_or_else(|| name.error(format!("only the start is known here; write `.{}`", name.text)))
    }

    fn symbol(&self, name: &Name) -> Result<Option<Symbol>> {
        match self.setting.image.symbols.get(&name.text) {
            Some(Symbol { role: Role::Ambiguous, .. }) => Err(name.error("several symbols have this name")),
            symbol => Ok(symbol.copied()),
        }
    }

    /// A data label hides a register of its name.
    fn place(&self, name: &Name) -> Result<Named> {
        match (self.symbol(name)?, self.setting.machine.register_names.get(&name.text)) {
            _ if name.text == "pc" => Ok(Named::Pc),
            (Some(symbol @ Symbol { role: Role::Data, size: 1.., .. }), _) => Ok(Named::Data(symbol)),
            (_, Some(register)) => Ok(Named::Register(*register)),
            (Some(_), _) => Err(name.error(format!("`{}` labels no data; without a sign it is an address", name.text))),
            (None, None) => Err(name.error(format!("`{}` is neither a register nor a data label", name.text))),
        }
    }

    /// An argument at the start, or in a hint any variable.
    fn in_source(&self, terms: &mut Terms, time: Time, name: &Name) -> Result<Option<TermId>> {
        let Setting { machine, image, .. } = self.setting;
        let all = arguments(self.setting, self.routine, self.start.0, terms);
        let argument = all.into_iter().find(|it| it.name == name.text).map(|Argument { value, .. }| value);
        let Some((now, pc)) = self.now.filter(|_| time == Time::Now) else {
            self.declared.names_an_argument.set(self.declared.names_an_argument.get() || argument.is_some());
            return Ok(argument);
        };
        let variables = terms.small(pc).into_iter().flat_map(|here| image.debug.variables_at(here));
        let variables = Vec::from_iter(variables.filter(|(variable, _)| variable.name == name.text));
        match variables.iter().find_map(|(variable, how)| variable.read((*how)?, machine, terms, [self.start.0, now])) {
            None if !variables.is_empty() => Err(name.error("the compiler keeps no value for this variable here")),
            None if argument.is_some() => {
                Err(name.error(format!("an argument ends with the call; write `.{}`", name.text)))
            }
            value => Ok(value),
        }
    }

    pub fn code_address(&self, terms: &mut Terms, expr: &Expr) -> Result<u64> {
        let Setting { machine, image, .. } = self.setting;
        let term = self.clauses().elaborator(terms).address(expr, machine.memory)?;
        let address = terms.small(term).filter(|address| machine.is_entry(image, *address));
        address.ok_or_else(|| expr.error("this is not the address of an instruction"))
    }

    pub fn extent(&self, terms: &mut Terms, place: &Place, now: &State) -> Result<Extent> {
        let Setting { source, machine, .. } = self.setting;
        let name = one_line(&source.text()[place.extent.clone()]);
        if let Some(address) = &place.address {
            let (start, length) = self.clauses().elaborator(terms).range(place, address, machine.memory)?;
            return Ok(Extent::Memory(Area::new(name, start, length)));
        } else if let Some(device) = self.declared.devices.iter().position(|it| it.area.name == place.name.text) {
            return Ok(Extent::Device(device));
        } else if let Some(area) = self.declared.lists.iter().find_map(|list| list.area(terms, &place.name.text)) {
            return Ok(Extent::Memory(area));
        }
        let (start, length) = match self.place(&place.name)? {
            Named::Pc => return Ok(Extent::Register(now.pc)),
            Named::Register(register) => match machine.registers[register].storage {
                Storage::Cell(address) => (address, 1),
                _ => return Ok(Extent::Register(now.registers[register])),
            },
            Named::Data(symbol) => (symbol.value as u64, symbol.size),
        };
        let [start, length] = [start, length].map(|number| terms.bits(machine.memory.address_bits, number));
        Ok(Extent::Memory(Area::new(name, start, length)))
    }

    /// A count or a table of a list or a device, such as `xs.length`.
    fn member(&self, name: &Name) -> Option<TermId> {
        let (owner, member) = name.text.split_once('.')?;
        let of_list = self.declared.lists.iter().find(|list| list.name == owner).and_then(|list| list.member(member));
        let device = self.declared.devices.iter().find(|device| device.area.name == owner);
        of_list.or_else(|| device?.member(member, self.now.is_some()))
    }
}

impl Names for Contents<'_> {
    fn value(&self, terms: &mut Terms, name: &Name) -> Result<TermId> {
        let given = self.declared.given.iter().find(|(given, _)| *given == name.text).map(|(_, value)| *value);
        if let Some(value) = given.or_else(|| self.member(name).filter(|it| terms.width(*it).is_some())) {
            return Ok(value);
        }
        match self.symbol(name)? {
            Some(symbol) => Ok(terms.int(symbol.value)),
            None if name.text.contains('.') => Ok(terms.int(self.field(name)?.0)),
            None if self.place(name).is_ok() || self.in_source(terms, Time::Start, name)?.is_some() => {
                Err(name.error(format!("write `.{0}` for the start or `#{0}` for the end", name.text)))
            }
            None => Err(name.error(format!("`{}` is not defined", name.text))),
        }
    }

    fn content(&self, terms: &mut Terms, time: Time, name: &Name) -> Result<TermId> {
        let ((state, pc), machine) = (self.at(time, name)?, self.setting.machine);
        let own = self.place(name).and_then(|place| match place {
            Named::Pc => Ok(pc),
            Named::Register(register) => Ok(state.read(machine, terms, register)),
            Named::Data(symbol) if symbol.size <= (64 / machine.memory.cell_bits).into() => {
                let address = terms.bits(machine.memory.address_bits, symbol.value);
                Ok(machine.memory.load(terms, state.memory, address, symbol.size))
            }
            Named::Data(_) => Err(name.error(format!("`{0}` is too long for a word; use `mem[{0} + i]`", name.text))),
        });
        match (own, self.in_source(terms, time, name)) {
            (Ok(own), Ok(Some(variable))) if own != variable => Err(name.error(format!(
                "`{0}` is a variable of the routine, and also a register or a label; name a register by its number, or write `mem32[{0}]`",
                name.text
            ))),
            (Ok(own), _) => Ok(own),
            (Err(fault), variable) => variable?.ok_or(fault),
        }
    }

    fn memory(&self, time: Time, name: &Name) -> Result<(Memory, TermId)> {
        Ok((self.setting.machine.memory, self.at(time, name)?.0.memory))
    }

    fn call(&self, terms: &mut Terms, name: &Name, argument: TermId) -> Option<TermId> {
        match self.declared.lists.iter().find(|list| name.text.strip_suffix(".has") == Some(&list.name)) {
            Some(list) => Some(list.nodes(terms).contains(terms, argument)),
            None => terms.try_apply(Op::Select, &[self.member(name)?, argument]).ok(),
        }
    }

    fn field(&self, name: &Name) -> Result<(u64, u64)> {
        self.setting.image.debug.field(&name.text).map_err(|problem| name.error(problem))
    }

    fn tables(&self) -> Option<&Tables> {
        Some(&self.declared.tables)
    }

    fn word_width(&self) -> u32 {
        self.setting.machine.memory.address_bits
    }
}
