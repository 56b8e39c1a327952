//! What CMA-ES needs under noise. Left alone, its distribution shrinks until the samples differ by
//! nothing but noise. So it is widened while their ranks show no slope or bowl, and the answer is
//! the average of its recent means (Polyak and Juditsky 1992).

use serde::{Deserialize, Serialize};

use crate::knob;
use crate::numeric::matrix::{Matrix, add_multiple, dot, scale};
use crate::numeric::simd::Lanes;

#[derive(Clone, Serialize, Deserialize)]
pub struct Averaging {
    pub mean: Vec<f64>,
    /// The samples that `mean` rests on, and all that were seen.
    weight: f64,
    samples: f64,
    /// Running means of the correlation of the ranks with the distance from the mean, and of the
    /// share of their variance that a plane explains.
    bowl: f64,
    slope: f64,
}

impl Averaging {
    pub fn new(mean: &[f64]) -> Self {
        Self { mean: mean.to_vec(), weight: 0.0, samples: 0.0, bowl: 0.0, slope: 1.0 }
    }

    /// Takes a generation's standard normal draws, their order from best to worst, and the new
    /// mean. Returns the factor by which to widen a distribution whose longest axis is `reach`.
    pub fn observe(&mut self, mean: &[f64], draws: &Matrix, order: &[usize], reach: f64) -> f64 {
        let (count, dim) = (order.len() as f64, draws.dim() as f64);
        // Ranks with a mean of 0 and a variance of 1, over their number.
        let unit = 1.0 / (count * ((count * count - 1.0) / 12.0).sqrt());
        let mut ranks = vec![0.0; order.len()];
        for (rank, &k) in order.iter().enumerate() {
            ranks[k] = (rank as f64 - 0.5 * (count - 1.0)) * unit;
        }
        let lengths = ranks.iter().enumerate().map(|(k, rank)| rank * dot(&draws[k], &draws[k]));
        let bowl = lengths.sum::<f64>() / (2.0 * dim).sqrt();
        let mut plane = mean.to_vec();
        draws.combine(&ranks, &mut plane);
        let slope = dot(&plane, &plane) - dim / count;
        let rate = (count / (knob("MEM", 20.0) * dim)).min(1.0);
        self.bowl += rate * (bowl - self.bowl);
        self.slope += rate * (slope - self.slope);
        let is_faint = self.bowl.max(0.0).squared() + self.slope.max(0.0) < knob("SIG", 0.2);

        // While the signal is clear the mean is still on its way, and the past only holds it back.
        self.samples += count;
        let memory = if is_faint { 1.0 } else { knob("KEEP", 0.8) };
        self.weight = (memory * self.weight).min(knob("WIN", 0.15) * self.samples) + count;
        scale(&mut self.mean, 1.0 - count / self.weight);
        add_multiple(&mut self.mean, count / self.weight, mean);
        if is_faint && reach < knob("REACH", 0.3) { knob("WIDEN", 1.15) } else { 1.0 }
    }
}
