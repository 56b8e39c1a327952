//! What the portfolio may know when it chooses a task.

use crate::archive::Archive;
use crate::budget::Budget;
use crate::options::Options;
use crate::problem::{Outputs, Space};

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub space: &'a Space,
    pub outputs: &'a Outputs,
    pub options: &'a Options,
    pub budget: &'a Budget,
    pub archive: &'a Archive,
}

impl Situation<'_> {
    /// The evaluations likely to be left. Under `max_iter` a large population costs nothing.
    pub fn left(&self) -> f64 {
        let usual = (10 * self.space.free_dim() as u64).clamp(30, 1000);
        self.budget.expected(self.options.population.unwrap_or(usual) as f64)
    }
}
