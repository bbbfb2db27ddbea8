//! The statements and directives of GNU as.

use rustc_hash::FxHashMap;
use tribunal_syntax::Diagnostic;

use super::lexer::Lexer;
use super::{Item, Section, Statement, Token, Value};
use crate::Result;
use crate::expr::Extent;
use crate::machine::{Machine, Syntax};

const MAX_TOKENS: usize = 1_000_000;
/// These put nothing in memory.
const IGNORED: &[&str] = &[
    ".globl",
    ".global",
    ".local",
    ".weak",
    ".hidden",
    ".extern",
    ".type",
    ".file",
    ".loc",
    ".ident",
    ".option",
    ".attribute",
    ".addrsig",
    ".addrsig_sym",
    ".end",
];
const WORDS: [(&[&str], u32); 4] = [
    (&[".byte"], 8),
    (&[".half", ".short", ".hword", ".2byte"], 16),
    (&[".word", ".long", ".int", ".4byte"], 32),
    (&[".dword", ".quad", ".8byte"], 64),
];
/// Joins a numeric label to the count of its definitions, and can stand in no other name.
pub const LOCAL_MARK: char = '#';

struct Reader<'m> {
    machine: &'m Machine,
    items: Vec<Item>,
    section: Section,
    /// How often each numeric label has been defined.
    locals: FxHashMap<i64, usize>,
}

/// Reads up to the end or a closing brace, whose offset it gives.
pub fn read(machine: &Machine, text: &str, offset: usize) -> Result<(Vec<Statement>, usize)> {
    let mut lexer = Lexer { text, offset, syntax: Syntax::Gnu };
    let mut reader = Reader { machine, items: Vec::new(), section: Section::Text, locals: FxHashMap::default() };
    let mut statements = Vec::new();
    loop {
        let line = statement_tokens(&mut lexer)?;
        let mut rest = &line[..];
        while let Some(((_, first), (_, last))) = rest.first().zip(rest.last()) {
            let is_label = matches!(rest, [_, (Token::Symbol(":"), _), ..]);
            let extent = if is_label { first.clone() } else { first.start..last.end };
            let read = if is_label { reader.label(&rest[0].0) } else { reader.statement(rest) };
            read.map_err(|fault| Diagnostic::at(extent.clone(), fault))?;
            statements.extend(reader.items.drain(..).map(|item| Statement { item, extent: extent.clone() }));
            rest = if is_label { &rest[2..] } else { &[] };
        }
        if lexer.rest().is_empty() || lexer.rest().starts_with('}') {
            return Ok((statements, lexer.offset));
        }
        lexer.offset += 1;
    }
}

fn statement_tokens(lexer: &mut Lexer) -> Result<Vec<(Token, Extent)>> {
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks()?;
        if lexer.rest().starts_with('#') || lexer.rest().starts_with("//") {
            lexer.take_while(|character| character != '\n');
        }
        if lexer.rest().is_empty() || lexer.rest().starts_with(['\n', ';', '}']) {
            return Ok(tokens);
        }
        let (token, extent) = lexer.token()?;
        if tokens.len() == MAX_TOKENS {
            return Err(Diagnostic::at(extent, format!("a statement has at most {MAX_TOKENS} tokens")));
        }
        tokens.push((token, extent));
    }
}

fn local_name(label: i64, definition: usize) -> String {
    format!("{label}{LOCAL_MARK}{definition}")
}

impl Reader<'_> {
    fn label(&mut self, token: &Token) -> Result<(), String> {
        self.items.push(Item::Label(match token {
            Token::Word(name) => name.clone(),
            Token::Number(label) => {
                local_name(*label, *self.locals.entry(*label).and_modify(|it| *it += 1).or_insert(1))
            }
            other => return Err(format!("`{other}` cannot be a label")),
        }));
        Ok(())
    }

    fn statement(&mut self, tokens: &[(Token, Extent)]) -> Result<(), String> {
        let resolve = |(token, _): &(Token, Extent)| match *token {
            Token::Local { label, is_forward } => {
                Token::Word(local_name(label, self.locals.get(&label).unwrap_or(&0) + usize::from(is_forward)))
            }
            _ => token.clone(),
        };
        match &tokens.iter().map(resolve).collect::<Vec<_>>()[..] {
            [Token::Word(name), Token::Symbol("="), value @ ..] => {
                self.items.push(Item::Set(name.clone(), value.into()))
            }
            [Token::Word(directive), rest @ ..] if directive.starts_with('.') => {
                let arguments = rest.split(|token| *token == Token::Symbol(",")).filter(|_| !rest.is_empty());
                self.directive(&directive.to_lowercase(), &arguments.collect::<Vec<_>>())?;
            }
            [Token::Word(mnemonic), operands @ ..] => {
                let operands = match operands {
                    [target @ .., Token::Symbol("@"), Token::Word(table)] if table == "plt" => target,
                    _ => operands,
                };
                self.items.push(Item::Instruction { mnemonic: mnemonic.clone(), operands: operands.into() });
            }
            _ => return Err("expected a label, a directive or an instruction".into()),
        }
        Ok(())
    }

    fn directive(&mut self, directive: &str, arguments: &[&[Token]]) -> Result<(), String> {
        let item = match (directive, arguments) {
            _ if IGNORED.contains(&directive) || directive.starts_with(".cfi_") => return Ok(()),
            (".text" | ".data" | ".bss" | ".rodata", []) => self.enter(directive, &[]),
            (".section", [[name, ..], flags @ ..]) => self.enter(name.to_string().trim_matches('"'), flags),
            (".equ" | ".set" | ".equiv", [[Token::Word(name)], value]) => Item::Set(name.clone(), value.to_vec()),
            (".size", [[Token::Word(name)], value]) => Item::Size(name.clone(), value.to_vec()),
            (".org", [value]) => Item::Advance(value.to_vec()),
            (".balign", [value, ..]) => Item::Align(value.to_vec()),
            (".align" | ".p2align", [power, ..]) => {
                let shift = [Token::Number(1), Token::Symbol("<<"), Token::Symbol("(")];
                Item::Align([&shift, *power, &[Token::Symbol(")")]].concat())
            }
            (".zero" | ".space" | ".skip", [cells, fill @ ..]) if fill.len() <= 1 => {
                let fill = fill.first().map_or(vec![Token::Number(0)], |fill| fill.to_vec());
                Item::Space { cells: cells.to_vec(), fill: Some(fill).filter(|_| self.section != Section::Zeroed) }
            }
            (".comm" | ".lcomm", [[Token::Word(name)], cells, alignment @ ..]) => {
                let alignment = alignment.first().map_or(vec![Token::Number(8)], |it| it.to_vec());
                self.items.extend([Item::Section(Section::Zeroed), Item::Align(alignment), Item::Label(name.clone())]);
                self.items.push(Item::Space { cells: cells.to_vec(), fill: None });
                Item::Section(self.section)
            }
            (".ascii" | ".asciz" | ".string", _) => {
                Item::Words { cells: 1, values: characters(arguments, directive != ".ascii")?, is_literal: false }
            }
            _ => {
                let cell_bits = self.machine.memory.cell_bits;
                let words = WORDS.iter().find(|(names, bits)| names.contains(&directive) && bits % cell_bits == 0);
                let (_, bits) = words.ok_or(format!("`{directive}` is not supported, or not with these arguments"))?;
                let values = arguments.iter().map(|value| value.to_vec()).collect();
                Item::Words { cells: (bits / cell_bits).into(), values, is_literal: false }
            }
        };
        self.items.push(item);
        Ok(())
    }

    fn enter(&mut self, name: &str, flags: &[&[Token]]) -> Item {
        let family = name.split('.').nth(1).unwrap_or_default();
        self.section = match (family, flags) {
            ("text", _) => Section::Text,
            ("rodata" | "srodata", _) => Section::ReadOnly,
            ("bss" | "sbss", _) => Section::Zeroed,
            (_, [[Token::Text(flags)], ..]) if flags.contains(&b'x') => Section::Text,
            (_, [[Token::Text(flags)], ..]) if !flags.contains(&b'w') => Section::ReadOnly,
            _ => Section::Data,
        };
        Item::Section(self.section)
    }
}

fn characters(arguments: &[&[Token]], is_terminated: bool) -> Result<Vec<Value>, String> {
    let mut bytes = Vec::new();
    for argument in arguments {
        let [Token::Text(text)] = argument else { return Err("expected text in quotes".into()) };
        bytes.extend(text.iter().copied().chain(is_terminated.then_some(0)));
    }
    Ok(bytes.into_iter().map(|byte| vec![Token::Number(byte.into())]).collect())
}
