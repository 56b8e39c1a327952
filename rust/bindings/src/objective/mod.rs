//! The loop that feeds a search with rows `[f, c...]`, and the kinds of function that it calls.

mod callee;
mod compiled;
mod interpreted;
mod limits;
mod linear;
mod misfit;
mod rows;
mod spread;
mod threads;

use std::sync::Mutex;

pub use callee::Callee;
use callee::Kind;
use compiled::with_copy;
pub use compiled::{extend_address, fail_evaluation};
use essaim_core::{Asked, Rows, Search};
pub use interpreted::plain_floats;
use limits::{Constraint, Limit};
pub use misfit::Misfit;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pythonize::pythonize;
use rows::{Functions, Room};
use threads::Team;

use crate::clock::{Deadline, Stopwatch};
use crate::value_error;

/// How far an evaluator got through its points.
#[derive(Default)]
pub struct Tally {
    /// This many points, from the first on, were tried.
    tried: usize,
    /// Those of them that raised, in order, and what they raised.
    failures: Vec<(usize, PyErr)>,
    is_late: bool,
}

impl Tally {
    #[inline]
    fn reached(tried: usize, is_late: bool) -> Self {
        Self { tried, failures: Vec::new(), is_late }
    }

    #[cold]
    fn failed(place: usize, error: PyErr) -> Self {
        Self { tried: place + 1, failures: vec![(place, error)], is_late: false }
    }
}

/// One stretch of a search, between two returns to Python.
pub struct TimeSlice<'a> {
    pub search: &'a mut Search,
    pub stopwatch: &'a Stopwatch,
    pub deadline: Deadline,
    pub one_iteration: bool,
}

impl TimeSlice<'_> {
    fn run(self, mut evaluate: impl FnMut(Asked<'_>, Deadline) -> Tally) -> PyResult<()> {
        let (first_iteration, search) = (self.search.budget().nit, self.search);
        let is_timed = search.budget().limits.max_time.is_some();
        loop {
            let (mut tally, pauses) = (Tally::default(), is_timed || self.one_iteration);
            let paused = search.run(
                #[inline(always)]
                |asked| {
                    let count = asked.points.len();
                    let made = evaluate(asked, self.deadline);
                    let is_whole = made.tried == count && made.failures.is_empty();
                    let goes_on = is_whole && !made.is_late && !pauses;
                    if !goes_on {
                        tally = made;
                    }
                    goes_on
                },
            );
            let Some(first) = paused else { break };
            if !tally.failures.is_empty() {
                return Err(keep_values(search, first, tally));
            }
            search.tell(first..first + tally.tried);
            if is_timed {
                search.set_seconds(self.stopwatch.seconds());
            }
            if tally.is_late || (self.one_iteration && search.budget().nit != first_iteration) {
                break;
            }
        }
        Ok(())
    }
}

/// Tells the values that came back round the failures, and returns the first error.
#[cold]
fn keep_values(search: &mut Search, first: usize, mut tally: Tally) -> PyErr {
    let mut start = first;
    for &(failure, _) in &tally.failures {
        search.tell(start..first + failure);
        start = first + failure + 1;
    }
    search.tell(start..first + tally.tried);
    tally.failures.swap_remove(0).1
}

/// Calls `value_of` on each point until one raises or the deadline passes.
#[inline]
fn one_by_one(
    points: Rows<'_>,
    values: &mut [f64],
    deadline: Deadline,
    mut value_of: impl FnMut(&[f64]) -> PyResult<f64>,
) -> Tally {
    for (place, value) in values.iter_mut().enumerate() {
        match value_of(points.row(place)) {
            Ok(found) => *value = found,
            Err(error) => return Tally::failed(place, error),
        }
        if deadline.has_passed() {
            return Tally::reached(place + 1, true);
        }
    }
    Tally::reached(values.len(), false)
}

/// The rows of the first points, the sense of each c in them, what the next point raised, and any
/// residuals that were wanted.
type Evaluated<'py> = (
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyAny>,
    Option<Py<PyBaseException>>,
    Vec<Bound<'py, PyArray1<f64>>>,
);

#[pyclass(frozen, module = "essaim._core")]
pub struct Objective {
    functions: Functions,
    team: Mutex<Team>,
}

impl Objective {
    pub fn feed(&self, py: Python<'_>, slice: TimeSlice<'_>) -> PyResult<()> {
        let functions = &self.functions;
        if (slice.search.dim(), slice.search.width()) != (functions.dim, functions.width()) {
            return Err(value_error("the search has other variables or constraints"));
        }
        let team =
            &mut *self.team.try_lock().map_err(|_| value_error("the objective is in use"))?;
        // A lone objective can cost a few nanoseconds, so it writes straight into the batch.
        with_copy(0, || match functions.lone_objective() {
            Some(Kind::Interpreted(objective)) if !objective.is_vectorized => {
                let mut argument = None;
                slice.run(|Asked { points, values, .. }, deadline| {
                    one_by_one(points, values, deadline, |x| objective.value(py, &mut argument, x))
                })
            }
            Some(Kind::Builtin(objective)) => py.detach(|| team.feed(objective, slice)),
            Some(Kind::Compiled(objective)) => py.detach(|| team.feed(objective, slice)),
            _ if functions.releases_gil() => py.detach(|| team.feed(functions, slice)),
            _ => team.feed(functions, slice),
        })
    }
}

#[pymethods]
impl Objective {
    #[new]
    fn new(
        dim: usize,
        objective: Option<Py<Callee>>,
        misfit: Option<Py<Misfit>>,
        constraints: Vec<(String, Py<Callee>, Vec<Limit>)>,
        threads: usize,
    ) -> PyResult<Self> {
        let constraints = constraints
            .into_iter()
            .map(|(name, callee, limits)| Constraint::new(name, callee, limits));
        Ok(Self {
            functions: Functions::new(dim, objective, misfit, constraints.collect()),
            team: Mutex::new(Team::new(threads)?),
        })
    }

    #[pyo3(signature = (points, seconds, until_settled, wants_residuals, copy = 0))]
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<'py, f64>,
        seconds: f64,
        until_settled: bool,
        wants_residuals: bool,
        copy: usize,
    ) -> PyResult<Evaluated<'py>> {
        let functions = &self.functions;
        if points.shape()[1] != functions.dim || !points.is_c_contiguous() {
            return Err(value_error(format!("points must be packed rows of {}", functions.dim)));
        }
        let points = points.to_vec()?;
        let mut residuals =
            vec![Vec::new(); if wants_residuals { points.len() / functions.dim } else { 0 }];
        let mut evaluate = || {
            let (points, deadline) =
                (Rows::packed(&points, functions.dim), Deadline::after(seconds));
            functions.collect(&mut Room::default(), points, &mut residuals, deadline, until_settled)
        };
        let (rows, width, error) = with_copy(copy, || {
            if functions.releases_gil() { py.detach(evaluate) } else { evaluate() }
        });
        let shape = [rows.len() / width, width];
        let senses = pythonize(py, &functions.senses().take(width - 1).collect::<Vec<_>>())?;
        Ok((
            PyArray1::from_vec(py, rows).reshape(shape)?,
            senses,
            error.map(|error| error.into_value(py)),
            residuals.into_iter().take(shape[0]).map(|it| PyArray1::from_vec(py, it)).collect(),
        ))
    }

    #[getter]
    fn seconds_a_point(&self) -> f64 {
        self.team.try_lock().map_or(f64::NAN, |team| team.seconds_per_point)
    }

    #[getter]
    fn is_settled(&self) -> bool {
        self.functions.is_settled()
    }
}
