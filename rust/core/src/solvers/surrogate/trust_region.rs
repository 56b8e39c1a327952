//! The least of a quadratic g.z + z'Hz / 2 in a ball and behind planes. H may be indefinite.
//!
//! The planes in force are stiff quadratic penalties. So where they cannot all hold in the ball,
//! the step breaks them as little as it can.

use super::factor::add_row;
use crate::numeric::matrix::{Matrix, add_multiple, dot, norm, scale};
use crate::numeric::simd::{PADDING, for_lanes, vectorised};

/// The weight of a penalty, and the least shift of H, beside the size of the quadratic.
const STIFFNESS: f64 = 1e6;
const LEAST_SHIFT: f64 = 1e-9;
/// How nearly a step that the ball stops must reach it.
const RADIUS_TOLERANCE: f64 = 0.02;
const MOST_SHIFTS: usize = 30;

/// `normal` . z <= `level`, or = `level`.
#[derive(Clone)]
pub struct Plane {
    normal: Vec<f64>,
    level: f64,
    equality: bool,
    /// The length of the normal as it was given.
    length: f64,
    multiplier: f64,
}

impl Plane {
    pub fn new(mut normal: Vec<f64>, level: f64, equality: bool) -> Self {
        let length = norm(&normal).max(1e-100);
        scale(&mut normal, 1.0 / length);
        Self { normal, level: level / length, equality, length, multiplier: 0.0 }
    }

    /// Expects to be in force if `other` was.
    pub fn following(self, other: &Self) -> Self {
        Self { multiplier: other.multiplier, ..self }
    }

    /// How far beyond the plane z lies.
    pub fn excess(&self, z: &[f64]) -> f64 {
        dot(&self.normal, z) - self.level
    }

    pub fn cuts_ball(&self, radius: f64) -> bool {
        self.equality || self.level < radius
    }

    /// The Lagrange multiplier at the last solution.
    pub fn multiplier(&self) -> f64 {
        self.multiplier / self.length
    }
}

/// Solves the problem by an active-set method, which starts from the planes last in force.
pub fn solve(gradient: &[f64], hessian: &Matrix, radius: f64, planes: &mut [Plane]) -> Vec<f64> {
    let dim = hessian.dim();
    let size = norm(hessian.flat()) + norm(gradient) / radius + 1e-100;
    let weight = STIFFNESS * size;
    let mut shift = 0.0;
    // Each plane is moved in by its multiplier over the weight (Hestenes 1969).
    let mut penalised = |planes: &[Plane], active: &[bool], moved: bool| {
        let (mut gradient, mut hessian) = (gradient.to_vec(), hessian.clone());
        for (plane, _) in planes.iter().zip(active).filter(|(_, active)| **active) {
            let pull = if moved { plane.multiplier } else { 0.0 } - weight * plane.level;
            add_multiple(&mut gradient, pull, &plane.normal);
            for axis in 0..dim {
                add_multiple(&mut hessian[axis], weight * plane.normal[axis], &plane.normal);
            }
        }
        in_ball(&gradient, &hessian, radius, size, &mut shift)
    };
    let mut active: Vec<bool> = planes.iter().map(|p| p.equality || p.multiplier > 0.0).collect();
    let mut z = penalised(planes, &active, false);
    for _ in 0..2 * dim + 4 {
        // A plane that pulls is let go before the one that is most broken is taken up.
        let wrong = planes.iter().zip(&active).enumerate().filter_map(|(j, (plane, &active))| {
            let excess = if active { -plane.excess(&z) } else { plane.excess(&z) };
            (!plane.equality && excess > 1e-14).then_some((j, active, excess))
        });
        let worst = wrong.max_by(|a, b| a.1.cmp(&b.1).then(a.2.total_cmp(&b.2)));
        let Some((j, ..)) = worst else { break };
        active[j] = !active[j];
        z = penalised(planes, &active, false);
    }
    for (plane, &active) in planes.iter_mut().zip(&active) {
        let force = if active { weight * plane.excess(&z) } else { 0.0 };
        plane.multiplier = if plane.equality { force } else { force.max(0.0) };
    }
    if active.contains(&true) { penalised(planes, &active, true) } else { z }
}

/// Finds the shift s at which z = -(H + s I)^-1 g is in the ball, and on it unless s is nil
/// (Moré and Sorensen 1983). H + `size` I is positive definite.
fn in_ball(
    gradient: &[f64],
    hessian: &Matrix,
    radius: f64,
    size: f64,
    shift: &mut f64,
) -> Vec<f64> {
    let least = LEAST_SHIFT * size;
    let (mut low, mut high) = (0.0, size + norm(gradient) / radius);
    let mut factor = hessian.clone();
    let mut inside = vec![0.0; gradient.len()];
    *shift = shift.max(least);
    for _ in 0..MOST_SHIFTS {
        let mut next = 0.0;
        if cholesky(hessian, *shift, &mut factor) {
            let mut z: Vec<f64> = gradient.iter().map(|g| -g).collect();
            solve_transposed(&factor, &mut z);
            solve_upper(&factor, &mut z);
            let length = norm(&z);
            let excess = length / radius - 1.0;
            if excess.abs() <= RADIUS_TOLERANCE || (excess < 0.0 && *shift <= least) {
                return z;
            }
            let mut slope = z.clone();
            solve_transposed(&factor, &mut slope);
            next = (*shift + length * length / dot(&slope, &slope) * excess).max(least);
            if excess < 0.0 {
                (high, inside) = (*shift, z);
            } else {
                low = *shift;
            }
        } else {
            low = *shift;
        }
        if low >= (1.0 - RADIUS_TOLERANCE / 10.0) * high {
            break;
        }
        let (floor, ceiling) = (low.max(1e-3 * high.min(size)), high.min(size.max(100.0 * low)));
        *shift = if low < next && next < high { next } else { (floor * ceiling).sqrt() };
    }
    inside
}

/// Writes U with U'U = H + `shift` I, but with the inverse of each diagonal entry; if there is one.
fn cholesky(hessian: &Matrix, shift: f64, factor: &mut Matrix) -> bool {
    let (dim, stride) = (hessian.dim(), hessian.stride());
    factor.flat_mut().copy_from_slice(hessian.flat());
    vectorised!(simd => {
        for k in 0..dim {
            let pivot = factor[k][k] + shift;
            if pivot <= 0.0 {
                return false;
            }
            let (inverse, first) = (1.0 / pivot, k / PADDING * PADDING);
            for i in k + 1..dim {
                let multiple = -factor[k][i] * inverse;
                add_row(simd, factor, (k, i), multiple, first..stride);
            }
            let (row, root) = (&mut factor[k], inverse.sqrt());
            for_lanes!(simd, stride, |at| at.store(row, at.load(row) * root));
            row[k] = root;
        }
        true
    })
}

/// `v` <- U'^-1 `v`.
fn solve_transposed(factor: &Matrix, v: &mut [f64]) {
    let dim = factor.dim();
    for k in 0..dim {
        let (row, solved) = (&factor[k], v[k] * factor[k][k]);
        v[k] = solved;
        v[k + 1..dim].iter_mut().zip(&row[k + 1..]).for_each(|(v, u)| *v -= solved * u);
    }
}

/// `v` <- U^-1 `v`.
fn solve_upper(factor: &Matrix, v: &mut [f64]) {
    let dim = factor.dim();
    for k in (0..dim).rev() {
        let known: f64 = v[k + 1..dim].iter().zip(&factor[k][k + 1..]).map(|(v, u)| v * u).sum();
        v[k] = (v[k] - known) * factor[k][k];
    }
}
