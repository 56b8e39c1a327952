//! Several tasks at once, with an answer that does not depend on the order in which values arrive.
//!
//! The points are laid out in rounds, in which each lane has its own places. A task is told its
//! batch as soon as that is complete, and its next batch goes into later rounds, so a slow point
//! holds up only its own lane. The archive takes the rounds strictly in order, and a lane gets a new
//! task only when the archive has reached the end of the old one.
//!
//! Points are handed out only up to a horizon, which moves with the archive. When the search is to
//! end, the horizon stands still until the archive has reached it. So every point that may have been
//! evaluated counts, and how far the lanes had come by chance does not show.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::asking::Asked;
use super::batch::Batch;
use crate::archive::Rounding;
use crate::budget::{Budget, Limits};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Goal, Problem};

/// The horizon lies this many rounds ahead of the archive.
const MAX_LEAD: usize = 32;
/// Where the search may end at any round, it lies one round ahead, and one more for so many taken.
const ROUNDS_PER_LEAD: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Place {
    Empty,
    Waiting,
    Answered,
}

#[derive(Clone, Serialize, Deserialize)]
struct Round {
    points: Matrix,
    /// As the user's functions gave them.
    values: Vec<f64>,
    /// For a fit, those of each place until its lane takes them. Otherwise empty.
    residuals: Vec<Vec<f64>>,
    places: Vec<Place>,
    ends_iteration: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub batch: Batch,
    /// It counts the lane's own evaluations, which do not depend on how far the others have come.
    pub budget: Budget,
    /// As the archive had it when the task was given.
    pub rounding: Rounding,
    /// Its places in each round.
    pub places: Range<usize>,
    /// The rounds that its last batch takes.
    rounds: Range<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rounds {
    pub lanes: Vec<Lane>,
    width: usize,
    queue: VecDeque<Round>,
    /// Places are numbered through all rounds. This is the first that the archive has not taken.
    taken: usize,
    /// The first round of which no point is handed out.
    horizon: usize,
    /// Whether a lane's starts have agreed, which is checked again at the horizon.
    pub has_agreed: bool,
    /// Whether the lanes get no more tasks, and become one at the horizon.
    pub is_merging: bool,
}

impl Rounds {
    pub fn new(widths: &[usize], problem: &Problem) -> Self {
        let mut width = 0;
        let lane = |&own: &usize| {
            width += own;
            Lane {
                batch: Batch::new(problem),
                budget: Budget::default(),
                rounding: Rounding::default(),
                places: width - own..width,
                rounds: 0..0,
            }
        };
        let lanes = widths.iter().map(lane).collect();
        let queue = VecDeque::new();
        Self { lanes, width, queue, taken: 0, horizon: 0, has_agreed: false, is_merging: false }
    }

    fn front(&self) -> usize {
        self.taken / self.width
    }

    /// Whether the archive has taken every point that may have been handed out.
    pub fn is_settled(&self) -> bool {
        self.front() >= self.horizon || (self.is_merging && self.queue.is_empty())
    }

    /// Moves the horizon on, unless the lanes are to end at it. The best point was `found_at`.
    pub fn extend(&mut self, whole: &Budget, found_at: u64) {
        if self.has_agreed || self.is_merging {
            return;
        }
        let (front, Limits { target, patience, is_open, .. }) = (self.front(), whole.limits);
        let mut lead = MAX_LEAD;
        if target.is_some() || is_open {
            lead = lead.min(1 + front / ROUNDS_PER_LEAD);
        }
        if let Some(patience) = patience {
            let left = patience.saturating_sub(whole.nfev - found_at);
            lead = left.div_ceil(self.width as u64).min(lead as u64) as usize;
        }
        self.horizon = self.horizon.max(front + lead);
    }

    /// Draws the horizon back to the last batch that is open, which is a matter of chance.
    pub fn hasten(&mut self) {
        self.horizon = self.horizon.min(self.front() + self.queue.len());
    }

    /// Whether the archive has caught up with a lane that needs a task. If so, the lane's budget is
    /// set to its share of what is left.
    pub fn is_due(&mut self, lane: usize, whole: &Budget) -> bool {
        let (front, width, lane) = (self.front(), self.width as u64, &mut self.lanes[lane]);
        let is_due =
            lane.batch.len == 0 && lane.rounds.end <= front && lane.batch.needs_task(&lane.budget);
        if is_due {
            let share = whole.allowance().div_ceil(width).saturating_mul(lane.places.len() as u64);
            let max_evals = whole.limits.max_evals.map(|_| lane.budget.nfev + share);
            // Starts that have agreed go on as if they had a budget, to keep their workers busy.
            let is_open = whole.limits.is_open && !self.has_agreed;
            lane.budget.limits = Limits { max_evals, is_open, ..whole.limits };
            lane.budget.seconds = whole.seconds;
        }
        is_due && !self.is_merging
    }

    /// Opens the lane's next batch, if its task goes on.
    pub fn open(&mut self, lane: usize, problem: &Problem) {
        let (front, width) = (self.front(), self.width);
        let Lane { batch, budget, places, rounds, .. } = &mut self.lanes[lane];
        if batch.len > 0 || rounds.end >= self.horizon {
            return;
        }
        while batch.len == 0 && !batch.needs_task(budget) {
            batch.open(problem, budget, u64::MAX);
            if batch.len == 0 {
                batch.tell(problem, budget);
            }
        }
        *rounds = rounds.end..rounds.end + batch.len.div_ceil(places.len());
        while front + self.queue.len() < rounds.end {
            self.queue.push_back(Round {
                points: Matrix::zeros(width, problem.space.dim()),
                values: vec![0.0; width * problem.outputs.width()],
                residuals: vec![
                    Vec::new();
                    if problem.outputs.goal == Goal::Scalar { 0 } else { width }
                ],
                places: vec![Place::Empty; width],
                ends_iteration: false,
            });
        }
        for (index, point) in batch.points().iter().enumerate() {
            let round = &mut self.queue[rounds.start - front + index / places.len()];
            let place = places.start + index % places.len();
            round.points[place][..point.len()].copy_from_slice(point);
            round.places[place] = Place::Waiting;
        }
    }

    /// Each place that has a point, as far as the budget is sure to reach.
    fn places(&self, allowance: u64) -> impl Iterator<Item = (usize, &Round, usize)> {
        let rounds = self.queue.iter().zip(self.front()..);
        let places =
            rounds.flat_map(|(round, number)| (0..self.width).map(move |at| (number, round, at)));
        // An empty place of a later round may yet be filled.
        let within = places.skip(self.taken % self.width).filter(|&(number, round, at)| {
            number > self.front() || round.places[at] != Place::Empty
        });
        let within = within.take(allowance.try_into().unwrap_or(usize::MAX));
        within.map(|(number, round, at)| (number * self.width + at, round, at))
    }

    pub fn unanswered(&self, budget: &Budget) -> impl Iterator<Item = (usize, &[f64])> {
        let waiting = self
            .places(budget.allowance())
            .take_while(|it| it.0 < self.horizon * self.width)
            .filter(|(_, round, at)| round.places[*at] == Place::Waiting);
        waiting.map(|(place, round, at)| (place, round.points.rows().row(at)))
    }

    /// The points that have their values, but that the archive has not taken.
    pub fn answers(&self, width: usize) -> impl Iterator<Item = (&[f64], &[f64])> {
        let answered =
            self.places(u64::MAX).filter(|(_, round, at)| round.places[*at] == Place::Answered);
        answered.map(move |(_, round, at)| {
            (round.points.rows().row(at), &round.values[at * width..][..width])
        })
    }

    /// The first run of points that lack values.
    pub fn ask(&mut self, width: usize, budget: &Budget) -> (Range<usize>, Asked<'_>) {
        let mut waiting = self.unanswered(budget).map(|(place, _)| place);
        let first = waiting.next().expect("a search that goes on has a point");
        let run = waiting
            .zip(first + 1..)
            .take_while(|&(place, next)| place == next && next % self.width > 0);
        let (len, at, index) =
            (1 + run.count(), first % self.width, first / self.width - self.front());
        let Round { points, values, residuals, .. } = &mut self.queue[index];
        let (points, values) =
            (points.rows().slice(at..at + len), &mut values[at * width..][..len * width]);
        let residuals = residuals.get_mut(at..at + len).unwrap_or_default();
        (first..first + len, Asked { points, values, residuals })
    }

    pub fn awaits(&self, place: usize) -> bool {
        let round =
            (place / self.width).checked_sub(self.front()).and_then(|it| self.queue.get(it));
        round.is_some_and(|round| round.places[place % self.width] == Place::Waiting)
    }

    pub fn room(&mut self, place: usize, width: usize) -> &mut [f64] {
        let index = place / self.width - self.front();
        &mut self.queue[index].values[place % self.width * width..][..width]
    }

    /// Room for the residuals at a place that awaits its values, if its task wants any.
    pub fn residuals(&mut self, place: usize) -> Option<&mut Vec<f64>> {
        let (index, at) = ((place / self.width).checked_sub(self.front())?, place % self.width);
        let lane = self.lanes.iter().find(|lane| lane.places.contains(&at))?;
        lane.batch.task.as_ref()?.residuals.first()?;
        self.queue.get_mut(index)?.residuals.get_mut(at)
    }

    /// Takes the values in the room of a place. If they complete a batch, its lane goes on.
    pub fn tell(&mut self, place: usize, problem: &Problem) {
        let (number, at, front) = (place / self.width, place % self.width, self.front());
        let (outputs, width) = (&problem.outputs, problem.outputs.width());
        let index = self.lanes.partition_point(|lane| lane.places.end <= at);
        let (Lane { batch, budget, rounding, places, rounds }, round) =
            (&mut self.lanes[index], &mut self.queue[number - front]);
        let own = (number - rounds.start) * places.len() + at - places.start;
        batch.values[own * width..][..width].copy_from_slice(&round.values[at * width..][..width]);
        if batch.replace(own, problem) {
            return round.points[at].copy_from_slice(batch.points().padded_row(own));
        }
        round.places[at] = Place::Answered;
        let row = &mut batch.values[own * width..][..width];
        budget.nfev += u64::from(!outputs.is_screened(row));
        outputs.normalise(row);
        rounding.forgive(round.points.rows().row(at), row);
        if let Some(residuals) = round.residuals.get_mut(at).map(std::mem::take)
            && let Some(wanted) = batch.rows().residuals.get_mut(own)
        {
            *wanted = residuals;
        }
        if batch.mark(own..own + 1) {
            let ends_iteration = batch.tell(problem, budget);
            self.queue[rounds.end - 1 - front].ends_iteration |= ends_iteration && index == 0;
            self.open(index, problem);
        }
    }

    /// Hands `take` the points of the first round, once all that the budget allows are answered.
    /// Returns whether they end an iteration of the first lane, or `None` if there are none.
    pub fn take(&mut self, allowance: u64, mut take: impl FnMut(Rows<'_>, &[f64])) -> Option<bool> {
        let (round, end) = (self.queue.front()?, (self.front() + 1) * self.width);
        let places = || self.places(allowance).take_while(|it| it.0 < end).map(|it| it.2);
        if allowance == 0 || places().any(|at| round.places[at] == Place::Waiting) {
            return None;
        }
        let width = round.values.len() / self.width;
        places().for_each(|at| {
            take(round.points.rows().slice(at..at + 1), &round.values[at * width..][..width])
        });
        let rest = self.places(u64::MAX).take_while(|it| it.0 < end).nth(places().count());
        self.taken = rest.map_or(end, |it| it.0);
        Some(self.taken == end && self.queue.pop_front()?.ends_iteration)
    }
}
