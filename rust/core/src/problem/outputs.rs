//! What a point returns, and the one meaning of "better".
//!
//! A point has a row `[f, c...]`. Solvers get it normalised: f is to be minimised, and a value that
//! failed is +inf.

use std::slice::ChunksExact;

use serde::{Deserialize, Serialize};

use super::Loss;
use crate::numeric::math::quantile;
use crate::numeric::matrix::Rows;

/// What a constraint asks of its value c.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sense {
    /// c <= 0, and nothing else is evaluated where that fails. Guards come first in a row.
    Guard,
    /// c <= 0.
    Inequality,
    /// c = 0, within a tolerance.
    Equality,
}

/// The lesser score is the better point: the less violation, and then the less cost.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug, Serialize, Deserialize)]
pub struct Score {
    pub violation: f64,
    pub cost: f64,
}

impl Score {
    pub const WORST: Self = Self { violation: f64::INFINITY, cost: f64::INFINITY };

    #[inline]
    pub fn is_feasible(self) -> bool {
        self.violation == 0.0
    }

    /// The cost, or +inf if the point is not feasible.
    pub fn feasible_cost(self) -> f64 {
        if self.is_feasible() { self.cost } else { f64::INFINITY }
    }
}

/// What f is.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    Scalar,
    /// The loss of residuals, which a solver may ask to see: `Context::residuals`.
    Residuals(Loss),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outputs {
    pub goal: Goal,
    /// 1 to minimise f, -1 to maximise it.
    pub sign: f64,
    pub senses: Vec<Sense>,
    tolerance: f64,
}

impl Outputs {
    pub fn new(maximize: bool, tolerance: f64) -> Self {
        Self {
            goal: Goal::Scalar,
            sign: if maximize { -1.0 } else { 1.0 },
            senses: Vec::new(),
            tolerance,
        }
    }

    /// The number of values at each point.
    #[inline(always)]
    pub fn width(&self) -> usize {
        1 + self.senses.len()
    }

    #[inline(always)]
    pub fn is_constrained(&self) -> bool {
        !self.senses.is_empty()
    }

    pub fn rows<'a>(&self, values: &'a [f64]) -> ChunksExact<'a, f64> {
        debug_assert!(values.len().is_multiple_of(self.width()));
        values.chunks_exact(self.width())
    }

    pub fn equalities(&self) -> impl Iterator<Item = bool> {
        self.senses.iter().map(|&sense| sense == Sense::Equality)
    }

    /// How far each constraint of a row is from holding exactly.
    pub fn violations(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        row[1..].iter().zip(self.equalities()).map(|(&c, equality)| match c {
            c if c.is_nan() => f64::INFINITY,
            c if equality => c.abs(),
            c => c.max(0.0),
        })
    }

    /// The violations beyond the tolerance. They are all zero at a feasible point.
    pub fn excesses(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        self.violations(row).zip(self.equalities()).map(|(violation, equality)| {
            if equality && violation <= self.tolerance { 0.0 } else { violation }
        })
    }

    pub fn hold(&self, row: &[f64]) -> bool {
        self.excesses(row).all(|excess| excess == 0.0)
    }

    /// The score of a normalised row.
    #[inline]
    pub fn score(&self, row: &[f64]) -> Score {
        Score { violation: self.excesses(row).sum(), cost: row[0] }
    }

    /// The median size of each constraint over rows of values.
    pub fn typical_sizes(&self, values: &[f64]) -> Vec<f64> {
        let typical = |j: usize| {
            let sizes = self.rows(values).map(|row| row[j].abs());
            let mut sizes: Vec<f64> = sizes.filter(|size| size.is_normal()).collect();
            quantile(&mut sizes, 0.5).unwrap_or(1.0)
        };
        (1..self.width()).map(typical).collect()
    }
}

/// A padded point in some domain, and its normalised row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub point: Vec<f64>,
    pub values: Vec<f64>,
}

impl Candidate {
    /// Becomes the best point of a batch, if that is better. Returns whether it was.
    pub fn improve(&mut self, outputs: &Outputs, points: Rows<'_>, values: &[f64]) -> bool {
        let (mut least, mut best) = (outputs.score(&self.values), None);
        for (place, row) in outputs.rows(values).enumerate() {
            let score = outputs.score(row);
            if score < least {
                (least, best) = (score, Some((place, row)));
            }
        }
        let Some((place, row)) = best else { return false };
        self.point.copy_from_slice(points.padded_row(place));
        self.values.copy_from_slice(row);
        true
    }
}
