//! The call of the parser, within limits that keep it from running out of stack.

use itertools::Itertools;
use lang_c::ast::TranslationUnit;
use lang_c::driver::{Config, parse_preprocessed};
use tribunal_syntax::Diagnostic;

use crate::Result;

const MAX_BYTES: usize = 8 << 20;
const MAX_BRACKETS: usize = 500;
/// Of a stretch with no `;`, brace or comma.
const MAX_EXPRESSION_BYTES: usize = 50_000;

/// They mean nothing, and the parser takes no attribute as a statement.
const FALL_THROUGH: [&str; 3] =
    ["__attribute__((fallthrough))", "__attribute__((__fallthrough__))", "__attribute__ ((fallthrough))"];

pub fn parse(text: &str) -> Result<TranslationUnit> {
    check_limits(text)?;
    let blanked = FALL_THROUGH.iter().fold(text.to_owned(), |text, it| text.replace(it, &" ".repeat(it.len())));
    parse_preprocessed(&Config::with_gcc(), blanked).map(|parsed| parsed.unit).map_err(|fault| {
        let closers = [";", ")", "]", "}", ","].into_iter().filter(|it| fault.expected.contains(it)).collect_vec();
        let message = match &closers[..] {
            [] => "this is not C".into(),
            _ => format!("this is not C; {} may be missing", closers.iter().map(|it| format!("`{it}`")).join(" or ")),
        };
        let start = text.floor_char_boundary(fault.offset);
        Diagnostic::at(start..text.ceil_char_boundary(start + 1), message)
    })
}

fn check_limits(text: &str) -> Result<()> {
    if text.len() > MAX_BYTES {
        return Err(Diagnostic { message: format!("a C file has at most {} MiB", MAX_BYTES >> 20), range: None });
    }
    let (mut depth, mut start, mut quote, mut bytes) = (0usize, 0, None, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', Some(_)) => _ = bytes.next(),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) => (quote, start) = (quote.filter(|_| byte != open && byte != b'\n'), at),
            (b'(' | b'[', _) => depth += 1,
            (b')' | b']', _) => depth = depth.saturating_sub(1),
            (b'{', _) => (depth, start) = (depth + 1, at),
            (b'}', _) => (depth, start) = (depth.saturating_sub(1), at),
            (b';' | b',', _) => start = at,
            _ => {}
        }
        let here = || text.floor_char_boundary(at)..text.ceil_char_boundary(at + 1);
        if depth > MAX_BRACKETS {
            return Err(Diagnostic::at(here(), format!("brackets nest at most {MAX_BRACKETS} deep")));
        } else if at - start > MAX_EXPRESSION_BYTES && !byte.is_ascii_whitespace() {
            return Err(Diagnostic::at(here(), format!("an expression has at most {MAX_EXPRESSION_BYTES} bytes")));
        }
    }
    Ok(())
}
