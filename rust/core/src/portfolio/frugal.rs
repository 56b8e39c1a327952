//! The policy for small budgets: runs of the surrogate.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::problem::{Coordinates, Domain};
use crate::solvers::Task;
use crate::solvers::surrogate::Surrogate;
use crate::stop::Stop;

/// `method="auto"` uses the surrogate up to this many evaluations a variable, and variables.
const MAX_BUDGET: f64 = 300.0;
const MAX_VARIABLES: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Frugal {
    runs: u32,
}

impl Frugal {
    pub fn suits(situation: &Situation<'_>) -> bool {
        let Situation { space, budget, .. } = situation;
        let most = MAX_BUDGET * space.free_dim() as f64;
        space.free_dim() <= MAX_VARIABLES
            && budget.limits.max_evals.is_some_and(|it| it as f64 <= most)
    }

    pub fn next(&mut self, _: Option<Task>, situation: &mut Situation<'_>) -> Result<Task, Stop> {
        let Situation { space, options, outputs, .. } = *situation;
        if self.runs > 0 && !options.restarts() {
            return Err(Stop::Converged);
        }
        let domain = Domain::new(&situation.region(), Coordinates::Cube);
        let mut run = Surrogate::new(&domain, outputs, situation.cost_to_beat());
        for opening in situation.archive.opening.iter().filter(|_| self.runs == 0) {
            let known = domain.encoded(space, &opening.candidate);
            run.add(outputs, &known.point, &known.values);
        }
        self.runs += 1;
        Ok(situation.task(run, domain, situation.rest()))
    }
}
