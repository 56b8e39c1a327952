//! The refiner: a local search from the best point of a run.
//!
//! Integers move to better neighbours, and real variables descend, in turn until neither gains.
//! On a rugged function, averaging may come first.

mod averaging;
mod descent;
mod fold;
mod metric;
mod quadratic;

pub use averaging::Averaging;
use descent::Descent;
use serde::{Deserialize, Serialize};

use crate::constraints::Constraints;
use crate::matrix::{Matrix, Rows};
use crate::members::Members;
use crate::random::Random;
use crate::space::{Coordinates, Domain};
use crate::strategy::Setting;

/// Integers whose neighbours make up one batch.
const INTEGERS_PER_BATCH: usize = 64;
/// Neighbours whose real variables are refined when none is better as it stands.
const HOPEFULS: usize = 3;

/// A padded point, and its row `[f, c...]`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    point: Vec<f64>,
    values: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// Trying neighbours; so many integers have been tried since the last gain.
    Stepping(usize),
    Averaging(Box<Averaging>),
    Descending(Box<Descent>),
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Refiner {
    domain: Domain,
    constraints: Constraints,
    cost_to_beat: f64,
    best: Candidate,
    /// Whether the real variables of `best` have been refined for its integers.
    is_settled: bool,
    /// The best neighbours of `best` that are yet to be refined, best first.
    hopefuls: Vec<Candidate>,
    /// Whether the neighbours of `best` are yet to be tried.
    has_moved: bool,
    next_integer: usize,
    phase: Phase,
    batch: Matrix,
}

impl Refiner {
    pub fn new(setting: &Setting, domain: &Domain, champion: &Members, cost_to_beat: f64) -> Self {
        let mut point = champion.points[0].to_vec();
        let mut cube = domain.clone();
        if domain.coordinates == Coordinates::Natural {
            let mut natural = Matrix::empty(setting.space.dim());
            domain.decode(&setting.space, champion.points.rows(), &mut natural);
            cube = Domain::new(&setting.space, Coordinates::Cube);
            cube.encode(&setting.space, &natural[0], &mut point);
        }
        cube.snap(&mut point);
        let mut refiner = Self {
            batch: Matrix::empty(cube.dim),
            domain: cube,
            constraints: setting.constraints.clone(),
            cost_to_beat,
            best: Candidate { point, values: champion.values(0).to_vec() },
            is_settled: false,
            hopefuls: Vec::new(),
            has_moved: true,
            next_integer: 0,
            phase: Phase::Done,
        };
        refiner.phase = refiner.next_phase();
        refiner
    }

    /// Has `averaging` come first.
    pub fn after(self, averaging: Averaging) -> Self {
        Self { phase: Phase::Averaging(Box::new(averaging)), is_settled: false, ..self }
    }

    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    pub fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    /// The violation and cost of the best point.
    pub fn standing(&self) -> (f64, f64) {
        self.constraints.standing(&self.best.values)
    }

    /// `progress` is that of the run's span.
    pub fn ask(&mut self, random: &mut Random, progress: f64) {
        match &mut self.phase {
            Phase::Averaging(averaging) => {
                averaging.ask(&self.domain, random, progress, &mut self.batch)
            }
            Phase::Stepping(_) => self.list_neighbours(),
            Phase::Descending(descent) => descent.ask(&self.domain, &mut self.batch),
            Phase::Done => {}
        }
    }

    /// Takes a row `[f, c...]` for each point. Returns whether that ended an iteration.
    pub fn tell(&mut self, values: &[f64]) -> bool {
        let improved = self.keep_best(values);
        match &mut self.phase {
            Phase::Stepping(_) if improved => {
                (self.is_settled, self.phase) = (false, Phase::Stepping(0));
                self.hopefuls.clear();
            }
            Phase::Stepping(tried) => {
                *tried += INTEGERS_PER_BATCH;
                let all_tried = *tried >= self.domain.integers.len();
                self.keep_hopefuls(values);
                if all_tried {
                    self.has_moved = false;
                    self.phase = self.next_phase();
                }
            }
            Phase::Averaging(averaging) => {
                averaging.tell(values);
                if averaging.is_done() {
                    self.phase = self.next_phase();
                }
            }
            Phase::Descending(descent) => {
                let ended_iteration = descent.tell(values);
                if descent.is_done() {
                    self.phase = self.next_phase();
                }
                return ended_iteration;
            }
            Phase::Done => {}
        }
        true
    }

    fn next_phase(&mut self) -> Phase {
        let (domain, constraints) = (&self.domain, &self.constraints);
        let descend = |start: &Candidate, cost_to_beat| {
            Phase::Descending(Box::new(Descent::new(domain, constraints, start, cost_to_beat)))
        };
        if self.has_moved && !domain.integers.is_empty() {
            self.hopefuls.clear();
            Phase::Stepping(0)
        } else if domain.integers.len() == domain.dim {
            Phase::Done
        } else if !std::mem::replace(&mut self.is_settled, true) {
            descend(&self.best, self.cost_to_beat)
        } else if self.hopefuls.is_empty() {
            Phase::Done
        } else {
            let own = if constraints.hold(&self.best.values) {
                self.best.values[0]
            } else {
                f64::INFINITY
            };
            descend(&self.hopefuls.remove(0), self.cost_to_beat.min(own))
        }
    }

    fn list_neighbours(&mut self) {
        let Domain { integers, lower, upper, .. } = &self.domain;
        self.batch.resize(0);
        for _ in 0..integers.len().min(INTEGERS_PER_BATCH) {
            let integer = integers[self.next_integer];
            self.next_integer = (self.next_integer + 1) % integers.len();
            let centre = self.domain.cell_centre(integer, self.best.point[integer.axis]);
            for value in [centre - integer.cell, centre + integer.cell] {
                if (lower[integer.axis]..=upper[integer.axis]).contains(&value) {
                    self.batch.push(&self.best.point)[integer.axis] = value;
                }
            }
        }
    }

    fn keep_best(&mut self, values: &[f64]) -> bool {
        let (mut least, mut best) = (self.standing(), None);
        for (place, row) in values.chunks_exact(self.constraints.width()).enumerate() {
            let standing = self.constraints.standing(row);
            if standing < least {
                (least, best) = (standing, Some((place, row)));
            }
        }
        let Some((place, row)) = best else { return false };
        self.best.point.copy_from_slice(&self.batch[place]);
        self.best.values.copy_from_slice(row);
        self.has_moved = true;
        true
    }

    fn keep_hopefuls(&mut self, values: &[f64]) {
        let rows = values.chunks_exact(self.constraints.width()).enumerate();
        for (place, row) in rows.filter(|(_, row)| row[0].is_finite()) {
            let standing = self.constraints.standing(row);
            let rank = self
                .hopefuls
                .partition_point(|it| self.constraints.standing(&it.values) <= standing);
            if rank < HOPEFULS {
                let point = self.batch[place].to_vec();
                self.hopefuls.insert(rank, Candidate { point, values: row.to_vec() });
                self.hopefuls.truncate(HOPEFULS);
            }
        }
    }
}
