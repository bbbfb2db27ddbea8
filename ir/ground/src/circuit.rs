//! Functions of the cells, as shared gates on integers. Truth values are 0 and 1.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::reach;

use crate::{Beyond, Map};

/// A gate's position. Its operands come before it.
pub type Wire = usize;
/// Both ends are included, and the ends of `i64` stand for no bound.
pub type Range = (i64, i64);

pub const FALSE: Wire = 0;
pub const TRUE: Wire = 1;
pub const ANY: Range = (i64::MIN, i64::MAX);
/// No constant and no bound reaches this, so none is mistaken for the want of a bound.
const HUGE: u64 = 1 << 62;
const MAX_WORK: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Const(i64),
    Cell(usize),
    Choice(usize),
    Within(i64, i64),
    /// Its operand, with these two values exchanged.
    Swap(i64, i64),
    /// The first operand is a position among the others. The last stands for any that is not there.
    Pick,
    And,
    Or,
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    Quot,
    Rem,
    Eq,
    Lt,
    Le,
    BitAnd,
    BitOr,
    Xor,
    Shr,
    /// These two are right only in their low bits.
    LowMul,
    LowShl,
}

impl Gate {
    /// With more than two operands, apply it to each in turn. `None` if the result outgrows 64 bits.
    #[inline(always)]
    pub fn compute(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Gate::Within(lo, hi) => ((lo <= a) & (a <= hi)).into(),
            Gate::Swap(x, y) if a == x || a == y => a ^ x ^ y,
            Gate::Swap(..) => a,
            Gate::And | Gate::BitAnd => a & b,
            Gate::Or | Gate::BitOr => a | b,
            Gate::Add => a.checked_add(b)?,
            Gate::Sub => a.checked_sub(b)?,
            Gate::Mul => a.checked_mul(b)?,
            Gate::Div | Gate::Quot if b == 0 => 0,
            Gate::Mod | Gate::Rem if b == 0 => a,
            Gate::Div => a.checked_div_euclid(b)?,
            Gate::Mod => a.checked_rem_euclid(b)?,
            Gate::Quot => a.checked_div(b)?,
            Gate::Rem => a.checked_rem(b)?,
            Gate::Eq => (a == b).into(),
            Gate::Lt => (a < b).into(),
            Gate::Le => (a <= b).into(),
            Gate::Xor => a ^ b,
            Gate::Shr => a >> b.clamp(0, 63),
            Gate::LowMul => a.wrapping_mul(b),
            Gate::LowShl => a << b.clamp(0, 63),
            Gate::Const(_) | Gate::Cell(_) | Gate::Choice(_) | Gate::Pick => return None,
        })
    }
}

/// Equal gates have one wire, whatever the order of operands that commute.
pub struct Circuit {
    gates: Map<(Gate, Vec<Wire>), Range>,
    work: usize,
    /// Once this is set, wires mean nothing.
    pub(crate) fault: Option<Beyond>,
}

impl Circuit {
    pub(crate) fn new() -> Circuit {
        let gates = [0, 1].map(|truth| ((Gate::Const(truth), Vec::new()), (truth, truth)));
        Circuit { gates: Map::from_iter(gates), work: 0, fault: None }
    }

    pub fn gate(&self, wire: Wire) -> (Gate, &[Wire]) {
        let ((gate, operands), _) = self.gates.get_index(wire).expect("the wire is of this circuit");
        (*gate, operands)
    }

    pub fn range(&self, wire: Wire) -> Range {
        self.gates[wire]
    }

    pub fn value(&self, wire: Wire) -> Option<i64> {
        Some(self.gates[wire]).filter(|(lo, hi)| lo == hi).map(|(value, _)| value)
    }

    /// The condition, as a wire and the value that it must have.
    pub fn case(&self, condition: Wire) -> (Wire, i64) {
        match self.gate(condition) {
            (Gate::Within(lo, hi), &[of]) if lo == hi => (of, lo),
            _ => (condition, 1),
        }
    }

    /// The wires that `roots` are made of, operands first, but not what is inside those that are `opaque`.
    pub fn cone(&self, roots: &[Wire], opaque: impl Fn(Wire) -> bool) -> Vec<Wire> {
        let operands = |wire| if opaque(wire) { &[] } else { self.gate(wire).1 }.iter().copied();
        reach(roots.iter().copied(), operands).into_iter().sorted_unstable().collect()
    }

    /// Puts in place of each wire its image, where `images` has one, and adds all that it finds to those.
    pub(crate) fn substitute(&mut self, roots: &[Wire], images: &mut FxHashMap<Wire, Wire>) -> Vec<Wire> {
        for wire in self.cone(roots, |wire| images.contains_key(&wire)) {
            if !images.contains_key(&wire) {
                let (gate, old) = self.gate(wire);
                let new = old.iter().map(|operand| images[operand]).collect_vec();
                images.insert(wire, if new == old { wire } else { self.make(gate, &new) });
                self.spend(1);
            }
        }
        roots.iter().map(|root| images[root]).collect()
    }

    pub(crate) fn parts(&self, gate: Gate, wires: &[Wire]) -> Vec<Wire> {
        let inner =
            |wire: &Wire| Some(self.gate(*wire)).filter(|it| it.0 == gate).map_or(vec![*wire], |it| it.1.into());
        wires.iter().flat_map(inner).collect()
    }

    pub(crate) fn refuse(&mut self, fault: Beyond) -> Wire {
        self.fault.get_or_insert(fault);
        FALSE
    }

    pub(crate) fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK {
            self.refuse("the model is too large once its threads, vectors and choices are unrolled");
        }
        self.fault.is_none()
    }

    pub(crate) fn constant(&mut self, value: i64) -> Wire {
        if value.unsigned_abs() >= HUGE {
            return self.refuse("a number needs more than 62 bits");
        }
        self.gates.insert_full((Gate::Const(value), Vec::new()), (value, value)).0
    }

    pub(crate) fn intern(&mut self, gate: Gate, operands: Vec<Wire>, (lo, hi): Range) -> Wire {
        let range = if lo.unsigned_abs().max(hi.unsigned_abs()) < HUGE { (lo, hi) } else { ANY };
        if lo == hi && range != ANY { self.constant(lo) } else { self.gates.insert_full((gate, operands), range).0 }
    }

    /// A gate whose last operand is a constant.
    pub(crate) fn with(&mut self, gate: Gate, a: Wire, b: i64) -> Wire {
        let b = self.constant(b);
        self.make(gate, &[a, b])
    }

    pub(crate) fn not(&mut self, a: Wire) -> Wire {
        self.make(Gate::Within(0, 0), &[a])
    }

    pub(crate) fn make(&mut self, gate: Gate, operands: &[Wire]) -> Wire {
        use Gate::*;
        let mut operands = if matches!(gate, And | Or | Add) { self.parts(gate, operands) } else { operands.to_vec() };
        if !self.spend(operands.len()) {
            return FALSE;
        } else if matches!(gate, And | Or | Add | Mul | Eq | BitAnd | BitOr | Xor | LowMul) {
            operands.sort_unstable_by_key(|wire| (self.value(*wire).is_some(), *wire));
        }
        if matches!(gate, And | Or) {
            operands.dedup();
            operands.retain(|wire| *wire != usize::from(gate == And));
        }
        let values = operands.iter().map(|wire| self.value(*wire)).collect_vec();
        match (gate, &operands[..], &values[..]) {
            (And | Or, [], _) => usize::from(gate == And),
            (And | Or, &[only], _) | (And | Or, &[.., only], [.., Some(_)]) => only,
            (Pick, &[index, ref cases @ ..], _) => self.pick(index, cases.to_vec()),
            (_, _, [Some(a), rest @ ..]) if rest.iter().all(Option::is_some) => {
                let unary = rest.is_empty().then_some(0);
                let result = rest.iter().flatten().copied().chain(unary).try_fold(*a, |a, b| gate.compute(a, b));
                self.constant(result.unwrap_or(i64::MAX))
            }
            (Eq, &[a, _], &[_, Some(b)]) => self.make(Within(b, b), &[a]),
            (Lt | Le, &[a, _], &[_, Some(b)]) => self.make(Within(i64::MIN, b - i64::from(gate == Lt)), &[a]),
            (Lt | Le, &[_, b], &[Some(a), _]) => self.make(Within(a + i64::from(gate == Lt), i64::MAX), &[b]),
            (Mod, &[a, _], &[_, Some(b @ 1..)]) if b.count_ones() == 1 => self.with(BitAnd, a, b - 1),
            _ => self.unswapped(gate, &operands).unwrap_or_else(|| {
                let range = self.bound(gate, &operands);
                self.intern(gate, operands, range)
            }),
        }
    }

    /// The gate, if it can do without its operands' exchange of values.
    fn unswapped(&mut self, gate: Gate, operands: &[Wire]) -> Option<Wire> {
        let (swap @ Gate::Swap(x, y), &[a]) = self.gate(operands[0]) else { return None };
        match (gate, self.gate(operands[operands.len() - 1])) {
            _ if gate == swap => Some(a),
            (Gate::Eq, (other, &[b])) if other == swap => Some(self.make(gate, &[a, b])),
            (Gate::Within(lo, hi), _) if lo == hi && (lo == x || lo == y) => {
                Some(self.make(Gate::Within(lo ^ x ^ y, lo ^ x ^ y), &[a]))
            }
            (Gate::Within(..), _) if gate.compute(x, 0) == gate.compute(y, 0) => Some(self.make(gate, &[a])),
            _ => None,
        }
    }

    fn pick(&mut self, mut index: Wire, mut cases: Vec<Wire>) -> Wire {
        let ((lo, hi), last) = (self.range(index), cases.len() as i64 - 1);
        cases.truncate(if lo >= 0 { hi.min(last) } else { last } as usize + 1);
        if lo == hi || cases.iter().all_equal() {
            return cases[cases.len() - 1];
        }
        if let (Gate::Swap(x @ 0.., y @ 0..), &[inner]) = self.gate(index)
            && (x.max(y) < last || lo >= 0 && hi <= last)
        {
            cases.swap(x as usize, y as usize);
            index = inner;
        }
        // An exchange of values goes outward, where it can meet another.
        let swap = cases.iter().map(|case| self.gate(*case).0).find(|gate| matches!(gate, Gate::Swap(..)));
        if let Some(swap) =
            swap.filter(|swap| cases.iter().all(|it| self.gate(*it).0 == *swap || self.value(*it).is_some()))
        {
            let plain = cases.iter().map(|case| self.make(swap, &[*case])).collect();
            let picked = self.pick(index, plain);
            return self.make(swap, &[picked]);
        }
        let range = cases.iter().map(|case| self.range(*case)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.intern(Gate::Pick, [&[index], &cases[..]].concat(), range.unwrap_or(ANY))
    }

    fn bound(&self, gate: Gate, operands: &[Wire]) -> Range {
        let (a, b) = (self.range(operands[0]), self.range(operands[operands.len() - 1]));
        let add = |a: Range, b: Range| Some((a.0.checked_add(b.0)?, a.1.checked_add(b.1)?));
        let is_bounded = operands.iter().all(|wire| self.range(*wire) != ANY);
        match gate {
            Gate::Within(lo, hi) => ((lo <= a.0 && a.1 <= hi).into(), (lo <= a.1 && a.0 <= hi).into()),
            Gate::And | Gate::Or | Gate::Eq | Gate::Lt | Gate::Le => (0, 1),
            Gate::Swap(x, y) => (a.0.min(x).min(y), a.1.max(x).max(y)),
            Gate::Add if is_bounded => {
                operands.iter().try_fold((0, 0), |sum, it| add(sum, self.range(*it))).unwrap_or(ANY)
            }
            Gate::Sub if is_bounded => (a.0 - b.1, a.1 - b.0),
            Gate::Mod | Gate::Rem if b.0 > 0 && (gate == Gate::Mod || a.0 >= 0) => (0, b.1 - 1),
            Gate::BitAnd if b.0 >= 0 => (0, b.1),
            _ => ANY,
        }
    }
}
