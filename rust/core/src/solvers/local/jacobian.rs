//! The Jacobian of residuals and constraints at a point, by forward differences.

use serde::{Deserialize, Serialize};

use super::gauss_newton::Model;
use crate::numeric::matrix::{Matrix, dot};
use crate::problem::{Candidate, Domain};
use crate::solvers::Context;

/// The length of a probe beside its variable's scale: a few times the root of the precision.
pub const FINEST_PROBE: f64 = 1e-7;
/// The scale of a variable at zero, in the cube, until its effect has been seen.
const SCALE_AT_ZERO: f64 = 1e-3;
const LEAST_SCALE: f64 = 1e-9;
const MOST_SCALE_GROWTH: f64 = 1e3;
/// A box far from zero may be too narrow for a share of it to be told from rounding.
const LEAST_PROBE: f64 = 1e-13;

#[derive(Clone, Serialize, Deserialize)]
pub struct Jacobian {
    pub here: Candidate,
    /// At `here`. Empty if they are to be evaluated with the next probes.
    pub residuals: Vec<f64>,
    /// Of the residuals. One is empty if its probe failed.
    pub columns: Vec<Vec<f64>>,
    /// The gradient of each constraint.
    pub normals: Matrix,
    /// A probe is `probe` times its axis's scale long, and goes to its side: 1 or -1.
    pub probe: f64,
    scales: Vec<f64>,
    sides: Vec<f64>,
}

impl Jacobian {
    /// Yet to be probed, at a padded point of a cube.
    pub fn new(point: &[f64], dim: usize, probe: f64) -> Self {
        let scale =
            |z: &f64| if *z == 0.0 { SCALE_AT_ZERO } else { z.abs().clamp(LEAST_SCALE, 1.0) };
        Self {
            here: Candidate { point: point.to_vec(), values: Vec::new() },
            residuals: Vec::new(),
            columns: Vec::new(),
            normals: Matrix::empty(dim),
            probe,
            scales: point[..dim].iter().map(scale).collect(),
            sides: vec![1.0; dim],
        }
    }

    pub fn cost(&self) -> f64 {
        self.here.values.first().copied().unwrap_or(f64::INFINITY)
    }

    /// The longest step worth taking: 1, or the size of a variable that has outgrown its unit.
    pub fn extent(&self, domain: &Domain) -> f64 {
        (0..domain.dim).map(|axis| self.span(domain, axis)).fold(1.0, f64::max)
    }

    fn span(&self, domain: &Domain, axis: usize) -> f64 {
        self.here.point[axis].abs().min(domain.width(axis)).max(1.0)
    }

    pub fn probe_length(&self, axis: usize) -> f64 {
        (self.probe * self.scales[axis]).max(LEAST_PROBE * self.here.point[axis].abs())
    }

    /// Writes a probe for each axis, after the point itself if its residuals are not known.
    pub fn place_probes(&self, domain: &Domain, batch: &mut Matrix) {
        let point = &self.here.point;
        batch.resize(0);
        if self.residuals.is_empty() {
            batch.push(point);
        }
        let mut lengths: Vec<f64> = (0..domain.dim).map(|axis| self.probe_length(axis)).collect();
        domain.integers.iter().for_each(|integer| lengths[integer.axis] = integer.cell);
        for (axis, length) in lengths.into_iter().enumerate() {
            let (lower, upper, offset) =
                (domain.lower[axis], domain.upper[axis], self.sides[axis] * length);
            let offset =
                if (lower..=upper).contains(&(point[axis] + offset)) { offset } else { -offset };
            batch.push(point)[axis] = (point[axis] + offset).clamp(lower, upper);
        }
    }

    /// Turns the residuals at the probes into columns, in place. `None` if the point has failed.
    pub fn differentiate(
        &mut self,
        context: &mut Context<'_>,
        batch: &Matrix,
        values: &[f64],
    ) -> Option<Model> {
        let (dim, mut rows) = (batch.dim(), context.outputs.rows(values));
        self.columns = std::mem::take(context.residuals);
        let first = batch.len() - dim;
        if first > 0 {
            self.residuals = self.columns.remove(0);
            self.here.values = rows.next()?.to_vec();
        }
        if !self.cost().is_finite() {
            return None;
        }
        self.normals = Matrix::zeros(self.here.values.len() - 1, dim);
        for (axis, (column, row)) in self.columns.iter_mut().zip(rows).enumerate() {
            let inverse = 1.0 / (batch[first + axis][axis] - self.here.point[axis]);
            if !(row[0] * inverse).is_finite() {
                // The axis sits out this iteration, and is probed on the other side in the next.
                (self.sides[axis], *column) = (-self.sides[axis], Vec::new());
                continue;
            }
            column.iter_mut().zip(&self.residuals).for_each(|(r, here)| *r = (*r - here) * inverse);
            for (j, (c, here)) in row.iter().zip(&self.here.values).skip(1).enumerate() {
                let slope = (c - here) * inverse;
                self.normals[j][axis] = if slope.is_finite() { slope } else { 0.0 };
            }
        }
        let model = Model::new(&self.columns, &self.residuals);
        // An axis's scale is that on which it changes the fitted values by their own size.
        let size = self.size(&model);
        for axis in 0..dim {
            let reach = (size / model.sensitivity(axis)).min(MOST_SCALE_GROWTH * self.scales[axis]);
            self.scales[axis] =
                reach.max(self.here.point[axis].abs()).min(self.span(context.domain, axis));
        }
        Some(model)
    }

    /// The length of the fitted values. They are not known, but an amplitude times its column is
    /// about as long.
    pub fn size(&self, model: &Model) -> f64 {
        let effect = |axis: usize| self.here.point[axis].abs().min(1.0) * model.sensitivity(axis);
        (0..model.dim()).map(effect).fold(self.cost().sqrt(), f64::max)
    }

    /// Whether a probe has just failed for the first time, so that its other side is untried.
    pub fn has_turned(&self) -> bool {
        self.columns.iter().zip(&self.sides).any(|(column, &side)| column.is_empty() && side < 0.0)
    }

    /// J'v.
    pub fn transposed_times(&self, v: &[f64]) -> Vec<f64> {
        self.columns.iter().map(|column| dot(column, v)).collect()
    }

    /// The old columns, emptied, as room for new residuals: fresh memory is slow to touch.
    pub fn take_room(&mut self) -> Vec<Vec<f64>> {
        self.columns.iter_mut().for_each(Vec::clear);
        std::mem::take(&mut self.columns)
    }

    /// Frees all that grows with the number of residuals.
    pub fn release(&mut self) {
        (self.residuals, self.columns) = (Vec::new(), Vec::new());
    }
}
