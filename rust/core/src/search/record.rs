//! The best point so far, and the history of bests.

use serde::{Deserialize, Serialize};

use crate::constraints::Constraints;
use crate::matrix::Rows;

/// Past this length the history is thinned, so that memory stays flat.
const MAX_HISTORY: usize = 1 << 18;

/// The evaluation, counted from 1, at which each new best was found, and its value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub entries: Vec<(u64, f64)>,
    /// How often entries were dropped.
    pub thinnings: u64,
}

impl History {
    #[inline]
    fn push(&mut self, nfev: u64, value: f64) {
        if self.entries.len() >= MAX_HISTORY {
            let mut keep = false;
            self.entries.retain(|_| {
                keep = !keep;
                keep
            });
            self.thinnings += 1;
        }
        self.entries.push((nfev, value));
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// 1 to minimise, -1 to maximise.
    pub sign: f64,
    pub x: Vec<f64>,
    /// `[f, c...]` at `x`, as the user's functions gave them.
    pub values: Vec<f64>,
    /// f at `x` as a minimisation, +inf if it is of no use.
    pub cost: f64,
    /// The summed, scaled violation at `x`.
    pub violation: f64,
    pub history: History,
    /// The evaluation that found `x`, or 0 while no point is of use.
    pub found_at: u64,
    scales: Vec<f64>,
}

impl Record {
    pub fn new(dim: usize, maximize: bool) -> Self {
        Self {
            sign: if maximize { -1.0 } else { 1.0 },
            x: vec![f64::NAN; dim],
            values: vec![f64::NAN],
            cost: f64::INFINITY,
            violation: f64::INFINITY,
            history: History::default(),
            found_at: 0,
            scales: Vec::new(),
        }
    }

    pub fn is_feasible(&self) -> bool {
        self.violation == 0.0
    }

    /// The least cost of a feasible point.
    pub fn feasible_cost(&self) -> f64 {
        if self.is_feasible() { self.cost } else { f64::INFINITY }
    }

    /// Looks for a new best among points that follow `nfev` evaluations, and rewrites their
    /// values as engines take them: to be minimised, with +inf for a failure.
    #[inline(always)]
    pub fn absorb(
        &mut self,
        points: Rows<'_>,
        values: &mut [f64],
        nfev: u64,
        constraints: &Constraints,
    ) {
        let width = constraints.width();
        if self.found_at == 0 {
            self.stand_in(points, values, width);
        }
        let mut best = None;
        if constraints.is_empty() {
            let (sign, mut least) = (self.sign, self.cost);
            // Most batches hold nothing to note or to rewrite, which a loop with no branch can tell.
            let is_dull =
                sign > 0.0 && values.iter().fold(true, |dull, &value| dull & (value >= least));
            if is_dull {
                return;
            }
            for (place, value) in values.iter_mut().enumerate() {
                let cost = sign * *value;
                if cost < least {
                    (least, best) = (cost, Some(place));
                    self.history.push(nfev + place as u64 + 1, *value);
                }
                *value = if cost < f64::INFINITY { cost } else { f64::INFINITY };
            }
            if best.is_some() {
                (self.cost, self.violation, self.values[0]) = (least, 0.0, sign * least);
            }
        } else {
            best = self.absorb_constrained(values, nfev, constraints);
        }
        if let Some(place) = best {
            self.x.copy_from_slice(points.row(place));
            self.found_at = nfev + place as u64 + 1;
        }
    }

    /// Until a point is of use, the result is one that was evaluated: not a NaN if possible.
    #[cold]
    fn stand_in(&mut self, points: Rows<'_>, values: &[f64], width: usize) {
        for (point, row) in points.iter().zip(values.chunks_exact(width)) {
            if self.x[0].is_nan() || (self.values[0].is_nan() && !row[0].is_nan()) {
                self.x.copy_from_slice(point);
                row.clone_into(&mut self.values);
            }
        }
    }

    /// The best point has the least violation, then the least cost.
    #[inline(never)]
    fn absorb_constrained(
        &mut self,
        values: &mut [f64],
        nfev: u64,
        constraints: &Constraints,
    ) -> Option<usize> {
        if self.scales.is_empty() {
            self.scales = constraints.scales(values);
        }
        let mut best = None;
        for (place, row) in values.chunks_exact_mut(constraints.width()).enumerate() {
            let cost = self.sign * row[0];
            let feasible = constraints.hold(row);
            let usable = cost.is_finite() || (cost == f64::NEG_INFINITY && feasible);
            if !usable || row[1..].iter().any(|c| !c.is_finite()) {
                row.fill(f64::INFINITY);
                continue;
            }
            let shares = constraints.excesses(row).zip(&self.scales).map(|(c, scale)| c / scale);
            let violation = shares.sum::<f64>().max(if feasible { 0.0 } else { f64::MIN_POSITIVE });
            if (violation, cost) < (self.violation, self.cost) {
                if feasible && !self.is_feasible() {
                    // Infeasible bests may lie below every feasible value.
                    self.history.entries.clear();
                    self.history.thinnings += 1;
                }
                (self.violation, self.cost, best) = (violation, cost, Some(place));
                row.clone_into(&mut self.values);
                self.history.push(nfev + place as u64 + 1, row[0]);
            }
            row[0] = cost;
        }
        best
    }
}
