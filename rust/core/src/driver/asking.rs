//! How evaluators get points and return values: in any order and at any pace.

use std::ops::Range;

use super::Search;
use crate::error::{Result, ensure};
use crate::numeric::matrix::Rows;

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

impl Search {
    /// The next run of points that lack values: their places, and the points. `None` once the
    /// search has ended.
    #[inline(always)]
    pub fn ask(&mut self) -> Option<(Range<usize>, Asked<'_>)> {
        self.open();
        if self.stop.is_some() {
            return None;
        }
        let width = self.width();
        Some(match &mut self.rounds {
            None => self.batch.ask(width),
            Some(rounds) => rounds.ask(width, &self.budget),
        })
    }

    /// Declares that the values of these places have been written into the room from `ask`.
    #[inline(always)]
    pub fn tell(&mut self, places: Range<usize>) {
        if self.rounds.is_some() {
            self.tell_rounds(places);
        } else if self.batch.is_kept_full(&self.problem) {
            self.tell_or_replace(places);
        } else if self.batch.mark(places) {
            self.close();
        }
    }

    #[inline(never)]
    fn tell_or_replace(&mut self, places: Range<usize>) {
        for place in places {
            if !self.batch.replace(place, &self.problem) && self.batch.mark(place..place + 1) {
                self.close();
            }
        }
    }

    /// Asks and tells, batch after batch, for as long as `evaluate` fills in all the values and
    /// returns `true`. On `false` the batch stays open, and this returns the first place asked.
    #[inline]
    pub fn run(&mut self, mut evaluate: impl FnMut(Asked<'_>) -> bool) -> Option<usize> {
        while self.run_direct(&mut evaluate) {
            let (places, asked) = self.ask()?;
            if !evaluate(asked) {
                return Some(places.start);
            }
            self.tell(places);
        }
        Some(0)
    }

    /// The points that are ready and lack values, with their places, earliest first.
    pub fn unanswered(&mut self, most: usize) -> Vec<(usize, &[f64])> {
        self.open();
        match &self.rounds {
            _ if self.stop.is_some() => Vec::new(),
            Some(rounds) => rounds.unanswered(&self.budget).take(most).collect(),
            None => {
                let points = self.batch.points().iter().enumerate();
                points.filter(|&(place, _)| self.batch.awaits(place)).take(most).collect()
            }
        }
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
        let awaits = |&place: &usize| match &self.rounds {
            Some(rounds) => rounds.awaits(place),
            None => self.batch.awaits(place),
        };
        ensure!(
            sorted.is_sorted_by(|a, b| a < b) && places.iter().all(awaits),
            "values were told for points that were not asked, or told twice"
        );
        for (&place, row) in places.iter().zip(values.chunks_exact(width)) {
            let room = match &mut self.rounds {
                Some(rounds) => rounds.room(place, width),
                None => &mut self.batch.values[place * width..][..width],
            };
            room.copy_from_slice(row);
        }
        // Each `tell` looks through a whole round, so there must not be one for every point.
        match self.rounds {
            Some(_) => self.tell_rounds(places.iter().copied()),
            None => places.iter().for_each(|&place| self.tell(place..place + 1)),
        }
        Ok(())
    }

    /// Room for the residuals at a place, if they are wanted. Fill it before the place is answered.
    pub fn residuals(&mut self, place: usize) -> Option<&mut Vec<f64>> {
        match &mut self.rounds {
            Some(rounds) => rounds.residuals(place),
            None => self.batch.task.as_mut()?.residuals.get_mut(place),
        }
    }
}
