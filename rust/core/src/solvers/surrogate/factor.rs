//! The Cholesky factor of a covariance matrix, its inverse, and products with them.
//!
//! All three cubic costs of a step are sums of outer products of rows, so one kernel serves them.
//! It never adds across lanes, and so its bits do not depend on the width of a vector.

use std::ops::Range;

use fearless_simd::f64x8;

use crate::numeric::matrix::Matrix;
use crate::numeric::simd::{Lanes, Simd, Wide, for_lanes, sum_lanes, vectorised};

/// A tile has this many rows and columns. Matrices here have whole tiles to a row.
pub const TILE_ROWS: usize = 4;
pub const TILE: usize = 8;
/// A squared pivot is kept above this share of its diagonal entry, which is about its error.
pub const LEAST_PIVOT: f64 = 1e-14;

/// The first column that is stored of a row of a symmetric matrix: that of its diagonal tile.
#[inline(always)]
pub fn first_column(row: usize) -> usize {
    row / TILE * TILE
}

/// The tile at (`row`, `column`) of A' B, summed over the rows `over` of both.
#[inline(always)]
pub fn tile<S: Simd>(
    simd: S,
    (a, b): (&Matrix, &Matrix),
    (row, column): (usize, usize),
    over: Range<usize>,
) -> [f64x8<S>; TILE_ROWS] {
    let at = Wide(simd, column);
    let mut sums = [at.splat(0.0); TILE_ROWS];
    let stride = a.stride();
    let span = over.start * stride..over.end * stride;
    let (mut a, mut b) = (&a.flat()[span.clone()], &b.flat()[span]);
    while a.len() >= stride && b.len() >= stride {
        let (factors, vector) = (&a[..stride][row..row + TILE_ROWS], at.load(&b[..stride]));
        for r in 0..TILE_ROWS {
            sums[r] = vector.fused(at.splat(factors[r]), sums[r]);
        }
        (a, b) = (&a[stride..], &b[stride..]);
    }
    sums
}

/// Turns the first `len` rows of K, stored from `first_column` on, into L' with K = L L', and
/// writes the inverse of L. This is Gaussian elimination on [K I], a few rows at a time.
pub fn factorise(matrix: &mut Matrix, inverse: &mut Matrix, len: usize) {
    let end = len.next_multiple_of(TILE);
    vectorised!(simd => for top in (0..len).step_by(TILE_ROWS) {
        let split = first_column(top);
        let diagonal: [f64; TILE_ROWS] = std::array::from_fn(|r| matrix[top + r][top + r]);
        for column in (split..end).step_by(TILE) {
            let (at, sums) = (Wide(simd, column), tile(simd, (matrix, matrix), (top, column), 0..top));
            for (r, sum) in sums.into_iter().enumerate() {
                let row = &mut matrix[top + r];
                at.store(row, at.load(row) - sum);
            }
        }
        for column in (0..=split).step_by(TILE) {
            let sums = tile(simd, (matrix, inverse), (top, column), column..top);
            for (r, sum) in sums.into_iter().enumerate() {
                Wide(simd, column).store(&mut inverse[top + r], -sum);
            }
        }
        for i in top..len.min(top + TILE_ROWS) {
            inverse[i][i] = 1.0;
            for k in top..i {
                let factor = -matrix[k][i];
                add_row(simd, matrix, (k, i), factor, split..end);
                add_row(simd, inverse, (k, i), factor, 0..split + TILE);
            }
            let pivot = matrix[i][i].abs().at_least(LEAST_PIVOT * diagonal[i - top]);
            let factor = 1.0 / pivot.sqrt();
            for row in [&mut matrix[i][split..end], &mut inverse[i][..split + TILE]] {
                for_lanes!(simd, row.len(), |at| at.store(row, at.load(row) * factor));
            }
        }
    });
}

/// Adds `factor` times row `from` to the later row `to`, in these columns.
#[inline(always)]
pub fn add_row<S: Simd>(
    simd: S,
    matrix: &mut Matrix,
    (from, to): (usize, usize),
    factor: f64,
    columns: Range<usize>,
) {
    let stride = matrix.stride();
    let (above, below) = matrix.flat_mut().split_at_mut(to * stride);
    let (source, row) = (&above[from * stride..][columns.clone()], &mut below[columns]);
    for_lanes!(simd, row.len(), |at| {
        at.store(row, at.load(source).fused(at.splat(factor), at.load(row)))
    });
}

/// `out` = T `v`, for the first `len` rows of a lower triangular T. The rest of `out` is zero.
pub fn lower_times(lower: &Matrix, len: usize, v: &[f64], out: &mut [f64]) {
    vectorised!(simd => for (i, out) in out[..len].iter_mut().enumerate() {
        let width = first_column(i) + TILE;
        let (row, v) = (&lower[i][..width], &v[..width]);
        *out = sum_lanes!(simd, width, |at| at.load(row) * at.load(v));
    });
    out[len..].fill(0.0);
}

/// T' `v`, for the first `len` rows of a lower triangular T.
pub fn lower_transposed_times(lower: &Matrix, len: usize, v: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; lower.stride()];
    vectorised!(simd => for column in (0..len).step_by(TILE) {
        // Several sums, so that an addition need not wait for the one before.
        let at = Wide(simd, column);
        let mut sums = [at.splat(0.0); TILE_ROWS];
        let (blocks, rest) = v[column..len].as_chunks::<TILE_ROWS>();
        for (top, factors) in (column..).step_by(TILE_ROWS).zip(blocks) {
            for r in 0..TILE_ROWS {
                sums[r] = at.load(&lower[top + r]).fused(at.splat(factors[r]), sums[r]);
            }
        }
        for (i, &factor) in (len - rest.len()..).zip(rest) {
            sums[0] = at.load(&lower[i]).fused(at.splat(factor), sums[0]);
        }
        at.store(&mut out, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    });
    out
}
