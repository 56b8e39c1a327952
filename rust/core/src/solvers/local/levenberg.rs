//! Levenberg-Marquardt, as a trust-region method (Moré 1978) on forward differences.
//!
//! An iteration probes the Jacobian, then tries steps until one gains. A step that gains less than
//! it should is corrected once for the valley's curve. With constraints the step meets their
//! linearisation, and is judged with a price on each violation.

use serde::{Deserialize, Serialize};

use super::gauss_newton::{Model, Move, Step};
use super::jacobian::Jacobian;
use super::quadratic::update_prices;
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm};
use crate::problem::{Candidate, Domain, Outputs, Score};
use crate::solvers::{Context, Solver, Status};

/// In the cube. These, and the shares of the predicted gain below, are tuned on curve fits.
const FIRST_RADIUS: f64 = 0.3;
const SHRINK: f64 = 0.35;
const SHRINK_BELOW: f64 = 0.1;
const CORRECT_BELOW: f64 = 0.5;
const GROW_ABOVE: f64 = 0.7;
/// The radius grows by the second factor if the gain was as predicted, to within this share.
const GROWTH: (f64, f64) = (2.0, 8.0);
const EXACT: f64 = 0.02;
/// Probes grow by this factor, up to the coarsest, while noise or a ripple swamps them.
const PROBE_GROWTH: f64 = 70.0;
const COARSEST_PROBE: f64 = 0.04;
/// Over a step of at most this many probes, smooth residuals must follow the model: the gain is
/// within `SWAMPED` times that predicted.
const SHORT_STEP: f64 = 10.0;
const SWAMPED: f64 = 0.9;
/// An iteration that gains this share of the cost shows that its probes were long enough.
const GOOD_PROGRESS: f64 = 0.2;
/// A full step that promises no more than this share of the cost is the last.
const TOLERANCE: f64 = 1e-10;
/// Only a step that gains less than this share is trusted to foretell the next.
const NEARLY: f64 = 1e-6;
/// A start is dropped when its last two iterations, or three, gain under these shares of its lag.
const PACE: [f64; 2] = [0.02, 0.05];
/// It is then close to a minimum if its last iteration gained under this share of the cost.
const SETTLING: f64 = 1e-4;
/// While three iterations make up this share of its lag, it may overrun its allotment by so many.
const OVERTIME: (f64, u32) = (0.2, 40);
/// Residuals under this share of the fitted values may be no more than their rounding.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// The batch holds the points of which the best is the start.
    Choosing,
    Probing,
    Stepping,
    /// The uncorrected trial, with its residuals.
    Correcting(Candidate, Vec<f64>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Converged,
    /// It gained too slowly to catch up with the best: close to a minimum, or not.
    Settling,
    Lagging,
    /// Its allotment ran out.
    Unfinished,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Levenberg {
    phase: Phase,
    batch: Matrix,
    jacobian: Jacobian,
    model: Model,
    /// From the point of `model` to the present one.
    last_move: Option<Move>,
    radius: f64,
    step: Step,
    predicted: f64,
    prices: Vec<f64>,
    /// What each of the last iterations gained, newest first.
    gains: [f64; 3],
    cost_to_beat: f64,
    overtime: u32,
    /// The probe with which it last made good progress.
    pub useful_probe: f64,
    pub ending: Ending,
}

impl Levenberg {
    /// Descends from the best of `starts`. The domain must be a cube. `radius` limits the first step.
    pub fn new(starts: Matrix, probe: f64, radius: Option<f64>, cost_to_beat: f64) -> Self {
        Self {
            phase: if starts.len() > 1 { Phase::Choosing } else { Phase::Probing },
            jacobian: Jacobian::new(&starts[0], starts.dim(), probe),
            batch: starts,
            model: Model::default(),
            last_move: None,
            radius: radius.unwrap_or(FIRST_RADIUS),
            step: Step::default(),
            predicted: 0.0,
            prices: Vec::new(),
            gains: [f64::INFINITY; 3],
            cost_to_beat,
            overtime: 0,
            useful_probe: probe,
            ending: Ending::Converged,
        }
    }

    /// The axes that matter little: to cross the cube changes the residuals by under their length.
    pub fn idle_axes(&self) -> impl Iterator<Item = usize> {
        let length = self.jacobian.cost().sqrt();
        (0..self.model.dim()).filter(move |&axis| self.model.sensitivity(axis) < length)
    }

    /// How far its cost may be above that of its minimum.
    pub fn doubt(&self) -> f64 {
        let rounding = ROUNDING * self.jacobian.size(&self.model);
        rounding * rounding
            + if self.ending == Ending::Settling { 10.0 * self.gains[0] } else { 0.0 }
    }

    fn choose(&mut self, outputs: &Outputs, values: &[f64]) -> Status {
        let score =
            |row: &[f64]| if row[0].is_finite() { outputs.score(row) } else { Score::WORST };
        let scores = outputs.rows(values).map(score).enumerate();
        let best = scores.reduce(|best, other| if other.1 < best.1 { other } else { best });
        let (place, score) = best.expect("a batch has points");
        self.jacobian = Jacobian::new(&self.batch[place], self.batch.dim(), self.jacobian.probe);
        self.phase = Phase::Probing;
        if score.cost.is_finite() { Status::Continue } else { Status::Done }
    }

    fn remodel(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let is_first = self.jacobian.residuals.is_empty();
        let Some(model) = self.jacobian.differentiate(context, &self.batch, values) else {
            return Status::Done;
        };
        let (last, cost) = (std::mem::replace(&mut self.model, model), self.jacobian.cost());
        // With constraints the curvature that matters is the Lagrangian's.
        if let Some(made) = self.last_move.take().filter(|_| !context.outputs.is_constrained()) {
            self.model.learn(last, &made, cost);
        }
        // Residuals within rounding of the fitted values can fall no further.
        let is_exact = cost.sqrt() <= f64::EPSILON * self.jacobian.size(&self.model);
        if is_exact && context.outputs.score(&self.jacobian.here.values).is_feasible() {
            return Status::Done;
        }
        match self.plan_step(context) {
            Status::Done if is_first && self.jacobian.has_turned() => {
                self.radius = FIRST_RADIUS;
                self.probe_again()
            }
            status => status,
        }
    }

    fn merit(&self, outputs: &Outputs, row: &[f64]) -> f64 {
        let violated = outputs.violations(row).zip(&self.prices).filter(|(by, _)| *by > 0.0);
        let merit = row[0] + violated.map(|(by, price)| by * price).sum::<f64>();
        if merit.is_nan() { f64::INFINITY } else { merit }
    }

    fn plan_step(&mut self, context: &Context<'_>) -> Status {
        loop {
            self.step = self.model.step(context.domain, &self.jacobian.here.point, self.radius);
            let relief =
                if context.outputs.is_constrained() { self.constrain(context) } else { 0.0 };
            self.predicted = self.model.gain(&self.step.along) + relief;
            if self.predicted > 0.0 {
                self.phase = Phase::Stepping;
                propose(
                    context.domain,
                    &self.jacobian.here.point,
                    &self.step.along,
                    &mut self.batch,
                );
                return Status::Continue;
            }
            // Walls and rounding can spoil a long step.
            self.radius = SHRINK * self.radius.min(norm(&self.step.along));
            if self.is_short() || !self.radius.is_normal() {
                return Status::Done;
            }
        }
    }

    /// Bends the step to the constraints, and returns how much their price should fall.
    fn constrain(&mut self, context: &Context<'_>) -> f64 {
        let (outputs, Jacobian { here, normals, .. }) = (context.outputs, &self.jacobian);
        let equalities: Vec<bool> = outputs.equalities().collect();
        // A violation is mended only as far as the radius reaches.
        let within_reach = |(j, &c): (usize, &f64)| {
            let reach = self.radius * norm(&normals[j]);
            c.min(reach).max(if equalities[j] { -reach } else { -f64::MAX.sqrt() })
        };
        let c: Vec<f64> = here.values[1..].iter().enumerate().map(within_reach).collect();
        let at = (context.domain, &here.point[..]);
        let Some(multipliers) =
            self.model.constrain(&mut self.step, at, normals, (&c, &equalities))
        else {
            self.step.along.fill(0.0);
            return 0.0;
        };
        self.prices.resize(c.len(), 0.0);
        update_prices(&mut self.prices, &multipliers);
        let mut expected = here.values.clone();
        (0..c.len()).for_each(|j| expected[1 + j] += dot(&normals[j], &self.step.along));
        self.merit(outputs, &here.values) - self.merit(outputs, &expected)
    }

    fn is_short(&self) -> bool {
        let is_short = |axis: usize| {
            self.step.along[axis].abs() <= SHORT_STEP * self.jacobian.probe_length(axis)
        };
        (0..self.batch.dim()).all(is_short)
    }

    fn is_slight(&self) -> bool {
        self.predicted <= TOLERANCE * self.jacobian.cost()
    }

    fn probe_again(&mut self) -> Status {
        self.phase = Phase::Probing;
        Status::Iteration
    }

    fn land(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let trial = Candidate { point: self.batch[0].to_vec(), values: values.to_vec() };
        let residuals = context.residuals.pop().expect("one point");
        match std::mem::replace(&mut self.phase, Phase::Stepping) {
            Phase::Correcting(first, its_residuals) if first.values[0] <= values[0] => {
                return self.judge(context, first, its_residuals);
            }
            Phase::Stepping if values[0].is_finite() && !context.outputs.is_constrained() => {
                if self.jacobian.cost() - values[0] < CORRECT_BELOW * self.predicted
                    && !(self.is_slight() || self.is_short())
                    && let Some(correction) = self
                        .model
                        .correction(&self.step, &self.jacobian.transposed_times(&residuals))
                {
                    propose(context.domain, &trial.point, &correction, &mut self.batch);
                    self.phase = Phase::Correcting(trial, residuals);
                    return Status::Continue;
                }
            }
            _ => {}
        }
        self.judge(context, trial, residuals)
    }

    fn judge(&mut self, context: &Context<'_>, trial: Candidate, residuals: Vec<f64>) -> Status {
        let merit = self.merit(context.outputs, &self.jacobian.here.values);
        let gain = merit - self.merit(context.outputs, &trial.values);
        let (ratio, length) = (gain / self.predicted, norm(&self.step.along));
        let (is_slight, is_short) = (self.is_slight(), self.is_short());
        let is_swamped = is_short && trial.values[0].is_finite() && (ratio - 1.0).abs() > SWAMPED;
        if ratio > GROW_ABOVE {
            let growth = if (ratio - 1.0).abs() < EXACT { GROWTH.1 } else { GROWTH.0 };
            self.radius =
                self.radius.max(growth * length).min(self.jacobian.extent(context.domain));
        } else if ratio < SHRINK_BELOW {
            self.radius = SHRINK * length.min(self.radius);
        }
        if gain > 0.0 {
            let along =
                trial.point.iter().zip(&self.jacobian.here.point).map(|(to, from)| to - from);
            let along = along.take(self.batch.dim()).collect();
            self.last_move =
                Some(Move { along, gain, carried: self.jacobian.transposed_times(&residuals) });
            (self.jacobian.here, self.jacobian.residuals) = (trial, residuals);
        }
        if is_slight && (self.step.damping == 0.0 || ratio <= GROW_ABOVE) {
            Status::Done
        } else if is_swamped {
            self.coarsen()
        } else if gain > 0.0 {
            self.record(gain, merit)
        } else if is_short {
            Status::Done
        } else {
            self.model.distrust_curvature();
            self.plan_step(context)
        }
    }

    /// The differences are noise: start again from here with longer probes.
    fn coarsen(&mut self) -> Status {
        let probe = PROBE_GROWTH * self.jacobian.probe;
        if probe > COARSEST_PROBE {
            return Status::Done;
        }
        // The point is evaluated again, since its value may have been a lucky one.
        let values = std::mem::take(&mut self.jacobian.here.values);
        self.jacobian = Jacobian::new(&self.jacobian.here.point, self.batch.dim(), probe);
        (self.jacobian.here.values, self.radius, self.last_move) = (values, FIRST_RADIUS, None);
        self.probe_again()
    }

    fn record(&mut self, gain: f64, merit: f64) -> Status {
        if gain > GOOD_PROGRESS * merit {
            self.useful_probe = self.jacobian.probe;
        }
        self.gains = [gain, self.gains[0], self.gains[1]];
        let (in_two, cost) = (self.gains[0] + self.gains[1], self.jacobian.cost());
        let (in_three, lag) = (in_two + self.gains[2], cost - self.cost_to_beat);
        // Where the gains shrink fast, the next is known to be slight without another Jacobian.
        let next = gain * (gain / self.gains[1]);
        let is_last = gain <= NEARLY * cost
            && 0.0 < next
            && next <= TOLERANCE * cost
            && self.step.damping == 0.0;
        if is_last || in_three <= TOLERANCE * cost {
            Status::Done
        } else if in_two <= PACE[0] * lag || in_three <= PACE[1] * lag {
            self.ending = if gain <= SETTLING * cost { Ending::Settling } else { Ending::Lagging };
            Status::Done
        } else {
            self.probe_again()
        }
    }
}

/// Makes `from + step` the batch. A step to a wall lands on it exactly.
fn propose(domain: &Domain, from: &[f64], step: &[f64], batch: &mut Matrix) {
    batch.resize(0);
    let point = batch.push(from);
    add_multiple(point, 1.0, step);
    for (axis, z) in point[..domain.dim].iter_mut().enumerate() {
        let rounding = 2.0 * f64::EPSILON * step[axis].abs();
        if *z <= domain.lower[axis] + rounding {
            *z = domain.lower[axis];
        } else if *z >= domain.upper[axis] - rounding {
            *z = domain.upper[axis];
        }
    }
    domain.snap(point);
}

impl Solver for Levenberg {
    fn ask(&mut self, context: &mut Context<'_>) {
        match self.phase {
            Phase::Choosing => return,
            Phase::Probing => {
                self.jacobian.place_probes(context.domain, &mut self.batch);
                *context.residuals = self.jacobian.take_room();
            }
            Phase::Stepping | Phase::Correcting(..) => {}
        }
        context.residuals.resize(self.batch.len(), Vec::new());
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        context.restate_residuals();
        let mut status = match self.phase {
            Phase::Choosing => self.choose(context.outputs, values),
            Phase::Probing => self.remodel(context, values),
            Phase::Stepping | Phase::Correcting(..) => self.land(context, values),
        };
        if status == Status::Iteration && context.progress() >= 1.0 {
            let lag = self.jacobian.cost() - self.cost_to_beat;
            let is_closing_in = lag > 0.0 && self.gains.iter().sum::<f64>() >= OVERTIME.0 * lag;
            self.overtime += 1;
            if !is_closing_in || self.overtime > OVERTIME.1 {
                (status, self.ending) = (Status::Done, Ending::Unfinished);
            }
        }
        if status == Status::Done {
            self.jacobian.release();
        }
        status
    }

    fn best(&self) -> Option<Candidate> {
        self.jacobian.cost().is_finite().then(|| self.jacobian.here.clone())
    }
}
