//! The engines: state machines that propose points and are told their values.
//!
//! Each file holds one method: its textbook form, an `Engine`, and the `Moves` that it makes
//! inside the shared adaptive engine. To add a method, write such a file and list it here.

mod abc;
mod adaptive;
mod pso;
mod sa;

use std::ops::Range;

use adaptive::Adaptive;
pub use adaptive::first_size;
use serde::{Deserialize, Serialize};

use crate::matrix::Rows;
use crate::members::{Members, Told};
use crate::options::{Method, Options, Updating, Variant};
use crate::random::Random;
use crate::space::Domain;

/// What an engine works with.
pub struct Scene<'a> {
    pub members: &'a mut Members,
    pub domain: &'a Domain,
    pub random: &'a mut Random,
    /// The share of the run that has been used, for schedules.
    pub progress: f64,
}

pub trait Engine {
    /// Prepares the next batch.
    fn ask(&mut self, scene: &mut Scene<'_>);

    /// The batch that `ask` prepared.
    fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a>;

    /// Takes the values of the batch. Returns whether that ended an iteration.
    fn tell(&mut self, scene: &mut Scene<'_>, told: Told<'_>) -> bool;

    /// The points to show as the population.
    fn population<'a>(&'a self, members: &'a Members) -> Rows<'a> {
        members.points.rows()
    }
}

/// Makes one type of all the engines, each chosen by its variant and method.
macro_rules! engines {
    ($($name:ident($engine:ty) for $options:pat),+ $(,)?) => {
        #[derive(Clone, Serialize, Deserialize)]
        pub enum AnyEngine {
            $($name($engine)),+
        }

        impl AnyEngine {
            /// An engine for members that have their first values.
            pub fn new(options: &Options, scene: &mut Scene<'_>) -> Self {
                match (options.variant, options.method) {
                    $($options => Self::$name(<$engine>::new(options, scene))),+
                }
            }
        }

        impl Engine for AnyEngine {
            #[inline(always)]
            fn ask(&mut self, scene: &mut Scene<'_>) {
                match self { $(Self::$name(engine) => engine.ask(scene)),+ }
            }

            #[inline(always)]
            fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a> {
                match self { $(Self::$name(engine) => engine.batch(members)),+ }
            }

            #[inline(always)]
            fn tell(&mut self, scene: &mut Scene<'_>, told: Told<'_>) -> bool {
                match self { $(Self::$name(engine) => engine.tell(scene, told)),+ }
            }

            fn population<'a>(&'a self, members: &'a Members) -> Rows<'a> {
                match self { $(Self::$name(engine) => engine.population(members)),+ }
            }
        }
    };
}

engines! {
    ClassicPso(pso::Classic) for (Variant::Classic, Method::Pso),
    ClassicAbc(abc::Classic) for (Variant::Classic, Method::Abc),
    ClassicSa(sa::Classic) for (Variant::Classic, Method::Sa),
    AdaptivePso(Adaptive<pso::Swarm>) for (Variant::Adaptive, Method::Pso),
    AdaptiveAbc(Adaptive<abc::Colony>) for (Variant::Adaptive, Method::Abc),
    AdaptiveSa(Adaptive<sa::Chains>) for (Variant::Adaptive, Method::Sa),
}

/// The first population of a run that is to last `span` evaluations.
pub fn population_size(options: &Options, dim: usize, span: f64) -> usize {
    match (options.population, options.variant, options.method) {
        (Some(size), ..) => size as usize,
        (None, Variant::Adaptive, _) => adaptive::first_size(dim, span),
        (None, Variant::Classic, Method::Pso) => 30,
        (None, Variant::Classic, Method::Abc) => 50,
        (None, Variant::Classic, Method::Sa) => 1,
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
use for_turn;

/// Whose move it is in a classic engine: everyone's at once, or one member's at a time.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Turn {
    next: usize,
    len: usize,
    size: usize,
}

impl Turn {
    fn new(options: &Options, size: usize) -> Self {
        let len = if options.updating == Updating::Immediate { 1 } else { size };
        Self { next: 0, len, size }
    }

    #[inline(always)]
    fn members(&self) -> Range<usize> {
        self.next..self.next + self.len
    }

    #[inline(always)]
    fn is_first(&self) -> bool {
        self.next == 0
    }

    /// Passes the turn on. Returns whether everyone has now moved.
    #[inline(always)]
    fn pass(&mut self) -> bool {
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
struct Edits {
    /// Where each coordinate lies among those of all the members.
    offsets: Vec<usize>,
    /// Each coordinate before and after its move.
    values: Vec<[f64; 2]>,
}

impl Edits {
    fn new(count: usize) -> Self {
        Self { offsets: vec![0; count], values: vec![[0.0; 2]; count] }
    }

    #[inline(always)]
    fn apply(&self, count: usize, members: &mut Members) {
        let coordinates = members.points.flat_mut();
        for (&offset, &[_, after]) in self.offsets[..count].iter().zip(&self.values[..count]) {
            coordinates[offset] = after;
        }
    }

    /// Gives the members from `first` on their new values where accepted, and takes back the
    /// edits of the rest.
    #[inline(always)]
    fn settle(&self, first: usize, accepted: &[bool], members: &mut Members, told: Told<'_>) {
        // For one move a branch is best: the CPU guesses, and starts on the next move meanwhile.
        match (accepted, &self.offsets[..]) {
            ([true], _) => return members.note(first, told, 0),
            ([false], &[offset]) => return members.points.flat_mut()[offset] = self.values[0][0],
            _ => members.note_accepted(first, accepted, told),
        }
        let coordinates = members.points.flat_mut();
        for ((&offset, values), &accepted) in self.offsets.iter().zip(&self.values).zip(accepted) {
            coordinates[offset] = values[usize::from(accepted)];
        }
    }
}
