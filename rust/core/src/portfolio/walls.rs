//! A minimum on a wall may go on beyond the opposite one, as that of an angle does.

use crate::numeric::matrix::Matrix;
use crate::problem::{Candidate, Domain, Outputs};
use crate::solvers::Solver;
use crate::solvers::points::Points;

/// A variable this near to a wall is on it, and one this far from it is inside.
const ON_WALL: f64 = 1e-6;
const INSIDE: f64 = 1e-3;
/// The most variables to try.
const MAX_AXES: usize = 32;

/// Each real variable that is on a wall, with that wall and the direction into the box.
pub fn on_walls(domain: &Domain, point: &[f64]) -> impl Iterator<Item = (usize, f64, f64)> {
    domain.reals().into_iter().filter_map(|axis| {
        let (lower, upper) = (domain.lower[axis], domain.upper[axis]);
        let is_low = point[axis] - lower < ON_WALL;
        (is_low || upper - point[axis] < ON_WALL).then_some(if is_low {
            (axis, lower, 1.0)
        } else {
            (axis, upper, -1.0)
        })
    })
}

/// The point moved off its walls, where a descent would see no slope. `None` if it is on none.
pub fn inside(domain: &Domain, point: &[f64]) -> Option<Points> {
    let mut points = Matrix::from_rows(domain.dim, [point]);
    let moves = on_walls(domain, point)
        .map(|(axis, wall, inward)| points[0][axis] = wall + INSIDE * inward);
    (moves.count() > 0).then(|| Points::new(points))
}

/// As `on_walls`, but with the opposite wall, and only where the range is no wider than the scale.
fn far_walls(domain: &Domain, point: &[f64]) -> impl Iterator<Item = (usize, f64, f64)> {
    let near = on_walls(domain, point).filter(|&(axis, ..)| domain.width(axis) < 1.0 + INSIDE);
    near.map(|(axis, _, inward)| {
        (axis, if inward > 0.0 { domain.upper[axis] } else { domain.lower[axis] }, -inward)
    })
}

/// The point with every variable that is on a wall moved to the opposite one.
pub fn across(domain: &Domain, point: &[f64]) -> Option<Vec<f64>> {
    let mut moved = point.to_vec();
    far_walls(domain, point).for_each(|(axis, wall, _)| moved[axis] = wall);
    (moved != point).then_some(moved)
}

/// For each variable on a wall, the point on the opposite wall and the one just inside that.
pub fn opposites(domain: &Domain, point: &[f64]) -> Option<Points> {
    let mut points = Matrix::empty(domain.dim);
    for (axis, wall, inward) in far_walls(domain, point).take(MAX_AXES) {
        points.push(point)[axis] = wall;
        points.push(point)[axis] = wall + INSIDE * inward;
    }
    (points.len() > 0).then(|| Points::new(points))
}

/// The best point from which to descend again: inside a wall that is better than `here`, or whose
/// values differ less from those here than from those just inside it.
pub fn way_on(points: &Points, here: &[f64], outputs: &Outputs) -> Option<Candidate> {
    let pairs = (0..points.batch().len())
        .step_by(2)
        .map(|k| (points.candidate(k), points.candidate(k + 1)));
    let leads_on = |(wall, inside): &(Candidate, Candidate)| {
        let mut columns = wall.values.iter().zip(&inside.values).zip(here);
        let is_seam = wall.values[0] != inside.values[0]
            && columns.all(|((wall, inside), here)| {
                wall == here || (wall - here).abs() <= (inside - wall).abs()
            });
        inside.values[0].is_finite()
            && (is_seam || outputs.score(&inside.values) < outputs.score(here))
    };
    pairs
        .filter(leads_on)
        .map(|(_, inside)| inside)
        .min_by(|a, b| a.values[0].total_cmp(&b.values[0]))
}
