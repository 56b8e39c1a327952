//! The one owner of the budget, the best point, failed values, history and stopping.

mod batch;
mod record;
mod repeats;
mod stop;

use std::borrow::Cow;

use batch::Batch;
pub use record::History;
use record::Record;
use repeats::{MAX_POINTS, Repeats};
use serde::{Deserialize, Serialize};
pub use stop::Stop;

use crate::budget::{Budget, Limits};
use crate::constraints::Constraints;
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, Rows};
use crate::options::Options;
use crate::random::Random;
use crate::space::Space;
use crate::strategy::{Setting, Strategy};

/// Everything that defines a search.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    pub integrality: Option<&'a [bool]>,
    pub starts: Option<Rows<'a>>,
    pub maximize: bool,
    pub equality_tol: f64,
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
    setting: Setting,
    strategy: Strategy,
    /// The user's start points, until they are asked.
    starts: Matrix,
    batch: Batch,
    record: Record,
    repeats: Option<Repeats>,
    /// The next point of a countable space, once the strategy finds nothing new in it.
    sweep: Option<u64>,
    stop: Option<Stop>,
}

impl Search {
    pub fn new(request: Request<'_>) -> Result<Self> {
        let space = Space::new(request.lower, request.upper, request.integrality)?;
        let (dim, tolerance) = (space.dim(), request.equality_tol);
        ensure!(
            tolerance >= 0.0 && tolerance.is_finite(),
            "equality_tol must be finite and not negative, not {tolerance}"
        );
        request.options.check(dim, request.starts.map_or(0, |starts| starts.len()))?;
        let mut starts = Matrix::empty(dim);
        for point in request.starts.into_iter().flat_map(Rows::iter) {
            space.check_start(point)?;
            starts.push(point);
        }
        let all_fixed = space.free_dim() == 0;
        let repeats = (all_fixed || space.has_integers()).then(Repeats::default);
        let setting = Setting {
            space,
            options: request.options.clone(),
            constraints: Constraints { equalities: Vec::new(), tolerance },
            budget: Budget { limits: request.limits.resolved(dim)?, nfev: 0, nit: 0, seconds: 0.0 },
        };
        Ok(Self {
            strategy: Strategy::new(&setting, starts.rows(), Random::new(request.seed)),
            setting,
            starts,
            batch: Batch::new(dim),
            record: Record::new(dim, request.maximize),
            repeats,
            sweep: all_fixed.then_some(0),
            stop: None,
        })
    }

    /// Declares the constraints that follow f in each row of values: `true` for an equality.
    pub fn constrain(&mut self, equalities: Vec<bool>) -> Result<()> {
        if equalities != self.setting.constraints.equalities {
            ensure!(
                self.budget().nfev == 0 && self.batch.answered.is_empty(),
                "the constraints have changed since the search began"
            );
            self.setting.constraints.equalities = equalities;
            self.batch.values.resize(self.batch.len * self.width(), 0.0);
        }
        Ok(())
    }

    /// Replaces the stopping rules. An ended search goes on if they allow it.
    pub fn set_limits(&mut self, limits: Limits) -> Result<()> {
        self.setting.budget.limits = limits.resolved(self.dim())?;
        if self.batch.len == 0 {
            self.stop = self.reason_to_stop();
        } else if self.batch.len as u64 > self.budget().allowance() {
            self.close();
        }
        Ok(())
    }

    /// Has a new search go on from a stored result, whose `values` are `[f, c...]` at `x`.
    pub fn inherit(
        &mut self,
        x: &[f64],
        values: &[f64],
        (nfev, nit, seconds): (u64, u64, f64),
        history: Vec<(u64, f64)>,
    ) -> Result<()> {
        ensure!(
            x.len() == self.dim() && values.len() == self.width(),
            "the stored result has other variables or constraints"
        );
        let found_at = history.last().map_or(0, |&(found_at, _)| found_at.min(nfev));
        let (point, constraints) = (Rows::packed(x, x.len()), &self.setting.constraints);
        self.record.absorb(point, &mut values.to_vec(), found_at.saturating_sub(1), constraints);
        self.record.history.entries = history;
        let nfev = nfev.max(self.record.found_at);
        self.setting.budget = Budget { nfev, nit, seconds, ..self.setting.budget };
        self.strategy.begin_again(&self.setting, self.starts.rows());
        self.stop = self.reason_to_stop();
        Ok(())
    }

    pub fn dim(&self) -> usize {
        self.setting.space.dim()
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.setting.constraints.width()
    }

    pub fn equalities(&self) -> &[bool] {
        &self.setting.constraints.equalities
    }

    #[inline(always)]
    pub fn budget(&self) -> &Budget {
        &self.setting.budget
    }

    pub fn has_one_point_batches(&self) -> bool {
        self.strategy.has_one_point_batches()
    }

    /// Whether the search has ended. If not, the next batch has at least one point.
    pub fn is_done(&mut self) -> bool {
        if self.repeats.is_some() {
            self.open();
        }
        self.stop.is_some()
    }

    /// Notes the time spent. Past `max_time` the search ends with the values that it has.
    pub fn set_seconds(&mut self, seconds: f64) {
        self.setting.budget.seconds = seconds;
        let has_values = self.budget().nfev > 0 || !self.batch.answered.is_empty();
        if has_values && self.budget().limits.max_time.is_some_and(|most| seconds >= most) {
            self.halt(Stop::MaxTime);
        }
    }

    /// Ends the search with the values that it has.
    pub fn halt(&mut self, reason: Stop) {
        if self.batch.len > 0 {
            self.close();
        }
        self.stop.get_or_insert(reason);
    }

    /// The result so far. Values of an open batch count.
    pub fn outcome(&self) -> Outcome {
        let (record, nfev) = self.provisional_record();
        let (success, message) = stop::verdict(self.stop, &record, self.budget());
        let violations = self.setting.constraints.violations(&record.values);
        let max_violation = violations.fold(0.0, f64::max);
        let (x, values) = (record.x.clone(), record.values.clone());
        Outcome { x, values, max_violation, nfev, success, message }
    }

    /// Reads the history so far. Values of an open batch count.
    pub fn with_history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.provisional_record().0.history)
    }

    /// The members of the latest run, one a row.
    pub fn population(&self) -> Vec<f64> {
        self.strategy.population(&self.setting.space)
    }

    fn provisional_record(&self) -> (Cow<'_, Record>, u64) {
        let (mut record, mut nfev) = (Cow::Borrowed(&self.record), self.budget().nfev);
        for place in (0..self.batch.answered.len()).filter(|&place| self.is_answered(place)) {
            let mut values = self.batch.values[place * self.width()..][..self.width()].to_vec();
            let point = self.points().slice(place..place + 1);
            record.to_mut().absorb(point, &mut values, nfev, &self.setting.constraints);
            nfev += 1;
        }
        (record, nfev)
    }

    #[inline]
    fn reason_to_stop(&mut self) -> Option<Stop> {
        let budget = &self.setting.budget;
        if let Some(stop) = Stop::by_rule(&self.record, budget) {
            return Some(stop);
        }
        let converged = self.strategy.is_done().then_some(Stop::Converged);
        let Some(repeats) = &self.repeats else { return converged };
        let count = self.setting.space.point_count();
        if count.is_some_and(|count| repeats.len() == count || self.sweep == Some(count)) {
            return Some(Stop::AllPoints);
        }
        let dry = repeats.have_run_dry(budget.limits.max_evals).then_some(Stop::NoNewPoints);
        // What the strategy cannot find is swept up, if the budget covers it.
        let affordable = budget.limits.max_evals.is_some()
            && count.is_some_and(|count| {
                count <= MAX_POINTS as u64 && count - repeats.len() <= budget.allowance()
            });
        if self.sweep.is_some() || (affordable && converged.or(dry).is_some()) {
            self.sweep.get_or_insert(0);
            return None;
        }
        converged.or(dry)
    }
}
