//! What the tasks of a search share: the best point, its history, and the points already seen.

mod history;
pub mod repeats;

pub use history::{History, Improvement};
use repeats::Repeats;
use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::numeric::matrix::Rows;
use crate::problem::{Goal, Outputs, Problem, Score};

/// The best point, and how the search came to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Best {
    /// 1 to minimise, -1 to maximise.
    pub sign: f64,
    pub x: Vec<f64>,
    /// `[f, c...]` at `x`, as the user's functions gave them.
    pub values: Vec<f64>,
    pub score: Score,
    pub history: History,
    /// The evaluation that found `x`, or 0 while no point is of use.
    pub found_at: u64,
    scales: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Archive {
    pub best: Best,
    /// Kept only where solvers are likely to propose a point twice.
    pub repeats: Option<Repeats>,
}

impl Archive {
    pub fn new(Problem { space, outputs }: &Problem) -> Self {
        let best = Best {
            sign: outputs.sign,
            x: vec![f64::NAN; space.dim()],
            values: vec![f64::NAN],
            score: Score::WORST,
            history: History::default(),
            found_at: 0,
            scales: Vec::new(),
        };
        // A remembered point has no residuals, which a fit of real variables needs.
        let is_fitted = outputs.goal != Goal::Scalar && space.has_reals();
        let may_repeat = space.free_dim() == 0 || (space.has_integers() && !is_fitted);
        let repeats = may_repeat.then(Repeats::default);
        Self { best, repeats }
    }
}

impl Best {
    /// Counts a batch in the budget, looks for a new best in it, and normalises its values.
    #[inline(always)]
    pub fn absorb(
        &mut self,
        points: Rows<'_>,
        values: &mut [f64],
        outputs: &Outputs,
        budget: &mut Budget,
    ) {
        let (nfev, nit) = (budget.nfev, budget.nit);
        budget.nfev += points.len() as u64;
        if self.found_at == 0 {
            self.stand_in(points, values, outputs);
        }
        let mut best = None;
        if outputs.is_constrained() {
            best = self.absorb_constrained(values, (nfev, nit), outputs);
        } else {
            let (sign, mut least) = (self.sign, self.score.cost);
            // Most batches hold nothing to note or to rewrite, which a loop with no branch can tell.
            if sign > 0.0 && values.iter().fold(true, |dull, &value| dull & (value >= least)) {
                return;
            }
            for (place, value) in values.iter_mut().enumerate() {
                let cost = sign * *value;
                if cost < least {
                    (least, best) = (cost, Some(place));
                    let nfev = nfev + place as u64 + 1;
                    self.history.push(Improvement { nfev, nit, value: *value });
                }
                *value = if cost < f64::INFINITY { cost } else { f64::INFINITY };
            }
            if best.is_some() {
                (self.score, self.values[0]) =
                    (Score { violation: 0.0, cost: least }, sign * least);
            }
        }
        if let Some(place) = best {
            self.x.copy_from_slice(points.row(place));
            self.found_at = nfev + place as u64 + 1;
        }
    }

    /// Until a point is of use, the result is one that was evaluated: not a NaN if possible.
    #[cold]
    fn stand_in(&mut self, points: Rows<'_>, values: &[f64], outputs: &Outputs) {
        for (point, row) in points.iter().zip(outputs.rows(values)) {
            if self.x[0].is_nan() || (self.values[0].is_nan() && !row[0].is_nan()) {
                self.x.copy_from_slice(point);
                row.clone_into(&mut self.values);
            }
        }
    }

    #[inline(never)]
    fn absorb_constrained(
        &mut self,
        values: &mut [f64],
        (nfev, nit): (u64, u64),
        outputs: &Outputs,
    ) -> Option<usize> {
        if self.scales.is_empty() {
            self.scales = outputs.typical_sizes(values);
        }
        let mut best = None;
        for (place, row) in values.chunks_exact_mut(outputs.width()).enumerate() {
            let cost = self.sign * row[0];
            let feasible = outputs.hold(row);
            let usable = cost.is_finite() || (cost == f64::NEG_INFINITY && feasible);
            if !usable || row[1..].iter().any(|c| !c.is_finite()) {
                row.fill(f64::INFINITY);
                continue;
            }
            let shares = outputs.excesses(row).zip(&self.scales).map(|(c, scale)| c / scale);
            let violation = shares.sum::<f64>().max(if feasible { 0.0 } else { f64::MIN_POSITIVE });
            let score = Score { violation, cost };
            if score < self.score {
                if feasible && !self.score.is_feasible() {
                    // Infeasible bests may lie below every feasible value.
                    self.history.clear();
                }
                (self.score, best) = (score, Some(place));
                row.clone_into(&mut self.values);
                self.history.push(Improvement {
                    nfev: nfev + place as u64 + 1,
                    nit,
                    value: row[0],
                });
            }
            row[0] = cost;
        }
        best
    }
}
