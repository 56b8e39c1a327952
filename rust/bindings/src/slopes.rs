//! The Jacobian at the answer of a fit, as a Python object.

use std::mem::take;

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Table<'py> = Bound<'py, PyArray2<f64>>;
/// The residuals and their slopes, the constraints and theirs, and each variable's doubt and step.
type Found<'py> = (Vector<'py>, Table<'py>, Vector<'py>, Table<'py>, Vec<f64>, Vec<f64>);

#[pyclass(module = "essaim._core")]
pub struct Slopes(essaim_core::slopes::Slopes);

#[pymethods]
impl Slopes {
    #[classattr]
    const AGREEMENT: f64 = essaim_core::slopes::AGREEMENT;
    #[classattr]
    const NOISE: f64 = essaim_core::slopes::NOISE;
    #[classattr]
    const MOST_TRIES: u32 = essaim_core::slopes::MOST_TRIES;

    #[new]
    fn new(
        x: &Vector<'_>,
        lower: &Vector<'_>,
        upper: &Vector<'_>,
        varied: Vec<usize>,
        allowance: f64,
        count: usize,
    ) -> PyResult<Self> {
        let (x, lower, upper) = (x.to_vec()?, lower.to_vec()?, upper.to_vec()?);
        let allowance = allowance as usize;
        Ok(Self(essaim_core::slopes::Slopes::new(x, &lower, &upper, &varied, allowance, count)))
    }

    fn ask<'py>(&self, py: Python<'py>) -> PyResult<Option<Table<'py>>> {
        let (points, dim) = (self.0.ask(), self.0.steps.len());
        let shape = [points.len() / dim, dim];
        (!points.is_empty()).then(|| PyArray1::from_slice(py, &points).reshape(shape)).transpose()
    }

    fn tell(
        &mut self,
        rows: PyReadonlyArray2<'_, f64>,
        residuals: Vec<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<()> {
        let residuals: Vec<_> =
            residuals.iter().map(|it| it.as_slice()).collect::<Result<_, _>>()?;
        self.0.tell(rows.as_slice()?, &residuals);
        Ok(())
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Found<'py>> {
        let found = take(&mut self.0);
        let table = |entries: Vec<f64>| {
            let shape = [found.steps.len(), entries.len() / found.steps.len()];
            PyArray1::from_vec(py, entries).reshape(shape)
        };
        let (columns, normals) = (table(found.columns)?, table(found.normals)?);
        let constraints = PyArray1::from_slice(py, found.row.get(1..).unwrap_or_default());
        let residuals = PyArray1::from_vec(py, found.residuals);
        Ok((residuals, columns, constraints, normals, found.doubts, found.steps))
    }
}
