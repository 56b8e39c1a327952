//! The step z that minimises g.z + z.z/2 subject to c + A z <= 0 (or = 0).
//!
//! It is one non-negative least squares problem: Lawson and Hanson, "Solving Least Squares
//! Problems", chapter 23.

use crate::numeric::matrix::{Matrix, add_multiple, dot, norm, scale, zero_row};

pub struct Step {
    pub z: Vec<f64>,
    pub multipliers: Vec<f64>,
}

/// `gradients` holds g and then the rows of A. `None` if the constraints cannot all hold.
pub fn solve(gradients: &Matrix, c: &[f64], equalities: &[bool]) -> Option<Step> {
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
    let mut goal = zero_row(dim + 1);
    goal[dim] = 1.0;
    let (weights, residual) = non_negative_least_squares(&columns, &goal);
    for (&(j, factor), weight) in sources.iter().zip(weights) {
        let multiplier = worst * weight / (residual * residual) * factor;
        step.multipliers[j] += multiplier;
        add_multiple(&mut step.z, -multiplier, &gradients[1 + j]);
    }
    (residual >= 1e-6).then_some(step)
}

/// The columns in use, with their QR factors by Gram and Schmidt.
struct ActiveSet {
    columns: Vec<usize>,
    q: Matrix,
    r: Vec<Vec<f64>>,
}

impl ActiveSet {
    /// Adds a column, unless it depends on the others.
    fn add(&mut self, index: usize, column: &[f64]) -> bool {
        let (mut rest, mut r) = (column.to_vec(), vec![0.0; self.q.len()]);
        // The second pass removes what rounding left of the first.
        for k in (0..r.len()).chain(0..r.len()) {
            let along = dot(&self.q[k], &rest);
            r[k] += along;
            add_multiple(&mut rest, -along, &self.q[k]);
        }
        let length = norm(&rest);
        let independent = length > 1e-12 * norm(column);
        if independent {
            scale(self.q.push(&rest), 1.0 / length);
            r.push(length);
            self.r.push(r);
            self.columns.push(index);
        }
        independent
    }

    fn remove(&mut self, position: usize, columns: &Matrix) {
        let later = self.columns.split_off(position);
        self.q.resize(position);
        self.r.truncate(position);
        later[1..].iter().for_each(|&index| _ = self.add(index, &columns[index]));
    }

    fn least_squares(&self, goal: &[f64]) -> Vec<f64> {
        let mut x: Vec<f64> = (0..self.q.len()).map(|k| dot(&self.q[k], goal)).collect();
        for (k, r) in self.r.iter().enumerate().rev() {
            x[k] /= r[k];
            (0..k).for_each(|i| x[i] -= r[i] * x[k]);
        }
        x
    }
}

/// The weights >= 0 that bring a sum of `columns` nearest to `goal`, and the distance left.
fn non_negative_least_squares(columns: &Matrix, goal: &[f64]) -> (Vec<f64>, f64) {
    let count = columns.len();
    let mut active =
        ActiveSet { columns: Vec::new(), q: Matrix::empty(columns.dim()), r: Vec::new() };
    let (mut weights, mut barred, mut residual) =
        (vec![0.0; count], vec![false; count], goal.to_vec());
    for _ in 0..3 * count {
        let candidates = (0..count).filter(|&k| weights[k] == 0.0 && !barred[k]);
        let gains = candidates.map(|k| (k, dot(&columns[k], &residual)));
        let best = gains.filter(|&(_, gain)| gain > 1e-15).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((entering, _)) = best else { break };
        active.add(entering, &columns[entering]);
        loop {
            let wanted = active.least_squares(goal);
            // Go towards the free solution until a weight reaches zero.
            let reach = |(position, (&k, &to)): (usize, (&usize, &f64))| {
                (to <= 0.0).then(|| (position, (weights[k] / (weights[k] - to)).max(0.0)))
            };
            let blocks = active.columns.iter().zip(&wanted).enumerate().filter_map(reach);
            let block = blocks.min_by(|a, b| a.1.total_cmp(&b.1));
            let share = block.map_or(1.0, |(_, share)| share);
            for (&k, to) in active.columns.iter().zip(wanted) {
                weights[k] = (weights[k] + share * (to - weights[k])).max(f64::MIN_POSITIVE);
            }
            let Some((position, _)) = block else { break };
            weights[active.columns[position]] = 0.0;
            active.remove(position, columns);
        }
        barred[entering] = weights[entering] == 0.0;
        columns.combine(&weights, &mut residual);
        residual.iter_mut().zip(goal).for_each(|(sum, goal)| *sum = goal - *sum);
    }
    (weights, norm(&residual))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Random;

    #[test]
    fn steps_meet_the_conditions_for_an_optimum() {
        let mut random = Random::new(1);
        for case in 0..300 {
            let (dim, count) = (3 + case % 7, 1 + case % 11);
            let mut gradients = Matrix::zeros(1 + count, dim);
            (0..=count).for_each(|j| random.normals(dim, &mut gradients[j]));
            let mut feasible = zero_row(dim);
            random.normals(dim, &mut feasible);
            let equalities: Vec<bool> = (0..count).map(|j| j < case % 3).collect();
            let slack = |j: usize| if equalities[j] { 0.0 } else { 0.1 * j as f64 };
            let c: Vec<f64> =
                (0..count).map(|j| -dot(&gradients[1 + j], &feasible) - slack(j)).collect();
            let Step { z, multipliers } =
                solve(&gradients, &c, &equalities).expect("it is feasible");
            for j in 0..count {
                let value = c[j] + dot(&gradients[1 + j], &z);
                assert!(value < 1e-9 && (multipliers[j] * value).abs() < 1e-7);
                assert!(if equalities[j] { value > -1e-9 } else { multipliers[j] >= 0.0 });
            }
        }
    }

    #[test]
    fn opposed_constraints_have_no_step() {
        let mut gradients = Matrix::zeros(3, 2);
        (gradients[1][0], gradients[2][0]) = (1.0, -1.0);
        assert!(solve(&gradients, &[1.0, 1.0], &[false, false]).is_none());
    }
}
