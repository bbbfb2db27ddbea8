//! Stack slots as places: the cells of a frame that are only reached at fixed positions become variables.

use std::ops::Range;

use itertools::Itertools;
use tribunal_ir::symbolic::Linear;
use tribunal_ir::{Op, Rewriter, Sort, TermId};

use super::accesses::Access;
use super::claim::{Area, Stated};
use super::flow::{Flow, MAIN};
use super::values::{Value, Values};
use super::{Draft, loads};
use crate::image::debug::Operation;
use crate::image::merged;
use crate::machine::{Effect, tidy};
use crate::words::Words;

const MAX_SLOT_CELLS: u64 = 64;

#[derive(Default)]
pub struct Slots {
    /// In order, each with its positions in the stack.
    variables: Vec<(Range<u64>, TermId)>,
    /// The memory that they stand for.
    pub areas: Vec<Area>,
    /// For each procedure, the stack pointer that it is entered with, if that is always the same.
    pub pointers: Vec<Option<TermId>>,
}

/// The position of each cell of an access, where it is in a frame that is not exposed.
fn positions(draft: &Draft, values: &Values, access: &Access) -> Vec<Option<u64>> {
    let first = Values::offset(draft, access.value);
    let position = |cell: usize| values.position(first?.checked_add(cell as i64)?).filter(|it| !values.is_exposed(*it));
    (0..access.cells.len()).map(position).collect()
}

/// Whether the claim points into the stack, so that it needs to see that in memory.
fn is_spoken_of(draft: &mut Draft, flow: &Flow, stated: &Stated, values: &Values, pointer: TermId) -> bool {
    let terms = &draft.model.terms;
    let ties = |fact: TermId| {
        let (Op::Eq, &[a, b]) = (terms.op(fact), terms.operands(fact)) else { return false };
        terms.sort(a) == terms.sort(pointer) && Linear::difference(terms, a, b).parts.contains_key(&pointer)
    };
    let read = loads(terms, stated.post.iter().map(|fact| fact.term)).into_iter();
    let read =
        read.filter(|(load, _)| terms.operands(*load)[0] == draft.now.memory).map(|(_, address)| address).collect_vec();
    let pointers = [
        pointer,
        draft.now.registers[draft.start.registers.iter().position(|it| *it == pointer).expect("it is a register")],
    ];
    let has_any = |term, wanted: &[TermId]| terms.subterms([term]).iter().any(|part| wanted.contains(part));
    let free = stated.declared.given.iter().map(|(_, value)| *value).collect_vec();
    let ranges = terms
        .subterms(stated.post.iter().map(|fact| fact.term))
        .into_iter()
        .filter(|it| matches!(terms.op(*it), Op::ForallIn(_)));
    let facts = stated.pre_terms().chain(stated.post.iter().map(|fact| fact.term));
    if facts.filter(|fact| has_any(*fact, &free)).chain(ranges).any(|it| has_any(it, &pointers)) {
        return true;
    }
    let ends = flow
        .nodes
        .iter()
        .zip(&values.before)
        .filter(|(((procedure, _), node), _)| *procedure == MAIN && node.may_return);
    let given = [(pointer, Value { known: Some(pointer), frames: 1 })];
    stated.pre_terms().any(ties)
        || ends.filter_map(|(_, contents)| contents.as_ref()).any(|contents| {
            let found = values.evaluate(draft, contents, MAIN, read.clone(), &given);
            read.iter().any(|address| {
                found[address].frames != 0 && Values::offset(draft, found[address]).is_none_or(|it| it < 0)
            })
        })
}

impl Slots {
    pub fn find(draft: &mut Draft, flow: &Flow, stated: &Stated, values: &Values) -> Slots {
        let machine = draft.setting.machine;
        let Some(pointer) = machine.convention.as_ref().map(|it| draft.start.registers[it.stack_pointer]) else {
            return Slots::default();
        };
        let mut runs = Vec::new();
        for (node, access) in
            values.accesses.iter().enumerate().flat_map(|(node, all)| all.iter().map(move |it| (node, it)))
        {
            let cells = positions(draft, values, access).into_iter().flatten().map(|position| position..position + 1);
            runs.extend(merged(cells).into_iter().map(|run| (run, node)));
        }
        runs.sort_by_key(|(run, _)| run.start);
        let joined = runs.into_iter().coalesce(|(a, node), b| {
            if b.0.start < a.end { Ok((a.start..a.end.max(b.0.end), node)) } else { Err(((a, node), b)) }
        });
        let runs = joined.collect_vec();
        if runs.iter().any(|(run, _)| run.end - run.start > MAX_SLOT_CELLS)
            || is_spoken_of(draft, flow, stated, values, pointer)
        {
            return Slots::default();
        }
        let entered = |procedure| {
            values.pointer(draft, flow.nodes.get_index_of(&(procedure, *flow.entries_of(procedure).first()?))?)
        };
        let entered = (0..=flow.callees.len()).map(|procedure| entered(procedure).unwrap_or_default()).collect_vec();
        let mut slots = Slots {
            pointers: entered.iter().map(|value| Values::offset(draft, *value).and(value.known)).collect(),
            ..Slots::default()
        };
        for (run, node) in runs {
            let (&(procedure, address), _) = flow.nodes.get_index(node).expect("it is a node");
            let offset = run.start.wrapping_sub(values.stack_size) as i64;
            let own = Values::offset(draft, entered[procedure]).map(|top| [Operation::Frame(offset.wrapping_sub(top))]);
            let mut variables = draft.setting.image.debug.variables_at(address);
            let variable = variables.find(|(it, how)| {
                it.size == run.end - run.start && how.is_some() && *how == own.as_ref().map(|it| &it[..])
            });
            let name = format!("{}[{offset}]", variable.map_or("stack", |(variable, _)| &variable.name));
            let sort = Sort::BitVec((run.end - run.start) as u32 * machine.memory.cell_bits);
            slots.variables.push((run, draft.ghost(&name, sort)));
        }
        // One range for each stretch between exposed frames keeps the tests few.
        let spans = slots.variables.iter().map(|(run, _)| run.clone());
        let is_parted =
            |a: &Range<u64>, b: &Range<u64>| values.exposed.iter().any(|it| it.start < b.start && a.end < it.end);
        for span in spans.coalesce(|a, b| if is_parted(&a, &b) { Err((a, b)) } else { Ok(a.start..b.end) }) {
            let start = draft.model.terms.offset(pointer, span.start.wrapping_sub(values.stack_size));
            slots.areas.push(Area::new("the stack's slots", start, draft.address(span.end - span.start)));
        }
        slots
    }

    /// The variable for a cell, and the cell's offset in it.
    fn at(&self, position: u64) -> Option<(TermId, u64)> {
        let (run, variable) = self.variables.get(self.variables.partition_point(|(run, _)| run.end <= position))?;
        Some((*variable, position.checked_sub(run.start)?))
    }

    pub fn apply_to_code(&self, draft: &mut Draft, flow: &mut Flow, values: &Values) {
        for (node, accesses) in flow.nodes.values_mut().zip(&values.accesses).filter(|_| !self.areas.is_empty()) {
            let Ok(instruction) = &mut node.instruction else { continue };
            let mut rewriter = Rewriter::default();
            accesses
                .iter()
                .for_each(|access| self.redirect(draft, values, &mut instruction.effect, access, &mut rewriter));
            instruction.effect.rewrite(&mut draft.model.terms, &mut rewriter);
        }
    }

    fn redirect(
        &self,
        draft: &mut Draft,
        values: &Values,
        effect: &mut Effect,
        access: &Access,
        rewriter: &mut Rewriter,
    ) {
        let (is_fixed, positions) = (Values::offset(draft, access.value).is_some(), positions(draft, values, access));
        let (terms, memory) = (&mut draft.model.terms, draft.setting.machine.memory);
        let Some(known) = access.value.known.filter(|_| is_fixed) else {
            let hits = self.areas.iter().map(|area| access.touches(terms, area)).collect_vec();
            match terms.or(hits) {
                hits if !access.is_store && access.value.frames == 0 => effect.excluded.push(hits),
                hits => effect.limits.push((hits, "may reach a variable or a saved register in the stack".into())),
            }
            return;
        };
        effect
            .limits
            .push((terms.unequal(access.cells[0], known), "may not be at its usual place in the stack".into()));
        for (address, position) in access.cells.iter().zip(positions) {
            let Some((slot, offset)) = position.and_then(|position| self.at(position)) else { continue };
            if !access.is_store {
                rewriter.set(terms.select(draft.now.memory, *address), memory.cell_of(terms, slot, offset));
                continue;
            }
            let value = effect.stores.extract_if(.., |(cell, _)| cell == address).last().expect("it is stored").1;
            let earlier =
                effect.ghosts.extract_if(.., |(ghost, _)| *ghost == slot).last().map_or(slot, |(_, word)| word);
            let count = u64::from(terms.width(slot).expect("it is a word") / memory.cell_bits);
            let cells = (0..count)
                .map(|at| if at == offset { value } else { memory.cell_of(terms, earlier, at) })
                .collect_vec();
            effect.ghosts.push((slot, memory.join(terms, cells)));
        }
    }

    /// `procedure` is the one that the delta speaks of.
    pub fn apply_to_hints(
        &self,
        draft: &mut Draft,
        flow: &Flow,
        values: &Values,
        stated: &mut Stated,
        procedure: usize,
    ) {
        let Some(convention) = draft.setting.machine.convention.as_ref().filter(|_| !self.areas.is_empty()) else {
            return;
        };
        let given =
            [(draft.start.registers[convention.stack_pointer], Value { known: self.pointers[procedure], frames: 1 })];
        for hinted in &mut stated.loops {
            let node = (procedure..=flow.callees.len()).find_map(|it| flow.nodes.get_index_of(&(it, hinted.address)));
            let Some(contents) = node.and_then(|node| values.before[node].as_ref()) else { continue };
            let (roots, mut rewriter) = (hinted.terms_mut().map(|term| *term).collect_vec(), Rewriter::default());
            let found = values.evaluate(draft, contents, procedure, roots.clone(), &given);
            for (load, address) in loads(&draft.model.terms, roots) {
                let cell = Values::offset(draft, found[&address]).and_then(|offset| self.at(values.position(offset)?));
                let terms = &mut draft.model.terms;
                if let Some((slot, offset)) = cell.filter(|_| terms.operands(load)[0] == draft.now.memory) {
                    rewriter.set(load, draft.setting.machine.memory.cell_of(terms, slot, offset));
                }
            }
            hinted.terms_mut().for_each(|term| *term = rewriter.rewrite(&mut draft.model.terms, *term, tidy));
        }
    }
}
