//! Keeps a batch full when its points fail a guard: another point takes the place of each.
//!
//! The task is still told of its own point. A stand-in depends only on the point that it replaces
//! and on earlier batches, so the order in which values arrive changes nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::{Random, indices};
use crate::problem::{Problem, Space};
use crate::solvers::{AnySolver, Task};

/// The tries for one place. So many of the first also look on the other side of a point that
/// passed. The rest keep between two such points, and the last repeats one.
const MAX_TRIES: u32 = 24;
const REFLECTIONS: u32 = 12;
/// Until a point has passed, only the first batch has stand-ins. Most are drawn blindly, and the
/// rest ever nearer to its first point.
const FIRST_TRIES: u32 = 300;
const BLIND_TRIES: u32 = 200;
/// Each try keeps this much closer to a point that passed.
const SHRINKING: f64 = 0.8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StandIns {
    /// For each place that has a stand-in: the tries so far, and the row of the task's own point.
    replaced: BTreeMap<usize, (u32, Vec<f64>)>,
    /// The points of the last batch that had any pass.
    passed: Option<Matrix>,
    has_closed: bool,
}

impl StandIns {
    /// Overwrites a point whose `row` shows that it failed a guard, unless there is no hope.
    pub fn replace(
        &mut self,
        (place, point, row): (usize, &mut [f64], &[f64]),
        task: &Task,
        space: &Space,
    ) -> bool {
        let tries = self.replaced.get(&place).map_or(0, |it| it.0) + 1;
        let blind_tries = if self.has_closed { 0 } else { FIRST_TRIES };
        if tries > if self.passed.is_some() { MAX_TRIES } else { blind_tries } {
            return false;
        }
        self.replaced.entry(place).or_insert_with(|| (0, row.to_vec())).0 = tries;
        let seed = xxh3_64(bytemuck::cast_slice(&point[..space.dim()])) ^ u64::from(tries);
        let random = &mut Random::new(seed);
        match &self.passed {
            Some(passed) => approach(point, passed.rows(), place, tries, random),
            None => {
                draw(point, task.points(), space, random);
                // The first point is the user's guess, if there is one, and that mostly passes.
                let reach = (BLIND_TRIES..tries).fold(1.0, |reach, _| SHRINKING * reach);
                let guess = task.points().row(0);
                point
                    .iter_mut()
                    .zip(guess)
                    .for_each(|(x, guess)| *x += (1.0 - reach) * (guess - *x));
            }
        }
        for (x, variable) in point.iter_mut().zip(&space.variables) {
            *x = if variable.integer { x.round() + 0.0 } else { *x };
            *x = x.clamp(variable.lower, variable.upper);
        }
        true
    }

    /// Puts the task's own rows back among the normalised `values` of these points. A surrogate
    /// also learns from the stand-ins.
    pub fn close(
        &mut self,
        points: Rows<'_>,
        values: &mut [f64],
        task: &mut Task,
        problem: &Problem,
    ) {
        let (Problem { space, outputs }, width) = (problem, problem.outputs.width());
        let rows = points.iter().zip(outputs.rows(values));
        let passing = rows.filter(|it| !outputs.is_screened(it.1));
        let passed = Matrix::from_rows(space.dim(), passing.map(|it| it.0));
        self.passed = Some(passed).filter(|it| it.len() > 0).or(self.passed.take());
        self.has_closed = true;
        for (place, (_, mut own)) in std::mem::take(&mut self.replaced) {
            let row = &mut values[place * width..][..width];
            if let AnySolver::Surrogate(run) = &mut task.solver {
                let mut point = task.domain.lower.clone();
                task.domain.encode(space, points.row(place), &mut point);
                run.overhear(outputs, &point, row);
            }
            // Constraints may have come to light since.
            own.resize(width, f64::NAN);
            outputs.normalise(&mut own);
            row.copy_from_slice(&own);
        }
    }
}

/// Moves a point near those that have passed.
fn approach(point: &mut [f64], passed: Rows<'_>, place: usize, tries: u32, random: &mut Random) {
    let (anchor, other) = (place % passed.len(), indices(random.word(), passed.len(), 1).0);
    let reach = (1..tries).fold(f64::from(tries < MAX_TRIES), |reach, _| SHRINKING * reach);
    let along = reach * random.uniform();
    for ((x, anchor), other) in point.iter_mut().zip(passed.row(anchor)).zip(passed.row(other)) {
        let back = if tries <= REFLECTIONS { random.uniform() } else { 0.0 };
        *x = anchor + along * (other - anchor) - back * (*x - anchor);
    }
}

/// Draws each variable from its range, or if that is very wide, between its values in two points.
fn draw(point: &mut [f64], points: Rows<'_>, space: &Space, random: &mut Random) {
    for (j, (x, variable)) in point.iter_mut().zip(&space.variables).enumerate() {
        let (a, b) = indices(random.word(), points.len(), points.len());
        let (from, to) = match variable.is_very_wide() {
            true => (points.row(a)[j], points.row(b)[j]),
            false => variable.range(),
        };
        *x = from + random.uniform() * (to - from);
    }
}
