//! The memory that no run may change: code, read-only data, and data in `env`.
//!
//! Stating all of it in the initial constraint would burden every query. So a load that points
//! into it reads a table, and only the parts whose address gets about are stated.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use tribunal_ir::{Op, Rewriter, TermId, Terms};

use super::claim::Stated;
use super::guess::{Guess, Guesses};
use super::{Draft, Setting, is_load, loads};
use crate::image::{Kind, merged};
use crate::words::Words;

/// A region up to this size is one table. So is this much of a larger one, if no symbol gives a size.
const TABLE: u64 = 1024;
const LARGEST_TABLE: u64 = 1 << 16;

pub struct Fixed<'a> {
    setting: Setting<'a>,
    pub ranges: Vec<Range<u64>>,
    /// Instructions that the delta runs in a writable section. A store must miss them too, but no
    /// load takes them as constant, since what only seems to be run may be a variable.
    pub writable_code: Vec<Range<u64>>,
    /// Addresses in it that a pointer may hold.
    pub escaped: BTreeSet<u64>,
    has_stray_loads: bool,
}

impl<'a> Fixed<'a> {
    pub fn new(setting: Setting<'a>, env: &[(String, Range<u64>)]) -> Fixed<'a> {
        let own = setting.image.regions.iter().filter(|region| !region.kind.is_writable()).map(|region| &region.range);
        let ranges = merged(own.chain(env.iter().map(|(_, range)| range)).cloned());
        Fixed { setting, ranges, writable_code: Vec::new(), escaped: BTreeSet::new(), has_stray_loads: false }
    }

    fn range_at(&self, address: u64) -> Option<&Range<u64>> {
        self.ranges.get(self.ranges.partition_point(|range| range.end <= address)).filter(|it| it.contains(&address))
    }

    pub fn contains(&self, address: u64) -> bool {
        self.range_at(address).is_some()
    }

    pub fn cell(&self, address: u64) -> Option<u32> {
        self.range_at(address).and(self.setting.image.cell(address))
    }

    /// Whether an address is in it, or in writable code.
    pub fn holds(&self, terms: &mut Terms, address: TermId) -> TermId {
        if let Some(address) = terms.small(address) {
            return Terms::bool(self.contains(address) || self.writable_code.iter().any(|it| it.contains(&address)));
        }
        let hits =
            self.ranges.iter().chain(&self.writable_code).map(|range| within(terms, address, range)).collect_vec();
        terms.or(hits)
    }

    /// The table at an address, and the region around that.
    fn table(&self, anchor: u64) -> Option<(Range<u64>, Range<u64>)> {
        let (image, fixed) = (self.setting.image, self.range_at(anchor)?);
        let region = image.region_at(anchor)?;
        let clip = |range: &Range<u64>, to: &Range<u64>| range.start.max(to.start)..range.end.min(to.end);
        let whole = clip(&region.range, fixed);
        let table = match image.extent_at(anchor).filter(|it| it.end - it.start <= LARGEST_TABLE) {
            Some(extent) if region.kind == Kind::Code => extent,
            _ if whole.end - whole.start <= TABLE => whole.clone(),
            extent => extent.unwrap_or(anchor..anchor + TABLE),
        };
        Some((clip(&table, &whole), whole))
    }

    /// Replaces the loads at constant addresses in it.
    pub fn fold(&self, terms: &mut Terms, rewriter: &mut Rewriter, term: TermId) -> TermId {
        rewriter.rewrite(terms, term, |terms, op, operands| {
            let cell = self.cell(terms.small(*operands.get(1).filter(|_| is_load(terms, op, operands))?)?)?;
            Some(terms.bits(self.setting.machine.memory.cell_bits, cell))
        })
    }

    /// Makes the loads that seem to point into a table read it. Gives the condition under which
    /// one runs past its table into data that the model does not have.
    pub fn resolve(&mut self, terms: &mut Terms, guesses: &Guesses, roots: Vec<&mut TermId>) -> TermId {
        let (mut rewriter, mut overruns) = (Rewriter::default(), Vec::new());
        let stack_pointer = self.setting.machine.convention.as_ref().map(|it| it.stack_pointer);
        for (load, address) in loads(terms, roots.iter().map(|root| **root)) {
            let (table, region) = match guesses[&address] {
                Guess::Offset(register, _) if Some(register) == stack_pointer => continue,
                Guess::Constant(constant) => match terms.small(constant).filter(|it| self.contains(*it)) {
                    Some(cell) => (cell..cell + 1, cell..cell + 1),
                    None => continue,
                },
                Guess::Near(anchor) if let Some(found) = self.table(anchor) => found,
                _ => {
                    self.has_stray_loads = true;
                    continue;
                }
            };
            self.escaped.insert(table.start);
            let address = rewriter.substitute(terms, address);
            let (is_inside, is_near) = (within(terms, address, &table), within(terms, address, &region));
            let is_outside = terms.not(is_inside);
            overruns.push(terms.and([is_near, is_outside]));
            let (entry, other) = (self.look_up(terms, address, &table), terms.select(terms.operands(load)[0], address));
            rewriter.set(load, terms.ite(is_inside, entry, other));
        }
        roots.into_iter().for_each(|root| *root = rewriter.substitute(terms, *root));
        terms.or(overruns)
    }

    pub fn resolve_claim(&mut self, draft: &mut Draft, stated: &mut Stated) {
        let (terms, mut rewriter) = (&mut draft.model.terms, Rewriter::default());
        stated.terms_mut().for_each(|term| *term = self.fold(terms, &mut rewriter, *term));
        let on_data = stated.pre_terms().filter(|term| !terms.subterms([*term]).contains(&draft.start.pc));
        let mentioned = terms.subterms(on_data).into_iter().filter_map(|term| terms.small(term));
        self.escaped.extend(mentioned.filter(|address| self.contains(*address)).collect_vec());
        let guesses = draft.guess(self, &[], stated.terms_mut().map(|term| *term).collect());
        if self.resolve(&mut draft.model.terms, &guesses, stated.terms_mut().collect()) != Terms::FALSE {
            self.has_stray_loads = true;
        }
    }

    /// A decision tree over the runs of equal cells.
    fn look_up(&self, terms: &mut Terms, address: TermId, table: &Range<u64>) -> TermId {
        let memory = self.setting.machine.memory;
        let bits = (table.end - table.start).next_power_of_two().ilog2().clamp(1, memory.address_bits);
        let start = terms.bits(memory.address_bits, table.start);
        let offset = terms.word(Op::BvSub, address, start);
        let offset = terms.resize(offset, bits);
        let runs = table.clone().map(|at| (at - table.start, self.cell(at).unwrap_or(0))).dedup_by(|a, b| a.1 == b.1);
        let leaves = runs.map(|(from, cell)| (from, terms.bits(memory.cell_bits, cell))).collect_vec();
        let tree = leaves.into_iter().tree_reduce(|(from, low), (boundary, high)| {
            let boundary = terms.bits(bits, boundary);
            let is_low = terms.word(Op::BvUlt, offset, boundary);
            (from, terms.ite(is_low, low, high))
        });
        tree.expect("a table holds its anchor").1
    }

    /// The tables that a load through an unknown pointer may be meant to reach.
    pub fn stated(&self) -> Vec<Range<u64>> {
        let tables = self.escaped.iter().filter(|_| self.has_stray_loads).filter_map(|anchor| self.table(*anchor));
        merged(tables.map(|(table, _)| table))
    }

    pub fn stated_content(&self, draft: &mut Draft) -> Vec<TermId> {
        let equation = |address| {
            let (index, terms) = (draft.address(address), &mut draft.model.terms);
            let cell = terms.select(draft.start.memory, index);
            let content = terms.bits(self.setting.machine.memory.cell_bits, self.cell(address).unwrap_or(0));
            terms.equal(cell, content)
        };
        self.stated().into_iter().flatten().map(equation).collect()
    }
}

pub fn within(terms: &mut Terms, address: TermId, range: &Range<u64>) -> TermId {
    let width = terms.width(address).expect("addresses are words");
    let (start, length) = (terms.bits(width, range.start), terms.bits(width, range.end - range.start));
    if range.end - range.start == 1 { terms.equal(address, start) } else { terms.in_range(address, start, length) }
}
