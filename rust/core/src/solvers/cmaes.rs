//! CMA-ES. The mean of a Gaussian moves to the weighted mean of its better samples, so that ripples,
//! noise and kinks average out. The population may shrink as the allotment is used.
//!
//! The equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).

use serde::{Deserialize, Serialize};

use super::members::first_size;
use super::{Context, Solver, Status};
use crate::numeric::covariance::Covariance;
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm, scale, zero_row};
use crate::numeric::simd::{Lanes, for_lanes, vectorised};
use crate::problem::{Candidate, Domain, fold, unfold};

/// The weights and learning rates for a cloud of one size.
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Cmaes {
    centre: Vec<f64>,
    size: f64,
    shape: Covariance,
    size_path: Vec<f64>,
    shape_path: Vec<f64>,
    /// The first and the last number of points, and the progress of the run at the first.
    counts: (usize, usize),
    first_progress: f64,
    rates: Rates,
    /// The learning rates summed since the shape was last decomposed.
    drift: f64,
    /// The standard normal draws of the batch, and the steps that the shape made of them.
    draws: Matrix,
    steps: Matrix,
    batch: Matrix,
    best: Candidate,
    is_done: bool,
}

impl Cmaes {
    /// A cloud round `centre` that is to last `evaluations`, from `progress` to the end of a span.
    pub fn new(
        domain: &Domain,
        start: Candidate,
        size: f64,
        evaluations: f64,
        progress: f64,
    ) -> Self {
        let dim = domain.dim;
        let mut centre = start.point.clone();
        unfold(domain, &mut centre);
        let last = 4 + (3.0 * ln(dim as f64)) as usize;
        let first = first_size(dim, 1.5 * evaluations).max(last);
        Self {
            centre,
            size,
            shape: Covariance::sphere(dim, 1.0),
            size_path: zero_row(dim),
            shape_path: zero_row(dim),
            counts: (first, last),
            first_progress: progress,
            rates: Rates::default(),
            drift: 0.0,
            draws: Matrix::empty(dim),
            steps: Matrix::empty(dim),
            batch: Matrix::empty(dim),
            best: start,
            is_done: false,
        }
    }
}

impl Solver for Cmaes {
    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn best(&self) -> Option<Candidate> {
        Some(self.best.clone())
    }

    fn ask(&mut self, context: &mut Context<'_>) {
        let progress = context.progress();
        let (domain, random, batch) = (context.domain, &mut *context.random, &mut self.batch);
        let (first, last) = self.counts;
        let left = (1.0 - progress) / (1.0 - self.first_progress);
        let count = last + ((first - last) as f64 * left) as usize;
        if count != self.rates.weights.len() {
            self.rates = Rates::new(count, domain.dim as f64, self.shape.is_diagonal());
        }
        self.is_done = progress >= 1.0;
        [&mut self.draws, &mut self.steps, &mut *batch]
            .into_iter()
            .for_each(|rows| rows.resize(count));
        vectorised!(simd => for k in 0..count {
            let (draw, step, point) = (&mut self.draws[k], &mut self.steps[k], &mut batch[k]);
            random.normals(domain.dim, draw);
            for_lanes!(simd, draw.len(), |at| at.store(step, at.load(draw) * at.load(&self.shape.lengths)));
            self.shape.off_axes(simd, step);
            for_lanes!(simd, draw.len(), |at| at.store(point, at.load(&self.centre) + at.load(step) * self.size));
            fold(domain, point);
        });
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        self.best.improve(context.outputs, self.batch.rows(), values);
        let (count, dim, rates) = (values.len(), self.draws.dim() as f64, &self.rates);
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]).then(a.cmp(&b)));
        let mut weights = vec![0.0; count];
        order.iter().zip(&rates.weights).for_each(|(&k, &weight)| weights[k] = weight);

        let positive: Vec<f64> = weights.iter().map(|weight| weight.max(0.0)).collect();
        let (mut step, mut draw) = (self.centre.clone(), self.centre.clone());
        self.steps.combine(&positive, &mut step);
        self.draws.combine(&positive, &mut draw);
        vectorised!(simd => self.shape.off_axes(simd, &mut draw));
        add_multiple(&mut self.centre, self.size, &step);

        // Equations 43 to 45.
        let extend = |path: &mut [f64], rate: f64, step: &[f64], counts: bool| {
            scale(path, 1.0 - rate);
            if counts {
                add_multiple(path, (rate * (2.0 - rate) * rates.effective).sqrt(), step);
            }
        };
        extend(&mut self.size_path, rates.size_path, &draw, true);
        let expected = dim.sqrt() * (1.0 - 1.0 / (4.0 * dim) + 1.0 / (21.0 * dim * dim));
        let stride = norm(&self.size_path) / expected;
        extend(&mut self.shape_path, rates.shape_path, &step, stride < 1.4 + 2.0 / (dim + 1.0));
        self.size *= exp((rates.size_path / rates.damping * (stride - 1.0)).min(1.0));

        // Equations 46 and 47.
        let keep = 1.0 - rates.rank_one - rates.rank_many * weights.iter().sum::<f64>();
        for (k, weight) in weights.iter_mut().enumerate() {
            let damped = if *weight < 0.0 {
                dim / dot(&self.draws[k], &self.draws[k]).max(1e-9)
            } else {
                1.0
            };
            *weight *= rates.rank_many * damped;
        }
        weights.push(rates.rank_one);
        self.steps.push(&self.shape_path);
        self.shape.blend(keep, &self.steps, |k| weights[k], &mut Vec::new());
        self.drift += rates.rank_one + rates.rank_many;
        if self.drift > 0.1 {
            self.drift = 0.0;
            self.shape.decompose(1e-20);
        }

        let reach = self.size * self.shape.lengths.iter().copied().fold(0.0, f64::max);
        let (best, typical) = (values[order[0]], values[order[count / 2]]);
        let is_level = typical == best || typical - best <= 1e-12 * best.abs();
        self.is_done |= is_level || !(1e-13..1e3).contains(&reach);
        Status::after_iteration(self.is_done)
    }
}
