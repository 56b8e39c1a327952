//! What a user may say about the method. `None` stands for the default.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};

const MAX_POPULATION: u64 = 1_000_000;
/// Population times variables: 1.6 GB for each matrix of an engine.
const MAX_COORDINATES: u64 = 200_000_000;

/// An option that takes one of a few words.
macro_rules! choice {
    ($name:ident, $option:literal, $($word:literal => $variant:ident),+) => {
        #[derive(Clone, Copy, Default, PartialEq, Debug, Serialize, Deserialize)]
        pub enum $name {
            #[default]
            $($variant),+
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(word: &str) -> Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(Error(format!(
                        "{} must be one of {:?}, not {word:?}", $option, [$($word),+]
                    ))),
                }
            }
        }
    };
}

choice!(Method, "method", "pso" => Pso, "abc" => Abc, "sa" => Sa);
choice!(Variant, "variant", "adaptive" => Adaptive, "classic" => Classic);
choice!(Updating, "updating", "deferred" => Deferred, "immediate" => Immediate);
choice!(Topology, "topology", "global" => Global, "ring" => Ring);
choice!(Move, "move", "coordinate" => Coordinate, "gaussian" => Gaussian);

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Options {
    pub method: Method,
    pub variant: Variant,
    pub population: Option<u64>,
    pub restarts: Option<bool>,
    pub refine: Option<bool>,
    pub updating: Updating,
    pub inertia: Option<(f64, f64)>,
    pub cognitive: Option<f64>,
    pub social: Option<f64>,
    pub topology: Option<Topology>,
    pub limit: Option<u64>,
    pub temperature: Option<(f64, f64)>,
    pub step: Option<f64>,
    pub moves: Option<Move>,
    pub plateau: Option<u64>,
}

impl Options {
    pub(crate) fn is_adaptive(&self) -> bool {
        self.variant == Variant::Adaptive
    }

    pub(crate) fn restarts(&self) -> bool {
        self.restarts.unwrap_or(self.is_adaptive())
    }

    pub(crate) fn refines(&self) -> bool {
        self.refine.unwrap_or(self.is_adaptive())
    }

    /// Checks the options, for `dim` variables and `starts` start points.
    pub(crate) fn check(&self, dim: usize, starts: usize) -> Result<()> {
        self.check_relevance()?;
        self.check_population(dim as u64, starts as u64)?;
        let (first, last) = self.inertia.unzip();
        let weights = [
            ("inertia", first),
            ("inertia", last),
            ("cognitive", self.cognitive),
            ("social", self.social),
        ];
        for (name, weight) in weights {
            let weight = weight.unwrap_or_default();
            ensure!(weight.abs() <= 1e3, "{name} must lie between -1000 and 1000, not {weight}");
        }
        let (hot, cold) = self.temperature.unzip();
        for (name, value) in [("temperature", hot), ("temperature", cold), ("step", self.step)] {
            let value = value.unwrap_or(1.0);
            ensure!(
                value > 0.0 && value.is_normal(),
                "{name} must be positive and finite, not {value}"
            );
        }
        for (name, count) in [("limit", self.limit), ("plateau", self.plateau)] {
            ensure!(count != Some(0), "{name} must be at least 1, not 0");
        }
        Ok(())
    }

    /// No option is silently ignored.
    fn check_relevance(&self) -> Result<()> {
        use Method::{Abc, Pso, Sa};
        let immediate = self.updating == Updating::Immediate;
        // The option, whether it is given, its method, and whether it is classic only.
        let options = [
            ("updating=\"immediate\"", immediate, self.method, true),
            ("inertia", self.inertia.is_some(), Pso, false),
            ("cognitive", self.cognitive.is_some(), Pso, false),
            ("social", self.social.is_some(), Pso, false),
            ("topology", self.topology.is_some(), Pso, true),
            ("limit", self.limit.is_some(), Abc, false),
            ("temperature", self.temperature.is_some(), Sa, true),
            ("step", self.step.is_some(), Sa, true),
            ("move", self.moves.is_some(), Sa, true),
            ("plateau", self.plateau.is_some(), Sa, true),
        ];
        for (name, _, method, classic_only) in options.into_iter().filter(|option| option.1) {
            ensure!(
                method == self.method,
                "{name} is an option of method=\"{}\" only",
                format!("{method:?}").to_lowercase()
            );
            ensure!(
                !(classic_only && self.is_adaptive()),
                "{name} needs variant=\"classic\"; the adaptive variant does not use it"
            );
        }
        Ok(())
    }

    fn check_population(&self, dim: u64, starts: u64) -> Result<()> {
        let size = self.population.unwrap_or(starts);
        ensure!(
            size <= MAX_POPULATION && size * dim <= MAX_COORDINATES,
            "a population of {size} with {dim} variables is too large: the limits are {MAX_POPULATION} members and {MAX_COORDINATES} members times variables"
        );
        if self.population.is_none() {
            return Ok(());
        }
        let (least, reason) = match (self.variant, self.method) {
            (Variant::Adaptive, _) => (4, " for the adaptive variant"),
            (Variant::Classic, Method::Abc) => (2, ", since a bee needs a partner"),
            (Variant::Classic, _) => (1, ""),
        };
        ensure!(size >= least, "population must be at least {least}{reason}, not {size}");
        ensure!(size >= starts, "x0 has {starts} points, more than the population of {size}");
        Ok(())
    }
}
