//! One run of an engine: from uniform points until its span is used or it has nothing more to find.

use serde::{Deserialize, Serialize};

use crate::constraints::Lagrangian;
use crate::engines::{AnyEngine, Engine, Scene, population_size};
use crate::matrix::Rows;
use crate::members::{Members, Told};
use crate::random::Random;
use crate::refine::Averaging;
use crate::restarts::{Kind, Plan};
use crate::space::Domain;
use crate::strategy::Setting;

/// Iterations between two tests of convergence.
const TEST_PERIOD: u64 = 5;
/// The share of its span after which an averaged run leaves the engine.
const HANDOVER: f64 = 0.15;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub domain: Domain,
    members: Members,
    /// There is no engine until some member has a finite value.
    engine: Option<AnyEngine>,
    /// The best point that the run has seen, as a population of one.
    pub champion: Members,
    lagrangian: Option<Lagrangian>,
    merit: Vec<f64>,
    pub plan: Plan,
    progress: f64,
    /// Whether anything but the budget can end the run, which a plain classic one saves on.
    is_watched: bool,
    iterations: u64,
    in_iteration: bool,
    proposals: u64,
    improved_at: u64,
    pub is_over: bool,
}

impl Run {
    /// `starts` are user's points that take the place of the first members.
    pub fn new(setting: &Setting, plan: Plan, starts: Rows<'_>, random: &mut Random) -> Self {
        let (options, domain) = (&setting.options, Domain::new(&setting.space, plan.coordinates));
        let size = population_size(options, domain.dim, plan.span).max(starts.len());
        let mut members = Members::new(size, domain.dim);
        (0..size).for_each(|member| domain.sample(random, &mut members.points[member]));
        for (member, start) in starts.iter().enumerate() {
            domain.encode(&setting.space, start, &mut members.points[member]);
        }
        Self {
            champion: Members::new(1, domain.dim),
            domain,
            members,
            engine: None,
            lagrangian: None,
            merit: Vec::new(),
            plan,
            progress: 0.0,
            is_watched: options.is_adaptive() || options.restarts() || options.refines(),
            iterations: 0,
            in_iteration: false,
            proposals: 0,
            improved_at: 0,
            is_over: false,
        }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn has_found_anything(&self) -> bool {
        self.engine.is_some()
    }

    /// The engine and its scene, if nothing else is needed between its `ask` and its `tell`.
    pub fn bare<'a>(
        &'a mut self,
        random: &'a mut Random,
    ) -> Option<(&'a mut AnyEngine, Scene<'a>)> {
        let is_bare = !self.is_watched && self.lagrangian.is_none() && self.domain.is_natural;
        let engine = self.engine.as_mut().filter(|_| is_bare)?;
        self.in_iteration = false;
        Some((
            engine,
            Scene { members: &mut self.members, domain: &self.domain, random, progress: 0.0 },
        ))
    }

    #[inline]
    pub fn ask(&mut self, setting: &Setting, random: &mut Random) {
        let Self { members, domain, .. } = self;
        let Some(engine) = &mut self.engine else {
            if self.proposals > 0 {
                (0..members.len()).for_each(|i| domain.sample(random, &mut members.points[i]));
            }
            return;
        };
        if !self.in_iteration {
            self.in_iteration = true;
            self.progress = self.plan.progress(&setting.budget);
            if let Some(lagrangian) = self.lagrangian.as_mut().filter(|_| self.iterations > 0) {
                if !setting.options.is_adaptive() {
                    members.rank();
                }
                lagrangian.adapt(members, domain);
                lagrangian.rescore(members);
                lagrangian.rescore(&mut self.champion);
            }
        }
        engine.ask(&mut Scene { members, domain, random, progress: self.progress });
    }

    #[inline]
    pub fn batch(&self) -> Rows<'_> {
        match &self.engine {
            Some(engine) => engine.batch(&self.members),
            None => self.members.points.rows(),
        }
    }

    /// The members still in play, each as a batch of one.
    pub fn population(&self) -> impl ExactSizeIterator<Item = Rows<'_>> {
        let members = &self.members;
        let points =
            self.engine.as_ref().map_or(members.points.rows(), |it| it.population(members));
        let mut rows = members.order.clone();
        rows.sort_unstable();
        rows.into_iter().map(move |row| points.slice(row..row + 1))
    }

    /// Takes a row `[f, c...]` for each point. Returns whether that ended an iteration.
    #[inline]
    pub fn tell(&mut self, values: &[f64], setting: &Setting, random: &mut Random) -> bool {
        let Some(engine) = &mut self.engine else { return self.seed(values, setting, random) };
        let mut told = Told { merit: values, values };
        if let Some(lagrangian) = &self.lagrangian {
            let rows = values.chunks_exact(setting.constraints.width());
            self.merit.clear();
            self.merit.extend(rows.map(|row| lagrangian.merit(row)));
            told.merit = &self.merit;
        }
        self.proposals += told.merit.len() as u64;
        if self.is_watched && crown(&mut self.champion, engine.batch(&self.members), told) {
            self.improved_at = self.proposals;
        }
        let Self { members, domain, .. } = self;
        let scene = &mut Scene { members, domain, random, progress: self.progress };
        if !engine.tell(scene, told) {
            return false;
        }
        self.in_iteration = false;
        self.iterations += 1;
        if self.is_watched {
            self.judge(setting);
        }
        true
    }

    /// Takes the values of uniform points. Only the first batch of a search is no iteration.
    fn seed(&mut self, values: &[f64], setting: &Setting, random: &mut Random) -> bool {
        let Self { members, domain, .. } = self;
        let (constraints, size) = (&setting.constraints, members.len());
        let is_iteration = setting.budget.nfev > size as u64 || self.proposals > 0;
        self.proposals += size as u64;
        self.improved_at = self.proposals;
        self.merit.clear();
        self.merit.extend(values.iter().step_by(constraints.width()));
        if self.merit.iter().all(|&f| f == f64::INFINITY) {
            self.is_over = setting.options.restarts() && self.plan.progress(&setting.budget) >= 1.0;
            return is_iteration;
        }
        members.set_width(constraints.width());
        self.champion.set_width(constraints.width());
        (0..size).for_each(|i| members.note(i, Told { merit: &self.merit, values }, i));
        if !constraints.is_empty() {
            let lagrangian = self.lagrangian.insert(Lagrangian::new(constraints, values));
            lagrangian.adapt(members, domain);
            lagrangian.rescore(members);
        }
        crown(&mut self.champion, members.points.rows(), Told { merit: &members.merit, values });
        let scene = &mut Scene { members, domain, random, progress: 0.0 };
        self.engine = Some(AnyEngine::new(&setting.options, scene));
        is_iteration
    }

    fn judge(&mut self, setting: &Setting) {
        let options = &setting.options;
        let has_sequel = options.restarts() || options.refines();
        let can_converge = options.restarts() || options.is_adaptive();
        self.is_over = (has_sequel && self.plan.progress(&setting.budget) >= 1.0)
            || (can_converge
                && self.iterations.is_multiple_of(TEST_PERIOD)
                && self.has_converged(options.refines()));
        self.is_over |= self.plan.kind == Kind::Averaged && self.progress >= HANDOVER;
    }

    /// The averaging that is to take over from the engine, if that was planned.
    pub fn averaging(&self, setting: &Setting) -> Option<Averaging> {
        let progress = self.plan.progress(&setting.budget);
        (self.plan.kind == Kind::Averaged && progress < 1.0).then(|| {
            let spread = self.members.variance(self.members.better_half(), &self.domain).sqrt();
            let (size, left) = ((0.4 * spread).max(1e-9), self.plan.span * (1.0 - progress));
            Averaging::new(&self.domain, &self.champion.points[0], size, left, progress)
        })
    }

    fn has_converged(&mut self, refines: bool) -> bool {
        let patience = (300.0 * self.domain.dim as f64).max(self.plan.span / 5.0);
        if (self.proposals - self.improved_at) as f64 > patience {
            return true;
        }
        if self.members.len() < 4 {
            return false;
        }
        let Self { members, domain, .. } = self;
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
            let mut pairs = members.values(i).iter().zip(members.values(best));
            pairs.all(|(value, best)| (value - best).abs() <= 1e-12 * best.abs())
        };
        let same_integers = |&i: &usize| {
            domain.integers.iter().all(|&integer| {
                let cell = |i: usize| domain.cell_centre(integer, members.points[i][integer.axis]);
                cell(i) == cell(best)
            })
        };
        let leaves_only_reals =
            refines && !domain.integers.is_empty() && others.iter().all(same_integers);
        others.iter().all(level) || within(if leaves_only_reals { 0.01 } else { 1e-8 })
    }
}

/// Makes the best point of a batch the champion if it is better. Returns whether it was.
fn crown(champion: &mut Members, points: Rows<'_>, told: Told<'_>) -> bool {
    let (mut least, mut best) = (champion.merit[0], None);
    for (place, &merit) in told.merit.iter().enumerate() {
        if merit < least {
            (least, best) = (merit, Some(place));
        }
    }
    best.map(|place| champion.replace(0, points.padded_row(place), told, place)).is_some()
}
