//! What the adaptive engines share: a shrinking population, a learnt basis, and a choice between
//! a move in all coordinates and a move in one, by what each has gained of late.

use serde::{Deserialize, Serialize};

use super::{Engine, Scene};
use crate::basis::{Basis, pull_inside};
use crate::matrix::{Matrix, Rows};
use crate::members::{Members, Told};
use crate::options::Options;
use crate::random::{Random, indices, other_than, pair};
use crate::simd::{Lanes, Simd, vectorised};
use crate::space::Domain;

const FINAL_SIZE: usize = 8;
/// Caps the first population, and that times the variables, so that memory stays flat.
const MAX_SIZE: usize = 4096;
const MAX_COORDINATES: usize = 1 << 19;

pub fn first_size(dim: usize, span: f64) -> usize {
    let size = (span / (64.0 * (dim as f64).sqrt())) as usize;
    size.min(MAX_SIZE).min(MAX_COORDINATES / dim.max(1)).max(FINAL_SIZE)
}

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
    pub scene: &'a mut Scene<'b>,
    pub basis: &'a mut Basis,
    /// The median merit less the best.
    pub merit_spread: f64,
}

/// What one method adds.
pub trait Moves {
    fn new(options: &Options, scene: &mut Scene<'_>) -> Self;

    fn begin(&mut self, _generation: &mut Generation<'_, '_>) {}

    /// Who makes trial number `rank` of the generation, and how.
    #[inline(always)]
    fn assign(&mut self, scene: &mut Scene<'_>, rank: usize, kind: Kind) -> Trial {
        Trial { member: scene.members.order[rank], kind }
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
    fn coordinate_move(&mut self, scene: &mut Scene<'_>, _member: usize, axis: usize) -> f64 {
        let Members { points, order, .. } = &*scene.members;
        let (a, b) = indices(scene.random.word(), order.len(), order.len() - 1);
        let (a, b) = (points[order[a]][axis], points[order[other_than(a, b)]][axis]);
        a + (2.0 * scene.random.uniform() - 1.0) * (a - b)
    }

    #[inline(always)]
    fn accepts(&mut self, _random: &mut Random, _trial: Trial, old: f64, new: f64) -> bool {
        new <= old
    }

    /// Called once a trial has been taken or left.
    fn settled(&mut self, _scene: &mut Scene<'_>, _trial: Trial, _accepted: bool) {}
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
    pub fn new(options: &Options, scene: &mut Scene<'_>) -> Self {
        let size = scene.members.len();
        Self {
            moves: M::new(options, scene),
            basis: Basis::new(scene.domain),
            sizes: (size, if options.population.is_some() { size } else { FINAL_SIZE }),
            credits: [Credit { gain: 1.0, trials: 5.0 }; 2],
            merit_spread: 0.0,
            trials: Vec::with_capacity(size),
            points: Matrix::zeros(size, scene.domain.dim),
        }
    }

    /// Keeps the best members, fewer as the run goes on.
    fn select(&mut self, Scene { members, progress, .. }: &mut Scene<'_>) {
        members.rank();
        let (first, last) = self.sizes;
        members.order.truncate(last + ((first - last) as f64 * (1.0 - *progress) + 0.5) as usize);
        let merits = members.order[..=members.len() / 2].iter().map(|&i| members.merit[i]);
        let median = merits.rev().find(|merit| merit.is_finite());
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
    fn ask(&mut self, scene: &mut Scene<'_>) {
        self.select(scene);
        self.basis.learn(scene.members, scene.domain);
        let coordinate_share = self.choose_moves();
        self.points.resize(scene.members.len());
        self.trials.clear();
        let generation =
            &mut Generation { scene, basis: &mut self.basis, merit_spread: self.merit_spread };
        self.moves.begin(generation);
        vectorised!(simd => for rank in 0..self.points.len() {
            let scene = &mut *generation.scene;
            let word = scene.random.word();
            let kind = if pair(word).0 < coordinate_share { Kind::Coordinate } else { Kind::Full };
            let (trial, point) = (self.moves.assign(scene, rank, kind), &mut self.points[rank]);
            match trial.kind {
                Kind::Full => self.moves.full_move(simd, generation, trial.member, point),
                Kind::Coordinate => {
                    let axis = indices(word, 1, scene.domain.dim).1;
                    let value = self.moves.coordinate_move(scene, trial.member, axis);
                    point.copy_from_slice(&scene.members.points[trial.member]);
                    point[axis] = place_coordinate(scene.domain, axis, point[axis], value);
                }
                Kind::Redraw => scene.domain.sample(scene.random, point),
            }
            self.trials.push(trial);
        });
    }

    fn batch<'a>(&'a self, _: &'a Members) -> Rows<'a> {
        self.points.rows()
    }

    #[inline(never)]
    fn tell(&mut self, scene: &mut Scene<'_>, told: Told<'_>) -> bool {
        for (place, (&trial, &new)) in self.trials.iter().zip(told.merit).enumerate() {
            let old = scene.members.merit[trial.member];
            let accepted =
                trial.kind == Kind::Redraw || self.moves.accepts(scene.random, trial, old, new);
            if let Some(credit) = self.credits.get_mut(trial.kind as usize) {
                credit.trials += 1.0;
                if accepted && new != old {
                    credit.gain += ((old - new) / self.merit_spread).clipped(-1.0, 1.0);
                }
            }
            if accepted {
                scene.members.replace(trial.member, &self.points[place], told, place);
            }
            self.moves.settled(scene, trial, accepted);
        }
        true
    }
}
