//! SMT-LIB's S-expressions, in a flat arena.

use std::ops::Range;

use logos::Logos;
use tribunal_syntax::Diagnostic;

use super::Result;

const MAX_DEPTH: usize = 1_000_000;

#[derive(Logos)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
enum Token {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[regex(r#"[^ \t\r\n\f();|"]+"#)]
    #[regex(r"\|[^|]*\|")]
    #[regex(r#""([^"]|"")*""#)]
    Atom,
}

#[derive(Clone, Copy)]
pub struct Node(usize);

struct Entry {
    bytes: Range<usize>,
    /// Positions in [`Tree::items`], for a list.
    items: Option<Range<usize>>,
}

pub struct Tree<'a> {
    text: &'a str,
    entries: Vec<Entry>,
    items: Vec<Node>,
    pub commands: Vec<Node>,
}

impl<'a> Tree<'a> {
    pub fn read(text: &'a str) -> Result<Tree<'a>> {
        let mut tree = Tree { text, entries: Vec::new(), items: Vec::new(), commands: Vec::new() };
        let (mut open, mut finished) = (Vec::new(), Vec::new());
        for (token, bytes) in Token::lexer(text).spanned() {
            let entry = match token {
                Ok(Token::Open) if open.len() == MAX_DEPTH => {
                    return Err(Diagnostic::at(bytes, format!("this nests more than {MAX_DEPTH} deep")));
                }
                Ok(Token::Open) => {
                    open.push((bytes.start, finished.len()));
                    continue;
                }
                Ok(Token::Close) => {
                    let (start, first) =
                        open.pop().ok_or_else(|| Diagnostic::at(bytes.clone(), "this closes nothing"))?;
                    let before = tree.items.len();
                    tree.items.extend(finished.drain(first..));
                    Entry { bytes: start..bytes.end, items: Some(before..tree.items.len()) }
                }
                Ok(Token::Atom) => Entry { bytes, items: None },
                Err(()) => return Err(Diagnostic::at(bytes.start..bytes.start + 1, "this quotation is never closed")),
            };
            finished.push(Node(tree.entries.len()));
            tree.entries.push(entry);
        }
        match open.first() {
            Some(&(start, _)) => Err(Diagnostic::at(start..start + 1, "this parenthesis is never closed")),
            None => Ok(Tree { commands: finished, ..tree }),
        }
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn offset(&self, node: Node) -> usize {
        self.entries[node.0].bytes.start
    }

    /// The node exactly as it is written.
    pub fn text(&self, node: Node) -> &'a str {
        &self.text[self.entries[node.0].bytes.clone()]
    }

    pub fn list(&self, node: Node) -> Option<&[Node]> {
        Some(&self.items[self.entries[node.0].items.clone()?])
    }

    pub fn expect_list(&self, node: Node) -> Result<&[Node]> {
        self.list(node).ok_or_else(|| self.error(node, "expected a list"))
    }

    /// The first item of a list as it is written, and the other items.
    pub fn form(&self, node: Node) -> Option<(&'a str, &[Node])> {
        self.list(node)?.split_first().map(|(head, rest)| (self.text(*head), rest))
    }

    /// A list such as `((x Int) (y Int))`.
    pub fn pairs(&self, node: Node) -> Result<Vec<(&'a str, Node)>> {
        let pair = |item: &Node| match self.list(*item) {
            Some(&[name, value]) => Ok((self.symbol(name)?, value)),
            _ => Err(self.error(*item, "expected a name and what it stands for, in parentheses")),
        };
        let pairs: Vec<_> = self.expect_list(node)?.iter().map(pair).collect::<Result<_>>()?;
        match itertools::Itertools::duplicates(pairs.iter().map(|(name, _)| name)).next() {
            Some(name) => Err(self.error(node, format!("`{name}` is bound twice"))),
            None => Ok(pairs),
        }
    }

    /// A symbol without its bars, which are no part of it.
    pub fn symbol(&self, node: Node) -> Result<&'a str> {
        let text = self.text(node);
        match text.as_bytes()[0] {
            b'|' => Ok(&text[1..text.len() - 1]),
            b'0'..=b'9' | b'(' | b'"' | b'#' | b':' => Err(self.error(node, "expected a symbol")),
            _ => Ok(text),
        }
    }

    pub fn index(&self, node: Node) -> Result<u32> {
        let digits = Some(self.text(node)).filter(|text| !text.starts_with('+'));
        digits.and_then(|text| text.parse().ok()).ok_or_else(|| self.error(node, "expected a numeral below 2^32"))
    }

    pub fn error(&self, node: Node, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.entries[node.0].bytes.clone(), message)
    }
}
