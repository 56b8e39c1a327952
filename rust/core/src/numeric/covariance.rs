//! A covariance matrix that is learnt a little at a time, with its eigendecomposition.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::matrix::{Matrix, scale, zero_row};
use super::simd::{Lanes, Simd, for_lanes, vectorised};

/// Above this many variables only the diagonal is learnt, which costs O(d).
const MAX_ROTATED: usize = 40;

/// A covariance matrix C = Q L Q'.
#[derive(Clone, Serialize, Deserialize)]
pub struct Covariance {
    /// The whole matrix, or one row that holds its diagonal.
    pub matrix: Matrix,
    /// Q' and Q; `None` while Q is the identity.
    axes: Option<(Matrix, Matrix)>,
    /// The square roots of L.
    pub lengths: Vec<f64>,
    scratch: Vec<f64>,
}

impl Covariance {
    /// A sphere of variance `variance` along each axis.
    pub fn sphere(dim: usize, variance: f64) -> Self {
        let mut covariance = Matrix::zeros(if dim <= MAX_ROTATED { dim } else { 1 }, dim);
        let (mut lengths, last) = (zero_row(dim), covariance.len().saturating_sub(1));
        for axis in 0..dim {
            covariance[axis.min(last)][axis] = variance;
            lengths[axis] = variance.sqrt();
        }
        Self { matrix: covariance, axes: None, lengths, scratch: zero_row(dim) }
    }

    pub fn is_diagonal(&self) -> bool {
        self.matrix.dim() > MAX_ROTATED
    }

    pub fn variance_mut(&mut self, axis: usize) -> &mut f64 {
        let row = if self.is_diagonal() { 0 } else { axis };
        &mut self.matrix[row][axis]
    }

    /// `C <- keep C + sum of weight(k) v_k v_k'`, over the rows v_k of `vectors`.
    pub fn blend(
        &mut self,
        keep: f64,
        vectors: &Matrix,
        weight: impl Fn(usize) -> f64,
        factors: &mut Vec<f64>,
    ) {
        let (diagonal, len) = (self.is_diagonal(), vectors.stride());
        vectorised!(simd => for i in 0..self.matrix.len() {
            let row = &mut self.matrix[i];
            if diagonal {
                scale(row, keep);
                for k in 0..vectors.len() {
                    let (vector, weight) = (&vectors[k], weight(k));
                    for_lanes!(simd, len, |at| at.store(row, at.load(row) + at.load(vector).squared() * weight));
                }
            } else {
                factors.clear();
                factors.extend((0..vectors.len()).map(|k| weight(k) * vectors[k][i]));
                vectors.combine_with(simd, factors, &mut self.scratch);
                for_lanes!(simd, len, |at| at.store(row, at.load(row) * keep + at.load(&self.scratch)));
            }
        });
    }

    /// Brings Q and L up to date, with no eigenvalue under `floor`.
    pub fn decompose(&mut self, floor: f64) {
        let dim = self.matrix.dim();
        if self.is_diagonal() {
            let variances = self.matrix.rows().row(0);
            self.lengths.iter_mut().zip(variances).for_each(|(l, v)| *l = v.at_least(floor).sqrt());
            return;
        }
        let matrix = DMatrix::from_fn(dim, dim, |i, j| self.matrix[i][j]);
        let Some(eigen) = matrix.try_symmetric_eigen(f64::EPSILON, 100 * dim) else { return };
        let (rows, columns) =
            self.axes.get_or_insert_with(|| (Matrix::zeros(dim, dim), Matrix::zeros(dim, dim)));
        for axis in 0..dim {
            self.lengths[axis] = eigen.eigenvalues[axis].at_least(floor).sqrt();
            for (j, &component) in eigen.eigenvectors.column(axis).iter().enumerate() {
                (rows[axis][j], columns[j][axis]) = (component, component);
            }
        }
    }

    /// `v <- Q' v`.
    #[inline(always)]
    pub fn onto_axes<S: Simd>(&mut self, simd: S, v: &mut [f64]) {
        if let Some((_, columns)) = &self.axes {
            multiply(simd, columns, v, &mut self.scratch);
        }
    }

    /// `v <- Q v`.
    #[inline(always)]
    pub fn off_axes<S: Simd>(&mut self, simd: S, v: &mut [f64]) {
        if let Some((rows, _)) = &self.axes {
            multiply(simd, rows, v, &mut self.scratch);
        }
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, matrix: &Matrix, v: &mut [f64], scratch: &mut [f64]) {
    matrix.combine_with(simd, v, scratch);
    for_lanes!(simd, v.len(), |at| at.store(v, at.load(scratch)));
}
