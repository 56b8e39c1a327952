//! Artificial bee colony (Karaboga 2005). The members are the food sources.

use serde::{Deserialize, Serialize};

use super::adaptive::{Generation, Kind, Moves, Trial};
use super::{Edit, Engine, Scene, Turn};
use crate::matrix::{Matrix, Rows, zero_row};
use crate::members::{Members, Told};
use crate::options::Options;
use crate::random::{indices, other_than, pair};
use crate::simd::{Lanes, Simd, for_lanes};

/// How often in a row each source has failed to improve.
#[derive(Clone, Serialize, Deserialize)]
struct Failures {
    counts: Vec<u64>,
    limit: Option<u64>,
}

impl Failures {
    fn new(options: &Options, size: usize) -> Self {
        Self { counts: vec![0; size], limit: options.limit }
    }

    #[inline(always)]
    fn note(&mut self, source: usize, improved: bool) {
        self.counts[source] = (self.counts[source] + 1) * u64::from(!improved);
    }

    #[inline(always)]
    fn exhausted(&self, source: usize, scene: &Scene<'_>) -> bool {
        self.counts[source] > self.limit.unwrap_or((scene.members.len() * scene.domain.dim) as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    Employed,
    Onlookers,
    Scouts,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Classic {
    failures: Failures,
    phase: Phase,
    turn: Turn,
    edits: Vec<Edit>,
    /// The running sum of the onlookers' weights.
    roulette: Vec<f64>,
    abandoned: Vec<usize>,
    /// The batch, when it cannot be made in place.
    candidates: Matrix,
}

impl Classic {
    pub fn new(options: &Options, scene: &mut Scene<'_>) -> Self {
        let size = scene.members.len();
        let turn = Turn::new(options, size);
        Self {
            failures: Failures::new(options, size),
            phase: Phase::Employed,
            turn,
            edits: vec![Edit::default(); turn.len],
            roulette: vec![0.0; size],
            abandoned: Vec::with_capacity(size),
            candidates: Matrix::zeros(turn.len, scene.domain.dim),
        }
    }

    /// Several onlookers of one batch may visit the same source, so each needs its own row.
    #[inline(always)]
    fn works_in_place(&self) -> bool {
        self.phase == Phase::Employed || (self.phase == Phase::Onlookers && self.turn.len == 1)
    }

    fn weigh_sources(&mut self, merit: &[f64]) {
        let mut total = 0.0;
        for (sum, &f) in self.roulette.iter_mut().zip(merit) {
            // The cap keeps the sum finite.
            total += if f >= 0.0 { 1.0 / (1.0 + f) } else { (1.0 - f).at_most(1e300) };
            *sum = total;
        }
    }

    /// Chooses each bee's move, `x_ij + U(-1,1) (x_ij - x_kj)`.
    #[inline(always)]
    fn plan_visits(&mut self, Scene { members, domain, random, .. }: &mut Scene<'_>) {
        let (size, onlookers) = (self.turn.size, self.phase == Phase::Onlookers);
        let words = random.take(2 * self.turn.len).as_chunks::<2>().0;
        for ((edit, bee), &[picks, draws]) in
            self.edits.iter_mut().zip(self.turn.members()).zip(words)
        {
            let (spin, factor) = pair(draws);
            let member = if onlookers {
                let mark = spin * self.roulette[size - 1];
                self.roulette.partition_point(|&sum| sum < mark)
            } else {
                bee
            };
            let (partner, axis) = indices(picks, size - 1, domain.dim);
            let x = members.points[member][axis];
            let value =
                x + (2.0 * factor - 1.0) * (x - members.points[other_than(member, partner)][axis]);
            *edit =
                Edit { member, axis, value: value.clipped(domain.lower[axis], domain.upper[axis]) };
        }
    }

    /// Moves on to the next phase. Returns whether the cycle is over.
    fn end_phase(&mut self, scene: &Scene<'_>) -> bool {
        self.phase = match self.phase {
            Phase::Employed => Phase::Onlookers,
            Phase::Onlookers => {
                let sources = 0..self.turn.size;
                self.abandoned.clear();
                self.abandoned.extend(sources.filter(|&i| self.failures.exhausted(i, scene)));
                if self.abandoned.is_empty() { Phase::Employed } else { Phase::Scouts }
            }
            Phase::Scouts => Phase::Employed,
        };
        self.phase == Phase::Employed
    }
}

impl Engine for Classic {
    #[inline]
    fn ask(&mut self, scene: &mut Scene<'_>) {
        if self.phase == Phase::Scouts {
            self.candidates.resize(self.abandoned.len().min(self.turn.len));
            for scout in 0..self.candidates.len() {
                scene.domain.sample(scene.random, &mut self.candidates[scout]);
            }
            return;
        }
        if self.phase == Phase::Onlookers && self.turn.is_first() {
            self.weigh_sources(&scene.members.merit);
        }
        self.plan_visits(scene);
        if self.works_in_place() {
            self.edits.iter_mut().for_each(|edit| edit.apply(scene.members));
        } else {
            self.candidates.resize(self.turn.len);
            for (bee, edit) in self.edits.iter().enumerate() {
                self.candidates[bee].copy_from_slice(&scene.members.points[edit.member]);
                self.candidates[bee][edit.axis] = edit.value;
            }
        }
    }

    #[inline]
    fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a> {
        if self.works_in_place() {
            let first = self.edits[0].member;
            members.points.rows().slice(first..first + self.turn.len)
        } else {
            self.candidates.rows()
        }
    }

    #[inline]
    fn tell(&mut self, scene: &mut Scene<'_>, told: Told<'_>) -> bool {
        let members = &mut *scene.members;
        if self.phase == Phase::Scouts {
            for (place, source) in self.abandoned.drain(..self.candidates.len()).enumerate() {
                members.replace(source, &self.candidates[place], told, place);
                self.failures.note(source, true);
            }
            return self.abandoned.is_empty() && self.end_phase(scene);
        }
        let in_place = self.works_in_place();
        for (place, (edit, &merit)) in self.edits.iter().zip(told.merit).enumerate() {
            let improved = merit < members.merit[edit.member];
            if in_place {
                edit.settle(improved, members, told, place);
            } else if improved {
                members.replace(edit.member, &self.candidates[place], told, place);
            }
            self.failures.note(edit.member, improved);
        }
        self.turn.pass() && self.end_phase(scene)
    }
}

/// The adaptive moves: a bee is also drawn towards the good sources, along the learnt axes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Colony {
    failures: Failures,
    onlookers: bool,
    scout: Option<usize>,
    centre: Vec<f64>,
    from_partner: Vec<f64>,
    to_goal: Vec<f64>,
}

/// `U(-1,1) (p - p_k) + U(0,2) (t - p)`, from one random word.
#[inline(always)]
fn forage<V: Lanes>(word: V, from_partner: V, to_goal: V) -> V {
    let (wander, approach) = pair(word);
    (wander * 2.0 - 1.0) * from_partner + approach * 2.0 * to_goal
}

/// A partner for `source`, and one of the best sources.
#[inline(always)]
fn companions(scene: &mut Scene<'_>, source: usize) -> (usize, usize) {
    let order = &scene.members.order;
    let elite = ((0.1 * order.len() as f64) as usize).max(2);
    let (partner, leader) = indices(scene.random.word(), order.len() - 1, elite);
    (order[if order[partner] == source { order.len() - 1 } else { partner }], order[leader])
}

impl Moves for Colony {
    fn new(options: &Options, scene: &mut Scene<'_>) -> Self {
        let row = zero_row(scene.domain.dim);
        Self {
            failures: Failures::new(options, scene.members.len()),
            onlookers: true,
            scout: None,
            centre: row.clone(),
            from_partner: row.clone(),
            to_goal: row,
        }
    }

    fn begin(&mut self, Generation { scene, .. }: &mut Generation<'_, '_>) {
        self.onlookers = !self.onlookers;
        let members = &*scene.members;
        members.points.mean(members.better_half().iter().copied(), &mut self.centre);
        let worst = members.order.iter().copied().max_by_key(|&i| self.failures.counts[i]);
        self.scout = worst.filter(|&i| i != members.order[0] && self.failures.exhausted(i, scene));
    }

    #[inline(always)]
    fn assign(&mut self, scene: &mut Scene<'_>, rank: usize, kind: Kind) -> Trial {
        let order = &scene.members.order;
        if self.onlookers {
            let rank = (order.len() as f64 * scene.random.uniform().squared()) as usize;
            return Trial { member: order[rank], kind };
        }
        Trial {
            member: order[rank],
            kind: if self.scout == Some(order[rank]) { Kind::Redraw } else { kind },
        }
    }

    #[inline(always)]
    fn coordinate_move(&mut self, scene: &mut Scene<'_>, source: usize, axis: usize) -> f64 {
        let (partner, leader) = companions(scene, source);
        let points = &scene.members.points;
        let (p, goal) = (points[source][axis], (self.centre[axis] + points[leader][axis]) * 0.5);
        p + forage(scene.random.word(), p - points[partner][axis], goal - p)
    }

    #[inline(always)]
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        generation: &mut Generation<'_, '_>,
        source: usize,
        trial: &mut [f64],
    ) {
        let (partner, leader) = companions(generation.scene, source);
        let Scene { members, domain, random, .. } = generation.scene;
        let (points, len) = (&members.points, trial.len());
        let (from_partner, to_goal) = (&mut self.from_partner, &mut self.to_goal);
        for_lanes!(simd, len, |at| {
            let p = at.load(&points[source]);
            at.store(from_partner, p - at.load(&points[partner]));
            at.store(to_goal, (at.load(&self.centre) + at.load(&points[leader])) * 0.5 - p)
        });
        generation.basis.shape.to_axes(simd, from_partner);
        generation.basis.shape.to_axes(simd, to_goal);
        let words = random.take(domain.dim);
        for_lanes!(simd, len, |at| {
            at.store(trial, forage(at.load(words), at.load(from_partner), at.load(to_goal)))
        });
        generation.basis.shape.off_axes(simd, trial);
        for_lanes!(simd, len, |at| at.store(trial, at.load(&points[source]) + at.load(trial)));
        generation.basis.confine(simd, domain, &points[source], trial);
    }

    fn settled(&mut self, _: &mut Scene<'_>, trial: Trial, accepted: bool) {
        self.failures.note(trial.member, accepted);
    }
}
