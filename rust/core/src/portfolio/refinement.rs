//! The local search that ends a start. Integers move to better neighbours, and real variables
//! descend, in turn until neither gains. Then it tries the point's own scale, and opposite walls.

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use super::walls;
use crate::archive::Finding;
use crate::budget::Allotment;
use crate::problem::{Candidate, Coordinates, Domain};
use crate::solvers::cmaes::{Cmaes, default_size};
use crate::solvers::local::{IntegerSearch, QuasiNewton};
use crate::solvers::{AnySolver, Task};

/// A descent starts again if the magnitude of a loose variable has changed by this factor.
const RESCALE: f64 = 100.0;
/// With constraints it does so sooner, and in mid-descent: at too small a scale the walls are sharp
/// corners in every constraint, along which SQP crawls.
const CONSTRAINED_RESCALE: f64 = 4.0;
/// How often that may happen, and how often it may go round to an opposite wall.
const MAX_RESCALES: u32 = 4;
const MAX_CROSSINGS: u32 = 16;
/// CMA-ES slides along an edge that blocks a descent. Its sigma is this share of the way that the
/// descent came, and it has this many evaluations a variable.
const SLIDE_SIGMA: f64 = 0.3;
const SLIDE_SPAN: f64 = 500.0;
/// Starts agree within this share of their cost, unless that is mostly an offset, and this share of
/// what they gained; and within rounding, and so many times the noise.
const AGREEMENT: (f64, f64) = (1e-6, 1e-9);
const ROUNDING: f64 = 1e-13;
const WITHIN_NOISE: f64 = 5.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Step {
    LeavingWalls,
    Descending,
    Stepping,
    Crossing,
    Sliding,
    Outgrown,
}

/// Its points are the user's, since each solver may have other coordinates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refinement {
    pub best: Candidate,
    first_cost: f64,
    /// The least feasible cost of earlier starts.
    cost_to_beat: f64,
    coordinates: Coordinates,
    /// The scale of each loose variable.
    units: Vec<Option<f64>>,
    is_cautious: bool,
    /// Whether it follows a slow descent that lags, to see where it ends.
    pub is_patient: bool,
    step: Option<Step>,
    /// Whether integers with many values have descended along with the reals.
    is_relaxed: bool,
    /// Whether the real variables of `best` have been refined for its integers.
    is_settled: bool,
    pub has_converged: bool,
    /// What the last descent met.
    noise: f64,
    /// Whether the integer neighbours of `best`, and its opposite walls, are yet to be tried.
    has_moved: bool,
    may_cross: bool,
    /// Other points to descend from, best first.
    runners_up: Vec<Candidate>,
    /// How far to look along the edge of a region where f fails, if a descent has run into one.
    slide: Option<f64>,
    has_slid: bool,
    has_tried_box: bool,
    rescales: u32,
    crossings: u32,
}

impl Refinement {
    pub fn new(
        start: Candidate,
        coordinates: Coordinates,
        cost_to_beat: f64,
        situation: &Situation<'_>,
    ) -> Self {
        let space = situation.space;
        // Logarithms already follow a variable's magnitude, but they need its bounds.
        let is_bent = space.first_unbounded().is_none() && coordinates.bend(space);
        Self {
            first_cost: start.values[0],
            cost_to_beat,
            coordinates: if is_bent { coordinates } else { Coordinates::Cube },
            units: if is_bent { Vec::new() } else { situation.scales(Some(&start.point)).widths },
            best: start,
            is_cautious: false,
            is_patient: false,
            step: None,
            is_relaxed: false,
            is_settled: false,
            has_converged: true,
            noise: 0.0,
            has_moved: true,
            may_cross: true,
            runners_up: Vec::new(),
            slide: None,
            has_slid: false,
            has_tried_box: false,
            rescales: 0,
            crossings: 0,
        }
    }

    /// Has it keep to the basin in which it starts.
    pub fn cautious(self) -> Self {
        Self { is_cautious: true, ..self }
    }

    /// How far the cost has fallen.
    pub fn gain(&self) -> f64 {
        Some((self.first_cost - self.best.values[0]).abs())
            .filter(|it| it.is_finite())
            .unwrap_or(0.0)
    }

    pub fn finding(&self, situation: &Situation<'_>) -> Finding {
        let score = situation.outputs.score(&self.best.values);
        let noise = situation.archive.noise.map_or(0.0, |noise| noise.robust).max(self.noise);
        let (size, gain) = (score.cost.abs(), self.gain());
        Finding {
            candidate: self.best.clone(),
            is_minimum: self.has_converged && score.is_feasible(),
            tolerance: ROUNDING * size
                + AGREEMENT.0 * size.min(gain)
                + AGREEMENT.1 * gain
                + WITHIN_NOISE * noise,
        }
    }

    /// Takes what the last task has found, whether it is done or not.
    pub fn note(&mut self, task: &Task, Situation { space, outputs, .. }: &Situation<'_>) {
        let before = self.best.clone();
        let was_undefined = before.values[0] == f64::INFINITY;
        let is_better =
            |it: &Candidate| outputs.score(&it.values) < outputs.score(&self.best.values);
        let has_gained = task.best(space).filter(is_better).map(|it| self.best = it).is_some();
        self.has_moved |= has_gained;
        self.may_cross |= has_gained;
        let decoded = |candidate: &Candidate| task.domain.decoded(space, candidate);
        match (&task.solver, self.step) {
            (AnySolver::IntegerSearch(search), _) => {
                self.is_settled &= !has_gained;
                self.has_moved = false;
                self.runners_up = search.runners_up.iter().map(decoded).collect();
            }
            (AnySolver::QuasiNewton(_), _) if was_undefined && self.best.values[0].is_finite() => {
                (self.is_settled, self.first_cost) = (false, self.best.values[0]);
            }
            (AnySolver::QuasiNewton(descent), _) if has_gained => {
                (self.has_converged, self.noise) = (descent.has_converged(), descent.noise());
                let [from, to] =
                    [&before, &self.best].map(|it| task.domain.encoded(space, it).point);
                let moved = from.iter().zip(to).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                self.slide = descent.is_blocked().then_some(SLIDE_SIGMA * moved.min(1.0));
            }
            (AnySolver::Points(points), Some(Step::LeavingWalls)) => {
                let inside = Some(points.candidate(0)).filter(|it| it.values[0].is_finite());
                self.is_settled = inside.is_some();
                self.runners_up.extend(inside.as_ref().map(decoded));
            }
            (AnySolver::Points(points), _) => {
                self.runners_up.extend(
                    walls::way_on(points, &self.best.values, outputs).as_ref().map(decoded),
                );
            }
            _ => {}
        }
    }

    /// Has a constrained descent start again if it has outgrown its scale. Returns whether it is to.
    pub fn outgrow(&mut self, task: &Task, situation: &Situation<'_>) -> bool {
        let may_rescale = situation.outputs.is_constrained()
            && !self.units.is_empty()
            && self.rescales < MAX_RESCALES;
        if !may_rescale {
            return false;
        }
        let Some(best) = task.best(situation.space) else { return false };
        let widths = situation.scales(Some(&best.point)).widths;
        let mut pairs = widths.iter().zip(&self.units).filter_map(|(new, old)| new.zip(*old));
        let has_outgrown = pairs.any(|(new, old)| new > CONSTRAINED_RESCALE * old);
        if has_outgrown {
            self.start_again(widths);
            self.step = Some(Step::Outgrown);
        }
        has_outgrown
    }

    fn start_again(&mut self, units: Vec<Option<f64>>) {
        (self.units, self.rescales) = (units, self.rescales + 1);
        (self.is_settled, self.is_relaxed) = (false, false);
    }

    /// The next task, or `None` when the refinement is over.
    pub fn next(&mut self, situation: &mut Situation<'_>) -> Option<Task> {
        let (space, outputs) = (situation.space, situation.outputs);
        let is_leading = outputs.score(&self.best.values).feasible_cost() <= self.cost_to_beat;
        if self.step == Some(Step::Descending) && is_leading && self.rescales < MAX_RESCALES {
            self.rescale(situation);
        }
        if self.is_relaxed && space.has_integers() && self.coordinates != Coordinates::Cube {
            // An integer in logarithms has no neighbours.
            let integers = space.free_variables().filter(|variable| variable.integer).count();
            if Domain::new(space, self.coordinates).integers.len() < integers {
                (self.coordinates, self.is_relaxed) = (Coordinates::Cube, false);
            }
        }
        let domain = Domain::with_units(space, self.coordinates, &self.units);
        let mut best = domain.encoded(space, &self.best);
        domain.snap(&mut best.point);
        let is_affordable = QuasiNewton::fits_in_memory(&domain, outputs)
            && situation.budget.allowance() > domain.dim as u64;
        let can_descend = is_affordable && domain.integers.len() < domain.dim;
        let descent = |start: &Candidate, cost_to_beat: f64, is_cautious: bool| {
            let mut descent = QuasiNewton::new(&domain, outputs, start, cost_to_beat);
            descent.is_patient = self.is_patient;
            if is_cautious { descent.cautious() } else { descent }
        };
        let off_walls = || walls::inside(&domain, &best.point).filter(|_| can_descend);
        let (step, solver): (Step, AnySolver) = if let Some(points) =
            (self.is_cautious && self.step.is_none()).then(off_walls).flatten()
        {
            (Step::LeavingWalls, points.into())
        } else if !std::mem::replace(&mut self.is_relaxed, true)
            && is_affordable
            && QuasiNewton::fine_integers(&domain).next().is_some()
        {
            let relaxed = descent(&best, self.cost_to_beat, self.is_cautious);
            (Step::Descending, relaxed.with_fine_integers(&domain).into())
        } else if self.has_moved
            && !domain.integers.is_empty()
            && self.step != Some(Step::LeavingWalls)
        {
            (Step::Stepping, IntegerSearch::new(&domain, best).into())
        } else if !can_descend {
            self.has_converged &= domain.integers.len() == domain.dim;
            return None;
        } else if !std::mem::replace(&mut self.is_settled, true) {
            (Step::Descending, descent(&best, self.cost_to_beat, self.is_cautious).into())
        } else if !self.runners_up.is_empty() {
            let mut start = domain.encoded(space, &self.runners_up.remove(0));
            domain.snap(&mut start.point);
            let own = outputs.score(&self.best.values).feasible_cost();
            let is_first = self.step == Some(Step::LeavingWalls);
            let cost_to_beat =
                if is_first { self.cost_to_beat } else { self.cost_to_beat.min(own) };
            let is_cautious = is_first || self.step == Some(Step::Crossing);
            (Step::Descending, descent(&start, cost_to_beat, is_cautious).into())
        } else if let Some(sigma) =
            self.slide.take().filter(|&it| is_leading && !self.has_slid && it > 0.0)
        {
            self.has_slid = true;
            let size = 2 * default_size(domain.dim);
            (
                Step::Sliding,
                Cmaes::new(&domain, &best.point, sigma, (size, size)).after(best, None).into(),
            )
        } else if std::mem::take(&mut self.may_cross)
            && self.has_converged
            && self.crossings < MAX_CROSSINGS
        {
            self.crossings += 1;
            (Step::Crossing, walls::opposites(&domain, &best.point)?.into())
        } else {
            return None;
        };
        self.step = Some(step);
        let span = (SLIDE_SPAN * domain.dim as f64).min(0.5 * situation.left()).max(1.0);
        let allotment = Allotment::new(situation.budget, span, 1.0);
        Some(situation.task(solver, domain, allotment))
    }

    /// Has the descent start again at the point's own scale, if that is far from the last one. A
    /// variable may be small only because its scale hid its effect, so the box's is tried last, or
    /// 1 where there is no bound.
    fn rescale(&mut self, situation: &Situation<'_>) {
        let region = situation.scales(Some(&self.best.point));
        let mut of_box = self.units.clone();
        of_box.iter_mut().zip(&situation.space.variables).for_each(|(unit, variable)| {
            *unit = unit.filter(|_| variable.is_unbounded).map(|unit| unit.max(1.0));
        });
        if region.differs(&self.units, RESCALE) && !self.has_tried_box {
            self.start_again(region.widths);
        } else if of_box != self.units {
            self.has_tried_box = true;
            self.start_again(of_box);
        }
    }
}
