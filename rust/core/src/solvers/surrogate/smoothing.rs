//! What a run does about noise. Left alone, it would close in on its luckiest draw until it saw
//! nothing else. So it centres on the best value of the model's mean, and takes in more and farther
//! neighbours for as long as noise has a share in their variance. Tuned on the noisy suite.

use serde::{Deserialize, Serialize};

/// Matern's term would take noise for detail at a shorter length.
pub const LEAST_LENGTH: f64 = 0.7;
const NOTABLE_SHARE: f64 = 0.03;
/// The neighbours that are taken in for each new point while noise is notable; else one is let go.
const GROWTH: usize = 3;
const MOST_EXTRA: usize = 80;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Smoothing {
    /// The neighbours beyond the usual number.
    pub extra: usize,
    /// The sample that is best once noise is taken out.
    pub guess: Option<usize>,
    /// Whether noise is notable, and more points can still average it out.
    pub is_averaging: bool,
}

impl Smoothing {
    /// Before a step of `count` points, with this share of noise in the neighbours' variance.
    pub fn adapt(&mut self, noise_share: f64, count: usize) {
        self.is_averaging = noise_share > NOTABLE_SHARE && self.extra < MOST_EXTRA;
        self.extra = match self.is_averaging {
            true => self.extra + GROWTH * count,
            false => self.extra.saturating_sub(count),
        };
    }
}
