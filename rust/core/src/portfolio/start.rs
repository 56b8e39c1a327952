//! One start: a swarm from uniform points, perhaps CMA-ES, and then a local search.

use serde::{Deserialize, Serialize};

use super::refinement::Refinement;
use super::schedule::{Kind, Plan, Reach};
use super::situation::Situation;
use crate::archive::{Finding, Opening};
use crate::numeric::matrix::Matrix;
use crate::problem::{Coordinates, Domain};
use crate::solvers::cmaes::{Cmaes, default_size};
use crate::solvers::members::first_size;
use crate::solvers::points::Points;
use crate::solvers::swarm::{Swarm, population_size};
use crate::solvers::{AnySolver, Solver, Task};

/// The share of its allotment after which a swarm hands over to CMA-ES, the first sigma as a share
/// of the swarm's spread, and how much larger the population is than a swarm's. Tuned on BBOB.
const HANDOVER: f64 = 0.15;
const HANDOVER_SIGMA: f64 = 0.4;
const HANDOVER_SIZE: f64 = 1.5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub plan: Plan,
    /// The count of evaluations at which it began, less any time for which it was set aside.
    pub began_at: u64,
    cost_to_beat: f64,
    /// It is there as soon as a solver has found a point.
    pub refinement: Option<Refinement>,
    is_refining: bool,
}

impl Start {
    fn new(plan: Plan, situation: &Situation<'_>) -> Self {
        let (began_at, cost_to_beat) = (situation.budget.nfev, situation.cost_to_beat());
        Self { plan, began_at, cost_to_beat, refinement: None, is_refining: false }
    }

    /// `given` are points of the user's, which take the place of the first members.
    pub fn with_swarm(plan: Plan, given: Matrix, situation: &mut Situation<'_>) -> (Self, Task) {
        let Situation { space, options, width, .. } = *situation;
        let window = match plan.reach {
            Reach::Near if given.len() <= 1 && options.is_adaptive() => situation.region(),
            Reach::Near => situation.scales(None).bounded(space, 1.0),
            Reach::Far(factor) => situation.scales(None).bounded(space, factor),
        };
        let domain = Domain::new(&window, plan.coordinates);
        if plan.is_blind {
            let mut point = Matrix::zeros(1, domain.dim);
            domain.sample(&mut situation.streams.next(), &mut point[0]);
            return (
                Self::new(plan, situation),
                situation.task(Points::new(point), domain, plan.allotment),
            );
        }
        let mut starts = Matrix::zeros(given.len(), domain.dim);
        (0..given.len()).for_each(|row| domain.encode(space, &given[row], &mut starts[row]));
        let mut size = population_size(options, domain.dim, plan.allotment.span);
        size = situation.budget.usable(size, domain.dim).max(given.len());
        if options.population.is_none() {
            size = size.next_multiple_of(width);
        }
        let mut random = situation.streams.next();
        let mut swarm = Swarm::new(options, &domain, size, starts.rows(), &mut random);
        swarm.resolution = plan.resolution;
        if plan.kind == Kind::HandedOver {
            swarm = swarm.until(HANDOVER);
        }
        let mut task = Task::new(swarm, space, domain, random, plan.allotment);
        task.exact = given;
        (Self::new(plan, situation), task)
    }

    /// A start that is only the local search of a point that has been evaluated.
    pub fn at(opening: Opening, cost_to_beat: f64, situation: &Situation<'_>) -> Self {
        let coordinates = opening.drawn_in.unwrap_or(Coordinates::Cube);
        let plan = Plan {
            kind: Kind::Short,
            coordinates,
            reach: Reach::Near,
            is_blind: false,
            resolution: 0.0,
            allotment: situation.rest(),
        };
        let is_given = opening.is_given();
        let mut refinement =
            Refinement::new(opening.candidate, coordinates, cost_to_beat, situation);
        if is_given {
            refinement = refinement.cautious();
        }
        Self { refinement: Some(refinement), is_refining: true, ..Self::new(plan, situation) }
    }

    /// The task that follows `finished`, or `None` when the start has ended.
    pub fn next(&mut self, finished: Option<Task>, situation: &mut Situation<'_>) -> Option<Task> {
        match finished {
            Some(task) if self.is_refining => self.refinement.as_mut()?.note(&task, situation),
            Some(task) => {
                if let Some(found) = task.best(situation.space) {
                    let (coordinates, cost_to_beat) = (self.plan.coordinates, self.cost_to_beat);
                    self.refinement =
                        Some(Refinement::new(found, coordinates, cost_to_beat, situation));
                    let is_patient = self.plan.is_blind && situation.budget.limits.is_open;
                    self.refinement.iter_mut().for_each(|it| it.is_patient = is_patient);
                }
                if let Some(cmaes) = self.hand_over(task, situation) {
                    return Some(cmaes);
                }
                self.is_refining = true;
            }
            None => {}
        }
        self.refinement.as_mut().filter(|_| situation.options.refines())?.next(situation)
    }

    fn hand_over(&self, task: Task, situation: &mut Situation<'_>) -> Option<Task> {
        let Task { solver: AnySolver::Swarm(swarm), domain, allotment, .. } = task else {
            return None;
        };
        let progress = allotment.progress(situation.budget);
        let best = swarm.best().filter(|_| self.plan.kind == Kind::HandedOver && progress < 1.0)?;
        let (left, last) = (allotment.span * (1.0 - progress), default_size(domain.dim));
        let sizes = match situation.options.population {
            Some(size) => (size as usize, size as usize),
            None => (first_size(domain.dim, HANDOVER_SIZE * left).max(last), last),
        };
        let sigma = (HANDOVER_SIGMA * swarm.spread(&domain)).max(1e-9);
        let mut cmaes =
            Cmaes::new(&domain, &best.point, sigma, sizes).after(best, swarm.lagrangian);
        cmaes.resolution = self.plan.resolution;
        Some(situation.task(cmaes, domain, allotment))
    }

    pub fn finding(&self, situation: &Situation<'_>) -> Option<Finding> {
        Some(self.refinement.as_ref()?.finding(situation))
    }
}
