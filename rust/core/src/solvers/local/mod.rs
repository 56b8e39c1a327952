//! Solvers that go downhill from one point.

mod bfgs;
mod differences;
mod gauss_newton;
mod integers;
mod jacobian;
mod levenberg;
mod line_search;
mod pursuit;
mod quadratic;
mod quasi_newton;

pub use integers::IntegerSearch;
pub use jacobian::FINEST_PROBE;
pub use levenberg::{Ending, Levenberg};
pub use line_search::LEAST_LENGTHS;
pub use pursuit::Pursuit;
pub use quasi_newton::{MAX_JACOBIAN, QuasiNewton};
