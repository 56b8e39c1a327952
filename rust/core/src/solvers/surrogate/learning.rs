//! One step up the log likelihood for the kernel's weights, its length and the metric.
//!
//! With a = K^-1 y, the slope by anything is tr(W dK) / 2, where W = a a' - K^-1 (Rasmussen and
//! Williams 2006, equation 5.9). The rates were tuned on BBOB with 5 and 10 variables.

use fearless_simd::SimdBase;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::factor::{TILE, TILE_ROWS, first_column, tile};
use super::process::{Kernel, Process};
use crate::numeric::math::exp;
use crate::numeric::matrix::{Matrix, add_multiple, dot, scale, zero_row};
use crate::numeric::simd::{Lanes, Wide, for_lanes, vectorised};

/// Added to what a term is seen and expected to explain, so that an idle term keeps its weight.
const PRIOR_SHARE: f64 = 0.3;
const MOST_GROWTH: f64 = 10.0;
const LENGTH_RATE: f64 = 0.05;
const MOST_LENGTH_STEP: f64 = 0.1;
const LENGTHS: (f64, f64) = (0.1, 5.0);
/// For one new point in one variable.
const METRIC_RATE: f64 = 0.224;
const MOST_METRIC_STEP: f64 = 0.3;
/// The most for the product of the Frobenius norms of A and its inverse.
const MOST_CONDITION: f64 = 1e7;

/// What the values say about the kernel.
pub struct Evidence {
    /// a' K_j a and tr(K^-1 K_j), for the linear term, the bowl, Matern's term and the noise.
    seen: [f64; 4],
    expected: [f64; 4],
    /// The slopes by the logarithms of the length and of the metric A'A.
    by_length: f64,
    by_metric: Matrix,
    /// Half the slope by each place z, if that was asked for.
    by_place: Matrix,
}

impl Evidence {
    /// From the weights a of values of unit variance at the first `len` points.
    pub fn new(process: &Process, weights: &[f64], len: usize, by_places: bool) -> Self {
        let Process { kernel, points, inverse, norms, .. } = process;
        let (dim, end) = (points.dim(), len.next_multiple_of(TILE));
        let (mut seen, mut expected, mut by_length) = ([0.0; 4], [0.0; 4], 0.0);
        // A symmetric X is held as H, with X = H + H': its tiles on the diagonal are halved.
        // With P = w3 W m', the slope by the metric is Z' [w1 W / 2 - P + diag(w2 W v + P 1)] Z.
        let (mut inverses, mut halves) =
            (Matrix::zeros(TILE_ROWS, end), Matrix::zeros(1, process.room()));
        let (mut diagonal, mut pulled) = (vec![0.0; end], Matrix::zeros(len, dim));
        let mut by_place = Matrix::zeros(if by_places { len } else { 0 }, dim);
        vectorised!(simd => for top in (0..len).step_by(TILE_ROWS) {
            let first = first_column(top);
            for column in (first..end).step_by(TILE) {
                let sums = tile(simd, (inverse, inverse), (top, column), top.max(column)..len);
                for (r, sum) in sums.into_iter().enumerate() {
                    Wide(simd, column).store(&mut inverses[r], sum);
                }
            }
            for i in top..len.min(top + TILE_ROWS) {
                seen[3] += weights[i] * weights[i];
                expected[3] += inverses[i - top][i];
                let zero = Wide(simd, 0).splat(0.0);
                let mut sums = [zero; 8];
                for column in (first..end).step_by(TILE) {
                    let (at, share) = (Wide(simd, column), if column == first { 0.5 } else { 1.0 });
                    let outer = at.load(weights) * (share * weights[i]);
                    let inverse = at.load(&inverses[i - top]) * share;
                    let (product, others) = (at.load(&process.products[i]), at.load(norms));
                    for (j, term) in [product, others * norms[i], at.load(&process.materns[i])].into_iter().enumerate() {
                        sums[j] = outer.fused(term, sums[j]);
                        sums[3 + j] = inverse.fused(term, sums[3 + j]);
                    }
                    let w = outer - inverse;
                    let p = w * at.load(&process.slopes[i]) * kernel.matern;
                    sums[6] = p.fused(others + norms[i] - product * 2.0, sums[6]);
                    sums[7] += w * others * kernel.bowl + p;
                    let sum = at.load(&diagonal) + w * (norms[i] * kernel.bowl) + p;
                    at.store(&mut diagonal, sum);
                    at.store(&mut halves[0], w * (kernel.linear / 2.0) - p);
                }
                let totals = sums.map(|sum| sum.to_array().iter().sum::<f64>());
                for j in 0..3 {
                    seen[j] += 2.0 * totals[j];
                    expected[j] += 2.0 * totals[3 + j];
                }
                by_length -= 2.0 * totals[6];
                diagonal[i] += totals[7];
                halves[0][..first].fill(0.0);
                points.combine_with(simd, &halves[0], &mut pulled[i]);
                for j in first..by_place.len() {
                    let (row, point, factor) = (&mut by_place[j], &points[i], halves[0][j]);
                    for_lanes!(simd, row.len(), |at| at.store(row, at.load(row) + at.load(point) * factor));
                }
            }
        });
        let mut half = Matrix::zeros(dim, dim);
        vectorised!(simd => for i in 0..len {
            let (point, pulled) = (&points[i], &mut pulled[i]);
            add_multiple(pulled, diagonal[i] / 2.0, point);
            if by_places {
                add_multiple(&mut by_place[i], 1.0, pulled);
                add_multiple(&mut by_place[i], diagonal[i] / 2.0, point);
            }
            for axis in 0..dim {
                let row = &mut half[axis];
                for_lanes!(simd, row.len(), |at| at.store(row, at.load(row) + at.load(pulled) * point[axis]));
            }
        });
        let mut by_metric = half.clone();
        (0..dim).for_each(|i| (0..dim).for_each(|j| by_metric[i][j] += half[j][i]));
        Self { seen, expected, by_length, by_metric, by_place }
    }

    /// The slope by each point's offset u, where z = A u / `scale`.
    pub fn by_offset(&self, metric: &Metric, scale: f64) -> Matrix {
        let mut slopes = self.by_place.clone();
        for i in 0..slopes.len() {
            for axis in 0..slopes.dim() {
                slopes[i][axis] = 2.0 / scale * dot(&self.by_place[i], &metric.forward[axis]);
            }
        }
        slopes
    }

    /// Multiplies each weight by the root of what its term explains over what it should.
    pub fn adapt_kernel(&self, kernel: &mut Kernel) {
        let old = [kernel.linear, kernel.bowl, kernel.matern, kernel.noise];
        let mut new: [f64; 4] = std::array::from_fn(|j| {
            let share = |sums: [f64; 4]| (old[j] * sums[j]).abs() + PRIOR_SHARE;
            old[j] * (share(self.seen) / share(self.expected)).at_most(MOST_GROWTH).sqrt()
        });
        let largest = new.into_iter().fold(0.0, f64::max);
        new.iter_mut().for_each(|weight| *weight /= largest);
        let step = (LENGTH_RATE * self.by_length).clipped(-MOST_LENGTH_STEP, MOST_LENGTH_STEP);
        let length = (kernel.length * exp(step)).clipped(LENGTHS.0, LENGTHS.1);
        if new.iter().all(|weight| weight.is_normal()) {
            let [linear, bowl, matern, noise] = new;
            *kernel = Kernel { linear, bowl, matern, noise, length };
        }
    }
}

/// The map A, of determinant 1, under which the objective looks round.
#[derive(Clone, Serialize, Deserialize)]
pub struct Metric {
    /// A', and the transpose of its inverse B: row j of each is the image of axis j.
    forward: Matrix,
    backward: Matrix,
}

impl Metric {
    pub fn identity(dim: usize) -> Self {
        Self { forward: Matrix::identity(dim), backward: Matrix::identity(dim) }
    }

    /// `out` = A `offset`.
    pub fn apply(&self, offset: &[f64], out: &mut [f64]) {
        self.forward.combine(offset, out);
    }

    /// B `z`.
    pub fn undo(&self, z: &[f64]) -> Vec<f64> {
        let mut offset = vec![0.0; z.len()];
        self.backward.combine(z, &mut offset);
        offset
    }

    /// The gradient of one coordinate of B z.
    pub fn coordinate(&self, axis: usize) -> Vec<f64> {
        let mut row = zero_row(self.backward.dim());
        (0..self.backward.len()).for_each(|j| row[j] = self.backward[j][axis]);
        row
    }

    /// A <- exp(E / 2) A up to a rotation, for a traceless E along the slope, after `count` points.
    pub fn adapt(&mut self, evidence: &Evidence, count: usize) {
        let dim = self.forward.dim();
        let slope = DMatrix::from_fn(dim, dim, |i, j| evidence.by_metric[i][j]);
        let Some(eigen) = slope.try_symmetric_eigen(1e-8, 100 * dim) else { return };
        let values = eigen.eigenvalues.add_scalar(-eigen.eigenvalues.mean());
        let rate = (METRIC_RATE / (dim as f64).sqrt()).min(MOST_METRIC_STEP / values.amax());
        let rate = rate * (count as f64).sqrt().min(100.0);
        let (mut stretch, mut new) = (Matrix::zeros(dim, dim), self.clone());
        for (k, axis) in eigen.eigenvectors.column_iter().enumerate() {
            let factor = exp(rate * values[k] / 2.0);
            (0..dim).for_each(|j| stretch[j][k] = factor * axis[j]);
            self.backward.combine(axis.as_slice(), &mut new.backward[k]);
            scale(&mut new.backward[k], 1.0 / factor);
        }
        (0..dim).for_each(|j| stretch.combine(&self.forward[j], &mut new.forward[j]));
        let [a, b] = [&new.forward, &new.backward].map(|matrix| dot(matrix.flat(), matrix.flat()));
        if (a * b).sqrt() < MOST_CONDITION {
            *self = new;
        }
    }
}
