//! The step z that minimises g.z + z.z/2 subject to c + A z <= 0 (or = 0).
//!
//! It is one non-negative least squares problem: Lawson and Hanson, "Solving Least Squares
//! Problems", chapter 23. Nothing can interrupt it, so its work is bounded. Past the bound the step
//! is approximate, from Hildreth's coordinate ascent on the multipliers.

use crate::numeric::matrix::{Matrix, add_multiple, dot, norm, scale, zero_row};

/// The multiplications allowed to the exact method, and then to the ascent: together, under a
/// second's worth. The first serves about a thousand binding constraints.
const EXACT_WORK: usize = 1_500_000_000;
const ASCENT_WORK: usize = 500_000_000;
/// One pass over the columns shortlists one in this many to enter.
const COLUMNS_PER_CANDIDATE: usize = 48;

pub struct Step {
    pub z: Vec<f64>,
    pub multipliers: Vec<f64>,
}

/// `gradients` holds g and then the rows of A. `None` if the constraints cannot all hold.
pub fn solve(gradients: &Matrix, c: &[f64], equalities: &[bool]) -> Option<Step> {
    solve_within(EXACT_WORK, gradients, c, equalities)
}

/// Powell's (1978) price of each violation, with room to spare: it rises at once, and falls slowly.
pub fn update_prices(prices: &mut [f64], multipliers: &[f64]) {
    for (price, multiplier) in prices.iter_mut().zip(multipliers) {
        *price = (2.0 * multiplier.abs()).max(0.5 * *price + multiplier.abs());
    }
}

fn solve_within(work: usize, gradients: &Matrix, c: &[f64], equalities: &[bool]) -> Option<Step> {
    let (g, dim) = (&gradients[0], gradients.dim());
    let mut step = Step { z: g.iter().map(|g| -g).collect(), multipliers: vec![0.0; c.len()] };
    // One column for each inequality and two for each equality: a unit normal, then its excess.
    let (mut columns, mut sources) = (Matrix::empty(dim + 1), Vec::new());
    for (j, &equality) in equalities.iter().enumerate() {
        let normal = &gradients[1 + j];
        let length = norm(normal);
        for sign in [1.0, -1.0].into_iter().take(usize::from(length > 0.0) << usize::from(equality))
        {
            let column = columns.push(&normal[..dim]);
            column[dim] = c[j] - dot(normal, g);
            scale(column, sign / length);
            sources.push((j, sign / length));
        }
    }
    let worst = (0..columns.len()).map(|k| columns[k][dim]).fold(0.0, f64::max);
    if worst <= 0.0 {
        return Some(step);
    }
    (0..columns.len()).for_each(|k| columns[k][dim] /= worst);
    let Fit { weights, residual, is_exact } = non_negative_least_squares(&columns, work);
    if residual < 1e-6 {
        return None;
    }
    for (&(j, factor), weight) in sources.iter().zip(weights) {
        let multiplier = worst * weight / (residual * residual) * factor;
        step.multipliers[j] += multiplier;
        add_multiple(&mut step.z, -multiplier, &gradients[1 + j]);
    }
    if !is_exact {
        ascend(&mut step, gradients, c, equalities);
    }
    Some(step)
}

/// Moves each multiplier in turn to where its constraint just holds, or to zero.
fn ascend(step: &mut Step, gradients: &Matrix, c: &[f64], equalities: &[bool]) {
    let squares: Vec<f64> = (1..=c.len()).map(|j| dot(&gradients[j], &gradients[j])).collect();
    let (mut work, settled) = (0, 1e-30 * dot(&step.z, &step.z));
    while work < ASCENT_WORK {
        let mut moved = 0.0;
        work += c.len() * gradients.dim();
        for (j, multiplier) in step.multipliers.iter_mut().enumerate() {
            let normal = &gradients[1 + j];
            let least = if equalities[j] { f64::NEG_INFINITY } else { -*multiplier };
            let change = ((c[j] + dot(normal, &step.z)) / squares[j]).max(least);
            if change != 0.0 && squares[j] > 0.0 {
                *multiplier += change;
                add_multiple(&mut step.z, -change, normal);
                (moved, work) = (moved + change * change * squares[j], work + gradients.dim());
            }
        }
        if moved <= settled {
            return;
        }
    }
}

/// The columns in use, with their QR factors. The goal is the last axis.
struct ActiveSet {
    columns: Vec<usize>,
    q: Matrix,
    /// The columns of R, down to the diagonal.
    r: Vec<Vec<f64>>,
    /// The part of the goal that the columns do not span.
    residual: Vec<f64>,
    work: usize,
}

impl ActiveSet {
    fn new(dim: usize) -> Self {
        let mut residual = zero_row(dim);
        residual[dim - 1] = 1.0;
        Self { columns: Vec::new(), q: Matrix::empty(dim), r: Vec::new(), residual, work: 0 }
    }

    /// Adds a column by Gram and Schmidt, unless it depends on the others.
    fn add(&mut self, index: usize, column: &[f64]) {
        let (mut rest, mut r) = (column.to_vec(), vec![0.0; self.q.len()]);
        let (full, mut length) = (norm(column), 0.0);
        // If much has cancelled, a second pass removes what rounding left of the first.
        for _ in 0..2 {
            for (k, r) in r.iter_mut().enumerate() {
                let along = dot(&self.q[k], &rest);
                *r += along;
                add_multiple(&mut rest, -along, &self.q[k]);
            }
            self.work += 2 * r.len() * rest.len();
            length = norm(&rest);
            if length > 0.5 * full {
                break;
            }
        }
        if length > 1e-12 * full {
            let q = self.q.push(&rest);
            scale(q, 1.0 / length);
            let along = dot(q, &self.residual);
            add_multiple(&mut self.residual, -along, q);
            r.push(length);
            self.r.push(r);
            self.columns.push(index);
        }
    }

    /// Givens rotations make R triangular again (Golub and Van Loan, "Updating matrix
    /// factorizations").
    fn remove(&mut self, position: usize) {
        self.columns.remove(position);
        self.r.remove(position);
        let (len, stride) = (self.r.len(), self.q.stride());
        for k in position..len {
            let (a, b) = (self.r[k][k], self.r[k][k + 1]);
            let length = (a * a + b * b).sqrt();
            let (cos, sin) = (a / length, b / length);
            let rotate = |x: f64, y: f64| (cos * x + sin * y, cos * y - sin * x);
            for r in &mut self.r[k..] {
                (r[k], r[k + 1]) = rotate(r[k], r[k + 1]);
            }
            self.r[k].pop();
            let (upper, lower) = self.q.flat_mut()[k * stride..].split_at_mut(stride);
            upper.iter_mut().zip(lower).for_each(|(x, y)| (*x, *y) = rotate(*x, *y));
        }
        self.work += 4 * (len - position) * (stride + len);
        add_multiple(&mut self.residual, self.q[len][self.q.dim() - 1], &self.q[len]);
        self.q.resize(len);
    }

    fn least_squares(&mut self) -> Vec<f64> {
        let mut x: Vec<f64> = (0..self.q.len()).map(|k| self.q[k][self.q.dim() - 1]).collect();
        for (k, r) in self.r.iter().enumerate().rev() {
            x[k] /= r[k];
            let solved = x[k];
            x[..k].iter_mut().zip(r).for_each(|(x, r)| *x -= r * solved);
        }
        self.work += x.len() * x.len();
        x
    }

    /// Goes towards the free solution, and drops each column whose weight reaches zero on the way.
    fn settle(&mut self, weights: &mut [f64]) {
        loop {
            let wanted = self.least_squares();
            let reach = |(position, (&k, &to)): (usize, (&usize, &f64))| {
                (to <= 0.0).then(|| (position, (weights[k] / (weights[k] - to)).max(0.0)))
            };
            let blocks = self.columns.iter().zip(&wanted).enumerate().filter_map(reach);
            let block = blocks.min_by(|a, b| a.1.total_cmp(&b.1));
            let share = block.map_or(1.0, |(_, share)| share);
            for (&k, to) in self.columns.iter().zip(wanted) {
                weights[k] = (weights[k] + share * (to - weights[k])).max(f64::MIN_POSITIVE);
            }
            let Some((position, _)) = block else { return };
            weights[self.columns[position]] = 0.0;
            self.remove(position);
        }
    }
}

struct Fit {
    weights: Vec<f64>,
    /// The distance left.
    residual: f64,
    /// False if the work ran out.
    is_exact: bool,
}

/// The weights >= 0 that bring a sum of `columns` nearest to the unit vector of the last axis.
fn non_negative_least_squares(columns: &Matrix, work: usize) -> Fit {
    let (count, dim) = (columns.len(), columns.dim());
    let mut active = ActiveSet::new(dim);
    let (mut weights, mut barred) = (vec![0.0; count], vec![false; count]);
    let mut shortlist: Vec<(usize, f64)> = Vec::new();
    for _ in 0..3 * count {
        // The shortlist is priced again, and all the columns only when none of it would gain.
        let price =
            |k: usize| Some((k, dot(&columns[k], &active.residual))).filter(|it| it.1 > 1e-15);
        active.work += shortlist.len() * dim;
        shortlist = shortlist.iter().filter_map(|&(k, _)| price(k)).collect();
        if shortlist.is_empty() {
            active.work += count * dim;
            shortlist
                .extend((0..count).filter(|&k| weights[k] == 0.0 && !barred[k]).filter_map(price));
        }
        shortlist.sort_by(|a, b| b.1.total_cmp(&a.1));
        shortlist.truncate(count.div_ceil(COLUMNS_PER_CANDIDATE).min(dim));
        if shortlist.is_empty() || active.work > work {
            break;
        }
        let (entering, _) = shortlist.remove(0);
        active.add(entering, &columns[entering]);
        active.settle(&mut weights);
        barred[entering] = weights[entering] == 0.0;
    }
    Fit { weights, residual: norm(&active.residual), is_exact: active.work <= work }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Random;

    /// Solves a random problem that has a solution, and checks Karush, Kuhn and Tucker's conditions.
    fn check(work: usize, dim: usize, count: usize, equalities: usize, random: &mut Random) {
        let mut gradients = Matrix::zeros(1 + count, dim);
        (0..=count).for_each(|j| random.normals(dim, &mut gradients[j]));
        let mut feasible = zero_row(dim);
        random.normals(dim, &mut feasible);
        let equalities: Vec<bool> = (0..count).map(|j| j < equalities).collect();
        let slack = |j: usize| if equalities[j] { 0.0 } else { 0.1 * (j % 12) as f64 };
        let c: Vec<f64> =
            (0..count).map(|j| -dot(&gradients[1 + j], &feasible) - slack(j)).collect();
        let Step { z, multipliers } =
            solve_within(work, &gradients, &c, &equalities).expect("it is feasible");
        for j in 0..count {
            let value = c[j] + dot(&gradients[1 + j], &z);
            assert!(value < 1e-9 && (multipliers[j] * value).abs() < 1e-7);
            assert!(if equalities[j] { value > -1e-9 } else { multipliers[j] >= 0.0 });
        }
    }

    #[test]
    fn steps_meet_the_conditions_for_an_optimum() {
        let mut random = Random::new(1);
        for case in 0..300 {
            check(EXACT_WORK, 3 + case % 7, 1 + case % 11, case % 3, &mut random);
        }
        check(EXACT_WORK, 60, 300, 5, &mut random);
    }

    #[test]
    fn the_ascent_finishes_what_the_work_did_not_allow() {
        check(5000, 40, 60, 3, &mut Random::new(1));
    }

    #[test]
    fn opposed_constraints_have_no_step() {
        let mut gradients = Matrix::zeros(3, 2);
        (gradients[1][0], gradients[2][0]) = (1.0, -1.0);
        assert!(solve(&gradients, &[1.0, 1.0], &[false, false]).is_none());
    }
}
