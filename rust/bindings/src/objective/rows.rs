//! From points to rows `[f, c...]`: the guards first, then the objective, then the other
//! constraints. Where a guard fails nothing else is called, and the rest of the row is NaN.
//!
//! The functions take turns on a chunk of points. If one of them is pointwise the chunk is one
//! point, so a simulation that yields the objective and the constraints need run only once.

use std::sync::atomic::{AtomicBool, Ordering};

use essaim_core::{Asked, Rows, Sense};
use pyo3::prelude::*;

use super::Tally;
use super::callee::{Callee, Kind, Scratch};
use super::compiled::{Compiled, ScalarFunction};
use super::limits::Constraint;
use super::misfit::Misfit;
use super::threads::Evaluate;
use crate::clock::Deadline;

/// The chunk of built-in functions and matrices: enough to fill their kernels.
const NATIVE_CHUNK: usize = 16;
/// A vectorised function is asked for at most this many residuals a call, or for one point.
const RESIDUALS_A_CALL: usize = 1 << 20;

/// The objective and the constraints of a problem.
pub struct Functions {
    pub dim: usize,
    /// `None` if the caller fills in f.
    objective: Option<Py<Callee>>,
    /// `None` unless the objective gives residuals, or a model's values.
    misfit: Option<Py<Misfit>>,
    /// Those that go before the objective are at the head.
    constraints: Vec<Constraint>,
    guarding: usize,
    chunk: usize,
    /// Whether every function has been called, so that the width of a row is final.
    is_settled: AtomicBool,
}

/// What a thread knows of its last chunk.
#[derive(Default)]
pub struct Room {
    objective: Scratch,
    /// The cost of each point's residuals.
    costs: Vec<f64>,
    constraints: Vec<Scratch>,
    /// The guards' values, a point after a point.
    guards: Vec<f64>,
    /// The points that passed the guards.
    passed: Vec<f64>,
}

fn all_hold(guards: &[f64]) -> bool {
    guards.iter().all(|&c| c <= 0.0)
}

impl Functions {
    pub fn new(
        dim: usize,
        objective: Option<Py<Callee>>,
        misfit: Option<Py<Misfit>>,
        mut constraints: Vec<Constraint>,
    ) -> Self {
        constraints.sort_by_key(|constraint| !constraint.goes_first);
        let guarding = constraints.iter().filter(|constraint| constraint.goes_first).count();
        let mut functions = Self {
            dim,
            objective,
            misfit,
            constraints,
            guarding,
            chunk: NATIVE_CHUNK,
            is_settled: false.into(),
        };
        if functions.callees().any(Callee::is_pointwise) {
            functions.chunk = 1;
        } else if functions.callees().any(Callee::is_vectorized) {
            functions.chunk = usize::MAX;
        }
        functions
    }

    fn callees(&self) -> impl Iterator<Item = &Callee> {
        self.objective.iter().map(Py::get).chain(self.constraints.iter().map(Constraint::callee))
    }

    /// How many of so many points the functions take at once.
    #[inline(always)]
    fn next_chunk(&self, left: usize) -> usize {
        match &self.misfit {
            // Two points show the layout, and the number of residuals.
            Some(misfit) if self.chunk > 1 => {
                misfit.get().count().map_or(2, |count| RESIDUALS_A_CALL / count).clamp(1, left)
            }
            _ => self.chunk.min(left),
        }
    }

    pub fn lone_objective(&self) -> Option<&Kind> {
        self.objective
            .as_ref()
            .filter(|_| self.constraints.is_empty() && self.misfit.is_none())
            .map(|callee| &callee.get().0)
    }

    /// A compiled function may take long, so a Python one beside it takes the GIL for each call.
    pub fn releases_gil(&self) -> bool {
        self.callees().any(Callee::is_compiled) || !self.callees().any(Callee::is_interpreted)
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Ordering::Acquire)
    }

    /// The sense of each c. Until a point has passed the guards, they are all that is known.
    pub fn senses(&self) -> impl Iterator<Item = Sense> {
        let (terms, is_settled) =
            (self.constraints.iter().filter_map(Constraint::terms), self.is_settled());
        let guards = terms.clone().flat_map(|terms| &terms.guards);
        guards
            .chain(terms.filter(move |_| is_settled).flat_map(|terms| &terms.others))
            .map(|term| term.sense)
    }

    pub fn width(&self) -> usize {
        1 + self.senses().count()
    }

    /// The rows of the first points, their width, and what the next point raised. Unlike
    /// `evaluate`, it needs no width beforehand.
    pub fn collect(
        &self,
        room: &mut Room,
        points: Rows<'_>,
        residuals: &mut [Vec<f64>],
        deadline: Deadline,
        until_settled: bool,
    ) -> (Vec<f64>, usize, Option<PyErr>) {
        let (mut rows, mut width, mut done) = (Vec::new(), 1, 0);
        let mut is_final = false;
        while done < points.len() {
            let mut count = self.next_chunk(points.len() - done);
            if count == self.dim && count > 1 && !self.is_settled() {
                // On a square batch, a function that takes columns for points would go unnoticed.
                count -= 1;
            }
            let chunk = points.slice(done..done + count);
            let written = self.call(room, chunk).and_then(|()| {
                if !is_final {
                    is_final = self.is_settled();
                    let narrow = std::mem::replace(&mut width, self.width());
                    widen(&mut rows, narrow, width);
                }
                rows.resize((done + count) * width, f64::NAN);
                let (values, residuals) = (&mut rows[done * width..], residuals.get_mut(done..));
                self.write(
                    room,
                    Asked { points: chunk, values, residuals: residuals.unwrap_or_default() },
                    width,
                )
            });
            if let Err(error) = written {
                rows.truncate(done * width);
                return (rows, width, Some(error));
            }
            done += count;
            if deadline.has_passed() || (until_settled && is_final) {
                break;
            }
        }
        (rows, width, None)
    }

    /// Calls each function that may be called on the points, and leaves its values in the room.
    #[inline(always)]
    fn call<'a>(&self, room: &'a mut Room, mut points: Rows<'a>) -> PyResult<()> {
        if room.constraints.len() != self.constraints.len() {
            room.constraints.resize_with(self.constraints.len(), Scratch::default);
        }
        let (first, later) = self.constraints.split_at(self.guarding);
        let (first_scratches, later_scratches) = room.constraints.split_at_mut(self.guarding);
        if !first.is_empty() {
            call_each(first, first_scratches, points)?;
            let count: usize =
                first.iter().filter_map(Constraint::terms).map(|terms| terms.guards.len()).sum();
            room.guards.resize(points.len() * count, 0.0);
            room.passed.clear();
            for (place, point) in points.iter().enumerate() {
                let guards = &mut room.guards[place * count..][..count];
                let mut rest = &mut *guards;
                for (constraint, scratch) in first.iter().zip(&*first_scratches) {
                    rest = constraint.write(true, scratch, place, point, rest)?;
                }
                if all_hold(guards) {
                    room.passed.extend_from_slice(point);
                }
            }
            if room.passed.is_empty() {
                return Ok(());
            }
            points = Rows::packed(&room.passed, self.dim);
        }
        if let Some(objective) = &self.objective {
            objective.get().call(points, &mut room.objective)?;
        }
        if let Some(misfit) = &self.misfit {
            misfit.get().measure(
                &mut room.objective.values,
                points.len(),
                self.dim,
                &mut room.costs,
            )?;
        }
        call_each(later, later_scratches, points)?;
        if !self.is_settled() {
            self.is_settled.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Writes the rows of the points that were last called.
    #[inline(always)]
    fn write(&self, room: &mut Room, asked: Asked<'_>, width: usize) -> PyResult<()> {
        let Asked { points, values: rows, residuals } = asked;
        if self.lone_objective().is_some() {
            rows.copy_from_slice(&room.objective.values);
            return Ok(());
        }
        let guard_count = if self.guarding == 0 { 0 } else { room.guards.len() / points.len() };
        let mut place_passed = 0;
        for (place, point) in points.iter().enumerate() {
            let row = &mut rows[place * width..][..width];
            if guard_count > 0 {
                let guards = &room.guards[place * guard_count..][..guard_count];
                row.fill(f64::NAN);
                row[1..][..guard_count].copy_from_slice(guards);
                if !all_hold(guards) {
                    continue;
                }
            }
            let costs = if self.misfit.is_some() { &room.costs } else { &room.objective.values };
            row[0] = costs.get(place_passed).copied().unwrap_or(f64::NAN);
            if let Some(wanted) = residuals.get_mut(place) {
                let count = room.objective.values.len() / costs.len();
                if points.len() == 1 {
                    std::mem::swap(&mut room.objective.values, wanted);
                } else {
                    room.objective.values[place_passed * count..][..count].clone_into(wanted);
                }
            }
            let mut rest = &mut row[1 + guard_count..];
            for (constraint, scratch) in self.constraints.iter().zip(&room.constraints) {
                let place = if constraint.goes_first { place } else { place_passed };
                rest = constraint.write(false, scratch, place, point, rest)?;
            }
            place_passed += 1;
        }
        Ok(())
    }
}

#[inline(always)]
fn call_each(
    constraints: &[Constraint],
    scratches: &mut [Scratch],
    points: Rows<'_>,
) -> PyResult<()> {
    for (constraint, scratch) in constraints.iter().zip(scratches) {
        constraint.callee().call(points, scratch)?;
        constraint.expect(scratch.values.len(), points.len())?;
    }
    Ok(())
}

/// Pads each row with NaN.
fn widen(rows: &mut Vec<f64>, narrow: usize, wide: usize) {
    if wide > narrow {
        let padding = std::iter::repeat_n(&f64::NAN, wide - narrow);
        *rows = rows
            .chunks_exact(narrow)
            .flat_map(|row| row.iter().chain(padding.clone()))
            .copied()
            .collect();
    }
}

impl Evaluate for Functions {
    type Room = Room;

    fn evaluate(&self, room: &mut Room, asked: Asked<'_>, deadline: Deadline) -> Tally {
        match self.objective.as_ref().map(|callee| &callee.get().0) {
            Some(Kind::Compiled(objective))
                if self.guarding == 0 && self.misfit.is_none() && self.is_settled() =>
            {
                self.unguarded(objective, room, asked, deadline)
            }
            _ => self.in_chunks(room, asked, deadline),
        }
    }
}

impl Functions {
    /// The rows of `in_chunks`, for an objective so cheap that keeping track of guards would show.
    fn unguarded(
        &self,
        objective: &Compiled<ScalarFunction>,
        room: &mut Room,
        Asked { points, values, .. }: Asked<'_>,
        deadline: Deadline,
    ) -> Tally {
        room.constraints.resize_with(self.constraints.len(), Scratch::default);
        let (width, caller) = (values.len() / points.len(), room.objective.caller());
        let mut fill = |point: &[f64], row: &mut [f64]| {
            row[0] = objective.value(caller, point)?;
            let mut rest = &mut row[1..];
            for (constraint, scratch) in self.constraints.iter().zip(&mut room.constraints) {
                constraint.callee().call(Rows::single(point), scratch)?;
                constraint.expect(scratch.values.len(), 1)?;
                rest = constraint.write(false, scratch, 0, point, rest)?;
            }
            Ok(())
        };
        for (place, (point, row)) in points.iter().zip(values.chunks_exact_mut(width)).enumerate() {
            if let Err(error) = fill(point, row) {
                return Tally::failed(place, error);
            }
            if deadline.has_passed() {
                return Tally::reached(place + 1, true);
            }
        }
        Tally::reached(points.len(), false)
    }

    fn in_chunks(
        &self,
        room: &mut Room,
        Asked { points, values, residuals }: Asked<'_>,
        deadline: Deadline,
    ) -> Tally {
        let (width, mut done) = (values.len() / points.len(), 0);
        while done < points.len() {
            let end = done + self.next_chunk(points.len() - done);
            let chunk = Asked {
                points: points.slice(done..end),
                values: &mut values[done * width..end * width],
                residuals: residuals.get_mut(done..).unwrap_or_default(),
            };
            if let Err(error) =
                self.call(room, chunk.points).and_then(|()| self.write(room, chunk, width))
            {
                return Tally::failed(done, error);
            }
            done = end;
            if deadline.has_passed() {
                return Tally::reached(done, true);
            }
        }
        Tally::reached(done, false)
    }
}
