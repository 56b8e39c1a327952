//! The factor M of the inverse Hessian M M' that the descent learns by BFGS updates.
//!
//! With few variables M is kept whole, and gradients are probed along its columns. With many,
//! M = D P: gradients are probed along the diagonal D, and P is the product of the latest updates.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::{Matrix, add_multiple, combinations, dot, norm, scale, zero_row};
use crate::numeric::simd::{Lanes, for_lanes, for_stride, vectorised};

pub const MAX_DENSE: usize = 200;
const REMEMBERED_STEPS: usize = 16;
/// The curvature that a damped update gives a step, as a share of that which was expected.
const DAMPED_CURVATURE: f64 = 0.2;

#[derive(Clone, Serialize, Deserialize)]
pub enum Metric {
    /// Row i is column i of M.
    Dense(Matrix),
    Limited(Limited),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Limited {
    diagonal: Vec<f64>,
    /// Steps s and changes of gradient y, along the probes.
    pairs: VecDeque<(Vec<f64>, Vec<f64>)>,
    /// P = size (I + s_1 w_1') (I + s_2 w_2') ...
    size: f64,
    updates: Vec<(Vec<f64>, Vec<f64>)>,
}

/// Turns y into the w for which M (I + s w') is the BFGS update in product form. Returns whether
/// there is one.
fn bfgs_vector(s: &[f64], y: &mut [f64]) -> bool {
    let (sy, ss) = (dot(s, y), dot(s, s));
    let size = sy.sqrt() * ss.sqrt();
    y.iter_mut().zip(s).for_each(|(y, s)| *y = s / size - *y / sy);
    sy > 0.0 && y.iter().fold(true, |all, w| all & w.is_finite())
}

/// Along a constraint the Lagrangian may curve down, and with no update steps would stay short for
/// good. So y is then mixed with s (Nocedal and Wright, procedure 18.2).
pub fn damp(s: &[f64], y: &mut [f64]) {
    let (sy, ss) = (dot(s, y), dot(s, s));
    if sy <= 0.0 {
        let share = (1.0 - DAMPED_CURVATURE) * ss / (ss - sy);
        scale(y, share);
        add_multiple(y, 1.0 - share, s);
    }
}

impl Metric {
    pub fn identity(dim: usize) -> Self {
        if dim <= MAX_DENSE {
            return Self::Dense(Matrix::identity(dim));
        }
        let mut diagonal = zero_row(dim);
        diagonal[..dim].fill(1.0);
        Self::Limited(Limited { diagonal, pairs: VecDeque::new(), size: 1.0, updates: Vec::new() })
    }

    pub fn is_dense(&self) -> bool {
        matches!(self, Self::Dense(_))
    }

    /// The range of the factor by which measured curvature may stretch a probe. A whole M learns
    /// from steps alone that it is too long.
    pub fn stretch_limits(&self) -> (f64, f64) {
        if self.is_dense() { (1.0, 1.5) } else { (0.1, 10.0) }
    }

    pub fn probe_size(&self, probe: usize) -> f64 {
        match self {
            Self::Dense(columns) => norm(&columns[probe]),
            Self::Limited(limited) => limited.diagonal[probe],
        }
    }

    /// Adds `u` plus each of these multiples of each of these probes to a batch.
    pub fn push_probes(&self, u: &[f64], probes: &[usize], lengths: &[f64], batch: &mut Matrix) {
        let rows = batch.grow(probes.len() * lengths.len());
        vectorised!(simd => for_stride!(u.len(), |stride| {
            let (u, mut rows) = (&u[..stride], rows.chunks_exact_mut(stride));
            for &probe in probes {
                for (&length, point) in lengths.iter().zip(&mut rows) {
                    match self {
                        Self::Dense(columns) => {
                            let column = columns.rows().with_stride(stride).padded_row(probe);
                            for_lanes!(simd, stride, |at| at.store(point, at.load(u) + at.load(column) * length));
                        }
                        Self::Limited(limited) => {
                            point.copy_from_slice(u);
                            point[probe] += length * limited.diagonal[probe];
                        }
                    }
                }
            }
        }));
    }

    /// Writes the displacement of a step along the probes.
    pub fn displace(&self, step: &[f64], out: &mut [f64]) {
        match self {
            Self::Dense(columns) => columns.combine(step, out),
            Self::Limited(limited) => {
                out.copy_from_slice(step);
                multiply(out, &limited.diagonal);
            }
        }
    }

    pub fn stretch(&mut self, factors: &[f64]) {
        match self {
            Self::Dense(columns) => {
                (0..columns.len()).for_each(|i| scale(&mut columns[i], factors[i]))
            }
            Self::Limited(limited) => {
                multiply(&mut limited.diagonal, factors);
                for (s, y) in &mut limited.pairs {
                    divide(s, factors);
                    multiply(y, factors);
                }
                limited.rebuild();
            }
        }
    }

    /// Learns from a step `s` that changed the gradient by `y`. If that turns the probes, the
    /// `gradients` along them are turned too. `y` is overwritten.
    pub fn learn(&mut self, s: &[f64], y: &mut [f64], gradients: &mut Matrix) {
        match self {
            Self::Dense(columns) => {
                if !bfgs_vector(s, y) {
                    return;
                }
                let (w, dim) = (&*y, columns.len());
                vectorised!(simd => for_stride!(s.len(), |stride| {
                    let columns = &mut columns.flat_mut()[..dim * stride];
                    for_lanes!(simd, stride, |at| {
                        let [displacement] = combinations!(at, columns, stride, [&s[..dim]]);
                        for (column, &w) in columns.chunks_exact_mut(stride).zip(w) {
                            at.store(column, at.load(column) + displacement * w);
                        }
                    });
                }));
                (0..gradients.len()).for_each(|j| add_projection(&mut gradients[j], s, w));
            }
            Self::Limited(limited) => {
                let pair = (s.to_vec(), y.to_vec());
                if !bfgs_vector(s, y) {
                    return;
                }
                if limited.pairs.len() == REMEMBERED_STEPS {
                    limited.pairs.pop_front();
                }
                limited.pairs.push_back(pair);
                limited.rebuild();
            }
        }
    }

    /// Turns a gradient along the probes into one along the columns of M.
    pub fn whiten(&self, gradient: &mut [f64]) {
        if let Self::Limited(limited) = self {
            limited.whiten(gradient);
        }
    }

    /// Turns a step along the columns of M into one along the probes.
    pub fn unwhiten(&self, step: &mut [f64]) {
        if let Self::Limited(limited) = self {
            limited.updates.iter().rev().for_each(|(s, w)| add_projection(step, w, s));
            scale(step, limited.size);
        }
    }
}

impl Limited {
    fn whiten(&self, gradient: &mut [f64]) {
        scale(gradient, self.size);
        self.updates.iter().for_each(|(s, w)| add_projection(gradient, s, w));
    }

    /// Forms P from the pairs, sized by the latest as in L-BFGS (Nocedal and Wright, eq. 7.20).
    fn rebuild(&mut self) {
        self.size = self.pairs.back().map_or(1.0, |(s, y)| (dot(s, y) / dot(y, y)).sqrt());
        self.updates.clear();
        for (s, y) in &self.pairs {
            let (mut s, mut y) = (s.clone(), y.clone());
            self.whiten(&mut y);
            scale(&mut s, 1.0 / self.size);
            for (earlier, w) in &self.updates {
                // Sherman and Morrison's inverse of I + earlier w'.
                let factor = -dot(w, &s) / (1.0 + dot(w, earlier));
                add_multiple(&mut s, factor, earlier);
            }
            if bfgs_vector(&s, &mut y) {
                self.updates.push((s, y));
            }
        }
    }
}

/// `v += (onto . v) along`.
fn add_projection(v: &mut [f64], onto: &[f64], along: &[f64]) {
    add_multiple(v, dot(onto, v), along);
}

pub fn multiply(row: &mut [f64], factors: &[f64]) {
    row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
}

pub fn divide(row: &mut [f64], factors: &[f64]) {
    row.iter_mut().zip(factors).for_each(|(value, factor)| *value /= factor);
}
