//! The axes of the valley that the better members lie in, learnt from their covariance.

use serde::{Deserialize, Serialize};

use crate::numeric::covariance::Covariance;
use crate::numeric::matrix::{Matrix, Rows, add_multiple, combinations, scale, zero_row};
use crate::numeric::simd::{Lanes, Simd, for_lanes, for_stride, sum_lanes, vectorised};
use crate::problem::Domain;
use crate::solvers::members::Members;

// These were tuned on BBOB.
/// The share of the members that is learnt from.
const ELITE_SHARE: f64 = 0.6;
/// The learning rate, for each member and each entry of the matrix.
const LEARNING_RATE: f64 = 0.2;
/// The matrix is decomposed again when this share of it is new.
const MAX_DRIFT: f64 = 0.5;

/// A sum of two directions, each with a random factor. Both are drawn from one word.
pub trait Pulls: Copy {
    fn sum<V: Lanes>(self, word: V, a: V, b: V) -> V;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Basis {
    /// Its covariance has a trace of 1.
    pub shape: Covariance,
    /// The mean of the better members, and their total variance.
    pub mean: Vec<f64>,
    pub variance: f64,
    /// The learning rates summed since the last decomposition.
    drift: f64,
    deviations: Matrix,
    /// For each integer, how the later variables follow a change of 1 in it.
    couplings: Matrix,
}

impl Basis {
    pub fn new(domain: &Domain) -> Self {
        Self {
            shape: Covariance::sphere(domain.dim, 1.0 / domain.dim as f64),
            mean: zero_row(domain.dim),
            variance: 0.0,
            drift: 0.0,
            deviations: Matrix::empty(domain.dim),
            couplings: Matrix::empty(domain.dim),
        }
    }

    /// Learns from the better of the ranked members.
    pub fn learn(&mut self, members: &Members, domain: &Domain) {
        let better = &members.order[..((ELITE_SHARE * members.len() as f64) as usize).max(3)];
        let entries = if self.shape.is_diagonal() { domain.dim } else { domain.dim * domain.dim };
        let rate = (LEARNING_RATE * members.len() as f64 / entries as f64).min(0.5);
        self.deviations.resize(better.len());
        vectorised!(simd => for_stride!(members.points.stride(), |stride| {
            let total = self.centre(simd, members.points.rows().with_stride(stride), better, domain);
            self.variance = total / better.len() as f64;
            if total >= 1e-290 {
                let (deviations, weight) = (self.deviations.rows().with_stride(stride), rate / total);
                self.shape.blend(simd, 1.0 - rate, deviations, |_| weight);
                self.drift += rate;
            }
        }));
        if self.drift > MAX_DRIFT {
            self.drift = 0.0;
            self.shape.decompose(1e-16);
            if !self.shape.is_diagonal() {
                self.couple_integers(domain);
            }
        }
    }

    /// Finds the mean of the chosen points and their deviations. Returns the sum of their squares.
    #[inline(always)]
    fn centre<S: Simd>(
        &mut self,
        simd: S,
        points: Rows<'_>,
        chosen: &[usize],
        domain: &Domain,
    ) -> f64 {
        let (stride, share) = (points.stride(), 1.0 / chosen.len() as f64);
        let deviations = &mut self.deviations.flat_mut()[..chosen.len() * stride];
        for (row, &member) in deviations.chunks_exact_mut(stride).zip(chosen) {
            row.copy_from_slice(points.padded_row(member));
        }
        if !domain.integers.is_empty() {
            deviations.chunks_exact_mut(stride).for_each(|row| domain.snap(row));
        }
        for_lanes!(simd, stride, |at| {
            let mut sum = at.splat(0.0);
            for row in deviations.chunks_exact(stride) {
                sum += at.load(row);
            }
            at.store(&mut self.mean, sum * share)
        });
        sum_lanes!(simd, stride, |at| {
            let (mean, mut squares) = (at.load(&self.mean), at.splat(0.0));
            for row in deviations.chunks_exact_mut(stride) {
                let deviation = at.load(row) - mean;
                at.store(row, deviation);
                squares += deviation.squared();
            }
            squares
        })
    }

    /// Writes `Q pulls(Q' a, Q' b)` over `a`: two pulls, with their random factors drawn along the
    /// learnt axes. `room` is one more row.
    #[inline(always)]
    pub fn pull<S: Simd>(
        &self,
        simd: S,
        pulls: impl Pulls,
        words: &[f64],
        [a, b, room]: [&mut [f64]; 3],
    ) {
        let stride = a.len();
        let Some((_, columns)) = self.shape.axes() else {
            return for_lanes!(simd, stride, |at| {
                at.store(a, pulls.sum(at.load(words), at.load(a), at.load(b)))
            });
        };
        let dim = columns.len();
        for_lanes!(simd, stride, |at| {
            let [a, b] = combinations!(at, columns.flat(), stride, [&a[..dim], &b[..dim]]);
            at.store(room, pulls.sum(at.load(words), a, b))
        });
        self.shape.off_axes(simd, room, a);
    }

    /// The columns of the Cholesky factor of C, integers first, each divided by its pivot.
    fn couple_integers(&mut self, domain: &Domain) {
        if domain.integers.is_empty() {
            return;
        }
        let mut rest = self.shape.whole();
        self.couplings.resize(0);
        for integer in &domain.integers {
            let column = self.couplings.push(&rest[integer.axis]);
            column[integer.axis] = column[integer.axis].max(0.0) + 1e-12;
            scale(column, 1.0 / column[integer.axis]);
            for i in 0..domain.dim {
                let factor = -rest[i][integer.axis];
                add_multiple(&mut rest[i], factor, column);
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
                add_multiple(trial, shift, &self.couplings[k]);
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
