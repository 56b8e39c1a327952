//! Notices that equal points give unequal values, and then keeps the best point honest.
//!
//! The best point is evaluated again now and then. If its value changes, single draws no longer
//! count: a solver's best point takes the lead only after a review by fresh evaluations, and the
//! search closes with more of them.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::archive::Noise;
use crate::numeric::simd::Lanes;
use crate::problem::{Candidate, Outputs, Score, Space};
use crate::solvers::points::Points;
use crate::solvers::{Solver, Task};

/// The first check follows so many evaluations. Later ones are this factor apart, and the second
/// waits for so many a variable.
const FIRST_CHECK: u64 = 4;
const CHECK_FACTOR: u64 = 3;
const SECOND_CHECK: u64 = 10;
/// Two counts may be equal by chance, so a whole number is repeated more often.
const CHECKS_OF_A_COUNT: u64 = 2;
/// After so many evaluations a point has left `functools.lru_cache`, at its default size.
const OUT_OF_CACHE: u64 = 140;
/// Values that differ by less than this share of their size differ only in their last bits: of a
/// double, and of a single-precision number.
const LAST_BITS: (f64, f64) = (1e-11, 1e-6);
/// Near zero the size is taken to be this share of the first value, since terms may have cancelled.
const CANCELLATION: f64 = 1e-3;
/// The fresh evaluations of a review, and of the close, each for so many of the budget.
const REVIEW: Repeats = Repeats { least: 3, most: 5, per: 100 };
const CLOSE: Repeats = Repeats { least: 3, most: 30, per: 50 };
/// Reviews of a running task are at least this many evaluations apart, and this share of all so far.
const REVIEW_PERIOD: (u64, f64) = (50, 0.3);
/// Noise is slight if it has fallen to this share of what it was, which was this share of the gain
/// since then.
const SLIGHT: (f64, f64) = (0.1, 0.02);
/// A target is met when the estimate clears it by this many standard errors.
const TARGET_ERRORS: f64 = 3.0;

struct Repeats {
    least: u64,
    most: u64,
    per: u64,
}

impl Repeats {
    fn count(&self, situation: &Situation<'_>) -> u64 {
        let budget = situation.budget.nfev.saturating_add(situation.left() as u64);
        (budget / self.per).clamp(self.least, self.most).next_multiple_of(situation.width as u64)
    }
}

/// What fresh evaluations of one point showed.
#[derive(Clone, Serialize, Deserialize)]
struct Estimate {
    /// With the mean of each value.
    candidate: Candidate,
    count: usize,
    /// The mean cost without the outliers.
    location: f64,
    noise: Noise,
    /// Whether the point is an average, which is better than it can be shown to be.
    is_average: bool,
}

impl Estimate {
    /// `None` if every evaluation failed.
    fn new(known: &Candidate, rows: &[&[f64]], is_average: bool) -> Option<Self> {
        let rows: Vec<&[f64]> = rows.iter().copied().filter(|row| row[0].is_finite()).collect();
        let (first, count) = (*rows.first()?, rows.len());
        // Measured from the first, so that equal values keep their bits.
        let mean = |j: usize| {
            let deviations = rows.iter().map(|row| row[j] - first[j]).filter(|it| it.is_finite());
            first[j] + deviations.sum::<f64>() / count as f64
        };
        let values: Vec<f64> = (0..first.len()).map(mean).collect();
        let point = known.point.clone();
        let mut costs: Vec<f64> = rows.iter().map(|row| row[0]).collect();
        costs.sort_unstable_by(f64::total_cmp);
        let squares = costs.iter().map(|cost| (cost - values[0]).squared()).sum::<f64>();
        let middle = &costs[count / 4..count - count / 4];
        let noise = Noise {
            deviation: (squares / (count - 1).max(1) as f64).sqrt(),
            // The middle half of a few normal draws spans about one standard deviation.
            robust: middle[middle.len() - 1] - middle[0],
            is_slight: false,
        };
        let location = middle.iter().sum::<f64>() / middle.len() as f64;
        Some(Self { candidate: Candidate { point, values }, count, location, noise, is_average })
    }

    fn score(&self, outputs: &Outputs, handicap: f64) -> Score {
        Score { cost: self.location + handicap, ..outputs.score(&self.candidate.values) }
    }
}

/// Why a point is being evaluated again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Purpose {
    Check,
    Review { is_average: bool },
    Close,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    /// The point whose repeats are under way, with the values that it is known to have.
    errand: Option<(Purpose, Candidate)>,
    /// The size of the value at the first check.
    first_size: Option<f64>,
    /// The point of the first check, until it has been checked again.
    oldest: Option<Candidate>,
    /// The count of evaluations at which the next check or review is due.
    due: u64,
    leader: Option<Estimate>,
    /// The cost and scatter of the first leader.
    first: Option<(f64, f64)>,
    /// The point to review next, and whether it is an average.
    contender: Option<(Candidate, bool)>,
    /// Whether repeats in a row came from a cache of the user's, so that they must be kept apart.
    is_cached: bool,
    /// How many points have been moved by their last bits for that, each further than the last.
    nudges: u64,
    closed_at: Option<u64>,
}

impl Watch {
    /// `None` if no point is ever to be repeated.
    pub fn new(situation: &mut Situation<'_>) -> Option<Self> {
        let Situation { options, space, archive, .. } = situation;
        if !options.noisy.unwrap_or(options.is_adaptive()) || space.free_dim() == 0 {
            return None;
        }
        archive.best.margin = f64::INFINITY;
        if options.noisy == Some(true) {
            archive.noise = Some(Noise { deviation: 0.0, robust: 0.0, is_slight: false });
        }
        let due = space.point_count().map_or(FIRST_CHECK, |count| count.min(FIRST_CHECK));
        Some(Self { due: situation.budget.nfev + due, ..Self::default() })
    }

    /// The same watch, for a budget whose count of evaluations is another.
    pub fn moved_to(&self, nfev: u64, situation: &Situation<'_>) -> Self {
        Self { due: nfev + SECOND_CHECK * situation.space.free_dim() as u64, ..self.clone() }
    }

    pub fn due(&self) -> u64 {
        self.due
    }

    /// The evaluations to keep back for the close.
    pub fn reserve(situation: &Situation<'_>) -> u64 {
        REVIEW.count(situation) + CLOSE.count(situation)
    }

    pub fn must_close(&self, nfev: u64) -> bool {
        self.closed_at != Some(nfev)
    }

    /// Looks at a policy's task that has paused or ended.
    pub fn observe(&mut self, task: &Task, situation: &Situation<'_>) {
        if situation.archive.noise.is_some() {
            self.contender = task.best(situation.space).map(|best| (best, task.is_averaging()));
        } else if task.is_done && self.first_size.is_none() {
            self.due = 0;
        }
    }

    /// The repeats that are due now, if any.
    pub fn errand(&mut self, is_closing: bool, situation: &mut Situation<'_>) -> Option<Task> {
        let (outputs, nfev) = (situation.outputs, situation.budget.nfev);
        let is_noisy = situation.archive.noise.is_some();
        let is_due = nfev >= self.due;
        if is_due {
            self.due = match is_noisy {
                true => nfev + REVIEW_PERIOD.0.max((REVIEW_PERIOD.1 * nfev as f64) as u64),
                false => {
                    (CHECK_FACTOR * nfev).max(SECOND_CHECK * situation.space.free_dim() as u64)
                }
            };
        }
        let best =
            || situation.archive.best.candidate(outputs).filter(|it| it.values[0].is_finite());
        let (purpose, candidate, count) = if !is_noisy {
            let best = is_due.then(best)?;
            if best.is_none() {
                self.due = nfev + 1;
            }
            // A cache of the user's holds recent points, so one check goes back to the first.
            let old = self.oldest.take_if(|_| nfev > OUT_OF_CACHE);
            let point = old.or(best)?;
            let count = if point.values[0].fract() == 0.0 && nfev > FIRST_CHECK {
                CHECKS_OF_A_COUNT
            } else {
                1
            };
            (Purpose::Check, point, count)
        } else if self.leader.is_none() && !is_closing {
            let best = best().filter(|_| is_due || self.contender.is_some())?;
            self.contender = None;
            (Purpose::Review { is_average: false }, best, REVIEW.count(situation))
        } else if let Some((contender, is_average)) = self.take_contender(outputs) {
            (Purpose::Review { is_average }, contender, REVIEW.count(situation))
        } else if is_closing && self.must_close(nfev) {
            self.closed_at = Some(nfev);
            // What is kept back and not used would be lost.
            let left = situation.budget.allowance();
            let count = if left <= Self::reserve(situation) + situation.width as u64 {
                left
            } else {
                CLOSE.count(situation)
            };
            (Purpose::Close, best().filter(|_| count > 0)?, count)
        } else {
            return None;
        };
        let was_last = purpose == Purpose::Check
            && situation.archive.best.found_at == nfev
            && candidate.point == situation.archive.best.x;
        let points = self.repeats(situation.space, &candidate.point, count as usize, was_last);
        let mut task = situation.evaluate(points.iter().map(Vec::as_slice));
        task.is_errand = true;
        self.errand = Some((purpose, candidate));
        Some(task)
    }

    /// The points at which to measure `point`, so that no cache of the user's answers for them.
    fn repeats(
        &mut self,
        space: &Space,
        point: &[f64],
        count: usize,
        was_last: bool,
    ) -> Vec<Vec<f64>> {
        let mut beside = |apart: bool| {
            self.nudges += u64::from(apart);
            neighbour(space, point, if apart { self.nudges } else { 1 })
        };
        match (was_last, self.is_cached, space.has_reals()) {
            (true, ..) => [vec![beside(false)], vec![point.to_vec(); count]].concat(),
            (_, false, _) => vec![point.to_vec(); count],
            (_, true, true) => (0..count).map(|_| beside(true)).collect(),
            (_, true, false) => {
                (0..count.max(4) / 2).flat_map(|_| [beside(false), point.to_vec()]).collect()
            }
        }
    }

    /// The contender, unless even its lucky value is clearly worse than the leader's.
    fn take_contender(&mut self, outputs: &Outputs) -> Option<(Candidate, bool)> {
        let ((contender, is_average), leader) = (self.contender.take()?, self.leader.as_ref()?);
        let is_close =
            outputs.score(&contender.values) < leader.score(outputs, leader.noise.robust);
        let is_new = contender.point != leader.candidate.point;
        (is_new && (is_average || is_close)).then_some((contender, is_average))
    }

    pub fn drop_errand(&mut self) {
        self.errand = None;
    }

    pub fn is_on_errand(&self) -> bool {
        self.errand.is_some()
    }

    /// Takes the values of the last errand.
    pub fn conclude(&mut self, points: &Points, situation: &mut Situation<'_>) {
        let Some((purpose, known)) = self.errand.take() else { return };
        let (batch, outputs) = (points.batch(), situation.outputs);
        let last = batch.row(batch.len() - 1);
        let rows = outputs.rows(&points.values).zip(batch.iter());
        let is_nudged = self.is_cached && situation.space.has_reals();
        let mut rows: Vec<&[f64]> =
            rows.filter(|it| is_nudged || it.1 == last).map(|it| it.0).collect();
        match purpose {
            Purpose::Check => {
                if self.first_size.is_none() {
                    self.oldest = Some(known.clone());
                }
                let size = *self.first_size.get_or_insert(known.values[0].abs());
                if rows.iter().any(|row| row[0].is_finite() && differ(&known.values, row, size)) {
                    rows.push(&known.values);
                    let first = Estimate::new(&known, &rows, false);
                    (situation.archive.noise, self.due) = (first.map(|it| it.noise), 0);
                } else {
                    situation.archive.best.margin = 0.0;
                }
            }
            Purpose::Review { is_average } => {
                let Some(new) = Estimate::new(&known, &rows, is_average) else { return };
                if new.noise.deviation == 0.0 && !std::mem::replace(&mut self.is_cached, true) {
                    self.contender = Some((known, is_average));
                } else if self.leader.as_ref().is_none_or(|old| beats(&new, old, outputs)) {
                    self.lead_with(new, situation);
                }
            }
            Purpose::Close => {
                self.closed_at = Some(situation.budget.nfev);
                if let Some(new) = Estimate::new(&known, &rows, false) {
                    self.lead_with(new, situation);
                }
            }
        }
    }

    fn lead_with(&mut self, estimate: Estimate, situation: &mut Situation<'_>) {
        let Situation { archive, outputs, budget, .. } = situation;
        archive.best.adopt(&estimate.candidate, outputs, budget);
        // A few equal values do not show that the noise has gone.
        let known = archive.noise.filter(|_| estimate.noise.deviation == 0.0 && estimate.count < 5);
        let noise = archive.noise.insert(known.unwrap_or(estimate.noise));
        // A few draws may lie close by chance, or hold an outlier, so two measures check each other.
        let scatter = noise.deviation.min(3.0 * noise.robust);
        let (first_cost, first_scatter) = *self.first.get_or_insert((estimate.location, scatter));
        noise.is_slight = noise.deviation < SLIGHT.0 * first_scatter
            && first_scatter < SLIGHT.1 * (first_cost - estimate.location);
        archive.best.margin = TARGET_ERRORS * noise.deviation / (estimate.count as f64).sqrt();
        self.leader = Some(estimate);
    }
}

/// An average leads unless it is clearly worse. Any other point must be better.
fn beats(new: &Estimate, old: &Estimate, outputs: &Outputs) -> bool {
    let errors = match (new.is_average, old.is_average) {
        (true, true) => 6.0,
        (true, false) => 3.0,
        (false, true) => -3.0,
        (false, false) => -0.5,
    };
    let scatter = new.noise.robust.max(old.noise.robust);
    let error = scatter * (1.0 / new.count as f64 + 1.0 / old.count as f64).sqrt();
    new.score(outputs, 0.0) < old.score(outputs, errors * error)
}

/// Whether two rows of one point differ by more than their last bits.
fn differ(before: &[f64], after: &[f64], first_size: f64) -> bool {
    let is_single = |value: f64| f64::from(value as f32) == value;
    let floors = std::iter::once(first_size.min(1.0) * CANCELLATION).chain(std::iter::repeat(1.0));
    before.iter().zip(after).zip(floors).any(|((&a, &b), floor)| {
        let share = if is_single(a) && is_single(b) { LAST_BITS.1 } else { LAST_BITS.0 };
        (a - b).abs() > share * (a.abs() + floor)
    })
}

/// A point beside this one: so many roundings away along a real variable, or else the next integer.
fn neighbour(space: &Space, point: &[f64], roundings: u64) -> Vec<f64> {
    let real = space.free.iter().find(|&&j| !space.variables[j].integer);
    let (mut other, j) = (point.to_vec(), *real.unwrap_or(&space.free[0]));
    let (variable, x) = (space.variables[j], point[j]);
    let step =
        if variable.integer { 1.0 } else { roundings as f64 * (x.abs().next_up() - x.abs()) };
    other[j] = if x + step <= variable.upper { x + step } else { (x - step).max(variable.lower) };
    other
}
