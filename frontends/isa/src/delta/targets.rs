//! Where a computed jump is likely to go.

use std::collections::BTreeSet;

use tribunal_ir::{Op, TermId, Terms};

use super::claim::Stated;
use super::flow::{Instruction, cases};
use super::guess::Guess;
use super::{Draft, Setting};
use crate::image::{Content, Kind};
use crate::machine::{State, ones};
use crate::words::Words;

const MAX_TARGETS: usize = 1024;
/// How far a jump into code is followed where no symbol says where the routine ends.
const UNSIZED_REACH: u64 = 1024;

pub struct Jump<'a> {
    pub address: u64,
    pub instruction: &'a Instruction,
    pub guess: Guess,
    /// Its procedure has somewhere to return to.
    pub has_link: bool,
}

#[derive(Default)]
pub struct Likely {
    pub targets: Vec<u64>,
    pub may_return: bool,
    /// The targets are whichever addresses are taken.
    pub is_open: bool,
}

/// The constants in these terms that are addresses of instructions.
pub fn mentioned(draft: &Draft, roots: impl IntoIterator<Item = TermId>) -> Vec<u64> {
    let (Setting { machine, image, .. }, terms) = (draft.setting, &draft.model.terms);
    let words = terms.subterms(roots).into_iter().filter(|it| terms.width(*it) == Some(machine.memory.address_bits));
    words.filter_map(|word| terms.small(word)).filter(|address| machine.is_entry(image, *address)).collect()
}

/// The address in a conjunct `.pc == address`.
pub fn start(draft: &Draft, stated: &Stated) -> Option<u64> {
    let (terms, pc) = (&draft.model.terms, draft.start.pc);
    stated.pre_terms().flat_map(|pre| terms.conjuncts(pre)).find_map(|term| {
        match (terms.op(term), terms.operands(term)) {
            (Op::Eq, &[a, b]) if a == pc || b == pc => terms.small(a).or(terms.small(b)),
            _ => None,
        }
    })
}

/// The addresses of instructions that the program's data holds.
pub fn in_data(setting: Setting) -> impl Iterator<Item = u64> {
    let (Setting { machine, image, .. }, cells) = (setting, setting.machine.memory.pointer_cells());
    let data =
        image.regions.iter().filter(|region| region.kind != Kind::Code && matches!(region.content, Content::Cells(_)));
    let places =
        data.flat_map(move |it| (it.range.start.next_multiple_of(cells)..it.range.end).step_by(cells as usize));
    places.filter_map(move |at| image.word(machine.memory, at, cells)).filter(move |it| machine.is_entry(image, *it))
}

impl Jump<'_> {
    pub fn likely_targets(&self, draft: &Draft, taken: &BTreeSet<u64>) -> Likely {
        let (setting, terms) = (draft.setting, &draft.model.terms);
        let link = setting.machine.convention.as_ref().map(|it| it.link);
        let link = link.filter(|_| self.has_link && !self.instruction.links);
        let reads_link =
            link.is_some_and(|it| terms.subterms([self.instruction.effect.next]).contains(&draft.now.registers[it]));
        let targets = match self.guess {
            Guess::Constant(target) => terms.small(target).into_iter().collect(),
            Guess::Offset(register, 0) if Some(register) == link => {
                return Likely { may_return: true, ..Likely::default() };
            }
            Guess::Loaded(table) => self.table(setting, table, 0),
            Guess::Near(anchor) => Some(self.table(setting, anchor, anchor))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| code_from(setting, anchor)),
            _ => Vec::new(),
        };
        if !targets.is_empty() || reads_link {
            return Likely { targets, may_return: reads_link, is_open: false };
        }
        let targets = taken.iter().copied().filter(|target| self.is_plausible(setting, *target)).take(MAX_TARGETS);
        Likely { targets: targets.collect(), may_return: link.is_some(), is_open: true }
    }

    /// A jump stays in its routine, or goes to a label.
    fn is_plausible(&self, setting: Setting, target: u64) -> bool {
        let Setting { machine, image, .. } = setting;
        let is_inside = !self.instruction.links && image.extent_at(self.address).is_none_or(|it| it.contains(&target));
        machine.is_entry(image, target) && (is_inside || image.labels.contains_key(&target))
    }

    /// The entries of a jump table, to each of which `base` is added. Only one with a size may have holes.
    /// On a machine of 64 bits, they may have half of that.
    fn table(&self, setting: Setting, start: u64, base: u64) -> Vec<u64> {
        let memory = setting.machine.memory;
        let short = (memory.address_bits == 64 && memory.pointer_cells() > 1)
            .then(|| self.entries(setting, [start, base], memory.pointer_cells() / 2));
        [self.entries(setting, [start, base], memory.pointer_cells()), short.unwrap_or_default()].concat()
    }

    fn entries(&self, setting: Setting, [start, base]: [u64; 2], cells: u64) -> Vec<u64> {
        let Setting { machine, image, .. } = setting;
        let spare = 64u32.saturating_sub(cells as u32 * machine.memory.cell_bits);
        let sized_end =
            image.extent_at(start).filter(|_| image.kind_at(start) != Some(Kind::Code)).map_or(0, |it| it.end);
        let entries = (0..MAX_TARGETS as u64).map_while(|index| {
            let at = image.kind_at(start).and(Some(start + index * cells))?;
            let entry = (image.word(machine.memory, at, cells)? as i64) << spare >> spare;
            let target = base.wrapping_add_signed(entry) & ones(machine.memory.address_bits);
            let target = Some(target).filter(|target| self.is_plausible(setting, *target));
            (target.is_some() || at < sized_end).then_some(target)
        });
        entries.flatten().collect()
    }
}

/// The instructions from an address on, up to the end of the routine or to a part of it that is plainly another's.
fn code_from(setting: Setting, start: u64) -> Vec<u64> {
    let Setting { machine, image, is_plain, .. } = setting;
    let routine = image.extent_at(start).unwrap_or(start..start.saturating_add(UNSIZED_REACH));
    let from = |first| {
        let next =
            |at: &u64| Some(at + machine.decode(image, *at).ok().flatten().map_or(machine.alignment, |it| it.cells));
        let addresses = std::iter::successors(Some(first), next);
        addresses.take_while(|at| *at < routine.end && machine.is_entry(image, *at)).take(MAX_TARGETS)
    };
    let decode = |address| machine.decode(image, address).ok().flatten();
    let named = BTreeSet::from_iter(
        from(routine.start).filter_map(decode).flat_map(|it| it.operands).map(|(_, value)| value as u64),
    );
    let mut terms = Terms::default();
    let state = State::declare(machine, &mut terms, "");
    let mut targets: Vec<u64> = Vec::new();
    for address in from(start) {
        let before = targets.last().and_then(|last| machine.effect(&decode(*last)?, &mut terms, &state).ok());
        if !is_plain
            && named.contains(&address)
            && before.is_some_and(|effect| cases(&mut terms, effect.next).is_none())
        {
            break;
        }
        targets.push(address);
    }
    targets
}
