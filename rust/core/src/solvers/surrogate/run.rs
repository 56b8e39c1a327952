//! The steps of one run: fit the model near the best sample, propose points, and learn.

use serde::{Deserialize, Serialize};

use super::acquisition::{Acquisition, penalty};
use super::frame::Frame;
use super::integers::Rounding;
use super::learning::{Evidence, Metric};
use super::model::Model;
use super::powers::Powers;
use super::process::{Kernel, Process};
use super::progress::Step;
use super::samples::{Neighbours, Samples, chosen_rows};
use crate::numeric::math::quantile;
use crate::numeric::matrix::{Matrix, add_multiple, norm, zero_row};
use crate::numeric::random::Random;
use crate::problem::{Domain, Outputs};

const FIRST_KERNEL: Kernel =
    Kernel { linear: 1.0, bowl: 0.3, matern: 0.3, noise: 1e-4, length: 0.7 };
/// A step costs the cube of its neighbours.
const MOST_NEIGHBOURS: usize = 300;
/// A young run leaves out its farthest samples: it takes so many, and this share of all.
const FIRST_NEIGHBOURS: f64 = 15.0;
const NEIGHBOUR_SHARE: f64 = 0.4;
/// Samples are forgotten once they are this many times the neighbours.
const REMEMBERED: usize = 4;
/// The longest step, beside the root mean square distance of the neighbours.
const REACH: f64 = 0.5;
/// The rest of a wider batch is scattered round so many points, by this share of the reach.
const MOST_PROPOSED: usize = 32;
const SCATTER: f64 = 0.3;
/// Before any step, a usual violation costs this many usual changes of the objective.
const FIRST_PENALTY: f64 = 10.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub samples: Samples,
    equalities: Vec<bool>,
    /// The samples so far, with those that are forgotten.
    count: usize,
    kernel: Kernel,
    pub powers: Powers,
    metric: Metric,
    /// The Lagrange multipliers, and the weights of the violations in the merit.
    multipliers: Vec<f64>,
    penalties: Vec<f64>,
    pub last_step: Option<Step>,
    /// Kept only for its memory.
    #[serde(skip)]
    process: Option<Process>,
}

impl Run {
    pub fn new(domain: &Domain, outputs: &Outputs) -> Self {
        Self {
            samples: Samples::new(domain.dim, outputs.width()),
            equalities: outputs.equalities().collect(),
            count: 0,
            kernel: FIRST_KERNEL,
            powers: Powers::new(domain, false),
            metric: Metric::identity(domain.dim),
            multipliers: vec![0.0; outputs.senses.len()],
            penalties: Vec::new(),
            last_step: None,
            process: None,
        }
    }

    pub fn add(&mut self, point: &[f64], row: &[f64]) {
        self.samples.push(point, row);
        self.count += 1;
    }

    /// The sample of least merit, f plus the weighted violations, and that merit.
    pub fn best(&self) -> (usize, f64) {
        let ranks = (0..self.samples.len()).map(|i| {
            let row = self.samples.row(i);
            let violation = penalty(&row[1..], &self.equalities, &self.penalties);
            (i, (row[0] + violation, violation))
        });
        let none = (0, (f64::INFINITY, f64::INFINITY));
        let (best, (merit, _)) = ranks.fold(none, |a, b| if b.1 < a.1 { b } else { a });
        (best, merit)
    }

    /// Writes `count` points, and learns; or returns false, if the values show nothing.
    pub fn step(
        &mut self,
        domain: &Domain,
        random: &mut Random,
        count: usize,
        out: &mut Matrix,
    ) -> bool {
        if self.last_step.is_none() {
            self.guess_penalties();
        }
        let (mut near, proposed) = (self.neighbours(), count.min(MOST_PROPOSED));
        let old = self.process.take();
        let Some(mut model) = Model::fit(&self.samples, &mut near, self.kernel, proposed - 1, old)
        else {
            return false;
        };
        let frame = Frame::new(domain, &self.powers, &self.metric, near.radius);
        // In a young run the neighbours fill the box, and half its diagonal is far enough.
        let radius = REACH.min(0.5 * (domain.dim as f64).sqrt() / near.radius);
        let walls = frame.walls(0..domain.dim, radius);
        let mut multipliers: Vec<f64> =
            self.multipliers.iter().zip(model.ratios()).map(|(m, ratio)| m / ratio).collect();
        for k in 0..proposed {
            let mut acquisition = Acquisition::new(&model, &self.equalities, multipliers.clone());
            let start = acquisition.start(&frame, radius, random);
            let mut best = acquisition.descend(start, radius, walls.clone());
            let mut point = frame.point(&best.probe.z);
            if !domain.integers.is_empty() {
                let rounding =
                    Rounding { frame: &frame, radius, taken: [&self.samples.points, out] };
                // Every other point tries other integers, which a short step would not reach.
                let must_move = (self.count + k).is_multiple_of(2);
                (point, best) = rounding.round(&mut acquisition, &best.probe.z, must_move, random);
            }
            out.push(&point);
            if k == 0 {
                multipliers = acquisition.multipliers;
                let length = norm(&best.probe.z);
                self.last_step = Some(Step { radius: near.radius, length, spread: model.spread });
            }
            if k + 1 < proposed {
                model.process.believe(&best.probe);
            }
        }
        for k in proposed..count {
            let (mut z, mut draw) = (frame.place(&out[k % proposed]), zero_row(domain.dim));
            random.normals(domain.dim, &mut draw);
            add_multiple(&mut z, SCATTER * radius / (domain.dim as f64).sqrt(), &draw);
            domain.snap(out.push(&frame.point(&z)));
        }
        self.learn(&model, &near, &multipliers, proposed);
        self.process = Some(model.process);
        true
    }

    fn guess_penalties(&mut self) {
        let spread = |j: usize| {
            let values = (0..self.samples.len()).map(|i| self.samples.row(i)[j]);
            let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
            let [low, high] = [0.25, 0.75].map(|share| quantile(&mut values, share).unwrap_or(0.0));
            Some(high - low).filter(|spread| spread.is_normal()).unwrap_or(1.0)
        };
        let guesses = (1..=self.equalities.len()).map(|j| FIRST_PENALTY * spread(0) / spread(j));
        self.penalties = guesses.collect();
    }

    /// Centres the coordinates on the best sample, and finds the samples near it.
    fn neighbours(&mut self) -> Neighbours {
        let (dim, (mut centre, _)) = (self.samples.points.dim(), self.best());
        // Enough for a quadratic, and three more for each variable.
        let most = ((dim + 1) * (dim + 2) / 2 + 3 * dim).min(MOST_NEIGHBOURS);
        self.powers.move_to(&self.samples.points[centre]);
        if self.samples.len() > REMEMBERED * most {
            let kept = (REMEMBERED - 1) * most;
            self.samples
                .keep(&self.samples.nearest(centre, &self.powers, &self.metric, kept).indices);
            centre = 0;
        }
        let young = FIRST_NEIGHBOURS + NEIGHBOUR_SHARE * self.count as f64;
        self.samples.nearest(centre, &self.powers, &self.metric, most.min(young as usize))
    }

    /// One step of learning, for `count` new points. Multipliers are in the model's units.
    fn learn(&mut self, model: &Model, near: &Neighbours, multipliers: &[f64], count: usize) {
        for (j, ratio) in model.ratios().enumerate() {
            self.multipliers[j] = multipliers[j] * ratio;
            // Powell's (1978) rule: a penalty rises at once, and falls slowly.
            let needed = ratio * (2.0 * multipliers[j].abs()).max(1.0);
            self.penalties[j] = needed.max((needed + self.penalties[j]) / 2.0);
        }
        let Some(weights) = model.lesson(multipliers) else { return };
        let has_powers = !self.powers.is_empty();
        let evidence = Evidence::new(&model.process, &weights, model.valued, has_powers);
        if has_powers {
            let points = chosen_rows(&self.samples.points, &near.indices);
            self.powers.adapt(&points, &evidence.by_offset(&self.metric, near.radius));
        }
        evidence.adapt_kernel(&mut self.kernel);
        self.metric.adapt(&evidence, count);
    }
}
