//! Open choices: every combination if there are few enough, and otherwise a sample.
//!
//! The sample is the same for every worker, and begins with any smaller sample. A search that
//! sampled and found nothing is repeated with a larger one, until all values are tried.

use fastrand::Rng;
use tribunal_plugin::Unknown;

use super::Evaluator;
use crate::monitor::{Doubt, DoubtKind, Stop};
use crate::program::{Interval, OpenChoice, Transition};

/// So many combinations are never sampled.
const ALWAYS_TRIED: u64 = 1 << 12;
const MIN_SAMPLE: u64 = 64;
/// A sample starts with so many small values, which make the most readable counterexamples.
const SMALL_DRAWS: u64 = 12;
const CHECK_EVERY: u64 = 1 << 14;
/// What a successor costs besides its words, in keys and notes, with the slack of growing lists.
const BYTES_PER_SUCCESSOR: u64 = 48;

pub struct Chooser {
    pub values: Vec<i64>,
    breadth: u64,
    /// The program's constants, near which the values that matter tend to lie.
    landmarks: Vec<i64>,
    tried: u64,
}

impl Chooser {
    pub fn new(breadth: u64) -> Chooser {
        Chooser { values: Vec::new(), breadth: breadth.max(MIN_SAMPLE), landmarks: Vec::new(), tried: 0 }
    }

    fn draw(&self, rng: &mut Rng, range: Interval, is_small: bool) -> i64 {
        if is_small {
            return rng.i64(-1..4).clamp(range.lo, range.hi);
        }
        let (any, nudge) = (rng.i64(range.lo..=range.hi), rng.i64(-1..=1));
        let value = match rng.u32(..8) {
            0 | 1 => rng.i64(-2..10),
            2 => range.lo,
            3 => range.hi,
            4 | 5 => self.landmarks[rng.usize(..self.landmarks.len())].wrapping_add(nudge),
            6 => any >> rng.u32(..64),
            _ => any,
        };
        if range.contains(value) { value } else { any }
    }
}

impl Evaluator<'_> {
    pub(super) fn choose(
        &mut self,
        action: usize,
        step: &Transition,
        state: &[u64],
        out: &mut Vec<u64>,
    ) -> Result<(), Stop> {
        self.chooser.values.resize(step.open.len(), 0);
        let before = (out.len(), self.notes.len(), self.choices.as_ref().map_or(0, Vec::len));
        if self.try_all(action, step, state, out)? {
            return Ok(());
        }
        out.truncate(before.0);
        self.notes.truncate(before.1);
        self.choices.iter_mut().for_each(|choices| choices.truncate(before.2));
        self.doubt(&Doubt::new(DoubtKind::Sampled, "a choice has too many values to try"));
        if self.chooser.landmarks.is_empty() {
            self.chooser.landmarks.extend(self.program.exprs.constants());
        }
        let rng = &mut Rng::with_seed(action as u64);
        'sample: for drawn in 0..self.chooser.breadth {
            for (position, choice) in step.open.iter().enumerate() {
                let Some(range) = self.range(choice, state) else { continue 'sample };
                self.pick(position, self.chooser.draw(rng, range, drawn < SMALL_DRAWS), out, state.len())?;
            }
            self.fire(action, step, state, out)?;
        }
        Ok(())
    }

    /// Counts through the combinations like an odometer, unless they prove too many.
    fn try_all(&mut self, action: usize, step: &Transition, state: &[u64], out: &mut Vec<u64>) -> Result<bool, Stop> {
        let (mut left, mut ends) = (self.chooser.breadth.max(ALWAYS_TRIED), Vec::new());
        loop {
            match step.open.get(ends.len()).map(|choice| self.range(choice, state)) {
                Some(Some(range)) if range.span() >= left => return Ok(false),
                Some(Some(range)) => {
                    self.pick(ends.len(), range.lo, out, state.len())?;
                    ends.push(range.hi);
                    continue;
                }
                _ if left == 0 => return Ok(false),
                Some(None) => {}
                None => self.fire(action, step, state, out)?,
            }
            left -= 1;
            let Some(position) = (0..ends.len()).rfind(|position| self.chooser.values[*position] < ends[*position])
            else {
                return Ok(true);
            };
            ends.truncate(position + 1);
            self.pick(position, self.chooser.values[position] + 1, out, state.len())?;
        }
    }

    /// The choice's values, given the state and the earlier choices, unless it has none.
    fn range(&mut self, choice: &OpenChoice, state: &[u64]) -> Option<Interval> {
        let (mut lo, mut hi) = choice.limits;
        for bound in &choice.bounds {
            let (value, gap) = (i128::from(self.value(bound.value, state)), i128::from(bound.is_strict));
            match (self.value(bound.valid, state) != 0, bound.is_upper) {
                (true, true) => hi = hi.min(value - gap),
                (true, false) => lo = lo.max(value + gap),
                (false, _) => {}
            }
        }
        let (least, most) = (lo.max(i64::MIN.into()), hi.min(i64::MAX.into()));
        if lo <= hi && (least, most) != (lo, hi) {
            self.doubt(&choice.if_unbounded);
        }
        (least <= most).then_some(Interval { lo: least as i64, hi: most as i64 })
    }

    fn pick(&mut self, position: usize, value: i64, out: &[u64], words: usize) -> Result<(), Stop> {
        self.chooser.values[position] = value;
        self.chooser.tried += 1;
        self.forget();
        let bytes = 16 * out.len() as u64 + BYTES_PER_SUCCESSOR * self.notes.len() as u64;
        if bytes + 16 * words as u64 > self.monitor.budget.left() {
            return Err(Unknown::Memout.into());
        }
        if self.chooser.tried.is_multiple_of(CHECK_EVERY) { self.monitor.heed_host() } else { Ok(()) }
    }
}
