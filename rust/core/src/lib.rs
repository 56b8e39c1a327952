//! The search behind essaim, with no Python in it. Data goes one way round one loop:
//!
//! ```text
//! engine.ask -> space.decode -> evaluator -> search.record -> engine.tell
//! ```
//!
//! `Search` is the way in. It holds a `Strategy`, which chains runs of an engine and refinements.

#![forbid(unsafe_code)]

mod basis;
mod budget;
mod constraints;
mod engines;
mod error;
pub mod functions;
mod interaction;
pub mod math;
mod matrix;
mod members;
pub mod options;
mod random;
mod refine;
mod restarts;
mod run;
mod search;
mod simd;
mod space;
mod strategy;

pub use budget::{Budget, Limits};
pub use error::{Error, Result};
pub use matrix::Rows;
pub use search::{History, Outcome, Request, Search, Stop};
pub use simd::level_name as simd_level;

/// Names the layout of a serialised `Search`. Raise it when any saved field changes its meaning.
pub const STATE_VERSION: u32 = 1;
