//! The policy for small budgets: runs of the surrogate, first round the user's start points and
//! then all over the box. A descent by BFGS or SQP after a run costs more than it gains.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use super::walls;
use crate::archive::{Finding, Opening};
use crate::problem::{Candidate, Coordinates, Domain};
use crate::solvers::surrogate::Surrogate;
use crate::solvers::{AnySolver, Task};
use crate::stop::Stop;

/// `method="auto"` uses the surrogate up to this many variables, and so many evaluations or rounds
/// of the workers for each. With constraints the other solvers need more to catch up with it.
const MAX_VARIABLES: usize = 20;
const MAX_BUDGET: f64 = 300.0;
const MAX_CONSTRAINED_BUDGET: f64 = 500.0;
const MAX_ROUNDS: f64 = 80.0;
/// Beyond this a large population does better, however few the rounds.
const MAX_WIDE_BUDGET: f64 = 1500.0;
/// With up to this many variables it still beats a descent on a budget that is this small.
const MANY_VARIABLES: usize = 40;
const MAX_BUDGET_OF_MANY: f64 = 15.0;
/// Each constraint has a model of its own, and more would make the steps slow.
const MAX_CONSTRAINTS: usize = 500;
/// It leaves off if so many times more are left, as when a checkpoint goes on with a larger budget.
const OUTGROWN: f64 = 2.0;
/// A run cannot tell more values of an integer apart.
const MAX_VALUES: f64 = 1e9;
/// Under noise, this share of the budget is its own if there are equalities.
const BLURRED_SHARE: f64 = 0.5;
/// Every other restart looks this much further, and at least 1, where the bounds say nothing.
const WIDENING: f64 = 100.0;
/// A run round a start point begins in this share of the box, or in this many of its magnitudes.
const NEARBY: f64 = 0.25;
const MAGNITUDES: f64 = 2.0;
/// Any but the best start point matters only for its own basin, which a wider design would leave.
const IN_BASIN: f64 = 0.02;
/// The values of an integer that it begins with, at least.
const LEAST_VALUES: f64 = 3.0;
/// So many start points are guesses, each worth a share of the budget. More are mostly data.
pub const FEW_GIVEN: usize = 4;
/// Runs agree within this share of their cost.
const AGREEMENT: f64 = 1e-6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Frugal {
    /// Whether it was chosen for the size of the budget.
    is_provisional: bool,
    /// The runs so far, less those across a wall.
    restarts: usize,
    /// The least feasible cost when the present run began.
    cost_to_beat: f64,
    /// Its lane, and how many others share the user's start points with it.
    lane: usize,
    other_lanes: usize,
    /// The run that led when it made way for a start point, with only its last digits to go.
    parked: Option<Task>,
}

impl Frugal {
    pub fn suits(situation: &Situation<'_>) -> bool {
        Self::suits_lane(situation.width, situation)
    }

    /// The same for a lane of this width, with its share of the budget.
    pub fn suits_lane(width: usize, situation: &Situation<'_>) -> bool {
        let most = most_per_variable(width, situation);
        // An iteration of the surrogate is one point, which is not what `max_iter` expects.
        situation.budget.limits.max_iter.is_none()
            && most > 0.0
            && situation.left_per_variable() * (width as f64 / situation.width as f64) <= most
    }

    pub fn while_it_suits() -> Self {
        Self { is_provisional: true, ..Self::default() }
    }

    pub fn in_lane(&self, lane: usize, lanes: usize) -> Self {
        Self { lane, other_lanes: lanes - 1, ..self.clone() }
    }

    /// Its share of the user's start points, best first.
    fn given<'a>(&self, situation: &'a Situation<'_>) -> impl Iterator<Item = &'a Candidate> {
        let given = situation.archive.opening.iter().filter(|it| it.is_given());
        given.map(|it| &it.candidate).skip(self.lane).step_by(1 + self.other_lanes)
    }

    /// Whether the other solvers are to take over from `task`, which has paused or ended.
    pub fn gives_way(&self, task: Option<&Task>, situation: &Situation<'_>) -> bool {
        let Situation { space, outputs, budget, archive, .. } = situation;
        let is_outgrown = situation.left_per_variable()
            > OUTGROWN * most_per_variable(situation.width, situation);
        // Where the bounds say nothing of the scale they search by magnitude, as runs cannot. A box
        // that is merely wide says nothing only if the first run gets nowhere in it.
        let is_lost = self.restarts == 1
            && matches!(task, Some(Task { solver: AnySolver::Surrogate(run), .. }) if !run.has_converged());
        let is_vague = || {
            (archive.guess.is_some() && situation.scales(None).is_loose())
                || space.free_variables().any(|it| {
                    (is_lost && it.is_very_wide()) || (it.integer && it.width() > MAX_VALUES)
                })
        };
        let has_looked_wider =
            task.is_some_and(|task| task.is_done) && self.restarts > self.given(situation).count();
        // A model that averages noise smooths the constraints too, and so never quite meets an equality.
        let is_blurred = archive.noise.is_some()
            && outputs.equalities().any(|it| it)
            && budget.share() > BLURRED_SHARE;
        self.is_provisional
            && (is_outgrown
                || is_blurred
                || (has_looked_wider && situation.options.restarts() && is_vague()))
    }

    pub fn next(
        &mut self,
        task: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        let mut task = match task {
            Some(task) if !task.is_done => self.keep_or_park(task, situation)?,
            Some(task) => {
                self.follow(&task, situation).map_or_else(|| self.restart(situation), Ok)?
            }
            None => self.restart(situation)?,
        };
        if let (AnySolver::Surrogate(run), Some(_)) = (&mut task.solver, situation.archive.noise) {
            run.expect_noise();
        }
        // It comes back often, so that it soon hears of noise; but a pause would make lanes wait.
        let is_watched = situation.width == situation.options.width() || self.is_awaited(situation);
        let pause_at = situation.budget.nfev + 2 * task.domain.dim as u64;
        task.pause_at = if is_watched { pause_at } else { u64::MAX };
        Ok(task)
    }

    /// Whether a few start points wait for their runs. They matter more than anyone's last digits.
    fn is_awaited(&self, situation: &Situation<'_>) -> bool {
        let count = self.given(situation).count();
        situation.options.restarts() && self.restarts < count && count <= FEW_GIVEN
    }

    fn keep_or_park(&mut self, task: Task, situation: &mut Situation<'_>) -> Result<Task, Stop> {
        let is_polishing = matches!(&task.solver, AnySolver::Surrogate(run) if run.is_polishing());
        if !(is_polishing && self.is_awaited(situation)) {
            return Ok(task);
        }
        let beaten = if leads(&task, situation) { self.parked.replace(task) } else { Some(task) };
        situation.findings.extend(beaten.and_then(|task| finding(&task, situation)));
        self.restart(situation)
    }

    /// Counts a run that has ended. One that leads and is on a wall tries the opposite wall.
    fn follow(&mut self, task: &Task, situation: &mut Situation<'_>) -> Option<Task> {
        let Situation { space, outputs, .. } = *situation;
        if let AnySolver::Points(points) = &task.solver {
            let here = situation.archive.best.candidate(outputs)?;
            let start = task.domain.decoded(space, &walls::way_on(points, &here.values, outputs)?);
            return Some(self.run(Some(start), NEARBY, situation));
        }
        let found = finding(task, situation)?;
        let cost = outputs.score(&found.candidate.values).cost;
        let leads = found.is_minimum && cost + found.tolerance < self.cost_to_beat;
        let domain = Domain::with_units(space, Coordinates::Cube, &situation.scales(None).widths);
        let opposites = walls::opposites(&domain, &domain.encoded(space, &found.candidate).point);
        situation.findings.push(found);
        let points = opposites.filter(|_| leads && situation.options.restarts())?;
        Some(situation.task(points, domain, situation.rest()))
    }

    fn restart(&mut self, situation: &mut Situation<'_>) -> Result<Task, Stop> {
        if self.restarts > 0 && !situation.options.restarts() {
            return Err(Stop::Converged);
        }
        let start = self.given(situation).nth(self.restarts).cloned();
        if let Some(task) = self.parked.take_if(|_| start.is_none()) {
            if leads(&task, situation) {
                self.cost_to_beat = f64::INFINITY;
                return Ok(task);
            }
            situation.findings.extend(finding(&task, situation));
        }
        let share = if self.restarts + self.lane == 0 { NEARBY } else { IN_BASIN };
        let task = self.run(start, share, situation);
        self.restarts += 1;
        Ok(task)
    }

    /// A run that begins in a `share` of the box round an evaluated point, or else in the whole region.
    fn run(&mut self, start: Option<Candidate>, share: f64, situation: &mut Situation<'_>) -> Task {
        let (space, outputs, start) = (situation.space, situation.outputs, start.as_ref());
        let best = situation.archive.best.candidate(outputs);
        let mut units = situation.scales(start.map(|it| &it.point[..])).widths;
        units.resize(space.dim(), None);
        if let Some(start) = start {
            for ((unit, variable), x) in units.iter_mut().zip(&space.variables).zip(&start.point) {
                let has_one_sign = variable.lower >= 0.0 || variable.upper <= 0.0;
                let own =
                    if has_one_sign && x.is_normal() { MAGNITUDES * x.abs() } else { f64::MAX };
                let least = if variable.integer { LEAST_VALUES } else { 0.0 };
                let nearby = (share * variable.width()).min(own).max(least).min(variable.width());
                unit.get_or_insert(nearby);
            }
        }
        let turn = self.restarts.checked_sub(self.given(situation).count().max(1));
        if start.is_none() && turn.is_some_and(|turn| turn.is_multiple_of(2)) {
            for (unit, variable) in units.iter_mut().zip(&space.variables) {
                *unit = unit.map(|unit| (WIDENING * unit).max(1.0).min(variable.width()));
            }
        }
        let domain = Domain::with_units(space, Coordinates::Cube, &units);
        let encoded = |candidate: &Candidate| domain.encoded(space, candidate);
        let centre = start.or(best.as_ref()).map_or(domain.lower.clone(), |it| encoded(it).point);
        // The opening is the first run's own, so that has nothing to beat.
        let is_first = self.restarts == 0 && (self.lane == 0 || start.is_none());
        self.cost_to_beat = if is_first { f64::INFINITY } else { situation.cost_to_beat() };
        let mut run = Surrogate::new(&domain, outputs, &centre, self.cost_to_beat);
        // A sample of a far wider box tells nothing at this scale.
        let window = situation.scales(start.map(|it| &it.point[..])).window(space, 1.0);
        let is_near =
            |it: &&Opening| it.is_given() || window.check_start(&it.candidate.point).is_ok();
        let opening = situation.archive.opening.iter().filter(is_near).map(|it| &it.candidate);
        let known: Vec<_> = if is_first { opening.collect() } else { Vec::from_iter(start) };
        for known in known.into_iter().map(encoded) {
            run.add(outputs, &known.point, &known.values);
        }
        situation.task(run, domain, situation.rest())
    }
}

/// Where a run has ended, or has been set aside.
fn finding(task: &Task, situation: &Situation<'_>) -> Option<Finding> {
    let AnySolver::Surrogate(run) = &task.solver else { return None };
    let candidate = task.best(situation.space)?;
    let score = situation.outputs.score(&candidate.values);
    let is_minimum = (run.has_converged() || !task.is_done) && score.is_feasible();
    Some(Finding { candidate, is_minimum, tolerance: AGREEMENT * score.cost.abs() + run.spread() })
}

/// Whether a run may yet hold the best point.
fn leads(task: &Task, situation: &Situation<'_>) -> bool {
    finding(task, situation)
        .is_some_and(|it| it.candidate.values[0] <= situation.cost_to_beat() + it.tolerance)
}

/// The largest budget that suits the surrogate.
fn most_per_variable(width: usize, &Situation { space, outputs, .. }: &Situation<'_>) -> f64 {
    let serial = if outputs.is_constrained() { MAX_CONSTRAINED_BUDGET } else { MAX_BUDGET };
    match space.free_dim() {
        _ if outputs.senses.len() > MAX_CONSTRAINTS => 0.0,
        ..=MAX_VARIABLES => (MAX_ROUNDS * width as f64).clamp(serial, MAX_WIDE_BUDGET),
        dim if dim <= MANY_VARIABLES => MAX_BUDGET_OF_MANY,
        _ => 0.0,
    }
}
