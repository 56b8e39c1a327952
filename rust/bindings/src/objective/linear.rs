//! The product of a matrix and a point, with the same bits on every CPU.
//!
//! A user checks an inequality with NumPy's `A @ x`, which adds in an order of its own. So each
//! value comes with a margin that covers any order, and the search keeps that far inside the limit.
//! A point that it cannot move by so little may lie on the limit itself, and there NumPy decides.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

/// Sums that are kept apart, so that the compiler can put them in vector registers.
const LANES: usize = 4;
/// Skipping the zeros of a row pays if at most one entry in this many is not zero.
const SPARSITY: usize = 3;
/// Whole numbers below this add without rounding.
const EXACT_RANGE: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

struct Row {
    /// The column of each entry; `None` if there is an entry for every column.
    columns: Option<Vec<u32>>,
    entries: Vec<f64>,
    /// The margin, as a share of the sum of the terms' sizes.
    rounding: f64,
}

impl Row {
    fn new(columns: &[i64], entries: &[f64], dim: usize) -> Self {
        // Each of two sums of k products is within about k eps / 2 of the truth, in any order
        // (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1). A lone product
        // rounds in one way only.
        let count = entries.len();
        let rounding = if count > 1 { (count + 1) as f64 * f64::EPSILON } else { 0.0 };
        if count * SPARSITY <= dim {
            let columns = columns.iter().map(|&column| column as u32).collect();
            return Self { columns: Some(columns), entries: entries.to_vec(), rounding };
        }
        let mut dense = vec![0.0; dim];
        columns.iter().zip(entries).for_each(|(&column, &entry)| dense[column as usize] = entry);
        Self { columns: None, entries: dense, rounding }
    }

    /// The sum of the terms, and that of their sizes.
    #[inline]
    fn sums(&self, point: &[f64]) -> (f64, f64) {
        let add = |(sum, size): (f64, f64), term: f64| (sum + term, size + term.abs());
        if let Some(columns) = &self.columns {
            let terms = columns.iter().zip(&self.entries).map(|(&j, a)| a * point[j as usize]);
            return terms.fold((0.0, 0.0), add);
        }
        let ((entries, last_entries), (xs, last_xs)) =
            (self.entries.as_chunks::<LANES>(), point.as_chunks::<LANES>());
        let (mut sums, mut sizes) = ([0.0; LANES], [0.0; LANES]);
        for (a, x) in entries.iter().zip(xs) {
            for lane in 0..LANES {
                let term = a[lane] * x[lane];
                sums[lane] += term;
                sizes[lane] += term.abs();
            }
        }
        let total = |[a, b, c, d]: [f64; LANES]| (a + c) + (b + d);
        last_entries.iter().zip(last_xs).map(|(a, x)| a * x).fold((total(sums), total(sizes)), add)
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
    /// The corners of the box and the start points: the coordinates that the user chose.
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
        let dim = landmarks[0].len();
        let row = |span: &[i64]| {
            let span = span[0] as usize..span[1] as usize;
            Row::new(&columns[span.clone()], &entries[span], dim)
        };
        Self { rows: starts.windows(2).map(row).collect(), landmarks, product }
    }

    #[inline]
    pub fn append(&self, point: &[f64], values: &mut Vec<f64>, margins: &mut Vec<f64>) {
        for row in &self.rows {
            let (sum, size) = row.sums(point);
            values.push(sum);
            margins.push(if size.is_finite() { row.rounding * size } else { 0.0 });
        }
    }

    /// Row `index` of NumPy's product, if each coordinate in it is a whole number or a landmark's.
    /// `product` keeps all the rows for further calls at this point.
    #[cold]
    pub fn as_checked(
        &self,
        index: usize,
        point: &[f64],
        product: &mut Vec<f64>,
    ) -> PyResult<Option<f64>> {
        let (row, is_whole) = (&self.rows[index], |x: f64| x == x.trunc());
        let is_pinned = |j: usize| {
            is_whole(point[j]) || self.landmarks.iter().any(|landmark| landmark[j] == point[j])
        };
        if !row.nonzeros().all(|(j, _)| is_pinned(j)) {
            return Ok(None);
        }
        let (sum, size) = row.sums(point);
        if size < EXACT_RANGE && row.nonzeros().all(|(j, a)| is_whole(a) && is_whole(point[j])) {
            return Ok(Some(sum));
        }
        if product.is_empty() {
            Python::attach(|py| -> PyResult<()> {
                let values = self.product.bind(py).call1((PyArray1::from_slice(py, point),))?;
                product.extend(values.extract::<PyReadonlyArray1<'_, f64>>()?.as_array());
                Ok(())
            })?;
        }
        Ok(Some(product[index]))
    }
}
