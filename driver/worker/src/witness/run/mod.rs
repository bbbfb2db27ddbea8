//! A run, retold step by step.

mod display;
mod ending;
mod needed;
mod reads;

use std::collections::HashMap;

use itertools::Itertools;
use tribunal_ir::evidence::{Step, Trace};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::narration::{Narration, Remark, RemarkKind};
use tribunal_ir::{Action, Claim, Id, Liveness, Model, Pattern, RuleId, Sort, Task, Terms, ThreadId, Variable};
use tribunal_protocol::witness::{Change, Spawned, Story, Told, Transfer, Verb, place};

use self::display::{Differences, Display};
use self::ending::History;
use self::needed::Dependencies;
use self::reads::Scene;

struct Narrator<'m> {
    model: &'m Model,
    narration: &'m Narration,
    remarks: HashMap<RuleId, Vec<&'m Remark>>,
    interpreter: Interpreter<'m>,
    display: Display<'m>,
    liveness: Liveness,
    is_about_calls: bool,

    state: State,
    thread_names: Vec<String>,
    history: History,
}

pub fn story(task: &Task, narration: &Narration, trace: &Trace, loop_start: Option<usize>) -> Option<Story> {
    let (mut narrator, claim) = (Narrator::new(task, narration, trace)?, &task.property.claim);
    let (initial, mut steps) = (narrator.initial(), Vec::new());
    let (mut dependencies, mut before) = (Dependencies::new(&task.model, &trace.steps), narrator.state.clone());
    narrator.observe();
    for (position, step) in trace.steps.iter().enumerate() {
        before.clone_from(&narrator.state);
        steps.push(narrator.take(&before, step)?);
        narrator.observe();
        dependencies.record(position, narrator.scene(&before, &step.threads, Some(step)), step, &narrator.state);
    }
    let looping = loop_start.filter(|start| *start < steps.len());
    let (ending, cells) = narrator.ending(claim, looping, trace.steps.last().map(|step| (&before, step)));
    steps.iter_mut().zip(dependencies.needed(cells)).for_each(|(step, is_needed)| step.needed = is_needed);
    let last = narrator.last();
    let order = narrator.display.naming.order().map(|order| format!("; in order, {order}")).unwrap_or_default();
    Some(Story { initial, steps, loop_start, last, ending: ending + &order })
}

impl<'m> Narrator<'m> {
    fn new(task: &'m Task, narration: &'m Narration, trace: &Trace) -> Option<Narrator<'m>> {
        let (model, claim, interpreter) = (&task.model, &task.property.claim, Interpreter::new(&task.model));
        let readers = match claim {
            Claim::Unreachable(patterns) => patterns.clone(),
            _ => claim.terms().into_iter().map(|constraint| Pattern { threads: Vec::new(), constraint }).collect(),
        };
        let atoms = claim.formula().map(|_| claim.terms()).unwrap_or_default();
        Some(Narrator {
            model,
            narration,
            remarks: narration.remarks.iter().into_group_map_by(|remark| remark.rule),
            display: Display::new(model, narration),
            liveness: Liveness::new(model, model.rules.values(), readers.into_iter().map(|it| (&model.terms, it))),
            is_about_calls: matches!(claim, Claim::Modal(_)),
            state: interpreter.start(&trace.start).ok()?,
            thread_names: model.threads.values().map(|thread| thread.name.clone()).collect(),
            history: atoms.into_iter().map(|atom| (atom, Vec::new())).collect(),
            interpreter,
        })
    }

    fn scene<'s>(&'s self, state: &'s State, movers: &'s [ThreadId], step: Option<&'s Step>) -> Scene<'s> {
        Scene { interpreter: &self.interpreter, state, movers, step }
    }

    fn observe(&mut self) {
        for (atom, truths) in &mut self.history {
            truths.push(self.interpreter.holds(&self.state, &[], *atom) == Ok(true));
        }
    }

    fn globals(&self) -> Vec<Change> {
        self.display.values("", &self.model.globals, &self.state.globals, |_| true)
    }

    fn initial(&self) -> Vec<Change> {
        let mut values = self.globals();
        for (id, thread) in self.model.threads.iter() {
            let prefixed = |it: Change| Change { variable: format!("{}.{}", thread.name, it.variable), ..it };
            values.extend(self.parameters(id).into_iter().map(prefixed));
        }
        values
    }

    /// The globals, and the locals in each thread's top frame that still matter.
    fn last(&self) -> Vec<Change> {
        let mut values = self.globals();
        for (thread, at) in self.state.locations() {
            let (locals, frame) = (&self.model.procedure_at(at).locals, &self.state.threads[thread]);
            let prefix = format!("{}.", self.thread_names[thread.index()]);
            let is_live = |slot: usize| self.liveness.is_live(at, locals[slot]);
            values.extend(self.display.values(&prefix, locals, &frame[frame.len() - 1].locals, is_live));
        }
        values
    }

    /// Of a thread's top frame.
    fn parameters(&self, thread: ThreadId) -> Vec<Change> {
        let Some(frame) = self.state.threads[thread].last() else { return Vec::new() };
        self.display.values("", self.model.procedure_at(frame.location).parameters(), &frame.locals, |_| true)
    }

    fn take(&mut self, before: &State, step: &Step) -> Option<Told> {
        let (model, rule, known) = (self.model, &self.model.rules[step.rule], self.thread_names.len());
        self.interpreter.step(&mut self.state, step).ok()?;
        for spawn in &rule.spawns {
            self.thread_names.push(format!("{}#{}", model.procedures[spawn.procedure].name, self.thread_names.len()));
        }
        let name = |thread: &ThreadId| self.thread_names[thread.index()].clone();
        let spawned = (known..self.thread_names.len()).map(ThreadId::new).map(|thread| Spawned {
            thread: name(&thread),
            arguments: self.parameters(thread).into_iter().map(|parameter| parameter.value).collect(),
        });
        let (Differences { changes, transfers }, (file, line)) =
            (self.differences(before, step), place(model, rule.span));
        let mut told = Told {
            file,
            line,
            threads: step.threads.iter().map(name).collect(),
            action: rule.label.clone(),
            changes,
            depth: self.is_about_calls.then(|| self.state.threads[step.threads[0]].len()),
            spawned: spawned.collect(),
            ended: step.threads.iter().filter(|thread| self.state.location(**thread).is_none()).map(name).collect(),
            ..Told::default()
        };
        self.add_remarks(&mut told, self.scene(before, &step.threads, Some(step)), step);
        told.transfers.extend(transfers);
        Some(told)
    }

    fn differences(&self, before: &State, step: &Step) -> Differences {
        let (model, display, mut out) = (self.model, &self.display, Differences::default());
        display.compare(&mut out, "", &model.globals, (Some(&before.globals), &self.state.globals), |_| true);
        for (mover, &thread) in model.rules[step.rule].movers.iter().zip(&step.threads) {
            let stack = &self.state.threads[thread];
            let Some(top) = stack.last() else { continue };
            let prefix =
                if step.threads.len() > 1 { format!("{}.", self.thread_names[thread.index()]) } else { String::new() };
            let procedure = model.procedure_at(top.location);
            if let Action::Call { .. } = mover.action {
                out.changes.extend(display.values(&prefix, procedure.parameters(), &top.locals, |_| true));
                continue;
            }
            let is_reset = |slot: usize| {
                let var = procedure.locals[slot];
                !self.liveness.is_live(top.location, var)
                    && top.locals[slot] == model.terms.variable(var).sort.default_value()
            };
            let old = &before.threads[thread][stack.len() - 1].locals;
            display.compare(&mut out, &prefix, &procedure.locals, (Some(old), &top.locals), |slot| !is_reset(slot));
        }
        out
    }

    /// Adds what happens inside the step.
    fn add_remarks(&self, told: &mut Told, scene: Scene, step: &Step) {
        let (remarks, mut actions) = (self.remarks.get(&step.rule).map_or(&[][..], Vec::as_slice), Vec::new());
        for remark in remarks.iter().filter(|it| it.when == Terms::TRUE || scene.truth(it.when) == Some(true)) {
            let phrase = |pieces| self.display.phrase(pieces, &|term| scene.value(term));
            let Some((subject, value)) = phrase(&remark.subject).zip(phrase(&remark.value)) else { continue };
            match remark.kind {
                RemarkKind::Action(span) => actions.push((span, subject)),
                RemarkKind::Actor => told.actor = Some(subject),
                RemarkKind::Choice => told.choices.push(Change { variable: subject, value }),
                RemarkKind::Send => told.transfers.push(Transfer { verb: Verb::Sends, value, place: subject }),
                RemarkKind::Receive => told.transfers.push(Transfer { verb: Verb::Receives, value, place: subject }),
            }
        }
        if let Some(&(span, _)) = actions.first() {
            told.action = actions.into_iter().map(|(_, text)| text).join("; ");
            (told.file, told.line) =
                if span.line > 0 { place(self.model, span) } else { (told.file.take(), told.line) };
        }
        if !remarks.iter().any(|remark| matches!(remark.kind, RemarkKind::Action(_) | RemarkKind::Choice)) {
            let choices = &self.model.rules[step.rule].choices;
            // A name is shown where it ends up.
            let is_shown = |it: &Variable| it.name != "*" && ![Sort::Name, Sort::Term].contains(&it.sort);
            told.choices = self
                .display
                .values("", choices, &step.choices, |slot| is_shown(self.model.terms.variable(choices[slot])));
        }
    }
}
