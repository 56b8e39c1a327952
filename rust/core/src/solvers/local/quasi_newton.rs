//! BFGS on finite differences, in batches. With constraints it is sequential quadratic programming;
//! with none the quadratic step is just minus the gradient.
//!
//! An iteration probes the gradients, corrects the step for the constraints' curvature, and
//! searches along it. It moves an unbounded point u, which `fold` takes into the box.

use serde::{Deserialize, Serialize};

use super::bfgs::{Metric, divide, multiply};
use super::quadratic::{self, Step};
use crate::numeric::matrix::{Matrix, Rows, add_multiple, dot, norm, scale, zero_row};
use crate::problem::{Candidate, Domain, Outputs, fold, unfold};
use crate::solvers::{Context, Solver, Status};

const FIRST_PROBE_LENGTH: f64 = 1e-6;
const STEP_LENGTHS: [f64; 4] = [0.1, 0.3, 1.0, 3.0];
const MAX_LINE_BATCHES: u32 = 5;
const MAX_FAILURES: u32 = 3;
/// One iteration in this many probes on both sides.
const CURVATURE_PERIOD: u32 = 4;
/// The stopping test sums the gains of this many iterations.
const WINDOW: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// Probing along `reals`, from this one on.
    Probing(usize),
    Correcting,
    /// Trying `STEP_LENGTHS` times `factor`.
    Searching {
        factor: f64,
        batches: u32,
    },
    Done,
}

/// The best point of a line search so far.
#[derive(Clone, Serialize, Deserialize)]
struct Landing {
    length: f64,
    values: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QuasiNewton {
    equalities: Vec<bool>,
    batch: Matrix,
    best: Candidate,
    /// The axes that are not integers.
    reals: Vec<usize>,
    u: Vec<f64>,
    /// `[f, c...]` at u. Here and below f is multiplied by `unit`.
    values: Vec<f64>,
    unit: f64,
    cost_to_beat: f64,
    metric: Metric,
    is_sized: bool,
    probe_length: f64,
    /// A row for f and for each constraint, along the probes.
    gradients: Matrix,
    curvatures: Vec<f64>,
    /// The last step along the probes, and the gradients before it.
    last: Option<(Vec<f64>, Matrix)>,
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
    landing: Option<Landing>,
    gains: [f64; WINDOW],
    failures: u32,
    iterations: u32,
    /// After any failure all differences are central.
    has_failed: bool,
    phase: Phase,
}

impl QuasiNewton {
    pub fn new(domain: &Domain, outputs: &Outputs, start: &Candidate, cost_to_beat: f64) -> Self {
        let (dim, count) = (domain.dim, outputs.senses.len());
        let mut u = start.point.clone();
        unfold(domain, &mut u);
        // A power of two that brings |f| near 1, so that the scale of f changes nothing.
        let size = f64::from_bits(start.values[0].to_bits() & f64::INFINITY.to_bits());
        let unit = if size == 0.0 { 1.0 } else { 1.0 / size };
        let mut values = start.values.clone();
        values[0] *= unit;
        Self {
            equalities: outputs.equalities().collect(),
            batch: Matrix::empty(dim),
            best: start.clone(),
            reals: domain.reals(),
            u,
            values,
            unit,
            cost_to_beat: cost_to_beat * unit,
            metric: Metric::identity(dim),
            is_sized: false,
            probe_length: FIRST_PROBE_LENGTH,
            gradients: Matrix::zeros(1 + count, dim),
            curvatures: zero_row(dim),
            last: None,
            margins: Vec::new(),
            multipliers: vec![0.0; count],
            prices: vec![0.0; count],
            z: Vec::new(),
            step: Vec::new(),
            line: Vec::new(),
            bend: Vec::new(),
            landing: None,
            gains: [f64::INFINITY; WINDOW],
            failures: 0,
            iterations: 0,
            has_failed: false,
            phase: Phase::Probing(0),
        }
    }

    /// Probes on one side cost half as much, but do not measure curvature.
    fn sides(&self) -> usize {
        if self.has_failed || self.iterations % CURVATURE_PERIOD == 1 { 2 } else { 1 }
    }

    fn probe_offsets(&self) -> [f64; 2] {
        let one_sided = (1e-3 * self.probe_length).max(self.rounding());
        let length = if self.sides() == 2 { self.probe_length } else { one_sided };
        [length, -length]
    }

    /// The shortest probe whose effect on f stands clear of rounding.
    fn rounding(&self) -> f64 {
        (1e-15 * self.values[0].abs()).sqrt()
    }

    fn along(&self, length: f64) -> Vec<f64> {
        let mut point = self.u.clone();
        add_multiple(&mut point, length, &self.line);
        add_multiple(&mut point, length * length, &self.bend);
        point
    }

    fn lagrangian(&self, row: &[f64]) -> f64 {
        row[0] + dot(&self.multipliers, &row[1..])
    }

    fn read_probes(&mut self, first: usize, values: &[f64]) {
        let (width, here) = (self.values.len(), self.lagrangian(&self.values));
        // A short probe is lost on a function with few digits, and a failed one tells nothing.
        let is_blind = |row: &[f64]| row == self.values || !row[0].is_finite();
        if self.sides() == 1 && values.chunks_exact(width).any(is_blind) {
            (self.has_failed, self.phase) = (true, Phase::Probing(0));
            return;
        }
        let pairs = values.chunks_exact(self.sides() * width);
        let (length, failed) = (self.probe_offsets()[0], vec![f64::INFINITY; width]);
        let next = first + pairs.len();
        for (&probe, pair) in self.reals[first..].iter().zip(pairs) {
            // A probe that fails, or meets a wall of large penalties, leaves a one-sided difference.
            let (ahead, behind) = (&pair[..width], pair.get(width..2 * width).unwrap_or(&failed));
            let sides = [(ahead, behind), (behind, ahead)].map(|(row, opposite)| {
                let (rise, usual) = (row[0] - self.values[0], (opposite[0] - self.values[0]).abs());
                let is_penalty = rise > 1e3 * self.values[0].abs() && rise > 1e6 * usual;
                (row[0].is_finite() && !is_penalty).then_some(row)
            });
            let distance = length * sides.iter().flatten().count().max(1) as f64;
            let [ahead, behind] = sides.map(|side| side.unwrap_or(&self.values));
            for j in 0..width {
                self.gradients[j][probe] = (ahead[j] - behind[j]) / distance;
            }
            let curvature = self.lagrangian(ahead) + self.lagrangian(behind) - 2.0 * here;
            self.curvatures[probe] = if sides.contains(&None) { 0.0 } else { curvature };
        }
        if next < self.reals.len() {
            self.phase = Phase::Probing(next);
        } else {
            self.learn();
            self.phase = self.plan().unwrap_or(Phase::Done);
        }
    }

    /// Fits M to the curvature along each probe, and to the last step.
    fn learn(&mut self) {
        if self.margins.len() < self.multipliers.len() {
            let rows = self.equalities.iter().zip(1..);
            let margin =
                |(&equality, j)| if equality { 0.0 } else { 1e-12 * norm(&self.gradients[j]) };
            self.margins = rows.map(margin).collect();
        }
        let factors = self.stretches();
        self.metric.stretch(&factors);
        (0..self.gradients.len()).for_each(|j| multiply(&mut self.gradients[j], &factors));
        let Some((mut s, mut old)) = self.last.take() else { return };
        divide(&mut s, &factors);
        for j in 0..old.len() {
            multiply(&mut old[j], &factors);
            add_multiple(&mut old[j], -1.0, &self.gradients[j]);
        }
        let weights: Vec<f64> =
            [1.0].iter().chain(&self.multipliers).map(|weight| -weight).collect();
        let mut y = zero_row(old.dim());
        old.combine(&weights, &mut y);
        self.metric.learn(s, y, &mut self.gradients);
    }

    fn stretches(&mut self) -> Vec<f64> {
        if !std::mem::replace(&mut self.is_sized, true) {
            // The first step is as long as the box is wide.
            let slope = norm(&self.gradients[0]);
            let factor = if slope.is_normal() { 1.0 / slope.sqrt() } else { 1.0 };
            self.probe_length /= factor;
            return vec![factor; self.u.len()];
        }
        let ((least, most), noise) = (self.metric.stretch_limits(), 1e-13 * self.values[0].abs());
        let stretch = |&curvature: &f64| {
            if curvature > noise {
                (self.probe_length / curvature.sqrt()).clamp(least, most)
            } else {
                1.0
            }
        };
        self.curvatures.iter().map(stretch).collect()
    }

    fn whitened_gradients(&self) -> Matrix {
        let mut gradients = self.gradients.clone();
        (0..gradients.len()).for_each(|j| self.metric.whiten(&mut gradients[j]));
        gradients
    }

    fn with_margins(&self, row: &[f64]) -> Vec<f64> {
        row[1..].iter().zip(&self.margins).map(|(c, margin)| c + margin).collect()
    }

    /// Finds the step, and what to evaluate next. `None` if there is no step to take.
    fn plan(&mut self) -> Option<Phase> {
        let (gradients, equalities) = (self.whitened_gradients(), &self.equalities);
        // If the constraints cannot be met in one step, ask for less.
        let (Step { z, multipliers }, share) =
            [1.0, 0.1, 0.01, 0.0].into_iter().find_map(|share| {
                let mut c = self.with_margins(&self.values);
                let unmet =
                    c.iter_mut().zip(equalities).filter(|(c, equality)| **equality || **c > 0.0);
                unmet.for_each(|(c, _)| *c *= share);
                Some((quadratic::solve(&gradients, &c, equalities)?, share))
            })?;
        for (price, multiplier) in self.prices.iter_mut().zip(&multipliers) {
            *price = (2.0 * multiplier.abs()).max(*price / 2.0 + multiplier.abs());
        }
        (self.step, self.z, self.multipliers) = (z.clone(), z, multipliers);
        self.metric.unwhiten(&mut self.step);
        self.line = self.metric.displacement(&self.step);
        self.bend = zero_row(self.u.len());
        let binds = share == 1.0 && self.multipliers.iter().any(|&multiplier| multiplier != 0.0);
        let next =
            if binds { Phase::Correcting } else { Phase::Searching { factor: 1.0, batches: 1 } };
        norm(&self.line).is_normal().then_some(next)
    }

    /// The second-order correction (Nocedal and Wright, section 18.3), from the values at u + M z.
    fn correct(&mut self, there: &[f64]) {
        self.phase = Phase::Searching { factor: 1.0, batches: 1 };
        if !there[0].is_finite() {
            return;
        }
        let (gradients, mut c) = (self.whitened_gradients(), self.with_margins(there));
        c.iter_mut().zip(1..).for_each(|(c, j)| *c -= dot(&gradients[j], &self.z));
        if let Some(Step { z: mut bend, .. }) = quadratic::solve(&gradients, &c, &self.equalities) {
            add_multiple(&mut bend, -1.0, &self.z);
            if norm(&bend) < norm(&self.z) {
                self.metric.unwhiten(&mut bend);
                self.bend = self.metric.displacement(&bend);
            }
        }
    }

    /// f plus the priced violations.
    fn merit(&self, row: &[f64]) -> f64 {
        let terms = row[1..].iter().zip(&self.margins).zip(&self.equalities);
        let violations = terms
            .map(|((c, margin), &equality)| if equality { c.abs() } else { (c + margin).max(0.0) });
        row[0]
            + violations.zip(&self.prices).map(|(violation, price)| violation * price).sum::<f64>()
    }

    fn search(&mut self, factor: f64, batches: u32, values: &[f64]) {
        let mut winner = None;
        for (length, row) in STEP_LENGTHS.into_iter().zip(values.chunks_exact(self.values.len())) {
            let best = self.landing.as_ref().map_or(&self.values, |landing| &landing.values);
            if self.merit(row) < self.merit(best) {
                self.landing = Some(Landing { length: factor * length, values: row.to_vec() });
                winner = Some(length);
            }
        }
        let longest_wins = winner == STEP_LENGTHS.last().copied();
        let change = match self.landing {
            None => Some(0.01),
            Some(_) => {
                (longest_wins && factor >= 1.0 && self.equalities.is_empty()).then_some(100.0)
            }
        };
        match change.filter(|_| batches < MAX_LINE_BATCHES) {
            Some(change) => {
                self.phase = Phase::Searching { factor: factor * change, batches: batches + 1 }
            }
            None => self.land(),
        }
    }

    fn land(&mut self) {
        self.gains.rotate_left(1);
        if let Some(Landing { length, values }) = self.landing.take() {
            self.gains[WINDOW - 1] = self.merit(&self.values) - self.merit(&values);
            (self.u, self.values, self.failures) = (self.along(length), values, 0);
            scale(&mut self.step, length);

            self.probe_length = (0.01 * (length * norm(&self.z))).max(self.rounding());
            self.last = Some((self.step.clone(), self.gradients.clone()));
        } else if self.sides() == 1 {
            // The differences may be to blame, so this one does not count.
            self.gains.rotate_right(1);
            self.has_failed = true;
        } else {
            self.has_failed = true;
            self.gains[WINDOW - 1] = 0.0;
            self.failures += 1;
            self.probe_length /= 10.0;
            if self.failures == 1 && !self.equalities.is_empty() {
                self.metric = Metric::identity(self.gradients.dim());
                (self.probe_length, self.is_sized) = (FIRST_PROBE_LENGTH, false);
                self.prices.fill(0.0);
            }
        }
        self.iterations += 1;
        // Give up early on a basin that cannot catch up with the best. With integers give up
        // sooner, since one refinement makes several descents.
        let pace = if self.reals.len() < self.gradients.dim() { 0.1 } else { 0.01 };
        let worthwhile =
            (1e-13 * self.values[0].abs()).max(pace * (self.values[0] - self.cost_to_beat));
        let stalled = self.failures == MAX_FAILURES || self.gains.iter().sum::<f64>() <= worthwhile;
        self.phase = if stalled { Phase::Done } else { Phase::Probing(0) };
    }
}

impl Solver for QuasiNewton {
    fn ask(&mut self, context: &mut Context<'_>) {
        self.batch.resize(0);
        match self.phase {
            Phase::Probing(first) => {
                for &probe in self.reals[first..].iter().take(self.metric.probes_per_batch()) {
                    for &length in &self.probe_offsets()[..self.sides()] {
                        self.metric.add_probe(probe, length, self.batch.push(&self.u));
                    }
                }
            }
            Phase::Correcting => _ = self.batch.push(&self.along(1.0)),
            Phase::Searching { factor, .. } => {
                for length in STEP_LENGTHS {
                    self.batch.push(&self.along(factor * length));
                }
            }
            Phase::Done => {}
        }
        (0..self.batch.len()).for_each(|row| fold(context.domain, &mut self.batch[row]));
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        self.best.improve(context.outputs, self.batch.rows(), values);
        let mut values = values.to_vec();
        for row in values.chunks_exact_mut(self.values.len()) {
            row[0] *= self.unit;
            if row[0] > 1e100 {
                row[0] = f64::INFINITY;
            }
        }
        match self.phase {
            Phase::Probing(first) => self.read_probes(first, &values),
            Phase::Correcting => self.correct(&values),
            Phase::Searching { factor, batches } => self.search(factor, batches, &values),
            Phase::Done => {}
        }
        match self.phase {
            Phase::Done => Status::Done,
            Phase::Probing(0) => Status::Iteration,
            _ => Status::Continue,
        }
    }

    fn best(&self) -> Option<Candidate> {
        Some(self.best.clone())
    }
}
