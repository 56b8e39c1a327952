//! The search behind essaim, with no Python in it. Data goes one way round one loop:
//!
//! ```text
//! portfolio -> task (a solver, its coordinates, its random stream, its allotment) -> ask
//!           <- archive <- tell <- evaluator
//! ```
//!
//! `Search` is the way in. Each module imports only those below it in this list: `driver`,
//! `portfolio`, `solvers`, `stop`, `archive`, `budget`, `options`, `problem`, `numeric`.

#![forbid(unsafe_code)]

mod archive;
mod budget;
mod driver;
mod error;
pub mod functions;
mod numeric;
pub mod options;
mod portfolio;
mod problem;
pub mod slopes;
mod solvers;
mod stop;

pub use archive::{History, Improvement, Minimum};
pub use budget::{Budget, Limits};
pub use driver::{Asked, Outcome, Request, Search};
pub use error::{Error, Result};
pub use numeric::math;
pub use numeric::matrix::{Rows, dot};
pub use numeric::simd::level_name as simd_level;
pub use problem::{Loss, Sense};
pub use stop::Stop;

/// Names the layout of a serialised `Search`. Raise it when any saved field changes its meaning.
pub const STATE_VERSION: u32 = 3;
