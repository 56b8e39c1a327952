//! The surrogate: a Gaussian process on the points nearest to the best one, in a metric that it
//! learns. It thinks about each point for long, and so needs few of them.
//!
//! A run evaluates a small design, and then steps until it converges. It keeps no trust region:
//! a step may go as far as the neighbours lie.

mod acquisition;
mod batch;
mod design;
mod factor;
mod failures;
mod frame;
mod integers;
mod learning;
mod metric;
mod model;
mod powers;
mod process;
mod progress;
mod retries;
mod run;
mod samples;
mod smoothing;
#[cfg(test)]
mod tests;
mod trust_region;

use serde::{Deserialize, Serialize};

use self::design::{DesignPoint, corner, design};
use self::powers::Powers;
use self::progress::{Ending, Progress};
use self::retries::Retries;
use self::run::Run;
use super::{Context, Solver, Status};
use crate::error::{Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Candidate, Domain, Outputs};

/// With more, a step takes too long, and the neighbours are too few to show any curvature.
const MAX_VARIABLES: usize = 100;

/// A run whose neighbours are this near has found its basin.
const POLISHING_RADIUS: f64 = 1e-4;

/// A run ends if this many designs show no two values that differ.
const MOST_DESIGNS: usize = 5;

pub fn check_dim(dim: usize) -> Result<()> {
    ensure!(
        dim <= MAX_VARIABLES,
        "method=\"surrogate\" takes at most {MAX_VARIABLES} free variables, not {dim}; leave method out"
    );
    Ok(())
}

/// One run. It asks `Context::width` points at a time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surrogate {
    run: Run,
    progress: Progress,
    /// The lowest corner of the cube that designs fill.
    corner: Vec<f64>,
    designs: usize,
    /// The design points yet to be evaluated.
    queue: Vec<DesignPoint>,
    batch: Matrix,
    /// The design points of the batch, unless it is a step.
    designed: Vec<DesignPoint>,
    retries: Retries,
    /// Whether the last point of the batch is a retry.
    has_retry: bool,
    best: Option<Candidate>,
    ending: Option<Ending>,
}

impl Surrogate {
    /// It begins in a cube of side 1 round `centre`, and is free to leave it. The domain is at
    /// least that wide. The run ends early if it is too slow to reach `cost_to_beat`.
    pub fn new(domain: &Domain, outputs: &Outputs, centre: &[f64], cost_to_beat: f64) -> Self {
        debug_assert!(domain.dim <= MAX_VARIABLES);
        let corner = corner(domain, centre);
        Self {
            run: Run::new(domain, outputs, Powers::new(domain, &corner, false)),
            progress: Progress::new(domain, cost_to_beat),
            corner,
            designs: 0,
            queue: Vec::new(),
            batch: Matrix::empty(domain.dim),
            designed: Vec::new(),
            retries: Retries::default(),
            has_retry: false,
            best: None,
            ending: None,
        }
    }

    /// For an objective that gives unequal values at equal points.
    pub fn expect_noise(&mut self) {
        self.run.smoothing.get_or_insert_default();
    }

    /// Takes an evaluated point. Returns whether it is the best so far. More than 2 d + 1 of them
    /// take the place of the design.
    pub fn add(&mut self, outputs: &Outputs, point: &[f64], row: &[f64]) -> bool {
        self.run.add(point, row);
        let is_best =
            self.best.as_ref().is_none_or(|best| outputs.score(row) < outputs.score(&best.values));
        if is_best {
            self.best = Some(Candidate { point: point.to_vec(), values: row.to_vec() });
        }
        is_best
    }

    /// Takes a point that was evaluated beside its own, unless it has yet to learn of some outputs.
    pub fn overhear(&mut self, outputs: &Outputs, point: &[f64], row: &[f64]) {
        if row.len() == self.run.samples.width {
            self.add(outputs, point, row);
        }
    }

    /// Whether it has reached a minimum, and not been stopped or dropped on the way to one.
    pub fn has_converged(&self) -> bool {
        self.ending == Some(Ending::Converged)
    }

    /// Whether it is down to its last digits.
    pub fn is_polishing(&self) -> bool {
        self.run.last_step.is_some_and(|step| step.radius < POLISHING_RADIUS)
    }

    /// The median height of the latest neighbours over the best.
    pub fn spread(&self) -> f64 {
        self.run.last_step.map_or(0.0, |step| step.spread)
    }
}

impl Solver for Surrogate {
    fn ask(&mut self, context: &mut Context<'_>) {
        let (domain, width) = (context.domain, context.width);
        self.batch.resize(0);
        self.designed.clear();
        if self.queue.is_empty() {
            let has_design = self.designs > 0 || self.run.count > 2 * domain.dim + 1;
            let shunned =
                Matrix::from_rows(domain.dim, self.retries.shunned.iter().map(Vec::as_slice));
            if has_design && self.run.step(domain, context.random, width, &shunned, &mut self.batch)
            {
                if let Some(retry) =
                    self.best.as_ref().and_then(|it| self.retries.take(domain, &it.point))
                {
                    self.batch[width - 1].copy_from_slice(&retry);
                    self.has_retry = true;
                }
                return;
            }
            self.queue = design(domain, &self.corner, width, context.random);
            self.designs += 1;
        }
        self.designed = self.queue.drain(..width.min(self.queue.len())).collect();
        self.designed.iter().for_each(|designed| _ = self.batch.push(&designed.point));
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let (domain, outputs, batch) = (context.domain, context.outputs, self.batch.clone());
        // A search learns of its constraints only from the first point that passes its guards.
        if outputs.width() != self.run.samples.width {
            let powers = Powers::new(domain, &self.corner, false);
            (self.run, self.best) = (Run::new(domain, outputs, powers), None);
        }
        let has_retry = std::mem::take(&mut self.has_retry);
        for (k, row) in outputs.rows(values).enumerate() {
            if has_retry && k + 1 == batch.len() {
                if !self.retries.conclude(row) {
                    continue;
                }
                self.run.forget_failures();
            }
            if !self.retries.note(&batch[k], row) {
                continue;
            }
            // The run starts in the coordinates that found the best point of its design.
            if self.add(outputs, &batch[k], row)
                && self.run.last_step.is_none()
                && let Some(designed) = self.designed.get(k)
            {
                self.run.powers = Powers::new(domain, &self.corner, designed.is_logarithmic);
            }
        }
        self.ending = match (self.run.last_step, &self.best) {
            // A design after a step means that the neighbours' values are all alike.
            (Some(_), _) if !self.designed.is_empty() => Some(Ending::Converged),
            _ if self.run.is_averaging() => None,
            (Some(step), Some(best)) => {
                let violation = outputs.score(&best.values).violation;
                self.progress.after(step, batch.len(), self.run.best().1, violation)
            }
            _ => (self.designs > MOST_DESIGNS).then_some(Ending::Dropped),
        };
        Status::after_iteration(self.ending.is_some())
    }

    /// Under noise it is the best guess, with the value of its one draw.
    fn best(&self) -> Option<Candidate> {
        let samples = &self.run.samples;
        let candidate =
            |i| Candidate { point: samples.points[i].to_vec(), values: samples.row(i).to_vec() };
        self.run.guess().map(candidate).or_else(|| self.best.clone())
    }

    fn population(&self) -> Option<Matrix> {
        self.best.is_some().then(|| self.run.samples.points.clone())
    }
}
