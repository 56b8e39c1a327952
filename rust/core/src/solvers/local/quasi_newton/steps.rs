//! The second half of an iteration: trying steps, landing on one, and deciding whether to go on.

use super::{GAIN_OVER_NOISE, MAX_FAILURES, Phase, QuasiNewton, WINDOW};
use crate::numeric::matrix::{norm, rows, scale};
use crate::numeric::simd::{Lanes, for_lanes, vectorised};
use crate::problem::Domain;
use crate::solvers::Context;
use crate::solvers::local::bfgs::Metric;
use crate::solvers::local::differences::{Centre, Differences, FIRST_LENGTH};
use crate::solvers::local::line_search::{LEAST_LENGTHS, Landing, LineSearch};

/// It gives up on a basin when its gains are under this share of its lag behind the best, or sooner
/// if some integers are held, since a refinement then makes several descents. Tuned on BBOB.
const PACE: f64 = 0.01;
const PACE_WITH_INTEGERS: f64 = 0.1;
/// It has arrived at the best cost within this share of that, or of its own gain.
const ARRIVED: f64 = 1e-12;
/// A step whose gradient has been probed is taken if it gains this share of the best one's gain.
const GOOD_ENOUGH: f64 = 0.3;

impl QuasiNewton {
    /// Adds the points at these lengths along the path to the batch.
    pub(super) fn push_steps(&mut self, lengths: impl ExactSizeIterator<Item = f64>) {
        let (points, path) = (self.batch.grow(lengths.len()), [&self.u, &self.line, &self.bend]);
        vectorised!(simd => for (point, length) in points.chunks_exact_mut(self.u.len()).zip(lengths) {
            for_lanes!(simd, point.len(), |at| at.store(point, along([at.load(path[0]), at.load(path[1]), at.load(path[2])], length)));
        });
    }

    /// Fills a batch with steps and, if it is wide enough, with the probes round the first of them.
    pub(super) fn push_search(&mut self, search: &LineSearch, Context { width, .. }: &Context<'_>) {
        let looks_ahead = *width >= LEAST_LENGTHS && search.is_first() && self.metric.is_dense();
        let ahead = looks_ahead.then(|| self.differences_ahead(*width));
        let mut count = search.count(*width);
        self.probed_steps = 0;
        if let Some(ahead) = &ahead {
            let each = ahead.batch_len(0, &self.metric);
            let total = (each + LEAST_LENGTHS - 1).next_multiple_of(*width);
            self.probed_steps = ((total - (LEAST_LENGTHS - 1)) / each).min(LEAST_LENGTHS);
            count = total - self.probed_steps * each;
        }
        self.push_steps((0..count).map(|place| search.length(place)));
        let Some(ahead) = ahead else { return };
        for place in 0..self.probed_steps {
            let u = &self.batch[place].to_vec();
            let Self { values, multipliers, metric, .. } = self;
            ahead.push(0, Centre { u, values, multipliers, metric }, &mut self.batch);
        }
    }

    /// The differences as they will be after a whole step, and central only if that adds no round.
    fn differences_ahead(&self, width: usize) -> Differences {
        let mut ahead = self.differences.clone();
        ahead.count += 1;
        let rounds = |len: usize| (len + LEAST_LENGTHS - 1).div_ceil(width);
        if ahead.sides() == 2 && rounds(2 * ahead.axes.len()) > rounds(ahead.axes.len()) {
            ahead.count += 1;
        }
        ahead.follow(norm(&self.z), self.values[0]);
        ahead
    }

    pub(super) fn search(&mut self, mut search: LineSearch, context: &Context<'_>, values: &[f64]) {
        let (width, domain) = (self.values.len(), context.domain);
        let ahead = (self.probed_steps > 0).then(|| self.differences_ahead(context.width));
        let each = ahead.as_ref().map_or(0, |ahead| ahead.batch_len(0, &self.metric) * width);
        let (steps, probes) = values.split_at(values.len() - self.probed_steps * each);
        let is_wall = |row: &[f64]| row[0] == steps[0] && row[0] > self.values[0];
        if steps.len() > width && rows(steps, width).all(is_wall) {
            self.blocked_at = Some(self.differences.count);
        }
        let trials = || rows(steps, width).map(|row| (self.merit(row), row));
        let lengths: Vec<f64> = (0..self.probed_steps).map(|at| search.length(at)).collect();
        let (is_over, here) = (search.tell(trials()), self.merit(&self.values));
        let probed = trials().take(self.probed_steps).enumerate();
        let probed = probed.min_by(|a, b| a.1.0.total_cmp(&b.1.0)).filter(|(_, (merit, _))| {
            search
                .landing
                .as_ref()
                .is_some_and(|it| here - merit >= GOOD_ENOUGH * (here - it.merit))
        });
        match probed.zip(ahead).filter(|_| is_over) {
            Some(((place, (merit, row)), ahead)) => {
                self.land(
                    domain,
                    Some(Landing { length: lengths[place], merit, values: row.into() }),
                );
                if !matches!(self.phase, Phase::Done) {
                    self.differences = ahead;
                    self.read_probes(0, &probes[place * each..][..each]);
                }
            }
            None if is_over => self.land(domain, search.landing),
            None => self.phase = Phase::Searching(search),
        }
    }

    fn land(&mut self, domain: &Domain, landing: Option<Landing>) {
        self.gains.rotate_left(1);
        if let Some(Landing { length, merit, values }) = landing {
            self.gains[WINDOW - 1] = self.merit(&self.values) - merit;
            let path = self.u.iter_mut().zip(&self.line).zip(&self.bend);
            path.for_each(|((u, &line), &bend)| *u = along([*u, line, bend], length));
            self.values.copy_from_slice(&values);
            (self.failures, self.has_stepped) = (0, true);
            scale(&mut self.step, length);
            self.differences.follow(length * norm(&self.z), self.values[0]);
            self.old_gradients.used_mut().copy_from_slice(self.differences.gradients.flat());
        } else if self.differences.sides() == 1 {
            // The differences may be to blame, so this one does not count.
            self.gains.rotate_right(1);
            self.differences.is_central = true;
        } else {
            self.fail(domain);
        }
        self.differences.count += 1;
        let holds_integers = self.differences.axes.len() < domain.dim;
        let pace = if holds_integers { PACE_WITH_INTEGERS } else { PACE };
        let lag = self.values[0] - self.cost_to_beat;
        let worthwhile = self
            .differences
            .resolution(self.values[0], GAIN_OVER_NOISE)
            .max(if self.is_patient { 0.0 } else { pace * lag });
        let stalled = self.failures == MAX_FAILURES || self.gains.iter().sum::<f64>() <= worthwhile;
        self.phase = if stalled || self.has_arrived() { Phase::Done } else { Phase::Probing(0) };
    }

    /// Whether it has come to the level of the best minimum, whose last digits are known already.
    pub(super) fn has_arrived(&self) -> bool {
        let (f, gain) = (self.values[0], (self.first_cost - self.values[0]).min(self.unit));
        let tolerance = ARRIVED * f.abs().max(gain);
        (0.0..=tolerance).contains(&(f - self.cost_to_beat))
            && self.merit(&self.values) <= f + tolerance
    }

    fn fail(&mut self, domain: &Domain) {
        self.gains[WINDOW - 1] = 0.0;
        self.failures += 1;
        self.differences.is_central = true;
        self.differences.length /= 10.0;
        self.differences.clear_noise();
        let is_pressed = self.prices.iter().any(|&price| price > 0.0);
        if self.failures == 1 && is_pressed {
            self.metric = Metric::identity(domain.dim);
            (self.differences.length, self.is_sized) = (FIRST_LENGTH, false);
            self.prices.fill(0.0);
        }
    }
}

/// The point this far along a path.
#[inline(always)]
fn along<V: Lanes>([start, line, bend]: [V; 3], length: f64) -> V {
    start + line * length + bend * (length * length)
}
