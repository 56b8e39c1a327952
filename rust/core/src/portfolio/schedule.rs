//! How the budget is split into runs: short ones, which give the refiner a start, and ever longer
//! ones, which search.
//!
//! Where the variables interact, moves of one coordinate are of little use against a rugged
//! function, so every other long run soon hands over to averaging.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::budget::{Allotment, Budget};
use crate::numeric::random::Random;
use crate::problem::{Coordinates, Score};

/// With fewer evaluations per variable left, only short runs are made.
const LEAST_LONG_RUN: f64 = 300.0;
/// The share of what is left that a long run may take when a refinement is to follow.
const LONG_RUN_SHARE: f64 = 0.85;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Short,
    Long,
    Cmaes,
}

/// One start, and the part of the budget that it may use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub coordinates: Coordinates,
    pub allotment: Allotment,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Schedule {
    /// The number of runs of each `Kind`, and the evaluations spent on them and their refinement.
    runs: [u32; 3],
    spent: [u64; 3],
    /// Whether the variables interact, once that has been tested.
    pub interaction: Option<bool>,
    /// The best violation and cost that a run has reached, and the coordinates of that run.
    best: Score,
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
            best: Score::WORST,
            best_coordinates: Coordinates::Cube,
            short_runs_lead: true,
        }
    }

    /// Whether the next run depends on a test of interaction.
    pub fn awaits_test(&self, situation: Situation<'_>) -> bool {
        let Situation { space, options, outputs, .. } = situation;
        self.interaction.is_none()
            && self.next_kind(situation) != Kind::Short
            && (options.is_adaptive() && options.refines() && options.population.is_none())
            && (space.free_dim() > 1 && !space.has_integers() && !outputs.is_constrained())
    }

    fn next_kind(&self, situation: Situation<'_>) -> Kind {
        let ([short, long, averaged], spent) = (self.runs, self.spent.map(|spent| spent as f64));
        let short_per_long = match (self.short_runs_lead, situation.space.has_integers()) {
            (true, _) => 3.0,
            (false, false) => 0.5,
            // The refiner changes one integer at a time, so it does less from a poor start.
            (false, true) => 0.2,
        };
        let is_short = spent[0] <= short_per_long * (spent[1] + spent[2])
            || situation.left() < LEAST_LONG_RUN * situation.space.free_dim() as f64
            || (tries_logarithms(situation) && short < 2);
        if is_short && situation.options.restarts() && situation.options.refines() {
            Kind::Short
        } else if self.interaction == Some(true) && averaged <= long {
            Kind::Cmaes
        } else {
            Kind::Long
        }
    }

    pub fn plan(&self, situation: Situation<'_>, random: &mut Random) -> Plan {
        let Situation { space, options, budget, .. } = situation;
        let (kind, left) = (self.next_kind(situation), situation.left());
        let earlier = self.runs[kind as usize];
        let growth = (1u64 << earlier.min(40)) as f64;
        // Evaluations per variable, and the share of what is left that may be taken.
        let (length, share) = match kind {
            Kind::Short => (10.0, 0.5),
            Kind::Long => (2000.0 * growth, if options.refines() { LONG_RUN_SHARE } else { 1.0 }),
            Kind::Cmaes => (1200.0 * growth, LONG_RUN_SHARE),
        };
        // Whether a variable is better searched in its logarithm is found out by trying.
        let coordinates = match (kind, if tries_logarithms(situation) { earlier % 4 } else { 0 }) {
            _ if !options.is_adaptive() => Coordinates::Natural,
            (Kind::Short, 0) => Coordinates::Cube,
            (Kind::Short, 1) => Coordinates::LogCube(u64::MAX),
            (Kind::Short, _) => Coordinates::LogCube(random.word().to_bits()),
            _ => self.best_coordinates,
        };
        // Before the first evaluation, max_time says nothing of how many there will be.
        let takes_all = !options.restarts() && left < u64::MAX as f64;
        let span = if takes_all { left } else { length * space.free_dim() as f64 };
        let allot = if options.restarts() { Allotment::new } else { Allotment::leading };
        Plan { kind, coordinates, allotment: allot(budget, span.min(share * left).max(1.0), share) }
    }

    /// Notes the end of a run and its refinement, with the violation and cost that it reached.
    pub fn finish(&mut self, plan: &Plan, score: Score, budget: &Budget) {
        // A run of nothing but repeats must count too, or its kind would come up for ever.
        self.spent[plan.kind as usize] += (budget.nfev - plan.allotment.first_nfev).max(1);
        self.runs[plan.kind as usize] += 1;
        if (Score { cost: score.cost + 1e-9 * score.cost.abs(), ..score }) < self.best {
            self.short_runs_lead = plan.kind == Kind::Short;
        }
        if score < self.best {
            (self.best, self.best_coordinates) = (score, plan.coordinates);
        }
    }
}

fn tries_logarithms(situation: Situation<'_>) -> bool {
    situation.options.is_adaptive() && situation.space.has_logarithms()
}
