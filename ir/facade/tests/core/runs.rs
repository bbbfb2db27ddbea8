//! The written models in the interpreter, and their shapes.

use std::collections::HashSet;

use tribunal_ir::evidence::{Binding, Step};
use tribunal_ir::interpreter::{Interpreter, Refusal, State, Stuck};
use tribunal_ir::{
    Bits, Claim, Feature, Id, ModalNode, Model, Op, RBig, RuleId, Scope, Shape, Sort, System, ThreadId, Value,
};

use crate::files::{load, parse};

fn system(name: &str) -> System {
    load(name).systems.remove(0)
}

fn reachable(interpreter: &Interpreter) -> HashSet<State> {
    let mut pending: Vec<State> = interpreter.initial_states().unwrap().into_iter().map(|(_, state)| state).collect();
    let mut seen = HashSet::new();
    while let Some(state) = pending.pop() {
        if seen.insert(state.clone()) {
            pending.extend(interpreter.successors(&state).unwrap().into_iter().map(|(_, next)| next));
        }
    }
    seen
}

fn is_bad(interpreter: &Interpreter, state: &State, claim: &Claim) -> bool {
    let Claim::Unreachable(patterns) = claim else { panic!("not a claim of unreachability") };
    patterns.iter().any(|pattern| interpreter.find_match(state, pattern).unwrap().is_some())
}

fn step(rule: usize, threads: &[usize], choices: &[Value]) -> Step {
    Step {
        rule: RuleId::new(rule),
        threads: threads.iter().copied().map(ThreadId::new).collect(),
        choices: choices.into(),
    }
}

fn stack<'m>(model: &'m Model, state: &State) -> Vec<&'m str> {
    state.threads[ThreadId::new(0)].iter().map(|frame| &model.locations[frame.location].name[..]).collect()
}

fn features(System { model, properties, .. }: &System) -> Vec<Feature> {
    Shape::of(model, properties.first()).features.into_keys().collect()
}

#[test]
fn a_recursive_program_computes_its_function() {
    let system = system("recursion.tir");
    let interpreter = Interpreter::new(&system.model);
    let states = reachable(&interpreter);
    let mut answers: Vec<_> = states.iter().filter(|state| interpreter.has_finished(state)).collect();
    answers.sort_by_key(|state| &state.threads[ThreadId::new(0)]);
    let answers: Vec<_> = answers.iter().map(|state| state.threads[ThreadId::new(0)][0].locals[1].clone()).collect();
    assert_eq!(answers, [91, 91, 91, 91, 91, 91, 91, 92, 93].map(Value::int));
    let is_violated = |at: usize| states.iter().any(|state| is_bad(&interpreter, state, &system.properties[at].claim));
    assert_eq!([0, 1].map(is_violated), [false, true]);
    assert!(states.iter().all(|state| interpreter.can_move(state, None).unwrap() != interpreter.has_finished(state)));
    assert_eq!(features(&system), [Feature::Calls, Feature::Recursion, Feature::Integers, Feature::Unreachability]);
}

#[test]
fn spawned_threads_meet_and_pass_a_fresh_name() {
    let system = system("rendezvous.tir");
    let interpreter = Interpreter::new(&system.model);
    let admit = |halves: i8| step(0, &[0], &[Value::Real(RBig::from_parts(halves.into(), 2u8.into()))]);
    let mut state = interpreter.start(&[]).unwrap();
    assert_eq!(interpreter.successors(&state).map(|steps| steps.len()), Ok(1));
    let mut with_integers = system.model.clone();
    let amount = with_integers.terms.declare("amount", tribunal_ir::Sort::Int);
    with_integers.rules[RuleId::new(0)].choices.push(amount);
    assert_eq!(Interpreter::new(&with_integers).successors(&state), Err(Stuck::TooManyValues("amount".into())));
    assert!(matches!(interpreter.step(&mut state, &admit(-1)), Err(Refusal::Malformed(_))));
    interpreter.step(&mut state, &admit(1)).unwrap();
    assert_eq!(interpreter.step(&mut state, &admit(1)), Err(Refusal::GuardFalse));
    assert!(matches!(interpreter.step(&mut state, &step(1, &[1, 1], &[])), Err(Refusal::Malformed(_))));
    interpreter.step(&mut state, &admit(3)).unwrap();
    assert!(system.properties.iter().all(|property| !is_bad(&interpreter, &state, &property.claim)));
    interpreter.step(&mut state, &step(1, &[2, 1], &[])).unwrap();
    assert!(is_bad(&interpreter, &state, &system.properties[1].claim));
    interpreter.step(&mut state, &step(2, &[2], &[])).unwrap();
    assert_eq!(interpreter.canonical(state).threads.len(), 2);
    assert_eq!(features(&system), [Feature::Threads, Feature::Spawning, Feature::Names, Feature::Unreachability]);
}

#[test]
fn components_call_each_other_and_unwind() {
    let system = system("components.tir");
    let (model, interpreter) = (&system.model, Interpreter::new(&system.model));
    let Claim::Modal(formula) = &system.properties[0].claim else { panic!("not a modal claim") };
    let ModalNode::Box { events, .. } = &formula.nodes[1] else { panic!("not a box") };
    assert!(matches!(formula.nodes[2], ModalNode::Box { next: 3, .. }));
    let run = |rules: &[usize]| {
        let mut state = interpreter.start(&[]).unwrap();
        rules.iter().for_each(|rule| interpreter.step(&mut state, &step(*rule, &[0], &[])).unwrap());
        state
    };
    let (before, after) = (run(&[0, 1]), run(&[0, 1, 5]));
    assert_eq!(stack(model, &after), ["paying", "notifying", "asking", "balance_entry"]);
    let tops = [before, after].map(|state| Vec::from_iter(state.location(ThreadId::new(0))));
    assert_eq!(tops, [events[0].from, events[0].to].map(|group| formula.groups[group.unwrap()].clone()));
    assert_eq!(stack(model, &run(&[0, 1, 6])), ["paying", "failed"]);
    assert_eq!(run(&[0, 1, 6, 3]), run(&[]));
    assert_eq!(reachable(&interpreter).len(), 8);
    assert_eq!(features(&system), [Feature::Calls, Feature::Modal]);
}

#[test]
fn an_instruction_writes_memory_and_meets_its_delta() {
    let system = system("store.tir");
    let (model, interpreter) = (&system.model, Interpreter::new(&system.model));
    let Claim::Delta { goal, .. } = &system.properties[0].claim else { panic!("not a delta") };
    let word = |width, value: u32| Value::Bits(Bits::new(width, value));
    let set =
        |global: usize, value| Binding { scope: Scope::Shared, var: model.globals[global], value: word(32, value) };
    assert_eq!(interpreter.start(&[set(0, 9)]), Err(Refusal::NotInitial));
    let mut state = interpreter.start(&[set(0, 8), set(1, 0x1234_5678)]).unwrap();
    let met =
        |state: &State| goal.iter().map(|fact| interpreter.holds(state, &[], fact.term).unwrap()).collect::<Vec<_>>();
    assert_eq!(met(&state), [false, false, true, true]);
    interpreter.step(&mut state, &step(0, &[0], &[])).unwrap();
    assert_eq!(met(&state), [true; 4]);
    assert_eq!(state.globals[2].to_string(), "[8: 120, 9: 86, else 0]");
    assert_eq!(features(&system), [Feature::BitVectors, Feature::Arrays, Feature::Quantifiers, Feature::Delta]);
}

#[test]
fn steps_that_the_model_does_not_allow_are_refused() {
    let source = "tir 1 global a: 0..1 global b: 0..1
        procedure main locals (got: 0..1) location start location site calls f into (got) resume start
        procedure f (n: 0..1) returns (r: 0..2) location body
        thread t runs main  init a = 0  init b = 1
        rule { from start goto start set a = b set b = a }
        rule { from start goto start set a = 2 }
        rule { from start call site (2) }
        rule { from start call site (1) }
        rule { from body return (3) }
        rule { from body return (2) }
        rule { from body throw }";
    let model = &parse("refusals.tir", source).systems[0].model;
    let interpreter = Interpreter::new(model);
    let run = |steps: &[Step]| {
        let mut state = interpreter.start(&[])?;
        steps.iter().try_for_each(|step| interpreter.step(&mut state, step)).map(|()| state)
    };
    let rules = |rules: &[usize]| run(&rules.iter().map(|rule| step(*rule, &[0], &[])).collect::<Vec<_>>());
    assert_eq!(rules(&[0]).unwrap().globals, [1, 0].map(Value::int));
    for (path, name, value) in [(&[1][..], "a", 2), (&[2], "n", 2), (&[3, 4], "r", 3), (&[3, 5], "got", 2)] {
        assert_eq!(rules(path), Err(Refusal::OutOfRange { name: name.into(), value: Value::int(value) }));
    }
    assert_eq!(rules(&[3, 6]), Err(Refusal::NoHandler));
    for wrong in
        [step(9, &[0], &[]), step(0, &[], &[]), step(0, &[7], &[]), step(4, &[0], &[]), step(0, &[0], &[Value::int(0)])]
    {
        assert!(matches!(run(&[wrong]), Err(Refusal::Malformed(_))));
    }
    for scope in [Scope::Shared, Scope::Entry, Scope::Mover(3), Scope::Thread(ThreadId::new(5))] {
        let binding = Binding { scope, var: model.globals[0], value: Value::int(1) };
        assert!(matches!(interpreter.start(&[binding]), Err(Refusal::Malformed(_))));
    }
}

#[test]
fn a_shape_says_where_each_feature_is_used() {
    let source = "tir 1\nglobal v: [0..3; 2]\nrule { set v = (store v 0 (* 2 (select v 1))) }
                  rule { set v = (store v 0 (div 2 (select v 1))) }";
    let shape = Shape::of(&parse("shape.tir", source).systems[0].model, None);
    let lines: Vec<_> = shape.features.iter().map(|(feature, span)| (*feature, span.line)).collect();
    assert_eq!(lines, [(Feature::Threads, 3), (Feature::Vectors, 2), (Feature::Nonlinear, 4)]);
}

#[test]
fn comparisons_narrow_the_initial_states_without_losing_one() {
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (sort, comparisons) = match seed % 2 {
            0 => (Sort::Range { lo: -3, hi: 6 }, &[Op::Eq, Op::Le, Op::Lt][..]),
            _ => (Sort::BitVec(3), &[Op::Eq, Op::BvUle, Op::BvUlt, Op::BvSle, Op::BvSlt][..]),
        };
        let (mut model, size) = (Model::default(), sort.size().unwrap());
        model.globals = ["a", "b"].map(|name| model.terms.declare(name, sort.clone())).into();
        let (terms, vars) = (&mut model.terms, model.globals.clone());
        let literals = Vec::from_iter((0..rng.usize(1..4)).map(|_| {
            let sides = [(); 2].map(|()| match vars.get(rng.usize(..3)) {
                Some(var) => terms.var(*var),
                None => terms.constant(sort.member(rng.u64(..size))),
            });
            let atom = terms.apply(rng.choice(comparisons).unwrap().clone(), &sides);
            if rng.bool() { atom } else { terms.not(atom) }
        }));
        model.initial_constraint = terms.and(literals);
        let interpreter = Interpreter::new(&model);
        let bind = |var, position| Binding { scope: Scope::Shared, var, value: sort.member(position) };
        let all = (0..size * size)
            .filter_map(|n| interpreter.start(&[bind(vars[0], n / size), bind(vars[1], n % size)]).ok());
        let (all, found) = (HashSet::<State>::from_iter(all), interpreter.initial_states().unwrap());
        assert!(
            found.len() == all.len() && found.into_iter().map(|start| start.1).collect::<HashSet<_>>() == all,
            "seed {seed}"
        );
    }
}

#[test]
fn a_choice_is_narrowed_by_the_values_of_the_others() {
    let source = "tir 1  global g: int  init g = 2
        rule { choose (a: 0..9, b: 0..99, c: 0..99) when (and (= b g) (= c (+ b a))) set g = c }";
    let model = tribunal_ir::text::parse("m.tir", source).unwrap().systems.remove(0).model;
    let interpreter = Interpreter::new(&model);
    assert_eq!(interpreter.successors(&interpreter.start(&[]).unwrap()).unwrap().len(), 10);
}
