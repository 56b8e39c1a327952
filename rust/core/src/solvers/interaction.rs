//! A test of whether the variables interact, by differential grouping (Omidvar et al. 2014): two
//! are independent if changing both changes f by the sum of what changing each does.

use serde::{Deserialize, Serialize};

use super::{Context, Solver, Status};
use crate::numeric::matrix::{Matrix, Rows, zero_row};
use crate::numeric::random::Random;
use crate::problem::{Candidate, Domain};

const MAX_PAIRS: usize = 12;
/// The share of the changes by which the sum may be off.
const TOLERANCE: f64 = 1e-3;
/// Noise may add this multiple of its size, up to this share of the changes.
const NOISE_FACTOR: f64 = 5.0;
const MAX_TOLERANCE: f64 = 0.2;
/// Shares of the way to another point.
const NUDGES: [f64; 3] = [0.0, 1e-9, 2e-9];

#[derive(Clone, Serialize, Deserialize)]
pub struct Interaction {
    pub is_found: bool,
    /// A uniform point and two beside it, which show any noise; then, for a ring of variables, it with one changed, and with the next too.
    points: Matrix,
}

impl Interaction {
    pub fn new(domain: &Domain, random: &mut Random) -> Self {
        let (mut base, mut other) = (zero_row(domain.dim), zero_row(domain.dim));
        domain.sample(random, &mut base);
        domain.sample(random, &mut other);
        let mut ring = random.permutation(domain.dim);
        ring.truncate(MAX_PAIRS);
        let mut points = Matrix::empty(domain.dim);
        for nudge in NUDGES {
            let point = points.push(&base);
            point.iter_mut().zip(&other).for_each(|(z, other)| *z += nudge * (other - *z));
        }
        for (&axis, &next) in ring.iter().zip(ring.iter().cycle().skip(1)) {
            points.push(&base)[axis] = other[axis];
            let both = points.push(&base);
            (both[axis], both[next]) = (other[axis], other[next]);
        }
        Self { is_found: false, points }
    }

    /// Whether these values of the batch fail to show most pairs independent.
    fn is_found(values: &[f64]) -> bool {
        let (base, pairs) = (values[0], values[NUDGES.len()..].as_chunks::<2>().0);
        let noise = (values[1] - base).abs().max((values[2] - base).abs());
        let is_independent = |&([one, both], [next, _]): &(&[f64; 2], &[f64; 2])| {
            let (one, next) = (one - base, next - base);
            let least = one.abs().min(next.abs());
            let allowed = (TOLERANCE * least + NOISE_FACTOR * noise).min(MAX_TOLERANCE * least);
            (both - base - one - next).abs() < allowed
        };
        2 * pairs.iter().zip(pairs.iter().cycle().skip(1)).filter(is_independent).count()
            < pairs.len()
    }
}

impl Solver for Interaction {
    fn ask(&mut self, _: &mut Context<'_>) {}

    fn batch(&self) -> Rows<'_> {
        self.points.rows()
    }

    fn tell(&mut self, context: &mut Context<'_>, values: &[f64]) -> Status {
        let costs: Vec<f64> = context.outputs.rows(values).map(|row| row[0]).collect();
        self.is_found = Self::is_found(&costs);
        Status::Done
    }

    fn best(&self) -> Option<Candidate> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Coordinates, Space};

    #[test]
    fn tells_sums_of_separate_terms_from_coupled_ones() {
        for (seed, dim) in (0..).zip([2, 3, 10, 50]) {
            let space = Space::new(&vec![-1.0; dim], &vec![2.0; dim], None).expect("a valid box");
            let test =
                Interaction::new(&Domain::new(&space, Coordinates::Cube), &mut Random::new(seed));
            let is_found = |f: fn(&[f64]) -> f64| {
                Interaction::is_found(&test.batch().iter().map(f).collect::<Vec<_>>())
            };
            assert!(!is_found(|x| x.iter().map(|x| 1e3 + x * x * x).sum()));
            assert!(is_found(|x| x.iter().sum::<f64>() * x.iter().sum::<f64>()));
            assert!(is_found(|_| 1.0), "a plateau shows nothing to be independent");
        }
    }
}
