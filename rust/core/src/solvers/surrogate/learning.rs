//! The slopes of the log likelihood, and one step up them for the kernel's weights and length.
//!
//! With a = K^-1 y, the slope by anything is tr(W dK) / 2, where W = a a' - K^-1 (Rasmussen and
//! Williams 2006, equation 5.9). The rates were tuned on BBOB with 5 and 10 variables.

use fearless_simd::SimdBase;

use super::factor::{TILE, TILE_ROWS, first_column, tile};
use super::process::{Kernel, Process};
use crate::numeric::math::exp;
use crate::numeric::matrix::{Matrix, dot};
use crate::numeric::simd::{Lanes, Wide, vectorised};

/// Added to what a term is seen and expected to explain, so that an idle term keeps its weight.
const PRIOR_SHARE: f64 = 0.3;
const MOST_GROWTH: f64 = 10.0;
const LENGTH_RATE: f64 = 0.05;
const MOST_LENGTH_STEP: f64 = 0.1;
const MOST_LENGTH: f64 = 5.0;

/// What the values say about the kernel.
pub struct Evidence {
    /// a' K_j a and tr(K^-1 K_j), for the linear term, the bowl, Matern's term and the noise.
    seen: [f64; 4],
    expected: [f64; 4],
    /// The slopes by the logarithms of the length and of the metric A'A.
    pub by_length: f64,
    pub by_metric: Matrix,
    /// Half the slope by each place z, if that was asked for.
    pub by_place: Matrix,
}

impl Evidence {
    /// From the weights a of values of unit variance at the first `len` points.
    pub fn new(process: &Process, weights: &[f64], len: usize, by_places: bool) -> Self {
        let Process { kernel, points, columns, inverse, norms, .. } = process;
        let (dim, end) = (points.dim(), len.next_multiple_of(TILE));
        let (mut seen, mut expected, mut by_length) = ([0.0; 4], [0.0; 4], 0.0);
        // A symmetric X is held as H, with X = H + H': its tiles on the diagonal are halved.
        // With P = w3 W m', the slope by the metric is Z' [diag(w2 W v + P 1) - P] Z. The
        // linear term is left out, since it would shrink the steps along a steady slope to nothing.
        let (mut inverses, mut halves) =
            (Matrix::zeros(TILE_ROWS, end), Matrix::zeros(TILE_ROWS, process.room()));
        // The diagonal term; and with H for -P, Z' H and H Z.
        let (mut diagonal, mut pulled) = (vec![0.0; end], Matrix::zeros(dim, end));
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
                // Of this row: three terms of `seen`, three of `expected`, the slope by the length
                // and the diagonal term.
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
                    at.store(&mut halves[i - top], -p);
                }
                let totals = sums.map(|sum| sum.to_array().iter().sum::<f64>());
                for j in 0..3 {
                    seen[j] += 2.0 * totals[j];
                    expected[j] += 2.0 * totals[3 + j];
                }
                by_length -= 2.0 * totals[6];
                diagonal[i] += totals[7];
                if by_places {
                    halves[i - top][..first].fill(0.0);
                    points.combine_with(simd, &halves[i - top], &mut by_place[i]);
                }
            }
            (len - top..TILE_ROWS).for_each(|r| halves[r].fill(0.0));
            for column in (first..end).step_by(TILE) {
                let at = Wide(simd, column);
                let rows = [at.load(&halves[0]), at.load(&halves[1]), at.load(&halves[2]), at.load(&halves[3])];
                for axis in 0..dim {
                    let mut sum = at.load(&pulled[axis]);
                    for (row, &z) in rows.into_iter().zip(&columns[axis][top..top + TILE_ROWS]) {
                        sum = row.fused(at.splat(z), sum);
                    }
                    at.store(&mut pulled[axis], sum);
                }
            }
        });
        let mut by_metric = Matrix::zeros(dim, dim);
        for axis in 0..dim {
            for i in 0..by_place.len() {
                by_place[i][axis] += pulled[axis][i] + diagonal[i] * points[i][axis];
            }
            let terms = diagonal.iter().zip(&columns[axis]);
            pulled[axis].iter_mut().zip(terms).for_each(|(sum, (x, z))| *sum += x / 2.0 * z);
            for other in 0..dim {
                let half = dot(&pulled[axis], &columns[other]);
                by_metric[axis][other] += half;
                by_metric[other][axis] += half;
            }
        }
        Self { seen, expected, by_length, by_metric, by_place }
    }

    /// Multiplies each weight by the root of what its term explains over what it should.
    pub fn adapt_kernel(&self, kernel: &mut Kernel, least_length: f64) {
        let old = [kernel.linear, kernel.bowl, kernel.matern, kernel.noise];
        let mut new: [f64; 4] = std::array::from_fn(|j| {
            let share = |sums: [f64; 4]| (old[j] * sums[j]).abs() + PRIOR_SHARE;
            old[j] * (share(self.seen) / share(self.expected)).at_most(MOST_GROWTH).sqrt()
        });
        let largest = new.into_iter().fold(0.0, f64::max);
        new.iter_mut().for_each(|weight| *weight /= largest);
        let step = (LENGTH_RATE * self.by_length).clipped(-MOST_LENGTH_STEP, MOST_LENGTH_STEP);
        let length = (kernel.length * exp(step)).clipped(least_length, MOST_LENGTH);
        if new.iter().all(|weight| weight.is_normal()) {
            let [linear, bowl, matern, noise] = new;
            *kernel = Kernel { linear, bowl, matern, noise, length };
        }
    }
}
