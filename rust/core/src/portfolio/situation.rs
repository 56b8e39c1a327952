//! What a policy may know and do when it chooses a task.

use std::borrow::Cow;

use super::region::Region;
use crate::archive::repeats::Repeats;
use crate::archive::{Archive, Finding};
use crate::budget::{Allotment, Budget};
use crate::numeric::matrix::Matrix;
use crate::numeric::random::Streams;
use crate::options::Options;
use crate::problem::{Coordinates, Domain, Outputs, Space};
use crate::solvers::points::Points;
use crate::solvers::{AnySolver, Task};

pub struct Situation<'a> {
    pub space: &'a Space,
    pub outputs: &'a Outputs,
    pub options: &'a Options,
    /// That of the policy's lane.
    pub budget: &'a Budget,
    pub archive: &'a mut Archive,
    pub streams: &'a mut Streams,
    pub repeats: Option<&'a Repeats>,
    /// The points that the lane evaluates at a time.
    pub width: usize,
    /// A policy puts here where its starts have ended, for the list of minima.
    pub findings: Vec<Finding>,
}

impl<'a> Situation<'a> {
    /// The evaluations likely to be left. Under `max_iter` a large population costs nothing.
    pub fn left(&self) -> f64 {
        let usual = (10 * self.space.free_dim() as u64).clamp(30, 1000);
        self.budget.expected(self.options.population.unwrap_or(usual).max(self.width as u64) as f64)
    }

    /// The same for each variable.
    pub fn left_per_variable(&self) -> f64 {
        self.left() / self.space.free_dim() as f64
    }

    /// The least feasible cost so far.
    pub fn cost_to_beat(&self) -> f64 {
        self.archive.best.score.feasible_cost()
    }

    /// The scales that the user's guess and `point` show, or else the guess and the best point.
    pub fn scales(&self, point: Option<&[f64]>) -> Region {
        let best = &self.archive.best;
        let point = point.or((best.found_at > 0).then_some(&best.x));
        Region::new(self.space, self.archive.guess.as_deref(), point)
    }

    /// A finite box to search: the user's, but narrowed where a bound is absent or far too wide.
    pub fn region(&self) -> Cow<'a, Space> {
        self.scales(None).window(self.space, 1.0)
    }

    /// A task with a random stream of its own.
    pub fn task(
        &mut self,
        solver: impl Into<AnySolver>,
        domain: Domain,
        allotment: Allotment,
    ) -> Task {
        Task::new(solver, self.space, domain, self.streams.next(), allotment)
    }

    /// All that is left of the budget.
    pub fn rest(&self) -> Allotment {
        Allotment::new(self.budget, self.left().max(1.0), 1.0)
    }

    /// A task that evaluates points of the user's, exactly as they are.
    pub fn evaluate<'p>(&mut self, points: impl IntoIterator<Item = &'p [f64]>) -> Task {
        let (domain, space) = (Domain::new(self.space, Coordinates::Natural), self.space);
        let mut batch = Matrix::empty(domain.dim);
        points.into_iter().for_each(|point| domain.encode(space, point, batch.push(&[])));
        self.task(Points::new(batch), domain, self.rest())
    }
}

/// `total` in `count` parts that are as equal as can be.
pub fn parts(total: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |part| (total + part) / count)
}
