//! With integer variables, solvers propose the same point again and again. A repeat is answered
//! from memory and costs no evaluation. A failure may have been a passing one, so it is tried again.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::budget::Budget;
use crate::numeric::matrix::Matrix;
use crate::problem::{Outputs, Score};

/// The table is emptied when it holds this many points, or this many values.
pub const MAX_POINTS: usize = 1 << 18;
const MAX_VALUES: usize = 1 << 22;
/// Repeats in a row after which a search is taken to have nothing new to offer.
const MAX_STREAK: u64 = 100_000;
/// The same, for all proposals as a multiple of `max_evals`.
const PROPOSALS_PER_EVALUATION: u64 = 20;
/// How often a point must fail to be given up: at first, and once any failure has passed.
const TRIES: (u8, u8) = (2, 6);
/// In place of a count of failures: the point has a value, or is being evaluated.
const KNOWN: u8 = u8::MAX;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repeats {
    /// A point's hash, and its slot in `values` and `failures`.
    slots: FxHashMap<u128, usize>,
    values: Vec<f64>,
    failures: Vec<u8>,
    has_passing_failures: bool,
    /// The number of points that have failed once, and of those that have failed more often but
    /// not as often as passing failures call for.
    doubtful: (u64, u64),
    /// The slot of each proposal of the present batch.
    sources: Vec<usize>,
    /// The slot of each that is being evaluated, and its failures so far.
    pending: Vec<(usize, u8)>,
    proposals: u64,
    streak: u64,
}

impl Repeats {
    /// The number of distinct points in memory that will not be evaluated again.
    pub fn settled(&self) -> u64 {
        let (once, oftener) = self.doubtful;
        self.slots.len() as u64 - once - if self.has_passing_failures { oftener } else { 0 }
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
        *self = Self { proposals: self.proposals, streak: self.streak, ..Self::default() };
    }

    /// Takes the next proposal of a batch, and adds it to `fresh` if it must be evaluated.
    pub fn sift(&mut self, point: &[f64], fresh: &mut Matrix) {
        let slot =
            *self.slots.entry(xxh3_128(bytemuck::cast_slice(point))).or_insert(self.failures.len());
        if slot == self.failures.len() {
            self.failures.push(0);
        }
        self.sources.push(slot);
        self.proposals += 1;
        self.streak += 1;
        if self.failures[slot] < if self.has_passing_failures { TRIES.1 } else { TRIES.0 } {
            self.pending.push((slot, std::mem::replace(&mut self.failures[slot], KNOWN)));
            fresh.push(point);
            self.streak = 0;
        }
    }

    /// Turns the normalised values of the fresh points into those of all the proposals.
    pub fn restore(&mut self, values: &mut Vec<f64>, outputs: &Outputs) {
        let width = outputs.width();
        debug_assert_eq!(values.len(), self.pending.len() * width);
        self.values.resize(self.failures.len() * width, 0.0);
        for ((slot, before), row) in self.pending.drain(..).zip(outputs.rows(values)) {
            self.values[slot * width..][..width].copy_from_slice(row);
            let after = if outputs.score(row) == Score::WORST { before + 1 } else { KNOWN };
            self.failures[slot] = after;
            self.has_passing_failures |= before > 0 && after == KNOWN;
            let is_in = |count: u8, low: u8, high: u8| u64::from((low..high).contains(&count));
            let (once, oftener) = &mut self.doubtful;
            *once = *once + is_in(after, 1, TRIES.0) - is_in(before, 1, TRIES.0);
            *oftener = *oftener + is_in(after, TRIES.0, TRIES.1) - is_in(before, TRIES.0, TRIES.1);
        }
        values.clear();
        for slot in self.sources.drain(..) {
            values.extend_from_slice(&self.values[slot * width..][..width]);
        }
    }
}
