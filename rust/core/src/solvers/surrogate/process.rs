//! A Gaussian process on points z that are centred on the best one, and about 1 from it.
//!
//! Its covariance is 1 + w1 z.z' + w2 |z|^2 |z'|^2 + w3 m(|z - z'|), with m Matern's function of
//! order 5/2, and w4 more on the diagonal. The round bowl of w2 makes the metric learn the Hessian.
//! The notation is that of Rasmussen and Williams (2006), algorithm 2.1.

use serde::{Deserialize, Serialize};

use super::factor::{
    LEAST_PIVOT, TILE, TILE_ROWS, factorise, first_column, lower_times, lower_transposed_times,
    tile,
};
use crate::numeric::math::exp;
use crate::numeric::matrix::{Matrix, add_multiple, dot, zero_row};
use crate::numeric::simd::{Lanes, Wide, for_lanes, sum_lanes, vectorised};

/// Beyond this argument Matern's function is below rounding, and would soon be subnormal.
const FARTHEST: f64 = 50.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Kernel {
    pub linear: f64,
    pub bowl: f64,
    pub matern: f64,
    pub noise: f64,
    pub length: f64,
}

/// The kernel between two points, and the parts of it that derivatives need.
struct Terms<V> {
    covariance: V,
    /// Matern's function m, and its first and second derivatives by the squared distance.
    matern: V,
    slope: V,
    bend: V,
}

impl Kernel {
    /// From z.z', |z|^2 and |z'|^2.
    #[inline(always)]
    fn terms<V: Lanes>(&self, product: V, norms: V, norm: f64) -> Terms<V> {
        let rate = 5.0 / (self.length * self.length);
        let squared = ((norms + norm - product * 2.0) * rate).at_least(product.like(0.0));
        let r = squared.root().at_most(product.like(FARTHEST));
        let decay = exp(-r);
        let matern = (r * r * (1.0 / 3.0) + r + 1.0) * decay;
        let trend = product * self.linear + norms * (self.bowl * norm) + 1.0;
        Terms {
            covariance: trend + matern * self.matern,
            matern,
            slope: (r + 1.0) * decay * (-rate / 6.0),
            bend: decay * (rate * rate / 12.0),
        }
    }

    fn variance(&self, norm: f64) -> f64 {
        1.0 + self.linear * norm + self.bowl * norm * norm + self.matern
    }
}

/// Each vector over the points has `room` places, and zeros after the last point.
#[derive(Clone)]
pub struct Process {
    pub kernel: Kernel,
    pub points: Matrix,
    /// The transpose of `points`.
    pub columns: Matrix,
    pub norms: Vec<f64>,
    /// 1 for each point.
    present: Vec<f64>,
    /// The inverse of K's Cholesky factor L.
    pub inverse: Matrix,
    factor: Matrix,
    /// Between each pair of points, from `first_column` on: z.z', and m with its slope.
    pub products: Matrix,
    pub materns: Matrix,
    pub slopes: Matrix,
}

/// The covariances k of one place z with the points.
pub struct Probe {
    pub z: Vec<f64>,
    pub covariances: Vec<f64>,
    slopes: Vec<f64>,
    bends: Vec<f64>,
    /// L^-1 k.
    whitened: Vec<f64>,
}

impl Process {
    /// Fits to `points`, with room for `more`, in the memory of an `old` process if that will do.
    pub fn new(old: Option<Self>, kernel: Kernel, points: Matrix, more: usize) -> Self {
        let (len, dim) = (points.len(), points.dim());
        let room = (len + more).next_multiple_of(TILE);
        let [inverse, factor, products, materns, slopes] = match old {
            Some(old) if old.room() == room => {
                [old.inverse, old.factor, old.products, old.materns, old.slopes]
            }
            _ => std::array::from_fn(|_| Matrix::zeros(room, room)),
        };
        let mut process = Self {
            kernel,
            points: Matrix::empty(dim),
            columns: Matrix::zeros(dim, room),
            norms: vec![0.0; room],
            present: vec![0.0; room],
            inverse,
            factor,
            products,
            materns,
            slopes,
        };
        (0..len).for_each(|i| process.register(i, &points[i]));
        process.points = points;
        process.fill_covariances();
        factorise(&mut process.factor, &mut process.inverse, len);
        process
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn room(&self) -> usize {
        self.norms.len()
    }

    fn register(&mut self, i: usize, z: &[f64]) {
        (0..self.columns.len()).for_each(|axis| self.columns[axis][i] = z[axis]);
        (self.norms[i], self.present[i]) = (dot(z, z), 1.0);
    }

    fn fill_covariances(&mut self) {
        let (len, kernel, columns) = (self.len(), self.kernel, &self.columns);
        vectorised!(simd => for top in (0..len).step_by(TILE_ROWS) {
            for column in (first_column(top)..len).step_by(TILE) {
                let at = Wide(simd, column);
                let (norms, present) = (at.load(&self.norms), at.load(&self.present));
                let products = tile(simd, (columns, columns), (top, column), 0..columns.len());
                for (i, product) in (top..).zip(products) {
                    let terms = kernel.terms(product, norms, self.norms[i]);
                    at.store(&mut self.factor[i], terms.covariance * present);
                    at.store(&mut self.products[i], product);
                    at.store(&mut self.materns[i], terms.matern);
                    at.store(&mut self.slopes[i], terms.slope);
                }
            }
        });
        for i in 0..len {
            self.factor[i][i] += kernel.noise + LEAST_PIVOT * self.factor[i][i];
        }
    }

    /// L^-1 y, for values at the first `len` points. The leading block of L is their own factor.
    pub fn whiten(&self, values: &[f64], len: usize) -> Vec<f64> {
        let mut whitened = vec![0.0; self.room()];
        lower_times(&self.inverse, len, values, &mut whitened);
        whitened
    }

    /// The weights K^-1 y of the mean, from L^-1 y.
    pub fn weights(&self, whitened: &[f64], len: usize) -> Vec<f64> {
        lower_transposed_times(&self.inverse, len, whitened)
    }

    pub fn probe(&self, z: Vec<f64>) -> Probe {
        let (room, norm) = (self.room(), dot(&z, &z));
        let [mut covariances, mut slopes, mut bends] = std::array::from_fn(|_| vec![0.0; room]);
        vectorised!(simd => {
            self.columns.combine_with(simd, &z, &mut covariances);
            for column in (0..self.len()).step_by(TILE) {
                let at = Wide(simd, column);
                let terms = self.kernel.terms(at.load(&covariances), at.load(&self.norms), norm);
                at.store(&mut covariances, terms.covariance * at.load(&self.present));
                at.store(&mut slopes, terms.slope);
                at.store(&mut bends, terms.bend);
            }
        });
        let whitened = self.whiten(&covariances, self.len());
        Probe { z, covariances, slopes, bends, whitened }
    }

    /// The variance that the points leave at a place.
    pub fn variance(&self, probe: &Probe) -> f64 {
        let prior = self.kernel.variance(dot(&probe.z, &probe.z));
        prior - dot(&probe.whitened, &probe.whitened)
    }

    pub fn variance_gradient(&self, probe: &Probe) -> Vec<f64> {
        let mut weights = self.weights(&probe.whitened, self.len());
        weights.iter_mut().for_each(|weight| *weight *= -2.0);
        let mut gradient = self.gradient(probe, &weights);
        let radial = self.kernel.linear + 2.0 * self.kernel.bowl * dot(&probe.z, &probe.z);
        add_multiple(&mut gradient, 2.0 * radial, &probe.z);
        gradient
    }

    /// The factor of the identity in the Hessian of `weights` . k.
    fn radial(&self, probe: &Probe, weights: &[f64]) -> f64 {
        let Kernel { bowl, matern, .. } = self.kernel;
        2.0 * (bowl * dot(weights, &self.norms) + matern * dot(weights, &probe.slopes))
    }

    /// The gradient of `weights` . k.
    pub fn gradient(&self, probe: &Probe, weights: &[f64]) -> Vec<f64> {
        let Kernel { linear, matern, .. } = self.kernel;
        let pulls = weights.iter().zip(&probe.slopes);
        let pulls: Vec<f64> = pulls.map(|(w, slope)| w * (linear - 2.0 * matern * slope)).collect();
        let mut gradient = zero_row(self.points.dim());
        self.points.combine(&pulls, &mut gradient);
        add_multiple(&mut gradient, self.radial(probe, weights), &probe.z);
        gradient
    }

    /// The Hessian of `weights` . k.
    pub fn hessian(&self, probe: &Probe, weights: &[f64]) -> Matrix {
        let (dim, room) = (self.points.dim(), self.room());
        let (radial, factor) = (self.radial(probe, weights), 4.0 * self.kernel.matern);
        let (mut hessian, mut pulls) = (Matrix::zeros(dim, dim), vec![0.0; room]);
        vectorised!(simd => for axis in 0..dim {
            // Entry (j, k) is the sum of 4 w3 a_i m''_i (z_i - z)_j (z_i - z)_k.
            for_lanes!(simd, room, |at| {
                let offset = at.load(&self.columns[axis]) - probe.z[axis];
                at.store(&mut pulls, offset * at.load(weights) * at.load(&probe.bends) * factor)
            });
            for other in 0..=axis {
                let (column, z) = (&self.columns[other][..room], probe.z[other]);
                let entry = sum_lanes!(simd, room, |at| at.load(&pulls) * (at.load(column) - z));
                (hessian[axis][other], hessian[other][axis]) = (entry, entry);
            }
            hessian[axis][axis] += radial;
        });
        hessian
    }

    /// Adds a place as if its value were the predicted one: means stay, and the variance near it
    /// falls. This is the kriging believer of Ginsbourger, Le Riche and Carraro (2010).
    pub fn believe(&mut self, probe: &Probe) {
        let len = self.len();
        let floor = self.kernel.noise + LEAST_PIVOT * self.kernel.variance(dot(&probe.z, &probe.z));
        let pivot = (self.variance(probe).at_least(0.0) + floor).sqrt();
        let mut row = self.weights(&probe.whitened, len);
        row[len] = -1.0;
        let width = first_column(len) + TILE;
        self.inverse[len][..width].iter_mut().zip(row).for_each(|(out, x)| *out = -x / pivot);
        self.register(len, &probe.z);
        self.points.push(&probe.z);
    }
}
