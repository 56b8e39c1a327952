//! How a fit stands: its best descent, and how far the others agree with it.

use serde::{Deserialize, Serialize};

use crate::archive::Finding;
use crate::portfolio::{Situation, walls};
use crate::problem::{Candidate, Score};
use crate::solvers::Task;
use crate::solvers::local::{Ending, FINEST_PROBE, Levenberg};

/// Starts agree within this share of their cost, and this many times the noise.
const AGREEMENT: (f64, f64) = (1e-6, 5.0);
/// A fit that is better by this share is a new lead, and not the old one polished.
const NEW_LEAD: f64 = 1e-3;
/// A search with no stopping rule may end when this many starts agree: at once if the second number
/// do and they are most of all. Tuned on curve fits.
const AGREEING: (u32, u32) = (4, 8);
/// Otherwise the evaluations a variable since the last new lead, times those starts, must be this.
const QUIET: f64 = 4800.0;

/// Where a descent begins.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Independent,
    /// A change to the lead.
    Derived,
    /// The lead itself.
    Polishing,
}

/// Where a descent ended, as the user's point.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fit {
    pub candidate: Candidate,
    pub logarithms: u64,
    /// The variables that matter little there, or lie on a wall.
    pub idle: Vec<usize>,
    pub ending: Ending,
    /// How far its cost may be from that of its minimum.
    pub tolerance: f64,
}

impl Fit {
    /// `None` if the descent found no value.
    pub fn of(
        task: &Task,
        descent: &Levenberg,
        logarithms: u64,
        situation: &Situation<'_>,
    ) -> Option<Self> {
        let (space, candidate) = (situation.space, task.best(situation.space)?);
        let point = task.domain.encoded(space, &candidate).point;
        let on_walls = walls::on_walls(&task.domain, &point).map(|(axis, ..)| axis);
        let axes = descent.idle_axes().chain(on_walls);
        let mut idle: Vec<usize> = axes.map(|axis| space.free[axis]).collect();
        idle.sort_unstable();
        idle.dedup();
        let noise = situation.archive.noise.map_or(0.0, |noise| noise.robust);
        let tolerance = AGREEMENT.0 * candidate.values[0] + AGREEMENT.1 * noise + descent.doubt();
        Some(Self { candidate, logarithms, idle, ending: descent.ending, tolerance })
    }
}

/// All the lanes of a fit share it. It counts evaluations when an attempt ends.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The user's points that await their descent, the next last.
    pub queue: Vec<Vec<f64>>,
    pub lead: Option<Fit>,
    /// Whether the lead's opposite walls are yet to be tried.
    pub may_cross: bool,
    /// The independent starts that have begun, the swarms among them, and those at the lead.
    pub starts: u32,
    pub swarms: u32,
    pub agreeing: u32,
    pub spent: u64,
    pub spent_polishing: u64,
    spent_at_lead: u64,
    /// The probe that the last descent found to be clear of noise.
    pub probe: Option<f64>,
}

impl Standing {
    pub fn probe(&self) -> f64 {
        self.probe.unwrap_or(FINEST_PROBE)
    }

    pub fn count(
        &mut self,
        fit: Option<Fit>,
        origin: Origin,
        spent: u64,
        situation: &mut Situation<'_>,
    ) {
        self.spent += spent;
        self.spent_polishing += if origin == Origin::Polishing { spent } else { 0 };
        let Some(fit) = fit else {
            situation.archive.minima.starts += u64::from(origin == Origin::Independent);
            return;
        };
        let score = |fit: &Fit| situation.outputs.score(&fit.candidate.values);
        let (own, best) = (score(&fit), self.lead.as_ref().map_or(Score::WORST, score));
        let beats_by = |margin: f64| Score { cost: own.cost + margin, ..own } < best;
        let (is_better, is_level) =
            (beats_by(fit.tolerance), own.is_feasible() && beats_by(-fit.tolerance));
        if beats_by(fit.tolerance + NEW_LEAD * own.cost) {
            (self.spent_at_lead, self.may_cross) = (self.spent, true);
        }
        if is_better {
            self.agreeing = 0;
        }
        let takes_lead = own < best || (origin == Origin::Polishing && is_level);
        // An unfinished lead is counted when its polishing ends.
        let is_pending = takes_lead && fit.ending == Ending::Unfinished;
        if !is_pending && (origin != Origin::Derived || is_better) {
            self.agreeing += u32::from(is_level);
            let has_settled = matches!(fit.ending, Ending::Converged | Ending::Settling);
            situation.findings.push(Finding {
                candidate: fit.candidate.clone(),
                is_minimum: is_level || (own.is_feasible() && has_settled),
                tolerance: fit.tolerance,
            });
        }
        if takes_lead {
            self.lead = Some(fit);
        }
    }

    /// Whether more starts are unlikely to find anything better.
    pub fn agrees(&self, situation: &Situation<'_>) -> bool {
        let Some(lead) = self.lead.as_ref().filter(|lead| lead.ending != Ending::Unfinished) else {
            return false;
        };
        let quiet = (self.spent - self.spent_at_lead) as f64 / situation.space.free_dim() as f64;
        // Starts also agree on a plateau, where a term has vanished, so more of them prove nothing.
        let weight =
            if lead.idle.is_empty() { self.agreeing } else { self.agreeing.min(AGREEING.0) };
        let is_majority = weight >= AGREEING.1 && 2 * weight > self.starts;
        let is_best = lead.candidate.values[0] <= situation.cost_to_beat() + lead.tolerance;
        let is_enough = is_majority || (weight >= AGREEING.0 && quiet * f64::from(weight) >= QUIET);
        situation.budget.limits.is_open && is_best && is_enough
    }
}
