//! What the adaptive engines share: a shrinking population, a learnt basis, and a choice between
//! a move in all coordinates and a move in one, by what each has gained of late.

use serde::{Deserialize, Serialize};

use super::basis::{Basis, pull_inside};
use super::engine::{Engine, Flock};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::random::{Random, indices, other_than, pair};
use crate::numeric::simd::{Lanes, Simd, vectorised};
use crate::options::Options;
use crate::problem::Domain;
use crate::solvers::lagrangian::UNDEFINED;
use crate::solvers::members::{Evaluated, FINAL_SIZE, Members};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Full,
    Coordinate,
    /// A uniform point, which replaces the member whatever its value.
    Redraw,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trial {
    pub member: usize,
    pub kind: Kind,
}

impl Trial {
    pub fn is_full(self) -> bool {
        self.kind == Kind::Full
    }
}

/// The state at the start of a generation. The members are ranked.
pub struct Generation<'a, 'b> {
    pub flock: &'a mut Flock<'b>,
    pub basis: &'a mut Basis,
    /// The median merit less the best.
    pub merit_spread: f64,
}

/// What one method adds.
pub trait Moves {
    fn new(options: &Options, flock: &mut Flock<'_>) -> Self;

    fn begin(&mut self, _generation: &mut Generation<'_, '_>) {}

    /// Who makes trial number `rank` of the generation, and how.
    #[inline(always)]
    fn assign(&mut self, flock: &mut Flock<'_>, rank: usize, kind: Kind) -> Trial {
        Trial { member: flock.members.order[rank], kind }
    }

    /// Writes a trial point, inside the box.
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        generation: &mut Generation<'_, '_>,
        member: usize,
        trial: &mut [f64],
    );

    /// A new value for one coordinate: `p_a + U(-1,1) (p_a - p_b)`, for any members a and b.
    #[inline(always)]
    fn coordinate_move(&mut self, flock: &mut Flock<'_>, _member: usize, axis: usize) -> f64 {
        let Members { points, order, .. } = &*flock.members;
        let (a, b) = indices(flock.random.word(), order.len(), order.len() - 1);
        let (a, b) = (points[order[a]][axis], points[order[other_than(a, b)]][axis]);
        a + (2.0 * flock.random.uniform() - 1.0) * (a - b)
    }

    #[inline(always)]
    fn accepts(&mut self, _random: &mut Random, _trial: Trial, old: f64, new: f64) -> bool {
        new <= old
    }

    /// Called once a trial has been taken or left.
    fn settled(&mut self, _scene: &mut Flock<'_>, _trial: Trial, _accepted: bool) {}
}

/// The fading gain and number of trials of one kind of move.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Credit {
    gain: f64,
    trials: f64,
}

impl Credit {
    fn score(&self) -> f64 {
        (self.gain.max(0.0) / self.trials + 1e-9).squared()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Adaptive<M> {
    moves: M,
    basis: Basis,
    /// The first and the last size of the population.
    sizes: (usize, usize),
    /// Indexed by `Kind`.
    credits: [Credit; 2],
    merit_spread: f64,
    trials: Vec<Trial>,
    points: Matrix,
}

impl<M: Moves> Adaptive<M> {
    pub fn new(options: &Options, flock: &mut Flock<'_>) -> Self {
        let size = flock.members.len();
        Self {
            moves: M::new(options, flock),
            basis: Basis::new(flock.domain),
            sizes: (size, if options.population.is_some() { size } else { FINAL_SIZE }),
            credits: [Credit { gain: 1.0, trials: 5.0 }; 2],
            merit_spread: 0.0,
            trials: Vec::with_capacity(size),
            points: Matrix::zeros(size, flock.domain.dim),
        }
    }

    /// Keeps the best members, fewer as the run goes on.
    fn select(&mut self, Flock { members, progress, width, .. }: &mut Flock<'_>) {
        members.rank();
        let (first, last) = self.sizes;
        let size = last + ((first - last) as f64 * (1.0 - *progress) + 0.5) as usize;
        members.order.truncate(size.next_multiple_of(*width));
        let merits = members.order[..=members.len() / 2].iter().map(|&i| members.merit[i]);
        let ceiling =
            if members.merit[members.order[0]] < UNDEFINED { UNDEFINED } else { f64::MAX };
        let median = merits.rev().find(|&merit| merit <= ceiling);
        let spread = median.map_or(0.0, |median| median - members.merit[members.order[0]]);
        self.merit_spread = spread.min(f64::MAX) + 1e-300;
    }

    /// The probability of a coordinate move.
    fn choose_moves(&mut self) -> f64 {
        let [full, coordinate] = self.credits.map(|credit| credit.score());
        for credit in &mut self.credits {
            *credit = Credit { gain: 0.9 * credit.gain, trials: 0.9 * credit.trials };
        }
        0.1 + 0.8 * coordinate / (full + coordinate)
    }
}

/// Keeps a coordinate move in the box, and makes sure that it changes an integer.
#[inline(always)]
fn place_coordinate(domain: &Domain, axis: usize, old: f64, new: f64) -> f64 {
    let (lower, upper) = (domain.lower[axis], domain.upper[axis]);
    let new = pull_inside(new, old, lower, upper);
    let Some(&integer) = domain.integers.iter().find(|integer| integer.axis == axis) else {
        return new;
    };
    let centre = domain.cell_centre(integer, old);
    if domain.cell_centre(integer, new) != centre {
        return new;
    }
    let step = integer.cell.copysign(new - old);
    if (lower..upper).contains(&(centre + step)) { centre + step } else { centre - step }
}

impl<M: Moves> Engine for Adaptive<M> {
    #[inline(never)]
    fn ask(&mut self, flock: &mut Flock<'_>) {
        self.select(flock);
        self.basis.learn(flock.members, flock.domain);
        let coordinate_share = self.choose_moves();
        self.points.resize(flock.members.len());
        self.trials.clear();
        let generation =
            &mut Generation { flock, basis: &mut self.basis, merit_spread: self.merit_spread };
        self.moves.begin(generation);
        vectorised!(simd => for rank in 0..self.points.len() {
            let flock = &mut *generation.flock;
            let word = flock.random.word();
            let kind = if pair(word).0 < coordinate_share { Kind::Coordinate } else { Kind::Full };
            let (trial, point) = (self.moves.assign(flock, rank, kind), &mut self.points[rank]);
            match trial.kind {
                Kind::Full => self.moves.full_move(simd, generation, trial.member, point),
                Kind::Coordinate => {
                    let axis = indices(word, 1, flock.domain.dim).1;
                    let value = self.moves.coordinate_move(flock, trial.member, axis);
                    point.copy_from_slice(&flock.members.points[trial.member]);
                    point[axis] = place_coordinate(flock.domain, axis, point[axis], value);
                }
                Kind::Redraw => flock.domain.sample(flock.random, point),
            }
            self.trials.push(trial);
        });
    }

    fn batch<'a>(&'a self, _: &'a Members) -> Rows<'a> {
        self.points.rows()
    }

    #[inline(never)]
    fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
        for (place, (&trial, &new)) in self.trials.iter().zip(evaluated.merit).enumerate() {
            let old = flock.members.merit[trial.member];
            let accepted =
                trial.kind == Kind::Redraw || self.moves.accepts(flock.random, trial, old, new);
            if let Some(credit) = self.credits.get_mut(trial.kind as usize) {
                credit.trials += 1.0;
                if accepted && new != old {
                    credit.gain += ((old - new) / self.merit_spread).clipped(-1.0, 1.0);
                }
            }
            if accepted {
                flock.members.replace(trial.member, &self.points[place], evaluated, place);
            }
            self.moves.settled(flock, trial, accepted);
        }
        true
    }
}
