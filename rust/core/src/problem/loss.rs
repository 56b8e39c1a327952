//! From residuals to a cost: their sum of squares, or of a loss that gives outliers less weight.

use serde::{Deserialize, Serialize};

use crate::numeric::math::{arctan, ln_1p};
use crate::numeric::matrix::dot;
use crate::numeric::simd::{Lanes, PADDING, for_lanes, sum_lanes, vectorised};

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
            _ => vectorised!(simd => {
                sum_lanes!(simd, residuals.len(), |at| self.of(at.load(residuals)))
            }),
        }
    }

    /// Restates residuals so that their sum of squares is the cost. They stay smooth.
    pub(crate) fn restate(self, residuals: &mut [f64]) {
        if self.0 != Rho::Linear {
            let (body, tail) = residuals.split_at_mut(residuals.len() / PADDING * PADDING);
            vectorised!(simd => for_lanes!(simd, body.len(), |at| {
                at.store(body, self.signed_root(at.load(body)))
            }));
            tail.iter_mut().for_each(|r| *r = self.signed_root(*r));
        }
    }

    #[inline(always)]
    fn signed_root<V: Lanes>(self, residual: V) -> V {
        let root = self.of(residual).root();
        (-root).when(residual.below(residual.like(0.0)), root)
    }

    #[inline(always)]
    fn of<V: Lanes>(self, residual: V) -> V {
        let (Self(rho, scale), size) = (self, residual.magnitude());
        let scaled = size * scale.recip();
        let z = scaled.squared();
        let loss = match rho {
            Rho::Linear => z,
            // 2 (sqrt(1 + z) - 1), without the cancellation.
            Rho::SoftL1 => z * 2.0 / ((z + 1.0).root() + 1.0),
            Rho::Huber => z.when(z.below(z.like(1.0)), scaled * 2.0 - 1.0),
            Rho::Cauchy => ln_1p(z),
            Rho::Arctan => arctan(z),
        };
        // A bounded loss must not turn a failure into a number.
        (loss * (scale * scale)).when(size.below(size.like(f64::INFINITY)), size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loss_is_its_formula_in_every_lane() {
        type Formula = fn(f64) -> f64;
        let formulas: [(Rho, Formula); 4] = [
            (Rho::SoftL1, |z| 2.0 * libm::expm1(0.5 * libm::log1p(z))),
            (Rho::Huber, |z| if z <= 1.0 { z } else { 2.0 * z.sqrt() - 1.0 }),
            (Rho::Cauchy, libm::log1p),
            (Rho::Arctan, libm::atan),
        ];
        for (rho, formula) in formulas {
            for step in -3000..3000 {
                let (r, count) = (libm::exp(f64::from(step) / 100.0), 1 + step as usize % 19);
                let (loss, mut residuals) = (Loss(rho, 2.0), vec![-r; count]);
                let wanted = 4.0 * formula(r * r / 4.0);
                assert!((loss.cost(&residuals) / (wanted * count as f64) - 1.0).abs() < 1e-14);
                loss.restate(&mut residuals);
                assert!(residuals.iter().all(|it| (it / wanted.sqrt() + 1.0).abs() < 1e-14));
            }
            for failure in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
                assert!(!Loss(rho, 2.0).cost(&[0.0, 1.0, failure, 3.0, 4.0]).is_finite());
            }
        }
    }
}
