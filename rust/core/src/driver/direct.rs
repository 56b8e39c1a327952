//! The short way round the loop, for a lone swarm in the user's own coordinates.
//!
//! It takes the same steps as `ask` and `tell`, but finds the solver once and not at each step.
//! With batches of one point, the general way takes half as long again on a cheap objective.

use super::Search;
use super::asking::Asked;
use crate::archive::Best;
use crate::budget::Budget;
use crate::numeric::matrix::Rows;
use crate::problem::Outputs;
use crate::solvers::{AnySolver, Context, Solver, Status, Task};
use crate::stop::Stop;

impl Search {
    /// Whether the next batch needs nothing but its solver, the evaluator and the best point.
    #[inline(always)]
    fn is_direct(&self) -> bool {
        self.batch.task.as_ref().is_some_and(|task| task.domain.is_natural && task.width == 1)
            && self.batch.len == 0
            && self.batch.repeats.is_none()
            && self.stop.is_none()
            && self.rounds.is_none()
            && self.sample.is_none()
            && self.log.is_none()
            && !self.is_outdated
            && !self.problem.outputs.is_calibrating()
    }

    /// Does what `run` does for as long as it can. Returns `false` if `evaluate` did.
    #[inline(always)]
    pub(super) fn run_direct(&mut self, evaluate: &mut impl FnMut(Asked<'_>) -> bool) -> bool {
        !self.is_direct() || self.run_swarm(evaluate)
    }

    #[inline(never)]
    fn run_swarm(&mut self, evaluate: &mut impl FnMut(Asked<'_>) -> bool) -> bool {
        let Self { problem, budget, archive, batch, .. } = self;
        let Some(task) = &mut batch.task else { return true };
        let Task { solver, domain, random, allotment, residuals, yields_at, is_done, .. } = task;
        let AnySolver::Swarm(swarm) = solver else { return true };
        let (swarm, outputs, best) = (&mut **swarm, &problem.outputs, &mut archive.best);
        loop {
            let width = 1;
            swarm.ask(&mut Context {
                domain,
                outputs,
                random,
                allotment,
                budget,
                width,
                residuals,
            });
            let points = swarm.batch();
            if points.len() as u64 > budget.allowance() {
                batch.leave_open(problem, budget.allowance());
                return true;
            }
            let room = &mut batch.values;
            // Compiled a second time for a single value, where the loops vanish.
            let is_whole = match points.len() * outputs.width() {
                1 => measure(points, 1, room, evaluate, best, outputs, budget),
                count => measure(points, count, room, evaluate, best, outputs, budget),
            };
            if !is_whole {
                batch.leave_open(problem, budget.allowance());
                return false;
            }
            let context =
                &mut Context { domain, outputs, random, allotment, budget, width, residuals };
            let status = swarm.tell(context, &batch.values);
            budget.nit += u64::from(status != Status::Continue);
            *is_done = status == Status::Done;
            if *is_done || budget.nfev >= *yields_at || Stop::by_rule(best, budget).is_some() {
                self.decide();
                return true;
            }
        }
    }
}

/// Has `count` values written into `room`, and absorbs them unless `evaluate` returns `false`.
#[inline(always)]
fn measure(
    points: Rows<'_>,
    count: usize,
    room: &mut Vec<f64>,
    evaluate: &mut impl FnMut(Asked<'_>) -> bool,
    best: &mut Best,
    outputs: &Outputs,
    budget: &mut Budget,
) -> bool {
    room.resize(count, 0.0);
    let values = &mut room[..count];
    let is_whole = evaluate(Asked { points, values, residuals: &mut [] });
    if is_whole {
        best.absorb(points, values, outputs, budget);
    }
    is_whole
}
