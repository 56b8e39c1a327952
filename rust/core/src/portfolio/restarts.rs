//! The policy for large budgets: one start after another, as the schedule plans them.
//!
//! No descent can use up the search. One that takes long is set aside, and goes on in turn with
//! the other starts for as long as it leads.

use serde::{Deserialize, Serialize};

use super::schedule::{Kind, LEAST_LONG, Role, Schedule};
use super::situation::Situation;
use super::start::Start;
use crate::archive::{Noise, Opening};
use crate::numeric::matrix::Matrix;
use crate::problem::{Candidate, Coordinates, Domain, Score};
use crate::solvers::cmaes::{Cmaes, default_size};
use crate::solvers::interaction::Interaction;
use crate::solvers::{AnySolver, Solver, Task};
use crate::stop::Stop;

/// A descent is looked at after this many evaluations a variable, and less often on several
/// workers, since a pause makes lanes wait.
const DESCENT_PERIOD: u64 = 15;
/// It may take this share of the budget at a stretch, or `LEAST_LONG` if that is more.
const DESCENT_SHARE: f64 = 0.25;
/// The user's start points come first until this share of the budget is used. So many of them are
/// followed to the end, however far they lag.
const GIVEN_SHARE: f64 = 0.5;
const GIVEN_FOLLOWED: u32 = 10;
/// Averaging begins after this share of the budget, in which short starts find the basins; or after
/// the next, if the noise is slight. These and the rest were tuned on noisy BBOB.
const AVERAGES_AFTER: f64 = 0.15;
const POLISHES_AFTER: f64 = 0.9;
/// Its first sigma, and that when it is to stay in the best point's basin.
const WIDE_SIGMA: f64 = 0.1;
const NARROW_SIGMA: f64 = 0.01;
/// Its first population is this multiple of the textbook's. The last leaves so many generations
/// for the root of the dimension, and is at most so large.
const FIRST_SIZE: f64 = 2.5;
const GENERATIONS: f64 = 25.0;
const MAX_SIZE: f64 = 1000.0;
/// It has left the best basin if it settles this many standard deviations higher.
const STRAYED: f64 = 10.0;

/// A descent that has been set aside.
#[derive(Clone, Serialize, Deserialize)]
struct Parked {
    /// `None` if its start has been counted, and it has only polishing left to do.
    start: Option<Start>,
    task: Task,
    score: Score,
    parked_at: u64,
    resumes_at: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Restarts {
    pub schedule: Schedule,
    /// The user's points for the first swarm, unless they had an opening.
    given: Matrix,
    /// Points that await their own local search, the next last.
    queue: Vec<Opening>,
    start: Option<Start>,
    /// The count of evaluations at which the present descent began or went on.
    stretch_began: u64,
    parked: Option<Parked>,
    /// The number of starts that had ended when averaging last began.
    averaged_after: Option<u32>,
    /// Whether averaging has left the best basin, so that it must start narrower.
    has_strayed: bool,
}

impl Restarts {
    pub fn new(role: Role, given: Matrix) -> Self {
        let (schedule, queue) = (Schedule::new(role), Vec::new());
        Self {
            schedule,
            given,
            queue,
            start: None,
            stretch_began: 0,
            parked: None,
            averaged_after: None,
            has_strayed: false,
        }
    }

    /// Has a local search from each of these points come first.
    pub fn begin_at(&mut self, points: impl DoubleEndedIterator<Item = Opening>) {
        self.queue.extend(points.rev());
    }

    pub fn next(
        &mut self,
        task: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        let mut task = match task {
            Some(task) if !task.is_done => self.keep_or_park(task, situation),
            Some(Task { solver: AnySolver::Interaction(test), .. }) => {
                self.schedule.interaction = Some(test.is_found);
                None
            }
            Some(task) => self.follow(Some(task), situation),
            None => None,
        };
        while task.is_none() {
            task = self.begin(situation)?;
        }
        let mut task = task.expect("the loop has found one");
        if matches!(task.solver, AnySolver::QuasiNewton(_)) || task.is_averaging() {
            task.pause_at = situation.budget.nfev
                + DESCENT_PERIOD * (task.domain.dim * situation.width.min(8)) as u64;
        }
        Ok(task)
    }

    /// The next task of the present start. If it has none, it is counted.
    fn follow(&mut self, finished: Option<Task>, situation: &mut Situation<'_>) -> Option<Task> {
        self.stretch_began = situation.budget.nfev;
        let next = self.start.as_mut()?.next(finished, situation);
        if let Some(start) = self.start.take_if(|_| next.is_none()) {
            self.count(&start, situation);
        }
        next
    }

    fn count(&mut self, start: &Start, situation: &mut Situation<'_>) {
        let finding = start.finding(situation);
        let score = finding
            .as_ref()
            .map_or(Score::WORST, |it| situation.outputs.score(&it.candidate.values));
        let gain = start.refinement.as_ref().map_or(0.0, |refinement| refinement.gain());
        self.schedule.finish(
            &start.plan,
            score,
            gain,
            situation.budget.nfev - start.began_at,
            situation,
        );
        situation.findings.extend(finding);
    }

    fn keep_or_park(&mut self, task: Task, situation: &mut Situation<'_>) -> Option<Task> {
        let AnySolver::QuasiNewton(descent) = &task.solver else {
            return (self.wants_averaging(situation) && !self.has_strayed(&task, situation))
                .then_some(task);
        };
        let refinement = self.start.as_mut().and_then(|start| start.refinement.as_mut());
        if refinement.is_some_and(|refinement| refinement.outgrow(&task, situation)) {
            return self.follow(Some(task), situation);
        }
        let (nfev, dim) = (situation.budget.nfev, task.domain.dim as f64);
        let (used, (latest, total)) = (nfev - self.stretch_began, descent.gains());
        let is_polishing = latest < self.schedule.resolution(total);
        let is_long =
            used as f64 > (LEAST_LONG * dim).max(DESCENT_SHARE * (nfev as f64 + situation.left()));
        let has_rivals =
            situation.options.restarts() && situation.left_per_variable() >= LEAST_LONG;
        let is_awaited = is_polishing && self.has_given_to_follow(situation);
        if !(is_awaited || (has_rivals && (is_polishing || is_long))) {
            return Some(task);
        }
        let score = task
            .best(situation.space)
            .map_or(Score::WORST, |it| situation.outputs.score(&it.values));
        let mut start = self.start.take();
        if let Some(refinement) = start.as_mut().and_then(|start| start.refinement.as_mut()) {
            refinement.note(&task, situation);
            refinement.has_converged = is_polishing;
        }
        if let Some(start) = start.take_if(|_| is_polishing) {
            self.count(&start, situation);
        }
        let resumes_at = if is_polishing { u64::MAX } else { nfev + used };
        let mut parked = Some(Parked { start, task, score, parked_at: nfev, resumes_at });
        if self.parked.as_ref().is_none_or(|other| score < other.score) {
            std::mem::swap(&mut self.parked, &mut parked);
        }
        self.give_up(parked, situation);
        None
    }

    /// Whether one of the user's start points is next. It matters more than anyone's last digits.
    fn has_given_to_follow(&self, situation: &Situation<'_>) -> bool {
        self.queue.last().is_some_and(Opening::is_given)
            && situation.options.restarts()
            && self.schedule.starts() < GIVEN_FOLLOWED
    }

    fn give_up(&mut self, parked: Option<Parked>, situation: &mut Situation<'_>) {
        if let Some(Parked { start: Some(mut start), parked_at, .. }) = parked {
            start.began_at += situation.budget.nfev - parked_at;
            self.count(&start, situation);
        }
    }

    fn resume(&mut self, situation: &mut Situation<'_>) -> Option<Task> {
        let nfev = situation.budget.nfev;
        let is_late =
            situation.left_per_variable() < LEAST_LONG && !self.has_given_to_follow(situation);
        let parked = self.parked.take_if(|parked| is_late || nfev >= parked.resumes_at)?;
        if self.schedule.is_ahead_of(parked.score) {
            self.give_up(Some(parked), situation);
            return None;
        }
        (self.start, self.stretch_began) = (parked.start, nfev);
        self.start.iter_mut().for_each(|start| start.began_at += nfev - parked.parked_at);
        Some(parked.task)
    }

    /// The first task of what comes next. `None` for a start that has nothing to do.
    fn begin(&mut self, situation: &mut Situation<'_>) -> Result<Option<Task>, Stop> {
        let Situation { options, budget, .. } = *situation;
        if let Some(task) = self.average(situation).or_else(|| self.resume(situation)) {
            return Ok(Some(task));
        }
        let has_turn =
            budget.share() < GIVEN_SHARE || self.schedule.next_kind(situation) == Kind::Short;
        if let Some(mut opening) = self.queue.pop_if(|_| has_turn) {
            // A point drawn in logarithms may win only by being small. An ordinary function takes
            // several times as long to descend in them, and they have their turn next.
            opening.drawn_in = opening.drawn_in.map(|it| it.plainest(situation.space));
            let is_followed = self.schedule.starts() < GIVEN_FOLLOWED && opening.is_given();
            let cost_to_beat = if is_followed { f64::INFINITY } else { situation.cost_to_beat() };
            self.start = Some(Start::at(opening, cost_to_beat, situation));
            return Ok(self.follow(None, situation));
        }
        if self.schedule.has_planned() && !options.restarts() {
            return Err(Stop::Converged);
        }
        if self.schedule.agrees(situation) {
            return Err(Stop::Agreed);
        }
        if self.schedule.awaits_test(situation) {
            let domain = Domain::new(&situation.region(), Coordinates::Cube);
            let test = Interaction::new(&domain, &mut situation.streams.next());
            return Ok(Some(situation.task(test, domain, situation.rest())));
        }
        let plan = self.schedule.plan(self.wants_averaging(situation), situation);
        let given = std::mem::replace(&mut self.given, Matrix::empty(situation.space.dim()));
        let (start, task) = Start::with_swarm(plan, given, situation);
        self.start = Some(start);
        Ok(Some(task))
    }

    /// Whether noise hides the gains that are left, so that only averaging can make them.
    fn wants_averaging(&self, situation: &Situation<'_>) -> bool {
        let Situation { options, budget, archive, .. } = situation;
        let matters = |noise: Noise| {
            noise.deviation > 0.0 && (!noise.is_slight || budget.share() >= POLISHES_AFTER)
        };
        archive.noise.is_some_and(matters) && options.is_portfolio()
    }

    /// Whether averaging has settled in a basin that is worse than the best point's.
    fn has_strayed(&mut self, task: &Task, situation: &Situation<'_>) -> bool {
        let has_settled = matches!(&task.solver, AnySolver::Cmaes(cmaes) if cmaes.has_settled());
        let noise = situation.archive.noise.map_or(0.0, |noise| noise.deviation);
        let lags = |best: Candidate| best.values[0] > situation.cost_to_beat() + STRAYED * noise;
        let is_news = has_settled && !self.has_strayed && task.solver.best().is_some_and(lags);
        if is_news {
            (self.has_strayed, self.averaged_after) = (true, None);
        }
        is_news
    }

    /// CMA-ES that averages, for the rest of the budget.
    fn average(&mut self, situation: &mut Situation<'_>) -> Option<Task> {
        let (Situation { space, outputs, .. }, starts) = (&*situation, self.schedule.starts());
        let (space, is_slight) = (*space, situation.archive.noise?.is_slight);
        let is_due = starts > 0
            && situation.budget.share() >= AVERAGES_AFTER
            && self.averaged_after != Some(starts)
            && self.wants_averaging(situation);
        let best = situation.archive.best.candidate(outputs).filter(|_| is_due)?;
        self.averaged_after = Some(starts);
        let coordinates = if space.first_unbounded().is_some() {
            Coordinates::Cube
        } else {
            self.schedule.best_coordinates
        };
        let domain = Domain::with_units(space, coordinates, &situation.scales(None).widths);
        let (mean, least) = (domain.encoded(space, &best).point, default_size(domain.dim));
        let most =
            (situation.left() / (GENERATIONS * (domain.dim as f64).sqrt())).min(MAX_SIZE) as usize;
        let first = ((FIRST_SIZE * least as f64) as usize).min(most.max(least));
        let sigma = if is_slight || self.has_strayed { NARROW_SIGMA } else { WIDE_SIGMA };
        let cmaes = Cmaes::new(&domain, &mean, sigma, (first, most.max(first))).averaging();
        Some(situation.task(cmaes, domain, situation.rest()))
    }
}
