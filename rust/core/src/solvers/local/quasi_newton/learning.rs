//! What a descent learns from its gradients: the metric, and how far inside the inequalities to aim.

use super::{CURVATURE_OVER_NOISE, QuasiNewton};
use crate::numeric::matrix::{add_multiple, norm, rows};
use crate::solvers::local::bfgs::{damp, divide, multiply};

/// Inequalities are aimed this far inside, so that rounding leaves them met.
const MARGIN: f64 = 1e-12;
/// Where f is undefined they are aimed further in, by this share of their violation.
const OVERSHOOT: f64 = 0.3;

impl QuasiNewton {
    /// Fits M to the curvature along each probe, and to the last step.
    pub(super) fn learn(&mut self) {
        if self.margins.len() < self.multipliers.len() || self.seeks_value {
            let overshoot = if self.seeks_value { OVERSHOOT } else { 0.0 };
            let margin = |(&equality, j): (&bool, usize)| match equality {
                true => 0.0,
                false => {
                    (MARGIN * norm(&self.differences.gradients[j])).max(overshoot * self.values[j])
                }
            };
            self.margins = self.equalities.iter().zip(1..).map(margin).collect();
        }
        if let Some(factors) = self.stretches() {
            self.metric.stretch(&factors);
            for gradients in [&mut self.differences.gradients, &mut self.old_gradients] {
                (0..gradients.len()).for_each(|j| multiply(&mut gradients[j], &factors));
            }
            divide(&mut self.step, &factors);
        }
        if !std::mem::take(&mut self.has_stepped) {
            return;
        }
        // The change of each gradient, and then that of the Lagrangian's in the first row.
        let is_bound = self.is_bound();
        let (gradients, changes) = (&mut self.differences.gradients, self.old_gradients.used_mut());
        changes.iter_mut().zip(gradients.flat()).for_each(|(old, new)| *old = new - *old);
        let (y, of_constraints) = changes.split_at_mut(gradients.stride());
        for (change, &multiplier) in rows(of_constraints, y.len()).zip(&self.multipliers) {
            add_multiple(y, multiplier, change);
        }
        if is_bound && norm(&self.step) > norm(&self.z) {
            damp(&self.step, y);
        }
        self.metric.learn(&self.step, y, gradients);
    }

    /// A factor for each probe, unless no curvature has been measured.
    fn stretches(&mut self) -> Option<Vec<f64>> {
        let differences = &mut self.differences;
        if !std::mem::replace(&mut self.is_sized, true) {
            // The first step is as long as the box is wide.
            let slope = norm(&differences.gradients[0]);
            let factor = if slope.is_normal() { 1.0 / slope.sqrt() } else { 1.0 };
            differences.length /= factor;
            return Some(vec![factor; self.u.len()]);
        }
        let (least, most) = self.metric.stretch_limits();
        let noise = differences.resolution(self.values[0], CURVATURE_OVER_NOISE);
        let stretch = |&curvature: &f64| match curvature > noise {
            true => (differences.length / curvature.sqrt()).clamp(least, most),
            false => 1.0,
        };
        let curvatures = differences.curvatures.iter();
        curvatures
            .clone()
            .any(|&curvature| curvature > noise)
            .then(|| curvatures.map(stretch).collect())
    }
}
