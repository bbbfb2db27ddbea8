//! What a delta says, as terms over the machine's places.

use std::ops::Range;

use itertools::Itertools;
use tribunal_ir::{Fact, Sort, TermId, Terms};

use super::arguments::arguments;
use super::hints::Loop;
use super::lists::List;
use super::names::{Contents, Declared, Extent};
use super::{Draft, loads};
use crate::Result;
use crate::finish::variable;
use crate::image::Role;
use crate::machine::{State, ones};
use crate::spec::Delta;
use crate::words::Words;

pub struct Stated<'a> {
    pub delta: &'a Delta,
    pub declared: Declared,
    /// The address that it calls.
    pub routine: Option<u64>,
    pub stack_size: u64,
    pub pre: Vec<Fact>,
    pub post: Vec<Fact>,
    pub lemmas: Vec<Fact>,
    /// Those of `pre` that define recursive functions.
    pub definitions: Vec<TermId>,
    pub loops: Vec<Loop<'a>>,
    /// The variables of the registers, and of the program counter, that may change.
    pub modified: Vec<TermId>,
    pub areas: Vec<Area>,
    /// What `reads` adds to those.
    pub readable: Vec<Area>,
    /// Data that keeps the content that the program gives it.
    pub env: Vec<(String, Range<u64>)>,
}

/// A range of memory.
#[derive(Clone)]
pub struct Area {
    pub name: String,
    pub start: TermId,
    pub length: TermId,
    /// Areas of one group may overlap.
    pub group: Option<usize>,
    /// With this, it is such a range in each node, and `start` counts from the node.
    pub list: Option<List>,
}

impl Area {
    pub fn new(name: impl Into<String>, start: TermId, length: TermId) -> Area {
        Area { name: name.into(), start, length, group: None, list: None }
    }

    pub fn contains(&self, terms: &mut Terms, address: TermId) -> TermId {
        match &self.list {
            Some(list) => list.contains(terms, address, self),
            None => terms.in_range(address, self.start, self.length),
        }
    }

    /// Whether the two are assumed not to overlap.
    pub fn is_apart_from(&self, other: &Area) -> bool {
        let is_one_list = self.list.as_ref().zip(other.list.as_ref()).is_some_and(|(a, b)| a.name == b.name);
        !is_one_list && (self.group.is_none() || other.group != self.group)
    }

    /// Neither of the two wraps.
    pub fn misses(&self, terms: &mut Terms, other: &Area) -> TermId {
        match (&self.list, &other.list) {
            (Some(list), _) => return list.misses(terms, self, other),
            (_, Some(list)) => return list.misses(terms, other, self),
            _ => {}
        }
        let zero = terms.bits(terms.width(self.start).expect("addresses are words"), 0);
        let overlaps = [self.contains(terms, other.start), other.contains(terms, self.start)];
        let overlap = [terms.or(overlaps), terms.unequal(self.length, zero), terms.unequal(other.length, zero)];
        let overlap = terms.and(overlap);
        terms.not(overlap)
    }
}

pub fn in_areas<'r>(terms: &mut Terms, areas: impl IntoIterator<Item = &'r Area>, address: TermId) -> TermId {
    let inside = areas.into_iter().map(|area| area.contains(terms, address)).collect_vec();
    terms.or(inside)
}

impl Stated<'_> {
    pub fn pre_terms(&self) -> impl Iterator<Item = TermId> {
        self.pre.iter().map(|fact| fact.term)
    }

    /// What says where its ranges and devices are.
    pub fn bounds(&self) -> impl Iterator<Item = TermId> {
        let devices = self.declared.devices.iter().map(|device| &device.area);
        self.areas.iter().chain(&self.readable).chain(devices).flat_map(|area| [area.start, area.length])
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut TermId> {
        let facts = self.pre.iter_mut().chain(&mut self.post).chain(&mut self.lemmas).map(|fact| &mut fact.term);
        let hints = self.loops.iter_mut().flat_map(Loop::terms_mut);
        let devices = self.declared.devices.iter_mut().map(|device| &mut device.area);
        let areas = self.areas.iter_mut().chain(&mut self.readable).chain(devices);
        facts.chain(hints).chain(areas.flat_map(|area| [&mut area.start, &mut area.length]))
    }

    /// Whether it has values of its own, which a call does not give.
    pub fn has_ghosts(&self) -> bool {
        let Declared { given, devices, lists, tables, .. } = &self.declared;
        given.len() + devices.len() + lists.len() + tables.arrays().len() > 0
    }
}

impl<'a> Draft<'a> {
    pub(super) fn routine(&mut self, delta: &Delta) -> Result<Option<u64>> {
        let (declared, start) = (&Declared::default(), (&self.start, self.start.pc));
        let names = Contents { setting: self.setting, declared, routine: None, start, now: None };
        delta.call.as_ref().map(|label| names.code_address(&mut self.model.terms, label)).transpose()
    }

    /// The names at the start, and the arena for their terms.
    pub(super) fn names<'s>(
        &'s mut self,
        declared: &'s Declared,
        routine: Option<u64>,
    ) -> (Contents<'s>, &'s mut Terms, &'s State) {
        let first = routine.map_or(self.start.pc, |entry| self.address(entry));
        let names = Contents { setting: self.setting, declared, routine, start: (&self.start, first), now: None };
        (names, &mut self.model.terms, &self.now)
    }

    /// All but its hints.
    pub(super) fn state(&mut self, delta: &'a Delta) -> Result<Stated<'a>> {
        let (routine, machine) = (self.routine(delta)?, self.setting.machine);
        let convention = match (&delta.call, &delta.stack, &machine.convention) {
            (Some(call), _, None) => {
                return Err(call.error("this machine has no calling convention; use `pre .pc == ..`"));
            }
            (None, Some(stack), _) => return Err(stack.error("`stack` goes with `call`")),
            (call, _, convention) => convention.as_ref().filter(|_| call.is_some()),
        };
        let last = convention.map_or(self.now.pc, |it| self.start.registers[it.link]);
        let given = delta.given.iter().map(|(name, sort)| (name.text.clone(), self.ghost(&name.text, sort.clone())));
        let mut declared = Declared { given: given.collect(), ..Declared::default() };
        let mut definitions = self.declare_lists(delta, &mut declared, routine)?;
        self.declare_devices(delta, &mut declared, routine)?;

        let (before, terms, now) = self.names(&declared, routine);
        let after = Contents { now: Some((now, last)), ..before };
        let mut stated = Stated {
            delta,
            declared: Declared::default(),
            routine,
            stack_size: convention.map_or(0, |it| it.stack_size),
            pre: before.clauses().assumptions(terms, delta)?,
            post: after.clauses().facts(terms, &delta.post)?,
            lemmas: after.clauses().lemmas(terms, delta)?,
            definitions: Vec::new(),
            loops: Vec::new(),
            modified: convention.iter().flat_map(|it| &it.scratch).map(|it| now.registers[*it]).collect(),
            areas: Vec::new(),
            readable: Vec::new(),
            env: Vec::new(),
        };
        if routine.is_none() && !terms.subterms(stated.pre_terms()).contains(&before.start.0.pc) {
            return Err(delta.name.error("say where this starts, with `call f;` or `pre .pc == label;`"));
        }
        if let Some(expr) = &delta.stack {
            let size = before.clauses().elaborator(terms).of_sort(expr, &Sort::Int)?;
            let size = terms.small(size).filter(|size| *size <= ones(machine.memory.address_bits) / 2);
            stated.stack_size = size.ok_or_else(|| expr.error("a stack's size is a constant, up to half of memory"))?;
        }
        stated.pre.append(&mut definitions);
        stated.add_places(before, terms, now)?;
        stated.add_env(before, terms, now)?;
        stated.declared = declared;
        self.define_tables(&mut stated)?;
        self.extend_arguments(&mut stated);
        self.refuse_devices_as_memory(&stated)?;
        Ok(stated)
    }

    fn define_tables(&mut self, stated: &mut Stated) -> Result<()> {
        let fixed = self.start.variables().chain(stated.declared.given.iter().map(|(_, value)| *value));
        let fixed = fixed.chain(stated.declared.lists.iter().flat_map(List::variables));
        let fixed = fixed.map(|term| variable(&self.model.terms, term)).collect_vec();
        let roots = stated.pre_terms().chain(stated.post.iter().map(|fact| fact.term)).chain(stated.bounds()).collect();
        let (names, terms, _) = self.names(&stated.declared, stated.routine);
        let is_fixed = |terms: &Terms, term| terms.reads([term]).iter().all(|(_, var)| fixed.contains(var));
        for defined in names.clauses().elaborator(terms).define_tables(roots, is_fixed)? {
            let (name, span) = (&defined.name.text, self.setting.source.span(defined.name.extent.start));
            stated.pre.push(Fact { name: format!("the definition of {name}"), span, term: defined.assumption });
            stated.post.push(Fact {
                name: format!("each call of {name} decreases its measure"),
                span,
                term: defined.decreases,
            });
            stated.definitions.push(defined.assumption);
            self.ghosts.push(defined.entry);
        }
        Ok(())
    }

    fn extend_arguments(&mut self, stated: &mut Stated) {
        let span = self.setting.source.span(stated.delta.name.extent.start);
        let named = stated.routine.filter(|_| stated.declared.names_an_argument.get());
        for argument in arguments(self.setting, named, &self.start, &mut self.model.terms) {
            let name = format!("{} is extended to its whole register", argument.name);
            stated.pre.extend((argument.is_extended != Terms::TRUE).then_some(Fact {
                name,
                span,
                term: argument.is_extended,
            }));
        }
    }
}

impl Stated<'_> {
    fn add_places(&mut self, names: Contents, terms: &mut Terms, now: &State) -> Result<()> {
        let devices = &names.declared.devices;
        for (position, clause) in self.delta.mods.iter().enumerate() {
            for place in &clause.places {
                match names.extent(terms, place, now)? {
                    Extent::Memory(area) => {
                        self.areas.push(Area { group: clause.may_overlap.then_some(position), ..area })
                    }
                    Extent::Register(register) => self.modified.push(register),
                    Extent::Device(device) => {
                        self.modified.extend([devices[device].loads.count, devices[device].stores.count])
                    }
                }
            }
        }
        for place in self.delta.reads.iter().flatten() {
            match names.extent(terms, place, now)? {
                Extent::Memory(area) => self.readable.push(area),
                Extent::Register(_) => {
                    return Err(place.name.error("`reads` lists memory and devices, and no registers"));
                }
                Extent::Device(device) => self.modified.push(devices[device].loads.count),
            }
        }
        self.modified.extend(devices.iter().filter(|_| self.delta.reads.is_none()).map(|device| device.loads.count));
        Ok(())
    }

    fn add_env(&mut self, names: Contents, terms: &mut Terms, now: &State) -> Result<()> {
        let image = names.setting.image;
        let constant = |terms: &Terms, area: &Area| {
            let start = terms.small(area.start).filter(|_| area.list.is_none())?;
            Some(start..start.checked_add(terms.small(area.length)?)?)
        };
        let in_pre = loads(terms, self.pre_terms()).into_iter().filter_map(|(_, address)| terms.small(address));
        let in_mod = self.areas.iter().filter_map(|area| constant(terms, area));
        let spoken_of: Vec<Range<u64>> = in_pre.map(|it| it..it.saturating_add(1)).chain(in_mod).collect();
        for place in &self.delta.env {
            if image.symbols.get(&place.name.text).is_some_and(|symbol| symbol.role == Role::Code) {
                continue;
            }
            let Extent::Memory(area) = names.extent(terms, place, now)? else { continue };
            let range = constant(terms, &area).filter(|range| {
                image.initialises(range)
                    && spoken_of.iter().all(|other| other.end <= range.start || range.end <= other.start)
            });
            self.env.extend(range.map(|range| (area.name, range)));
        }
        Ok(())
    }
}
