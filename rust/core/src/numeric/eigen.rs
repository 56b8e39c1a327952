//! Eigenvalues and eigenvectors of a small symmetric matrix, by the symmetric QR algorithm: Golub
//! and Van Loan, "Matrix Computations", section 8.3.
//!
//! A swarm needs one every few hundred evaluations. The libraries that are quick enough for that
//! round differently on each CPU.

use super::matrix::{Matrix, combinations};
use super::simd::{Lanes, Simd, for_lanes, sum_lanes, vectorised};

/// Two sweeps for each eigenvalue are usual. This bound only guards against NaN.
const MAX_SWEEPS: usize = 30;

/// Room for a decomposition, which keeps its storage from one to the next.
#[derive(Clone, Default)]
pub struct Eigen {
    work: Vec<f64>,
}

impl Eigen {
    /// Writes the eigenvalues of `matrix`, of which the lower triangle is read, and an eigenvector
    /// in each row of `vectors`. They are in no order.
    pub fn decompose(&mut self, matrix: &Matrix, values: &mut [f64], vectors: &mut Matrix) {
        let (dim, stride) = (matrix.dim(), matrix.stride());
        self.work.clear();
        self.work.resize((dim + 4) * stride, 0.0);
        let (whole, rest) = self.work.split_at_mut(dim * stride);
        let (beside, room) = rest.split_at_mut(stride);
        let (values, vectors) = (&mut values[..dim], &mut vectors.flat_mut()[..dim * stride]);
        vectors.fill(0.0);
        for i in 0..dim {
            vectors[i * stride + i] = 1.0;
            for (j, &entry) in matrix[i][..=i].iter().enumerate() {
                (whole[i * stride + j], whole[j * stride + i]) = (entry, entry);
            }
        }
        vectorised!(simd => {
            for k in 0..dim {
                let (row, below) = whole[k * stride..].split_at_mut(stride);
                values[k] = row[k];
                if k + 2 < dim {
                    beside[k] = reflect(simd, k + 1, row, below, &mut vectors[(k + 1) * stride..], room);
                } else if k + 1 < dim {
                    beside[k] = row[k + 1];
                }
            }
            diagonalise(simd, values, &mut beside[..dim], vectors, stride);
        });
    }
}

/// One Householder step of algorithm 8.3.1. It clears `row` beyond the place `first`, and returns
/// what is left there. `below` and `vectors` are the rows from `first` on.
#[inline(always)]
fn reflect<S: Simd>(
    simd: S,
    first: usize,
    row: &mut [f64],
    below: &mut [f64],
    vectors: &mut [f64],
    room: &mut [f64],
) -> f64 {
    let (stride, head) = (row.len(), row[first]);
    row[..=first].fill(0.0);
    let tail = sum_lanes!(simd, stride, |at| at.load(row).squared());
    if !tail.is_normal() {
        return head;
    }
    let length = (head.squared() + tail).sqrt().copysign(head);
    row[first] = head + length;
    let (v, beta) = (&*row, 1.0 / (length * (head + length)));
    let (w, u) = room[..2 * stride].split_at_mut(stride);
    let weights = &v[first..first + below.len() / stride];
    for_lanes!(simd, stride, |at| {
        at.store(w, combinations!(at, below, stride, [weights])[0] * beta);
        at.store(u, combinations!(at, vectors, stride, [weights])[0] * beta)
    });
    let along = 0.5 * beta * sum_lanes!(simd, stride, |at| at.load(w) * at.load(v));
    for_lanes!(simd, stride, |at| at.store(w, at.load(w) - at.load(v) * along));
    let rows = below.chunks_exact_mut(stride).zip(vectors.chunks_exact_mut(stride));
    for ((row, vector), (&v_i, &w_i)) in rows.zip(weights.iter().zip(&w[first..])) {
        for_lanes!(simd, stride, |at| {
            at.store(row, at.load(row) - (at.load(w) * v_i + at.load(v) * w_i));
            at.store(vector, at.load(vector) - at.load(u) * v_i)
        });
    }
    -length
}

/// Algorithm 8.3.3, on the tridiagonal matrix that has `beside[k]` in row k + 1 and column k.
#[inline(always)]
fn diagonalise<S: Simd>(
    simd: S,
    diagonal: &mut [f64],
    beside: &mut [f64],
    vectors: &mut [f64],
    stride: usize,
) {
    let mut last = diagonal.len() - 1;
    for _ in 0..MAX_SWEEPS * diagonal.len() {
        let is_coupled = |k: usize| {
            beside[k].abs() > f64::EPSILON * (diagonal[k].abs() + diagonal[k + 1].abs())
                && beside[k].squared().is_normal()
        };
        while last > 0 && !is_coupled(last - 1) {
            last -= 1;
        }
        if last == 0 {
            return;
        }
        let first = (0..last - 1).rfind(|&k| !is_coupled(k)).map_or(0, |k| k + 1);
        // Wilkinson's shift.
        let (half, square) =
            (0.5 * (diagonal[last - 1] - diagonal[last]), beside[last - 1].squared());
        let shift =
            diagonal[last] - square / (half + (half.squared() + square).sqrt().copysign(half));
        let (mut x, mut z, mut b) = (diagonal[first] - shift, beside[first], beside[first]);
        for k in first..last {
            // Each rotation waits for the last. So the root and the division are made side by side,
            // and the next x is formed without the root.
            let square = x.squared() + z.squared();
            if !square.is_normal() {
                beside[k] = b;
                break;
            }
            let (root, x_share, z_share) = (square.sqrt(), x / square, z / square);
            let (cos, sin) = (x_share * root, z_share * root);
            let pull = z * (diagonal[k + 1] - diagonal[k]) + 2.0 * x * b;
            diagonal[k] += z_share * pull;
            diagonal[k + 1] -= z_share * pull;
            if k > first {
                beside[k - 1] = root;
            }
            (x, z, b) = (x_share * pull - b, z_share * beside[k + 1] * root, cos * beside[k + 1]);
            beside[k] = x;
            let (upper, lower) = vectors[k * stride..][..2 * stride].split_at_mut(stride);
            for_lanes!(simd, stride, |at| {
                let (p, q) = (at.load(upper), at.load(lower));
                at.store(upper, p * cos + q * sin);
                at.store(lower, q * cos - p * sin)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::numeric::math::exp;
    use crate::numeric::matrix::{dot, zero_row};
    use crate::numeric::random::Random;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        /// A sum of few terms has repeated zero eigenvalues, and one of sparse terms splits in blocks.
        #[test]
        fn the_vectors_are_orthonormal_and_give_the_matrix_back(
            seed: u64,
            dim in 1..42usize,
            terms in 0..60usize,
            density in 0.05..1.5f64,
            decades in 0.0..30f64,
            size in -60.0..60f64,
        ) {
            let (mut random, mut matrix) = (Random::new(seed), Matrix::zeros(dim, dim));
            let units: Vec<f64> = (0..dim).map(|_| exp(size + decades * random.uniform())).collect();
            for term in 0..terms {
                let mut entry = |unit| (random.uniform() - 0.5) * unit * f64::from(random.uniform() < density);
                let v: Vec<f64> = units.iter().map(&mut entry).collect();
                let sign = if term % 3 == 2 { -1.0 } else { 1.0 };
                (0..dim).for_each(|i| (0..=i).for_each(|j| matrix[i][j] += sign * v[i] * v[j]));
            }
            let (mut values, mut vectors) = (zero_row(dim), Matrix::zeros(dim, dim));
            Eigen::default().decompose(&matrix, &mut values, &mut vectors);
            let largest = matrix.flat().iter().fold(0.0, |most, entry| entry.abs().max(most));
            for (i, j) in (0..dim).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let entry: f64 = (0..dim).map(|k| values[k] * vectors[k][i] * vectors[k][j]).sum();
                prop_assert!((entry - matrix[i][j]).abs() <= 1e-13 * largest);
                prop_assert!((dot(&vectors[i], &vectors[j]) - f64::from(i == j)).abs() <= 1e-13);
            }
        }
    }
}
