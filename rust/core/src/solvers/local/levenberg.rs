//! Levenberg-Marquardt, as a trust-region method (Moré 1978) on forward differences.
//!
//! An iteration probes the Jacobian, then tries steps until one gains. A step that gains less than
//! it should is corrected once for the valley's curve. With constraints the step meets their
//! linearisation, and is judged with a price on each violation.

use serde::{Deserialize, Serialize};

use super::gauss_newton::{Model, Step};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm};
use crate::problem::{Candidate, Domain, Goal, Outputs, Score};
use crate::solvers::{Context, Solver, Status};

/// In the cube. These, and the shares of the predicted gain below, are tuned on curve fits.
const FIRST_RADIUS: f64 = 0.3;
const SHRINK: f64 = 0.35;
const SHRINK_BELOW: f64 = 0.1;
const CORRECT_BELOW: f64 = 0.5;
const GROW_ABOVE: f64 = 0.7;
/// The length of a probe beside its variable's scale: a few times the root of the precision.
pub const FINEST_PROBE: f64 = 1e-7;
/// Probes grow by this factor, up to the coarsest, while noise or a ripple swamps them.
const PROBE_GROWTH: f64 = 70.0;
const COARSEST_PROBE: f64 = 0.04;
/// Over a step of at most this many probes, smooth residuals must follow the model.
const SHORT_STEP: f64 = 10.0;
/// A full step that promises no more than this share of the cost is the last.
const TOLERANCE: f64 = 1e-10;
/// A start is dropped when this many iterations gain under `PACE` of its lag behind the best.
const WINDOW: usize = 3;
const PACE: f64 = 0.05;

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// The batch holds the points of which the best is the start.
    Choosing,
    Probing,
    Stepping,
    /// The uncorrected trial, with its residuals.
    Correcting(Candidate, Vec<f64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Levenberg {
    phase: Phase,
    batch: Matrix,
    here: Candidate,
    /// At `here`. Empty if they are to be evaluated with the next probes.
    residuals: Vec<f64>,
    /// The Jacobian of the residuals, a column at a time, and of the constraints, a row at a time.
    columns: Vec<Vec<f64>>,
    normals: Matrix,
    model: Model,
    /// A probe is `probe` times its axis's scale long, and goes to its side: 1 or -1.
    probe: f64,
    scales: Vec<f64>,
    sides: Vec<f64>,
    radius: f64,
    step: Step,
    predicted: f64,
    prices: Vec<f64>,
    /// What each of the last iterations gained, newest first.
    gains: [f64; WINDOW],
    cost_to_beat: f64,
    /// The probe with which it last made good progress.
    pub useful_probe: f64,
    /// Whether it was dropped short of a minimum.
    pub is_dropped: bool,
}

impl Levenberg {
    /// Descends from the best of `starts`. The domain must be a cube.
    pub fn new(starts: Matrix, probe: f64, cost_to_beat: f64) -> Self {
        let dim = starts.dim();
        Self {
            phase: if starts.len() > 1 { Phase::Choosing } else { Phase::Probing },
            here: Candidate { point: starts[0].to_vec(), values: Vec::new() },
            batch: starts,
            residuals: Vec::new(),
            columns: Vec::new(),
            normals: Matrix::empty(dim),
            model: Model::default(),
            probe,
            scales: Vec::new(),
            sides: vec![1.0; dim],
            radius: FIRST_RADIUS,
            step: Step::default(),
            predicted: 0.0,
            prices: Vec::new(),
            gains: [f64::INFINITY; WINDOW],
            cost_to_beat,
            useful_probe: probe,
            is_dropped: false,
        }
    }

    fn choose(&mut self, outputs: &Outputs, values: &[f64]) -> Status {
        let scores = outputs
            .rows(values)
            .map(|row| if row[0].is_finite() { outputs.score(row) } else { Score::WORST });
        let best =
            scores.enumerate().reduce(|best, other| if other.1 < best.1 { other } else { best });
        let (place, score) = best.expect("a batch has points");
        self.here.point.copy_from_slice(&self.batch[place]);
        self.phase = Phase::Probing;
        if score.cost.is_finite() { Status::Continue } else { Status::Done }
    }

    fn probe_length(&self, axis: usize) -> f64 {
        // A box far from zero may be too narrow for a share of it to be told from rounding.
        (self.probe * self.scales[axis]).max(1e-13 * self.here.point[axis].abs())
    }

    fn place_probes(&mut self, domain: &Domain) {
        let point = &self.here.point;
        if self.scales.is_empty() {
            let scale = |z: &f64| if *z == 0.0 { 1e-3 } else { z.abs().clamp(1e-9, 1.0) };
            self.scales = point.iter().map(scale).collect();
        }
        let mut lengths: Vec<f64> = (0..domain.dim).map(|axis| self.probe_length(axis)).collect();
        let mut probes = Matrix::empty(domain.dim);
        if self.residuals.is_empty() {
            probes.push(point);
        }
        domain.integers.iter().for_each(|integer| lengths[integer.axis] = integer.cell);
        for (axis, length) in lengths.into_iter().enumerate() {
            let (range, offset) =
                (domain.lower[axis]..=domain.upper[axis], self.sides[axis] * length);
            let offset = if range.contains(&(point[axis] + offset)) { offset } else { -offset };
            probes.push(point)[axis] = (point[axis] + offset).clamp(*range.start(), *range.end());
        }
        // The old Jacobian goes before the new one comes.
        (self.batch, self.columns) = (probes, Vec::new());
    }

    /// Turns the residuals at the probes into the Jacobian, in place.
    fn differentiate(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let (dim, mut rows) = (context.domain.dim, context.outputs.rows(values));
        self.columns = std::mem::take(context.residuals);
        let first = self.columns.len() - dim;
        if first > 0 {
            self.residuals = self.columns.remove(0);
            self.here.values = rows.next().expect("the point itself").to_vec();
        }
        if !self.here.values[0].is_finite() {
            return Status::Done;
        }
        let mut has_turned = false;
        self.normals = Matrix::zeros(self.here.values.len() - 1, dim);
        for (axis, (column, row)) in self.columns.iter_mut().zip(rows).enumerate() {
            let inverse = 1.0 / (self.batch[first + axis][axis] - self.here.point[axis]);
            if !(row[0] * inverse).is_finite() {
                // The axis sits out this iteration, and is probed on the other side in the next.
                has_turned |= self.sides[axis] > 0.0;
                self.sides[axis] = -self.sides[axis];
                *column = Vec::new();
                continue;
            }
            column.iter_mut().zip(&self.residuals).for_each(|(r, here)| *r = (*r - here) * inverse);
            for (j, (c, here)) in row.iter().zip(&self.here.values).skip(1).enumerate() {
                let slope = (c - here) * inverse;
                self.normals[j][axis] = if slope.is_finite() { slope } else { 0.0 };
            }
        }
        self.model = Model::new(&self.columns, &self.residuals);
        let size = self.rescale(context.domain);
        // Residuals within rounding of the model's size can fall no further.
        if self.here.values[0].sqrt() <= f64::EPSILON * size
            && context.outputs.score(&self.here.values).is_feasible()
        {
            return Status::Done;
        }
        match self.plan_step(context) {
            Status::Done if has_turned && first > 0 => self.probe_again(),
            status => status,
        }
    }

    /// Gives each axis the scale on which it changes the model by the model's own size, which it
    /// returns. The size is not known, but an amplitude times its column is about that.
    fn rescale(&mut self, domain: &Domain) -> f64 {
        let own = |axis: usize| self.here.point[axis].abs().min(1.0);
        let effects = (0..domain.dim).map(|axis| own(axis) * self.model.sensitivity(axis));
        let size = effects.fold(self.here.values[0].sqrt(), f64::max);
        for axis in 0..domain.dim {
            let reach = (size / self.model.sensitivity(axis)).min(1e3 * self.scales[axis]);
            self.scales[axis] = reach.max(own(axis)).min(1.0);
        }
        size
    }

    fn merit(&self, outputs: &Outputs, row: &[f64]) -> f64 {
        let priced =
            outputs.violations(row).zip(&self.prices).filter(|(violation, _)| *violation > 0.0);
        let merit = row[0] + priced.map(|(violation, price)| violation * price).sum::<f64>();
        if merit.is_nan() { f64::INFINITY } else { merit }
    }

    fn plan_step(&mut self, context: &Context<'_>) -> Status {
        let (domain, point) = (context.domain, &self.here.point);
        self.step = self.model.step(domain, point, self.radius);
        let relief = if context.outputs.is_constrained() { self.constrain(context) } else { 0.0 };
        self.predicted = self.model.gain(&self.step.along) + relief;
        if self.predicted > 0.0 {
            self.phase = Phase::Stepping;
            self.propose(domain, self.here.point.clone(), &self.step.along.clone());
            return Status::Continue;
        }
        // Walls and rounding can spoil a long step.
        self.radius = SHRINK * self.radius.min(norm(&self.step.along));
        if self.is_short() || !self.radius.is_normal() {
            Status::Done
        } else {
            self.plan_step(context)
        }
    }

    /// Bends the step to the constraints, and returns how much their price should fall.
    fn constrain(&mut self, context: &Context<'_>) -> f64 {
        let (outputs, row) = (context.outputs, &self.here.values);
        let equalities: Vec<bool> = outputs.equalities().collect();
        // A violation is mended only as far as the radius reaches.
        let within_reach = |(j, &c): (usize, &f64)| {
            let reach = self.radius * norm(&self.normals[j]);
            c.min(reach).max(if equalities[j] { -reach } else { -f64::MAX.sqrt() })
        };
        let c: Vec<f64> = row[1..].iter().enumerate().map(within_reach).collect();
        let at = (context.domain, &self.here.point[..]);
        let Some(multipliers) =
            self.model.constrain(&mut self.step, at, &self.normals, (&c, &equalities))
        else {
            self.step.along.fill(0.0);
            return 0.0;
        };
        // Powell's (1978) prices, with room to spare.
        self.prices.resize(c.len(), 0.0);
        for (price, multiplier) in self.prices.iter_mut().zip(multipliers) {
            *price = (2.0 * multiplier.abs()).max(0.5 * *price + multiplier.abs());
        }
        let mut expected = row.clone();
        (0..c.len()).for_each(|j| expected[1 + j] += dot(&self.normals[j], &self.step.along));
        self.merit(outputs, row) - self.merit(outputs, &expected)
    }

    fn propose(&mut self, domain: &Domain, mut point: Vec<f64>, step: &[f64]) {
        add_multiple(&mut point, 1.0, step);
        for (axis, z) in point[..domain.dim].iter_mut().enumerate() {
            // A step to a wall lands on it exactly.
            let (lower, upper, rounding) =
                (domain.lower[axis], domain.upper[axis], 2.0 * f64::EPSILON * step[axis].abs());
            *z = if *z <= lower + rounding {
                lower
            } else if *z >= upper - rounding {
                upper
            } else {
                *z
            };
        }
        domain.snap(&mut point);
        self.batch.resize(0);
        self.batch.push(&point);
    }

    fn is_short(&self) -> bool {
        let lengths = self.step.along[..self.batch.dim()].iter().enumerate();
        lengths.into_iter().all(|(axis, step)| step.abs() <= SHORT_STEP * self.probe_length(axis))
    }

    fn probe_again(&mut self) -> Status {
        self.phase = Phase::Probing;
        Status::Iteration
    }

    fn land(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let outputs = context.outputs;
        let mut trial = Candidate { point: self.batch[0].to_vec(), values: values.to_vec() };
        let mut residuals = context.residuals.pop().expect("one point");
        let (cost, merit) = (self.here.values[0], self.merit(outputs, &self.here.values));
        let is_slight = self.predicted <= TOLERANCE * cost;
        match std::mem::replace(&mut self.phase, Phase::Stepping) {
            Phase::Correcting(first, its_residuals) if first.values[0] <= values[0] => {
                (trial, residuals) = (first, its_residuals);
            }
            Phase::Stepping if values[0].is_finite() && !outputs.is_constrained() => {
                if cost - values[0] < CORRECT_BELOW * self.predicted
                    && !(is_slight || self.is_short())
                    && let Some(correction) =
                        self.model.correction(&self.step, &self.columns, &residuals)
                {
                    self.propose(context.domain, trial.point.clone(), &correction);
                    self.phase = Phase::Correcting(trial, residuals);
                    return Status::Continue;
                }
            }
            _ => {}
        }
        let gain = merit - self.merit(outputs, &trial.values);
        let (ratio, length) = (gain / self.predicted, norm(&self.step.along));
        let is_swamped =
            self.is_short() && trial.values[0].is_finite() && (ratio - 1.0).abs() > 0.9;
        if ratio > GROW_ABOVE {
            self.radius = self.radius.max(2.0 * length).min(1.0);
        } else if ratio < SHRINK_BELOW {
            self.radius = SHRINK * length.min(self.radius);
        }
        if gain > 0.0 {
            (self.here, self.residuals) = (trial, residuals);
        }
        if is_slight && (self.step.damping == 0.0 || ratio <= GROW_ABOVE) {
            Status::Done
        } else if is_swamped {
            self.coarsen()
        } else if gain > 0.0 {
            self.record(gain, merit)
        } else if self.is_short() {
            Status::Done
        } else {
            self.plan_step(context)
        }
    }

    /// The differences are noise: start again from here with longer probes.
    fn coarsen(&mut self) -> Status {
        self.probe *= PROBE_GROWTH;
        if self.probe > COARSEST_PROBE {
            return Status::Done;
        }
        // A value that was accepted may have been a lucky one.
        (self.radius, self.residuals, self.scales) = (FIRST_RADIUS, Vec::new(), Vec::new());
        self.probe_again()
    }

    fn record(&mut self, gain: f64, merit: f64) -> Status {
        if gain > 0.2 * merit {
            self.useful_probe = self.probe;
        }
        self.gains.rotate_right(1);
        self.gains[0] = gain;
        let (gained, cost) = (self.gains.iter().sum::<f64>(), self.here.values[0]);
        if gained <= TOLERANCE * cost {
            return Status::Done;
        }
        self.is_dropped = gained <= PACE * (cost - self.cost_to_beat);
        if self.is_dropped { Status::Done } else { self.probe_again() }
    }
}

impl Solver for Levenberg {
    fn ask(&mut self, context: &mut Context<'_>) {
        match self.phase {
            Phase::Choosing => return,
            Phase::Probing => self.place_probes(context.domain),
            Phase::Stepping | Phase::Correcting(..) => {}
        }
        context.residuals.resize(self.batch.len(), Vec::new());
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let Goal::Residuals(loss) = context.outputs.goal else {
            unreachable!("the rule checks it")
        };
        context.residuals.iter_mut().for_each(|residuals| loss.restate(residuals));
        let mut status = match self.phase {
            Phase::Choosing => self.choose(context.outputs, values),
            Phase::Probing => self.differentiate(context, values),
            Phase::Stepping | Phase::Correcting(..) => self.land(context, values),
        };
        if status == Status::Iteration && context.progress() >= 1.0 {
            (status, self.is_dropped) = (Status::Done, true);
        }
        if status == Status::Done {
            (self.residuals, self.columns) = (Vec::new(), Vec::new());
        }
        status
    }

    fn best(&self) -> Option<Candidate> {
        self.here.values.first().is_some_and(|cost| cost.is_finite()).then(|| self.here.clone())
    }
}
