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
mod run;
mod samples;
mod smoothing;
mod trust_region;

use serde::{Deserialize, Serialize};

use self::design::{DesignPoint, design};
use self::powers::Powers;
use self::progress::Progress;
use self::run::Run;
use super::{Context, Solver, Status};
use crate::error::{Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Candidate, Domain, Outputs};

/// With more, a step takes too long, and the neighbours are too few to show any curvature.
const MAX_VARIABLES: usize = 100;

/// A run ends if this many designs show no two values that differ.
const MOST_DESIGNS: usize = 10;

pub fn check_dim(dim: usize) -> Result<()> {
    ensure!(
        dim <= MAX_VARIABLES,
        "method=\"surrogate\" takes at most {MAX_VARIABLES} free variables, not {dim}; leave method out"
    );
    Ok(())
}

/// One run, in a domain that is a cube. It asks `Context::width` points at a time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surrogate {
    run: Run,
    progress: Progress,
    /// The design points yet to be evaluated, the next last.
    queue: Vec<DesignPoint>,
    /// How many of them the next batch must hold.
    starts: usize,
    designs: usize,
    batch: Matrix,
    /// The design points of the batch, unless it is a step.
    designed: Vec<DesignPoint>,
    best: Option<Candidate>,
}

impl Surrogate {
    /// The run ends early if it is too slow to reach `cost_to_beat`.
    pub fn new(domain: &Domain, outputs: &Outputs, cost_to_beat: f64) -> Self {
        debug_assert!(domain.dim <= MAX_VARIABLES);
        Self {
            run: Run::new(domain, outputs),
            progress: Progress::new(domain, cost_to_beat),
            queue: Vec::new(),
            starts: 0,
            designs: 0,
            batch: Matrix::empty(domain.dim),
            designed: Vec::new(),
            best: None,
        }
    }

    /// For an objective that gives unequal values at equal points.
    #[expect(dead_code, reason = "no policy measures noise yet")]
    pub fn expect_noise(&mut self) {
        self.run.smoothing.get_or_insert_default();
    }

    /// Puts these points at the head of the first batch.
    #[expect(dead_code)]
    pub fn starting_at(mut self, starts: &Matrix) -> Self {
        let points = (0..starts.len()).rev().map(|k| starts[k].to_vec());
        self.queue = points.map(|point| DesignPoint { point, is_logarithmic: false }).collect();
        Self { starts: starts.len(), ..self }
    }

    /// Takes an evaluated point. Returns whether it is the best so far.
    pub fn add(&mut self, outputs: &Outputs, point: &[f64], row: &[f64]) -> bool {
        self.run.add(point, row);
        let is_best =
            self.best.as_ref().is_none_or(|best| outputs.score(row) < outputs.score(&best.values));
        if is_best {
            self.best = Some(Candidate { point: point.to_vec(), values: row.to_vec() });
        }
        is_best
    }
}

impl Solver for Surrogate {
    fn ask(&mut self, context: &mut Context<'_>) {
        let (domain, width) = (context.domain, context.width);
        let is_first = self.designs == 0;
        let is_ready = !is_first && self.queue.is_empty();
        self.designed.clear();
        self.batch.resize(0);
        if is_ready && self.run.step(domain, context.random, width, &mut self.batch) {
            return;
        }
        if is_first || is_ready {
            self.designs += 1;
            self.queue.splice(0..0, design(domain, self.starts, width, context.random));
        }
        let count = std::mem::take(&mut self.starts).max(1).next_multiple_of(width);
        self.designed = self.queue.drain(self.queue.len().saturating_sub(count)..).rev().collect();
        self.designed.iter().for_each(|designed| _ = self.batch.push(&designed.point));
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let (outputs, batch) = (context.outputs, self.batch.clone());
        for (k, row) in outputs.rows(values).enumerate() {
            // The run starts in the coordinates that found the best point of its design.
            if self.add(outputs, &batch[k], row) && self.run.last_step.is_none() {
                self.run.powers = Powers::new(context.domain, self.designed[k].is_logarithmic);
            }
        }
        let (Some(step), Some(best)) = (self.run.last_step, &self.best) else {
            return Status::after_iteration(self.designs > MOST_DESIGNS);
        };
        if self.run.is_averaging() {
            return Status::Iteration;
        }
        let (merit, violation) = (self.run.best().1, outputs.score(&best.values).violation);
        // A design after a step means that the neighbours' values are all alike.
        let is_level = !self.designed.is_empty();
        Status::after_iteration(
            is_level || self.progress.ends_with(step, batch.len(), merit, violation),
        )
    }

    fn best(&self) -> Option<Candidate> {
        let samples = &self.run.samples;
        let guess = self.run.guess().map(|i| Candidate {
            point: samples.points[i].to_vec(),
            values: samples.row(i).to_vec(),
        });
        guess.or_else(|| self.best.clone())
    }

    fn population(&self) -> Option<Matrix> {
        self.best.is_some().then(|| self.run.samples.points.clone())
    }
}
