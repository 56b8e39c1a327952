//! A smooth map from all of space onto the box, so that a solver needs no bounds and an optimum
//! on a wall becomes an ordinary minimum. The box is at least 1 wide.

use fearless_simd::SimdMask;

use super::domain::Domain;
use crate::numeric::simd::{Lanes, for_lanes, for_stride, vectorised};

/// The map is the identity further than this from a wall, and a parabola nearer.
const MARGIN: f64 = 0.05;

/// Folds padded rows that follow one another.
pub fn fold(domain: &Domain, points: &mut [f64]) {
    vectorised!(simd => for_stride!(domain.lower.len(), |stride| {
        let (lower, upper) = (&domain.lower[..stride], &domain.upper[..stride]);
        for point in points.chunks_exact_mut(stride) {
            for_lanes!(simd, stride, |at| {
                let (lower, upper) = (at.load(lower), at.load(upper));
                let (mut u, start, end) = (at.load(point), lower - MARGIN, upper + MARGIN);
                let is_within = u.clipped(start, end).equals(u);
                if !is_within.all_true() {
                    // Measured from the wall that was passed, since the other may be too far to add.
                    let (is_below, period) = (u.below(start), (end - start) * 2.0);
                    let beyond = u - start.when(is_below, end);
                    let inside = (beyond - (beyond / period).nearest() * period).magnitude();
                    u = u.when(is_within, (start + inside).when(is_below, end - inside));
                }
                let near_lower = lower + (u - start).squared() * (0.25 / MARGIN);
                let near_upper = upper - (end - u).squared() * (0.25 / MARGIN);
                let x = near_lower.when(u.below(lower + MARGIN), near_upper.when((upper - MARGIN).below(u), u));
                at.store(point, x.clipped(lower, upper))
            });
        }
    }));
}

pub fn unfold(domain: &Domain, point: &mut [f64]) {
    for ((x, lower), upper) in point[..domain.dim].iter_mut().zip(&domain.lower).zip(&domain.upper)
    {
        if *x < lower + MARGIN {
            *x = lower - MARGIN + (4.0 * MARGIN * (*x - lower)).max(0.0).sqrt();
        } else if *x > upper - MARGIN {
            *x = upper + MARGIN - (4.0 * MARGIN * (upper - *x)).max(0.0).sqrt();
        }
    }
}
