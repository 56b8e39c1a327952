//! The one owner of the budget, the archive and stopping. It runs the portfolio's tasks.

mod batch;
mod sample;

use std::borrow::Cow;

pub use batch::Asked;
use batch::Batch;
use sample::Sample;
use serde::{Deserialize, Serialize};

use crate::archive::{Archive, Best, History, Improvement};
use crate::budget::{Budget, Limits};
use crate::error::{Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::Random;
use crate::options::{Method, Options};
use crate::portfolio::{Portfolio, Situation};
use crate::problem::{Goal, Outputs, Problem, Sense, Space};
use crate::solvers::surrogate;
use crate::solvers::swarm::population_size;
use crate::solvers::{AnySolver, Task};
use crate::stop::{self, Stop};

/// Everything that defines a search.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    pub integrality: Option<&'a [bool]>,
    pub starts: Option<Rows<'a>>,
    pub seed: u64,
    pub limits: Limits,
    pub options: &'a Options,
}

/// The result so far.
pub struct Outcome {
    pub x: Vec<f64>,
    /// `[f, c...]` at `x`.
    pub values: Vec<f64>,
    pub max_violation: f64,
    pub nfev: u64,
    pub success: bool,
    pub message: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    problem: Problem,
    options: Options,
    seed: u64,
    budget: Budget,
    archive: Archive,
    portfolio: Portfolio,
    /// `None` once the portfolio has no more.
    task: Option<Task>,
    batch: Batch,
    stop: Option<Stop>,
    one_point_batches: bool,
    /// Kept only for a checkpoint.
    #[serde(skip)]
    pub sample: Option<Box<Sample>>,
}

impl Search {
    pub fn new(request: Request<'_>) -> Result<Self> {
        let (space, options) =
            (Space::new(request.lower, request.upper, request.integrality)?, request.options);
        let dim = space.dim();
        options.check(dim, request.starts.map_or(0, |starts| starts.len()))?;
        if options.method == Method::Surrogate {
            surrogate::check_dim(space.free_dim())?;
        }
        let mut starts = Matrix::empty(dim);
        for point in request.starts.into_iter().flat_map(Rows::iter) {
            space.check_start(point)?;
            starts.push(point);
        }
        let mut outputs =
            Outputs::new(options.maximize == Some(true), options.equality_tol.unwrap_or(1e-8));
        outputs.goal = options.loss.map_or(Goal::Scalar, Goal::Residuals);
        let problem = Problem { space, outputs };
        let archive = Archive::new(&problem);
        let mut search = Self {
            problem,
            options: options.clone(),
            seed: request.seed,
            budget: Budget { limits: request.limits.resolved(dim)?, nfev: 0, nit: 0, seconds: 0.0 },
            batch: Batch::new(dim, &archive),
            archive,
            one_point_batches: options.is_immediate()
                || population_size(options, dim, 0.0).max(starts.len()) == 1,
            portfolio: Portfolio::new(starts, Random::new(request.seed)),
            task: None,
            stop: None,
            sample: None,
        };
        search.replace_task();
        Ok(search)
    }

    /// Declares the constraints that follow f in each row of values.
    pub fn declare(&mut self, senses: Vec<Sense>) -> Result<()> {
        if senses != self.problem.outputs.senses {
            ensure!(
                self.budget.nfev == 0 && self.batch.answered.is_empty(),
                "the constraints have changed since the search began"
            );
            self.problem.outputs.senses = senses;
            self.batch.values.resize(self.batch.len * self.width(), 0.0);
        }
        Ok(())
    }

    /// Replaces the stopping rules. An ended search goes on if they allow it.
    pub fn set_limits(&mut self, limits: Limits) -> Result<()> {
        self.budget.limits = limits.resolved(self.dim())?;
        if self.batch.len == 0 {
            self.decide();
        } else if self.batch.len as u64 > self.budget.allowance() {
            self.close();
        } else {
            self.stop = Stop::by_rule(&self.archive.best, &self.budget);
        }
        Ok(())
    }

    /// Has a new search go on from a stored result, whose `values` are `[f, c...]` at `x`.
    pub fn inherit(
        &mut self,
        x: &[f64],
        values: &[f64],
        (nfev, nit, seconds): (u64, u64, f64),
        history: Vec<Improvement>,
    ) -> Result<()> {
        ensure!(
            x.len() == self.dim() && values.len() == self.width(),
            "the stored result has other variables or constraints"
        );
        self.problem.space.check_start(x)?;
        let (best, point) = (&mut self.archive.best, Rows::single(x));
        self.budget.nfev = history.last().map_or(0, |last| last.nfev.min(nfev).saturating_sub(1));
        best.absorb(point, &mut values.to_vec(), &self.problem.outputs, &mut self.budget);
        best.history.entries = history;
        self.budget = Budget { nfev: nfev.max(best.found_at), nit, seconds, ..self.budget };
        let mut starts = Matrix::empty(x.len());
        starts.push(x);
        // Another stream, or the first points would be those that were evaluated before.
        let seed = Random::new(self.seed).word().to_bits() ^ nfev;
        (self.portfolio, self.task) = (Portfolio::new(starts, Random::new(seed)), None);
        self.replace_task();
        self.decide();
        Ok(())
    }

    pub fn dim(&self) -> usize {
        self.problem.space.dim()
    }

    /// The number of values at each point.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.problem.outputs.width()
    }

    pub fn senses(&self) -> &[Sense] {
        &self.problem.outputs.senses
    }

    #[inline(always)]
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn has_one_point_batches(&self) -> bool {
        self.one_point_batches
    }

    /// Whether the search has ended. If not, the next batch has at least one point.
    pub fn is_done(&mut self) -> bool {
        if self.archive.repeats.is_some() {
            self.open();
        }
        self.stop.is_some()
    }

    /// Notes the time spent. Past `max_time` the search ends with the values that it has.
    pub fn set_seconds(&mut self, seconds: f64) {
        self.budget.seconds = seconds;
        let has_values = self.budget.nfev > 0 || !self.batch.answered.is_empty();
        if has_values && self.budget.limits.max_time.is_some_and(|most| seconds >= most) {
            self.halt(Stop::MaxTime);
        }
    }

    /// Ends the search with the values that it has. An open batch stays so, for a later call.
    pub fn halt(&mut self, reason: Stop) {
        self.stop.get_or_insert(reason);
    }

    /// The result so far. Values of an open batch count.
    pub fn outcome(&self) -> Outcome {
        let (best, nfev) = self.provisional_best();
        let (success, message) = stop::verdict(self.stop, &best, &self.budget);
        let max_violation = self.problem.outputs.violations(&best.values).fold(0.0, f64::max);
        let (x, values) = (best.x.clone(), best.values.clone());
        Outcome { x, values, max_violation, nfev, success, message }
    }

    /// Reads the history so far. Values of an open batch count.
    pub fn with_history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.provisional_best().0.history)
    }

    /// The members of the latest population, one after the other.
    pub fn population(&self) -> Vec<f64> {
        match self.portfolio.population(self.task.as_ref(), &self.problem.space) {
            Some(members) => members.rows().iter().collect::<Vec<_>>().concat(),
            None => self.archive.best.x.clone(),
        }
    }

    fn provisional_best(&self) -> (Cow<'_, Best>, u64) {
        let (mut best, mut budget) = (Cow::Borrowed(&self.archive.best), self.budget.clone());
        for place in (0..self.batch.answered.len()).filter(|&place| self.is_answered(place)) {
            let mut values = self.batch.values[place * self.width()..][..self.width()].to_vec();
            let point = self.points().slice(place..place + 1);
            best.to_mut().absorb(point, &mut values, &self.problem.outputs, &mut budget);
        }
        (best, budget.nfev)
    }

    /// Between two batches: stops the search, or makes sure that it has a task.
    #[inline(always)]
    fn decide(&mut self) {
        self.stop = Stop::by_rule(&self.archive.best, &self.budget);
        if self.stop.is_some() {
            return;
        }
        let mut needs_task = self.task.as_ref().is_none_or(|task| task.is_done);
        if let Some(repeats) = &self.archive.repeats {
            if self.problem.space.point_count() == Some(repeats.len()) {
                self.stop = Some(Stop::AllPoints);
                return;
            }
            let sweeps = matches!(self.task, Some(Task { solver: AnySolver::Sweep(_), .. }));
            needs_task |= !sweeps && repeats.have_run_dry(&self.budget);
        }
        if needs_task {
            self.replace_task();
        }
    }

    #[cold]
    fn replace_task(&mut self) {
        let Self { problem: Problem { space, outputs }, options, budget, archive, .. } = self;
        let situation = Situation { space, outputs, options, budget, archive };
        match self.portfolio.next(self.task.take(), situation) {
            Ok(task) => self.task = Some(task),
            Err(stop) => self.stop = Some(stop),
        }
    }
}
