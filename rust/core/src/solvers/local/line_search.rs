//! A line search that tries several step lengths at a time.

use serde::{Deserialize, Serialize};

/// The lengths of a batch, as multiples of its factor, in the order in which they are added. The
/// first four are always tried.
const LENGTHS: [f64; 12] = [1.0, 0.3, 3.0, 0.1, 0.6, 1.7, 0.03, 10.0, 0.8, 1.3, 0.18, 0.01];
pub const LEAST_LENGTHS: usize = 4;
const MAX_BATCHES: u32 = 5;
/// The next batch is this much shorter if nothing gained, and longer if the longest step won.
const LEAP: f64 = 100.0;
/// The same for a search that must not leave its basin.
const CAUTIOUS_LEAP: f64 = 30.0;

/// The best point of a line search so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landing {
    pub length: f64,
    pub merit: f64,
    pub values: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LineSearch {
    factor: f64,
    pub batches: u32,
    /// The merit at a length of 0.
    start: f64,
    /// Whether it stops at the first minimum along the line, and not the least.
    is_cautious: bool,
    may_extend: bool,
    pub landing: Option<Landing>,
}

impl LineSearch {
    pub fn new(start: f64, is_cautious: bool, may_extend: bool) -> Self {
        Self { factor: 1.0, batches: 0, start, is_cautious, may_extend, landing: None }
    }

    pub fn length(&self, place: usize) -> f64 {
        // Beyond the list the lengths fall between those before them.
        let shrink = 1.0 + 0.1 * (place / LENGTHS.len()) as f64;
        self.factor * LENGTHS[place % LENGTHS.len()] / shrink
    }

    /// Takes the merit and the row of the first lengths. Returns whether the search is over.
    pub fn tell<'a>(&mut self, trials: impl Iterator<Item = (f64, &'a [f64])>) -> bool {
        let mut trials: Vec<_> = trials.enumerate().map(|(at, it)| (self.length(at), it)).collect();
        trials.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut longest_wins = false;
        for (length, (merit, row)) in trials {
            longest_wins = merit < self.landing.as_ref().map_or(self.start, |it| it.merit);
            if longest_wins {
                self.landing = Some(Landing { length, merit, values: row.to_vec() });
            } else if self.is_cautious {
                break;
            }
        }
        self.batches += 1;
        let leap = if self.is_cautious { CAUTIOUS_LEAP } else { LEAP };
        if self.landing.is_none() {
            self.factor /= LEAP;
        } else if longest_wins && self.factor >= 1.0 && self.may_extend {
            self.factor *= leap;
        } else {
            return true;
        }
        self.batches == MAX_BATCHES
    }
}
