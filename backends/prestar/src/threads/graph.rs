//! A transitively closed conjunction of `<` and `≤` between names, with some truth values.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{Op, RBig, Sort, TermId, Terms, Value};
use tribunal_plugin::Unknown;

use super::constraints::Cube;

type Row = u128;

const BOT: usize = 0;

#[derive(Clone)]
pub struct Graph {
    pub truths: FxHashMap<TermId, bool>,
    /// Variables and constants.
    points: Vec<TermId>,
    /// For each point, those that are at least as great, and those that are greater.
    rows: Vec<(Row, Row)>,
}

impl Graph {
    pub fn new(bot: TermId) -> Graph {
        Graph { truths: FxHashMap::default(), points: vec![bot], rows: vec![(1 << BOT, 0)] }
    }

    /// The position of a name, which is added if it is new.
    pub fn point(&mut self, terms: &Terms, name: TermId) -> Result<usize, Unknown> {
        if let Some(known) = self.points.iter().position(|point| *point == name) {
            return Ok(known);
        }
        let new = self.points.len();
        if new == Row::BITS as usize {
            return Err(Unknown::gave_up(format!("a configuration relates more than {new} names")));
        }
        self.points.push(name);
        self.rows.push((1 << new, 0));
        let Some(value) = terms.as_const(name) else {
            self.order(BOT, new, false);
            return Ok(new);
        };
        for other in 0..new {
            match terms.as_const(self.points[other]) {
                Some(constant) if constant < value => self.order(other, new, true),
                Some(_) => self.order(new, other, true),
                None => continue,
            };
        }
        Ok(new)
    }

    pub fn is_ordered(&self, low: usize, high: usize, strictly: bool) -> bool {
        (if strictly { self.rows[low].1 } else { self.rows[low].0 }) >> high & 1 == 1
    }

    /// Says whether the graph is still consistent.
    pub fn order(&mut self, low: usize, high: usize, strictly: bool) -> bool {
        if !self.is_ordered(low, high, strictly) {
            let (from_high, above_high) = self.rows[high];
            for (at_least, above) in self.rows.iter_mut().filter(|row| row.0 >> low & 1 == 1) {
                *above |= if strictly || *above >> low & 1 == 1 { from_high } else { above_high };
                *at_least |= from_high;
            }
        }
        !self.is_ordered(low, low, true)
    }

    /// All that the graph says of the variables that are not hidden.
    pub fn literals(&self, terms: &mut Terms, hidden: &[TermId]) -> Cube {
        let mut cube = Vec::new();
        for (&term, &truth) in self.truths.iter().sorted() {
            if terms.as_var(term).is_some() && !hidden.contains(&term) {
                cube.push(if truth { term } else { terms.not(term) });
            }
        }
        let shown = (0..self.points.len()).filter(|point| !hidden.contains(&self.points[*point])).collect_vec();
        for (&low, &high) in shown.iter().cartesian_product(&shown).filter(|(a, b)| a != b) {
            let (a, b) = (self.points[low], self.points[high]);
            let op = match (self.is_ordered(low, high, false), self.is_ordered(high, low, false)) {
                _ if terms.as_const(a).and(terms.as_const(b)).is_some() => continue,
                (true, true) if a < b => Op::Eq,
                (true, false) if self.is_ordered(low, high, true) => Op::Lt,
                (true, false) if !self.is_ordered(low, BOT, false) => Op::Le,
                _ => continue,
            };
            cube.push(terms.intern(op, &[a, b]).expect("both are names"));
        }
        cube
    }

    /// A solution, in which names differ unless they must be equal.
    pub fn values(mut self, terms: &Terms, unknowns: &[TermId]) -> Result<Vec<Value>, Unknown> {
        let constant = |(point, name): (usize, &TermId)| match terms.as_const(*name) {
            Some(Value::Real(value)) => Some((point, value.clone())),
            _ => None,
        };
        let mut fixed = self.points.iter().enumerate().filter_map(constant).collect_vec();
        let value = |unknown: &TermId| {
            if *terms.sort(*unknown) == Sort::Bool {
                return Ok(Value::Bool(self.truths.get(unknown) == Some(&true)));
            }
            let point = self.point(terms, *unknown)?;
            let below = fixed.iter().filter(|(other, _)| self.is_ordered(*other, point, false)).map(|(_, value)| value);
            let above = fixed.iter().filter(|(other, _)| self.is_ordered(point, *other, false)).map(|(_, value)| value);
            let low = below.max().expect("bot is below every name");
            let next = RBig::from(low.floor()) + RBig::ONE;
            let value = above.min().filter(|high| **high <= next).map_or(next, |high| (low + high) / RBig::from(2));
            fixed.push((point, value.clone()));
            Ok(Value::Real(value))
        };
        unknowns.iter().map(value).collect()
    }
}
