//! Each rule of the validator, broken once.

use tribunal_ir::evidence::{Invariant, Summary};
use tribunal_ir::{
    Id, LocationId, MAX_QUANTIFIER_DEPTH, Op, ProcedureId, Program, Rule, Scope, Sort, Span, TermId, Terms, VarId,
    text, validate, validate_invariant, validate_program, validate_task,
};

use crate::files::load;

const BASE: &str = "tir 1
    global g: 0..3  global n: name  var i: int  var j: int
    procedure main locals (m: int, flag: bool)
      location start  location site calls f into (m) resume start  location gone cut why
    procedure f (p: int) returns (r: int) locals (k: int)  location body
    thread t runs main
    rule { choose (c: int) from start call site (c) }
    hint start invariant (forall i (forall_in j 0 i (<= (old g) j)))";

#[test]
fn each_broken_rule_is_reported_on_its_line() {
    text::parse("base.tir", BASE).unwrap();
    for (addition, cause) in [
        ("procedure h locals (g: 0..3) location l", "both a global and a local"),
        ("procedure h returns (m: int) location l", "both a local and a result"),
        ("procedure h (a: int) locals (a: int) location l", "listed twice"),
        ("rule { choose (r: int) }", "both a result and a choice"),
        ("rule { choose (x: [int -> real]) }", "holds reals"),
        ("procedure h entry start", "not a location of `h`"),
        ("location s calls f resume start", "not a location of `f`"),
        ("location s calls f resume body handler s", "call site"),
        ("location s calls f into (k, p) resume body", "2 receivers for 1"),
        ("location s calls f into (m) resume body", "not the caller's local"),
        ("location s in main calls f into (flag) resume start", "`flag` is bool"),
        ("rule { from site exit }", "call site"),
        ("rule { from gone exit }", "is a cut"),
        ("rule { from start goto site }", "call site"),
        ("rule { from start goto body }", "not a location of `main`"),
        ("rule { from start call start }", "not a call site"),
        ("rule { from body call site (1) }", "not a location of `f`"),
        ("rule { from start call site }", "0 arguments in place of 1"),
        ("rule { from start call site (true) }", "`p` is int"),
        ("rule { from body return }", "0 results in place of 1"),
        ("rule { spawn f }", "0 arguments"),
        ("rule { set g = 1 set g = 2 }", "assigned twice"),
        ("rule { set r = 1 }", "cannot be assigned"),
        ("rule { from start exit set k = 1 }", "cannot be assigned"),
        ("rule { from start exit set t.m = 1 }", "cannot be assigned"),
        ("rule { from start exit set 1.m = 1 }", "cannot be assigned"),
        ("rule { set g = c }", "`c` is not in scope"),
        ("rule { from body return (r) }", "`r` is not in scope"),
        ("rule { from start exit set g = k }", "not a local of mover 0"),
        ("rule { from start exit set g = 1.m }", "not a local of mover 1"),
        ("rule { set g = t.g }", "not a local"),
        ("rule { set g = (old g) }", "no entry value"),
        ("rule { when (at t site) }", "call site"),
        ("rule { set n = (+ n n) }", "no arithmetic"),
        ("rule { when (= [-1/2] (vector n)) }", "below `bot`"),
        ("rule { when (forall i true) }", "without bounds"),
        ("rule { when (< i 0) }", "outside its quantifier"),
        ("rule { when (forall_in i 0 i true) }", "outside its quantifier"),
        ("rule { when (forall_in g 0 1 true) }", "both a global and a bound variable"),
        ("rule { when (forall_in i 0 1 (forall_in j 0 1 (forall_in i 0 1 true))) }", "bound again"),
        ("global h: 0..3 init h = 4", "outside 0..3"),
        ("global h: int init h = g", "`g` is not in scope"),
        ("global h: bool init h = (at t start)", "location cannot be read"),
        ("location l hint l measure true", "a measure is"),
        ("location l hint l invariant (= (old k) 0)", "no entry value"),
        ("property a unreachable { at (site) }", "call site"),
        ("property a unreachable { } subject { at () when flag }", "not a local of mover 0"),
        ("property a deadlock_free property a deadlock_free", "another property"),
        ("property a ltl { }", "empty"),
        ("property a ltl under { strong each (9) } { x = atom true }", "does not exist"),
        ("rule { } property a modal { x = atom true }", "one mover"),
        ("procedure h location l contract c of h requires true ensures ((= k 0))", "contract `c`"),
        ("assumption a flag", "assumption `a`"),
        ("property a delta { lemma l (= m 0) }", "lemma `l`"),
        ("rule { from start exit when (< m g) } rule { from body exit when (< m g) }", "not a local of mover 0"),
        ("rule { from start exit when (< m m) } rule { from body exit when (< m m) }", "not a local of mover 0"),
        ("rule { when (< g t.m) } global h: bool init h = (< g t.m)", "cannot be read"),
        ("var z: bool property a delta { lemma l z goal x z }", "goal `x`"),
    ] {
        let source = format!("{BASE}\n{addition}");
        let error = text::parse("bad.tir", &source).expect_err(addition);
        assert!(error.message.contains(cause) && error.range.start > BASE.len(), "{addition}: {error:?}");
    }
}

#[test]
fn quantifiers_nest_up_to_the_limit() {
    let nested = |depth: usize| {
        let variables: String = (0..depth).map(|n| format!("var v{n}: int ")).collect();
        let quantifiers: String = (0..depth).map(|n| format!("(forall_in v{n} 0 1 ")).collect();
        text::parse("nested.tir", &format!("tir 1 {variables} initially {quantifiers} true {}", ")".repeat(depth)))
    };
    let program = nested(MAX_QUANTIFIER_DEPTH).unwrap();
    tribunal_ir::interpreter::Interpreter::new(&program.systems[0].model).start(&[]).unwrap();
    let (all, outer) = (0..=MAX_QUANTIFIER_DEPTH, 0..MAX_QUANTIFIER_DEPTH);
    let variables: String = all.clone().map(|n| format!("var v{n}: int ")).collect();
    let body = format!("(< 0 (+ {}))", all.map(|n| format!("v{n} ")).collect::<String>());
    let open = outer.fold(body, |body, n| format!("(forall_in v{n} 0 1 {body})"));
    assert!(
        text::parse("open.tir", &format!("tir 1 {variables} initially {open}")).unwrap_err().message.contains("scope")
    );
    assert!(nested(MAX_QUANTIFIER_DEPTH + 1).unwrap_err().message.contains("nest at most"));
}

#[test]
fn errors_are_collected_and_dangling_ids_are_errors() {
    let mut task = load("recursion.tir").tasks().next().unwrap();
    assert_eq!(validate_task(&task), Ok(()));
    task.model.rules.values_mut().for_each(|rule| rule.guard = TermId::new(999));
    let errors = validate_task(&task).unwrap_err();
    assert_eq!(errors.len(), 5);
    assert_eq!(errors[0].to_string(), "line 21: rule `f(n)`: term#999 does not exist");
    task.model.globals.push(VarId::new(999));
    assert_eq!(validate(&task.model).unwrap_err()[0].to_string(), "the model: var#999 does not exist");
    assert!(validate_program(&Program::default()).is_err());
}

#[test]
fn a_term_shared_by_many_rules_is_judged_in_each() {
    let mut model = text::parse("base.tir", BASE).unwrap().systems.remove(0).model;
    let terms = &mut model.terms;
    let shared: Vec<VarId> = (0..12).map(|_| terms.declare("s", Sort::Bool)).collect();
    let reads: Vec<TermId> = shared.iter().map(|var| terms.var(*var)).collect();
    let guard = (0..50_000).fold(Terms::TRUE, |term, n| terms.intern(Op::Eq, &[term, reads[n % 12]]).unwrap());
    for _ in 0..50_000 {
        model.rules.push(Rule { guard, choices: shared.clone(), ..Rule::new("whole", Span::default(), Vec::new()) });
    }
    assert_eq!(validate(&model), Ok(()));
    model.rules.push(Rule { guard, choices: shared[1..].into(), ..Rule::new("short", Span::default(), Vec::new()) });
    assert_eq!(validate(&model).unwrap_err()[0].message, "rule `short`: `s` is not in scope");
}

#[test]
fn invariants_read_only_what_their_place_has() {
    let model = text::parse("base.tir", BASE).unwrap().systems.remove(0).model;
    let (procedure, body) = (ProcedureId::new(1), LocationId::new(3));
    let accepted = |scope, name: &str| {
        let mut terms = Terms::with_variables_of(&model.terms);
        let var = terms.variables().iter().find(|(_, variable)| variable.name == name).unwrap().0;
        let (read, bound) = (terms.read(scope, var), terms.declare("b", Sort::Int));
        let other = terms.var(bound);
        let less = terms.less(read, other);
        let term = terms.apply(Op::Forall(bound), &[less]);
        let blank = Summary { procedure, requires: Terms::TRUE, returns: None, throws: None };
        let places = [
            (vec![(body, term)], blank.clone()),
            (vec![], Summary { requires: term, ..blank.clone() }),
            (vec![], Summary { returns: Some(term), ..blank.clone() }),
            (vec![], Summary { throws: Some(term), ..blank }),
        ];
        places.map(|(locations, summary)| {
            validate_invariant(&model, &Invariant { terms: terms.clone(), locations, summaries: vec![summary] }).is_ok()
        })
    };
    assert_eq!(accepted(Scope::Shared, "g"), [true, false, true, true]);
    assert_eq!(accepted(Scope::Shared, "r"), [false, false, true, false]);
    assert_eq!(accepted(Scope::Mover(0), "k"), [true, false, false, false]);
    assert_eq!([accepted(Scope::Entry, "p"), accepted(Scope::Entry, "g")], [[true; 4]; 2]);
    let thread = Scope::Thread(Id::new(0));
    for (scope, name) in
        [(Scope::Entry, "k"), (Scope::Mover(0), "m"), (Scope::Shared, "c"), (Scope::Shared, "i"), (thread, "m")]
    {
        assert_eq!(accepted(scope, name), [false; 4], "{name}");
    }
    assert!(validate_invariant(&model, &Invariant::default()).is_err());
    for locations in [vec![body, body], vec![LocationId::new(1)], vec![LocationId::new(99)]] {
        let locations = locations.into_iter().map(|location| (location, Terms::TRUE)).collect();
        let invariant = Invariant { terms: model.terms.clone(), locations, summaries: Vec::new() };
        assert!(validate_invariant(&model, &invariant).is_err());
    }
}
