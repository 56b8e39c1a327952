//! Points at which the objective failed, or gave a penalty: a plane keeps the step from them.

use super::samples::chosen_rows;
use super::trust_region::Plane;
use crate::numeric::matrix::{Matrix, add_multiple, dot, norm, scale};

/// A jump by this factor between values that are next in rank is taken for a penalty.
const CLIFF: f64 = 1e3;
const GILBERT_STEPS: usize = 300;
/// How far across the gap between good and bad points the plane stands.
const ACROSS: f64 = 0.3;

/// The highest of the sorted heights above the best that is not a failure or a penalty.
pub fn highest_good(sorted: &[f64], dim: usize) -> Option<f64> {
    let finite = &sorted[..sorted.partition_point(|height| height.is_finite())];
    let mut pairs = finite.windows(2).skip(dim);
    let cliff = pairs.find(|pair| pair[0] > 0.0 && pair[1] > CLIFF * pair[0]);
    cliff.map(|pair| pair[0]).or(finite.last().copied())
}

/// A plane in the widest gap between two sets of places, if they separate (Gilbert 1966).
pub fn separate(places: &Matrix, good: &[usize], bad: &[usize]) -> Option<Plane> {
    if good.is_empty() || bad.is_empty() {
        return None;
    }
    let (good, bad) = (chosen_rows(places, good), chosen_rows(places, bad));
    let (good_columns, bad_columns) = (transposed(&good), transposed(&bad));
    let mut levels = vec![0.0; good_columns.stride().max(bad_columns.stride())];
    let mut extreme = |columns: &Matrix, normal: &[f64], sign: f64| {
        columns.combine(normal, &mut levels);
        let signed = levels[..columns.dim()].iter().map(|level| sign * level).enumerate();
        let (i, most) = signed.fold((0, f64::MIN), |a, b| if b.1 > a.1 { b } else { a });
        (i, sign * most)
    };
    let mut normal = bad[0].to_vec();
    add_multiple(&mut normal, -1.0, &good[0]);
    let mut step = normal.clone();
    for _ in 0..GILBERT_STEPS {
        let (i, _) = extreme(&good_columns, &normal, 1.0);
        let (j, _) = extreme(&bad_columns, &normal, -1.0);
        step.copy_from_slice(&bad[j]);
        add_multiple(&mut step, -1.0, &good[i]);
        add_multiple(&mut step, -1.0, &normal);
        let share = (-dot(&normal, &step) / (dot(&step, &step) + 1e-300)).min(1.0);
        add_multiple(&mut normal, share, &step);
    }
    let length = norm(&normal) + 1e-300;
    scale(&mut normal, 1.0 / length);
    let (_, inside) = extreme(&good_columns, &normal, 1.0);
    let (_, outside) = extreme(&bad_columns, &normal, -1.0);
    (inside < outside).then(|| Plane::new(normal, inside + ACROSS * (outside - inside), false))
}

fn transposed(matrix: &Matrix) -> Matrix {
    let mut columns = Matrix::zeros(matrix.dim(), matrix.len());
    (0..matrix.len()).for_each(|i| (0..matrix.dim()).for_each(|j| columns[j][i] = matrix[i][j]));
    columns
}
