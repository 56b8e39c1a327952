//! Makes a guess for variables of which not even the magnitude is known.
//!
//! Along each such axis it fits a parabola to the origin and two probes, and moves the probes until
//! they are about as far out as the vertex. Then it tries all the vertices together.

use serde::{Deserialize, Serialize};

use super::{Context, Solver, Status};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, zero_row};
use crate::numeric::order::quantile;
use crate::problem::{Candidate, Domain};

/// The origin is this far from zero, where an objective may divide or take a logarithm.
const NEARLY_ZERO: f64 = 1e-30;
/// A vertex is believed within this factor of its probes.
const TRUSTED: f64 = 30.0;
/// The most that probes shrink in a round, and that they grow: between bounds, and where there is
/// none, so that the objective might overflow.
const SHRINKING: f64 = 1e-6;
const GROWTH: (f64, f64) = (1e4, 1e2);
const MAX_ROUNDS: u32 = 8;
/// Once probes have shrunk, a change below this share of the cost may be only rounding.
const ROUNDING: f64 = 1e-10;
/// Coupled variables overshoot if each goes to its own vertex, so these shares of the way are tried.
const SHARES: [f64; 3] = [1.0, 0.5, 0.2];

#[derive(Clone, Serialize, Deserialize)]
pub struct Magnitudes {
    origin: Vec<f64>,
    cost: Option<f64>,
    /// The axes that are still probed, and how far out.
    probes: Vec<(usize, f64)>,
    growth: f64,
    rounds: u32,
    /// From the origin to the least that is known along each axis.
    way: Vec<f64>,
    batch: Matrix,
    best: Option<Candidate>,
}

impl Magnitudes {
    /// The domain is natural. Each of `axes` holds zero, and the others keep their values in `point`.
    pub fn new(domain: &Domain, point: &[f64], axes: &[usize], is_bounded: bool) -> Self {
        let mut origin = point.to_vec();
        axes.iter().for_each(|&axis| origin[axis] = NEARLY_ZERO.copysign(far_wall(domain, axis)));
        Self {
            origin,
            cost: None,
            probes: axes.iter().map(|&axis| (axis, 1.0)).collect(),
            growth: if is_bounded { GROWTH.0 } else { GROWTH.1 },
            rounds: 0,
            way: zero_row(domain.dim),
            batch: Matrix::empty(domain.dim),
            best: None,
        }
    }

    /// A point with the magnitudes that were found, and a typical one of them where none was.
    pub fn guess(&self) -> Vec<f64> {
        let mut sizes: Vec<f64> =
            self.way.iter().map(|step| step.abs()).filter(|&size| size > 0.0).collect();
        let typical = quantile(&mut sizes, 0.5).unwrap_or(1.0);
        let mut guess = self.origin.clone();
        for (x, &step) in guess.iter_mut().zip(&self.way) {
            if x.abs() == NEARLY_ZERO {
                *x = if step == 0.0 { typical.copysign(*x) } else { step };
            }
        }
        guess
    }

    /// Takes the changes of cost at an axis's probes. Returns how far out the next are, if any.
    fn follow(&mut self, domain: &Domain, axis: usize, size: f64, rises: [f64; 2]) -> Option<f64> {
        let ([a, b], [rise_a, rise_b]) = (offsets(domain, axis, size), rises);
        if !(rise_a + rise_b).is_finite() {
            return (size <= 1.0).then_some(SHRINKING * size);
        }
        let least = if size < 1.0 { ROUNDING * self.cost?.abs() } else { 0.0 };
        if rise_a.abs().max(rise_b.abs()) <= least {
            return None;
        }
        let curvature = (rise_a / a - rise_b / b) / (a - b);
        let vertex = 0.5 * (a - rise_a / a / curvature);
        if curvature > 0.0 && vertex.abs() <= TRUSTED * size {
            if vertex.abs() < size / TRUSTED {
                return Some(vertex.abs().max(SHRINKING * size));
            }
            // A vertex beyond a wall at zero shows no magnitude.
            self.way[axis] = vertex.clamp(domain.lower[axis], domain.upper[axis]);
            None
        } else if rise_a.min(rise_b) < 0.0 {
            self.way[axis] = if rise_a < rise_b { a } else { b };
            let next = if curvature > 0.0 { vertex.abs() } else { f64::INFINITY };
            let next = next.min(self.growth * size).min(0.5 * far_wall(domain, axis).abs());
            (next > size).then_some(next)
        } else {
            (size <= 1.0).then_some(SHRINKING * size)
        }
    }
}

fn far_wall(domain: &Domain, axis: usize) -> f64 {
    let (lower, upper) = (domain.lower[axis], domain.upper[axis]);
    if upper >= -lower { upper } else { lower }
}

/// Where an axis's two probes lie: on both sides of zero, if there is room.
fn offsets(domain: &Domain, axis: usize, size: f64) -> [f64; 2] {
    let first = size.copysign(far_wall(domain, axis));
    let has_room = (domain.lower[axis]..=domain.upper[axis]).contains(&-first);
    [first, if has_room { -first } else { 2.0 * first }]
}

impl Solver for Magnitudes {
    fn ask(&mut self, Context { domain, .. }: &mut Context<'_>) {
        self.batch.resize(0);
        for &(axis, size) in &self.probes {
            for offset in offsets(domain, axis, size) {
                self.batch.push(&self.origin)[axis] = offset;
            }
        }
        if self.cost.is_none() {
            self.batch.push(&self.origin);
        } else if self.probes.is_empty() {
            for share in SHARES {
                add_multiple(self.batch.push(&self.origin), share, &self.way);
            }
        }
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        debug_assert!(!context.outputs.is_constrained());
        let cost = *self.cost.get_or_insert(values[values.len() - 1]);
        if self.probes.is_empty() {
            let mut best = Candidate { point: self.origin.clone(), values: vec![cost] };
            self.best = best.improve(context.outputs, self.batch.rows(), values).then_some(best);
            return Status::Done;
        }
        self.rounds += 1;
        for ((axis, size), pair) in
            std::mem::take(&mut self.probes).into_iter().zip(values.chunks(2))
        {
            let next = self.follow(context.domain, axis, size, [pair[0] - cost, pair[1] - cost]);
            self.probes.extend(next.filter(|_| self.rounds < MAX_ROUNDS).map(|size| (axis, size)));
        }
        let has_failed = self.probes.is_empty() && self.way.iter().all(|&step| step == 0.0);
        if has_failed || !cost.is_finite() { Status::Done } else { Status::Continue }
    }

    /// The best that all vertices together gave, if it is better than the origin.
    fn best(&self) -> Option<Candidate> {
        self.best.clone()
    }
}
