//! A sample of the evaluated points, from which a checkpoint picks those that it will evaluate
//! again. It has no effect on the search.

use crate::numeric::matrix::Rows;

const MOST_POINTS: usize = 1024;
const LEAST_POINTS: usize = 16;
/// Between those limits, the sample holds about this many numbers.
const NUMBERS: usize = 1 << 16;

/// The first points, which are spread widest, and evenly spaced ones of the rest.
#[derive(Clone)]
pub struct Sample {
    /// For each point, its coordinates and then `[f, c...]` as the user's functions gave them.
    pub rows: Vec<Vec<f64>>,
    spacing: usize,
    to_skip: usize,
}

impl Default for Sample {
    fn default() -> Self {
        Self { rows: Vec::new(), spacing: 1, to_skip: 0 }
    }
}

impl Sample {
    /// `values` has a row for each of `points`.
    #[inline(always)]
    pub fn offer(&mut self, points: Rows<'_>, values: &[f64]) {
        if self.to_skip < points.len() {
            self.take(points, values);
        }
        self.to_skip -= points.len();
    }

    #[cold]
    fn take(&mut self, points: Rows<'_>, values: &[f64]) {
        let width = values.len() / points.len();
        let capacity = (NUMBERS / (points.dim() + width)).clamp(LEAST_POINTS, MOST_POINTS);
        while self.to_skip < points.len() {
            if self.rows.len() >= capacity {
                let mut places = 0..;
                self.rows.retain(|_| places.next().is_some_and(|i| i < capacity / 4 || i % 2 == 0));
                self.spacing *= 2;
            }
            let place = self.to_skip;
            self.rows.push([points.row(place), &values[place * width..][..width]].concat());
            self.to_skip += self.spacing;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_small_and_spans_the_search() {
        let (mut sample, points) =
            (Sample::default(), (0..70_000).map(f64::from).collect::<Vec<_>>());
        points.chunks(7).for_each(|batch| sample.offer(Rows::packed(batch, 1), batch));
        assert!((MOST_POINTS / 2..=MOST_POINTS).contains(&sample.rows.len()));
        assert!(sample.rows.iter().all(|row| row[0] == row[1]));
        assert_eq!(sample.rows[100][0], 100.0);
        assert!(sample.rows.last().is_some_and(|row| row[0] > 69_000.0));
    }
}
