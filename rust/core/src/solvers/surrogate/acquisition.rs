//! Where to evaluate next: the least lower confidence bound in a ball round the best point.
//!
//! It is found by Newton steps on the model, which become SQP steps when there are constraints.

use super::frame::Frame;
use super::model::Model;
use super::process::Probe;
use super::trust_region::{self, Plane};
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{add_multiple, dot, norm, scale, zero_row};
use crate::numeric::random::Random;
use crate::numeric::simd::Lanes;
use crate::problem::violation;

/// Standard deviations by which a point should be inside an inequality.
const CAUTION: f64 = 0.1;
/// Below this the variance is rounding error.
const LEAST_VARIANCE: f64 = 1e-15;
/// A multiplier beyond this only says that the constraints cannot be met in the ball.
const MOST_MULTIPLIER: f64 = 1e3;
const STARTS: usize = 6;
const NEAREST_START: f64 = 0.01;
const NEWTON_STEPS: usize = 4;
/// Without constraints, a Newton step that is this short beside the place is the last.
const SETTLED: f64 = 0.3;
const BACKTRACKS: [f64; 4] = [1.0, 0.35, 0.1225, 0.042_875];

/// The model's forecast at one place.
pub struct Forecast {
    pub probe: Probe,
    deviation: f64,
    bound: f64,
    /// Each constraint's mean, with its margin of caution.
    constraints: Vec<f64>,
}

pub struct Acquisition<'a> {
    pub model: &'a Model,
    pub equalities: &'a [bool],
    /// The weight of the standard deviation in the bound.
    optimism: f64,
    /// The Lagrange multipliers at the end of the last descent, in the units of the means.
    pub multipliers: Vec<f64>,
    /// The weight of each violation in the merit.
    penalties: Vec<f64>,
}

impl<'a> Acquisition<'a> {
    pub fn new(
        model: &'a Model,
        equalities: &'a [bool],
        multipliers: Vec<f64>,
        confidence: f64,
    ) -> Self {
        let optimism = confidence * model.amplitude(&multipliers);
        let penalties = multipliers.iter().map(|multiplier| 1.0 + 2.0 * multiplier.abs()).collect();
        Self { model, equalities, optimism, multipliers, penalties }
    }

    pub fn forecast(&self, z: Vec<f64>) -> Forecast {
        let Model { process, objective, constraints, .. } = self.model;
        let probe = process.probe(z);
        let deviation = process.variance(&probe).at_least(LEAST_VARIANCE).sqrt();
        let bound = dot(&objective.weights, &probe.covariances) - self.optimism * deviation;
        let constraints = constraints.iter().zip(self.equalities).map(|(mean, &equality)| {
            let margin = if equality { 0.0 } else { CAUTION * mean.amplitude * deviation };
            mean.offset + dot(&mean.weights, &probe.covariances) + margin
        });
        Forecast { constraints: constraints.collect(), probe, deviation, bound }
    }

    pub fn merit(&self, forecast: &Forecast) -> f64 {
        forecast.bound + penalty(&forecast.constraints, self.equalities, &self.penalties)
    }

    /// The best of a few places in random directions, from the ball's edge to near its centre.
    pub fn start(&self, frame: &Frame<'_>, radius: f64, random: &mut Random) -> Forecast {
        let dim = self.model.process.points.dim();
        let starts: [Forecast; STARTS] = std::array::from_fn(|k| {
            let (mut z, rank) = (zero_row(dim), k as f64 / (STARTS - 1) as f64);
            random.normals(dim, &mut z);
            let factor = radius * exp(rank * rank * ln(NEAREST_START)) / (norm(&z) + 1e-300);
            scale(&mut z, factor);
            let mut z = frame.clipped(&z);
            let fallen = self.model.cliff.as_ref().is_some_and(|cliff| cliff.excess(&z) > 0.0);
            let factor = if fallen { 0.0 } else { (radius / norm(&z)).at_most(1.0) };
            scale(&mut z, factor);
            self.forecast(z)
        });
        let [first, others @ ..] = starts;
        others.into_iter().fold(first, |a, b| if self.merit(&b) < self.merit(&a) { b } else { a })
    }

    /// Lowers the merit from a start that is in the ball and behind the `walls`.
    pub fn descend(&mut self, mut best: Forecast, radius: f64, walls: Vec<Plane>) -> Forecast {
        let Model { process, objective, constraints, cliff, .. } = self.model;
        let mut planes = walls;
        planes.extend(cliff.clone());
        let fixed = planes.len();
        for _ in 0..NEWTON_STEPS {
            let (probe, z) = (&best.probe, &best.probe.z);
            let mut weights = objective.weights.clone();
            for (j, mean) in constraints.iter().enumerate() {
                add_multiple(&mut weights, self.multipliers[j], &mean.weights);
                let normal = process.gradient(probe, &mean.weights);
                let level = dot(&normal, z) - best.constraints[j];
                let plane = Plane::new(normal, level, self.equalities[j]);
                match planes.get_mut(fixed + j) {
                    Some(old) => *old = plane.following(old),
                    None => planes.push(plane),
                }
            }
            // The curvature of the standard deviation is left out, since it is dear and erratic.
            let hessian = process.hessian(probe, &weights);
            let (mut gradient, mut shift) =
                (process.gradient(probe, &objective.weights), z.clone());
            if best.deviation > LEAST_VARIANCE.sqrt() {
                let factor = -self.optimism / (2.0 * best.deviation);
                add_multiple(&mut gradient, factor, &process.variance_gradient(probe));
            }
            hessian.combine(z, &mut shift);
            add_multiple(&mut gradient, -1.0, &shift);
            let mut step = trust_region::solve(&gradient, &hessian, radius, &mut planes);
            add_multiple(&mut step, -1.0, z);
            for (j, plane) in planes[fixed..].iter().enumerate() {
                let most = MOST_MULTIPLIER;
                self.multipliers[j] = plane.multiplier().clipped(-most, most);
                self.penalties[j] = self.penalties[j].max(2.0 * self.multipliers[j].abs());
            }
            let mut trials = BACKTRACKS.into_iter().map(|share| {
                let mut trial = z.clone();
                add_multiple(&mut trial, share, &step);
                self.forecast(trial)
            });
            match trials.find(|trial| self.merit(trial) < self.merit(&best)) {
                Some(better) => best = better,
                None => break,
            }
            if constraints.is_empty() && norm(&step) < SETTLED * norm(&best.probe.z) {
                break;
            }
        }
        best
    }
}

/// The weighted sum of the violations of constraints that have these values.
pub fn penalty(values: &[f64], equalities: &[bool], weights: &[f64]) -> f64 {
    let violations = values.iter().zip(equalities).map(|(&c, &eq)| violation(c, eq));
    violations.zip(weights).map(|(violation, weight)| violation * weight).sum()
}
