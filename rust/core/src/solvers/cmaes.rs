//! CMA-ES. The mean of a Gaussian moves to the weighted mean of its better samples, so that ripples,
//! noise and kinks average out. The population may shrink as the allotment is used.
//!
//! The equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::averaging::Averaging;
use super::lagrangian::Lagrangian;
use super::members::{Evaluated, Members};
use super::{Context, Solver, Status};
use crate::numeric::covariance::Covariance;
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm, scale, zero_row};
use crate::numeric::simd::{Lanes, for_lanes, vectorised};
use crate::problem::{Candidate, Domain, fold, unfold};

/// The shape is decomposed again when this share of it, over the dimension, is new. With an older
/// one the negative weights can make it indefinite.
const MAX_DRIFT: f64 = 0.3;
const LEAST_VARIANCE: f64 = 1e-20;
/// A run ends when its longest axis leaves this range, or its better half lies within this share of
/// the best value: both are near the limits of rounding.
const REACH: Range<f64> = 1e-13..1e3;
const LEVEL: f64 = 1e-12;
/// The least standard deviation of an integer, in cells. Once all are there, a run ends after so
/// many generations with no gain, or when sigma has fallen to this share of the longest axis.
/// Tuned on mixed-integer BBOB.
const LEAST_CELLS: f64 = 0.2;
const STAGNATION: usize = 30;
const SETTLED_SIGMA: f64 = 1e-6;
/// The most that a standard deviation may be under noise, as a share of the box. Tuned on BBOB.
const MAX_NOISY_SPREAD: f64 = 0.15;

/// The weights and learning rates for a population of one size.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Rates {
    /// By rank: positive for the better half, where they sum to 1, and negative for the rest.
    weights: Vec<f64>,
    effective: f64,
    size_path: f64,
    damping: f64,
    shape_path: f64,
    rank_one: f64,
    rank_many: f64,
}

impl Rates {
    /// Equations 49 to 58; a diagonal shape learns faster (Ros and Hansen 2008).
    fn new(count: usize, dim: f64, diagonal: bool) -> Self {
        let middle = ln((count as f64 + 1.0) / 2.0);
        let mut weights: Vec<f64> = (1..=count).map(|rank| middle - ln(rank as f64)).collect();
        let (better, worse) = weights.split_at_mut(count / 2);
        let sum = |weights: &[f64]| weights.iter().sum::<f64>();
        let [effective, effective_worse] =
            [&*better, &*worse].map(|w| sum(w).squared() / dot(w, w));
        let speed_up = if diagonal { (dim + 2.0) / 3.0 } else { 1.0 };
        let rank_one = speed_up * 2.0 / ((dim + 1.3).squared() + effective);
        let rank_many = speed_up * 2.0 * (effective - 1.75 + 1.0 / effective);
        let rank_many = (rank_many / ((dim + 2.0).squared() + effective)).min(1.0 - rank_one);
        let negative = (1.0 + rank_one / rank_many)
            .min(1.0 + 2.0 * effective_worse / (effective + 2.0))
            .min((1.0 - rank_one - rank_many) / (dim * rank_many));
        scale(better, 1.0 / sum(better));
        scale(worse, -negative / sum(worse));
        let size_path = (effective + 2.0) / (dim + effective + 5.0);
        Self {
            weights,
            effective,
            size_path,
            damping: 1.0
                + 2.0 * (((effective - 1.0) / (dim + 1.0)).sqrt() - 1.0).max(0.0)
                + size_path,
            shape_path: (4.0 + effective / dim) / (dim + 4.0 + 2.0 * effective / dim),
            rank_one,
            rank_many,
        }
    }
}

/// The textbook size of the population (equation 48).
pub fn default_size(dim: usize) -> usize {
    4 + (3.0 * ln(dim as f64)) as usize
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cmaes {
    /// It is unbounded, and `fold` takes samples into the box.
    mean: Vec<f64>,
    sigma: f64,
    shape: Covariance,
    sigma_path: Vec<f64>,
    /// The variance that `sigma_path` would have by now under random selection. It starts at 0.
    path_variance: f64,
    shape_path: Vec<f64>,
    /// The first and the last size of the population, and the progress at the first.
    sizes: (usize, usize),
    first_progress: Option<f64>,
    rates: Rates,
    /// The learning rates summed since the shape was last decomposed.
    drift: f64,
    /// The standard normal draws of the batch, and the steps that the shape made of them.
    draws: Matrix,
    steps: Matrix,
    members: Members,
    lagrangian: Option<Lagrangian>,
    averaging: Option<Averaging>,
    best: Option<Candidate>,
    /// Generations since `best` last improved.
    stagnation: usize,
    is_last: bool,
    /// Costs that differ by less are level.
    pub resolution: f64,
}

impl Cmaes {
    /// The population goes from the first of `sizes` to the last as the allotment is used.
    pub fn new(domain: &Domain, mean: &[f64], sigma: f64, sizes: (usize, usize)) -> Self {
        debug_assert!(sigma > 0.0 && sizes.0.min(sizes.1) >= 4);
        let (dim, mut mean) = (domain.dim, mean.to_vec());
        unfold(domain, &mut mean);
        Self {
            mean,
            sigma,
            shape: Covariance::sphere(dim, 1.0),
            sigma_path: zero_row(dim),
            path_variance: 0.0,
            shape_path: zero_row(dim),
            sizes,
            first_progress: None,
            rates: Rates::default(),
            drift: 0.0,
            draws: Matrix::empty(dim),
            steps: Matrix::empty(dim),
            members: Members::new(0, dim),
            lagrangian: None,
            averaging: None,
            best: None,
            stagnation: 0,
            is_last: false,
            resolution: 0.0,
        }
    }

    /// Goes on from another solver's best point, and its view of the constraints.
    pub fn after(self, best: Candidate, lagrangian: Option<Lagrangian>) -> Self {
        Self { best: Some(best), lagrangian, ..self }
    }

    /// For a noisy objective: the answer is an average of means, and not the luckiest sample.
    pub fn averaging(self) -> Self {
        Self { averaging: Some(Averaging::new(&self.mean)), ..self }
    }

    pub fn is_averaging(&self) -> bool {
        self.averaging.is_some()
    }

    /// Whether it has come as far as noise lets it, so that only averaging gains.
    pub fn has_settled(&self) -> bool {
        self.averaging.as_ref().is_some_and(Averaging::has_settled)
    }

    fn rank(&mut self, Context { outputs, domain, .. }: &Context<'_>, values: &[f64]) {
        let members = &mut self.members;
        members.declare(outputs);
        let costs: Vec<f64> = outputs.rows(values).map(|row| row[0]).collect();
        (0..costs.len()).for_each(|k| members.note(k, Evaluated { merit: &costs, values }, k));
        if outputs.is_constrained() {
            let lagrangian = self.lagrangian.get_or_insert_with(|| {
                let mut first = Lagrangian::new(outputs, values);
                first.adapt(members, domain);
                first
            });
            lagrangian.rescore(members);
        }
        members.rank();
        if let Some(lagrangian) = &mut self.lagrangian {
            lagrangian.adapt(members, domain);
        }
    }

    /// Moves the mean, the paths, sigma and the shape (equations 41 to 47).
    fn update(&mut self) {
        let (dim, rates) = (self.draws.dim() as f64, &self.rates);
        let mut weights = vec![0.0; self.members.len()];
        self.members.order.iter().zip(&rates.weights).for_each(|(&k, &weight)| weights[k] = weight);
        let positive: Vec<f64> = weights.iter().map(|weight| weight.max(0.0)).collect();
        let (mut step, mut draw) = (self.mean.clone(), self.mean.clone());
        self.draws.combine(&positive, &mut step);
        vectorised!(simd => self.shape.off_axes(simd, &step, &mut draw));
        self.steps.combine(&positive, &mut step);
        add_multiple(&mut self.mean, self.sigma, &step);

        let extend = |path: &mut [f64], rate: f64, step: &[f64], counts: bool| {
            scale(path, 1.0 - rate);
            if counts {
                add_multiple(path, (rate * (2.0 - rate) * rates.effective).sqrt(), step);
            }
        };
        extend(&mut self.sigma_path, rates.size_path, &draw, true);
        self.path_variance = 1.0 - (1.0 - rates.size_path).squared() * (1.0 - self.path_variance);
        let expected = dim.sqrt() * (1.0 - 1.0 / (4.0 * dim) + 1.0 / (21.0 * dim * dim));
        let stride = norm(&self.sigma_path) / expected;
        let h_sigma = stride / self.path_variance.sqrt() < 1.4 + 2.0 / (dim + 1.0);
        extend(&mut self.shape_path, rates.shape_path, &step, h_sigma);
        self.sigma *= exp((rates.size_path / rates.damping * (stride - 1.0)).min(1.0));

        // The variance that the path lost while h_sigma was 0 is kept in the old shape.
        let lost = if h_sigma { 0.0 } else { rates.shape_path * (2.0 - rates.shape_path) };
        let keep =
            1.0 + rates.rank_one * (lost - 1.0) - rates.rank_many * weights.iter().sum::<f64>();
        for (k, weight) in weights.iter_mut().enumerate() {
            let squared_length = || dot(&self.draws[k], &self.draws[k]).max(1e-9);
            *weight *= rates.rank_many * if *weight < 0.0 { dim / squared_length() } else { 1.0 };
        }
        weights.push(rates.rank_one);
        self.steps.push(&self.shape_path);
        vectorised!(simd => self.shape.blend(simd, keep, self.steps.rows(), |k| weights[k]));
        self.drift += rates.rank_one + rates.rank_many;
    }

    /// Keeps each integer changing now and then. Returns whether all of them needed that.
    fn keep_integers_moving(&mut self, domain: &Domain) -> bool {
        let mut all = !domain.integers.is_empty();
        for integer in &domain.integers {
            let least = (LEAST_CELLS * integer.cell / self.sigma).squared();
            let variance = self.shape.variance_mut(integer.axis);
            all &= *variance < 2.0 * least;
            *variance = variance.max(least);
        }
        all
    }

    /// Under noise sigma drifts, and samples that are folded back from the walls hide the slope.
    fn keep_within(&mut self, domain: &Domain) {
        for axis in domain.reals() {
            let most = MAX_NOISY_SPREAD * domain.width(axis) / self.shape.variance_mut(axis).sqrt();
            self.sigma = self.sigma.min(most);
        }
    }

    fn note_best(&mut self, Context { outputs, domain, .. }: &Context<'_>, values: &[f64]) {
        let members = &self.members;
        let member = |rank: usize| {
            let k = members.order[rank];
            Candidate { point: members.points[k].to_vec(), values: members.values(k).to_vec() }
        };
        self.stagnation += 1;
        match (&mut self.best, &self.averaging) {
            (_, Some(averaging)) => {
                let mut estimate =
                    Candidate { point: averaging.mean.clone(), ..member(members.len() / 4) };
                fold(domain, &mut estimate.point);
                self.best = Some(estimate);
            }
            (Some(best), None) if !outputs.is_constrained() => {
                let has_gained = best.improve(outputs, members.points.rows(), values);
                self.stagnation = if has_gained { 0 } else { self.stagnation };
            }
            // The feasible points are seldom the ones nearest to a constrained optimum.
            (best, None) if members.merit[members.order[0]] < f64::INFINITY => {
                let leader = member(0);
                let score = |it: &Candidate| outputs.score(&it.values);
                if best.as_ref().is_none_or(|last| score(&leader) < score(last)) {
                    self.stagnation = 0;
                }
                *best = Some(leader);
            }
            _ => {}
        }
    }
}

impl Solver for Cmaes {
    fn ask(&mut self, context: &mut Context<'_>) {
        let (domain, progress) = (context.domain, context.progress());
        let first_progress = *self.first_progress.get_or_insert(progress);
        let left = (1.0 - progress) / (1.0 - first_progress).max(f64::MIN_POSITIVE);
        let (first, last) = (self.sizes.0 as f64, self.sizes.1 as f64);
        let size = match &self.averaging {
            Some(averaging) => first * exp(ln(last / first) * averaging.growth),
            None => last + (first - last) * left.min(1.0),
        };
        let size = (size as usize).next_multiple_of(context.width);
        if size != self.members.len() {
            self.rates = Rates::new(size, domain.dim as f64, self.shape.is_diagonal());
            self.members = Members::new(size, domain.dim);
        }
        self.is_last = progress >= 1.0;
        self.draws.resize(size);
        self.steps.resize(size);
        match self.averaging {
            Some(_) => Averaging::draw(context.random, &mut self.draws),
            None => (0..size).for_each(|k| context.random.normals(domain.dim, &mut self.draws[k])),
        }
        vectorised!(simd => for k in 0..size {
            let (draw, step) = (&self.draws[k], &mut self.steps[k]);
            let (point, len) = (&mut self.members.points[k], draw.len());
            for_lanes!(simd, len, |at| at.store(point, at.load(draw) * at.load(&self.shape.lengths)));
            self.shape.off_axes(simd, point, step);
            for_lanes!(simd, len, |at| at.store(point, at.load(&self.mean) + at.load(step) * self.sigma));
        });
        fold(domain, self.members.points.used_mut());
    }

    fn batch(&self) -> Rows<'_> {
        self.members.points.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        self.rank(context, values);
        let sigma = self.sigma;
        self.update();
        let integers_have_settled = self.keep_integers_moving(context.domain);
        if self.drift * context.domain.dim as f64 > MAX_DRIFT {
            self.drift = 0.0;
            self.shape.decompose(LEAST_VARIANCE);
        }
        if self.averaging.is_some() {
            self.keep_within(context.domain);
        }
        let reach = self.sigma * self.shape.lengths.iter().copied().fold(0.0, f64::max);
        if let Some(averaging) = &mut self.averaging {
            let widening = averaging.observe(&self.mean, &self.draws, &self.members.order, reach);
            self.sigma = self.sigma.max(widening * sigma);
        }
        self.note_best(context, values);

        let Members { merit, order, .. } = &self.members;
        let (best, typical) = (merit[order[0]], merit[order[order.len() / 2]]);
        // With integers, or few distinct values under noise, equal values are no sign of the end.
        let is_level = (typical == best || typical - best <= LEVEL * best.abs() + self.resolution)
            && context.domain.integers.is_empty()
            && self.averaging.is_none();
        let is_stuck = integers_have_settled
            && self.averaging.is_none()
            && (self.stagnation > STAGNATION || self.sigma < SETTLED_SIGMA * reach);
        Status::after_iteration(self.is_last || is_level || is_stuck || !REACH.contains(&reach))
    }

    fn best(&self) -> Option<Candidate> {
        self.best.clone()
    }

    fn population(&self) -> Option<Matrix> {
        self.first_progress.map(|_| self.members.points.clone())
    }
}
