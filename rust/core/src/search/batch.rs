//! The life of a batch: opened, answered in any order and at any pace, and closed by its last
//! answer. The strategy is always told of whole batches: points that a limit cut off count as
//! failures.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Search, Stop};
use crate::engines::Engine;
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, Rows};
use crate::members::Told;
use crate::strategy::{Setting, Strategy};

/// Points a batch while the rest of a countable space is swept.
const SWEEP_BATCH: u64 = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    /// The number of points to evaluate; zero between batches.
    pub len: usize,
    /// Whether the strategy's rows are the user's points. If not, those are in `decoded`.
    in_place: bool,
    decoded: Matrix,
    pub values: Vec<f64>,
    /// Which points have their values. Empty if none has.
    pub answered: Vec<bool>,
}

impl Batch {
    pub fn new(dim: usize) -> Self {
        Self {
            len: 0,
            in_place: false,
            decoded: Matrix::empty(dim),
            values: Vec::new(),
            answered: Vec::new(),
        }
    }

    #[inline(always)]
    fn points<'a>(in_place: bool, decoded: &'a Matrix, strategy: &'a Strategy) -> Rows<'a> {
        if in_place { strategy.batch() } else { decoded.rows() }
    }
}

impl Search {
    /// The next run of points that lack values: their places in the batch, the points, and room
    /// for their values. `None` once the search has ended.
    #[inline]
    pub fn ask(&mut self) -> Option<(Range<usize>, Rows<'_>, &mut [f64])> {
        self.open();
        let (width, batch) = (self.width(), &mut self.batch);
        if batch.len == 0 {
            return None;
        }
        let start = batch.answered.iter().take_while(|&&answered| answered).count();
        let gap = batch.answered[start..].iter().position(|&answered| answered);
        let places = start..gap.map_or(batch.len, |gap| start + gap);
        let points = Batch::points(batch.in_place, &batch.decoded, &self.strategy);
        let values = &mut batch.values[places.start * width..places.end * width];
        Some((places.clone(), points.slice(places), values))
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

    /// Does what `ask` and `tell` would, batch after batch, for as long as `evaluate` fills in all
    /// the values and returns `true`. On `false` that batch stays open, and this returns `true`.
    ///
    /// It skips the layers that a plain classic search does not use, which otherwise cost more than
    /// a cheap objective when batches are single points. For any other search it does nothing.
    #[inline]
    pub fn sprint(&mut self, mut evaluate: impl FnMut(Rows<'_>, &mut [f64]) -> bool) -> bool {
        let Self { setting: Setting { budget, constraints, .. }, batch, record, .. } = self;
        let bare = self.strategy.bare().filter(|_| batch.len == 0);
        let Some((engine, mut scene)) = bare else { return false };
        scene.progress = budget.share();
        let largest = scene.members.len();
        batch.values.resize(largest, 0.0);
        while self.stop.is_none() && budget.allowance() >= largest as u64 {
            engine.ask(&mut scene);
            let points = engine.batch(scene.members);
            let values = &mut batch.values[..points.len()];
            if !evaluate(points, values) {
                (batch.len, batch.in_place) = (points.len(), true);
                batch.values.truncate(batch.len);
                return true;
            }
            record.absorb(points, values, budget.nfev, constraints);
            budget.nfev += values.len() as u64;
            if engine.tell(&mut scene, Told { merit: values, values }) {
                budget.nit += 1;
                scene.progress = budget.share();
            }
            self.stop = Stop::by_rule(record, budget);
        }
        false
    }

    /// Every point of the present batch that lacks values, with its place.
    pub fn unanswered(&mut self) -> impl Iterator<Item = (usize, &[f64])> {
        self.open();
        let (search, points) = (&*self, self.points());
        let places = (0..self.batch.len).filter(|&place| !search.is_answered(place));
        places.map(move |place| (place, points.row(place)))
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

    pub(super) fn is_answered(&self, place: usize) -> bool {
        self.batch.answered.get(place) == Some(&true)
    }

    pub(super) fn points(&self) -> Rows<'_> {
        Batch::points(self.batch.in_place, &self.batch.decoded, &self.strategy)
    }

    /// Makes sure that a batch is open, unless the search has ended.
    #[inline]
    pub(super) fn open(&mut self) {
        while self.batch.len == 0 && self.stop.is_none() {
            let allowance = self.budget().allowance();
            let proposed = self.propose();
            self.batch.len = match &mut self.repeats {
                None => allowance.min(proposed as u64) as usize,
                Some(repeats) => {
                    if repeats.is_full() && self.sweep.is_none() {
                        repeats.forget();
                    }
                    repeats.sift(&mut self.batch.decoded, allowance);
                    self.batch.decoded.len()
                }
            };
            self.batch.values.resize(self.batch.len * self.width(), 0.0);
            if self.batch.len == 0 {
                self.conclude(true);
            }
        }
    }

    /// Has the next points proposed, in the user's coordinates, and counts them.
    #[inline]
    fn propose(&mut self) -> usize {
        let (space, batch) = (&self.setting.space, &mut self.batch);
        if let Some(next) = &mut self.sweep {
            let count = space.point_count().expect("only a countable space is swept");
            let allowance = self.setting.budget.allowance();
            batch.decoded.resize(SWEEP_BATCH.min(count - *next).min(allowance) as usize);
            for row in 0..batch.decoded.len() {
                space.nth_point(*next, &mut batch.decoded[row]);
                *next += 1;
            }
            return batch.decoded.len();
        }
        self.strategy.ask(&self.setting);
        let (domain, points) = (self.strategy.domain(), self.strategy.batch());
        batch.in_place = domain.is_natural;
        if !batch.in_place {
            domain.decode(space, points, &mut batch.decoded);
            // A start point is evaluated as given, not as it comes back from other coordinates.
            for start in 0..self.starts.len() {
                batch.decoded[start].copy_from_slice(&self.starts[start]);
            }
        }
        self.starts.resize(0);
        points.len()
    }

    #[inline]
    fn close_whole(&mut self) {
        let Self { batch, setting, strategy, .. } = self;
        let points = Batch::points(batch.in_place, &batch.decoded, strategy);
        self.record.absorb(points, &mut batch.values, setting.budget.nfev, &setting.constraints);
        setting.budget.nfev += batch.len as u64;
        self.conclude(true);
    }

    /// Closes a batch that was answered in pieces, perhaps not all of them.
    pub(super) fn close(&mut self) {
        let answered = std::mem::take(&mut self.batch.answered);
        if answered.len() == self.batch.len && !answered.contains(&false) {
            return self.close_whole();
        }
        let Self { batch, setting, strategy, .. } = self;
        let points = Batch::points(batch.in_place, &batch.decoded, strategy);
        for (place, row) in batch.values.chunks_exact_mut(setting.constraints.width()).enumerate() {
            if answered.get(place) == Some(&true) {
                let point = points.slice(place..place + 1);
                self.record.absorb(point, row, setting.budget.nfev, &setting.constraints);
                setting.budget.nfev += 1;
            } else {
                row.fill(f64::INFINITY);
            }
        }
        self.conclude(false);
        if let Some(repeats) = &mut self.repeats {
            // The points that were cut off were never evaluated.
            repeats.forget();
            self.sweep = self.sweep.map(|_| 0);
            self.stop = self.reason_to_stop();
        }
    }

    /// Tells the strategy of the batch, and decides whether to go on. An iteration that was cut
    /// short is not counted.
    #[inline]
    fn conclude(&mut self, mut is_whole: bool) {
        let (width, values) = (self.setting.constraints.width(), &mut self.batch.values);

        self.batch.len = 0;
        if let Some(repeats) = &mut self.repeats {
            repeats.restore(values, width);
        }
        let ended_iteration = self.sweep.is_some() || {
            let wanted = self.strategy.batch().len() * width;
            is_whole &= values.len() == wanted;
            values.resize(wanted, f64::INFINITY);
            self.strategy.tell(values, &self.setting, self.record.feasible_cost())
        };
        self.setting.budget.nit += u64::from(ended_iteration && is_whole);
        self.stop = self.reason_to_stop();
    }
}
