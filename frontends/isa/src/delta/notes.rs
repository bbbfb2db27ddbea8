//! What a delta takes for granted, in words.

use itertools::Itertools;

use super::Setting;
use super::claim::{Area, Stated};
use super::goal::Goal;
use crate::finish::variable;
use crate::image::Kind;

impl Goal<'_, '_> {
    pub fn notes(&self, stated: &Stated, areas: &[Area]) -> Vec<String> {
        let (Setting { machine, image, .. }, mut notes) = (self.draft.setting, Vec::new());
        let name = |register: usize| &machine.registers[register].name;
        if let Some(convention) = machine.convention.as_ref().filter(|_| stated.routine.is_some()) {
            let (link, pointer) = (name(convention.link), name(convention.stack_pointer));
            notes.push(format!("{link} is {}-aligned and outside the program", machine.alignment));
            notes.push(format!(
                "the stack is the {} bytes below {pointer}, which is {}-aligned; it does not wrap or overlap the program",
                stated.stack_size, convention.stack_alignment
            ));
        }
        notes.extend(
            self.pointers(stated).into_iter().map(|(register, symbol)| format!("{} is {symbol}", name(register))),
        );
        let terms = &self.draft.model.terms;
        if stated
            .areas
            .iter()
            .any(|area| area.list.is_some() || terms.as_const(area.start).and(terms.as_const(area.length)).is_none())
        {
            let names = |areas: &[Area]| areas.iter().map(|area| &area.name).join(", ");
            let groups = stated.areas.chunk_by(|a, b| a.group == b.group).filter(|it| it[0].group.is_some());
            let exceptions: String = groups.map(|group| format!(", except among {}", names(group))).collect();
            notes.push(format!("{} and the code do not wrap or overlap one another{exceptions}", names(areas)));
        }
        notes.extend(stated.env.iter().map(|(name, _)| format!("{name} holds what the program puts there")));
        notes.extend(
            stated.declared.lists.iter().map(|it| format!("the nodes of {} are aligned and do not overlap", it.name)),
        );
        if !stated.declared.devices.is_empty() {
            notes.push("the devices overlap neither one another nor the memory that the claim speaks of".into());
        }
        if stated.declared.names_an_argument.get() {
            notes.push("narrow arguments are extended as the calling convention says".into());
        }
        notes.extend(machine.notes.iter().filter(|(register, _)| self.uses(*register)).map(|(_, note)| note.clone()));
        if image.is_relocated {
            notes.push(format!(
                "the files are linked from {}, without relaxation",
                machine.show_address(machine.origin)
            ));
        }
        if !self.fixed.writable_code.is_empty() {
            notes.push("the instructions that run in a writable section are those of the file".into());
        }
        let reads_memory = self.used.contains(&variable(terms, self.draft.now.memory));
        let is_initialised = |name: &&String| {
            let start = image.symbols[*name].value as u64;
            image.kind_at(start).is_some_and(Kind::is_writable)
                && image.cell(start).is_some()
                && !self.fixed.contains(start)
        };
        let free = image.labels.values().filter(|_| reads_memory).filter(is_initialised).take(4).join(", ");
        if !free.is_empty() {
            notes.push(format!("writable data ({free}) starts with any content, unless `pre` or `env` says otherwise"));
        }
        notes
    }
}
