//! Finds inequalities that leave no room between them, such as g <= 1 and g >= 1.

/// Rounding may part two values by this share of the largest.
const TOLERANCE: f64 = 1e-12;
/// With fewer distinct values, two constraints on integers might be opposed by chance.
const LEAST_DISTINCT: usize = 5;

struct Pattern {
    index: usize,
    /// The values over the largest of them in size, and the sign of that.
    shares: Vec<f64>,
    sign: f64,
    /// Nearly equal for nearly equal shares.
    key: f64,
}

impl Pattern {
    fn new(index: usize, values: Vec<f64>) -> Option<Self> {
        let largest = values.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
        let mut distinct = values.clone();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let shares: Vec<f64> = values.iter().map(|value| value / largest).collect();
        let key = shares.iter().zip(2..).map(|(share, k)| share / f64::from(k).sqrt()).sum();
        (largest.is_normal() && distinct.len() >= LEAST_DISTINCT).then_some(Self {
            index,
            shares,
            sign: largest.signum(),
            key,
        })
    }

    fn opposes(&self, other: &Self) -> bool {
        let mut pairs = self.shares.iter().zip(&other.shares);
        self.sign != other.sign && pairs.all(|(a, b)| (a - b).abs() <= TOLERANCE)
    }
}

/// The pairs of which one is a negative multiple of the other, given each one's index and its
/// values at the same points.
pub fn pairs(columns: impl Iterator<Item = (usize, Vec<f64>)>) -> Vec<(usize, usize)> {
    let mut patterns: Vec<Pattern> =
        columns.filter_map(|(index, values)| Pattern::new(index, values)).collect();
    patterns.sort_by(|a, b| a.key.total_cmp(&b.key));
    let mut found = Vec::new();
    for alike in patterns.chunk_by(|a, b| b.key - a.key <= TOLERANCE * a.shares.len() as f64) {
        let first = &alike[0];
        let opposed = alike.iter().filter(|other| first.opposes(other));
        found.extend(opposed.map(|other| (first.index, other.index)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_negative_multiples_and_nothing_else() {
        let g = [0.3, -1.7, 2.9, 0.01, -0.6, 1.1];
        let forms: [fn(f64) -> f64; 5] = [|g| g, |g| -g - 1e-9, |g| -1e7 * g, |g| g * g, |_| 1.0];
        let found = pairs(forms.iter().map(|form| g.map(form).to_vec()).enumerate());
        assert!(found == [(0, 2)] || found == [(2, 0)], "{found:?}");
    }
}
