//! Shares each batch of a native objective among threads, when it is long enough to gain by it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use essaim_core::Rows;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Progress, Sitting};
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

    fn evaluate(
        &self,
        room: &mut Self::Room,
        points: Rows<'_>,
        rows: &mut [f64],
        deadline: Deadline,
    ) -> Progress;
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

    pub fn feed<N: Evaluate>(&mut self, objective: &N, sitting: Sitting<'_>) -> PyResult<()> {
        let mut room = N::Room::default();
        if self.threads <= 1 {
            return sitting.run(|points, values, deadline| {
                objective.evaluate(&mut room, points, values, deadline)
            });
        }
        sitting.run(|points, values, deadline| {
            // With the cost unknown, it may be hours.
            let is_short = self.seconds_per_point * (points.len() as f64) < LEAST_SHARED_BATCH;
            if points.len() > 1 && !is_short {
                return self.share(objective, &mut room, points, values, deadline);
            }
            if self.untimed > 0 {
                self.untimed -= 1;
                return objective.evaluate(&mut room, points, values, deadline);
            }
            let started = Instant::now();
            let progress = objective.evaluate(&mut room, points, values, deadline);
            self.seconds_per_point = started.elapsed().as_secs_f64() / progress.tried as f64;
            self.untimed = TIMING_PERIOD;
            progress
        })
    }

    fn share<N: Evaluate>(
        &mut self,
        objective: &N,
        room: &mut N::Room,
        points: Rows<'_>,
        values: &mut [f64],
        deadline: Deadline,
    ) -> Progress {
        let pool = match &mut self.pool {
            Some(pool) => pool,
            empty => match ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .stack_size(STACK_BYTES)
                .build()
            {
                Ok(pool) => empty.insert(pool),
                Err(error) => {
                    return Progress::failed(
                        0,
                        value_error(format!("workers could not start: {error}")),
                    );
                }
            },
        };
        let portion = ((PORTION / self.seconds_per_point) as usize).max(1);
        let width = values.len() / points.len();
        let helpers = self.threads.min(points.len().div_ceil(portion)) - 1;
        let portions = Mutex::new((0..).step_by(portion).zip(values.chunks_mut(portion * width)));
        let (total, stopping) = (Mutex::new(Progress::default()), AtomicBool::new(false));
        // Portions are taken in order and always finished, so those done are the first ones.
        let work = |room: &mut N::Room| {
            let (mut own, mut count) = (Progress::default(), 0);
            while !stopping.load(Ordering::Relaxed) {
                let Some((mut place, mut values)) = portions.lock().expect("no panic").next()
                else {
                    break;
                };
                count += values.len() / width;
                while !values.is_empty() {
                    let done = objective.evaluate(
                        room,
                        points.slice(place..place + values.len() / width),
                        values,
                        deadline,
                    );
                    own.failures
                        .extend(done.failures.into_iter().map(|(at, error)| (place + at, error)));
                    own.is_late |= done.is_late;
                    (place, values) = (place + done.tried, &mut values[done.tried * width..]);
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
        pool.in_place_scope(|scope| {
            (0..helpers).for_each(|_| scope.spawn(|_| _ = work(&mut N::Room::default())));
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
