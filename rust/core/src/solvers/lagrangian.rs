//! The augmented Lagrangian (Hestenes 1969; Rockafellar 1973 for inequalities): the one number by
//! which a population ranks points that have constraints.

use serde::{Deserialize, Serialize};

use super::members::Members;
use crate::numeric::math::ln;
use crate::numeric::order::sort;
use crate::numeric::simd::Lanes;
use crate::problem::{Domain, Outputs, violation};

/// A point with no finite f has a merit above this.
pub const UNDEFINED: f64 = 1e300;
/// The penalty over the curvature that the spread of f suggests. Tuned on CEC 2006.
const PENALTY_RATIO: f64 = 10.0;
/// It changes slowly, so it is reviewed once in this many generations.
const PENALTY_PERIOD: u64 = 3;
/// The share of the textbook update that a multiplier makes in a generation. Tuned likewise.
const MULTIPLIER_RATE: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
struct Term {
    is_equality: bool,
    /// One over the constraint's typical size.
    weight: f64,
    multiplier: f64,
}

impl Term {
    /// The textbook's next multiplier, at a point where the constraint is `c`.
    #[inline(always)]
    fn shifted(&self, c: f64, penalty: f64) -> f64 {
        let floor = if self.is_equality { f64::NEG_INFINITY } else { 0.0 };
        (self.multiplier + penalty * (c * self.weight)).at_least(floor)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lagrangian {
    terms: Vec<Term>,
    penalty: f64,
    generations: u64,
    column: Vec<f64>,
}

impl Lagrangian {
    /// Takes its scales from the values of a solver's first batch.
    pub fn new(outputs: &Outputs, values: &[f64]) -> Self {
        let term = |(is_equality, size): (bool, f64)| Term {
            is_equality,
            weight: 1.0 / size,
            multiplier: 0.0,
        };
        let terms = outputs.equalities().zip(outputs.typical_sizes(values)).map(term).collect();
        Self { terms, penalty: 0.0, generations: 0, column: Vec::new() }
    }

    #[inline(always)]
    pub fn merit(&self, row: &[f64]) -> f64 {
        if row[0] == f64::INFINITY {
            return self.undefined_merit(row);
        }
        if self.penalty == 0.0 {
            return row[0];
        }
        let factor = 0.5 / self.penalty;
        let price = |(term, &c): (&Term, &f64)| {
            let shifted = term.shifted(c, self.penalty);
            (shifted - term.multiplier) * factor * (shifted + term.multiplier)
        };
        let merit = row[0] + self.terms.iter().zip(&row[1..]).map(price).sum::<f64>();
        if merit.is_finite() { merit } else { f64::INFINITY }
    }

    /// Where f is undefined the constraints still show the way, so such points rank by their
    /// violation, below all others.
    #[cold]
    fn undefined_merit(&self, row: &[f64]) -> f64 {
        let terms = self.terms.iter().zip(&row[1..]);
        let total: f64 = terms.map(|(term, &c)| violation(c, term.is_equality) * term.weight).sum();
        if total.is_normal() { UNDEFINED * (1e3 + ln(total)) } else { f64::INFINITY }
    }

    pub fn rescore(&self, members: &mut Members) {
        for rank in 0..members.len() {
            let member = members.order[rank];
            members.merit[member] = self.merit(members.values(member));
        }
    }

    /// Raises the penalty as the members gather, and moves the multipliers towards the values
    /// that put the better half of the last ranking on the constraints.
    pub fn adapt(&mut self, members: &Members, domain: &Domain) {
        let is_first = self.penalty == 0.0;
        if is_first || self.generations.is_multiple_of(PENALTY_PERIOD) {
            self.raise_penalty(members, domain);
        }
        self.generations += 1;
        if is_first {
            return;
        }
        for j in 0..self.terms.len() {
            self.gather(members, members.better_half(), 1 + j);
            let median = self.column.get(self.column.len() / 2).copied().unwrap_or(0.0);
            self.terms[j].multiplier =
                self.terms[j].shifted(median, MULTIPLIER_RATE * self.penalty);
        }
    }

    fn raise_penalty(&mut self, members: &Members, domain: &Domain) {
        self.gather(members, &members.order, 0);
        let Some(&lowest) = self.column.first() else { return };
        let [low, high] = [1, 3].map(|quarters| self.column[quarters * self.column.len() / 4]);
        // Uniform points have a variance of 1/12.
        let wanted = PENALTY_RATIO * (high - low)
            / (12.0 * members.variance(&members.order, domain, &mut self.column));
        if wanted.is_finite() {
            self.penalty = self.penalty.max(wanted);
        }
        if self.penalty == 0.0 {
            self.penalty = if lowest == 0.0 { 1.0 } else { lowest.abs() };
        }
    }

    /// Leaves the finite values of one output in `column`, least first.
    fn gather(&mut self, members: &Members, chosen: &[usize], column: usize) {
        let values = chosen.iter().map(|&member| members.values(member)[column]);
        self.column.clear();
        self.column.extend(values);
        self.column.retain(|value| value.is_finite());
        sort(&mut self.column);
    }
}
