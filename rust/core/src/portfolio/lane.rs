//! A lane is a share of the workers that runs one policy. Between the policy's tasks, and in their
//! pauses, it runs errands: points that measure noise or rounding, and tests that tell minima apart.

use serde::{Deserialize, Serialize};

use super::basins;
use super::noise::Watch;
use super::policy::Policy;
use super::precision::Gauge;
use super::situation::Situation;
use crate::archive::Finding;
use crate::archive::repeats::MAX_POINTS;
use crate::problem::{Coordinates, Domain};
use crate::solvers::sweep::Sweep;
use crate::solvers::{AnySolver, Task};
use crate::stop::Stop;

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub policy: Policy,
    pub watch: Option<Watch>,
    gauge: Gauge,
    /// The policy's task, while an errand runs.
    pub held: Option<Task>,
    /// The findings that await their place among the minima. The last may be under test.
    findings: Vec<Finding>,
    /// Why the policy has no more tasks, while that test runs.
    verdict: Option<Stop>,
}

impl Lane {
    pub fn new(policy: Policy, watch: Option<Watch>) -> Self {
        Self {
            policy,
            watch,
            gauge: Gauge::default(),
            held: None,
            findings: Vec::new(),
            verdict: None,
        }
    }

    /// Takes back the task that was running.
    pub fn receive(&mut self, task: Task, situation: &mut Situation<'_>) {
        match (&task.solver, &mut self.watch) {
            (AnySolver::Points(_), _) if task.is_errand && !task.is_done => self.drop_errand(),
            (AnySolver::Points(points), Some(watch)) if watch.is_on_errand() => {
                watch.conclude(points, situation)
            }
            (AnySolver::Points(points), _) if self.gauge.is_on_errand() => {
                self.gauge.conclude(points, situation)
            }
            (AnySolver::Points(points), _) if task.is_errand => {
                self.findings
                    .pop_if(|finding| basins::conclude(finding, &points.values, situation));
            }
            (_, watch) => {
                watch.iter_mut().for_each(|watch| watch.observe(&task, situation));
                self.gauge.observe(&task, situation);
                self.held = Some(task);
            }
        }
    }

    fn drop_errand(&mut self) {
        self.watch.iter_mut().for_each(Watch::drop_errand);
    }

    /// The repeats that are due now, if any.
    pub fn errand(&mut self, is_closing: bool, situation: &mut Situation<'_>) -> Option<Task> {
        self.watch.as_mut()?.errand(is_closing, situation)
    }

    pub fn next(&mut self, situation: &mut Situation<'_>) -> Result<Task, Stop> {
        let nfev = situation.budget.nfev;
        if let Some(errand) = self.errand(false, situation).or_else(|| self.gauge.errand(situation))
        {
            return Ok(errand);
        }
        let is_dry =
            situation.repeats.is_some_and(|repeats| repeats.have_run_dry(situation.budget));
        let is_sweeping = matches!(self.held, Some(Task { solver: AnySolver::Sweep(_), .. }));
        let mut next = match (self.held.take(), self.verdict.take()) {
            (_, Some(stop)) => Err(stop),
            (Some(task), _)
                if !task.is_done && (is_sweeping || (nfev < task.pause_at && !is_dry)) =>
            {
                Ok(task)
            }
            _ if is_dry || is_sweeping || situation.space.free_dim() == 0 => Err(Stop::NoNewPoints),
            (task, _) => self.policy.next(task, situation),
        };
        if let Err(Stop::NoNewPoints | Stop::Converged) = next {
            next = sweep(situation).map_or(next, Ok);
        }
        situation.archive.minima.starts += situation.findings.len() as u64;
        self.findings.append(&mut situation.findings);
        while let Some(finding) = self.findings.last() {
            if let Some(test) = basins::sort(finding, situation) {
                self.verdict = next.as_ref().err().copied();
                self.held = next.ok();
                return Ok(test);
            }
            self.findings.pop();
        }
        let mut task = next?;
        debug_assert!(!task.is_done && task.pause_at > nfev);
        let due = self.watch.as_ref().map_or(u64::MAX, Watch::due).min(Gauge::due(situation));
        task.yields_at = task.pause_at.min(due);
        Ok(task)
    }
}

/// What the solvers cannot find in a small space is swept up, if the budget covers it.
fn sweep(situation: &mut Situation<'_>) -> Option<Task> {
    let Situation { space, budget, repeats, .. } = *situation;
    let count = space.point_count().filter(|&count| count <= MAX_POINTS as u64)?;
    let is_affordable =
        budget.limits.max_evals.is_some() && count - repeats?.settled() <= budget.allowance();
    let sweep = Sweep::new(space).filter(|_| is_affordable || count == 1)?;
    Some(situation.task(sweep, Domain::new(space, Coordinates::Natural), situation.rest()))
}
