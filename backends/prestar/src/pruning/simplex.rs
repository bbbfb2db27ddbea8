//! The least `cost · x` such that `start + changes · x ≥ need` and `x ≥ 0`, for one `need` after
//! another.
//!
//! Only the right-hand side changes, so the dual simplex method can go on from the last basis,
//! mostly for a few pivots. It works in floating point: what it finds is checked before use.

const TOLERANCE: f64 = 1e-7;
/// Rounding errors gather in the inverse, so it starts afresh after this many pivots.
const REFRESH_INTERVAL: usize = 20_000;

pub enum Solution {
    Cost(f64),
    /// Weights of rows under which no column gains, and `need` outweighs `start`.
    Infeasible(Vec<(usize, f64)>),
    Unknown,
}

/// Variables are numbered with the columns first, and then a surplus for each row.
pub struct Simplex {
    columns: Vec<Vec<(usize, f64)>>,
    rows: Vec<Vec<(usize, f64)>>,
    start: Vec<f64>,
    costs: Vec<f64>,
    /// For each row, its basic variable.
    basis: Vec<usize>,
    /// The inverse of the basis, one column after another.
    inverse: Vec<f64>,
    /// The squared length of each row of the inverse, to choose the steepest edge by.
    lengths: Vec<f64>,
    /// The basic variables' values when nothing is needed, and for the current need.
    at_rest: Vec<f64>,
    values: Vec<f64>,
    reduced_costs: Vec<f64>,
    /// Scratch space for the pivot row, zero between pivots.
    pivot_row: Vec<f64>,
    pivots: usize,
    pub effort: u64,
}

impl Simplex {
    pub fn new(columns: Vec<Vec<(usize, f64)>>, start: Vec<f64>) -> Simplex {
        let mut rows = vec![Vec::new(); start.len()];
        for (column, entries) in columns.iter().enumerate() {
            entries.iter().for_each(|(row, change)| rows[*row].push((column, *change)));
        }
        // Unequal costs break the ties that would let the method cycle.
        let costs = (0..columns.len()).map(|column| 1.0 + (column as f64 * 0.618_033_988_75).fract() / 1024.0);
        let costs: Vec<f64> = costs.chain(start.iter().map(|_| 0.0)).collect();
        let (basis, inverse, lengths, at_rest, values, reduced_costs) = Default::default();
        let pivot_row = vec![0.0; costs.len()];
        let mut simplex = Simplex {
            columns,
            rows,
            start,
            costs,
            basis,
            inverse,
            lengths,
            at_rest,
            values,
            reduced_costs,
            pivot_row,
            pivots: 0,
            effort: 0,
        };
        simplex.refresh();
        simplex
    }

    pub fn refresh(&mut self) {
        let size = self.start.len();
        self.basis = (self.columns.len()..self.costs.len()).collect();
        (self.inverse, self.lengths) = (vec![0.0; size * size], vec![1.0; size]);
        (0..size).for_each(|row| self.inverse[row * size + row] = 1.0);
        (self.at_rest, self.reduced_costs, self.pivots) = (self.start.clone(), self.costs.clone(), 0);
    }

    pub fn solve(&mut self, need: &[(usize, f64)]) -> Solution {
        if self.pivots > REFRESH_INTERVAL {
            self.refresh();
        }
        self.values = self.minus_inverse_times(self.at_rest.clone(), need);
        for _ in 0..4 * self.start.len() + 100 {
            let negative = self.values.iter().enumerate().filter(|(_, value)| **value < -TOLERANCE);
            let slopes = negative.map(|(row, value)| (row, value * value / self.lengths[row].max(TOLERANCE)));
            let Some((row, _)) = slopes.max_by(|a, b| a.1.total_cmp(&b.1)) else {
                return Solution::Cost(
                    self.basis.iter().zip(&self.values).map(|(basic, value)| self.costs[*basic] * value).sum(),
                );
            };
            let weights = self.inverse[row..].iter().step_by(self.start.len()).copied().enumerate();
            let weights: Vec<(usize, f64)> = weights.filter(|(_, weight)| weight.abs() > TOLERANCE).collect();
            if !self.pivot(row, &weights) {
                return Solution::Infeasible(weights);
            }
        }
        self.refresh();
        Solution::Unknown
    }

    /// After a cost: by how much each row exceeds its need.
    pub fn surpluses(&self) -> Vec<f64> {
        let mut surpluses = vec![0.0; self.start.len()];
        for (basic, value) in self.basis.iter().zip(&self.values) {
            if let Some(row) = basic.checked_sub(self.columns.len()) {
                surpluses[row] = *value;
            }
        }
        surpluses
    }

    /// Drives the row's variable out of the basis, unless nothing can take its place.
    fn pivot(&mut self, row: usize, weights: &[(usize, f64)]) -> bool {
        let entries = self.tableau_row(weights);
        let ratio = |(variable, entry): &(usize, f64)| self.reduced_costs[*variable].max(0.0) / -entry;
        let helpful = entries.iter().filter(|(_, entry)| *entry < -TOLERANCE).map(|entry| (ratio(entry), entry));
        let Some((ratio, &(entering, pivot))) = helpful.min_by(|a, b| a.0.total_cmp(&b.0)) else { return false };
        entries.iter().for_each(|(variable, entry)| self.reduced_costs[*variable] += ratio * entry);

        let surplus = [(entering.wrapping_sub(self.columns.len()), -1.0)];
        let column = self.columns.get(entering).map_or(&surplus[..], Vec::as_slice).to_vec();
        let column = self.minus_inverse_times(vec![0.0; self.start.len()], &column);
        let column: Vec<(usize, f64)> =
            column.into_iter().enumerate().filter(|(_, entry)| entry.abs() > 1e-11).collect();
        let size = self.start.len();
        for (source, _) in weights {
            eliminate(&mut self.inverse[source * size..][..size], &column, row, pivot, |other, old, new| {
                self.lengths[other] += new * new - old * old;
            });
        }
        eliminate(&mut self.at_rest, &column, row, pivot, |_, _, _| {});
        eliminate(&mut self.values, &column, row, pivot, |_, _, _| {});
        self.effort += (2 * weights.len() * column.len() + 8 * size) as u64;
        (self.basis[row], self.pivots) = (entering, self.pivots + 1);
        true
    }

    /// The entries other than zero, for the row of the inverse that has these weights.
    fn tableau_row(&mut self, weights: &[(usize, f64)]) -> Vec<(usize, f64)> {
        let mut touched = Vec::new();
        for (row, weight) in weights {
            for (column, change) in &self.rows[*row] {
                self.pivot_row[*column] -= weight * change;
                touched.push(*column);
            }
        }
        self.effort += 4 * touched.len() as u64;
        let entries = touched.into_iter().map(|column| (column, std::mem::take(&mut self.pivot_row[column])));
        let surpluses = weights.iter().map(|(row, weight)| (self.columns.len() + row, *weight));
        entries.filter(|(_, entry)| entry.abs() > TOLERANCE).chain(surpluses).collect()
    }

    fn minus_inverse_times(&mut self, mut vector: Vec<f64>, sparse: &[(usize, f64)]) -> Vec<f64> {
        let size = vector.len();
        for (row, amount) in sparse {
            vector.iter_mut().zip(&self.inverse[row * size..]).for_each(|(sum, entry)| *sum -= amount * entry);
        }
        self.effort += (size * (sparse.len() + 4) / 4) as u64;
        vector
    }
}

/// Restates a vector for the basis in which `column` has taken this row, and tells of each change.
fn eliminate(
    vector: &mut [f64],
    column: &[(usize, f64)],
    row: usize,
    pivot: f64,
    mut changed: impl FnMut(usize, f64, f64),
) {
    let share = vector[row] / pivot;
    for &(other, entry) in column {
        let new = if other == row { share } else { vector[other] - share * entry };
        changed(other, std::mem::replace(&mut vector[other], new), new);
    }
}
