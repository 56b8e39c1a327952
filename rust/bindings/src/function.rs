//! Benchmark functions as Python callables.

use std::sync::{Arc, Mutex};

use essaim_core::Rows;
use essaim_core::functions::{self, CATALOGUE, Definition, Scratch};
use numpy::prelude::*;
use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::value_error;

type Bounds = (f64, f64);

/// A batch with this many coordinates is worth releasing the GIL for.
const LARGE_BATCH: usize = 10_000;

#[pyclass(frozen, subclass, module = "essaim._core")]
pub struct Function {
    definition: &'static Definition,
    #[pyo3(get)]
    dim: Option<usize>,
    #[pyo3(get)]
    instance: u64,
    /// The function in the number of variables that was last asked for.
    sized: Mutex<Arc<functions::Function>>,
}

impl Function {
    pub fn sized(&self, dim: usize) -> PyResult<Arc<functions::Function>> {
        if let Some(own) = self.dim.filter(|&own| own != dim) {
            let name = self.definition.name;
            return Err(value_error(format!("this {name} problem has {own} variables, not {dim}")));
        }
        let mut sized = self.sized.lock().expect("no panic holds this lock");
        if sized.dim() != dim {
            *sized =
                Arc::new(functions::Function::new(self.definition, dim, 0).map_err(value_error)?);
        }
        Ok(Arc::clone(&sized))
    }
}

#[pymethods]
impl Function {
    #[new]
    #[pyo3(signature = (name, dim=None, instance=0))]
    fn new(name: &str, dim: Option<usize>, instance: u64) -> PyResult<Self> {
        if dim.is_none() && instance > 0 {
            return Err(value_error("an instance needs a number of variables"));
        }
        let definition = functions::definition(name).map_err(value_error)?;
        let sized = functions::Function::new(definition, dim.unwrap_or(2), instance)
            .map_err(value_error)?;
        Ok(Self { definition, dim, instance, sized: Mutex::new(Arc::new(sized)) })
    }

    fn __call__(
        &self,
        py: Python<'_>,
        x: PyArrayLikeDyn<'_, f64, AllowTypeChange>,
    ) -> PyResult<Py<PyAny>> {
        let (&[dim] | &[_, dim]) = x.shape() else {
            let (name, axes) = (self.definition.name, x.ndim());
            return Err(value_error(format!(
                "{name} takes a point (d,) or a batch (n, d), not an array with {axes} axes"
            )));
        };
        let function = self.sized(dim)?;
        let packed;
        let data = match x.as_slice() {
            Ok(data) if x.is_c_contiguous() => data,
            _ => {
                // NumPy's copy also mends what a view cannot describe, such as unaligned data.
                packed = x
                    .call_method1("copy", ("C",))?
                    .cast_into::<numpy::PyArrayDyn<f64>>()?
                    .readonly();
                packed.as_slice()?
            }
        };
        let points = Rows::packed(data, dim);
        let evaluate =
            |values: &mut [f64]| function.evaluate(points, values, &mut Scratch::default());
        if x.ndim() == 1 {
            let mut value = [0.0];
            evaluate(&mut value);
            return value[0].into_py_any(py);
        }
        let mut values = vec![0.0; points.len()];
        if data.len() < LARGE_BATCH {
            evaluate(&mut values);
        } else {
            py.detach(|| evaluate(&mut values));
        }
        PyArray1::from_slice(py, &values).into_py_any(py)
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> (Bound<'py, PyType>, (&'static str, Option<usize>, u64)) {
        let own = this.get();
        (this.get_type(), (own.definition.name, own.dim, own.instance))
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.definition.name
    }

    /// The bounds of each variable, the least value, and a point that attains it.
    fn facts<'py>(
        &self,
        py: Python<'py>,
        dim: usize,
    ) -> PyResult<(Bounds, f64, Bound<'py, PyArray1<f64>>)> {
        let solution = PyArray1::from_slice(py, &self.sized(dim)?.solution());
        Ok((self.definition.bounds, self.definition.optimum_per_variable * dim as f64, solution))
    }
}

/// The name, summary and least number of variables of each function.
#[pyfunction]
pub fn catalogue() -> Vec<(&'static str, &'static str, usize)> {
    CATALOGUE.iter().map(|entry| (entry.name, entry.summary, entry.least_dim)).collect()
}
