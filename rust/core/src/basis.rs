//! The axes of the valley that the better members lie in, learnt from their covariance.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::matrix::{Matrix, scale, zero_row};
use crate::members::Members;
use crate::simd::{Lanes, Simd, for_lanes, vectorised};
use crate::space::Domain;

/// Above this many variables only the diagonal is learnt, which costs O(d).
const MAX_ROTATED: usize = 40;

/// A covariance matrix C = Q L Q'.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    /// The whole matrix, or one row that holds its diagonal.
    covariance: Matrix,
    /// Q' and Q; `None` while Q is the identity.
    axes: Option<(Matrix, Matrix)>,
    /// The square roots of L.
    pub lengths: Vec<f64>,
    scratch: Vec<f64>,
}

impl Shape {
    /// A sphere of variance `variance` along each axis.
    pub fn sphere(dim: usize, variance: f64) -> Self {
        let mut covariance = Matrix::zeros(if dim <= MAX_ROTATED { dim } else { 1 }, dim);
        let (mut lengths, last) = (zero_row(dim), covariance.len().saturating_sub(1));
        for axis in 0..dim {
            covariance[axis.min(last)][axis] = variance;
            lengths[axis] = variance.sqrt();
        }
        Self { covariance, axes: None, lengths, scratch: zero_row(dim) }
    }

    pub fn is_diagonal(&self) -> bool {
        self.covariance.dim() > MAX_ROTATED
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
        vectorised!(simd => for i in 0..self.covariance.len() {
            let row = &mut self.covariance[i];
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
        let dim = self.covariance.dim();
        if self.is_diagonal() {
            let variances = self.covariance.rows().row(0);
            self.lengths.iter_mut().zip(variances).for_each(|(l, v)| *l = v.at_least(floor).sqrt());
            return;
        }
        let matrix = DMatrix::from_fn(dim, dim, |i, j| self.covariance[i][j]);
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Basis {
    /// Its covariance has a trace of 1.
    pub shape: Shape,
    /// The mean of the better members, and their total variance.
    pub mean: Vec<f64>,
    pub variance: f64,
    /// The learning rates summed since the last decomposition.
    drift: f64,
    deviations: Matrix,
    factors: Vec<f64>,
    /// For each integer, how the later variables follow a change of 1 in it.
    couplings: Matrix,
}

impl Basis {
    pub fn new(domain: &Domain) -> Self {
        Self {
            shape: Shape::sphere(domain.dim, 1.0 / domain.dim as f64),
            mean: zero_row(domain.dim),
            variance: 0.0,
            drift: 0.0,
            deviations: Matrix::empty(domain.dim),
            factors: Vec::new(),
            couplings: Matrix::empty(domain.dim),
        }
    }

    /// Learns from the better of the ranked members.
    pub fn learn(&mut self, members: &Members, domain: &Domain) {
        let count = ((0.6 * members.len() as f64) as usize).max(3);
        self.deviations.resize(0);
        for &member in &members.order[..count] {
            domain.snap(self.deviations.push(&members.points[member]));
        }
        self.deviations.mean(0..count, &mut self.mean);
        let (len, mut total) = (self.mean.len(), 0.0);
        vectorised!(simd => for k in 0..count {
            let row = &mut self.deviations[k];
            for_lanes!(simd, len, |at| at.store(row, at.load(row) - at.load(&self.mean)));
            total += crate::simd::sum_lanes!(simd, len, |at| at.load(row).squared());
        });
        self.variance = total / count as f64;
        if total < 1e-290 {
            return;
        }
        let entries = if self.shape.is_diagonal() { domain.dim } else { domain.dim * domain.dim };
        let rate = (0.2 * members.len() as f64 / entries as f64).min(0.5);
        self.shape.blend(1.0 - rate, &self.deviations, |_| rate / total, &mut self.factors);
        self.drift += rate;
        if self.drift > 0.5 {
            self.drift = 0.0;
            self.shape.decompose(1e-16);
            if !self.shape.is_diagonal() {
                self.couple_integers(domain);
            }
        }
    }

    /// The columns of the Cholesky factor of C, integers first, each divided by its pivot.
    fn couple_integers(&mut self, domain: &Domain) {
        if domain.integers.is_empty() {
            return;
        }
        let mut rest = self.shape.covariance.clone();
        self.couplings.resize(0);
        for integer in &domain.integers {
            let column = self.couplings.push(&rest[integer.axis]);
            column[integer.axis] = column[integer.axis].max(0.0) + 1e-12;
            scale(column, 1.0 / column[integer.axis]);
            for i in 0..domain.dim {
                let factor = -rest[i][integer.axis];
                crate::matrix::add_multiple(&mut rest[i], factor, column);
            }
        }
    }

    /// Brings the trial point of a full move into the box, and rounds its integers along the
    /// valley: as each is rounded, the later variables follow it.
    #[inline(always)]
    pub fn confine<S: Simd>(&self, simd: S, domain: &Domain, parent: &[f64], trial: &mut [f64]) {
        for rounded in [false, true] {
            for_lanes!(simd, trial.len(), |at| {
                let (lower, upper) = (at.load(&domain.lower), at.load(&domain.upper));
                at.store(trial, pull_inside(at.load(trial), at.load(parent), lower, upper))
            });
            if rounded || self.couplings.len() == 0 {
                return;
            }
            for (k, &integer) in domain.integers.iter().enumerate() {
                let shift = domain.cell_centre(integer, trial[integer.axis]) - trial[integer.axis];
                crate::matrix::add_multiple(trial, shift, &self.couplings[k]);
            }
        }
    }
}

/// A coordinate that has left the box goes halfway from its parent to the bound that it crossed.
#[inline(always)]
pub fn pull_inside<V: Lanes>(y: V, parent: V, lower: V, upper: V) -> V {
    let inside = y.clipped(lower, upper);
    y.when(y.equals(inside), (parent + inside) * 0.5)
}
