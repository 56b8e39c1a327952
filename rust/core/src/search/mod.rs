//! The one owner of the budget, the best point, failed values, history and stopping.
//!
//! A batch is opened, answered in any order and at any pace, and closed by its last answer. The
//! strategy is always told of whole batches: points that a limit cut off count as failures.

mod record;
mod repeats;
mod stop;

use std::ops::Range;

pub use record::History;
use record::Record;
use repeats::Repeats;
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

/// Points a batch while the rest of a countable space is swept.
const SWEEP_BATCH: u64 = 64;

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
struct Batch {
    /// The number of points to evaluate; zero between batches.
    len: usize,
    /// Whether the strategy's rows are the user's points. If not, those are in `decoded`.
    in_place: bool,
    decoded: Matrix,
    values: Vec<f64>,
    /// Which points have their values. Empty if none has.
    answered: Vec<bool>,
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

impl Batch {
    #[inline(always)]
    fn points<'a>(in_place: bool, decoded: &'a Matrix, strategy: &'a Strategy) -> Rows<'a> {
        if in_place { strategy.batch() } else { decoded.rows() }
    }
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
            batch: Batch {
                len: 0,
                in_place: false,
                decoded: Matrix::empty(dim),
                values: Vec::new(),
                answered: Vec::new(),
            },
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

    /// The next run of points that lack values: their places in the batch, the points, and room
    /// for their values. `None` once the search has ended.
    #[inline]
    pub fn ask(&mut self) -> Option<(Range<usize>, Rows<'_>, &mut [f64])> {
        self.open();
        let (width, batch) = (self.width(), &mut self.batch);
        if batch.len == 0 {
            return None;
        }
        let start = batch.answered.iter().take_while(|&&answered| answered).count();
        let gap = batch.answered[start..].iter().position(|&answered| answered);
        let places = start..gap.map_or(batch.len, |gap| start + gap);
        let points = Batch::points(batch.in_place, &batch.decoded, &self.strategy);
        let values = &mut batch.values[places.start * width..places.end * width];
        Some((places.clone(), points.slice(places), values))
    }

    /// Declares that the values of these places have been written into the room from `ask`.
    #[inline]
    pub fn tell(&mut self, places: Range<usize>) {
        if places.len() == self.batch.len {
            self.batch.answered.clear();
            self.close_whole();
        } else if !places.is_empty() {
            self.batch.answered.resize(self.batch.len, false);
            self.batch.answered[places].fill(true);
            // From the end, since answers mostly come in order.
            if self.batch.answered.iter().rev().all(|&answered| answered) {
                self.close();
            }
        }
    }

    /// Every point of the present batch that lacks values, with its place.
    pub fn unanswered(&mut self) -> impl Iterator<Item = (usize, &[f64])> {
        self.open();
        let (search, points) = (&*self, self.points());
        let places = (0..self.batch.len).filter(|&place| !search.is_answered(place));
        places.map(move |place| (place, points.row(place)))
    }

    /// Takes a row of values for each of any places that lack them, or refuses them all.
    pub fn answer(&mut self, places: &[usize], values: &[f64]) -> Result<()> {
        let width = self.width();
        ensure!(
            values.len() == places.len() * width,
            "expected {width} values for each of {} points, but got {} in all",
            places.len(),
            values.len()
        );
        let mut sorted = places.to_vec();
        sorted.sort_unstable();
        ensure!(
            sorted.is_sorted_by(|a, b| a < b)
                && places.iter().all(|&place| place < self.batch.len && !self.is_answered(place)),
            "values were told for points that were not asked, or told twice"
        );
        for (&place, row) in places.iter().zip(values.chunks_exact(width)) {
            self.batch.values[place * width..][..width].copy_from_slice(row);
            self.tell(place..place + 1);
        }
        Ok(())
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
        self.strategy.population(&self.setting.space).rows().iter().flatten().copied().collect()
    }

    fn is_answered(&self, place: usize) -> bool {
        self.batch.answered.get(place) == Some(&true)
    }

    fn points(&self) -> Rows<'_> {
        Batch::points(self.batch.in_place, &self.batch.decoded, &self.strategy)
    }

    fn provisional_record(&self) -> (std::borrow::Cow<'_, Record>, u64) {
        let (mut record, mut nfev) = (std::borrow::Cow::Borrowed(&self.record), self.budget().nfev);
        for place in (0..self.batch.answered.len()).filter(|&place| self.is_answered(place)) {
            let mut values = self.batch.values[place * self.width()..][..self.width()].to_vec();
            let point = self.points().slice(place..place + 1);
            record.to_mut().absorb(point, &mut values, nfev, &self.setting.constraints);
            nfev += 1;
        }
        (record, nfev)
    }

    /// Makes sure that a batch is open, unless the search has ended.
    #[inline]
    fn open(&mut self) {
        while self.batch.len == 0 && self.stop.is_none() {
            let allowance = self.budget().allowance();
            let proposed = self.propose();
            self.batch.len = match &mut self.repeats {
                None => allowance.min(proposed as u64) as usize,
                Some(repeats) => {
                    if repeats.is_full() && self.sweep.is_none() {
                        repeats.forget();
                    }
                    repeats.sift(&mut self.batch.decoded, allowance);
                    self.batch.decoded.len()
                }
            };
            self.batch.values.resize(self.batch.len * self.width(), 0.0);
            if self.batch.len == 0 {
                self.conclude();
            }
        }
    }

    /// Has the next points proposed, in the user's coordinates, and counts them.
    #[inline]
    fn propose(&mut self) -> usize {
        let (space, batch) = (&self.setting.space, &mut self.batch);
        if let (Some(next), Some(count)) =
            (&mut self.sweep, self.repeats.as_ref().and_then(|_| space.point_count()))
        {
            let allowance = self.setting.budget.allowance();
            batch.decoded.resize(SWEEP_BATCH.min(count - *next).min(allowance) as usize);
            for row in 0..batch.decoded.len() {
                space.nth_point(*next, &mut batch.decoded[row]);
                *next += 1;
            }
            return batch.decoded.len();
        }
        self.strategy.ask(&self.setting);
        let (domain, points) = (self.strategy.domain(), self.strategy.batch());
        batch.in_place = domain.is_natural;
        if !batch.in_place {
            domain.decode(space, points, &mut batch.decoded);
            // A start point is evaluated as given, not as it comes back from other coordinates.
            for start in 0..self.starts.len() {
                batch.decoded[start].copy_from_slice(&self.starts[start]);
            }
        }
        self.starts.resize(0);
        points.len()
    }

    #[inline]
    fn close_whole(&mut self) {
        let Self { batch, setting, strategy, .. } = self;
        let points = Batch::points(batch.in_place, &batch.decoded, strategy);
        self.record.absorb(points, &mut batch.values, setting.budget.nfev, &setting.constraints);
        setting.budget.nfev += batch.len as u64;
        self.conclude();
    }

    /// Closes a batch that was answered in pieces, perhaps not all of them.
    fn close(&mut self) {
        let answered = std::mem::take(&mut self.batch.answered);
        if answered.len() == self.batch.len && !answered.contains(&false) {
            return self.close_whole();
        }
        let Self { batch, setting, strategy, .. } = self;
        let points = Batch::points(batch.in_place, &batch.decoded, strategy);
        for (place, row) in batch.values.chunks_exact_mut(setting.constraints.width()).enumerate() {
            if answered.get(place) == Some(&true) {
                let point = points.slice(place..place + 1);
                self.record.absorb(point, row, setting.budget.nfev, &setting.constraints);
                setting.budget.nfev += 1;
            } else {
                row.fill(f64::INFINITY);
            }
        }
        self.conclude();
        if let Some(repeats) = &mut self.repeats {
            // The points that were cut off were never evaluated.
            repeats.forget();
            self.sweep = self.sweep.map(|_| 0);
            self.stop = self.reason_to_stop();
        }
    }

    /// Tells the strategy of the batch, and decides whether to go on.
    #[inline]
    fn conclude(&mut self) {
        let (width, values) = (self.setting.constraints.width(), &mut self.batch.values);
        let whole = self.batch.len;
        self.batch.len = 0;
        if let Some(repeats) = &mut self.repeats {
            repeats.restore(values, width);
        }
        let ended_iteration = self.sweep.is_some() || {
            let proposed = self.strategy.batch().len();
            let trimmed = whole < proposed && values.len() < proposed * width;
            if trimmed {
                values.resize(proposed * width, f64::INFINITY);
            }
            self.strategy.tell(values, &self.setting, self.record.feasible_cost()) && !trimmed
        };
        self.setting.budget.nit += u64::from(ended_iteration);
        self.stop = self.reason_to_stop();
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
            && count.is_some_and(|count| count - repeats.len() <= budget.allowance());
        if self.sweep.is_some() || (affordable && converged.or(dry).is_some()) {
            self.sweep.get_or_insert(0);
            return None;
        }
        converged.or(dry)
    }
}
