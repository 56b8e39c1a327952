//! The user's box, with its fixed and integer variables.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

pub const MAX_VARIABLES: usize = 100_000;
/// Leaves room to add and scale steps without overflow.
const MAX_BOUND: f64 = 1e300;
/// No answer that a user wants lies beyond this, where no bound holds it.
const RUN_OFF: f64 = 1e100;
/// Up to here a float holds every half-integer.
const MAX_INTEGER: f64 = 1e15;
/// A bound of this size may be a user's way of saying that there is none. It is above the boxes of
/// the usual test functions, so that a search by magnitude does not favour their origin.
const VERY_WIDE: f64 = 1e4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Variable {
    pub lower: f64,
    pub upper: f64,
    pub integer: bool,
    /// Whether the user left a side open. It then lies at the limit of what can be computed.
    pub is_unbounded: bool,
}

impl Variable {
    fn new(index: usize, lower: f64, upper: f64, integer: bool) -> Result<Self> {
        let limit = if integer { MAX_INTEGER } else { MAX_BOUND };
        ensure!(
            lower <= limit && upper >= -limit,
            "variable {index} has bounds ({lower:?}, {upper:?}), which hold no number of at most {limit:e} in size"
        );
        ensure!(
            lower <= upper,
            "variable {index} has reversed bounds ({lower:?}, {upper:?}); give (low, high)"
        );
        let is_unbounded = lower.is_infinite() || upper.is_infinite();
        let (lower, upper) = (lower.max(-limit), upper.min(limit));
        let (least, most) = if integer { (lower.ceil(), upper.floor()) } else { (lower, upper) };
        ensure!(
            least <= most,
            "variable {index} is an integer, but its bounds ({lower:?}, {upper:?}) hold none"
        );
        // Adding zero turns -0 into 0.
        Ok(Self { lower: least + 0.0, upper: most + 0.0, integer, is_unbounded })
    }

    /// The range to search: each value of an integer owns an equal cell.
    pub fn range(&self) -> (f64, f64) {
        let margin = if self.integer { 0.5 } else { 0.0 };
        (self.lower - margin, self.upper + margin)
    }

    pub fn width(&self) -> f64 {
        let (lower, upper) = self.range();
        upper - lower
    }

    pub fn is_very_wide(&self) -> bool {
        self.width() >= VERY_WIDE && self.lower.abs().max(self.upper.abs()) >= VERY_WIDE
    }

    /// Its values within `radius` of `centre`, which is one of them.
    pub fn narrowed(&self, centre: f64, radius: f64) -> Self {
        debug_assert!(radius > 0.0 && (self.lower..=self.upper).contains(&centre));
        let radius = if self.integer { radius.ceil() } else { radius };
        let (lower, upper) = (self.lower.max(centre - radius), self.upper.min(centre + radius));
        Self { lower, upper, is_unbounded: false, ..*self }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Space {
    pub variables: Vec<Variable>,
    /// The variables that are not fixed, which are all that a solver sees.
    pub free: Vec<usize>,
}

impl Space {
    pub fn new(lower: &[f64], upper: &[f64], integrality: Option<&[bool]>) -> Result<Self> {
        let dim = lower.len();
        ensure!(dim > 0, "bounds is empty; give a (low, high) pair for each variable");
        ensure!(upper.len() == dim, "bounds has {dim} lows and {} highs", upper.len());
        ensure!(dim <= MAX_VARIABLES, "bounds has {dim} variables; the limit is {MAX_VARIABLES}");
        let marked = integrality.map_or(dim, <[bool]>::len);
        ensure!(marked == dim, "integrality has {marked} entries for {dim} variables");
        let variables = (0..dim)
            .map(|j| Variable::new(j, lower[j], upper[j], integrality.is_some_and(|mask| mask[j])))
            .collect::<Result<Vec<_>>>()?;
        let free = (0..dim).filter(|&j| variables[j].lower < variables[j].upper).collect();
        Ok(Self { variables, free })
    }

    pub fn dim(&self) -> usize {
        self.variables.len()
    }

    pub fn free_dim(&self) -> usize {
        self.free.len()
    }

    pub fn free_variables(&self) -> impl Iterator<Item = &Variable> {
        self.free.iter().map(|&j| &self.variables[j])
    }

    pub fn has_integers(&self) -> bool {
        self.free_variables().any(|variable| variable.integer)
    }

    pub fn has_reals(&self) -> bool {
        self.free_variables().any(|variable| !variable.integer)
    }

    /// Whether any variable has a very wide range on both sides of zero.
    pub fn straddles_widely(&self) -> bool {
        self.free_variables().any(|it| it.lower < 0.0 && it.upper > 0.0 && it.is_very_wide())
    }

    /// Whether a point has run off where the user gave no bound.
    pub fn is_at_infinity(&self, point: &[f64]) -> bool {
        let is_far = |(x, variable): (&f64, &Variable)| {
            variable.is_unbounded && x.abs() >= if variable.integer { MAX_INTEGER } else { RUN_OFF }
        };
        point.iter().zip(&self.variables).any(is_far)
    }

    /// The first variable that lacks a bound.
    pub fn first_unbounded(&self) -> Option<usize> {
        self.variables.iter().position(|variable| variable.is_unbounded)
    }

    /// The number of points in the space, if it can be counted.
    pub fn point_count(&self) -> Option<u64> {
        self.free_variables().try_fold(1u64, |count, variable| {
            let values = variable.integer.then_some(variable.upper - variable.lower + 1.0)?;
            count.checked_mul(values as u64)
        })
    }

    /// Writes the free variables of the point numbered `index`, below `point_count`.
    pub fn nth_point(&self, mut index: u64, out: &mut [f64]) {
        for (value, variable) in out.iter_mut().zip(self.free_variables()) {
            let values = (variable.upper - variable.lower + 1.0) as u64;
            *value = variable.lower + (index % values) as f64;
            index /= values;
        }
    }

    pub fn check_start(&self, point: &[f64]) -> Result<()> {
        let (given, dim) = (point.len(), self.dim());
        ensure!(given == dim, "x0 has {given} values for {dim} variables");
        for (j, (x, variable)) in point.iter().zip(&self.variables).enumerate() {
            let Variable { lower, upper, integer, .. } = *variable;
            ensure!(x.is_finite(), "x0 is {x:?} for variable {j}; it must be a finite number");
            ensure!(
                (lower..=upper).contains(x),
                "x0 is {x:?} for variable {j}, outside its bounds ({lower:?}, {upper:?})"
            );
            ensure!(
                !integer || x.fract() == 0.0,
                "x0 is {x:?} for variable {j}, which must be an integer"
            );
        }
        Ok(())
    }
}
