//! Reading a description file.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::Sort;
use tribunal_syntax::{Cursor, Source, TokenKind};

use super::{
    Case, Convention, Encoding, Field, FieldKind, Form, Machine, Meaning, Memory, Piece, Register, Semantics, Slice,
    Storage, Syntax, ones,
};
use crate::Result;
use crate::expr::{self, Name, comma_list, expression, name, quoted, small_number};
use crate::lexer::{Token, tokens};

const SHARED_BY_RISC_V: &str = include_str!("../../machines/riscv.isa");
const MAX_REGISTERS: usize = 1024;
const MAX_ADDRESS: u64 = i64::MAX as u64;

struct Parser<'s> {
    cursor: Cursor<'s>,
    machine: Machine,
    files: FxHashMap<String, Vec<usize>>,
    fields: FxHashMap<String, usize>,
    /// The fields that are written as an ending of the mnemonic, each with the endings for 0, 1 and so on.
    suffixes: FxHashMap<String, Vec<String>>,
}

impl Machine {
    /// An error has the file's name and the position.
    pub fn parse(source: Source) -> Result<Machine, String> {
        let source = with_included(&source).unwrap_or(source);
        let parsed = expr::cursor(&source).and_then(|cursor| Parser::new(cursor)?.items());
        match parsed {
            Ok(machine) => Ok(Machine { source, ..machine }),
            Err(diagnostic) => Err(crate::files::locate(&source, &diagnostic)),
        }
    }
}

/// The source with its first `include riscv;` replaced, if it has one.
fn with_included(source: &Source) -> Option<Source> {
    let (text, mut cursor) = (source.text(), expr::cursor(source).ok()?);
    let tokens = std::iter::from_fn(|| (!cursor.at_end()).then(|| cursor.advance()));
    let (first, _, last) =
        tokens.tuple_windows().find(|(a, b, c)| [a.text, b.text, c.text] == ["include", "riscv", ";"])?;
    // What is included goes on one line, so that the file's own lines keep their numbers.
    let shared = on_one_line(SHARED_BY_RISC_V);
    let breaks: String = text[first.start..last.end()].matches('\n').collect();
    Some(Source::new(source.name(), &[&text[..first.start], &shared, &breaks, &text[last.end()..]].concat()))
}

/// The tokens without the comments. Those that touch still do.
fn on_one_line(text: &str) -> String {
    let (source, mut line) = (Source::new("", text), String::new());
    let mut cursor = expr::cursor(&source).expect("a bundled description is short");
    while !cursor.at_end() {
        line.extend((cursor.peek().start > cursor.end()).then_some(' '));
        line.push_str(cursor.advance().text);
    }
    line
}

fn word_sort(cursor: &mut Cursor, most: u32) -> Result<u32> {
    match (cursor.peek(), expr::sort(cursor)?) {
        (_, Sort::BitVec(bits)) if bits <= most => Ok(bits),
        (token, _) => Err(token.error(format!("expected a word of at most {most} bits"))),
    }
}

fn text_tokens(text: &Name) -> Result<Vec<Token>> {
    tokens(&text.text).map_err(|fault| text.error(fault.message))
}

fn mnemonic_and_operands(text: &Name) -> Result<(String, Vec<Token>)> {
    match &text_tokens(text)?[..] {
        [Token::Word(mnemonic), operands @ ..] => Ok((mnemonic.clone(), operands.to_vec())),
        _ => Err(text.error("this should start with a mnemonic")),
    }
}

fn case(cursor: &mut Cursor) -> Result<Case> {
    let cases =
        [("rvc", Case::Compressing), ("constant", Case::Constant), ("local", Case::Local), ("nopic", Case::NoPic)];
    let found = cases.into_iter().find(|(word, _)| cursor.eat(word));
    found.map(|(_, case)| case).ok_or_else(|| cursor.unexpected("`rvc`, `constant`, `local` or `nopic`"))
}

impl<'s> Parser<'s> {
    /// Reads `memory u32 -> u8;`, which comes first.
    fn new(mut cursor: Cursor<'s>) -> Result<Parser<'s>> {
        cursor.expect("memory")?;
        let address_bits = word_sort(&mut cursor, 64)?;
        cursor.expect("->")?;
        let (cell_bits, is_big_endian) = (word_sort(&mut cursor, 32)?, cursor.eat("big_endian"));
        cursor.expect(";")?;
        let machine = Machine {
            source: Source::new("", ""),
            syntax: Syntax::Gnu,
            memory: Memory { address_bits, cell_bits, is_big_endian },
            elf: None,
            origin: 0,
            alignment: 1,
            registers: Vec::new(),
            register_names: FxHashMap::default(),
            convention: None,
            pointers: Vec::new(),
            notes: Vec::new(),
            symbols: FxHashMap::default(),
            fields: Vec::new(),
            forms: Vec::new(),
            mnemonics: FxHashMap::default(),
            definitions: FxHashMap::default(),
        };
        let (files, fields, suffixes) = Default::default();
        Ok(Parser { cursor, machine, files, fields, suffixes })
    }

    fn items(mut self) -> Result<Machine> {
        while !self.cursor.at_end() {
            let (before, keyword) = (self.cursor.clone(), self.cursor.advance());
            match keyword.text {
                "syntax" if self.cursor.eat("dap16") => self.machine.syntax = Syntax::Dap16,
                "syntax" => self.cursor.expect("gnu").map(drop)?,
                "elf" => self.machine.elf = Some(small_number(&mut self.cursor, 0, u16::MAX.into())? as u16),
                "origin" => self.machine.origin = self.address()?,
                "align" => self.machine.alignment = self.power_of_two()?,
                "registers" => self.register_file()?,
                "places" => self.new_registers().map(drop)?,
                "constant" | "cell" => self.storage(keyword.text)?,
                "pointer" => {
                    let register = self.address_register(keyword)?;
                    self.cursor.expect("=")?;
                    self.machine.pointers.push((register, name(&mut self.cursor)?.text));
                }
                "note" => {
                    let register = self.register()?;
                    self.machine.notes.push((register, quoted(&mut self.cursor)?.text));
                }
                "symbols" => self.symbols()?,
                "def" => expr::definition(&mut self.cursor, &mut self.machine.definitions)?,
                "field" => self.field()?,
                "convention" => self.convention()?,
                "alias" | "instruction" => self.form(keyword.text == "alias")?,
                _ => return Err(before.unexpected("a declaration, an instruction or an alias")),
            }
            if keyword.text != "instruction" {
                self.cursor.expect(";")?;
            }
        }
        Ok(self.machine)
    }

    fn address(&mut self) -> Result<u64> {
        small_number(&mut self.cursor, 0, ones(self.machine.memory.address_bits).min(MAX_ADDRESS))
    }

    fn power_of_two(&mut self) -> Result<u64> {
        let (token, number) = (self.cursor.peek(), self.address()?);
        if number.is_power_of_two() { Ok(number) } else { Err(token.error("an alignment is a power of two")) }
    }

    /// `name | other name, ...: sort`
    fn new_registers(&mut self) -> Result<Vec<usize>> {
        let spellings = comma_list(&mut self.cursor, |cursor| {
            let mut names = vec![name(cursor)?];
            while cursor.eat("|") {
                names.push(name(cursor)?);
            }
            Ok(names)
        })?;
        self.cursor.expect(":")?;
        let (bits, first) = (word_sort(&mut self.cursor, 1024)?, self.machine.registers.len());
        for names in spellings {
            if self.machine.registers.len() == MAX_REGISTERS {
                return Err(names[0].error(format!("a machine has at most {MAX_REGISTERS} registers")));
            }
            names.iter().try_for_each(|name| self.name_register(name, self.machine.registers.len()))?;
            self.machine.registers.push(Register { name: names[0].text.clone(), bits, storage: Storage::Own });
        }
        Ok((first..self.machine.registers.len()).collect())
    }

    fn name_register(&mut self, name: &Name, register: usize) -> Result<()> {
        let earlier = self.machine.register_names.insert(name.text.clone(), register);
        if name.text == "pc" || earlier.is_some_and(|earlier| earlier != register) {
            return Err(name.error(format!("`{}` names a place already", name.text)));
        }
        Ok(())
    }

    fn register_file(&mut self) -> Result<()> {
        let file = name(&mut self.cursor)?;
        self.cursor.expect("=")?;
        let registers = self.new_registers()?;
        for (number, register) in registers.iter().enumerate() {
            self.name_register(&Name { text: format!("{}{number}", file.text), ..file.clone() }, *register)?;
        }
        self.files.insert(file.text, registers);
        Ok(())
    }

    fn register(&mut self) -> Result<usize> {
        let name = name(&mut self.cursor)?;
        self.machine.register_names.get(&name.text).copied().ok_or_else(|| name.error("no register has this name"))
    }

    fn storage(&mut self, keyword: &str) -> Result<()> {
        let (token, register) = (self.cursor.peek(), self.register()?);
        self.cursor.expect("=")?;
        let bits = self.machine.registers[register].bits;
        self.machine.registers[register].storage = match keyword {
            "constant" => Storage::Constant(small_number(&mut self.cursor, 0, ones(bits.min(64)))?),
            _ if bits == self.machine.memory.cell_bits => Storage::Cell(self.address()?),
            _ => return Err(token.error("this register is not as wide as a cell")),
        };
        Ok(())
    }

    fn symbols(&mut self) -> Result<()> {
        let symbols = comma_list(&mut self.cursor, |cursor| {
            let name = name(cursor)?;
            cursor.expect("=")?;
            Ok((name.text, small_number(cursor, 0, MAX_ADDRESS)? as i64))
        })?;
        if !self.cursor.eat("for") {
            self.machine.symbols.extend(symbols);
            return Ok(());
        }
        for field in comma_list(&mut self.cursor, name)? {
            let field = self.fields.get(&field.text).ok_or_else(|| field.error("no field has this name"))?;
            self.machine.fields[*field].names.extend(symbols.iter().cloned());
        }
        Ok(())
    }

    /// `link R, stack R SIZE align N, scratch R..., arguments R...`
    fn convention(&mut self) -> Result<()> {
        let link = self.pointer("link")?;
        self.cursor.expect(",")?;
        let (stack_pointer, stack_size) = (self.pointer("stack")?, self.address()?);
        self.cursor.expect("align")?;
        let (stack_alignment, mut scratch) = (self.power_of_two()?, vec![link]);
        let mut arguments = Vec::new();
        for (keyword, registers) in [("scratch", &mut scratch), ("arguments", &mut arguments)] {
            if self.cursor.eat(",") {
                self.cursor.expect(keyword)?;
                while !self.cursor.at(";") && !self.cursor.at(",") {
                    registers.push(self.register()?);
                }
            }
        }
        self.machine.convention =
            Some(Convention { link, stack_pointer, stack_size, stack_alignment, scratch, arguments });
        Ok(())
    }

    fn pointer(&mut self, keyword: &str) -> Result<usize> {
        let token = self.cursor.expect(keyword)?;
        self.address_register(token)
    }

    fn address_register(&mut self, token: tribunal_syntax::Token) -> Result<usize> {
        let index = self.register()?;
        let register = &self.machine.registers[index];
        let fits = register.bits == self.machine.memory.address_bits && register.storage == Storage::Own;
        if fits { Ok(index) } else { Err(token.error("this needs a register that is as wide as an address")) }
    }

    fn field(&mut self) -> Result<()> {
        let names = comma_list(&mut self.cursor, name)?;
        self.cursor.expect(":")?;
        if self.cursor.eat("suffix") {
            let endings = comma_list(&mut self.cursor, quoted)?.into_iter().map(|ending| ending.text);
            let endings = [String::new()].into_iter().chain(endings).collect_vec();
            self.suffixes.extend(names.into_iter().map(|name| (name.text, endings.clone())));
            return Ok(());
        }
        let start = self.cursor.clone();
        for name in names {
            self.cursor = start.clone();
            let (bits, kind) = self.field_kind()?;
            if self.fields.insert(name.text.clone(), self.machine.fields.len()).is_some() {
                return Err(name.error("another field has this name"));
            }
            self.machine.fields.push(Field { name: name.text, bits, kind, names: FxHashMap::default() });
        }
        Ok(())
    }

    fn field_kind(&mut self) -> Result<(u32, FieldKind)> {
        if self.cursor.eat("flag") {
            return Ok((1, FieldKind::Flag(text_tokens(&quoted(&mut self.cursor)?)?)));
        }
        let kind = name(&mut self.cursor)?;
        if let Some(mut registers) = self.files.get(&kind.text).map(Vec::as_slice) {
            if self.cursor.eat("[") {
                let first = small_number(&mut self.cursor, 0, registers.len() as u64 - 1)?;
                self.cursor.expect("..")?;
                let last = small_number(&mut self.cursor, first, registers.len() as u64 - 1)?;
                self.cursor.expect("]")?;
                registers = &registers[first as usize..=last as usize];
            }
            return Ok((registers.len().next_power_of_two().ilog2().max(1), FieldKind::Register(registers.to_vec())));
        }
        let bits = kind.text.strip_prefix(['i', 'u']).and_then(|digits| digits.parse().ok());
        let Some(bits @ 1..=64) = bits else {
            return Err(kind.error("a field is a register file, `flag`, or a number such as `i12` or `u5`"));
        };
        let mut conversions = None;
        if self.cursor.eat("encode") {
            let encode = expression(&mut self.cursor)?;
            self.cursor.expect("decode")?;
            conversions = Some(Box::new([encode, expression(&mut self.cursor)?]));
        }
        Ok((bits, FieldKind::Number { is_signed: kind.text.starts_with('i'), conversions }))
    }

    fn form(&mut self, is_alias: bool) -> Result<()> {
        let template = quoted(&mut self.cursor)?;
        let (mnemonic, operands) = mnemonic_and_operands(&template)?;
        let Some(endings) = operands.first().and_then(|first| self.suffixes.get(&first.to_string())).cloned() else {
            return self.form_of(is_alias, template, (mnemonic, &operands), 0);
        };
        let start = self.cursor.clone();
        (0..).zip(endings).try_for_each(|(suffix, ending)| {
            self.cursor = start.clone();
            self.form_of(is_alias, template.clone(), (mnemonic.clone() + &ending, &operands[1..]), suffix)
        })
    }

    fn form_of(&mut self, is_alias: bool, template: Name, written: (String, &[Token]), suffix: u64) -> Result<()> {
        let (mnemonic, operands) = written;
        let operands = operands.iter().cloned().map(|token| match &token {
            Token::Word(word) if let Some(field) = self.fields.get(word) => Piece::Field(*field),
            _ => Piece::Literal(token),
        });
        let operands = operands.collect_vec();
        let cases = if self.cursor.eat("for") { comma_list(&mut self.cursor, case)? } else { Vec::new() };
        let condition = self.cursor.eat("when").then(|| expression(&mut self.cursor)).transpose()?;
        self.cursor.expect("=")?;
        let meaning = if is_alias {
            let is_compressible = self.cursor.eat("compressible");
            let lines = comma_list(&mut self.cursor, |cursor| mnemonic_and_operands(&quoted(cursor)?))?;
            Meaning::Alias { lines, is_compressible }
        } else {
            Meaning::Instruction(self.encoding(&template, &operands, suffix)?, Box::new(self.semantics()?))
        };
        self.machine.mnemonics.entry(mnemonic.to_lowercase()).or_default().push(self.machine.forms.len());
        self.machine.forms.push(Form { template, mnemonic, operands, cases, condition, meaning });
        Ok(())
    }

    /// Its parts are written from the highest bit down.
    fn encoding(&mut self, template: &Name, operands: &[Piece], suffix: u64) -> Result<Encoding> {
        let mut encoding = Encoding { bits: 0, mask: 0, pattern: 0, slices: Vec::new() };
        while !self.cursor.at("{") {
            let token = self.cursor.peek();
            let (width, fixed, slice) = if token.kind == TokenKind::Number {
                self.fixed_bits().map(|(width, value)| (width, Some(value), None))?
            } else if let Some(endings) = self.suffixes.get(token.text) {
                self.cursor.advance();
                (endings.len().next_power_of_two().ilog2(), Some(suffix), None)
            } else {
                self.slice().map(|slice| (slice.width, None, Some(slice)))?
            };
            encoding.bits += width;
            if encoding.bits > 64 {
                return Err(token.error("an instruction has at most 64 bits"));
            }
            encoding.mask = encoding.mask.unbounded_shl(width) | fixed.map_or(0, |_| ones(width));
            encoding.pattern = encoding.pattern.unbounded_shl(width) | fixed.unwrap_or(0);
            encoding.slices.iter_mut().for_each(|earlier| earlier.position += width);
            encoding.slices.extend(slice);
        }
        if encoding.bits == 0 || !encoding.bits.is_multiple_of(self.machine.memory.cell_bits) {
            return Err(template.error(format!("its {} bits do not fill whole cells", encoding.bits)));
        }
        let written = operands.iter().filter_map(|it| if let Piece::Field(field) = it { Some(*field) } else { None });
        if !written.sorted().eq(encoding.slices.iter().map(|slice| slice.field).sorted().dedup()) {
            return Err(template.error("each field of the encoding must be written here once, and no other"));
        }
        Ok(encoding)
    }

    /// Every digit counts, leading zeros included.
    fn fixed_bits(&mut self) -> Result<(u32, u64)> {
        let token = self.cursor.advance();
        let text = token.text.replace('_', "");
        let fixed = [("0b", 1), ("0o", 3), ("0x", 4)].into_iter().find_map(|(prefix, bits)| {
            let digits = text.strip_prefix(prefix).filter(|digits| digits.len() <= 64)?;
            Some((digits.len() as u32 * bits, u64::from_str_radix(digits, 1 << bits).ok()?))
        });
        fixed.ok_or_else(|| token.error("fixed bits are written as `0b0101`, `0o17` or `0x1f`"))
    }

    fn slice(&mut self) -> Result<Slice> {
        let name = name(&mut self.cursor)?;
        let field = *self.fields.get(&name.text).ok_or_else(|| name.error("no field has this name"))?;
        let (mut high, mut low) = (u64::from(self.machine.fields[field].bits) - 1, 0);
        if self.cursor.eat("[") {
            high = small_number(&mut self.cursor, 0, high)?;
            low = if self.cursor.eat(":") { small_number(&mut self.cursor, 0, high)? } else { high };
            self.cursor.expect("]")?;
        }
        Ok(Slice { field, low: low as u32, width: (high - low + 1) as u32, position: 0 })
    }

    fn semantics(&mut self) -> Result<Semantics> {
        let (cursor, mut semantics) = (&mut self.cursor, Semantics::default());
        cursor.expect("{")?;
        while !cursor.eat("}") {
            if cursor.eat("let") {
                let name = name(cursor)?;
                cursor.expect("=")?;
                semantics.lets.push((name, expression(cursor)?));
            } else if cursor.eat("pre") {
                semantics.pre.push(expression(cursor)?);
            } else if cursor.eat("post") {
                semantics.post.push(expression(cursor)?);
            } else if cursor.eat("halt") {
                semantics.halts = true;
            } else {
                return Err(cursor.unexpected("`let`, `pre`, `post`, `halt` or `}`"));
            }
            cursor.expect(";")?;
        }
        Ok(semantics)
    }
}
