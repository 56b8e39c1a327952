//! The points that a run evaluates before it has a model.

use serde::{Deserialize, Serialize};

use super::powers::Powers;
use crate::numeric::matrix::zero_row;
use crate::numeric::random::Random;
use crate::problem::Domain;

/// A design keeps this share of its cube away from each wall.
const MARGIN: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct DesignPoint {
    pub point: Vec<f64>,
    pub is_logarithmic: bool,
}

/// The lowest corner of the cube of side 1, in the domain, that is most nearly centred on a point.
pub fn corner(domain: &Domain, centre: &[f64]) -> Vec<f64> {
    let mut corner = zero_row(domain.dim);
    for (axis, corner) in corner[..domain.dim].iter_mut().enumerate() {
        *corner = (centre[axis] - 0.5).min(domain.upper[axis] - 1.0).max(domain.lower[axis]);
    }
    corner
}

/// A Latin hypercube of at least d + 2 points in that cube, and in turn with them as many in
/// logarithms if a variable spans decades. Together they fill whole batches of `width`.
pub fn design(
    domain: &Domain,
    corner: &[f64],
    width: usize,
    random: &mut Random,
) -> Vec<DesignPoint> {
    let powers = [false, true].map(|is_logarithmic| Powers::new(domain, corner, is_logarithmic));
    let kinds = if powers[1].is_linear() { 1 } else { 2 };
    let total = (kinds * (domain.dim + 2)).next_multiple_of(width);
    let count = total.div_ceil(kinds);
    let cubes: Vec<_> = (0..kinds).map(|_| latin_hypercube(domain.dim, count, random)).collect();
    let points = (0..total).map(|k| {
        let mut point = powers[k % kinds].point(&cubes[k % kinds][k / kinds]);
        domain.snap(&mut point);
        DesignPoint { point, is_logarithmic: k % kinds == 1 }
    });
    points.collect()
}

/// Points of the unit cube, with one in each of `count` slices of every axis.
fn latin_hypercube(dim: usize, count: usize, random: &mut Random) -> Vec<Vec<f64>> {
    let mut points = vec![zero_row(dim); count];
    for axis in 0..dim {
        for (point, slice) in points.iter_mut().zip(random.permutation(count)) {
            let share = (slice as f64 + random.uniform()) / count as f64;
            point[axis] = MARGIN + (1.0 - 2.0 * MARGIN) * share;
        }
    }
    points
}
