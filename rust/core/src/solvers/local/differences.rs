//! Gradients by finite differences along the probes of a metric.
//!
//! Probes are short and on one side while the function looks smooth. One more point tests that. If
//! it shows noise, a ripple or rounding, differences are central and sized to it (Moré and Wild,
//! "Estimating computational noise", 2011).

use serde::{Deserialize, Serialize};

use super::bfgs::{MAX_DENSE, Metric};
use crate::numeric::matrix::{Matrix, dot, rows, zero_row};

pub const FIRST_LENGTH: f64 = 1e-6;
/// The length of a probe as a share of the last step, and of a one-sided probe as a share of that.
const SHARE_OF_STEP: f64 = 0.01;
const ONE_SIDED_SHARE: f64 = 1e-3;
/// One iteration in this many probes on both sides, to measure curvature. A dense metric does
/// without that for so many iterations. Tuned on BBOB.
const CURVATURE_PERIOD: u32 = 4;
const FIRST_CURVATURE: u32 = 12;
/// The rounding error of f, relative to it.
const ROUNDING: f64 = 1e-15;
/// Where the point that gauges the noise lies on a central probe.
const GAUGE_SHARE: f64 = 1e-3;
/// Rounding to integers is noise too. A probe spans at least so many cells, and the gauge so many.
const LEAST_CELLS: f64 = 4.0;
const GAUGE_CELLS: f64 = 1.5;
/// One-sided differences are spoilt by noise of this share of their size.
const SPOILT: f64 = 1e-3;
/// Under noise a probe changes f by this multiple of it, and is lost if by less than the next. One
/// gauge may be far too small, so the estimate falls by at most the last factor. Tuned on BBOB.
const CLEAR_OF_NOISE: f64 = 10.0;
const LOST_IN_NOISE: f64 = 3.0;
const NOISE_DECAY: f64 = 0.3;
/// Probes that see nothing grow by this factor, up to this share of the box.
const GROWTH: f64 = 30.0;
const MAX_PROBE: f64 = 0.05;
/// With many variables a batch has about this many probes, so that it too takes O(d) memory.
const MAX_BATCH: usize = 64;
/// A rise is a penalty if it is this many times f, and this many times that on the other side.
const PENALTY: (f64, f64) = (1e3, 1e6);
/// In place of a c of -inf, so that sums stay finite.
pub const FAR_INSIDE: f64 = -1e100;

pub enum Reading {
    /// More probes are needed, from this one on.
    From(usize),
    Complete,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Differences {
    /// The axes that move, and the longest cell of any integer among them.
    pub axes: Vec<usize>,
    cell: f64,
    first_central: u32,
    /// The points that are evaluated at a time.
    pub width: usize,
    /// That of a central probe.
    pub length: f64,
    /// The shortest probe whose effect on f stands clear of rounding.
    shortest: f64,
    /// The gradients that have been taken.
    pub count: u32,
    /// After any failure all differences are central.
    pub is_central: bool,
    /// The size of the noise in f, once any has been seen.
    pub noise: Option<f64>,
    /// A row for f and for each constraint, along the probes.
    pub gradients: Matrix,
    /// The second differences of the Lagrangian, or 0 where they are not known.
    pub curvatures: Vec<f64>,
}

/// The point at which differences are taken.
#[derive(Clone, Copy)]
pub struct Centre<'a> {
    pub u: &'a [f64],
    pub values: &'a [f64],
    pub multipliers: &'a [f64],
    pub metric: &'a Metric,
}

impl Differences {
    pub fn new(axes: Vec<usize>, cell: f64, dim: usize, values: &[f64]) -> Self {
        Self {
            is_central: cell > 0.0,
            cell,
            first_central: if dim <= MAX_DENSE { FIRST_CURVATURE } else { 0 },
            axes,
            width: 1,
            length: FIRST_LENGTH.max(LEAST_CELLS * cell),
            shortest: (ROUNDING * values[0].abs()).sqrt(),
            count: 0,
            noise: None,
            gradients: Matrix::zeros(values.len(), dim),
            curvatures: zero_row(dim),
        }
    }

    pub fn sides(&self) -> usize {
        let is_periodic = self.count >= self.first_central && self.count % CURVATURE_PERIOD == 1;
        if self.is_central || is_periodic { 2 } else { 1 }
    }

    /// The least change of f that means anything.
    pub fn resolution(&self, f: f64, over_noise: f64) -> f64 {
        (over_noise * self.noise.unwrap_or(0.0)).max(100.0 * ROUNDING * f.abs())
    }

    /// Sizes the probes for a point reached by a step of this length.
    pub fn follow(&mut self, step: f64, f: f64) {
        self.shortest = (ROUNDING * f.abs()).sqrt();
        self.length = (SHARE_OF_STEP * step).max(self.shortest);
        self.clear_noise();
    }

    /// In the metric f has a curvature near 1, so a probe changes it by its length squared.
    pub fn clear_noise(&mut self) {
        self.length = self.length.max((CLEAR_OF_NOISE * self.noise.unwrap_or(0.0)).sqrt());
    }

    fn has_gauge(&self, first: usize) -> bool {
        first == 0 && (self.count == 0 || self.is_central)
    }

    fn chunk(&self, first: usize, metric: &Metric) -> &[usize] {
        if metric.is_dense() {
            return &self.axes[first..];
        }
        let room = MAX_BATCH.next_multiple_of(self.width) - usize::from(self.has_gauge(first));
        &self.axes[first..self.axes.len().min(first + room / self.sides())]
    }

    /// The number of points that `push` adds.
    pub fn batch_len(&self, first: usize, metric: &Metric) -> usize {
        self.sides() * self.chunk(first, metric).len() + usize::from(self.has_gauge(first))
    }

    fn offset(&self) -> f64 {
        if self.sides() == 2 {
            self.length
        } else {
            (ONE_SIDED_SHARE * self.length).max(self.shortest)
        }
    }

    /// Where the gauge lies, as a multiple of the first probe.
    fn gauge_share(&self, metric: &Metric) -> f64 {
        if self.sides() == 1 {
            return 2.0;
        }
        let cells = self.cell / (self.length * metric.probe_size(self.axes[0]));
        GAUGE_SHARE.max(GAUGE_CELLS * cells).min(0.5)
    }

    /// Adds the probes from number `first` on to a batch.
    pub fn push(&self, first: usize, Centre { u, metric, .. }: Centre<'_>, batch: &mut Matrix) {
        let offset = self.offset();
        metric.push_probes(u, self.chunk(first, metric), &[offset, -offset][..self.sides()], batch);
        if self.has_gauge(first) {
            metric.push_probes(u, &self.axes[..1], &[self.gauge_share(metric) * offset], batch);
        }
    }

    /// Takes the rows of the points that `push` added.
    pub fn read(&mut self, first: usize, centre: Centre<'_>, values: &[f64]) -> Reading {
        let (width, count) = (centre.values.len(), self.chunk(first, centre.metric).len());
        let (probes, gauge) = values.split_at(self.sides() * count * width);
        let is_blind = |row: &&[f64]| row[0] == centre.values[0] && *row == centre.values;
        let blind = rows(probes, width).filter(is_blind).count();
        let (signal, noise) =
            gauge.first().map_or((0.0, 0.0), |&gauge| self.signal_and_noise(centre, probes, gauge));
        if self.sides() == 1 {
            // A short probe is lost on a function with few digits, and a failed one tells nothing.
            let has_failed = rows(probes, width).any(|row| !row[0].is_finite());
            if blind > 0 || has_failed || noise > SPOILT * signal {
                self.is_central = true;
                self.noise = (noise > SPOILT * signal).then_some(noise);
                self.clear_noise();
                self.length = self.length.min(MAX_PROBE);
                return Reading::From(0);
            }
        } else if first == 0 {
            if noise > 0.0 || self.noise.is_some() {
                self.noise = Some(noise.max(NOISE_DECAY * self.noise.unwrap_or(0.0)));
            }
            let longest = self.length * centre.metric.probe_size(self.axes[0]);
            let is_lost = blind == 2 * count || signal < LOST_IN_NOISE * noise;
            if is_lost && longest < MAX_PROBE && (self.count <= 1 || self.cell > 0.0) {
                self.length *= GROWTH.min(2.0 * MAX_PROBE / longest);
                return Reading::From(0);
            }
        }
        if self.sides() == 1 {
            self.differentiate_forward(first, centre.values, probes);
        } else {
            for (index, rows) in (first..).zip(rows(probes, 2 * width)) {
                self.differentiate_centrally(self.axes[index], centre, rows);
            }
        }
        if first + count < self.axes.len() {
            Reading::From(first + count)
        } else {
            Reading::Complete
        }
    }

    /// The mean change of f over the probes, and how far the gauge lies from what the first predicts.
    fn signal_and_noise(&self, centre: Centre<'_>, probes: &[f64], gauge: f64) -> (f64, f64) {
        let (here, at) = (centre.values, self.gauge_share(centre.metric));
        let changes = || probes.iter().step_by(here.len()).map(|f| f - here[0]);
        let finite = || changes().filter(|change| change.is_finite());
        let signal = finite().map(f64::abs).sum::<f64>() / finite().count().max(1) as f64;
        let (ahead, behind) = (probes[0] - here[0], changes().nth(1).unwrap_or(0.0));
        let (expected, allowed) = if self.sides() == 1 {
            (at * ahead, 0.0)
        } else {
            // A kink at the centre explains an error of this size.
            let parabola = 0.5 * at * (ahead - behind + at * (ahead + behind));
            (parabola, 2.0 * GAUGE_SHARE * (ahead.abs() + behind.abs()))
        };
        let error = (gauge - here[0] - expected).abs();
        let is_noise = error.is_finite() && error > allowed + 100.0 * ROUNDING * here[0].abs();
        (signal, if is_noise { error } else { 0.0 })
    }

    fn differentiate_forward(&mut self, first: usize, here: &[f64], probes: &[f64]) {
        let (offset, stride) = (self.offset(), self.gradients.stride());
        let gradients = self.gradients.flat_mut();
        for (&axis, ahead) in self.axes[first..].iter().zip(rows(probes, here.len())) {
            for (j, (&ahead, &here)) in ahead.iter().zip(here).enumerate() {
                gradients[j * stride + axis] = slope(j, ahead, here, offset);
            }
            self.curvatures[axis] = 0.0;
        }
    }

    fn differentiate_centrally(&mut self, axis: usize, centre: Centre<'_>, rows: &[f64]) {
        let (here, offset) = (centre.values, self.offset());
        let (ahead, behind) = rows.split_at(here.len());
        // A probe that fails, or meets a wall of large penalties, leaves a one-sided difference.
        let sides = [(ahead, behind), (behind, ahead)].map(|(row, opposite)| {
            let (rise, usual) = (row[0] - here[0], (opposite[0] - here[0]).abs());
            let is_penalty = rise > PENALTY.0 * here[0].abs() && rise > PENALTY.1 * usual;
            (rise.is_finite() && !is_penalty).then_some(row)
        });
        let distance = offset * sides.iter().flatten().count().max(1) as f64;
        let [ahead, behind] = sides.map(|side| side.unwrap_or(here));
        for (j, (&ahead, &behind)) in ahead.iter().zip(behind).enumerate() {
            self.gradients[j][axis] = slope(j, ahead, behind, distance);
        }
        let lagrangian = |row: &[f64]| row[0] + dot(centre.multipliers, &row[1..]);
        self.curvatures[axis] = match sides {
            [Some(_), Some(_)] => lagrangian(ahead) + lagrangian(behind) - 2.0 * lagrangian(here),
            _ => 0.0,
        };
    }
}

/// That of output `j`. A constraint that is far inside at either end has none.
fn slope(j: usize, ahead: f64, behind: f64, distance: f64) -> f64 {
    if j == 0 || ahead.min(behind) > FAR_INSIDE { (ahead - behind) / distance } else { 0.0 }
}
