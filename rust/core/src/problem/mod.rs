//! What is to be solved: where points may lie, what they return, and which of two is better.

mod domain;
mod fold;
mod logarithm;
mod loss;
mod opposed;
mod outputs;
mod space;

pub use domain::{Coordinates, Domain, Integer};
pub use fold::{fold, unfold};
pub use loss::Loss;
pub use outputs::{Candidate, Goal, Outputs, Score, Sense, violation};
use serde::{Deserialize, Serialize};
pub use space::{MAX_VARIABLES, Space, Variable};

#[derive(Clone, Serialize, Deserialize)]
pub struct Problem {
    pub space: Space,
    pub outputs: Outputs,
}
