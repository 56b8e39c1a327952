//! What a point returns, and the one meaning of "better".
//!
//! A point has a row `[f, c...]`. Solvers get it normalised: f is to be minimised, and a value that
//! failed is +inf. Where only f failed the constraints keep their values, and a c of -inf is met.

use std::cmp::Ordering;
use std::slice::ChunksExact;

use serde::{Deserialize, Serialize};

use super::Loss;
use super::opposed;
use crate::numeric::matrix::Rows;
use crate::numeric::order::{place_of_least, quantile};

/// By default an equality holds within this, or within this share of its range if that is less.
const EQUALITY_TOL: f64 = 1e-8;
const RELATIVE_EQUALITY_TOL: f64 = 1e-8;
/// The rows from which the sizes of the constraints are taken.
const SAMPLE: usize = 6;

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

/// How far a constraint with the value `c` is from holding exactly.
#[inline(always)]
pub fn violation(c: f64, is_equality: bool) -> f64 {
    if is_equality { c.abs() } else { c.max(0.0) }
}

/// The lesser score is the better point: the one with a finite cost, then the less violation, and
/// then the less cost.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct Score {
    pub violation: f64,
    pub cost: f64,
}

impl PartialOrd for Score {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let key = |score: &Self| (score.cost == f64::INFINITY, score.violation, score.cost);
        key(self).partial_cmp(&key(other))
    }
}

impl Score {
    /// That of a point which tells nothing.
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

/// How a constraint is held, which the first points show.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Rule {
    is_equality: bool,
    /// Whether it is one of two opposed inequalities, for which the other stands as an equality.
    is_implied: bool,
    tolerance: f64,
    /// One over its typical size, so that violations in different units can be added.
    weight: f64,
}

impl Rule {
    #[inline(always)]
    fn is_broken_by(&self, c: f64) -> bool {
        if self.is_equality { c.abs() > self.tolerance } else { c > 0.0 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outputs {
    pub goal: Goal,
    /// 1 to minimise f, -1 to maximise it.
    pub sign: f64,
    pub senses: Vec<Sense>,
    guards: usize,
    rules: Vec<Rule>,
    /// The user's `equality_tol`.
    tolerance: Option<f64>,
    /// The first rows, until there are enough of them to settle the rules.
    sample: Option<Vec<f64>>,
}

impl Outputs {
    pub fn new(maximize: bool, tolerance: Option<f64>) -> Self {
        let sign = if maximize { -1.0 } else { 1.0 };
        Self {
            goal: Goal::Scalar,
            sign,
            senses: Vec::new(),
            guards: 0,
            rules: Vec::new(),
            tolerance,
            sample: None,
        }
    }

    pub fn declare(&mut self, senses: Vec<Sense>) {
        self.guards = senses.iter().take_while(|&&sense| sense == Sense::Guard).count();
        debug_assert!(!senses[self.guards..].contains(&Sense::Guard));
        let tolerance = self.tolerance.unwrap_or(EQUALITY_TOL);
        let rule = |&sense: &Sense| Rule {
            is_equality: sense == Sense::Equality,
            is_implied: false,
            tolerance,
            weight: 1.0,
        };
        self.rules = senses.iter().map(rule).collect();
        (self.sample, self.senses) = (Some(Vec::new()), senses);
    }

    #[inline(always)]
    pub fn is_calibrating(&self) -> bool {
        self.sample.is_some()
    }

    /// Keeps the rules as they are from now on.
    pub fn end_calibration(&mut self) {
        self.sample = None;
    }

    /// Learns the constraints' sizes from rows as the user's functions gave them.
    #[cold]
    pub fn calibrate(&mut self, values: &[f64]) {
        let Some(mut sample) = self.sample.take() else { return };
        let whole = self.rows(values).filter(|row| !row[1..].iter().any(|c| c.is_nan()));
        whole.for_each(|row| sample.extend_from_slice(row));
        let column = |j: usize| sample.iter().skip(1 + j).step_by(1 + self.senses.len()).copied();
        let inequalities = (0..self.rules.len()).filter(|&j| self.senses[j] == Sense::Inequality);
        for (kept, implied) in opposed::pairs(inequalities.map(|j| (j, column(j).collect()))) {
            (self.rules[kept].is_equality, self.rules[implied].is_implied) = (true, true);
        }
        let (sizes, is_enough) =
            (self.typical_sizes(&sample), sample.len() >= SAMPLE * self.width());
        for (j, rule) in self.rules.iter_mut().enumerate() {
            rule.weight = 1.0 / sizes[j];
            let range = column(j).fold(f64::MIN, f64::max) - column(j).fold(f64::MAX, f64::min);
            if self.tolerance.is_none() && is_enough && range > 0.0 {
                rule.tolerance = EQUALITY_TOL.min(RELATIVE_EQUALITY_TOL * range);
            }
        }
        self.sample = (!is_enough).then_some(sample);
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

    /// Whether each constraint is to be held as an equality.
    pub fn equalities(&self) -> impl Iterator<Item = bool> {
        self.rules.iter().map(|rule| rule.is_equality)
    }

    /// Each equality's place in a row, typical size and tolerance, unless that is the user's.
    pub fn default_tolerances(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let rules =
            (1..).zip(&self.rules).filter(|it| it.1.is_equality && self.tolerance.is_none());
        rules.map(|(column, rule)| (column, 1.0 / rule.weight, rule.tolerance))
    }

    #[inline(always)]
    pub fn has_guards(&self) -> bool {
        self.guards > 0
    }

    /// Whether a guard kept the objective from being called.
    #[inline]
    pub fn is_screened(&self, row: &[f64]) -> bool {
        row[1..=self.guards].iter().any(|c| *c > 0.0 || c.is_nan())
    }

    /// Whether these rows surely passed any guards, and `normalise` would leave them as they are.
    #[inline]
    pub fn are_normal(&self, values: &[f64]) -> bool {
        self.sign > 0.0
            && self.guards == 0
            && !self.rules.iter().any(|rule| rule.is_implied)
            && values.iter().fold(true, |all, value| all & value.is_finite())
    }

    /// Whether a normalised row meets every constraint. It takes no branch on the values.
    #[inline(always)]
    pub fn holds(&self, row: &[f64]) -> bool {
        row[1..].iter().zip(&self.rules).fold(true, |all, (&c, rule)| all & !rule.is_broken_by(c))
    }

    /// Rewrites a row of the user's functions as solvers take it.
    #[inline(always)]
    pub fn normalise(&self, row: &mut [f64]) {
        let known = if self.is_screened(row) { self.guards } else { self.rules.len() };
        let mut has_failed = false;
        for (j, (c, rule)) in row[1..].iter_mut().zip(&self.rules).enumerate() {
            if j >= known || rule.is_implied {
                *c = if rule.is_equality { 0.0 } else { f64::NEG_INFINITY };
            } else {
                has_failed |= !(c.is_finite() || (*c < 0.0 && !rule.is_equality));
            }
        }
        row[0] *= self.sign;
        if has_failed {
            row.fill(f64::INFINITY);
        } else if !(row[0].is_finite() || (row[0] < 0.0 && self.score(row).is_feasible())) {
            row[0] = f64::INFINITY;
        }
    }

    /// The largest violation in a row of the user's functions, as they stated them.
    pub fn max_violation(&self, row: &[f64]) -> f64 {
        let known = if row.len() > self.guards && self.is_screened(row) {
            1 + self.guards
        } else {
            row.len()
        };
        let of = |(&c, &sense): (&f64, &Sense)| {
            if c.is_nan() { f64::INFINITY } else { violation(c, sense == Sense::Equality) }
        };
        row[1..known].iter().zip(&self.senses).map(of).fold(0.0, f64::max)
    }

    /// How far each constraint of a normalised row is from holding exactly.
    pub fn violations(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        row[1..].iter().zip(self.equalities()).map(|(&c, is_equality)| violation(c, is_equality))
    }

    /// The score of a normalised row.
    #[inline]
    pub fn score(&self, row: &[f64]) -> Score {
        let mut violation = 0.0;
        for (&c, rule) in row[1..].iter().zip(&self.rules) {
            if rule.is_broken_by(c) {
                violation += (c.abs() * rule.weight).max(f64::MIN_POSITIVE);
            }
        }
        let tells_nothing = row[0] == f64::INFINITY && violation == 0.0;
        if tells_nothing { Score::WORST } else { Score { violation, cost: row[0] } }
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

/// A point, which is padded if it is in a domain, and its normalised row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub point: Vec<f64>,
    pub values: Vec<f64>,
}

impl Candidate {
    /// Becomes the best point of a batch, if that is better. Returns whether it was.
    pub fn improve(&mut self, outputs: &Outputs, points: Rows<'_>, values: &[f64]) -> bool {
        let best = if outputs.is_constrained() {
            let scores = outputs.rows(values).map(|row| outputs.score(row));
            place_of_least(scores, outputs.score(&self.values))
        } else {
            place_of_least(values.iter().copied(), self.values[0])
        };
        let Some(place) = best else { return false };
        self.point.copy_from_slice(points.padded_row(place));
        self.values.copy_from_slice(&values[place * outputs.width()..][..outputs.width()]);
        true
    }
}
