//! Solvers that go downhill from one point.

mod bfgs;
mod integers;
mod quadratic;
mod quasi_newton;

pub use integers::IntegerSearch;
pub use quasi_newton::QuasiNewton;
