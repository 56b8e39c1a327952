//! How the budget is split into runs: short ones, which give the refiner a start, and ever longer
//! ones, which search.
//!
//! Where the variables interact, moves of one coordinate are of little use against a rugged
//! function, so every other long run soon hands over to averaging.

use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::random::Random;
use crate::space::Coordinates;
use crate::strategy::Setting;

/// With fewer evaluations per variable left, only short runs are made.
const LEAST_LONG_RUN: f64 = 300.0;
/// The share of what is left that a long run may take when a refinement is to follow.
const LONG_RUN_SHARE: f64 = 0.85;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Short,
    Long,
    Averaged,
}

/// One run, and the part of the budget that it may use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub coordinates: Coordinates,

    /// The evaluations that it is expected to last.
    pub span: f64,
    first_nfev: u64,
    /// It also ends when this stretch of the whole budget is used, since the expected number of
    /// evaluations may be wrong under `max_iter` or `max_time`.
    shares: (f64, f64),
    is_only_run: bool,
}

impl Plan {
    #[inline]
    pub fn progress(&self, budget: &Budget) -> f64 {
        let (first, last) = self.shares;
        if self.is_only_run && last == 1.0 {
            return budget.share();
        }
        let of_share = if last > first { (budget.share() - first) / (last - first) } else { 1.0 };
        let spent = if self.is_only_run { 0 } else { budget.nfev - self.first_nfev };
        of_share.max(spent as f64 / self.span).min(1.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Schedule {
    /// The number of runs of each `Kind`, and the evaluations spent on them and their refinement.
    runs: [u32; 3],
    spent: [u64; 3],
    /// Whether the variables interact, once that has been tested.
    pub interaction: Option<bool>,
    /// The best violation and cost that a run has reached, and the coordinates of that run.
    best: (f64, f64),
    best_coordinates: Coordinates,
    /// Whether it was a short run that last found a better basin.
    short_runs_lead: bool,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            runs: [0; 3],
            spent: [0; 3],
            interaction: None,
            best: (f64::INFINITY, f64::INFINITY),
            best_coordinates: Coordinates::Cube,
            short_runs_lead: true,
        }
    }

    /// Whether the next run depends on a test of interaction.
    pub fn awaits_test(&self, setting: &Setting) -> bool {
        let Setting { space, options, constraints, .. } = setting;
        self.interaction.is_none()
            && self.next_kind(setting) != Kind::Short
            && (options.is_adaptive() && options.refines() && options.population.is_none())
            && (space.free_dim() > 1 && !space.has_integers() && constraints.is_empty())
    }

    fn next_kind(&self, setting: &Setting) -> Kind {
        let ([short, long, averaged], spent) = (self.runs, self.spent.map(|spent| spent as f64));
        let short_per_long = match (self.short_runs_lead, setting.space.has_integers()) {
            (true, _) => 3.0,
            (false, false) => 0.5,
            // The refiner changes one integer at a time, so it does less from a poor start.
            (false, true) => 0.2,
        };
        let is_short = spent[0] <= short_per_long * (spent[1] + spent[2])
            || left(setting) < LEAST_LONG_RUN * setting.space.free_dim() as f64
            || (tries_logarithms(setting) && short < 2);
        if is_short && setting.options.restarts() && setting.options.refines() {
            Kind::Short
        } else if self.interaction == Some(true) && averaged <= long {
            Kind::Averaged
        } else {
            Kind::Long
        }
    }

    pub fn next_run(&self, setting: &Setting, random: &mut Random) -> Plan {
        let Setting { space, options, budget, .. } = setting;
        let (kind, left) = (self.next_kind(setting), left(setting));
        let earlier = self.runs[kind as usize];
        let growth = (1u64 << earlier.min(40)) as f64;
        // Evaluations per variable, and the share of what is left that may be taken.
        let (length, share) = match kind {
            Kind::Short => (10.0, 0.5),
            Kind::Long => (2000.0 * growth, if options.refines() { LONG_RUN_SHARE } else { 1.0 }),
            Kind::Averaged => (1200.0 * growth, LONG_RUN_SHARE),
        };
        // Whether a variable is better searched in its logarithm is found out by trying.
        let coordinates = match (kind, if tries_logarithms(setting) { earlier % 4 } else { 0 }) {
            _ if !options.is_adaptive() => Coordinates::Natural,
            (Kind::Short, 0) => Coordinates::Cube,
            (Kind::Short, 1) => Coordinates::LogCube(u64::MAX),
            (Kind::Short, _) => Coordinates::LogCube(random.word().to_bits()),
            _ => self.best_coordinates,
        };
        // Before the first evaluation, max_time says nothing of how many there will be.
        let takes_all = !options.restarts() && left < u64::MAX as f64;
        let span = if takes_all { left } else { length * space.free_dim() as f64 };
        let used = if options.restarts() { budget.share() } else { 0.0 };
        Plan {
            kind,
            coordinates,
            span: span.min(share * left).max(1.0),
            first_nfev: budget.nfev,
            shares: (used, used + (1.0 - used) * share),
            is_only_run: !options.restarts(),
        }
    }

    /// Notes the end of a run and its refinement, with the violation and cost that it reached.
    pub fn finish_run(&mut self, plan: &Plan, (violation, cost): (f64, f64), budget: &Budget) {
        // A run of nothing but repeats must count too, or its kind would come up for ever.
        self.spent[plan.kind as usize] += (budget.nfev - plan.first_nfev).max(1);
        self.runs[plan.kind as usize] += 1;
        if (violation, cost + 1e-9 * cost.abs()) < self.best {
            self.short_runs_lead = plan.kind == Kind::Short;
        }
        if (violation, cost) < self.best {
            (self.best, self.best_coordinates) = ((violation, cost), plan.coordinates);
        }
    }
}

/// The evaluations likely to be left. Under `max_iter` a large population costs nothing.
fn left(Setting { budget, options, space, .. }: &Setting) -> f64 {
    let batch = options.population.unwrap_or((10 * space.free_dim() as u64).clamp(30, 1000));
    budget.expected(batch as f64)
}

fn tries_logarithms(setting: &Setting) -> bool {
    setting.options.is_adaptive() && setting.space.has_logarithms()
}
