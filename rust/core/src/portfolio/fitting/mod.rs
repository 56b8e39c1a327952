//! The policy for residuals: Levenberg-Marquardt from the user's points, from uniform ones, and from
//! changes to the best fit so far. With a large budget, swarms find the basins that those miss.
//!
//! The numbers were tuned on curve fits and calibrations.

mod places;
mod standing;

use serde::{Deserialize, Serialize};
use standing::{Fit, Origin, Standing};

use super::schedule::{FAR, Kind, Plan, Reach};
use super::situation::parts;
use super::start::Start;
use super::{Situation, walls};
use crate::archive::{Finding, Opening};
use crate::budget::Allotment;
use crate::numeric::matrix::Matrix;
use crate::problem::{Coordinates, Domain, Goal};
use crate::solvers::local::{Ending, Levenberg, Pursuit};
use crate::solvers::{AnySolver, Task};
use crate::stop::Stop;

/// A step costs the cube of the number of variables.
const MAX_VARIABLES: usize = 2_000;
/// A descent has this many Jacobians' worth of evaluations. If it leads it then goes on for the
/// second number, as long as such polishing has taken under this share of all.
const SPAN: (f64, f64) = (25.0, 50.0);
const POLISHING_SHARE: f64 = 0.3;
/// The chances that the next descent is from the lead with its idle variables drawn anew, or from
/// what a pursuit finds. Once starts agree on a lead that has none idle, they shrink by the third.
const REVIVAL: f64 = 0.4;
const PURSUIT: f64 = 0.35;
const ONCE_AGREED: f64 = 0.4;
/// The guesses of a pursuit for each variable, and at least this share of the evaluations so far.
const GUESSES: (f64, f64) = (10.0, 0.02);
/// Every other pursuit spares what the fit has, by this much.
const CAUTION: f64 = 10.0;
/// The first step from a guess, the user's or a pursuit's, is short enough to keep to its basin.
const GENTLE_RADIUS: f64 = 0.05;
/// From the third on, every other start is the best of this many uniform points a variable.
const SAMPLES: usize = 5;
/// The first swarm has this many evaluations a variable, and each is twice as long as the last.
/// One begins when this many times its length has been spent, and takes at most this share of the rest.
const FIRST_SWARM: f64 = 300.0;
const SWARM_AFTER: f64 = 4.0;
const SWARM_SHARE: f64 = 0.7;
/// One also begins after this many starts that have found no value at all.
const LOST_STARTS: u32 = 4;
/// Each lane should have the rounds for this many iterations, and more lanes than this add little.
const ITERATIONS_A_LANE: f64 = 60.0;
const USEFUL_LANES: usize = 8;

/// The descent under way, with the tasks that come before and after it.
#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    origin: Origin,
    logarithms: u64,
    began_at: u64,
    /// A swarm's start, before the descent.
    swarm: Option<Start>,
    /// What the descent found, once it has ended, and what then settles integers and constraints.
    fit: Option<Fit>,
    settling: Option<Start>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fitting {
    pub standing: Standing,
    attempt: Option<Attempt>,
}

impl Fitting {
    pub fn suits(Situation { space, outputs, options, .. }: &Situation<'_>) -> bool {
        let suits =
            outputs.goal != Goal::Scalar && space.has_reals() && space.free_dim() <= MAX_VARIABLES;
        suits && options.is_portfolio()
    }

    /// It may take a lone start point out of `given`, to evaluate it along with its probes.
    pub fn new(given: &mut Matrix, situation: &Situation<'_>) -> Self {
        let mut policy = Self::default();
        if given.len() == 1 && Self::lanes(situation).len() == 1 {
            policy.standing.queue.push(given.rows().row(0).to_vec());
            given.resize(0);
        }
        policy
    }

    /// The width of each lane. A step is one point, so narrow lanes waste the fewest workers, but
    /// they take more rounds for a Jacobian.
    pub fn lanes(situation: &Situation<'_>) -> Vec<usize> {
        let (width, dim) = (situation.width, situation.space.free_dim());
        if !situation.options.restarts() || situation.budget.limits.max_iter.is_some() {
            return vec![width];
        }
        let rounds_to_probe = situation.left() / width as f64 / ITERATIONS_A_LANE - 1.0;
        let own = (dim as f64 / rounds_to_probe.max(1.0)).ceil() as usize;
        let count = (width / own.max(width / USEFUL_LANES).min(dim)).max(1);
        parts(width, count).collect()
    }

    /// Lends its standing to the policy of a lane, or takes it back.
    pub fn exchange(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.standing, &mut other.standing);
    }

    /// Has a descent from each of these points come first.
    pub fn begin_at(&mut self, points: Vec<Opening>) {
        self.standing.queue.extend(points.into_iter().rev().map(|opening| opening.candidate.point));
    }

    pub fn next(
        &mut self,
        finished: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        if let Some(task) = finished.and_then(|task| self.follow(task, situation)) {
            return Ok(task);
        }
        if let Some(Attempt { fit, origin, began_at, .. }) = self.attempt.take() {
            self.standing.count(fit, origin, situation.budget.nfev - began_at, situation);
        }
        self.begin(situation)
    }

    /// The next task of the present attempt, if it has one.
    fn follow(&mut self, task: Task, situation: &mut Situation<'_>) -> Option<Task> {
        let (space, attempt) = (situation.space, self.attempt.as_mut()?);
        if let Some(swarm) = &mut attempt.swarm {
            if let Some(next) = swarm.next(Some(task), situation) {
                return Some(next);
            }
            let found = attempt.swarm.take()?.finding(situation)?;
            return Some(self.descend(&found.candidate.point, None, situation));
        }
        if attempt.settling.is_some() {
            let before = attempt.fit.as_ref().map(|fit| fit.candidate.values[0] - fit.tolerance)?;
            let (next, found) =
                (attempt.settle(Some(task), situation), &attempt.fit.as_ref()?.candidate);
            if found.values[0] >= before || situation.outputs.is_constrained() {
                return next;
            }
            // Other integers have done better, and a descent goes on from them fastest.
            let point = found.point.clone();
            attempt.settling = None;
            return Some(self.descend(&point, None, situation));
        }
        let AnySolver::Levenberg(descent) = &task.solver else {
            return Some(self.descend(&task.best(space)?.point, Some(GENTLE_RADIUS), situation));
        };
        self.standing.probe = Some(descent.useful_probe);
        let fit = attempt.fit.insert(Fit::of(&task, descent, attempt.logarithms, situation)?);
        let leads = fit.candidate.values[0] <= situation.cost_to_beat() + fit.tolerance;
        let is_unsettled = situation.outputs.is_constrained() || (space.has_integers() && leads);
        if fit.ending != Ending::Converged || !is_unsettled {
            return None;
        }
        let opening =
            Opening { candidate: fit.candidate.clone(), drawn_in: Some(task.domain.coordinates) };
        attempt.settling = Some(Start::at(opening, situation.cost_to_beat(), situation));
        attempt.settle(None, situation)
    }

    fn open(&mut self, origin: Origin, logarithms: u64, situation: &Situation<'_>) -> &mut Attempt {
        self.standing.starts += u32::from(origin == Origin::Independent);
        let began_at = situation.budget.nfev;
        self.attempt.insert(Attempt {
            origin,
            logarithms,
            began_at,
            swarm: None,
            fit: None,
            settling: None,
        })
    }

    fn begin(&mut self, situation: &mut Situation<'_>) -> Result<Task, Stop> {
        let (restarts, dim) = (situation.options.restarts(), situation.space.free_dim() as f64);
        if let Some(point) = self.standing.queue.pop() {
            self.open(Origin::Independent, places::logarithms(0, situation), situation);
            let mut task = self.descend(&point, Some(GENTLE_RADIUS), situation);
            task.exact.push(&point);
            return Ok(task);
        }
        let Standing { starts, swarms, spent, spent_polishing, .. } = self.standing;
        let is_last = !restarts || situation.left() < SPAN.0 * (dim + 1.0);
        if let Some(lead) = self.standing.lead.as_mut().filter(|it| it.ending == Ending::Unfinished)
            && (is_last || (spent_polishing as f64) < POLISHING_SHARE * spent as f64)
        {
            // No other lane is to take it up meanwhile.
            lead.ending = Ending::Lagging;
            let (point, logarithms) = (lead.candidate.point.clone(), lead.logarithms);
            self.open(Origin::Polishing, logarithms, situation);
            return Ok(self.descend(&point, None, situation));
        }
        let has_lead = self.standing.lead.is_some();
        if !restarts && (has_lead || swarms > 0) {
            return Err(Stop::Converged);
        }
        if self.standing.agrees(situation) {
            return Err(Stop::Agreed);
        }
        let span = FIRST_SWARM * dim * (1u64 << swarms.min(40)) as f64;
        // Only a swarm is guided by the constraints where no point has a value.
        let is_lost = !has_lead && spent > 0 && (!restarts || starts >= LOST_STARTS * (swarms + 1));
        if is_lost || (spent as f64 >= SWARM_AFTER * span && situation.left() >= 0.5 * span) {
            return Ok(self.swarm(span, situation));
        }
        Ok(self.vary(situation).unwrap_or_else(|| self.start(situation)))
    }

    /// A task that changes the lead, if it is the turn of one.
    fn vary(&mut self, situation: &mut Situation<'_>) -> Option<Task> {
        let (space, lead) = (situation.space, self.standing.lead.clone()?);
        let (point, mut random) = (&lead.candidate.point[..], situation.streams.next());
        if std::mem::take(&mut self.standing.may_cross) {
            let domain = places::around(point, lead.logarithms, situation);
            let here = domain.encoded(space, &lead.candidate).point;
            if let Some(across) = walls::across(&domain, &here) {
                self.open(Origin::Derived, lead.logarithms, situation);
                return Some(self.descend(&domain.decoded_point(space, &across), None, situation));
            }
        }
        let is_agreed = self.standing.agreeing >= 2 && lead.idle.is_empty();
        let draw = random.uniform() / if is_agreed { ONCE_AGREED } else { 1.0 };
        let revival = if lead.idle.is_empty() { 0.0 } else { REVIVAL };
        // A second start is worth more than a change to the first.
        if draw >= revival + PURSUIT || self.standing.starts < 2 {
            return None;
        }
        let turn = if draw < revival { places::MIXED } else { self.standing.starts };
        let logarithms = places::logarithms(turn, situation);
        let (domain, _) = places::arena(Some(point), logarithms, &mut random, situation);
        self.open(Origin::Derived, logarithms, situation);
        if draw < revival {
            let other = places::drawn(&domain, space, &mut random);
            return Some(self.descend(
                &places::revived(point, &lead.idle, &other, &mut random),
                None,
                situation,
            ));
        }
        let caution = if random.uniform() < 0.5 { CAUTION } else { 0.0 };
        let minimum = domain.encoded(space, &lead.candidate).point;
        let pursuit = Pursuit::new(&minimum, domain.dim, self.standing.probe(), caution);
        let guesses = (GUESSES.0 * domain.dim as f64).max(GUESSES.1 * situation.budget.nfev as f64);
        let allotment = Allotment::new(situation.budget, guesses + domain.dim as f64, 1.0);
        Some(situation.task(pursuit, domain, allotment))
    }

    /// A descent from uniform points.
    fn start(&mut self, situation: &mut Situation<'_>) -> Task {
        let (turn, mut random) = (self.standing.starts, situation.streams.next());
        let logarithms = places::logarithms(turn, situation);
        self.open(Origin::Independent, logarithms, situation);
        let (domain, is_whole) = places::arena(None, logarithms, &mut random, situation);
        if !is_whole {
            return self.descend(
                &places::drawn(&domain, situation.space, &mut random),
                None,
                situation,
            );
        }
        let count = if turn >= 2 && random.uniform() < 0.5 { SAMPLES * domain.dim } else { 1 };
        self.descent(places::uniform(&domain, count, &mut random), None, domain, situation)
    }

    fn swarm(&mut self, span: f64, situation: &mut Situation<'_>) -> Task {
        let turn = self.standing.swarms;
        self.standing.swarms += 1;
        let logarithms = match &self.standing.lead {
            Some(lead) => lead.logarithms,
            None => places::logarithms(turn, situation),
        };
        let (kind, reach) = match turn % 2 {
            0 => (Kind::HandedOver, Reach::Far(FAR[0])),
            _ => (Kind::Long, Reach::Near),
        };
        let span = span.min(SWARM_SHARE * situation.left()).max(1.0);
        let allotment = Allotment::new(situation.budget, span, SWARM_SHARE);
        let coordinates = Coordinates::LogCube(logarithms);
        let plan = Plan { kind, coordinates, reach, is_blind: false, resolution: 0.0, allotment };
        let (start, task) =
            Start::with_swarm(plan, Matrix::empty(situation.space.dim()), situation);
        self.open(Origin::Independent, logarithms, situation).swarm = Some(start);
        task
    }

    /// The present attempt's descent, from a point of the user's.
    fn descend(&self, point: &[f64], radius: Option<f64>, situation: &mut Situation<'_>) -> Task {
        let logarithms = self.attempt.as_ref().expect("it is open").logarithms;
        let domain = places::around(point, logarithms, situation);
        let mut start = Matrix::zeros(1, domain.dim);
        domain.encode(situation.space, point, &mut start[0]);
        domain.snap(&mut start[0]);
        self.descent(start, radius, domain, situation)
    }

    fn descent(
        &self,
        starts: Matrix,
        radius: Option<f64>,
        domain: Domain,
        situation: &mut Situation<'_>,
    ) -> Task {
        let is_polishing = self.attempt.as_ref().is_some_and(|it| it.origin == Origin::Polishing);
        let (span, cost_to_beat) =
            if is_polishing { (SPAN.1, f64::INFINITY) } else { (SPAN.0, situation.cost_to_beat()) };
        let descent = Levenberg::new(starts, self.standing.probe(), radius, cost_to_beat);
        // An iteration takes whole rounds.
        let iteration = domain.dim.next_multiple_of(situation.width) + situation.width;
        situation.task(
            descent,
            domain,
            Allotment::new(situation.budget, span * iteration as f64, 1.0),
        )
    }
}

impl Attempt {
    fn settle(&mut self, finished: Option<Task>, situation: &mut Situation<'_>) -> Option<Task> {
        let (start, fit) = (self.settling.as_mut()?, self.fit.as_mut()?);
        let next = start.next(finished, situation);
        let Finding { candidate, tolerance, .. } = start.finding(situation)?;
        (fit.candidate, fit.tolerance) = (candidate, tolerance.max(fit.tolerance));
        next
    }
}
