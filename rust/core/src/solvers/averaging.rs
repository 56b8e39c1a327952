//! What CMA-ES needs under noise. Left alone, its distribution shrinks until the samples differ by
//! nothing but noise. So it is widened while noise hides any slope or bowl in their ranks, its
//! population grows, and the answer is the average of its recent means.
//!
//! Samples come in mirrored pairs, in which the bowl cancels. The numbers were tuned on BBOB with
//! additive, multiplicative and heavy-tailed noise.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::{Matrix, add_multiple, dot, scale};
use crate::numeric::random::Random;
use crate::numeric::simd::Lanes;

/// One sample in this many repeats another, and the noise is judged from so many such pairs.
const REPEAT_PERIOD: usize = 16;
const REPEATS_REMEMBERED: f64 = 12.0;
/// The slope and the bowl are judged from so many samples a variable.
const SAMPLES_REMEMBERED: f64 = 20.0;
/// Shares of the variance of the ranks. Under the first, slope and bowl are faint; and if noise is
/// above the second, the distribution widens by the factor, up to this share of the box.
const FAINT: f64 = 0.25;
const NOISY: f64 = 0.35;
const WIDENING: f64 = 1.1;
const MAX_REACH: f64 = 0.3;
/// The population grows while slope and bowl are under the first share, and shrinks while the slope
/// is over the second: each time by so much of the way between its least and greatest size.
const GROWS: (f64, f64) = (0.15, 0.03);
const SHRINKS: (f64, f64) = (0.3, 0.05);
/// The average rests on this share of all samples. While the slope is over the next share the mean
/// is still on its way, and only so much of the average is kept.
const WINDOW: f64 = 0.12;
const MOVING: (f64, f64) = (0.1, 0.8);
/// After so many generations in which noise hid the signal, only averaging gains.
const SETTLED: u32 = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Averaging {
    pub mean: Vec<f64>,
    /// The samples that `mean` rests on, and all that were seen.
    weight: f64,
    samples: f64,
    /// Running means: of the correlation of the ranks with the distance from the mean, and of the
    /// shares of their variance that a plane explains and that is noise.
    bowl: f64,
    slope: f64,
    noise: f64,
    noisy_generations: u32,
    /// Where the population is between its least and its greatest size, from 0 to 1.
    pub growth: f64,
}

impl Averaging {
    pub fn new(mean: &[f64]) -> Self {
        let (mean, bowl, slope, noise) = (mean.to_vec(), 0.0, 1.0, 0.5);
        Self {
            mean,
            weight: 0.0,
            samples: 0.0,
            bowl,
            slope,
            noise,
            noisy_generations: 0,
            growth: 0.0,
        }
    }

    pub fn has_settled(&self) -> bool {
        self.noisy_generations >= SETTLED
    }

    /// Fills `draws` with standard normals in mirrored pairs. The last few repeat the first.
    pub fn draw(random: &mut Random, draws: &mut Matrix) {
        let (dim, fresh) = (draws.dim(), draws.len() - draws.len().div_ceil(REPEAT_PERIOD));
        for k in 0..draws.len() {
            if k >= fresh {
                draws.copy_row(k - fresh, k);
            } else if k % 2 == 1 {
                draws.copy_row(k - 1, k);
                scale(&mut draws[k], -1.0);
            } else {
                random.normals(dim, &mut draws[k]);
            }
        }
    }

    /// Takes a generation's draws, their order from best to worst, and the new mean. Returns the
    /// least factor by which to widen a distribution whose longest axis is `reach`.
    pub fn observe(&mut self, mean: &[f64], draws: &Matrix, order: &[usize], reach: f64) -> f64 {
        self.measure(draws, order);
        let signal = self.bowl.max(0.0).squared() + self.slope.max(0.0);
        if signal < GROWS.0 {
            self.growth = (self.growth + GROWS.1).min(1.0);
        } else if self.slope > SHRINKS.0 {
            self.growth = (self.growth - SHRINKS.1).max(0.0);
        }
        let (count, kept) =
            (order.len() as f64, if self.slope < MOVING.0 { 1.0 } else { MOVING.1 });
        self.samples += count;
        self.weight = (kept * self.weight).min(WINDOW * self.samples) + count;
        scale(&mut self.mean, 1.0 - count / self.weight);
        add_multiple(&mut self.mean, count / self.weight, mean);

        let is_hidden = signal < FAINT && self.noise > NOISY;
        self.noisy_generations += u32::from(is_hidden);
        if is_hidden && reach < MAX_REACH { WIDENING } else { 0.0 }
    }

    fn measure(&mut self, draws: &Matrix, order: &[usize]) {
        let (count, dim) = (order.len() as f64, draws.dim() as f64);
        // The ranks, with a mean of 0 and a variance of 1.
        let (mut ranks, unit) = (vec![0.0; order.len()], ((count * count - 1.0) / 12.0).sqrt());
        for (rank, &k) in order.iter().enumerate() {
            ranks[k] = (rank as f64 - 0.5 * (count - 1.0)) / unit;
        }
        let lengths = ranks.iter().enumerate().map(|(k, rank)| rank * dot(&draws[k], &draws[k]));
        let bowl = lengths.sum::<f64>() / (count * (2.0 * dim).sqrt());
        let mut plane = vec![0.0; draws.stride()];
        draws.combine(&ranks, &mut plane);
        // A plane explains dim / count of random ranks too.
        let slope = dot(&plane, &plane) / count.squared() - dim / count;
        let rate = (count / (SAMPLES_REMEMBERED * dim)).min(1.0);
        self.bowl += rate * (bowl - self.bowl);
        self.slope += rate * (slope - self.slope);
        let repeats = &ranks[order.len() - order.len().div_ceil(REPEAT_PERIOD)..];
        for (first, again) in ranks.iter().zip(repeats) {
            self.noise += (0.5 * (first - again).squared() - self.noise) / REPEATS_REMEMBERED;
        }
    }
}
