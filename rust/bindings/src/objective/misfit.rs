//! The objective of a fit: from a function's values to residuals, and from those to a cost.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use essaim_core::Loss;
use numpy::PyReadonlyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pythonize::depythonize;

use crate::value_error;

/// The most residuals times variables: a Jacobian of 8 GB.
const MAX_JACOBIAN: usize = 1_000_000_000;

#[pyclass(frozen, module = "essaim._core")]
pub struct Misfit {
    loss: Loss,
    /// What the values should be, and the weight of each; 0 leaves one out. There are no data if
    /// the values are the residuals, and no weights if all are 1.
    data: Vec<f64>,
    weights: Vec<f64>,
    /// The number of residuals at the first point.
    count: OnceLock<usize>,
    has_succeeded: AtomicBool,
    /// Until then: the number of points, and the residuals that were not finite at any of them.
    failures: Mutex<(usize, Vec<usize>)>,
}

impl Misfit {
    pub fn count(&self) -> Option<usize> {
        self.count.get().copied()
    }

    /// Turns the values at some points into residuals, and writes the cost of each point.
    #[inline]
    pub fn measure(
        &self,
        values: &mut [f64],
        points: usize,
        dim: usize,
        costs: &mut Vec<f64>,
    ) -> PyResult<()> {
        let count = values.len() / points;
        if self.count() != Some(count) {
            self.learn(count, dim)?;
        }
        costs.clear();
        for residuals in values.chunks_exact_mut(count) {
            let pairs = residuals.iter_mut().zip(&self.data);
            if self.weights.is_empty() {
                pairs.for_each(|(r, data)| *r -= data);
            } else {
                for ((r, data), &weight) in pairs.zip(&self.weights) {
                    *r = if weight == 0.0 { 0.0 } else { (*r - data) * weight };
                }
            }
            let cost = self.loss.cost(residuals);
            if !self.has_succeeded.load(Ordering::Relaxed) {
                self.note(cost, residuals);
            }
            costs.push(cost);
        }
        Ok(())
    }

    #[cold]
    fn note(&self, cost: f64, residuals: &[f64]) {
        if cost.is_finite() {
            return self.has_succeeded.store(true, Ordering::Relaxed);
        }
        let (points, failing) = &mut *self.failures.lock().expect("no panic holds this lock");
        if *points == 0 {
            *failing = (0..residuals.len()).collect();
        }
        failing.retain(|&index| !residuals[index].is_finite());
        *points += 1;
    }

    #[cold]
    fn learn(&self, count: usize, dim: usize) -> PyResult<()> {
        let wanted = self.data.len();
        let fault = if wanted > 0 && count != wanted {
            format!("the model returned {count} values, but ydata has {wanted}")
        } else if count == 0 {
            "the function returned no residuals".to_owned()
        } else if count * dim > MAX_JACOBIAN {
            format!("{count} residuals times {dim} variables is past the limit of {MAX_JACOBIAN}")
        } else if let before = *self.count.get_or_init(|| count)
            && before != count
        {
            format!("the function returned {before} residuals at one point and {count} at another")
        } else {
            return Ok(());
        };
        Err(value_error(fault))
    }
}

#[pymethods]
impl Misfit {
    #[new]
    fn new(
        loss: &Bound<'_, PyAny>,
        data: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Self> {
        Ok(Self {
            loss: depythonize(loss)?,
            data: data.to_vec()?,
            weights: weights.to_vec()?,
            count: OnceLock::new(),
            has_succeeded: false.into(),
            failures: Mutex::default(),
        })
    }

    fn always_failing(&self) -> Option<(usize, usize, usize)> {
        let (points, failing) = &*self.failures.lock().expect("no panic holds this lock");
        let is_failing = !self.has_succeeded.load(Ordering::Relaxed);
        let first = failing.first().filter(|_| is_failing && Some(failing.len()) < self.count())?;
        Some((*points, failing.len(), *first))
    }
}
