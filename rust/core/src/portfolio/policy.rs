//! The policies, and the choice among them. A policy is a rule for which task follows which.

use serde::{Deserialize, Serialize};

use super::fitting::Fitting;
use super::frugal::Frugal;
use super::ipop::Ipop;
use super::opening;
use super::restarts::Restarts;
use super::schedule::Role;
use super::situation::Situation;
use crate::archive::Opening;
use crate::numeric::matrix::Matrix;
use crate::options::Method;
use crate::solvers::Task;
use crate::stop::Stop;

#[derive(Clone, Serialize, Deserialize)]
pub enum Policy {
    Restarts(Box<Restarts>),
    Ipop(Ipop),
    Frugal(Box<Frugal>),
    Fitting(Box<Fitting>),
}

impl Policy {
    /// The policy for a whole search. It takes the user's start points out of `given` if it will
    /// evaluate them itself, and leaves them for an opening otherwise.
    pub fn choose(given: &mut Matrix, situation: &Situation<'_>) -> Self {
        let (options, empty) = (situation.options, Matrix::empty(given.dim()));
        if Fitting::suits(situation) {
            return Self::Fitting(Box::new(Fitting::new(given, situation)));
        }
        let is_free = options.is_portfolio() && options.population.is_none();
        match options.method {
            Method::Cmaes => Self::Ipop(Ipop::default()),
            Method::Surrogate => Self::Frugal(Box::default()),
            Method::Auto if is_free && Frugal::suits(situation) => {
                Self::Frugal(Box::new(Frugal::while_it_suits()))
            }
            _ if options.is_portfolio() => Self::restarts(Role::All, situation),
            _ => {
                Self::Restarts(Box::new(Restarts::new(Role::All, std::mem::replace(given, empty))))
            }
        }
    }

    /// After the opening it is known how many constraints there are, and how many evaluations
    /// `max_time` allows.
    pub fn reconsider(&mut self, situation: &Situation<'_>) {
        let chosen = Self::choose(&mut Matrix::empty(situation.space.dim()), situation);
        if matches!(chosen, Self::Frugal(_)) {
            *self = chosen;
        }
    }

    pub fn restarts(role: Role, situation: &Situation<'_>) -> Self {
        Self::Restarts(Box::new(Restarts::new(role, Matrix::empty(situation.space.dim()))))
    }

    /// Whether it begins with a descent from the best of a few uniform points.
    pub fn wants_sample(&self, situation: &Situation<'_>) -> bool {
        let Situation { options, space, .. } = situation;
        // The surrogate needs the sample only to find the magnitudes in a very wide box.
        (matches!(self, Self::Restarts(_))
            || (matches!(self, Self::Frugal(_))
                && (space.straddles_widely() || !opening::vague_axes(situation).is_empty())
                && space.first_unbounded().is_none()))
            && options.is_portfolio()
            && options.restarts()
    }

    /// Gives it points of the opening to begin from, best first.
    pub fn begin_at(&mut self, points: Vec<Opening>) {
        match self {
            Self::Restarts(policy) => policy.begin_at(points.into_iter()),
            Self::Ipop(policy) => policy.begin_at(points.into_iter().filter(Opening::is_given)),
            Self::Fitting(policy) => policy.begin_at(points),
            Self::Frugal(_) => {}
        }
    }

    /// Lends what the lanes of a fit share to another lane's policy, or takes it back.
    pub fn exchange(&mut self, other: &mut Self) {
        if let (Self::Fitting(own), Self::Fitting(other)) = (self, other) {
            own.exchange(other);
        }
    }

    /// Whether more starts are unlikely to find anything better.
    pub fn agrees(&self, situation: &Situation<'_>) -> bool {
        match self {
            Self::Restarts(policy) => policy.schedule.agrees(situation),
            Self::Fitting(policy) => policy.standing.agrees(situation),
            Self::Ipop(_) | Self::Frugal(_) => false,
        }
    }

    /// What follows a task that is done or has reached its `pause_at`, or why nothing does.
    pub fn next(
        &mut self,
        task: Option<Task>,
        situation: &mut Situation<'_>,
    ) -> Result<Task, Stop> {
        if let Self::Frugal(policy) = self
            && policy.gives_way(task.as_ref(), situation)
        {
            let best = situation.archive.best.candidate(situation.outputs);
            *self = Self::restarts(Role::All, situation);
            self.begin_at(
                best.map(|candidate| Opening { candidate, drawn_in: None }).into_iter().collect(),
            );
            return self.next(None, situation);
        }
        match self {
            Self::Restarts(policy) => policy.next(task, situation),
            Self::Ipop(policy) => policy.next(task, situation),
            Self::Frugal(policy) => policy.next(task, situation),
            Self::Fitting(policy) => policy.next(task, situation),
        }
    }
}
