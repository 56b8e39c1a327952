//! The list of engines, and the choice among them.

use serde::{Deserialize, Serialize};

use super::adaptive::Adaptive;
use super::engine::{Engine, Flock};
use super::{abc, pso, sa};
use crate::numeric::matrix::Rows;
use crate::options::{Method, Options, Variant};
use crate::solvers::members::{Evaluated, Members, first_size};

/// Makes one type of all the engines, each chosen by its variant and method.
macro_rules! engines {
    ($($name:ident($engine:ty) for $options:pat),+ $(,)?) => {
        #[derive(Clone, Serialize, Deserialize)]
        // A tag of its own is quicker to read than one that is packed into a field.
        #[repr(u8)]
        pub enum AnyEngine {
            $($name($engine)),+
        }

        impl AnyEngine {
            /// An engine for members that have their first values.
            pub fn new(options: &Options, flock: &mut Flock<'_>) -> Self {
                match (options.variant(), options.method) {
                    $($options => Self::$name(<$engine>::new(options, flock))),+
                }
            }
        }

        impl Engine for AnyEngine {
            #[inline(always)]
            fn ask(&mut self, flock: &mut Flock<'_>) {
                match self { $(Self::$name(engine) => engine.ask(flock)),+ }
            }

            #[inline(always)]
            fn batch<'a>(&'a self, members: &'a Members) -> Rows<'a> {
                match self { $(Self::$name(engine) => engine.batch(members)),+ }
            }

            #[inline(always)]
            fn tell(&mut self, flock: &mut Flock<'_>, evaluated: Evaluated<'_>) -> bool {
                match self { $(Self::$name(engine) => engine.tell(flock, evaluated)),+ }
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
    AdaptiveAbc(Adaptive<abc::Colony>) for (Variant::Adaptive, Method::Abc),
    AdaptiveSa(Adaptive<sa::Chains>) for (Variant::Adaptive, Method::Sa),
    AdaptivePso(Adaptive<pso::Particles>) for _,
}

/// The first population of a run that is to last `span` evaluations.
pub fn population_size(options: &Options, dim: usize, span: f64) -> usize {
    match (options.population, options.variant(), options.method) {
        (Some(size), ..) => size as usize,
        (None, Variant::Adaptive, _) => first_size(dim, span),
        (None, Variant::Classic, Method::Abc) => 50,
        (None, Variant::Classic, Method::Sa) => 1,
        (None, Variant::Classic, _) => 30,
    }
}
