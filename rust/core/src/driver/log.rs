//! Every point that counts as an evaluation, with its value, for a user who asks to keep them.

use serde::{Deserialize, Serialize};

use crate::numeric::matrix::Rows;
use crate::problem::Outputs;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    /// A point after a point.
    pub points: Vec<f64>,
    pub values: Vec<f64>,
}

impl Log {
    /// `rows` are as the user's functions gave them.
    #[inline(never)]
    pub fn keep(&mut self, points: Rows<'_>, rows: &[f64], outputs: &Outputs) {
        for (point, row) in points.iter().zip(outputs.rows(rows)) {
            if !outputs.is_screened(row) {
                self.points.extend_from_slice(point);
                self.values.push(row[0]);
            }
        }
    }
}
