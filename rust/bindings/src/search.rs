//! A search as a Python object.

use essaim_core::{Improvement, Minimum, Request, Rows, Stop};
use numpy::ndarray::Array2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use serde::de::DeserializeOwned;

use crate::clock::{Deadline, Stopwatch};
use crate::objective::{Objective, TimeSlice, plain_floats};
use crate::value_error;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type History<'py> = (Vector<'py, i64>, Vector<'py, f64>, Vector<'py, i64>);
type Minima<'py> = (Vec<(Vector<'py, f64>, f64, u64)>, usize, u64);
type Points<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(module = "essaim._core")]
pub struct Search {
    search: essaim_core::Search,
    stopwatch: Stopwatch,
    /// The minima at the last call that asked for those that had changed.
    shown: Vec<Minimum<'static>>,
}

/// The keywords that are fields of `T`.
fn read<T: DeserializeOwned + Default>(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<T> {
    keywords.map_or_else(|| Ok(T::default()), |it| depythonize(it).map_err(value_error))
}

/// The elements in row-major order, whatever the array's layout.
fn elements<T: numpy::Element + Copy, D: numpy::ndarray::Dimension>(
    array: &numpy::PyReadonlyArray<'_, T, D>,
) -> Vec<T> {
    array.as_array().iter().copied().collect()
}

impl Search {
    fn timed_from(seconds: f64, search: essaim_core::Search) -> Self {
        Self { search, stopwatch: Stopwatch::starting_at(seconds), shown: Vec::new() }
    }

    fn answer(&mut self, places: &Vector<'_, i64>, values: &[f64]) -> PyResult<()> {
        let places: Vec<usize> = places.to_vec()?.into_iter().map(|place| place as usize).collect();
        self.search.answer(&places, values).map_err(value_error)
    }

    fn points<'py>(&self, py: Python<'py>, data: Vec<f64>) -> PyResult<Points<'py>> {
        let dim = self.search.dim();
        let points = Array2::from_shape_vec((data.len() / dim, dim), data).map_err(value_error)?;
        Ok(PyArray2::from_owned_array(py, points))
    }
}

#[pymethods]
impl Search {
    #[new]
    #[pyo3(signature = (lower, upper, *, seed, x0=None, integrality=None, **settings))]
    fn new(
        lower: &Vector<'_, f64>,
        upper: &Vector<'_, f64>,
        seed: u64,
        x0: Option<PyReadonlyArray2<'_, f64>>,
        integrality: Option<Vec<bool>>,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let starts = x0.map(|x0| (elements(&x0), x0.shape()[1]));
        if starts.as_ref().is_some_and(|(data, _)| data.is_empty()) {
            return Err(value_error("x0 is empty"));
        }
        let request = Request {
            lower: &lower.to_vec()?,
            upper: &upper.to_vec()?,
            integrality: integrality.as_deref(),
            starts: starts.as_ref().map(|(data, dim)| Rows::packed(data, *dim)),
            seed,
            limits: read(settings)?,
            options: &read(settings)?,
        };
        let search = essaim_core::Search::new(request).map_err(value_error)?;
        Ok(Self::timed_from(0.0, search))
    }

    fn declare(&mut self, senses: &Bound<'_, PyAny>) -> PyResult<()> {
        self.search.declare(depythonize(senses)?).map_err(value_error)
    }

    #[pyo3(signature = (most=None))]
    fn ask<'py>(
        &mut self,
        py: Python<'py>,
        most: Option<usize>,
    ) -> PyResult<(Vector<'py, i64>, Points<'py>)> {
        let (dim, ready) = (self.search.dim(), self.search.unanswered(most.unwrap_or(usize::MAX)));
        let mut places = Vec::with_capacity(ready.len());
        let mut data = Vec::with_capacity(ready.len() * dim);
        for (place, point) in ready {
            places.push(place as i64);
            data.extend_from_slice(point);
        }
        Ok((PyArray1::from_slice(py, &places), self.points(py, data)?))
    }

    fn tell(
        &mut self,
        places: &Vector<'_, i64>,
        values: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<()> {
        self.answer(places, &elements(&values))
    }

    fn tell_floats(
        &mut self,
        places: &Vector<'_, i64>,
        values: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        let Some(values) = plain_floats(values, places.len()) else { return Ok(false) };
        self.answer(places, &values).map(|()| true)
    }

    fn wants_residuals(&mut self, places: PyReadonlyArray1<'_, i64>) -> bool {
        places.as_array().iter().any(|&place| self.search.residuals(place as usize).is_some())
    }

    fn tell_residuals(
        &mut self,
        place: usize,
        residuals: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<()> {
        if let Some(room) = self.search.residuals(place) {
            *room = residuals.to_vec()?;
        }
        Ok(())
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        objective: &Objective,
        seconds: f64,
        one_iteration: bool,
    ) -> PyResult<()> {
        let max_time = self.search.budget().limits.max_time;
        let deadline =
            Deadline::after(max_time.map_or(seconds, |most| seconds.min(most - self.seconds())));
        let Self { search, stopwatch, .. } = self;
        objective.feed(py, TimeSlice { search, stopwatch, deadline, one_iteration })
    }

    fn check_time(&mut self) {
        self.search.set_seconds(self.seconds());
    }

    fn halt(&mut self) {
        self.search.halt(Stop::Callback);
    }

    #[pyo3(signature = (**limits))]
    fn set_limits(&mut self, limits: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        self.search.set_limits(read(limits)?).map_err(value_error)
    }

    fn inherit(
        &mut self,
        x: PyReadonlyArray1<'_, f64>,
        values: PyReadonlyArray1<'_, f64>,
        nfev: u64,
        nit: u64,
        seconds: f64,
        history: (PyReadonlyArray1<'_, i64>, PyReadonlyArray1<'_, f64>),
    ) -> PyResult<()> {
        // A stored result has no iteration for each best, so they are spread evenly.
        let improvement = |(found_at, value): (i64, f64)| {
            let share = found_at as f64 / nfev.max(1) as f64;
            Improvement { nfev: found_at as u64, nit: (share * nit as f64) as u64, value }
        };
        let history = elements(&history.0).into_iter().zip(elements(&history.1));
        let history = history.map(improvement).collect();
        self.stopwatch = Stopwatch::starting_at(seconds);
        self.search
            .inherit(&elements(&x), &elements(&values), (nfev, nit, seconds), history)
            .map_err(value_error)
    }

    fn inherit_evaluations(
        &mut self,
        x: PyReadonlyArray1<'_, f64>,
        fun: PyReadonlyArray1<'_, f64>,
    ) {
        self.search.inherit_evaluations(elements(&x), elements(&fun));
    }

    fn outcome<'py>(
        &self,
        py: Python<'py>,
    ) -> (Vector<'py, f64>, Vector<'py, f64>, f64, u64, bool, String) {
        let outcome = self.search.outcome();
        let (x, values) =
            (PyArray1::from_slice(py, &outcome.x), PyArray1::from_slice(py, &outcome.values));
        (x, values, outcome.max_violation, outcome.nfev, outcome.success, outcome.message)
    }

    #[pyo3(signature = (start=0))]
    fn history<'py>(&self, py: Python<'py>, start: usize) -> History<'py> {
        self.search.with_history(|history| {
            let entries = history.entries.get(start..).unwrap_or_default();
            (
                PyArray1::from_iter(py, entries.iter().map(|entry| entry.nfev as i64)),
                PyArray1::from_iter(py, entries.iter().map(|entry| entry.value)),
                PyArray1::from_iter(py, entries.iter().map(|entry| entry.nit as i64)),
            )
        })
    }

    fn start_sampling(&mut self) {
        self.search.sample = Some(Box::default());
    }

    fn sample<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        // Rows from before any point had passed the guards lack the other constraints.
        let len = self.search.dim() + self.search.width();
        let rows = self.search.sample.iter().flat_map(|sample| &sample.rows);
        let padded =
            rows.flat_map(|row| (0..len).map(|at| row.get(at).copied().unwrap_or(f64::NAN)));
        PyArray1::from_iter(py, padded)
    }

    #[pyo3(signature = (changed_only=false))]
    fn minima<'py>(&mut self, py: Python<'py>, changed_only: bool) -> Minima<'py> {
        let (minima, starts) = self.search.minima();
        let pairs = minima.iter().rev().zip(self.shown.iter().rev());
        let is_same = |(a, b): &(&Minimum, &Minimum)| {
            changed_only && (a.cost, a.count, &a.x) == (b.cost, b.count, &b.x)
        };
        let unchanged = pairs.take_while(is_same).count();
        let entry = |it: &Minimum| (PyArray1::from_slice(py, &it.x), it.cost, it.count);
        let entries = minima[..minima.len() - unchanged].iter().map(entry).collect();
        if changed_only {
            let changed = minima.len() - unchanged;
            let fresh = minima.into_iter().take(changed).map(Minimum::into_owned);
            self.shown.splice(..self.shown.len() - unchanged, fresh);
        }
        (entries, unchanged, starts)
    }

    #[pyo3(signature = (start=None))]
    fn evaluations<'py>(
        &self,
        py: Python<'py>,
        start: Option<usize>,
    ) -> PyResult<Option<(Points<'py>, Vector<'py, f64>)>> {
        let Some((points, values)) = self.search.evaluations(start) else { return Ok(None) };
        Ok(Some((self.points(py, points)?, PyArray1::from_vec(py, values))))
    }

    fn population<'py>(&self, py: Python<'py>) -> PyResult<Points<'py>> {
        self.points(py, self.search.population())
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        postcard::to_stdvec(&(self.seconds(), &self.search)).map_err(value_error)
    }

    #[staticmethod]
    fn from_bytes(state: &[u8]) -> PyResult<Self> {
        let (seconds, search) = postcard::from_bytes(state).map_err(value_error)?;
        Ok(Self::timed_from(seconds, search))
    }

    #[getter]
    fn done(&mut self) -> bool {
        self.search.is_done()
    }

    #[getter]
    fn noise(&self) -> f64 {
        self.search.noise()
    }

    #[getter]
    fn batch_size(&self) -> Option<u64> {
        self.search.batch_size()
    }

    #[getter]
    fn nit(&self) -> u64 {
        self.search.budget().nit
    }

    #[getter]
    fn seconds(&self) -> f64 {
        self.stopwatch.seconds()
    }

    #[getter]
    fn share(&self) -> f64 {
        self.search.budget().share()
    }

    #[getter]
    fn senses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.search.senses())?)
    }

    #[getter]
    fn one_point_batches(&self) -> bool {
        self.search.has_one_point_batches()
    }

    #[getter]
    fn history_thinnings(&self) -> u64 {
        self.search.with_history(|history| history.thinnings)
    }
}
