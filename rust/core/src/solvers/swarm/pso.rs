//! Particle swarm optimisation (Kennedy and Eberhart 1995; Shi and Eberhart 1998).
//!
//! The members are the particles' personal bests.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::adaptive::{Generation, Kind, Moves};
use super::basis::Pulls;
use super::engine::{Engine, Flock, Turn};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::{Random, indices, scaled_pair, uniform};
use crate::numeric::simd::{Lanes, Simd, for_lanes, vectorised};
use crate::options::{Options, Topology};
use crate::solvers::members::{Evaluated, Members};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Weights {
    inertia: (f64, f64),
    cognitive: f64,
    social: f64,
}

impl Weights {
    fn new(options: &Options, inertia: f64, acceleration: f64) -> Self {
        Self {
            inertia: options.inertia.unwrap_or((inertia, inertia)),
            cognitive: options.cognitive.unwrap_or(acceleration),
            social: options.social.unwrap_or(acceleration),
        }
    }

    fn inertia_at(&self, progress: f64) -> f64 {
        self.inertia.0 + (self.inertia.1 - self.inertia.0) * progress
    }
}

impl Pulls for Weights {
    /// The velocity update is `v <- w v + c1 U(0,1) (p - x) + c2 U(0,1) (g - x)`. This is all of
    /// it but the first term.
    #[inline(always)]
    fn sum<V: Lanes>(self, word: V, to_own_best: V, to_guide: V) -> V {
        let (own, social) = scaled_pair(word, self.cognitive, self.social);
        own * to_own_best + social * to_guide
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Classic {
    weights: Weights,
    topology: Topology,
    positions: Matrix,
    velocities: Matrix,
    inertia: f64,
    leader: usize,
    turn: Turn,
    /// Room for the places of a batch that beat their particles' bests.
    winners: Vec<usize>,
}

impl Classic {
    pub fn new(options: &Options, flock: &mut Flock<'_>) -> Self {
        let Flock { members, domain, random, .. } = flock;
        let mut velocities = Matrix::zeros(members.len(), domain.dim);
        for particle in 0..members.len() {
            let words = random.take(domain.dim);
            for (axis, v) in velocities[particle].iter_mut().enumerate() {
                *v = (uniform(words[axis]) - 0.5) * 0.5 * domain.width(axis);
            }
        }
        Self {
            weights: Weights::new(options, 0.7, 1.5),
            topology: options.topology.unwrap_or_default(),
            positions: members.points.clone(),
            velocities,
            inertia: 0.0,
            leader: members.best(),
            winners: vec![0; members.len()],
            turn: Turn::new(options, members.len()),
        }
    }

    #[inline(always)]
    fn fly<S: Simd>(&mut self, simd: S, Flock { members, domain, random, .. }: &mut Flock<'_>) {
        let (weights, inertia, leader, ring) =
            (self.weights, self.inertia, self.leader, self.topology == Topology::Ring);
        let (dim, len, bests, merit) =
            (domain.dim, self.positions.stride(), members.points.flat(), &members.merit[..]);
        let (lower, upper) = (&domain.lower[..len], &domain.upper[..len]);
        let rows = self.turn.next * len..self.turn.members().end * len;
        let states = self.positions.flat_mut()[rows.clone()]
            .chunks_exact_mut(len)
            .zip(self.velocities.flat_mut()[rows.clone()].chunks_exact_mut(len))
            .zip(bests[rows].chunks_exact(len));
        let mut guide = &bests[leader * len..][..len];
        for (particle, ((position, velocity), own_best)) in self.turn.members().zip(states) {
            let words = &random.take(dim)[..len];
            if ring {
                guide = &bests[best_neighbour(particle, merit) * len..][..len];
            }
            for_lanes!(simd, len, |at| {
                let x = at.load(position);
                let pull = weights.sum(at.load(words), at.load(own_best) - x, at.load(guide) - x);
                let v = at.load(velocity) * inertia + pull;
                let inside = (x + v).clipped(at.load(lower), at.load(upper));
                at.store(position, inside);
                at.store(velocity, v.when(inside.equals(x + v), v * -0.5))
            });
        }
    }
}

/// The best of a particle and the two beside it on the ring.
#[inline(always)]
fn best_neighbour(particle: usize, merit: &[f64]) -> usize {
    let left = particle.checked_sub(1).unwrap_or(merit.len() - 1);
    let right = if particle + 1 == merit.len() { 0 } else { particle + 1 };
    let best = select_unpredictable(merit[left] < merit[particle], left, particle);
    select_unpredictable(merit[right] < merit[best], right, best)
}

impl Engine for Classic {
    #[inline(never)]
    fn ask(&mut self, flock: &mut Flock<'_>) {
        if self.turn.is_first() {
            self.inertia = self.weights.inertia_at(flock.progress);
            if flock.members.is_constrained() {
                self.leader = flock.members.best();
            }
        }
        vectorised!(simd => self.fly(simd, flock));
    }

    #[inline(always)]
    fn batch<'a>(&'a self, _: &'a Members) -> Rows<'a> {
        self.positions.rows().slice(self.turn.members())
    }

    #[inline(never)]
    fn tell(&mut self, Flock { members, .. }: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
        let (first, winners, mut count) = (self.turn.next, &mut self.winners[..], 0);
        // Listing them first takes no branch, which would often be mispredicted.
        for (place, (new, old)) in evaluated.merit.iter().zip(&members.merit[first..]).enumerate() {
            winners[count] = place;
            count += usize::from(new < old);
        }
        for &place in &winners[..count] {
            let leads = evaluated.merit[place] < members.merit[self.leader];
            self.leader = select_unpredictable(leads, first + place, self.leader);
            members.replace(first + place, &self.positions[first + place], evaluated, place);
        }
        self.turn.pass()
    }

    fn population<'a>(&'a self, _: &'a Members) -> Rows<'a> {
        self.positions.rows()
    }
}

/// The adaptive moves: the same pull, with its random factors drawn along the learnt axes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Particles {
    weights: Weights,
    positions: Matrix,
    velocities: Matrix,
    /// Which particles are at their best points, whatever `positions` says.
    are_home: Vec<bool>,
}

impl Moves for Particles {
    fn new(options: &Options, Flock { members, domain, random, .. }: &mut Flock<'_>) -> Self {
        let mut velocities = Matrix::zeros(members.len(), domain.dim);
        for particle in 0..members.len() {
            domain.sample(random, &mut velocities[particle]);
            let towards = velocities[particle].iter_mut().zip(&members.points[particle]);
            towards.for_each(|(v, x)| *v = (*v - x) / 2.0);
        }
        Self {
            weights: Weights::new(options, 0.5, 1.6),
            positions: Matrix::zeros(members.len(), domain.dim),
            velocities,
            are_home: vec![true; members.len()],
        }
    }

    #[inline(always)]
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        Generation { points, order, domain, basis, progress }: Generation<'_>,
        random: &mut Random,
        particle: usize,
        trial: &mut [f64],
        [to_guide, room]: [&mut [f64]; 2],
    ) {
        let (len, elite) = (trial.len(), ((0.15 * order.len() as f64) as usize).max(2));
        let (rank, toss) = indices(random.word(), elite, 2);
        let (own_best, guide) = (points.padded_row(particle), points.padded_row(order[rank]));
        let position = &mut self.positions.flat_mut()[particle * len..][..len];
        let velocity = &mut self.velocities.flat_mut()[particle * len..][..len];
        // Should the move fail, the particle is recalled half the time.
        let is_home = std::mem::replace(&mut self.are_home[particle], toss == 0);
        let start = &select_unpredictable(is_home, own_best, position)[..len];
        for_lanes!(simd, len, |at| {
            at.store(trial, at.load(own_best) - at.load(start));
            at.store(to_guide, at.load(guide) - at.load(start))
        });
        basis.pull(simd, self.weights, &random.take(domain.dim)[..len], [trial, to_guide, room]);
        let inertia = self.weights.inertia_at(progress);
        for_lanes!(simd, len, |at| {
            at.store(trial, at.load(start) + (at.load(velocity) * inertia + at.load(trial)))
        });
        basis.confine(simd, domain, start, trial);
        for_lanes!(simd, len, |at| at.store(velocity, at.load(trial) - at.load(start)));
        for_lanes!(simd, len, |at| at.store(position, at.load(trial)));
    }

    #[inline(always)]
    fn settle(&mut self, _: &mut Random, _: Kind, particle: usize, old: f64, new: f64) -> bool {
        self.are_home[particle] |= new <= old;
        new <= old
    }
}
