//! The axes of the valley that the better members lie in, learnt from their covariance.

use serde::{Deserialize, Serialize};

use crate::numeric::covariance::Covariance;
use crate::numeric::matrix::{Matrix, scale, zero_row};
use crate::numeric::simd::{Lanes, Simd, for_lanes, vectorised};
use crate::problem::Domain;
use crate::solvers::members::Members;

// These were tuned on BBOB.
/// The share of the members that is learnt from.
const ELITE_SHARE: f64 = 0.6;
/// The learning rate, for each member and each entry of the matrix.
const LEARNING_RATE: f64 = 0.2;
/// The matrix is decomposed again when this share of it is new.
const MAX_DRIFT: f64 = 0.5;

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
    factors: Vec<f64>,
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
            factors: Vec::new(),
            couplings: Matrix::empty(domain.dim),
        }
    }

    /// Learns from the better of the ranked members.
    pub fn learn(&mut self, members: &Members, domain: &Domain) {
        let count = ((ELITE_SHARE * members.len() as f64) as usize).max(3);
        self.deviations.resize(0);
        for &member in &members.order[..count] {
            domain.snap(self.deviations.push(&members.points[member]));
        }
        self.deviations.mean(0..count, &mut self.mean);
        let (len, mut total) = (self.mean.len(), 0.0);
        vectorised!(simd => for k in 0..count {
            let row = &mut self.deviations[k];
            for_lanes!(simd, len, |at| at.store(row, at.load(row) - at.load(&self.mean)));
            total += crate::numeric::simd::sum_lanes!(simd, len, |at| at.load(row).squared());
        });
        self.variance = total / count as f64;
        if total < 1e-290 {
            return;
        }
        let entries = if self.shape.is_diagonal() { domain.dim } else { domain.dim * domain.dim };
        let rate = (LEARNING_RATE * members.len() as f64 / entries as f64).min(0.5);
        self.shape.blend(1.0 - rate, &self.deviations, |_| rate / total, &mut self.factors);
        self.drift += rate;
        if self.drift > MAX_DRIFT {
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
        let mut rest = self.shape.matrix.clone();
        self.couplings.resize(0);
        for integer in &domain.integers {
            let column = self.couplings.push(&rest[integer.axis]);
            column[integer.axis] = column[integer.axis].max(0.0) + 1e-12;
            scale(column, 1.0 / column[integer.axis]);
            for i in 0..domain.dim {
                let factor = -rest[i][integer.axis];
                crate::numeric::matrix::add_multiple(&mut rest[i], factor, column);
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
                crate::numeric::matrix::add_multiple(trial, shift, &self.couplings[k]);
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
