//! Lowering one delta over machine code.

mod accesses;
mod arguments;
mod build;
mod claim;
mod cuts;
mod devices;
mod fixed;
mod flow;
mod goal;
mod guess;
mod hints;
mod lists;
mod location;
mod names;
mod notes;
mod passed;
mod slots;
mod targets;
mod values;

use indexmap::IndexSet;
use tribunal_ir::{Claim, Fact, Model, Op, Property, System, TermId, Terms};
use tribunal_syntax::{Diagnostic, Source};

use crate::Result;
use crate::finish::{Global, finish, split_into_cells, variable};
use crate::image::Image;
use crate::machine::{Machine, State};
use crate::spec::Spec;
use crate::words::Words;
use claim::Stated;
use fixed::Fixed;
use flow::{Flow, MAIN};
use slots::Slots;
use values::Values;

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub source: &'a Source,
    pub spec: &'a Spec,
    pub machine: &'a Machine,
    pub image: &'a Image,
    /// Whether to leave out slots and the globals for arguments.
    pub is_plain: bool,
}

/// A model in which every place of the machine has its variables, used or not.
struct Draft<'a> {
    setting: Setting<'a>,
    model: Model,
    now: State,
    start: State,
    /// Globals that stand for no place.
    ghosts: Vec<TermId>,
    /// Those for the arguments, which a trace shows first.
    arguments: Vec<Global>,
    slots: Slots,
    /// The files of the program's source that the model names, by their positions among all.
    sources: IndexSet<usize>,
}

/// Lowers the delta at this position in the file.
pub fn lower(setting: Setting, position: usize, warnings: &mut Vec<Diagnostic>) -> Result<System> {
    let Setting { source, spec, machine, image, .. } = setting;
    let delta = &spec.deltas[position];
    let files = [source.name().to_owned()].into_iter().chain(image.file.clone()).collect();
    let mut model = Model { files, ..Model::default() };
    let [now, start] = ["", "."].map(|prefix| State::declare(machine, &mut model.terms, prefix));
    let mut draft = Draft {
        setting,
        model,
        now,
        start,
        ghosts: Vec::new(),
        arguments: Vec::new(),
        slots: Slots::default(),
        sources: IndexSet::new(),
    };

    let mut stated = draft.state(delta)?;
    let mut fixed = Fixed::new(setting, &stated.env);
    let mut flow = Flow::explore(&mut draft, &fixed, &stated).map_err(|fault| delta.name.error(fault))?;
    fixed.writable_code = flow.writable_code(image);
    draft.state_hints(&mut stated, &flow, MAIN)?;
    let mut earlier = draft.earlier_deltas(position, &flow, &stated)?;
    flow.resolve_loads(&mut draft, &mut fixed);
    for stated in [&mut stated].into_iter().chain(earlier.iter_mut().map(|(_, stated)| stated)) {
        fixed.resolve_claim(&mut draft, stated);
    }
    draft.take_out_of_memory(&mut flow, &mut stated, &mut earlier);
    let unreached = stated.loops.iter().filter(|it| flow.nodes.keys().all(|(_, address)| *address != it.address));
    warnings.extend(unreached.map(|it| it.label.error("no run of this delta comes here, so the hint is not used")));

    let has_cells = draft.addresses_are_constant(&flow, &mut stated, &mut earlier);
    let code = build::add_code(&mut draft, &flow, &fixed, &stated, has_cells);
    let (mut claim, mut assumptions, notes) = goal::add_claim(&mut draft, &flow, &code, &fixed, &stated, &earlier);
    cuts::add_cut(&mut draft, &flow, &code, &fixed, &stated);
    let globals = draft.globals(&mut claim, &mut assumptions, has_cells);
    let property =
        Property { span: source.span(delta.name.extent.start), notes, ..Property::new(&delta.name.text, claim) };
    Ok(finish(draft.model, property, assumptions, &globals))
}

/// Tables, lists and logs are arrays too.
fn is_load(terms: &Terms, op: &Op, operands: &[TermId]) -> bool {
    *op == Op::Select
        && terms.as_var(operands[0]).is_some_and(|(_, var)| terms.variable(var).name.trim_start_matches('.') == "mem")
}

/// The reads of memory among these terms, each with its address, inner ones first.
fn loads(terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<(TermId, TermId)> {
    let selects = terms.subterms(roots).into_iter().filter(|it| is_load(terms, terms.op(*it), terms.operands(*it)));
    selects.map(|select| (select, terms.operands(select)[1])).collect()
}

impl<'a> Draft<'a> {
    fn address(&mut self, address: u64) -> TermId {
        self.model.terms.bits(self.setting.machine.memory.address_bits, address)
    }

    /// The earlier deltas that speak of a routine that this one calls, each with its procedure.
    fn earlier_deltas(&mut self, position: usize, flow: &Flow, own: &Stated) -> Result<Vec<(usize, Stated<'a>)>> {
        let (mut found, is_of_use) = (Vec::new(), !flow.callees.is_empty() && own.declared.devices.is_empty());
        for delta in self.setting.spec.deltas[..position].iter().filter(|_| is_of_use) {
            let Some(procedure) = self.routine(delta)?.and_then(|entry| flow.procedure_at(entry)) else { continue };
            let mut stated = self.state(delta)?;
            self.state_hints(&mut stated, flow, procedure)?;
            found.extend((!stated.has_ghosts()).then_some((procedure, stated)));
        }
        Ok(found)
    }

    /// Gives devices and stack slots variables of their own.
    fn take_out_of_memory(&mut self, flow: &mut Flow, stated: &mut Stated<'a>, earlier: &mut [(usize, Stated<'a>)]) {
        let pointer = self.setting.machine.convention.as_ref().map(|it| self.now.registers[it.stack_pointer]);
        let parts = self.model.terms.subterms(flow.effects().flat_map(|effect| effect.terms()));
        let has_frames =
            !self.setting.is_plain && stated.stack_size > 0 && pointer.is_some_and(|it| parts.contains(&it));
        if !has_frames && stated.declared.devices.is_empty() {
            return;
        }
        let values = Values::of(self, flow, stated);
        let slots = if has_frames { Slots::find(self, flow, stated, &values) } else { Slots::default() };
        devices::attach(self, flow, stated, &values);
        slots.apply_to_code(self, flow, &values);
        slots.apply_to_hints(self, flow, &values, stated, MAIN);
        earlier
            .iter_mut()
            .for_each(|(procedure, theirs)| slots.apply_to_hints(self, flow, &values, theirs, *procedure));
        self.slots = slots;
    }

    fn addresses_are_constant(
        &self,
        flow: &Flow,
        stated: &mut Stated<'a>,
        earlier: &mut [(usize, Stated<'a>)],
    ) -> bool {
        let claims = [stated].into_iter().chain(earlier.iter_mut().map(|(_, stated)| stated));
        let terms = &self.model.terms;
        let ignored = loads(terms, flow.effects().flat_map(|it| it.discarded.clone())).into_iter().map(|it| it.1);
        let code = flow.effects().flat_map(|it| it.terms()).chain(ignored);
        let loaded = loads(terms, claims.flat_map(Stated::terms_mut).map(|term| *term).chain(code));
        let loaded = loaded.into_iter().map(|(_, address)| address);
        let stored = flow.effects().flat_map(|effect| &effect.stores).map(|(address, _)| *address);
        loaded.chain(stored).all(|address| self.model.terms.as_const(address).is_some())
    }

    fn cell_name(setting: Setting, address: u64) -> String {
        let Setting { machine, image, .. } = setting;
        match machine.registers.iter().find(|it| it.storage == crate::machine::Storage::Cell(address)) {
            Some(register) => register.name.clone(),
            None if image.kind_at(address).is_some() => machine.name_of(image, address),
            None => format!("mem[{}]", machine.show_address(address)),
        }
    }

    fn globals(&mut self, claim: &mut Claim, assumptions: &mut [Fact], has_cells: bool) -> Vec<Global> {
        let (terms, setting) = (&self.model.terms, self.setting);
        let places = self.now.variables().zip(self.start.variables());
        let mut globals: Vec<Global> = places
            .map(|(now, start)| Global { now: variable(terms, now), start: Some(variable(terms, start)) })
            .collect();
        let ghosts: Vec<Global> =
            self.ghosts.iter().map(|it| Global { now: variable(terms, *it), start: None }).collect();
        if let Some(memory) = globals.pop_if(|_| has_cells) {
            let name = |terms: &Terms, index| Draft::cell_name(setting, terms.small(index).unwrap_or_default());
            globals.extend(split_into_cells(&mut self.model, claim, assumptions, memory, name));
        }
        [self.arguments.clone(), globals, ghosts].concat()
    }
}
