//! What a user may say about the method. `None` stands for the default.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::problem::Loss;

const MAX_POPULATION: u64 = 1_000_000;
/// Population times variables: 1.6 GB for each matrix of an engine.
const MAX_COORDINATES: u64 = 200_000_000;
const MAX_BATCH_SIZE: u64 = 100_000;
/// Far above any useful weight of a swarm, and far below one that would overflow.
const MAX_WEIGHT: f64 = 1e3;

/// An option that takes one of a few words, of which the first is the default.
macro_rules! choice {
    ($name:ident: $($variant:ident),+) => {
        #[derive(Clone, Copy, Default, PartialEq, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum $name {
            #[default]
            $($variant),+
        }
    };
}

choice!(Method: Auto, Pso, Abc, Sa, Cmaes, Surrogate);
choice!(Variant: Adaptive, Classic);
choice!(Updating: Deferred, Immediate);
choice!(Topology: Global, Ring);
choice!(Move: Coordinate, Gaussian);

/// Declares each option with its type and the checks of a value that is given.
macro_rules! options {
    ($($name:ident: $kind:ty $(, $check:ident)*;)+) => {
        #[derive(Clone, Default, Debug, Serialize, Deserialize)]
        pub struct Options {
            pub method: Method,
            $(pub $name: Option<$kind>),+
        }

        impl Options {
            fn check_each(&self) -> Result<()> {
                $(if let Some(_value) = self.$name {
                    $($check(self, stringify!($name).trim_start_matches("r#"), _value)?;)*
                })+
                Ok(())
            }
        }
    };
}

options! {
    maximize: bool;
    loss: Loss;
    equality_tol: f64, tolerance;
    noisy: bool;
    keep_evaluations: bool;
    batch_size: u64, batch_size;
    variant: Variant;
    population: u64;
    restarts: bool;
    refine: bool;
    updating: Updating, classic_if_immediate;
    inertia: (f64, f64), weights;
    cognitive: f64, weight;
    social: f64, weight;
    topology: Topology, classic;
    limit: u64;
    temperature: (f64, f64), classic, both_positive;
    step: f64, classic, positive;
    r#move: Move, classic;
    plateau: u64, classic;
}

fn classic<T>(options: &Options, name: &str, _: T) -> Result<()> {
    ensure!(
        !options.is_adaptive(),
        "{name} needs variant=\"classic\"; the adaptive variant does not use it"
    );
    Ok(())
}

fn classic_if_immediate(options: &Options, _: &str, _: Updating) -> Result<()> {
    if options.is_immediate() { classic(options, "updating=\"immediate\"", ()) } else { Ok(()) }
}

fn batch_size(options: &Options, name: &str, size: u64) -> Result<()> {
    ensure!(size <= MAX_BATCH_SIZE, "{name} must be at most {MAX_BATCH_SIZE}, not {size}");
    ensure!(
        size == 1 || !options.is_immediate(),
        "{name} needs updating=\"deferred\": immediate updating proposes one point at a time"
    );
    Ok(())
}

fn tolerance(_: &Options, name: &str, value: f64) -> Result<()> {
    ensure!(
        value >= 0.0 && value.is_finite(),
        "{name} must be finite and not negative, not {value}"
    );
    Ok(())
}

fn weight(_: &Options, name: &str, value: f64) -> Result<()> {
    ensure!(
        value.abs() <= MAX_WEIGHT,
        "{name} must lie between -{MAX_WEIGHT} and {MAX_WEIGHT}, not {value}"
    );
    Ok(())
}

fn weights(options: &Options, name: &str, (first, last): (f64, f64)) -> Result<()> {
    weight(options, name, first).and(weight(options, name, last))
}

fn positive(_: &Options, name: &str, value: f64) -> Result<()> {
    ensure!(value > 0.0 && value.is_normal(), "{name} must be positive and finite, not {value}");
    Ok(())
}

fn both_positive(options: &Options, name: &str, (first, last): (f64, f64)) -> Result<()> {
    positive(options, name, first).and(positive(options, name, last))
}

impl Options {
    pub(crate) fn variant(&self) -> Variant {
        self.variant.unwrap_or_default()
    }

    pub(crate) fn is_adaptive(&self) -> bool {
        self.variant() == Variant::Adaptive
    }

    pub(crate) fn is_immediate(&self) -> bool {
        self.updating == Some(Updating::Immediate)
    }

    pub(crate) fn restarts(&self) -> bool {
        self.restarts.unwrap_or(self.is_adaptive())
    }

    pub(crate) fn refines(&self) -> bool {
        self.refine.unwrap_or(self.is_adaptive() && self.method != Method::Cmaes)
    }

    /// Whether several kinds of solver may share the search.
    pub(crate) fn is_portfolio(&self) -> bool {
        self.is_adaptive() && self.refines()
    }

    /// The number of points that are evaluated at a time.
    pub(crate) fn width(&self) -> usize {
        self.batch_size.unwrap_or(1) as usize
    }

    /// Checks the options, for `dim` variables and `starts` start points.
    pub(crate) fn check(&self, dim: usize, starts: usize) -> Result<()> {
        self.check_each()?;
        self.check_population(dim as u64, starts as u64)
    }

    fn check_population(&self, dim: u64, starts: u64) -> Result<()> {
        let size = self.population.unwrap_or(starts);
        let width = self.width() as u64;
        ensure!(
            width * dim <= MAX_COORDINATES,
            "a batch_size of {width} with {dim} variables is too large: the limit is {MAX_COORDINATES} points times variables"
        );
        ensure!(
            size <= MAX_POPULATION && size * dim <= MAX_COORDINATES,
            "a population of {size} with {dim} variables is too large: the limits are {MAX_POPULATION} members and {MAX_COORDINATES} members times variables"
        );
        if self.population.is_none() {
            return Ok(());
        }
        let (least, reason) = match (self.variant(), self.method) {
            (_, Method::Cmaes) => (4, ""),
            (Variant::Adaptive, _) => (4, " unless variant=\"classic\""),
            (Variant::Classic, Method::Abc) => (2, ", since a bee needs a partner"),
            (Variant::Classic, _) => (1, ""),
        };
        ensure!(size >= least, "population must be at least {least}{reason}, not {size}");
        ensure!(size >= starts, "x0 has {starts} points, more than the population of {size}");
        Ok(())
    }
}
