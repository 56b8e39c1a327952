//! BFGS on finite differences, in batches. With constraints it is sequential quadratic programming;
//! with none the quadratic step is just minus the gradient.
//!
//! An iteration probes the gradients, corrects the step for the constraints' curvature, and
//! searches along it. It moves an unbounded point u, which `fold` takes into the box. Where batches
//! are wide, the gradient at the likeliest steps is probed along with them, which saves a round.

mod learning;
mod steps;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::bfgs::Metric;
use super::differences::{Centre, Differences, FAR_INSIDE, Reading};
use super::line_search::LineSearch;
use super::quadratic::{self, Step};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm, scale, zero_row};
use crate::numeric::simd::Lanes;
use crate::problem::{Candidate, Domain, Integer, Outputs, fold, unfold, violation};
use crate::solvers::{Context, Solver, Status};

/// The most entries of a Jacobian: 160 MB, of which a few copies are made.
pub const MAX_JACOBIAN: usize = 20_000_000;
const MAX_FAILURES: u32 = 3;
/// The stopping test sums the gains of this many iterations.
const WINDOW: usize = 5;
/// It has converged if its last gain was under this share of f, or of its lag.
const CONVERGED: f64 = 1e-4;
/// Gains and curvatures count only if they are these multiples of the noise.
const GAIN_OVER_NOISE: f64 = 10.0;
const CURVATURE_OVER_NOISE: f64 = 3.0;
/// With so many variables even the first step is interpolated: a batch of lengths would overshoot,
/// and bend many of them round their walls.
const MANY: usize = 30;
/// The first step of a cautious descent, as a share of the unit.
const CAUTIOUS_STEP: f64 = 0.01;
/// The shares of their violation that a step may leave, if the constraints cannot be met at once.
const AMBITIONS: [f64; 4] = [1.0, 0.1, 0.01, 0.0];
/// A larger f, in its unit, counts as a failure.
const HUGE: f64 = 1e100;
/// Integers with more values than this can descend like reals.
const LEAST_FINE_INTEGER: f64 = 100.0;

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// Probing from this axis on.
    Probing(usize),
    Correcting,
    Searching(LineSearch),
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QuasiNewton {
    equalities: Vec<bool>,
    batch: Matrix,
    best: Candidate,
    u: Vec<f64>,
    /// `[f, c...]` at u. Here and below f is multiplied by `unit`.
    values: Vec<f64>,
    unit: f64,
    first_cost: f64,
    cost_to_beat: f64,
    /// If f is undefined at the start, it is taken for 0 until the constraints lead to a value.
    seeks_value: bool,
    is_cautious: bool,
    /// Whether it goes on however far it lags.
    pub is_patient: bool,
    metric: Metric,
    is_sized: bool,
    differences: Differences,
    /// Whether `step` has been taken and not yet learnt from, and the gradients before it.
    has_stepped: bool,
    old_gradients: Matrix,
    /// Added to each inequality, so that the answer lands on the feasible side.
    margins: Vec<f64>,
    multipliers: Vec<f64>,
    /// The price of each violation in the line search.
    prices: Vec<f64>,
    /// The step along the columns of M and along the probes, and the path u + a line + a^2 bend.
    z: Vec<f64>,
    step: Vec<f64>,
    line: Vec<f64>,
    bend: Vec<f64>,
    /// How many steps of the batch have their gradients probed after them.
    probed_steps: usize,
    gains: [f64; WINDOW],
    failures: u32,
    /// The iteration in which every step of a batch last failed or met one penalty.
    blocked_at: Option<u32>,
    phase: Phase,
    /// Room for the rows of a batch.
    #[serde(skip)]
    rows: Vec<f64>,
}

impl QuasiNewton {
    pub fn fits_in_memory(domain: &Domain, outputs: &Outputs) -> bool {
        outputs.width() * domain.dim <= MAX_JACOBIAN
    }

    /// It moves the real variables, of which there must be one unless `with_fine_integers` follows.
    pub fn new(domain: &Domain, outputs: &Outputs, start: &Candidate, cost_to_beat: f64) -> Self {
        let (dim, count) = (domain.dim, outputs.senses.len());
        let mut u = start.point.clone();
        unfold(domain, &mut u);
        let seeks_value = start.values[0] == f64::INFINITY;
        // A power of two that brings |f| near 1, so that the scale of f changes nothing.
        let size = f64::from_bits(start.values[0].to_bits() & f64::INFINITY.to_bits());
        let unit = if size.is_normal() { 1.0 / size } else { 1.0 };
        let mut values = start.values.clone();
        rescale(&mut values, 1 + count, unit, seeks_value);
        Self {
            equalities: outputs.equalities().collect(),
            batch: Matrix::empty(dim),
            best: start.clone(),
            u,
            unit,
            first_cost: start.values[0] * unit,
            cost_to_beat: if seeks_value { f64::INFINITY } else { cost_to_beat * unit },
            seeks_value,
            is_cautious: false,
            is_patient: false,
            metric: Metric::identity(dim),
            is_sized: false,
            differences: Differences::new(domain.reals(), 0.0, dim, &values),
            values,
            has_stepped: false,
            old_gradients: Matrix::zeros(1 + count, dim),
            margins: Vec::new(),
            multipliers: vec![0.0; count],
            prices: vec![0.0; count],
            z: Vec::new(),
            step: Vec::new(),
            line: zero_row(dim),
            bend: zero_row(dim),
            probed_steps: 0,
            gains: [f64::INFINITY; WINDOW],
            failures: 0,
            blocked_at: None,
            phase: Phase::Probing(0),
            rows: Vec::new(),
        }
    }

    /// Has it keep to the basin in which it starts.
    pub fn cautious(self) -> Self {
        Self { is_cautious: true, ..self }
    }

    pub fn fine_integers(domain: &Domain) -> impl Iterator<Item = &Integer> {
        domain.integers.iter().filter(|it| domain.width(it.axis) > LEAST_FINE_INTEGER * it.cell)
    }

    /// Has it also move the integers that have many values, whose rounding it takes for noise.
    pub fn with_fine_integers(mut self, domain: &Domain) -> Self {
        let fine = || Self::fine_integers(domain);
        let axes = fine().map(|integer| integer.axis).chain(self.differences.axes).collect();
        let cell = fine().map(|integer| integer.cell).fold(0.0, f64::max);
        self.differences = Differences::new(axes, cell, domain.dim, &self.values);
        self
    }

    /// Whether its last steps ran into a region where f fails.
    pub fn is_blocked(&self) -> bool {
        self.blocked_at.is_some_and(|count| count + MAX_FAILURES + 1 >= self.differences.count)
    }

    /// The size of the noise, ripple or rounding that it has met.
    pub fn noise(&self) -> f64 {
        self.differences.noise.unwrap_or(0.0) / self.unit
    }

    /// Its latest gains, and all that it has gained.
    pub fn gains(&self) -> (f64, f64) {
        let total = (self.first_cost - self.values[0]).abs();
        (self.gains.iter().sum::<f64>() / self.unit, total / self.unit)
    }

    /// Whether it has reached a minimum, and not been stopped or given up on the way to one.
    pub fn has_converged(&self) -> bool {
        let (gain, f) = (self.gains[WINDOW - 1], self.values[0]);
        let size = (f - self.cost_to_beat).max(f.abs()).max(CONVERGED * CONVERGED);
        matches!(self.phase, Phase::Done)
            && (gain.is_infinite()
                || self.has_arrived()
                || gain <= (CONVERGED * size).max(self.differences.resolution(f, GAIN_OVER_NOISE)))
    }

    fn read_probes(&mut self, first: usize, values: &[f64]) {
        let Self { u, values: here, multipliers, metric, .. } = self;
        let centre = Centre { u, values: here, multipliers, metric };
        self.phase = match self.differences.read(first, centre, values) {
            Reading::From(next) => Phase::Probing(next),
            Reading::Complete => {
                self.learn();
                self.plan().unwrap_or(Phase::Done)
            }
        };
    }

    fn whitened_gradients(&self) -> Cow<'_, Matrix> {
        let mut gradients = Cow::Borrowed(&self.differences.gradients);
        if !self.metric.is_dense() {
            (0..gradients.len()).for_each(|j| self.metric.whiten(&mut gradients.to_mut()[j]));
        }
        gradients
    }

    fn with_margins(&self, row: &[f64]) -> Vec<f64> {
        row[1..].iter().zip(&self.margins).map(|(c, margin)| c + margin).collect()
    }

    /// Finds the step, and what to evaluate next. `None` if there is no step to take.
    fn plan(&mut self) -> Option<Phase> {
        let gradients = self.whitened_gradients();
        let (Step { z, multipliers }, share) = AMBITIONS.into_iter().find_map(|share| {
            let mut c = self.with_margins(&self.values);
            let unmet = c.iter_mut().zip(&self.equalities).filter(|(c, is)| **is || **c > 0.0);
            unmet.for_each(|(c, _)| *c *= share);
            Some((quadratic::solve(&gradients, &c, &self.equalities)?, share))
        })?;
        quadratic::update_prices(&mut self.prices, &multipliers);
        self.step.clone_from(&z);
        (self.z, self.multipliers) = (z, multipliers);
        let binds = share == 1.0 && self.is_bound();
        if self.is_cautious && self.differences.count == 0 && !binds {
            scale(&mut self.step, CAUTIOUS_STEP);
            scale(&mut self.z, CAUTIOUS_STEP);
        }
        self.metric.unwhiten(&mut self.step);
        self.metric.displace(&self.step, &mut self.line);
        self.bend.fill(0.0);
        let next = if binds { Phase::Correcting } else { self.line_search() };
        norm(&self.line).is_normal().then_some(next)
    }

    /// Whether a constraint holds the planned step back.
    fn is_bound(&self) -> bool {
        self.multipliers.iter().any(|&multiplier| multiplier != 0.0)
    }

    fn line_search(&self) -> Phase {
        let is_free = !self.is_bound();
        let search = LineSearch::new(self.merit(&self.values), self.is_cautious, is_free);
        let trusts_model = is_free
            && (self.differences.width == 1 || !self.metric.is_dense())
            && (self.differences.count > 0 || (self.u.len() >= MANY && !self.is_cautious))
            && !self.differences.is_central;
        Phase::Searching(if trusts_model {
            search.expecting(0.5 * dot(&self.z, &self.z), self.u.len())
        } else {
            search
        })
    }

    /// The second-order correction (Nocedal and Wright, section 18.3), from the values at u + M z.
    fn correct(&mut self, there: &[f64]) {
        self.phase = self.line_search();
        if there[1..].contains(&f64::INFINITY) {
            return;
        }
        let (gradients, mut c) = (self.whitened_gradients(), self.with_margins(there));
        c.iter_mut().zip(1..).for_each(|(c, j)| *c -= dot(&gradients[j], &self.z));
        if let Some(Step { z: mut bend, .. }) = quadratic::solve(&gradients, &c, &self.equalities) {
            add_multiple(&mut bend, -1.0, &self.z);
            if norm(&bend) < norm(&self.z) {
                self.metric.unwhiten(&mut bend);
                self.metric.displace(&bend, &mut self.bend);
            }
        }
    }

    /// f plus the priced violations.
    fn merit(&self, row: &[f64]) -> f64 {
        let terms = row[1..].iter().zip(&self.margins).zip(&self.equalities);
        let violations = terms.map(|((c, margin), &equality)| violation(c + margin, equality));
        let merit =
            row[0] + violations.zip(&self.prices).map(|(it, price)| it * price).sum::<f64>();
        if merit.is_nan() { f64::INFINITY } else { merit }
    }
}

/// Rewrites rows as the descent takes them: f in its unit, and nothing too large to square.
fn rescale(values: &mut [f64], width: usize, unit: f64, seeks_value: bool) {
    if width == 1 && !seeks_value {
        return values
            .iter_mut()
            .for_each(|f| *f = f64::INFINITY.when(*f * unit > HUGE, *f * unit));
    }
    for row in values.chunks_exact_mut(width) {
        row[0] *= unit;
        if seeks_value && row[width - 1] < f64::INFINITY {
            row[0] = 0.0;
        } else if row[0] > HUGE {
            row[0] = f64::INFINITY;
        }
        row[1..].iter_mut().for_each(|c| *c = c.max(FAR_INSIDE));
    }
}

impl Solver for QuasiNewton {
    fn ask(&mut self, context: &mut Context<'_>) {
        let domain = context.domain;
        self.differences.width = context.width;
        self.batch.resize(0);
        match &self.phase {
            &Phase::Probing(first) => {
                let Self { u, values, multipliers, metric, .. } = self;
                let centre = Centre { u, values, multipliers, metric };
                self.differences.push(first, centre, &mut self.batch);
            }
            Phase::Correcting => self.push_steps([1.0].into_iter()),
            Phase::Searching(search) => self.push_search(&search.clone(), context),
            Phase::Done => unreachable!("a finished solver is not asked"),
        }
        fold(domain, self.batch.used_mut());
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        self.best.improve(context.outputs, self.batch.rows(), values);
        let mut rows = std::mem::take(&mut self.rows);
        values.clone_into(&mut rows);
        rescale(&mut rows, self.values.len(), self.unit, self.seeks_value);
        let count = self.differences.count;
        match std::mem::replace(&mut self.phase, Phase::Done) {
            _ if self.seeks_value && self.best.values[0] < f64::INFINITY => {}
            Phase::Probing(first) => self.read_probes(first, &rows),
            Phase::Correcting => self.correct(&rows),
            Phase::Searching(search) => self.search(search, context, &rows),
            Phase::Done => {}
        }
        self.rows = rows;
        match self.phase {
            Phase::Done => Status::Done,
            _ if self.differences.count > count => Status::Iteration,
            _ => Status::Continue,
        }
    }

    fn best(&self) -> Option<Candidate> {
        Some(self.best.clone())
    }
}
