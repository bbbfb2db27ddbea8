//! The interpreter on lowered applets against the published rules, in which each applet has a stack
//! of its own and imperfect actions synchronise.

use std::collections::BTreeSet;
use std::path::Path;

use tribunal_ir::evidence::{Evidence, Step, Trace};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Action, Id, LocationId, Model, Program, Task, ThreadId};
use tribunal_syntax::Source;

const APPLETS: &str = "
    applet P {
      method debit { s -> t; s -> done; t: call log -> u; u: call L.full -> done; u -> s; done: return; }
      private method log { s: return; s -> t; t: call log -> done; done: return; }
      method get { s: return; }
    }
    applet L { method full { s: call P.get -> t; t: call R.balance -> done; done: return; } }
    applet R { method balance { s: return; s -> t; t: call P.debit -> s; } }";

/// The same graph, with the environment as the applet `E`.
const TRANSFERS: &str = "P.debit.s P.debit.t, P.debit.s P.debit.done, P.debit.t P.debit.u, P.debit.u P.debit.done, \
    P.debit.u P.debit.s, P.log.s P.log.t, P.log.t P.log.done, L.full.s L.full.t, L.full.t L.full.done, \
    R.balance.s R.balance.t, R.balance.t R.balance.s, E E";
const CALLS: &str = "P.debit.t P.log.s, P.debit.u L.full.s, P.log.t P.log.s, L.full.s P.get.s, L.full.t R.balance.s, \
    R.balance.t P.debit.s, E P.debit.s, E P.get.s, E L.full.s, E R.balance.s";
const RETURNS: [&str; 6] = ["P.debit.done", "P.log.s", "P.log.done", "P.get.s", "L.full.done", "R.balance.s"];
const NAMES: [char; 4] = ['E', 'P', 'L', 'R'];

type Point = &'static str;
type Stack = Vec<(Point, Point)>;
type Label = (Point, &'static str, Point);

fn edges(list: &'static str) -> impl Iterator<Item = (Point, Point)> {
    list.split(", ").map(|edge| edge.split_once(' ').unwrap())
}

fn after(list: &'static str, from: Point) -> impl Iterator<Item = Point> {
    edges(list).filter(move |edge| edge.0 == from).map(|edge| edge.1)
}

/// The seven rules for one applet.
fn local_steps(applet: char, stack: &Stack) -> Vec<(Label, Stack)> {
    let is_local = |point: Point| point.starts_with(applet);
    let pushed = |pair| [&stack[..], &[pair]].concat();
    let resumed = |site: Point| {
        let below = &stack[..stack.len() - 1];
        after(TRANSFERS, site)
            .map(move |next| [&below[..below.len() - 1], &[(below[below.len() - 1].0, next)]].concat())
    };
    let mut steps = Vec::new();
    let running = stack.last().filter(|top| is_local(top.1));
    if let Some(&(caller, point)) = running {
        for entry in after(CALLS, point) {
            steps.push(((point, if is_local(entry) { "call" } else { "call!" }, entry), pushed((point, entry))));
        }
        for next in after(TRANSFERS, point).filter(|_| after(CALLS, point).next().is_none()) {
            steps.push(((point, "tau", next), [&stack[..stack.len() - 1], &[(caller, next)]].concat()));
        }
        if RETURNS.contains(&point) && is_local(caller) {
            steps.extend(resumed(caller).map(|next| ((point, "ret", caller), next)));
        } else if RETURNS.contains(&point) {
            steps.push(((point, "ret!", caller), stack[..stack.len() - 1].into()));
        }
        return steps;
    }
    let incoming = edges(CALLS).filter(|(from, entry)| !is_local(from) && is_local(entry));
    steps.extend(incoming.map(|(from, entry)| ((from, "call?", entry), pushed((from, entry)))));
    if let Some(&(site, callee)) = stack.last() {
        for point in RETURNS.into_iter().filter(|point| point[..1] == callee[..1]) {
            steps.extend(resumed(site).map(|next| ((point, "ret?", site), next)));
        }
    }
    steps
}

/// The rules for a composite. An applet's own perfect action propagates, and two imperfect ones make one.
fn composite_steps(stacks: &[Stack]) -> Vec<(Label, Vec<Stack>)> {
    let all =
        (0..NAMES.len()).flat_map(|at| local_steps(NAMES[at], &stacks[at]).into_iter().map(move |step| (at, step)));
    let (all, mut steps) = (Vec::from_iter(all), Vec::new());
    for (at, ((from, kind, to), stack)) in &all {
        let mut next = stacks.to_vec();
        next[*at] = stack.clone();
        let Some(perfect) = kind.strip_suffix('!') else {
            steps.extend((!kind.ends_with('?')).then_some(((*from, *kind, *to), next)));
            continue;
        };
        let receives = |label: &Label| (label.0, label.1.strip_suffix('?'), label.2) == (*from, Some(perfect), *to);
        for (partner, (_, stack)) in all.iter().filter(|(_, (label, _))| receives(label)) {
            next[*partner] = stack.clone();
            steps.push(((*from, perfect, *to), next.clone()));
        }
    }
    steps
}

fn published_runs(stacks: &[Stack], length: usize) -> BTreeSet<String> {
    let steps = composite_steps(stacks).into_iter().filter(|_| length > 0);
    let longer = steps.flat_map(|((from, kind, to), next)| {
        published_runs(&next, length - 1).into_iter().map(move |rest| format!("{from} {kind} {to}; {rest}"))
    });
    longer.chain([String::new()]).collect()
}

fn name(model: &Model, location: LocationId) -> String {
    let procedure = model.procedure_at(location);
    procedure.component.map_or("E".into(), |_| format!("{}.{}", procedure.name, model.locations[location].name))
}

fn interpreted_runs(interpreter: &Interpreter, state: &State, length: usize) -> BTreeSet<String> {
    let (model, mut runs) = (interpreter.model(), BTreeSet::from([String::new()]));
    for (step, next) in interpreter.successors(state).unwrap().into_iter().filter(|_| length > 0) {
        let (mover, stack) = (&model.rules[step.rule].movers[0], &state.threads[ThreadId::new(0)]);
        let (kind, to) = match mover.action {
            Action::Return { .. } => ("ret", stack[stack.len() - 2].location),
            Action::Call { .. } => ("call", next.location(ThreadId::new(0)).unwrap()),
            _ => ("tau", next.location(ThreadId::new(0)).unwrap()),
        };
        let label = format!("{} {kind} {}", name(model, mover.at), name(model, to));
        runs.extend(
            interpreted_runs(interpreter, &next, length - 1).into_iter().map(|rest| format!("{label}; {rest}")),
        );
    }
    runs
}

fn lower(text: &str) -> Program {
    tribunal_ctg::lower(&Source::new("test.ctg", text), Path::new("")).unwrap().program
}

#[test]
fn the_interpreter_has_the_runs_of_the_composed_applets() {
    let program = lower(APPLETS);
    let interpreter = Interpreter::new(&program.systems[0].model);
    let published = published_runs(&[vec![("", "E")], vec![], vec![], vec![]], 10);
    assert!(published.len() > 500);
    assert_eq!(interpreted_runs(&interpreter, &interpreter.start(&[]).unwrap(), 10), published);
}

/// The number of steps after which the run that takes the first rule with each label refutes the task.
fn refuted_after(task: &Task, labels: &[&str]) -> Option<usize> {
    let interpreter = Interpreter::new(&task.model);
    let (mut state, mut steps) = (interpreter.start(&[]).unwrap(), Vec::<Step>::new());
    labels.iter().find_map(|label| {
        let mut successors = interpreter.successors(&state).unwrap().into_iter();
        let (step, next) = successors.find(|(step, _)| task.model.rules[step.rule].label == *label).expect(label);
        state = next;
        steps.push(step);
        let trace = Evidence::Trace(Trace { start: Vec::new(), steps: steps.clone() });
        tribunal_elaborate::check(task, &trace, &[], Default::default()).is_ok().then_some(steps.len())
    })
}

#[test]
fn each_rule_has_its_label_for_one_applet_alone() {
    let run = "call L.full, call L.(private), call P.debit, s -> t, call P.log, return, call L.full, \
               call L.(private), call P.get, return, return, return";
    for (formula, position) in [
        ("[_ call? _] false", Some(3)),
        ("[tau] false", Some(4)),
        ("[_ call _] false", Some(5)),
        ("[_ ret _] false", Some(6)),
        ("[_ call! _] false", Some(7)),
        ("[_ ret! _] false", Some(10)),
        ("[_ ret? _] false", Some(12)),
        ("[_ call! _] [_ call? _] [_ ret! _] [_ ret? _] false", Some(12)),
        ("forall v, w. [v ret? w] (local L v && local P w)", None),
        ("(active || [_ call _] false && [tau] false) && (!active || [_ call? _] false && [_ ret? _] false)", None),
    ] {
        let task = lower(&format!("{APPLETS} spec P: always ({formula});")).tasks().next().unwrap();
        assert_eq!(refuted_after(&task, &Vec::from_iter(run.split(", "))), position, "{formula}");
    }
}

#[test]
fn calls_between_applets_under_check_are_perfect() {
    let run = ["call L.full", "call P.get", "return", "call R.balance", "return", "return"];
    for (label, position) in
        [("call?", Some(1)), ("call", Some(2)), ("ret", Some(3)), ("ret!", Some(6)), ("call!", None), ("ret?", None)]
    {
        let task = lower(&format!("{APPLETS} property p: always [_ {label} _] false;")).tasks().next().unwrap();
        assert_eq!(refuted_after(&task, &run), position, "{label}");
    }
}
