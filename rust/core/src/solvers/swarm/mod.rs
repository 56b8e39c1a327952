//! One run of a swarm's engine: from uniform points until its allotment is used or it has nothing
//! more to find.

mod abc;
mod adaptive;
mod basis;
mod engine;
mod engines;
mod pso;
mod sa;

use engine::{Engine, Flock};
use engines::AnyEngine;
pub use engines::population_size;
use serde::{Deserialize, Serialize};

use super::lagrangian::Lagrangian;
use super::members::{Evaluated, Members};
use super::{Context, Solver, Status};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::order::place_of_least;
use crate::numeric::random::Random;
use crate::options::Options;
use crate::problem::{Candidate, Domain, Score};

/// Iterations between two tests of convergence.
const TEST_PERIOD: u64 = 5;
/// A run has stalled after this many evaluations a variable with no gain, or this share of its
/// allotment if that is more. Tuned on BBOB.
const PATIENCE: (f64, f64) = (300.0, 0.2);
/// The better half has gathered when it lies within this share of the box, or its values within
/// this share of the best.
const GATHERED: (f64, f64) = (1e-8, 1e-12);
/// The same share of the box, once the integers agree and a local search can do the rest.
const GATHERED_BUT_FOR_REALS: f64 = 0.01;

#[derive(Clone, Serialize, Deserialize)]
pub struct Swarm {
    options: Options,
    members: Members,
    /// There is no engine until some member has a finite value.
    engine: Option<AnyEngine>,
    /// The best point that the run has seen, as a population of one.
    leader: Members,
    pub lagrangian: Option<Lagrangian>,
    merit: Vec<f64>,
    /// The progress at the start of the iteration, and that at which another solver takes over.
    progress: f64,
    handover: f64,
    /// Costs that differ by less are level.
    pub resolution: f64,
    /// Whether anything but the budget can end the run. If not, the leader is not tracked.
    can_end: bool,
    iterations: u64,
    in_iteration: bool,
    proposals: u64,
    improved_at: u64,
}

impl Swarm {
    /// `starts` take the place of the first members.
    pub fn new(
        options: &Options,
        domain: &Domain,
        size: usize,
        starts: Rows<'_>,
        random: &mut Random,
    ) -> Self {
        let mut members = Members::new(size.max(starts.len()), domain.dim);
        (0..members.len()).for_each(|member| domain.sample(random, &mut members.points[member]));
        for (member, start) in starts.iter().enumerate() {
            members.points[member][..domain.dim].copy_from_slice(start);
        }
        Self {
            options: options.clone(),
            members,
            engine: None,
            leader: Members::new(1, domain.dim),
            lagrangian: None,
            merit: Vec::new(),
            progress: 0.0,
            handover: f64::INFINITY,
            resolution: 0.0,
            can_end: options.is_adaptive() || options.restarts() || options.refines(),
            iterations: 0,
            in_iteration: false,
            proposals: 0,
            improved_at: 0,
        }
    }

    /// Has the run end when this share of its allotment is used.
    pub fn until(self, handover: f64) -> Self {
        Self { handover, ..self }
    }

    /// The standard deviation of the better half along an axis, in widths of the box.
    pub fn spread(&self, domain: &Domain) -> f64 {
        self.members.variance(self.members.better_half(), domain, &mut Vec::new()).sqrt()
    }

    /// Takes the values of uniform points. The first of a search count as no iteration.
    #[cold]
    fn seed(&mut self, context: Context<'_>, values: &[f64]) -> Status {
        let (size, members, outputs) = (self.members.len(), &mut self.members, context.outputs);
        let is_first = context.budget.nfev <= size as u64 && self.proposals == 0;
        let status = if is_first { Status::Continue } else { Status::Iteration };
        self.proposals += size as u64;
        self.improved_at = self.proposals;
        self.merit.clear();
        self.merit.extend(outputs.rows(values).map(|row| row[0]));
        if outputs.rows(values).all(|row| outputs.score(row) == Score::WORST) {
            let gives_up = self.options.restarts() && context.progress() >= 1.0;
            return if gives_up { Status::Done } else { status };
        }
        members.declare(outputs);
        self.leader.declare(outputs);
        (0..size).for_each(|i| members.note(i, Evaluated { merit: &self.merit, values }, i));
        if outputs.is_constrained() {
            let lagrangian = self.lagrangian.insert(Lagrangian::new(outputs, values));
            lagrangian.adapt(members, context.domain);
            lagrangian.rescore(members);
        }
        let (evaluated, best) = (Evaluated { merit: &members.merit, values }, members.best());
        self.leader.replace(0, &members.points[best], evaluated, best);
        let Context { domain, random, width, .. } = context;
        let flock = &mut Flock { members, domain, random, progress: 0.0, width };
        self.engine = Some(AnyEngine::new(&self.options, flock));
        status
    }

    #[inline(always)]
    fn is_over(&mut self, context: &Context<'_>) -> bool {
        let has_sequel = self.options.restarts() || self.options.refines();
        let can_converge = self.options.restarts() || self.options.is_adaptive();
        (has_sequel && context.progress() >= 1.0)
            || (can_converge
                && self.iterations.is_multiple_of(TEST_PERIOD)
                && self.has_converged(context.domain, context.allotment.span))
            || self.progress >= self.handover
    }

    fn has_converged(&mut self, domain: &Domain, span: f64) -> bool {
        let patience = (PATIENCE.0 * domain.dim as f64).max(PATIENCE.1 * span);
        if (self.proposals - self.improved_at) as f64 > patience {
            return true;
        }
        if self.members.len() < 4 {
            return false;
        }
        let members = &mut self.members;
        // The ranking of the next iteration starts from this one, so it costs little.
        members.rank();
        let (&best, others) = members.better_half().split_first().expect("four members or more");
        let within = |share: f64| {
            let near = |i: usize, axis: usize| {
                (members.points[i][axis] - members.points[best][axis]).abs()
                    <= share * domain.width(axis)
            };
            others.iter().all(|&i| (0..domain.dim).all(|axis| near(i, axis)))
        };
        let level = |&i: &usize| {
            let floors = std::iter::once(self.resolution).chain(std::iter::repeat(0.0));
            let mut pairs = members.values(i).iter().zip(members.values(best)).zip(floors);
            pairs.all(|((value, best), floor)| {
                value == best || (value - best).abs() <= GATHERED.1 * best.abs() + floor
            })
        };
        let same_integers = |&i: &usize| {
            domain.integers.iter().all(|&integer| {
                let cell = |i: usize| domain.cell_centre(integer, members.points[i][integer.axis]);
                cell(i) == cell(best)
            })
        };
        let leaves_only_reals = self.options.refines()
            && !domain.integers.is_empty()
            && others.iter().all(same_integers);
        others.iter().all(level)
            || within(if leaves_only_reals { GATHERED_BUT_FOR_REALS } else { GATHERED.0 })
    }
}

impl Solver for Swarm {
    #[inline(always)]
    fn ask(&mut self, context: &mut Context<'_>) {
        let (members, domain) = (&mut self.members, context.domain);
        let Some(engine) = &mut self.engine else {
            if self.proposals > 0 {
                (0..members.len())
                    .for_each(|i| domain.sample(context.random, &mut members.points[i]));
            }
            return;
        };
        if !self.in_iteration {
            self.in_iteration = true;
            self.progress = context.progress();
            if let Some(lagrangian) = self.lagrangian.as_mut().filter(|_| self.iterations > 0) {
                if !self.options.is_adaptive() {
                    members.rank();
                }
                lagrangian.adapt(members, domain);
                lagrangian.rescore(members);
                lagrangian.rescore(&mut self.leader);
            }
        }
        let (progress, width) = (self.progress, context.width);
        engine.ask(&mut Flock { members, domain, random: context.random, progress, width });
    }

    #[inline(always)]
    fn batch(&self) -> Rows<'_> {
        match &self.engine {
            Some(engine) => engine.batch(&self.members),
            None => self.members.points.rows(),
        }
    }

    #[inline(always)]
    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let Some(engine) = &mut self.engine else { return self.seed(context.reborrow(), values) };
        let mut evaluated = Evaluated { merit: values, values };
        if let Some(lagrangian) = &self.lagrangian {
            self.merit.clear();
            self.merit.extend(context.outputs.rows(values).map(|row| lagrangian.merit(row)));
            evaluated.merit = &self.merit;
        }
        self.proposals += evaluated.merit.len() as u64;
        if self.can_end && update_leader(&mut self.leader, engine.batch(&self.members), evaluated) {
            self.improved_at = self.proposals;
        }
        let (members, domain, progress) = (&mut self.members, context.domain, self.progress);
        let (random, width) = (&mut *context.random, context.width);
        if !engine.tell(&mut Flock { members, domain, random, progress, width }, evaluated) {
            return Status::Continue;
        }
        self.in_iteration = false;
        self.iterations += 1;
        Status::after_iteration(self.can_end && self.is_over(context))
    }

    fn best(&self) -> Option<Candidate> {
        self.engine.as_ref()?;
        let (point, values) = (self.leader.points[0].to_vec(), self.leader.values(0).to_vec());
        Some(Candidate { point, values })
    }

    fn population(&self) -> Option<Matrix> {
        if self.proposals == 0 {
            return None;
        }
        let members = &self.members;
        let points =
            self.engine.as_ref().map_or(members.points.rows(), |it| it.population(members));
        let (mut rows, mut population) = (members.order.clone(), Matrix::empty(points.dim()));
        rows.sort_unstable();
        population.resize(rows.len());
        for (place, row) in rows.into_iter().enumerate() {
            population[place].copy_from_slice(points.padded_row(row));
        }
        Some(population)
    }
}

/// Makes the best point of a batch the leader if it is better. Returns whether it was.
fn update_leader(leader: &mut Members, points: Rows<'_>, evaluated: Evaluated<'_>) -> bool {
    let best = place_of_least(evaluated.merit.iter().copied(), leader.merit[0]);
    best.map(|place| leader.replace(0, points.padded_row(place), evaluated, place)).is_some()
}
