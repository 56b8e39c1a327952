//! How the budget is split into runs: short ones, which give the refiner a start, and ever longer
//! ones, which search.

use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::options::Options;
use crate::space::{Coordinates, Space};

/// The share of what is left that a run may take when a refinement is to follow.
const RUN_SHARE: f64 = 0.85;
/// The evaluations that an iteration is planned to have when only `max_iter` limits the search.
const PLANNED_BATCH: f64 = 30.0;

/// The part of the budget that one run may use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    /// The evaluations that it is expected to last.
    pub evaluations: f64,
    first_nfev: u64,
    /// It also ends when this stretch of the whole budget is used, since the expected number of
    /// evaluations may be wrong under `max_iter` or `max_time`.
    shares: (f64, f64),
    is_only_run: bool,
}

impl Span {
    #[inline]
    pub fn progress(&self, budget: &Budget) -> f64 {
        let (first, last) = self.shares;
        if self.is_only_run && last == 1.0 {
            return budget.share();
        }
        let of_share = if last > first { (budget.share() - first) / (last - first) } else { 1.0 };
        let spent = if self.is_only_run { 0 } else { budget.nfev - self.first_nfev };
        of_share.max(spent as f64 / self.evaluations).min(1.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Schedule {
    /// Evaluations spent on short and on long runs, each with its refinement.
    spent: [u64; 2],
    short_runs: u64,
    long_span: f64,
    /// The present run: whether it is long, its coordinates, and where it began.
    present: (bool, Coordinates, u64),
    /// The best result of a run so far, and the coordinates of that run.
    best: ((f64, f64), Coordinates),
}

impl Schedule {
    pub fn new(space: &Space) -> Self {
        Self {
            spent: [0; 2],
            short_runs: 0,
            long_span: 2000.0 * space.free_dim() as f64,
            present: (false, Coordinates::Cube, 0),
            best: ((f64::INFINITY, f64::INFINITY), Coordinates::Cube),
        }
    }

    pub fn next_run(
        &mut self,
        space: &Space,
        options: &Options,
        budget: &Budget,
    ) -> (Span, Coordinates) {
        let dim = space.free_dim() as f64;
        let left = budget.expected(options.population.map_or(PLANNED_BATCH, |size| size as f64));
        let scales_differ = options.is_adaptive() && space.has_logarithms();
        let short = options.restarts()
            && options.refines()
            && (self.spent[0] as f64 <= 0.2 * self.spent[1] as f64
                || left < 300.0 * dim
                || (scales_differ && self.short_runs < 2));
        let (evaluations, share, mut coordinates) = if short {
            self.short_runs += 1;
            let logarithmic = scales_differ && self.short_runs.is_multiple_of(2);
            (10.0 * dim, 0.5, if logarithmic { Coordinates::LogCube } else { Coordinates::Cube })
        } else {
            self.long_span *= 2.0;
            let share = if options.refines() { RUN_SHARE } else { 1.0 };
            // Before the first evaluation, max_time says nothing of how many there will be.
            let unlimited = !options.restarts() && left < u64::MAX as f64;
            (if unlimited { left } else { self.long_span / 2.0 }, share, self.best.1)
        };
        if !options.is_adaptive() {
            coordinates = Coordinates::Natural;
        }
        self.present = (!short, coordinates, budget.nfev);
        let used = if options.restarts() { budget.share() } else { 0.0 };
        let span = Span {
            evaluations: evaluations.min(share * left).max(1.0),
            first_nfev: budget.nfev,
            shares: (used, used + (1.0 - used) * share),
            is_only_run: !options.restarts(),
        };
        (span, coordinates)
    }

    /// Notes the end of a run and its refinement, with the violation and cost that it reached.
    pub fn finish_run(&mut self, standing: (f64, f64), budget: &Budget) {
        let (long, coordinates, first_nfev) = self.present;
        // A run of nothing but repeats must count too, or its kind would come up for ever.
        self.spent[usize::from(long)] += (budget.nfev - first_nfev).max(1);
        if standing < self.best.0 {
            self.best = (standing, coordinates);
        }
    }
}
