//! The solvers: state machines that propose points and are told their values. None calls the
//! objective, and none knows of another. To add one, write its file and list it below.

mod averaging;
pub mod cmaes;
pub mod interaction;
pub mod lagrangian;
pub mod local;
pub mod magnitudes;
pub mod members;
pub mod points;
mod solver;
pub mod surrogate;
pub mod swarm;
pub mod sweep;
mod task;

use serde::{Deserialize, Serialize};
pub use solver::{Context, Solver, Status};
pub use task::Task;

use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::Candidate;

/// Makes one type of all the solvers, which can be saved.
macro_rules! solvers {
    ($($name:ident($solver:ty)),+ $(,)?) => {
        #[derive(Clone, Serialize, Deserialize)]
        pub enum AnySolver {
            $($name(Box<$solver>)),+
        }

        $(impl From<$solver> for AnySolver {
            fn from(solver: $solver) -> Self {
                Self::$name(Box::new(solver))
            }
        })+

        impl Solver for AnySolver {
            #[inline]
            fn ask(&mut self, context: &mut Context<'_>) {
                match self { $(Self::$name(solver) => solver.ask(context)),+ }
            }

            #[inline]
            fn batch(&self) -> Rows<'_> {
                match self { $(Self::$name(solver) => solver.batch()),+ }
            }

            #[inline]
            fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
                match self { $(Self::$name(solver) => solver.tell(context, values)),+ }
            }

            fn best(&self) -> Option<Candidate> {
                match self { $(Self::$name(solver) => solver.best()),+ }
            }

            fn population(&self) -> Option<Matrix> {
                match self { $(Self::$name(solver) => solver.population()),+ }
            }
        }
    };
}

solvers! {
    Swarm(swarm::Swarm),
    Cmaes(cmaes::Cmaes),
    Surrogate(surrogate::Surrogate),
    QuasiNewton(local::QuasiNewton),
    Levenberg(local::Levenberg),
    Pursuit(local::Pursuit),
    IntegerSearch(local::IntegerSearch),
    Interaction(interaction::Interaction),
    Magnitudes(magnitudes::Magnitudes),
    Points(points::Points),
    Sweep(sweep::Sweep),
}
