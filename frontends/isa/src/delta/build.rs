//! Locations and rules for the reachable code.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{
    Action, Assignment, CallSite, LocationId, LocationKind, Mover, Op, ProcedureId, Rule, Span, TermId, Terms, Thread,
};

use super::claim::{Stated, in_areas};
use super::fixed::Fixed;
use super::flow::{Flow, Instruction, MAIN, Node, cases};
use super::{Draft, Setting, goal, is_load};
use crate::evaluated::wherever;
use crate::finish::assign;
use crate::machine::{Effect, ones};
use crate::words::Words;

/// Where the code lies in the model.
pub struct Code {
    pub procedures: Vec<ProcedureId>,
    pub locations: FxHashMap<(usize, u64), LocationId>,
    /// Where a call ends.
    pub returned: Option<LocationId>,
    /// Where a load outside `reads` leads.
    pub strayed: Vec<LocationId>,
    /// The parameter of every callee.
    pub link: TermId,
    pub frame: MemoryFrame,
}

/// How the goal says that memory outside `mod` is unchanged.
#[derive(Clone, Copy)]
pub enum MemoryFrame {
    /// Of each cell that is written. Every address in the model is a constant, or none is written.
    Cells,
    AnyAddress,
    /// By equality with this array, which takes only the stores that are allowed.
    Shadow(TermId),
}

struct Builder<'b, 'a> {
    draft: &'b mut Draft<'a>,
    flow: &'b Flow,
    fixed: &'b Fixed<'a>,
    stated: &'b Stated<'a>,
    code: Code,
    /// The procedures in which some instruction writes the link register.
    relinking: FxHashSet<usize>,
}

/// One instruction in one procedure, with what all its rules share.
struct Step {
    procedure: usize,
    at: LocationId,
    label: String,
    span: Span,
    guard: TermId,
    assignments: Vec<Assignment>,
}

pub fn add_code<'a>(
    draft: &mut Draft<'a>,
    flow: &Flow,
    fixed: &Fixed<'a>,
    stated: &Stated<'a>,
    has_cells: bool,
) -> Code {
    let machine = draft.setting.machine;
    let frame = match stated.routine {
        _ if has_cells || flow.effects().all(|effect| effect.stores.is_empty()) => MemoryFrame::Cells,
        Some(_) => MemoryFrame::AnyAddress,
        None => MemoryFrame::Shadow(draft.ghost("mem allowed", machine.memory.sort())),
    };
    let terms = &mut draft.model.terms;
    let link = terms.declare("link", terms.sort(draft.now.pc).clone());
    let code = Code {
        procedures: Vec::new(),
        locations: FxHashMap::default(),
        returned: None,
        strayed: Vec::new(),
        link: terms.local(link),
        frame,
    };
    let link_register = machine.convention.as_ref().map(|it| it.link);
    let relinks =
        |node: &Node| node.instruction.iter().flat_map(|it| &it.effect.writes).any(|it| Some(it.0) == link_register);
    let relinking = flow.nodes.iter().filter(|(_, node)| relinks(node)).map(|((procedure, _), _)| *procedure).collect();
    let mut builder = Builder { draft, flow, fixed, stated, code, relinking };
    builder.add_locations();
    for (&(procedure, address), node) in &flow.nodes {
        builder.add_node(procedure, address, node);
    }
    builder.code
}

impl Builder<'_, '_> {
    fn name_and_span(&mut self, address: u64) -> (String, Span) {
        let Setting { machine, image, .. } = self.draft.setting;
        if let Some((file, line)) = image.debug.line_at(address) {
            let (position, is_new) = self.draft.sources.insert_full(file);
            self.draft.model.files.extend(is_new.then(|| image.debug.files[file].clone()));
            return (machine.name_of(image, address), Span { file: position as u32 + 1, line, column: 1 });
        }
        let span = image.statements.get(&address).map(|(span, _)| Span { file: image.file.is_some().into(), ..*span });
        (machine.name_of(image, address), span.unwrap_or_default())
    }

    fn add_locations(&mut self) {
        let start = self.stated.routine.or_else(|| super::targets::start(self.draft, self.stated));
        for (procedure, entry) in [start].into_iter().chain(self.flow.callees.iter().copied().map(Some)).enumerate() {
            let (name, span) = entry.map_or(("start".to_owned(), Span::default()), |entry| self.name_and_span(entry));
            let model = &mut self.draft.model;
            let id = model.add_procedure(&name, &name, span);
            if procedure != MAIN {
                model.procedures[id].locals = vec![crate::finish::variable(&model.terms, self.code.link)];
                model.procedures[id].parameter_count = 1;
            }
            self.code.procedures.push(id);
            self.code.locations.extend(entry.map(|entry| ((procedure, entry), model.procedures[id].entry)));
        }
        self.draft.model.threads.push(Thread { name: "cpu".into(), procedure: self.code.procedures[MAIN] });
        let mut keys: Vec<_> = self.flow.nodes.keys().filter(|key| !self.code.locations.contains_key(key)).collect();
        keys.sort();
        for &(procedure, address) in keys {
            let (name, span) = self.name_and_span(address);
            let location = self.location(procedure, &name, span, LocationKind::Normal);
            self.code.locations.insert((procedure, address), location);
        }
        if self.stated.routine.is_some() {
            self.code.returned = Some(self.location(MAIN, "returned", Span::default(), LocationKind::End));
        } else if start.is_none() {
            self.add_start();
        }
    }

    /// Goes to whichever address `pre` allows.
    fn add_start(&mut self) {
        let at = self.draft.model.procedures[self.code.procedures[MAIN]].entry;
        let (label, span) = ("start".to_owned(), Span::default());
        let step = Step { procedure: MAIN, at, label, span, guard: Terms::TRUE, assignments: Vec::new() };
        let mut others = Vec::new();
        for &entry in &self.flow.entries {
            let address = self.draft.address(entry);
            let is_here = self.draft.model.terms.equal(self.draft.now.pc, address);
            self.rule(&step, is_here, Action::Goto(self.code.locations[&(MAIN, entry)]), None);
            others.push(self.draft.model.terms.not(is_here));
        }
        let is_elsewhere = self.draft.model.terms.and(others);
        self.cut(&step, is_elsewhere, "the run may start at an address that `pre` does not name".into());
    }

    fn location(&mut self, procedure: usize, name: &str, span: Span, kind: LocationKind) -> LocationId {
        let location = self.draft.model.add_location(self.code.procedures[procedure], name, span);
        self.draft.model.locations[location].kind = kind;
        location
    }

    /// Takes the step where `condition` holds as well, with `pc` as the new program counter.
    fn rule(&mut self, step: &Step, condition: TermId, action: Action, pc: Option<TermId>) {
        let (terms, now) = (&mut self.draft.model.terms, &self.draft.now);
        let mut rule = Rule::new(&step.label, step.span, vec![Mover { at: step.at, action }]);
        rule.guard = terms.and([step.guard, condition]);
        rule.assignments.clone_from(&step.assignments);
        rule.assignments.extend(pc.filter(|_| self.stated.routine.is_none()).map(|pc| assign(terms, now.pc, pc)));
        if rule.guard != Terms::FALSE {
            self.draft.model.rules.push(rule);
        }
    }

    /// Changes nothing on the way, so that a cut is never the first state to meet the goal.
    fn cut(&mut self, step: &Step, condition: TermId, reason: String) {
        if self.draft.model.terms.and([step.guard, condition]) != Terms::FALSE {
            let cut = self.location(step.procedure, "not modelled", step.span, LocationKind::Cut(reason));
            self.rule(
                &Step { label: step.label.clone(), assignments: Vec::new(), ..*step },
                condition,
                Action::Goto(cut),
                None,
            );
        }
    }

    /// Sends the step to a cut where `condition` holds, and lets it go on elsewhere.
    fn exclude(&mut self, step: &mut Step, condition: TermId, reason: String) {
        self.cut(step, condition, reason);
        let terms = &mut self.draft.model.terms;
        let negated = terms.not(condition);
        step.guard = terms.and([step.guard, negated]);
    }

    fn add_node(&mut self, procedure: usize, address: u64, node: &Node) {
        let ((name, span), at) = (self.name_and_span(address), self.code.locations[&(procedure, address)]);
        let mut step = Step { procedure, at, label: name, span, guard: Terms::TRUE, assignments: Vec::new() };
        let instruction = match &node.instruction {
            Ok(instruction) => instruction,
            Err(reason) => return self.cut(&step, Terms::TRUE, reason.clone()),
        };
        let (Instruction { text, effect, .. }, terms) = (instruction, &mut self.draft.model.terms);
        step.label = if self.draft.setting.image.statements.contains_key(&address) && span.line > 0 {
            text.clone()
        } else {
            format!("{}: {text}", step.label)
        };
        let hits: Vec<TermId> = effect.stores.iter().map(|(address, _)| self.fixed.holds(terms, *address)).collect();
        let (hits, is_unmodelled) = (terms.or(hits), terms.not(effect.is_modelled));
        let subject = format!("`{text}` at {}", self.draft.describe(address));
        self.exclude(&mut step, is_unmodelled, format!("{subject} may have operands for which it is not modelled"));
        self.exclude(&mut step, hits, format!("{subject} may store into the code or read-only data"));
        effect
            .limits
            .iter()
            .for_each(|(is_passed, what)| self.exclude(&mut step, *is_passed, format!("{subject} {what}")));
        self.keep_to_reads(&mut step, effect);
        step.assignments = self.assignments(effect);
        if effect.halts {
            let halted = self.location(procedure, "halted", span, LocationKind::End);
            return self.rule(&step, Terms::TRUE, Action::Goto(halted), Some(effect.next));
        }
        match cases(&mut self.draft.model.terms, effect.next) {
            Some(cases) => cases.into_iter().for_each(|(guard, target)| self.go(&step, guard, instruction, target)),
            None => self.computed_jump(
                step,
                instruction,
                node,
                format!("{subject} may jump to an address that is not known"),
            ),
        }
    }

    /// A load that `reads` does not allow ends the run short of its goal.
    fn keep_to_reads(&mut self, step: &mut Step, effect: &Effect) {
        if self.stated.delta.reads.is_none() {
            return;
        }
        let stack = goal::stack(self.draft, self.stated, self.stated.stack_size);
        let (terms, Stated { areas, readable, .. }) = (&mut self.draft.model.terms, self.stated);
        let strays = wherever(terms, &effect.terms_with_discarded(), |terms, op, operands| {
            let address = *operands.get(1).filter(|_| is_load(terms, op, operands))?;
            let ways = [
                in_areas(terms, readable.iter().chain(areas).chain(&stack), address),
                self.fixed.holds(terms, address),
            ];
            let is_allowed = terms.or(ways);
            Some(terms.not(is_allowed))
        });
        let keeps = terms.not(strays);
        if strays != Terms::FALSE {
            let stopped = self.location(step.procedure, "a load outside `reads`", step.span, LocationKind::End);
            self.code.strayed.push(stopped);
            self.rule(step, strays, Action::Goto(stopped), None);
            step.guard = self.draft.model.terms.and([step.guard, keeps]);
        }
    }

    fn assignments(&mut self, effect: &Effect) -> Vec<Assignment> {
        let (terms, now) = (&mut self.draft.model.terms, &self.draft.now);
        let mut assignments: Vec<_> =
            effect.writes.iter().map(|(it, value)| assign(terms, now.registers[*it], *value)).collect();
        assignments.extend(effect.ghosts.iter().map(|(ghost, value)| assign(terms, *ghost, *value)));
        if effect.stores.is_empty() {
            return assignments;
        }
        let memory =
            effect.stores.iter().fold(now.memory, |array, (address, value)| terms.store(array, *address, *value));
        assignments.push(assign(terms, now.memory, memory));
        if let MemoryFrame::Shadow(shadow) = self.code.frame {
            let updated = effect.stores.iter().fold(shadow, |array, (address, value)| {
                let (is_allowed, old) = (in_areas(terms, &self.stated.areas, *address), terms.select(shadow, *address));
                let value = terms.ite(is_allowed, *value, old);
                terms.store(array, *address, value)
            });
            assignments.push(assign(terms, shadow, updated));
        }
        assignments
    }

    fn go(&mut self, step: &Step, guard: TermId, instruction: &Instruction, target: u64) {
        let action = match self.flow.procedure_at(target).filter(|_| instruction.calls(target)) {
            Some(callee) => {
                let (callee, resume) =
                    (self.code.procedures[callee], self.code.locations[&(step.procedure, instruction.follower)]);
                let name = format!("calling {}", self.draft.model.procedures[callee].name);
                let site = CallSite { callee, receivers: Vec::new(), resume, handler: None };
                let site = self.location(step.procedure, &name, step.span, LocationKind::Waiting(site));
                Action::Call { site, arguments: vec![self.draft.address(instruction.follower)] }
            }
            None => Action::Goto(self.code.locations[&(step.procedure, target)]),
        };
        let pc = self.draft.address(target);
        self.rule(step, guard, action, Some(pc));
    }

    fn computed_jump(&mut self, mut step: Step, instruction: &Instruction, node: &Node, reason: String) {
        let next = instruction.effect.next;
        if node.may_return {
            let (returns, action) = self.way_back(step.procedure, next);
            self.rule(&step, returns, action, Some(next));
            let terms = &mut self.draft.model.terms;
            let stays = terms.not(returns);
            step.guard = terms.and([step.guard, stays]);
        }
        let mut others = vec![step.guard];
        for &target in &node.targets {
            let address = self.draft.address(target);
            let is_target = self.draft.model.terms.equal(next, address);
            self.go(&step, is_target, instruction, target);
            others.push(self.draft.model.terms.not(is_target));
        }
        step.guard = self.draft.model.terms.and(others);
        // Without `call`, arriving at an unknown address may be just what the delta asks for.
        if self.stated.routine.is_none() && step.guard != Terms::FALSE {
            let elsewhere = self.location(step.procedure, "elsewhere", step.span, LocationKind::Normal);
            self.rule(&step, Terms::TRUE, Action::Goto(elsewhere), Some(next));
            (step.at, step.guard) = (elsewhere, Terms::TRUE);
        }
        self.cut(&step, Terms::TRUE, reason);
    }

    /// The condition under which a jump to `next` is the procedure's return, and that action.
    fn way_back(&mut self, procedure: usize, next: TermId) -> (TermId, Action) {
        let (machine, terms) = (self.draft.setting.machine, &mut self.draft.model.terms);
        let link = machine.convention.as_ref().expect("only a convention makes returns").link;
        let (wanted, action) = match self.code.returned.filter(|_| procedure == MAIN) {
            Some(returned) => (self.draft.start.registers[link], Action::Goto(returned)),
            None => (self.code.link, Action::Return { results: Vec::new(), exceptional: false }),
        };
        let keeps_aligned = |mask| {
            terms.small(mask).is_some_and(|it| it | (machine.alignment - 1) == ones(machine.memory.address_bits))
        };
        let unmasked = match (terms.op(next), terms.operands(next)) {
            (Op::BvAnd, &[word, mask]) if keeps_aligned(mask) => word,
            _ => next,
        };
        let is_certain = unmasked == self.draft.now.registers[link] && !self.relinking.contains(&procedure);
        (if is_certain { Terms::TRUE } else { terms.equal(next, wanted) }, action)
    }
}
