//! Artificial bee colony (Karaboga 2005). The members are the food sources.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::adaptive::{Generation, Kind, Moves, Trial};
use super::basis::{Basis, Pulls};
use super::engine::{Edits, Engine, Flock, Turn, for_turn};
use crate::numeric::matrix::{Matrix, Rows, zero_row};
use crate::numeric::random::{Random, indices, other_than, pair};
use crate::numeric::simd::{Lanes, Simd, for_lanes};
use crate::options::Options;
use crate::solvers::members::{Evaluated, Members};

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
        Self::tally(&mut self.counts[source], improved);
    }

    #[inline(always)]
    fn tally(count: &mut u64, improved: bool) {
        *count = select_unpredictable(improved, 0, *count + 1);
    }

    #[inline(always)]
    fn limit(&self, flock: &Flock<'_>) -> u64 {
        self.limit.unwrap_or((flock.members.len() * flock.domain.dim) as u64)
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
    /// The source of each bee in the batch, its move, and whether that was a gain.
    sources: Vec<usize>,
    edits: Edits,
    improved: Vec<bool>,
    /// Where on the roulette each onlooker's spin ends.
    marks: Vec<f64>,
    /// The running sum of the onlookers' weights.
    roulette: Vec<f64>,
    abandoned: Vec<usize>,
    /// The batch, when it cannot be made in place.
    candidates: Matrix,
    /// The merit of each source before a batch of onlookers is settled.
    #[serde(skip)]
    visited: Vec<f64>,
}

impl Classic {
    pub fn new(options: &Options, flock: &mut Flock<'_>) -> Self {
        let size = flock.members.len();
        let turn = Turn::new(options, size);
        Self {
            failures: Failures::new(options, size),
            phase: Phase::Employed,
            turn,
            sources: vec![0; turn.len],
            edits: Edits::new(turn.len),
            improved: vec![false; turn.len],
            marks: vec![0.0; turn.len],
            roulette: vec![0.0; size],
            abandoned: Vec::with_capacity(size),
            candidates: Matrix::zeros(turn.len, flock.domain.dim),
            visited: Vec::new(),
        }
    }

    /// Several onlookers of one batch may visit the same source, so each needs its own row.
    #[inline(always)]
    fn works_in_place(&self) -> bool {
        self.phase == Phase::Employed || (self.phase == Phase::Onlookers && self.turn.len == 1)
    }

    fn weigh_sources(&mut self, merit: &[f64]) {
        for (weight, &f) in self.roulette.iter_mut().zip(merit) {
            // The cap keeps the sum finite.
            *weight = (1.0 - f).at_most(1e300).when(f < 0.0, 1.0 / (1.0 + f));
        }
        let mut total = 0.0;
        for sum in &mut self.roulette {
            total += *sum;
            *sum = total;
        }
    }

    /// Chooses each bee's move, `x_ij + U(-1,1) (x_ij - x_kj)`.
    #[inline(always)]
    fn plan_visits(&mut self, len: usize, Flock { members, domain, random, .. }: &mut Flock<'_>) {
        let words = random.take(2 * len)[..2 * len].as_chunks::<2>().0;
        if self.phase == Phase::Onlookers {
            self.spin_roulette(words);
        } else {
            self.sources
                .iter_mut()
                .zip(self.turn.next..self.turn.next + len)
                .for_each(|(source, bee)| *source = bee);
        }
        let (dim, stride, coordinates) =
            (domain.dim, members.points.stride(), members.points.flat());
        let (lower, upper, others) =
            (&domain.lower[..dim], &domain.upper[..dim], self.turn.size - 1);
        let edits = self.edits.offsets.iter_mut().zip(&mut self.edits.values);
        for (((offset, values), &source), &[picks, draws]) in edits.zip(&self.sources).zip(words) {
            let (partner, axis) = indices(picks, others, dim);
            let x = coordinates[source * stride + axis];
            let partner = coordinates[other_than(source, partner) * stride + axis];
            let y = x + (2.0 * pair(draws).1 - 1.0) * (x - partner);
            (*offset, *values) = (source * stride + axis, [x, y.clipped(lower[axis], upper[axis])]);
        }
    }

    /// Gives each onlooker the first source whose running weight reaches its mark. The binary
    /// searches go in step, so that none waits for its own last load.
    #[inline(always)]
    fn spin_roulette(&mut self, words: &[[f64; 2]]) {
        let roulette = &self.roulette[..];
        let (total, mut range) = (roulette[roulette.len() - 1], roulette.len());
        for ((mark, source), &[_, draws]) in self.marks.iter_mut().zip(&mut self.sources).zip(words)
        {
            (*mark, *source) = (pair(draws).0 * total, 0);
        }
        while range > 1 {
            let half = range / 2;
            for (source, &mark) in self.sources[..words.len()].iter_mut().zip(&self.marks) {
                let beyond = roulette[*source + half - 1] < mark;
                *source = select_unpredictable(beyond, *source + half, *source);
            }
            range -= half;
        }
    }

    #[inline(always)]
    fn settle_in_place(&mut self, len: usize, members: &mut Members, evaluated: Evaluated<'_>) {
        let first = self.sources[0];
        let moves = members.merit[first..]
            .iter()
            .zip(evaluated.merit)
            .zip(&mut self.failures.counts[first..]);
        for (improved, ((old, new), count)) in self.improved[..len].iter_mut().zip(moves) {
            *improved = new < old;
            Failures::tally(count, *improved);
        }
        self.edits.settle(first, &self.improved[..len], members, evaluated);
    }

    /// The onlookers of a batch all set out from the sources as they were, so each succeeds or
    /// fails against that. Judged against the others' finds, they would soon have the best source
    /// abandoned. A source also gains less from a batch than from visits in turn, so once it has
    /// moved only every other failure counts: tuned to the textbook's results at limits of 3 to 10.
    fn settle_onlookers(&mut self, members: &mut Members, evaluated: Evaluated<'_>) {
        self.visited.clone_from(&members.merit);
        for (place, (&source, &merit)) in self.sources.iter().zip(evaluated.merit).enumerate() {
            let (before, now) = (self.visited[source], members.merit[source]);
            let forgiven = (now < before) & (place % 2 == 0);
            let count = &mut self.failures.counts[source];
            *count = select_unpredictable(merit < before, 0, *count + u64::from(!forgiven));
            if merit < now {
                members.replace(source, &self.candidates[place], evaluated, place);
            }
        }
    }

    /// Moves on to the next phase. Returns whether the cycle is over.
    fn end_phase(&mut self, flock: &Flock<'_>) -> bool {
        self.phase = match self.phase {
            Phase::Employed => Phase::Onlookers,
            Phase::Onlookers => {
                let (counts, limit) = (&self.failures.counts, self.failures.limit(flock));
                self.abandoned.extend((0..counts.len()).filter(|&i| counts[i] > limit));
                if self.abandoned.is_empty() { Phase::Employed } else { Phase::Scouts }
            }
            Phase::Scouts => Phase::Employed,
        };
        self.phase == Phase::Employed
    }
}

impl Engine for Classic {
    #[inline(never)]
    fn ask(&mut self, flock: &mut Flock<'_>) {
        if self.phase == Phase::Scouts {
            self.candidates.resize(self.abandoned.len().min(self.turn.len));
            for scout in 0..self.candidates.len() {
                flock.domain.sample(flock.random, &mut self.candidates[scout]);
            }
            return;
        }
        if self.phase == Phase::Onlookers && self.turn.is_first() {
            self.weigh_sources(&flock.members.merit);
        }
        for_turn!(self.turn, |len| self.plan_visits(len, flock));
        if self.works_in_place() {
            for_turn!(self.turn, |len| self.edits.apply(len, flock.members));
        } else {
            self.candidates.resize(self.turn.len);
            let (stride, sources) = (self.candidates.stride(), flock.members.points.flat());
            let candidates = self.candidates.flat_mut();
            for (candidate, &source) in candidates.chunks_exact_mut(stride).zip(&self.sources) {
                candidate.copy_from_slice(&sources[source * stride..][..stride]);
            }
            let edits = self.edits.offsets.iter().zip(&self.edits.values);
            for (bee, (&source, (&offset, &[_, after]))) in
                self.sources.iter().zip(edits).enumerate()
            {
                candidates[offset + bee * stride - source * stride] = after;
            }
        }
    }

    #[inline(always)]
    fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a> {
        if self.works_in_place() {
            let first = self.sources[0];
            members.points.rows().slice(first..first + self.turn.len)
        } else {
            self.candidates.rows()
        }
    }

    #[inline(never)]
    fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
        let members = &mut *flock.members;
        if self.phase == Phase::Scouts {
            for (place, source) in self.abandoned.drain(..self.candidates.len()).enumerate() {
                members.replace(source, &self.candidates[place], evaluated, place);
                self.failures.note(source, true);
            }
            return self.abandoned.is_empty() && self.end_phase(flock);
        }
        if self.works_in_place() {
            for_turn!(self.turn, |len| self.settle_in_place(len, members, evaluated));
        } else {
            self.settle_onlookers(members, evaluated);
        }
        self.turn.pass() && self.end_phase(flock)
    }
}

/// The adaptive moves: a bee is also drawn towards the good sources, along the learnt axes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Colony {
    failures: Failures,
    onlookers: bool,
    scout: Option<usize>,
    centre: Vec<f64>,
}

/// `U(-1,1) (p - p_k) + U(0,2) (t - p)`.
#[derive(Clone, Copy)]
struct Forage;

impl Pulls for Forage {
    #[inline(always)]
    fn sum<V: Lanes>(self, word: V, from_partner: V, to_goal: V) -> V {
        let (wander, approach) = pair(word);
        (wander * 2.0 - 1.0) * from_partner + approach * 2.0 * to_goal
    }
}

/// A partner for `source`, and one of the best sources.
#[inline(always)]
fn companions(order: &[usize], word: f64, source: usize) -> (usize, usize) {
    let elite = ((0.1 * order.len() as f64) as usize).max(2);
    let (partner, leader) = indices(word, order.len() - 1, elite);
    let last = order[order.len() - 1];
    (select_unpredictable(order[partner] == source, last, order[partner]), order[leader])
}

impl Moves for Colony {
    fn new(options: &Options, flock: &mut Flock<'_>) -> Self {
        Self {
            failures: Failures::new(options, flock.members.len()),
            onlookers: true,
            scout: None,
            centre: zero_row(flock.domain.dim),
        }
    }

    fn begin(&mut self, flock: &Flock<'_>, _: &Basis, _: f64) {
        self.onlookers = !self.onlookers;
        let (members, counts) = (&*flock.members, &self.failures.counts);
        members.points.mean(members.better_half().iter().copied(), &mut self.centre);
        let employed = if self.onlookers { &[][..] } else { &members.order };
        let worst = employed.iter().copied().max_by_key(|&i| counts[i]);
        self.scout =
            worst.filter(|&i| i != members.order[0] && counts[i] > self.failures.limit(flock));
    }

    #[inline(always)]
    fn assign(&self, order: &[usize], rank: usize, random: &mut Random) -> (usize, bool) {
        if self.onlookers {
            return (order[(order.len() as f64 * random.uniform().squared()) as usize], false);
        }
        (order[rank], self.scout == Some(order[rank]))
    }

    #[inline(always)]
    fn coordinate_move(&self, generation: Generation<'_>, words: [f64; 2], trial: Trial) -> f64 {
        let (partner, leader) = companions(generation.order, words[0], trial.member);
        let [p, partner, leader] = [trial.member, partner, leader]
            .map(|source| generation.points.entry(source, trial.axis));
        p + Forage.sum(words[1], p - partner, (self.centre[trial.axis] + leader) * 0.5 - p)
    }

    #[inline(always)]
    fn full_move<S: Simd>(
        &mut self,
        simd: S,
        Generation { points, order, domain, basis, .. }: Generation<'_>,
        random: &mut Random,
        source: usize,
        trial: &mut [f64],
        [to_goal, room]: [&mut [f64]; 2],
    ) {
        if self.scout == Some(source) {
            return domain.sample(random, trial);
        }
        let ((partner, leader), len) = (companions(order, random.word(), source), trial.len());
        let [p, partner, leader] =
            [source, partner, leader].map(|source| points.padded_row(source));
        for_lanes!(simd, len, |at| {
            at.store(trial, at.load(p) - at.load(partner));
            at.store(to_goal, (at.load(&self.centre) + at.load(leader)) * 0.5 - at.load(p))
        });
        basis.pull(simd, Forage, &random.take(domain.dim)[..len], [trial, to_goal, room]);
        for_lanes!(simd, len, |at| at.store(trial, at.load(p) + at.load(trial)));
        basis.confine(simd, domain, p, trial);
    }

    #[inline(always)]
    fn settle(&mut self, _: &mut Random, _: Kind, source: usize, old: f64, new: f64) -> bool {
        let accepted = (new <= old) | (self.scout == Some(source));
        self.failures.note(source, accepted);
        accepted
    }
}
