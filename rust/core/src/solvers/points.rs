//! Points that are known beforehand, such as the user's guesses or repeats of the best.

use serde::{Deserialize, Serialize};

use super::{Context, Solver, Status};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::Candidate;

#[derive(Clone, Serialize, Deserialize)]
pub struct Points {
    points: Matrix,
    /// A normalised row for each, once they have been evaluated.
    pub values: Vec<f64>,
}

impl Points {
    pub fn new(points: Matrix) -> Self {
        Self { points, values: Vec::new() }
    }

    pub fn candidate(&self, place: usize) -> Candidate {
        let width = self.values.len() / self.points.len();
        let values = self.values[place * width..][..width].to_vec();
        Candidate { point: self.points[place].to_vec(), values }
    }
}

impl Solver for Points {
    fn ask(&mut self, _: &mut Context<'_>) {}

    fn batch(&self) -> Rows<'_> {
        self.points.rows()
    }

    fn tell(&mut self, _: &mut Context<'_>, values: &[f64]) -> Status {
        self.values = values.to_vec();
        Status::Done
    }

    /// A lone point is a start. Several are a measurement, for the policy to read.
    fn best(&self) -> Option<Candidate> {
        (self.points.len() == 1 && self.values.first()? < &f64::INFINITY).then(|| self.candidate(0))
    }
}
