//! Simulations. One text has both tasks: a rule labelled `old` is the input's alone, and one labelled
//! `new` is the output's, and stands for the input's rules whose numbers follow. The first property is the
//! input's and the last the output's. Each location stands for itself, with its hints as its invariants and rank.

use tribunal_ir::evidence::Step;
use tribunal_ir::{Id, LocationId, LocationKind, Op, ProcedureId, RuleId, Scope, Sort, Task, Terms, ThreadId};
use tribunal_kernel::Failure;
use tribunal_kernel::simulation::{Certificate, Ghost, Origin, Partner, Simulation};

use crate::{assert_refused, check, restrict, tasks, var};

#[derive(Clone)]
struct Forgery {
    input: Task,
    output: Task,
    relation: Simulation,
}

impl Forgery {
    fn of(text: &str) -> Forgery {
        let all = tasks(text);
        let (mut input, mut output) = (all[0].clone(), all[all.len() - 1].clone());
        input.model.rules = input.model.rules.into_values().filter(|it| !it.label.starts_with("new")).collect();
        output.model.rules = output.model.rules.into_values().filter(|it| it.label != "old").collect();
        let origins = output.model.rules.map(|rule| {
            let path = match rule.label.strip_prefix("new") {
                Some(numbers) => numbers.split_whitespace().map(|it| RuleId::new(it.parse().unwrap())).collect(),
                None => input.model.rules.ids().filter(|id| input.model.rules[*id] == *rule).collect(),
            };
            Origin { path, ..Origin::default() }
        });
        let partners =
            input.model.locations.iter().filter(|it| input.model.cut_reason(it.0).is_none()).map(|(at, it)| {
                let (invariants, rank) = (it.hints.invariants.clone(), Vec::from_iter(it.hints.measure));
                (at, Partner { stack: vec![at], invariants, rank, ..Partner::default() })
            });
        let (terms, locations) = (input.model.terms.clone(), partners.collect());
        Forgery { relation: Simulation { terms, locations, origins, ..Simulation::default() }, input, output }
    }

    fn at(&self, name: &str) -> LocationId {
        self.input.model.locations.iter().find(|(_, location)| location.name == name).unwrap().0
    }

    fn partner(&mut self, name: &str) -> &mut Partner {
        self.relation.locations.get_mut(&self.at(name)).unwrap()
    }

    fn ghost(&mut self) -> Ghost {
        Ghost { is_due: self.relation.terms.declare("due", Sort::Bool), scope: None }
    }

    fn check(&self) -> Result<(), Failure> {
        check(&self.input, &self.output, &Certificate::Simulation(self.relation.clone().into()))
    }

    fn check_after(&self, change: impl FnOnce(&mut Forgery)) -> Result<(), Failure> {
        let mut changed = self.clone();
        change(&mut changed);
        changed.check()
    }
}

const ALONE: &str = "global g: 0..3  global h: 0..3  procedure p (n: 0..3) locals (m: 0..3, k: 0..3)
    location a location b location c  thread s runs p  init g = 0  init h = 0";
const OTHER: &str = "procedure q locals (w: 0..3) location l location z  thread t runs q";
const CALLS: &str = "procedure f (x: 0..3) returns (r: 0..3) location entry
    location wait in p calls f into (m) resume b handler c";
const NONE_BAD: &str = "property none unreachable { }";

fn alone(rest: &str) -> Forgery {
    Forgery::of(&format!("{ALONE} {rest}"))
}

#[test]
fn a_certificate_has_the_form_that_the_check_relies_on() {
    let plain = alone(&format!("{CALLS} location gone cut why  rule {{ from a goto b set g = (+ g h) }} {NONE_BAD}"));
    assert_eq!(plain.check(), Ok(()));
    let changes: [fn(&mut Forgery); 8] = [
        |it| it.relation.terms = Terms::default(),
        |it| _ = it.output.model.terms.int(77),
        |it| _ = (it.input.model.terms.int(77), it.relation.terms.int(78)),
        |it| _ = (it.input.model.terms.declare("v", Sort::Int), it.relation.terms.declare("v", Sort::Bool)),
        |it| it.relation.depth = Some(var(&it.input, "g")),
        |it| it.relation.duties = [(0, false), (1, false)].into_iter().zip([it.ghost(); 2]).collect(),
        |it| it.partner("c").stack = vec![it.at("gone")],
        |it| {
            let [g, h] = ["g", "h"].map(|name| it.input.model.terms.var(var(&it.input, name)));
            it.input.model.terms.apply(Op::Sub, &[g, h]);
            it.relation.terms.apply(Op::Sub, &[h, g]);
        },
    ];
    changes.into_iter().for_each(|change| assert_refused(plain.check_after(change), "not of a form"));
    assert_refused(
        plain.check_after(|it| it.output.model.initial_constraint = it.output.model.terms.int(0)),
        "not bool",
    );
    let calling = format!("{CALLS} rule {{ from a call wait (0) }}");
    for rest in [format!("{calling} {NONE_BAD}"), format!("{CALLS} property p modal {{ yes = atom true }} {NONE_BAD}")]
    {
        let buried = |it: &mut Forgery| it.partner("c").stack = vec![it.at("wait"), it.at("entry")];
        assert_refused(alone(&rest).check_after(buried), "not of a form");
    }
    for more in [OTHER, "rule old { from a call wait (0) }", "rule new { from a call wait (0) }"] {
        assert_refused(
            alone(&format!("{CALLS} {more} property d delta {{ goal g false }} {NONE_BAD}")).check(),
            "not of a form",
        );
    }
}

#[test]
fn counters_serve_only_the_safety_of_fixed_threads() {
    let counted = |rest: &str, change: fn(&mut Forgery)| {
        alone(&format!("{CALLS} {rest}")).check_after(|it| {
            it.relation.counters = Some(it.input.model.threads.map(|_| it.relation.terms.declare("at", Sort::Int)));
            it.relation.locations.values_mut().for_each(|partner| partner.stack.clear());
            change(it);
        })
    };
    assert_eq!(counted(NONE_BAD, |_| ()), Ok(()));
    assert_refused(counted("property d deadlock_free", |_| ()), "not of a form");
    for rule in ["old { from a call wait (0) }", "new { from a call wait (0) }", "old { spawn f (0) }"] {
        assert_refused(counted(&format!("rule {rule} {NONE_BAD}"), |_| ()), "not of a form");
    }
    assert_refused(counted(NONE_BAD, |it| it.partner("b").invariants.push(Terms::TRUE)), "not of a form");
    assert_refused(counted(NONE_BAD, |it| _ = it.relation.hidden.insert(it.at("b"))), "not of a form");
    let unwatched = alone(
        "rule { from a goto b set m = 1 }
        property p unreachable { at () when (= s.m 1) } property q unreachable { at () when (= g 1) }",
    );
    let [g, m] = ["g", "m"].map(|name| var(&unwatched.input, name));
    let by_thread = |it: &mut Forgery| _ = it.relation.equals.insert(g, (Scope::Thread(ThreadId::new(0)), m));
    assert_refused(unwatched.check_after(by_thread), "a violation is lost");
}

/// The steps to `b` and from there are one in the output.
fn merged(threads: &str, second: &str, rest: &str) -> Result<(), Failure> {
    let rules = format!("rule old {{ from a goto b set g = 1 }} rule old {{ from b goto c {second} }}");
    alone(&format!("{threads} {rules} {rest}")).check_after(|it| {
        it.relation.hidden.insert(it.at("b"));
        it.relation.locations.remove(&it.at("b"));
    })
}

#[test]
fn nothing_may_see_a_merged_step() {
    let (rule, safe) = (r#"rule "new 0 1" { from a goto c set g = 1 set m = 1 }"#, "property p unreachable { at (c) }");
    for claim in [safe, "property p ltl fair { x = atom (= g 1) }", "property p deadlock_free"] {
        assert_eq!(merged(OTHER, "set m = 1", &format!("{rule} {claim}")), Ok(()), "{claim}");
    }
    for second in ["set h = 1", "set m = g", "when (at t l)", "when (= t.w 0)", "spawn q"] {
        assert_refused(merged(OTHER, second, safe), "may be seen");
    }
    for rest in [
        "property p unreachable { at () when (= s.m 0) }",
        "property p unreachable { at () when (at s b) }",
        "property p unreachable { at () when (at s c) }",
        "property p unreachable { at (b) }",
        "property p ltl { x = atom true  y = next x }",
        "rule { from c goto c from l goto l } property p ltl fair { x = atom true }",
        "property p never { state x initial }",
        "property p ltl { x = atom true } property none unreachable { }",
    ] {
        assert_refused(merged(OTHER, "set m = 1", rest), "may be seen");
    }
    assert_refused(merged("", "set h = 1", "property p unreachable { at () when (< h g) }"), "may be seen");
    assert_refused(merged("", "set m = s.k", safe), "may be seen");
}

#[test]
fn a_merged_step_always_goes_on_and_is_followed() {
    let claim = "property p unreachable { at () when (= g 1) }";
    assert_refused(merged(OTHER, "", claim), "is lost");
    assert_refused(
        merged(OTHER, "when (= m 1)", &format!(r#"rule "new 0 1" {{ from a goto c when (= m 1) set g = 1 }} {claim}"#)),
        "is lost",
    );
}

#[test]
fn the_output_has_room_for_every_value() {
    let relay = alone(&format!(
        "{CALLS} procedure q (y: 0..3) location l  rule {{ choose (v: 0..3) from a call wait (v) }}
        rule {{ choose (u: 0..3) from entry return (u) }} rule {{ from entry throw }}
        rule {{ choose (e: 0..3) from b goto b set g = e }} rule {{ choose (d: 0..3) from c goto c spawn q (d) }} {NONE_BAD}"
    ));
    assert_eq!(relay.check(), Ok(()));
    for name in ["n", "v", "x", "r", "m", "g", "y"] {
        assert_refused(relay.check_after(|it| restrict(&mut it.output, name, 0, 2)), "is lost");
    }
    let changes: [fn(&mut tribunal_ir::CallSite); 2] = [|site| site.handler = None, |site| site.receivers.clear()];
    for change in changes {
        let at_site = |it: &mut Forgery| {
            let at = it.at("wait");
            let LocationKind::Waiting(site) = &mut it.output.model.locations[at].kind else { panic!("it is a site") };
            change(site);
        };
        assert_refused(relay.check_after(at_site), "is lost");
    }
    assert_refused(relay.check_after(|it| it.output.model.rules[RuleId::new(4)].spawns.clear()), "is lost");
    let fixed = |it: &mut Forgery| {
        let (n, terms) = (var(&it.input, "n"), &mut it.output.model.terms);
        let (n, zero) = (terms.read(Scope::Thread(ThreadId::new(0)), n), terms.int(0));
        it.output.model.initial_constraint = terms.equal(n, zero);
        it.relation.terms = terms.clone();
    };
    assert_refused(relay.check_after(fixed), "an initial state is lost");
}

#[test]
fn frames_and_threads_stand_for_their_like() {
    let staying = format!(r#"{CALLS} rule old {{ from a call wait (0) }} rule "new 0" {{ from a goto c }} {NONE_BAD}"#);
    assert_refused(alone(&staying).check_after(|it| it.partner("c").stack = vec![it.at("wait")]), "is lost");
    let misplaced = alone(&format!("property p unreachable {{ at (a) }} {NONE_BAD}"));
    assert_refused(misplaced.check_after(|it| it.partner("a").stack = vec![it.at("b")]), "an initial state is lost");
    for bad in ["(at s entry)", "(= s.x 1)"] {
        let rest = format!("{CALLS} rule {{ from a call wait (1) }} property p unreachable {{ at () when {bad} }}");
        assert_eq!(alone(&rest).check(), Ok(()));
        assert_refused(alone(&format!("{rest} {NONE_BAD}")).check(), "a violation is lost");
    }
    let leaving = alone(&format!("rule new {{ from a goto b }} property p unreachable {{ at (a) }} {NONE_BAD}"));
    assert_refused(leaving.check(), "a violation is lost");
}

#[test]
fn what_is_read_by_name_is_the_same_in_both() {
    let skipping = alone(
        r#"rule old { from a goto b set m = 1 } rule "new 0" { from a goto b }
        procedure spare locals (m: 0..3) location unused  property p unreachable { at () when (= s.m 1) }"#,
    );
    let (m, k) = (var(&skipping.input, "m"), var(&skipping.input, "k"));
    assert_refused(skipping.check_after(|it| _ = it.partner("b").dead.insert(m)), "read by name");
    assert_refused(skipping.check_after(|it| _ = it.relation.equals.insert(m, (Scope::Mover(0), k))), "read by name");
    let without = |it: &mut Forgery| it.output.model.procedures[ProcedureId::new(0)].locals.retain(|var| *var != m);
    assert_refused(skipping.check_after(without), "a violation is lost");
    let ending = alone("init s.m = 1  rule { from a exit } property p unreachable { at () when (= s.m 0) }");
    assert_eq!(ending.check(), Ok(()));
    assert_refused(ending.check_after(|it| restrict(&mut it.output, "m", 1, 3)), "read by name");
}

#[test]
fn a_variable_is_unrelated_only_where_it_is_dead() {
    let skipping = alone(
        r#"rule old { from a goto b set m = 1 set k = 1 } rule "new 0" { from a goto b set k = 1 } rule { from b goto c }
        property p unreachable { at (c) when (= m 1) }"#,
    );
    let m = var(&skipping.input, "m");
    assert_refused(skipping.check_after(|it| _ = it.partner("b").dead.insert(m)), "is lost");
    let renamed = alone(
        r#"rule old { from a goto b set g = 1 } rule "new 0" { from a goto b }
        property p unreachable { at () when (= g 1) } property q unreachable { at () when (= h 1) }"#,
    );
    let [g, h] = ["g", "h"].map(|name| var(&renamed.input, name));
    let crossed = |it: &mut Forgery| it.relation.equals.extend([(h, (Scope::Shared, g)), (g, (Scope::Shared, h))]);
    assert_refused(renamed.check_after(crossed), "is lost");
}

#[test]
fn an_invariant_outlasts_every_step() {
    let bad = format!("property p unreachable {{ at (a) when (= g 1) }} {NONE_BAD}");
    let hinted = |rest: &str| alone(&format!("hint a invariant (= g 0) {rest} {bad}"));
    assert_eq!(hinted("").check(), Ok(()));
    let racing = hinted(&format!("{OTHER} rule {{ from l goto z set g = 1 }}"));
    assert_refused(racing.check(), "reads what it may not");
    let everywhere = |it: &mut Forgery| it.relation.invariants = std::mem::take(&mut it.partner("a").invariants);
    assert_refused(racing.check_after(everywhere), "is lost");
    let on_entry = "init s.n = 0  hint a invariant (= (old n) 0)  hint b invariant (= (old n) 0)
        rule { from a goto b set n = 1 } property p unreachable { at (b) when (= n 1) }";
    assert_refused(alone(&format!("{on_entry} {NONE_BAD}")).check(), "a violation is lost");
    let own =
        alone(&format!("{} property q unreachable {{ at (b) when (= n 0) }}", on_entry.replace("when (= n 1)", "")));
    let n = var(&own.input, "n");
    assert_refused(own.check_after(|it| _ = it.partner("b").dead.insert(n)), "a violation is lost");
    let unread = alone(&format!(
        "property p unreachable {{ at () when (= g 0) }} {NONE_BAD} subject {{ at () when (= s.m 1) }}"
    ));
    let beyond = |it: &mut Forgery| {
        it.relation.invariants.push(it.output.property.subjects[0][0].constraint);
        it.output.model.initial_constraint = Terms::FALSE;
        it.input.property = it.output.property.clone();
    };
    assert_refused(unread.check_after(beyond), "reads what it may not");
}

#[test]
fn a_deadlock_is_not_lost() {
    let stuck = alone("property p deadlock_free");
    let rests = |it: &mut Forgery| it.output.model.locations[LocationId::new(0)].kind = LocationKind::End;
    assert_refused(stuck.check_after(rests), "cannot be compared");
    assert_refused(
        alone(r#"rule old { from a goto a when false } rule "new 0" { from a goto a } property p deadlock_free"#)
            .check(),
        "is new",
    );
    let resting = "procedure p location a end location b end  procedure q location l  thread s runs p";
    assert_eq!(Forgery::of(&format!("{resting} property p deadlock_free {NONE_BAD}")).check(), Ok(()));
    for model in [ALONE, "", &format!("{resting} rule {{ from a goto b spawn q }}")] {
        assert_refused(
            Forgery::of(&format!("{model} property p deadlock_free {NONE_BAD}")).check(),
            "a violation is lost",
        );
    }
    let throwing = Forgery::of(&format!(
        "procedure p location a location wait calls f resume a  procedure f location entry  thread s runs p
        rule {{ from a call wait }} rule {{ from entry throw }} property p deadlock_free {NONE_BAD}"
    ));
    let way = |rule| Step { rule: RuleId::new(rule), threads: vec![ThreadId::new(0)], choices: Vec::new() };
    assert_refused(throwing.check_after(|it| it.relation.ways = vec![way(0), way(1)]), "a violation is lost");
}

#[test]
fn a_return_that_its_caller_refuses_is_no_step() {
    let model = Forgery::of(
        r#"procedure p location a location wait calls f resume a location inside  procedure f location entry
        thread s runs p  rule old { from a call wait } rule old { from entry throw }
        rule "new 0" { from a goto inside } rule "new 1" { from inside goto inside } property p deadlock_free"#,
    );
    let inlined = |it: &mut Forgery| {
        it.partner("inside").stack = vec![it.at("wait"), it.at("entry")];
        [it.at("wait"), it.at("entry")].iter().for_each(|at| _ = it.relation.locations.remove(at));
    };
    assert_refused(model.check_after(inlined), "is new");
    let calling = "procedure p location a location wait calls f resume a  procedure f location entry
        thread s runs p  rule { from a call wait }";
    let spinning = r#"rule old { from entry throw } rule "new 1" { from entry goto entry } property p deadlock_free"#;
    assert_refused(Forgery::of(&format!("{calling} {spinning}")).check(), "is new");
    assert_refused(Forgery::of(&format!("{calling} rule old {{ from entry return }} {NONE_BAD}")).check(), "is lost");
}

#[test]
fn a_delta_needs_a_falling_rank_and_no_early_end() {
    let towards_b = |rules: &str| {
        alone(&format!("{rules} property d delta {{ goal g (or (at s b) (at s c)) }} {NONE_BAD}")).check()
    };
    let ranked = "hint a measure (- 3 g)  hint b measure -1  rule { from a goto b }";
    assert_eq!(towards_b(&format!("{ranked} rule {{ from a goto a set g = (+ g 1) }}")), Ok(()));
    assert_refused(towards_b(&format!("{ranked} rule {{ from a goto a }}")), "is lost");
    assert_refused(towards_b(&format!("{ranked} rule {{ from a exit }}")), "a violation is lost");
    assert_refused(towards_b(""), "a violation is lost");
    let unsure = alone("property d delta { goal g false } property q unreachable { at (a) when (= s.m 1) }");
    let m = var(&unsure.input, "m");
    assert_refused(unsure.check_after(|it| _ = it.partner("a").dead.insert(m)), "read by name");
}

#[test]
fn a_monitor_keeps_every_duty() {
    let monitored = |formula: &str, duties: &[usize], never_due: bool| {
        let rules = "rule { from a call wait (0) } rule { from entry return (1) }";
        alone(&format!("{CALLS} {rules} property p modal {{ no = atom false  root = {formula} no }} {NONE_BAD}"))
            .check_after(|it| {
                it.relation.depth = Some(it.relation.terms.declare("depth", Sort::Int));
                it.relation.duties = duties.iter().map(|node| ((*node, false), it.ghost())).collect();
                if never_due {
                    let is_due = it.relation.terms.var(it.relation.duties[&(0, false)].is_due);
                    it.relation.invariants.push(it.relation.terms.not(is_due));
                }
            })
    };
    assert_refused(monitored("box (call)", &[], false), "leaves out");
    assert_refused(monitored("box (call)", &[1], false), "leaves out a duty");
    assert_refused(monitored("over (call)", &[1], false), "leaves out a duty");
    assert_refused(monitored("within (call)", &[0, 1], false), "leaves out a duty");
    assert_eq!(monitored("box (return result 2)", &[0, 1], true), Ok(()));
    assert_refused(monitored("box (return result 1)", &[0, 1], true), "is lost");
}

#[test]
fn a_temporal_monitor_is_bad_where_the_formula_fails() {
    for (claim, duty) in [
        ("ltl { x = atom (= g 1) }", (0, false)),
        ("ltl { x = atom (= g 1)  y = always x }", (1, false)),
        ("ltl { x = atom (= g 0)  y = not x  z = eventually y }", (2, false)),
        ("never { state x initial accepting  edge x x }", (0, true)),
    ] {
        let watched = |it: &mut Forgery| {
            let ghost = it.ghost();
            it.relation.duties.insert(duty, ghost);
            it.relation.invariants.push(it.relation.terms.var(ghost.is_due));
        };
        let both = format!("property p {claim} property q unreachable {{ at () when (= g 1) }}");
        assert_refused(alone(&both).check_after(watched), "a violation is lost");
    }
}
