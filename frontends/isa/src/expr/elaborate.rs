//! From expressions to terms. A literal is an integer until it meets a word, whose width it adopts.

use tribunal_ir::{MAX_QUANTIFIER_DEPTH, Op, Sort, TermId, Terms};
use tribunal_syntax::{Diagnostic, MAX_NESTING};

use super::{Definition, Definitions, Expr, Extent, Kind, Name, Operator, Place, Quantified, Tables, Time};
use crate::Result;
use crate::memory::Memory;
use crate::words::{Words, spell};

/// A quantifier with constant bounds and at most this many instances is written out.
const MAX_UNROLLED: u64 = 64;
/// The most steps that definitions and quantifiers may expand to.
const MAX_EXPANSION: usize = 1 << 20;
/// The most cells that are read as one word.
const MAX_CELLS_READ: u64 = 256;

/// What the names in an expression stand for.
pub trait Names {
    fn value(&self, terms: &mut Terms, name: &Name) -> Result<TermId>;

    fn content(&self, _: &mut Terms, _: Time, name: &Name) -> Result<TermId> {
        Err(name.error("no place can be read here"))
    }

    /// The memory's layout and its array.
    fn memory(&self, _: Time, name: &Name) -> Result<(Memory, TermId)> {
        Err(name.error("there is no memory here"))
    }

    /// A function such as `xs.node`, if there is one of this name.
    fn call(&self, _: &mut Terms, _: &Name, _argument: TermId) -> Option<TermId> {
        None
    }

    /// The offset and the size of a struct, or of a field such as `ring.head`.
    fn field(&self, name: &Name) -> Result<(u64, u64)> {
        Err(name.error("there are no structs here"))
    }

    fn tables(&self) -> Option<&Tables> {
        None
    }

    /// The width of literals that must be words and meet none.
    fn word_width(&self) -> u32 {
        32
    }
}

pub struct Elaborator<'a> {
    pub terms: &'a mut Terms,
    pub(super) names: &'a dyn Names,
    pub(super) definitions: &'a Definitions,
    bound: Vec<(&'a str, TermId)>,
    /// The definition under way sees only the bindings from here on.
    visible: usize,
    depth: usize,
    quantifiers: usize,
    expansions: usize,
    expanded: usize,
}

impl<'a> Elaborator<'a> {
    pub fn new(terms: &'a mut Terms, names: &'a dyn Names, definitions: &'a Definitions) -> Elaborator<'a> {
        let bound = Vec::new();
        Elaborator {
            terms,
            names,
            definitions,
            bound,
            visible: 0,
            depth: 0,
            quantifiers: 0,
            expansions: 0,
            expanded: 0,
        }
    }

    pub fn bind(&mut self, name: &'a str, term: TermId) {
        self.bound.push((name, term));
    }

    pub fn condition(&mut self, expr: &'a Expr) -> Result<TermId> {
        self.of_sort(expr, &Sort::Bool)
    }

    pub fn of_sort(&mut self, expr: &'a Expr, sort: &Sort) -> Result<TermId> {
        let term = self.term(expr)?;
        self.coerce(term, sort, &expr.extent)
    }

    /// An address or a length. A narrower word is extended with zeros.
    pub fn address(&mut self, expr: &'a Expr, memory: Memory) -> Result<TermId> {
        let term = self.term(expr)?;
        match self.terms.width(term) {
            Some(width) if width < memory.address_bits => Ok(self.terms.resize(term, memory.address_bits)),
            _ => self.coerce(term, &Sort::BitVec(memory.address_bits), &expr.extent),
        }
    }

    /// The first address and the number of cells of a place that has an address.
    pub fn range(&mut self, place: &'a Place, address: &'a Expr, memory: Memory) -> Result<(TermId, TermId)> {
        let start = self.address(address, memory)?;
        if let Some(length) = &place.length {
            return Ok((start, self.address(length, memory)?));
        }
        if place.name.text.contains('.') {
            let (offset, size) = self.names.field(&place.name)?;
            return Ok((self.terms.offset(start, offset), self.terms.bits(memory.address_bits, size)));
        }
        let bits = if place.name.text == "mem" { Some(memory.cell_bits) } else { place.name.text[3..].parse().ok() };
        let Some(bits) = bits.filter(|bits| (1..=1024).contains(bits) && bits % memory.cell_bits == 0) else {
            return Err(place.name.error(format!("this machine's memory has cells of {} bits", memory.cell_bits)));
        };
        Ok((start, self.terms.bits(memory.address_bits, bits / memory.cell_bits)))
    }

    /// The number of cells in a range that is read or written as one word.
    pub fn cells(&self, length: TermId, place: &Place) -> Result<u64> {
        self.terms.small(length).filter(|cells| (1..=MAX_CELLS_READ).contains(cells)).ok_or_else(|| {
            let problem = format!("a range is a word only if its length is a constant from 1 to {MAX_CELLS_READ}");
            Diagnostic::at(place.extent.clone(), problem)
        })
    }

    pub(super) fn coerce(&mut self, term: TermId, sort: &Sort, extent: &Extent) -> Result<TermId> {
        let coerced = match (self.terms.sort(term), sort) {
            (found, _) if found == sort => Ok(term),
            (Sort::Int, Sort::BitVec(width)) => self.terms.adopt(term, *width),
            (found, _) => Err(format!("expected {}, found {}", spell(sort), spell(found))),
        };
        coerced.map_err(|problem| Diagnostic::at(extent.clone(), problem))
    }

    pub(super) fn unify(&mut self, a: TermId, b: TermId, extent: &Extent) -> Result<(TermId, TermId)> {
        let sort = self.terms.sort(if *self.terms.sort(a) == Sort::Int { b } else { a }).clone();
        Ok((self.coerce(a, &sort, extent)?, self.coerce(b, &sort, extent)?))
    }

    pub(super) fn as_word(&mut self, term: TermId, extent: &Extent) -> Result<(TermId, u32)> {
        let width = self.terms.width(term).unwrap_or(self.names.word_width());
        Ok((self.coerce(term, &Sort::BitVec(width), extent)?, width))
    }

    pub fn term(&mut self, expr: &'a Expr) -> Result<TermId> {
        self.depth += 1;
        self.expanded += usize::from(self.expansions > 0);
        if self.depth > 2 * MAX_NESTING || self.expanded > MAX_EXPANSION {
            return Err(expr
                .error("this nests too deep or expands too far; a definition cannot use itself without `decreases`"));
        }
        let term = match &expr.kind {
            Kind::Number(value) => Ok(self.terms.int(value.clone())),
            Kind::Bool(value) => Ok(Terms::bool(*value)),
            Kind::Name(name) => self.name(name),
            Kind::Content(time, place) => self.content(*time, place),
            Kind::Call(name, arguments) => self.call(name, arguments),
            Kind::Unary(symbol, operand) => self.term(operand).and_then(|it| self.unary(*symbol, it, &operand.extent)),
            Kind::Chain(first, rest) => self.chain(expr, first, rest),
            Kind::If(parts) => self.conditional(parts),
            Kind::Bits { word, high, low } => self.bits(word, high, low.as_deref()),
            Kind::Cast(operand, sort) => self.term(operand).and_then(|it| self.cast(it, sort, &expr.extent)),
            Kind::Quantified(quantified) => self.quantified(quantified),
        };
        self.depth -= 1;
        term
    }

    fn name(&mut self, name: &'a Name) -> Result<TermId> {
        match self.bound[self.visible..].iter().rev().find(|(bound, _)| *bound == name.text) {
            Some((_, term)) => Ok(*term),
            None if self.definitions.contains_key(&name.text) => self.apply(name, Vec::new()),
            None => self.names.value(self.terms, name),
        }
    }

    fn content(&mut self, time: Time, place: &'a Place) -> Result<TermId> {
        let Some(address) = &place.address else { return self.names.content(self.terms, time, &place.name) };
        let (memory, array) = self.names.memory(time, &place.name)?;
        let (start, length) = self.range(place, address, memory)?;
        let cells = self.cells(length, place)?;
        Ok(memory.load(self.terms, array, start, cells))
    }

    fn call(&mut self, name: &'a Name, arguments: &'a [Expr]) -> Result<TermId> {
        if let [Expr { kind: Kind::Name(measured), .. }] = arguments
            && name.text == "sizeof"
            && !self.definitions.contains_key("sizeof")
        {
            return Ok(self.terms.int(self.names.field(measured)?.1));
        }
        let arguments = arguments.iter().map(|argument| self.term(argument)).collect::<Result<Vec<_>>>()?;
        self.apply(name, arguments)
    }

    /// Applies a definition or a built-in function.
    pub fn apply(&mut self, name: &Name, arguments: Vec<TermId>) -> Result<TermId> {
        let Some(definition) = self.definitions.get(&name.text) else { return self.builtin(name, &arguments) };
        if definition.parameters.len() != arguments.len() {
            return Err(name.error(format!("`{}` takes {} arguments", name.text, definition.parameters.len())));
        }
        match &definition.recursion {
            Some(recursion) => self.look_up(name, recursion, arguments),
            None => self.expand(definition, arguments),
        }
    }

    pub(super) fn expand(&mut self, definition: &'a Definition, arguments: Vec<TermId>) -> Result<TermId> {
        let outer = std::mem::replace(&mut self.visible, self.bound.len());
        self.bound.extend(definition.parameters.iter().map(|parameter| &*parameter.text).zip(arguments));
        self.expansions += 1;
        let term = self.term(&definition.body);
        self.expansions -= 1;
        self.bound.truncate(std::mem::replace(&mut self.visible, outer));
        term
    }

    fn chain(&mut self, whole: &'a Expr, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> Result<TermId> {
        if let Some((Expr { kind: Kind::Content(t1, p1), .. }, Expr { kind: Kind::Content(t2, p2), .. })) =
            whole.equation()
            && let (Some(a1), Some(a2), Some(_), Some(_)) = (&p1.address, &p2.address, &p1.length, &p2.length)
        {
            return self.equal_ranges((*t1, p1, a1), (*t2, p2, a2));
        }
        if let symbol @ ("&&" | "||" | "->") = rest[0].0.symbol {
            let operands = [first].into_iter().chain(rest.iter().map(|(_, next)| next));
            let mut operands = operands.map(|operand| self.condition(operand)).collect::<Result<Vec<_>>>()?;
            if symbol == "->" {
                operands[..rest.len()].iter_mut().for_each(|premise| *premise = self.terms.not(*premise));
            }
            return Ok(if symbol == "&&" { self.terms.and(operands) } else { self.terms.or(operands) });
        }
        let mut left = self.term(first)?;
        for (operator, right) in rest {
            let right = self.term(right)?;
            left = self.binary(operator, left, right)?;
        }
        Ok(left)
    }

    fn equal_ranges(&mut self, a: (Time, &'a Place, &'a Expr), b: (Time, &'a Place, &'a Expr)) -> Result<TermId> {
        let ((memory, left), (_, right)) = (self.names.memory(a.0, &a.1.name)?, self.names.memory(b.0, &b.1.name)?);
        let ((from, length), (to, other_length)) = (self.range(a.1, a.2, memory)?, self.range(b.1, b.2, memory)?);
        if length != other_length {
            return Err(Diagnostic::at(b.1.extent.clone(), "ranges are compared only if they have the same length"));
        }
        let zero = self.terms.bits(memory.address_bits, 0);
        self.for_all(&a.1.name, "i", (zero, length), |this, index| {
            let [x, y] = [(left, from), (right, to)].map(|(array, start)| {
                let address = this.terms.word(Op::BvAdd, start, index);
                this.terms.select(array, address)
            });
            Ok(this.terms.equal(x, y))
        })
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> Result<TermId> {
        let (condition, a, b) = (self.condition(condition)?, self.term(then)?, self.term(otherwise)?);
        let (a, b) = self.unify(a, b, &otherwise.extent)?;
        Ok(self.terms.ite(condition, a, b))
    }

    fn bits(&mut self, word: &'a Expr, high: &'a Expr, low: Option<&'a Expr>) -> Result<TermId> {
        let (term, top) = (self.term(word)?, self.term(high)?);
        let (term, width) = self.as_word(term, &word.extent)?;
        let bottom = low.map(|low| self.term(low)).transpose()?;
        match (self.terms.small(top), self.terms.small(bottom.unwrap_or(top))) {
            (Some(top), Some(bottom)) if bottom <= top && top < width.into() => {
                Ok(self.terms.extract(term, top as u32, bottom as u32))
            }
            (None, _) if low.is_none() && self.terms.width(top).is_some() => {
                let shifted = self.shift(Op::BvLshr, term, top, &high.extent)?;
                Ok(self.terms.extract(shifted, 0, 0))
            }
            _ => Err(high.error(format!("the bits of a u{width} are `[high:low]`, with constants below {width}"))),
        }
    }

    fn quantified(&mut self, it: &'a Quantified) -> Result<TermId> {
        let mut below = self.term(&it.below)?;
        if it.over_words {
            below = self.as_word(below, &it.below.extent)?.0;
        }
        let from = it.from.as_ref().map(|from| self.term(from)).transpose()?.unwrap_or_else(|| self.terms.int(0));
        let bounds = self.unify(from, below, &it.below.extent)?;
        if *self.terms.sort(bounds.1) == Sort::Bool {
            return Err(it.below.error("a bound is a word or an integer"));
        }
        let negate = |this: &mut Self, term| if it.is_universal { term } else { this.terms.not(term) };
        let all = self.for_all(&it.variable, &it.variable.text, bounds, |this, value| {
            this.bind(&it.variable.text, value);
            let body = this.condition(&it.body)?;
            this.bound.pop();
            Ok(negate(this, body))
        })?;
        Ok(negate(self, all))
    }

    fn for_all(
        &mut self,
        site: &Name,
        variable: &str,
        (from, below): (TermId, TermId),
        mut body: impl FnMut(&mut Self, TermId) -> Result<TermId>,
    ) -> Result<TermId> {
        let sort = self.terms.sort(below).clone();
        if let (Some(first), Some(end)) = (self.terms.small(from), self.terms.small(below))
            && (1..=MAX_UNROLLED).contains(&end.saturating_sub(first))
        {
            self.expansions += 1;
            let instances = (first..end).map(|value| {
                let value = self.terms.int(value);
                let value = self.coerce(value, &sort, &site.extent)?;
                body(self, value)
            });
            let instances = instances.collect::<Result<Vec<_>>>()?;
            self.expansions -= 1;
            return Ok(self.terms.and(instances));
        }
        self.quantifiers += 1;
        if self.quantifiers >= MAX_QUANTIFIER_DEPTH {
            return Err(site.error("quantifiers nest too deep"));
        }
        let var = self.terms.declare(variable, sort);
        let value = self.terms.var(var);
        let body = body(self, value)?;
        self.quantifiers -= 1;
        Ok(self.terms.apply(Op::ForallIn(var), &[from, below, body]))
    }
}
