//! What the engines of a swarm have in common. Each of `pso`, `abc` and `sa` holds one method: its
//! textbook form, an `Engine`, and the `Moves` that it makes inside the shared adaptive engine.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::Rows;
use crate::numeric::random::Random;
use crate::options::Options;
use crate::problem::Domain;
use crate::solvers::members::{Evaluated, Members};

/// What an engine works with.
pub struct Flock<'a> {
    pub members: &'a mut Members,
    pub domain: &'a Domain,
    pub random: &'a mut Random,
    /// The share of the run that has been used, for schedules.
    pub progress: f64,
    /// A population that shrinks stays a multiple of this.
    pub width: usize,
}

pub trait Engine {
    /// Prepares the next batch.
    fn ask(&mut self, flock: &mut Flock<'_>);

    /// The batch that `ask` prepared.
    fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a>;

    /// Takes the values of the batch. Returns whether that ended an iteration.
    fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool;

    /// The points to show as the population.
    fn population<'a>(&'a self, members: &'a Members) -> Rows<'a> {
        members.points.rows()
    }
}

/// Runs `body` with `len` bound to the length of a turn. It is compiled a second time for turns of
/// one member, where its loops then vanish.
macro_rules! for_turn {
    ($turn:expr, |$len:ident| $body:expr) => {
        match $turn.len {
            1 => {
                let $len = 1;
                $body
            }
            $len => $body,
        }
    };
}
pub(super) use for_turn;

/// Whose move it is in a classic engine: everyone's at once, or one member's at a time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Turn {
    pub next: usize,
    pub len: usize,
    pub size: usize,
}

impl Turn {
    pub fn new(options: &Options, size: usize) -> Self {
        let len = if options.is_immediate() { 1 } else { size };
        Self { next: 0, len, size }
    }

    #[inline(always)]
    pub fn members(&self) -> Range<usize> {
        self.next..self.next + self.len
    }

    #[inline(always)]
    pub fn is_first(&self) -> bool {
        self.next == 0
    }

    /// Passes the turn on. Returns whether everyone has now moved.
    #[inline(always)]
    pub fn pass(&mut self) -> bool {
        self.next += self.len;
        if self.next == self.size {
            self.next = 0;
        }
        self.is_first()
    }
}

/// Moves of one coordinate each. They are made in place and taken back if they fail, which saves
/// copying rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edits {
    /// Where each coordinate lies among those of all the members.
    pub offsets: Vec<usize>,
    /// Each coordinate before and after its move.
    pub values: Vec<[f64; 2]>,
}

impl Edits {
    pub fn new(count: usize) -> Self {
        Self { offsets: vec![0; count], values: vec![[0.0; 2]; count] }
    }

    #[inline(always)]
    pub fn apply(&self, count: usize, members: &mut Members) {
        let coordinates = members.points.flat_mut();
        for (&offset, &[_, after]) in self.offsets[..count].iter().zip(&self.values[..count]) {
            coordinates[offset] = after;
        }
    }

    /// Gives the members from `first` on their new values where accepted, and takes back the
    /// edits of the rest.
    #[inline(always)]
    pub fn settle(
        &self,
        first: usize,
        accepted: &[bool],
        members: &mut Members,
        evaluated: Evaluated<'_>,
    ) {
        // For one move a branch is best: the CPU guesses, and starts on the next move meanwhile.
        match (accepted, &self.offsets[..]) {
            ([true], _) => return members.note(first, evaluated, 0),
            ([false], &[offset]) => return members.points.flat_mut()[offset] = self.values[0][0],
            _ => members.note_accepted(first, accepted, evaluated),
        }
        let coordinates = members.points.flat_mut();
        for ((&offset, values), &accepted) in self.offsets.iter().zip(&self.values).zip(accepted) {
            coordinates[offset] = values[usize::from(accepted)];
        }
    }
}
