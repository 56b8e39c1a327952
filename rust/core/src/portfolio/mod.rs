//! The only place that knows what follows what, and how the workers are shared.
//!
//! A search opens with one batch. Then a policy runs in one lane, or several do side by side. Under
//! noise it closes with fresh evaluations of the best point.

mod basins;
mod fitting;
mod frugal;
mod ipop;
mod lane;
mod layout;
mod noise;
mod opening;
mod policy;
mod precision;
mod refinement;
mod region;
mod restarts;
mod schedule;
mod situation;
mod start;
mod walls;

use lane::Lane;
use noise::Watch;
use policy::Policy;
pub use region::Region;
use serde::{Deserialize, Serialize};
pub use situation::Situation;

use crate::archive::Opening;
use crate::numeric::matrix::Matrix;
use crate::problem::{Coordinates, Score, Space};
use crate::solvers::{AnySolver, Task};
use crate::stop::Stop;

/// What the driver is to do.
pub enum Order {
    Run(Box<Task>),
    /// Run lanes of these widths side by side.
    Split(Vec<usize>),
    /// Let the lanes finish their batches, and go on in one.
    Merge,
    Stop(Stop),
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    /// With the user's start points.
    New(Matrix),
    /// With the coordinates in which each point was drawn.
    Opening(Vec<Option<Coordinates>>),
    Opened,
    Running,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Portfolio {
    stage: Stage,
    may_recombine: bool,
    has_sought_magnitudes: bool,
    /// The lane of the whole width, and those that share the width for a time.
    main: Lane,
    sides: Vec<Lane>,
    /// The last population of a task that has ended.
    shown: Option<Matrix>,
}

impl Portfolio {
    pub fn new(mut given: Matrix, situation: &mut Situation<'_>) -> Self {
        situation.archive.guess = given.rows().iter().next().map(<[f64]>::to_vec);
        let main = Lane::new(Policy::choose(&mut given, situation), Watch::new(situation));
        Self {
            stage: Stage::New(given),
            may_recombine: false,
            has_sought_magnitudes: false,
            main,
            sides: Vec::new(),
            shown: None,
        }
    }

    /// What follows `task`, which is done or has paused, in the lane of the whole width.
    pub fn next(&mut self, task: Option<Task>, situation: &mut Situation<'_>) -> Order {
        if let Stage::New(given) = &self.stage {
            let wants_sample = self.main.policy.wants_sample(situation);
            if situation.space.free_dim() > 0
                && (given.len() > 0
                    || wants_sample
                    || layout::may_split(&self.main.policy, situation))
            {
                self.may_recombine = wants_sample;
                let (task, drawn_in) = opening::task(given, wants_sample, situation);
                self.stage = Stage::Opening(drawn_in);
                return order(Ok(task), situation);
            }
            self.stage = Stage::Running;
        }
        self.receive(task, situation);
        if let Stage::Opened = self.stage {
            if let Some((task, drawn_in)) = std::mem::take(&mut self.may_recombine)
                .then(|| opening::recombine(situation))
                .flatten()
            {
                self.stage = Stage::Opening(drawn_in);
                return order(Ok(task), situation);
            }
            if let Some(errand) = self.main.errand(false, situation) {
                return order(Ok(errand), situation);
            }
            if !std::mem::replace(&mut self.has_sought_magnitudes, true)
                && let Some(task) = opening::magnitudes(situation)
            {
                return order(Ok(task), situation);
            }
            self.stage = Stage::Running;
            self.main.policy.reconsider(situation);
            if let Some(widths) = self.split(situation) {
                return Order::Split(widths);
            }
            self.main.policy.begin_at(leads(situation, 1).collect());
        }
        order(self.main.next(situation), situation)
    }

    fn receive(&mut self, task: Option<Task>, situation: &mut Situation<'_>) {
        let Some(task) = task else { return };
        match (&mut self.stage, &task.solver) {
            (Stage::Opening(drawn_in), AnySolver::Points(points)) if task.is_done => {
                opening::note(&task, points, std::mem::take(drawn_in), situation);
                self.main.watch.iter_mut().for_each(|watch| watch.observe(&task, situation));
                self.shown = Some(Matrix::from_rows(situation.space.dim(), task.points().iter()));
                self.stage = Stage::Opened;
            }
            (_, AnySolver::Magnitudes(solver)) => opening::adopt(&task, solver, situation),
            _ => {
                if task.is_done {
                    self.shown = task.population(situation.space).or(self.shown.take());
                }
                self.main.receive(task, situation);
            }
        }
    }

    fn split(&mut self, situation: &mut Situation<'_>) -> Option<Vec<usize>> {
        // A lane cannot take in more outputs, nor average on its own.
        let is_ready = situation.budget.nfev > 0 && situation.archive.noise.is_none();
        let lanes = (is_ready && layout::may_split(&self.main.policy, situation))
            .then(|| layout::lanes(&self.main.policy, situation))?;
        let (widths, mut policies): (Vec<usize>, Vec<Policy>) = lanes.into_iter().unzip();
        debug_assert_eq!(widths.iter().sum::<usize>(), situation.width);
        let mut descending: Vec<_> =
            policies.iter_mut().filter(|it| it.wants_sample(situation)).collect();
        let count = descending.len();
        for (lane, policy) in descending.iter_mut().enumerate() {
            policy.begin_at(leads(situation, count).skip(lane).step_by(count).collect());
        }
        if let Policy::Fitting(policy) = &mut self.main.policy {
            policy.begin_at(leads(situation, 1).collect());
        }
        let mut watch = self.main.watch.as_ref().map(|watch| watch.moved_to(0, situation));
        self.sides = policies.into_iter().map(|policy| Lane::new(policy, watch.take())).collect();
        Some(widths)
    }

    /// The same as `next`, for one of the lanes that `Order::Split` asked for.
    pub fn next_in(
        &mut self,
        lane: usize,
        task: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Order {
        if let Some(task) = task {
            if task.is_done {
                self.shown = task.population(situation.space).or(self.shown.take());
            }
            self.sides[lane].receive(task, situation);
        }
        if situation.archive.noise.is_some() {
            return Order::Merge;
        }
        self.main.policy.exchange(&mut self.sides[lane].policy);
        let next = self.sides[lane].next(situation);
        self.main.policy.exchange(&mut self.sides[lane].policy);
        match next {
            Err(Stop::Agreed) => Order::Stop(Stop::Agreed),
            Err(_) => Order::Merge,
            Ok(mut task) => {
                task.width = layout::task_width(&task, situation);
                Order::Run(Box::new(task))
            }
        }
    }

    /// Whether the starts of any lane agree on the best point.
    pub fn agrees(&self, situation: &mut Situation<'_>) -> bool {
        self.sides.iter().chain([&self.main]).any(|lane| lane.policy.agrees(situation))
    }

    /// Goes on in one lane, from the best point of all.
    pub fn merge(&mut self, situation: &mut Situation<'_>) {
        self.sides.clear();
        let best = situation.archive.best.candidate(situation.outputs);
        let lead = best.map(|candidate| Opening { candidate, drawn_in: Some(Coordinates::Cube) });
        self.main.policy.begin_at(lead.into_iter().collect());
    }

    /// The evaluations that the close needs, under noise.
    pub fn reserve(&self, situation: &mut Situation<'_>) -> u64 {
        Watch::reserve(situation)
    }

    /// Whether the search must close before it stops.
    pub fn must_close(&self, nfev: u64) -> bool {
        self.main.watch.as_ref().is_some_and(|watch| watch.must_close(nfev))
    }

    /// The next errand of the close.
    pub fn close(&mut self, task: Option<Task>, situation: &mut Situation<'_>) -> Option<Task> {
        self.receive(task, situation);
        let mut errand = self.main.errand(true, situation)?;
        errand.width = situation.width;
        Some(errand)
    }

    /// The latest population, while `task` is at work.
    pub fn population(&self, task: Option<&Task>, space: &Space) -> Option<Matrix> {
        let mut tasks = task.into_iter().chain(&self.main.held);
        tasks.find_map(|task| task.population(space)).or_else(|| self.shown.clone())
    }
}

fn order(next: Result<Task, Stop>, situation: &Situation<'_>) -> Order {
    next.map_or_else(Order::Stop, |mut task| {
        task.width = situation.width;
        Order::Run(Box::new(task))
    })
}

/// The points of the opening that get a local search: each of the user's, and the best uniform
/// ones until there are `count` in all.
fn leads(situation: &Situation<'_>, count: usize) -> impl Iterator<Item = Opening> {
    let is_useful = |it: &&Opening| situation.outputs.score(&it.candidate.values) < Score::WORST;
    let opening = situation.archive.opening.iter().filter(is_useful);
    let (given, drawn): (Vec<_>, Vec<_>) = opening.partition(|it| it.is_given());
    let more = count.saturating_sub(given.len());
    given.into_iter().chain(drawn.into_iter().take(more)).cloned()
}
