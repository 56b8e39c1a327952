//! The points of one step. The numbers were tuned on BBOB, with 1 to 128 points a step.

use super::acquisition::Acquisition;
use super::frame::Frame;
use super::integers::Rounding;
use super::model::Model;
use crate::numeric::matrix::{Matrix, add_multiple, norm, zero_row};
use crate::numeric::random::Random;

/// The radii of the ball that points take in turn. The neighbours are about 1 away.
const REACHES: [f64; 2] = [1.0, 0.5];
/// The standard deviations in the bound at first, their growth with each sample a variable, and
/// their most. Little doubt gains most at once, and much doubt teaches the metric.
const FIRST_CONFIDENCE: f64 = 0.5;
const CONFIDENCE_GROWTH: f64 = 0.2;
const MOST_CONFIDENCE: f64 = 4.0;
/// The rest of a wider batch is scattered round so many points, and so far.
const MOST_PROPOSED: usize = 16;
const SCATTER: f64 = 0.85;
/// A proposal costs about d^2 (d + constraints). Those of a step may cost this much: some 30 ms.
const MOST_WORK: usize = 600_000;

/// How many of `count` points are to be proposed by the model.
pub fn proposed(count: usize, dim: usize, constraints: usize) -> usize {
    count.min((MOST_WORK / (dim * dim * (dim + constraints))).clamp(1, MOST_PROPOSED))
}

pub struct Proposer<'a> {
    pub frame: &'a Frame<'a>,
    pub equalities: &'a [bool],
    /// The samples that the run remembers, and how many it has had.
    pub samples: &'a Matrix,
    pub age: usize,
    /// Other points whose integers are not to be proposed.
    pub shunned: &'a Matrix,
    /// Whether every point is to go far, so that the neighbours stay apart.
    pub is_averaging: bool,
}

impl Proposer<'_> {
    /// Writes `count` points. The first one renews the `multipliers`, and its length is returned.
    pub fn propose(
        &self,
        model: &mut Model,
        multipliers: &mut Vec<f64>,
        count: usize,
        random: &mut Random,
        out: &mut Matrix,
    ) -> f64 {
        let (frame, domain) = (self.frame, self.frame.domain);
        let proposed = proposed(count, domain.dim, self.equalities.len());
        let grown = FIRST_CONFIDENCE + CONFIDENCE_GROWTH * self.age as f64 / domain.dim as f64;
        let walls = frame.walls(0..domain.dim, REACHES[0]);
        let mut length = 0.0;
        for k in 0..proposed {
            // In a batch the others explore, so the first point is the least of the mean.
            let is_greedy = k == 0 && proposed > 1;
            let confidence = if is_greedy { 0.0 } else { grown.min(MOST_CONFIDENCE) };
            let turn = if is_greedy { 0 } else { (self.age + k) % 2 };
            let radius = REACHES[if self.is_averaging { 0 } else { turn }].min(1.0);
            let mut acquisition =
                Acquisition::new(model, self.equalities, multipliers.clone(), confidence);
            let start = acquisition.start(frame, radius, random);
            let mut best = acquisition.descend(start, radius, walls.clone());
            let mut point = frame.point(&best.probe.z);
            if !domain.integers.is_empty() {
                // Every other point tries new integers, which a short step would not reach.
                let rounding = Rounding { frame, radius, taken: [self.samples, self.shunned, out] };
                (point, best) = rounding.round(&mut acquisition, &best.probe.z, turn == 1, random);
            }
            out.push(&point);
            if k == 0 {
                (*multipliers, length) = (acquisition.multipliers, norm(&best.probe.z));
            }
            if k + 1 < proposed {
                model.process.believe(&best.probe);
            }
        }
        for k in proposed..count {
            let (mut z, mut draw) = (frame.place(&out[k % proposed]), zero_row(domain.dim));
            random.normals(domain.dim, &mut draw);
            add_multiple(&mut z, SCATTER / (domain.dim as f64).sqrt(), &draw);
            domain.snap(out.push(&frame.point(&z)));
        }
        length
    }
}
