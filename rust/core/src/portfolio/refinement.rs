//! The local search that ends a start. Integers move to better neighbours, and real variables
//! descend, in turn until neither gains.

use serde::{Deserialize, Serialize};

use crate::problem::{Candidate, Domain, Outputs};
use crate::solvers::local::{IntegerSearch, QuasiNewton};
use crate::solvers::{AnySolver, Solver};

#[derive(Clone, Serialize, Deserialize)]
pub struct Refinement {
    pub best: Candidate,
    /// The least feasible cost of earlier starts.
    cost_to_beat: f64,
    /// Whether the real variables of `best` have been refined for its integers.
    is_settled: bool,
    /// Whether the neighbours of `best` are yet to be tried.
    has_moved: bool,
    /// The neighbours of `best` that are yet to be refined, best first.
    runners_up: Vec<Candidate>,
}

impl Refinement {
    pub fn new(start: Candidate, cost_to_beat: f64) -> Self {
        let runners_up = Vec::new();
        Self { best: start, cost_to_beat, is_settled: false, has_moved: true, runners_up }
    }

    /// Takes what the last solver found.
    pub fn note(&mut self, outputs: &Outputs, solver: AnySolver) {
        let better =
            solver.best().filter(|it| outputs.score(&it.values) < outputs.score(&self.best.values));
        let has_gained = better.map(|better| self.best = better).is_some();
        self.has_moved |= has_gained;
        if let AnySolver::IntegerSearch(search) = solver {
            self.is_settled &= !has_gained;
            (self.has_moved, self.runners_up) = (false, search.runners_up);
        }
    }

    /// The next solver, or `None` when the refinement is over.
    pub fn next(&mut self, domain: &Domain, outputs: &Outputs) -> Option<AnySolver> {
        let descend = |start: &Candidate, cost_to_beat| {
            Some(QuasiNewton::new(domain, outputs, start, cost_to_beat).into())
        };
        if self.has_moved && !domain.integers.is_empty() {
            Some(IntegerSearch::new(domain, self.best.clone()).into())
        } else if domain.integers.len() == domain.dim {
            None
        } else if !std::mem::replace(&mut self.is_settled, true) {
            descend(&self.best, self.cost_to_beat)
        } else if self.runners_up.is_empty() {
            None
        } else {
            let own = outputs.score(&self.best.values).feasible_cost();
            descend(&self.runners_up.remove(0), self.cost_to_beat.min(own))
        }
    }
}
