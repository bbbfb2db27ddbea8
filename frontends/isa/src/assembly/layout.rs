//! Giving statements their addresses. An instruction's size may depend on a later label, so
//! passes repeat until no symbol moves.

use rustc_hash::FxHashMap;
use tribunal_syntax::{Diagnostic, Source, one_line};

use super::encode::encode;
use super::gnu::LOCAL_MARK;
use super::value::{self, Environment};
use super::{Item, Section, Statement, Token, Value};
use crate::Result;
use crate::image::{Image, Kind, Region, Role, Symbol};
use crate::machine::{Machine, Syntax, ones};

const MAX_PASSES: usize = 32;
/// The most cells with a content.
const MAX_CELLS: u64 = 1 << 24;
const SECTION_ALIGNMENT: u64 = 16;
const SECTIONS: usize = Section::Zeroed as usize + 1;

/// What one pass learns for the next.
#[derive(Default, PartialEq)]
struct Findings {
    symbols: FxHashMap<String, Symbol>,
    starts: [u64; SECTIONS],
    /// For each instruction with a `%pcrel_hi`, the distance to its target.
    distances: FxHashMap<u64, i64>,
}

pub struct Symbols<'m> {
    pub machine: &'m Machine,
    pub here: u64,
    /// The first name in this statement that has no value.
    pub undefined: Option<String>,
    earlier: Findings,
    found: Findings,
}

impl Symbols<'_> {
    fn get(&self, name: &str) -> Option<&Symbol> {
        self.found.symbols.get(name).or(self.earlier.symbols.get(name))
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

impl Environment for Symbols<'_> {
    fn symbol(&mut self, name: &str) -> i64 {
        let value = self.get(name).map(|symbol| symbol.value).or(self.machine.symbols.get(name).copied());
        if value.is_none() && name != "." {
            self.undefined.get_or_insert_with(|| name.to_owned());
        }
        value.unwrap_or(self.here as i64)
    }

    fn apply(&mut self, function: &str, argument: i64) -> Result<i64, String> {
        let (function, argument) = match function {
            "pcrel_hi" => {
                self.found.distances.insert(self.here, argument.wrapping_sub(self.here as i64));
                ("hi", self.found.distances[&self.here])
            }
            "pcrel_lo" => {
                let distance = [&self.found, &self.earlier].iter().find_map(|it| it.distances.get(&(argument as u64)));
                ("lo", *distance.ok_or("`%pcrel_lo` takes the label of an instruction with `%pcrel_hi`")?)
            }
            _ => (function, argument),
        };
        self.machine.apply(function, argument, self.here)
    }
}

struct Pass<'m> {
    symbols: Symbols<'m>,
    section: Section,
    ends: [u64; SECTIONS],
    alignments: [u64; SECTIONS],
    /// The kind of what each section holds last.
    last_kinds: [Option<Kind>; SECTIONS],
    /// The latest labels, whose size grows with the data that follows, and that size.
    open_labels: (Vec<String>, u64),
    regions: Vec<Region>,
    filled: u64,
    image: Image,
}

pub fn lay_out(machine: &Machine, source: &Source, statements: &[Statement]) -> Result<Image> {
    let (mut earlier, mut fault) = (Findings { starts: [machine.origin; SECTIONS], ..Findings::default() }, None);
    let whole = statements.first().map_or(0..0, |first| first.extent.clone());
    for _ in 0..MAX_PASSES {
        let mut pass = Pass::new(machine, earlier);
        fault = None;
        for statement in statements {
            let done = pass.statement(statement, source);
            let undefined = pass.symbols.undefined.take().map(|name| match name.split_once(LOCAL_MARK) {
                Some((label, _)) => format!("there is no label `{label}:` in that direction"),
                None => format!("`{name}` is not defined"),
            });
            fault = fault.or(undefined.or(done.err()).map(|it| Diagnostic::at(statement.extent.clone(), it)));
        }
        pass.close_sections();
        let Pass { symbols, regions, mut image, .. } = pass;
        if symbols.found == symbols.earlier {
            fault.map_or(Ok(()), Err)?;
            let overlap =
                |at| Diagnostic::at(whole, format!("the program has two things at {}", machine.show_address(at)));
            image.set_regions(regions).map_err(overlap)?;
            let sized = symbols.found.symbols.values().filter(|it| it.size > 0 && it.role != Role::Constant);
            for symbol in sized {
                let end = image.extents.entry(symbol.value as u64).or_default();
                *end = (*end).max(symbol.value as u64 + symbol.size);
            }
            return Ok(Image { symbols: symbols.found.symbols, ..image });
        }
        earlier = symbols.found;
    }
    Err(fault.unwrap_or_else(|| Diagnostic::at(whole, "the addresses never settle; a symbol may depend on itself")))
}

impl<'m> Pass<'m> {
    fn new(machine: &'m Machine, earlier: Findings) -> Pass<'m> {
        let ends = earlier.starts;
        Pass {
            symbols: Symbols { machine, here: ends[0], undefined: None, earlier, found: Findings::default() },
            section: Section::Text,
            ends,
            alignments: [SECTION_ALIGNMENT; SECTIONS],
            last_kinds: [None; SECTIONS],
            open_labels: (Vec::new(), 0),
            regions: Vec::new(),
            filled: 0,
            image: Image::default(),
        }
    }

    /// Finds where the sections start, and pads each so that it touches the next.
    fn close_sections(&mut self) {
        self.enter(Section::Text);
        let (mut end, mut kind) = (self.ends[0], self.last_kinds[0]);
        self.symbols.found.starts[0] = self.symbols.machine.origin;
        for section in 1..SECTIONS {
            let start = end.next_multiple_of(self.alignments[section]);
            self.symbols.found.starts[section] = start;
            if self.last_kinds[section].is_some() {
                let kind = if kind == Some(Kind::Data) { Kind::Data } else { Kind::ReadOnly };
                self.regions.push(Region { range: end..start, kind, cells: vec![0; (start - end) as usize] });
                end = start + self.ends[section].saturating_sub(self.symbols.earlier.starts[section]);
            }
            kind = self.last_kinds[section].or(kind);
        }
    }

    fn enter(&mut self, section: Section) {
        self.close_labels();
        self.ends[self.section as usize] = self.symbols.here;
        (self.section, self.symbols.here) = (section, self.ends[section as usize]);
    }

    fn close_labels(&mut self) {
        let (labels, size) = std::mem::take(&mut self.open_labels);
        for label in labels {
            self.symbols.found.symbols.entry(label).and_modify(|symbol| symbol.size = size);
        }
    }

    fn value(&mut self, tokens: &[Token]) -> Result<i64, String> {
        value::whole(tokens, &mut self.symbols)
    }

    fn count(&mut self, tokens: &[Token]) -> Result<u64, String> {
        let value = self.value(tokens)?;
        u64::try_from(value).ok().filter(|it| *it <= self.limit()).ok_or(format!("{value} is out of range"))
    }

    /// No region may end above this.
    fn limit(&self) -> u64 {
        ones(self.symbols.machine.memory.address_bits.min(60))
    }

    fn statement(&mut self, statement: &Statement, source: &Source) -> Result<(), String> {
        match &statement.item {
            Item::Label(name) => self.label(name)?,
            Item::Set(name, tokens) => self.set(name, tokens)?,
            Item::Size(name, tokens) => {
                self.close_labels();
                let size = self.count(tokens)?;
                self.symbols.found.symbols.entry(name.clone()).and_modify(|symbol| symbol.size = size);
            }
            Item::Section(section) => self.enter(*section),
            Item::Origin(tokens) => {
                self.close_labels();
                self.symbols.here = self.count(tokens)?;
            }
            Item::Advance(tokens) => {
                let to = self.symbols.earlier.starts[self.section as usize] + self.count(tokens)?;
                self.close_labels();
                self.space(to.checked_sub(self.symbols.here).ok_or("`.org` cannot go back")?, None)?;
            }
            Item::Align(tokens) => self.align(tokens)?,
            Item::Words { cells, values, is_literal } => {
                let faults = values.iter().filter_map(|value| self.word(*cells, value, *is_literal).err());
                faults.reduce(|first, _| first).map_or(Ok(()), Err)?;
            }
            Item::Space { cells, fill } => {
                let (cells, fill) = (self.count(cells)?, fill.as_ref().map(|fill| self.value(fill)).transpose()?);
                self.space(cells, fill)?;
            }
            Item::Instruction { mnemonic, operands } => {
                for label in std::mem::take(&mut self.open_labels.0) {
                    let size = self.open_labels.1;
                    let role = if size == 0 { Role::Code } else { Role::Data };
                    self.symbols.found.symbols.entry(label).and_modify(|it| (it.role, it.size) = (role, size));
                }
                let addresses = self.instruction(mnemonic, operands)?;
                let text = (addresses.len() == 1).then(|| one_line(&source.text()[statement.extent.clone()]));
                let span = source.span(statement.extent.start);
                self.image.statements.extend(addresses.into_iter().map(|address| (address, (span, text.clone()))));
            }
        }
        Ok(())
    }

    fn label(&mut self, name: &str) -> Result<(), String> {
        if self.open_labels.1 > 0 {
            self.close_labels();
        }
        let symbol = Symbol { value: self.symbols.here as i64, size: 0, role: Role::Data };
        if self.symbols.found.symbols.insert(name.to_owned(), symbol).is_some() {
            return Err(format!("`{name}` is defined twice"));
        }
        if !name.contains(LOCAL_MARK) {
            self.image.labels.entry(self.symbols.here).or_insert_with(|| name.to_owned());
        }
        self.open_labels.0.push(name.to_owned());
        Ok(())
    }

    fn set(&mut self, name: &str, tokens: &[Token]) -> Result<(), String> {
        let symbol = Symbol { value: self.value(tokens)?, size: 0, role: Role::Constant };
        // A value that rests on an undefined name must not make itself look defined in the next pass.
        if self.symbols.undefined.is_some() {
            return Ok(());
        }
        match self.symbols.found.symbols.insert(name.to_owned(), symbol) {
            Some(earlier) if earlier.role != Role::Constant => Err(format!("`{name}` is a label already")),
            _ => Ok(()),
        }
    }

    fn data_kind(&self) -> Kind {
        if self.section == Section::ReadOnly { Kind::ReadOnly } else { Kind::Data }
    }

    fn emit(&mut self, kind: Kind, length: u64, cells: Option<impl Iterator<Item = u64>>) -> Result<(), String> {
        let (start, mask) = (self.symbols.here, ones(self.symbols.machine.memory.cell_bits));
        self.filled += cells.as_ref().map_or(0, |_| length.min(MAX_CELLS + 1));
        if start + length > self.limit() || self.filled > MAX_CELLS {
            return Err(format!("the program runs past the end of memory, or fills more than {MAX_CELLS} cells"));
        }
        let cells = cells.into_iter().flatten().map(|cell| (cell & mask) as u32).collect();
        self.regions.push(Region { range: start..start + length, kind, cells });
        self.symbols.here += length;
        self.open_labels.1 += length;
        self.last_kinds[self.section as usize] = Some(kind);
        Ok(())
    }

    fn emit_word(&mut self, kind: Kind, bits: u64, cells: u64) -> Result<(), String> {
        let memory = self.symbols.machine.memory;
        self.emit(kind, cells, Some((0..cells).map(|offset| bits >> memory.shift(offset, cells))))
    }

    fn space(&mut self, cells: u64, fill: Option<i64>) -> Result<(), String> {
        let kind = self.data_kind();
        let fill = fill.or((kind == Kind::ReadOnly).then_some(0));
        self.emit(kind, cells, fill.map(|fill| (0..cells).map(move |_| fill as u64)))
    }

    fn word(&mut self, cells: u64, tokens: &Value, is_literal: bool) -> Result<(), String> {
        let names_code = matches!(&tokens[..], [Token::Word(name), ..] if self.symbols.get(name).is_some_and(|it| it.role == Role::Code));
        let is_jump_table = names_code && self.section == Section::Text && self.symbols.machine.syntax == Syntax::Gnu;
        let kind = if is_literal || is_jump_table { Kind::ReadOnly } else { self.data_kind() };
        let (value, bits) = (self.value(tokens), cells as u32 * self.symbols.machine.memory.cell_bits);
        self.emit_word(kind, *value.as_ref().unwrap_or(&0) as u64, cells)?;
        let value = value?;
        let fits = (-(1i128 << (bits - 1))..1i128 << bits).contains(&value.into());
        if fits { Ok(()) } else { Err(format!("{value} does not fit in {bits} bits")) }
    }

    /// Gives the address of each instruction that the statement stands for.
    fn instruction(&mut self, mnemonic: &str, operands: &[Token]) -> Result<Vec<u64>, String> {
        let alignment = self.symbols.machine.alignment;
        if !self.symbols.here.is_multiple_of(alignment) {
            self.symbols.here = self.symbols.here.next_multiple_of(alignment);
            return Err(format!("an instruction must start at a multiple of {alignment}; align it"));
        }
        let encoded = encode(&mut self.symbols, mnemonic, operands).inspect_err(|_| self.symbols.here += alignment)?;
        let emit = |(bits, cells)| self.emit_word(Kind::Code, bits, cells).map(|()| self.symbols.here - cells);
        encoded.into_iter().map(emit).collect()
    }

    /// After code, the padding is `nop`s, since a run may fall through it.
    fn align(&mut self, tokens: &[Token]) -> Result<(), String> {
        let alignment = self.count(tokens)?.max(1);
        if !alignment.is_power_of_two() || alignment > 1 << 16 {
            return Err("an alignment is a power of two, up to 65536".into());
        }
        let section = self.section as usize;
        self.alignments[section] = self.alignments[section].max(alignment);
        let mut gap = self.symbols.here.next_multiple_of(alignment) - self.symbols.here;
        if gap == 0 {
            return Ok(());
        }
        let is_code = self.last_kinds[section] == Some(Kind::Code);
        let labels = std::mem::take(&mut self.open_labels);
        for mnemonic in ["nop", "c.nop"].into_iter().filter(|_| is_code) {
            let Ok(&[(bits, cells)]) = encode(&mut self.symbols, mnemonic, &[]).as_deref() else { continue };
            for _ in 0..gap / cells {
                self.image.statements.insert(self.symbols.here, Default::default());
                self.emit_word(Kind::Code, bits, cells)?;
            }
            gap %= cells;
        }
        if gap > 0 {
            self.space(gap, Some(0))?;
        }
        self.open_labels = labels;
        self.close_labels();
        Ok(())
    }
}
