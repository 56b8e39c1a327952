//! When a run is over. The numbers were tuned on BBOB and CEC 2006.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::problem::Domain;

/// A run has converged when its neighbours are this near, or their values this alike.
const LEAST_RADIUS: f64 = 2e-10;
const LEAST_SPREAD: f64 = 1e-11;
/// So has one that makes a few steps this short beside its radius, as it does at a vertex.
const IDLE_STEP: f64 = 1e-4;
const IDLE_STEPS: usize = 3;
/// A gain of this share of the merit is none.
const LEAST_GAIN: f64 = 1e-11;
/// The windows without gain after which a run has stalled.
const STALL_WINDOWS: usize = 4;
/// A run is dropped if a window gains less than this share of its lag behind other runs.
const CATCHING_UP: f64 = 0.2;
/// So is one that has no feasible point, and whose violation does not fall to this share in time.
const LESS_VIOLATION: f64 = 0.9;
const INFEASIBLE_WINDOWS: usize = 2;

/// The sizes that one step met.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Step {
    /// The root mean square distance of the neighbours, and the step's length beside that.
    pub radius: f64,
    pub length: f64,
    /// The median height of their values over the least.
    pub spread: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// It gains no more, or next to nothing.
    Converged,
    /// It lags, or finds nothing feasible.
    Dropped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    /// The evaluations over which it is judged.
    window: usize,
    stall: usize,
    /// The least feasible cost of other runs.
    cost_to_beat: f64,
    /// The best merit after each of the latest steps' points, the last first.
    merits: VecDeque<f64>,
    idle_steps: usize,
    /// The violation when it last fell by much, and the evaluations since.
    violation: f64,
    waited: usize,
}

impl Progress {
    pub fn new(domain: &Domain, cost_to_beat: f64) -> Self {
        let window = 4 * domain.dim + 10;
        // Integers have no last digits to wait for.
        let stall =
            if domain.integers.len() == domain.dim { window } else { STALL_WINDOWS * window };
        let merits = VecDeque::new();
        Self {
            window,
            stall,
            cost_to_beat,
            merits,
            idle_steps: 0,
            violation: f64::INFINITY,
            waited: 0,
        }
    }

    /// Notes a step of `count` points, and the run's best merit and least violation after it.
    pub fn after(
        &mut self,
        step: Step,
        count: usize,
        merit: f64,
        violation: f64,
    ) -> Option<Ending> {
        // Wide batches learn less from each point.
        let count = count.min(self.window / 4);
        (0..count).for_each(|_| self.merits.push_front(merit));
        self.merits.truncate(self.stall + 1);
        self.idle_steps = if step.length < IDLE_STEP { self.idle_steps + 1 } else { 0 };
        self.waited += count;
        if violation == 0.0 || violation < LESS_VIOLATION * self.violation {
            (self.violation, self.waited) = (violation, 0);
        }

        let size = if merit.is_finite() { merit.abs() } else { 0.0 };
        let gain =
            |age: usize| self.merits.get(age).map_or(f64::INFINITY, |old| (old - merit).abs());
        let is_level = step.spread > 0.0 && step.spread <= LEAST_SPREAD * size;
        let is_idle =
            self.idle_steps >= IDLE_STEPS && gain(IDLE_STEPS * count) <= LEAST_GAIN * size;
        let has_converged = step.radius < LEAST_RADIUS || (is_level && violation == 0.0) || is_idle;
        let has_stalled = gain(self.stall) <= LEAST_GAIN * size;
        let lags = gain(self.window).max(step.spread) < CATCHING_UP * (merit - self.cost_to_beat);
        if has_converged || has_stalled {
            return Some(Ending::Converged);
        }
        let is_hopeless =
            (lags && merit.is_finite()) || self.waited > INFEASIBLE_WINDOWS * self.window;
        is_hopeless.then_some(Ending::Dropped)
    }
}
