//! Random terms as circuits, and the symmetries that those allow, against the evaluator.

use fastrand::Rng;
use itertools::Itertools;
use tribunal_ground::{Circuit, Gate, Ground, Wire};
use tribunal_ir::evidence::Exchange;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Claim, Task, Value};

use crate::{task, with_terms};

/// For each letter that stands for a sort, its leaves and then its other forms.
type Grammar<'a> = &'a [(char, &'a [&'a str], &'a [&'a str])];

fn derive(rng: &mut Rng, grammar: Grammar, form: &str, depth: u8) -> String {
    let expand = |letter: char| match grammar.iter().find(|it| it.0 == letter) {
        None => letter.into(),
        Some((_, leaves, forms)) => {
            let is_leaf = depth == 0 || rng.u8(..4) == 0;
            let form = rng.choice(if is_leaf { *leaves } else { *forms }).unwrap();
            derive(rng, grammar, form, depth.saturating_sub(1))
        }
    };
    form.chars().map(expand).collect()
}

/// Also checks the range that is claimed for each wire on the way.
fn compute(circuit: &Circuit, cells: &[i64], wire: Wire) -> i64 {
    let (gate, operands) = circuit.gate(wire);
    let result = match (gate, &operands.iter().map(|it| compute(circuit, cells, *it)).collect_vec()[..]) {
        (Gate::Const(value), _) => value,
        (Gate::Cell(cell), _) => cells[cell],
        (Gate::Pick, [index, cases @ ..]) => cases[(*index as usize).min(cases.len() - 1)],
        (_, &[only]) => gate.compute(only, 0).unwrap(),
        (_, all) => all.iter().copied().reduce(|a, b| gate.compute(a, b).unwrap()).unwrap(),
    };
    let ((lo, hi), (tested, wanted)) = (circuit.range(wire), circuit.case(wire));
    assert!((lo..=hi).contains(&result), "{gate:?} gives {result}");
    assert!(tested == wire || result == i64::from(compute(circuit, cells, tested) == wanted));
    result
}

fn random_state(rng: &mut Rng, Task { model, .. }: &Task) -> State {
    let sorts = model.globals.iter().map(|var| &model.terms.variable(*var).sort);
    let globals = sorts.map(|sort| sort.size().map_or(Value::int(rng.i8(-9..9)), |size| sort.member(rng.u64(..size))));
    State { globals: globals.collect(), threads: Default::default() }
}

#[rustfmt::skip]
const OPERATORS: Grammar = &[
    ('N', &["i", "k", "n", "-2", "0", "1", "3", "4"], &[
        "(+ N N)", "(- N N)", "(- N)", "(* N N)", "(div N N)", "(mod N N)", "(quot N N)", "(rem N N)", "(ite B N N)",
        "(ubv_to_int W)", "(sbv_to_int W)", "(select V N)", "(select (select M N) N)",
    ]),
    ('W', &["w", "x", "0bv3", "1bv3", "6bv3"], &[
        "(bvnot W)", "(bvneg W)", "(bvand W W)", "(bvor W W)", "(bvxor W W)", "(bvadd W W)", "(bvsub W W)", "(bvmul W W)",
        "(bvudiv W W)", "(bvurem W W)", "(bvsdiv W W)", "(bvsrem W W)", "(bvshl W W)", "(bvlshr W W)", "(bvashr W W)",
        "(extract 4 2 (concat W W))", "(extract 3 1 (sign_extend 2 W))", "(extract 3 1 (zero_extend 2 W))", "(int_to_bv 3 N)",
    ]),
    ('B', &["on", "(= k 1)"], &[
        "(not B)", "(and B B)", "(or B B)", "(= N N)", "(< N N)", "(<= N N)", "(= V V)", "(bvult W W)", "(bvule W W)",
        "(bvslt W W)", "(bvsle W W)", "(forall_in j i k (< (select v j) 2))",
    ]),
    ('V', &["v", "(fill [int; 2] k)"], &["(store V N N)", "(select M N)", "(vector N N)"]),
    ('M', &["m"], &["(store M N V)"]),
];

#[test]
fn a_circuit_computes_what_its_term_means() {
    let globals = "global i: -3..2  global k: 0..3  global n: int  global on: bool  global w: bv3  global x: bv3
        global v: [0..2; 2]  global m: [[-1..1; 2]; 3]  var j: int";
    let rng = &mut Rng::with_seed(1);
    let written = ["N", "W", "B"].repeat(1500).into_iter().map(|sort| derive(rng, OPERATORS, sort, 3)).collect_vec();
    let (task, terms) = with_terms(globals, &written);
    let (ground, interpreter) =
        (Ground::new(&task.model, &task.property.claim, &terms).unwrap(), Interpreter::new(&task.model));
    for state in std::iter::repeat_with(|| random_state(rng, &task)).take(20) {
        let cells = ground.cells_in(&state).unwrap();
        for ((term, wire), shown) in terms.iter().zip(&ground.atoms).zip(&written) {
            let expected = State { globals: vec![interpreter.eval(&state, &[], *term).unwrap()], ..state.clone() };
            assert_eq!(Some(vec![compute(&ground.circuit, &cells, *wire)]), ground.cells_in(&expected), "{shown}");
        }
    }
}

#[rustfmt::skip]
const IDENTITIES: Grammar = &[
    ('N', &["i", "j", "k", "0", "1", "2", "3"], &["(select v N)", "(ite B N N)", "i", "j"]),
    ('B', &["(= i j)", "(= i 0)", "(= j 1)"], &["(= N N)", "(<= N N)", "(select f N)", "(and B B)", "(or B B)", "(not B)"]),
];

/// In the values from zero to two.
const SYMMETRIC: [&str; 4] =
    ["(= i j)", "(or (= i 0) (= i 1) (= i 2))", "(and (select f i) (= j 3))", "(= (ite (select f i) i 3) j)"];

#[test]
fn a_symmetry_changes_nothing_that_the_claim_sees() {
    let globals = "global i: -1..3  global j: -1..3  global k: -1..3  global v: [-1..3; 3]  global f: [bool; 3]";
    let (rng, mut found) = (&mut Rng::with_seed(2), 0);
    let drawn = std::iter::repeat_with(|| derive(rng, IDENTITIES, "B", 3)).take(2000);
    let written = SYMMETRIC.map(String::from).into_iter().chain(drawn).collect_vec();
    let (task, terms) = with_terms(globals, &written);
    let states = std::iter::repeat_with(|| random_state(rng, &task)).take(100).collect_vec();
    for (term, shown) in terms.into_iter().zip(written) {
        let mut ground = Ground::new(&task.model, &Claim::DeadlockFree, &[term]).unwrap();
        for (x, y) in [(0, 1), (1, 2), (0, 2), (1, 3), (2, 3)] {
            let (values, place) = ((x, y), |first: usize, at: i64| first + at as usize);
            let mut swap = [0, 1].map(|cell| Exchange { cells: (cell, cell), values }).to_vec();
            if y < 3 {
                let cells = [(place(3, x), place(3, y)), (place(3, 3 - x - y), place(3, 3 - x - y))];
                swap.extend(cells.into_iter().sorted().map(|cells| Exchange { cells, values }));
                swap.push(Exchange { cells: (place(6, x), place(6, y)), values: (0, 0) });
            }
            let is_symmetry = ground.is_symmetry(&swap, &[]);
            assert!(is_symmetry || y == 3 || !SYMMETRIC.contains(&&shown[..]), "{shown} under {x} and {y}");
            if is_symmetry {
                found += 1;
                for before in states.iter().map(|state| ground.cells_in(state).unwrap()) {
                    let mut after = before.clone();
                    for it @ Exchange { cells: (a, b), .. } in &swap {
                        [after[*a], after[*b]] =
                            [*b, *a].map(|cell| tribunal_ground::rows::exchanged(it, before[cell]));
                    }
                    let [before, after] =
                        [before, after].map(|cells| compute(&ground.circuit, &cells, ground.atoms[0]));
                    assert_eq!(before, after, "{shown} under {x} and {y}");
                }
            }
        }
    }
    assert!(found > 2000, "{found}");
}

#[test]
fn a_swap_keeps_ranges_heights_and_the_places_of_threads() {
    let task = task(
        "global a: 0..2  global b: 0..2  global c: 0..3
        procedure p location l location m  thread s runs p  thread t runs p  property p unreachable { }",
    );
    let mut ground = Ground::new(&task.model, &task.property.claim, &[]).unwrap();
    let mut allows = |cells, values, heights: &[Vec<u32>]| ground.is_symmetry(&[Exchange { cells, values }], heights);
    assert!(allows((0, 1), (0, 2), &[]) && allows((3, 4), (0, 0), &[]));
    for (cells, values) in
        [((1, 0), (0, 0)), ((1, 2), (0, 0)), ((1, 3), (0, 0)), ((0, 1), (0, 3)), ((0, 1), (-1, 0)), ((3, 4), (0, 1))]
    {
        assert!(!allows(cells, values, &[]), "{cells:?}, {values:?}");
    }
    assert!(!allows((3, 4), (0, 0), &[vec![], vec![], vec![], vec![0, 1], vec![1, 0]]));
}

#[test]
fn each_cell_of_each_choice_takes_every_value_that_the_guard_allows() {
    let task = task(
        "global x: 0..3  global v: [bool; 2]  global y: 0..3
        rule { choose (c: 0..3, d: [bool; 2], e: 0..3) when (and (< e 2) (< 0 c)) set x = c  set v = d  set y = e }
        property p unreachable { }",
    );
    let ground = Ground::new(&task.model, &task.property.claim, &[]).unwrap();
    assert_eq!(ground.moves[0].steps.len(), 3 * 4 * 2);
}

#[test]
fn a_number_too_wide_for_a_cell_is_refused() {
    for wide in ["global x: 0..4611686018427387904", "rule { choose (c: bv64) }", "rule { choose (c: name) }"] {
        let task = task(&format!("{wide} property p deadlock_free"));
        assert!(Ground::new(&task.model, &task.property.claim, &[]).is_err(), "{wide}");
    }
}

#[test]
fn two_cells_stay_equal_only_under_the_same_exchange() {
    assert_eq!([0, 1, 2, 3].map(|value| Gate::Swap(1, 3).compute(value, 0).unwrap()), [0, 3, 2, 1]);
    let (task, terms) = with_terms("global i: 0..2  global j: 0..2", &["(= i j)"]);
    let mut ground = Ground::new(&task.model, &task.property.claim, &terms).unwrap();
    let swap = |values| [Exchange { cells: (0, 0), values: (0, 1) }, Exchange { cells: (1, 1), values }];
    assert_eq!([(0, 1), (1, 2)].map(|values| ground.is_symmetry(&swap(values), &[])), [true, false]);
}
