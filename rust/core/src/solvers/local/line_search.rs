//! A line search that tries several step lengths at a time.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The lengths of a batch, as multiples of its factor, in the order in which they are added. The
/// first four are always tried.
const LENGTHS: [f64; 12] = [1.0, 0.3, 3.0, 0.1, 0.6, 1.7, 0.03, 10.0, 0.8, 1.3, 0.18, 0.01];
pub const LEAST_LENGTHS: usize = 4;
/// The model's step stands if it gains within these multiples of what was expected.
const AS_EXPECTED: (f64, f64) = (0.4, 1.4);
/// The limits of an interpolated length.
const SHORTEST: f64 = 0.1;
const LONGEST: f64 = 5.0;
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
    pub values: SmallVec<[f64; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LineSearch {
    factor: f64,
    batches: u32,
    /// The gain that a model expects of a length of 1, while single lengths are tried.
    expected: Option<f64>,
    longest: f64,
    /// The merit at a length of 0.
    start: f64,
    /// Whether it stops at the first minimum along the line, and not the least.
    is_cautious: bool,
    may_extend: bool,
    pub landing: Option<Landing>,
}

impl LineSearch {
    pub fn new(start: f64, is_cautious: bool, may_extend: bool) -> Self {
        Self {
            factor: 1.0,
            batches: 0,
            expected: None,
            longest: LONGEST,
            start,
            is_cautious,
            may_extend,
            landing: None,
        }
    }

    /// Has it try the model's own step alone, and then the least of a parabola through that.
    pub fn expecting(self, gain: f64, dim: usize) -> Self {
        // The diagonal of the box is the root of the dimension.
        Self { expected: Some(gain), longest: LONGEST.max((dim as f64).sqrt()), ..self }
    }

    pub fn is_first(&self) -> bool {
        self.batches == 0
    }

    /// The number of lengths that the next batch needs.
    pub fn count(&self, width: usize) -> usize {
        if self.expected.is_some() { 1 } else { LEAST_LENGTHS.next_multiple_of(width) }
    }

    /// Decides what follows a single length. Returns whether the search is over.
    fn interpolate(&mut self, expected: f64, merit: f64, has_won: bool) -> bool {
        let ratio = (self.start - merit) / expected;
        if self.batches == 1 && !(AS_EXPECTED.0..AS_EXPECTED.1).contains(&ratio) {
            self.factor = (1.0 / (2.0 - ratio).max(0.0)).clamp(SHORTEST, self.longest);
            return false;
        }
        self.expected = None;
        let goes_on = has_won && self.factor == self.longest;
        self.factor *= if goes_on { 10.0 } else { 0.1 };
        self.landing.is_some() && !goes_on
    }

    pub fn length(&self, place: usize) -> f64 {
        // Beyond the list the lengths fall between those before them.
        let shrink = 1.0 + 0.1 * (place / LENGTHS.len()) as f64;
        self.factor * LENGTHS[place % LENGTHS.len()] / shrink
    }

    /// Takes the merit and the row of the first lengths. Returns whether the search is over.
    pub fn tell<'a>(&mut self, trials: impl Iterator<Item = (f64, &'a [f64])>) -> bool {
        let mut trials: SmallVec<[_; LEAST_LENGTHS]> =
            trials.enumerate().map(|(at, it)| (self.length(at), it)).collect();
        trials.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut longest_wins, last) = (false, trials[trials.len() - 1].1.0);
        for (length, (merit, row)) in trials {
            longest_wins = merit < self.landing.as_ref().map_or(self.start, |it| it.merit);
            if longest_wins {
                self.landing = Some(Landing { length, merit, values: row.into() });
            } else if self.is_cautious {
                break;
            }
        }
        self.batches += 1;
        if let Some(expected) = self.expected {
            return self.interpolate(expected, last, longest_wins);
        }
        let leap = if self.is_cautious { CAUTIOUS_LEAP } else { LEAP };
        if self.landing.is_none() {
            self.factor /= LEAP;
        } else if longest_wins && self.factor >= 1.0 && self.may_extend {
            self.factor *= leap;
        } else {
            return true;
        }
        self.batches >= MAX_BATCHES
    }
}
