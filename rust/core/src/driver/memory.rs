//! Rust aborts the process when an allocation fails. So a large search first asks for all that it
//! will need, in a way that may fail, and is refused with a message if that is not to be had.

use std::hint::black_box;

use crate::budget::Budget;
use crate::error::{Result, ensure};
use crate::options::Options;
use crate::solvers::local::MAX_JACOBIAN;

/// The most copies of a batch, and of the constraints' Jacobian, that any method was measured to hold.
const BATCH_COPIES: usize = 8;
const JACOBIAN_COPIES: usize = 6;
/// Where memory matters, a batch of the defaults has no more points than this.
const USUAL_POINTS: usize = 64;
const SMALL_BYTES: usize = 1 << 25;

/// For points of `dim` variables with `width` values each.
pub fn check(
    (dim, width): (usize, usize),
    options: &Options,
    budget: &Budget,
    starts: usize,
) -> Result<()> {
    let population = budget.usable(options.population.unwrap_or(0) as usize, dim);
    let points = population.max(options.width()).max(starts).max(USUAL_POINTS);
    let descends = options.refines() && budget.allowance() > dim as u64;
    let jacobian = Some(dim * width).filter(|&it| descends && it <= MAX_JACOBIAN).unwrap_or(0);
    let numbers = BATCH_COPIES * points * (dim + width) + JACOBIAN_COPIES * jacobian;
    let (bytes, mut room) = (numbers * size_of::<f64>(), Vec::<u8>::new());
    ensure!(
        bytes <= SMALL_BYTES || black_box(&mut room).try_reserve_exact(bytes).is_ok(),
        "there is not enough memory: {points} points at a time, of {dim} variables and {} \
         constraints, need about {} MB",
        width - 1,
        bytes / 1_000_000
    );
    black_box(room);
    Ok(())
}
