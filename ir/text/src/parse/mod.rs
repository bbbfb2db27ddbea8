//! Reading the text form.

mod model;
mod narration;
mod property;
mod term;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::VERSION;
use super::token::{Kind, Name, Token, tokens};
use tribunal_core::{Id, Span, TermId, VarId, validate};
use tribunal_program::{Program, System, validate_program};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The bytes of the text that it is about.
    pub range: Range<usize>,
    pub message: String,
}

type Result<T> = std::result::Result<T, ParseError>;

/// Reads and validates a program. A system with no `files` line gets `file_name` as its one file,
/// and spans that point into `text`.
pub fn parse(file_name: &str, text: &str) -> Result<Program> {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let body = &text[start..];
    parse_body(file_name, body)
        .map_err(|ParseError { range, message }| ParseError { range: range.start + start..range.end + start, message })
}

fn parse_body(name: &str, text: &str) -> Result<Program> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
    let file = File { name, tokens: tokens(text)?, line_starts };
    let program = file.program(false)?.0;
    if validate_program(&program).is_ok() {
        return Ok(program);
    }
    // The program's own spans may point into other files.
    let (located, fallbacks) = file.program(true)?;
    let invalid = validate_program(&located).expect_err("spans do not bear on validity").swap_remove(0);
    let start = match invalid.span.line.checked_sub(1) {
        Some(line) => file.line_starts[line as usize] + invalid.span.column as usize - 1,
        None => fallbacks[located.systems.iter().position(|system| validate(&system.model).is_err()).unwrap_or(0)],
    };
    let length = text[start..].lines().next().map_or(0, |line| line.trim_end().len());
    Err(ParseError { range: start..start + length, message: invalid.message })
}

struct File<'a> {
    name: &'a str,
    tokens: Vec<Token<'a>>,
    line_starts: Vec<usize>,
}

impl File<'_> {
    /// Also gives, for each system, the offset to blame for an error that has no span.
    fn program(&self, ignores_spans: bool) -> Result<(Program, Vec<usize>)> {
        let mut parser = Parser::new(self, 0, ignores_spans);
        if !parser.eat("tir") {
            return Err(parser.peek().expected(&format!("`tir {VERSION}`")));
        }
        let version = parser.next();
        if version.text != VERSION.to_string() {
            return Err(version.expected(&format!("version {VERSION}")));
        }
        let (mut program, mut fallbacks) = (Program::default(), Vec::new());
        while program.systems.is_empty() || parser.peek().kind != Kind::End {
            parser = Parser::new(self, parser.position, ignores_spans);
            parser.system()?;
            program.systems.push(std::mem::take(&mut parser.system));
            fallbacks.push(parser.fallback);
        }
        Ok((program, fallbacks))
    }
}

/// The reader of one system.
struct Parser<'a> {
    file: &'a File<'a>,
    position: usize,
    ignores_spans: bool,
    /// Whether something with no span gets its own place in the text.
    implies_spans: bool,
    fallback: usize,
    system: System,
    /// The position of each component, procedure, location and thread, under its keyword.
    declared: FxHashMap<(&'a str, Name<'a>), usize>,
    variables: FxHashMap<Name<'a>, VarId>,
    locals: FxHashSet<VarId>,
    shared: FxHashMap<&'a str, TermId>,
}

impl<'a> Parser<'a> {
    fn new(file: &'a File<'a>, position: usize, ignores_spans: bool) -> Parser<'a> {
        Parser {
            file,
            position,
            ignores_spans,
            implies_spans: true,
            fallback: file.tokens[position].offset,
            system: System::default(),
            declared: FxHashMap::default(),
            variables: FxHashMap::default(),
            locals: FxHashSet::default(),
            shared: FxHashMap::default(),
        }
    }

    fn peek(&self) -> Token<'a> {
        self.file.tokens[self.position]
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.position += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.peek().expected(&format!("`{text}`"))) }
    }

    /// What follows the keyword, if the keyword comes next.
    fn after<T>(&mut self, keyword: &str, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(keyword).then(|| part(self)).transpose()
    }

    fn until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        self.until(")", item)
    }

    fn block<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("{")?;
        self.until("}", item)
    }

    fn name(&mut self) -> Result<String> {
        Ok(Name::of(self.next())?.text)
    }

    /// The id of something that `keyword` declares, before or after this point.
    fn reference<I: Id>(&mut self, keyword: &'a str) -> Result<I> {
        let token = self.next();
        let position = self.declared.get(&(keyword, Name::of(token)?));
        position.map(|position| I::new(*position)).ok_or_else(|| token.error(format!("no {keyword} has this name")))
    }

    /// Numbers the system's declarations ahead of time, so that any may be named before it comes.
    fn scan_declarations(&mut self) -> Result<()> {
        let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
        for pair in self.file.tokens[self.position..].windows(2).take_while(|pair| pair[0].text != "system") {
            if let keyword @ ("component" | "procedure" | "location" | "thread") = pair[0].text {
                let count = counts.entry(keyword).or_default();
                if self.declared.insert((keyword, Name::of(pair[1])?), *count).is_some() {
                    return Err(pair[1].error(format!("another {keyword} has this name; add `#2` to tell them apart")));
                }
                *count += 1;
            }
        }
        Ok(())
    }

    /// The span that is written next, or else that of `start` if spans are implied.
    fn optional_span(&mut self, start: Token) -> Result<Option<Span>> {
        if self.peek().kind == Kind::Span {
            let token = self.next();
            let numbers: Option<Vec<u32>> = token.text[1..].split(':').map(|part| part.parse().ok()).collect();
            let span = match numbers.as_deref() {
                Some(&[line, column]) => Span { file: 0, line, column },
                Some(&[file, line, column]) => Span { file, line, column },
                _ => return Err(token.expected("`@LINE:COLUMN` or `@FILE:LINE:COLUMN`")),
            };
            if !self.ignores_spans {
                return Ok(Some(span));
            }
        }
        let line = self.file.line_starts.partition_point(|line_start| *line_start <= start.offset);
        let column = start.offset - self.file.line_starts[line - 1] + 1;
        Ok(self.implies_spans.then_some(Span { file: 0, line: line as u32, column: column as u32 }))
    }

    fn span(&mut self, start: Token) -> Result<Span> {
        Ok(self.optional_span(start)?.unwrap_or_default())
    }
}
