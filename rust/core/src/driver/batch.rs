//! The life of a batch: opened, answered in any order and at any pace, and closed by its last
//! answer. A task is always told of whole batches: points that a limit cut off count as failures.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Search;
use crate::archive::Archive;
use crate::error::{Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::solvers::{AnySolver, Task};

/// Points to evaluate, and room for what they return.
pub struct Asked<'a> {
    pub points: Rows<'a>,
    /// A row `[f, c...]` for each point.
    pub values: &'a mut [f64],
    /// The residuals of as many of the first points as a solver wants; mostly of none.
    pub residuals: &'a mut [Vec<f64>],
}

impl<'a> Asked<'a> {
    /// Takes the first `count` points away.
    #[inline(always)]
    pub fn split_off(&mut self, count: usize) -> Asked<'a> {
        let (len, wanted) = (self.points.len(), count.min(self.residuals.len()));
        let values = self.values.split_off_mut(..self.values.len() / len * count);
        let residuals = self.residuals.split_off_mut(..wanted);
        let (values, residuals) = values.zip(residuals).expect("count is at most the length");
        let points = self.points.slice(0..count);
        self.points = self.points.slice(count..len);
        Asked { points, values, residuals }
    }

    pub fn reborrow(&mut self) -> Asked<'_> {
        Asked { points: self.points, values: self.values, residuals: self.residuals }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    /// The number of points to evaluate; zero between batches.
    pub len: usize,
    /// The task's points that the archive does not know, if it remembers any.
    fresh: Option<Matrix>,
    pub values: Vec<f64>,
    /// Which points have their values. Empty if none has.
    pub answered: Vec<bool>,
}

impl Batch {
    pub fn new(dim: usize, archive: &Archive) -> Self {
        let fresh = archive.repeats.as_ref().map(|_| Matrix::empty(dim));
        Self { len: 0, fresh, values: Vec::new(), answered: Vec::new() }
    }
}

#[inline(always)]
fn points<'a>(fresh: &'a Option<Matrix>, task: &'a Option<Task>) -> Rows<'a> {
    match fresh {
        Some(fresh) => fresh.rows(),
        None => task.as_ref().expect("an open batch has a task").points(),
    }
}

impl Search {
    /// The next run of points that lack values: their places in the batch, and the points.
    /// `None` once the search has ended.
    #[inline]
    pub fn ask(&mut self) -> Option<(Range<usize>, Asked<'_>)> {
        self.open();
        let (width, batch) = (self.width(), &mut self.batch);
        if self.stop.is_some() {
            return None;
        }
        let start = batch.answered.iter().take_while(|&&answered| answered).count();
        let gap = batch.answered[start..].iter().position(|&answered| answered);
        let places = start..gap.map_or(batch.len, |gap| start + gap);
        let (points, residuals) = self.task.as_mut()?.points_and_residuals();
        let points = batch.fresh.as_ref().map_or(points, Matrix::rows).slice(places.clone());
        let values = &mut batch.values[places.start * width..places.end * width];
        let wanted = places.start..places.end.min(residuals.len());
        let residuals = residuals.get_mut(wanted).unwrap_or_default();
        Some((places, Asked { points, values, residuals }))
    }

    /// Declares that the values of these places have been written into the room from `ask`.
    #[inline]
    pub fn tell(&mut self, places: Range<usize>) {
        if places.len() == self.batch.len {
            self.batch.answered.clear();
            self.close_whole();
        } else if !places.is_empty() {
            self.batch.answered.resize(self.batch.len, false);
            self.batch.answered[places].fill(true);
            // From the end, since answers mostly come in order.
            if self.batch.answered.iter().rev().all(|&answered| answered) {
                self.close();
            }
        }
    }

    /// Asks and tells, batch after batch, for as long as `evaluate` fills in all the values and
    /// returns `true`. On `false` the batch stays open, and this returns the first place asked.
    #[inline]
    pub fn run(&mut self, mut evaluate: impl FnMut(Asked<'_>) -> bool) -> Option<usize> {
        while let Some((places, asked)) = self.ask() {
            if !evaluate(asked) {
                return Some(places.start);
            }
            self.tell(places);
        }
        None
    }

    /// Every point of the present batch that lacks values, with its place.
    pub fn unanswered(&mut self) -> impl Iterator<Item = (usize, &[f64])> {
        self.open();
        let (search, len) = (&*self, if self.stop.is_some() { 0 } else { self.batch.len });
        let places = (0..len).filter(|&place| !search.is_answered(place));
        places.map(move |place| (place, search.points().row(place)))
    }

    /// Takes a row of values for each of any places that lack them, or refuses them all.
    pub fn answer(&mut self, places: &[usize], values: &[f64]) -> Result<()> {
        let width = self.width();
        ensure!(
            values.len() == places.len() * width,
            "expected {width} values for each of {} points, but got {} in all",
            places.len(),
            values.len()
        );
        let mut sorted = places.to_vec();
        sorted.sort_unstable();
        ensure!(
            sorted.is_sorted_by(|a, b| a < b)
                && places.iter().all(|&place| place < self.batch.len && !self.is_answered(place)),
            "values were told for points that were not asked, or told twice"
        );
        for (&place, row) in places.iter().zip(values.chunks_exact(width)) {
            self.batch.values[place * width..][..width].copy_from_slice(row);
            self.tell(place..place + 1);
        }
        Ok(())
    }

    /// Room for the residuals at a place, if they are wanted. Fill it before the place is answered.
    pub fn residuals(&mut self, place: usize) -> Option<&mut Vec<f64>> {
        self.task.as_mut()?.residuals.get_mut(place)
    }

    pub(super) fn is_answered(&self, place: usize) -> bool {
        self.batch.answered.get(place) == Some(&true)
    }

    pub(super) fn points(&self) -> Rows<'_> {
        points(&self.batch.fresh, &self.task)
    }

    /// Makes sure that a batch is open, unless the search has ended.
    #[inline(always)]
    pub(super) fn open(&mut self) {
        while self.batch.len == 0 && self.stop.is_none() {
            let allowance = self.budget.allowance();
            let task = self.task.as_mut().expect("a search that goes on has a task");
            task.ask(&self.problem, &self.budget);
            self.batch.len = match self.archive.repeats.as_mut().zip(self.batch.fresh.as_mut()) {
                None => allowance.min(task.points().len() as u64) as usize,
                Some((repeats, fresh)) => {
                    if repeats.is_full() && !matches!(task.solver, AnySolver::Sweep(_)) {
                        repeats.forget();
                    }
                    repeats.sift(task.points(), allowance, fresh);
                    fresh.len()
                }
            };
            self.batch.values.resize(self.batch.len * self.width(), 0.0);
            if self.batch.len == 0 {
                self.conclude(true);
            }
        }
    }

    #[inline(always)]
    fn close_whole(&mut self) {
        let Self { batch, problem, budget, .. } = self;
        let points = points(&batch.fresh, &self.task).slice(0..batch.len);
        if let Some(sample) = &mut self.sample {
            sample.offer(points, &batch.values);
        }
        self.archive.best.absorb(points, &mut batch.values, &problem.outputs, budget);
        self.conclude(true);
    }

    /// Closes a batch that was answered in pieces, perhaps not all of them.
    pub(super) fn close(&mut self) {
        let answered = std::mem::take(&mut self.batch.answered);
        if answered.len() == self.batch.len && !answered.contains(&false) {
            return self.close_whole();
        }
        let Self { batch, problem, budget, .. } = self;
        let points = points(&batch.fresh, &self.task);
        for (place, row) in batch.values.chunks_exact_mut(problem.outputs.width()).enumerate() {
            if answered.get(place) == Some(&true) {
                let point = points.slice(place..place + 1);
                self.archive.best.absorb(point, row, &problem.outputs, budget);
            } else {
                row.fill(f64::INFINITY);
            }
        }
        self.conclude(false);
    }

    /// Tells the task of its batch, and decides whether to go on. An iteration that was cut short
    /// is not counted.
    #[inline(always)]
    fn conclude(&mut self, mut is_whole: bool) {
        let (width, values) = (self.problem.outputs.width(), &mut self.batch.values);
        let task = self.task.as_mut().expect("an open batch has a task");
        self.batch.len = 0;
        if let Some(repeats) = &mut self.archive.repeats {
            repeats.restore(values, width);
            if !is_whole {
                // The points that were cut off were never evaluated.
                repeats.forget();
            }
        }
        let wanted = task.points().len() * width;
        is_whole &= values.len() == wanted;
        values.resize(wanted, f64::INFINITY);
        let ended_iteration = task.tell(&self.problem, &self.budget, values);
        self.budget.nit += u64::from(ended_iteration && is_whole);
        self.decide();
    }
}
