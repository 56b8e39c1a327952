//! Notices an equality whose terms are so large that no point may meet its tolerance.
//!
//! The first points cannot show that, since a loose box has huge values far from the answer. So when
//! a solver's best point just misses an equality, each variable is nudged there, to measure the terms.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::archive::{Rounding, Term};
use crate::problem::{Candidate, Space};
use crate::solvers::Task;
use crate::solvers::points::Points;

/// The size of an equality's terms is the sum of |x dc/dx|. If this share of it, some 20 roundings,
/// is more than its tolerance, it holds within the next share.
const LAST_BITS: f64 = 4e-15;
const RELAXED: f64 = 1e-12;
/// Its terms are taken to be at most this many times its typical value.
const MOST_TERMS: f64 = 30.0;
/// A variable moves by this share of its value, or at most that of its room, and then twice as far.
const NUDGE: (f64, f64) = (1e-7, 0.01);
/// The second change is twice the first within this share, unless the constraint jumps.
const LINEAR: f64 = 0.1;
/// The nudges are one batch, so their memory grows as d (d + constraints).
const MAX_NUMBERS: usize = 1 << 21;
/// Looks are this many evaluations a variable apart, and this share of all so far.
const PERIOD: (u64, f64) = (8, 0.1);

#[derive(Clone, Serialize, Deserialize)]
enum Step {
    Nudge(Candidate),
    Measure(Candidate),
    /// The point is evaluated again, so that it counts as feasible.
    Repeat(Vec<f64>),
    Repeating,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gauge {
    step: Option<Step>,
    /// The count of evaluations before which it does not measure again.
    resumes_at: u64,
}

impl Gauge {
    /// The count of evaluations at which it wants to see a task that begins or goes on now.
    pub fn due(situation: &Situation<'_>) -> u64 {
        let (nfev, dim) = (situation.budget.nfev, situation.space.free_dim() as u64);
        let period = (PERIOD.0 * dim).max((PERIOD.1 * nfev as f64) as u64);
        if suspects(situation).is_empty() { u64::MAX } else { nfev + period }
    }

    /// Looks at a policy's task that has paused or ended.
    pub fn observe(&mut self, task: &Task, situation: &Situation<'_>) {
        let suspects = suspects(situation);
        if suspects.is_empty() || (situation.budget.nfev < self.resumes_at && !task.is_done) {
            return;
        }
        let is_blocked = |best: &Candidate| {
            let mut row = best.values.clone();
            let missed = suspects.iter().filter(|it| best.values[it.column].abs() <= it.most);
            missed.for_each(|it| row[it.column] = 0.0);
            let [now, forgiven] = [&best.values, &row].map(|row| situation.outputs.score(row));
            !now.is_feasible() && forgiven.feasible_cost() < situation.cost_to_beat()
        };
        self.step = task.best(situation.space).filter(is_blocked).map(Step::Nudge);
    }

    /// The points that are due now, if any.
    pub fn errand(&mut self, situation: &mut Situation<'_>) -> Option<Task> {
        let (points, step) = match self.step.take()? {
            Step::Nudge(best) => {
                let nudged = nudges(situation.space, &best.point).flat_map(|(j, nudge)| {
                    [nudge, 2.0 * nudge].map(|by| {
                        let mut point = best.point.clone();
                        point[j] += by;
                        point
                    })
                });
                (nudged.collect(), Step::Measure(best))
            }
            Step::Repeat(point) => (vec![point], Step::Repeating),
            Step::Measure(_) | Step::Repeating => return None,
        };
        if points.is_empty() {
            return None;
        }
        (self.step, self.resumes_at) = (Some(step), Self::due(situation));
        let mut task = situation.evaluate(points.iter().map(Vec::as_slice));
        task.is_errand = true;
        Some(task)
    }

    pub fn is_on_errand(&self) -> bool {
        matches!(self.step, Some(Step::Measure(_) | Step::Repeating))
    }

    /// Takes the values of the last errand. The measure is kept if it makes the point feasible.
    pub fn conclude(&mut self, points: &Points, situation: &mut Situation<'_>) {
        let Some(Step::Measure(Candidate { point, mut values })) = self.step.take() else { return };
        let (suspects, space) = (suspects(situation), situation.space);
        let terms = suspects.iter().flat_map(|it| it.terms(space, &point, &values, &points.values));
        let rounding = Rounding(terms.collect());
        rounding.forgive(&point, &mut values);
        if situation.outputs.score(&values).is_feasible() {
            (situation.archive.best.rounding, self.step) = (rounding, Some(Step::Repeat(point)));
        }
    }
}

/// An equality whose rounding might pass its tolerance.
struct Suspect {
    column: usize,
    tolerance: f64,
    /// The share of its terms within which it would then hold, and the most that this might be.
    share: f64,
    most: f64,
}

impl Suspect {
    /// From the `row` of a point and those of its nudges. None if the tolerance can be met there.
    fn terms(&self, space: &Space, point: &[f64], row: &[f64], nudged: &[f64]) -> Vec<Term> {
        let (column, mut terms) = (self.column, Vec::new());
        for ((variable, nudge), pair) in nudges(space, point).zip(nudged.chunks(2 * row.len())) {
            let [once, twice] = [0, row.len()].map(|start| pair[start + column] - row[column]);
            if (twice - 2.0 * once).abs() < LINEAR * once.abs() {
                let at = point[variable];
                let error = self.share * (at * (once / nudge)).abs();
                terms.push(Term { column, variable, at, error });
            }
        }
        let size: f64 = terms.iter().map(|it| it.error / self.share).sum();
        if LAST_BITS * size > self.tolerance { terms } else { Vec::new() }
    }
}

fn suspects(situation: &Situation<'_>) -> Vec<Suspect> {
    let mut equalities = situation.outputs.default_tolerances().peekable();
    let dim = situation.space.dim();
    if equalities.peek().is_none() || dim * (dim + situation.outputs.width()) > MAX_NUMBERS {
        return Vec::new();
    }
    // Variables far from zero make large terms that cancel, and leave few digits to spare.
    let region = situation.region();
    let offset = region.free_variables().map(|it| it.lower.abs() / it.width()).fold(1.0, f64::max);
    let share = (RELAXED / offset).max(LAST_BITS);
    let suspect = |(column, size, tolerance): (usize, f64, f64)| {
        let terms = MOST_TERMS * offset * size;
        let suspect = Suspect { column, tolerance, share, most: share * terms };
        (LAST_BITS * terms > tolerance).then_some(suspect)
    };
    equalities.filter_map(suspect).collect()
}

/// The real variables that have room to move by a share of their value, and that move.
fn nudges(space: &Space, point: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    space.free.iter().filter_map(|&j| {
        let (variable, x) = (space.variables[j], point[j]);
        let room = if variable.upper - x > x - variable.lower {
            variable.upper - x
        } else {
            variable.lower - x
        };
        let nudge = (NUDGE.0 * x.abs()).min(NUDGE.1 * room.abs()).copysign(room);
        (!variable.integer && x + nudge != x).then_some((j, nudge))
    })
}
