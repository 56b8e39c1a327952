//! How nearly equalities with large terms can hold at all, near the point where that was measured.

use serde::{Deserialize, Serialize};

/// A measure holds while its variable is within this share of the value that it had.
const NEAR: f64 = 0.5;

/// What the last bits of one variable are worth in one equality.
#[derive(Clone, Serialize, Deserialize)]
pub struct Term {
    /// The equality's place in a row.
    pub column: usize,
    pub variable: usize,
    pub at: f64,
    pub error: f64,
}

/// The terms, in the order of their columns.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rounding(pub Vec<Term>);

impl Rounding {
    /// Has each equality in a point's normalised row hold exactly, if it is off only by rounding.
    #[inline]
    pub fn forgive(&self, point: &[f64], row: &mut [f64]) {
        let is_near = |it: &&Term| (point[it.variable] - it.at).abs() <= NEAR * it.at.abs();
        for terms in self.0.chunk_by(|a, b| a.column == b.column) {
            let c = &mut row[terms[0].column];
            if c.abs() <= terms.iter().filter(is_near).map(|it| it.error).sum() {
                *c = 0.0;
            }
        }
    }
}
