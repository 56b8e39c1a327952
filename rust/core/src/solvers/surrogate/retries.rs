//! Tells failures that come by chance, which say nothing, from those of a region, which say much.
//!
//! Now and then a failed point is tried again, a hair's breadth away. If that succeeds, failures
//! are sporadic, and from then on only a streak of them counts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::problem::{Domain, Integer};

/// A retry lies this share of the way from the failed point to the best one.
const NUDGE: f64 = 1e-6;
/// An integer takes one step that way, if it has at least so many to go.
const FAR_STEPS: f64 = 20.0;
/// Integers keep away from so many of the latest failures that the model has not heard of.
const SHUNNED: usize = 16;
/// When three evaluations in ten fail by chance, a streak of this length begins once in 400.
const STREAK: usize = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Retries {
    are_sporadic: bool,
    failures: usize,
    streak: usize,
    /// The failed point to try again.
    due: Option<Vec<f64>>,
    pub shunned: VecDeque<Vec<f64>>,
}

impl Retries {
    /// Notes an evaluation, and returns whether the model is to hear of it.
    pub fn note(&mut self, point: &[f64], row: &[f64]) -> bool {
        let has_failed = is_unexplained(row);
        self.streak = if has_failed { self.streak + 1 } else { 0 };
        self.failures += usize::from(has_failed);
        // Ever fewer are tried again, so that a region costs few retries.
        if has_failed && !self.are_sporadic && self.failures.isqrt().pow(2) == self.failures {
            self.due = Some(point.to_vec());
        }
        let is_chance = has_failed && self.are_sporadic && self.streak < STREAK;
        if is_chance {
            self.shunned.truncate(SHUNNED - 1);
            self.shunned.push_front(point.to_vec());
        }
        !is_chance
    }

    pub fn take(&mut self, domain: &Domain, best: &[f64]) -> Option<Vec<f64>> {
        let mut point = self.due.take()?;
        point.iter_mut().zip(best).for_each(|(x, best)| *x += NUDGE * (best - *x));
        let steps = |it: &&Integer| (best[it.axis] - point[it.axis]).abs() / it.cell;
        if let Some(&Integer { axis, cell }) =
            domain.integers.iter().find(|it| steps(it) >= FAR_STEPS)
        {
            point[axis] += cell.copysign(best[axis] - point[axis]);
        }
        domain.snap(&mut point);
        Some(point)
    }

    /// Takes the row of a retry, and returns whether it shows that failures are sporadic.
    pub fn conclude(&mut self, row: &[f64]) -> bool {
        self.are_sporadic = row[0] < f64::INFINITY;
        self.are_sporadic
    }
}

/// Whether the objective failed, and no constraint that is broken can be the reason.
pub fn is_unexplained(row: &[f64]) -> bool {
    row[0] == f64::INFINITY && !row[1..].iter().any(|&c| c > 0.0 && c < f64::INFINITY)
}
