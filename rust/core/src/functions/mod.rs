//! Benchmark functions, and their shifted and rotated instances.

mod catalogue;
mod placement;

pub use catalogue::{CATALOGUE, Definition};
use placement::Placement;

use crate::error::{Error, Result, ensure};
use crate::numeric::matrix::{Matrix, Rows};
use crate::problem::MAX_VARIABLES;

/// A function in a given number of variables.
pub struct Function {
    definition: &'static Definition,
    dim: usize,
    weights: Vec<f64>,
    placement: Option<Placement>,
}

/// Room in which an instance moves points. Keeping it saves allocation.
#[derive(Default)]
pub struct Scratch(Option<(Matrix, Matrix)>);

pub fn definition(name: &str) -> Result<&'static Definition> {
    let found = CATALOGUE.iter().find(|definition| definition.name == name);
    found.ok_or_else(|| Error(format!("there is no benchmark function named {name:?}")))
}

impl Function {
    /// Instance 0 is the textbook form.
    pub fn new(definition: &'static Definition, dim: usize, instance: u64) -> Result<Self> {
        let Definition { name, least_dim, .. } = *definition;
        ensure!(
            (least_dim..=MAX_VARIABLES).contains(&dim),
            "{name} takes from {least_dim} to {MAX_VARIABLES} variables, not {dim}"
        );
        let last = (dim - 1).max(1) as f64;
        let weights = definition.weight.map_or_else(Vec::new, |weight| {
            (0..dim).map(|i| weight(i as f64, i as f64 / last)).collect()
        });
        let placement = (instance > 0).then(|| Placement::new(definition, dim, instance));
        Ok(Self { definition, dim, weights, placement })
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn solution(&self) -> Vec<f64> {
        match &self.placement {
            Some(placement) => placement.solution.clone(),
            None => vec![self.definition.solution; self.dim],
        }
    }

    /// Writes one value for each point.
    #[inline]
    pub fn evaluate(&self, points: Rows<'_>, values: &mut [f64], scratch: &mut Scratch) {
        match &self.placement {
            None => (self.definition.kernel)(points, &self.weights, values),
            Some(placement) => self.evaluate_placed(placement, points, values, scratch),
        }
    }

    fn evaluate_placed(
        &self,
        placement: &Placement,
        points: Rows<'_>,
        values: &mut [f64],
        scratch: &mut Scratch,
    ) {
        const CHUNK: usize = 16;
        let room = || (Matrix::empty(self.dim), Matrix::empty(self.dim));
        let (moved, offsets) = scratch.0.get_or_insert_with(room);
        let (lower, upper) = self.definition.bounds;
        for (first, values) in (0..).step_by(CHUNK).zip(values.chunks_mut(CHUNK)) {
            placement.to_textbook(points.slice(first..first + values.len()), offsets, moved);
            let mut penalties = [0.0; CHUNK];
            if self.definition.confined {
                for (index, penalty) in penalties[..values.len()].iter_mut().enumerate() {
                    *penalty = placement::confine(&mut moved[index], lower, upper);
                }
            }
            (self.definition.kernel)(moved.rows(), &self.weights, values);
            values.iter_mut().zip(penalties).for_each(|(value, penalty)| *value += penalty);
        }
    }
}
