//! The coordinates in which a solver sees the user's box.

use serde::{Deserialize, Serialize};

use super::space::Space;
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, Rows, zero_row};
use crate::numeric::random::{Random, uniform};
use crate::numeric::simd::{Lanes, for_lanes, vectorised};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Coordinates {
    /// The user's own.
    Natural,
    /// Each variable divided by its width. There is no shift, which would cost digits near zero.
    Cube,
    /// As `Cube`, after taking the logarithm of those variables that span decades and whose bit,
    /// counted modulo 64, is set.
    LogCube(u64),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Integer {
    pub axis: usize,
    /// The length of one step along the axis.
    pub cell: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Logarithm {
    axis: usize,
    sign: f64,
    offset: f64,
}

/// The free variables in one system of coordinates. All rows are padded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Domain {
    pub coordinates: Coordinates,
    pub dim: usize,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// Fewest values first.
    pub integers: Vec<Integer>,
    logarithms: Vec<Logarithm>,
    unit: Vec<f64>,
    natural_lower: Vec<f64>,
    natural_upper: Vec<f64>,
    /// Whether a point here is the user's point as it stands.
    pub is_natural: bool,
}

impl Domain {
    pub fn new(space: &Space, coordinates: Coordinates) -> Self {
        let dim = space.free_dim();
        let natural = coordinates == Coordinates::Natural;
        let mut domain = Self {
            coordinates,
            dim,
            lower: zero_row(dim),
            upper: zero_row(dim),
            integers: Vec::new(),
            logarithms: Vec::new(),
            unit: zero_row(dim),
            natural_lower: zero_row(dim),
            natural_upper: zero_row(dim),
            is_natural: natural && dim == space.dim() && !space.has_integers(),
        };
        for (axis, variable) in space.free_variables().enumerate() {
            let (mut lower, mut upper) = variable.range();
            let is_chosen =
                matches!(coordinates, Coordinates::LogCube(bits) if bits >> (axis % 64) & 1 == 1);
            let logarithm = variable.logarithm().filter(|_| is_chosen);
            if let Some((sign, offset)) = logarithm {
                (lower, upper) =
                    (sign * ln(sign * lower + offset), sign * ln(sign * upper + offset));
                domain.logarithms.push(Logarithm { axis, sign, offset });
            }
            let unit = if natural { 1.0 } else { upper - lower };
            domain.unit[axis] = unit;
            (domain.lower[axis], domain.upper[axis]) = (lower / unit, upper / unit);
            (domain.natural_lower[axis], domain.natural_upper[axis]) =
                (variable.lower, variable.upper);
            if variable.integer {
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

    /// The axes that are not integers.
    pub fn reals(&self) -> Vec<usize> {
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
        let len = self.unit.len();
        let (lower, upper) = (&self.lower[..len], &self.upper[..len]);
        let (least, most) = (&self.natural_lower[..len], &self.natural_upper[..len]);
        vectorised!(simd => for i in 0..points.len() {
            let (point, row) = (&points.padded_row(i)[..len], &mut out[i][..len]);
            for_lanes!(simd, len, |at| at.store(row, at.load(point) * at.load(&self.unit)));
            for &Logarithm { axis, sign, offset } in &self.logarithms {
                row[axis] = sign * (exp(sign * row[axis]) - offset);
            }
            for &Integer { axis, .. } in &self.integers {
                row[axis] = self.whole_value(axis, row[axis]);
            }
            for_lanes!(simd, len, |at| {
                let (z, least, most) = (at.load(point), at.load(least), at.load(most));
                let x = at.load(row).clipped(least, most).when(at.load(lower).below(z), least);
                at.store(row, x.when(z.below(at.load(upper)), most))
            });
        });
        if self.dim < space.dim() {
            (0..points.len()).for_each(|i| insert_fixed(space, &mut out[i]));
        }
    }

    /// Writes the coordinates of a user's point.
    pub fn encode(&self, space: &Space, point: &[f64], out: &mut [f64]) {
        space.free.iter().zip(&mut *out).for_each(|(&j, z)| *z = point[j]);
        for &Logarithm { axis, sign, offset } in &self.logarithms {
            out[axis] = sign * ln(sign * out[axis] + offset);
        }
        for (axis, z) in out[..self.dim].iter_mut().enumerate() {
            *z = (*z / self.unit[axis]).clipped(self.lower[axis], self.upper[axis]);
        }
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
