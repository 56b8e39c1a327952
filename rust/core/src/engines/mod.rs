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
use enum_dispatch::enum_dispatch;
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

#[enum_dispatch]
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

#[enum_dispatch(Engine)]
#[derive(Clone, Serialize, Deserialize)]
pub enum AnyEngine {
    ClassicPso(pso::Classic),
    ClassicAbc(abc::Classic),
    ClassicSa(sa::Classic),
    AdaptivePso(Adaptive<pso::Swarm>),
    AdaptiveAbc(Adaptive<abc::Colony>),
    AdaptiveSa(Adaptive<sa::Chains>),
}

impl AnyEngine {
    /// An engine for members that have their first values.
    pub fn new(options: &Options, scene: &mut Scene<'_>) -> Self {
        use Method::{Abc, Pso, Sa};
        match (options.variant, options.method) {
            (Variant::Classic, Pso) => pso::Classic::new(options, scene).into(),
            (Variant::Classic, Abc) => abc::Classic::new(options, scene).into(),
            (Variant::Classic, Sa) => sa::Classic::new(options, scene).into(),
            (Variant::Adaptive, Pso) => Adaptive::<pso::Swarm>::new(options, scene).into(),
            (Variant::Adaptive, Abc) => Adaptive::<abc::Colony>::new(options, scene).into(),
            (Variant::Adaptive, Sa) => Adaptive::<sa::Chains>::new(options, scene).into(),
        }
    }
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

/// One coordinate of a member, and a value for it. A move of one coordinate is made in place and
/// taken back if it fails, which saves copying the row.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Edit {
    member: usize,
    axis: usize,
    value: f64,
}

impl Edit {
    /// Exchanges the value with the member's own.
    #[inline(always)]
    fn apply(&mut self, members: &mut Members) {
        std::mem::swap(&mut self.value, &mut members.points[self.member][self.axis]);
    }

    /// Keeps an applied edit, which is number `place` of a batch, or takes it back.
    #[inline(always)]
    fn settle(&self, accepted: bool, members: &mut Members, told: Told<'_>, place: usize) {
        let coordinate = &mut members.points[self.member][self.axis];
        *coordinate = crate::members::choose(accepted, *coordinate, self.value);
        members.note(accepted, self.member, told, place);
    }
}
