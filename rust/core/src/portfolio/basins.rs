//! Sorts the ends of starts into distinct minima.
//!
//! A descent may stall in a valley, short of a minimum that is known. So the worse of the two is
//! tested by one step towards the better, which at a true minimum goes uphill (the hill-valley test
//! of Ursem 1999).

use super::situation::Situation;
use crate::archive::Finding;
use crate::solvers::Task;

/// The length of that step, as a share of the way.
const STEP: f64 = 0.05;
/// Only so many of the best minima are worth an evaluation.
const TESTED: usize = 10;

/// Lists a finding, or returns the test that must come first.
pub fn sort(finding: &Finding, situation: &mut Situation<'_>) -> Option<Task> {
    if !finding.is_minimum {
        return None;
    }
    let (x, cost) = (&finding.candidate.point, finding.candidate.values[0]);
    let (region, minima) = (situation.region(), &mut situation.archive.minima);
    let nearest = minima.nearest(x, &region);
    if let Some((index, false)) = nearest.filter(|_| minima.rank(cost) < TESTED) {
        let other = &minima.list[index];
        let (from, to) =
            if cost < other.cost { (&other.x[..], &x[..]) } else { (&x[..], &other.x[..]) };
        let variables = from.iter().zip(to).zip(&situation.space.variables);
        let step: Vec<f64> = variables
            .map(
                |((a, b), it)| {
                    if it.integer { (a + STEP * (b - a)).round() } else { a + STEP * (b - a) }
                },
            )
            .collect();
        if step != from {
            let mut task = situation.evaluate([&step[..]]);
            task.is_errand = true;
            return Some(task);
        }
    }
    minima.add(x, cost, nearest.filter(|it| it.1).map(|it| it.0));
    None
}

/// Lists a finding, given the row of its test. Returns `false` if it has only shown a known minimum
/// to be none, and must be sorted again.
pub fn conclude(finding: &Finding, test: &[f64], situation: &mut Situation<'_>) -> bool {
    let (x, cost) = (&finding.candidate.point, finding.candidate.values[0]);
    let (region, minima) = (situation.region(), &mut situation.archive.minima);
    let Some((index, _)) = minima.nearest(x, &region) else { return true };
    let (other, there) = (minima.list[index].cost, situation.outputs.score(test).feasible_cost());
    if there > cost.max(other) + finding.tolerance {
        minima.add(x, cost, None);
    } else if (cost - other).abs() <= finding.tolerance {
        minima.add(x, cost, Some(index));
    } else if cost < other {
        minima.list.remove(index);
        return false;
    }
    true
}
