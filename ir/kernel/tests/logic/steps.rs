//! Along random runs, a symbolic step is enabled and leads just where the interpreter's does.

use fastrand::Rng;
use tribunal_generate::Options;
use tribunal_ir::evidence::Step;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::logic::machine::{self, Machine};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::symbolic::normal_form;
use tribunal_ir::{Evaluator, Id, Sort, ThreadId, Value};

use crate::{Valuation, value};

#[track_caller]
fn assert_alike(machine: &Machine, symbols: &Valuation, symbolic: &machine::State, concrete: &State, seed: u64) {
    let frames = &concrete.threads[ThreadId::new(0)];
    assert_eq!(symbolic.stack, Vec::from_iter(frames.iter().map(|frame| frame.location)), "seed {seed}");
    // A fact may be about a symbol that an initial value has replaced.
    let truth = |fact| Evaluator::default().eval(&machine.terms, fact, |op| symbols.get(op).cloned());
    assert!(
        machine.terms.conjuncts(symbolic.reached).into_iter().all(|it| truth(it) != Ok(Value::Bool(false))),
        "seed {seed}"
    );
    let locals = frames
        .last()
        .into_iter()
        .flat_map(|top| machine.model.procedure_at(top.location).locals.iter().zip(&top.locals));
    for (var, expected) in machine.model.globals.iter().zip(&concrete.globals).chain(locals) {
        let term = symbolic.values[machine.slot(symbolic, *var).unwrap()];
        assert_eq!(&value(&machine.terms, symbols, term), expected, "seed {seed}");
    }
}

#[test]
fn the_machine_agrees_with_the_interpreter() {
    let options = Options { threads: false, rendezvous: false, threadless_rules: false, ..Options::ALL };
    let mut counts = [0, 0];
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let model = tribunal_generate::model(rng, &options);
        let (interpreter, mut machine) = (Interpreter::new(&model), Machine::new(&model).unwrap());
        if seed % 2 == 0 {
            machine.simplifier = normal_form;
        }
        let Some((_, mut concrete)) = rng.choice(interpreter.initial_states().unwrap()) else { continue };
        let (mut symbolic, mut symbols) = (machine.start(), Valuation::new());
        let top = &concrete.threads[ThreadId::new(0)][0];
        let places = model.globals.iter().zip(&concrete.globals);
        for (var, start) in places.chain(model.procedure_at(top.location).locals.iter().zip(&top.locals)) {
            symbols.insert(
                machine.terms.op(symbolic.values[machine.slot(&symbolic, *var).unwrap()]).clone(),
                start.clone(),
            );
        }
        for _ in 0..25 {
            assert_alike(&machine, &symbols, &symbolic, &concrete, seed);
            let Some(&id) = symbolic.location().and_then(|at| rng.choice(interpreter.rules_at(at))) else { break };
            let (rule, mut next) = (&model.rules[id], concrete.clone());
            let sorts = rule.choices.iter().map(|var| &model.terms.variable(*var).sort);
            let choices = Vec::from_iter(sorts.map(|sort| sort.member(rng.u64(..sort.size().unwrap()))));
            let firing = machine.fire(&symbolic, rule);
            symbols.extend(firing.choices.iter().map(|it| machine.terms.op(*it).clone()).zip(choices.clone()));
            let is_taken =
                interpreter.step(&mut next, &Step { rule: id, threads: vec![ThreadId::new(0)], choices }).is_ok();
            assert_eq!(value(&machine.terms, &symbols, firing.enabled).is_true(), is_taken, "seed {seed}");
            counts[usize::from(is_taken)] += 1;
            if is_taken {
                (symbolic, concrete) = (firing.next, next);
            }
        }
    }
    assert!(counts.iter().all(|count| *count > 1000), "{counts:?}");
}

#[test]
fn a_state_never_holds_a_variable_that_a_quantifier_could_capture() {
    let (task, terms) = crate::with_terms("global x: int  procedure p location a  thread t runs p", &["x"]);
    let mut machine = Machine::new(&task.model).unwrap();
    let (mut state, stranger) = (machine.start(), fresh(&mut machine.terms, "i", Sort::Int));
    let unknown = machine.read(&state, terms[0], &[]);
    let fact = machine.terms.equal(unknown, stranger);
    machine.constrain(&mut state, &[unknown], fact);
    assert_eq!(machine.read(&state, terms[0], &[]), unknown);
}
