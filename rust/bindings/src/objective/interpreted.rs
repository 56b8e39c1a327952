//! Python callables, given one point or one batch at a time.

use essaim_core::Rows;
use numpy::npyffi::npy_intp;
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

/// The array that an objective is handed. Making one costs as much as a cheap objective, so the
/// last is used again if the objective has neither kept nor altered it.
struct Argument {
    array: Py<PyArrayDyn<f64>>,
    header: Header,
}

#[derive(PartialEq)]
struct Header {
    data: usize,
    dtype: usize,
    flags: i32,
    /// The length and stride of each axis.
    axes: [(npy_intp, npy_intp); 2],
}

impl Header {
    /// `None` if something refers to the array weakly, or it has not `rank` axes.
    #[inline]
    fn of(array: &Bound<'_, PyArrayDyn<f64>>, rank: usize) -> Option<Self> {
        // SAFETY: the pointer is that of a live array, whose fields NumPy declares in its C API.
        let fields = unsafe { &(*array.as_array_ptr()).fields };
        (fields.weakreflist.is_null() && array.ndim() == rank).then(|| {
            let axis = |k: usize| (array.shape()[k] as npy_intp, array.strides()[k]);
            let (data, dtype) = (fields.data as usize, fields.descr as usize);
            Self { data, dtype, flags: fields.flags, axes: [axis(0), axis(rank - 1)] }
        })
    }
}

pub struct Call {
    fun: Py<PyAny>,
    args: Vec<Py<PyAny>>,
    convert: Py<PyAny>,
    argument: Option<Argument>,
}

impl Call {
    pub fn new(fun: Py<PyAny>, args: &Bound<'_, PyTuple>, convert: Py<PyAny>) -> Self {
        Self { fun, args: args.iter().map(Bound::unbind).collect(), convert, argument: None }
    }

    /// Calls the function on its own copy of the points, in an array of this shape.
    #[inline]
    fn on<'py>(
        &mut self,
        py: Python<'py>,
        points: Rows<'_>,
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyAny>> {
        let is_reusable = self.argument.as_ref().is_some_and(|Argument { array, header }| {
            // SAFETY: the pointer is that of a live object.
            let is_unshared = unsafe { pyo3::ffi::Py_REFCNT(array.as_ptr()) } == 1;
            is_unshared
                && header.axes[0].0 as usize == shape[0]
                && header.axes[1].0 as usize == points.dim()
                && Header::of(array.bind(py), shape.len()).as_ref() == Some(header)
        });
        if !is_reusable {
            let array = PyArrayDyn::zeros(py, shape, false);
            let header = Header::of(&array, shape.len()).expect("a new array");
            self.argument = Some(Argument { array: array.unbind(), header });
        }
        let array = self.argument.as_ref().expect("just set").array.bind(py);
        // SAFETY: the array is packed float64 of this shape, as made above, and is ours alone.
        let data =
            unsafe { std::slice::from_raw_parts_mut(array.data(), points.len() * points.dim()) };
        for (index, point) in points.iter().enumerate() {
            data[index * point.len()..][..point.len()].copy_from_slice(point);
        }
        let fun = self.fun.bind(py);
        match &self.args[..] {
            [] => fun.call1((array,)),
            [first] => fun.call1((array, first)),
            [first, second] => fun.call1((array, first, second)),
            args => {
                let all = [array.as_any()].into_iter().chain(args.iter().map(|arg| arg.bind(py)));
                fun.call1(PyTuple::new(py, all.collect::<Vec<_>>())?)
            }
        }
    }
}

pub struct Pointwise(pub Call);

impl Pointwise {
    #[inline]
    pub fn value(&mut self, py: Python<'_>, point: &[f64]) -> PyResult<f64> {
        let returned = self.0.on(py, Rows::single(point), &[point.len()])?;
        match returned.cast::<PyFloat>() {
            Ok(value) => Ok(value.value()),
            Err(_) => self.0.convert.bind(py).call1((returned,))?.extract(),
        }
    }
}

pub struct Vectorized(pub Call);

impl Vectorized {
    pub fn values(&mut self, py: Python<'_>, points: Rows<'_>, values: &mut [f64]) -> PyResult<()> {
        let (count, dim) = (points.len(), points.dim());
        let returned = self.0.on(py, points, &[count, dim])?;
        // Subclasses, such as masked arrays, may mean more than their data says.
        let plain = returned.cast_exact::<PyArray1<f64>>().ok();
        let array = match plain
            .filter(|array| array.len() == count && array.is_aligned() && array.is_contiguous())
        {
            Some(array) => array.clone(),
            None => {
                let converted = self.0.convert.bind(py).call1((returned, count, dim))?;
                converted.call_method0("copy")?.cast_into()?
            }
        };
        values.copy_from_slice(array.try_readonly()?.as_slice()?);
        Ok(())
    }
}
