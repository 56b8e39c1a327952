//! The product of a matrix and a point, with the same bits on every CPU.
//!
//! A user checks an inequality with NumPy's `A @ x`, which adds in an order of its own. So the
//! search keeps inside the limit by a margin that covers any order.
//! A point that it cannot move by so little may lie on the limit itself, and there NumPy decides.

use essaim_core::dot;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

/// Skipping the zeros of a row pays if at most one entry in this many is not zero.
const SPARSITY: usize = 3;
/// Whole numbers below this add without rounding.
const EXACT_RANGE: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
/// The margin is left out this many of its largest sizes away from a limit, where it is of no use.
const NEAR: f64 = 16.0;

struct Row {
    /// The column of each entry; `None` if there is an entry for every column.
    columns: Option<Vec<u32>>,
    entries: Vec<f64>,
    /// The margin, as a share of the sum of the terms' sizes.
    rounding: f64,
    /// The distance from a limit within which the margin is worked out.
    near: f64,
}

impl Row {
    fn new(columns: &[i64], entries: &[f64], lower: &[f64], upper: &[f64]) -> Self {
        // Each of two sums of k products is within about k eps / 2 of the truth, in any order
        // (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1). A lone product
        // rounds in one way only.
        let (count, dim) = (entries.len(), lower.len());
        let rounding = if count > 1 { (count + 1) as f64 * f64::EPSILON } else { 0.0 };
        let nonzeros = || columns.iter().map(|&column| column as usize).zip(entries);
        let largest = nonzeros().map(|(j, a)| a.abs() * lower[j].abs().max(upper[j].abs()));
        let near = if count > 1 { NEAR * rounding * largest.sum::<f64>() } else { 0.0 };
        if count * SPARSITY <= dim {
            let columns = columns.iter().map(|&column| column as u32).collect();
            return Self { columns: Some(columns), entries: entries.to_vec(), rounding, near };
        }
        let mut dense = vec![0.0; dim];
        nonzeros().for_each(|(j, &entry)| dense[j] = entry);
        Self { columns: None, entries: dense, rounding, near }
    }

    #[inline(always)]
    fn times(&self, point: &[f64]) -> f64 {
        match &self.columns {
            Some(columns) => {
                columns.iter().zip(&self.entries).map(|(&j, a)| a * point[j as usize]).sum()
            }
            None => dot(&self.entries, point),
        }
    }

    /// The column and value of each entry that is not zero.
    fn nonzeros(&self) -> impl Iterator<Item = (usize, f64)> {
        let column = |at: usize| self.columns.as_ref().map_or(at, |columns| columns[at] as usize);
        let entries = self.entries.iter().enumerate().filter(|&(_, &entry)| entry != 0.0);
        entries.map(move |(at, &entry)| (column(at), entry))
    }
}

pub struct Linear {
    rows: Vec<Row>,
    /// The two corners of the box, then the start points: the coordinates that the user chose.
    landmarks: Vec<Vec<f64>>,
    /// `lambda x: A @ x`.
    product: Py<PyAny>,
}

impl Linear {
    /// From compressed sparse rows with no zero and no repeated column.
    pub fn new(
        starts: &[i64],
        columns: &[i64],
        entries: &[f64],
        landmarks: Vec<Vec<f64>>,
        product: Py<PyAny>,
    ) -> Self {
        let row = |span: &[i64]| {
            let span = span[0] as usize..span[1] as usize;
            Row::new(&columns[span.clone()], &entries[span], &landmarks[0], &landmarks[1])
        };
        let rows = starts.windows(2).map(row).collect();
        Self { rows, landmarks, product }
    }

    #[inline(always)]
    pub fn append(&self, point: &[f64], values: &mut Vec<f64>) {
        // Unlike `extend`, this is inlined, which shows beside a product of a few nanoseconds.
        for row in &self.rows {
            values.push(row.times(point));
        }
    }

    /// Whether row `index` needs a margin at this distance from its limit.
    #[inline(always)]
    pub fn is_near(&self, index: usize, distance: f64) -> bool {
        distance.abs() < self.rows[index].near
    }

    /// The value of the inequality `c(row index of A x) <= 0`, with its margin. `product` keeps
    /// NumPy's `A @ x` for further calls at this point.
    pub fn with_margin(
        &self,
        index: usize,
        point: &[f64],
        c: impl Fn(f64) -> f64,
        value: f64,
        product: &mut Vec<f64>,
    ) -> PyResult<f64> {
        let (row, is_whole) = (&self.rows[index], |x: f64| x == x.trunc());
        let size: f64 = row.nonzeros().map(|(j, a)| (a * point[j]).abs()).sum();
        let (bare, margin) = (c(value), row.rounding * size);
        let is_pinned = |j: usize| {
            is_whole(point[j]) || self.landmarks.iter().any(|landmark| landmark[j] == point[j])
        };
        let is_in_doubt = -margin < bare && bare <= margin;
        if !(is_in_doubt && row.nonzeros().all(|(j, _)| is_pinned(j))) {
            return Ok(bare + margin);
        }
        if size < EXACT_RANGE && row.nonzeros().all(|(j, a)| is_whole(a) && is_whole(point[j])) {
            return Ok(bare);
        }
        if product.is_empty() {
            Python::attach(|py| -> PyResult<()> {
                let values = self.product.bind(py).call1((PyArray1::from_slice(py, point),))?;
                product.extend(values.extract::<PyReadonlyArray1<'_, f64>>()?.as_array());
                Ok(())
            })?;
        }
        Ok(if c(product[index]) <= 0.0 { 0.0 } else { bare + margin })
    }
}
