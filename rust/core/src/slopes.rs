//! The Jacobian at the answer of a fit, from three points along each of the user's variables.
//!
//! The two chords along a variable should agree. Where they do not, the step is too short for the
//! noise or too long for the curve, and others are tried.

use std::collections::VecDeque;

use crate::numeric::matrix::dot;

/// The cube root of the precision balances rounding against the formula's error.
const FIRST_STEP: f64 = 6e-6;
/// A step spans at least so many roundings of its variable.
const LEAST_STEP: f64 = 1e3 * f64::EPSILON;
/// The second offset is no simple multiple of the first, or both could round in the same way.
const OPPOSITE: f64 = -0.618;
const FARTHER: f64 = 2.618;
/// Chords that differ by this share of the slope agree, and by this share say nothing.
pub const AGREEMENT: f64 = 1e-3;
pub const NOISE: f64 = 0.5;
const GROWTH: f64 = 100.0;
pub const MOST_TRIES: u32 = 5;
const RESIDUALS_AT_ONCE: usize = 1 << 20;

/// The search for a good step along one variable.
struct Axis {
    index: usize,
    x: f64,
    low: f64,
    high: f64,
    first_step: f64,
    step: f64,
    growth: f64,
    least_doubt: f64,
    tries: u32,
}

impl Axis {
    fn new(index: usize, x: f64, low: f64, high: f64) -> Self {
        let (first_step, least_doubt) = (FIRST_STEP * x.abs().min(high - low), f64::INFINITY);
        let axis = Self {
            index,
            x,
            low,
            high,
            first_step,
            step: first_step,
            growth: GROWTH,
            least_doubt,
            tries: 0,
        };
        let step = if first_step.is_normal() { first_step } else { axis.plain_step() };
        Self { first_step: step, step, ..axis }
    }

    /// For a variable that is zero, or nearly, its own size is no guide.
    fn plain_step(&self) -> f64 {
        FIRST_STEP * (self.high - self.low).min(1.0)
    }

    /// Two values to try, within the bounds.
    fn places(&self) -> [f64; 2] {
        let (x, below, above) = (self.x, self.x - self.low, self.high - self.x);
        let step = self.step.max(LEAST_STEP * x.abs());
        if step < below.min(above) {
            return [x + step, x + OPPOSITE * step];
        }
        let room = if above >= below { above } else { -below };
        let step = step.min(room.abs() / 3.0).copysign(room);
        [x + step, x + FARTHER * step]
    }

    /// Takes in how the last places did, and says whether to try others.
    fn retry(&mut self, doubt: f64, has_failed: [bool; 2]) -> bool {
        self.tries += 1;
        if doubt <= AGREEMENT || self.tries == MOST_TRIES {
            return false;
        }
        let (is_growing, [near, far]) = (self.growth > 1.0, self.places());
        if has_failed[0] != has_failed[1] && (near > self.x) != (far > self.x) {
            // The function is undefined on one side, which is as good as a wall.
            *if has_failed[0] { &mut self.high } else { &mut self.low } = self.x;
        } else if doubt == f64::INFINITY && has_failed == [false; 2] && is_growing {
            self.step = (GROWTH * self.step).max(self.plain_step());
        } else if doubt < self.least_doubt
            || (doubt.min(self.least_doubt) > NOISE && has_failed == [false; 2])
        {
            self.step *= self.growth;
        } else if is_growing {
            (self.growth, self.step) = (1.0 / GROWTH, self.first_step / GROWTH);
        } else {
            return false;
        }
        self.least_doubt = self.least_doubt.min(doubt);
        true
    }
}

#[derive(Default)]
pub struct Slopes {
    x: Vec<f64>,
    /// Those of the last batch come first.
    axes: VecDeque<Axis>,
    allowance: usize,
    /// The number of residuals, which sets that of the points in a batch; 0 if it is not known.
    count: usize,
    /// `[f, c...]` and the residuals at `x`. Empty until they have been told.
    pub row: Vec<f64>,
    pub residuals: Vec<f64>,
    /// The slopes of the residuals and of the constraints, a variable after a variable.
    pub columns: Vec<f64>,
    pub normals: Vec<f64>,
    /// How far each variable's chords differ, as a share of its column; NaN if it has none.
    pub doubts: Vec<f64>,
    pub steps: Vec<f64>,
}

impl Slopes {
    /// Along the `varied` variables, from at most `allowance` evaluations of `count` residuals.
    pub fn new(
        x: Vec<f64>,
        lower: &[f64],
        upper: &[f64],
        varied: &[usize],
        allowance: usize,
        count: usize,
    ) -> Self {
        let is_affordable = allowance > 2 * varied.len();
        let axes = varied
            .iter()
            .filter(|_| is_affordable)
            .map(|&j| Axis::new(j, x[j], lower[j], upper[j]))
            .collect();
        let (doubts, steps) = (vec![f64::NAN; x.len()], vec![0.0; x.len()]);
        Self { x, axes, allowance, count, doubts, steps, ..Self::default() }
    }

    /// The next points, one after the other; none when it has finished.
    pub fn ask(&self) -> Vec<f64> {
        let centre = usize::from(self.row.is_empty()).min(self.allowance);
        let at_once = RESIDUALS_AT_ONCE.checked_div(self.count).map_or(0, |it| it.max(1));
        let pairs = self.axes.len().min(at_once).min((self.allowance - centre) / 2);
        let (dim, mut points) = (self.x.len(), self.x.repeat(centre + 2 * pairs));
        for (pair, axis) in points[centre * dim..].chunks_exact_mut(2 * dim).zip(&self.axes) {
            [pair[axis.index], pair[dim + axis.index]] = axis.places();
        }
        points
    }

    /// Takes the row and the residuals of each point that was asked.
    pub fn tell(&mut self, mut rows: &[f64], mut residuals: &[&[f64]]) {
        self.allowance -= residuals.len();
        let width = rows.len() / residuals.len();
        if self.row.is_empty() {
            (self.row, self.residuals) = (rows[..width].to_vec(), residuals[0].to_vec());
            self.count = self.residuals.len();
            self.columns = vec![0.0; self.x.len() * self.count];
            self.normals = vec![0.0; self.x.len() * (width - 1)];
            // No residuals means that the point itself has failed.
            if self.count == 0 {
                return;
            }
            (rows, residuals) = (&rows[width..], &residuals[1..]);
        }
        for (rows, residuals) in rows.chunks_exact(2 * width).zip(residuals.chunks_exact(2)) {
            let (mut axis, rows) =
                (self.axes.pop_front().expect("it was asked"), rows.split_at(width));
            let has_failed = [!rows.0[0].is_finite(), !rows.1[0].is_finite()];
            let doubt = match has_failed {
                [false, false] => self.measure(&axis, rows, (residuals[0], residuals[1])),
                _ => f64::INFINITY,
            };
            if axis.retry(doubt, has_failed) {
                self.axes.push_back(axis);
            }
        }
    }

    /// Keeps the axis's column if it is the best so far, and returns its doubt.
    fn measure(&mut self, axis: &Axis, rows: (&[f64], &[f64]), residuals: (&[f64], &[f64])) -> f64 {
        let ([near, far], j) = (axis.places().map(|place| place - axis.x), axis.index);
        let (column, gap) = parabola(&self.residuals, residuals, near, far);
        let size = dot(&column, &column);
        let doubt = if size.is_normal() { (gap / size).sqrt() } else { f64::INFINITY };
        if size.is_finite() && (doubt < self.doubts[j] || self.doubts[j].is_nan()) {
            self.columns[j * column.len()..][..column.len()].copy_from_slice(&column);
            let normal = &parabola(&self.row, rows, near, far).0[1..];
            self.normals[j * normal.len()..][..normal.len()].copy_from_slice(normal);
            (self.doubts[j], self.steps[j]) = (doubt, near);
        }
        doubt
    }
}

/// The slopes at the centre of the parabolas through three points, and the squared length of the
/// difference between their chords.
fn parabola(centre: &[f64], values: (&[f64], &[f64]), near: f64, far: f64) -> (Vec<f64>, f64) {
    let (lean, mut squares) = (near / (far - near), 0.0);
    let (over_near, over_far) = (1.0 / near, 1.0 / far);
    let slope = |(here, (first, second)): (&f64, (&f64, &f64))| {
        let chord = (first - here) * over_near;
        let gap = chord - (second - here) * over_far;
        squares += gap * gap;
        chord + lean * gap
    };
    (centre.iter().zip(values.0.iter().zip(values.1)).map(slope).collect(), squares)
}
