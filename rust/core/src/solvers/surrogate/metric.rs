//! The metric in which a run measures distance, and how it follows the slope of the likelihood.

use serde::{Deserialize, Serialize};

use crate::numeric::eigen::Eigen;
use crate::numeric::math::exp;
use crate::numeric::matrix::{Matrix, dot, norm, scale, zero_row};
use crate::numeric::simd::Lanes;

/// The learning rates for one new point: of the whole metric in one variable, and of the scale of
/// each variable. Tuned on BBOB with 5 and 10 variables.
const RATE: f64 = 0.224;
const SCALE_RATE: f64 = 0.25;
/// So much of the slope by a scale is taken for chance.
const CHANCE: f64 = 0.5;
const MOST_STEP: f64 = 0.3;
/// The most for the product of the Frobenius norms of A and its inverse.
const MOST_CONDITION: f64 = 1e7;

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

    /// From half the slopes by places z = A u / `radius`, the slopes by their offsets u.
    pub fn by_offset(&self, by_place: &Matrix, radius: f64) -> Matrix {
        let mut slopes = by_place.clone();
        for i in 0..slopes.len() {
            for axis in 0..slopes.dim() {
                slopes[i][axis] = 2.0 / radius * dot(&by_place[i], &self.forward[axis]);
            }
        }
        slopes
    }

    /// Steps along the `slope` by the logarithm of A'A, after `count` new points.
    pub fn adapt(&mut self, slope: &Matrix, count: usize) {
        let weight = (count as f64).sqrt();
        if !slope.flat().iter().all(|entry| entry.is_finite()) {
            return;
        }
        let mut new = self.stretched(slope, weight);
        // Variables often differ in scale alone, and d numbers are learnt sooner than d^2.
        for (axis, factor) in self.scales(slope, weight).into_iter().enumerate() {
            scale(&mut new.forward[axis], factor);
            (0..slope.dim()).for_each(|k| new.backward[k][axis] /= factor);
        }
        if norm(new.forward.flat()) * norm(new.backward.flat()) < MOST_CONDITION {
            *self = new;
        }
    }

    /// exp(E / 2) A up to a rotation, for a traceless E along the slope.
    fn stretched(&self, slope: &Matrix, weight: f64) -> Self {
        let dim = slope.dim();
        let (mut values, mut axes) = (vec![0.0; dim], Matrix::zeros(dim, dim));
        Eigen::default().decompose(slope, &mut values, &mut axes);
        let mean = values.iter().sum::<f64>() / dim as f64;
        let largest = values.iter().map(|value| (value - mean).abs()).fold(0.0, f64::max);
        let rate = weight * (RATE / (dim as f64).sqrt()).min(MOST_STEP / largest);
        let (mut stretch, mut new) = (Matrix::zeros(dim, dim), self.clone());
        for (k, axis) in axes.rows().iter().enumerate() {
            let factor = exp(rate * (values[k] - mean) / 2.0);
            (0..dim).for_each(|j| stretch[j][k] = factor * axis[j]);
            self.backward.combine(axis, &mut new.backward[k]);
            scale(&mut new.backward[k], 1.0 / factor);
        }
        (0..dim).for_each(|j| stretch.combine(&self.forward[j], &mut new.forward[j]));
        new
    }

    /// A factor for each variable, with a product of 1.
    fn scales(&self, slope: &Matrix, weight: f64) -> Vec<f64> {
        let dim = slope.dim();
        let (mean, mut pulled) =
            ((0..dim).map(|j| slope[j][j]).sum::<f64>() / dim as f64, zero_row(dim));
        let steps = (0..dim).map(|axis| {
            // Where the metric is oblique, a small change of one scale shears it by this much.
            let coordinate = self.coordinate(axis);
            let shear = norm(&self.forward[axis]) * norm(&coordinate);
            slope.combine(&self.forward[axis], &mut pulled);
            let slope = (dot(&pulled, &coordinate) - mean) / shear.squared();
            let beyond_chance = slope - slope.clipped(-CHANCE, CHANCE);
            weight * (SCALE_RATE * beyond_chance).clipped(-MOST_STEP / shear, MOST_STEP / shear)
        });
        let steps: Vec<f64> = steps.collect();
        let mean = steps.iter().sum::<f64>() / dim as f64;
        steps.into_iter().map(|step| exp((step - mean) / 2.0)).collect()
    }
}
