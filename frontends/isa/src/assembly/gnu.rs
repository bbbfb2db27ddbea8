//! The statements and directives of GNU as.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_syntax::Diagnostic;

use super::sections::{COMMON, LOCAL_COMMON, Section, TEXT};
use super::{Boundary, Item, Options, Padding, Program, Statement, Token, Value, spelled};
use crate::Result;
use crate::expr::Extent;
use crate::lexer::{Lexer, Syntax};
use crate::machine::Machine;

const MAX_TOKENS: usize = 1_000_000;
/// These change no byte and no address.
const IGNORED: &[&str] =
    &[".globl", ".global", ".hidden", ".extern", ".file", ".loc", ".ident", ".addrsig", ".addrsig_sym"];
/// With these, GNU as picks instructions that RV32IMC lacks for some that it has.
const OTHER_ENCODINGS: &[&str] = &["b", "zbb", "zbkb", "zk", "zkn", "zks", "zcb", "zce", "zcmp", "zcmt"];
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
    program: Program,
    section: usize,
    section_names: FxHashMap<String, usize>,
    options: Options,
    pushed_options: Vec<Options>,
    /// The names in `.local`.
    private: FxHashSet<String>,
    /// How often each numeric label has been defined.
    locals: FxHashMap<i64, usize>,
    has_ended: bool,
}

/// Reads up to the end or a closing brace, whose offset it gives.
pub fn read(machine: &Machine, text: &str, offset: usize, is_block: bool) -> Result<(Program, usize)> {
    let (mut lexer, sections) = (Lexer { text, offset, syntax: Syntax::Gnu }, Section::standard());
    let mut reader = Reader {
        machine,
        items: Vec::new(),
        section: TEXT,
        section_names: sections[..LOCAL_COMMON].iter().map(|it| it.name.clone()).zip(0..).collect(),
        program: Program { statements: Vec::new(), sections, weak: FxHashSet::default() },
        options: Options::default(),
        pushed_options: Vec::new(),
        private: FxHashSet::default(),
        locals: FxHashMap::default(),
        has_ended: false,
    };
    loop {
        let line = statement_tokens(&mut lexer)?;
        let mut rest = &line[..];
        while let Some(((_, first), (_, last))) = rest.first().zip(rest.last()).filter(|_| !reader.has_ended) {
            let is_label = matches!(rest, [_, (Token::Symbol(":"), _), ..]);
            let extent = if is_label { first.clone() } else { first.start..last.end };
            let read = if is_label { reader.label(&rest[0].0) } else { reader.statement(rest) };
            read.map_err(|fault| Diagnostic::at(extent.clone(), fault))?;
            let statements = reader.items.drain(..).map(|item| Statement { item, extent: extent.clone() });
            reader.program.statements.extend(statements);
            rest = if is_label { &rest[2..] } else { &[] };
        }
        if reader.has_ended && !is_block {
            return Ok((reader.program, text.len()));
        }
        if lexer.rest().is_empty() || lexer.rest().starts_with('}') {
            return Ok((reader.program, lexer.offset));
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
            Token::Word(name) if name != "." => name.clone(),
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
            [Token::Word(name), Token::Symbol("="), value @ ..] => self.items.push(set(name, value, false)),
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
        let given = |position: usize| arguments.get(position).filter(|it| !it.is_empty()).map(|it| it.to_vec());
        let item = match (directive, arguments) {
            (".text" | ".data" | ".bss" | ".rodata", []) => self.enter(directive, &[])?,
            (".section", [name @ [_, ..], flags @ ..]) => self.enter(spelled(name).trim_matches('"'), flags)?,
            (".equ" | ".set" | ".equiv", [[Token::Word(name)], value]) => set(name, value, directive == ".equiv"),
            (".size", [[Token::Word(name)], value]) => Item::Size(name.clone(), value.to_vec()),
            (".org", [to] | [to, _]) => Item::Advance { to: to.to_vec(), fill: given(1) },
            (
                ".balign" | ".balignw" | ".balignl" | ".align" | ".p2align" | ".p2alignw" | ".p2alignl",
                [to] | [to, [_, ..]] | [to, _, [_, ..]],
            ) => {
                let boundary = if directive.starts_with(".b") { Boundary::Cells } else { Boundary::Power };
                let fill_cells = match directive.chars().last() {
                    Some('w') => self.cells(directive, Some(16))?,
                    Some('l') => self.cells(directive, Some(32))?,
                    _ => 1,
                };
                Item::Align(boundary(to.to_vec()), Padding { fill: given(1), fill_cells, most: given(2) })
            }
            (".zero" | ".space" | ".skip", [cells] | [cells, _]) => {
                Item::Space { cells: cells.to_vec(), fill: given(1).or(Some(vec![Token::Number(0)])) }
            }
            (".comm" | ".lcomm", [[Token::Word(name)], cells] | [[Token::Word(name)], cells, _]) => {
                let is_private = self.private.contains(name);
                let boundary = match given(2) {
                    Some(cells) => Boundary::Cells(cells),
                    None if directive == ".lcomm" => Boundary::OfLocalCommon(cells.to_vec()),
                    None if is_private => Boundary::Cells(vec![Token::Number(1)]),
                    None => Boundary::OfCommon(cells.to_vec()),
                };
                self.items.extend([
                    Item::Section(if is_private || directive == ".lcomm" { LOCAL_COMMON } else { COMMON }),
                    Item::Align(boundary, Padding { fill: None, fill_cells: 1, most: None }),
                    Item::Label(name.clone()),
                    Item::Space { cells: cells.to_vec(), fill: None },
                ]);
                Item::Section(self.section)
            }
            (".ascii" | ".asciz" | ".string", _) => {
                Item::Words { cells: 1, values: characters(arguments, directive != ".ascii")?, is_literal: false }
            }
            (".option", [option, ..]) => self.option(&spelled(option))?,
            (".attribute", [tag, [Token::Text(text)]]) if ["arch", "Tag_RISCV_arch", "5"].contains(&&*spelled(tag)) => {
                self.options.compresses =
                    is_compressed(&String::from_utf8_lossy(text), self.machine.memory.address_bits)?;
                Item::Options(self.options)
            }
            _ if self.note(directive, arguments) => return Ok(()),
            _ => {
                let bits = WORDS.iter().find(|(names, _)| names.contains(&directive)).map(|(_, bits)| *bits);
                let values = arguments.iter().map(|value| value.to_vec()).collect();
                Item::Words { cells: self.cells(directive, bits)?, values, is_literal: false }
            }
        };
        self.items.push(item);
        Ok(())
    }

    /// Takes in a directive that puts nothing in memory, if this is one.
    fn note(&mut self, directive: &str, arguments: &[&[Token]]) -> bool {
        let names = arguments.iter().map(|name| spelled(name));
        match directive {
            ".weak" => self.program.weak.extend(names),
            ".local" => self.private.extend(names),
            ".end" => self.has_ended = true,
            // A call of an indirect function goes elsewhere than to its label.
            ".type" => {
                let kind = arguments.last().and_then(|it| it.last()).map(|it| it.to_string().to_lowercase());
                let kinds = ["function", "object", "notype", "stt_func", "stt_object", "stt_notype"];
                return kind.is_some_and(|kind| kinds.contains(&kind.trim_matches('"')));
            }
            _ => return IGNORED.contains(&directive) || directive == ".attribute" || directive.starts_with(".cfi_"),
        }
        true
    }

    /// How many cells a directive's words fill.
    fn cells(&self, directive: &str, bits: Option<u32>) -> Result<u64, String> {
        let cell_bits = self.machine.memory.cell_bits;
        let cells = bits.filter(|bits| bits % cell_bits == 0).map(|bits| (bits / cell_bits).into());
        cells.ok_or(format!("`{directive}` is not supported, or not with these arguments"))
    }

    fn option(&mut self, option: &str) -> Result<Item, String> {
        match option {
            "rvc" | "norvc" => self.options.compresses = option == "rvc",
            "pic" | "nopic" => self.options.is_pic = option == "pic",
            "push" => self.pushed_options.push(self.options),
            "pop" => self.options = self.pushed_options.pop().ok_or("no `.option push` comes before this")?,
            "norelax" | "csr-check" | "no-csr-check" => {}
            _ => return Err(format!("`.option {option}` is not supported")),
        }
        Ok(Item::Options(self.options))
    }

    /// A section keeps the flags that it first had.
    fn enter(&mut self, name: &str, arguments: &[&[Token]]) -> Result<Item, String> {
        let (section, sections) = (Section::new(name, arguments)?, &mut self.program.sections);
        self.section = *self.section_names.entry(name.to_owned()).or_insert(sections.len());
        match sections.get(self.section) {
            None => sections.push(section),
            Some(first) if arguments.is_empty() || *first == section => {}
            Some(_) => return Err(format!("`{name}` has other flags already, and they cannot change")),
        }
        Ok(Item::Section(self.section))
    }
}

fn set(name: &str, value: &[Token], is_first: bool) -> Item {
    match name {
        "." => Item::Advance { to: value.to_vec(), fill: None },
        _ => Item::Set { name: name.to_owned(), value: value.to_vec(), is_first },
    }
}

/// Whether an architecture such as `rv32i2p1_m2p0_c2p0` has compressed instructions. It must be of this width.
fn is_compressed(architecture: &str, width: u32) -> Result<bool, String> {
    let refusal = |part| Err(format!("`.attribute arch` is not supported with `{part}`"));
    let Some(rest) = architecture.strip_prefix(&format!("rv{width}")) else { return refusal(architecture) };
    let mut extensions = Vec::new();
    for part in rest.split('_') {
        let (letters, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
        extensions.extend(letters.matches(char::is_alphabetic).chain(long.split(char::is_numeric).next()));
    }
    match extensions.iter().find(|extension| OTHER_ENCODINGS.contains(extension)) {
        Some(extension) => refusal(extension),
        None => Ok(extensions.contains(&"c") || extensions.contains(&"zca")),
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
