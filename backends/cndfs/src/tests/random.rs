//! Seeded random models and formulas.

use std::collections::HashMap;

use fastrand::Rng;
use tribunal_generate::{Kind, Options};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Assignment, Id, Model, Scope, Sort, Task, Value};
use tribunal_plugin::{Backend, Census};

use super::{EAGER, decide, holds, host};
use crate::Cndfs;
use crate::jit::Code;
use crate::layout::Layout;
use crate::lower::{Plan, lower, value_of};
use crate::monitor::Monitor;
use crate::program::tree;
use crate::space::Evaluator;

fn model(rng: &mut Rng) -> Model {
    tribunal_generate::model(rng, &Options { calls: false, ..Options::ALL })
}

/// Declares the variables far wider than the values that they take, and adds long vectors that
/// some rules write, so that layouts are narrowed and states are compressed.
fn inflate(rng: &mut Rng, model: &mut Model) {
    let terms = &mut model.terms;
    let numbers = model.globals.iter().filter(|var| terms.variable(**var).sort.carrier() == Sort::Int);
    let number = numbers.copied().next().map_or(terms.int(1), |var| terms.var(var));
    for _ in 0..rng.usize(1..3) {
        let element = if rng.bool() { Sort::Int } else { Sort::Range { lo: -30_000, hi: 30_000 } };
        let sort = Sort::vector(rng.u32(2..80), element);
        let (value, var) = (terms.constant(sort.default_value()), terms.declare("wide", sort));
        model.globals.insert(rng.usize(..=model.globals.len()), var);
        model.initial_values.push(Assignment { scope: Scope::Shared, var, value });
        let (row, step) = (terms.var(var), terms.int(rng.i32(-20..20)));
        let scaled = terms.apply(tribunal_ir::Op::Mul, &[number, step]);
        let value = terms.store(row, scaled, scaled);
        let rule = Id::new(rng.usize(..model.rules.len().max(1)));
        if model.rules.get(rule).is_some() {
            model.rules[rule].assignments.push(Assignment { scope: Scope::Shared, var, value });
        }
    }
}

/// Each reachable state with its successors.
fn state_space(interpreter: &Interpreter) -> HashMap<State, Vec<State>> {
    let mut pending = Vec::from_iter(interpreter.initial_states().unwrap().into_iter().map(|start| start.1));
    let mut space = HashMap::new();
    while let Some(state) = pending.pop() {
        space.entry(state).or_insert_with_key(|state| {
            let successors = Vec::from_iter(interpreter.successors(state).unwrap().into_iter().map(|step| step.1));
            pending.extend(successors.iter().cloned());
            successors
        });
    }
    space
}

/// Reads a packed state by the order in which the lowering declares variables.
fn unpack(model: &Model, layout: &Layout, packed: &[u64]) -> State {
    let mut fields = layout.fields.iter();
    let mut next = |sort: &Sort| {
        let field = fields.next().unwrap();
        value_of(sort, &mut (0..).map(|index| field.get(packed, index)))
    };
    let sort = |var: &tribunal_ir::VarId| &model.terms.variable(*var).sort;
    let globals = model.globals.iter().map(|var| next(sort(var))).collect();
    let stack = |thread: &tribunal_ir::Thread| {
        let code = next(&Sort::Int);
        let locals = Vec::from_iter(model.procedures[thread.procedure].locals.iter().map(|var| next(sort(var))));
        let places = model.locations.ids().filter(|at| model.locations[*at].procedure == thread.procedure);
        let location = (0..).zip(places).find(|(number, _)| Value::int(*number) == code);
        Vec::from_iter(location.map(|(_, location)| tribunal_ir::interpreter::Frame { location, locals }))
    };
    State { globals, threads: model.threads.values().map(stack).collect() }
}

#[test]
fn compiled_successors_are_the_interpreters() {
    let (host, mut compared) = (host(|_| ()), 0);
    let plan = Plan { unrolling: 1024, atoms: None, reductions: &Default::default(), host: &host };
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = model(rng);
        if seed % 8 == 0 {
            inflate(rng, &mut model);
        }
        let (program, monitor) = (lower(&model, None, &plan).unwrap(), Monitor::new(&host, u64::MAX));
        let (layout, tree) = (Layout::whole(&program.variables, 63), tree::build(&program, 0..program.actions.len()));
        let (code, interpreter) = (Code::compile(&program, &layout, &monitor).unwrap(), Interpreter::new(&model));
        let (mut evaluator, mut pool) = (Evaluator::new(&program, &layout, &tree, 0, &monitor), Vec::new());
        evaluator.start(&mut pool).unwrap();
        for _ in 0..if pool.is_empty() { 0 } else { 60 } {
            let state = rng.choice(pool.chunks_exact(layout.words)).unwrap().to_vec();
            let (mut compiled, mut evaluated) = (Vec::new(), Vec::new());
            evaluator.expand(&state, &mut evaluated).unwrap();
            if code.expand(&state, &mut compiled, &mut Vec::new()) {
                assert_eq!(compiled, evaluated, "seed {seed}");
                compared += 1;
            }
            let mut expected = interpreter.successors(&unpack(&model, &layout, &state)).unwrap();
            for successor in evaluated.chunks_exact(layout.words).map(|packed| unpack(&model, &layout, packed)) {
                let position = expected.iter().position(|step| step.1 == successor);
                expected.swap_remove(position.unwrap_or_else(|| panic!("seed {seed}: {successor:?}")));
            }
            assert_eq!(expected, [], "seed {seed}");
            pool.extend(evaluated);
        }
    }
    assert!(compared > 20_000, "{compared}");
}

#[test]
fn counts_are_the_interpreters() {
    for seed in 1000..1200 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = model(rng);
        if seed % 2 == 0 {
            inflate(rng, &mut model);
        }
        let interpreter = Interpreter::new(&model);
        let space = state_space(&interpreter);
        let is_deadlock = |(state, next): &(&State, &Vec<State>)| next.is_empty() && !interpreter.has_finished(state);
        let expected = Ok(Census {
            states: space.len() as u64,
            transitions: space.values().map(|next| next.len() as u64).sum(),
            deadlocks: space.iter().filter(is_deadlock).count() as u64,
        });
        assert_eq!(Cndfs::default().explore(&model, &host(|_| ())), expected, "seed {seed}");
        let threads = [1, 2, 8][seed as usize % 3];
        assert_eq!(EAGER.explore(&model, &host(|settings| settings.threads = threads)), expected, "seed {seed}");
    }
}

/// The kernel's check of an exhaustion is an SCC search, with an LTL translation of its own.
#[test]
fn verdicts_on_1_2_and_8_threads_are_those_of_an_scc_search() {
    let mut verdicts = HashMap::new();
    for seed in 0..480 {
        let rng = &mut Rng::with_seed(seed + 2000);
        let (mut model, kind) = (model(rng), seed as usize % Kind::ALL.len());
        let property = tribunal_generate::property(rng, &mut model, Kind::ALL[kind]);
        if seed % 7 == 0 {
            inflate(rng, &mut model);
        }
        let task = Task { model, property };
        let holds = holds(&task);
        *verdicts.entry((kind, holds)).or_insert(0) += 1;
        for (backend, threads) in [(Cndfs::default(), 1), (EAGER, 1), (EAGER, 2), (EAGER, 8)] {
            let host = host(|settings| (settings.threads, settings.seed) = (threads, seed));
            assert_eq!(decide(&backend, &task, &host).unwrap().is_proof(), holds, "seed {seed}, {threads} threads");
        }
    }
    assert!(verdicts.len() == 2 * Kind::ALL.len() && verdicts.values().all(|count| *count >= 10), "{verdicts:?}");
}

#[test]
fn many_formulas_agree_with_the_kernels_translation() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = tribunal_generate::model(rng, &Options { threads: true, endings: true, ..Options::default() });
        let property = tribunal_generate::property(rng, &mut model, Kind::Ltl { fair: seed % 2 == 0 });
        let task = Task { model, property };
        let evidence = decide(&Cndfs::default(), &task, &host(|_| ())).unwrap();
        assert!(tribunal_elaborate::check(&task, &evidence, &[], Default::default()).is_ok(), "seed {seed}");
    }
}

#[test]
fn one_thread_and_one_seed_give_one_result() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let mut model = model(rng);
        let property = tribunal_generate::property(rng, &mut model, Kind::ALL[seed as usize % Kind::ALL.len()]);
        let task = Task { model, property };
        let [first, second] = [(); 2].map(|()| EAGER.decide(&task, &host(|settings| settings.seed = seed)));
        assert_eq!(first, second);
    }
}
