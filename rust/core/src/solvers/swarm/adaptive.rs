//! What the adaptive engines share: a shrinking population, a learnt basis, and a choice between
//! a move in all coordinates and a move in one, by what each has gained of late.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::basis::{Basis, pull_inside};
use super::engine::{Engine, Flock};
use crate::numeric::matrix::{Matrix, Rows};
use crate::numeric::order::either;
use crate::numeric::random::{Random, indices, other_than, pair, uniform};
use crate::numeric::simd::{Lanes, Simd, for_lanes, for_stride, vectorised};
use crate::options::Options;
use crate::problem::Domain;
use crate::solvers::lagrangian::UNDEFINED;
use crate::solvers::members::{Evaluated, FINAL_SIZE, Members};

/// The state at the start of a generation. The members are ranked.
#[derive(Clone, Copy)]
pub struct Generation<'a> {
    pub points: Rows<'a>,
    pub order: &'a [usize],
    pub domain: &'a Domain,
    pub basis: &'a Basis,
    pub progress: f64,
}

/// What one method adds.
///
/// Whether a move is full, and whether it succeeds, are coin tosses. A wrongly predicted branch
/// costs as much as a whole move, so the moves are sorted by kind and settled with no branch.
pub trait Moves {
    fn new(options: &Options, flock: &mut Flock<'_>) -> Self;

    /// `merit_spread` is the median merit less the best.
    fn begin(&mut self, _flock: &Flock<'_>, _basis: &Basis, _merit_spread: f64) {}

    /// Who makes trial number `rank` of the generation, and whether it must be a full move.
    #[inline(always)]
    fn assign(&self, order: &[usize], rank: usize, _random: &mut Random) -> (usize, bool) {
        (order[rank], false)
    }

    /// Writes a trial point, inside the box. `room` is two more rows.
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        generation: Generation<'_>,
        random: &mut Random,
        member: usize,
        trial: &mut [f64],
        room: [&mut [f64]; 2],
    );

    /// A new value for one coordinate: `p_a + U(-1,1) (p_a - p_b)`, for any members a and b.
    #[inline(always)]
    fn coordinate_move(&self, generation: Generation<'_>, words: [f64; 2], trial: Trial) -> f64 {
        let Generation { points, order, .. } = generation;
        let (a, b) = indices(words[0], order.len(), order.len() - 1);
        let [a, b] = [a, other_than(a, b)].map(|rank| points.entry(order[rank], trial.axis));
        a + (2.0 * uniform(words[1]) - 1.0) * (a - b)
    }

    /// Decides whether a member that has the merit `old` takes a trial that has the merit `new`.
    fn settle(
        &mut self,
        random: &mut Random,
        kind: Kind,
        member: usize,
        old: f64,
        new: f64,
    ) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Full,
    Coordinate,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Trial {
    pub member: usize,
    /// That of a coordinate move.
    pub axis: usize,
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
    /// The full moves, and then the others.
    trials: Vec<Trial>,
    full_count: usize,
    /// A row for each trial, and two to work in.
    points: Matrix,
    /// Room for the places of the trials that are accepted.
    winners: Vec<usize>,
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
            full_count: 0,
            points: Matrix::zeros(size + 2, flock.domain.dim),
            winners: vec![0; size],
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

    /// Lists the full moves from the front, and the coordinate moves from the back.
    fn assign(&mut self, Flock { members, domain, random, .. }: &mut Flock<'_>) {
        let (coordinate_share, order, dim) = (self.choose_moves(), &members.order[..], domain.dim);
        self.trials.resize(order.len(), Trial::default());
        let (trials, mut full_count) = (&mut self.trials[..], 0);
        for rank in 0..order.len() {
            let word = random.word();
            let (member, is_forced) = self.moves.assign(order, rank, random);
            let is_full = is_forced | (pair(word).0 >= coordinate_share);
            let place =
                select_unpredictable(is_full, full_count, full_count + order.len() - 1 - rank);
            trials[place] = Trial { member, axis: indices(word, 1, dim).1 };
            full_count += usize::from(is_full);
        }
        self.full_count = full_count;
    }

    #[inline(always)]
    fn make_moves<S: Simd>(&mut self, simd: S, stride: usize, flock: &mut Flock<'_>) {
        let Flock { members, domain, random, progress, .. } = flock;
        let (points, order) = (members.points.rows().with_stride(stride), &members.order[..]);
        let generation =
            Generation { points, order, domain, basis: &self.basis, progress: *progress };
        let (full, coordinate) = self.trials.split_at(self.full_count);
        let (full_rows, rest) = self.points.flat_mut().split_at_mut(full.len() * stride);
        let (coordinate_rows, room) = rest.split_at_mut(coordinate.len() * stride);
        let (first, second) = room[..2 * stride].split_at_mut(stride);
        for (trial, point) in full.iter().zip(full_rows.chunks_exact_mut(stride)) {
            self.moves.full_move(simd, generation, random, trial.member, point, [first, second]);
        }
        let words = random.take(2 * coordinate.len()).as_chunks::<2>().0;
        let (lower, upper) = (&domain.lower[..stride], &domain.upper[..stride]);
        let moves = coordinate.iter().zip(words).zip(coordinate_rows.chunks_exact_mut(stride));
        for ((&trial, &words), point) in moves {
            let (parent, axis) = (points.padded_row(trial.member), trial.axis);
            let value = self.moves.coordinate_move(generation, words, trial);
            let value = pull_inside(value, parent[axis], lower[axis], upper[axis]);
            // A vector that was written in two parts is slow to read back.
            for_lanes!(simd, stride, |at| {
                let is_moved = at.places().equals(at.splat(f64::from(axis as i32)));
                at.store(point, at.splat(value).when(is_moved, at.load(parent)))
            });
        }
        if !domain.integers.is_empty() {
            for (trial, point) in coordinate.iter().zip(coordinate_rows.chunks_exact_mut(stride)) {
                change_integer(domain, trial.axis, points.entry(trial.member, trial.axis), point);
            }
        }
    }

    /// Settles the trials of one kind, and lists the winners after the first `count`. Returns their
    /// new number.
    #[inline(always)]
    fn settle(
        &mut self,
        kind: Kind,
        flock: &mut Flock<'_>,
        merit: &[f64],
        mut count: usize,
    ) -> usize {
        let places = match kind {
            Kind::Full => 0..self.full_count,
            Kind::Coordinate => self.full_count..self.trials.len(),
        };
        let (merits, winners) = (&mut flock.members.merit[..], &mut self.winners[..]);
        let (mut gain, unit) = (0.0, 1.0 / self.merit_spread);
        let trials = self.trials[places.clone()].iter().zip(&merit[places.clone()]);
        for (place, (&Trial { member, .. }, &new)) in places.clone().zip(trials) {
            let old = merits[member];
            let accepted = self.moves.settle(flock.random, kind, member, old, new);
            merits[member] = either(accepted, new, old);
            gain += either(accepted & (new != old), ((old - new) * unit).clipped(-1.0, 1.0), 0.0);
            winners[count] = place;
            count += usize::from(accepted);
        }
        self.credits[kind as usize].gain += gain;
        self.credits[kind as usize].trials += places.len() as f64;
        count
    }
}

/// Makes sure that a coordinate move from `old` changes its variable, if that is an integer.
fn change_integer(domain: &Domain, axis: usize, old: f64, point: &mut [f64]) {
    let Some(&integer) = domain.integers.iter().find(|integer| integer.axis == axis) else {
        return;
    };
    let centre = domain.cell_centre(integer, old);
    if domain.cell_centre(integer, point[axis]) == centre {
        let step = integer.cell.copysign(point[axis] - old);
        let has_room = (domain.lower[axis]..domain.upper[axis]).contains(&(centre + step));
        point[axis] = if has_room { centre + step } else { centre - step };
    }
}

impl<M: Moves> Engine for Adaptive<M> {
    #[inline(never)]
    fn ask(&mut self, flock: &mut Flock<'_>) {
        self.select(flock);
        self.basis.learn(flock.members, flock.domain);
        self.moves.begin(flock, &self.basis, self.merit_spread);
        self.assign(flock);
        vectorised!(simd => for_stride!(self.points.stride(), |stride| self.make_moves(simd, stride, flock)));
    }

    fn batch<'a>(&'a self, _: &'a Members) -> Rows<'a> {
        self.points.rows().slice(0..self.trials.len())
    }

    #[inline(never)]
    fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
        let count = vectorised!(_simd => {
            let count = self.settle(Kind::Full, flock, evaluated.merit, 0);
            let count = self.settle(Kind::Coordinate, flock, evaluated.merit, count);
            for_stride!(self.points.stride(), |stride| {
                let (from, to) = (self.points.rows().with_stride(stride), flock.members.points.flat_mut());
                for &place in &self.winners[..count] {
                    to[self.trials[place].member * stride..][..stride].copy_from_slice(from.padded_row(place));
                }
            });
            count
        });
        let (winners, trials, members) =
            (&self.winners[..count], &self.trials, &mut *flock.members);
        if members.is_constrained() {
            winners.iter().for_each(|&place| members.note(trials[place].member, evaluated, place));
        }
        true
    }
}
