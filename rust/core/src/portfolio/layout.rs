//! How the workers are shared among lanes.

use super::fitting::Fitting;
use super::frugal::{FEW_GIVEN, Frugal};
use super::ipop::Ipop;
use super::policy::Policy;
use super::schedule::Role;
use super::situation::{Situation, parts};
use crate::options::Method;
use crate::problem::Goal;
use crate::solvers::local::LEAST_LENGTHS;
use crate::solvers::{AnySolver, Task};

/// Fewer workers are kept busy by the batches of one task.
const LEAST_WIDTH: usize = 6;
/// With so many evaluations a variable, two searches on half the workers each lose little to one on
/// all, and a slow point holds up only half. Beyond this width the surrogate gains more from it.
const AMPLE: f64 = 100.0;
const MOST_FOR_HALVES: usize = 16;
/// The rounds that a batch of the surrogate then spans, as long as that leaves it so many steps.
const SURROGATE_ROUNDS: usize = 3;
const LEAST_STEPS: f64 = 60.0;
/// A few start points get a lane of the surrogate each, of at least this width.
const LEAST_LANE: usize = 4;
/// With so many, long starts get two thirds of the workers, as they would of the time. With fewer,
/// CMA-ES gets half.
const LONG: f64 = 1500.0;
/// With so few rounds a variable, short starts seldom finish, and the surrogate takes their lanes.
const FEW_ROUNDS: f64 = 25.0;
const MAX_LANES: usize = 32;

/// Whether the search might run in several lanes.
pub fn may_split(policy: &Policy, situation: &Situation<'_>) -> bool {
    if Fitting::suits(situation) {
        return Fitting::lanes(situation).len() > 1;
    }
    let Situation { space, options, outputs, budget, width, .. } = *situation;
    // Lanes do not share their memory of repeats, which matters in a small space.
    let is_small =
        space.point_count().is_some_and(|count| (count as f64) < 100.0 * situation.left());
    width >= LEAST_WIDTH
        && (options.is_portfolio() && options.restarts())
        && (options.population.is_none() && budget.limits.max_iter.is_none())
        && !matches!(options.method, Method::Surrogate | Method::Cmaes)
        && outputs.goal == Goal::Scalar
        && !is_small
        && lanes(policy, situation).len() > 1
}

/// The width and the policy of each lane. One lane alone keeps the policy that it has.
pub fn lanes(policy: &Policy, situation: &Situation<'_>) -> Vec<(usize, Policy)> {
    if Fitting::suits(situation) {
        let lane = |width| (width, Policy::Fitting(Box::default()));
        return Fitting::lanes(situation).into_iter().map(lane).collect();
    }
    let (width, dim, left) =
        (situation.width, situation.space.free_dim(), situation.left_per_variable());
    if let Policy::Frugal(frugal) = policy {
        let is_ample = width <= MOST_FOR_HALVES && left >= AMPLE;
        let given = situation.archive.opening.iter().filter(|it| it.is_given()).count();
        let own =
            if given <= FEW_GIVEN && left >= AMPLE { given.min(width / LEAST_LANE) } else { 1 };
        let count = own.max(if is_ample { 2 } else { 1 });
        let lane = |(lane, part)| (part, Policy::Frugal(Box::new(frugal.in_lane(lane, count))));
        return parts(width, count).enumerate().map(lane).collect();
    }
    // A descent takes one round an iteration on a lane of this width.
    let descent = dim + LEAST_LENGTHS;
    let is_long = left >= LONG;
    if width < 2 * descent && !is_long {
        let count = if left >= AMPLE { 2 } else { 1 };
        return parts(width, count).map(|part| (part, policy.clone())).collect();
    }
    let short = if is_long { width / 3 } else { width / 2 };
    let count = (short / descent).clamp(1, MAX_LANES);
    let short = if is_long { short } else { short.max(descent) };
    let is_frugal = situation.options.method == Method::Auto
        && left <= FEW_ROUNDS * width as f64
        && Frugal::suits_lane(short, situation);
    let mut lanes: Vec<_> = if is_frugal {
        vec![(short, Policy::Frugal(Box::new(Frugal::while_it_suits())))]
    } else {
        parts(short, count).map(|part| (part, Policy::restarts(Role::Short, situation))).collect()
    };
    let global = if is_long {
        Policy::restarts(Role::Long, situation)
    } else {
        Policy::Ipop(Ipop::default())
    };
    lanes.push((width - short, global));
    lanes
}

/// The width at which a task proposes points in its lane. A batch that spans rounds lets quick
/// points pass a slow one.
pub fn task_width(task: &Task, situation: &Situation<'_>) -> usize {
    let lane = situation.width;
    if !matches!(task.solver, AnySolver::Surrogate(_)) || 2 * lane > MOST_FOR_HALVES {
        return lane;
    }
    let rounds = (situation.budget.nfev as f64 + situation.left()) / lane as f64;
    lane * ((rounds / LEAST_STEPS) as usize).clamp(1, SURROGATE_ROUNDS)
}
