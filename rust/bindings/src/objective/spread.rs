//! Calls a Python function with each variable as an argument of its own.

use essaim_core::Rows;
use numpy::npyffi::PY_ARRAY_API;
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDescr};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyTuple};

pub struct Spread {
    /// The keyword of each variable; `None` to pass them by position.
    names: Option<Py<PyTuple>>,
    integers: Vec<bool>,
    float64: Py<PyArrayDescr>,
}

impl Spread {
    pub fn new(py: Python<'_>, names: Option<Vec<String>>, integers: Vec<bool>) -> PyResult<Self> {
        assert!(names.as_ref().is_none_or(|names| names.len() == integers.len()));
        // A function matches an interned keyword by its address.
        let intern = |names: Vec<String>| {
            PyTuple::new(py, names.iter().map(|name| PyString::intern(py, name)))
        };
        let names = names.map(intern).transpose()?.map(Bound::unbind);
        Ok(Self { names, integers, float64: numpy::dtype::<f64>(py).unbind() })
    }

    /// `fun(*args, **variables)`, with a number for each variable, or a column if `by_columns`.
    pub fn call<'py>(
        &self,
        fun: &Bound<'py, PyAny>,
        args: &[Py<PyAny>],
        points: Rows<'_>,
        by_columns: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = fun.py();
        let variable = |(j, &is_integer): (usize, &bool)| {
            let column = points.iter().map(|point| point[j]);
            Ok(match (by_columns, is_integer) {
                (true, true) => PyArray1::from_iter(py, column.map(|x| x as i64)).into_any(),
                (true, false) => PyArray1::from_iter(py, column).into_any(),
                (false, true) => PyInt::new(py, points.row(0)[j] as i64).into_any(),
                (false, false) => self.scalar(py, points.row(0)[j])?,
            })
        };
        let variables: Vec<_> =
            self.integers.iter().enumerate().map(variable).collect::<PyResult<_>>()?;
        let all: Vec<_> =
            args.iter().map(Py::as_ptr).chain(variables.iter().map(Bound::as_ptr)).collect();
        let (positional, names) = match &self.names {
            Some(names) => (args.len(), names.as_ptr()),
            None => (all.len(), std::ptr::null_mut()),
        };
        // SAFETY: `all` holds live objects: the positional ones, then one for each name.
        unsafe {
            let returned =
                pyo3::ffi::PyObject_Vectorcall(fun.as_ptr(), all.as_ptr(), positional, names);
            Bound::from_owned_ptr_or_err(py, returned)
        }
    }

    /// A `numpy.float64`, as an item of an array is. Python's own float would raise in `1 / x` at
    /// zero, and turn complex in `x ** 0.5`.
    fn scalar<'py>(&self, py: Python<'py>, mut value: f64) -> PyResult<Bound<'py, PyAny>> {
        let (data, dtype) = ((&raw mut value).cast(), self.float64.bind(py).as_dtype_ptr());
        // SAFETY: NumPy copies one float64 from `data`, and keeps neither pointer.
        unsafe {
            let scalar = PY_ARRAY_API.PyArray_Scalar(py, data, dtype, std::ptr::null_mut());
            Bound::from_owned_ptr_or_err(py, scalar)
        }
    }
}
