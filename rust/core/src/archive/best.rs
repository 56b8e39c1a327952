//! The best point so far: the one gateway for every value that comes back.

use serde::{Deserialize, Serialize};

use super::history::{History, Improvement};
use super::rounding::Rounding;
use crate::budget::Budget;
use crate::numeric::matrix::Rows;
use crate::problem::{Candidate, Outputs, Problem, Score};

#[derive(Clone, Serialize, Deserialize)]
pub struct Best {
    /// 1 to minimise, -1 to maximise.
    pub sign: f64,
    pub x: Vec<f64>,
    /// `[f, c...]` at `x`, as the user's functions gave them.
    pub values: Vec<f64>,
    pub score: Score,
    /// How far the true cost may lie above that of `score`. A target must be met by so much.
    pub margin: f64,
    pub history: History,
    /// The evaluation that found `x`, or 0 while no point has a finite value.
    pub found_at: u64,
    pub rounding: Rounding,
    /// Under noise a lucky draw is no news, and only `adopt` changes the best.
    is_estimate: bool,
    raw_rows: Vec<f64>,
}

impl Best {
    pub fn new(Problem { space, outputs }: &Problem) -> Self {
        Self {
            sign: outputs.sign,
            x: vec![f64::NAN; space.dim()],
            values: vec![f64::NAN],
            score: Score::WORST,
            margin: 0.0,
            history: History::default(),
            found_at: 0,
            rounding: Rounding::default(),
            is_estimate: false,
            raw_rows: Vec::new(),
        }
    }

    /// The point with its normalised row, unless it tells nothing.
    pub fn candidate(&self, outputs: &Outputs) -> Option<Candidate> {
        (self.score < Score::WORST).then(|| {
            let mut values = self.values.clone();
            outputs.normalise(&mut values);
            self.rounding.forgive(&self.x, &mut values);
            Candidate { point: self.x.clone(), values }
        })
    }

    /// Scores the point again, since the constraints' rules have changed.
    pub fn rescore(&mut self, outputs: &Outputs) {
        self.values.resize(outputs.width(), f64::NAN);
        if let Some(candidate) = self.candidate(outputs) {
            self.score = outputs.score(&candidate.values);
        }
    }

    /// Takes an estimate for the best point, whether or not its value is better.
    pub fn adopt(&mut self, estimate: &Candidate, outputs: &Outputs, budget: &Budget) {
        if self.x != estimate.point {
            self.x.clone_from(&estimate.point);
            self.found_at = budget.nfev;
        }
        self.values.clone_from(&estimate.values);
        self.values[0] *= self.sign;
        (self.score, self.is_estimate) = (outputs.score(&estimate.values), true);
        let improvement =
            Improvement { nfev: self.found_at, nit: budget.nit, value: self.values[0] };
        self.history.revise(improvement, self.sign);
    }

    /// Counts a batch in the budget, looks for a new best in it, and normalises its values.
    #[inline(always)]
    pub fn absorb(
        &mut self,
        points: Rows<'_>,
        values: &mut [f64],
        outputs: &Outputs,
        budget: &mut Budget,
    ) {
        if outputs.is_constrained() || self.found_at == 0 || self.is_estimate {
            return self.absorb_rows(points, values, outputs, budget);
        }
        let (nfev, sign, mut least) = (budget.nfev, self.sign, self.score.cost);
        budget.nfev += values.len() as u64;
        // Most batches hold nothing to note or to rewrite, which a loop with no branch can tell.
        if sign > 0.0 && values.iter().fold(true, |dull, &value| dull & (value >= least)) {
            return;
        }
        let mut best = None;
        for (place, value) in values.iter_mut().enumerate() {
            let cost = sign * *value;
            if cost < least {
                (least, best, self.found_at) = (cost, Some(place), nfev + place as u64 + 1);
                let (nfev, nit) = (self.found_at, budget.nit);
                self.history.push(Improvement { nfev, nit, value: *value });
            }
            *value = if cost < f64::INFINITY { cost } else { f64::INFINITY };
        }
        if let Some(place) = best {
            (self.score.cost, self.values[0]) = (least, sign * least);
            self.x.copy_from_slice(points.row(place));
        }
    }

    #[inline(never)]
    fn absorb_rows(
        &mut self,
        points: Rows<'_>,
        values: &mut [f64],
        outputs: &Outputs,
        budget: &mut Budget,
    ) {
        if self.score.is_feasible() && self.rounding.0.is_empty() && outputs.are_normal(values) {
            let beats = |row: &[f64]| (row[0] < self.score.cost) & outputs.holds(row);
            if !outputs.rows(values).fold(false, |any, row| any | beats(row)) {
                return budget.nfev += points.len() as u64;
            }
        }
        self.raw_rows.clear();
        self.raw_rows.extend_from_slice(values);
        let rows = values.chunks_exact_mut(outputs.width()).zip(outputs.rows(&self.raw_rows));
        for (place, (row, raw)) in rows.enumerate() {
            *if outputs.is_screened(raw) { &mut budget.screened } else { &mut budget.nfev } += 1;
            outputs.normalise(row);
            self.rounding.forgive(points.row(place), row);
            let score = outputs.score(row);
            let is_better = score < self.score && !self.is_estimate;
            // Until a point is of use, the result is one that was evaluated: not a NaN if possible.
            let stands_in = self.score == Score::WORST
                && (self.x[0].is_nan() || (self.values[0].is_nan() && !raw[0].is_nan()));
            if is_better || stands_in {
                self.x.copy_from_slice(points.row(place));
                raw.clone_into(&mut self.values);
            }
            if !is_better {
                continue;
            }
            if score.is_feasible() && !self.score.is_feasible() && self.found_at > 0 {
                // Infeasible bests may lie below every feasible value.
                self.history.clear();
            }
            self.score = score;
            if score.cost < f64::INFINITY {
                self.found_at = budget.nfev;
                self.history.push(Improvement {
                    nfev: budget.nfev,
                    nit: budget.nit,
                    value: raw[0],
                });
            }
        }
    }
}
