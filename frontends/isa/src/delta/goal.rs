//! The goal, the assumptions and the hints of a delta, and earlier deltas as contracts.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{Claim, Contract, Fact, Id, Op, Rewriter, Scope, Sort, TermId, Terms, ThreadId, VarId};

use super::arguments::arguments;
use super::build::{Code, MemoryFrame};
use super::claim::{Area, Stated, in_areas};
use super::fixed::Fixed;
use super::flow::Flow;
use super::{Draft, Setting, cuts, passed};
use crate::finish::{Global, variable};
use crate::image::merged;
use crate::words::Words;

const PASSED: &str = "the memory that the claim rests on at the start is outside the stack";
const OWN_FRAME: &str = "no pointer from the caller leads into the routine's own frame";
const MEMORY_FRAME: &str = "memory outside mod is unchanged";

pub struct Goal<'g, 'a> {
    pub draft: &'g mut Draft<'a>,
    code: &'g Code,
    pub fixed: &'g Fixed<'a>,
    written: FxHashSet<VarId>,
    /// The constant addresses that are stored to.
    cells: BTreeSet<u64>,
    /// What the rules read or write.
    pub used: FxHashSet<VarId>,
    /// Whether the code reads the stack pointer and stores.
    has_frame: bool,
}

pub fn stack(draft: &mut Draft, stated: &Stated, size: u64) -> Option<Area> {
    let convention = draft.setting.machine.convention.as_ref().filter(|_| stated.routine.is_some() && size > 0)?;
    let start = draft.model.terms.offset(draft.start.registers[convention.stack_pointer], size.wrapping_neg());
    Some(Area::new("the stack", start, draft.address(size)))
}

/// Sets the initial constraint and the hints, and gives the claim with its assumptions and notes.
pub fn add_claim<'a>(
    draft: &mut Draft<'a>,
    flow: &Flow,
    code: &Code,
    fixed: &Fixed<'a>,
    stated: &Stated,
    earlier: &[(usize, Stated)],
) -> (Claim, Vec<Fact>, Vec<String>) {
    let model = &draft.model;
    let written: FxHashSet<VarId> = model.rules.values().flat_map(|it| &it.assignments).map(|it| it.var).collect();
    let read = model.terms.reads(model.rules.values().flat_map(|rule| rule.terms())).into_iter().map(|(_, var)| var);
    let stored =
        flow.effects().flat_map(|effect| &effect.stores).filter_map(|(address, _)| model.terms.small(*address));
    let cells = stored.filter(|address| !fixed.contains(*address)).collect();
    let used: FxHashSet<VarId> = read.chain(written.iter().copied()).collect();
    let stack_pointer = draft.setting.machine.convention.as_ref().map(|it| draft.now.registers[it.stack_pointer]);
    let has_frame = (written.contains(&variable(&model.terms, draft.now.memory)) || !draft.slots.areas.is_empty())
        && stack_pointer.is_some_and(|it| used.contains(&variable(&model.terms, it)));
    let mut goal = Goal { draft, code, fixed, written, cells, used, has_frame };

    let (facts, assumptions, notes) = goal.own(stated);
    let mut lemmas = stated.lemmas.clone();
    if !earlier.is_empty() {
        let most = earlier.iter().map(|(_, it)| it.stack_size).max().unwrap_or(0);
        let (depths, counts) =
            (flow.stack_depths(goal.draft, most), earlier.iter().counts_by(|(procedure, _)| *procedure));
        for (procedure, theirs) in earlier {
            goal.add_contract(*procedure, theirs, depths[*procedure].min(theirs.stack_size), counts[procedure] > 1);
            lemmas.extend(theirs.lemmas.iter().cloned());
        }
    }
    (
        Claim::Delta { goal: facts, lemmas: lemmas.into_iter().unique_by(|lemma| lemma.span).collect() },
        assumptions,
        notes,
    )
}

impl Draft<'_> {
    pub(super) fn ghost(&mut self, name: &str, sort: Sort) -> TermId {
        let var = self.model.terms.declare(name, sort);
        self.ghosts.push(self.model.terms.var(var));
        self.model.terms.var(var)
    }
}

impl Goal<'_, '_> {
    fn own(&mut self, stated: &Stated) -> (Vec<Fact>, Vec<Fact>, Vec<String>) {
        let Setting { source, machine, image, .. } = self.draft.setting;
        let claimed = stated.pre_terms().chain(stated.post.iter().map(|fact| fact.term));
        self.used.extend(self.draft.model.terms.reads(claimed).into_iter().map(|(_, var)| var));
        let stack_pointer = machine.convention.as_ref().map(|it| it.stack_pointer);
        let needs_stack = !stated.areas.is_empty()
            || self.is_written(self.draft.now.memory)
            || stack_pointer.is_some_and(|it| self.uses(it));
        let stack = stack(self.draft, stated, if needs_stack { stated.stack_size } else { 0 });
        let areas = stated.areas.iter().cloned().chain(stack.clone()).collect_vec();

        let assumptions = self.assumptions(stated, stack.as_ref(), true);
        if let Some((frame, returned)) = self.frame(stack.as_ref()).zip(self.code.returned) {
            let condition = passed::is_clear(self.draft, stated, frame);
            cuts::add_cut_for_frame(self.draft, self.code, returned, condition);
        }
        let mut initial = self.precondition(&assumptions);
        initial.extend(self.ghosts_at_start(stated));
        let (span, mut facts) = (source.span(stated.delta.name.extent.start), Vec::new());
        if !self.code.strayed.is_empty() {
            let terms = &mut self.draft.model.terms;
            let ends = self.code.strayed.iter().map(|end| terms.at(ThreadId::new(0), *end)).collect_vec();
            let has_strayed = terms.or(ends);
            facts.push(Fact { name: "loads keep to reads".into(), span, term: terms.not(has_strayed) });
        }
        if let Some((routine, returned)) = stated.routine.zip(self.code.returned) {
            let term = self.draft.model.terms.at(ThreadId::new(0), returned);
            facts.push(Fact { name: format!("{} returns", machine.name_of(image, routine)), span, term });
        }
        facts.extend(stated.post.iter().cloned());
        let (mut frame, mut invariants) = (self.register_frame(stated), self.memory_invariants(&areas));
        frame.extend(self.device_frame(stated));
        match self.code.frame {
            MemoryFrame::Cells => frame.extend(self.cell_frame(&areas)),
            MemoryFrame::AnyAddress => {
                let address = self.draft.ghost("any address", Sort::BitVec(machine.memory.address_bits));
                frame.push((MEMORY_FRAME.into(), self.unchanged(&areas, address)));
            }
            MemoryFrame::Shadow(shadow) => {
                let terms = &mut self.draft.model.terms;
                initial.push(terms.equal(shadow, self.draft.start.memory));
                frame.push((MEMORY_FRAME.into(), terms.equal(self.draft.now.memory, shadow)));
                invariants.insert(0, terms.equal(self.draft.now.memory, shadow));
            }
        }
        facts.extend(frame.into_iter().map(|(name, term)| Fact { name, span, term }));
        self.draft.model.initial_constraint = self.draft.model.terms.and(initial);
        for procedure in 0..self.code.procedures.len() {
            self.add_hints(procedure, stated, &invariants, |_, term| term, Terms::TRUE);
        }
        let mut notes = self.notes(stated, &areas);
        notes.extend(assumptions.iter().map(|fact| fact.name.clone()).find(|name| name == PASSED));
        notes.extend((!self.draft.slots.areas.is_empty()).then(|| OWN_FRAME.into()));
        (facts, assumptions, notes)
    }

    /// No device has been accessed, and each argument that matters has a global of its name, for traces to show.
    fn ghosts_at_start(&mut self, stated: &Stated) -> Vec<TermId> {
        let (setting, zero) = (self.draft.setting, self.draft.address(0));
        let mut values = stated.counts().map(|count| (count, zero)).collect_vec();
        let routine = stated.routine.filter(|_| !setting.is_plain);
        for argument in arguments(setting, routine, &self.draft.now, &mut self.draft.model.terms) {
            let terms = &self.draft.model.terms;
            let is_taken = terms.variables().values().any(|variable| variable.name == argument.name);
            if !is_taken && terms.reads([argument.value]).iter().any(|(_, var)| self.used.contains(var)) {
                let (sort, terms) = (terms.sort(argument.value).clone(), &mut self.draft.model.terms);
                let var = terms.declare(&argument.name, sort);
                self.draft.arguments.push(Global { now: var, start: None });
                values.push((terms.var(var), argument.value));
            }
        }
        values.into_iter().map(|(ghost, value)| self.draft.model.terms.equal(ghost, value)).collect()
    }

    fn device_frame(&mut self, stated: &Stated) -> Vec<(String, TermId)> {
        let (zero, mut facts) = (self.draft.address(0), Vec::new());
        for device in &stated.declared.devices {
            for (count, verb) in [(device.loads.count, "read"), (device.stores.count, "written")] {
                if self.is_written(count) && !stated.modified.contains(&count) {
                    facts.push((
                        format!("{} is not {verb}", device.area.name),
                        self.draft.model.terms.equal(count, zero),
                    ));
                }
            }
        }
        facts
    }

    fn is_written(&self, place: TermId) -> bool {
        self.written.contains(&variable(&self.draft.model.terms, place))
    }

    pub fn uses(&self, register: usize) -> bool {
        let Draft { model, now, start, .. } = &*self.draft;
        [now, start].iter().any(|state| self.used.contains(&variable(&model.terms, state.registers[register])))
    }

    /// The stack, if the code may use it.
    fn frame<'s>(&self, stack: Option<&'s Area>) -> Option<&'s Area> {
        stack.filter(|_| self.has_frame)
    }

    fn precondition(&mut self, assumptions: &[Fact]) -> Vec<TermId> {
        assumptions.iter().map(|fact| fact.term).chain(self.fixed.stated_content(self.draft)).collect()
    }

    /// `pre`, and what `call` and `mod` add. A contract leaves out what concerns the outermost call.
    fn assumptions(&mut self, stated: &Stated, stack: Option<&Area>, is_outermost: bool) -> Vec<Fact> {
        let Setting { source, machine, image, .. } = self.draft.setting;
        let program = merged(image.regions.iter().map(|region| region.range.clone()));
        let span = source.span(stated.delta.call.as_ref().map_or(&stated.delta.name.extent, |it| &it.extent).start);
        let (name, mut assumed) = (|register: usize| &machine.registers[register].name, Vec::new());
        let mut assume = |name, term| assumed.push(Fact { name, span, term });
        if let Some(convention) = machine.convention.as_ref().filter(|_| stated.routine.is_some()) {
            if is_outermost && self.uses(convention.link) {
                let (link, name) = (self.draft.start.registers[convention.link], name(convention.link));
                assume(
                    format!("{name} is {}-aligned", machine.alignment),
                    self.draft.model.terms.is_aligned(link, machine.alignment),
                );
                for range in &program {
                    let (start, length) =
                        (self.draft.address(range.start), self.draft.address(range.end - range.start));
                    let is_inside = self.draft.model.terms.in_range(link, start, length);
                    assume(format!("{name} is outside the program"), self.draft.model.terms.not(is_inside));
                }
            }
            let (pointer, alignment) = (convention.stack_pointer, convention.stack_alignment);
            if stack.is_some() || is_outermost && self.uses(pointer) {
                let is_aligned = self.draft.model.terms.is_aligned(self.draft.start.registers[pointer], alignment);
                assume(format!("{} is {alignment}-aligned", name(pointer)), is_aligned);
            }
        }
        for (register, symbol) in self.pointers(stated) {
            let address = self.draft.address(image.symbols[symbol].value as u64);
            let holds_it = self.draft.model.terms.equal(self.draft.start.registers[register], address);
            assume(format!("{} is {symbol}", name(register)), holds_it);
        }
        if let Some(frame) = self.frame(stack) {
            let is_outside = passed::assumption(self.draft, stated, frame);
            if is_outside != Terms::TRUE {
                assume(PASSED.into(), is_outside);
            }
        }
        // Data in `env` may lie in a range of `mod`, so a store that may hit it goes to a cut.
        let constant = merged(image.regions.iter().filter(|it| !it.kind.is_writable()).map(|it| it.range.clone()));
        let devices = stated.declared.devices.iter().map(|device| &device.area);
        let areas = stated.areas.iter().map(|area| (area, &constant, "the code or read-only data"));
        let areas = areas.chain(stack.into_iter().chain(devices).map(|it| (it, &program, "the program"))).collect_vec();
        for (position, (area, avoided, what)) in areas.iter().enumerate() {
            let end = self.draft.model.terms.word(Op::BvAdd, area.start, area.length);
            assume(format!("{} does not wrap", area.name), self.draft.model.terms.word(Op::BvUle, area.start, end));
            let ranges = avoided
                .iter()
                .map(|it| Area::new(*what, self.draft.address(it.start), self.draft.address(it.end - it.start)));
            let others = areas[..position].iter().map(|(other, ..)| (*other).clone());
            for other in ranges.chain(others.filter(|other| area.is_apart_from(other))).collect_vec() {
                assume(
                    format!("{} does not overlap {}", area.name, other.name),
                    area.misses(&mut self.draft.model.terms, &other),
                );
            }
        }
        for device in &stated.declared.devices {
            let name = format!("the memory that the claim rests on at the start is not {}", device.area.name);
            assume(name, passed::assumption(self.draft, stated, &device.area));
        }
        // Constant ranges that do overlap would make the claim hold of nothing.
        assumed.retain(|assumption| assumption.term != Terms::FALSE);
        [stated.pre.clone(), assumed].concat()
    }

    fn register_frame(&mut self, stated: &Stated) -> Vec<(String, TermId)> {
        let Draft { now, start, setting, .. } = &*self.draft;
        let places = now.variables().zip(start.variables()).take(1 + setting.machine.registers.len());
        let kept = places.filter(|(now, _)| self.is_written(*now) && !stated.modified.contains(now));
        let kept = kept.filter(|(place, _)| stated.routine.is_none() || *place != now.pc).collect_vec();
        let terms = &mut self.draft.model.terms;
        let fact = |(now, start)| {
            (format!("{} is unchanged", terms.variable(variable(terms, now)).name), terms.equal(now, start))
        };
        kept.into_iter().map(fact).collect()
    }

    fn unchanged(&mut self, areas: &[Area], address: TermId) -> TermId {
        let terms = &mut self.draft.model.terms;
        let [now, start] = [self.draft.now.memory, self.draft.start.memory].map(|array| terms.select(array, address));
        let either = [in_areas(terms, areas, address), terms.equal(now, start)];
        terms.or(either)
    }

    fn cell_frame(&mut self, areas: &[Area]) -> Vec<(String, TermId)> {
        let facts = self.cells.clone().into_iter().map(|cell| {
            let address = self.draft.address(cell);
            (format!("{} is unchanged", Draft::cell_name(self.draft.setting, cell)), self.unchanged(areas, address))
        });
        facts.filter(|(_, term)| *term != Terms::TRUE).collect()
    }

    /// The memory frame in the form that a prover can use at any address.
    fn memory_invariants(&mut self, areas: &[Area]) -> Vec<TermId> {
        if let MemoryFrame::Cells = self.code.frame {
            return self.cell_frame(areas).into_iter().map(|(_, term)| term).collect();
        }
        let terms = &mut self.draft.model.terms;
        let var = terms.declare("address", terms.sort(self.draft.now.pc).clone());
        let address = terms.var(var);
        let body = self.unchanged(areas, address);
        vec![self.draft.model.terms.apply(Op::Forall(var), &[body])]
    }

    fn add_hints(
        &mut self,
        procedure: usize,
        stated: &Stated,
        frame: &[TermId],
        mut adapt: impl FnMut(&mut Terms, TermId) -> TermId,
        premise: TermId,
    ) {
        let model = &mut self.draft.model;
        for stated in &stated.loops {
            let Some(location) = self.code.locations.get(&(procedure, stated.address)) else { continue };
            let hints = &mut model.locations[*location].hints;
            for invariant in stated.hints.invariants.iter().chain(frame) {
                let invariant = adapt(&mut model.terms, *invariant);
                hints.invariants.push(model.terms.implies(premise, invariant));
            }
            hints.measure = hints.measure.or(stated.hints.measure.map(|measure| adapt(&mut model.terms, measure)));
        }
    }

    /// With `has_rivals`, other deltas speak of this routine too, and its invariants hold only under its `pre`.
    fn add_contract(&mut self, procedure: usize, stated: &Stated, depth: u64, has_rivals: bool) {
        let stack = stack(self.draft, stated, depth);
        let areas = stated.areas.iter().cloned().chain(stack.clone()).collect_vec();
        let assumptions = self.assumptions(stated, stack.as_ref(), false);
        let (mut requires, memory) = (self.precondition(&assumptions), self.memory_invariants(&areas));
        let mut ensures = stated.post.iter().map(|fact| fact.term).collect_vec();
        ensures.extend(self.register_frame(stated).into_iter().map(|(_, term)| term).chain(memory.iter().copied()));

        let counts = self.is_written(self.draft.now.pc);
        let Draft { model, now, start, setting, slots, .. } = &mut *self.draft;
        let convention = setting.machine.convention.as_ref().expect("it has a `call`");
        let (terms, link) = (&mut model.terms, convention.link);
        let at_entry = |terms: &mut Terms, place| terms.read(Scope::Entry, variable(terms, place));
        let entries = start.variables().zip(now.variables()).map(|(start, now)| (start, at_entry(terms, now)));
        let (mut rewriter, back) = (Rewriter::from_iter(entries), at_entry(terms, self.code.link));
        requires.push(terms.equal(start.registers[link], back));
        ensures.extend(counts.then(|| terms.equal(now.pc, back)));
        let [requires, pre] = [requires, stated.pre_terms().collect()].map(|conjuncts| {
            let all = terms.and(conjuncts);
            rewriter.substitute(terms, all)
        });
        let mut requires = vec![requires];
        if let Some(Some(pointer)) = slots.pointers.get(procedure).filter(|_| !slots.areas.is_empty()) {
            let [entered, first] =
                [&*now, &*start].map(|state| at_entry(terms, state.registers[convention.stack_pointer]));
            let mut outermost = Rewriter::from_iter([(start.registers[convention.stack_pointer], first)]);
            let pointer = outermost.substitute(terms, *pointer);
            requires.extend((depth > 0).then(|| terms.equal(entered, pointer)));
            for (area, held) in stated.areas.iter().cartesian_product(&slots.areas) {
                let [start, length] = [area.start, area.length].map(|bound| rewriter.substitute(terms, bound));
                let held = Area { start: outermost.substitute(terms, held.start), ..held.clone() };
                requires.push(Area::new("", start, length).misses(terms, &held));
            }
        }
        let requires = if let [only] = requires[..] { only } else { terms.and(requires) };
        let ensures = ensures.into_iter().map(|term| rewriter.substitute(terms, term)).collect();
        let contract = Contract { name: stated.delta.name.text.clone(), requires, ensures };
        model.procedures[self.code.procedures[procedure]].contracts.push(contract);
        let premise = if has_rivals { pre } else { Terms::TRUE };
        self.add_hints(procedure, stated, &memory, |terms, term| rewriter.substitute(terms, term), premise);
    }
}

impl<'a> Goal<'_, 'a> {
    /// The registers that a routine may take to hold the address of a symbol, and does read.
    pub fn pointers(&self, stated: &Stated) -> Vec<(usize, &'a String)> {
        let Setting { machine, image, .. } = self.draft.setting;
        let pointers = machine.pointers.iter().map(|(register, name)| (*register, name));
        pointers
            .filter(|(it, name)| stated.routine.is_some() && self.uses(*it) && image.symbols.contains_key(*name))
            .collect()
    }
}
