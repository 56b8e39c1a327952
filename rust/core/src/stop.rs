//! Why a search ended, and how to tell the user.

use serde::{Deserialize, Serialize};

use crate::archive::Best;
use crate::budget::Budget;
use crate::problem::{Score, Space};

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub enum Stop {
    Unbounded,
    Target,
    MaxEvals,
    MaxIter,
    MaxTime,
    Patience,
    Callback,
    Converged,
    NoNewPoints,
    AllPoints,
    Agreed,
    OnlyFailures,
    Screened,
}

/// With no stopping rule, a search that has no finite value ends after this share of its budget.
const SHARE_FOR_FAILURES: f64 = 0.1;
/// The cap on points that fail a guard: so many, and so many more for each that passes.
const MAX_SCREENED: (u64, u64) = (100_000, 200);

fn meets_target(best: &Best, budget: &Budget, margin: f64) -> Option<bool> {
    let target = budget.limits.target?;
    Some(best.score.is_feasible() && best.score.cost + margin <= best.sign * target)
}

#[cold]
fn is_hopeless(best: &Best, budget: &Budget) -> bool {
    best.score == Score::WORST && budget.share() >= SHARE_FOR_FAILURES
}

impl Stop {
    /// The stopping rule that holds between two batches, if any.
    #[inline(always)]
    pub(crate) fn by_rule(best: &Best, budget: &Budget) -> Option<Self> {
        let limits = &budget.limits;
        if best.score.cost == f64::NEG_INFINITY {
            Some(Self::Unbounded)
        } else if meets_target(best, budget, best.margin) == Some(true) {
            Some(Self::Target)
        } else if budget.allowance() == 0 {
            Some(Self::MaxEvals)
        } else if limits.max_iter.is_some_and(|most| budget.nit >= most) {
            Some(Self::MaxIter)
        } else if limits.max_time.is_some_and(|most| budget.seconds >= most) {
            Some(Self::MaxTime)
        } else if limits.patience.is_some_and(|most| budget.nfev - best.found_at >= most) {
            Some(Self::Patience)
        } else if budget.screened > MAX_SCREENED.0 + MAX_SCREENED.1 * budget.nfev {
            Some(Self::Screened)
        } else if best.found_at == 0 && limits.is_open && is_hopeless(best, budget) {
            Some(Self::OnlyFailures)
        } else {
            None
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Unbounded => "the objective is unbounded: it returned an infinite best value",
            Self::Target => "reached the target",
            Self::MaxEvals => "reached max_evals",
            Self::MaxIter => "reached max_iter",
            Self::MaxTime => "reached max_time",
            Self::Patience => "ran out of patience: no gain in that many evaluations",
            Self::Callback => "stopped by the callback",
            Self::Converged => {
                "the run has ended; restarts=True would spend the rest of the budget"
            }
            Self::NoNewPoints => "no new points were found",
            Self::AllPoints => "evaluated every point in the box",
            Self::Agreed => "the restarts agree on the best value; give max_evals to search longer",
            Self::OnlyFailures => "gave up early; give max_evals to search longer",
            Self::Screened => "too many points broke a constraint with keep_feasible=True",
        }
    }
}

/// Whether the search has succeeded, and a message that says why or why not.
pub(crate) fn verdict(
    stop: Option<Stop>,
    best: &Best,
    budget: &Budget,
    space: &Space,
) -> (bool, String) {
    let reason = stop.map_or("the search has not ended", Stop::describe);
    let failure = if best.score.cost == f64::NEG_INFINITY {
        ""
    } else if best.x[0].is_nan() {
        "; no point was evaluated"
    } else if best.score == Score::WORST {
        "; no finite value was found: every point gave NaN or infinity. Check the functions and the bounds"
    } else if !best.score.is_feasible() {
        "; no feasible point was found, and maxcv is the least violation of the constraints"
    } else if space.is_at_infinity(&best.x) {
        "; a variable with no bound ran off to the limit of floats, so the objective may be unbounded"
    } else if meets_target(best, budget, if best.margin.is_finite() { best.margin } else { 0.0 })
        == Some(false)
    {
        "; the target was not met"
    } else {
        return (true, reason.to_owned());
    };
    (false, format!("{reason}{failure}"))
}
