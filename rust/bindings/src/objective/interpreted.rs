//! Python callables, given one point or one batch at a time.

use essaim_core::Rows;
use numpy::PyArrayDyn;
use numpy::npyffi::npy_intp;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyTuple};

use super::spread::Spread;

/// The array that a function is handed. Making one costs as much as a cheap function, so the
/// last is used again if the function has neither kept nor altered it.
pub struct Argument {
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

pub struct Interpreted {
    pub fun: Py<PyAny>,
    pub args: Vec<Py<PyAny>>,
    /// Turns a result that is in none of the usual forms into floats, or raises.
    pub convert: Py<PyAny>,
    pub is_vectorized: bool,
    /// Whether it must return one number a point.
    pub is_scalar: bool,
    /// The shape that the values at one point must have, if they must have one.
    pub shape: Option<Vec<usize>>,
    /// `None` if it takes a point as an array.
    pub spread: Option<Spread>,
}

impl Interpreted {
    /// The value of a pointwise, scalar function.
    #[inline]
    pub fn value(
        &self,
        py: Python<'_>,
        argument: &mut Option<Argument>,
        point: &[f64],
    ) -> PyResult<f64> {
        let returned = self.on(py, argument, Rows::single(point), &[point.len()])?;
        match returned.cast::<PyFloat>() {
            Ok(value) => Ok(value.value()),
            Err(_) => self.convert.bind(py).call1((returned,))?.extract(),
        }
    }

    /// Appends the values at a batch of points, or at one point unless it is vectorised.
    pub fn append(
        &self,
        py: Python<'_>,
        argument: &mut Option<Argument>,
        points: Rows<'_>,
        values: &mut Vec<f64>,
    ) -> PyResult<()> {
        let (count, dim, convert) = (points.len(), points.dim(), self.convert.bind(py));
        let converted = if self.is_vectorized {
            let returned = self.on(py, argument, points, &[count, dim])?;
            let has_rows = |shape: &[usize]| match (shape, &self.shape) {
                ([rows, each @ ..], Some(wanted)) => *rows == count && each == wanted,
                (&[rows], None) => rows == count,
                (&[rows, _], None) => rows == count && !self.is_scalar,
                _ => false,
            };
            if append_array(&returned, has_rows, values) {
                return Ok(());
            }
            convert.call1((returned, count, dim))?
        } else if self.is_scalar {
            values.push(self.value(py, argument, points.row(0))?);
            return Ok(());
        } else {
            let returned = self.on(py, argument, points, &[dim])?;
            let fits = |shape: &[usize]| self.shape.as_ref().is_none_or(|wanted| shape == wanted);
            if (self.shape.is_none() && append_floats(&returned, values))
                || append_array(&returned, fits, values)
            {
                return Ok(());
            }
            convert.call1((returned,))?
        };
        values.extend_from_slice(converted.cast::<PyArrayDyn<f64>>()?.try_readonly()?.as_slice()?);
        Ok(())
    }

    /// Calls the function on its own copy of the points, in an array of this shape.
    #[inline]
    fn on<'py>(
        &self,
        py: Python<'py>,
        argument: &mut Option<Argument>,
        points: Rows<'_>,
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(spread) = &self.spread {
            return spread.call(self.fun.bind(py), &self.args, points, self.is_vectorized);
        }
        let is_reusable = argument.as_ref().is_some_and(|Argument { array, header }| {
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
            *argument = Some(Argument { array: array.unbind(), header });
        }
        let array = argument.as_ref().expect("just set").array.bind(py);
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

/// So many floats in a list, a tuple or a packed vector; `None` for anything else.
pub fn plain_floats(given: &Bound<'_, PyAny>, count: usize) -> Option<Vec<f64>> {
    let mut values = Vec::with_capacity(count);
    let is_plain = append_array(given, |shape| shape == [count], &mut values)
        || (!given.is_instance_of::<PyFloat>() && append_floats(given, &mut values));
    (is_plain && values.len() == count).then_some(values)
}

/// Appends a packed float64 array whose shape fits, and says whether it was one.
fn append_array(
    returned: &Bound<'_, PyAny>,
    fits: impl Fn(&[usize]) -> bool,
    values: &mut Vec<f64>,
) -> bool {
    // Subclasses, such as masked arrays, may mean more than their data says.
    let Ok(array) = returned.cast_exact::<PyArrayDyn<f64>>() else { return false };
    if !(array.is_c_contiguous() && array.is_aligned() && fits(array.shape())) {
        return false;
    }
    // SAFETY: the data is copied at once, and no Python runs meanwhile.
    unsafe { array.as_slice() }.map(|data| values.extend_from_slice(data)).is_ok()
}

/// Appends a float, or a list or tuple of them, and says whether it was one of those.
fn append_floats(returned: &Bound<'_, PyAny>, values: &mut Vec<f64>) -> bool {
    let before = values.len();
    let mut push = |item: &Bound<'_, PyAny>| {
        item.cast::<PyFloat>().map(|number| values.push(number.value())).is_ok()
    };
    let is_whole = if let Ok(list) = returned.cast_exact::<PyList>() {
        list.iter().all(|item| push(&item))
    } else if let Ok(tuple) = returned.cast_exact::<PyTuple>() {
        tuple.iter().all(|item| push(&item))
    } else {
        push(returned)
    };
    if !is_whole {
        values.truncate(before);
    }
    is_whole
}
