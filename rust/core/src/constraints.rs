//! Many values a point, turned into the one merit that engines see.
//!
//! A point has a row `[f, c...]`, and each c must be at most zero, or zero.

use serde::{Deserialize, Serialize};

use crate::math::quantile;
use crate::members::Members;
use crate::space::Domain;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Constraints {
    pub equalities: Vec<bool>,
    pub tolerance: f64,
}

impl Constraints {
    /// The number of values at each point.
    #[inline(always)]
    pub fn width(&self) -> usize {
        1 + self.equalities.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.equalities.is_empty()
    }

    /// How far each constraint of a row is from holding exactly.
    pub fn violations(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        row[1..].iter().zip(&self.equalities).map(|(&c, &equality)| match c {
            c if c.is_nan() => f64::INFINITY,
            c if equality => c.abs(),
            c => c.max(0.0),
        })
    }

    /// The violations beyond the tolerance. They are all zero at a feasible point.
    pub fn excesses(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        self.violations(row).zip(&self.equalities).map(|(violation, &equality)| {
            if equality && violation <= self.tolerance { 0.0 } else { violation }
        })
    }

    pub fn hold(&self, row: &[f64]) -> bool {
        self.excesses(row).all(|excess| excess == 0.0)
    }

    /// The summed excess and the cost of a row. The lesser pair is the better point.
    pub fn standing(&self, row: &[f64]) -> (f64, f64) {
        (self.excesses(row).sum(), row[0])
    }

    /// The typical size of each constraint over rows of values.
    pub fn scales(&self, values: &[f64]) -> Vec<f64> {
        let scale = |j: usize| {
            let sizes = values.chunks_exact(self.width()).map(|row| row[j].abs());
            let mut sizes: Vec<f64> = sizes.filter(|size| size.is_normal()).collect();
            quantile(&mut sizes, 0.5).unwrap_or(1.0)
        };
        (1..self.width()).map(scale).collect()
    }
}

/// The augmented Lagrangian of one run (Hestenes 1969; Rockafellar 1973 for inequalities).
#[derive(Clone, Serialize, Deserialize)]
pub struct Lagrangian {
    equalities: Vec<bool>,
    scales: Vec<f64>,
    multipliers: Vec<f64>,
    penalty: f64,
    column: Vec<f64>,
}

impl Lagrangian {
    /// Takes its scales from the values of a run's first batch.
    pub fn new(constraints: &Constraints, values: &[f64]) -> Self {
        Self {
            equalities: constraints.equalities.clone(),
            scales: constraints.scales(values),
            multipliers: vec![0.0; constraints.equalities.len()],
            penalty: 0.0,
            column: Vec::new(),
        }
    }

    fn shifted(&self, j: usize, c: f64, rate: f64) -> f64 {
        let shifted = self.multipliers[j] + rate * self.penalty * (c / self.scales[j]);
        if self.equalities[j] { shifted } else { shifted.max(0.0) }
    }

    pub fn merit(&self, row: &[f64]) -> f64 {
        let term = |(j, &c): (usize, &f64)| {
            let (shifted, multiplier) = (self.shifted(j, c, 1.0), self.multipliers[j]);
            (shifted - multiplier) / (2.0 * self.penalty) * (shifted + multiplier)
        };
        let merit = row[0] + row[1..].iter().enumerate().map(term).sum::<f64>();
        if merit.is_finite() { merit } else { f64::INFINITY }
    }

    pub fn rescore(&self, members: &mut Members) {
        for rank in 0..members.len() {
            let member = members.order[rank];
            members.merit[member] = self.merit(members.values(member));
        }
    }

    /// Raises the penalty as the members gather, and moves the multipliers towards the values
    /// that put the better half of the last ranking on the constraints.
    pub fn adapt(&mut self, members: &Members, domain: &Domain) {
        let first = self.penalty == 0.0;
        self.gather(members, &members.order, 0);
        let [lowest, low, high] =
            [0.0, 0.25, 0.75].map(|share| quantile(&mut self.column, share).unwrap_or(0.0));
        // Uniform points have a variance of 1/12.
        let wanted = 10.0 * (high - low) / (12.0 * members.variance(&members.order, domain));
        if wanted.is_finite() {
            self.penalty = self.penalty.max(wanted);
        }
        if self.penalty == 0.0 {
            self.penalty = if lowest == 0.0 { 1.0 } else { lowest.abs() };
        }
        if first {
            return;
        }
        for j in 0..self.multipliers.len() {
            self.gather(members, members.better_half(), 1 + j);
            let median = quantile(&mut self.column, 0.5).unwrap_or(0.0);
            self.multipliers[j] = self.shifted(j, median, 0.1);
        }
    }

    fn gather(&mut self, members: &Members, chosen: &[usize], column: usize) {
        let values = chosen.iter().map(|&member| members.values(member)[column]);
        self.column.clear();
        self.column.extend(values.filter(|value| value.is_finite()));
    }
}
