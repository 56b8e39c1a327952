//! `essaim._core`: arrays in and out, and calling objectives. `_core.pyi` documents it.

mod clock;
mod function;
mod objective;
mod search;
mod slopes;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

// Arrays are read and reused on the strength of holding the GIL.
#[pymodule(gil_used = true)]
mod _core {
    use essaim_core::math;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::function::{Function, catalogue};
    #[pymodule_export]
    use crate::objective::{Callee, Misfit, Objective, extend_address, fail_evaluation};
    #[pymodule_export]
    use crate::search::Search;
    #[pymodule_export]
    use crate::slopes::Slopes;

    #[pymodule_export]
    const STATE_VERSION: u32 = essaim_core::STATE_VERSION;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn simd_level() -> &'static str {
        essaim_core::simd_level()
    }

    #[pyfunction]
    fn exp(x: f64) -> f64 {
        math::exp(x)
    }

    #[pyfunction]
    fn ln(x: f64) -> f64 {
        math::ln(x)
    }

    #[pyfunction]
    fn cos_turns(x: f64) -> f64 {
        math::cos_turns(x)
    }
}
