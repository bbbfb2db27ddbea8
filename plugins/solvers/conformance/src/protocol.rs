//! The order and the effects of calls.

use std::time::Duration;

use tribunal_ir::solver::Answer::{Sat, Unknown, Unsat};
use tribunal_ir::solver::Solvers;
use tribunal_ir::{Id, Op, Scope, Sort, TermId, Terms, Value};

use crate::random::sorts;

pub(crate) fn fresh(terms: &mut Terms, sort: Sort) -> TermId {
    let var = terms.declare("x", sort);
    terms.var(var)
}

pub fn scopes_nest(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let x = fresh(&mut terms, Sort::Int);
    let [wide, low, high] = [(0, 9), (0, 3), (6, 20)].map(|(lo, hi)| terms.between(x, lo, hi));
    solver.assert(&terms, wide).unwrap();
    for _ in 0..3 {
        solver.push().unwrap();
        solver.assert(&terms, low).unwrap();
        solver.push().unwrap();
        solver.assert(&terms, high).unwrap();
        assert_eq!(solver.check(&terms, &[]), Ok(Unsat));
        solver.pop().unwrap();
        assert_eq!(solver.check(&terms, &[]), Ok(Sat));
        assert_eq!(solver.check(&terms, &[high]), Ok(Unsat));
        solver.pop().unwrap();
        solver.push().unwrap();
        solver.assert(&terms, Terms::FALSE).unwrap();
        solver.pop().unwrap();
        assert_eq!(solver.check(&terms, &[high]), Ok(Sat));
        assert!(Sort::Range { lo: 6, hi: 9 }.contains(&solver.values(&terms, &[x]).unwrap()[0]));
    }
}

pub fn cores_suffice(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let [a, b, c, aside] = [(); 4].map(|()| fresh(&mut terms, Sort::Bool));
    let (first, second, denial) = (terms.implies(a, b), terms.implies(b, c), terms.not(c));
    solver.assert(&terms, second).unwrap();
    let assumed = [denial, aside, first, a];
    assert_eq!(solver.check(&terms, &assumed), Ok(Unsat));
    let core = solver.core().unwrap();
    assert!(core == [denial, first, a] || core == assumed, "the core of {assumed:?} is {core:?}");
    assert_eq!(solver.check(&terms, &assumed[1..]), Ok(Sat));
}

/// The bundled solvers do more than they must.
pub fn cores_are_small(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let [x, y, z] = [(); 3].map(|()| fresh(&mut terms, Sort::Int));
    let flag = fresh(&mut terms, Sort::Bool);
    let (aside, below, above) = (terms.between(z, 1, 5), terms.less(x, y), terms.less(y, x));
    let (guarded, unset) = (terms.implies(flag, above), terms.not(flag));
    assert_eq!(solver.check(&terms, &[guarded, aside, flag, Terms::TRUE, below, flag]), Ok(Unsat));
    assert_eq!(solver.core(), Ok(vec![guarded, flag, below]));
    assert_eq!(solver.check(&terms, &[unset, aside, flag]), Ok(Unsat));
    assert_eq!(solver.core(), Ok(vec![unset, flag]));
    assert_eq!(solver.check(&terms, &[aside, Terms::FALSE]), Ok(Unsat));
    assert_eq!(solver.core(), Ok(vec![Terms::FALSE]));
    solver.assert(&terms, below).unwrap();
    assert_eq!(solver.check(&terms, &[above]), Ok(Unsat));
    assert_eq!(solver.core(), Ok(vec![above]));
    solver.assert(&terms, above).unwrap();
    assert_eq!(solver.check(&terms, &[aside]), Ok(Unsat));
    assert_eq!(solver.core(), Ok(vec![]));
}

pub fn models_are_complete(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    for sort in sorts() {
        let [unseen, a, b] = [(); 3].map(|()| fresh(&mut terms, sort.clone()));
        let same = terms.equal(a, b);
        solver.push().unwrap();
        solver.assert(&terms, same).unwrap();
        solver.pop().unwrap();
        assert_eq!(solver.check(&terms, &[]), Ok(Sat), "{sort}");
        let values = solver.values(&terms, &[unseen, a, b]).unwrap();
        assert!(values.iter().all(|value| sort.contains(value)), "{sort}");
        assert_eq!(solver.values(&terms, &[same]), Ok(vec![Value::Bool(values[1].equals(&values[2]))]));
    }
}

pub fn scopes_are_distinct(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let x = terms.declare("x", Sort::Range { lo: 0, hi: 1 });
    let scopes = [Scope::Shared, Scope::Entry, Scope::Mover(0), Scope::Mover(1), Scope::Thread(Id::new(0))];
    let reads = scopes.map(|scope| terms.read(scope, x));
    let mut facts: Vec<TermId> = (0..).zip(reads).map(|(value, read)| terms.between(read, value, value)).collect();
    let (here, there) = (terms.at(Id::new(0), Id::new(0)), terms.at(Id::new(0), Id::new(1)));
    facts.extend([here, terms.not(there)]);
    assert_eq!(solver.check(&terms, &facts), Ok(Sat));
    assert_eq!(solver.values(&terms, &reads), Ok((0..5).map(Value::int).collect()));
    assert_eq!(solver.values(&terms, &[here, there]), Ok(vec![Value::Bool(true), Value::Bool(false)]));
}

pub fn theories_may_come_late(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let x = fresh(&mut terms, Sort::Int);
    let (small, large) = (terms.between(x, 0, 3), terms.between(x, 4, 9));
    solver.push().unwrap();
    solver.assert(&terms, small).unwrap();
    for sort in sorts() {
        let [a, b] = [(); 2].map(|()| fresh(&mut terms, sort.clone()));
        let differ = terms.unequal(a, b);
        assert_eq!(solver.check(&terms, &[differ]), Ok(Sat), "{sort}");
        assert_eq!(solver.values(&terms, &[differ, small]), Ok(vec![Value::Bool(true); 2]), "{sort}");
        assert_eq!(solver.check(&terms, &[differ, large]), Ok(Unsat), "{sort}");
    }
    solver.pop().unwrap();
    assert_eq!(solver.check(&terms, &[large]), Ok(Sat));
}

/// Twenty pigeons in nineteen holes are far beyond resolution.
pub fn a_time_limit_ends_a_check(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let pigeons = [(); 20].map(|()| [(); 19].map(|()| fresh(&mut terms, Sort::Bool)));
    let mut rules = Vec::new();
    for (number, holes) in pigeons.iter().enumerate() {
        rules.push(terms.or(*holes));
        for (mine, theirs) in pigeons[..number].iter().flat_map(|other| holes.iter().zip(other)) {
            let both = terms.and([*mine, *theirs]);
            rules.push(terms.not(both));
        }
    }
    let hard = terms.and(rules);
    for limit in [Duration::ZERO, Duration::from_millis(50)] {
        solver.set_time_limit(Some(limit)).unwrap();
        assert!(matches!(solver.check(&terms, &[hard]), Ok(Unknown(_))));
    }
    solver.set_time_limit(None).unwrap();
    assert_eq!(solver.check(&terms, &[pigeons[0][0]]), Ok(Sat));
    let absent = terms.not(pigeons[0][0]);
    assert_eq!(solver.check(&terms, &[pigeons[0][0], absent]), Ok(Unsat));
}

pub fn misuse_is_an_error(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let number = fresh(&mut terms, Sort::Int);
    assert!(solver.pop().is_err());
    assert!(solver.assert(&terms, number).is_err());
    assert!(solver.check(&terms, &[number]).is_err());
    assert!(solver.values(&terms, &[number]).is_err());
    assert_eq!(solver.check(&terms, &[]), Ok(Sat));
    assert!(solver.core().is_err());
    assert_eq!(solver.check(&terms, &[Terms::FALSE]), Ok(Unsat));
    assert!(solver.values(&terms, &[number]).is_err());
}

pub fn threads_do_not_interfere(solvers: &(impl Solvers + Sync)) {
    let work = |offset: i32| {
        let mut terms = Terms::default();
        let x = fresh(&mut terms, Sort::Int);
        let mut instances = [solvers.open().unwrap(), solvers.open().unwrap()];
        for round in 0..30 {
            for (value, solver) in (offset + round..).zip(&mut instances) {
                let pinned = terms.between(x, value, value);
                assert_eq!(solver.check(&terms, &[pinned]), Ok(Sat));
            }
            for (value, solver) in (offset + round..).zip(&mut instances) {
                assert_eq!(solver.values(&terms, &[x]), Ok(vec![Value::int(value)]));
            }
        }
    };
    std::thread::scope(|scope| [0, 100, 200].map(|offset| scope.spawn(move || work(offset))).map(|run| run.join()))
        .into_iter()
        .for_each(Result::unwrap);
}

pub fn deep_terms_cost_no_stack(solvers: &impl Solvers) {
    let (mut terms, mut solver) = (Terms::default(), solvers.open().unwrap());
    let (x, one) = (fresh(&mut terms, Sort::Int), terms.int(1));
    let deep = (0..20_000).fold(x, |term, _| terms.apply(Op::Sub, &[term, one]));
    let pinned = terms.between(deep, 0, 0);
    assert_eq!(solver.check(&terms, &[pinned]), Ok(Sat));
    assert_eq!(solver.values(&terms, &[x]), Ok(vec![Value::int(20_000)]));
}
