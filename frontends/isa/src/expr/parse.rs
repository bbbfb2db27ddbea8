//! Parsing expressions, places and sorts.

use tribunal_ir::{MAX_BIT_WIDTH, Sort};
use tribunal_syntax::{Cursor, Diagnostic, Source, TokenKind};

use super::{Definition, Definitions, Expr, Kind, Name, Operator, Place, Quantified, Recursion, Time};
use crate::Result;

const COMPOUNDS: &[&str] = &["<->", "->", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>", ".."];
const KEYWORDS: &[&str] = &["if", "then", "else", "forall", "exists", "true", "false", "as"];
/// From the loosest to the tightest.
const LEVELS: &[&[&str]] = &[
    &["<->"],
    &["->"],
    &["||"],
    &["&&"],
    COMPARISONS,
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];
const SIGNED: &[&str] = &["<", "<=", ">", ">=", ">>", "/", "%"];

pub fn cursor(source: &Source) -> Result<Cursor<'_>> {
    Cursor::new(source, COMPOUNDS, KEYWORDS)
}

/// A word, or any text in quotes.
pub fn name(cursor: &mut Cursor) -> Result<Name> {
    if cursor.peek().kind == TokenKind::Quoted { quoted(cursor) } else { cursor.name().map(Name::from) }
}

/// A name with its members, as in `ring.head`.
fn path(cursor: &mut Cursor) -> Result<Name> {
    let mut path = name(cursor)?;
    while cursor.at(".") && cursor.peek().start == cursor.end() {
        cursor.advance();
        let member = name(cursor)?;
        path = Name { text: format!("{}.{}", path.text, member.text), extent: path.extent.start..member.extent.end };
    }
    Ok(path)
}

pub fn quoted(cursor: &mut Cursor) -> Result<Name> {
    if cursor.peek().kind != TokenKind::Quoted {
        return Err(cursor.unexpected("text in quotes"));
    }
    let token = cursor.advance();
    Ok(Name { text: token.text[1..token.text.len() - 1].to_owned(), extent: token.range() })
}

pub fn small_number(cursor: &mut Cursor, least: u64, most: u64) -> Result<u64> {
    let token = cursor.peek();
    let number = u64::try_from(cursor.number(|_| false)?.0).ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| token.error(format!("this number must be from {least} to {most}")))
}

pub fn comma_list<'s, T>(cursor: &mut Cursor<'s>, item: impl FnMut(&mut Cursor<'s>) -> Result<T>) -> Result<Vec<T>> {
    tribunal_syntax::separated(cursor, |cursor| cursor.eat(","), item)
}

pub fn sort(cursor: &mut Cursor) -> Result<Sort> {
    let text = cursor.peek().text;
    let width = text.strip_prefix('u').or(text.strip_prefix("bv")).and_then(|digits| digits.parse().ok());
    let sort = match (text, width) {
        ("int", _) => Sort::Int,
        ("bool", _) => Sort::Bool,
        (_, Some(width @ 1..=MAX_BIT_WIDTH)) => Sort::BitVec(width),
        _ => return Err(cursor.unexpected("`int`, `bool` or a word such as `u32`")),
    };
    cursor.advance();
    Ok(sort)
}

/// What follows `def`, up to the semicolon.
pub fn definition(cursor: &mut Cursor, definitions: &mut Definitions) -> Result<()> {
    let (defined, mut parameters) = (name(cursor)?, Vec::new());
    if cursor.eat("(") {
        parameters = comma_list(cursor, name)?;
        cursor.expect(")")?;
    }
    let recursion = cursor.eat(":").then(|| recursion(cursor, &parameters)).transpose()?;
    cursor.expect("=")?;
    let definition = Definition { parameters, body: expression(cursor)?, recursion };
    let earlier = definitions.insert(defined.text.clone(), definition);
    earlier.map_or(Ok(()), |_| Err(defined.error(format!("`{}` is defined twice", defined.text))))
}

fn recursion(cursor: &mut Cursor, parameters: &[Name]) -> Result<Recursion> {
    let sort = sort(cursor)?;
    cursor.expect("decreases")?;
    let measure = name(cursor)?;
    let position = parameters.iter().position(|parameter| parameter.text == measure.text);
    Ok(Recursion { sort, measure: position.ok_or_else(|| measure.error("a measure is one of the parameters"))? })
}

pub fn place(cursor: &mut Cursor) -> Result<Place> {
    let is_quoted = cursor.peek().kind == TokenKind::Quoted;
    let (name, mut address, mut length) = (path(cursor)?, None, None);
    let is_memory = name.text.strip_prefix("mem").is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    if (is_memory || !is_quoted && name.text.contains('.')) && cursor.eat("[") {
        address = Some(expression(cursor)?);
        if name.text == "mem" && cursor.eat(",") {
            length = Some(expression(cursor)?);
        }
        cursor.expect("]")?;
    }
    Ok(Place { extent: name.extent.start..cursor.end(), name, address, length })
}

pub fn expression(cursor: &mut Cursor) -> Result<Expr> {
    binary(cursor, 0)
}

fn next_operator(cursor: &Cursor) -> Option<(usize, &'static str)> {
    let mut levels = LEVELS.iter().enumerate();
    levels.find_map(|(level, symbols)| Some((level, *symbols.iter().find(|symbol| cursor.at(symbol))?)))
}

fn binary(cursor: &mut Cursor, loosest: usize) -> Result<Expr> {
    cursor.enter()?;
    let mut left = cast(cursor)?;
    while let Some((level, _)) = next_operator(cursor).filter(|(level, _)| *level >= loosest) {
        let mut rest = Vec::new();
        while let Some((_, symbol)) = next_operator(cursor).filter(|(next, _)| *next == level) {
            if LEVELS[level] == COMPARISONS && !rest.is_empty() {
                return Err(cursor.peek().error("comparisons do not chain; join them with `&&`"));
            }
            rest.push((operator(cursor, symbol), binary(cursor, level + 1)?));
        }
        left = Expr { extent: left.extent.start..cursor.end(), kind: Kind::Chain(Box::new(left), rest) };
    }
    cursor.leave();
    Ok(left)
}

fn operator(cursor: &mut Cursor, symbol: &'static str) -> Operator {
    let start = cursor.advance().start;
    let is_signed =
        SIGNED.contains(&symbol) && cursor.peek().start == cursor.end() && (cursor.at("u") || cursor.at("s"));
    let sign = is_signed.then(|| cursor.advance().text).and_then(|text| text.chars().next());
    Operator { symbol, sign, extent: start..cursor.end() }
}

/// Applies `wrap` for as long as `opener` comes next. Each use counts as a level of nesting.
fn suffixes(
    cursor: &mut Cursor,
    mut inner: Expr,
    opener: &str,
    wrap: impl Fn(&mut Cursor, Box<Expr>) -> Result<Kind>,
) -> Result<Expr> {
    let (start, mut levels) = (inner.extent.start, 0);
    while cursor.eat(opener) {
        cursor.enter()?;
        levels += 1;
        inner = Expr { kind: wrap(cursor, Box::new(inner))?, extent: start..cursor.end() };
    }
    (0..levels).for_each(|_| cursor.leave());
    Ok(inner)
}

fn cast(cursor: &mut Cursor) -> Result<Expr> {
    let operand = unary(cursor)?;
    suffixes(cursor, operand, "as", |cursor, inner| Ok(Kind::Cast(inner, sort(cursor)?)))
}

fn unary(cursor: &mut Cursor) -> Result<Expr> {
    let start = cursor.peek().start;
    if let Some(symbol) = ['-', '~', '!'].into_iter().find(|symbol| cursor.eat(symbol.encode_utf8(&mut [0]))) {
        cursor.enter()?;
        let kind = Kind::Unary(symbol, Box::new(unary(cursor)?));
        cursor.leave();
        return Ok(Expr { kind, extent: start..cursor.end() });
    }
    let operand = Expr { kind: primary(cursor)?, extent: start..cursor.end() };
    suffixes(cursor, operand, "[", |cursor, word| {
        let high = Box::new(expression(cursor)?);
        let low = cursor.eat(":").then(|| expression(cursor).map(Box::new)).transpose()?;
        cursor.expect("]")?;
        Ok(Kind::Bits { word, high, low })
    })
}

fn primary(cursor: &mut Cursor) -> Result<Kind> {
    let token = cursor.peek();
    match token.kind {
        TokenKind::Number => return Ok(Kind::Number(cursor.number(|_| false)?.0)),
        TokenKind::Quoted => return name(cursor).map(Kind::Name),
        _ if cursor.at_name() => return name_or_call(cursor),
        _ if !["(", ".", "#", "true", "false", "if", "forall", "exists"].contains(&token.text) => {
            return Err(cursor.unexpected("an expression"));
        }
        _ => cursor.advance(),
    };
    Ok(match token.text {
        "(" => {
            let inner = expression(cursor)?;
            cursor.expect(")")?;
            inner.kind
        }
        "." => Kind::Content(Time::Start, Box::new(place(cursor)?)),
        "#" => Kind::Content(Time::Now, Box::new(place(cursor)?)),
        "if" => {
            let condition = expression(cursor)?;
            cursor.expect("then")?;
            let then = expression(cursor)?;
            cursor.expect("else")?;
            Kind::If(Box::new([condition, then, expression(cursor)?]))
        }
        "forall" | "exists" => Kind::Quantified(Box::new(quantified(cursor, token.text == "forall")?)),
        truth => Kind::Bool(truth == "true"),
    })
}

fn name_or_call(cursor: &mut Cursor) -> Result<Kind> {
    let name = path(cursor)?;
    if name.text.starts_with("mem") && cursor.at("[") {
        return Err(name.error(format!("write `.{0}[..]` for the start or `#{0}[..]` for now", name.text)));
    }
    if !cursor.eat("(") {
        return Ok(Kind::Name(name));
    }
    let arguments = comma_list(cursor, expression)?;
    cursor.expect(")")?;
    Ok(Kind::Call(name, arguments))
}

fn quantified(cursor: &mut Cursor, is_universal: bool) -> Result<Quantified> {
    let (variable, mut from, mut over_words) = (name(cursor)?, None, false);
    if cursor.eat("in") {
        from = Some(expression(cursor)?);
        cursor.expect("..")?;
    } else if cursor.at("<") {
        let Operator { sign, extent, .. } = operator(cursor, "<");
        if sign == Some('s') {
            return Err(Diagnostic::at(extent, "a quantifier counts up from zero, with `<u`"));
        }
        over_words = sign.is_some();
    } else {
        return Err(cursor.unexpected("`<u`, `<` or `in`"));
    }
    let below = expression(cursor)?;
    cursor.expect(":")?;
    Ok(Quantified { is_universal, variable, over_words, from, below, body: expression(cursor)? })
}
