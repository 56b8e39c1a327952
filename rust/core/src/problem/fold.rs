//! A smooth map from all of space onto the box, so that a solver needs no bounds and an optimum
//! on a wall becomes an ordinary minimum. The box is a cube of width 1.

use super::domain::Domain;
use crate::numeric::simd::{Lanes, for_lanes, vectorised};

/// The map is the identity further than this from a wall, and a parabola nearer.
const MARGIN: f64 = 0.05;

pub fn fold(domain: &Domain, point: &mut [f64]) {
    const PERIOD: f64 = 2.0 * (1.0 + 2.0 * MARGIN);
    vectorised!(simd => for_lanes!(simd, point.len(), |at| {
        let (lower, upper) = (at.load(&domain.lower), at.load(&domain.upper));
        let (u, start, end) = (at.load(point), lower - MARGIN, upper + MARGIN);
        let reflected = start + (u - start - ((u - start) * (1.0 / PERIOD)).nearest() * PERIOD).magnitude();
        let u = u.when(u.clipped(start, end).equals(u), reflected);
        let near_lower = lower + (u - start).squared() * (0.25 / MARGIN);
        let near_upper = upper - (end - u).squared() * (0.25 / MARGIN);
        let x = near_lower.when(u.below(lower + MARGIN), near_upper.when((upper - MARGIN).below(u), u));
        at.store(point, x.clipped(lower, upper))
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
