//! With integer variables, solvers propose the same point again and again. A repeat is answered
//! from memory and costs no evaluation.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::budget::Budget;
use crate::numeric::matrix::{Matrix, Rows};

/// The table is emptied when it holds this many points, or this many values.
pub const MAX_POINTS: usize = 1 << 18;
const MAX_VALUES: usize = 1 << 22;
/// Repeats in a row after which a search is taken to have nothing new to offer.
const MAX_STREAK: u64 = 100_000;
/// The same, for all proposals as a multiple of `max_evals`.
const PROPOSALS_PER_EVALUATION: u64 = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repeats {
    /// A point's hash, and its row in `values`.
    slots: FxHashMap<u128, usize>,
    values: Vec<f64>,
    /// The row of each proposal of the present batch that is to be answered.
    sources: Vec<usize>,
    answers: Vec<f64>,
    proposals: u64,
    streak: u64,
}

impl Repeats {
    /// The number of distinct points in memory.
    pub fn len(&self) -> u64 {
        self.slots.len() as u64
    }

    pub fn have_run_dry(&self, budget: &Budget) -> bool {
        let most =
            budget.limits.max_evals.unwrap_or(u64::MAX).saturating_mul(PROPOSALS_PER_EVALUATION);
        self.streak > MAX_STREAK || (self.streak > 0 && self.proposals > most.max(MAX_STREAK))
    }

    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_POINTS || self.values.len() >= MAX_VALUES
    }

    pub fn forget(&mut self) {
        self.slots.clear();
        self.values.clear();
    }

    /// Copies the new points of a batch to `fresh`, `allowance` at most.
    pub fn sift(&mut self, points: Rows<'_>, allowance: u64, fresh: &mut Matrix) {
        self.sources.clear();
        fresh.resize(0);
        for point in points.iter() {
            if fresh.len() as u64 == allowance {
                break;
            }
            let key = xxh3_128(bytemuck::cast_slice(point));
            let next = self.slots.len();
            let slot = *self.slots.entry(key).or_insert(next);
            self.sources.push(slot);
            self.proposals += 1;
            self.streak += 1;
            if slot == next {
                fresh.push(point);
                self.streak = 0;
            }
        }
    }

    /// Turns the values of the new points into those of all the proposals.
    pub fn restore(&mut self, values: &mut Vec<f64>, width: usize) {
        self.values.extend_from_slice(values);
        self.answers.clear();
        for &slot in &self.sources {
            self.answers.extend_from_slice(&self.values[slot * width..][..width]);
        }
        std::mem::swap(values, &mut self.answers);
    }
}
