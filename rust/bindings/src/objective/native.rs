//! Objectives that run without the GIL: built-in functions and C functions.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use essaim_core::Rows;
use essaim_core::functions::{Function, Scratch};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::{Progress, one_by_one};
use crate::clock::Deadline;
use crate::value_error;

/// A quiet NaN that no arithmetic yields.
pub const FAILED_BITS: u64 = 0x7FF8_E55A_13FA_11ED;

pub trait Native: Sync {
    /// What each thread keeps between calls.
    type Room: Default + Send;

    fn evaluate(
        &self,
        room: &mut Self::Room,
        points: Rows<'_>,
        values: &mut [f64],
        deadline: Deadline,
    ) -> Progress;
}

pub struct Builtin(pub Arc<Function>);

impl Native for Builtin {
    /// With the number of coordinates evaluated since the clock was read.
    type Room = (Scratch, usize);

    #[inline(always)]
    fn evaluate(
        &self,
        (scratch, work): &mut Self::Room,
        points: Rows<'_>,
        values: &mut [f64],
        deadline: Deadline,
    ) -> Progress {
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
        Progress::reached(count, is_due && deadline.has_passed())
    }
}

type CFunction = unsafe extern "C" fn(c_int, *mut f64, *mut c_void) -> f64;

pub struct Compiled {
    function: CFunction,
    data: usize,
    /// Calls the objective through Python, where it can raise.
    retry: Option<Py<PyAny>>,
    _keep_alive: Py<PyAny>,
}

impl Compiled {
    pub fn new(
        address: usize,
        data: usize,
        keep_alive: Py<PyAny>,
        retry: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        // SAFETY: the caller has checked the function's declared signature. Null becomes `None`.
        let function = unsafe { std::mem::transmute::<usize, Option<CFunction>>(address) };
        let function =
            function.ok_or_else(|| value_error("the objective is a null function pointer"))?;
        Ok(Self { function, data, retry, _keep_alive: keep_alive })
    }
}

impl Native for Compiled {
    /// The objective's own copy of a point.
    type Room = Vec<f64>;

    #[inline]
    fn evaluate(
        &self,
        copy: &mut Vec<f64>,
        points: Rows<'_>,
        values: &mut [f64],
        deadline: Deadline,
    ) -> Progress {
        copy.resize(points.dim(), 0.0);
        one_by_one(points, values, deadline, |point| {
            copy.copy_from_slice(point);
            // SAFETY: `copy` holds the stated number of values, and `_keep_alive` the code and data.
            let value = unsafe {
                (self.function)(copy.len() as c_int, copy.as_mut_ptr(), self.data as *mut c_void)
            };
            match &self.retry {
                Some(retry) if value.to_bits() == FAILED_BITS => Python::attach(|py| {
                    retry.bind(py).call1((PyArray1::from_slice(py, point),))?.extract()
                }),
                _ => Ok(value),
            }
        })
    }
}
