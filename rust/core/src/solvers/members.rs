//! A population: points with the values found there.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::Matrix;
use crate::numeric::order::{either, sort_keys};
use crate::numeric::simd::{Lanes, for_lanes, vectorised};
use crate::problem::{Domain, Outputs};

/// The size to which a population shrinks. Tuned on BBOB, as is `SPAN_PER_MEMBER`.
pub const FINAL_SIZE: usize = 8;
/// Evaluations for each member of the first population, over the root of the dimension.
const SPAN_PER_MEMBER: f64 = 64.0;
/// Caps the first population, and that times the variables, so that memory stays flat.
const MAX_SIZE: usize = 4096;
const MAX_COORDINATES: usize = 1 << 19;

/// The first size of a shrinking population that is to last `span` evaluations.
pub fn first_size(dim: usize, span: f64) -> usize {
    let size = (span / (SPAN_PER_MEMBER * (dim as f64).sqrt())) as usize;
    size.min(MAX_SIZE).min(MAX_COORDINATES / dim.max(1)).max(FINAL_SIZE)
}

/// The values of a batch. NaN has become +inf, and the sign is that of a minimisation.
#[derive(Clone, Copy)]
pub struct Evaluated<'a> {
    /// The one number by which each point is ranked.
    pub merit: &'a [f64],
    /// A row `[f, c...]` for each point.
    pub values: &'a [f64],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Members {
    pub points: Matrix,
    pub merit: Vec<f64>,
    /// The members still in play, best first as of the last `rank`. Rows never move.
    pub order: Vec<usize>,
    /// Rows `[f, c...]`, kept under constraints only, where the merit changes.
    values: Vec<f64>,
    width: usize,
    is_constrained: bool,
}

impl Members {
    pub fn new(size: usize, dim: usize) -> Self {
        Self {
            points: Matrix::zeros(size, dim),
            merit: vec![f64::INFINITY; size],
            order: (0..size).collect(),
            values: Vec::new(),
            width: 1,
            is_constrained: false,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Makes room for the outputs of each member.
    pub fn declare(&mut self, outputs: &Outputs) {
        (self.width, self.is_constrained) = (outputs.width(), outputs.is_constrained());
        if self.is_constrained() {
            self.values.resize(self.merit.len() * self.width, f64::INFINITY);
        }
    }

    #[inline(always)]
    pub fn is_constrained(&self) -> bool {
        self.is_constrained
    }

    /// The row `[f, c...]` of a member.
    pub fn values(&self, member: usize) -> &[f64] {
        let values = if self.is_constrained() { &self.values } else { &self.merit };
        &values[member * self.width..][..self.width]
    }

    /// Gives `member` the values of point `place` of a batch.
    #[inline(always)]
    pub fn note(&mut self, member: usize, evaluated: Evaluated<'_>, place: usize) {
        self.merit[member] = evaluated.merit[place];
        if self.is_constrained() {
            let values = &evaluated.values[place * self.width..][..self.width];
            self.values[member * self.width..][..self.width].copy_from_slice(values);
        }
    }

    /// Gives the members from `first` on the values of their points, where those were accepted.
    #[inline(always)]
    pub fn note_accepted(&mut self, first: usize, accepted: &[bool], evaluated: Evaluated<'_>) {
        for ((merit, &new), &accepted) in
            self.merit[first..].iter_mut().zip(evaluated.merit).zip(accepted)
        {
            *merit = either(accepted, new, *merit);
        }
        if self.is_constrained() {
            let places = (0..accepted.len()).filter(|&place| accepted[place]);
            places.for_each(|place| self.note(first + place, evaluated, place));
        }
    }

    /// Moves `member` to `point`, which is number `place` of a batch.
    #[inline(always)]
    pub fn replace(
        &mut self,
        member: usize,
        point: &[f64],
        evaluated: Evaluated<'_>,
        place: usize,
    ) {
        self.points[member].copy_from_slice(point);
        self.note(member, evaluated, place);
    }

    /// Sorts `order` by merit. Ties go to the earlier row.
    pub fn rank(&mut self) {
        let (merit, order) = (&self.merit, &mut self.order);
        // Bare integers are quicker to compare. So each member first takes the leading bits of its
        // merit, which mostly settle its rank.
        let member_bits = merit.len().next_power_of_two() - 1;
        order.iter_mut().for_each(|member| *member |= ordinal(merit[*member]) & !member_bits);
        sort_keys(order);
        let is_close = |pair: &[usize]| pair[0] ^ pair[1] <= member_bits;
        let has_close = order.windows(2).fold(false, |any, pair| any | is_close(pair));
        order.iter_mut().for_each(|member| *member &= member_bits);
        if has_close {
            order.sort_unstable_by(|&a, &b| merit[a].total_cmp(&merit[b]).then(a.cmp(&b)));
        }
    }

    /// The first member in `order` with the least merit.
    pub fn best(&self) -> usize {
        let better = |a: usize, b: usize| if self.merit[b] < self.merit[a] { b } else { a };
        self.order.iter().copied().fold(self.order[0], better)
    }

    /// The mean over the axes of the variance of the chosen members, in the domain's scale.
    pub fn variance(&self, chosen: &[usize], domain: &Domain, scratch: &mut Vec<f64>) -> f64 {
        let (len, share) = (self.points.stride(), 1.0 / chosen.len() as f64);
        scratch.resize(2 * len, 0.0);
        let (mean, squares) = scratch.split_at_mut(len);
        self.points.mean(chosen.iter().copied(), mean);
        squares.fill(0.0);
        vectorised!(simd => for &member in chosen {
            let point = &self.points[member];
            for_lanes!(simd, len, |at| {
                at.store(squares, at.load(squares) + (at.load(point) - at.load(mean)).squared())
            });
        });
        let scaled = |axis: usize| squares[axis] / domain.scale(axis).squared();
        (0..domain.dim).map(scaled).sum::<f64>() * share / domain.dim as f64
    }

    pub fn better_half(&self) -> &[usize] {
        &self.order[..self.len().div_ceil(2)]
    }
}

/// An integer that never falls as `value` rises.
fn ordinal(value: f64) -> usize {
    let bits = if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 63 };
    (bits >> (u64::BITS - usize::BITS)) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
        })]

        #[test]
        fn ranks_merits_that_differ_in_their_last_bit(
            bases in prop::collection::vec(-1e3..1e3, 3),
            draws in prop::collection::vec((0..3usize, 0..4u64), 1..200),
        ) {
            let merit = |&(base, ulps): &(usize, u64)| f64::from_bits(f64::to_bits(bases[base]) + ulps);
            let mut members = Members::new(draws.len(), 1);
            members.merit = draws.iter().map(merit).collect();
            let mut expected = members.order.clone();
            expected.sort_by(|&a, &b| members.merit[a].total_cmp(&members.merit[b]));
            members.order.reverse();
            members.rank();
            prop_assert_eq!(members.order, expected);
        }
    }
}
