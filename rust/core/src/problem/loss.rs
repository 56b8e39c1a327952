//! From residuals to a cost: their sum of squares, or of a loss that gives outliers less weight.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::dot;

/// The functions rho(z) of `scipy.optimize.least_squares`, where z is a squared residual.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rho {
    Linear,
    SoftL1,
    Huber,
    Cauchy,
    Arctan,
}

/// A residual r costs `scale^2 rho((r / scale)^2)`.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct Loss(pub Rho, pub f64);

impl Loss {
    pub fn cost(self, residuals: &[f64]) -> f64 {
        match self.0 {
            Rho::Linear => dot(residuals, residuals),
            // A bounded loss must not turn a failure into a number.
            _ => residuals.iter().map(|&r| if r.is_finite() { self.of(r) } else { r.abs() }).sum(),
        }
    }

    /// Restates residuals so that their sum of squares is the cost. They stay smooth.
    pub(crate) fn restate(self, residuals: &mut [f64]) {
        if self.0 != Rho::Linear {
            residuals.iter_mut().for_each(|r| *r = self.of(*r).sqrt().copysign(*r));
        }
    }

    fn of(self, residual: f64) -> f64 {
        let Self(rho, scale) = self;
        let z = (residual / scale) * (residual / scale);
        let loss = match rho {
            Rho::Linear => z,
            // 2 (sqrt(1 + z) - 1), without the cancellation.
            Rho::SoftL1 => 2.0 * z / ((1.0 + z).sqrt() + 1.0),
            Rho::Huber if z <= 1.0 => z,
            Rho::Huber => 2.0 * z.sqrt() - 1.0,
            Rho::Cauchy => libm::log1p(z),
            Rho::Arctan => libm::atan(z),
        };
        scale * scale * loss
    }
}
