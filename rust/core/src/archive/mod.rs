//! What the tasks of a search share: the best point, the distinct minima and the noise level.

mod best;
mod history;
mod minima;
pub mod repeats;
mod rounding;

pub use best::Best;
pub use history::{History, Improvement};
pub use minima::{Finding, Minima, Minimum};
pub use rounding::{Rounding, Term};
use serde::{Deserialize, Serialize};

use crate::problem::{Candidate, Coordinates, Problem};

/// The scatter of the objective at the best point.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Noise {
    /// The standard deviation of one evaluation.
    pub deviation: f64,
    /// The same without the outliers.
    pub robust: f64,
    /// Whether it is a small share of the cost that falls with it, so that it hides no gain for long.
    pub is_slight: bool,
}

/// A point that was evaluated before any solver began, in the user's coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    pub candidate: Candidate,
    /// The coordinates in which it was drawn; `None` if the user gave it.
    pub drawn_in: Option<Coordinates>,
}

impl Opening {
    pub fn is_given(&self) -> bool {
        self.drawn_in.is_none()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Archive {
    pub best: Best,
    pub minima: Minima,
    /// `None` unless equal points are known to give unequal values.
    pub noise: Option<Noise>,
    /// The best of the user's start points, or the first until they have been evaluated.
    pub guess: Option<Vec<f64>>,
    /// Best first.
    pub opening: Vec<Opening>,
}

impl Archive {
    pub fn new(problem: &Problem) -> Self {
        let (best, minima) = (Best::new(problem), Minima::default());
        Self { best, minima, noise: None, guess: None, opening: Vec::new() }
    }
}
