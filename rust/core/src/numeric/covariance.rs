//! A covariance matrix that is learnt a little at a time, with its eigendecomposition.

use serde::{Deserialize, Serialize};

use super::eigen::Eigen;
use super::matrix::{Matrix, Rows, combinations, scale, zero_row};
use super::simd::{Lanes, PADDING, Simd, for_lanes, padded};

/// Above this many variables only the diagonal is learnt, which costs O(d).
const MAX_ROTATED: usize = 40;

/// A covariance matrix C = Q L Q'.
#[derive(Clone, Serialize, Deserialize)]
pub struct Covariance {
    /// The lower triangle, in a padded number of rows; or one row that holds the diagonal.
    matrix: Matrix,
    /// Q' and Q; `None` while Q is the identity.
    axes: Option<(Matrix, Matrix)>,
    /// The square roots of L.
    pub lengths: Vec<f64>,
    #[serde(skip)]
    eigen: Eigen,
}

impl Covariance {
    /// A sphere of variance `variance` along each axis.
    pub fn sphere(dim: usize, variance: f64) -> Self {
        let matrix = Matrix::zeros(if dim <= MAX_ROTATED { padded(dim) } else { 1 }, dim);
        let mut sphere =
            Self { matrix, axes: None, lengths: zero_row(dim), eigen: Eigen::default() };
        sphere.lengths[..dim].fill(variance.sqrt());
        (0..dim).for_each(|axis| *sphere.variance_mut(axis) = variance);
        sphere
    }

    #[inline(always)]
    pub fn is_diagonal(&self) -> bool {
        self.matrix.dim() > MAX_ROTATED
    }

    pub fn variance_mut(&mut self, axis: usize) -> &mut f64 {
        let row = if self.is_diagonal() { 0 } else { axis };
        &mut self.matrix[row][axis]
    }

    /// All of a matrix that is not diagonal.
    pub fn whole(&self) -> Matrix {
        let dim = self.matrix.dim();
        let mut whole = Matrix::zeros(dim, dim);
        for i in 0..dim {
            (0..dim).for_each(|j| whole[i][j] = self.matrix[i.max(j)][i.min(j)]);
        }
        whole
    }

    /// `C <- keep C + sum of weight(k) v_k v_k'`, over the rows v_k of `vectors`.
    #[inline(always)]
    pub fn blend<S: Simd>(
        &mut self,
        simd: S,
        keep: f64,
        vectors: Rows<'_>,
        weight: impl Fn(usize) -> f64,
    ) {
        let (stride, vectors) = (vectors.stride(), vectors.padded_rows());
        if self.is_diagonal() {
            let row = &mut self.matrix[0][..stride];
            scale(row, keep);
            for (k, vector) in vectors.enumerate() {
                let weight = weight(k);
                for_lanes!(simd, stride, |at| at
                    .store(row, at.load(row) + at.load(vector).squared() * weight));
            }
            return;
        }
        // A few rows at a time share each load, and their sums need not wait for one another.
        let bands = self.matrix.flat_mut()[..stride * stride].chunks_exact_mut(PADDING * stride);
        for (band, rows) in bands.enumerate() {
            for_lanes!(simd, (band + 1) * PADDING, |at| {
                let mut sums = [at.splat(0.0); PADDING];
                for (k, vector) in vectors.clone().enumerate() {
                    let weighted = at.load(vector) * weight(k);
                    for (sum, &entry) in sums.iter_mut().zip(&vector.as_chunks::<PADDING>().0[band])
                    {
                        *sum = weighted.fused(at.splat(entry), *sum);
                    }
                }
                for (row, sum) in rows.chunks_exact_mut(stride).zip(sums) {
                    at.store(row, at.load(row) * keep + sum);
                }
            });
        }
    }

    /// Brings Q and L up to date, with no eigenvalue under `floor`.
    pub fn decompose(&mut self, floor: f64) {
        let dim = self.matrix.dim();
        if self.is_diagonal() {
            self.lengths.copy_from_slice(&self.matrix[0]);
        } else if self.matrix.flat().iter().fold(true, |all, entry| all & entry.is_finite()) {
            let (rows, columns) =
                self.axes.get_or_insert_with(|| (Matrix::zeros(dim, dim), Matrix::zeros(dim, dim)));
            self.eigen.decompose(&self.matrix, &mut self.lengths, rows);
            for (j, column) in columns.used_mut().chunks_exact_mut(padded(dim)).enumerate() {
                column.iter_mut().zip(rows.rows().padded_rows()).for_each(|(q, row)| *q = row[j]);
            }
        } else {
            return;
        }
        self.lengths[..dim].iter_mut().for_each(|length| *length = length.at_least(floor).sqrt());
    }

    /// Q' and Q, unless they are the identity. A combination of the rows of Q' is a product with Q.
    #[inline(always)]
    pub fn axes(&self) -> Option<(Rows<'_>, Rows<'_>)> {
        self.axes.as_ref().map(|(rows, columns)| (rows.rows(), columns.rows()))
    }

    /// `out = Q v`, for padded rows.
    #[inline(always)]
    pub fn off_axes<S: Simd>(&self, simd: S, v: &[f64], out: &mut [f64]) {
        let Some((rows, _)) = self.axes() else { return out.copy_from_slice(v) };
        let (stride, v) = (out.len(), &v[..rows.len()]);
        for_lanes!(simd, stride, |at| at
            .store(out, combinations!(at, rows.flat(), stride, [v])[0]));
    }
}
