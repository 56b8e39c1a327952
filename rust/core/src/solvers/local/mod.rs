//! Solvers that go downhill from one point.

mod bfgs;
mod differences;
mod gauss_newton;
mod integers;
mod levenberg;
mod line_search;
mod quadratic;
mod quasi_newton;

pub use integers::IntegerSearch;
pub use levenberg::{FINEST_PROBE, Levenberg};
pub use quasi_newton::{MAX_JACOBIAN, QuasiNewton};
