//! The loop that feeds a search from an objective, and the kinds of objective that it can call.

mod interpreted;
mod native;
mod threads;

use essaim_core::{Rows, Search};
use interpreted::{Call, Pointwise, Vectorized};
pub use native::FAILED_BITS;
use native::{Builtin, Compiled};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use threads::Team;

use crate::clock::{Deadline, Stopwatch};
use crate::function::Function;

/// How far an evaluator got through its points.
#[derive(Default)]
pub struct Progress {
    /// This many points, from the first on, were tried.
    tried: usize,
    /// Those of them that raised, in order, and what they raised.
    failures: Vec<(usize, PyErr)>,
    is_late: bool,
}

impl Progress {
    #[inline]
    fn reached(tried: usize, is_late: bool) -> Self {
        Self { tried, failures: Vec::new(), is_late }
    }

    #[cold]
    fn failed(place: usize, error: PyErr) -> Self {
        Self { tried: place + 1, failures: vec![(place, error)], is_late: false }
    }
}

/// Calls `value_of` on each point until one raises or the deadline passes.
#[inline]
fn one_by_one(
    points: Rows<'_>,
    values: &mut [f64],
    deadline: Deadline,
    mut value_of: impl FnMut(&[f64]) -> PyResult<f64>,
) -> Progress {
    for (place, value) in values.iter_mut().enumerate() {
        match value_of(points.row(place)) {
            Ok(found) => *value = found,
            Err(error) => return Progress::failed(place, error),
        }
        if deadline.has_passed() {
            return Progress::reached(place + 1, true);
        }
    }
    Progress::reached(values.len(), false)
}

/// One stretch of a search, between two returns to Python.
pub struct Sitting<'a> {
    pub search: &'a mut Search,
    pub stopwatch: &'a Stopwatch,
    pub deadline: Deadline,
    pub one_iteration: bool,
}

impl Sitting<'_> {
    fn run(
        self,
        mut evaluate: impl FnMut(Rows<'_>, &mut [f64], Deadline) -> Progress,
    ) -> PyResult<()> {
        let (first_iteration, search) = (self.search.budget().nit, self.search);
        let is_timed = search.budget().limits.max_time.is_some();
        loop {
            let (mut first, mut progress) = (0, Progress::default());
            let is_cut_short = !(is_timed || self.one_iteration)
                && search.sprint(|points, values| {
                    let made = evaluate(points, values, self.deadline);
                    let goes_on =
                        made.tried == values.len() && made.failures.is_empty() && !made.is_late;
                    if !goes_on {
                        progress = made;
                    }
                    goes_on
                });
            if !is_cut_short {
                let Some((places, points, values)) = search.ask() else { break };
                (first, progress) = (places.start, evaluate(points, values, self.deadline));
            }
            if !progress.failures.is_empty() {
                return Err(keep_values(search, first, progress));
            }
            search.tell(first..first + progress.tried);
            if is_timed {
                search.set_seconds(self.stopwatch.seconds());
            }
            if progress.is_late || (self.one_iteration && search.budget().nit != first_iteration) {
                break;
            }
        }
        Ok(())
    }
}

/// Tells the values that came back round the failures, and returns the first error.
#[cold]
fn keep_values(search: &mut Search, first: usize, mut progress: Progress) -> PyErr {
    let mut start = first;
    for &(failure, _) in &progress.failures {
        search.tell(start..first + failure);
        start = first + failure + 1;
    }
    search.tell(start..first + progress.tried);
    progress.failures.swap_remove(0).1
}

enum Kind {
    Pointwise(Pointwise),
    Vectorized(Vectorized),
    Builtin(Py<Function>, Team),
    Compiled(Compiled, Team),
}

#[pyclass(module = "essaim._core")]
pub struct Objective(Kind);

impl Objective {
    pub fn feed(&mut self, py: Python<'_>, sitting: Sitting<'_>) -> PyResult<()> {
        match &mut self.0 {
            Kind::Pointwise(objective) => sitting.run(|points, values, deadline| {
                one_by_one(points, values, deadline, |point| objective.value(py, point))
            }),
            Kind::Vectorized(objective) => {
                sitting.run(|points, values, deadline| match objective.values(py, points, values) {
                    Ok(()) => Progress::reached(values.len(), deadline.has_passed()),
                    Err(error) => Progress::failed(0, error),
                })
            }
            Kind::Builtin(function, team) => {
                let objective = Builtin(function.get().sized(sitting.search.dim())?);
                py.detach(|| team.feed(&objective, sitting))
            }
            Kind::Compiled(objective, team) => py.detach(|| team.feed(objective, sitting)),
        }
    }
}

#[pymethods]
impl Objective {
    #[staticmethod]
    fn pointwise(fun: Py<PyAny>, args: &Bound<'_, PyTuple>, convert: Py<PyAny>) -> Self {
        Self(Kind::Pointwise(Pointwise(Call::new(fun, args, convert))))
    }

    #[staticmethod]
    fn vectorized(fun: Py<PyAny>, args: &Bound<'_, PyTuple>, convert: Py<PyAny>) -> Self {
        Self(Kind::Vectorized(Vectorized(Call::new(fun, args, convert))))
    }

    #[staticmethod]
    fn builtin(function: Py<Function>, threads: usize) -> PyResult<Self> {
        Ok(Self(Kind::Builtin(function, Team::new(threads)?)))
    }

    #[staticmethod]
    fn compiled(
        address: usize,
        data: usize,
        keep_alive: Py<PyAny>,
        retry: Option<Py<PyAny>>,
        threads: usize,
    ) -> PyResult<Self> {
        Ok(Self(Kind::Compiled(
            Compiled::new(address, data, keep_alive, retry)?,
            Team::new(threads)?,
        )))
    }
}
