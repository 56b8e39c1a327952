//! From the best place of the model to a new point whose integers are whole.

use super::acquisition::{Acquisition, Forecast};
use super::frame::Frame;
use crate::numeric::matrix::{Matrix, norm};
use crate::numeric::random::{Random, indices};

/// Random steps of the integers after which a point that is not new is given as it is.
const LONGEST_WALK: usize = 20;

pub struct Rounding<'a> {
    pub frame: &'a Frame<'a>,
    pub radius: f64,
    /// The points that have been evaluated or are about to be.
    pub taken: [&'a Matrix; 3],
}

impl Rounding<'_> {
    /// Rounds the integers, and then fits the real variables to them. If that gives integers that
    /// have been tried, and they `must_move`, one of them takes the most promising step.
    pub fn round(
        &self,
        acquisition: &mut Acquisition<'_>,
        z: &[f64],
        must_move: bool,
        random: &mut Random,
    ) -> (Vec<f64>, Forecast) {
        let (frame, domain) = (self.frame, self.frame.domain);
        let (mut point, reals) = (frame.point(z), domain.reals());
        domain.snap(&mut point);
        if (must_move || reals.is_empty()) && !self.is_new(&point) {
            let moves = (0..2 * domain.integers.len()).map(|k| self.moved(&point, k));
            let moves = moves.filter(|point| self.is_new(point));
            let merit =
                |point: &[f64]| acquisition.merit(&acquisition.forecast(frame.place(point)));
            let best = moves.map(|point| (merit(&point), point)).min_by(|a, b| a.0.total_cmp(&b.0));
            point = best.map_or(point, |(_, best)| best);
        }
        if reals.is_empty() {
            for _ in 0..LONGEST_WALK {
                if self.is_new(&point) {
                    break;
                }
                point = self.moved(&point, indices(random.word(), 2 * domain.dim, 1).0);
            }
            let forecast = acquisition.forecast(frame.place(&point));
            return (point, forecast);
        }
        let z = frame.place(&point);
        // The ball must hold the start, with some room to move.
        let radius = self.radius.max(1.1 * norm(&z));
        let mut planes = frame.walls(reals.iter().copied(), radius);
        planes.extend(frame.pins(domain.integers.iter().map(|integer| integer.axis), &z));
        let best = acquisition.descend(acquisition.forecast(z), radius, planes);
        let fitted = frame.point(&best.probe.z);
        reals.into_iter().for_each(|axis| point[axis] = fitted[axis]);
        (point, best)
    }

    /// The point with integer `k / 2` one step up or down, unless that leaves the box.
    fn moved(&self, point: &[f64], k: usize) -> Vec<f64> {
        let (domain, mut point) = (self.frame.domain, point.to_vec());
        let integer = domain.integers[k / 2];
        let step = if k.is_multiple_of(2) { integer.cell } else { -integer.cell };
        point[integer.axis] = domain.cell_centre(integer, point[integer.axis] + step);
        point
    }

    fn is_new(&self, point: &[f64]) -> bool {
        let integers = &self.frame.domain.integers;
        let differs = |old: &[f64]| {
            integers.iter().any(|i| (old[i.axis] - point[i.axis]).abs() > i.cell / 2.0)
        };
        self.taken.iter().all(|points| points.rows().iter().all(differs))
    }
}
