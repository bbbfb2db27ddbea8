//! Device registers. Each has a log of its loads and one of its stores. The values of the loads are there from the
//! start, so a load gives any value, the machine stays deterministic, and `pre` can say how the device behaves.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::symbolic::{Linear, substitute};
use tribunal_ir::{Op, Rewriter, Sort, TermId, Terms};

use super::accesses::{Access, Accesses};
use super::claim::{Area, Stated};
use super::flow::Flow;
use super::names::Declared;
use super::values::Values;
use super::{Draft, loads};
use crate::Result;
use crate::machine::Effect;
use crate::spec::Delta;
use crate::words::Words;

pub struct Device {
    pub area: Area,
    cells: u64,
    pub loads: Log,
    pub stores: Log,
}

#[derive(Clone, Copy)]
pub struct Log {
    pub count: TermId,
    values: TermId,
    /// For each entry, how many accesses to any device came before it.
    times: TermId,
}

impl Device {
    pub fn member(&self, name: &str, has_run: bool) -> Option<TermId> {
        match name {
            "loaded" => Some(self.loads.values),
            _ if !has_run => None,
            "loads" => Some(self.loads.count),
            "loaded_at" => Some(self.loads.times),
            "stores" => Some(self.stores.count),
            "stored" => Some(self.stores.values),
            "stored_at" => Some(self.stores.times),
            _ => None,
        }
    }
}

impl Stated<'_> {
    pub fn counts(&self) -> impl Iterator<Item = TermId> {
        self.declared.devices.iter().flat_map(|device| [device.loads.count, device.stores.count])
    }
}

impl Draft<'_> {
    pub(super) fn declare_devices(
        &mut self,
        delta: &Delta,
        declared: &mut Declared,
        routine: Option<u64>,
    ) -> Result<()> {
        let memory = self.setting.machine.memory;
        for device in self.setting.spec.devices.iter().chain(&delta.devices) {
            let (name, place) = (&device.name, &device.place);
            let address = place
                .address
                .as_ref()
                .ok_or_else(|| place.name.error("a device is a place such as `mem32[ADDRESS]`"))?;
            let (names, terms, _) = self.names(declared, routine);
            let clauses = names.clauses();
            let mut elaborator = clauses.elaborator(terms);
            let (start, length) = elaborator.range(place, address, memory)?;
            let (cells, area) = (elaborator.cells(length, place)?, Area::new(&name.text, start, length));
            let stack_pointer =
                names.setting.machine.convention.as_ref().map(|it| names.start.0.registers[it.stack_pointer]);
            if stack_pointer.is_some_and(|it| Linear::of(terms, &[(start, 1.into())]).parts.contains_key(&it)) {
                return Err(name.error("a device cannot lie in the stack"));
            }
            let overlaps = |terms: &mut Terms, other: &Area| {
                let misses = area.misses(terms, other);
                substitute(terms, misses, []) == Terms::FALSE
            };
            if let Some(other) =
                declared.devices.iter().find(|it| it.area.name == name.text || overlaps(terms, &it.area))
            {
                return Err(name.error(format!("the device `{}` has this name or this address", other.area.name)));
            }
            let (word, value) = (Sort::BitVec(memory.address_bits), Sort::BitVec(cells as u32 * memory.cell_bits));
            let [loads, stores] =
                [["loads", "loaded", "loaded_at"], ["stores", "stored", "stored_at"]].map(|members| {
                    let [count, values, times] = members.map(|member| format!("{}.{member}", name.text));
                    Log {
                        count: self.ghost(&count, word.clone()),
                        values: self.ghost(&values, Sort::array(word.clone(), value.clone())),
                        times: self.ghost(&times, Sort::array(word.clone(), word.clone())),
                    }
                });
            declared.devices.push(Device { area, cells, loads, stores });
        }
        Ok(())
    }

    pub(super) fn refuse_devices_as_memory(&mut self, stated: &Stated) -> Result<()> {
        let (terms, facts) = (&mut self.model.terms, stated.pre.iter().chain(&stated.post));
        for ((_, address), device) in
            loads(terms, facts.map(|fact| fact.term)).into_iter().cartesian_product(&stated.declared.devices)
        {
            let is_inside = device.area.contains(terms, address);
            if substitute(terms, is_inside, []) == Terms::TRUE {
                let name = &device.area.name;
                return Err(stated.delta.name.error(format!(
                    "this reads the device `{name}` as memory; use `{name}.loaded` or `{name}.stored`"
                )));
            }
        }
        Ok(())
    }
}

struct Logger<'l, 'a> {
    draft: &'l mut Draft<'a>,
    stated: &'l Stated<'a>,
    /// The parts of the claim. An array that is not among them need not be kept.
    read: FxHashSet<TermId>,
}

/// Sends the accesses that are seen to be a device's to its logs. Any other that may touch one is not modelled.
pub fn attach<'a>(draft: &mut Draft<'a>, flow: &mut Flow, stated: &mut Stated<'a>, values: &Values) {
    let roots = stated.terms_mut().map(|term| *term).collect_vec();
    let mut logger = Logger { read: draft.model.terms.subterms(roots).into_iter().collect(), draft, stated };
    for (index, node) in flow.nodes.values_mut().enumerate() {
        let Ok(instruction) = &mut node.instruction else { continue };
        logger.attach(&mut instruction.effect, &values.accesses[index]);
    }
}

impl Logger<'_, '_> {
    fn attach(&mut self, effect: &mut Effect, accesses: &Accesses) {
        let (devices, mut rewriter) = (&self.stated.declared.devices, Rewriter::default());
        for access in accesses {
            let terms = &mut self.draft.model.terms;
            let is_it = |device: &&Device| {
                let gap = access.value.known.map(|known| Linear::difference(terms, known, device.area.start));
                gap.is_some_and(|gap| gap.as_constant().is_some_and(|it| it.is_zero()))
                    && access.cells.len() as u64 == device.cells
            };
            if let Some(device) = devices.iter().find(is_it).filter(|_| accesses.len() == 1 && access.is_certain) {
                let differs = terms.unequal(access.cells[0], device.area.start);
                effect.limits.push((differs, format!("may miss the device `{}`", device.area.name)));
                self.log(effect, access, device, &mut rewriter);
                continue;
            }
            for device in devices {
                let reason =
                    format!("may touch the device `{}`, but is not seen to load or store just that", device.area.name);
                effect.limits.push((access.touches(terms, &device.area), reason));
            }
        }
        effect.rewrite(&mut self.draft.model.terms, &mut rewriter);
    }

    fn log(&mut self, effect: &mut Effect, access: &Access, device: &Device, rewriter: &mut Rewriter) {
        let (terms, memory) = (&mut self.draft.model.terms, self.draft.setting.machine.memory);
        let log = if access.is_store { device.stores } else { device.loads };
        let time = self.stated.counts().reduce(|sum, count| terms.word(Op::BvAdd, sum, count));
        let matters = !self.stated.modified.contains(&log.count)
            || [log.count, log.values].iter().any(|it| self.read.contains(it));
        let has_times = self
            .stated
            .declared
            .devices
            .iter()
            .any(|it| [it.loads, it.stores].iter().any(|log| self.read.contains(&log.times)));
        for count in time.filter(|_| has_times).into_iter().chain(matters.then_some(log.count)) {
            let most = terms.bits(memory.address_bits, -1);
            effect.limits.push((terms.equal(count, most), "may be one more access than a word can count".into()));
        }
        let mut entries = Vec::from_iter(time.map(|time| (log.times, time)));
        if access.is_store {
            let stores = std::mem::take(&mut effect.stores);
            let cells = access.cells.iter().filter_map(|cell| stores.iter().rfind(|(address, _)| address == cell));
            entries.push((log.values, memory.join(terms, cells.map(|(_, value)| *value))));
        } else {
            let word = terms.select(log.values, log.count);
            for (offset, address) in (0..).zip(&access.cells) {
                rewriter.set(terms.select(self.draft.now.memory, *address), memory.cell_of(terms, word, offset));
            }
        }
        let entries = entries.into_iter().filter(|(array, _)| self.read.contains(array));
        effect.ghosts.extend(entries.map(|(array, value)| (array, terms.store(array, log.count, value))));
        effect.ghosts.push((log.count, terms.offset(log.count, 1)));
    }
}
