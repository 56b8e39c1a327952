//! A solver at work: with its coordinates, its random stream and its part of the budget.

use serde::{Deserialize, Serialize};

use super::{AnySolver, Context, Solver, Status};
use crate::budget::{Allotment, Budget};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::{Random, indices};
use crate::problem::{Candidate, Domain, Problem, Space};

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub solver: AnySolver,
    pub domain: Domain,
    pub random: Random,
    pub allotment: Allotment,
    pub width: usize,
    /// The user's points for the first rows of the next batch. They are evaluated as given, and
    /// not as they would come back from other coordinates.
    pub exact: Matrix,
    /// The batch in the user's coordinates, unless the domain is natural.
    decoded: Matrix,
    /// At the first points of the batch, if the solver wants them.
    pub residuals: Vec<Vec<f64>>,
    pub is_done: bool,
    /// The count of evaluations at which its policy wants it back, done or not.
    pub pause_at: u64,
    /// The count at which the driver hands it back to the portfolio, which may be sooner.
    pub yields_at: u64,
    /// An errand measures a point that may be known. It makes no iteration, and skips the cache.
    pub is_errand: bool,
}

impl Task {
    pub fn new(
        solver: impl Into<AnySolver>,
        space: &Space,
        domain: Domain,
        random: Random,
        allotment: Allotment,
    ) -> Self {
        let (exact, decoded) = (Matrix::empty(space.dim()), Matrix::empty(space.dim()));
        let solver = solver.into();
        Self {
            solver,
            domain,
            random,
            allotment,
            width: 1,
            exact,
            decoded,
            residuals: Vec::new(),
            is_done: false,
            pause_at: u64::MAX,
            yields_at: u64::MAX,
            is_errand: false,
        }
    }

    #[inline(always)]
    fn split<'a>(
        &'a mut self,
        problem: &'a Problem,
        budget: &'a Budget,
    ) -> (&'a mut AnySolver, Context<'a>) {
        let Self { solver, domain, random, allotment, width, residuals, .. } = self;
        let outputs = &problem.outputs;
        (solver, Context { domain, outputs, random, allotment, budget, width: *width, residuals })
    }

    #[inline(always)]
    pub fn ask(&mut self, problem: &Problem, budget: &Budget) {
        debug_assert!(!self.is_done);
        let (solver, mut context) = self.split(problem, budget);
        solver.ask(&mut context);
        debug_assert!(!self.solver.batch().is_empty());
        if !self.domain.is_natural {
            self.domain.decode(&problem.space, self.solver.batch(), &mut self.decoded);
            for row in 0..self.exact.len() {
                self.decoded[row].copy_from_slice(&self.exact[row]);
            }
            self.exact.resize(0);
        }
    }

    /// The batch, in the user's coordinates.
    #[inline(always)]
    pub fn points(&self) -> Rows<'_> {
        if self.domain.is_natural { self.solver.batch() } else { self.decoded.rows() }
    }

    /// The batch, and room for the residuals that are wanted.
    #[inline(always)]
    pub fn points_and_residuals(&mut self) -> (Rows<'_>, &mut [Vec<f64>]) {
        let points = if self.domain.is_natural { self.solver.batch() } else { self.decoded.rows() };
        (points, &mut self.residuals)
    }

    /// Takes a normalised row for each point. Returns whether that ended an iteration.
    #[inline(always)]
    pub fn tell(&mut self, problem: &Problem, budget: &Budget, values: &[f64]) -> bool {
        debug_assert_eq!(values.len(), self.points().len() * problem.outputs.width());
        debug_assert!(!values.iter().any(|value| value.is_nan()));
        let (solver, mut context) = self.split(problem, budget);
        let status = solver.tell(&mut context, values);
        self.is_done = status == Status::Done;
        status != Status::Continue && !self.is_errand
    }

    /// A user's point to fill a batch: one of the batch, moved along one axis.
    pub fn filler(&mut self, space: &Space) -> Vec<f64> {
        let (batch, domain) = (self.solver.batch(), &self.domain);
        let (row, axis) = indices(self.random.word(), batch.len(), domain.dim);
        let mut point = batch.padded_row(row).to_vec();
        let (z, scale) = (point[axis], domain.scale(axis));
        let reach =
            if space.first_unbounded().is_some() { scale.min(z.abs() + 1.0) } else { scale };
        let (low, high) = (domain.lower[axis].max(z - reach), domain.upper[axis].min(z + reach));
        point[axis] = low + self.random.uniform() * (high - low);
        domain.decoded(space, &Candidate { point, values: Vec::new() }).point
    }

    /// The solver's best point, as the user's.
    pub fn best(&self, space: &Space) -> Option<Candidate> {
        Some(self.domain.decoded(space, &self.solver.best()?))
    }

    /// The solver's population, if it has one, in the user's coordinates.
    pub fn population(&self, space: &Space) -> Option<Matrix> {
        let members = self.solver.population()?;
        if self.domain.is_natural {
            return Some(members);
        }
        let mut decoded = Matrix::empty(space.dim());
        self.domain.decode(space, members.rows(), &mut decoded);
        Some(decoded)
    }

    pub fn is_averaging(&self) -> bool {
        matches!(&self.solver, AnySolver::Cmaes(cmaes) if cmaes.is_averaging())
    }
}
