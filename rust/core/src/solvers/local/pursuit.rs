//! Looks for what a fit has missed, such as a peak or a frequency, at one evaluation a guess.
//!
//! A guess draws a few variables of a minimum anew, and so changes the residuals by some u. Its own
//! cost says little, since the other variables no longer suit it. As in matching pursuit (Mallat and
//! Zhang 1993), it is judged by what u would explain as one more column of the Jacobian.

use serde::{Deserialize, Serialize};

use super::gauss_newton::Model;
use super::jacobian::Jacobian;
use crate::numeric::matrix::{Matrix, Rows, dot};
use crate::problem::Candidate;
use crate::solvers::{Context, Solver, Status};

/// The chance that a guess also draws the next variable on each side, since the parameters of one
/// term are mostly listed together. Tuned on curve fits.
const NEIGHBOUR: f64 = 0.4;
/// A change with less than this share of its square beyond the columns brings nothing new.
const LEAST_NOVELTY: f64 = 1e-7;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pursuit {
    jacobian: Jacobian,
    model: Option<Model>,
    batch: Matrix,
    /// For each guess of the batch, its axis if it has drawn only one.
    lone_axes: Vec<Option<usize>>,
    /// The axes that have not proved to be amplitudes or phases, which a descent sets for itself.
    axes: Vec<usize>,
    /// How much a guess is marked down for undoing what the fit has.
    caution: f64,
    best: Option<(f64, Candidate)>,
}

impl Pursuit {
    /// Guesses round a minimum, a padded point of a cube, until its allotment is spent.
    pub fn new(minimum: &[f64], dim: usize, probe: f64, caution: f64) -> Self {
        Self {
            jacobian: Jacobian::new(minimum, dim, probe),
            model: None,
            batch: Matrix::empty(dim),
            lone_axes: Vec::new(),
            axes: (0..dim).collect(),
            caution,
            best: None,
        }
    }

    fn guess(&mut self, context: &mut Context<'_>) {
        let Context { domain, random, .. } = context;
        let mut drawn = self.jacobian.here.point.clone();
        domain.sample(random, &mut drawn);
        domain.snap(&mut drawn);
        let axis = self.axes[(random.uniform() * self.axes.len() as f64) as usize];
        let mut run = |most: usize| (0..most).take_while(|_| random.uniform() < NEIGHBOUR).count();
        let span = axis - run(axis)..axis + 1 + run(domain.dim - 1 - axis);
        self.batch.push(&self.jacobian.here.point)[span.clone()]
            .copy_from_slice(&drawn[span.clone()]);
        self.lone_axes.push((span.len() == 1).then_some(axis));
    }

    fn judge(&mut self, place: usize, mut change: Vec<f64>, row: &[f64]) -> Option<()> {
        let residuals = &self.jacobian.residuals;
        change.iter_mut().zip(residuals).for_each(|(u, r)| *u -= r);
        let size = Some(dot(&change, &change)).filter(|size| size.is_normal())?;
        let (within, matched) =
            self.model.as_ref()?.project(&self.jacobian.transposed_times(&change))?;
        let (novelty, along) = (size - within, dot(&change, residuals) - matched);
        if novelty < LEAST_NOVELTY * size {
            if self.axes.len() > 1 {
                self.axes.retain(|&axis| Some(axis) != self.lone_axes[place]);
            }
            return None;
        }
        let harm = self.caution * size / self.jacobian.cost();
        let promise = along * along / novelty / (1.0 + harm).sqrt();
        if self.best.as_ref().is_none_or(|(best, _)| promise > *best) {
            let guess = Candidate { point: self.batch[place].to_vec(), values: row.to_vec() };
            self.best = Some((promise, guess));
        }
        Some(())
    }
}

impl Solver for Pursuit {
    fn ask(&mut self, context: &mut Context<'_>) {
        if self.model.is_none() {
            self.jacobian.place_probes(context.domain, &mut self.batch);
        } else {
            self.batch.resize(0);
            self.lone_axes.clear();
            // Half the variables, so that the guesses' residuals take less room than the columns.
            let count = context.domain.dim.div_ceil(2).next_multiple_of(context.width);
            (0..count).for_each(|_| self.guess(context));
        }
        context.residuals.resize(self.batch.len(), Vec::new());
    }

    fn batch(&self) -> Rows<'_> {
        self.batch.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        context.restate_residuals();
        if self.model.is_none() {
            self.model = self.jacobian.differentiate(context, &self.batch, values);
        } else {
            let guesses =
                std::mem::take(context.residuals).into_iter().zip(context.outputs.rows(values));
            for (place, (residuals, row)) in guesses.enumerate() {
                self.judge(place, residuals, row);
            }
        }
        let is_done = self.model.is_none() || context.progress() >= 1.0;
        if is_done {
            self.jacobian.release();
        }
        Status::after_iteration(is_done)
    }

    fn best(&self) -> Option<Candidate> {
        self.best.as_ref().map(|(_, guess)| guess.clone())
    }
}
