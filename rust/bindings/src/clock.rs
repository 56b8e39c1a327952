//! Time, which the core does not read for itself.

use std::time::Instant;

/// The time that a search has taken, over all the calls that have run it.
pub struct Stopwatch {
    before: f64,
    started: Instant,
}

impl Stopwatch {
    pub fn starting_at(seconds: f64) -> Self {
        Self { before: seconds, started: Instant::now() }
    }

    pub fn seconds(&self) -> f64 {
        self.before + self.started.elapsed().as_secs_f64()
    }
}

/// When to hand control back to Python. It is read after every evaluation, so it uses the coarse
/// clock: a few nanoseconds to read, and right to a few milliseconds.
#[derive(Clone, Copy)]
pub struct Deadline(coarsetime::Instant);

impl Deadline {
    pub fn after(seconds: f64) -> Self {
        Self(
            coarsetime::Instant::now()
                + coarsetime::Duration::from_millis((1e3 * seconds.min(1e6)) as u64),
        )
    }

    #[inline]
    pub fn has_passed(self) -> bool {
        coarsetime::Instant::now() >= self.0
    }
}
