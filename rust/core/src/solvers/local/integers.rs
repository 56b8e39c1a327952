//! Local search over the integers: move to the best neighbour until none is better. A move that
//! gains is tried again, further and further, so that a wide range takes few steps.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::{Matrix, Rows, add_multiple};
use crate::problem::{Candidate, Domain, Outputs};
use crate::solvers::{Context, Solver, Status};

/// Integers whose neighbours make up one batch.
const INTEGERS_PER_BATCH: usize = 64;
/// How many of the neighbours that are no better are kept. Tuned on mixed-integer BBOB.
const RUNNERS_UP: usize = 3;
/// It makes so many moves and so many more for each integer. More would crawl along a valley.
const MAX_MOVES: (usize, usize) = (20, 3);
const STRIDE_FACTORS: [f64; 2] = [1.0, 3.0];

#[derive(Clone, Serialize, Deserialize)]
pub struct IntegerSearch {
    best: Candidate,
    /// The best neighbours of `best`, best first. With other real values they may beat it.
    pub runners_up: Vec<Candidate>,
    next: usize,
    /// The integers that have been tried since the last gain.
    tried: usize,
    moves: usize,
    /// The last move, if it gained, and the sum of all the moves of its batch that would have.
    strides: Vec<Vec<f64>>,
    batch: Matrix,
}

impl IntegerSearch {
    pub fn new(domain: &Domain, start: Candidate) -> Self {
        let batch = Matrix::empty(domain.dim);
        Self {
            best: start,
            runners_up: Vec::new(),
            next: 0,
            tried: 0,
            moves: 0,
            strides: Vec::new(),
            batch,
        }
    }

    fn keep_runners_up(&mut self, outputs: &Outputs, values: &[f64], first: usize) {
        for (place, row) in
            outputs.rows(values).enumerate().skip(first).filter(|(_, row)| row[0].is_finite())
        {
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
        for stride in &self.strides {
            for factor in STRIDE_FACTORS {
                let point = self.batch.push(&self.best.point);
                add_multiple(point, factor, stride);
                domain.snap(point);
            }
        }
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
        let (outputs, before) = (context.outputs, self.best.clone());
        let first_neighbour = STRIDE_FACTORS.len() * self.strides.len();
        self.strides.clear();
        if self.best.improve(outputs, self.batch.rows(), values) {
            let move_to = |point: &[f64]| -> Vec<f64> {
                point.iter().zip(&before.point).map(|(to, from)| to - from).collect()
            };
            let (mut sum, mut gains) = (vec![0.0; before.point.len()], 0);
            for (place, row) in outputs.rows(values).enumerate().skip(first_neighbour) {
                if outputs.score(row) < outputs.score(&before.values) {
                    add_multiple(&mut sum, 1.0, &move_to(&self.batch[place]));
                    gains += 1;
                }
            }
            self.strides.push(move_to(&self.best.point));
            self.strides.extend((gains > 1).then_some(sum));
            (self.tried, self.moves) = (0, self.moves + 1);
            self.runners_up.clear();
        } else {
            self.tried += INTEGERS_PER_BATCH;
            self.keep_runners_up(outputs, values, first_neighbour);
        }
        let count = context.domain.integers.len();
        Status::after_iteration(
            self.tried >= count || self.moves > MAX_MOVES.0 + MAX_MOVES.1 * count,
        )
    }

    fn best(&self) -> Option<Candidate> {
        Some(self.best.clone())
    }
}
