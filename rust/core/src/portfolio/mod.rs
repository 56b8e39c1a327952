//! The only place that knows what follows what. A search is a chain of starts: a swarm from uniform
//! points, perhaps CMA-ES, and then a local search.

mod fitting;
mod refinement;
mod schedule;
mod situation;

use fitting::Fitting;
use refinement::Refinement;
use schedule::{Kind, Plan, Schedule};
use serde::{Deserialize, Serialize};
pub use situation::Situation;

use crate::archive::repeats::MAX_POINTS;
use crate::budget::Allotment;
use crate::numeric::matrix::Matrix;
use crate::numeric::random::Random;
use crate::options::Method;
use crate::problem::{Candidate, Coordinates, Domain, Score, Space};
use crate::solvers::cmaes::Cmaes;
use crate::solvers::interaction::Interaction;
use crate::solvers::surrogate::Surrogate;
use crate::solvers::swarm::{Swarm, population_size};
use crate::solvers::sweep::Sweep;
use crate::solvers::{AnySolver, Solver, Task};
use crate::stop::Stop;

/// The share of its allotment after which a swarm hands over to CMA-ES, and the first step size
/// of that as a share of the swarm's spread. Tuned on BBOB.
const HANDOVER: f64 = 0.15;
const HANDOVER_STEP: f64 = 0.4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Portfolio {
    random: Random,
    schedule: Schedule,
    fitting: Option<Fitting>,
    /// The user's start points, until they are asked.
    starts: Matrix,
    plan: Option<Plan>,
    refinement: Option<Refinement>,
    /// The least feasible cost before the present start.
    cost_to_beat: f64,
    /// The last finished task that has a population.
    shown: Option<Task>,
}

impl Portfolio {
    pub fn new(starts: Matrix, random: Random) -> Self {
        let (schedule, cost_to_beat) = (Schedule::new(), f64::INFINITY);
        Self {
            random,
            schedule,
            fitting: None,
            starts,
            plan: None,
            refinement: None,
            cost_to_beat,
            shown: None,
        }
    }

    /// The task that follows `finished`, or why there is none.
    pub fn next(&mut self, finished: Option<Task>, situation: Situation<'_>) -> Result<Task, Stop> {
        let Situation { archive, budget, space, .. } = situation;
        self.fitting = self.fitting.take().or_else(|| Fitting::new(situation));
        if let Some(fitting) = &mut self.fitting {
            let task = fitting.next(finished.as_ref(), &self.starts, &mut self.random, situation);
            return task.ok_or(Stop::Converged);
        }
        let is_dry = archive.repeats.as_ref().is_some_and(|it| it.have_run_dry(budget));
        let task = match finished {
            Some(Task { solver: AnySolver::Sweep(_), .. }) => return Err(Stop::AllPoints),
            _ if is_dry || space.free_dim() == 0 => Err(Stop::NoNewPoints),
            None if self.plan.is_some() => Err(Stop::Converged),
            None => Ok(self.start(situation)),
            Some(task) => self.follow(task, situation).ok_or(Stop::Converged),
        };
        task.or_else(|stop| self.sweep(situation).ok_or(stop))
    }

    /// The population to show while `task` is at work.
    pub fn population(&self, task: Option<&Task>, space: &Space) -> Option<Matrix> {
        let is_new = matches!(task, Some(Task { solver: AnySolver::Swarm(swarm), .. }) if !swarm.has_started());
        let tasks = if is_new { [self.shown.as_ref(), task] } else { [task, self.shown.as_ref()] };
        tasks.into_iter().flatten().find_map(|task| task.population(space))
    }

    fn task(
        &self,
        solver: impl Into<AnySolver>,
        space: &Space,
        domain: Domain,
        allotment: Allotment,
    ) -> Task {
        Task::new(solver, space, domain, self.random.clone(), allotment)
    }

    fn follow(&mut self, task: Task, situation: Situation<'_>) -> Option<Task> {
        let Situation { space, outputs, options, budget, archive } = situation;
        self.random = task.random.clone();
        if let AnySolver::Interaction(test) = &task.solver {
            self.schedule.interaction = Some(test.is_found);
            return Some(self.start(situation));
        }
        if let AnySolver::Surrogate(_) = task.solver {
            self.shown = Some(task);
            self.cost_to_beat = archive.best.score.feasible_cost();
            return options.restarts().then(|| self.start(situation));
        }
        let plan = self.plan?;
        let (mut score, mut domain) = (Score::WORST, task.domain.clone());
        if let AnySolver::Swarm(swarm) = &task.solver {
            let (found, spread) = (swarm.best(), swarm.spread(&domain));
            self.shown = Some(task);
            if let Some(mut found) = found {
                score = outputs.score(&found.values);
                if options.refines() {
                    to_cube(space, &mut domain, &mut found);
                    self.refinement = Some(Refinement::new(found.clone(), self.cost_to_beat));
                    let progress = plan.allotment.progress(budget);
                    if plan.kind == Kind::Cmaes && progress < 1.0 {
                        let step = (HANDOVER_STEP * spread).max(1e-9);
                        let left = plan.allotment.span * (1.0 - progress);
                        let cmaes = Cmaes::new(&domain, found, step, left, progress);
                        return Some(self.task(cmaes, space, domain, plan.allotment));
                    }
                }
            }
        } else {
            self.refinement.as_mut()?.note(outputs, task.solver);
        }
        if let Some(refinement) = &mut self.refinement {
            if let Some(solver) = refinement.next(&domain, outputs) {
                return Some(self.task(solver, space, domain, plan.allotment));
            }
            score = outputs.score(&refinement.best.values);
        }
        self.refinement = None;
        self.schedule.finish(&plan, score, budget);
        self.cost_to_beat = archive.best.score.feasible_cost();
        options.restarts().then(|| self.start(situation))
    }

    fn start(&mut self, situation: Situation<'_>) -> Task {
        let Situation { space, options, outputs, budget, .. } = situation;
        if options.method == Method::Surrogate {
            let domain = Domain::new(space, Coordinates::Cube);
            let exact = std::mem::replace(&mut self.starts, Matrix::empty(space.dim()));
            let mut starts = Matrix::zeros(exact.len(), domain.dim);
            (0..exact.len()).for_each(|row| domain.encode(space, &exact[row], &mut starts[row]));
            let run = Surrogate::new(&domain, outputs, self.cost_to_beat).starting_at(&starts);
            let mut task = self.task(run, space, domain, Allotment::new(budget, 1.0, 1.0));
            task.exact = exact;
            return task;
        }
        if self.plan.is_some() && self.schedule.awaits_test(situation) {
            let domain = Domain::new(space, Coordinates::Cube);
            let test = Interaction::new(&domain, &mut self.random);
            return self.task(test, space, domain, Allotment::new(budget, 1.0, 1.0));
        }
        let plan = *self.plan.insert(self.schedule.plan(situation, &mut self.random));
        let domain = Domain::new(space, plan.coordinates);
        let exact = std::mem::replace(&mut self.starts, Matrix::empty(space.dim()));
        let mut starts = Matrix::zeros(exact.len(), domain.dim);
        (0..exact.len()).for_each(|row| domain.encode(space, &exact[row], &mut starts[row]));
        let size = population_size(options, domain.dim, plan.allotment.span);
        let mut swarm = Swarm::new(options, &domain, size, starts.rows(), &mut self.random);
        if plan.kind == Kind::Cmaes {
            swarm = swarm.until(HANDOVER);
        }
        let mut task = self.task(swarm, space, domain, plan.allotment);
        task.exact = exact;
        task
    }

    /// What the solvers cannot find in a small space is swept up, if the budget covers it.
    fn sweep(&self, Situation { space, budget, archive, .. }: Situation<'_>) -> Option<Task> {
        let (count, seen) = (space.point_count()?, archive.repeats.as_ref()?.len());
        let is_affordable = budget.limits.max_evals.is_some()
            && count <= MAX_POINTS as u64
            && count - seen <= budget.allowance();
        let sweep = Sweep::new(space).filter(|_| is_affordable || count == 1)?;
        let allotment = Allotment::new(budget, count as f64, 1.0);
        Some(self.task(sweep, space, Domain::new(space, Coordinates::Natural), allotment))
    }
}

/// Local solvers work in a cube, with each integer in the middle of its cell.
fn to_cube(space: &Space, domain: &mut Domain, found: &mut Candidate) {
    if domain.coordinates == Coordinates::Natural {
        let (mut point, mut natural) = (Matrix::empty(domain.dim), Matrix::empty(space.dim()));
        point.push(&found.point);
        domain.decode(space, point.rows(), &mut natural);
        *domain = Domain::new(space, Coordinates::Cube);
        domain.encode(space, &natural[0], &mut found.point);
    }
    domain.snap(&mut found.point);
}
