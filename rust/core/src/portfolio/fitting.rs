//! The rule for residuals: Levenberg-Marquardt from many starts.

use serde::{Deserialize, Serialize};

use super::Situation;
use crate::budget::Allotment;
use crate::numeric::matrix::Matrix;
use crate::problem::{Coordinates, Domain, Goal};
use crate::solvers::local::{FINEST_PROBE, Levenberg};
use crate::solvers::{AnySolver, Task};
use crate::stop::Stop;

/// A step costs the cube of the number of variables.
const MAX_VARIABLES: usize = 2_000;
/// A start is the best of this many uniform points a variable.
const SAMPLES: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Fitting {
    given: Matrix,
    starts: u64,
    /// The probe that the last start found to be clear of noise.
    probe: f64,
}

impl Fitting {
    pub fn suits(Situation { space, outputs, options, .. }: &Situation<'_>) -> bool {
        let suits =
            outputs.goal != Goal::Scalar && space.has_reals() && space.free_dim() <= MAX_VARIABLES;
        suits && options.is_adaptive() && options.refines()
    }

    pub fn new(given: Matrix) -> Self {
        Self { given, starts: 0, probe: FINEST_PROBE }
    }

    pub fn next(
        &mut self,
        finished: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        let Situation { space, budget, options, .. } = *situation;
        let (given, random) = (&self.given, &mut situation.streams.next());
        if let Some(Task { solver: AnySolver::Levenberg(last), .. }) = finished {
            self.probe = last.useful_probe;
            if !options.restarts() {
                return Err(Stop::Converged);
            }
        }
        let logarithms = match self.starts % 4 {
            0 | 1 => u64::MAX,
            2 => 0,
            _ => random.word().to_bits(),
        };
        let domain = Domain::new(&situation.region(), Coordinates::LogCube(logarithms));
        let mut starts = Matrix::zeros(SAMPLES * domain.dim, domain.dim);
        let mut exact = Matrix::empty(space.dim());
        if (self.starts as usize) < given.len() {
            starts.resize(1);
            domain.encode(space, exact.push(&given[self.starts as usize]), &mut starts[0]);
        } else {
            for row in 0..starts.len() {
                domain.sample(random, &mut starts[row]);
                domain.snap(&mut starts[row]);
            }
        }
        self.starts += 1;
        let solver = Levenberg::new(starts, self.probe, situation.cost_to_beat());
        let allotment = Allotment::new(budget, 500.0 * (domain.dim + 1) as f64, 1.0);
        let mut task = Task::new(solver, space, domain, random.clone(), allotment);
        task.exact = exact;
        Ok(task)
    }
}
