//! The policy of `method="cmaes"`: CMA-ES alone, restarted with twice the population each time
//! (Auger and Hansen 2005).

use serde::{Deserialize, Serialize};

use super::situation::Situation;
use crate::archive::{Finding, Opening};
use crate::numeric::matrix::zero_row;
use crate::problem::{Coordinates, Domain};
use crate::solvers::Task;
use crate::solvers::cmaes::{Cmaes, default_size};
use crate::stop::Stop;

/// The first sigma, as a share of the box (Hansen 2016, appendix A).
const SIGMA: f64 = 0.2;
/// A run lasts at least this many generations, unless the textbook population allows fewer.
const LEAST_GENERATIONS: f64 = 100.0;
/// Caps the population, so that memory stays flat.
const MAX_SIZE: usize = 4096;
/// Runs agree within this share of their cost.
const AGREEMENT: f64 = 1e-6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ipop {
    runs: u32,
    /// The points at which runs are to begin, the next last.
    queue: Vec<Opening>,
}

impl Ipop {
    pub fn begin_at(&mut self, points: impl DoubleEndedIterator<Item = Opening>) {
        self.queue.extend(points.rev());
    }

    pub fn next(
        &mut self,
        task: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        let Situation { space, options, outputs, width, .. } = *situation;
        if let Some(candidate) = task.and_then(|task| task.best(space)) {
            let score = outputs.score(&candidate.values);
            let tolerance = AGREEMENT * score.cost.abs();
            situation.findings.push(Finding {
                candidate,
                is_minimum: score.is_feasible(),
                tolerance,
            });
        }
        if self.runs > 0 && !options.restarts() {
            return Err(Stop::Converged);
        }
        let start = self.queue.pop();
        let scales = situation.scales(start.as_ref().map(|start| &start.candidate.point[..]));
        let domain = Domain::with_units(space, Coordinates::Cube, &scales.widths);
        let mut mean = zero_row(domain.dim);
        let start = start.map(|start| start.candidate.point).unwrap_or_else(|| {
            let window = Domain::new(&situation.region(), Coordinates::Cube);
            window.sample(&mut situation.streams.next(), &mut mean);
            window.decoded_point(space, &mean)
        });
        domain.encode(space, &start, &mut mean);
        let least =
            options.population.map_or(default_size(domain.dim).max(width), |it| it as usize);
        let doubled = if options.population.is_some() { least } else { least << self.runs.min(12) };
        let size =
            doubled.min(MAX_SIZE).min((situation.left() / LEAST_GENERATIONS) as usize).max(least);
        let size = situation.budget.usable(size, domain.dim);
        self.runs += 1;
        let mut cmaes = Cmaes::new(&domain, &mean, SIGMA, (size, size));
        if situation.archive.noise.is_some() {
            cmaes = cmaes.averaging();
        }
        Ok(situation.task(cmaes, domain, situation.rest()))
    }
}
