//! The coordinates in which a solver sees the user's box.

use std::slice::ChunksExactMut;

use serde::{Deserialize, Serialize};

use super::logarithm::{Logarithm, spans_many_decades};
use super::outputs::Candidate;
use super::space::Space;
use crate::numeric::matrix::{Matrix, Rows, zero_row};
use crate::numeric::random::{Random, uniform};
use crate::numeric::simd::{Lanes, Simd, for_lanes, for_stride, vectorised};

/// No coordinate is larger, so that its square is finite.
const MAX_COORDINATE: f64 = 1e150;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Coordinates {
    /// The user's own.
    Natural,
    /// Each variable divided by its width. There is no shift, which would cost digits near zero.
    Cube,
    /// As `Cube`, after taking the logarithm of those variables that span decades and whose bit,
    /// counted modulo 64, is set.
    LogCube(u64),
    /// As `LogCube`, but also on both sides of zero in a very wide box, and far closer to zero.
    Magnitudes(u64),
}

impl Coordinates {
    /// Whether they take the logarithm of any variable.
    pub fn bend(self, space: &Space) -> bool {
        (0..space.free_dim()).any(|axis| self.logarithm(space, axis).is_some())
    }

    /// The same, but a `LogCube` keeps only the logarithms that the bounds plainly call for.
    pub fn plainest(self, space: &Space) -> Self {
        let Self::LogCube(bits) = self else { return self };
        let called_for = space.free_variables().enumerate().filter(|it| spans_many_decades(it.1));
        match bits & called_for.fold(0, |mask, (axis, _)| mask | 1 << (axis % 64)) {
            0 => Self::Cube,
            bits => Self::LogCube(bits),
        }
    }

    fn logarithm(self, space: &Space, axis: usize) -> Option<Logarithm> {
        let (variable, bit) = (&space.variables[space.free[axis]], 1 << (axis % 64));
        match self {
            Self::LogCube(bits) if bits & bit != 0 => Logarithm::of_decades(variable),
            Self::Magnitudes(bits) if bits & bit != 0 => Logarithm::of_magnitude(variable),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Integer {
    pub axis: usize,
    /// The length of one step along the axis.
    pub cell: f64,
}

/// The free variables in one system of coordinates. All rows are padded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Domain {
    pub coordinates: Coordinates,
    pub dim: usize,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// Fewest values first. One that is searched in its logarithm passes for a real.
    pub integers: Vec<Integer>,
    logarithms: Vec<(usize, Logarithm)>,
    unit: Vec<f64>,
    natural_lower: Vec<f64>,
    natural_upper: Vec<f64>,
    /// Whether a point here is the user's point as it stands.
    pub is_natural: bool,
}

impl Domain {
    pub fn new(space: &Space, coordinates: Coordinates) -> Self {
        Self::with_units(space, coordinates, &[])
    }

    /// A variable that has an entry in `units` is divided by that, whatever its width.
    pub fn with_units(space: &Space, coordinates: Coordinates, units: &[Option<f64>]) -> Self {
        let dim = space.free_dim();
        let natural = coordinates == Coordinates::Natural;
        let zeros = zero_row(dim);
        let mut domain = Self {
            coordinates,
            dim,
            lower: zeros.clone(),
            upper: zeros.clone(),
            integers: Vec::new(),
            logarithms: Vec::new(),
            unit: zeros.clone(),
            natural_lower: zeros.clone(),
            natural_upper: zeros,
            is_natural: natural && dim == space.dim() && !space.has_integers(),
        };
        for (axis, variable) in space.free_variables().enumerate() {
            let (mut lower, mut upper) = variable.range();
            let given = units.get(space.free[axis]).copied().flatten();
            let logarithm = coordinates.logarithm(space, axis).filter(|_| given.is_none());
            if let Some(logarithm) = logarithm {
                (lower, upper) = (logarithm.encode(lower), logarithm.encode(upper));
                domain.logarithms.push((axis, logarithm));
            }
            let unit = given.unwrap_or(if natural { 1.0 } else { upper - lower });
            let most = if given.is_some() { MAX_COORDINATE } else { f64::INFINITY };
            domain.unit[axis] = unit;
            (domain.lower[axis], domain.upper[axis]) =
                ((lower / unit).max(-most), (upper / unit).min(most));
            (domain.natural_lower[axis], domain.natural_upper[axis]) =
                (variable.lower, variable.upper);
            if variable.integer && logarithm.is_none() {
                domain.integers.push(Integer { axis, cell: 1.0 / unit });
            }
        }
        domain.integers.sort_by(|a, b| b.cell.total_cmp(&a.cell));
        domain
    }

    #[inline(always)]
    pub fn width(&self, axis: usize) -> f64 {
        self.upper[axis] - self.lower[axis]
    }

    /// The length along an axis that counts as 1 when distances are compared.
    #[inline(always)]
    pub fn scale(&self, axis: usize) -> f64 {
        if self.coordinates == Coordinates::Natural { self.width(axis) } else { 1.0 }
    }

    /// The axes that are not integers.
    pub fn reals(&self) -> Vec<usize> {
        if self.integers.is_empty() {
            return (0..self.dim).collect();
        }
        let mut is_real = vec![true; self.dim];
        self.integers.iter().for_each(|integer| is_real[integer.axis] = false);
        (0..self.dim).filter(|&axis| is_real[axis]).collect()
    }

    /// Writes a uniform point.
    pub fn sample(&self, random: &mut Random, out: &mut [f64]) {
        let words = random.take(self.dim);
        vectorised!(simd => for_lanes!(simd, words.len(), |at| {
            let (lower, upper) = (at.load(&self.lower), at.load(&self.upper));
            at.store(out, (lower + uniform(at.load(words)) * (upper - lower)).at_most(upper))
        }));
    }

    /// The middle of the integer's cell that holds `z`.
    pub fn cell_centre(&self, integer: Integer, z: f64) -> f64 {
        self.whole_value(integer.axis, z * self.unit[integer.axis]) * integer.cell
    }

    /// Moves each integer of a point to the middle of its cell.
    pub fn snap(&self, point: &mut [f64]) {
        for &integer in &self.integers {
            point[integer.axis] = self.cell_centre(integer, point[integer.axis]);
        }
    }

    fn whole_value(&self, axis: usize, x: f64) -> f64 {
        x.nearest().clipped(self.natural_lower[axis], self.natural_upper[axis]) + 0.0
    }

    /// Writes the user's points for these. They lie in the box, and on a wall exactly.
    pub fn decode(&self, space: &Space, points: Rows<'_>, out: &mut Matrix) {
        out.resize(points.len());
        let (out_stride, rows) = (out.stride(), out.used_mut());
        if self.logarithms.is_empty() && self.integers.is_empty() && out_stride == self.unit.len() {
            vectorised!(simd => for_stride!(out_stride, |stride| {
                self.decode_rows(simd, points.with_stride(stride), rows.chunks_exact_mut(stride), true)
            }));
        } else {
            vectorised!(simd => self.decode_rows(simd, points, rows.chunks_exact_mut(out_stride), false));
        }
        if self.dim < space.dim() {
            (0..points.len()).for_each(|i| insert_fixed(space, &mut out[i]));
        }
    }

    #[inline(always)]
    fn decode_rows<S: Simd>(
        &self,
        simd: S,
        points: Rows<'_>,
        out: ChunksExactMut<'_, f64>,
        is_linear: bool,
    ) {
        let len = points.stride();
        let (lower, upper, unit) = (&self.lower[..len], &self.upper[..len], &self.unit[..len]);
        let (least, most) = (&self.natural_lower[..len], &self.natural_upper[..len]);
        for (point, row) in points.padded_rows().zip(out) {
            if !is_linear {
                for_lanes!(simd, len, |at| at.store(row, at.load(point) * at.load(unit)));
                for &(axis, logarithm) in &self.logarithms {
                    row[axis] = logarithm.decode(row[axis]);
                }
                for &Integer { axis, .. } in &self.integers {
                    row[axis] = self.whole_value(axis, row[axis]);
                }
            }
            for_lanes!(simd, len, |at| {
                let (z, least, most) = (at.load(point), at.load(least), at.load(most));
                let x = if is_linear { z * at.load(unit) } else { at.load(row) };
                let x = x.clipped(least, most).when(at.load(lower).below(z), least);
                at.store(row, x.when(z.below(at.load(upper)), most))
            });
        }
    }

    /// Writes the coordinates of a user's point.
    pub fn encode(&self, space: &Space, point: &[f64], out: &mut [f64]) {
        space.free.iter().zip(&mut *out).for_each(|(&j, z)| *z = point[j]);
        for &(axis, logarithm) in &self.logarithms {
            out[axis] = logarithm.encode(out[axis]);
        }
        for (axis, z) in out[..self.dim].iter_mut().enumerate() {
            *z = (*z / self.unit[axis]).clipped(self.lower[axis], self.upper[axis]);
        }
    }

    /// The user's point for one of this domain.
    pub fn decoded_point(&self, space: &Space, point: &[f64]) -> Vec<f64> {
        let mut out = Matrix::empty(space.dim());
        self.decode(space, Matrix::from_rows(self.dim, [point]).rows(), &mut out);
        out.rows().row(0).to_vec()
    }

    /// A candidate of this domain, with its point as the user's.
    pub fn decoded(&self, space: &Space, candidate: &Candidate) -> Candidate {
        Candidate {
            point: self.decoded_point(space, &candidate.point),
            values: candidate.values.clone(),
        }
    }

    /// The reverse of `decoded`.
    pub fn encoded(&self, space: &Space, candidate: &Candidate) -> Candidate {
        let mut point = zero_row(self.dim);
        self.encode(space, &candidate.point, &mut point);
        Candidate { point, values: candidate.values.clone() }
    }
}

/// Spreads the free values at the front of a row to their places among the fixed ones.
fn insert_fixed(space: &Space, row: &mut [f64]) {
    let mut free = space.free_dim();
    for (j, variable) in space.variables.iter().enumerate().rev() {
        if variable.lower < variable.upper {
            free -= 1;
            row[j] = row[free];
        } else {
            row[j] = variable.lower;
        }
    }
}
