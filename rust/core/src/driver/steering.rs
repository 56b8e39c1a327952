//! What happens between batches: values go to the archive, the stopping rules are checked, and the
//! portfolio is asked for tasks.

use super::Search;
use super::batch::Batch;
use super::rounds::Rounds;
use crate::budget::Limits;
use crate::numeric::matrix::{Matrix, Rows};
use crate::portfolio::{Order, Portfolio, Situation};
use crate::stop::Stop;

/// The share of `max_time` that is kept back for the close of a noisy search.
const TIME_TO_CLOSE: f64 = 0.05;

/// The situation of a batch's lane. It borrows only those fields that it needs.
macro_rules! situation {
    ($search:ident, $batch:expr, $budget:expr, $width:expr) => {
        &mut Situation {
            space: &$search.problem.space,
            outputs: &$search.problem.outputs,
            options: &$search.options,
            budget: &$budget,
            archive: &mut $search.archive,
            streams: &mut $search.streams,
            repeats: $batch.repeats.as_ref(),
            width: $width,
            findings: Vec::new(),
        }
    };
    ($search:ident) => {
        situation!($search, $search.batch, $search.budget, $search.options.width())
    };
}

impl Search {
    /// Makes sure that a batch is open, unless the search has ended.
    #[inline(always)]
    pub(super) fn open(&mut self) {
        while self.batch.len == 0 && self.stop.is_none() && self.rounds.is_none() {
            self.batch.open(&self.problem, &self.budget, self.budget.allowance());
            if self.batch.len == 0 {
                self.conclude();
            }
        }
    }

    /// Closes a batch of which every point has its values.
    #[inline(always)]
    pub(super) fn close(&mut self) {
        if self.problem.outputs.is_calibrating() {
            self.problem.outputs.calibrate(&self.batch.values);
            self.archive.best.rescore(&self.problem.outputs);
        }
        let rows = self.batch.rows();
        if let Some(sample) = &mut self.sample {
            sample.offer(rows.points, rows.values);
        }
        if let Some(log) = &mut self.log {
            log.keep(rows.points, rows.values, &self.problem.outputs);
        }
        self.archive.best.absorb(rows.points, rows.values, &self.problem.outputs, &mut self.budget);
        self.conclude();
    }

    /// Closes a batch that a lower limit has cut short.
    pub(super) fn cut_short(&mut self) {
        let (outputs, batch) = (&self.problem.outputs, &mut self.batch);
        let awaited: Vec<bool> = (0..batch.len).map(|place| batch.awaits(place)).collect();
        let rows = batch.rows();
        for (place, row) in rows.values.chunks_exact_mut(outputs.width()).enumerate() {
            if awaited[place] {
                row.fill(f64::INFINITY);
            } else {
                let point = rows.points.slice(place..place + 1);
                self.log.iter_mut().for_each(|log| log.keep(point, row, outputs));
                self.archive.best.absorb(point, row, outputs, &mut self.budget);
            }
        }
        batch.tell(&self.problem, &self.budget);
        // The points that were cut off were never evaluated.
        batch.repeats.iter_mut().for_each(|repeats| repeats.forget());
        self.decide();
    }

    #[inline(always)]
    fn conclude(&mut self) {
        if self.is_outdated {
            return self.begin_again();
        }
        self.budget.nit += u64::from(self.batch.tell(&self.problem, &self.budget));
        self.decide();
    }

    /// Plans afresh, from the best point.
    #[cold]
    pub(super) fn begin_again(&mut self) {
        let best = self.archive.best.candidate(&self.problem.outputs).map(|best| best.point);
        let given = Matrix::from_rows(self.dim(), best.or(self.archive.guess.take()).as_deref());
        (self.batch, self.is_outdated) = (Batch::new(&self.problem), false);
        // Its rows may be narrower than they now are.
        self.archive.opening.clear();
        self.portfolio = Portfolio::new(given, situation!(self));
        self.decide();
    }

    /// Between two batches: stops the search, or makes sure that it has a task.
    #[inline(always)]
    pub(super) fn decide(&mut self) {
        self.stop = Stop::by_rule(&self.archive.best, &self.budget);
        if self.stop.is_some()
            || self.batch.needs_task(&self.budget)
            || self.batch.repeats.is_some()
        {
            self.consult();
        }
    }

    #[inline(never)]
    fn consult(&mut self) {
        let mut verdict = None;
        loop {
            if self.is_closing {
                let task = self.batch.task.take();
                self.batch.task = self.portfolio.close(task, situation!(self));
                if self.batch.task.is_some() && self.budget.allowance() > 0 {
                    return self.stop = None;
                }
                self.is_closing = false;
                self.apply_limits();
            }
            self.stop =
                Stop::by_rule(&self.archive.best, &self.budget).or(verdict).or(self.has_seen_all());
            if self.stop.is_some() {
                self.is_closing = self.archive.noise.is_some()
                    && self.portfolio.must_close(self.budget.nfev)
                    && self.budget.nfev < self.limits.max_evals.unwrap_or(u64::MAX);
                if !self.is_closing {
                    return;
                }
                self.apply_limits();
            } else if self.batch.needs_task(&self.budget) {
                let task = self.batch.task.take();
                match self.portfolio.next(task, situation!(self)) {
                    Order::Run(task) => self.batch.task = Some(*task),
                    Order::Stop(stop) => verdict = Some(stop),
                    Order::Split(widths) => return self.split(&widths),
                    Order::Merge => unreachable!("only a lane of several asks to merge"),
                }
                if self.archive.noise.is_some() {
                    self.batch.repeats = None;
                    self.apply_limits();
                }
            } else {
                return;
            }
        }
    }

    /// A noisy point is never seen for good, so the first check of noise must have been made.
    fn has_seen_all(&self) -> Option<Stop> {
        let (repeats, best) = (self.batch.repeats.as_ref()?, &self.archive.best);
        let is_checked = best.margin == 0.0 || best.found_at == 0;
        (is_checked && self.problem.space.point_count() == Some(repeats.settled()))
            .then_some(Stop::AllPoints)
    }

    /// Gives the budget the user's limits, less what a noisy search needs for its close.
    pub(super) fn apply_limits(&mut self) {
        self.budget.limits = self.limits;
        if self.archive.noise.is_some() && !self.is_closing {
            let (reserve, width) =
                (self.portfolio.reserve(situation!(self)), self.options.width() as u64);
            let Limits { max_evals, max_time, .. } = &mut self.budget.limits;
            // The search keeps half the budget, in whole rounds if that leaves anything.
            *max_evals = max_evals.map(|most| {
                let whole = most.div_ceil(2).next_multiple_of(width);
                let least = if whole < most { whole } else { most.div_ceil(2) };
                (most.saturating_sub(reserve) / width * width).max(least)
            });
            *max_time = max_time.map(|most| most * (1.0 - TIME_TO_CLOSE));
        }
    }

    fn split(&mut self, widths: &[usize]) {
        self.problem.outputs.end_calibration();
        let rounds = self.rounds.insert(Box::new(Rounds::new(widths, &self.problem)));
        rounds.lanes.iter_mut().for_each(|it| it.batch.stand_ins = self.batch.stand_ins.clone());
        self.advance_rounds();
    }

    pub(super) fn tell_rounds(&mut self, places: impl Iterator<Item = usize>) {
        let rounds = self.rounds.as_mut().expect("the caller has looked");
        places.for_each(|place| rounds.tell(place, &self.problem));
        if self.stop.is_none() {
            self.advance_rounds();
        }
    }

    /// Takes the rounds that are complete, and after each gives tasks to the lanes that need them.
    pub(super) fn advance_rounds(&mut self) {
        let Some(mut rounds) = self.rounds.take() else { return };
        loop {
            self.steer(&mut rounds);
            if self.stop.is_none() {
                (0..rounds.lanes.len()).for_each(|lane| self.fill_lane(&mut rounds, lane));
            }
            if self.stop.is_some() || rounds.is_settled() {
                break;
            }
            let allowance = self.budget.allowance();
            let take = |point: Rows<'_>, row: &[f64]| {
                self.sample.iter_mut().for_each(|sample| sample.offer(point, row));
                self.log.iter_mut().for_each(|log| log.keep(point, row, &self.problem.outputs));
                self.archive.best.absorb(
                    point,
                    &mut row.to_vec(),
                    &self.problem.outputs,
                    &mut self.budget,
                );
            };
            let Some(ends_iteration) = rounds.take(allowance, take) else { break };
            self.budget.nit += u64::from(ends_iteration);
        }
        if rounds.is_merging && rounds.is_settled() {
            self.portfolio.merge(situation!(self));
            self.decide();
        } else {
            self.rounds = Some(rounds);
        }
    }

    /// Between two rounds: stops the search, holds the horizon so that it can stop, or goes on.
    fn steer(&mut self, rounds: &mut Rounds) {
        let mut rule = Stop::by_rule(&self.archive.best, &self.budget);
        if rounds.has_agreed && rounds.is_settled() {
            // The last rounds may have found a better basin.
            rounds.has_agreed = self.portfolio.agrees(situation!(self));
            rule = rule.or(rounds.has_agreed.then_some(Stop::Agreed));
        }
        if rule.is_none() {
            rounds.extend(&self.budget, self.archive.best.found_at);
        }
        let is_spent =
            self.budget.allowance() == 0 || matches!(rule, Some(Stop::MaxIter | Stop::MaxTime));
        self.stop = rule.filter(|_| is_spent || rounds.is_settled());
    }

    fn fill_lane(&mut self, rounds: &mut Rounds, index: usize) {
        loop {
            rounds.open(index, &self.problem);
            if !rounds.is_due(index, &self.budget) {
                return;
            }
            let lane = &mut rounds.lanes[index];
            let task = lane.batch.task.take();
            match self.portfolio.next_in(
                index,
                task,
                situation!(self, lane.batch, lane.budget, lane.places.len()),
            ) {
                Order::Run(task) => lane.batch.task = Some(*task),
                Order::Stop(_) => rounds.has_agreed = true,
                Order::Merge | Order::Split(_) => rounds.is_merging = true,
            }
            rounds.lanes[index].rounding.clone_from(&self.archive.best.rounding);
            // No seed repeats a noisy run, and lanes would waste its budget.
            if self.archive.noise.is_some() {
                rounds.hasten();
            }
        }
    }
}
