//! The steps of one run: fit the model near the best sample, propose points, and learn.

use serde::{Deserialize, Serialize};

use super::acquisition::penalty;
use super::batch::{Proposer, proposed};
use super::frame::Frame;
use super::learning::Evidence;
use super::metric::Metric;
use super::model::Model;
use super::powers::Powers;
use super::process::{Kernel, Process};
use super::progress::Step;
use super::retries::is_unexplained;
use super::samples::{Neighbours, Samples, chosen_rows};
use super::smoothing::{self, Smoothing};
use crate::numeric::matrix::Matrix;
use crate::numeric::order::quantile;
use crate::numeric::random::Random;
use crate::problem::{Domain, Outputs};

const FIRST_KERNEL: Kernel =
    Kernel { linear: 1.0, bowl: 0.3, matern: 0.3, noise: 1e-4, length: 0.7 };
/// A step costs the cube of its neighbours.
const MOST_NEIGHBOURS: usize = 300;
/// A young run leaves out its farthest samples: it takes so many, and this share of all.
const FIRST_NEIGHBOURS: f64 = 15.0;
const NEIGHBOUR_SHARE: f64 = 0.4;
/// A wide batch would crowd out all earlier ones, unless the neighbours are so many times more.
const NEIGHBOURS_PER_POINT: usize = 5;
/// Samples are forgotten once they are this many times the neighbours.
const REMEMBERED: usize = 4;
/// A batch is learnt from in lessons of this many points, but in so many at most.
const LESSON: usize = 2;
const MOST_LESSONS: usize = 4;
const LEAST_LENGTH: f64 = 0.1;
/// Before any step, a usual violation costs this many usual changes of the objective.
const FIRST_PENALTY: f64 = 10.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub samples: Samples,
    equalities: Vec<bool>,
    /// The samples so far, with those that are forgotten.
    pub count: usize,
    kernel: Kernel,
    pub powers: Powers,
    metric: Metric,
    /// The Lagrange multipliers, and the weights of the violations in the merit.
    multipliers: Vec<f64>,
    penalties: Vec<f64>,
    /// Only under noise.
    pub smoothing: Option<Smoothing>,
    pub last_step: Option<Step>,
    /// Kept only for its memory.
    #[serde(skip)]
    process: Option<Process>,
}

impl Run {
    pub fn new(domain: &Domain, outputs: &Outputs, powers: Powers) -> Self {
        Self {
            samples: Samples::new(domain.dim, outputs.width()),
            equalities: outputs.equalities().collect(),
            count: 0,
            kernel: FIRST_KERNEL,
            powers,
            metric: Metric::identity(domain.dim),
            multipliers: vec![0.0; outputs.senses.len()],
            penalties: Vec::new(),
            smoothing: None,
            last_step: None,
            process: None,
        }
    }

    pub fn add(&mut self, point: &[f64], row: &[f64]) {
        self.samples.push(point, row);
        self.count += 1;
    }

    pub fn forget_failures(&mut self) {
        let kept = (0..self.samples.len()).filter(|&i| !is_unexplained(self.samples.row(i)));
        self.samples.keep(&kept.collect::<Vec<_>>());
        self.smoothing.iter_mut().for_each(|smoothing| smoothing.guess = None);
    }

    /// The sample of least merit, f plus the weighted violations, and that merit.
    pub fn best(&self) -> (usize, f64) {
        let mut best = (0, f64::INFINITY, f64::INFINITY);
        for (i, row) in self.samples.rows().enumerate() {
            if row[0] <= best.1 {
                let violation = penalty(&row[1..], &self.equalities, &self.penalties);
                if (row[0] + violation, violation) < (best.1, best.2) {
                    best = (i, row[0] + violation, violation);
                }
            }
        }
        (best.0, best.1)
    }

    /// Writes `count` points, and learns; or returns false, if the values show nothing.
    pub fn step(
        &mut self,
        domain: &Domain,
        random: &mut Random,
        count: usize,
        shunned: &Matrix,
        out: &mut Matrix,
    ) -> bool {
        if self.last_step.is_none() {
            self.guess_penalties();
        }
        let proposed = proposed(count, domain.dim, self.equalities.len());
        let lessons = proposed.div_ceil(LESSON).min(MOST_LESSONS);
        for _ in 1..lessons {
            let Some((model, near, multipliers)) = self.fit(count, proposed) else { return false };
            self.learn(model, &near, &multipliers, proposed.div_ceil(lessons));
        }
        let Some((mut model, near, mut multipliers)) = self.fit(count, proposed) else {
            return false;
        };
        if let Some(smoothing) = &mut self.smoothing {
            let (smoothed, noise_share) = model.smoothed();
            let merits = smoothed.iter().zip(&near.indices).map(|(value, &i)| {
                (value + penalty(&self.samples.row(i)[1..], &self.equalities, &self.penalties), i)
            });
            smoothing.guess = merits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, i)| i);
            smoothing.adapt(noise_share, count);
        }
        let proposer = Proposer {
            frame: &Frame::new(domain, &self.powers, &self.metric, near.radius),
            equalities: &self.equalities,
            samples: &self.samples.points,
            shunned,
            age: self.count,
            is_averaging: self.is_averaging(),
        };
        let length = proposer.propose(&mut model, &mut multipliers, count, random, out);
        self.last_step = Some(Step { radius: near.radius, length, spread: model.spread });
        self.learn(model, &near, &multipliers, proposed.div_ceil(lessons));
        true
    }

    pub fn is_averaging(&self) -> bool {
        self.smoothing.as_ref().is_some_and(|smoothing| smoothing.is_averaging)
    }

    /// Under noise, the sample that seems best once that is taken out.
    pub fn guess(&self) -> Option<usize> {
        self.smoothing.as_ref()?.guess
    }

    /// A model for a step of `count` points, its neighbours, and the multipliers in its units.
    fn fit(&mut self, count: usize, proposed: usize) -> Option<(Model, Neighbours, Vec<f64>)> {
        let (mut near, old) = (self.neighbours(count), self.process.take());
        let model =
            Model::fit(&self.samples, &mut near, &self.equalities, self.kernel, proposed - 1, old)?;
        let multipliers = self.multipliers.iter().zip(model.ratios()).map(|(m, ratio)| m / ratio);
        let multipliers = multipliers.collect();
        Some((model, near, multipliers))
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
    fn neighbours(&mut self, width: usize) -> Neighbours {
        let (dim, mut centre) = (self.samples.points.dim(), self.guess().unwrap_or(self.best().0));
        // Enough for a quadratic, and three more for each variable.
        let usual = (dim + 1) * (dim + 2) / 2 + 3 * dim;
        let usual = usual.max(NEIGHBOURS_PER_POINT * width).min(MOST_NEIGHBOURS);
        let extra = self.smoothing.as_ref().map_or(0, |smoothing| smoothing.extra);
        self.powers.move_to(&self.samples.points[centre]);
        if self.samples.len() > REMEMBERED * usual + extra {
            let kept = (REMEMBERED - 1) * usual + extra;
            self.samples
                .keep(&self.samples.nearest(centre, &self.powers, &self.metric, kept).indices);
            centre = 0;
            self.smoothing.iter_mut().for_each(|smoothing| smoothing.guess = Some(centre));
        }
        // Fewer than a design would not even show the slope.
        let least = dim + 2 + dim / 5;
        let young = FIRST_NEIGHBOURS + NEIGHBOUR_SHARE * self.count as f64;
        let count = (usual.min((young as usize).max(least)) + extra).min(MOST_NEIGHBOURS);
        let near = self.samples.nearest(centre, &self.powers, &self.metric, count);
        // Those where a broken constraint left f unknown would crowd out the values.
        let is_lost = |row: &&[f64]| row[0] == f64::INFINITY && !is_unexplained(row);
        let lost = near.indices.iter().map(|&i| self.samples.row(i)).filter(is_lost).count();
        if lost == 0 {
            return near;
        }
        let count = (count + lost).min(MOST_NEIGHBOURS);
        self.samples.nearest(centre, &self.powers, &self.metric, count)
    }

    /// One step of learning, for `count` new points. Multipliers are in the model's units.
    fn learn(&mut self, model: Model, near: &Neighbours, multipliers: &[f64], count: usize) {
        for (j, ratio) in model.ratios().enumerate() {
            self.multipliers[j] = multipliers[j] * ratio;
            // Powell's (1978) rule: a penalty rises at once, and falls slowly.
            let needed = ratio * (2.0 * multipliers[j].abs()).max(1.0);
            self.penalties[j] = needed.max((needed + self.penalties[j]) / 2.0);
        }
        if let Some(weights) = model.lesson(multipliers) {
            let has_powers = !self.powers.is_empty();
            let evidence = Evidence::new(&model.process, &weights, model.valued, has_powers);
            if has_powers {
                let points = chosen_rows(&self.samples.points, &near.indices);
                self.powers.adapt(&points, &self.metric.by_offset(&evidence.by_place, near.radius));
            }
            let least =
                if self.smoothing.is_some() { smoothing::LEAST_LENGTH } else { LEAST_LENGTH };
            evidence.adapt_kernel(&mut self.kernel, least);
            self.metric.adapt(&evidence.by_metric, count);
        }
        self.process = Some(model.process);
    }
}
