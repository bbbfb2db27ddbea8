//! What a program prints: one S-expression, as a flat list of tokens.

use std::fmt;
use std::io::BufRead;

use rustc_hash::FxHashMap;
use tribunal_adapter::array;
use tribunal_ir::smtlib::trees;
use tribunal_ir::{Bits, IBig, MAX_SORT_DEPTH, RBig, Sort, Value};

const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_SHOWN_CHARACTERS: usize = 200;

pub struct Reply {
    tokens: Vec<String>,
    /// For each token, the position after the expression that it starts.
    ends: Vec<usize>,
}

pub fn is_one_expression(text: &str) -> bool {
    let mut rest = text.as_bytes();
    Reply::read(&mut rest).is_some() && matches!(rest.trim_ascii().first(), None | Some(b';'))
}

fn token(bytes: &mut std::iter::Peekable<impl Iterator<Item = u8>>) -> Option<String> {
    let mut token = vec![bytes.find(|byte| !byte.is_ascii_whitespace())?];
    match token[0] {
        b'(' | b')' => {}
        b';' => token.extend(bytes.take_while(|byte| *byte != b'\n')),
        quote @ (b'"' | b'|') => token.extend(bytes.take_while(|byte| *byte != quote).chain([quote])),
        _ => token.extend(std::iter::from_fn(|| bytes.next_if(|byte| !b"() \t\r\n".contains(byte)))),
    }
    Some(String::from_utf8_lossy(&token).into())
}

impl Reply {
    /// `None` if the input ends first.
    pub fn read(input: &mut impl BufRead) -> Option<Reply> {
        let mut bytes = std::io::Read::bytes(input).map_while(Result::ok).take(MAX_REPLY_BYTES).peekable();
        let (mut reply, mut open) = (Reply { tokens: Vec::new(), ends: Vec::new() }, Vec::new());
        while reply.tokens.is_empty() || !open.is_empty() {
            let (token, position) = (token(&mut bytes)?, reply.tokens.len());
            match &token[..] {
                comment if comment.starts_with(';') => continue,
                "(" => open.push(position),
                ")" => reply.ends[open.pop()?] = position + 1,
                _ => {}
            }
            reply.tokens.push(token);
            reply.ends.push(position + 1);
        }
        Some(reply)
    }

    pub fn is(&self, word: &str) -> bool {
        self.tokens == [word]
    }

    /// The items, if this is a list.
    pub fn symbols(&self) -> Option<impl Iterator<Item = &str>> {
        (self.word(0) == "(").then(|| self.items(0).into_iter().map(|item| self.word(item)))
    }

    /// The value in `((term value))`.
    pub fn value(&self, sort: &Sort) -> Option<Value> {
        let [pair] = self.items(0)[..] else { return None };
        let [_, value] = self.items(pair)[..] else { return None };
        Reading { reply: self, names: FxHashMap::default() }.value(value, sort)
    }

    fn word(&self, at: usize) -> &str {
        &self.tokens[at]
    }

    /// None, unless a list starts here.
    fn items(&self, at: usize) -> Vec<usize> {
        let items = std::iter::successors(Some(at + 1), |item| self.ends.get(*item).copied());
        items.take_while(|item| item + 1 < self.ends[at]).collect()
    }
}

struct Reading<'r> {
    reply: &'r Reply,
    /// What `let` has bound. Programs give each binding a name of its own.
    names: FxHashMap<&'r str, usize>,
}

impl<'r> Reading<'r> {
    /// The first word and the further items of an expression, past any `let` or bound name.
    fn open(&mut self, mut at: usize) -> Option<(&'r str, Vec<usize>)> {
        let reply = self.reply;
        loop {
            at = match reply.items(at)[..] {
                [] => match self.names.get(reply.word(at)).filter(|bound| reply.ends[**bound] <= at) {
                    Some(bound) => *bound,
                    None => return Some((reply.word(at), Vec::new())),
                },
                [head, bindings, body] if reply.word(head) == "let" => {
                    for binding in reply.items(bindings) {
                        let [name, value] = reply.items(binding)[..] else { return None };
                        self.names.insert(reply.word(name), value);
                    }
                    body
                }
                [head, ref rest @ ..] => {
                    // `(as const SORT)` goes by its second word.
                    let head = reply.items(head).get(1).copied().unwrap_or(head);
                    return Some((reply.word(head), rest.to_vec()));
                }
            }
        }
    }

    fn value(&mut self, at: usize, sort: &Sort) -> Option<Value> {
        match sort {
            Sort::Bool => self.open(at)?.0.parse().ok().map(Value::Bool),
            Sort::Int => self.number(at, 3).filter(RBig::is_int).map(|whole| Value::Int(whole.into_parts().0)),
            Sort::BitVec(width) => Some(Value::Bits(Bits::new(*width, self.bits(at)?))),
            Sort::Array { index, element } => self.array(at, index, element),
            Sort::Term => self.tree(at, MAX_SORT_DEPTH),
            _ => self.number(at, 3).map(Value::Real),
        }
    }

    fn tree(&mut self, at: usize, depth_left: usize) -> Option<Value> {
        let ((head, operands), depth_left) = (self.open(at)?, depth_left.checked_sub(1)?);
        match (head, &operands[..]) {
            ("leaf", &[name]) => self.number(name, 3).map(Value::Leaf),
            ("node", &[symbol, first, second]) => {
                let code = self.value(symbol, &Sort::Int)?.as_int()?.clone();
                Some(trees::node(code, [self.tree(first, depth_left)?, self.tree(second, depth_left)?]))
            }
            _ => None,
        }
    }

    fn number(&mut self, at: usize, depth_left: u8) -> Option<RBig> {
        let ((head, operands), depth_left) = (self.open(at)?, depth_left.checked_sub(1)?);
        match (head, &operands[..]) {
            (digits, []) => {
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
                format!("{whole}{fraction}/1{}", "0".repeat(fraction.len())).parse().ok()
            }
            ("-", &[number]) => Some(-self.number(number, depth_left)?),
            ("/", &[above, below]) => Some(
                self.number(above, depth_left)? / self.number(below, depth_left).filter(|below| !below.is_zero())?,
            ),
            _ => None,
        }
    }

    fn bits(&mut self, at: usize) -> Option<IBig> {
        let (head, operands) = self.open(at)?;
        let (digits, radix) = match (head.split_at_checked(2), &operands[..]) {
            (Some(("#b", digits)), []) => (digits, 2),
            (Some(("#x", digits)), []) => (digits, 16),
            (_, &[number, _]) if head == "_" => (self.reply.word(number).strip_prefix("bv")?, 10),
            _ => return None,
        };
        IBig::from_str_radix(digits, radix).ok()
    }

    fn array(&mut self, mut at: usize, index: &Sort, element: &Sort) -> Option<Value> {
        let mut writes = Vec::new();
        loop {
            let (head, operands) = self.open(at)?;
            match (head, &operands[..]) {
                ("const", &[default]) => return Some(array(index, self.value(default, element)?, writes)),
                ("store", &[older, place, cell]) => {
                    writes.push((self.value(place, index)?, self.value(cell, element)?));
                    at = older;
                }
                _ => return None,
            }
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.tokens[..self.tokens.len().min(MAX_SHOWN_CHARACTERS)].join(" ");
        let text = text.replace("( ", "(").replace(" )", ")").replace(char::is_control, " ");
        write!(f, "{text:.MAX_SHOWN_CHARACTERS$}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str, sort: Sort) -> Option<Value> {
        Reply::read(&mut format!("; a comment (\n(((select |a (| 0) {text}))").as_bytes())?.value(&sort)
    }

    #[test]
    fn each_spelling_of_a_value_is_read() {
        assert_eq!(value("(- 12)", Sort::Int), Some(Value::int(-12)));
        for half in ["(- 0.5)", "(- (/ 1.0 2.0))", "(/ (- 1) 2)"] {
            assert_eq!(value(half, Sort::Real), Some(Value::Real("-1/2".parse().unwrap())));
        }
        for ten in ["#b00001010", "#x0a", "(_ bv10 8)"] {
            assert_eq!(value(ten, Sort::BitVec(8)), Some(Value::Bits(Bits::new(8, 10))));
        }
        let stores = "(let ((a!1 (store ((as const (Array Int Int)) 7) 1 2))) (store (store a!1 3 4) 1 5))";
        let writes = vec![(Value::int(1), Value::int(5)), (Value::int(3), Value::int(4))];
        assert_eq!(value(stores, Sort::array(Sort::Int, Sort::Int)), Some(array(&Sort::Int, Value::int(7), writes)));
    }

    #[test]
    fn anything_else_is_no_value() {
        for text in ["", "()", "x", "1.5", "(/ 1 0)", "(let ((a a)) a)", "(let (a) 1)", "(- (- (- (- 1))))", "1 2"] {
            assert_eq!(value(text, Sort::Int), None, "{text}");
        }
        assert_eq!(value("(let ((a (store a 1 2))) a)", Sort::array(Sort::Int, Sort::Int)), None);
    }
}
