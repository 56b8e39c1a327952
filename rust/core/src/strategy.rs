//! The chain of runs and refinements that makes up a search.

use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::constraints::Constraints;
use crate::engines::{AnyEngine, Scene};
use crate::interaction::Interaction;
use crate::matrix::{Matrix, Rows};
use crate::options::{Options, Updating};
use crate::random::Random;
use crate::refine::Refiner;
use crate::restarts::Schedule;
use crate::run::Run;
use crate::space::{Domain, Space};

/// What a strategy may know of its search.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub space: Space,
    pub options: Options,
    pub constraints: Constraints,
    pub budget: Budget,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    Running,
    Testing(Box<Interaction>),
    Refining(Box<Refiner>),
    /// The next run is drawn when it is asked for, so that this one's members can still be seen.
    Restarting,
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Strategy {
    random: Random,
    schedule: Schedule,
    run: Run,
    stage: Stage,
    /// The least feasible cost before the present run.
    cost_to_beat: f64,
    one_point_batches: bool,
}

impl Strategy {
    pub fn new(setting: &Setting, starts: Rows<'_>, mut random: Random) -> Self {
        let schedule = Schedule::new();
        let run = Run::new(setting, schedule.next_run(setting, &mut random), starts, &mut random);
        let one_point_batches = run.size() == 1 || setting.options.updating == Updating::Immediate;
        let (stage, cost_to_beat) = (Stage::Running, f64::INFINITY);
        Self { random, schedule, run, stage, cost_to_beat, one_point_batches }
    }

    /// Plans afresh, for a budget of which some is already spent.
    pub fn begin_again(&mut self, setting: &Setting, starts: Rows<'_>) {
        // Another stream, or the first points would be those that were evaluated before.
        let seed = self.random.word().to_bits() ^ setting.budget.nfev;
        *self = Self::new(setting, starts, Random::new(seed));
    }

    pub fn has_one_point_batches(&self) -> bool {
        self.one_point_batches
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    /// The engine and its scene, if they are all there is to this strategy.
    pub fn bare(&mut self) -> Option<(&mut AnyEngine, Scene<'_>)> {
        self.run.bare(&mut self.random)
    }

    #[inline]
    pub fn ask(&mut self, setting: &Setting) {
        match &mut self.stage {
            Stage::Running => self.run.ask(setting, &mut self.random),
            Stage::Refining(refiner) => {
                refiner.ask(&mut self.random, self.run.plan.progress(&setting.budget))
            }
            Stage::Testing(_) | Stage::Restarting | Stage::Done => self.restart(setting),
        }
    }

    #[cold]
    fn restart(&mut self, setting: &Setting) {
        if self.schedule.awaits_test(setting) {
            self.stage =
                Stage::Testing(Box::new(Interaction::new(&setting.space, &mut self.random)));
            return;
        }
        let plan = self.schedule.next_run(setting, &mut self.random);
        self.run = Run::new(setting, plan, Rows::packed(&[], 1), &mut self.random);

        self.stage = Stage::Running;
    }

    /// The coordinates of `batch`.
    #[inline]
    pub fn domain(&self) -> &Domain {
        match &self.stage {
            Stage::Refining(refiner) => refiner.domain(),
            Stage::Testing(test) => &test.domain,
            _ => &self.run.domain,
        }
    }

    #[inline]
    pub fn batch(&self) -> Rows<'_> {
        match &self.stage {
            Stage::Refining(refiner) => refiner.batch(),
            Stage::Testing(test) => test.batch(),
            _ => self.run.batch(),
        }
    }

    /// Takes a row `[f, c...]` for each point, and the least feasible cost of the whole search.
    /// Returns whether that ended an iteration.
    #[inline]
    pub fn tell(&mut self, values: &[f64], setting: &Setting, best_cost: f64) -> bool {
        let (ended_iteration, is_over) = match &mut self.stage {
            Stage::Refining(refiner) => (refiner.tell(values), refiner.is_done()),
            Stage::Testing(_) => {
                self.schedule.interaction = Some(Interaction::is_found(values));
                self.stage = Stage::Restarting;
                (true, false)
            }
            _ => (self.run.tell(values, setting, &mut self.random), self.run.is_over),
        };
        if is_over {
            self.end_stage(setting, best_cost);
        }
        ended_iteration
    }

    #[cold]
    fn end_stage(&mut self, setting: &Setting, best_cost: f64) {
        let standing = match &self.stage {
            Stage::Refining(refiner) => refiner.standing(),
            _ if !self.run.has_found_anything() => (f64::INFINITY, f64::INFINITY),
            _ if setting.options.refines() => {
                let Run { champion, domain, .. } = &self.run;
                let mut refiner = Refiner::new(setting, domain, champion, self.cost_to_beat);
                if let Some(averaging) = self.run.averaging(setting) {
                    refiner = refiner.after(averaging);
                }
                self.stage = Stage::Refining(Box::new(refiner));
                return;
            }
            _ => setting.constraints.standing(self.run.champion.values(0)),
        };
        self.schedule.finish_run(&self.run.plan, standing, &setting.budget);
        self.cost_to_beat = best_cost;
        self.stage = if setting.options.restarts() { Stage::Restarting } else { Stage::Done };
    }

    /// The members of the latest run, in the user's coordinates, one after the other.
    pub fn population(&self, space: &Space) -> Vec<f64> {
        let members = self.run.population();
        let (mut out, mut decoded) =
            (Vec::with_capacity(members.len() * space.dim()), Matrix::empty(space.dim()));
        for mut member in members {
            if !self.run.domain.is_natural {
                self.run.domain.decode(space, member, &mut decoded);
                member = decoded.rows();
            }
            out.extend_from_slice(member.row(0));
        }
        out
    }
}
