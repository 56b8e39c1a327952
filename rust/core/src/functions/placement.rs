//! An instance is f(z* + R (x - x*)): the textbook solution z* moved to x*, and turned round it.

use xxhash_rust::xxh3::xxh3_64;

use super::Definition;
use crate::numeric::matrix::{
    Matrix, Rows, add_multiple, combinations, dot, norm, scale, zero_row,
};
use crate::numeric::random::Random;
use crate::numeric::simd::{Lanes, for_lanes, sum_lanes, vectorised};

/// Up to here R is a full rotation. Above, it shuffles the variables and turns them in blocks, so
/// that time and memory grow linearly.
const MAX_FULL: usize = 100;
const BLOCK: usize = 32;

pub struct Placement {
    pub solution: Vec<f64>,
    textbook_solution: f64,
    shuffle: Vec<usize>,
    blocks: Vec<Matrix>,
}

impl Placement {
    pub fn new(definition: &Definition, dim: usize, instance: u64) -> Self {
        let mut random =
            Random::new(xxh3_64(format!("{} {dim} {instance}", definition.name).as_bytes()));
        let (lower, upper) = definition.bounds;
        let solution =
            (0..dim).map(|_| lower + (0.1 + 0.8 * random.uniform()) * (upper - lower)).collect();
        let shuffle = random.permutation(dim);
        let size = if dim <= MAX_FULL { dim } else { BLOCK };
        let blocks = shuffle.chunks(size).map(|block| rotation(block.len(), &mut random)).collect();
        Self { solution, textbook_solution: definition.solution, shuffle, blocks }
    }

    pub fn to_textbook(&self, points: Rows<'_>, offsets: &mut Matrix, out: &mut Matrix) {
        offsets.resize(points.len());
        out.resize(points.len());
        let stride = out.stride();
        for (x, offsets) in points.iter().zip(offsets.used_mut().chunks_exact_mut(stride)) {
            for (offset, &j) in offsets.iter_mut().zip(&self.shuffle) {
                *offset = x[j] - self.solution[j];
            }
        }
        vectorised!(simd => for (first, block) in (0..).step_by(BLOCK).zip(&self.blocks) {
            let (rows, len) = (block.rows().flat(), block.stride());
            let of = |point: usize| &offsets[point][first..first + block.len()];
            // Four points at a time share each load of the matrix.
            let grouped = points.len() / 4 * 4;
            for k in (0..grouped).step_by(4) {
                let [a, b, c, d] = [of(k), of(k + 1), of(k + 2), of(k + 3)];
                for_lanes!(simd, len, |at| for (point, z) in (k..).zip(combinations!(at, rows, len, [a, b, c, d])) {
                    at.store(&mut out[point][first..], z);
                });
            }
            for point in grouped..points.len() {
                block.combine_with(simd, of(point), &mut out[point][first..]);
            }
        });
        out.used_mut().iter_mut().for_each(|z| *z += self.textbook_solution);
    }
}

/// Moves a padded point into the box. Returns the squared distance that it went.
pub fn confine(z: &mut [f64], lower: f64, upper: f64) -> f64 {
    vectorised!(simd => {
        let distance = sum_lanes!(simd, z.len(), |at| {
            let z = at.load(z);
            (z - z.clipped(z.like(lower), z.like(upper))).squared()
        });
        for_lanes!(simd, z.len(), |at| at.store(z, at.load(z).clipped(at.splat(lower), at.splat(upper))));
        distance
    })
}

/// A uniformly random orthogonal matrix: normal rows, made orthonormal.
fn rotation(dim: usize, random: &mut Random) -> Matrix {
    let (mut matrix, mut row) = (Matrix::empty(dim), zero_row(dim));
    for done in 0..dim {
        random.normals(dim, &mut row);
        for earlier in 0..done {
            let along = dot(&matrix[earlier], &row);
            add_multiple(&mut row, -along, &matrix[earlier]);
        }
        scale(matrix.push(&row), 1.0 / norm(&row));
    }
    matrix
}
