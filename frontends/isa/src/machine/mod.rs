//! Instruction sets, as their description files give them.

mod decode;
mod effect;
mod parse;

use rustc_hash::FxHashMap;
use tribunal_ir::logic::linear::number;
use tribunal_ir::{IBig, TermId, Terms};
use tribunal_syntax::{Diagnostic, Source};

pub use effect::{Effect, State, tidy};

use crate::Result;
use crate::expr::{Definitions, Elaborator, Expr, Name, Names};
use crate::lexer::{Syntax, Token};
use crate::memory::Memory;

pub const BUILT_IN: [(&str, &str); 3] = [
    ("rv32", include_str!("../../machines/rv32.isa")),
    ("rv64", include_str!("../../machines/rv64.isa")),
    ("h316", include_str!("../../machines/h316.isa")),
];

pub struct Machine {
    source: Source,
    pub syntax: Syntax,
    pub memory: Memory,
    /// The `e_machine` of its ELF files.
    pub elf: Option<u16>,
    /// Where assembly starts.
    pub origin: u64,
    /// Instructions start at multiples of this.
    pub alignment: u64,
    pub registers: Vec<Register>,
    pub register_names: FxHashMap<String, usize>,
    pub convention: Option<Convention>,
    /// Registers that hold the address of a symbol in any program that has it.
    pub pointers: Vec<(usize, String)>,
    /// What is assumed of the machine wherever a register is used.
    pub notes: Vec<(usize, String)>,
    /// Names that assembly may use without defining them.
    pub symbols: FxHashMap<String, i64>,
    pub fields: Vec<Field>,
    pub forms: Vec<Form>,
    /// The forms of each mnemonic, in lower case, in the order in which they are tried.
    pub mnemonics: FxHashMap<String, Vec<usize>>,
    pub definitions: Definitions,
}

pub struct Register {
    pub name: String,
    pub bits: u32,
    pub storage: Storage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Own,
    /// Writes are lost.
    Constant(u64),
    /// Another name for the cell at this address.
    Cell(u64),
}

pub struct Convention {
    pub link: usize,
    pub stack_pointer: usize,
    pub stack_size: u64,
    pub stack_alignment: u64,
    /// What a routine may change.
    pub scratch: Vec<usize>,
    /// Where the first arguments are passed.
    pub arguments: Vec<usize>,
}

pub struct Field {
    pub name: String,
    pub bits: u32,
    pub kind: FieldKind,
    /// Words that stand for a value of this field, whatever the program defines.
    pub names: FxHashMap<String, i64>,
}

pub enum FieldKind {
    /// Its value is a position in this list of registers.
    Register(Vec<usize>),
    /// `conversions` turn what assembly writes into what is encoded, and back.
    Number { is_signed: bool, conversions: Option<Box<[Expr; 2]>> },
    /// One if these tokens are written, else zero.
    Flag(Vec<Token>),
}

/// One way to write an instruction or a pseudo-instruction.
pub struct Form {
    pub template: Name,
    pub mnemonic: String,
    pub operands: Vec<Piece>,
    pub cases: Vec<Case>,
    pub condition: Option<Expr>,
    pub meaning: Meaning,
}

/// Limits where the assembler uses a form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    /// Under `.option rvc`.
    Compressing,
    /// Its numbers are known where it is written.
    Constant,
    /// Its numbers are addresses in its own section.
    Local,
    /// It is refused under `.option pic`.
    NoPic,
}

pub enum Piece {
    Literal(Token),
    Field(usize),
}

pub enum Meaning {
    Instruction(Encoding, Box<Semantics>),
    /// Mnemonics with their operands.
    Alias {
        lines: Vec<(String, Vec<Token>)>,
        is_compressible: bool,
    },
}

pub struct Encoding {
    pub bits: u32,
    /// The bits that are fixed, and their values.
    pub mask: u64,
    pub pattern: u64,
    pub slices: Vec<Slice>,
}

/// `width` bits of a field from bit `low` up, which stand in the instruction from bit `position` up.
pub struct Slice {
    pub field: usize,
    pub low: u32,
    pub width: u32,
    pub position: u32,
}

#[derive(Default)]
pub struct Semantics {
    lets: Vec<(Name, Expr)>,
    pre: Vec<Expr>,
    post: Vec<Expr>,
    halts: bool,
}

/// The fields of one instruction with their values, as assembly writes them.
pub type Operands = Vec<(usize, i64)>;

pub fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The operands of an instruction at `here`.
struct OperandNames<'a> {
    machine: &'a Machine,
    operands: &'a [(usize, i64)],
    here: u64,
}

impl OperandNames<'_> {
    fn operand(&self, name: &Name) -> Option<(&Field, i64)> {
        let operands = self.operands.iter().map(|(field, value)| (&self.machine.fields[*field], *value));
        operands.into_iter().find(|(field, _)| field.name == name.text)
    }
}

impl Names for OperandNames<'_> {
    fn value(&self, terms: &mut Terms, name: &Name) -> Result<TermId> {
        match self.operand(name) {
            Some((_, value)) => Ok(terms.int(value)),
            None if name.text == "here" => Ok(terms.int(self.here)),
            None => Err(name.error(format!("`{}` is not an operand here", name.text))),
        }
    }
}

impl Machine {
    pub fn is_risc_v(&self) -> bool {
        self.elf == Some(object::elf::EM_RISCV.0)
    }

    /// Restates a fault of the description so that it can be shown without that file.
    pub fn fault(&self, diagnostic: Diagnostic) -> String {
        crate::files::locate(&self.source, &diagnostic)
    }

    pub fn meets_condition(&self, form: &Form, operands: &[(usize, i64)], here: u64) -> Result<bool, String> {
        let Some(condition) = &form.condition else { return Ok(true) };
        let (mut terms, names) = (Terms::default(), OperandNames { machine: self, operands, here });
        let truth = Elaborator::new(&mut terms, &names, &self.definitions).condition(condition);
        truth.map(|truth| truth == Terms::TRUE).map_err(|fault| self.fault(fault))
    }

    /// Applies one of a field's conversions to its value.
    pub fn convert(&self, conversion: &Expr, operand: (usize, i64), here: u64) -> Result<i64, String> {
        let (mut terms, names) = (Terms::default(), OperandNames { machine: self, operands: &[operand], here });
        let term = Elaborator::new(&mut terms, &names, &self.definitions).term(conversion);
        let value = term.and_then(|term| wrapped(number(&terms, term)).ok_or_else(|| conversion.error("not a number")));
        value.map_err(|fault| self.fault(fault))
    }

    /// Applies a definition that assembly names, as in `%hi(x)`.
    pub fn apply(&self, function: &str, argument: i64, here: u64) -> Result<i64, String> {
        if self.definitions.get(function).is_none_or(|definition| definition.parameters.len() != 1) {
            return Err(format!("this machine has no `%{function}`"));
        }
        let (mut terms, names) = (Terms::default(), OperandNames { machine: self, operands: &[], here });
        let (name, argument) = (Name { text: function.to_owned(), extent: 0..0 }, terms.int(argument));
        let term = Elaborator::new(&mut terms, &names, &self.definitions).apply(&name, vec![argument]);
        wrapped(number(&terms, term.map_err(|fault| self.fault(fault))?))
            .ok_or(format!("`%{function}` gives no number"))
    }
}

fn wrapped(number: Option<IBig>) -> Option<i64> {
    u64::try_from(number? & IBig::from(u64::MAX)).ok().map(|bits| bits as i64)
}
