//! How the workers are shared among lanes.

use super::fitting::Fitting;
use super::frugal::Frugal;
use super::ipop::Ipop;
use super::policy::Policy;
use super::schedule::Role;
use super::situation::Situation;
use crate::knob;
use crate::options::Method;
use crate::problem::Goal;

/// Whether the search might run in several lanes.
pub fn may_split(situation: &Situation<'_>) -> bool {
    if Fitting::suits(situation) {
        return Fitting::lanes(situation).len() > 1;
    }
    let Situation { space, options, outputs, budget, width, .. } = *situation;
    // Lanes do not share their memory of repeats, which matters in a small space.
    let is_small =
        space.point_count().is_some_and(|count| (count as f64) < 100.0 * situation.left());
    width >= 4
        && (options.is_adaptive() && options.refines() && options.restarts())
        && (options.population.is_none() && budget.limits.max_iter.is_none())
        && options.method != Method::Surrogate
        && outputs.goal == Goal::Scalar
        && !is_small
}

/// The width and the policy of each lane. One lane alone keeps the policy that it has.
pub fn lanes(situation: &Situation<'_>) -> Vec<(usize, Policy)> {
    if Fitting::suits(situation) {
        let lane = |width| (width, Policy::Fitting(Box::default()));
        return Fitting::lanes(situation).into_iter().map(lane).collect();
    }
    let mut lanes = Vec::new();
    let mut add = |name: &str, policy: &dyn Fn() -> Policy| {
        for _ in 0..knob(&format!("N{name}"), 1.0) as usize {
            lanes.extend(Some((knob(name, 0.0) as usize, policy())).filter(|it| it.0 > 0));
        }
    };
    add("WF", &|| Policy::Frugal(Box::<Frugal>::default()));
    add("WA", &|| Policy::restarts(Role::All, situation));
    add("WS", &|| Policy::restarts(Role::Short, situation));
    add("WL", &|| Policy::restarts(Role::Long, situation));
    add("WC", &|| Policy::Ipop(Ipop::default()));
    lanes
}
