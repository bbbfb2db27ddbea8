//! Runs a few small inputs once a proof falters. That finds most faults sooner than a solver does.

use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use tribunal_ir::evidence::{Binding, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::symbolic::{Linear, outer_quantifiers, sum_term};
use tribunal_ir::{ArrayValue, Bits, Evaluator, Op, Sort, TermId, Value};

use crate::refute::{FURTHER_STEPS, violation, with_small_ranges};
use crate::search::{Outcome, Search};

const SAMPLES: usize = 400;
const FILLED_CELLS: usize = 100;
const SIZES: [u32; 5] = [3, 6, 13, 18, 23];
const STEPS: usize = 3000;
const TIME: Duration = Duration::from_millis(200);

impl Search<'_, '_> {
    pub fn sample(&mut self) -> Outcome {
        if self.attempt.contract.is_some() || std::mem::replace(&mut self.has_sampled, true) {
            return Ok(());
        }
        let initial = self.attempt.start.reached;
        self.sample_around(initial)?;
        // A solver gives the empty list or string, and no change to one cell makes a longer one.
        for size in SIZES {
            let terms = &mut self.machine.terms;
            let ranges = outer_quantifiers(terms, initial)
                .into_iter()
                .filter(|(it, _)| matches!(terms.op(*it), Op::ForallIn(_)));
            let ends = ranges
                .map(|(range, _)| terms.operands(range)[1])
                .filter(|end| terms.as_var(*end).is_some())
                .collect_vec();
            let sized = ends.into_iter().map(|end| {
                let size = sum_term(
                    &Linear { sort: terms.sort(end).clone(), parts: Default::default(), constant: size.into() },
                    terms,
                );
                terms.equal(end, size)
            });
            let facts = sized.collect_vec();
            let (is_sized, formula) = (!facts.is_empty(), terms.and(facts.into_iter().chain([initial])));
            let formula = with_small_ranges(terms, formula, size);
            if !is_sized || !self.sample_around(formula)? {
                break;
            }
        }
        Ok(())
    }

    /// Varies one initial state, and moves on to each variant that is initial too. Says whether it found one.
    fn sample_around(&mut self, initial: TermId) -> Outcome<bool> {
        let (start, interpreter) = (&self.attempt.start, Interpreter::new(self.model));
        let free = interpreter.free_variables();
        let slots = free.iter().filter_map(|(_, var)| self.machine.slot(start, *var));
        let places = slots.map(|slot| start.values[slot]).collect_vec();

        let Some(mut solver) = self.prover.model(&mut self.machine.terms, initial)? else { return Ok(false) };
        let terms = &self.machine.terms;
        let symbols = terms.subterms(places.iter().copied()).into_iter().filter(|part| terms.as_var(*part).is_some());
        let symbols = symbols.collect_vec();
        let Ok(mut known) = solver.values(terms, &symbols) else { return Ok(false) };
        let (mut rng, mut evaluator, started) =
            (Rng::with_seed(self.prover.seed()), Evaluator::default(), Instant::now());
        let mut claimed = self.task.property.claim.clone();
        let parts =
            terms.subterms(claimed.terms_mut().into_iter().map(|term| *term).chain([self.attempt.start.reached]));
        // A range is evaluated cell by cell, so its bound has to stay small.
        let has_ranges = parts.iter().any(|part| matches!(terms.op(*part), Op::ForallIn(_)));
        for round in (0..SAMPLES).take_while(|_| started.elapsed() < TIME) {
            let (terms, varied) = (
                &self.machine.terms,
                known
                    .iter()
                    .map(|it| {
                        if round == 0 {
                            it.clone()
                        } else {
                            vary(&mut rng, it, &known, has_ranges || round < SAMPLES / 4)
                        }
                    })
                    .collect_vec(),
            );
            let leaves = |op: &Op| Some(varied[symbols.iter().position(|symbol| terms.op(*symbol) == op)?].clone());
            let Ok(values) = evaluator.eval_all(terms, places.iter().copied(), leaves) else { break };
            let start =
                free.iter().zip(values).map(|(&(scope, var), value)| Binding { scope, var, value }).collect_vec();
            if interpreter.start(&start).is_ok() {
                known = varied;
                let run = violation(
                    &interpreter,
                    &self.task.property.claim,
                    Trace { start, steps: Vec::new() },
                    0,
                    if has_ranges { STEPS } else { FURTHER_STEPS },
                );
                self.offer(&interpreter, run)?;
            }
        }
        Ok(true)
    }
}

/// An array changes where one of the `others` points.
fn vary(rng: &mut Rng, value: &Value, others: &[Value], stays_small: bool) -> Value {
    match (value, rng.u32(..12)) {
        (Value::Bits(bits), 0..3) => Value::Bits(Bits::new(bits.width(), rng.u32(..20))),
        (Value::Bits(bits), 3) if stays_small => Value::Bits(Bits::new(bits.width(), rng.usize(..FILLED_CELLS))),
        (Value::Bits(bits), 3..6) if !stays_small => Value::Bits(Bits::new(bits.width(), rng.u64(..) >> rng.u32(..64))),
        // Buffers that lie apart, and are often aligned.
        (Value::Bits(bits), 4) if stays_small => {
            Value::Bits(Bits::new(bits.width(), rng.u32(1..8) * 256 + rng.u32(..32).saturating_sub(16)))
        }
        (Value::Int(_), 0..3) => Value::int(rng.i32(-2..20)),
        (Value::Bool(_), _) => Value::Bool(rng.bool()),
        (Value::Array(array), 0..4) if let Value::Bits(cell) = array.default() => {
            let mut array = ArrayValue::clone(array);
            if let Some(Value::Bits(start)) = rng.choice(others)
                && *array.index_sort() == Sort::BitVec(start.width())
            {
                for offset in 0..rng.usize(..FILLED_CELLS) {
                    let [address, content] =
                        [Bits::new(start.width(), start.unsigned() + offset), Bits::new(cell.width(), rng.u32(..))];
                    array.set(Value::Bits(address), Value::Bits(content));
                }
            }
            array.into()
        }
        (other, _) => other.clone(),
    }
}
