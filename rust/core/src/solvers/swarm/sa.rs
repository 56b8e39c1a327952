//! Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983). The members are the chains' states.

use serde::{Deserialize, Serialize};

use super::adaptive::{Generation, Kind, Moves};
use super::basis::Basis;
use super::engine::{Edits, Engine, Flock, Turn, for_turn};
use crate::numeric::math::{exp, ln};
use crate::numeric::matrix::{Matrix, Rows, zero_row};
use crate::numeric::random::{Random, indices, pair};
use crate::numeric::simd::{Lanes, Simd, for_lanes, vectorised};
use crate::options::{Move, Options};
use crate::solvers::members::{Evaluated, Members};

/// The changes in f whose median is the default first temperature.
const CALIBRATION_MOVES: usize = 20;
const DEFAULT_COOLING: f64 = 1e-4;

/// The Metropolis rule. To accept with probability exp(-rise / T) is to accept when the rise is
/// at most T times an exponential draw, and those can be drawn ahead, many at a time.
#[derive(Clone, Serialize, Deserialize)]
struct Metropolis {
    draws: Vec<f64>,
    next: usize,
}

impl Metropolis {
    const BLOCK: usize = 128;

    fn new() -> Self {
        Self { draws: vec![0.0; Self::BLOCK], next: Self::BLOCK }
    }

    /// At least one draw, and at most `count`.
    #[inline(always)]
    fn take(&mut self, random: &mut Random, count: usize) -> &[f64] {
        if self.next == Self::BLOCK {
            random.exponentials(&mut self.draws);
            self.next = 0;
        }
        let (first, count) = (self.next, count.min((Self::BLOCK - self.next).max(1)));
        self.next += count;
        &self.draws[first..][..count]
    }

    #[inline(always)]
    fn accepts(old: f64, new: f64, temperature: f64, draw: f64) -> bool {
        (new <= old) | (new - old < temperature * draw)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Cooling {
    /// The first temperature, and the logarithm of the last over it. `None` while calibrating.
    schedule: Option<(f64, f64)>,
    changes: Vec<f64>,
    /// Whether the present iteration began before the schedule was known.
    is_greedy: bool,
    plateau: u64,
    /// Moves of each chain until the temperature next falls.
    remaining: u64,
    /// The progress at which the temperature last fell.
    progress: f64,
    /// A progress, and the temperature there.
    known: (f64, f64),
}

impl Cooling {
    #[inline(always)]
    fn advance(&mut self, progress: f64) {
        self.is_greedy = self.schedule.is_none();
        if !self.is_greedy {
            if self.remaining == 0 {
                (self.progress, self.remaining) = (progress, self.plateau);
            }
            self.remaining -= 1;
        }
    }

    /// A temperature that decides these moves as the present one would. That lies between an
    /// earlier one and the tangent there, which spares a lone chain nearly all its exponentials.
    #[inline(always)]
    fn temperature_for(&mut self, old: &[f64], new: &[f64], draws: &[f64]) -> f64 {
        let (Some((first, fall)), false) = (self.schedule, self.is_greedy) else { return 0.0 };
        let (then, earlier) = self.known;
        let exponent = fall * (self.progress - then);
        let accepts = |temperature| Metropolis::accepts(old[0], new[0], temperature, draws[0]);
        let (coldest, hottest) = (earlier * (1.0 - 1e-12 + exponent), earlier * (1.0 + 1e-12));
        if !(draws.len() == 1 && exponent <= 0.0 && accepts(coldest) == accepts(hottest)) {
            self.known = (self.progress, first * exp(fall * self.progress));
        }
        self.known.1
    }

    #[cold]
    fn calibrate(&mut self, old: &[f64], new: &[f64]) {
        let changes = old.iter().zip(new).map(|(old, new)| (new - old).abs());
        let wanted = CALIBRATION_MOVES - self.changes.len();
        self.changes.extend(changes.filter(|&size| size > 0.0 && size.is_finite()).take(wanted));
        if self.changes.len() == CALIBRATION_MOVES {
            self.changes.sort_unstable_by(f64::total_cmp);
            let middle = &self.changes[CALIBRATION_MOVES / 2 - 1..];
            self.schedule = Some((0.5 * middle[0] + 0.5 * middle[1], ln(DEFAULT_COOLING)));
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Classic {
    cooling: Cooling,
    metropolis: Metropolis,
    moves: Move,
    /// The size of a step along each axis.
    reach: Vec<f64>,
    turn: Turn,
    edits: Edits,
    accepted: Vec<bool>,
    candidates: Matrix,
}

impl Classic {
    pub fn new(options: &Options, Flock { members, domain, .. }: &mut Flock<'_>) -> Self {
        let (turn, moves) = (Turn::new(options, members.len()), options.r#move.unwrap_or_default());
        let step = options.step.unwrap_or(0.05);
        let edited = if moves == Move::Coordinate { turn.len } else { 0 };
        Self {
            cooling: Cooling {
                schedule: options.temperature.map(|(first, last)| (first, ln(last) - ln(first))),
                changes: Vec::with_capacity(CALIBRATION_MOVES),
                plateau: options.plateau.unwrap_or(1),
                is_greedy: true,
                remaining: 0,
                progress: 0.0,
                known: (f64::NAN, 0.0),
            },
            metropolis: Metropolis::new(),
            moves,
            reach: (0..domain.lower.len()).map(|axis| step * domain.width(axis)).collect(),
            turn,
            edits: Edits::new(edited),
            accepted: vec![false; turn.len],
            candidates: Matrix::zeros(turn.len - edited, domain.dim),
        }
    }

    #[inline(always)]
    fn step_one_coordinate(
        &mut self,
        len: usize,
        Flock { members, domain, random, .. }: &mut Flock<'_>,
    ) {
        let (dim, stride, coordinates) =
            (domain.dim, members.points.stride(), members.points.flat());
        let (lower, upper, reach) =
            (&domain.lower[..dim], &domain.upper[..dim], &self.reach[..dim]);
        let mut row = self.turn.next * stride;
        let edits = self.edits.offsets.iter_mut().zip(&mut self.edits.values);
        for ((offset, values), &word) in edits.zip(&random.take(len)[..len]) {
            let axis = indices(word, dim, 1).0;
            let x = coordinates[row + axis];
            let y = x + (2.0 * pair(word).1 - 1.0) * reach[axis];
            (*offset, *values) = (row + axis, [x, y.clipped(lower[axis], upper[axis])]);
            row += stride;
        }
        self.edits.apply(len, members);
    }

    #[inline(always)]
    fn settle(
        &mut self,
        len: usize,
        Flock { members, random, .. }: &mut Flock<'_>,
        evaluated: Evaluated<'_>,
    ) {
        let (first, mut done) = (self.turn.next, 0);
        while done < len {
            let draws = self.metropolis.take(random, len - done);
            let (old, new) = (&members.merit[first + done..], &evaluated.merit[done..]);
            let temperature = self.cooling.temperature_for(old, new, draws);
            let moves = old.iter().zip(new).zip(draws);
            for (accepted, ((&old, &new), &draw)) in self.accepted[done..].iter_mut().zip(moves) {
                *accepted = Metropolis::accepts(old, new, temperature, draw);
            }
            done += draws.len();
        }
        self.edits.settle(first, &self.accepted[..len], members, evaluated);
        for place in (0..self.candidates.len()).filter(|&place| self.accepted[place]) {
            members.points[first + place].copy_from_slice(&self.candidates[place]);
        }
    }

    #[inline(never)]
    fn step_all_coordinates(&mut self, Flock { members, domain, random, .. }: &mut Flock<'_>) {
        vectorised!(simd => for (place, chain) in self.turn.members().enumerate() {
            let candidate = &mut self.candidates[place];
            random.normals(domain.dim, candidate);
            for_lanes!(simd, candidate.len(), |at| {
                let y = at.load(&members.points[chain]) + at.load(candidate) * at.load(&self.reach);
                at.store(candidate, y.clipped(at.load(&domain.lower), at.load(&domain.upper)))
            });
        });
    }
}

impl Engine for Classic {
    #[inline(never)]
    fn ask(&mut self, flock: &mut Flock<'_>) {
        if self.turn.is_first() {
            self.cooling.advance(flock.progress);
        }
        match self.moves {
            Move::Coordinate => for_turn!(self.turn, |len| self.step_one_coordinate(len, flock)),
            Move::Gaussian => self.step_all_coordinates(flock),
        }
    }

    #[inline(always)]
    fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a> {
        match self.moves {
            Move::Coordinate => members.points.rows().slice(self.turn.members()),
            Move::Gaussian => self.candidates.rows(),
        }
    }

    #[inline(never)]
    fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
        if self.cooling.schedule.is_none() {
            self.cooling.calibrate(&flock.members.merit[self.turn.members()], evaluated.merit);
        }
        for_turn!(self.turn, |len| self.settle(len, flock, evaluated));
        self.turn.pass()
    }
}

/// The adaptive moves: steps shaped like the better chains, and drawn towards their mean.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chains {
    metropolis: Metropolis,
    temperature: f64,
    /// The standard deviation of a step along each learnt axis.
    reach: Vec<f64>,
}

impl Moves for Chains {
    fn new(_: &Options, flock: &mut Flock<'_>) -> Self {
        Self { metropolis: Metropolis::new(), temperature: 0.0, reach: zero_row(flock.domain.dim) }
    }

    fn begin(&mut self, flock: &Flock<'_>, basis: &Basis, merit_spread: f64) {
        self.temperature = 0.2 * merit_spread * (1.0 - flock.progress);
        let size = (1.0 + 0.8 / (flock.domain.dim as f64).sqrt()) * basis.variance.sqrt();
        self.reach
            .iter_mut()
            .zip(&basis.shape.lengths)
            .for_each(|(reach, length)| *reach = size * length);
    }

    #[inline(always)]
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        Generation { points, domain, basis, .. }: Generation<'_>,
        random: &mut Random,
        chain: usize,
        trial: &mut [f64],
        [step, _]: [&mut [f64]; 2],
    ) {
        let (state, len) = (points.padded_row(chain), trial.len());
        random.normals(domain.dim, step);
        for_lanes!(simd, len, |at| at.store(step, at.load(step) * at.load(&self.reach)));
        basis.shape.off_axes(simd, step, trial);
        for_lanes!(simd, len, |at| {
            let p = at.load(state);
            at.store(trial, p + (at.load(&basis.mean) - p) * 0.75 + at.load(trial))
        });
        basis.confine(simd, domain, state, trial);
    }

    #[inline(always)]
    fn settle(&mut self, random: &mut Random, kind: Kind, _: usize, old: f64, new: f64) -> bool {
        let temperature = self.temperature * if kind == Kind::Full { 1.0 } else { 0.1 };
        Metropolis::accepts(old, new, temperature, self.metropolis.take(random, 1)[0])
    }
}
