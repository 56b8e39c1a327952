//! Row-major points, and the little linear algebra that is done on them.

use std::ops::{Index, IndexMut, Range};

use aligned_vec::{AVec, CACHELINE_ALIGN, RuntimeAlign, avec_rt};
use serde::{Deserialize, Deserializer, Serialize};

use crate::numeric::simd::{Lanes, PADDING, Simd, for_lanes, padded, sum_lanes, vectorised};

/// For each of some equally long slices of weights, the sum of `weights[i]` times row i of `data`,
/// at the place `at` of the rows.
macro_rules! combinations {
    ($at:ident, $data:expr, $stride:expr, [$($weights:expr),+]) => {{
        let (mut rest, stride, weights): (&[f64], usize, _) = ($data, $stride, [$($weights),+]);
        let count = weights[0].len();
        let pairs = weights.map(|weights| &weights.as_chunks::<2>().0[..count / 2]);
        // Two sums, so that an addition need not wait for the one before.
        let mut even = [$at.splat(0.0); [$(stringify!($weights)),+].len()];
        let mut odd = even;
        for pair in 0..count / 2 {
            let rows;
            (rows, rest) = rest.split_at(2 * stride);
            let (first, second) = ($at.load(&rows[..stride]), $at.load(&rows[stride..]));
            for k in 0..weights.len() {
                even[k] = first.fused($at.splat(pairs[k][pair][0]), even[k]);
                odd[k] = second.fused($at.splat(pairs[k][pair][1]), odd[k]);
            }
        }
        for k in 0..weights.len() {
            if count % 2 == 1 {
                even[k] = $at.load(rest).fused($at.splat(weights[k][count - 1]), even[k]);
            }
            even[k] += odd[k];
        }
        even
    }};
}
pub(crate) use combinations;

/// A borrowed batch of points, one a row.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    data: &'a [f64],
    len: usize,
    dim: usize,
    stride: usize,
}

impl<'a> Rows<'a> {
    /// Rows that follow one another with no padding.
    pub fn packed(data: &'a [f64], dim: usize) -> Self {
        Self { data, len: data.len() / dim, dim, stride: dim }
    }

    #[inline(always)]
    pub fn single(point: &'a [f64]) -> Self {
        Self { data: point, len: 1, dim: point.len(), stride: point.len() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.dim
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [f64] {
        &self.data[index * self.stride..][..self.dim]
    }

    #[inline(always)]
    pub(crate) fn padded_row(&self, index: usize) -> &'a [f64] {
        &self.data[index * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn entry(&self, row: usize, column: usize) -> f64 {
        self.data[row * self.stride + column]
    }

    #[inline(always)]
    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    /// The same rows, for code to which their stride is a constant: see `for_stride`.
    #[inline(always)]
    pub(crate) fn with_stride(self, stride: usize) -> Self {
        debug_assert_eq!(stride, self.stride);
        Self { stride, ..self }
    }

    /// All the padded rows, one after the other.
    #[inline(always)]
    pub(crate) fn flat(&self) -> &'a [f64] {
        &self.data[..self.len * self.stride]
    }

    #[inline(always)]
    pub(crate) fn padded_rows(&self) -> impl Iterator<Item = &'a [f64]> + Clone + use<'a> {
        rows(self.flat(), self.stride)
    }

    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { data: &self.data[range.start * self.stride..], len: range.len(), ..*self }
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self) -> &'a [f64] {
        let row = &self.data[..self.dim];
        (self.data, self.len) = (&self.data[self.stride..], self.len - 1);
        row
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [f64]> {
        (0..self.len).map(move |index| self.row(index))
    }
}

/// Aligned rows, each padded with zeros to whole vectors. Indexing gives a padded row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Matrix {
    #[serde(deserialize_with = "read_aligned")]
    data: AVec<f64, RuntimeAlign>,
    len: usize,
    dim: usize,
}

/// Aligned memory is slow to allocate, and a few rows of one short vector gain too little by it.
fn alignment(len: usize, dim: usize) -> usize {
    if dim <= PADDING && len <= 16 { align_of::<f64>() } else { CACHELINE_ALIGN }
}

fn read_aligned<'de, D: Deserializer<'de>>(from: D) -> Result<AVec<f64, RuntimeAlign>, D::Error> {
    Vec::deserialize(from).map(|data| AVec::from_slice(CACHELINE_ALIGN, &data))
}

impl Matrix {
    pub fn zeros(len: usize, dim: usize) -> Self {
        Self { data: avec_rt![[alignment(len, dim)] | 0.0; len * padded(dim)], len, dim }
    }

    pub fn empty(dim: usize) -> Self {
        Self { data: AVec::new(alignment(0, dim)), len: 0, dim }
    }

    pub fn identity(dim: usize) -> Self {
        let mut matrix = Self::zeros(dim, dim);
        (0..dim).for_each(|i| matrix[i][i] = 1.0);
        matrix
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.dim
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        padded(self.dim)
    }

    /// Sets the number of rows. Storage only grows, and rows that come back hold old values.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        if len * self.stride() > self.data.len() {
            self.data.resize(len * self.stride(), 0.0);
        }
        self.len = len;
    }

    /// Appends a row, padded or not, and returns it.
    #[inline]
    pub fn push(&mut self, row: &[f64]) -> &mut [f64] {
        let last = self.len;
        self.resize(last + 1);
        self[last][..row.len()].copy_from_slice(row);
        &mut self[last]
    }

    /// A matrix of these rows, padded or not.
    pub fn from_rows<'a>(dim: usize, rows: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut matrix = Self::empty(dim);
        rows.into_iter().for_each(|row| _ = matrix.push(row));
        matrix
    }

    /// All the padded rows, one after the other.
    #[inline(always)]
    pub fn flat(&self) -> &[f64] {
        &self.data
    }

    #[inline(always)]
    pub fn flat_mut(&mut self) -> &mut [f64] {
        &mut self.data
    }

    /// The same, less the storage beyond the last row.
    #[inline(always)]
    pub fn used_mut(&mut self) -> &mut [f64] {
        let used = self.len * self.stride();
        &mut self.data[..used]
    }

    /// Appends so many rows, which may hold old values, and returns them one after the other.
    #[inline(always)]
    pub fn grow(&mut self, count: usize) -> &mut [f64] {
        let used = self.len * self.stride();
        self.resize(self.len + count);
        &mut self.used_mut()[used..]
    }

    pub fn copy_row(&mut self, from: usize, to: usize) {
        let stride = self.stride();
        self.data.copy_within(from * stride..(from + 1) * stride, to * stride);
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { data: &self.data, len: self.len, dim: self.dim, stride: self.stride() }
    }

    /// `out` = the mean of the chosen rows.
    pub fn mean(&self, chosen: impl ExactSizeIterator<Item = usize>, out: &mut [f64]) {
        let share = 1.0 / chosen.len() as f64;
        out.fill(0.0);
        vectorised!(simd => for index in chosen {
            let row = &self[index];
            for_lanes!(simd, out.len(), |at| at.store(out, at.load(out) + at.load(row) * share));
        });
    }

    /// `out` = the sum of `weights[i]` times row i.
    #[inline(always)]
    pub fn combine_with<S: Simd>(&self, simd: S, weights: &[f64], out: &mut [f64]) {
        let stride = self.stride();
        let (data, weights) = (&self.data[..self.len * stride], &weights[..self.len]);
        for_lanes!(simd, stride, |at| at.store(out, combinations!(at, data, stride, [weights])[0]));
    }

    pub fn combine(&self, weights: &[f64], out: &mut [f64]) {
        vectorised!(simd => self.combine_with(simd, weights, out));
    }
}

impl Index<usize> for Matrix {
    type Output = [f64];

    #[inline(always)]
    fn index(&self, row: usize) -> &[f64] {
        &self.data[row * self.stride()..][..self.stride()]
    }
}

impl IndexMut<usize> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        let stride = self.stride();
        &mut self.data[row * stride..][..stride]
    }
}

/// As `chunks_exact`, without the division that it begins with.
#[inline(always)]
pub fn rows(mut values: &[f64], width: usize) -> impl Iterator<Item = &[f64]> + Clone {
    std::iter::from_fn(move || values.split_off(..width))
}

/// A padded row of zeros.
pub fn zero_row(dim: usize) -> Vec<f64> {
    vec![0.0; padded(dim)]
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorised!(simd => sum_lanes!(simd, a.len(), |at| at.load(a) * at.load(b)))
}

pub fn norm(row: &[f64]) -> f64 {
    dot(row, row).sqrt()
}

/// `row += factor * other`, on padded rows.
pub fn add_multiple(row: &mut [f64], factor: f64, other: &[f64]) {
    vectorised!(simd => for_lanes!(simd, row.len(), |at| {
        at.store(row, at.load(row) + at.load(other) * factor)
    }));
}

pub fn scale(row: &mut [f64], factor: f64) {
    row.iter_mut().for_each(|value| *value *= factor);
}
