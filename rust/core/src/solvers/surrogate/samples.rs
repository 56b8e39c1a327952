//! The evaluated points of a run, and those of them that are nearest to its best.

use serde::{Deserialize, Serialize};

use super::metric::Metric;
use super::powers::Powers;
use crate::numeric::matrix::{Matrix, dot, scale, zero_row};

/// Points with their rows `[f, c...]`. A value that failed is +inf.
#[derive(Clone, Serialize, Deserialize)]
pub struct Samples {
    pub points: Matrix,
    values: Vec<f64>,
    pub width: usize,
}

/// The nearest samples, as z = A (x - centre) / `radius`. The mean of |z|^2 is 1.
pub struct Neighbours {
    pub indices: Vec<usize>,
    pub places: Matrix,
    pub radius: f64,
}

impl Samples {
    pub fn new(dim: usize, width: usize) -> Self {
        Self { points: Matrix::empty(dim), values: Vec::new(), width }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks_exact(self.width)
    }

    pub fn push(&mut self, point: &[f64], row: &[f64]) {
        debug_assert_eq!(row.len(), self.width);
        self.points.push(point);
        self.values.extend(row.iter().map(|&v| if v.is_nan() { f64::INFINITY } else { v }));
    }

    /// The `count` samples nearest to sample `centre`, which comes first.
    pub fn nearest(
        &self,
        centre: usize,
        powers: &Powers,
        metric: &Metric,
        count: usize,
    ) -> Neighbours {
        let dim = self.points.dim();
        let (mut all, mut offset) = (Matrix::zeros(self.len(), dim), zero_row(dim));
        let mut order = Vec::with_capacity(self.len());
        for i in 0..self.len() {
            powers.offset(&self.points[i], &mut offset);
            metric.apply(&offset, &mut all[i]);
            // The bits of a square sort as it does. The index makes the order unique.
            order.push((dot(&all[i], &all[i]).to_bits(), i != centre, i));
        }
        if count < order.len() {
            order.select_nth_unstable(count);
            order.truncate(count);
        }
        order.sort_unstable();
        let total: f64 = order.iter().map(|&(bits, ..)| f64::from_bits(bits)).sum();
        let radius = (total / order.len() as f64).sqrt() + 1e-100;
        let indices: Vec<usize> = order.into_iter().map(|(.., i)| i).collect();
        let mut places = chosen_rows(&all, &indices);
        scale(places.flat_mut(), 1.0 / radius);
        Neighbours { indices, places, radius }
    }

    pub fn keep(&mut self, indices: &[usize]) {
        self.values = indices.iter().flat_map(|&i| self.row(i)).copied().collect();
        self.points = chosen_rows(&self.points, indices);
    }
}

impl Neighbours {
    /// Keeps these, by their place in the list, in this order.
    pub fn keep(&mut self, chosen: &[usize]) {
        self.indices = chosen.iter().map(|&k| self.indices[k]).collect();
        self.places = chosen_rows(&self.places, chosen);
    }
}

pub fn chosen_rows(matrix: &Matrix, chosen: &[usize]) -> Matrix {
    Matrix::from_rows(matrix.dim(), chosen.iter().map(|&i| &matrix[i]))
}
