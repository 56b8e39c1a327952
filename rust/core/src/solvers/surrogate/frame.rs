//! The way between points of the domain and the places z of the model.

use super::metric::Metric;
use super::powers::Powers;
use super::trust_region::Plane;
use crate::numeric::matrix::scale;
use crate::numeric::simd::Lanes;
use crate::problem::Domain;

/// A step that ends this near to a wall, beside its own length, is put on it.
const ON_WALL: f64 = 1e-9;

/// z = A u / `scale`, where u is the offset of a point from the centre in `powers`.
pub struct Frame<'a> {
    pub domain: &'a Domain,
    powers: &'a Powers,
    metric: &'a Metric,
    scale: f64,
    /// The offsets of the box's corners.
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl<'a> Frame<'a> {
    pub fn new(domain: &'a Domain, powers: &'a Powers, metric: &'a Metric, scale: f64) -> Self {
        let (mut lower, mut upper) = (domain.lower.clone(), domain.upper.clone());
        powers.offset(&domain.lower, &mut lower);
        powers.offset(&domain.upper, &mut upper);
        Self { domain, powers, metric, scale, lower, upper }
    }

    fn offset(&self, z: &[f64]) -> Vec<f64> {
        let mut offset = self.metric.undo(z);
        scale(&mut offset, self.scale);
        offset
    }

    fn place_of_offset(&self, offset: &[f64]) -> Vec<f64> {
        let mut z = offset.to_vec();
        self.metric.apply(offset, &mut z);
        scale(&mut z, 1.0 / self.scale);
        z
    }

    /// The point of a place, in the box.
    pub fn point(&self, z: &[f64]) -> Vec<f64> {
        let offset = self.offset(z);
        let mut point = self.powers.point(&offset);
        for (axis, (x, u)) in point.iter_mut().zip(offset).enumerate() {
            let (lower, upper) = (self.domain.lower[axis], self.domain.upper[axis]);
            *x = match ON_WALL * (self.scale + u.abs()) {
                near if u - self.lower[axis] <= near => lower,
                near if self.upper[axis] - u <= near => upper,
                _ => x.clipped(lower, upper),
            };
        }
        point
    }

    pub fn place(&self, point: &[f64]) -> Vec<f64> {
        let mut offset = point.to_vec();
        self.powers.offset(point, &mut offset);
        self.place_of_offset(&offset)
    }

    /// A place with each variable brought into the box.
    pub fn clipped(&self, z: &[f64]) -> Vec<f64> {
        let mut offset = self.offset(z);
        (0..offset.len()).for_each(|j| offset[j] = offset[j].clipped(self.lower[j], self.upper[j]));
        self.place_of_offset(&offset)
    }

    /// The plane on which `sign` times one coordinate is at most, or just, that of `offset`.
    fn plane(&self, axis: usize, sign: f64, offset: &[f64], equality: bool) -> Plane {
        let mut normal = self.metric.coordinate(axis);
        scale(&mut normal, sign);
        Plane::new(normal, sign * offset[axis] / self.scale, equality)
    }

    /// The walls of these variables that a step of `radius` can reach.
    pub fn walls(&self, axes: impl Iterator<Item = usize>, radius: f64) -> Vec<Plane> {
        let sides =
            |j| [self.plane(j, 1.0, &self.upper, false), self.plane(j, -1.0, &self.lower, false)];
        axes.flat_map(sides).filter(|wall| wall.cuts_ball(radius)).collect()
    }

    /// The planes that hold these variables as they are at `z`.
    pub fn pins(&self, axes: impl Iterator<Item = usize>, z: &[f64]) -> Vec<Plane> {
        let offset = self.offset(z);
        axes.map(|axis| self.plane(axis, 1.0, &offset, true)).collect()
    }
}
