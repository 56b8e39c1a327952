//! Every point of a small space of integers, in turn.

use serde::{Deserialize, Serialize};

use super::{Context, Solver, Status};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Candidate, Space};

const BATCH: u64 = 64;

/// It works in natural coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sweep {
    space: Space,
    count: u64,
    next: u64,
    batch: Matrix,
}

impl Sweep {
    /// `None` if the points cannot be counted.
    pub fn new(space: &Space) -> Option<Self> {
        let (count, batch) = (space.point_count()?, Matrix::empty(space.free_dim()));
        Some(Self { space: space.clone(), count, next: 0, batch })
    }
}

impl Solver for Sweep {
    fn ask(&mut self, context: &mut Context<'_>) {
        let size = BATCH.next_multiple_of(context.width as u64).min(context.budget.allowance());
        self.batch.resize(size.min(self.count - self.next).max(1) as usize);
        for row in 0..self.batch.len() {
            self.space.nth_point(self.next, &mut self.batch[row]);
            self.next += 1;
        }
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, _: &mut Context<'_>, _: &[f64]) -> Status {
        Status::after_iteration(self.next == self.count)
    }

    fn best(&self) -> Option<Candidate> {
        None
    }
}
