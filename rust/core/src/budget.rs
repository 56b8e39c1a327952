//! When a search ends, and how far along it is.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::numeric::simd::Lanes;

const DEFAULT_EVALS_PER_VARIABLE: u64 = 5_000;
const DEFAULT_EVALS_CAP: u64 = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub max_evals: Option<u64>,
    pub max_iter: Option<u64>,
    pub max_time: Option<f64>,
    pub target: Option<f64>,
    pub patience: Option<u64>,
    /// Whether the user gave no rule, so that the search may judge for itself when to end.
    pub is_open: bool,
}

impl Limits {
    /// Checks the limits, and supplies the default budget if nothing else bounds the search.
    pub(crate) fn resolved(mut self, dim: usize) -> Result<Self> {
        self.is_open = self == Self::default();
        let counts = [
            ("max_evals", self.max_evals),
            ("max_iter", self.max_iter),
            ("patience", self.patience),
        ];
        for (name, count) in counts {
            ensure!(count != Some(0), "{name} must be at least 1, not 0");
        }
        if let Some(seconds) = self.max_time {
            ensure!(
                seconds > 0.0 && seconds.is_finite(),
                "max_time must be a positive, finite number of seconds, not {seconds}"
            );
        }
        ensure!(!self.target.is_some_and(f64::is_nan), "target must be a number, not NaN");
        if self.max_iter.is_none() && self.max_time.is_none() {
            let default = (DEFAULT_EVALS_PER_VARIABLE * dim as u64).min(DEFAULT_EVALS_CAP);
            self.max_evals.get_or_insert(default);
        }
        Ok(self)
    }
}

/// The limits, and what has been used of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Budget {
    pub limits: Limits,
    pub nfev: u64,
    /// The points that failed a guard, and so never reached the objective.
    pub screened: u64,
    pub nit: u64,
    pub seconds: f64,
}

impl Budget {
    /// A population of `size`, less the members that the budget cannot reach if they would take
    /// much memory. A small one stays whole, in case the budget is raised later.
    pub fn usable(&self, size: usize, dim: usize) -> usize {
        const SMALL_COORDINATES: usize = 1 << 22;
        let reached = usize::try_from(self.allowance()).unwrap_or(usize::MAX);
        size.min(reached.max(SMALL_COORDINATES / dim.max(1)))
    }

    /// The largest used share of the limits. The last iteration starts at 1.
    #[inline]
    pub fn share(&self) -> f64 {
        let Limits { max_evals, max_iter, max_time, .. } = self.limits;
        // A signed count becomes a float in one instruction.
        let of =
            |used: u64, most: u64| used as i64 as f64 / most.min(i64::MAX as u64) as i64 as f64;
        let mut share = max_evals.map_or(0.0, |most| of(self.nfev, most));
        if let Some(most) = max_iter {
            share = share.at_least(of(self.nit, (most - 1).max(1)));
        }
        if let Some(most) = max_time {
            share = share.at_least(self.seconds / most);
        }
        share.at_most(1.0)
    }

    /// The evaluations that `max_evals` still allows.
    #[inline]
    pub fn allowance(&self) -> u64 {
        self.limits.max_evals.map_or(u64::MAX, |most| most.saturating_sub(self.nfev))
    }

    /// The evaluations likely to be left, with iterations of at least `batch` points.
    pub fn expected(&self, batch: f64) -> f64 {
        let mut left = self.allowance() as f64;
        if let Some(most) = self.limits.max_iter {
            let rate = self.nfev as f64 / self.nit.max(1) as f64;
            left = left.min(most.saturating_sub(self.nit) as f64 * rate.max(batch));
        }
        if let Some(most) = self.limits.max_time.filter(|_| self.nfev > 0 && self.seconds > 0.0) {
            left = left.min((most - self.seconds).max(0.0) * self.nfev as f64 / self.seconds);
        }
        left
    }
}

/// The part of the budget that a task may use, and so the pace of its schedules.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Allotment {
    /// The evaluations that it is expected to last.
    pub span: f64,
    pub first_nfev: u64,
    /// It also ends when this stretch of the whole budget is used, since the expected number of
    /// evaluations may be wrong under `max_iter` or `max_time`.
    shares: (f64, f64),
    counts_evaluations: bool,
}

impl Allotment {
    /// `span` evaluations from now on, but at most `share` of what is left of the budget.
    pub fn new(budget: &Budget, span: f64, share: f64) -> Self {
        debug_assert!(span >= 1.0 && share > 0.0 && share <= 1.0);
        let used = budget.share();
        let shares = (used, used + (1.0 - used) * share);
        Self { span, first_nfev: budget.nfev, shares, counts_evaluations: true }
    }

    /// The first `share` of the budget, however many evaluations that proves to be.
    pub fn leading(budget: &Budget, span: f64, share: f64) -> Self {
        Self { span, first_nfev: budget.nfev, shares: (0.0, share), counts_evaluations: false }
    }

    /// The share that has been used, from 0 to 1.
    #[inline(always)]
    pub fn progress(&self, budget: &Budget) -> f64 {
        let (first, last) = self.shares;
        if !self.counts_evaluations && last == 1.0 {
            return budget.share();
        }
        let of_share = if last > first { (budget.share() - first) / (last - first) } else { 1.0 };
        let spent = if self.counts_evaluations { budget.nfev - self.first_nfev } else { 0 };
        of_share.max(spent as f64 / self.span).min(1.0)
    }
}
