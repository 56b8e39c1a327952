//! The augmented Lagrangian (Hestenes 1969; Rockafellar 1973 for inequalities): the one number by
//! which a population ranks points that have constraints.

use serde::{Deserialize, Serialize};

use super::members::Members;
use crate::numeric::math::{ln, sort};
use crate::problem::{Domain, Outputs, violation};

/// A point with no finite f has a merit above this.
pub const UNDEFINED: f64 = 1e300;
/// The penalty over the curvature that the spread of f suggests. Tuned on CEC 2006.
const PENALTY_RATIO: f64 = 10.0;
/// The share of the textbook update that a multiplier makes in a generation. Tuned likewise.
const MULTIPLIER_RATE: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Lagrangian {
    equalities: Vec<bool>,
    scales: Vec<f64>,
    multipliers: Vec<f64>,
    penalty: f64,
    column: Vec<f64>,
}

impl Lagrangian {
    /// Takes its scales from the values of a solver's first batch.
    pub fn new(outputs: &Outputs, values: &[f64]) -> Self {
        Self {
            equalities: outputs.equalities().collect(),
            scales: outputs.typical_sizes(values),
            multipliers: vec![0.0; outputs.senses.len()],
            penalty: 0.0,
            column: Vec::new(),
        }
    }

    #[inline(always)]
    fn shifted(&self, j: usize, c: f64, rate: f64) -> f64 {
        let shifted = self.multipliers[j] + rate * self.penalty * (c / self.scales[j]);
        if self.equalities[j] { shifted } else { shifted.max(0.0) }
    }

    #[inline(always)]
    pub fn merit(&self, row: &[f64]) -> f64 {
        if row[0] == f64::INFINITY {
            return self.undefined_merit(row);
        }
        if self.penalty == 0.0 {
            return row[0];
        }
        let term = |(j, &c): (usize, &f64)| {
            let (shifted, multiplier) = (self.shifted(j, c, 1.0), self.multipliers[j]);
            (shifted - multiplier) / (2.0 * self.penalty) * (shifted + multiplier)
        };
        let merit = row[0] + row[1..].iter().enumerate().map(term).sum::<f64>();
        if merit.is_finite() { merit } else { f64::INFINITY }
    }

    /// Where f is undefined the constraints still show the way, so such points rank by their
    /// violation, below all others.
    #[cold]
    fn undefined_merit(&self, row: &[f64]) -> f64 {
        let terms = row[1..].iter().zip(&self.equalities).zip(&self.scales);
        let total: f64 = terms.map(|((&c, &equality), scale)| violation(c, equality) / scale).sum();
        if total.is_normal() { UNDEFINED * (1e3 + ln(total)) } else { f64::INFINITY }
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
        let Some(&lowest) = self.column.first() else { return };
        let [low, high] = [1, 3].map(|quarters| self.column[quarters * self.column.len() / 4]);
        // Uniform points have a variance of 1/12.
        let wanted = PENALTY_RATIO * (high - low)
            / (12.0 * members.variance(&members.order, domain, &mut self.column));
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
            let median = self.column.get(self.column.len() / 2).copied().unwrap_or(0.0);
            self.multipliers[j] = self.shifted(j, median, MULTIPLIER_RATE);
        }
    }

    /// Leaves the finite values of one output in `column`, least first.
    fn gather(&mut self, members: &Members, chosen: &[usize], column: usize) {
        let values = chosen.iter().map(|&member| members.values(member)[column]);
        self.column.clear();
        self.column.extend(values.filter(|value| value.is_finite()));
        sort(&mut self.column);
    }
}
