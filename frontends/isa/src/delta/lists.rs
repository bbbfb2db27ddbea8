//! Linked lists as places.
//!
//! A list is two arrays that no rule writes: the address of each node, and for each word of a node that node's index.
//! The second makes the nodes disjoint, and says without a quantifier whether an address is in the list.

use itertools::Itertools;
use tribunal_ir::{Fact, Op, Sort, TermId, Terms};

use super::Draft;
use super::claim::Area;
use super::names::Declared;
use crate::Result;
use crate::memory::Memory;
use crate::spec::Delta;
use crate::words::Words;

const MAX_NODE_CELLS: u64 = 256;

#[derive(Clone)]
pub struct List {
    pub name: String,
    memory: Memory,
    length: TermId,
    node: TermId,
    index: TermId,
    /// In cells: where a node holds the address of the next, and how large it is.
    link: u64,
    size: u64,
}

impl Draft<'_> {
    /// Gives what the lists assume of the start.
    pub(super) fn declare_lists(
        &mut self,
        delta: &Delta,
        declared: &mut Declared,
        routine: Option<u64>,
    ) -> Result<Vec<Fact>> {
        let (memory, source, mut facts) = (self.setting.machine.memory, self.setting.source, Vec::new());
        let (word, cells) = (Sort::BitVec(memory.address_bits), memory.pointer_cells());
        for list in &delta.lists {
            let name = list.name.text.clone();
            if declared.lists.iter().any(|earlier| earlier.name == name) {
                return Err(list.name.error("another list has this name"));
            } else if !cells.is_power_of_two() || cells * u64::from(memory.cell_bits) != memory.address_bits.into() {
                return Err(list.name.error("this machine's addresses do not fill a word of its memory"));
            }
            let length = self.ghost(&format!("{name}.length"), word.clone());
            let [node, index] = ["node", "index"]
                .map(|it| self.ghost(&format!("{name}.{it}"), Sort::array(word.clone(), word.clone())));
            let (names, terms, _) = self.names(declared, routine);
            let mut address = |expr| names.clauses().elaborator(terms).address(expr, memory);
            let (first, end) = (address(&list.first)?, list.end.as_ref().map(&mut address).transpose()?);
            let (link, size) = (address(&list.link)?, address(&list.size)?);
            let size = terms.small(size).filter(|size| (1..=MAX_NODE_CELLS).contains(size) && size % cells == 0);
            let size = size.ok_or_else(|| {
                list.size.error(format!("a node's size is a multiple of {cells}, up to {MAX_NODE_CELLS}"))
            })?;
            let link = terms.small(link).filter(|link| *link < size && link % cells == 0);
            let link =
                link.ok_or_else(|| list.link.error("a link is at a constant offset, and is a word of the node"))?;
            let (own, end) = (
                List { name, memory, length, node, index, link, size },
                end.unwrap_or_else(|| terms.bits(memory.address_bits, 0)),
            );
            let term = own.definition(terms, names.start.0.memory, [first, end]);
            facts.push(Fact {
                name: format!("{} is a list", own.name),
                span: source.span(list.name.extent.start),
                term,
            });
            declared.lists.push(own);
        }
        Ok(facts)
    }
}

impl List {
    pub fn variables(&self) -> [TermId; 3] {
        [self.length, self.node, self.index]
    }

    pub fn member(&self, name: &str) -> Option<TermId> {
        Some(self.variables()[["length", "node", "index"].iter().position(|member| *member == name)?])
    }

    /// The place `xs` or `xs.links`.
    pub fn area(&self, terms: &mut Terms, name: &str) -> Option<Area> {
        let range = match name.strip_prefix(&self.name)? {
            "" => [0, self.size],
            ".links" => [self.link, self.memory.pointer_cells()],
            _ => return None,
        };
        let [start, length] = range.map(|number| terms.bits(self.memory.address_bits, number));
        Some(Area { list: Some(self.clone()), ..Area::new(name, start, length) })
    }

    pub fn nodes(&self, terms: &mut Terms) -> Area {
        self.area(terms, &self.name).expect("that is its name")
    }

    /// Whether the address is in this part of some node.
    pub fn contains(&self, terms: &mut Terms, address: TermId, part: &Area) -> TermId {
        let mask = terms.bits(self.memory.address_bits, -(self.memory.pointer_cells() as i64));
        let word = terms.word(Op::BvAnd, address, mask);
        let index = terms.select(self.index, word);
        let node = terms.select(self.node, index);
        let start = terms.word(Op::BvAdd, node, part.start);
        let conditions = [terms.word(Op::BvUlt, index, self.length), terms.in_range(address, start, part.length)];
        terms.and(conditions)
    }

    /// Says that this part of each node misses the other area.
    pub fn misses(&self, terms: &mut Terms, part: &Area, other: &Area) -> TermId {
        self.of_each_node(terms, |terms, _, node| {
            let own = Area::new("", terms.word(Op::BvAdd, node, part.start), part.length);
            if other.list.is_none() {
                return own.misses(terms, other);
            }
            let words = self.words(terms, own.start, terms.small(part.length).unwrap_or(self.size));
            let shared = words.into_iter().map(|word| other.contains(terms, word)).collect_vec();
            let overlaps = terms.or(shared);
            terms.not(overlaps)
        })
    }

    fn words(&self, terms: &mut Terms, node: TermId, cells: u64) -> Vec<TermId> {
        (0..cells).step_by(self.memory.pointer_cells() as usize).map(|offset| terms.offset(node, offset)).collect()
    }

    fn of_each_node(&self, terms: &mut Terms, fact: impl FnOnce(&mut Terms, TermId, TermId) -> TermId) -> TermId {
        let var = terms.declare("i", Sort::BitVec(self.memory.address_bits));
        let (index, zero) = (terms.var(var), terms.bits(self.memory.address_bits, 0));
        let node = terms.select(self.node, index);
        let body = fact(terms, index, node);
        terms.apply(Op::ForallIn(var), &[zero, self.length, body])
    }

    fn definition(&self, terms: &mut Terms, memory: TermId, [first, end]: [TermId; 2]) -> TermId {
        let zero = terms.bits(self.memory.address_bits, 0);
        let entries = [(self.node, zero), (self.node, self.length), (self.index, end)];
        let [head, last, place] = entries.map(|(array, index)| terms.select(array, index));
        // As a plain equation, this would have provers replace the length by a read.
        let gap = terms.word(Op::BvSub, place, self.length);
        let ends = [(head, first), (last, end), (gap, zero)].map(|(a, b)| terms.equal(a, b));
        let nodes = self.of_each_node(terms, |terms, index, node| {
            let (after, link, later) =
                (terms.offset(node, self.size), terms.offset(node, self.link), terms.offset(index, 1));
            let (held, next) =
                (self.memory.load(terms, memory, link, self.memory.pointer_cells()), terms.select(self.node, later));
            let mut facts = vec![
                terms.is_aligned(node, self.memory.pointer_cells()),
                terms.word(Op::BvUlt, node, after),
                terms.equal(held, next),
            ];
            // The last follows from the rest, and spares provers a step.
            let words = self.words(terms, node, self.size).into_iter().map(|word| (word, index));
            for (word, index) in words.chain([(next, later)]) {
                let owner = terms.select(self.index, word);
                facts.push(terms.equal(owner, index));
            }
            terms.and(facts)
        });
        terms.and(ends.into_iter().chain([nodes]))
    }
}
