//! The objective and each constraint as means of one Gaussian process, near the best point.

use super::failures::{highest_good, separate};
use super::process::{Kernel, Process};
use super::samples::{Neighbours, Samples};
use super::trust_region::Plane;
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{add_multiple, dot, norm, scale, zero_row};
use crate::numeric::order::quantile;
use crate::numeric::simd::{Lanes, for_lanes, vectorised};

/// Values are cut off at this many times their spread, so that their squares stay finite.
const MOST_SPREADS: f64 = 1e30;
/// A lone step aims this far inside an inequality beyond which f is unknown, in its usual changes.
/// A batch does better without. Tuned on small problems with `keep_feasible`.
const INSIDE: f64 = 0.02;

/// A concave map of heights y >= 0, with a slope of 1 at 0. It tames the high ones.
#[derive(Clone, Copy)]
enum Warp {
    None,
    /// 2 (sqrt(1 + y) - 1).
    Root,
    /// h ln(1 + y / h).
    Logarithm(f64),
}

const WARPS: [Warp; 4] = [Warp::None, Warp::Root, Warp::Logarithm(1.0), Warp::Logarithm(0.1)];

impl Warp {
    /// The warped height, and the logarithm of the slope there.
    #[inline(always)]
    fn apply<V: Lanes>(self, y: V) -> (V, V) {
        match self {
            Self::None => (y, y.like(0.0)),
            Self::Root => (y * 2.0 / ((y + 1.0).root() + 1.0), ln(y + 1.0) * -0.5),
            Self::Logarithm(shift) => {
                let logarithm = ln(y * (1.0 / shift) + 1.0);
                (logarithm * shift, -logarithm)
            }
        }
    }
}

/// One output as `offset` + `weights` . k(z), in units of `unit`.
pub struct Mean {
    pub weights: Vec<f64>,
    pub offset: f64,
    pub unit: f64,
    /// L^-1 y.
    whitened: Vec<f64>,
    /// The standard deviation of the process that suits the values.
    pub amplitude: f64,
}

pub struct Model {
    pub process: Process,
    pub objective: Mean,
    pub constraints: Vec<Mean>,
    /// Between the points that failed and the others.
    pub cliff: Option<Plane>,
    /// The first so many points of the process have a value of the objective.
    pub valued: usize,
    /// The median height of the objective over its least value.
    pub spread: f64,
    /// The objective's values, as they were fitted.
    warped: Vec<f64>,
}

impl Model {
    /// `None` if all the values are alike. `more` points may be believed later.
    pub fn fit(
        samples: &Samples,
        near: &mut Neighbours,
        equalities: &[bool],
        kernel: Kernel,
        more: usize,
        old: Option<Process>,
    ) -> Option<Self> {
        let (dim, centre) = (near.places.dim(), samples.row(near.indices[0]));
        let rows: Vec<&[f64]> = near.indices.iter().map(|&i| samples.row(i)).collect();
        let least = rows.iter().map(|row| row[0]).fold(f64::MAX, f64::min).max(f64::MIN);
        let height = |row: &[f64]| (row[0] - least).max(0.0);
        let mut sorted: Vec<f64> = rows.iter().map(|row| height(row)).collect();
        sorted.sort_unstable_by_key(|height| (height + 0.0).to_bits());
        let top = highest_good(&sorted, dim).unwrap_or(0.0);

        // Where a broken constraint explains a failure, only the constraints are modelled.
        let (mut good, mut bad, mut explained) = (Vec::new(), Vec::new(), Vec::new());
        for (k, row) in rows.iter().enumerate() {
            let known = row[1..].iter().all(|&c| c < f64::INFINITY);
            match known {
                true if height(row) <= top => good.push(k),
                true if row[1..].iter().any(|&c| c > 0.0) => explained.push(k),
                _ => bad.push(k),
            }
        }
        let cliff = separate(&near.places, &good, &bad);
        if (cliff.is_none() || good.len() <= dim + 1) && !good.is_empty() {
            good.append(&mut bad);
        }
        let valued = good.len();
        good.append(&mut explained);
        let rows: Vec<&[f64]> = good.iter().map(|&k| rows[k]).collect();
        near.keep(&good);

        let mut heights: Vec<f64> = rows[..valued].iter().map(|row| height(row).min(top)).collect();
        let median = quantile(&mut heights.clone(), 0.5).unwrap_or(0.0);
        let spread = if median > 0.0 { median } else { top };
        // Where a guard fails, the other constraints are not called, and pass for met.
        let columns = (1..centre.len()).map(|j| {
            let is_masked = |row: &&[f64]| row[j] == f64::NEG_INFINITY || row[j] == 0.0;
            let has_gaps = valued > 0 && rows[valued..].iter().any(is_masked);
            let mut column = Column::new(if has_gaps { &rows[..valued] } else { &rows }, centre, j);
            if more == 0 && !equalities[j - 1] && rows[valued..].iter().any(|row| row[j] > 0.0) {
                column.offset += INSIDE;
            }
            column
        });
        let columns: Vec<Column> = columns.collect();
        let is_broken = |column: &Column| column.unit > 0.0 && column.offset != 0.0;
        if spread == 0.0 && !columns.iter().any(is_broken) {
            return None;
        }

        let process = Process::new(old, kernel, near.places.clone(), more);
        let unit = if spread > 0.0 { spread } else { 1.0 };
        heights.iter_mut().for_each(|y| *y = (*y / unit).min(MOST_SPREADS));
        heights.resize(process.room(), 0.0);
        let (warp, whitened) = likeliest_warp(&process, &heights, valued);
        let (_, log_slope) = warp.apply((height(centre).min(top) / unit).min(MOST_SPREADS));
        let unit = unit / exp(log_slope);
        let objective = Mean::new(&process, whitened, valued, unit);
        let warped: Vec<f64> = heights[..valued].iter().map(|&y| warp.apply(y).0).collect();
        let at_centre = process.probe(zero_row(dim)).covariances;
        let constraints = columns.into_iter().map(|mut column| {
            let len = column.values.len();
            column.values.resize(process.room(), 0.0);
            let whitened = process.whiten(&column.values, len);
            let unit = if column.unit > 0.0 { column.unit } else { 1.0 };
            let mut mean = Mean::new(&process, whitened, len, unit);
            // The mean is made exact at the centre, where the noise term would smooth it.
            mean.offset = column.offset - dot(&mean.weights, &at_centre);
            mean
        });
        let constraints = constraints.collect();
        Some(Self { process, objective, constraints, cliff, valued, spread, warped })
    }

    /// The mean at each point with a value, up to a constant; and the share of noise in the
    /// variance of the values.
    pub fn smoothed(&self) -> (Vec<f64>, f64) {
        let (noise, Mean { weights, unit, amplitude, .. }) =
            (self.process.kernel.noise, &self.objective);
        let means = self.warped.iter().zip(weights).map(|(y, a)| unit * (y - noise * a));
        let count = self.valued as f64;
        let mean = self.warped.iter().sum::<f64>() / count;
        let variance = self.warped.iter().map(|y| (y - mean).squared()).sum::<f64>() / count;
        (means.collect(), noise * amplitude.squared() / variance)
    }

    /// For each constraint, the unit of the objective over its own.
    pub fn ratios(&self) -> impl Iterator<Item = f64> {
        self.constraints.iter().map(|mean| self.objective.unit / mean.unit)
    }

    /// L^-1 y for the Lagrangian, at the points with values. Multipliers are in the means' units.
    fn lagrangian(&self, multipliers: &[f64]) -> Vec<f64> {
        let mut whitened = self.objective.whitened.clone();
        for (mean, &multiplier) in self.constraints.iter().zip(multipliers) {
            add_multiple(&mut whitened, multiplier, &mean.whitened);
        }
        whitened[self.valued..].fill(0.0);
        whitened
    }

    pub fn amplitude(&self, multipliers: &[f64]) -> f64 {
        norm(&self.lagrangian(multipliers)) / (self.valued.max(1) as f64).sqrt()
    }

    /// The weights of the Lagrangian's mean, scaled to unit variance. The kernel learns from it,
    /// since its curvature is the one that decides the steps along the constraints.
    pub fn lesson(&self, multipliers: &[f64]) -> Option<Vec<f64>> {
        let amplitude = self.amplitude(multipliers);
        let mut weights = self.process.weights(&self.lagrangian(multipliers), self.valued);
        scale(&mut weights, 1.0 / amplitude);
        amplitude.is_normal().then_some(weights)
    }
}

impl Mean {
    fn new(process: &Process, whitened: Vec<f64>, len: usize, unit: f64) -> Self {
        let amplitude = norm(&whitened) / (len.max(1) as f64).sqrt();
        Self { weights: process.weights(&whitened, len), offset: 0.0, unit, whitened, amplitude }
    }
}

/// A constraint's changes from its value `offset` at the centre, both in units of a usual change.
struct Column {
    values: Vec<f64>,
    offset: f64,
    unit: f64,
}

impl Column {
    fn new(rows: &[&[f64]], centre: &[f64], j: usize) -> Self {
        // An infinite value counts as the most extreme finite one.
        let finite = rows.iter().map(|row| row[j]).filter(|c| c.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(l, h), c| (l.min(c), h.max(c)));
        let known = |c: f64| if low <= high { c.clipped(low, high) / 2.0 } else { -1.0 };
        let mut values: Vec<f64> =
            rows.iter().map(|row| known(row[j]) - known(centre[j])).collect();
        let mut sizes: Vec<f64> =
            values.iter().map(|c| c.abs()).filter(|c| c.is_normal()).collect();
        let unit = quantile(&mut sizes, 0.5).unwrap_or(0.0);
        let scaled =
            |c: f64| if unit > 0.0 { (c / unit).clipped(-MOST_SPREADS, MOST_SPREADS) } else { 0.0 };
        values.iter_mut().for_each(|c| *c = scaled(*c));
        Self { values, offset: scaled(known(centre[j])), unit: 2.0 * unit }
    }
}

/// The warp under which the heights are likeliest (Snelson, Rasmussen and Ghahramani 2003), and
/// L^-1 times the warped heights.
fn likeliest_warp(process: &Process, heights: &[f64], len: usize) -> (Warp, Vec<f64>) {
    let (mut warped, mut log_slopes) = (heights.to_vec(), heights.to_vec());
    let fits = WARPS.map(|warp| {
        vectorised!(simd => for_lanes!(simd, heights.len(), |at| {
            let (height, log_slope) = warp.apply(at.load(heights));
            at.store(&mut warped, height);
            at.store(&mut log_slopes, log_slope)
        }));
        let whitened = process.whiten(&warped, len);
        let misfit = len as f64 / 2.0 * ln(dot(&whitened, &whitened) + 1e-300);
        (log_slopes.iter().sum::<f64>() - misfit, warp, whitened)
    });
    let [first, others @ ..] = fits;
    let (_, warp, whitened) = others.into_iter().fold(first, |a, b| if b.0 > a.0 { b } else { a });
    (warp, whitened)
}
