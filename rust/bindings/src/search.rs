//! A search as a Python object.

use std::str::FromStr;

use essaim_core::options::Options;
use essaim_core::{Limits, Request, Rows, Stop};
use numpy::ndarray::Array2;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::clock::{Deadline, Stopwatch};
use crate::objective::{Objective, Sitting};
use crate::value_error;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Points<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(module = "essaim._core")]
pub struct Search {
    search: essaim_core::Search,
    stopwatch: Stopwatch,
}

fn choice<T: FromStr<Err = essaim_core::Error>>(word: &str) -> PyResult<T> {
    word.parse().map_err(value_error)
}

/// The elements in row-major order, whatever the array's layout.
fn elements<T: numpy::Element + Copy, D: numpy::ndarray::Dimension>(
    array: &numpy::PyReadonlyArray<'_, T, D>,
) -> Vec<T> {
    array.as_array().iter().copied().collect()
}

impl Search {
    fn points<'py>(&self, py: Python<'py>, data: Vec<f64>) -> PyResult<Points<'py>> {
        let dim = self.search.dim();
        let points = Array2::from_shape_vec((data.len() / dim, dim), data).map_err(value_error)?;
        Ok(PyArray2::from_owned_array(py, points))
    }
}

#[pymethods]
impl Search {
    #[new]
    #[pyo3(signature = (
        lower, upper, *, method, seed, variant="adaptive", x0=None, integrality=None,
        max_evals=None, max_iter=None, max_time=None, target=None, patience=None, maximize=false,
        equality_tol=1e-8, population=None, restarts=None, refine=None, updating="deferred",
        inertia=None, cognitive=None, social=None, topology=None, limit=None, temperature=None,
        step=None, r#move=None, plateau=None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "these are Python keywords")]
    fn new(
        lower: PyReadonlyArray1<'_, f64>,
        upper: PyReadonlyArray1<'_, f64>,
        method: &str,
        seed: u64,
        variant: &str,
        x0: Option<PyReadonlyArray2<'_, f64>>,
        integrality: Option<Vec<bool>>,
        max_evals: Option<u64>,
        max_iter: Option<u64>,
        max_time: Option<f64>,
        target: Option<f64>,
        patience: Option<u64>,
        maximize: bool,
        equality_tol: f64,
        population: Option<u64>,
        restarts: Option<bool>,
        refine: Option<bool>,
        updating: &str,
        inertia: Option<(f64, f64)>,
        cognitive: Option<f64>,
        social: Option<f64>,
        topology: Option<&str>,
        limit: Option<u64>,
        temperature: Option<(f64, f64)>,
        step: Option<f64>,
        r#move: Option<&str>,
        plateau: Option<u64>,
    ) -> PyResult<Self> {
        let options = Options {
            method: choice(method)?,
            variant: choice(variant)?,
            population,
            restarts,
            refine,
            updating: choice(updating)?,
            inertia,
            cognitive,
            social,
            topology: topology.map(choice).transpose()?,
            limit,
            temperature,
            step,
            moves: r#move.map(choice).transpose()?,
            plateau,
        };
        let starts = x0.map(|x0| (elements(&x0), x0.shape()[1]));
        if starts.as_ref().is_some_and(|(data, _)| data.is_empty()) {
            return Err(value_error("x0 is empty"));
        }
        let request = Request {
            lower: &elements(&lower),
            upper: &elements(&upper),
            integrality: integrality.as_deref(),
            starts: starts.as_ref().map(|(data, dim)| Rows::packed(data, *dim)),
            maximize,
            equality_tol,
            seed,
            limits: Limits { max_evals, max_iter, max_time, target, patience },
            options: &options,
        };
        let search = essaim_core::Search::new(request).map_err(value_error)?;
        Ok(Self { search, stopwatch: Stopwatch::starting_at(0.0) })
    }

    fn constrain(&mut self, equalities: Vec<bool>) -> PyResult<()> {
        self.search.constrain(equalities).map_err(value_error)
    }

    fn ask<'py>(&mut self, py: Python<'py>) -> PyResult<(Vector<'py, i64>, Points<'py>)> {
        let (mut places, mut data) = (Vec::new(), Vec::new());
        for (place, point) in self.search.unanswered() {
            places.push(place as i64);
            data.extend_from_slice(point);
        }
        Ok((PyArray1::from_slice(py, &places), self.points(py, data)?))
    }

    fn tell(
        &mut self,
        places: PyReadonlyArray1<'_, i64>,
        values: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<()> {
        let places: Vec<usize> = places.as_array().iter().map(|&place| place as usize).collect();
        self.search.answer(&places, &elements(&values)).map_err(value_error)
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
        let Self { search, stopwatch } = self;
        objective.feed(py, Sitting { search, stopwatch, deadline, one_iteration })
    }

    fn check_time(&mut self) {
        self.search.set_seconds(self.seconds());
    }

    fn halt(&mut self) {
        self.search.halt(Stop::Callback);
    }

    #[pyo3(signature = (*, max_evals=None, max_iter=None, max_time=None, target=None, patience=None))]
    fn set_limits(
        &mut self,
        max_evals: Option<u64>,
        max_iter: Option<u64>,
        max_time: Option<f64>,
        target: Option<f64>,
        patience: Option<u64>,
    ) -> PyResult<()> {
        let limits = Limits { max_evals, max_iter, max_time, target, patience };
        self.search.set_limits(limits).map_err(value_error)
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
        let found_at = elements(&history.0).into_iter().map(|nfev| nfev as u64);
        let history = found_at.zip(elements(&history.1)).collect();
        self.stopwatch = Stopwatch::starting_at(seconds);
        self.search
            .inherit(&elements(&x), &elements(&values), (nfev, nit, seconds), history)
            .map_err(value_error)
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
    fn history<'py>(&self, py: Python<'py>, start: usize) -> (Vector<'py, i64>, Vector<'py, f64>) {
        let (found_at, values): (Vec<i64>, Vec<f64>) = self.search.with_history(|history| {
            history.entries.iter().skip(start).map(|&(nfev, value)| (nfev as i64, value)).unzip()
        });
        (PyArray1::from_slice(py, &found_at), PyArray1::from_slice(py, &values))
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
        Ok(Self { search, stopwatch: Stopwatch::starting_at(seconds) })
    }

    #[getter]
    fn done(&mut self) -> bool {
        self.search.is_done()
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
    fn equalities(&self) -> Vec<bool> {
        self.search.equalities().to_vec()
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
