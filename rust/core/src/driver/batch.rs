//! A task, and the life of its batch: opened, answered in any order, and closed by its last answer.
//! A task is always told of whole batches: points that a limit cut off count as failures.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::asking::Asked;
use super::stand_ins::StandIns;
use crate::archive::repeats::Repeats;
use crate::budget::Budget;
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Goal, Problem};
use crate::solvers::{AnySolver, Task};

/// In a small space, so many tries for each empty place may find no point that is new.
const TRIES_TO_FILL: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub task: Option<Task>,
    /// The number of points to evaluate; zero between batches.
    pub len: usize,
    /// The points, if they are not just the task's: less its repeats, and filled up to its width.
    edited: Matrix,
    is_edited: bool,
    pub values: Vec<f64>,
    /// Which points have their values. Empty if none has.
    answered: Vec<bool>,
    /// Kept only where solvers are likely to propose a point twice.
    pub repeats: Option<Repeats>,
    pub stand_ins: StandIns,
}

impl Batch {
    pub fn new(Problem { space, outputs }: &Problem) -> Self {
        // A remembered point has no residuals, which a fit of real variables needs.
        let is_fitted = outputs.goal != Goal::Scalar && space.has_reals();
        let may_repeat = space.free_dim() == 0 || (space.has_integers() && !is_fitted);
        Self {
            task: None,
            len: 0,
            edited: Matrix::empty(space.dim()),
            is_edited: false,
            values: Vec::new(),
            answered: Vec::new(),
            repeats: may_repeat.then(Repeats::default),
            stand_ins: StandIns::default(),
        }
    }

    /// Whether the portfolio must be consulted before the next batch.
    #[inline(always)]
    pub fn needs_task(&self, budget: &Budget) -> bool {
        self.task.as_ref().is_none_or(|task| {
            task.is_done
                || budget.nfev >= task.yields_at
                || self.repeats.as_ref().is_some_and(|repeats| {
                    repeats.have_run_dry(budget) && !task.is_errand && !is_sweep(task)
                })
        })
    }

    /// Has the task propose a batch, of which at most `allowance` points are evaluated. If all are
    /// repeats, `len` stays zero.
    #[inline(always)]
    pub fn open(&mut self, problem: &Problem, budget: &Budget, allowance: u64) {
        let task = self.task.as_mut().expect("a search that goes on has a task");
        task.ask(problem, budget);
        self.leave_open(problem, allowance);
    }

    /// Makes room for the values of the batch that the task has proposed.
    #[inline(always)]
    pub fn leave_open(&mut self, problem: &Problem, allowance: u64) {
        let task = self.task.as_ref().expect("it was just asked");
        self.len = allowance.min(task.points().len() as u64) as usize;
        self.is_edited = self.repeats.is_some() || task.width > 1;
        if self.is_edited {
            self.edit(problem, allowance);
        }
        self.values.resize(self.len * problem.outputs.width(), 0.0);
    }

    #[inline(never)]
    fn edit(&mut self, problem: &Problem, allowance: u64) {
        let (task, edited) = (self.task.as_mut().expect("it was just asked"), &mut self.edited);
        let mut repeats = self.repeats.as_mut().filter(|_| !task.is_errand);
        if let Some(repeats) = repeats.as_mut().filter(|it| it.is_full() && !is_sweep(task)) {
            repeats.forget();
        }
        let mut offer = |point: &[f64], edited: &mut Matrix| match &mut repeats {
            _ if edited.len() as u64 == allowance => {}
            Some(repeats) => repeats.sift(point, edited),
            None => _ = edited.push(point),
        };
        edited.resize(0);
        task.points().iter().for_each(|point| offer(point, edited));
        let wanted = edited.len().next_multiple_of(task.width);
        for _ in 0..TRIES_TO_FILL * (wanted - edited.len()) {
            if edited.len() < wanted && problem.space.free_dim() > 0 {
                offer(&task.filler(&problem.space), edited);
            }
        }
        self.len = edited.len();
    }

    #[inline(always)]
    pub fn points(&self) -> Rows<'_> {
        match &self.task {
            Some(task) if !self.is_edited => task.points().slice(0..self.len),
            _ => self.edited.rows().slice(0..self.len),
        }
    }

    /// The points, and their values to rewrite.
    #[inline(always)]
    pub fn rows(&mut self) -> Asked<'_> {
        let task = self.task.as_mut().expect("an open batch has a task");
        let (points, residuals) = task.points_and_residuals();
        let points = if self.is_edited { self.edited.rows() } else { points };
        Asked { points: points.slice(0..self.len), values: &mut self.values, residuals }
    }

    /// The first run of points that lack values.
    #[inline(always)]
    pub fn ask(&mut self, width: usize) -> (Range<usize>, Asked<'_>) {
        let start = self.answered.iter().take_while(|&&answered| answered).count();
        let gap = self.answered[start..].iter().position(|&answered| answered);
        let places = start..gap.map_or(self.len, |gap| start + gap);
        let Asked { points, values, residuals } = self.rows();
        let wanted = places.start..places.end.min(residuals.len());
        let asked = Asked {
            points: points.slice(places.clone()),
            values: &mut values[places.start * width..places.end * width],
            residuals: residuals.get_mut(wanted).unwrap_or_default(),
        };
        (places, asked)
    }

    /// Notes that these places have their values. Returns whether all now have.
    #[inline(always)]
    pub fn mark(&mut self, places: Range<usize>) -> bool {
        if places.len() < self.len && !places.is_empty() {
            self.answered.resize(self.len, false);
            self.answered[places].fill(true);
            // From the end, since answers mostly come in order.
            return self.answered.iter().rev().all(|&answered| answered);
        }
        !places.is_empty()
    }

    /// Whether points that fail a guard get stand-ins. These would have no residuals, and among
    /// integers they would be repeats.
    #[inline(always)]
    pub fn is_kept_full(&self, Problem { space, outputs }: &Problem) -> bool {
        outputs.has_guards()
            && (outputs.goal == Goal::Scalar && space.has_reals())
            && self.task.as_ref().is_some_and(|task| task.width > 1)
    }

    /// Puts another point in a place whose values fail a guard. Returns whether it did.
    pub fn replace(&mut self, place: usize, problem: &Problem) -> bool {
        let width = problem.outputs.width();
        let row = &self.values[place * width..][..width];
        problem.outputs.is_screened(row)
            && self.is_kept_full(problem)
            && self.task.as_ref().is_some_and(|task| {
                self.stand_ins.replace((place, &mut self.edited[place], row), task, &problem.space)
            })
    }

    pub fn awaits(&self, place: usize) -> bool {
        place < self.len && self.answered.get(place) != Some(&true)
    }

    pub fn has_answers(&self) -> bool {
        !self.answered.is_empty()
    }

    /// The points that have their values, while others still lack theirs.
    pub fn answers(&self, width: usize) -> impl Iterator<Item = (&[f64], &[f64])> {
        let rows = self.points().iter().zip(self.values.chunks_exact(width));
        rows.zip(&self.answered).filter(|it| *it.1).map(|it| it.0)
    }

    /// Makes the rows `width` wide, for constraints that have come to light.
    pub fn widen(&mut self, old: usize, width: usize) {
        let rows = self.values.chunks_exact(old).take(self.len);
        let padding = || std::iter::repeat_n(f64::NAN, width - old);
        self.values = rows.flat_map(|row| row.iter().copied().chain(padding())).collect();
    }

    /// Tells the task the normalised values. Returns whether that ended an iteration that was whole.
    #[inline(always)]
    pub fn tell(&mut self, problem: &Problem, budget: &Budget) -> bool {
        let is_kept_full = self.is_kept_full(problem);
        let task = self.task.as_mut().expect("an open batch has a task");
        if is_kept_full {
            self.stand_ins.close(self.edited.rows(), &mut self.values, task, problem);
        }
        self.len = 0;
        self.answered.clear();
        if let Some(repeats) = self.repeats.as_mut().filter(|_| !task.is_errand) {
            repeats.restore(&mut self.values, &problem.outputs);
        }
        let wanted = task.points().len() * problem.outputs.width();
        let is_whole = self.values.len() >= wanted;
        self.values.resize(wanted, f64::INFINITY);
        task.tell(problem, budget, &self.values) && is_whole
    }
}

fn is_sweep(task: &Task) -> bool {
    matches!(task.solver, AnySolver::Sweep(_))
}
