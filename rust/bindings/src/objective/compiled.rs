//! C functions, which run without the GIL, and the exceptions that are raised inside them.
//!
//! An exception cannot unwind through C. ctypes and numba hand it to `sys.unraisablehook`, on the
//! thread that made the call, and return a number. The hook passes it on to `fail_evaluation`.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use essaim_core::Asked;
use pyo3::prelude::*;

use super::threads::Evaluate;
use super::{Tally, one_by_one};
use crate::clock::Deadline;

/// How many threads have an exception in `RAISED`. It is quicker to read than a thread-local.
static RAISED_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    /// How many `Caller`s this thread has.
    static CALLERS: Cell<usize> = const { Cell::new(0) };
    /// Which copy of their data the functions get on this thread.
    static COPY: Cell<usize> = const { Cell::new(0) };
}

/// Does `work` with this copy of each function's data. A function that has only one keeps it.
#[inline]
pub fn with_copy<T>(copy: usize, work: impl FnOnce() -> T) -> T {
    let outer = COPY.replace(copy);
    let done = work();
    COPY.set(outer);
    done
}

#[pyfunction]
pub fn fail_evaluation(error: Bound<'_, PyAny>) -> bool {
    let is_ours = CALLERS.get() > 0;
    if is_ours && RAISED.with_borrow(Option::is_none) {
        RAISED.set(Some(PyErr::from_value(error)));
        RAISED_COUNT.fetch_add(1, Ordering::Relaxed);
    }
    is_ours
}

#[inline]
fn check_raised() -> PyResult<()> {
    if RAISED_COUNT.load(Ordering::Relaxed) == 0 { Ok(()) } else { take_raised() }
}

#[cold]
fn take_raised() -> PyResult<()> {
    let Some(error) = RAISED.take() else { return Ok(()) };
    RAISED_COUNT.fetch_sub(1, Ordering::Relaxed);
    Err(error)
}

/// What a thread needs to call C functions. It stays on the thread that made it.
pub struct Caller {
    /// The function's own copy of a point.
    point: Vec<f64>,
    data_copy: usize,
}

impl Default for Caller {
    fn default() -> Self {
        CALLERS.set(CALLERS.get() + 1);
        Self { point: Vec::new(), data_copy: COPY.get() }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        CALLERS.set(CALLERS.get() - 1);
        _ = check_raised();
    }
}

impl Caller {
    #[inline]
    fn copy(&mut self, point: &[f64]) -> (c_int, *mut f64) {
        self.point.clear();
        self.point.extend_from_slice(point);
        (point.len() as c_int, self.point.as_mut_ptr())
    }
}

pub type ScalarFunction = unsafe extern "C" fn(c_int, *mut f64, *mut c_void) -> f64;
/// It passes its last argument to `extend`, and writes its values where that says.
pub type VectorFunction = unsafe extern "C" fn(c_int, *mut f64, *mut c_void, *mut c_void);

pub struct Compiled<F> {
    pub function: F,
    /// One address for all threads, or one for each.
    pub data: Vec<usize>,
    /// Keeps the code and the data valid.
    pub _owners: Py<PyAny>,
}

impl<F> Compiled<F> {
    #[inline]
    fn data_of(&self, caller: &Caller) -> *mut c_void {
        self.data[caller.data_copy.min(self.data.len() - 1)] as *mut c_void
    }
}

impl Compiled<ScalarFunction> {
    #[inline]
    pub fn value(&self, caller: &mut Caller, point: &[f64]) -> PyResult<f64> {
        let (data, (dim, point)) = (self.data_of(caller), caller.copy(point));
        // SAFETY: the copy holds the stated number of values, and `_owners` the code and data.
        let value = unsafe { (self.function)(dim, point, data) };
        check_raised().map(|()| value)
    }
}

impl Evaluate for Compiled<ScalarFunction> {
    type Room = Caller;

    #[inline]
    fn evaluate(
        &self,
        caller: &mut Caller,
        Asked { points, values, .. }: Asked<'_>,
        deadline: Deadline,
    ) -> Tally {
        one_by_one(points, values, deadline, |point| self.value(caller, point))
    }
}

impl Compiled<VectorFunction> {
    #[inline]
    pub fn append(
        &self,
        caller: &mut Caller,
        point: &[f64],
        values: &mut Vec<f64>,
    ) -> PyResult<()> {
        let (data, (dim, point)) = (self.data_of(caller), caller.copy(point));
        let values = std::ptr::from_mut(values).cast();
        // SAFETY: as for a scalar function; `values` is used only by `extend`, during this call.
        unsafe { (self.function)(dim, point, data, values) };
        check_raised()
    }
}

/// Makes room for `count` more values, and returns where they go.
unsafe extern "C" fn extend(values: *mut c_void, count: usize) -> *mut f64 {
    // SAFETY: this is the pointer that `append` made from its exclusive reference.
    let values = unsafe { &mut *values.cast::<Vec<f64>>() };
    let before = values.len();
    values.resize(before + count, 0.0);
    values[before..].as_mut_ptr()
}

#[pyfunction]
pub fn extend_address() -> usize {
    extend as *const () as usize
}
