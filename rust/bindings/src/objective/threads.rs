//! Shares each batch of a native objective among threads, when it is long enough to gain by it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use essaim_core::Asked;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::compiled::with_copy;
use super::{Tally, TimeSlice};
use crate::clock::Deadline;
use crate::value_error;

const MAX_THREADS: usize = 1024;
/// Waking another thread pays for a batch of at least this many seconds.
const LEAST_SHARED_BATCH: f64 = 40e-6;
/// A thread takes about this many seconds of work at a time.
const PORTION: f64 = 4e-6;
/// Of the batches that are too short to share, one in this many is timed.
const TIMING_PERIOD: u32 = 8;
/// Twice what a main thread usually has. A model in C or Fortran may keep large arrays there.
const STACK_BYTES: usize = 16 << 20;

/// What fills the rows of a batch, on any thread.
pub trait Evaluate: Sync {
    /// What each thread keeps between calls.
    type Room: Default;

    fn evaluate(&self, room: &mut Self::Room, asked: Asked<'_>, deadline: Deadline) -> Tally;
}

pub struct Team {
    /// A pool of its own: the global one would deadlock in a forked child.
    pool: Option<ThreadPool>,
    threads: usize,
    /// NaN until it has been measured.
    pub seconds_per_point: f64,
    untimed: u32,
}

impl Team {
    pub fn new(threads: usize) -> PyResult<Self> {
        if threads > MAX_THREADS {
            return Err(value_error(format!(
                "workers is {threads}; the limit is {MAX_THREADS} threads"
            )));
        }
        Ok(Self { pool: None, threads, seconds_per_point: f64::NAN, untimed: 0 })
    }

    pub fn feed<N: Evaluate>(&mut self, objective: &N, slice: TimeSlice<'_>) -> PyResult<()> {
        let mut room = N::Room::default();
        if self.threads <= 1 {
            return slice.run(
                #[inline(always)]
                |asked, deadline| objective.evaluate(&mut room, asked, deadline),
            );
        }
        slice.run(|asked, deadline| {
            // With the cost unknown, it may be hours.
            let is_short =
                self.seconds_per_point * (asked.points.len() as f64) < LEAST_SHARED_BATCH;
            if asked.points.len() > 1 && !is_short {
                return self.share(objective, &mut room, asked, deadline);
            }
            if self.untimed > 0 {
                self.untimed -= 1;
                return objective.evaluate(&mut room, asked, deadline);
            }
            let started = Instant::now();
            let tally = objective.evaluate(&mut room, asked, deadline);
            self.seconds_per_point = started.elapsed().as_secs_f64() / tally.tried as f64;
            self.untimed = TIMING_PERIOD;
            tally
        })
    }

    fn share<N: Evaluate>(
        &mut self,
        objective: &N,
        room: &mut N::Room,
        mut asked: Asked<'_>,
        deadline: Deadline,
    ) -> Tally {
        let pool = match &mut self.pool {
            Some(pool) => pool,
            empty => match ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .stack_size(STACK_BYTES)
                .build()
            {
                Ok(pool) => empty.insert(pool),
                Err(error) => {
                    return Tally::failed(
                        0,
                        value_error(format!("workers could not start: {error}")),
                    );
                }
            },
        };
        let portion = ((PORTION / self.seconds_per_point) as usize).max(1);
        let len = asked.points.len();
        let helpers = self.threads.min(len.div_ceil(portion)) - 1;
        let portions =
            (0..len).step_by(portion).map(|at| (at, asked.split_off(portion.min(len - at))));
        let portions = Mutex::new(portions);
        let (total, stopping) = (Mutex::new(Tally::default()), AtomicBool::new(false));
        // Portions are taken in order and always finished, so those done are the first ones.
        let work = |room: &mut N::Room| {
            let (mut own, mut count) = (Tally::default(), 0);
            while !stopping.load(Ordering::Relaxed) {
                let Some((mut place, mut asked)) = portions.lock().expect("no panic").next() else {
                    break;
                };
                count += asked.points.len();
                while !asked.points.is_empty() {
                    let done = objective.evaluate(room, asked.reborrow(), deadline);
                    own.failures
                        .extend(done.failures.into_iter().map(|(at, error)| (place + at, error)));
                    own.is_late |= done.is_late;
                    place += done.tried;
                    asked.split_off(done.tried);
                }
                own.tried = place;
                if own.is_late || !own.failures.is_empty() {
                    stopping.store(true, Ordering::Relaxed);
                }
            }
            let mut total = total.lock().expect("no panic");
            total.tried = total.tried.max(own.tried);
            total.is_late |= own.is_late;
            total.failures.append(&mut own.failures);
            count
        };
        let help = || {
            let index = rayon::current_thread_index().expect("a thread of the pool");
            with_copy(1 + index, || work(&mut N::Room::default()));
        };
        pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| help()));
            let started = Instant::now();
            let count = work(room);
            if count > 0 {
                self.seconds_per_point = started.elapsed().as_secs_f64() / count as f64;
            }
        });
        let mut total = total.into_inner().expect("no panic");
        total.failures.sort_by_key(|&(place, _)| place);
        total
    }
}
