//! The one interface of everything that proposes points.

use crate::budget::{Allotment, Budget};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::Random;
use crate::problem::{Candidate, Domain, Goal, Outputs};

/// What a solver works with. It holds nothing that another task can change, so a solver's points
/// do not depend on when the values of other tasks arrive.
pub struct Context<'a> {
    pub domain: &'a Domain,
    pub outputs: &'a Outputs,
    pub random: &'a mut Random,
    pub allotment: &'a Allotment,
    pub budget: &'a Budget,
    /// Points are evaluated this many at a time, so a batch is best a multiple of it.
    pub width: usize,
    /// A solver that wants residuals makes one empty vector here for each point, in `ask`, and
    /// takes them all in `tell`. Those of a point that was not evaluated stay empty.
    pub residuals: &'a mut Vec<Vec<f64>>,
}

impl Context<'_> {
    /// A copy for a rare call, so that the original can stay in registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Context<'_> {
        Context { random: self.random, residuals: self.residuals, ..*self }
    }

    /// The share of the allotment that has been used.
    #[inline(always)]
    pub fn progress(&self) -> f64 {
        self.allotment.progress(self.budget)
    }

    /// Restates the residuals that were told, so that f is their sum of squares whatever the loss.
    pub fn restate_residuals(&mut self) {
        if let Goal::Residuals(loss) = self.outputs.goal {
            self.residuals.iter_mut().for_each(|residuals| loss.restate(residuals));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Status {
    /// The iteration needs another batch.
    Continue,
    Iteration,
    /// The iteration was the last.
    Done,
}

impl Status {
    #[inline]
    pub fn after_iteration(is_done: bool) -> Self {
        if is_done { Self::Done } else { Self::Iteration }
    }
}

pub trait Solver {
    /// Prepares the next batch: at least one point, in the domain.
    fn ask(&mut self, context: &mut Context<'_>);

    /// The batch that `ask` prepared.
    fn batch(&self) -> Rows<'_>;

    /// Takes a normalised row `[f, c...]` for each point. One that the budget cut off has failed.
    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status;

    /// The point from which another solver should go on.
    fn best(&self) -> Option<Candidate>;

    /// The points to show as `Result.population`.
    fn population(&self) -> Option<Matrix> {
        None
    }
}
