//! Arithmetic that gives the same bits on every CPU.

pub mod covariance;
pub mod eigen;
pub mod math;
pub mod matrix;
pub mod order;
pub mod random;
pub mod simd;
