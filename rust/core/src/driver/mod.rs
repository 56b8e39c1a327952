//! The one owner of the budget, the archive and stopping. It runs the portfolio's tasks.

mod asking;
mod batch;
mod direct;
mod log;
mod memory;
mod rounds;
mod sample;
mod stand_ins;
mod steering;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use asking::Asked;
use batch::Batch;
use log::Log;
use rounds::Rounds;
use sample::Sample;
use serde::{Deserialize, Serialize};

use crate::archive::{Archive, Best, History, Improvement, Minimum};
use crate::budget::{Budget, Limits};
use crate::error::{Error, Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::Streams;
use crate::options::{Method, Options};
use crate::portfolio::{Portfolio, Region, Situation};
use crate::problem::{Goal, Outputs, Problem, Sense, Space};
use crate::solvers::surrogate;
use crate::solvers::swarm::population_size;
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
    /// The user's. Those of the budget may keep something back.
    limits: Limits,
    budget: Budget,
    streams: Streams,
    archive: Archive,
    portfolio: Portfolio,
    /// That of the one task, unless there are several in `rounds`.
    batch: Batch,
    rounds: Option<Box<Rounds>>,
    /// Whether the task was planned for fewer outputs than there are.
    is_outdated: bool,
    /// Whether a noisy search has met a stopping rule, and is measuring its best point.
    is_closing: bool,
    stop: Option<Stop>,
    one_point_batches: bool,
    log: Option<Log>,
    /// Kept only for a checkpoint.
    #[serde(skip)]
    pub sample: Option<Box<Sample>>,
}

impl Search {
    pub fn new(request: Request<'_>) -> Result<Self> {
        let (space, options) =
            (Space::new(request.lower, request.upper, request.integrality)?, request.options);
        let given = read_starts(&space, request)?;
        let limits = request.limits.resolved(space.dim())?;
        let mut outputs = Outputs::new(options.maximize == Some(true), options.equality_tol);
        outputs.goal = options.loss.map_or(Goal::Scalar, Goal::Residuals);
        let problem = Problem { space, outputs };
        let (mut archive, mut streams) = (Archive::new(&problem), Streams::new(request.seed));
        let (budget, batch) = (Budget { limits, ..Budget::default() }, Batch::new(&problem));
        memory::check((problem.space.dim(), 1), options, &budget, given.len())?;
        let one_point_batches = options.is_immediate()
            || population_size(options, problem.space.dim(), 0.0).max(given.len()) == 1;
        let situation = &mut Situation {
            space: &problem.space,
            outputs: &problem.outputs,
            options,
            budget: &budget,
            archive: &mut archive,
            streams: &mut streams,
            repeats: None,
            width: options.width(),
            findings: Vec::new(),
        };
        let mut search = Self {
            portfolio: Portfolio::new(given, situation),
            problem,
            options: options.clone(),
            limits,
            budget,
            streams,
            archive,
            batch,
            rounds: None,
            is_outdated: false,
            is_closing: false,
            stop: None,
            one_point_batches,
            log: (options.keep_evaluations == Some(true)).then(Log::default),
            sample: None,
        };
        search.decide();
        Ok(search)
    }

    /// Declares the constraints that follow f in each row of values. Until a point has passed the
    /// guards, more may be declared after them.
    pub fn declare(&mut self, senses: Vec<Sense>) -> Result<()> {
        let outputs = &mut self.problem.outputs;
        if senses != outputs.senses {
            let old = outputs.width();
            let has_values = self.batch.answers(old).any(|(_, row)| !outputs.is_screened(row));
            ensure!(
                self.budget.nfev == 0 && !has_values && senses.starts_with(&outputs.senses),
                "the constraints have changed since the search began"
            );
            let shape = (self.problem.space.dim(), 1 + senses.len());
            memory::check(shape, &self.options, &self.budget, 0)?;
            outputs.declare(senses);
            self.batch.widen(old, outputs.width());
            self.archive.best.rescore(outputs);
            self.is_outdated = self.budget.screened > 0;
        }
        Ok(())
    }

    /// Replaces the stopping rules. An ended search goes on if they allow it.
    pub fn set_limits(&mut self, limits: Limits) -> Result<()> {
        self.limits = limits.resolved(self.dim())?;
        self.apply_limits();
        if self.rounds.is_some() {
            self.advance_rounds();
        } else if self.batch.len == 0 {
            self.decide();
        } else if self.batch.len as u64 > self.budget.allowance() {
            self.cut_short();
        } else {
            let is_noisy = self.archive.noise.is_some();
            self.stop = Stop::by_rule(&self.archive.best, &self.budget).filter(|_| !is_noisy);
            self.set_seconds(self.budget.seconds);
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
        // Other streams, or the first points would be those that were evaluated before.
        self.streams = Streams::new(self.streams.bits() ^ nfev);
        self.begin_again();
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

    pub fn batch_size(&self) -> Option<u64> {
        self.options.batch_size
    }

    /// The standard deviation of one evaluation at the best point.
    pub fn noise(&self) -> f64 {
        self.archive.noise.map_or(0.0, |noise| noise.deviation)
    }

    /// Whether the search has ended. If not, at least one point is ready.
    pub fn is_done(&mut self) -> bool {
        if self.batch.repeats.is_some() {
            self.open();
        }
        self.stop.is_some()
    }

    /// Notes the time spent. Past `max_time` the search ends with the values that it has.
    pub fn set_seconds(&mut self, seconds: f64) {
        self.budget.seconds = seconds;
        for lane in self.rounds.iter_mut().flat_map(|rounds| &mut rounds.lanes) {
            lane.budget.seconds = seconds;
        }
        let has_values = self.budget.nfev + self.budget.screened > 0 || self.batch.has_answers();
        if has_values && self.limits.max_time.is_some_and(|most| seconds >= most) {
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
        let (success, message) = stop::verdict(self.stop, &best, &self.budget, &self.problem.space);
        let max_violation = self.problem.outputs.max_violation(&best.values);
        let (x, values) = (best.x.clone(), best.values.clone());
        Outcome { x, values, max_violation, nfev, success, message }
    }

    /// The distinct minima with the user's sign, best first, and the number of starts.
    pub fn minima(&self) -> (Vec<Minimum<'_>>, u64) {
        let (best, Problem { space, .. }) = (self.provisional_best().0, &self.problem);
        if !best.score.is_feasible() {
            return (Vec::new(), self.archive.minima.starts);
        }
        let region = Region::new(space, self.archive.guess.as_deref(), Some(&best.x));
        let mut minima = self.archive.minima.led_by(
            &best.x,
            best.score.cost,
            self.noise(),
            &region.window(space, 1.0),
        );
        minima.iter_mut().for_each(|minimum| minimum.cost *= best.sign);
        let reached = minima.iter().map(|minimum| minimum.count).sum();
        (minima, self.archive.minima.starts.max(reached))
    }

    /// Reads the history so far. Values of an open batch count.
    pub fn with_history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.provisional_best().0.history)
    }

    /// The members of the latest population, one after the other.
    pub fn population(&self) -> Vec<f64> {
        let members = self.portfolio.population(self.batch.task.as_ref(), &self.problem.space);
        match members.as_ref().map(Matrix::rows) {
            Some(members) => members.iter().collect::<Vec<_>>().concat(),
            None => self.archive.best.x.clone(),
        }
    }

    /// The points evaluated and their values, if they are kept. With `start` it is those from that
    /// one on, less any of an open batch, so that a later call only adds to them.
    pub fn evaluations(&self, start: Option<usize>) -> Option<(Vec<f64>, Vec<f64>)> {
        let (Log { points, values }, first) = (self.log.as_ref()?, start.unwrap_or(0));
        let mut log = Log {
            points: points.get(first * self.dim()..)?.to_vec(),
            values: values[first..].to_vec(),
        };
        for (point, row) in self.open_answers().filter(|_| start.is_none()) {
            log.keep(Rows::single(point), row, &self.problem.outputs);
        }
        Some((log.points, log.values))
    }

    /// Takes over the evaluations that a stored run has kept, if this one keeps any.
    pub fn inherit_evaluations(&mut self, points: Vec<f64>, values: Vec<f64>) {
        if let Some(log) = &mut self.log {
            *log = Log { points, values };
        }
    }

    /// The points that have their values, which count although the archive has not taken them.
    fn open_answers(&self) -> impl Iterator<Item = (&[f64], &[f64])> {
        let ahead = self.rounds.iter().flat_map(|it| it.answers(self.width()));
        self.batch.answers(self.width()).chain(ahead)
    }

    fn provisional_best(&self) -> (Cow<'_, Best>, u64) {
        let (mut best, mut budget) = (Cow::Borrowed(&self.archive.best), self.budget.clone());
        for (point, row) in self.open_answers() {
            best.to_mut().absorb(
                Rows::single(point),
                &mut row.to_vec(),
                &self.problem.outputs,
                &mut budget,
            );
        }
        (best, budget.nfev)
    }
}

/// The user's start points, once they and the options have been checked against the space.
fn read_starts(space: &Space, Request { options, starts, .. }: Request<'_>) -> Result<Matrix> {
    options.check(space.dim(), starts.map_or(0, |starts| starts.len()))?;
    if options.method == Method::Surrogate {
        surrogate::check_dim(space.free_dim())?;
    }
    let mut given = Matrix::empty(space.dim());
    for point in starts.into_iter().flat_map(Rows::iter) {
        space.check_start(point)?;
        // Adding zero turns an integer's -0 into 0, so that it is not taken for another point.
        let values = given.push(point).iter_mut().zip(&space.variables);
        values.filter(|(_, variable)| variable.integer).for_each(|(x, _)| *x += 0.0);
    }
    match space.first_unbounded() {
        Some(index) if given.len() == 0 => Err(Error(format!(
            "variable {index} lacks a finite bound, so its scale is unknown: give bounds, or a guess as x0"
        ))),
        Some(index) if !options.is_adaptive() => Err(Error(format!(
            "variable {index} lacks a finite bound, which variant=\"classic\" needs"
        ))),
        _ => Ok(given),
    }
}
