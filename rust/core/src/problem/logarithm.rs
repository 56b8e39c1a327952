//! Logarithmic coordinates, for a variable whose size is known only within decades.

use serde::{Deserialize, Serialize};

use super::space::Variable;
use crate::numeric::math::{exp, ln};
use crate::numeric::simd::Lanes;

/// Bounds of one sign with this ratio may be better searched in their logarithm.
const LEAST_RATIO: f64 = 20.0;
/// With this ratio, they say that it is.
const PLAIN_RATIO: f64 = 1e5;
/// A variable with a bound at zero is linear below this share of its other bound. Tuned on fits.
const FLOOR: f64 = 1e-4;
/// A search by magnitude goes this much closer to zero, for constants in SI units.
const DEPTH: f64 = 1e-12;
/// An integer with fewer values than this is searched well enough as it is.
const LEAST_INTEGERS: f64 = 1e3;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Logarithm {
    /// On both sides of zero the coordinate is ln(1 + |x|), with the sign of x. On one side it is
    /// s ln(s x + o), with this sign s and offset o.
    side: Option<(f64, f64)>,
    is_integer: bool,
}

impl Logarithm {
    pub fn of_decades(variable: &Variable) -> Option<Self> {
        Self::one_sided(variable, |far| FLOOR * far)
    }

    pub fn of_magnitude(variable: &Variable) -> Option<Self> {
        if variable.lower < 0.0 && variable.upper > 0.0 {
            let both = Self { side: None, is_integer: variable.integer };
            return variable.is_very_wide().then_some(both);
        }
        Self::one_sided(variable, |far| DEPTH * (FLOOR * far).min(1.0))
    }

    fn one_sided(variable: &Variable, floor: impl Fn(f64) -> f64) -> Option<Self> {
        let sign = if variable.upper > 0.0 { 1.0 } else { -1.0 };
        let (a, b) = (sign * variable.lower, sign * variable.upper);
        let (near, far, is_integer) = (a.min(b), a.max(b), variable.integer);
        let floor = if is_integer { 1.0 } else { floor(far) };
        let offset = if near == 0.0 { floor } else { 0.0 };
        let spans_decades = near + offset > 1e-300 && far >= LEAST_RATIO * near;
        (spans_decades && (!is_integer || far >= LEAST_INTEGERS))
            .then_some(Self { side: Some((sign, offset)), is_integer })
    }

    pub fn encode(self, x: f64) -> f64 {
        let (sign, offset) = self.side.unwrap_or((x.signum(), 1.0));
        sign * ln(sign * x + offset)
    }

    #[inline(always)]
    pub fn decode(self, z: f64) -> f64 {
        let (sign, offset) = self.side.unwrap_or((z.signum(), 1.0));
        let x = sign * (exp(sign * z) - offset);
        if self.is_integer { x.nearest() + 0.0 } else { x }
    }
}

/// A bound at zero does not count, since it mostly says only that the variable is not negative.
pub fn spans_many_decades(variable: &Variable) -> bool {
    let (a, b) = (variable.lower.abs(), variable.upper.abs());
    a.min(b) > 0.0 && a.max(b) >= PLAIN_RATIO * a.min(b)
}
