//! The kernel accepts what each pass makes of seeded random tasks, and no corruption of it that hides a violation.

use std::time::Duration;

use fastrand::Rng;
use tribunal_elaborate::Plain;
use tribunal_generate::{Kind, Options};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{
    Action, Claim, Fact, Id, LocationId, LocationKind, RuleId, Sort, Task, TermId, Terms, validate_task,
};
use tribunal_kernel::simulation::{Certificate, Origin, Partner, Simulation, check_pass};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Link, Pass, Route};
use tribunal_syntax::Source;
use tribunal_z3::Z3;

const TIME: Option<Duration> = Some(Duration::from_secs(20));
const MUTANTS: usize = 12;

/// By the kernel's own search, unless there is too much to search.
fn holds(task: &Task) -> Option<bool> {
    match tribunal_elaborate::check(
        task,
        &Evidence::Exhaustion { states: 0 },
        &[],
        Limits { states: Some(400), time: None },
    ) {
        Err(Failure::Undecided(_)) => None,
        outcome => Some(outcome.is_ok()),
    }
}

fn another_value(rng: &mut Rng, terms: &mut Terms, old: TermId) -> TermId {
    let sort = terms.sort(old).clone();
    let parts = Vec::from_iter(terms.subterms([old]).into_iter().filter(|part| *terms.sort(*part) == sort));
    match (rng.u32(..3), &sort) {
        (0, Sort::Bool) => terms.not(old),
        (0, Sort::Int) => {
            let change = terms.int(if rng.bool() { 1 } else { -1 });
            terms.sum([old, change])
        }
        (1, _) => parts[rng.usize(..parts.len())],
        _ => terms.constant(sort.default_value()),
    }
}

/// Makes one of the mistakes that a pass could.
fn corrupt(rng: &mut Rng, Task { model, property }: &mut Task) -> Option<()> {
    let terms = &mut model.terms;
    let rule = rng.choice(model.rules.values_mut())?;
    let elsewhere = LocationId::new(rng.usize(..model.locations.len().max(1)));
    let term = match rng.u32(..10) {
        0 => return rng.choice(0..rule.assignments.len()).map(|at| _ = rule.assignments.remove(at)),
        1 => {
            let mover = rng.choice(0..rule.movers.len())?;
            rule.movers[mover].action = if rng.bool() { Action::Goto(elsewhere) } else { Action::Exit };
            return Some(());
        }
        2 => {
            let cuts = model.locations.values_mut().filter(|it| matches!(it.kind, LocationKind::Cut(_)));
            return cuts.map(|cut| cut.kind = LocationKind::End).last().or_else(|| rule.spawns.pop().map(drop));
        }
        3 => {
            let (var, Sort::Range { lo, hi }) =
                rng.choice(Vec::from_iter(terms.variables().iter())).map(|(var, it)| (var, it.sort.clone()))?
            else {
                return None;
            };
            return (lo < hi).then(|| terms.restrict(var, Sort::Range { lo, hi: hi - 1 }));
        }
        4 => rng.choice(Vec::from_iter(
            model.initial_values.iter_mut().map(|set| &mut set.value).chain([&mut model.initial_constraint]),
        ))?,
        5 => rng.choice(property.claim.terms_mut())?,
        6 => &mut rule.guard,
        _ => rng.choice(Vec::from_iter(rule.terms_mut()))?,
    };
    *term = another_value(rng, terms, *term);
    Some(())
}

/// Spoils a certificate, as a wrong pass might to match its output.
fn bend(rng: &mut Rng, certificate: &mut Certificate) -> Option<()> {
    let Certificate::Simulation(it) = certificate else { return None };
    let partner = rng.choice(Vec::from_iter(it.locations.keys().copied()))?;
    match rng.u32(..5) {
        0 => drop(it.locations.remove(&partner)),
        1 => it.locations.get_mut(&partner)?.invariants.push(Terms::FALSE),
        2 => it.invariants.push(Terms::FALSE),
        3 => drop(it.hidden.insert(*it.locations[&partner].stack.last()?)),
        _ => it.locations.get_mut(&partner)?.dead = it.terms.variables().ids().collect(),
    }
    Some(())
}

#[derive(Debug, Default)]
struct Tally {
    checked: usize,
    trusted: Vec<String>,
    /// Corruptions after which the output had its property and the input did not.
    caught: usize,
}

/// Checks the last of the passes on each task that they apply to.
fn examine(passes: &[Pass], count: u64, tasks: impl Fn(&mut Rng) -> Vec<Task>) {
    let mut tally = Tally::default();
    for seed in 0..count {
        let rng = &mut Rng::with_seed(seed);
        for task in tasks(rng) {
            let Ok(route) = Route::apply(task, passes) else { continue };
            if route.task().model.rules.len() > 300 {
                continue;
            }
            let vouched = route
                .vouch(passes.len(), &[&Z3], TIME, &mut Plain)
                .unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
            tally.checked += usize::from(vouched.trusted.is_empty());
            tally.trusted.extend(vouched.trusted.iter().map(|(_, reason)| format!("seed {seed}: {reason}")));
            let (mut input, last) = route.stage(passes.len() - 1);
            let links = route.links(passes.len() - 1).filter(|_| holds(input) == Some(false)).unwrap_or_default();
            for Link { halfway, certificate } in &links {
                let output = halfway.as_ref().unwrap_or(last);
                tally.caught += (0..MUTANTS).filter(|_| catches(rng, input, output, certificate, seed)).count();
                input = output;
            }
        }
    }
    assert!(tally.checked >= 10 && tally.trusted.len() * 4 <= tally.checked && tally.caught >= 3, "{tally:?}");
}

/// Whether a corruption hid the input's violation. If so, the kernel must not accept it.
fn catches(rng: &mut Rng, input: &Task, output: &Task, certificate: &Certificate, seed: u64) -> bool {
    let (mut output, mut certificate) = (output.clone(), certificate.clone());
    if let Certificate::Simulation(simulation) = &certificate {
        output.model.terms = simulation.terms.clone();
    }
    (0..rng.usize(1..4)).for_each(|_| _ = corrupt(rng, &mut output));
    if validate_task(&output).is_err() || holds(&output) != Some(true) {
        return false;
    }
    if let Certificate::Simulation(simulation) = &mut certificate {
        simulation.terms = output.model.terms.clone();
    }
    let outcome = check_pass(input, &output, &certificate, &[&Z3], TIME, &mut Plain);
    assert!(outcome.is_err(), "seed {seed}");
    if bend(rng, &mut certificate).is_some() {
        assert!(check_pass(input, &output, &certificate, &[&Z3], TIME, &mut Plain).is_err(), "seed {seed}, bent");
    }
    matches!(outcome, Err(Failure::Rejected(_)))
}

fn random(kinds: &[Kind], options: Options) -> impl Fn(&mut Rng) -> Vec<Task> {
    move |rng| {
        let mut model = tribunal_generate::model(rng, &options);
        let kind = kinds[rng.usize(..kinds.len())];
        let property = tribunal_generate::property(rng, &mut model, kind);
        vec![Task { model, property }]
    }
}

fn imp(rng: &mut Rng) -> Vec<Task> {
    let source = Source::new("m.imp", &tribunal_generate::imp(rng, true));
    tribunal_imp::lower(&source, &Default::default()).unwrap().program.tasks().collect()
}

fn unreachability(tasks: impl Fn(&mut Rng) -> Vec<Task>) -> impl Fn(&mut Rng) -> Vec<Task> {
    move |rng| tasks(rng).into_iter().filter(|task| matches!(task.property.claim, Claim::Unreachable(_))).collect()
}

const SAFETY: &[Kind] = &[Kind::Unreachable];
const FLAT: Options = Options { calls: false, ..Options::ALL };
const ALONE: Options =
    Options { threads: false, shared_procedures: false, rendezvous: false, threadless_rules: false, ..Options::ALL };

#[test]
fn inline() {
    examine(&[Pass::Inline], 60, random(&Kind::ALL, Options::ALL));
    examine(&[Pass::Inline], 30, imp);
}

#[test]
fn interleave() {
    examine(&[Pass::Interleave], 50, random(SAFETY, FLAT));
    examine(&[Pass::BoundStack(1), Pass::Inline, Pass::Interleave], 40, unreachability(imp));
}

#[test]
fn simplify_among_threads() {
    examine(&[Pass::Simplify], 60, random(&Kind::ALL, Options::ALL));
    examine(&[Pass::Simplify], 60, random(&Kind::ALL, Options { named_reads: false, rendezvous: false, ..FLAT }));
}

#[test]
fn simplify_alone() {
    examine(&[Pass::Simplify], 60, random(&Kind::ALL, Options { named_reads: false, ..ALONE }));
    examine(&[Pass::Simplify], 30, imp);
}

#[test]
fn count() {
    examine(&[Pass::Count], 60, random(SAFETY, FLAT));
}

#[test]
fn rank() {
    examine(&[Pass::Interleave, Pass::Rank], 60, |rng| {
        let source = Source::new("m.tdl", &tribunal_generate::tdl(rng, false));
        tribunal_tdl::lower(&source).unwrap().program.tasks().collect()
    });
}

#[test]
fn contract() {
    examine(&[Pass::Contract], 100, |rng| {
        let mut task = random(&[Kind::Delta], Options { calls: false, ..ALONE })(rng).remove(0);
        let model = &mut task.model;
        let is_measure = |sort: &Sort| matches!(sort, Sort::Range { .. } | Sort::BitVec(_));
        let measures = Vec::from_iter(model.globals.iter().filter(|var| is_measure(&model.terms.variable(**var).sort)));
        for location in model.locations.values_mut() {
            let chosen = rng.choice(&measures).map(|var| model.terms.var(**var));
            location.hints.measure = Some(chosen.unwrap_or_else(|| model.terms.int(0)));
        }
        vec![task]
    });
}

#[test]
fn monitor_of_a_modal_formula() {
    examine(&[Pass::Monitor], 80, |rng| {
        let mut model = tribunal_generate::model(rng, &ALONE);
        let property = tribunal_generate::modal(rng, &mut model);
        let route = Route::apply(Task { model, property }, &[Pass::Monitor]).unwrap();
        // The solver's time grows quickly with the number of scopes.
        let model = &route.task().model;
        let scopes = model.globals.iter().filter(|var| model.terms.variable(**var).name.ends_with("_scope"));
        Vec::from_iter((scopes.count() <= 2).then(|| route.original().clone()))
    });
}

#[test]
fn monitors_of_deadlock_and_of_temporal_safety() {
    examine(&[Pass::MonitorDeadlock], 40, random(&[Kind::DeadlockFree], FLAT));
    examine(&[Pass::MonitorPrefix], 100, random(&[Kind::Ltl { fair: false }, Kind::Ltl { fair: true }], FLAT));
    examine(&[Pass::MonitorPrefix], 100, random(&[Kind::Never], FLAT));
}

#[test]
fn bounds() {
    examine(&[Pass::BoundStack(2)], 30, imp);
    examine(&[Pass::BoundData(2)], 40, unreachability(imp));
}

fn task(text: &str) -> Task {
    tribunal_ir::text::parse("m.tir", text).unwrap().tasks().next().unwrap()
}

#[test]
fn a_pass_stays_trusted_if_no_solver_answers() {
    let counter = task(
        "tir 1  global x: int  procedure p location l  thread t runs p  init x = 0
        rule { from l goto l when (< x 5) set x = (+ x 1) }  property small unreachable { at (l) when (> x 5) }",
    );
    let route = Route::apply(counter, &[Pass::Simplify]).unwrap();
    let trusted = |solvers, time| route.vouch(1, solvers, time, &mut Plain).unwrap().trusted.len();
    assert_eq!([trusted(&[&Z3], None), trusted(&[], None), trusted(&[&Z3], Some(Duration::ZERO))], [0, 1, 1]);
}

#[test]
fn a_monitor_may_not_lose_a_cut_that_comes_once_the_formula_is_met() {
    let input = task(
        r#"tir 1  procedure p location a location b location c cut "unknown"  thread t runs p
        rule { from a goto b }  rule { from b goto c }  property first ltl { here = atom (at t a) }"#,
    );
    let route = Route::apply(input, &[Pass::MonitorPrefix]).unwrap();
    let (certificate, mut output) = (route.links(0).unwrap().remove(0).certificate, route.task().clone());
    let check = |output: &Task| check_pass(route.original(), output, &certificate, &[&Z3], TIME, &mut Plain);
    assert!(check(&output).is_ok());
    output.model.rules.values_mut().last().unwrap().guard = Terms::FALSE;
    assert!(matches!(check(&output), Err(Failure::Rejected(_))));
}

#[test]
fn bound_spread() {
    let rounds = std::env::var("TRIBUNAL_ROUNDS").map_or(16, |rounds| rounds.parse().unwrap());
    examine(&[Pass::BoundSpread(2)], rounds, |rng| {
        let flatten = |task: Task| {
            let is_safety = matches!(task.property.claim, Claim::Unreachable(_));
            Route::apply(task, &[if is_safety { Pass::Interleave } else { Pass::InterleaveFairly }])
                .unwrap()
                .into_task()
        };
        let source = Source::new("m.imp", &tribunal_generate::counters(rng));
        tribunal_imp::lower(&source, &Default::default()).unwrap().program.tasks().map(flatten).collect()
    });
}

fn parsed(text: &str) -> Task {
    tribunal_ir::text::parse("m.tir", text).unwrap().tasks().next().unwrap()
}

/// The output has one more rule, which stands for these of the input.
fn check_with_new_rule(input: &Task, output: &Task, path: Vec<RuleId>) -> Result<(), Failure> {
    let kept = input.model.locations.ids().map(|at| (at, Partner { stack: vec![at], ..Partner::default() }));
    let paths = input.model.rules.ids().map(|rule| vec![rule]).chain([path]);
    let simulation = Simulation {
        terms: output.model.terms.clone(),
        locations: kept.collect(),
        origins: paths.map(|path| Origin { path, ..Origin::default() }).collect(),
        ..Simulation::default()
    };
    check_pass(input, output, &Certificate::Simulation(simulation.into()), &[&Z3], TIME, &mut Plain).map(drop)
}

#[test]
fn a_new_rule_may_not_strengthen_fairness() {
    // The fair rule is never enabled, so a run may idle for ever. A fair copy of the last rule forbids that.
    let input = parsed(
        "tir 1  global done: bool  init done = false
        rule { }  rule { when false }  rule { set done = true }
        property p ltl under { weak any (1) } { d = atom done  e = eventually d }",
    );
    let (mut output, [never, finish]) = (input.clone(), [1, 2].map(RuleId::new));
    let copy = output.model.rules.push(input.model.rules[finish].clone());
    assert_eq!(check_with_new_rule(&input, &output, vec![finish]), Ok(()));
    let Claim::Fair { constraints, .. } = &mut output.property.claim else { panic!("the claim has fairness") };
    constraints[0].rules.push(copy);
    assert!(check_with_new_rule(&input, &output, vec![finish, never]).is_err());
}

#[test]
fn a_goal_may_not_be_met_at_a_new_cut() {
    let mut input =
        parsed("tir 1  procedure p  location a  thread t runs p  rule { from a goto a }  property d deadlock_free");
    let stays = input.model.terms.at(Id::new(0), Id::new(0));
    let left = Fact { name: "left".into(), span: Default::default(), term: input.model.terms.not(stays) };
    input.property.claim = Claim::Delta { goal: vec![left], lemmas: Vec::new() };
    let (mut output, idle) = (input.clone(), RuleId::new(0));
    let cut = output.model.add_location(Id::new(0), "cut", Default::default());
    output.model.locations[cut].kind = LocationKind::Cut("past the bound".into());
    let escape = output.model.rules.push(input.model.rules[idle].clone());
    output.model.rules[escape].movers[0].action = Action::Goto(cut);
    output.model.rules[idle].guard = Terms::FALSE;
    let refusal = Failure::Undecided("the goal may be met at a cut".into());
    assert_eq!(check_with_new_rule(&input, &output, vec![idle]), Err(refusal));
}
