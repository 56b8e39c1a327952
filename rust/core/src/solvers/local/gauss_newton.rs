//! The Gauss-Newton model |r + J s|^2 of a sum of squares, and its best step within a radius.
//!
//! Where the residuals stay large that model converges slowly, so the curvature S that it leaves
//! out is learnt from the moves, as in NL2SOL (Dennis, Gay and Welsch 1981), and used if it helps.
//!
//! It works on J'J. That squares the condition number, but a Jacobian from differences has only
//! half the digits to begin with, and a step then costs nothing in the number of residuals.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use serde::{Deserialize, Serialize};

use super::quadratic;
use crate::numeric::matrix::{Matrix, dot, norm, zero_row};
use crate::problem::Domain;

/// Residuals a pass over the columns, so that they stay in the cache.
const BLOCK: usize = 2048;
/// The share by which the diagonal is raised, so that dependent columns can be factored.
const RIDGE: f64 = 1e-14;
/// A step may be this much longer than the radius (Moré 1978 has 1.1).
const SLACK: f64 = 1.05;
const MAX_DAMPINGS: usize = 30;
/// A variable that would cross a wall farther than this, in the cube, goes half the way: on the
/// wall a term often vanishes, and with it the slopes that could bring it back. Tuned on curve fits.
const NEAR_WALL: f64 = 0.01;
/// S is used only after a move that gained under this share of the cost (Fletcher and Xu 1987).
const SLOW: f64 = 0.2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    /// J'J, a row after a row.
    gram: Vec<f64>,
    /// J'r.
    slopes: Vec<f64>,
    /// S: the sum of each residual times its Hessian. Empty until there has been a move.
    curvature: Vec<f64>,
    uses_curvature: bool,
}

/// A move that was made, and J'r with the old Jacobian and the new residuals.
#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    pub along: Vec<f64>,
    pub gain: f64,
    pub carried: Vec<f64>,
}

/// A step that solves (J'J + damping I) s = -J'r along the `free` axes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub along: Vec<f64>,
    pub damping: f64,
    free: Vec<usize>,
}

impl Model {
    /// An empty column is one of zeros.
    pub fn new(columns: &[Vec<f64>], residuals: &[f64]) -> Self {
        let dim = columns.len();
        let (mut gram, mut slopes) = (vec![0.0; dim * dim], vec![0.0; dim]);
        let known = || columns.iter().enumerate().filter(|(_, column)| !column.is_empty());
        for start in (0..residuals.len()).step_by(BLOCK) {
            let block = start..residuals.len().min(start + BLOCK);
            for (i, column) in known() {
                let column = &column[block.clone()];
                slopes[i] += dot(column, &residuals[block.clone()]);
                for (j, other) in known().take_while(|&(j, _)| j <= i) {
                    gram[i * dim + j] += dot(column, &other[block.clone()]);
                    gram[j * dim + i] = gram[i * dim + j];
                }
            }
        }
        Self { gram, slopes, ..Self::default() }
    }

    pub fn dim(&self) -> usize {
        self.slopes.len()
    }

    /// Takes over the last model's S, with the secant update for the move between them.
    pub fn learn(&mut self, last: Self, made: &Move, cost: f64) {
        let (dim, s) = (self.dim(), &made.along[..]);
        let change = |before: &[f64]| -> Vec<f64> {
            self.slopes.iter().zip(before).map(|(now, before)| now - before).collect()
        };
        let (y, mut missed) = (change(&last.slopes), change(&made.carried));
        let (error, bend, ys) = (last.plain_gain(s) - made.gain, last.bend(s), dot(&y, s));
        self.uses_curvature = (error - bend).abs() < error.abs() && made.gain < SLOW * cost;
        // Sizing lets S vanish with the residuals.
        let sizing = (dot(&missed, s) / bend).abs().min(1.0);
        self.curvature = last.curvature.iter().map(|entry| sizing * entry).collect();
        self.curvature.resize(dim * dim, 0.0);
        if ys > 0.0 {
            let rows = self.curvature.chunks_exact(dim);
            missed.iter_mut().zip(rows).for_each(|(part, row)| *part = (*part - dot(row, s)) / ys);
            let along = dot(&missed, s) / ys;
            for (at, entry) in self.curvature.iter_mut().enumerate() {
                let (i, j) = (at / dim, at % dim);
                *entry += missed[i] * y[j] + y[i] * missed[j] - along * y[i] * y[j];
            }
        }
    }

    pub fn distrust_curvature(&mut self) {
        self.uses_curvature = false;
    }

    fn row(&self, axis: usize) -> &[f64] {
        &self.gram[axis * self.slopes.len()..][..self.slopes.len()]
    }

    /// The length of a column of J.
    pub fn sensitivity(&self, axis: usize) -> f64 {
        self.row(axis)[axis].sqrt()
    }

    /// How much the model falls over a step.
    pub fn gain(&self, step: &[f64]) -> f64 {
        self.plain_gain(step) - if self.uses_curvature { self.bend(step) } else { 0.0 }
    }

    /// s'Ss.
    fn bend(&self, step: &[f64]) -> f64 {
        self.curvature.chunks_exact(self.dim()).zip(step).map(|(row, s)| s * dot(row, step)).sum()
    }

    fn plain_gain(&self, step: &[f64]) -> f64 {
        let term = |(i, slope): (usize, &f64)| step[i] * (2.0 * slope + dot(self.row(i), step));
        -self.slopes.iter().enumerate().map(term).sum::<f64>()
    }

    fn factor(&self, free: &[usize], damping: f64) -> Option<Cholesky<f64, Dyn>> {
        let entry = |i: usize, j: usize| {
            let product = self.row(free[i])[free[j]];
            let bend = if self.uses_curvature {
                self.curvature[free[i] * self.dim() + free[j]]
            } else {
                0.0
            };
            bend + if i == j { product * (1.0 + RIDGE) + damping } else { product }
        };
        DMatrix::from_fn(free.len(), free.len(), entry).cholesky()
    }

    /// For some u, given J'u: u'Pu and u'Pr, where P projects onto the columns.
    pub fn project(&self, products: &[f64]) -> Option<(f64, f64)> {
        let axes: Vec<usize> =
            (0..self.dim()).filter(|&axis| self.sensitivity(axis).is_normal()).collect();
        let of =
            |all: &[f64]| DVector::from_iterator(axes.len(), axes.iter().map(|&axis| all[axis]));
        let weights = self.factor(&axes, 0.0)?.solve(&of(products));
        Some((weights.dot(&of(products)), weights.dot(&of(&self.slopes))))
    }

    /// The best step from `point` of about `radius` at most, inside the box and onto whole numbers.
    pub fn step(&self, domain: &Domain, point: &[f64], radius: f64) -> Step {
        let is_free = |&axis: &usize| {
            let slope = self.slopes[axis];
            let is_held = (point[axis] <= domain.lower[axis] && slope > 0.0)
                || (point[axis] >= domain.upper[axis] && slope < 0.0);
            self.sensitivity(axis).is_normal() && !is_held
        };
        let free = (0..domain.dim).filter(is_free).collect();
        let mut step = Step { along: zero_row(domain.dim), damping: 0.0, free };
        // An axis that crosses a wall, or is an integer, is put in its place. The rest then adapt.
        loop {
            self.solve_within(&mut step, radius);
            let (Step { along, free, .. }, mut placed) = (&mut step, Vec::new());
            for &axis in &*free {
                let room = (domain.lower[axis] - point[axis], domain.upper[axis] - point[axis]);
                if !(room.0..=room.1).contains(&along[axis]) {
                    let to_wall = along[axis].max(room.0).min(room.1);
                    along[axis] = if to_wall.abs() > NEAR_WALL { 0.5 * to_wall } else { to_wall };
                    placed.push(axis);
                }
            }
            // The coarsest go first, since their rounding asks the most of the others.
            let integers = domain.integers.iter().filter(|it| free.contains(&it.axis));
            let coarsest = integers.clone().next().map_or(0.0, |integer| integer.cell);
            for &integer in integers.take_while(|integer| 4.0 * integer.cell >= coarsest) {
                let axis = integer.axis;
                along[axis] = domain.cell_centre(integer, point[axis] + along[axis]) - point[axis];
                placed.push(axis);
            }
            if placed.is_empty() {
                return step;
            }
            free.retain(|axis| !placed.contains(axis));
        }
    }

    /// Raises the damping by Newton's method on 1 / |s| (Moré 1978, section 5).
    fn solve_within(&self, step: &mut Step, radius: f64) {
        let Step { along, damping, free } = step;
        free.iter().for_each(|&axis| along[axis] = 0.0);
        let downhill = free.iter().map(|&axis| -self.slopes[axis] - dot(self.row(axis), along));
        let downhill = DVector::from_iterator(free.len(), downhill);
        let enough = downhill.norm() / radius;
        if !enough.is_normal() {
            return;
        }
        let mut solution = &downhill / enough;
        for _ in 0..MAX_DAMPINGS {
            let Some(factor) = self.factor(free, *damping) else {
                // S may have directions of negative curvature.
                *damping =
                    (4.0 * *damping).max(enough * if self.uses_curvature { 1e-6 } else { RIDGE });
                continue;
            };
            let found = factor.solve(&downhill);
            let length = found.norm();
            if length <= SLACK * radius {
                solution = found;
                break;
            }
            let unit = factor.l_dirty().solve_lower_triangular_unchecked(&(found / length));
            let rise = (length / radius - 1.0) / unit.norm_squared();
            *damping = (*damping + rise).max(RIDGE * RIDGE * enough);
        }
        free.iter().zip(&solution).for_each(|(&axis, &part)| along[axis] = part);
    }

    /// The further step that undoes what the model missed of a trial's residuals r, given J'r: the
    /// valley's curve. It is the geodesic acceleration of Transtrum and Sethna (2012).
    pub fn correction(&self, step: &Step, landed: &[f64]) -> Option<Vec<f64>> {
        let missed =
            |&axis: &usize| self.slopes[axis] + dot(self.row(axis), &step.along) - landed[axis];
        let missed = DVector::from_iterator(step.free.len(), step.free.iter().map(missed));
        let solution = self.factor(&step.free, step.damping)?.solve(&missed);
        let mut correction = vec![0.0; step.along.len()];
        step.free.iter().zip(&solution).for_each(|(&axis, &part)| correction[axis] = part);
        (norm(&correction) < norm(&step.along)).then_some(correction)
    }

    /// Replaces the real part of a step by the best one, at its damping, that meets the linearised
    /// constraints `c + normals s`. Returns their multipliers, or `None` if they cannot all hold.
    pub fn constrain(
        &self,
        step: &mut Step,
        (domain, point): (&Domain, &[f64]),
        normals: &Matrix,
        (c, equalities): (&[f64], &[bool]),
    ) -> Option<Vec<f64>> {
        let reals = domain.reals();
        let largest = reals.iter().map(|&axis| self.row(axis)[axis]).fold(0.0, f64::max);
        let factor = self.factor(&reals, step.damping + RIDGE * largest)?;
        let (lower, mut whole) = (factor.l_dirty(), step.along.clone());
        reals.iter().for_each(|&axis| whole[axis] = 0.0);
        // In z = L's the model is a round bowl, which is what `quadratic` solves.
        let mut gradients = Matrix::empty(reals.len());
        let mut push = |of_axis: &dyn Fn(usize) -> f64| {
            let row = DVector::from_iterator(reals.len(), reals.iter().map(|&axis| of_axis(axis)));
            gradients.push(lower.solve_lower_triangular_unchecked(&row).as_slice());
        };
        push(&|axis| self.slopes[axis] + dot(self.row(axis), &whole));
        let mut values = Vec::new();
        for (j, c) in c.iter().enumerate() {
            push(&|axis| normals[j][axis]);
            values.push(c + dot(&normals[j], &whole));
        }
        for &wall in &reals {
            for (sign, limit) in [(-1.0, domain.lower[wall]), (1.0, domain.upper[wall])] {
                push(&|axis| if axis == wall { sign } else { 0.0 });
                values.push(sign * (point[wall] - limit));
            }
        }
        let mut equalities = equalities.to_vec();
        equalities.resize(values.len(), false);
        let solution = quadratic::solve(&gradients, &values, &equalities)?;
        let z = DVector::from_column_slice(&solution.z[..reals.len()]);
        let along = lower.tr_solve_lower_triangular_unchecked(&z);
        reals.iter().zip(&along).for_each(|(&axis, &part)| whole[axis] = part);
        step.along = whole;
        // The bowl is half the model.
        Some(solution.multipliers[..c.len()].iter().map(|multiplier| 2.0 * multiplier).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Random;
    use crate::problem::{Coordinates, Space};

    fn normals(random: &mut Random, count: usize) -> Vec<f64> {
        let mut values = zero_row(count);
        random.normals(count, &mut values);
        values[..count].to_vec()
    }

    #[test]
    fn a_step_gains_what_it_predicts_within_its_radius_and_box() {
        let mut random = Random::new(1);
        for case in 0..300 {
            let (dim, count, radius) = (1 + case % 6, 1 + case % 13, [0.003, 0.1, 2.0][case % 3]);
            let space = Space::new(&vec![0.0; dim], &vec![1.0; dim], None).expect("a box");
            let (domain, mut point) = (Domain::new(&space, Coordinates::Cube), zero_row(dim));
            domain.sample(&mut random, &mut point);
            let columns: Vec<_> = (0..dim).map(|_| normals(&mut random, count)).collect();
            let residuals = normals(&mut random, count);
            let model = Model::new(&columns, &residuals);
            let step = model.step(&domain, &point, radius).along;
            let moved =
                |i: usize| residuals[i] + (0..dim).map(|j| columns[j][i] * step[j]).sum::<f64>();
            let landed: Vec<f64> = (0..count).map(moved).collect();
            let gain = dot(&residuals, &residuals) - dot(&landed, &landed);
            assert!((model.gain(&step) - gain).abs() < 1e-12 && (gain > 0.0 || radius > 1.0));
            assert!(norm(&step) <= SLACK * radius * (dim as f64).sqrt());
            assert!((0..dim).all(|j| (-1e-15..=1.0 + 1e-15).contains(&(point[j] + step[j]))));
        }
    }

    #[test]
    fn the_learnt_curvature_meets_the_secant_condition() {
        let mut random = Random::new(2);
        let mut draw = |count| normals(&mut random, count);
        let (old, new) = ([draw(5), draw(5), draw(5)], [draw(5), draw(5), draw(5)]);
        let (before, after) = (draw(5), draw(5));
        let (last, mut model) = (Model::new(&old, &before), Model::new(&new, &after));
        let along: Vec<f64> = model.slopes.iter().zip(&last.slopes).map(|(a, b)| a - b).collect();
        let made = Move { along, gain: 0.1, carried: Model::new(&old, &after).slopes };
        model.learn(last, &made, 1.0);
        for (axis, row) in model.curvature.chunks_exact(3).enumerate() {
            assert!(
                (dot(row, &made.along) - (model.slopes[axis] - made.carried[axis])).abs() < 1e-12
            );
        }
    }
}
