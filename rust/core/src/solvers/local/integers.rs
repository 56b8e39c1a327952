//! Local search over the integers: move to the best neighbour until none is better.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::{Candidate, Domain, Outputs};
use crate::solvers::{Context, Solver, Status};

/// Integers whose neighbours make up one batch.
const INTEGERS_PER_BATCH: usize = 64;
/// How many of the neighbours that are no better are kept. Tuned on mixed-integer BBOB.
const RUNNERS_UP: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct IntegerSearch {
    best: Candidate,
    /// The best neighbours of `best`, best first. With other real values they may beat it.
    pub runners_up: Vec<Candidate>,
    next: usize,
    /// The integers that have been tried since the last gain.
    tried: usize,
    batch: Matrix,
}

impl IntegerSearch {
    pub fn new(domain: &Domain, start: Candidate) -> Self {
        let batch = Matrix::empty(domain.dim);
        Self { best: start, runners_up: Vec::new(), next: 0, tried: 0, batch }
    }

    fn keep_runners_up(&mut self, outputs: &Outputs, values: &[f64]) {
        for (place, row) in outputs.rows(values).enumerate().filter(|(_, row)| row[0].is_finite()) {
            let score = outputs.score(row);
            let rank = self.runners_up.partition_point(|it| outputs.score(&it.values) <= score);
            if rank < RUNNERS_UP {
                let point = self.batch[place].to_vec();
                self.runners_up.insert(rank, Candidate { point, values: row.to_vec() });
                self.runners_up.truncate(RUNNERS_UP);
            }
        }
    }
}

impl Solver for IntegerSearch {
    fn ask(&mut self, Context { domain, .. }: &mut Context<'_>) {
        let Domain { integers, lower, upper, .. } = domain;
        self.batch.resize(0);
        for _ in 0..integers.len().min(INTEGERS_PER_BATCH) {
            let integer = integers[self.next];
            self.next = (self.next + 1) % integers.len();
            let centre = domain.cell_centre(integer, self.best.point[integer.axis]);
            for value in [centre - integer.cell, centre + integer.cell] {
                if (lower[integer.axis]..=upper[integer.axis]).contains(&value) {
                    self.batch.push(&self.best.point)[integer.axis] = value;
                }
            }
        }
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        if self.best.improve(context.outputs, self.batch.rows(), values) {
            self.tried = 0;
            self.runners_up.clear();
        } else {
            self.tried += INTEGERS_PER_BATCH;
            self.keep_runners_up(context.outputs, values);
        }
        Status::after_iteration(self.tried >= context.domain.integers.len())
    }

    fn best(&self) -> Option<Candidate> {
        Some(self.best.clone())
    }
}
