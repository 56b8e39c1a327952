//! A power of each variable that has one sign: 1 for the variable itself, near 0 for its logarithm
//! (Box and Cox 1964). Rates and sizes often act through such a power, and the run learns which.

use serde::{Deserialize, Serialize};

use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, add_multiple};
use crate::numeric::simd::Lanes;
use crate::problem::Domain;

/// Between nearer bounds, a power makes no difference.
const LEAST_RATIO: f64 = 2.0;
/// Bounds in this ratio may be better searched in their logarithm from the start.
const LOG_RATIO: f64 = 20.0;
/// A variable with a bound at zero stays linear below this share of its other bound.
const LINEAR_BELOW: f64 = 1e-4;
/// As good as a logarithm, and the formula still keeps 14 digits.
const LEAST_POWER: f64 = 0.01;
/// The range of a step, which is cut short where `RATE` times the slope is under 1. Tuned on the
/// curve fits and CEC 2006.
const STEPS: (f64, f64) = (0.01, 0.1);
const RATE: f64 = 0.2;
const GROWTH: f64 = 1.3;

/// The offset of x from the centre is `sign` `unit` (r^p - 1) / p, with r = size(x) / size(centre).
#[derive(Clone, Serialize, Deserialize)]
struct Power {
    axis: usize,
    sign: f64,
    shift: f64,
    power: f64,
    unit: f64,
    /// The size of the centre.
    centre: f64,
    /// The last change of the power.
    step: f64,
}

impl Power {
    fn size(&self, x: f64) -> f64 {
        (self.sign * x + self.shift).at_least(1e-300)
    }

    fn log_ratio(&self, x: f64) -> f64 {
        ln((self.size(x) / self.centre).clipped(1e-300, 1e300))
    }

    fn offset(&self, log_ratio: f64) -> f64 {
        self.sign * self.unit * (exp(self.power * log_ratio) - 1.0) / self.power
    }
}

/// Coordinates whose origin is one point of a domain.
#[derive(Clone, Serialize, Deserialize)]
pub struct Powers {
    centre: Vec<f64>,
    powers: Vec<Power>,
}

impl Powers {
    /// They map the cube of side 1 that begins at `corner` to that which begins at 0, and are
    /// `logarithmic` in the variables that span decades there.
    pub fn new(domain: &Domain, corner: &[f64], logarithmic: bool) -> Self {
        let powers = (0..domain.dim).filter_map(|axis| {
            let cell = domain.integers.iter().find(|i| i.axis == axis).map_or(0.0, |i| i.cell);
            let (lower, upper) = (domain.lower[axis], domain.upper[axis]);
            let sign = if lower + upper > 0.0 { 1.0 } else { -1.0 };
            let (near, far) = ((sign * lower).min(sign * upper), (sign * lower).max(sign * upper));
            let (first, last) = (corner[axis], (corner[axis] + 1.0).min(upper));
            let most = (sign * first).max(sign * last);
            let shift = if near > 1e-200 { 0.0 } else { cell.max(LINEAR_BELOW * most) };
            if near < -cell || far + shift < LEAST_RATIO * (near + shift) {
                return None;
            }
            let decades = logarithmic && most + shift >= LOG_RATIO * (most - 1.0 + shift);
            let power = if decades { LEAST_POWER } else { 1.0 };
            let mut new = Power { axis, sign, shift, power, unit: 1.0, centre: 1.0, step: 0.0 };
            new.centre = new.size(first);
            new.unit = 1.0 / new.offset(new.log_ratio(last));
            Some(new)
        });
        Self { centre: corner.to_vec(), powers: powers.collect() }
    }

    pub fn is_linear(&self) -> bool {
        self.powers.iter().all(|power| power.power == 1.0)
    }

    pub fn is_empty(&self) -> bool {
        self.powers.is_empty()
    }

    pub fn move_to(&mut self, centre: &[f64]) {
        self.centre.copy_from_slice(centre);
        for power in &mut self.powers {
            power.unit *= exp(power.power * power.log_ratio(centre[power.axis]));
            power.centre = power.size(centre[power.axis]);
        }
    }

    /// Writes the coordinates of a point.
    pub fn offset(&self, point: &[f64], out: &mut [f64]) {
        out.copy_from_slice(point);
        add_multiple(out, -1.0, &self.centre);
        for power in &self.powers {
            out[power.axis] = match power.power {
                1.0 => out[power.axis] * (power.unit / power.centre),
                _ => power.offset(power.log_ratio(point[power.axis])),
            };
        }
    }

    pub fn point(&self, offset: &[f64]) -> Vec<f64> {
        let mut point = offset.to_vec();
        add_multiple(&mut point, 1.0, &self.centre);
        for &Power { axis, sign, shift, power, unit, centre, .. } in &self.powers {
            let base = sign * power * offset[axis] / unit;
            point[axis] = match power {
                1.0 => self.centre[axis] + sign * centre * base,
                _ => sign * (centre * exp(ln((1.0 + base).at_least(1e-300)) / power) - shift),
            };
        }
        point
    }

    /// Moves each power up the likelihood, whose slopes by the coordinates of each of the `points`
    /// are given. Steps grow while they agree, and else halve (Riedmiller and Braun
    /// 1993).
    pub fn adapt(&mut self, points: &Matrix, slopes: &Matrix) {
        for power in &mut self.powers {
            let axis = power.axis;
            let logs: Vec<f64> =
                (0..slopes.len()).map(|i| power.log_ratio(points[i][axis])).collect();
            // The metric learns the size of the coordinate, so that is held fixed here.
            let (mut by_power, mut by_unit, mut overlap, mut size) = (0.0, 0.0, 0.0, 0.0);
            for (i, &log) in logs.iter().enumerate() {
                let offset = power.offset(log);
                let change =
                    (offset + power.sign * power.unit / power.power) * log - offset / power.power;
                by_power += slopes[i][axis] * change;
                by_unit += slopes[i][axis] * offset;
                overlap += offset * change;
                size += offset * offset;
            }
            let slope = by_power - by_unit * overlap / size;
            if !slope.is_finite() {
                continue;
            }
            let length = power.step.abs() * if slope * power.step > 0.0 { GROWTH } else { 0.5 };
            power.step = length.clipped(STEPS.0, STEPS.1).copysign(slope);
            let change = power.step * (RATE * slope.abs()).min(1.0);
            power.power = (power.power + change).clipped(LEAST_POWER, 1.0);
            let new_size: f64 = logs.iter().map(|&log| power.offset(log).squared()).sum();
            power.unit *= (size / new_size).sqrt();
        }
    }
}
