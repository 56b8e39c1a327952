//! One function of a point, objective or constraint, in any of the forms that can be called.

use std::sync::Arc;

use essaim_core::functions;
use essaim_core::{Asked, Rows};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::Tally;
use super::compiled::{Caller, Compiled, ScalarFunction, VectorFunction};
use super::interpreted::{Argument, Interpreted};
use super::linear::Linear;
use super::spread::Spread;
use super::threads::Evaluate;
use crate::clock::Deadline;
use crate::function::Function;
use crate::value_error;

pub enum Kind {
    Interpreted(Interpreted),
    Builtin(Builtin),
    Compiled(Compiled<ScalarFunction>),
    CompiledVector(Compiled<VectorFunction>),
    Linear(Linear),
}

/// What a thread keeps between its calls of one function.
#[derive(Default)]
pub struct Scratch {
    argument: Option<Argument>,
    builtin: functions::Scratch,
    caller: Option<Caller>,
    /// The values at the last points, a point after a point.
    pub values: Vec<f64>,
}

impl Scratch {
    pub fn caller(&mut self) -> &mut Caller {
        self.caller.get_or_insert_default()
    }
}

#[pyclass(frozen, module = "essaim._core")]
pub struct Callee(pub Kind);

impl Callee {
    pub fn is_compiled(&self) -> bool {
        matches!(self.0, Kind::Compiled(_) | Kind::CompiledVector(_))
    }

    pub fn is_interpreted(&self) -> bool {
        matches!(self.0, Kind::Interpreted(_))
    }

    pub fn is_vectorized(&self) -> bool {
        matches!(&self.0, Kind::Interpreted(function) if function.is_vectorized)
    }

    pub fn is_pointwise(&self) -> bool {
        self.is_compiled() || (self.is_interpreted() && !self.is_vectorized())
    }

    /// Leaves the values at `points` in `scratch`. A pointwise function must get one point.
    #[inline(always)]
    pub fn call(&self, points: Rows<'_>, scratch: &mut Scratch) -> PyResult<()> {
        debug_assert!(points.len() == 1 || !self.is_pointwise());
        let Scratch { argument, builtin, caller, values } = scratch;
        values.clear();
        match &self.0 {
            Kind::Interpreted(function) => {
                Python::attach(|py| function.append(py, argument, points, values))?
            }
            Kind::Builtin(function) => {
                values.resize(points.len(), 0.0);
                function.0.evaluate(points, values, builtin);
            }
            Kind::Compiled(function) => {
                values.push(function.value(caller.get_or_insert_default(), points.row(0))?)
            }
            Kind::CompiledVector(function) => {
                function.append(caller.get_or_insert_default(), points.row(0), values)?
            }
            Kind::Linear(matrix) => points.iter().for_each(|point| matrix.append(point, values)),
        }
        Ok(())
    }
}

#[pymethods]
impl Callee {
    #[staticmethod]
    #[pyo3(signature = (fun, args, convert, *, vectorized, scalar, shape, spread))]
    fn interpreted(
        fun: Bound<'_, PyAny>,
        args: Vec<Py<PyAny>>,
        convert: Py<PyAny>,
        vectorized: bool,
        scalar: bool,
        shape: Option<Vec<usize>>,
        spread: Option<(Option<Vec<String>>, Vec<bool>)>,
    ) -> PyResult<Self> {
        let spread =
            spread.map(|(names, integers)| Spread::new(fun.py(), names, integers)).transpose()?;
        let (fun, is_vectorized, is_scalar) = (fun.unbind(), vectorized, scalar);
        Ok(Self(Kind::Interpreted(Interpreted {
            fun,
            args,
            convert,
            is_vectorized,
            is_scalar,
            shape,
            spread,
        })))
    }

    #[staticmethod]
    fn builtin(function: &Function, dim: usize) -> PyResult<Self> {
        Ok(Self(Kind::Builtin(Builtin(function.sized(dim)?))))
    }

    #[staticmethod]
    #[pyo3(signature = (address, data, owners, *, scalar))]
    fn compiled(
        address: usize,
        data: Vec<usize>,
        owners: Py<PyAny>,
        scalar: bool,
    ) -> PyResult<Self> {
        if address == 0 {
            return Err(value_error("the C function is a null pointer"));
        }
        if data.is_empty() {
            return Err(value_error("data needs at least one address"));
        }
        Ok(Self(if scalar {
            // SAFETY: the caller has checked the function's declared signature.
            let function = unsafe { std::mem::transmute::<usize, ScalarFunction>(address) };
            Kind::Compiled(Compiled { function, data, _owners: owners })
        } else {
            // SAFETY: the caller has compiled the function with this signature.
            let function = unsafe { std::mem::transmute::<usize, VectorFunction>(address) };
            Kind::CompiledVector(Compiled { function, data, _owners: owners })
        }))
    }

    #[staticmethod]
    fn linear(
        starts: PyReadonlyArray1<'_, i64>,
        columns: PyReadonlyArray1<'_, i64>,
        entries: PyReadonlyArray1<'_, f64>,
        landmarks: Vec<Vec<f64>>,
        product: Py<PyAny>,
    ) -> PyResult<Self> {
        let (starts, columns, entries) =
            (starts.as_slice()?, columns.as_slice()?, entries.as_slice()?);
        Ok(Self(Kind::Linear(Linear::new(starts, columns, entries, landmarks, product))))
    }
}

pub struct Builtin(Arc<functions::Function>);

impl Evaluate for Builtin {
    /// With the number of coordinates evaluated since the clock was read.
    type Room = (functions::Scratch, usize);

    #[inline(always)]
    fn evaluate(
        &self,
        (scratch, work): &mut Self::Room,
        Asked { points, values, .. }: Asked<'_>,
        deadline: Deadline,
    ) -> Tally {
        // The cost is known to be even, so the clock need only be read this seldom.
        const STRETCH: usize = 1 << 16;
        let mut count = values.len();
        if count * points.dim() > 16 * STRETCH {
            count = 16 * STRETCH / points.dim();
        }
        self.0.evaluate(points, &mut values[..count], scratch);
        *work += count * points.dim();
        let is_due = *work >= STRETCH;
        *work %= STRETCH;
        Tally::reached(count, is_due && deadline.has_passed())
    }
}
